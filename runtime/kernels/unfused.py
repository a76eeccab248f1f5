"""Arithmetic that rounds after every multiplication, as TensorFlow's does.

BLAS and NumPy's complex loops fuse a multiplication with the addition that follows it, if the
processor can. That shows where terms cancel, as in the residual of a small linear system.
"""

import math
from typing import Any

import numpy as np

from tfir.dialects.proto.tensors import Array


def from_parts(real: Array, imaginary: Array, *, dtype: np.dtype[Any]) -> Array:
    result = np.empty(np.broadcast(real, imaginary).shape, dtype)
    result.real, result.imag = real, imaginary
    return result


def multiply(x: Array, y: Array) -> Any:
    if x.dtype.kind != "c":
        return x * y
    a, b, c, d = x.real, x.imag, y.real, y.imag
    return from_parts(a * c - b * d, a * d + b * c, dtype=x.dtype)


def divide(x: Array, y: Array) -> Any:
    """Smith's method for complex numbers: the divisor is first scaled by its larger part."""
    if x.dtype.kind != "c":
        return x / y
    larger = np.maximum(np.abs(y.real), np.abs(y.imag))
    scaled = from_parts(y.real / larger, -y.imag / larger, dtype=x.dtype)
    top, bottom = multiply(x, scaled), multiply(y, scaled).real
    return from_parts(top.real / bottom, top.imag / bottom, dtype=x.dtype)


def product(a: Array, b: Array) -> Any:
    """Matrix products, with all their terms in memory at once."""
    is_batch = math.prod(a.shape[:-2] + b.shape[:-2]) > 1
    if a.dtype.kind != "c" or is_batch:
        return np.add.reduce(multiply(a[..., None], b[..., None, :, :]), -2)
    # Outside a batch, TensorFlow sums the products of each pair of parts on their own.
    real = product(a.real, b.real) - product(a.imag, b.imag)
    return from_parts(real, product(a.real, b.imag) + product(a.imag, b.real), dtype=a.dtype)
