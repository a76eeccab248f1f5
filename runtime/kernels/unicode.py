"""Decoding and encoding Unicode text."""

import codecs
import itertools
import re
from collections.abc import Sequence
from functools import cache

import attrs
import numpy as np

from tfir.dialects.proto import messages
from tfir.dialects.proto.dtypes import DType
from tfir.dialects.proto.errors import InvalidArgumentError, UnimplementedError
from tfir.dialects.proto.tensors import Array, string_array
from tfir.runtime.kernels.arguments import require, require_rank
from tfir.runtime.kernels.grouping import splits_of
from tfir.runtime.kernels.ragged import row_lengths
from tfir.runtime.kernels.registry import Kernel, kernel, plain_kernel
from tfir.runtime.kernels.strings import lengths_of

_SURROGATES = 0xD800
_MARK_MALFORMED = "tfir.mark_malformed"

# TensorFlow decodes with ICU. Python's tables are the same as ICU's for these encodings.
_EXACT_CODECS = r"utf-8|utf-(16|32)(-[bl]e)?|ascii|iso8859-(\d|1[0345])|koi8-[ru]|mac-roman"
# For these they agree on well-formed text, apart from the characters given.
_DISPUTED = {
    **{f"cp{number}": "" for number in range(1250, 1259)},
    "cp932": "\x1a\x1c\x7f\x80\uf8f0-\uf8f3",
    "cp950": "\u0400-\u04ff\u2460-\u247d\u3005\u3041-\u30fe",
    "euc_jp": "~\xa2\xa3\xa6\xac\u2016\u2212\u301c",
    "euc_kr": "\xae\u20ac",
    "gb18030": "\u1e3f\u9fb4-\u9fbb\ue000-\uf8ff\ufe10-\ufe19",
    "gb2312": "\uff07",
    "gbk": "",
}
# By these names ICU means Microsoft's extensions.
_SUPERSETS = {"shift_jis": "cp932", "big5": "cp950"}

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
        name = codecs.lookup(encoding).name
    except (LookupError, ValueError):
        raise InvalidArgumentError(f"{encoding!r} is not an encoding") from None
    codec = _SUPERSETS.get(name, name)
    # ICU's own cp950 is IBM's, not Microsoft's.
    if name == "cp950" or not (codec in _DISPUTED or re.fullmatch(_EXACT_CODECS, codec)):
        raise UnimplementedError(f"the encoding {encoding!r} is not supported")
    return codec


def _is_surrogate(points: Array) -> Array:
    return (points >= _SURROGATES) & (points < 0xE000)


@attrs.frozen
class Text:
    """Many strings as one run of code points."""

    points: Array
    splits: Array

    @classmethod
    def of(cls, strings: Sequence[str]) -> "Text":
        points = np.frombuffer("".join(strings).encode("utf-32-le", "surrogatepass"), "<i4")
        return cls(points, splits_of(lengths_of(strings)))

    def mended(self, bad: Array, errors: str, replacement: int) -> "Text":
        """With the `bad` code points replaced or dropped."""
        if not bad.any():
            return self
        if errors != "ignore":
            return Text(np.where(bad, np.int32(replacement), self.points), self.splits)
        return Text(self.points[~bad], splits_of(~bad)[self.splits])

    def encode(self, codec: str) -> Array:
        # The replacement character may be a surrogate, which only UTF-8 refuses.
        errors = "replace" if codec == "UTF-8" else "surrogatepass"
        whole = self.points.astype("<i4").tobytes().decode("utf-32-le", errors)
        bounds = itertools.pairwise(self.splits.tolist())
        return string_array([whole[start:stop].encode(codec, errors) for start, stop in bounds])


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
    text = string.decode(_unmarked(codec), _MARK_MALFORMED)
    composed = codec == "euc_kr" and b"\xa4\xd4" in string  # Only Python joins spelt-out syllables.
    if composed or (codec in _DISPUTED and re.search(f"[{_DISPUTED[codec]}\ud800-\udfff]", text)):
        raise UnimplementedError(f"the input has bytes whose meaning in {codec} is not settled")
    return text, 0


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
        controls = (raw.points < 0x20) & replace_control_characters
        refused = bad | controls if op == "UnicodeTranscode" else bad
        require(errors != "strict" or not refused.any(), f"the input is not valid {input_encoding}")
        bad |= controls
        text = raw.mended(bad, errors, replacement_char)
        if op == "UnicodeTranscode":
            return text.encode(output_encoding).reshape(x.shape)
        if op == "UnicodeDecode":
            return text.splits.astype(Tsplits.numpy), text.points
        widths = _widths(raw.points, _unmarked(codec))
        filled = np.diff(raw.splits) > 0
        widths[raw.splits[:-1][filled]] += np.array([mark for _, mark in read], np.int64)[filled]
        ends = splits_of(widths)
        starts = ends[:-1] - ends[raw.splits[:-1]].repeat(np.diff(raw.splits))
        kept = starts[~bad] if errors == "ignore" else starts
        return text.splits.astype(Tsplits.numpy), text.points, kept

    return run


@kernel("UnicodeEncode")
def encode(*, errors: str, output_encoding: str, replacement_char: int) -> Kernel:
    _require_replacement(replacement_char)

    def run(points: Array, input_splits: Array) -> Array:
        require_rank(points, 1, "input_values")
        row_lengths(input_splits, len(points))
        bad = (points < 0) | (points > 0x10FFFF) | _is_surrogate(points)
        require(errors != "strict" or not bad.any(), "a value is not a Unicode character")
        return (
            Text(points, input_splits).mended(bad, errors, replacement_char).encode(output_encoding)
        )

    return run


@cache
def _script_ranges() -> Array:
    """Two rows: the first code point of each range, and the ICU code of its script."""
    ranges: Array = np.load(messages.DATA / "unicode_scripts.npy")
    return ranges


@plain_kernel("UnicodeScript")
def unicode_script(points: Array) -> Array:
    starts, scripts = _script_ranges()
    # Negative values wrap to the last range, which is of the values that are no code points.
    found: Array = scripts[starts.searchsorted(points, "right") - 1]
    return found
