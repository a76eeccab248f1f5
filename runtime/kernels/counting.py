"""Bin counts and histograms."""

from typing import Any

import numpy as np

from tfir.dialects.proto.dtypes import DType
from tfir.dialects.proto.tensors import Array
from tfir.runtime.kernels.arguments import require, require_indices, require_rank, scalar, vector
from tfir.runtime.kernels.registry import Kernel, kernel
from tfir.runtime.kernels.segment import sum_rows


def _require_weights(values: Array, weights: Array) -> None:
    require(
        not weights.size or weights.shape == values.shape,
        f"weights must be empty or have shape {list(values.shape)}, got {list(weights.shape)}",
    )
    require(not values.size or values.min() >= 0, "the values must not be negative")


def _bincount(
    values: Array, size: Array, weights: Array, binary: bool, rows: Any = 0, height: int = 1
) -> Array:
    """`height` rows of bins; `rows` says which one each value goes to."""
    width = scalar(size, "size")
    require(width >= 0, f"size must not be negative, got {width}")
    _require_weights(values, weights)
    # Each row has one more bin, which takes the values that are too large.
    positions = (np.minimum(values, width) + np.asarray(rows, np.int64) * (width + 1)).reshape(-1)
    if weights.size and not binary:
        bins = sum_rows(weights.reshape(-1), positions, height * (width + 1))
    else:
        counts = np.bincount(positions, minlength=height * (width + 1))
        bins = (counts > 0 if binary else counts).astype(weights.dtype)
    return bins.reshape(height, width + 1)[:, :width]


def _ragged_rows(splits: Array, values: Array) -> Array:
    require(splits.ndim == 1 and splits.size, "splits must be a vector that is not empty")
    lengths = np.diff(splits)
    require(
        splits[0] == 0 and splits[-1] == values.size and (splits[:-1] <= splits[1:]).all(),
        f"splits must rise from 0 to {values.size}",
    )
    return np.repeat(np.arange(len(lengths)), lengths).reshape(values.shape)


def _sparse_rows(indices: Array, values: Array, dense_shape: Array) -> Array:
    """The row of each value. A sparse vector is a single row."""
    shape = vector(dense_shape, "dense_shape")
    require_rank(values, 1, "values")
    require(shape, "dense_shape must not be empty")
    require(
        indices.shape == (len(values), len(shape)),
        f"indices must have shape {[len(values), len(shape)]}, got {list(indices.shape)}",
    )
    for column, size in zip(indices.T, shape, strict=True):
        require_indices(column, size)
    return indices[:, 0] if len(shape) > 1 else np.zeros(len(values), np.int64)


@kernel("Bincount", "DenseBincount")
def dense_bincount(*, op: str, binary_output: bool = False) -> Kernel:
    def run(values: Array, size: Array, weights: Array) -> Any:
        if op == "Bincount" or values.ndim < 2:
            return _bincount(values, size, weights, binary_output)[0]
        require_rank(values, 2, "input")
        rows = np.arange(len(values))[:, None]
        return _bincount(values, size, weights, binary_output, rows, len(values))

    return run


@kernel("SparseBincount")
def sparse_bincount(*, binary_output: bool) -> Kernel:
    def run(indices: Array, values: Array, shape: Array, size: Array, weights: Array) -> Any:
        rows = _sparse_rows(indices, values, shape)
        if len(shape) == 1:
            return _bincount(values, size, weights, binary_output)[0]
        return _bincount(values, size, weights, binary_output, rows, int(shape[0]))

    return run


@kernel("RaggedBincount")
def ragged_bincount(*, binary_output: bool) -> Kernel:
    def run(splits: Array, values: Array, size: Array, weights: Array) -> Array:
        rows = _ragged_rows(splits, values)
        return _bincount(values, size, weights, binary_output, rows, len(splits) - 1)

    return run


@kernel("DenseCountSparseOutput", "RaggedCountSparseOutput", "SparseCountSparseOutput")
def count_sparse_output(*, op: str, minlength: int, maxlength: int, binary_output: bool) -> Kernel:
    def count(values: Array, weights: Array, rows: Array, batch: list[int]) -> tuple[Array, ...]:
        _require_weights(values, weights)
        kept = values < maxlength if maxlength >= 0 else np.ones(values.shape, bool)
        pairs = np.stack([rows[kept], values[kept]], axis=1).astype(np.int64)
        indices, positions = np.unique(pairs, return_inverse=True, axis=0)
        amounts = weights[kept] if weights.size else np.ones(len(pairs), weights.dtype)
        totals = sum_rows(amounts, positions.reshape(-1), len(indices))
        width = maxlength if maxlength >= 0 else max(pairs[:, 1].max(initial=-1) + 1, minlength)
        return (
            indices if batch else indices[:, 1:],
            np.ones_like(totals) if binary_output else totals,
            np.array([*batch, width], np.int64),
        )

    def dense(values: Array, weights: Array) -> tuple[Array, ...]:
        require(values.ndim in (1, 2), f"values must have rank 1 or 2, got {values.ndim}")
        rows = np.indices(values.shape)[0] * (values.ndim - 1)
        return count(values, weights, rows, list(values.shape[:-1]))

    def ragged(splits: Array, values: Array, weights: Array) -> tuple[Array, ...]:
        return count(values, weights, _ragged_rows(splits, values), [len(splits) - 1])

    def sparse(indices: Array, values: Array, shape: Array, weights: Array) -> tuple[Array, ...]:
        return count(values, weights, _sparse_rows(indices, values, shape), shape[:-1][:1].tolist())

    layouts: dict[str, Kernel] = {"Dense": dense, "Ragged": ragged, "Sparse": sparse}
    return layouts[op.removesuffix("CountSparseOutput")]


@kernel("HistogramFixedWidth")
def histogram_fixed_width(*, dtype: DType) -> Kernel:
    def run(values: Array, value_range: Array, nbins: Array) -> Array:
        require(value_range.shape == (2,), "value_range must be a vector of two elements")
        low, high = value_range.astype(np.float64)
        require(low < high, f"value_range must rise, got {value_range.tolist()}")
        count = scalar(nbins, "nbins")
        require(count > 0, f"nbins must be positive, got {count}")
        require(not np.isnan(values).any(), "the values must not be NaN")
        offsets = np.maximum(values.reshape(-1).astype(np.float64), low) - low
        bins = np.minimum(offsets / (high / count - low / count), count - 1).astype(np.intp)
        return np.bincount(bins, minlength=count).astype(dtype.numpy, copy=False)

    return run
