"""What is in a model, as plain data and as text."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping

import attrs
from xdsl.ir import OpResult

from tfir.compiler import signature_defs
from tfir.compiler.builder.elements import node_of, tensor_name
from tfir.compiler.graph import Graph
from tfir.compiler.inspection import endpoints
from tfir.compiler.terminal import columns, counted, printable
from tfir.dialects import tfg
from tfir.dialects.proto import shapes
from tfir.dialects.proto.messages import Message
from tfir.dialects.proto.op_types import VARIABLES
from tfir.dialects.tf_type import TensorAttr, dtype_of
from tfir.runtime.planner import Planner, needed

_MOST_DOUBTFUL_OUTPUTS = 5


@attrs.frozen
class Port:
    """A tensor that is fed or fetched."""

    name: str
    dtype: str | None
    shape: shapes.Shape
    note: str = ""
    """`optional` for an input, `possible` for an output; in a signature, `sparse` and the like."""

    @property
    def type(self) -> str:
        return f"{self.dtype or '?'} {shapes.describe(self.shape)}"


@attrs.frozen
class SignatureSummary:
    inputs: Mapping[str, Port]
    outputs: Mapping[str, Port]


@attrs.frozen
class Parameters:
    """Numbers of elements."""

    in_constants: int
    in_variables: int
    bytes: int


@attrs.frozen
class MissingKernel:
    op: str
    node: str
    is_needed: bool
    """Whether the evident outputs need it, or starting a session does."""


@attrs.frozen
class Summary:
    """`str` gives what `tfir show` prints, and `attrs.asdict` what `tfir show --json` does."""

    producer: int
    """The GraphDef version of the TensorFlow that wrote the model."""
    nodes: int
    """In the graph and its functions together."""
    functions: int
    signatures: Mapping[str, SignatureSummary]
    inputs: list[Port]
    outputs: list[Port]
    """The likeliest first."""
    parameters: Parameters
    ops: Mapping[str, int]
    """The commonest first."""
    missing_kernels: list[MissingKernel]

    def __str__(self) -> str:
        return "\n\n".join("\n  ".join(section) for section in _sections(self))


def summarize(graph: Graph) -> Summary:
    """Describe a graph without running it."""
    top = tfg.nodes(graph.body)
    nodes = [*top, *(node for each in graph.library.values() for node in tfg.nodes(each))]
    counts = Counter(node.op_type for node in nodes)
    inputs, outputs = endpoints.inputs(graph), endpoints.outputs(graph)
    evident = [each.value for each in outputs if each.is_evident]
    doubtful = [each.value for each in outputs if not each.is_evident][:_MOST_DOUBTFUL_OUTPUTS]
    return Summary(
        producer=graph.body.version.producer,
        nodes=len(nodes),
        functions=len(graph.library),
        signatures={name: _signature(each) for name, each in graph.signatures.items()},
        inputs=[port(graph, each.value, "" if each.is_required else "optional") for each in inputs],
        outputs=[
            *(port(graph, value) for value in evident),
            *(port(graph, value, "possible") for value in doubtful),
        ],
        parameters=_parameters(nodes),
        ops=dict(sorted(counts.items(), key=lambda item: (-item[1], item[0]))),
        missing_kernels=_missing_kernels(graph, top, evident),
    )


def port(graph: Graph, value: OpResult, note: str = "") -> Port:
    dtype = dtype_of(value.type)
    return Port(tensor_name(value), dtype.name if dtype else None, graph.static_shape(value), note)


def _signature(definition: Message) -> SignatureSummary:
    def described(message: Message) -> Port:
        info = signature_defs.describe(message)
        dtype, note = info.dtype.name if info.dtype else None, info.kind.removeprefix("dense")
        return Port(", ".join(info.names), dtype, info.shape, note)

    sides = definition.inputs, definition.outputs
    return SignatureSummary(
        *({key: described(side[key]) for key in sorted(side)} for side in sides)
    )


def parameter_count(node: tfg.NodeOp) -> int:
    """The elements of a variable, or of a constant that holds weights and not shapes or indices."""
    if node.op_type in VARIABLES:
        shape, dtype = node.attrs.get("shape"), node.attrs.get("dtype")
        is_counted = shape is not None and dtype is not None and not dtype.is_object
        return math.prod(size or 0 for size in shape or ()) if is_counted else 0
    value = node.attributes.get("value")
    if node.op_type != "Const" or not isinstance(value, TensorAttr) or _is_initial_value(node):
        return 0
    dtype = value.data.dtype
    is_narrow_integer = dtype.is_integer and dtype.numpy.itemsize <= 2
    is_weight = dtype.is_floating or dtype.is_complex or dtype.is_quantized or is_narrow_integer
    return value.data.size if is_weight and value.data.shape else 0


def _is_initial_value(node: tfg.NodeOp) -> bool:
    users = {use.operation.name for value in node.outputs for use in value.uses}
    return bool(users) and users <= {"tfg.Assign", "tfg.AssignVariableOp"}


def _parameters(nodes: list[tfg.NodeOp]) -> Parameters:
    totals: Counter[str] = Counter()
    for node in nodes:
        if count := parameter_count(node):
            is_constant = node.op_type == "Const"
            totals["constants" if is_constant else "variables"] += count
            if (dtype := node.attrs.get("dtype")) is not None:
                totals["bytes"] += count * dtype.numpy.itemsize
    return Parameters(totals["constants"], totals["variables"], totals["bytes"])


def _missing_kernels(
    graph: Graph, nodes: list[tfg.NodeOp], outputs: list[OpResult]
) -> list[MissingKernel]:
    planner = Planner(graph.function)
    starts = (graph.find(target) for target, _ in graph.startup)
    targets = [each if isinstance(each, tfg.NodeOp) else node_of(each) for each in starts]
    fed = [each.value for each in endpoints.inputs(graph)]
    blocking = planner.missing_kernels(needed(fed, outputs, targets))
    missing = planner.missing_kernels(nodes) | blocking
    return [MissingKernel(op, missing[op].node_name, op in blocking) for op in sorted(missing)]


def _sections(summary: Summary) -> Iterator[list[str]]:
    """Each is a heading and its lines."""
    size = f"{counted(summary.nodes, 'node')}, {counted(summary.functions, 'function')}"
    yield [f"{size}, GraphDef version {summary.producer}"]
    for name, signature in summary.signatures.items():
        sides = {"input": signature.inputs, "output": signature.outputs}
        rows = [
            (side, key, each.type, each.name, each.note)
            for side, ports in sides.items()
            for key, each in ports.items()
        ]
        yield [f"Signature {printable(name)}", *columns(rows, "<<<<<")]
    if not summary.signatures:
        yield ["Inputs", *port_lines(summary.inputs)]
        yield ["Outputs, likeliest first", *port_lines(summary.outputs)]
    yield ["Parameters", _parameters_line(summary.parameters)]
    yield ["Ops", *(columns(((f"{n:,}", op) for op, n in summary.ops.items()), "><") or ["none"])]
    missing = [
        (
            each.op,
            f"node {each.node!r}",
            "needed" if each.is_needed else "not needed by the outputs",
        )
        for each in summary.missing_kernels
    ]
    yield ["Ops without kernels", *(columns(missing, "<<<") or ["none"])]


def port_lines(ports: list[Port]) -> list[str]:
    return columns(((each.name, each.type, each.note) for each in ports), "<<<") or ["none"]


def _parameters_line(parameters: Parameters) -> str:
    from rich.filesize import decimal

    counts = {"constants": parameters.in_constants, "variables": parameters.in_variables}
    parts = [f"{count:,} in {kind}" for kind, count in counts.items() if count]
    return f"{' and '.join(parts)} ({decimal(parameters.bytes)})" if parts else "none"
