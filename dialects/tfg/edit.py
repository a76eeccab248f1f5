"""Making, rewiring and erasing nodes, in time that is linear in the change."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from xdsl.dialects.builtin import FunctionType
from xdsl.ir import Attribute, Block, Operation, SSAValue

from tfir.dialects import attr_value
from tfir.dialects.proto import tensors
from tfir.dialects.proto.errors import InvalidArgumentError, NotFoundError
from tfir.dialects.proto.messages import Message
from tfir.dialects.tf_type import CONTROL, TensorAttr, dtype_of, tensor_type
from tfir.dialects.tfg import signature
from tfir.dialects.tfg.ops import ARG_NAME, NAME, FuncOp, NodeOp, ReturnOp, node_class


def create_node(
    op_type: str,
    name: str,
    inputs: Sequence[SSAValue] = (),
    attrs: Mapping[str, Any] | None = None,
    controls: Sequence[SSAValue] = (),
) -> NodeOp:
    """A detached node of a registered op, with unranked results.

    `attrs` holds attributes or Python values. Those that follow from the inputs may be left out,
    unless the op takes more than one list.
    """
    declared = signature.find(op_type)
    if declared is None:
        raise NotFoundError(f"{op_type!r} is not a TensorFlow op")
    given = {**_implied_attrs(declared, inputs), **(attrs or {}), NAME: name}
    attributes = declared.defaults | {key: attr_value.from_python(v) for key, v in given.items()}
    try:
        outputs = declared.ports(attributes).outputs
    except InvalidArgumentError as error:
        raise error.at(None, name, op_type) from None
    return node_class(op_type).create(
        operands=[*inputs, *controls],
        result_types=[*(tensor_type(port.dtype) for port in outputs), CONTROL],
        attributes=attributes,
    )


def _implied_attrs(declared: signature.Signature, inputs: Sequence[SSAValue]) -> dict[str, Any]:
    args = declared.op_def.input_arg
    if sum(map(signature.is_list, args)) > 1:
        return {}
    groups, rest = [], inputs
    for arg in args:
        count = len(inputs) - len(args) + 1 if signature.is_list(arg) else 1
        groups.append(rest[:count])
        rest = rest[count:]
    return dict(reversed(list(implied_attrs(args, groups))))


def implied_attrs(
    args: Sequence[Message], groups: Sequence[Sequence[SSAValue]]
) -> Iterator[tuple[str, Any]]:
    """What each of an op's arguments says of its attributes, given the values passed for it."""
    for arg, values in zip(args, groups, strict=True):
        dtypes = [dtype_of(value.type) for value in values]
        if arg.number_attr:
            yield arg.number_attr, len(values)
        if arg.type_list_attr and all(dtypes):
            yield arg.type_list_attr, dtypes
        if arg.type_attr and dtypes and dtypes[0]:
            yield arg.type_attr, dtypes[0]


def constant(
    name: str, value: tensors.Array | tensors.TensorValue, controls: Sequence[SSAValue] = ()
) -> NodeOp:
    """A detached Const node."""
    tensor = value if isinstance(value, tensors.TensorValue) else tensors.from_array(value)
    return create_node("Const", name, (), {"dtype": tensor.dtype, "value": tensor}, controls)


def constant_value(node: NodeOp) -> tensors.TensorValue | None:
    """What a Const gives; None if that is opaque, or is not of its dtype and so fails to run."""
    held = node.attributes["value"]
    if isinstance(held, TensorAttr) and held.data.dtype is dtype_of(node.attributes["dtype"]):
        return held.data
    return None


def copy_node(node: NodeOp, operands: Iterable[SSAValue]) -> NodeOp:
    """A detached node like another, with other operands. A repeated control is taken once."""
    copy = type(node).create(result_types=node.result_types, attributes=dict(node.attributes))
    copy.location = node.location
    set_operands(copy, operands)
    return copy


def set_operands(node: NodeOp, operands: Iterable[SSAValue]) -> None:
    """Assign data and controls, given in any order. A repeated control is taken once."""
    data = []
    controls: dict[SSAValue, None] = {}
    for value in operands:
        if is_control(value):
            controls[value] = None
        else:
            data.append(value)
    node.operands = [*data, *controls]


def set_type(value: SSAValue, new: Attribute) -> None:
    """Retype a value in place. xDSL's own way makes a new value, and rewires each use apart."""
    value._type = new


def set_control_results(function: FuncOp, controls: Mapping[str, SSAValue]) -> None:
    """Say which nodes a function must run though no result needs them."""
    old = function.terminator
    new = ReturnOp(old.inputs, controls)
    new.location = old.location
    function.block.add_op(new)
    erase_nodes([old])


def control_results(function: FuncOp) -> dict[str, SSAValue]:
    returned = function.terminator
    names = [attr_value.text(entry.get(ARG_NAME)) for entry in returned.control_attrs]
    pairs = zip(names, returned.control_inputs, strict=False)
    return {name or f"control_{index}": value for index, (name, value) in enumerate(pairs)}


def refresh_function_type(function: FuncOp) -> None:
    """Make a function's signature show the types of its arguments and of what it returns."""
    results = [value.type for value in function.terminator.inputs]
    function.attributes["function_type"] = FunctionType.from_lists(
        function.block.arg_types, results
    )


def is_control(value: SSAValue) -> bool:
    return type(value.type) is type(CONTROL)


def append_nodes(block: Block, nodes: Iterable[NodeOp]) -> None:
    """`block.add_ops` for new nodes, without its search of each one's ancestors."""
    last = block._last_op
    for node in nodes:
        node.parent, node._prev_op = block, last
        if last is None:
            block._first_op = node
        else:
            last._next_op = node
        last = node
    block._last_op = last


def replace_values(replacements: Mapping[SSAValue, SSAValue]) -> None:
    """Point every use of each key at its value, following chains such as `{a: b, b: c}`.

    Each user's operands are assigned once, since setting one of them copies them all.
    """
    final: dict[SSAValue, SSAValue] = {}
    for start in replacements:
        chain = [start]
        while chain[-1] in replacements and chain[-1] not in final:
            chain.append(replacements[chain[-1]])
        final.update(dict.fromkeys(chain[:-1], final.get(chain[-1], chain[-1])))
    for user in dict.fromkeys(use.operation for value in final for use in value.uses):
        user.operands = [final.get(operand, operand) for operand in user.operands]


def erase_nodes(doomed: Iterable[Operation]) -> None:
    """Erase ops that nothing uses except each other."""
    doomed = list(doomed)
    for op in doomed:
        op.operands = ()
    for op in doomed:
        assert not any(result.first_use for result in op.results), f"{op.name} is still used"
        if op.parent is not None:
            op.parent.detach_op(op)
        op.drop_all_references()
