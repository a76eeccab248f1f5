"""Running one node at compile time, with the runtime's own kernel."""

from collections.abc import Sequence

from tfir.dialects import tfg
from tfir.dialects.proto.errors import OpError
from tfir.dialects.proto.tensors import Array
from tfir.dialects.tfg import signature
from tfir.runtime.executor import Plan, Step, as_value
from tfir.runtime.handover import execute
from tfir.runtime.kernels import registry
from tfir.runtime.planner import Planner


def evaluate(node: tfg.NodeOp, inputs: Sequence[Array]) -> list[Array] | None:
    """A pure node's outputs; None if it has no kernel or fails, which is left to the run.

    The kernel can reach no function and no file.
    """
    declared = signature.find(node.op_type)
    if declared is None or declared.calls or registry.find(node.op_type) is None:
        return None
    count = len(inputs)
    outputs = range(count, count + len(node.outputs))
    try:
        kernel = Planner(lambda callee: None).kernel(node)
        written = count if declared.has_lone_output else outputs
        step = Step(kernel, range(count), written, [], node.locate)
        # The inputs are constants of the plan. As feeds, they would be paths that it may read.
        results = execute(Plan(0, [*inputs, *[None] * len(outputs)], [step], outputs), ())
    except OpError:
        return None
    return [*map(as_value, results)]
