"""Reductions along axes."""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np

from tfir.dialects.proto.dtypes import DType
from tfir.dialects.proto.tensors import Array
from tfir.runtime.kernels.arguments import normalize_axes, normalize_axis, require, scalar, widen
from tfir.runtime.kernels.numeric import full_range, is_half, is_integer, truncating_divide
from tfir.runtime.kernels.registry import Kernel, kernel

Axes: TypeAlias = tuple[int, ...]

_normalize_axes = lru_cache(maxsize=1024)(normalize_axes)


def total(x: Array, axes: Axes, keep: bool) -> Any:
    # NumPy would widen small integers; TensorFlow keeps the input dtype.
    return np.add.reduce(x, axes, x.dtype, None, keep)


def mean(x: Array, axes: Axes, keep: bool) -> Any:
    count = math.prod([x.shape[axis] for axis in axes])
    if not is_integer(x):
        return total(x, axes, keep) / count
    wide = np.add.reduce(x, axes, f"{x.dtype.kind}8", None, keep)
    return truncating_divide(wide, max(count, 1)).astype(x.dtype)


def euclidean_norm(x: Array, axes: Axes, keep: bool) -> Any:
    squares = np.asarray(x * x.conj())
    return np.sqrt(total(squares, axes, keep), dtype=float if is_integer(x) else None).astype(
        x.dtype
    )


def maximum(x: Array, axes: Axes, keep: bool) -> Any:
    if x.size:
        return np.maximum.reduce(x, axes, None, None, keep)
    return np.max(x, axes, keepdims=keep, initial=full_range(x.dtype)[0])


def minimum(x: Array, axes: Axes, keep: bool) -> Any:
    if x.size:
        return np.minimum.reduce(x, axes, None, None, keep)
    return np.min(x, axes, keepdims=keep, initial=full_range(x.dtype)[1])


REDUCTIONS: dict[str, Callable[[Array, Axes, bool], Any]] = {
    "All": lambda x, axes, keep: np.logical_and.reduce(x, axes, None, None, keep),
    "Any": lambda x, axes, keep: np.logical_or.reduce(x, axes, None, None, keep),
    "EuclideanNorm": euclidean_norm,
    "Max": maximum,
    "Mean": mean,
    "Min": minimum,
    "Prod": lambda x, axes, keep: np.multiply.reduce(x, axes, x.dtype, None, keep),
    "Sum": total,
}


@kernel(*REDUCTIONS)
def reduction(*, op: str, keep_dims: bool) -> Kernel:
    reduce = REDUCTIONS[op]

    def run(x: Array, indices: Array) -> Any:
        axes = _normalize_axes(tuple(indices.ravel().tolist()), x.ndim)
        if is_half(x):
            return reduce(widen(x), axes, keep_dims).astype(x.dtype)
        return reduce(x, axes, keep_dims)

    return run


@kernel("ArgMax", "ArgMin")
def arg_extreme(*, op: str, output_type: DType) -> Kernel:
    def run(x: Array, dimension: Array) -> Any:
        axis = normalize_axis(scalar(dimension, "dimension"), x.ndim)
        require(x.shape[axis], f"axis {axis} is empty")
        x = widen(x)
        if x.dtype.kind == "f" and x.size and math.isnan(np.maximum.reduce(x, None)):
            x = np.fmax(x, -np.inf) if op == "ArgMax" else np.fmin(x, np.inf)  # NaN never wins
        found = x.argmax(axis) if op == "ArgMax" else x.argmin(axis)
        return found.astype(output_type.numpy, copy=False)

    return run
