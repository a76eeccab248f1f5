"""Ops on ragged tensors: flat values, and for each ragged dimension where its rows split."""

import math
from collections.abc import Sequence

import numpy as np

from tfir.dialects.proto.dtypes import DType
from tfir.dialects.proto.errors import InvalidArgumentError
from tfir.dialects.proto.tensors import Array
from tfir.runtime.kernels.arguments import require, require_indices, require_rank, widen
from tfir.runtime.kernels.gather import coordinates
from tfir.runtime.kernels.grouping import ranges, row_ids, run_positions, splits_of
from tfir.runtime.kernels.registry import Kernel, kernel, plain_kernel


def row_lengths(splits: Array, limit: int | None = None) -> Array:
    """Check row splits, which end at `limit` if there is one, and give the rows' lengths."""
    require(splits.ndim == 1 and splits.size, "row splits must be a non-empty vector")
    lengths = splits[1:] - splits[:-1]
    require(
        splits[0] == 0 and (splits[1:] >= splits[:-1]).all(),
        "row splits must start at 0 and never decrease",
    )
    if limit is not None and splits[-1] != limit:
        raise InvalidArgumentError(f"row splits must end at {limit}, got {splits[-1]}")
    return np.asarray(lengths)


def nested_lengths(nested_splits: Sequence[Array], values: Array) -> list[Array]:
    """Check a ragged tensor, and give the row lengths of each ragged dimension."""
    require(values.ndim, "the values must have rank 1 or more")
    limits = [*(splits.size - 1 for splits in nested_splits[1:]), len(values)]
    return list(map(row_lengths, nested_splits, limits))


def uniform_splits(shape: Sequence[int]) -> list[Array]:
    """The row splits of a dense tensor's dimensions after the first."""
    return [np.arange(math.prod(shape[:axis]) + 1) * shape[axis] for axis in range(1, len(shape))]


def as_splits(splits: Array, dtype: np.dtype[np.integer]) -> Array:
    require(splits[-1] <= np.iinfo(dtype).max, f"{splits[-1]} values are too many for {dtype}")
    return splits.astype(dtype, copy=False)


def _progressions(starts: Array, deltas: Array, lengths: Array) -> Array:
    values = deltas.repeat(lengths)
    if starts.dtype.kind == "i":
        return np.asarray(starts.repeat(lengths) + ranges(0, lengths) * values)
    # TensorFlow adds the delta again and again, and its rounding errors build up. Rows of one
    # length do the same together.
    splits = splits_of(lengths)
    for length in np.unique(lengths[lengths > 0]).tolist():
        rows = np.flatnonzero(lengths == length)
        cells = splits[rows, None] + np.arange(length)
        values[cells[:, 0]] = starts[rows]
        values[cells] = values[cells].cumsum(axis=1)
    return values


@kernel("RaggedRange")
def ragged_range(*, Tsplits: DType) -> Kernel:
    def run(*bounds: Array) -> tuple[Array, Array]:
        require(
            len({x.shape for x in bounds} - {()}) <= 1 and max(x.ndim for x in bounds) <= 1,
            "starts, limits and deltas must be scalars, or vectors of one length",
        )
        starts, limits, deltas = np.broadcast_arrays(*(widen(x).ravel() for x in bounds))
        require(deltas.all(), "deltas must not be 0")
        low, high = np.where(deltas > 0, (starts, limits), (limits, starts))
        if starts.dtype.kind == "i":
            unsigned = f"u{starts.itemsize}"  # which holds any difference
            lengths = (high - low - 1).view(unsigned) // np.abs(deltas).view(unsigned) + 1
        else:
            lengths = np.ceil((high - low) / np.abs(deltas))
        lengths = np.where(high <= low, 0, lengths)
        require(
            lengths.sum(dtype=np.float64) < np.iinfo(Tsplits.numpy).max,
            f"the ranges have too many values for {Tsplits}",
        )
        lengths = lengths.astype(np.int64)
        values = _progressions(starts, deltas, lengths).astype(bounds[0].dtype)
        return splits_of(lengths).astype(Tsplits.numpy), values

    return run


