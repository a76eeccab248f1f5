"""Showing a branch or a loop's body the constants that it is given."""

from collections import Counter
from collections.abc import Sequence

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import SSAValue

from tfir.dialects import tfg
from tfir.dialects.proto.op_types import CHOICES, LOOPS
from tfir.passes.native.rules.control_flow import passes_through


def sink_constants(module: ModuleOp) -> None:
    """Copy constant inputs into the functions that only one node calls, callers first.

    Weights can then be packed for a body that is native though the control flow around it is not.
    """
    library = tfg.functions(module)
    calls = Counter(
        callee.symbol.data for node in tfg.nodes(module) for callee in tfg.callees(node)
    )
    for node in list(tfg.nodes(module, *CHOICES, *LOOPS)):
        is_loop = node.op_type in LOOPS
        inputs = node.inputs if is_loop else node.inputs[1:]
        for callee in [node.attrs["body"]] if is_loop else tfg.callees(node):
            function = library.get(callee.symbol.data)
            if function and calls[callee.symbol.data] == 1 and not callee.attrs.data:
                _sink(inputs, function, is_loop=is_loop)


def _sink(inputs: Sequence[SSAValue], function: tfg.FuncOp, *, is_loop: bool) -> None:
    """Where an argument is only handed back, it stays: a loop must still see that."""
    end = function.terminator
    returning: set[object] = {end}
    for index, result in enumerate(end.inputs):
        *copies, original = tfg.identities(result)
        nodes = [*filter(None, map(tfg.producer, copies))]
        returning.update(nodes)
        if original.owner is function.block and not any(node.control_inputs for node in nodes):
            end.operands[index] = original  # or a region would copy it
    for position, (value, argument) in enumerate(zip(inputs, function.arguments, strict=False)):
        source = tfg.producer(tfg.identities(value)[-1], "Const")
        if source and (not is_loop or passes_through(function, position)):
            copy = tfg.copy_node(source, ())
            function.block.insert_op_before(copy, function.block.first_op or end)
            argument.replace_uses_with_if(copy.outputs[0], lambda x: x.operation not in returning)
