"""Showing a branch or a loop's body the constants that it is given."""

from collections import Counter

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import SSAValue

from tfir.dialects import tfg
from tfir.dialects.proto.op_types import CHOICES, LOOPS
from tfir.passes.native.rules.control_flow import behind_identities, passes_through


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
                for position, value in enumerate(inputs[: len(function.arguments)]):
                    if not is_loop or passes_through(function, position):
                        _sink(value, function, position)


def _sink(value: SSAValue, function: tfg.FuncOp, position: int) -> None:
    """Where the argument is only handed back, it stays: a loop must still see that."""
    source, end = tfg.producer(behind_identities(value), "Const"), function.terminator
    if source is None:
        return
    argument, copy = function.arguments[position], tfg.copy_node(source, ())
    for index, result in enumerate(end.inputs):
        if behind_identities(result) is argument:
            end.operands[index] = argument
    argument.replace_uses_with_if(copy.outputs[0], lambda use: use.operation is not end)
    function.block.insert_op_before(copy, function.block.first_op or end)
