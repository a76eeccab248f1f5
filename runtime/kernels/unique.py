"""Ops that find the distinct elements of a tensor, in the order in which they first occur."""

import math

import numpy as np

from tfir.dialects.proto.dtypes import DType
from tfir.dialects.proto.tensors import Array
from tfir.runtime.kernels.arguments import normalize_axis, require, require_rank, vector
from tfir.runtime.kernels.grouping import ranks
from tfir.runtime.kernels.registry import Kernel, kernel


def _codes(values: Array) -> Array:
    """Small non-negative integers that are equal exactly where the values are."""
    if values.dtype.kind == "O":
        firsts: dict[bytes, int] = {}
        found = map(firsts.setdefault, values.tolist(), range(len(values)))
        return np.fromiter(found, np.int64, len(values))
    if values.dtype.kind == "i" and values.size:
        lowest = int(values.min())
        if int(values.max()) - lowest < 4 * len(values) + 1024:
            return np.subtract(values, lowest, dtype=np.int64)
    return ranks(values)


def _slice_codes(x: Array, axis: int) -> Array:
    width = math.prod(x.shape[:axis] + x.shape[axis + 1 :])
    if not width:
        return np.zeros(x.shape[axis], np.int64)
    codes = _codes(np.moveaxis(x, axis, 0).ravel())
    return codes if width == 1 else ranks(codes.view(f"S{width * codes.itemsize}"))


@kernel("Unique", "UniqueV2", "UniqueWithCounts", "UniqueWithCountsV2")
def unique(*, op: str, out_idx: DType) -> Kernel:
    def run(x: Array, axes: Array | None = None) -> list[Array]:
        given = [] if axes is None else vector(axes, "axis")
        require(len(given) <= 1, f"axis must have at most one element, got {given}")
        if not given:
            require_rank(x, 1, "x")
        axis = normalize_axis(given[0], x.ndim) if given else 0
        codes = _codes(x) if x.ndim == 1 else _slice_codes(x, axis)
        count = len(codes)
        table = np.full(codes.max(initial=0) + 1, count)
        np.minimum.at(table, codes, np.arange(count))
        firsts = np.sort(table[table < count])
        table[codes[firsts]] = np.arange(len(firsts))
        index = table.take(codes)
        numbers = [index, np.bincount(index)] if "Counts" in op else [index]
        return [x.take(firsts, axis), *(n.astype(out_idx.numpy, copy=False) for n in numbers)]

    return run


@kernel("ListDiff")
def list_diff(*, out_idx: DType) -> Kernel:
    def run(x: Array, y: Array) -> tuple[Array, Array]:
        require_rank(x, 1, "x")
        require_rank(y, 1, "y")
        codes = _codes(np.concatenate((x, y)))
        wanted = np.ones(codes.max(initial=0) + 1, bool)
        wanted[codes[len(x) :]] = False
        kept = np.flatnonzero(wanted[codes[: len(x)]])
        return x[kept], kept.astype(out_idx.numpy)

    return run
