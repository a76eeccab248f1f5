"""Rules for scatters, segments and scans, which combine rows into a table one after another."""

import numpy as np

from tfir.dialects.proto.dtypes import DType
from tfir.passes.native.builder import Tensor, unless
from tfir.passes.native.rules.indexing import flat_rows, gather
from tfir.passes.native.rules.table import Site, rule
from tfir.runtime.kernels.arguments import normalize_axis

_SEGMENTS = {"Sum": "add", "Prod": "multiply", "Max": "maximum", "Min": "minimum"}
_SCATTERS = {"Update": "copy", "Add": "add", "Sub": "subtract", "Max": "maximum", "Min": "minimum"}
_SCANS = {"Cumsum": ("add", 0), "Cumprod": ("multiply", 1)}


def _scatter(function: str, table: Tensor, rows: Tensor, items: Tensor) -> Tensor:
    """`items` has a row of the table for each element of `rows`."""
    unless(table.dtype is not DType.bool or function == "copy", "booleans have no arithmetic")
    rows = rows.reshape((rows.size,))
    items = items.reshape((rows.size, *table.shape[1:]))
    return table.builder.sweep(function, table, items, rows, rows)


@rule(*(f"UnsortedSegment{name}" for name in _SEGMENTS))
def unsorted_segments(site: Site, data: Tensor, ids: Tensor, num_segments: Tensor) -> Tensor:
    builder, count = site.builder, int(num_segments.static.item())
    (empty,) = site.run(np.empty(0, data.dtype.numpy), np.empty(0, np.int32), np.array(1))
    # A negative id drops its row, so it gets a segment of its own.
    table = builder.constant(empty[0]).broadcast((count + 1, *data.shape[ids.rank :]))
    ids = ids.cast(DType.int64)
    builder.check(ids < count)
    function = _SEGMENTS[site.op.removeprefix("UnsortedSegment")]
    return _scatter(function, table, builder.select(ids < 0, count, ids), data)[[slice(count)]]


@rule(*(f"SparseSegment{name}WithNumSegments" for name in ("Sum", "Mean", "SqrtN")))
def sparse_segments(site: Site, data: Tensor, picks: Tensor, ids: Tensor, number: Tensor) -> Tensor:
    builder, count = site.builder, int(number.static.item())
    builder.check_range(ids, count)
    if ids.size > 1:
        builder.check(ids[[slice(-1)]] <= ids[[slice(1, None)]])
    zeros = builder.full((count, *data.shape[1:]), 0, data.dtype)
    sums = _scatter("add", zeros, ids, gather(data, picks))
    if "Sum" in site.op:
        return sums
    zeros = builder.full((count, *[1] * (data.rank - 1)), 0, DType.int32)
    sizes = _scatter("add", zeros, ids, builder.full(ids.shape, 1, DType.int32))
    sizes = sizes.apply("maximum", 1).cast(data.dtype)
    return sums / (sizes if "Mean" in site.op else sizes.apply("sqrt"))


@rule(*(f"TensorScatter{name}" for name in _SCATTERS))
def tensor_scatter(site: Site, table: Tensor, indices: Tensor, updates: Tensor) -> Tensor:
    function = _SCATTERS[site.op.removeprefix("TensorScatter")]
    return _scatter(function, *flat_rows(table, indices), updates).reshape(table.shape)


@rule("ScatterNd")
def scatter_nd(site: Site, indices: Tensor, updates: Tensor, shape: Tensor) -> Tensor:
    zeros = site.builder.full(shape.static.tolist(), 0, updates.dtype)
    indices = indices[[slice(None), None]] if indices.rank == 1 else indices
    return _scatter("add", *flat_rows(zeros, indices), updates).reshape(zeros.shape)


@rule(*_SCANS)
def scan(site: Site, x: Tensor, axis: Tensor) -> Tensor:
    """Row `n + 1` of the table comes from row `n`. The first row is the start."""
    builder, along = site.builder, normalize_axis(axis.static.item(), x.rank)
    (function, neutral), direction = _SCANS[site.op], [slice(None, None, 1 - 2 * site["reverse"])]
    items = x.move_axis(along, 0)[direction]
    steps = builder.constant(np.arange(items.shape[0] + 1))
    table = builder.full((steps.size, *items.shape[1:]), neutral, x.dtype)
    before, after = [slice(-1)], [slice(1, None)]
    totals = builder.sweep(function, table, items, steps[before], steps[after])
    return totals[before if site["exclusive"] else after][direction].move_axis(0, along)
