"""Letting a loop whose list grows, as a decoder's does, give a result of fixed shape."""

import numpy as np
from xdsl.ir import Operation

from tfir.dialects import attr_value, tfg
from tfir.passes.native.rules.lists import MAY_GROW, MAY_PAD


def pad_stacks(within: Operation) -> None:
    """Follow each `TensorListStack` by a slice to its list's length, so that it may give more rows.

    The slice is free where the length is constant, and otherwise all that is left to NumPy.
    """
    if not any(node.attrs[MAY_GROW] for node in tfg.nodes(within, "TensorListSetItem")):
        return
    for stack in list(tfg.nodes(within, "TensorListStack")):
        if stack.attrs["num_elements"] == -1:
            _cut_to_length(stack)


def _cut_to_length(stack: tfg.NodeOp) -> None:
    name, (stacked,) = stack.node_name, stack.outputs
    length = tfg.create_node("TensorListLength", f"{name}/length", stack.inputs[:1])
    end = tfg.create_node("Pack", f"{name}/end", length.outputs)
    begin = tfg.constant(f"{name}/begin", np.zeros(1, np.int32))
    step = tfg.constant(f"{name}/step", np.ones(1, np.int32))
    bounds = [node.outputs[0] for node in (begin, end, step)]
    cut = tfg.create_node("StridedSlice", f"{name}/cut", [stacked, *bounds])
    stacked.replace_uses_with_if(cut.outputs[0], lambda use: use.operation is not cut)
    stack.attributes[MAY_PAD] = attr_value.from_python(True)
    assert stack.parent is not None
    stack.parent.insert_ops_after([length, end, begin, step, cut], stack)
