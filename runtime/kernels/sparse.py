"""Ops that move the entries of sparse tensors without computing on their values."""

import math
from itertools import pairwise

import numpy as np

from tfir.dialects.proto.errors import InternalError
from tfir.dialects.proto.tensors import Array
from tfir.runtime.kernels.arguments import (
    normalize_axis,
    require,
    require_indices,
    require_rank,
    scalar,
    widen,
    zeros,
)
from tfir.runtime.kernels.gather import coordinates, flat_indices
from tfir.runtime.kernels.grouping import splits_of
from tfir.runtime.kernels.registry import Kernel, kernel, plain_kernel
from tfir.runtime.kernels.shape import dimensions, reshaped
from tfir.runtime.kernels.sparse_tensor import (
    Sparse,
    equal_pairs,
    joint_keys,
    require_in_bounds,
    require_increasing,
    require_least_rank,
    sparse_tensor,
)


@kernel("SparseToDense")
def sparse_to_dense(*, validate_indices: bool) -> Kernel:
    def run(indices: Array, output_shape: Array, values: Array, default: Array) -> Array:
        require_rank(default, 0, "default_value")
        if indices.ndim < 2:
            indices = indices.reshape(-1, 1)
        if not values.ndim:
            values = np.broadcast_to(values, len(indices))
        shape = sparse_tensor(indices, values, output_shape).shape
        positions = flat_indices(indices, shape)
        if validate_indices:
            require_increasing(indices, positions)
        result = np.full(shape, default, values.dtype)
        result.reshape(-1)[positions] = values
        return result

    return run


@plain_kernel("SparseReorder")
def sparse_reorder(*parts: Array) -> tuple[Array, Array]:
    return sparse_tensor(*parts).ordered()[:2]


@plain_kernel("SparseReshape")
def sparse_reshape(indices: Array, input_shape: Array, new_shape: Array) -> tuple[Array, Array]:
    old = dimensions(input_shape, "input_shape")
    require(indices.shape[1:] == (len(old),), f"indices must have shape [n, {len(old)}]")
    require_rank(new_shape, 1, "new_shape")
    target = new_shape.tolist()
    require(not (-1 in target and 0 in target), f"cannot resolve the -1 of {target} beside a 0")
    new = reshaped(old, target)
    if new != old:
        require(not len(indices) or math.prod(old), "an empty shape cannot have entries")
        strides = [math.prod(old[axis + 1 :]) for axis in range(len(old))]
        indices = coordinates(indices @ np.array(strides, np.int64), new)
    return indices, np.array(new, np.int64)


@kernel("SparseConcat")
def sparse_concat(*, concat_dim: int, N: int) -> Kernel:
    def run(*inputs: Array) -> Sparse:
        parts = [sparse_tensor(*inputs[i::N]) for i in range(N)]
        axis = normalize_axis(concat_dim, len(parts[0].dense_shape))
        shapes = [list(part.shape) for part in parts]
        require(
            len({(len(shape), *shape[:axis], *shape[axis + 1 :]) for shape in shapes}) == 1,
            f"shapes {shapes} may differ only in dimension {axis}",
        )
        sizes = [shape[axis] for shape in shapes]
        dense_shape = parts[0].dense_shape.copy()
        dense_shape[axis] = sum(sizes)
        indices, values = np.concatenate(inputs[:N]), np.concatenate(inputs[N : 2 * N])
        counts = [len(part.values) for part in parts]
        indices[:, axis] += splits_of(np.array(sizes))[:-1].repeat(counts)
        return Sparse(indices, values, dense_shape).ordered()

    return run


@kernel("SparseSplit")
def sparse_split(*, num_split: int) -> Kernel:
    def run(split_dim: Array, *parts: Array) -> list[Array]:
        x = sparse_tensor(*parts)
        axis = normalize_axis(scalar(split_dim, "split_dim"), len(x.dense_shape))
        total = x.shape[axis]
        require(num_split <= total, f"cannot split a dimension of {total} into {num_split}")
        require_in_bounds(x)
        sizes = total // num_split + (np.arange(num_split) < total % num_split)
        starts = splits_of(sizes)
        piece = starts.searchsorted(x.indices[:, axis], "right") - 1
        order = piece.argsort(kind="stable")
        indices, values, _ = x.select(order)
        indices[:, axis] -= starts[piece[order]]
        shapes = np.tile(x.dense_shape, (num_split, 1))
        shapes[:, axis] = sizes
        bounds = splits_of(np.bincount(piece, minlength=num_split)).tolist()
        return [*(part[a:b] for part in (indices, values) for a, b in pairwise(bounds)), *shapes]

    return run