@kernel("RaggedGather")
def ragged_gather(*, OUTPUT_RAGGED_RANK: int) -> Kernel:
    def run(*inputs: Array) -> list[Array]:
        *nested_splits, values, indices = inputs
        rank = len(nested_splits) + indices.ndim - 1
        require(rank == OUTPUT_RAGGED_RANK, f"OUTPUT_RAGGED_RANK must be {rank}")
        require(values.ndim, "the values must have rank 1 or more")
        require_indices(indices, nested_splits[0].size - 1)
        rows, result = indices.ravel(), uniform_splits(indices.shape)
        limits = [*(splits.size - 1 for splits in nested_splits[1:]), len(values)]
        for splits, limit in zip(nested_splits, limits, strict=True):
            require(splits.ndim == 1 and splits.size, "row splits must be a non-empty vector")
            require(
                splits[0] >= 0 and splits[-1] <= limit and (splits[:-1] <= splits[1:]).all(),
                f"row splits must be in [0, {limit}] and never decrease",
            )
            starts, stops = splits[rows], splits[rows + 1]
            result.append(splits_of(stops - starts))
            rows = ranges(starts, stops - starts)
        # A scalar index takes one row, so the outermost dimension goes.
        result = result[len(result) - rank :]
        return [*(as_splits(splits, inputs[0].dtype) for splits in result), values.take(rows, 0)]

    return run


@plain_kernel("RaggedTensorToSparse")
def ragged_tensor_to_sparse(*inputs: Array) -> tuple[Array, Array, Array]:
    *nested_splits, values = inputs
    levels = nested_lengths(nested_splits, values)
    columns = [np.arange(len(levels[0]))]
    for lengths in levels:
        columns = [*(column.repeat(lengths) for column in columns), ranges(0, lengths)]
    indices, inner = np.column_stack(columns), values.shape[1:]
    if inner:
        count = math.prod(inner)
        within = coordinates(np.arange(values.size) % max(count, 1), inner)
        indices = np.concatenate((indices.repeat(count, 0), within), axis=1)
    shape = [len(levels[0]), *(lengths.max(initial=0) for lengths in levels), *inner]
    return indices, values.ravel(), np.array(shape, np.int64)


def _places(kind: str, partition: Array, row_count: int) -> tuple[Array, Array]:
    """The row of each element of a ragged dimension, and how far along that row it is."""
    if kind == "ROW_SPLITS":
        lengths = row_lengths(partition)
        require(len(lengths) <= row_count, f"the row splits have more than {row_count} rows")
        return row_ids(lengths), ranges(0, lengths)
    require_rank(partition, 1, "value_rowids")
    require_indices(partition, row_count, "value_rowids")
    return partition, run_positions(partition)


def _wanted_sizes(shape: Array, ragged_rank: int, values: Array) -> list[int]:
    """The size asked for in the first dimension and in each ragged one, or -1."""
    if not shape.ndim:
        require(shape == -1, "a scalar shape must be -1")
        return [-1] * (ragged_rank + 1)
    sizes: list[int] = shape.tolist()
    inner = values.shape[1:]
    require(
        shape.shape == (ragged_rank + values.ndim,)
        and min(sizes) >= -1
        and all(size in (-1, n) for size, n in zip(sizes[ragged_rank + 1 :], inner, strict=True)),
        f"shape {sizes} does not fit ragged rank {ragged_rank} and values {list(values.shape)}",
    )
    return sizes[: ragged_rank + 1]


@kernel("RaggedTensorToTensor")
def ragged_tensor_to_tensor(*, row_partition_types: tuple[str, ...]) -> Kernel:
    has_first_size = row_partition_types[:1] == ("FIRST_DIM_SIZE",)
    kinds = row_partition_types[has_first_size:]
    require(
        kinds
        and {*kinds} <= {"ROW_SPLITS", "VALUE_ROWIDS"}
        and (has_first_size or kinds[0] == "ROW_SPLITS"),
        f"cannot partition rows by {list(row_partition_types)}",
    )

    def run(shape: Array, values: Array, default: Array, *partitions: Array) -> Array:
        require(values.ndim, "the values must have rank 1 or more")
        require(len(partitions) == len(row_partition_types), "each partition must have a type")
        inner, sizes = values.shape[1:], _wanted_sizes(shape, len(kinds), values)
        count = partitions[0].item() if has_first_size else partitions[0].size - 1
        require(count >= 0, "the number of rows must not be negative")
        sizes[0] = count if sizes[0] == -1 else sizes[0]
        # Where each element of the current dimension goes, and whether it is not cut off.
        positions = np.arange(count)
        kept = positions < sizes[0]
        for axis, kind in enumerate(kinds, 1):
            rows, offsets = _places(kind, partitions[has_first_size + axis - 1], len(positions))
            sizes[axis] = int(offsets.max(initial=-1)) + 1 if sizes[axis] == -1 else sizes[axis]
            positions = positions[rows] * sizes[axis] + offsets
            kept = kept[rows] & (offsets < sizes[axis])
        result = np.empty((math.prod(sizes), *inner), values.dtype)
        result[...] = np.broadcast_to(default, inner)
        if result.size:
            require(len(kept) <= len(values), f"the rows need {len(kept)} values")
            values = values[: len(kept)]
            if not kept.all():
                positions, values = positions[kept], values[kept]
            result[positions] = values
        return result.reshape(*sizes, *inner)

    return run
