"""Ops on the variant that TensorFlow calls a CSR sparse matrix: one matrix, or a batch of them.

Only `CSRSparseMatrixComponents` shows the layout, so it is held as a sparse tensor in row-major
order, and shares that one's arithmetic.
"""

import math
from collections.abc import Callable

import attrs
import numpy as np

from tfir.dialects.proto.dtypes import DType
from tfir.dialects.proto.tensors import Array
from tfir.runtime.kernels.arguments import require, require_rank, scalar
from tfir.runtime.kernels.gather import flat_indices, gather_nd
from tfir.runtime.kernels.grouping import ranges, row_keys, run_heads, splits_of
from tfir.runtime.kernels.registry import Kernel, kernel, plain_kernel
from tfir.runtime.kernels.shape import dimensions
from tfir.runtime.kernels.sparse_math import coalesced, sparse_product, sparse_softmax, union
from tfir.runtime.kernels.sparse_tensor import (
    Sparse,
    equal_pairs,
    joint_keys,
    require_in_bounds,
    sparse_tensor,
)
from tfir.runtime.kernels.variants import Variant, variant_of


@attrs.frozen(eq=False)
class SparseMatrix(Variant):
    kind = "sparse matrix"
    entries: Sparse

    def map(self, function: Callable[[Array], Array]) -> "SparseMatrix":
        return SparseMatrix(Sparse(*map(function, self.entries)))

    def zeros_like(self) -> "SparseMatrix":
        return SparseMatrix(self.entries.select(np.zeros(0, np.intp)))

    def add(self, other: "SparseMatrix") -> "SparseMatrix":
        require(self.entries.values.dtype == other.entries.values.dtype, "the types must match")
        indices, x, y, _ = union(self.entries, other.entries)
        return SparseMatrix(Sparse(indices, x + y, self.entries.dense_shape))


def _entries(handle: Array, dtype: DType) -> Sparse:
    entries = variant_of(handle, SparseMatrix).entries
    require(
        entries.values.dtype == dtype.numpy,
        f"expected a matrix of {dtype}, got {entries.values.dtype}",
    )
    return entries


def _with_values(x: Sparse, values: Array) -> SparseMatrix:
    return SparseMatrix(x._replace(values=values))


def _transposed(x: Sparse, conjugate: bool) -> Sparse:
    axes = [1, 0] if len(x.shape) == 2 else [0, 2, 1]
    values = x.values.conj() if conjugate else x.values
    return Sparse(x.indices[:, axes], values, x.dense_shape[axes]).ordered()


def _batch_ids(x: Sparse) -> Array:
    return flat_indices(x.indices[:, :-2], x.shape[:-2])


def _check_product(a: tuple[int, ...], b: tuple[int, ...]) -> None:
    require(
        len(a) == len(b) and a[:-2] == b[:-2] and a[-1] == b[-2],
        f"cannot multiply shapes {list(a)} and {list(b)}",
    )


@plain_kernel("SparseTensorToCSRSparseMatrix")
def from_sparse_tensor(*parts: Array) -> SparseMatrix:
    x = sparse_tensor(*parts)
    require(len(dimensions(x.dense_shape)) in (2, 3), "a sparse matrix must have rank 2 or 3")
    require_in_bounds(x)
    return SparseMatrix(x.ordered())


@plain_kernel("DenseToCSRSparseMatrix")
def from_dense(dense: Array, indices: Array) -> SparseMatrix:
    return from_sparse_tensor(indices, gather_nd(dense, indices), np.array(dense.shape, np.int64))


@kernel("SparseMatrixZeros")
def matrix_zeros(*, type: DType) -> Kernel:
    return lambda shape: from_sparse_tensor(
        np.zeros((0, shape.size), np.int64), np.zeros(0, type.numpy), shape
    )


@kernel("CSRSparseMatrixToSparseTensor")
def to_sparse_tensor(*, type: DType) -> Kernel:
    return lambda handle: _entries(handle, type)


@kernel("CSRSparseMatrixToDense")
def to_dense(*, type: DType) -> Kernel:
    def run(handle: Array) -> Array:
        x = _entries(handle, type)
        result = np.zeros(x.shape, type.numpy)
        result[tuple(x.indices.T)] = x.values
        return result

    return run


@kernel("CSRSparseMatrixComponents")
def components(*, type: DType) -> Kernel:
    def run(handle: Array, index: Array) -> tuple[Array, Array, Array]:
        x, member = _entries(handle, type), scalar(index, "index")
        require(0 <= member < math.prod(x.shape[:-2]), f"the batch has no matrix {member}")
        indices, values, _ = x.select(np.flatnonzero(_batch_ids(x) == member))
        row_pointers = splits_of(np.bincount(indices[:, -2], minlength=x.shape[-2]))
        return row_pointers.astype(np.int32), indices[:, -1].astype(np.int32), values

    return run


@plain_kernel("SparseMatrixNNZ")
def entry_counts(handle: Array) -> Array:
    x = variant_of(handle, SparseMatrix).entries
    counts = np.bincount(_batch_ids(x), minlength=math.prod(x.shape[:-2]))
    return counts.astype(np.int32).reshape(x.shape[:-2])


@kernel("SparseMatrixTranspose")
def matrix_transpose(*, conjugate: bool, type: DType) -> Kernel:
    return lambda handle: SparseMatrix(_transposed(_entries(handle, type), conjugate))