@plain_kernel("SparseSlice")
def sparse_slice(indices: Array, values: Array, shape: Array, start: Array, size: Array) -> Sparse:
    x = sparse_tensor(indices, values, shape)
    require(start.shape == size.shape == shape.shape, f"start and size need length {len(shape)}")
    require((size >= 0).all(), f"size {size.tolist()} must not be negative")
    inside = np.ones(len(values), bool)
    for column, first, length in zip(indices.T, start, size, strict=True):
        inside &= (column >= first) & (column - first < length)
    kept = x.select(np.flatnonzero(inside))
    return Sparse(kept.indices - start, kept.values, np.clip(shape - start, 0, size))


@plain_kernel("SparseSliceGrad")
def sparse_slice_grad(grad: Array, indices: Array, start: Array, sliced: Array) -> Array:
    require_rank(start, 1, "input_start")
    require(
        grad.ndim == 1 and sliced.shape == (len(grad), len(start)),
        "output_indices must have a row for each gradient, as long as input_start",
    )
    keys, wanted = joint_keys(indices, sliced + start)
    require(len(wanted) <= len(keys), "output_indices must not have more rows than input_indices")
    targets, sources = equal_pairs(keys, wanted)
    if len(sources) != len(grad) or (np.diff(targets[sources.argsort()]) < 0).any():
        # Each entry of the slice is looked for only after the one before it.
        remaining = enumerate(keys.tolist())
        found = [next((i for i, key in remaining if key == each), -1) for each in wanted.tolist()]
        if found[-1] < 0:
            raise InternalError("output_indices are not a slice of input_indices")
        targets, sources = np.array(found), np.arange(len(found))
    result = zeros((len(indices),), grad.dtype)
    result[targets] = grad[sources]
    return result


def _fill_empty_rows(indices: Array, values: Array, count: int, default: Array) -> list[Array]:
    """The entries grouped by row with `default` in each empty one, which were, and who moved."""
    require_rank(default, 0, "default_value")
    rows = np.ascontiguousarray(indices[:, 0])
    require_indices(rows, count, "the row of entry ")
    is_empty = np.bincount(rows, minlength=count) == 0
    empty_rows = np.flatnonzero(is_empty)
    if not len(empty_rows) and (rows[:-1] <= rows[1:]).all():
        return [indices, values, is_empty, np.arange(len(rows))]
    added = np.zeros((len(empty_rows), indices.shape[1]), np.int64)
    added[:, 0] = empty_rows
    indices = np.concatenate((indices, added))
    values = np.concatenate((values, default.repeat(len(added))))
    order = indices[:, 0].argsort(kind="stable")
    moved_to = np.empty_like(order)
    moved_to[order] = np.arange(len(order))
    return [indices.take(order, 0), values[order], is_empty, moved_to[: len(rows)]]


@plain_kernel("SparseFillEmptyRows")
def sparse_fill_empty_rows(
    indices: Array, values: Array, dense_shape: Array, default: Array
) -> list[Array]:
    require_least_rank(sparse_tensor(indices, values, dense_shape), 1)
    return _fill_empty_rows(indices, values, dense_shape.item(0), default)


@plain_kernel("RaggedFillEmptyRows")
def ragged_fill_empty_rows(rows: Array, values: Array, nrows: Array, default: Array) -> list[Array]:
    require(
        rows.ndim == 1 and rows.shape == values.shape,
        "value_rowids and values must be vectors of one length",
    )
    indices, *rest = _fill_empty_rows(rows[:, None], values, scalar(nrows, "nrows"), default)
    return [indices[:, 0], *rest]


@plain_kernel("SparseFillEmptyRowsGrad", "RaggedFillEmptyRowsGrad")
def fill_empty_rows_grad(moved_to: Array, grad: Array) -> tuple[Array, Array]:
    require_rank(moved_to, 1, "reverse_index_map")
    require_rank(grad, 1, "grad_values")
    require_indices(moved_to, len(grad), "reverse_index_map")
    return grad[moved_to], np.asarray(widen(np.delete(grad, moved_to)).sum()).astype(grad.dtype)
