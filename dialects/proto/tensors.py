"""Constant tensors: an exact, immutable value, and its `TensorProto` and NumPy forms."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import numpy.typing as npt

from tfir.dialects.proto import messages, shapes
from tfir.dialects.proto.dtypes import REFERENCE_OFFSET, DType, as_dtype, from_number
from tfir.dialects.proto.errors import (
    InvalidArgumentError,
    ResourceExhaustedError,
    UnimplementedError,
)
from tfir.dialects.proto.messages import Message

Array: TypeAlias = npt.NDArray[Any]

MAX_EXPANDED_BYTES = 4 << 30
"""The most that a constant which lists fewer values than it holds may expand to."""

# The TensorProto field that lists a dtype's values, and the NumPy type of that field.
_INT_FIELD = ("int_val", "<i4")
_FIELDS = {
    DType.float32: ("float_val", "<f4"),
    DType.float64: ("double_val", "<f8"),
    DType.complex64: ("scomplex_val", "<f4"),
    DType.complex128: ("dcomplex_val", "<f8"),
    DType.float16: ("half_val", "<i4"),
    DType.bfloat16: ("half_val", "<i4"),
    DType.int64: ("int64_val", "<i8"),
    DType.uint32: ("uint32_val", "<u4"),
    DType.uint64: ("uint64_val", "<u8"),
    DType.bool: ("bool_val", "?"),
}


class TensorValue(NamedTuple):
    """A constant tensor. Two are equal exactly when their dtypes, shapes and bits are.

    `data` is row-major: little-endian bytes, or a tuple of strings. A run of equal elements at the
    end is stored once, so a splat costs one element whatever its shape. Build one with `make`,
    `from_array` or `from_proto`, which keep to that form.
    """

    dtype: DType
    shape: tuple[int, ...]
    data: bytes | tuple[bytes, ...]

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def is_splat(self) -> bool:
        return self.stored().size == 1

    def stored(self) -> Array:
        """The leading elements, flat; the last of them stands for all the rest."""
        if isinstance(self.data, bytes):
            return np.frombuffer(self.data, self.dtype.numpy)
        return string_array(self.data)

    def array(self) -> Array:
        """All the elements, read-only. It shares memory with `data` where it can."""
        values = self.stored()
        try:
            if values.size < self.size:
                values = self._expanded(values)
            values.flags.writeable = False
            return values.reshape(self.shape)
        except (MemoryError, ValueError) as error:  # NumPy limits the rank, and each dimension.
            raise ResourceExhaustedError(f"cannot hold the constant: {error}") from None

    def _expanded(self, head: Array) -> Array:
        if self.size * head.itemsize > MAX_EXPANDED_BYTES:
            raise ResourceExhaustedError(
                f"a constant of shape {shapes.describe(self.shape)} would expand past the "
                f"limit of {MAX_EXPANDED_BYTES >> 30} GiB"
            )
        values = np.empty(self.size, head.dtype)
        values[: head.size] = head
        values[head.size :] = head[-1:]
        return values


def string_array(strings: Sequence[bytes]) -> Array:
    """A vector of `bytes` objects. `np.array` alone would drop their trailing NULs."""
    return np.fromiter(strings, object, len(strings))


def backing_bytes(array: Array) -> bytes | None:
    """The `bytes` that an array lives in, if it does and so can never change."""
    while isinstance(array.base, np.ndarray):
        array = array.base
    # An unpickled array lives in `bytes` too, but NumPy lets it be written to.
    return array.base if isinstance(array.base, bytes) and not array.flags.writeable else None


def make(dtype: DType, shape: Sequence[int], data: bytes | Sequence[bytes]) -> TensorValue:
    """The tensor that starts with `data`: the last element repeats, and none means zeros."""
    size = math.prod(shape)
    if isinstance(data, bytes):
        width = dtype.numpy.itemsize
        data = (data or bytes(width))[: size * width]
        if data[-width:] == data[-2 * width : -width]:
            words = np.frombuffer(data, f"u{min(width, 8)}").reshape(-1, max(width // 8, 1))
            data = data[: _before_last_run((words != words[-1:]).any(axis=1)) * width]
    else:
        strings = string_array((data or [b""])[:size])
        data = tuple(strings[: _before_last_run(strings != strings[-1:])])
    return TensorValue(dtype, tuple(shape), data)


def _before_last_run(differs_from_last: Array) -> int:
    """How many elements to keep so that the closing run has only its first."""
    if not differs_from_last.any():
        return 1
    return len(differs_from_last) - int(differs_from_last[::-1].argmax()) + 1


def from_array(array: Array, dtype: DType | None = None) -> TensorValue:
    """Copy an array. `dtype` tells a quantized type from the integers that hold it."""
    dtype = dtype or as_dtype(array.dtype)
    if dtype is DType.string:
        items = array.ravel().tolist()
        return make(dtype, array.shape, [s.encode() if isinstance(s, str) else s for s in items])
    return make(dtype, array.shape, array.astype(dtype.numpy, copy=False).tobytes())


def from_proto(proto: Message) -> TensorValue:
    """Decode a `TensorProto` by TensorFlow's rules, without expanding anything."""
    if proto.dtype > REFERENCE_OFFSET:
        raise InvalidArgumentError("a tensor cannot have a reference dtype")
    dtype = from_number(proto.dtype)
    shape = [dim.size for dim in proto.tensor_shape.dim]
    size = math.prod(shape)
    if proto.tensor_shape.unknown_rank or (shape and min(shape) < 0):
        raise InvalidArgumentError("a tensor's shape must be fully known")
    if size >= 1 << 63:
        raise InvalidArgumentError(f"shape {shape} has too many elements")
    if dtype.is_object and dtype is not DType.string:
        raise UnimplementedError(f"constants of type {dtype} are not supported")
    content = proto.tensor_content if size else b""
    if dtype is DType.string:
        return make(dtype, shape, split_strings(content, size) if content else proto.string_val[:])
    if not content:
        return make(dtype, shape, _listed_bytes(proto, dtype))
    if len(content) != size * dtype.numpy.itemsize:
        raise InvalidArgumentError(
            f"a {dtype} tensor of shape {shape} needs {size * dtype.numpy.itemsize} bytes, "
            f"got {len(content)}"
        )
    if dtype is DType.bool and np.frombuffer(content, np.uint8).max() > 1:
        raise InvalidArgumentError("a bool tensor holds a byte other than 0 or 1")
    return make(dtype, shape, content)


