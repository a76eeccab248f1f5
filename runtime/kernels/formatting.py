"""Writing tensors as text."""

import math
import re
from collections.abc import Callable
from typing import Any

import numpy as np

from tfir.dialects.proto.dtypes import DType
from tfir.dialects.proto.errors import ResourceExhaustedError, UnimplementedError
from tfir.dialects.proto.tensors import Array
from tfir.runtime.kernels.arguments import require, widen
from tfir.runtime.kernels.registry import Kernel, as_bytes, kernel
from tfir.runtime.kernels.strings import map_strings

MAX_FIELD_WIDTH = 1 << 20
"""The most that AsString's `width` and `precision` may be."""

_ESCAPES = {b"\n": b"\\n", b"\r": b"\\r", b"\t": b"\\t", b'"': b'\\"', b"'": b"\\'", b"\\": b"\\\\"}


def _float_printer(flag: str, width: str, conversion: str) -> Callable[[float], bytes]:
    """C's printf, which unlike Python signs a NaN and never pads a word with zeros."""
    number = f"%{flag}{width}{conversion}".encode()
    word = f"%{flag if flag == '-' else ''}{width}s".encode()
    plus = flag.encode() if flag in ("+", " ") else b""

    def write(value: float) -> bytes:
        if math.isfinite(value):
            return number % value
        return word % ((b"-" if math.copysign(1, value) < 0 else plus) + b"%f" % abs(value))

    return write


@kernel("AsString")
def as_string(
    *, T: DType, precision: int, scientific: bool, shortest: bool, width: int, fill: str
) -> Kernel:
    if max(width, precision) > MAX_FIELD_WIDTH:
        raise ResourceExhaustedError(f"width and precision are limited to {MAX_FIELD_WIDTH}")
    field, digits = str(width) if width > 0 else "", f".{precision}" if precision >= 0 else ""
    inexact = T.is_floating or T.is_complex or T is DType.string
    require(inexact or not (scientific or shortest), f"{T} has no scientific or shortest form")
    require(inexact or precision < 0, f"{T} has no precision")
    require(not (scientific and shortest), "scientific and shortest exclude each other")
    require(fill in ("", " ", "+", "-", "0", "#"), f"{fill!r} is not a fill character")
    if T is DType.string and not field:
        return lambda x: x
    if T is DType.variant:
        raise UnimplementedError("a variant cannot be written as a string")
    write: Callable[[Any], bytes]
    if T is DType.bool:
        write = (b"false", b"true").__getitem__
    elif T is DType.string:
        write = f"%{fill}{field}{digits}s".encode().__mod__
    elif inexact:
        real = _float_printer(
            fill, field, digits + ("g" if shortest else "e" if scientific else "f")
        )
        write = real if T.is_floating else lambda z: b"(%b,%b)" % (real(z.real), real(z.imag))
    else:
        signless = T.name.startswith("u") and fill in ("+", " ")
        write = f"%{'' if signless else fill}{field}d".encode().__mod__
    return lambda x: map_strings(write, widen(x))


def _element(x: Array) -> bytes:
    value = x.item()
    if isinstance(value, bytes):
        special = rb"[\x00-\x1f\x7f\"'\\]"
        return b'"%b"' % re.sub(special, lambda m: _ESCAPES.get(m[0], b"\\%03o" % ord(m[0])), value)
    if x.dtype.kind == "f":
        # The digits that the type always keeps, or else enough to read the same value back.
        short, long = (".6g", ".9g") if x.itemsize == 4 else (".15g", ".17g")
        exact = x.dtype.type(format(value, short)) == x
        return _float_printer("", "", short if exact else long)(value)
    return b"%d" % value if isinstance(value, int) else b"?"


def summarize_tensor(x: Array, edge: int, depth: int = 0) -> bytes:
    """`x` in nested brackets, with `edge` elements at each end of a dimension; all if negative."""
    if not x.ndim:
        return _element(widen(x))
    edge = edge if x.size else 0
    cut = 0 <= 2 * edge < len(x)
    shown = [*range(edge), None, *range(len(x) - edge, len(x))] if cut else range(len(x))
    parts = [b"..." if i is None else summarize_tensor(x[i, ...], edge, depth + 1) for i in shown]
    gap = b" " if x.ndim == 1 else b"\n" * (x.ndim - 1) + b" " * (depth + 1)
    return b"[%b%b]" % (gap if cut and not edge else b"", gap.join(parts))


@kernel("StringFormat")
def string_format(*, template: str, placeholder: str, summarize: int) -> Kernel:
    first, *pieces = as_bytes(template).split(as_bytes(placeholder))

    def run(*inputs: Array) -> bytes:
        require(
            len(inputs) == len(pieces),
            f"the template has {len(pieces)} placeholders, got {len(inputs)} inputs",
        )
        texts = [summarize_tensor(np.asarray(x), summarize) for x in inputs]
        return first + b"".join(text + piece for text, piece in zip(texts, pieces, strict=True))

    return run
