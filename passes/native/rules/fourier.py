"""Rules for Fourier transforms along the last axis.

Each stage of Stockham's algorithm is a product with small matrices, which hold its twiddle factors.
"""

import math
from typing import Any

import numpy as np

from tfir.dialects.proto.dtypes import DType
from tfir.dialects.proto.tensors import Array
from tfir.passes.native.builder import Tensor, unless
from tfir.passes.native.rules.complex_numbers import Complex, parts
from tfir.passes.native.rules.contraction import contract
from tfir.passes.native.rules.indexing import gather
from tfir.passes.native.rules.movement import concatenate
from tfir.passes.native.rules.reduction import check_finite
from tfir.passes.native.rules.table import Site, rule

_ALL = slice(None)
_LONGEST = 8192  # the matrices hold some 32 numbers for each element
_BEST_RADIX = 8
_LARGEST_RADIX = 96


@rule("RFFT")
def real_forward(site: Site, x: Tensor, length: Tensor) -> Complex:
    size = int(length.static.item())
    unless(x.dtype is DType.float32 and site.dtype is DType.complex64, "it is not float32")
    unless(size <= x.shape[-1], "the signal is too short")
    return Complex.of(*_transform([x[[*[_ALL] * (x.rank - 1), slice(size)]]], -1))


@rule("FFT", "IFFT", takes_complex=True)
def complex_to_complex(site: Site, x: Any) -> Complex:
    return Complex.of(*_transform([*parts(x)], 1 if site.op == "IFFT" else -1))


@rule("IRFFT", takes_complex=True)
def real_inverse(site: Site, x: Any, length: Tensor) -> Tensor:
    """The upper half of the spectrum mirrors the lower."""
    size = int(length.static.item())
    unless(site.dtype is DType.float32 and size <= _LONGEST, "it is too long, or not float32")
    builder, frequencies = site.builder, np.arange(size)
    sources = builder.constant(np.minimum(frequencies, size - frequencies), DType.int32)
    signs = builder.constant(np.where(2 * frequencies > size, -1, 1), DType.float32)
    real, imaginary = (gather(each, sources, each.rank - 1) for each in parts(x))
    return _transform([real, imaginary * signs], 1)[0]


def _radices(size: int) -> list[int]:
    """The best come last, where they decide the length of the vectors."""
    if size <= _LARGEST_RADIX:
        return [size]
    radices: list[int] = []
    while size > 1:
        divisors = [n for n in range(2, _LARGEST_RADIX) if not size % n]
        unless(divisors, "the length has a large prime factor")
        radices.insert(0, min(divisors, key=lambda n: abs(math.log(n / _BEST_RADIX))))
        size //= radices[0]
    return radices


def _rotations(turns: Array, count: int, sign: int) -> Array:
    """Multiplication by exp(`sign` 2 pi i `turns` / `count`), as [..., part out, part in]."""
    angles = turns % count * (sign * 2 * np.pi / count)
    cos, sin = (np.round(function(angles), 14) for function in (np.cos, np.sin))  # zeros are exact
    return np.stack([np.stack([cos, -sin], -1), np.stack([sin, cos], -1)], -2)


def _transform(signal: list[Tensor], sign: int) -> list[Tensor]:
    """Of a real signal, which is one tensor, only the lower half of the spectrum is given."""
    builder, (*batch, size) = signal[0].builder, signal[0].shape
    unless(1 < size <= _LONGEST, "the transform is too long")
    rows, is_real = math.prod(batch), len(signal) == 1
    x = concatenate([each.reshape((rows, 1, size)) for each in signal], 1)
    check_finite(x)  # the zeros in the matrices would turn an infinity into NaN
    # b: batch; k: frequency so far; q: its next digit; c, d: part in and out; s, r: place in time
    frequencies, done, width = np.zeros(1, int), 1, len(signal)
    for radix in _radices(size):
        # What a real signal's first stage leaves out is the conjugate of what it keeps.
        digits = np.arange(radix // 2 + 1 if width == 1 else radix)
        x = x.reshape((rows, len(frequencies), width, radix, size // done // radix))
        grid, done = frequencies[:, None] + done * digits, done * radix
        matrices = _rotations(grid[..., None] * np.arange(radix), done, sign)[..., :width]
        if done == size:
            matrices /= size if sign > 0 else 1
            matrices[(2 * grid > size) & is_real, :, 1] *= -1
        weights = builder.constant(np.ascontiguousarray(matrices.transpose(0, 4, 2, 1, 3)), x.dtype)
        x = contract(x, "bkcsr", weights, "kcsqd", "bkqdr")
        frequencies, width = grid.ravel(), 2
    if is_real:
        frequencies = np.minimum(frequencies, size - frequencies)
    order = np.unique(frequencies, return_index=True)[1]
    x = x.reshape((rows, len(frequencies), 2))
    halves = [x[[_ALL, _ALL, part]] for part in range(2)]
    if len(order) < len(frequencies) or np.any(np.diff(order) < 0):
        halves = [gather(half, builder.constant(order, DType.int32), 1) for half in halves]
    return [half.reshape((*batch, len(order))) for half in halves]
