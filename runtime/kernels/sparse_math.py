"""Arithmetic on sparse tensors."""

from collections.abc import Callable
from typing import Any

import numpy as np

from tfir.dialects.proto.errors import InternalError, InvalidArgumentError
from tfir.dialects.proto.tensors import Array
from tfir.runtime.kernels.arguments import normalize_axis, require, require_rank, widen
from tfir.runtime.kernels.gather import flat_indices
from tfir.runtime.kernels.grouping import row_keys, run_heads
from tfir.runtime.kernels.numeric import adjoint, is_integer, truncating_divide
from tfir.runtime.kernels.registry import Kernel, kernel, plain_kernel
from tfir.runtime.kernels.scatter import combine_rows
from tfir.runtime.kernels.shape import dimensions
from tfir.runtime.kernels.sparse_tensor import (
    Sparse,
    equal_pairs,
    joint_keys,
    require_in_bounds,
    require_least_rank,
    sparse_tensor,
)

# From this many multiplications on, SciPy's sparse product repays the cost of setting it up.
_SCIPY_WORK = 1 << 14


def _require_shape(x: Sparse, shape: tuple[int, ...]) -> None:
    if x.shape != shape:
        raise InvalidArgumentError(f"shapes {list(x.shape)} and {list(shape)} must be equal")


def union(a: Sparse, b: Sparse) -> tuple[Array, Array, Array, Array]:
    """The indices of both, the values there of each (0 if it has none), and where both have one."""
    _require_shape(a, b.shape)
    require_least_rank(a, 1)
    if np.array_equal(a.indices, b.indices):
        return a.indices, a.values, b.values, np.ones(len(a.values), bool)
    indices = np.concatenate((a.indices, b.indices))
    keys = row_keys(indices)
    count = len(a.values)
    first, last = _merge(keys, count)
    values = np.concatenate((a.values, b.values, np.zeros(1, a.values.dtype)))
    x, y = values[np.where(first < count, first, -1)], values[np.where(last >= count, last, -1)]
    return indices.take(first, 0), x, y, first != last


def _rises(keys: Array) -> bool:
    return bool((keys[:-1] < keys[1:]).all())


def _merge(keys: Array, count: int) -> tuple[Array, Array]:
    """For each entry of the union of `keys[:count]` and the rest, its first and last position."""
    if not _rises(keys[:count]) or not _rises(keys[count:]):
        return _merge_in_turn(keys, count)
    order = keys.argsort(kind="stable")  # a merge, in linear time
    heads = run_heads(keys[order])
    return order[heads], order[np.roll(heads, -1)]


def _merge_in_turn(keys: Array, count: int) -> tuple[Array, Array]:
    """TensorFlow does not sort: it takes the lower of the next two keys, or both if equal."""
    items, i, j = keys.tolist(), 0, count
    first, last = [], []
    while i < count and j < len(items):
        takes_a, takes_b = items[i] <= items[j], items[j] <= items[i]
        first.append(i if takes_a else j)
        last.append(j if takes_b else i)
        i, j = i + takes_a, j + takes_b
    rest = [*range(i, count), *range(j, len(items))]
    return np.array(first + rest, np.intp), np.array(last + rest, np.intp)


@plain_kernel("SparseAdd")
def sparse_add(*inputs: Array) -> Sparse:
    a, b, threshold = sparse_tensor(*inputs[:3]), sparse_tensor(*inputs[3:6]), inputs[6]
    require_rank(threshold, 0, "thresh")
    indices, x, y, shared = union(a, b)
    total = Sparse(indices, x + y, a.dense_shape)
    # The threshold drops only sums, never an entry that one operand alone has.
    kept = ~shared | (np.abs(total.values) >= threshold)
    return total if kept.all() else total.select(np.flatnonzero(kept))


@plain_kernel("SparseAddGrad")
def sparse_add_grad(grad: Array, a: Array, b: Array, total: Array) -> list[Array]:
    require(grad.shape == total.shape[:1], "there must be one gradient for each of sum_indices")
    keys = [*joint_keys(a, total), *joint_keys(b, total)]
    if all(map(_rises, keys)):
        pairs = [equal_pairs(*keys[:2]), equal_pairs(*keys[2:])]
    else:
        pairs = _pair_in_turn(a.tolist(), b.tolist(), total.tolist())
    results = [np.zeros(len(indices), grad.dtype) for indices in (a, b)]
    for result, (targets, sources) in zip(results, pairs, strict=True):
        result[targets] = grad[sources]
    return results


def _pair_in_turn(a: list[Any], b: list[Any], total: list[Any]) -> list[tuple[Any, Any]]:
    """TensorFlow steps through all three at once. The sum waits while an operand is behind it."""
    pairs: list[tuple[list[int], list[int]]] = [([], []), ([], [])]
    positions, k = [0, 0], 0
    while k < len(total):
        waits = False
        for side, operand in enumerate((a, b)):
            i = positions[side]
            if i < len(operand) and operand[i] <= total[k]:
                positions[side] += 1
                if operand[i] == total[k]:
                    pairs[side][0].append(i)
                    pairs[side][1].append(k)
                else:
                    waits = True
        k += not waits
    return pairs


@kernel("SparseSparseMaximum", "SparseSparseMinimum")
def sparse_extremum(*, op: str) -> Kernel:
    choose = np.maximum if op == "SparseSparseMaximum" else np.minimum

    def run(*inputs: Array) -> tuple[Array, Array]:
        a, b = sparse_tensor(*inputs[:3]), sparse_tensor(*inputs[3:])
        require_in_bounds(a)
        require_in_bounds(b)
        indices, x, y, _ = union(a, b)
        return indices, choose(x, y)

    return run


