"""Shapes that may be only partly known."""

from collections.abc import Sequence
from typing import TypeAlias

from tfir.dialects.proto import messages
from tfir.dialects.proto.errors import InvalidArgumentError
from tfir.dialects.proto.messages import Message

Shape: TypeAlias = tuple[int | None, ...] | None
"""`None` is an unknown rank, and a `None` inside is an unknown dimension."""

MAX_RANK = 254
"""TensorFlow's own limit. No longer vector is a shape."""


def from_dims(dims: Sequence[int]) -> tuple[int | None, ...]:
    """The shape that TensorFlow writes as integers, with -1 for an unknown dimension."""
    if any(size < -1 for size in dims):
        raise InvalidArgumentError(f"shape {list(dims)} has a dimension below -1")
    return tuple(None if size == -1 else size for size in dims)


def from_proto(proto: Message) -> Shape:
    return None if proto.unknown_rank else from_dims([dim.size for dim in proto.dim])


def to_proto(shape: Shape) -> Message:
    if shape is None:
        return messages.TensorShapeProto(unknown_rank=True)
    return messages.TensorShapeProto(dim=[{"size": -1 if n is None else n} for n in shape])


def compatible(a: Shape, b: Shape) -> bool:
    """Whether one tensor could have both shapes."""
    if a is None or b is None:
        return True
    return len(a) == len(b) and all(
        m == n or m is None or n is None for m, n in zip(a, b, strict=True)
    )


def merge(a: Shape, b: Shape) -> Shape:
    """All that is known of a tensor that has both shapes."""
    if not compatible(a, b):
        raise InvalidArgumentError(f"shapes {describe(a)} and {describe(b)} do not match")
    if a is None or b is None:
        return b if a is None else a
    return tuple(n if m is None else m for m, n in zip(a, b, strict=True))


def describe(shape: Shape) -> str:
    """`[2, ?]`, for messages."""
    if shape is None:
        return "<unknown>"
    return f"[{', '.join('?' if n is None else str(n) for n in shape)}]"
