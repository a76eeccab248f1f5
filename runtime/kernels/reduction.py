"""Reductions along axes."""

import math
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any, TypeAlias

import numpy as np

from tfir.dialects.proto.dtypes import DType
from tfir.dialects.proto.tensors import Array
from tfir.runtime.kernels.arguments import normalize_axes, normalize_axis, require, scalar, widen
from tfir.runtime.kernels.numeric import BLOCK, full_range, is_half, is_integer, truncating_divide
from tfir.runtime.kernels.registry import Kernel, kernel

Axes: TypeAlias = tuple[int, ...]

_normalize_axes = lru_cache(maxsize=1024)(normalize_axes)


_FEW = 16
"""NumPy starts a new inner loop for each run of contiguous elements, so short runs are slow."""


def reduce_axes(ufunc: np.ufunc, x: Array, axes: Axes, keep: bool) -> Any:
    """`ufunc.reduce`, keeping the dtype where NumPy would widen small integers."""
    if x.size > BLOCK // 4 and axes and x.flags.c_contiguous:
        first, last = min(axes), max(axes) + 1
        if last - first == len(axes):
            stacks = x.reshape(math.prod(x.shape[:first]), -1, math.prod(x.shape[last:]))
            shape = x.shape[:first] + (1,) * (len(axes) * keep) + x.shape[last:]
            return _reduce_middle(ufunc, stacks).reshape(shape)
        others = tuple(axis for axis in axes if axis != first)
        result = reduce_axes(ufunc, reduce_axes(ufunc, x, (first,), True), others, True)
        return result if keep else result.squeeze(axes)
    return ufunc.reduce(x, axes, x.dtype, keepdims=keep)


def _reduce_middle(ufunc: np.ufunc, x: Array) -> Any:
    """Reduce axis 1 of 3, in an order that keeps the inner loops long."""
    outer, count, inner = x.shape
    if inner == 1 and count <= _FEW:
        result = x[:, 0].copy()
        for column in range(1, count):
            ufunc(result, x[:, column], out=result)
        return result
    group = _FEW * _FEW // inner
    if inner > 1 and 4 <= group <= count // 4:
        whole = count - count % group
        grouped = ufunc.reduce(x[:, :whole].reshape(outer, -1, group * inner), 1, x.dtype)
        x = np.concatenate([grouped.reshape(outer, group, inner), x[:, whole:]], axis=1)
    return ufunc.reduce(x, 1, x.dtype)


def mean(x: Array, axes: Axes, keep: bool) -> Any:
    count = math.prod([x.shape[axis] for axis in axes])
    if not is_integer(x):
        return reduce_axes(np.add, x, axes, keep) / count
    wide = x.sum(axes, np.dtype(f"{x.dtype.kind}8"), keepdims=keep)
    return truncating_divide(wide, max(count, 1)).astype(x.dtype)


def euclidean_norm(x: Array, axes: Axes, keep: bool) -> Any:
    total = reduce_axes(np.add, np.asarray(x * x.conj()), axes, keep)
    return np.sqrt(total.astype(float) if is_integer(x) else total).astype(x.dtype)


def maximum(x: Array, axes: Axes, keep: bool) -> Any:
    if x.size:
        return reduce_axes(np.maximum, x, axes, keep)
    return np.max(x, axes, keepdims=keep, initial=full_range(x.dtype)[0])


def minimum(x: Array, axes: Axes, keep: bool) -> Any:
    if x.size:
        return reduce_axes(np.minimum, x, axes, keep)
    return np.min(x, axes, keepdims=keep, initial=full_range(x.dtype)[1])


REDUCTIONS: dict[str, Callable[[Array, Axes, bool], Any]] = {
    "All": partial(reduce_axes, np.logical_and),
    "Any": partial(reduce_axes, np.logical_or),
    "EuclideanNorm": euclidean_norm,
    "Max": maximum,
    "Mean": mean,
    "Min": minimum,
    "Prod": partial(reduce_axes, np.multiply),
    "Sum": partial(reduce_axes, np.add),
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
