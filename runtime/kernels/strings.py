"""Joining, splitting, slicing and changing the case of strings."""

import base64
import itertools
import math
import operator
import re
from collections.abc import Callable, Iterable, Sequence, Sized
from typing import Any

import numpy as np

from tfir.dialects.proto.errors import InvalidArgumentError, OutOfRangeError, ResourceExhaustedError
from tfir.dialects.proto.tensors import Array, string_array
from tfir.runtime.kernels.arguments import (
    normalize_axes,
    require,
    require_indices,
    require_rank,
    scalar,
    vector,
)
from tfir.runtime.kernels.grouping import ranges, row_ids, splits_of
from tfir.runtime.kernels.ragged import row_lengths
from tfir.runtime.kernels.registry import Kernel, as_bytes, kernel, plain_kernel

MAX_NGRAM_PADDING = 1 << 12
_CONTINUATION_BYTES = bytes(range(0x80, 0xC0))


def map_strings(function: Callable[[Any], Any], x: Array, dtype: Any = object) -> Array:
    """`function` of each element of `x`, in an array of the same shape."""
    return np.fromiter(map(function, x.ravel().tolist()), dtype, x.size).reshape(x.shape)


def lengths_of(rows: Sequence[Sized]) -> Array:
    return np.fromiter(map(len, rows), np.int64, len(rows))


def sparse_rows(counts: Array) -> tuple[Array, Array]:
    """The indices and the dense shape of a sparse matrix whose rows are filled from the left."""
    indices = np.stack([row_ids(counts), ranges(0, counts)], 1)
    return indices, np.array([len(counts), counts.max(initial=0)], np.int64)


def _join_each(separator: bytes, groups: Iterable[Iterable[bytes]]) -> Array:
    return string_array(list(map(separator.join, groups)))


@kernel("StringJoin")
def string_join(*, separator: str) -> Kernel:
    def run(*inputs: Array) -> Array:
        shapes = {x.shape for x in inputs if x.ndim} or {()}
        require(len(shapes) == 1, f"the inputs must be scalars or of one shape, got {list(shapes)}")
        [shape] = shapes
        size = math.prod(shape)
        columns = [x.ravel().tolist() * (1 if x.ndim else size) for x in inputs or [np.array(b"")]]
        return _join_each(as_bytes(separator), zip(*columns, strict=True)).reshape(shape)

    return run


@kernel("ReduceJoin")
def reduce_join(*, keep_dims: bool, separator: str) -> Kernel:
    def run(x: Array, reduction_indices: Array) -> Array:
        if ((reduction_indices < -x.ndim) | (reduction_indices >= x.ndim)).any():
            raise OutOfRangeError(f"an axis is out of range for rank {x.ndim}")
        # The first axis named is joined first, so it varies fastest.
        axes = normalize_axes(reduction_indices.ravel().tolist(), x.ndim)[::-1]
        kept = [axis for axis in range(x.ndim) if axis not in axes]
        shape = [x.shape[axis] for axis in kept]
        width = math.prod(x.shape[axis] for axis in axes)
        rows = x.transpose([*kept, *axes]).reshape(math.prod(shape), width)
        out = _join_each(as_bytes(separator), rows.tolist()).reshape(shape)
        return np.expand_dims(out, axes) if keep_dims else out

    return run


@kernel("UnsortedSegmentJoin")
def unsorted_segment_join(*, separator: str) -> Kernel:
    def run(x: Array, segment_ids: Array, num_segments: Array) -> Array:
        count = scalar(num_segments, "num_segments")
        require(count >= 0, f"num_segments must not be negative, got {count}")
        require(segment_ids.ndim, "segment_ids cannot have rank 0")
        require(
            x.shape[: segment_ids.ndim] == segment_ids.shape,
            f"the input's shape {list(x.shape)} must start with {list(segment_ids.shape)}",
        )
        require_indices(segment_ids, count, "segment_ids")
        inner = x.shape[segment_ids.ndim :]
        out = np.full((count, math.prod(inner)), b"", object)
        segments: dict[int, list[list[bytes]]] = {}
        rows = x.reshape(segment_ids.size, out.shape[1]).tolist()
        for segment, row in zip(segment_ids.ravel().tolist(), rows, strict=True):
            segments.setdefault(segment, []).append(row)
        for segment, members in segments.items():
            out[segment] = _join_each(as_bytes(separator), zip(*members, strict=True))
        return out.reshape(count, *inner)

    return run


def _sparse_tokens(rows: Sequence[Sequence[bytes]]) -> Sequence[Array]:
    indices, shape = sparse_rows(lengths_of(rows))
    return indices, string_array(list(itertools.chain.from_iterable(rows))), shape


@kernel("StringSplit")
def string_split(*, skip_empty: bool) -> Kernel:
    def run(x: Array, delimiter: Array) -> Sequence[Array]:
        strings, delimiters = vector(x, "the input"), scalar(delimiter, "the delimiter")
        if not delimiters:
            return _sparse_tokens([[s[i : i + 1] for i in range(len(s))] for s in strings])
        # Each byte of the delimiter is a delimiter of its own.
        first = delimiters[:1]
        table = bytes.maketrans(delimiters, first * len(delimiters))
        rows: list[list[bytes]] = [s.translate(table).split(first) if s else [] for s in strings]
        return _sparse_tokens([list(filter(None, row)) for row in rows] if skip_empty else rows)

    return run


