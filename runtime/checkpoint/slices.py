"""Rectangular parts of a tensor, as a partitioned variable is saved and restored."""

import math
from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np

from tfir.dialects.proto.errors import DataLossError, InvalidArgumentError
from tfir.dialects.proto.messages import Message
from tfir.dialects.proto.tensors import Array

Region: TypeAlias = tuple[range, ...]
Piece: TypeAlias = tuple[Region, Callable[[], Array]]
"""A saved region, and the function that reads it."""


def saved_shape(proto: Message) -> tuple[int, ...]:
    shape = tuple(dim.size for dim in proto.dim)
    if min(shape, default=0) < 0:
        raise DataLossError(f"a tensor has the shape {list(shape)}")
    return shape


def shape_of(region: Region) -> tuple[int, ...]:
    return tuple(map(len, region))


def from_proto(proto: Message, shape: tuple[int, ...]) -> Region:
    """An extent with no length is the whole of its dimension."""
    region = tuple(
        range(extent.start, extent.start + extent.length) if _is_cut(extent) else range(size)
        for extent, size in zip(proto.extent, shape, strict=False)
    )
    if len(proto.extent) != len(shape) or not _is_inside(region, shape):
        raise DataLossError(f"a slice is not inside its tensor of shape {list(shape)}")
    return region


def _is_cut(extent: Message) -> bool:
    return bool(extent.HasField("length") and extent.length != -1)


def parse(spec: bytes, shape: tuple[int, ...]) -> Region:
    """The region that `b"4 5 0,2:-"` asks for: rows 0 and 1 of a 4 by 5 tensor. Empty means all."""
    if not spec:
        return tuple(map(range, shape))
    try:
        *dims, extents = spec.split()
        asked = tuple(map(int, dims))
        region = tuple(map(_parse_extent, extents.split(b":"), asked))
        if extents.count(b":") + 1 != len(asked) or not _is_inside(region, asked):
            raise ValueError
    except ValueError:
        raise InvalidArgumentError(f"{spec!r} is not a shape and a slice of it") from None
    if asked != shape:
        raise InvalidArgumentError(f"expected shape {list(asked)}, but {list(shape)} was saved")
    return region


def _parse_extent(text: bytes, size: int) -> range:
    if text == b"-":
        return range(size)
    start, length = map(int, text.split(b","))
    return range(start, start + length)


def _is_inside(region: Region, shape: tuple[int, ...]) -> bool:
    return all(0 <= r.start <= r.stop <= size for r, size in zip(region, shape, strict=True))


def assemble(wanted: Region, pieces: Sequence[Piece], dtype: np.dtype[np.generic]) -> Array:
    """Read the pieces that touch a region. They must cover it exactly."""
    shape = shape_of(wanted)
    parts = []
    for region, read in pieces:
        if region == wanted:
            return read()
        common = tuple(
            range(max(a.start, b.start), min(a.stop, b.stop))
            for a, b in zip(region, wanted, strict=True)
        )
        if all(common):
            parts.append((_within(common, wanted), read()[_within(common, region)]))
    # Nothing is allocated until as much has really been read.
    if sum(part.size for _, part in parts) == math.prod(shape):
        result, filled = np.empty(shape, dtype), np.zeros(shape, bool)
        for index, part in parts:
            result[index], filled[index] = part, True
        if filled.all():
            return result
    raise DataLossError("its saved slices overlap or leave a gap")


def _within(part: Region, whole: Region) -> tuple[slice, ...]:
    return tuple(
        slice(p.start - w.start, p.stop - w.start) for p, w in zip(part, whole, strict=True)
    )


def key(name: bytes, proto: Message) -> bytes:
    """The index key of one slice of a tensor, in an encoding whose bytes sort as its values do."""
    escaped = b"\0\xff".join(part.replace(b"\xff", b"\xff\0") for part in name.split(b"\0"))
    numbers = [
        _ordered(number)
        for extent in proto.extent
        for number in (extent.start, extent.length if _is_cut(extent) else -1)
    ]
    rank = bytes([1, len(proto.extent)]) if proto.extent else b"\0"
    return b"".join([b"\0", escaped, b"\0\1", rank, *numbers])


def _ordered(number: int) -> bytes:
    """Big-endian two's complement in n bytes, with the first n bits flipped."""
    width = max(number, ~number).bit_length() // 7 + 1
    flipped = ((1 << width) - 1) << 7 * width
    return ((number % (1 << 8 * width)) ^ flipped).to_bytes(width, "big")
