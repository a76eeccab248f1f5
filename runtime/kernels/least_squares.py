"""Least squares, over any batch dimensions."""

from typing import Any, NamedTuple

import numpy as np

from tfir.dialects.proto.errors import InvalidArgumentError
from tfir.dialects.proto.tensors import Array
from tfir.runtime.kernels.arguments import require, scalar
from tfir.runtime.kernels.decompositions import flat_batch, substitute
from tfir.runtime.kernels.linear_systems import require_system
from tfir.runtime.kernels.numeric import adjoint, widened
from tfir.runtime.kernels.registry import Kernel, kernel
from tfir.runtime.kernels.unfused import divide, multiply

_LAPACK_SIZE = 32
"""With this many rows and columns, LAPACK is faster than one reflection at a time."""


@kernel("MatrixSolveLs", "BatchMatrixSolveLs")
def least_squares(*, fast: bool) -> Kernel:
    """The fast way solves the normal equations; the other ignores the regularizer."""

    def run(matrix: Array, rhs: Array, l2_regularizer: Array) -> Any:
        require_system(matrix, rhs, -2)
        regularizer = scalar(l2_regularizer, "l2_regularizer")
        require(regularizer >= 0, f"l2_regularizer must not be negative, got {regularizer}")
        rows, columns = matrix.shape[-2:]
        shape = (*rhs.shape[:-2], columns, rhs.shape[-1])
        if not matrix.size or not rhs.size:
            return np.zeros(shape, rhs.dtype)
        if not fast:
            return _shortest_solution(flat_batch(matrix), flat_batch(rhs)).reshape(shape)
        transposed = adjoint(matrix)
        if rows >= columns:
            return _solve_regularized(transposed @ matrix, transposed @ rhs, regularizer)
        return transposed @ _solve_regularized(matrix @ transposed, rhs, regularizer)

    return widened(run)


def _solve_regularized(gram: Array, rhs: Array, regularizer: float) -> Array:
    try:
        factor = np.linalg.cholesky(gram + regularizer * np.eye(gram.shape[-1], dtype=gram.dtype))
    except np.linalg.LinAlgError:
        raise InvalidArgumentError(
            "the matrix is rank deficient; set fast=False, or a larger l2_regularizer"
        ) from None
    result = rhs.copy()
    substitute(factor, result, lower=True)
    substitute(adjoint(factor), result, lower=False)
    return result


def _shortest_solution(matrix: Array, rhs: Array) -> Any:
    """By a complete orthogonal decomposition, with TensorFlow's threshold for the rank."""
    require(np.isfinite(matrix).all(), "the matrix must be finite")
    size, columns = min(matrix.shape[1:]), matrix.shape[2]
    threshold = 4 * size * np.finfo(matrix.dtype).eps
    if size >= _LAPACK_SIZE:
        return np.linalg.pinv(matrix, threshold) @ rhs
    system = np.concatenate([matrix, rhs], axis=2)
    order = _triangularize(system, columns)
    pivots = np.abs(system[:, :, :columns].diagonal(0, 1, 2))
    ranks = (pivots > threshold * pivots.max(1, keepdims=True)).sum(1)
    result = np.zeros((len(rhs), columns, rhs.shape[2]), rhs.dtype)
    for rank in set(ranks.tolist()):
        batch = np.flatnonzero(ranks == rank)
        upper, right = np.split(system[batch, :rank], [columns], axis=2)
        result[batch[:, None], order[batch]] = _solve_trapezoid(upper, right)
    return result


class _Reflection(NamedTuple):
    """Householder's `I - scale * v * adjoint(v)`, where `v` is 1 followed by `tail`."""

    tail: Array
    scale: Array

    def apply(self, x: Array) -> None:
        head, rest = x[:, :1], x[:, 1:]
        if not rest.size:
            head[...] = multiply(head, 1 - self.scale)
            return
        step = multiply(self.scale, multiply(self.tail.conj(), rest).sum(1, keepdims=True) + head)
        head -= step
        rest -= multiply(self.tail, step)


def _squared_norms(x: Array) -> Any:
    return multiply(x, x.conj()).real.sum(1, keepdims=True)


def _eliminate(x: Array) -> _Reflection:
    """Reflect each matrix in place, so that its first column is zero below the top."""
    top, below = x[:, :1, :1], x[:, 1:, :1]
    excess = _squared_norms(below)
    is_done = np.maximum(excess, top.imag**2) <= np.finfo(x.dtype).tiny
    norm = np.sqrt(_squared_norms(top) + excess)
    pivot = np.where(is_done, top.real, np.where(top.real < 0, norm, -norm)).astype(x.dtype)
    reflection = _Reflection(
        tail=np.where(is_done, 0, divide(below, top - pivot)),
        scale=np.where(is_done, 0, divide(pivot - top, pivot).conj()),
    )
    reflection.apply(x[:, :, 1:])
    top[...], below[...] = pivot, 0
    return reflection


def _triangularize(system: Array, columns: int) -> Array:
    """QR of the first columns in place, the longest first. Returns their new order."""
    batch = np.arange(len(system))
    order = np.tile(np.arange(columns), (len(system), 1))
    for k in range(min(system.shape[1], columns)):
        longest = k + _squared_norms(system[:, k:, k:columns])[:, 0].argmax(1)
        for x in (system.swapaxes(1, 2), order):
            x[batch, longest], x[:, k] = x[:, k].copy(), x[batch, longest]
        _eliminate(system[:, k:, k:])
    return order


def _solve_trapezoid(upper: Array, rhs: Array) -> Array:
    """The shortest solution, by reflecting the columns beyond the triangle into it."""
    rank, columns = upper.shape[1:]
    reflections = []
    for k in reversed(range(rank if rank < columns else 0)):
        mixed = np.r_[k, rank:columns]
        block = upper[:, k::-1, mixed]
        reflections.append((mixed, _eliminate(block.swapaxes(1, 2))))
        upper[:, k::-1, mixed] = block
    result = np.pad(rhs, [(0, 0), (0, columns - rank), (0, 0)])
    substitute(upper[:, :, :rank], result[:, :rank], lower=False)
    for mixed, (tail, scale) in reversed(reflections):
        block = result[:, mixed]
        _Reflection(tail.conj(), scale).apply(block)
        result[:, mixed] = block
    return result
