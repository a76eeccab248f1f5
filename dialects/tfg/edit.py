"""Making, rewiring and erasing nodes, in time that is linear in the change."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from xdsl.ir import Operation, SSAValue

from tfir.dialects import attr_value
from tfir.dialects.proto import tensors
from tfir.dialects.proto.errors import InvalidArgumentError, NotFoundError
from tfir.dialects.tf_type import CONTROL, dtype_of, tensor_type
from tfir.dialects.tfg import signature
from tfir.dialects.tfg.ops import NAME, NodeOp, node_class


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
    lists = [arg for arg in args if arg.number_attr or arg.type_list_attr]
    if len(lists) > 1:
        return {}
    implied: dict[str, Any] = {}
    rest = [dtype_of(value.type) for value in inputs]
    for arg in args:
        count = len(inputs) - len(args) + 1 if arg in lists else 1
        group, rest = rest[:count], rest[count:]
        if arg.number_attr:
            implied[arg.number_attr] = count
        if arg.type_list_attr and all(group):
            implied[arg.type_list_attr] = group
        if arg.type_attr and group and group[0]:
            implied.setdefault(arg.type_attr, group[0])
    return implied


def constant(
    name: str, value: tensors.Array | tensors.TensorValue, controls: Sequence[SSAValue] = ()
) -> NodeOp:
    """A detached Const node."""
    tensor = value if isinstance(value, tensors.TensorValue) else tensors.from_array(value)
    return create_node("Const", name, (), {"dtype": tensor.dtype, "value": tensor}, controls)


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
