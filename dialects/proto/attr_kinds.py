"""The kinds of `AttrValue`, and the check of a value against an attribute's declared type."""

from tfir.dialects.proto.dtypes import REFERENCE_OFFSET, from_number
from tfir.dialects.proto.errors import InvalidArgumentError
from tfir.dialects.proto.messages import Message

FIELDS = {
    "string": "s",
    "int": "i",
    "float": "f",
    "bool": "b",
    "type": "type",
    "shape": "shape",
    "tensor": "tensor",
    "func": "func",
}
"""The field that holds each kind, in `AttrValue` and in its list, in TensorFlow's order."""
KINDS = {field: kind for kind, field in FIELDS.items()}


def check_type(value: Message, type_str: str) -> None:
    """Raise `InvalidArgumentError` unless `value` fits a type such as `int` or `list(shape)`."""
    case = value.WhichOneof("value")
    if case == "list":
        found = [f"list({kind})" for kind, field in FIELDS.items() if getattr(value.list, field)]
    else:
        found = [KINDS.get(case, case)] if case else []
    for kind in found:
        if kind != type_str or kind == "placeholder":
            raise InvalidArgumentError(f"expected {type_str}, got {kind}")
    if not found and not type_str.startswith("list("):
        raise InvalidArgumentError(f"expected {type_str}, got no value")
    for number in [value.type] if case == "type" else value.list.type:
        dtype = from_number(number)
        if number > REFERENCE_OFFSET:
            raise InvalidArgumentError(f"expected a value type, got a reference to {dtype}")


def split_type(type_str: str) -> tuple[str, bool]:
    """The kind in a type such as `int` or `list(int)`, and whether the type is a list."""
    is_list = type_str.startswith("list(") and type_str.endswith(")")
    kind = type_str[len("list(") : -1] if is_list else type_str
    if kind not in FIELDS:
        raise InvalidArgumentError(f"{type_str!r} is not an attribute type")
    return kind, is_list
