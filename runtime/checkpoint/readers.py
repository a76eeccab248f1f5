"""The two checkpoint formats. A reader lists the pieces of a tensor, and reads them on demand."""

import math
import os
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from typing import BinaryIO, NamedTuple, TypeAlias

import numpy as np
from google.protobuf.message import DecodeError

from tfir.dialects.proto import dtypes, messages, shapes, tensors
from tfir.dialects.proto.dtypes import DType
from tfir.dialects.proto.errors import (
    DataLossError,
    InvalidArgumentError,
    NotFoundError,
    OpError,
    UnimplementedError,
    suggestion,
)
from tfir.dialects.proto.messages import Message
from tfir.dialects.proto.tensors import Array
from tfir.runtime.checkpoint import slices, table
from tfir.runtime.checkpoint.slices import Piece

Opener: TypeAlias = Callable[[str], AbstractContextManager[BinaryIO]]
"""Opens the file whose name is the checkpoint's prefix and this suffix."""

_BUNDLE_VERSION = 1


class Saved(NamedTuple):
    dtype: DType
    shape: tuple[int, ...]
    pieces: Sequence[Piece]


@contextmanager
def reading(what: str) -> Iterator[None]:
    """Whatever does not decode is damage, and the error says to what."""
    try:
        yield
    except (DataLossError, InvalidArgumentError) as error:
        raise DataLossError(f"{what}: {error.message}").at(error.location) from None
    except (DecodeError, ValueError):
        raise DataLossError(f"{what}: a record does not parse") from None


def _not_found(name: bytes, names: Iterable[bytes]) -> OpError:
    shown = os.fsdecode(name)
    return NotFoundError(
        f"the checkpoint has no tensor {shown!r}{suggestion(shown, map(os.fsdecode, names))}"
    )


class Bundle:
    """`prefix.index` is a table of entries, each a range of bytes in one of the `prefix.data-*`."""

    def __init__(self, open_file: Opener) -> None:
        self._open = open_file
        with open_file(".index") as file:
            data = file.read()
        with reading(file.name):
            self._entries = table.read(data)
            if b"" not in self._entries:
                raise DataLossError("the header is missing")
            self._header = messages.BundleHeaderProto.FromString(self._entries.pop(b""))
        if self._header.version.min_consumer > _BUNDLE_VERSION:
            raise UnimplementedError(f"{file.name} has a newer format than tfir reads")

    def find(self, name: bytes) -> Saved:
        if name not in self._entries:
            raise _not_found(name, self._entries)
        entry = messages.BundleEntryProto.FromString(self._entries[name])
        dtype, shape = dtypes.from_number(entry.dtype), slices.saved_shape(entry.shape)
        if not entry.slices:
            stored = [(tuple(map(range, shape)), entry)]
        else:
            stored = [(slices.from_proto(s, shape), self._slice(name, s)) for s in entry.slices]
        # Slices that shared their bytes could make a small file fill any amount of memory.
        ends: Counter[int] = Counter()
        for _, part in sorted(stored, key=lambda pair: (pair[1].offset, pair[1].size)):
            if part.offset < ends[part.shard_id] or part.size < 0:
                raise DataLossError("its slices overlap in the data file")
            ends[part.shard_id] = part.offset + part.size
        pieces = [(r, partial(self._read, part, dtype, slices.shape_of(r))) for r, part in stored]
        return Saved(dtype, shape, pieces)

    def names(self) -> list[bytes]:
        """Those of the tensors. The key of a slice starts with a zero byte."""
        return [name for name in self._entries if not name.startswith(b"\0")]

    def _slice(self, name: bytes, proto: Message) -> Message:
        record = self._entries.get(slices.key(name, proto))
        if record is None:
            raise DataLossError("one of its slices is not in the index")
        return messages.BundleEntryProto.FromString(record)

    def _read(self, entry: Message, dtype: DType, shape: tuple[int, ...]) -> Array:
        if dtype.is_object and dtype is not DType.string:
            raise UnimplementedError(f"saved tensors of type {dtype} are not supported")
        count = math.prod(shape)
        if dtype is not DType.string and entry.size != count * dtype.numpy.itemsize:
            raise DataLossError(f"{entry.size} bytes cannot hold {dtype} of shape {list(shape)}")
        if not 0 <= entry.shard_id < self._header.num_shards:
            raise DataLossError(f"there is no shard {entry.shard_id}")
        with self._open(f".data-{entry.shard_id:05}-of-{self._header.num_shards:05}") as file:
            if entry.offset + entry.size > file.seek(0, os.SEEK_END):
                raise DataLossError(f"{file.name} is truncated")
            file.seek(entry.offset)
            data = file.read(entry.size)
        values, summed = _strings(data, count) if dtype.is_object else (None, [data])
        if table.checksum(*summed) != entry.crc32c:
            raise DataLossError(f"its bytes in {file.name} do not match their checksum")
        if values is None:
            values = np.frombuffer(data, dtype.numpy)
            if self._header.endianness == self._header.BIG:
                values = values.byteswap()
        return values.reshape(shape)


def _strings(data: bytes, count: int) -> tuple[Array, list[bytes]]:
    """Strings are varint lengths, a checksum of those, and then the bytes.

    Also gives what the entry's checksum covers, in which the lengths have four bytes each.
    """
    if count > len(data):
        raise DataLossError(f"{len(data)} bytes cannot hold {count} strings")
    lengths, position = tensors.read_varints(data, 0, count)
    rest, end = data[position:], 4
    if end + sum(lengths) != len(rest):
        raise DataLossError("the lengths of its strings do not add up")
    strings = [rest[end : (end := end + length)] for length in lengths]
    fixed = b"".join(length.to_bytes(8 if length >> 32 else 4, "little") for length in lengths)
    return tensors.string_array(strings), [fixed, rest]


class SliceTables:
    """The format before TensorFlow 0.12: one table for each shard, with the values inside it."""

    def __init__(self, files: Iterable[AbstractContextManager[BinaryIO]]) -> None:
        self._described: dict[bytes, Message] = {}
        self._slices: dict[bytes, list[Message]] = defaultdict(list)
        for opened in files:
            with opened as file:
                data = file.read()
            with reading(file.name):
                for record in map(messages.SavedTensorSlices.FromString, table.read(data).values()):
                    self._described |= {meta.name.encode(): meta for meta in record.meta.tensor}
                    self._slices[record.data.name.encode()].append(record.data)

    def find(self, name: bytes) -> Saved:
        if name not in self._described:
            raise _not_found(name, self._described)
        meta = self._described[name]
        dtype, shape = dtypes.from_number(meta.type), slices.saved_shape(meta.shape)
        regions = [(slices.from_proto(s.slice, shape), s.data) for s in self._slices[name]]
        pieces = [(r, partial(_listed, data, dtype, slices.shape_of(r))) for r, data in regions]
        return Saved(dtype, shape, pieces)


def _listed(proto: Message, dtype: DType, shape: tuple[int, ...]) -> Array:
    """The format lists every value, in a `TensorProto` that has no dtype or shape."""
    count = sum(len(values) for field, values in proto.ListFields() if field.name.endswith("_val"))
    if count != math.prod(shape) * (2 if dtype.is_complex else 1):
        raise DataLossError(f"{count} values cannot fill shape {list(shape)}")
    proto.dtype = dtype.value
    proto.tensor_shape.CopyFrom(shapes.to_proto(shape))
    return tensors.from_proto(proto).array()
