"""The bytes of BEF attributes. A kind is stored with its attribute only inside an aggregate."""

import math
import struct
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from xdsl.dialects.builtin import AnyFloat, FloatAttr, IntegerAttr, IntegerType, StringAttr
from xdsl.ir import Attribute

from tfir.compiler.bef.layout import MAX_NESTING, PADDING, Cursor, corrupt, padding
from tfir.dialects import attr_value
from tfir.dialects.proto import shapes, tensors
from tfir.dialects.proto.errors import ResourceExhaustedError, UnimplementedError
from tfir.dialects.proto.shapes import MAX_RANK
from tfir.dialects.tf_type import TensorAttr
from tfir.dialects.tfrt import attr_kinds as kinds
from tfir.dialects.tfrt import dtypes
from tfir.dialects.tfrt.constants import string_bytes
from tfir.dialects.tfrt.types import FuncAttr, ShapeAttr

MAX_BYTES = (1 << 32) - 1
"""Sizes and offsets are 32-bit."""

_HEADER = struct.Struct("<BBHI")  # alignment, element dtype, prefix size, total size
_EMPTY = bytes(4)  # an empty array or aggregate, or a shape of unknown rank
_ATTR_VALUE_FIELDS = {kinds.I1: "b", kinds.I64: "i", kinds.F32: "f"}
_COMPILED = "symbol refs into a tfrt.compiled module are not supported in BEF"


class Encoded(NamedTuple):
    """An attribute's bytes. Their offset plus `prefix` must be a multiple of `alignment`."""

    kind: int
    data: bytes
    alignment: int = 4
    prefix: int = 0

    def append_to(self, out: bytearray, base: int = 0) -> int:
        """Pad and append, to a buffer whose own offset is `base`. Returns the offset in it."""
        out += padding(base + len(out) + self.prefix, self.alignment)
        offset = len(out)
        _check_size(offset + len(self.data))
        out += self.data
        return offset


