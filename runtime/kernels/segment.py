"""Reductions of the rows that share a segment id."""

from typing import Any

import numpy as np

from tfir.dialects.proto.tensors import Array
from tfir.runtime.kernels.arguments import require, require_indices, require_rank, scalar, widen
from tfir.runtime.kernels.grouping import run_heads
from tfir.runtime.kernels.numeric import BLOCK, finite_range, is_integer, truncating_divide
from tfir.runtime.kernels.registry import Kernel, kernel
from tfir.runtime.kernels.scatter import UFUNCS, combine_rows

_MODES = {"Max": "max", "Mean": "add", "Min": "min", "Prod": "mul", "Sum": "add"}
_SPARSE = ("SparseSegmentMean", "SparseSegmentSqrtN", "SparseSegmentSum")


def sum_rows(rows: Array, ids: Array, count: int) -> Array:
    """The sum of each of `count` segments. The ids must be in range."""
    sums = np.zeros((count, *rows.shape[1:]), rows.dtype)
    combine_rows(sums, ids, rows, "add")
    return sums


def _reduce_sorted(mode: str, data: Array, picks: Array | None, ids: Array, count: int) -> Array:
    """Reduce `data[picks]`, or all the data, by sorted ids. An empty product is 1, the rest 0."""
    result = np.full((count, *data.shape[1:]), mode == "mul", widen(data[:0]).dtype)
    if not len(ids) or not data.size:
        return result
    starts = np.flatnonzero(run_heads(ids))
    width = data.size // len(data)
    # `reduceat` starts a strided loop for each column of each segment, which suits few of them.
    if width == 1 or (len(starts) * width <= BLOCK // 4 and len(ids) * width <= 4 * BLOCK):
        rows = widen(data if picks is None else data.take(picks, 0))
        result[ids[starts]] = UFUNCS[mode].reduceat(rows, starts, dtype=rows.dtype)
    else:
        lengths = np.diff(starts, append=len(ids))
        order = np.argsort(-lengths, kind="stable")
        starts, lengths = starts[order], lengths[order]
        picks = np.arange(len(ids)) if picks is None else picks
        result[ids[starts]] = _reduce_runs(UFUNCS[mode], data, picks, starts, lengths)
    return result


def _reduce_runs(ufunc: np.ufunc, data: Array, picks: Array, starts: Array, lengths: Array) -> Any:
    """Reduce the rows that each run of `picks` names. The runs come longest first.

    Long runs take a step each. The others go side by side, with a step for each position.
    """
    data = np.ascontiguousarray(data)  # or `take` would copy it each time
    totals = widen(data.take(picks[starts], 0))
    alone = int((np.arange(len(starts) + 1) + np.append(lengths, 0)).argmin())
    for i in range(alone):
        rows = widen(data.take(picks[starts[i] : starts[i] + lengths[i]], 0))
        totals[i] = ufunc.reduce(rows, 0, rows.dtype)
    positions = np.arange(1, lengths[alone:].max(initial=0))
    for position, stop in zip(positions, (-lengths).searchsorted(-positions), strict=True):
        rows = widen(data.take(picks[starts[alone:stop] + position], 0))
        ufunc(totals[alone:stop], rows, out=totals[alone:stop])
    return totals


def _per_row(values: Array, rows: Array) -> Array:
    """One value for each row, ready to broadcast against them."""
    return values.astype(rows.dtype).reshape(-1, *[1] * (rows.ndim - 1))


def _sizes(ids: Array, count: int) -> Any:
    """How many rows each segment has, or 1 if it has none."""
    return np.maximum(np.bincount(ids, minlength=count), 1)


def _count_sorted(ids: Array, rows: int) -> int:
    """The number of segments that sorted ids span."""
    require_rank(ids, 1, "segment_ids")
    require(len(ids) == rows, f"got {len(ids)} segment ids for {rows} rows")
    if not rows:
        return 0
    require(ids[0] >= 0, "segment ids must not be negative")
    require((ids[:-1] <= ids[1:]).all(), "segment ids must be sorted")
    return int(ids[-1]) + 1


def _size(x: Array, what: str) -> int:
    size: int = scalar(x, what)
    require(size >= 0, f"{what} must not be negative, got {size}")
    return size


@kernel(*(f"Segment{name}" for name in _MODES))
def sorted_segments(*, op: str) -> Kernel:
    mode = _MODES[op.removeprefix("Segment")]

    def run(data: Array, ids: Array) -> Any:
        require(data.ndim, "data must not be a scalar")
        count = _count_sorted(ids, len(data))
        result = _reduce_sorted(mode, data, None, ids, count)
        if op == "SegmentMean":
            divide = truncating_divide if is_integer(data) else np.divide
            result = divide(result, _per_row(_sizes(ids, count), result))
        return result.astype(data.dtype, copy=False)

    return run


_COUNTED = {
    op: name
    for name in ("Max", "Min", "Prod", "Sum")
    for op in (f"UnsortedSegment{name}", f"Segment{name}V2")
}


@kernel(*_COUNTED)
def unsorted_segments(*, op: str) -> Kernel:
    mode = _MODES[_COUNTED[op]]

    def run(data: Array, ids: Array, num_segments: Array) -> Array:
        count = _size(num_segments, "num_segments")
        require(
            data.shape[: ids.ndim] == ids.shape,
            f"data of shape {list(data.shape)} must start with the ids' shape {list(ids.shape)}",
        )
        rows, ids = widen(data).reshape(ids.size, *data.shape[ids.ndim :]), ids.reshape(-1)
        if ids.size and ids.min() < 0:  # a negative id drops its row
            rows, ids = rows[ids >= 0], ids[ids >= 0]
        if rows.size:
            require_indices(ids, count, "segment_ids")
        if mode == "add":
            return sum_rows(rows, ids, count).astype(data.dtype, copy=False)
        initial = 1 if mode == "mul" else finite_range(data.dtype)[mode == "min"]
        result = np.full((count, *rows.shape[1:]), initial, rows.dtype)
        combine_rows(result, ids, rows, mode)
        return result.astype(data.dtype, copy=False)

    return run


def _normalize(op: str, sums: Array, ids: Array) -> Any:
    """Divide each segment as the op's combiner does."""
    if op.startswith("SparseSegmentSum"):
        return sums
    sizes = _sizes(ids, len(sums))
    return sums / _per_row(np.sqrt(sizes) if "SqrtN" in op else sizes, sums)


@kernel(*_SPARSE, *(f"{op}WithNumSegments" for op in _SPARSE))
def sparse_segments(*, op: str) -> Kernel:
    def run(data: Array, indices: Array, ids: Array, num_segments: Array | None = None) -> Any:
        require(data.ndim, "data must not be a scalar")
        require_rank(indices, 1, "indices")
        count = needed = _count_sorted(ids, len(indices))
        if num_segments is not None:
            count = _size(num_segments, "num_segments")
            require(needed <= count, f"segment id {needed - 1} is not in [0, {count})")
        require_indices(indices, len(data))
        sums = _reduce_sorted("add", data, indices, ids, count)
        return _normalize(op, sums, ids).astype(data.dtype, copy=False)

    return run


@kernel(*(f"{op}{suffix}" for op in _SPARSE for suffix in ("Grad", "GradV2")))
def sparse_segments_grad(*, op: str) -> Kernel:
    def run(grad: Array, indices: Array, ids: Array, output_rows: Array) -> Any:
        count = _size(output_rows, "the output's first dimension")
        require(grad.ndim, "grad must not be a scalar")
        require_rank(indices, 1, "indices")
        require(ids.shape == indices.shape, "segment_ids and indices must have one shape")
        require_indices(ids, len(grad), "segment_ids")
        require_indices(indices, count)
        rows = _normalize(op, widen(grad), ids).take(ids, 0)
        if op.endswith("Grad"):
            return sum_rows(rows, indices, count).astype(grad.dtype, copy=False)
        used, positions = np.unique(indices, return_inverse=True)
        return sum_rows(rows, positions, len(used)).astype(grad.dtype, copy=False), used

    return run
