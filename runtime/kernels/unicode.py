"""Decoding and encoding Unicode text."""

import codecs
import itertools
from collections.abc import Sequence

import attrs
import numpy as np

from tfir.dialects.proto.dtypes import DType
from tfir.dialects.proto.errors import InvalidArgumentError
from tfir.dialects.proto.tensors import Array, string_array
from tfir.runtime.kernels.arguments import require, require_rank, vector
from tfir.runtime.kernels.registry import Kernel, kernel
from tfir.runtime.kernels.strings import row_splits

_SURROGATES = 0xD800
_MARK_MALFORMED = "tfir.mark_malformed"

_MARKS = {
    "utf-16": {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"},
    "utf-32": {codecs.BOM_UTF32_LE: "utf-32-le", codecs.BOM_UTF32_BE: "utf-32-be"},
}


def _mark_malformed(error: UnicodeError) -> tuple[str, int]:
    """Stand in for bad bytes with a surrogate, which no text holds, that tells their number."""
    assert isinstance(error, UnicodeDecodeError)
    return chr(_SURROGATES + error.end - error.start), error.end


codecs.register_error(_MARK_MALFORMED, _mark_malformed)


def _codec(encoding: str) -> str:
    try:
        return codecs.lookup(encoding).name
    except (LookupError, ValueError):
        raise InvalidArgumentError(f"{encoding!r} is not an encoding") from None


def _is_surrogate(points: Array) -> Array:
    return (points >= _SURROGATES) & (points < 0xE000)


def _is_character(points: Array) -> Array:
    noncharacter = ((points >= 0xFDD0) & (points <= 0xFDEF)) | (points & 0xFFFE == 0xFFFE)
    return (points >= 0) & (points <= 0x10FFFF) & ~_is_surrogate(points) & ~noncharacter


@attrs.frozen
class Text:
    """Many strings as one run of code points."""

    points: Array
    splits: Array

    @classmethod
    def of(cls, strings: Sequence[str]) -> "Text":
        points = np.frombuffer("".join(strings).encode("utf-32-le", "surrogatepass"), "<i4")
        return cls(points, row_splits(list(map(len, strings))))

    def mended(self, bad: Array, errors: str, replacement: int) -> "Text":
        """With the `bad` code points replaced or dropped."""
        if not bad.any():
            return self
        require(errors != "strict", "the input is not valid in its encoding")
        if errors == "replace":
            return Text(np.where(bad, np.int32(replacement), self.points), self.splits)
        return Text(self.points[~bad], row_splits(~bad)[self.splits])

    def encode(self, codec: str) -> Array:
        whole = self.points.astype("<i4").tobytes().decode("utf-32-le", "replace")
        bounds = itertools.pairwise(self.splits.tolist())
        return string_array([whole[start:stop].encode(codec) for start, stop in bounds])


def _widths(points: Array, codec: str) -> Array:
    """How many bytes each code point, or each mark of bad bytes, was decoded from."""
    distinct, inverse = np.unique(points, return_inverse=True)
    sizes = [
        point - _SURROGATES if is_mark else len(chr(point).encode(codec))
        for point, is_mark in zip(distinct.tolist(), _is_surrogate(distinct).tolist(), strict=True)
    ]
    return np.array(sizes, np.int64)[inverse]


def _read(string: bytes, codec: str) -> tuple[str, int]:
    """The text, and the length of the byte order mark that was taken off it."""
    for mark, ordered in _MARKS.get(codec, {}).items():
        if string.startswith(mark):
            return string[len(mark) :].decode(ordered, _MARK_MALFORMED), len(mark)
    return string.decode(_unmarked(codec), _MARK_MALFORMED), 0


def _unmarked(codec: str) -> str:
    return f"{codec}-be" if codec in _MARKS else codec


def _require_replacement(replacement_char: int) -> None:
    require(0 <= replacement_char <= 0x10FFFF, "replacement_char must be a Unicode code point")


@kernel("UnicodeDecode", "UnicodeDecodeWithOffsets", "UnicodeTranscode")
def decode(
    *,
    op: str,
    input_encoding: str,
    errors: str,
    replacement_char: int,
    replace_control_characters: bool,
    Tsplits: DType = DType.int64,
    output_encoding: str = "",
) -> Kernel:
    codec = _codec(input_encoding)
    _require_replacement(replacement_char)

    def run(x: Array) -> Array | Sequence[Array]:
        read = [_read(string, codec) for string in x.ravel().tolist()]
        raw = Text.of([string for string, _ in read])
        bad = _is_surrogate(raw.points)
        if replace_control_characters:
            bad |= raw.points < 0x20
        text = raw.mended(bad, errors, replacement_char)
        if op == "UnicodeTranscode":
            return text.encode(output_encoding).reshape(x.shape)
        if op == "UnicodeDecode":
            return text.splits.astype(Tsplits.numpy), text.points
        widths = _widths(raw.points, _unmarked(codec))
        filled = np.diff(raw.splits) > 0
        widths[raw.splits[:-1][filled]] += np.array([mark for _, mark in read], np.int64)[filled]
        ends = row_splits(widths)
        starts = ends[:-1] - ends[raw.splits[:-1]].repeat(np.diff(raw.splits))
        kept = starts[~bad] if errors == "ignore" else starts
        return text.splits.astype(Tsplits.numpy), text.points, kept

    return run


@kernel("UnicodeEncode")
def encode(*, errors: str, output_encoding: str, replacement_char: int) -> Kernel:
    _require_replacement(replacement_char)

    def run(points: Array, input_splits: Array) -> Array:
        require_rank(points, 1, "input_values")
        splits = vector(input_splits, "input_splits")
        require(
            splits and splits[0] == 0 and splits[-1] == len(points) and splits == sorted(splits),
            f"input_splits must rise from 0 to {len(points)}",
        )
        text = Text(points, input_splits).mended(~_is_character(points), errors, replacement_char)
        return text.encode(output_encoding)

    return run
