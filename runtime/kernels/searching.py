"""Order statistics, and searches in sorted values."""

import math
from typing import Any, Literal

import numpy as np

from tfir.dialects.proto.dtypes import DType
from tfir.dialects.proto.tensors import Array
from tfir.runtime.kernels.arguments import normalize_axis, require, require_rank, scalar, widen
from tfir.runtime.kernels.numeric import BLOCK, is_integer
from tfir.runtime.kernels.registry import Kernel, kernel

_WIDE_ROW = 32
"""With more values than this to look for, a row repays a call of its own."""


def _sort_keys(x: Array) -> Array:
    """Signed integers that order as the values do, with NaN lowest."""
    if is_integer(x):
        return (x ^ np.uint64(1 << 63)).view(np.int64) if x.dtype == np.uint64 else x
    floats = np.fmax(widen(x), -np.inf)
    floats += 0  # turns -0.0 into 0.0
    bits = floats.view(f"i{floats.itemsize}")
    sign = 8 * bits.itemsize - 1
    return np.asarray(bits ^ ((bits >> sign) & ((1 << sign) - 1)))


def _smallest(keys: Array, k: int) -> Any:
    """The positions of the `k` smallest integers along the last axis, with ties in order."""
    length = keys.shape[-1]
    if k == 1:
        return keys.argmin(-1, keepdims=True)
    if keys.itemsize == 8 or length >= 1 << 31:
        return np.argsort(keys, kind="stable")[..., :k]
    # With the position in the low bits there are no ties, so the fast, unstable sorts will do.
    packed = keys.astype(np.int64)
    packed <<= 31
    packed |= np.arange(length)
    if 0 < k < length // 2:
        packed.partition(k - 1)
        packed = packed[..., :k]
    packed.sort()
    return packed[..., :k] & ((1 << 31) - 1)


def _contenders(rows: Array, k: int, largest: bool) -> Array:
    """Positions, in order, that include the `k` best of each row, found in one pass over it.

    The best values lie in the `k` blocks with the best extremes, or after the last whole block.
    """
    length = rows.shape[1]
    width = 2 * math.isqrt(length // k)
    whole = length - length % width
    extreme = np.fmax if largest else np.fmin
    extremes = extreme.reduceat(rows[:, :whole], np.arange(0, whole, width), axis=1)
    starts = np.sort(_best(extremes, k, largest)) * width
    inside = (starts[:, :, None] + np.arange(width)).reshape(len(rows), -1)
    return np.hstack([inside, np.tile(np.arange(whole, length), (len(rows), 1))])


def _best(x: Array, k: int, largest: bool) -> Any:
    if x.size < BLOCK // 2 or not 0 < k <= x.shape[-1] // 64:
        keys = _sort_keys(x)
        return _smallest(~keys if largest else keys, k)
    rows = widen(x).reshape(-1, x.shape[-1])
    positions = _contenders(rows, k, largest)
    values = rows.take(positions + np.arange(0, x.size, x.shape[-1])[:, None])
    return np.take_along_axis(positions, _best(values, k, largest), 1).reshape(*x.shape[:-1], k)


def top_k(x: Array, k: int, largest: bool = True) -> tuple[Array, Array]:
    """The `k` most extreme values along the last axis and their positions, best first."""
    require(x.ndim, "the input must not be a scalar")
    require(0 <= k <= x.shape[-1], f"k must be in [0, {x.shape[-1]}], got {k}")
    if not x.size:
        return x[..., :k], np.zeros((*x.shape[:-1], k), np.intp)
    positions = _best(x, k, largest)
    return np.take_along_axis(x, positions, -1), positions


@kernel("TopK", "TopKV2")
def top_k_op(*, k: int = 0, index_type: DType = DType.int32) -> Kernel:
    def run(x: Array, count: Array | None = None) -> tuple[Array, Array]:
        values, positions = top_k(x, k if count is None else scalar(count, "k"))
        limit = np.iinfo(index_type.numpy).max
        require(x.shape[-1] <= limit, f"the last dimension is too long for {index_type} indices")
        return values, positions.astype(index_type.numpy)

    return run


@kernel("ApproxTopK")
def approx_top_k(*, k: int, reduction_dimension: int, is_max_k: bool) -> Kernel:
    """The exact answer meets any recall target."""

    def run(x: Array) -> tuple[Array, Array]:
        axis = normalize_axis(reduction_dimension, x.ndim)
        values, positions = top_k(x.swapaxes(axis, -1), k, is_max_k)
        return values.swapaxes(axis, -1), positions.astype(np.int32).swapaxes(axis, -1)

    return run


@kernel("InTopK", "InTopKV2")
def in_top_k(*, k: int = 0) -> Kernel:
    """Ties count as inside. A target out of range, or a row that is not finite, is outside."""

    def run(predictions: Array, targets: Array, count: Array | None = None) -> Any:
        require_rank(predictions, 2, "predictions")
        require(targets.shape == predictions.shape[:1], "each row of predictions needs one target")
        limit = k if count is None else scalar(count, "k")
        valid = (targets >= 0) & (targets < predictions.shape[1])
        if not valid.any():
            return valid
        own = np.take_along_axis(predictions, (targets * valid)[:, None], 1)
        return valid & np.isfinite(predictions).all(1) & ((predictions > own).sum(1) < limit)

    return run


@kernel("NthElement")
def nth_element(*, reverse: bool) -> Kernel:
    def run(x: Array, n: Array) -> Array:
        require(x.ndim, "the input must not be a scalar")
        position = scalar(n, "n")
        require(0 <= position < x.shape[-1], f"n must be in [0, {x.shape[-1]}), got {position}")
        position = ~position if reverse else position
        return np.partition(widen(x), position)[..., position].astype(x.dtype)

    return run


def bisect_rows(rows: Array, values: Array, side: str) -> Array:
    """A binary search of every row at once."""
    low = np.zeros(values.shape, np.intp)
    remaining = np.full(values.shape, rows.shape[1])
    for _ in range(rows.shape[1].bit_length()):
        half = remaining >> 1
        probe = np.take_along_axis(rows, np.minimum(low + half, rows.shape[1] - 1), 1)
        beyond = (remaining > 0) & (probe < values if side == "left" else ~(values < probe))
        low += beyond * (half + 1)
        remaining = np.where(beyond, remaining - half - 1, half)
    return low


@kernel("LowerBound", "UpperBound")
def bound(*, op: str, out_type: DType) -> Kernel:
    side: Literal["left", "right"] = "left" if op == "LowerBound" else "right"

    def run(rows: Array, values: Array) -> Array:
        require_rank(rows, 2, "sorted_inputs")
        require_rank(values, 2, "values")
        require(len(rows) == len(values), "sorted_inputs and values must have as many rows")
        rows, values = widen(rows), widen(values)
        is_wide = len(rows) == 1 or values.size > _WIDE_ROW * len(rows)
        if is_wide and (values == values).all():  # NumPy sorts NaN last, C++ does not
            found = [row.searchsorted(each, side) for row, each in zip(rows, values, strict=True)]
            return np.array(found, out_type.numpy)
        return bisect_rows(rows, values, side).astype(out_type.numpy)

    return run


@kernel("Bucketize")
def bucketize(*, boundaries: tuple[float, ...]) -> Kernel:
    edges = np.array(boundaries, np.float32)
    require(not (edges[1:] < edges[:-1]).any(), "the boundaries must be sorted")

    def run(x: Array) -> Any:
        compared = x.astype(np.float32) if is_integer(x) else x  # as C++ converts them
        return edges.searchsorted(compared, "right").astype(np.int32)

    return run