@plain_kernel("SparseTensorDenseAdd")
def sparse_tensor_dense_add(indices: Array, values: Array, shape: Array, b: Array) -> Array:
    _require_shape(sparse_tensor(indices, values, shape), b.shape)
    result = b.copy()
    np.add.at(result.reshape(-1), flat_indices(indices, b.shape), values)
    return result


def _divide(x: Array, y: Array) -> Array:
    if not is_integer(x):
        return np.asarray(x / y)
    require(y.all(), "integer division by zero")
    return np.asarray(truncating_divide(x, y))


_WITH_DENSE: dict[str, Callable[[Array, Array], Array]] = {
    "SparseDenseCwiseAdd": np.add,
    "SparseDenseCwiseMul": np.multiply,
    "SparseDenseCwiseDiv": _divide,
}


@kernel(*_WITH_DENSE)
def sparse_dense_cwise(*, op: str) -> Kernel:
    def run(indices: Array, values: Array, shape: Array, dense: Array) -> Array:
        x = sparse_tensor(indices, values, shape)
        require_least_rank(x, 1)
        axes = range(-dense.ndim, 0)
        require(
            dense.ndim <= len(shape) and all(dense.shape[i] in (1, shape[i]) for i in axes),
            f"shape {list(dense.shape)} does not broadcast to the sparse shape {list(x.shape)}",
        )
        if not values.size:
            return values
        require_in_bounds(x)
        where = [0 if dense.shape[i] == 1 else indices[:, i] for i in axes]
        return _WITH_DENSE[op](values, dense[*where, ...])

    return run


def coalesced(x: Sparse, combine: np.ufunc) -> Sparse:
    """In row-major order, with the entries that share an index combined into one."""
    x = x.ordered()
    starts = np.flatnonzero(run_heads(row_keys(x.indices)))
    totals = combine.reduceat(widen(x.values), starts).astype(x.values.dtype)
    return Sparse(x.indices.take(starts, 0), totals, x.dense_shape)


@kernel("SparseReduceSum", "SparseReduceMax", "SparseReduceSumSparse", "SparseReduceMaxSparse")
def sparse_reduce(*, op: str, keep_dims: bool) -> Kernel:
    combine = np.add if "Sum" in op else np.maximum

    def run(indices: Array, values: Array, shape: Array, axes: Array) -> Array | Sparse:
        x = sparse_tensor(indices, values, shape)
        dimensions(shape)
        require(axes.ndim <= 1, "reduction_axes must be a scalar or a vector")
        kept = np.ones(len(shape), bool)
        kept[[normalize_axis(axis, len(shape)) for axis in axes.ravel().tolist()]] = False
        if keep_dims:
            x = Sparse(indices * kept, values, np.where(kept, shape, 1))
        else:
            x = Sparse(indices[:, kept], values, shape[kept])
        reduced = coalesced(x, combine)
        if op.endswith("Sparse"):
            return reduced
        require_in_bounds(reduced, InternalError)
        result = np.zeros(x.shape, values.dtype)
        result.reshape(-1)[flat_indices(reduced.indices, x.shape)] = reduced.values
        return result

    return run


@plain_kernel("SparseSoftmax")
def sparse_softmax(*parts: Array) -> Array:
    x = sparse_tensor(*parts).ordered()
    require_least_rank(x, 2)
    dimensions(x.dense_shape)
    heads = run_heads(row_keys(x.indices[:, :-1]))
    starts, rows, logits = np.flatnonzero(heads), heads.cumsum() - 1, widen(x.values)
    powers = np.exp(logits - np.maximum.reduceat(logits, starts)[rows])
    return np.asarray(powers / np.add.reduceat(powers, starts)[rows], x.values.dtype)


def sparse_product(rows: Array, columns: Array, values: Array, height: int, b: Array) -> Array:
    """A sparse matrix, whose entries must be in bounds, times the dense matrix `b`."""
    if len(values) * b.shape[1] >= _SCIPY_WORK:
        from scipy.sparse import coo_array

        result = coo_array((widen(values), (rows, columns)), (height, len(b))) @ widen(b)
    else:
        terms = widen(values)[:, None] * widen(b[columns])
        result = np.zeros((height, b.shape[1]), terms.dtype)
        combine_rows(result, rows, terms, "add")
    return np.asarray(result, b.dtype).reshape(height, b.shape[1])


@kernel("SparseTensorDenseMatMul")
def sparse_tensor_dense_matmul(*, adjoint_a: bool, adjoint_b: bool) -> Kernel:
    def run(indices: Array, values: Array, shape: Array, b: Array) -> Array:
        a = sparse_tensor(indices, values, shape)
        require(len(shape) == b.ndim == 2, "both operands must be matrices")
        (height, inner), (rows, columns) = a.shape, indices.T
        if adjoint_a:
            height, inner, rows, columns = inner, height, columns, rows
            values = values.conj() if values.dtype.kind == "c" else values
        b = adjoint(b) if adjoint_b else b
        require(inner == len(b), f"inner dimensions must match, got {inner} and {len(b)}")
        if not (height and values.size and b.size):
            return np.zeros((height, b.shape[1]), b.dtype)
        require_in_bounds(a)
        return sparse_product(rows, columns, values, height, b)

    return run