def _is_tiny_float(dtype: DType) -> bool:
    return dtype.is_floating and dtype not in _FIELDS


def _listed_bytes(proto: Message, dtype: DType) -> bytes:
    if _is_tiny_float(dtype):
        return bytes(proto.float8_val)
    field, listed_as = _FIELDS.get(dtype, _INT_FIELD)
    values = np.array(getattr(proto, field), listed_as)
    if dtype.is_complex:
        return values[: len(values) & ~1].tobytes()
    return values.astype("<u2" if field == "half_val" else dtype.numpy, copy=False).tobytes()


def split_strings(content: bytes, count: int) -> list[bytes]:
    """Undo `join_strings`."""
    lengths, position = read_varints(content, 0, min(count, len(content)))
    if len(lengths) != count or position + sum(lengths) != len(content):
        raise InvalidArgumentError(f"the tensor's content is not {count} strings")
    return [content[position : (position := position + length)] for length in lengths]


def join_strings(strings: Sequence[bytes]) -> bytes:
    """The `tensor_content` of strings: all their lengths as varints, then all their bytes."""
    out = bytearray()
    for length in map(len, strings):
        while length > 0x7F:
            out.append(length & 0x7F | 0x80)
            length >>= 7
        out.append(length)
    return b"".join([out, *strings])


def read_varint(data: bytes | memoryview, position: int) -> tuple[int, int]:
    """The protobuf varint at `position`, and the position after it."""
    value = 0
    for index, byte in enumerate(data[position : position + 10]):
        value |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            return value, position + index + 1
    raise InvalidArgumentError(f"malformed varint at byte {position}")


def read_varints(data: bytes, position: int, count: int) -> tuple[list[int], int]:
    """Several varints in a row, and the position after them."""
    values = []
    for _ in range(count):
        value, position = read_varint(data, position)
        values.append(value)
    return values, position


def to_proto(tensor: TensorValue, *, packed: bool | None = None) -> Message:
    """Encode a tensor, in `tensor_content` if `packed` and else in its dtype's own field.

    By default it is packed unless that would more than double what is stored, or it holds a NaN.
    """
    dtype, stored = tensor.dtype, tensor.stored()
    proto = messages.TensorProto(dtype=dtype.value, tensor_shape=shapes.to_proto(tensor.shape))
    if packed is None:
        packed = stored.size > 1 and tensor.size <= 2 * stored.size and dtype is not DType.string
        if dtype.is_floating or dtype.is_complex:  # a listed NaN would lose its payload
            packed |= tensor.size <= 1 << 20 and bool((stored != stored).any())
    if packed and dtype is DType.string:
        proto.tensor_content = join_strings(tensor.array().ravel().tolist())
    elif packed:
        whole = stored.size == tensor.size
        proto.tensor_content = tensor.data if whole else tensor.array().tobytes()
    elif dtype is DType.string:
        proto.string_val.extend(tensor.data)
    elif _is_tiny_float(dtype):
        proto.float8_val = tensor.data
    else:
        field, listed_as = _FIELDS.get(dtype, _INT_FIELD)
        if dtype.is_complex or field == "half_val":
            stored = stored.view(listed_as if dtype.is_complex else "<u2")
        getattr(proto, field).extend(stored.astype(listed_as).tolist())
    return proto
