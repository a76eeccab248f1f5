"""Equality and hashing of `AttrValue`s. Both come from one key, so they cannot disagree."""

from collections.abc import Hashable

from tfir.dialects.proto.attr_tensors import byte_size, decode, is_large
from tfir.dialects.proto.messages import Message


def equal(a: Message, b: Message) -> bool:
    """Whether two values are the same, bit for bit, however their tensors are encoded."""
    return _sizes_match(a, b) and _key(a, fast=False) == _key(b, fast=False)


def fast_equal(a: Message, b: Message) -> bool:
    """Like `equal`, but two encodings of a tensor of over 32 MiB differ."""
    return _sizes_match(a, b) and _key(a, fast=True) == _key(b, fast=True)


def hash_of(value: Message) -> int:
    """The same for `equal` values, within one process."""
    return hash(_key(value, fast=False))


def fast_hash_of(value: Message) -> int:
    """The same for `fast_equal` values, within one process."""
    return hash(_key(value, fast=True))


def _sizes_match(a: Message, b: Message) -> bool:
    return byte_size(a.tensor) == byte_size(b.tensor)


def _key(value: Message, *, fast: bool) -> Hashable:
    case = value.WhichOneof("value")
    if case == "func":
        attrs = value.func.attr
        return value.func.name, tuple(
            (name, _key(attrs[name], fast=fast)) for name in sorted(attrs)
        )
    if case == "tensor" and not (fast and is_large(value.tensor)):
        tensor = decode(value.tensor)
        if tensor is not None:
            return tensor
    serialized: bytes = value.SerializeToString(deterministic=True)
    return serialized
