"""Placeholders: the `$T` by which a generic function's nodes refer to its attributes."""

from collections.abc import Iterator, Mapping

from tfir.dialects.proto import messages
from tfir.dialects.proto.errors import InvalidArgumentError
from tfir.dialects.proto.messages import Message


def has_placeholder(value: Message) -> bool:
    """Whether a value is a placeholder, or holds a func with one among its attributes."""
    return any(True for _ in _placeholders(value))


def substitute_placeholders(value: Message, mapping: Mapping[str, Message]) -> Message:
    """A copy with `mapping[name]` for each placeholder. The replacements are not searched."""
    result = messages.AttrValue()
    result.CopyFrom(value)
    for found in list(_placeholders(result)):
        if found.placeholder not in mapping:
            raise InvalidArgumentError(f"placeholder ${found.placeholder} has no value")
        found.CopyFrom(mapping[found.placeholder])
    return result


def _placeholders(value: Message) -> Iterator[Message]:
    case = value.WhichOneof("value")
    if case == "placeholder":
        yield value
    for func in [value.func] if case == "func" else value.list.func:
        for name in sorted(func.attr):
            yield from _placeholders(func.attr[name])