@kernel("SparseMatrixAdd")
def matrix_add(*, T: DType) -> Kernel:
    def scaled(handle: Array, factor: Array) -> SparseMatrix:
        require_rank(factor, 0, "alpha and beta")
        x = _entries(handle, T)
        return _with_values(x, x.values * factor)

    return lambda a, b, alpha, beta: scaled(a, alpha).add(scaled(b, beta))


@kernel("SparseMatrixMul")
def matrix_mul(*, T: DType) -> Kernel:
    def run(handle: Array, factors: Array) -> SparseMatrix:
        x = _entries(handle, T)
        require(
            factors.shape in ((), (*x.shape[:-2], 1, 1)),
            f"b must be a scalar, or one for each matrix, got shape {list(factors.shape)}",
        )
        return _with_values(x, x.values * factors.ravel()[_batch_ids(x) if factors.ndim else 0])

    return run


def _operand(dtype: DType, transpose: bool, adjoint: bool) -> Callable[[Array], Sparse]:
    require(not (transpose and adjoint), "an operand cannot be both transposed and adjoint")
    if transpose or adjoint:
        return lambda handle: _transposed(_entries(handle, dtype), adjoint)
    return lambda handle: _entries(handle, dtype)


@kernel("SparseMatrixMatMul")
def times_dense(
    *,
    T: DType,
    transpose_a: bool,
    transpose_b: bool,
    adjoint_a: bool,
    adjoint_b: bool,
    transpose_output: bool,
    conjugate_output: bool,
) -> Kernel:
    left = _operand(T, transpose_a, adjoint_a)
    require(not (transpose_b and adjoint_b), "b cannot be both transposed and adjoint")

    def run(handle: Array, b: Array) -> Array:
        a = left(handle)
        b = b.conj() if adjoint_b else b
        b = b.swapaxes(-1, -2) if transpose_b or adjoint_b else b
        _check_product(a.shape, b.shape)
        # A batch is one block-diagonal matrix.
        rows = flat_indices(a.indices[:, :-1], a.shape[:-1])
        columns = _batch_ids(a) * a.shape[-1] + a.indices[:, -1]
        stacked = b.reshape(math.prod(b.shape[:-1]), b.shape[-1])
        result = sparse_product(rows, columns, a.values, math.prod(a.shape[:-1]), stacked)
        result = result.reshape(*a.shape[:-1], b.shape[-1])
        result = result.conj() if conjugate_output else result
        return result.swapaxes(-1, -2) if transpose_output else result

    return run


def _broadcast_batch(x: Sparse, other: Sparse) -> Sparse:
    """A batch of one, repeated to the size of the other's."""
    if x.shape[:-2] != (1,) or len(other.shape) != 3:
        return x
    count = other.shape[0]
    indices = np.tile(x.indices, (count, 1))
    indices[:, 0] = np.arange(count).repeat(len(x.values))
    return Sparse(indices, np.tile(x.values, count), np.array([count, *x.shape[1:]], np.int64))


@kernel("SparseMatrixSparseMatMul")
def times_sparse(
    *, type: DType, transpose_a: bool, transpose_b: bool, adjoint_a: bool, adjoint_b: bool
) -> Kernel:
    left, right = _operand(type, transpose_a, adjoint_a), _operand(type, transpose_b, adjoint_b)

    def run(a_handle: Array, b_handle: Array) -> SparseMatrix:
        a, b = left(a_handle), right(b_handle)
        a, b = _broadcast_batch(a, b), _broadcast_batch(b, a)
        _check_product(a.shape, b.shape)
        # Each entry of a meets one row of b. SciPy would drop the sums that come to zero.
        wanted, rows = joint_keys(np.delete(a.indices, -2, axis=1), b.indices[:, :-1])
        starts = rows.searchsorted(wanted)
        lengths = rows.searchsorted(wanted, "right") - starts
        partners = ranges(starts, lengths)
        indices = a.indices.repeat(lengths, 0)
        indices[:, -1] = b.indices[partners, -1]
        shape = np.array([*a.shape[:-1], b.shape[-1]], np.int64)
        terms = Sparse(indices, a.values.repeat(lengths) * b.values[partners], shape)
        return SparseMatrix(coalesced(terms, np.add))

    return run


@kernel("SparseMatrixSoftmax")
def matrix_softmax(*, type: DType) -> Kernel:
    def run(handle: Array) -> SparseMatrix:
        x = _entries(handle, type)
        return _with_values(x, sparse_softmax(*x))

    return run


@kernel("SparseMatrixSoftmaxGrad")
def matrix_softmax_grad(*, type: DType) -> Kernel:
    def run(softmax: Array, grad_softmax: Array) -> SparseMatrix:
        y, dy = _entries(softmax, type), _entries(grad_softmax, type)
        require(y.shape == dy.shape, f"shapes {list(y.shape)} and {list(dy.shape)} must be equal")
        targets, sources = equal_pairs(*joint_keys(y.indices, dy.indices))
        grad = np.zeros_like(y.values)
        grad[targets] = dy.values[sources]
        heads = run_heads(row_keys(y.indices[:, :-1]))
        means = np.add.reduceat(grad * y.values, np.flatnonzero(heads))
        return _with_values(y, (grad - means[heads.cumsum() - 1]) * y.values)

    return run