@kernel("StringSplitV2")
def string_split_v2(*, maxsplit: int) -> Kernel:
    def words(string: bytes) -> list[bytes]:
        found = string.split(None, maxsplit) if maxsplit else [string]
        # Unlike Python, TensorFlow keeps what is left after the last split even if that is nothing.
        return [*found, b""] if len(found) == maxsplit else found

    def run(x: Array, sep: Array) -> Sequence[Array]:
        strings, separator = vector(x, "the input"), scalar(sep, "sep")
        return _sparse_tokens(
            [s.split(separator, maxsplit) for s in strings] if separator else [*map(words, strings)]
        )

    return run


@plain_kernel("StringStrip")
def string_strip(x: Array) -> Array:
    return map_strings(bytes.strip, x)


@kernel("StringLower", "StringUpper")
def change_case(*, op: str, encoding: str) -> Kernel:
    require(encoding in ("", "utf-8"), f"the encoding must be '' or 'utf-8', got {encoding!r}")
    method = op.removeprefix("String").lower()
    if not encoding:
        return lambda x: map_strings(getattr(bytes, method), x)
    change = getattr(str, method)
    # TensorFlow hands ICU a C string, which ends at the first NUL.
    return lambda x: map_strings(
        lambda s: change(s.partition(b"\0")[0].decode(errors="replace")).encode(), x
    )


@kernel("StringLength")
def string_length(*, unit: str) -> Kernel:
    if unit == "BYTE":
        return lambda x: map_strings(len, x, np.int32)
    return lambda x: map_strings(lambda s: len(s.translate(None, _CONTINUATION_BYTES)), x, np.int32)


def _slice_bounds(size: int, position: int, length: int) -> tuple[int, int]:
    if abs(position) > size:
        raise InvalidArgumentError(f"pos {position} is out of range for a string of length {size}")
    start = position + size if position < 0 else position
    return start, size if length < 0 else min(start + length, size)


def _substring_of_bytes(string: bytes, position: int, length: int) -> bytes:
    start, stop = _slice_bounds(len(string), position, length)
    return string[start:stop]


def _substring_of_characters(string: bytes, position: int, length: int) -> bytes:
    characters = re.findall(rb"(?s).[\x80-\xbf]*", string)
    start, stop = _slice_bounds(len(characters), position, max(length, 0))
    return b"".join(characters[start:stop])


def _same_substring(x: Array, position: int, length: int) -> Array:
    """One slice serves for all the strings, if the shortest is long enough."""
    _slice_bounds(min(map(len, x.flat), default=position), position, length)
    return map_strings(
        operator.itemgetter(slice(position, None if length < 0 else position + length)), x
    )


@kernel("Substr")
def substr(*, unit: str) -> Kernel:
    substring = _substring_of_bytes if unit == "BYTE" else _substring_of_characters

    def run(x: Array, positions: Array, lengths: Array) -> Array:
        require(positions.shape == lengths.shape, "pos and len must have one shape")
        if unit == "BYTE" and not positions.ndim and positions >= 0:
            return _same_substring(x, positions.item(), lengths.item())
        arrays = np.broadcast_arrays(x, positions, lengths)
        pieces = map(substring, *(array.ravel().tolist() for array in arrays))
        return string_array(list(pieces)).reshape(arrays[0].shape)

    return run


@kernel("StringNGrams")
def string_ngrams(
    *,
    separator: str,
    ngram_widths: Sequence[int],
    left_pad: str,
    right_pad: str,
    pad_width: int,
    preserve_short_sequences: bool,
) -> Kernel:
    join, left, right = as_bytes(separator).join, [as_bytes(left_pad)], [as_bytes(right_pad)]
    require(min(ngram_widths, default=1) > 0, "ngram_widths must be positive")
    if (max(ngram_widths, default=0) if pad_width < 0 else pad_width) > MAX_NGRAM_PADDING:
        raise ResourceExhaustedError(f"n-grams are limited to {MAX_NGRAM_PADDING} pads on a side")

    def ngrams(tokens: list[bytes], width: int) -> list[bytes]:
        pad = width - 1 if pad_width < 0 else min(pad_width, width - 1)
        count = len(tokens) + 2 * pad - width + 1
        padded = left * pad + tokens + right * pad if count > 0 else []
        return [join(padded[start : start + width]) for start in range(count)]

    def run(data: Array, data_splits: Array) -> Sequence[Array]:
        require_rank(data_splits, 1, "data_splits")
        tokens, splits = data.ravel().tolist(), data_splits.tolist()
        if not tokens or not splits:
            return string_array([]), np.zeros_like(data_splits)
        row_lengths(data_splits, len(tokens))
        rows = []
        for start, stop in itertools.pairwise(splits):
            row = [gram for width in ngram_widths for gram in ngrams(tokens[start:stop], width)]
            if preserve_short_sequences and not row and stop > start:
                require(pad_width >= 0, "preserve_short_sequences needs a pad_width of 0 or more")
                row = [join(left * pad_width + tokens[start:stop] + right * pad_width)]
            rows.append(row)
        grams = string_array(list(itertools.chain.from_iterable(rows)))
        return grams, splits_of(lengths_of(rows)).astype(data_splits.dtype)

    return run


@kernel("EncodeBase64")
def encode_base64(*, pad: bool) -> Kernel:
    if pad:
        return lambda x: map_strings(base64.urlsafe_b64encode, x)
    return lambda x: map_strings(lambda s: base64.urlsafe_b64encode(s).rstrip(b"="), x)


def _from_base64(string: bytes) -> bytes:
    if len(string) % 4 == 0:
        string = string.removesuffix(b"=").removesuffix(b"=")
    require(len(string) % 4 != 1, "a base64 string's length cannot be 1 modulo 4")
    require(re.fullmatch(rb"[\w-]*", string), "the string is not web-safe base64")
    return base64.urlsafe_b64decode(string + b"==")


@plain_kernel("DecodeBase64")
def decode_base64(x: Array) -> Array:
    return map_strings(_from_base64, x)