def encode(attribute: Attribute, depth: int = 0) -> Encoded:
    kind = kinds.kind_of(attribute)
    if kind in kinds.ARRAY_ELEMENTS:
        data = _pack(kind, [attribute])
        return Encoded(kind, data, len(data))
    if isinstance(attribute, ShapeAttr):
        return _encode_shape(attribute.data)
    if isinstance(attribute, TensorAttr):
        return _encode_dense(attribute.data)
    if kind in (kinds.STRING, kinds.FUNC):
        data = string_bytes(attribute.symbol if isinstance(attribute, FuncAttr) else attribute)
        return Encoded(kind, struct.pack("<I", _check_size(len(data))) + data)
    if kind == kinds.SYMBOL_REF:
        raise UnimplementedError(_COMPILED)
    if not (items := kinds.elements(attribute)):
        return Encoded(kind, _EMPTY)
    if kind == kinds.AGGREGATE:
        return _encode_aggregate(items, depth)
    data = _pack(kind - kinds.ARRAY, items)
    return Encoded(kind, struct.pack("<I", len(items)) + data, max(4, len(data) // len(items)), 4)


def _pack(kind: int, items: Sequence[Attribute]) -> bytes:
    if kind == kinds.TYPE:
        return bytes(row.code for row in map(dtypes.of_type, items) if row)
    numbers = [item.value.data for item in items if isinstance(item, IntegerAttr | FloatAttr)]
    return np.array(numbers, dtypes.BY_CODE[kind].dtype.numpy).tobytes()


def _encode_shape(shape: shapes.Shape) -> Encoded:
    if shape is None:
        return Encoded(kinds.SHAPE, _EMPTY)
    dims = _pack_dims([-1 if size is None else size for size in shape])
    return Encoded(kinds.SHAPE, _HEADER.pack(8, 0, 12, _HEADER.size + len(dims)) + dims, 8, 12)


def _encode_dense(tensor: tensors.TensorValue) -> Encoded:
    prefix = 20 + 8 * len(tensor.shape)
    total = _check_size(prefix + tensor.size * tensor.dtype.numpy.itemsize)
    header = _HEADER.pack(8, dtypes.of_dtype(tensor.dtype).code, prefix, total)
    flat = tensor._replace(shape=(tensor.size,)).array().view(np.uint8)
    parts = header, struct.pack("<II", prefix, tensor.size), _pack_dims(tensor.shape), flat.data
    return Encoded(kinds.DENSE, b"".join(parts), 8, prefix)


def _pack_dims(dims: Sequence[int]) -> bytes:
    if len(dims) > MAX_RANK or max(dims, default=0) >= 1 << 63:
        raise ResourceExhaustedError(f"a shape may have {MAX_RANK} dimensions, each below 2**63")
    return struct.pack(f"<I{len(dims)}q", len(dims), *dims)


def _encode_aggregate(items: Sequence[Attribute], depth: int) -> Encoded:
    if depth == MAX_NESTING:
        raise ResourceExhaustedError(f"aggregates are nested more than {MAX_NESTING} deep")
    parts = [encode(item, depth + 1) for item in items]
    # Any list inside counts as 8, whatever it needs itself.
    alignment = max(4, *(8 if part.kind >= kinds.AGGREGATE else part.alignment for part in parts))
    prefix = 12 + 4 * len(parts)
    out, offsets = bytearray(prefix), []
    for part in parts:
        out += PADDING
        offsets.append(part.append_to(out, base=-prefix))
        out[offsets[-1] - 1] = part.kind
    _HEADER.pack_into(out, 0, alignment, 0, prefix & 0xFFFF, len(out))
    struct.pack_into(f"<{len(parts) + 1}I", out, _HEADER.size, len(parts), *offsets)
    return Encoded(kinds.AGGREGATE, bytes(out), alignment, prefix)


def _check_size(size: int) -> int:
    if size > MAX_BYTES:
        raise ResourceExhaustedError("BEF cannot hold more than 4 GiB of attributes")
    return size


def decode(cursor: Cursor, kind: int, depth: int = 0) -> Attribute:
    """The attribute of a known kind at a cursor, which is left just after it."""
    if kind in kinds.ARRAY_ELEMENTS:
        return _unpack(cursor, kind, 1)[0]
    if kind - kinds.ARRAY in kinds.ARRAY_ELEMENTS:
        return kinds.make_list(kind, _unpack(cursor, kind - kinds.ARRAY, *cursor.words(1)))
    start = cursor.position
    match kind:
        case kinds.STRING:
            return attr_value.string(cursor.take(*cursor.words(1)))
        case kinds.FUNC:
            if not (name := cursor.take(*cursor.words(1))).isascii():
                raise corrupt(start, "a function's name is not ASCII")
            return FuncAttr(StringAttr(name.decode()))
        case kinds.SYMBOL_REF:
            raise UnimplementedError(f"at offset {start}: {_COMPILED}")
        case kinds.SHAPE | kinds.AGGREGATE if cursor.data.startswith(_EMPTY, start, cursor.end):
            cursor.skip(len(_EMPTY))
            return ShapeAttr(None) if kind == kinds.SHAPE else kinds.make_list(kind, ())
        case kinds.SHAPE | kinds.DENSE | kinds.AGGREGATE:
            return _decode_headed(cursor, kind, depth)
    raise corrupt(start, f"{kind} is not a kind of attribute")


def _unpack(cursor: Cursor, kind: int, count: int) -> list[Attribute]:
    start = cursor.position
    if kind == kinds.TYPE:
        codes = cursor.take(count)
        if unknown := set(codes).difference(dtypes.BY_CODE):
            raise corrupt(start, f"{min(unknown)} is not a dtype")
        return [dtypes.BY_CODE[code].type for code in codes]
    row = dtypes.BY_CODE[kind]
    numbers = np.frombuffer(_take_elements(cursor, row, count), row.dtype.numpy).tolist()
    if kind in _ATTR_VALUE_FIELDS:
        return [*attr_value.from_list(_ATTR_VALUE_FIELDS[kind], numbers)]
    if isinstance(row.type, IntegerType):
        return [IntegerAttr(number, row.type) for number in numbers]
    assert isinstance(row.type, AnyFloat)
    return [FloatAttr(number, row.type) for number in numbers]


def _take_elements(cursor: Cursor, row: dtypes.Row, count: int) -> bytes:
    start, data = cursor.position, cursor.take(count * row.dtype.numpy.itemsize)
    if row.code == kinds.I1 and data.translate(None, b"\0\1"):
        raise corrupt(start, "a bool is neither 0 nor 1")
    return data


def _decode_headed(cursor: Cursor, kind: int, depth: int) -> Attribute:
    """The header's prefix size is never used, since it overflows in a long aggregate."""
    start = cursor.position
    _, code, _, total = _HEADER.unpack(cursor.take(_HEADER.size))
    attribute: Attribute
    if kind == kinds.SHAPE:
        attribute = ShapeAttr(shapes.from_dims(_read_dims(cursor, least=-1)))
    elif kind == kinds.DENSE:
        attribute = TensorAttr(_read_dense(cursor, start, code))
    else:
        attribute = kinds.make_list(kind, _read_elements(cursor, start, depth))
    if cursor.position - start != total:
        size = cursor.position - start
        raise corrupt(start, f"the {kinds.describe(kind)} takes {size} bytes but claims {total}")
    return attribute


def _read_dims(cursor: Cursor, least: int) -> tuple[int, ...]:
    start, (rank,) = cursor.position, cursor.words(1)
    if rank > MAX_RANK:
        raise corrupt(start, f"a shape has {rank} dimensions, and the most is {MAX_RANK}")
    dims = struct.unpack(f"<{rank}q", cursor.take(8 * rank))
    if min(dims, default=0) < least:
        raise corrupt(start, f"{min(dims)} is not the size of a dimension")
    return dims


def _read_dense(cursor: Cursor, start: int, code: int) -> tensors.TensorValue:
    if code not in kinds.DENSE_ELEMENTS:
        raise corrupt(start + 1, f"{code} is not a dtype that a dense attribute can have")
    offset, count = cursor.words(2)
    dims = _read_dims(cursor, least=0)
    if count != math.prod(dims):
        raise corrupt(start, f"a dense attribute's shape does not have its {count} elements")
    _advance(cursor, start + offset)
    row = dtypes.BY_CODE[code]
    return tensors.make(row.dtype, dims, _take_elements(cursor, row, count))


def _read_elements(cursor: Cursor, start: int, depth: int) -> list[Attribute]:
    if depth == MAX_NESTING:
        raise corrupt(start, f"aggregates are nested more than {MAX_NESTING} deep")
    items = []
    for offset in cursor.words(*cursor.words(1)):
        _advance(cursor, start + offset - 1)
        items.append(decode(cursor, cursor.byte(), depth + 1))
    return items


def _advance(cursor: Cursor, position: int) -> None:
    if position < cursor.position:
        raise corrupt(cursor.position, "the parts of an attribute overlap")
    cursor.skip(position - cursor.position)
