"""Rules of arithmetic that the numeric kernel families share."""

from collections.abc import Callable, Mapping
from functools import wraps
from typing import Any

import numpy as np

from tfir.dialects.proto.tensors import Array
from tfir.runtime.kernels.arguments import widen
from tfir.runtime.kernels.registry import Kernel, plain_kernel

BLOCK = 1 << 15
"""How many elements a computation of many passes takes at a time."""


def register_table(table: Mapping[str, Kernel]) -> None:
    """Register kernels that need no attributes, by op type."""
    for op_type, function in table.items():
        plain_kernel(op_type)(function)


def is_integer(x: Array) -> bool:
    return x.dtype.kind in "iu"


def is_half(x: Array) -> bool:
    """Whether it is half or bfloat16."""
    return x.itemsize == 2 and x.dtype.kind in "fV"


def widened(function: Callable[..., Any]) -> Kernel:
    """Compute half and bfloat16 in float32, and round the one result once, unless it is bool."""

    @wraps(function)
    def run(x: Array, *others: Array) -> Any:
        if not is_half(x):
            return function(x, *others)
        result = function(widen(x), *map(widen, others))
        return result if result.dtype == bool else result.astype(x.dtype)

    return run


def finite_range(dtype: np.dtype[Any]) -> tuple[Any, Any]:
    """The lowest and the highest finite value of a real dtype."""
    if dtype.kind in "iu":
        return np.iinfo(dtype).min, np.iinfo(dtype).max
    if dtype.kind == "f":
        return np.finfo(dtype).min, np.finfo(dtype).max
    import ml_dtypes

    limits = ml_dtypes.finfo(dtype)  # type: ignore[no-untyped-call]
    return limits.min, limits.max


def full_range(dtype: np.dtype[Any]) -> tuple[Any, Any]:
    """The identities of maximum and minimum: infinities, if the dtype has them."""
    return finite_range(dtype) if dtype.kind in "iu" else (-np.inf, np.inf)


def truncating_divide(x: Array, y: Any) -> Any:
    """Integer division as in C. NumPy's rounds down instead of towards zero."""
    return np.floor_divide(np.subtract(x, np.fmod(x, y)), y)


def adjoint(x: Array) -> Array:
    """The conjugate transpose of each matrix in a batch."""
    transposed = x.swapaxes(-1, -2)
    return transposed.conj() if x.dtype.kind == "c" else transposed


def in_blocks(function: Callable[[Array], Array], x: Array) -> Array:
    """Apply an elementwise function piece by piece, so that its temporaries stay in the cache."""
    flat = x.reshape(-1)
    if x.size <= BLOCK:
        return function(flat).reshape(x.shape)
    result = np.empty_like(flat)
    for start in range(0, x.size, BLOCK):
        result[start : start + BLOCK] = function(flat[start : start + BLOCK])
    return result.reshape(x.shape)


def round_half_away(x: Array) -> Any:
    """C's `round`. NumPy's takes a half to the even neighbour."""
    half = x.dtype.type(0.5)
    # With a whole half, the sum could round up from the number just below one.
    return np.trunc(x + np.copysign(np.nextafter(half, half - half), x))
