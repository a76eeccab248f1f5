"""Full types, which say more than a dtype does, and the relations between them."""

import enum
from collections.abc import Iterator
from itertools import zip_longest
from typing import NamedTuple

from tfir.dialects.proto import messages
from tfir.dialects.proto.errors import InvalidArgumentError
from tfir.dialects.proto.messages import Message


class TypeId(enum.IntEnum):
    """`FullTypeId`, without the `TFT_` prefix."""

    UNSET = 0
    VAR = 1
    ANY = 2
    PRODUCT = 3
    NAMED = 4
    FOR_EACH = 20
    CALLABLE = 100
    BOOL = 200
    UINT8 = 201
    UINT16 = 202
    UINT32 = 203
    UINT64 = 204
    INT8 = 205
    INT16 = 206
    INT32 = 207
    INT64 = 208
    HALF = 209
    FLOAT = 210
    DOUBLE = 211
    COMPLEX64 = 212
    COMPLEX128 = 213
    STRING = 214
    BFLOAT16 = 215
    TENSOR = 1000
    ARRAY = 1001
    OPTIONAL = 1002
    LITERAL = 1003
    ENCODED = 1004
    SHAPE_TENSOR = 1005
    DATASET = 10102
    RAGGED = 10103
    ITERATOR = 10104
    MUTEX_LOCK = 10202
    LEGACY_VARIANT = 10203


class FullType(NamedTuple):
    """A `FullTypeDef` as an immutable value. `==` is exact; TensorFlow's equality is `is_equal`."""

    id: TypeId
    args: tuple["FullType", ...] = ()
    literal: str | int | None = None

    @property
    def is_set(self) -> bool:
        return self.id is not TypeId.UNSET

    @property
    def name(self) -> str:
        """The string literal. An absent one counts as empty."""
        return self.literal if isinstance(self.literal, str) else ""

    @property
    def is_variant_tensor(self) -> bool:
        return self.id is TypeId.TENSOR and self.arg_or_unset(0).id is TypeId.LEGACY_VARIANT

    def arg_or_unset(self, index: int) -> "FullType":
        return self.args[index] if 0 <= index < len(self.args) else UNSET

    def arg_or_any(self, index: int) -> "FullType":
        return _or_any(self.arg_or_unset(index))

    def __str__(self) -> str:
        """`product<named<int32> "k">`, for messages."""
        args = f"<{', '.join(map(str, self.args))}>" if self.args else ""
        literal = "" if self.literal is None else f" {self.literal!r}"
        return f"{self.id.name.lower()}{args}{literal}"


UNSET = FullType(TypeId.UNSET)
ANY = FullType(TypeId.ANY)


def of(type_id: TypeId, *args: FullType) -> FullType:
    return FullType(type_id, args)


def as_type_id(number: int) -> TypeId:
    try:
        return TypeId(number)
    except ValueError:
        raise InvalidArgumentError(f"{number} is not a full type id") from None


def from_proto(proto: Message) -> FullType:
    field = proto.WhichOneof("attr")
    args = tuple(map(from_proto, proto.args))
    return FullType(as_type_id(proto.type_id), args, field and getattr(proto, field))


def to_proto(full_type: FullType) -> Message:
    proto = messages.FullTypeDef(type_id=int(full_type.id), args=map(to_proto, full_type.args))
    if full_type.literal is not None:
        setattr(proto, "s" if isinstance(full_type.literal, str) else "i", full_type.literal)
    return proto


def normal_form(full_type: FullType) -> FullType:
    """What equality looks at: unset arguments are `ANY`, and a closing run of those is left out."""
    args = [normal_form(_or_any(arg)) for arg in full_type.args]
    while args and args[-1] == ANY:
        args.pop()
    return FullType(full_type.id, tuple(args), full_type.name or None)


def is_equal(a: FullType, b: FullType) -> bool:
    return normal_form(a) == normal_form(b)


def is_subtype(a: FullType, b: FullType, covariant: bool = True) -> bool:
    """Whether every `a` is a `b`. Without `covariant`, the first level of arguments is flipped."""
    if b.id in (TypeId.ANY, TypeId.UNSET) or b.is_variant_tensor:
        return True
    if a.id is TypeId.ENCODED:  # It counts as its carrier, and so not even as itself.
        return is_subtype(a.arg_or_any(1), b)
    pairs = _paired_args(a, b) if covariant else _paired_args(b, a)
    return a.id is b.id and all(is_subtype(x, y) for x, y in pairs)


def _paired_args(a: FullType, b: FullType) -> Iterator[tuple[FullType, FullType]]:
    return zip_longest(map(_or_any, a.args), map(_or_any, b.args), fillvalue=ANY)


def _or_any(full_type: FullType) -> FullType:
    return full_type if full_type.is_set else ANY
