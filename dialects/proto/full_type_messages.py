"""The operations on full types, for callers who hold `FullTypeDef` messages."""

from collections.abc import Mapping

from tfir.dialects.proto import full_type, full_type_templates
from tfir.dialects.proto.full_type import (
    ANY,
    FullType,
    TypeId,
    as_type_id,
    from_proto,
    of,
    to_proto,
)
from tfir.dialects.proto.messages import Message


def no_op() -> None:
    """No template at all: the op's nodes get no type."""


def no_outputs() -> Message:
    """The type of a node that has no outputs."""
    return to_proto(of(TypeId.PRODUCT))


def nullary(type_id: int) -> Message:
    """The template `t`."""
    return _template(type_id)


def unary(type_id: int, name: str) -> Message:
    """The template `t[VAR{name}]`."""
    return _template(type_id, _variable(name))


def unary_generic(type_id: int) -> Message:
    """The template `t[ANY]`."""
    return _template(type_id, ANY)


def unary_tensor_container(type_id: int, element: int | str) -> Message:
    """The template `t[TENSOR[e]]`, where `e` is a type id or the name of an attribute."""
    inner = _variable(element) if isinstance(element, str) else of(as_type_id(element))
    return _template(type_id, of(TypeId.TENSOR, inner))


def variadic_tensor_container(type_id: int, name: str) -> Message:
    """The template of a `t` that holds one tensor for each dtype in a list attribute."""
    each = of(TypeId.TENSOR, _variable(name))
    return _template(type_id, of(TypeId.FOR_EACH, of(TypeId.PRODUCT), each, _variable(name)))


def _template(type_id: int, *args: FullType) -> Message:
    return to_proto(of(as_type_id(type_id), *args))


def _variable(name: str) -> FullType:
    return FullType(TypeId.VAR, (), name)


def specialize(op_def: Message, attrs: Mapping[str, Message]) -> Message:
    """The type of a node of this op, whose attributes are these `AttrValue`s."""
    return to_proto(full_type_templates.specialize(op_def, attrs))


def arg_or_unset(t: Message, index: int) -> Message:
    """An argument of a type, or `UNSET` if it is missing."""
    return to_proto(from_proto(t).arg_or_unset(index))


def arg_or_any(t: Message, index: int) -> Message:
    """An argument of a type, or `ANY` if it is missing or unset."""
    return to_proto(from_proto(t).arg_or_any(index))


def is_equal(a: Message, b: Message) -> bool:
    """Missing and unset arguments equal `ANY`, and integer literals are ignored."""
    return full_type.is_equal(from_proto(a), from_proto(b))


def is_subtype(a: Message, b: Message, covariant: bool = True) -> bool:
    """Whether every `a` is a `b`. Without `covariant`, the first level of arguments is flipped."""
    return full_type.is_subtype(from_proto(a), from_proto(b), covariant)


def hash_of(t: Message) -> int:
    """The same for types that are `is_equal`, within one process."""
    return hash(full_type.normal_form(from_proto(t)))
