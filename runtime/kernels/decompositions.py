"""Factorizations and functions of matrices, over any batch dimensions."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from tfir.dialects.proto.dtypes import DType
from tfir.dialects.proto.errors import InvalidArgumentError
from tfir.dialects.proto.tensors import Array
from tfir.runtime.kernels import unfused
from tfir.runtime.kernels.arguments import require, widen
from tfir.runtime.kernels.numeric import adjoint, widened
from tfir.runtime.kernels.registry import Kernel, kernel, plain_kernel

_BLAS_WORK = 1 << 10
"""With more multiplications than this, a triangular system repays a call of its own."""


def require_matrices(x: Array, square: bool = False) -> None:
    if x.ndim < 2 or (square and x.shape[-1] != x.shape[-2]):
        wanted = "square matrices" if square else "matrices"
        raise InvalidArgumentError(f"needs {wanted}, got shape {list(x.shape)}")


def flat_batch(x: Array) -> Array:
    """The matrices, with exactly one batch dimension."""
    return x.reshape(math.prod(x.shape[:-2]), *x.shape[-2:])


def nan_on_failure(function: Callable[..., Array], *batches: Array) -> Array:
    """Call a routine that fails as a whole, and give NaN for just the matrices at fault.

    Its result has the shape of its last argument.
    """
    try:
        return function(*batches)
    except np.linalg.LinAlgError:
        middle = len(batches[-1]) // 2
        if not middle:
            return np.full_like(batches[-1], np.nan)
    halves = (slice(middle), slice(middle, None))
    return np.concatenate(
        [nan_on_failure(function, *[x[half] for x in batches]) for half in halves]
    )


def substitute(triangle: Array, x: Array, lower: bool, unit_diagonal: bool = False) -> None:
    """Solve `triangle @ result = x` in place."""
    size, batch = triangle.shape[-1], x.shape[:-2]
    if not x.size:
        return
    triangle = np.broadcast_to(triangle, (*batch, size, size))
    if size * size * x.shape[-1] <= _BLAS_WORK:
        rows = _batch_last(x)
        _substitute_by_rows(_batch_last(triangle), rows, lower, unit_diagonal)
        x[...] = rows.transpose(2, 0, 1).reshape(x.shape)
        return
    from scipy.linalg import get_blas_funcs

    solve = get_blas_funcs("trsm", [x])
    for i in np.ndindex(batch):  # BLAS stores columns, so it gets the transposed system
        x[i] = solve(1, triangle[i].T, x[i].T, side=1, lower=not lower, diag=unit_diagonal).T


def _batch_last(x: Array) -> Array:
    """A copy in which NumPy's inner loop runs along the batch."""
    return flat_batch(x).transpose(1, 2, 0).copy()


def _substitute_by_rows(triangle: Array, x: Array, lower: bool, unit_diagonal: bool) -> None:
    """TensorFlow multiplies by reciprocals, which rounds differently from dividing."""
    if not lower:
        triangle, x = triangle[::-1, ::-1], x[::-1]
    reciprocals = unfused.divide(np.ones((), x.dtype), triangle.diagonal().T)
    for i in range(len(x)):
        if not unit_diagonal:
            x[i] = unfused.multiply(x[i], reciprocals[i])
        x[i + 1 :] -= unfused.multiply(triangle[i + 1 :, i, None], x[i])


def _on_finite(function: Callable[[Array], Any], x: Array) -> list[Array]:
    """NaN for a matrix that is not finite, on which the iteration might never end."""
    finite = np.asarray(np.isfinite(x).all((-2, -1)))
    if not finite.all():
        x = np.where(finite[..., None, None], x, np.eye(x.shape[-2], x.shape[-1], dtype=x.dtype))
    found = function(x)
    results = [*found] if isinstance(found, tuple) else [found]
    for result in results:
        result[~finite] = np.nan
    return results


def _no_vectors(dtype: np.dtype[Any]) -> Array:
    """What stands for an output that was not asked for."""
    return np.zeros((), dtype)


@plain_kernel("Cholesky", "BatchCholesky")
@widened
def cholesky(x: Array) -> Array:
    require_matrices(x, square=True)
    if not x.size:
        return x
    return np.tril(nan_on_failure(np.linalg.cholesky, flat_batch(x))).reshape(x.shape)


@plain_kernel("CholeskyGrad", "BatchCholeskyGrad")
@widened
def cholesky_grad(factor: Array, grad: Array) -> Any:
    require_matrices(factor, square=True)
    require(factor.shape == grad.shape, "the factor and its gradient must have one shape")
    if not grad.size:
        return grad
    upper = adjoint(np.tril(factor))
    middle = np.tril(upper @ np.tril(grad))
    result = (middle + adjoint(np.tril(middle, -1))) / 2
    substitute(upper, result, lower=False)
    substitute(upper, result.swapaxes(-1, -2), lower=False)
    return result


def _factor_columns(a: Array, order: Array, start: int, stop: int) -> None:
    """LU with partial pivoting of some columns, in place and for the whole batch at once."""
    if stop - start > 1:
        middle = (start + stop) // 2
        left, right = slice(start, middle), slice(middle, stop)
        _factor_columns(a, order, start, middle)
        substitute(a[:, left, left], a[:, left, right], lower=True, unit_diagonal=True)
        a[:, middle:, right] -= a[:, middle:, left] @ a[:, left, right]
        _factor_columns(a, order, middle, stop)
    else:
        batch, pivots = np.arange(len(a)), start + np.abs(a[:, start:, start]).argmax(1)
        for rows in (a, order):
            rows[batch, pivots], rows[:, start] = rows[:, start].copy(), rows[batch, pivots]
        require(a[:, start, start].all(), "the matrix is not invertible")
        a[:, stop:, start] /= a[:, start, start, None]


@kernel("Lu")
def lu(*, output_idx_type: DType) -> Kernel:
    def run(x: Array) -> tuple[Array, Array]:
        require_matrices(x, square=True)
        size = x.shape[-1]
        if not x.size:
            return x, np.zeros(x.shape[:-1], output_idx_type.numpy)
        # LAPACK is faster on large matrices, but picks other pivots among complex numbers.
        if size >= 64 and x.dtype.kind == "f" and np.isfinite(x).all():
            import scipy.linalg

            rows, lower, upper = scipy.linalg.lu(x, p_indices=True)
            require(upper.diagonal(0, -2, -1).all(), "the matrix is not invertible")
            return np.tril(lower, -1) + upper, rows.argsort().astype(output_idx_type.numpy)
        factors = flat_batch(x).copy()
        order = np.tile(np.arange(size, dtype=output_idx_type.numpy), (len(factors), 1))
        _factor_columns(factors, order, 0, size)
        return factors.reshape(x.shape), order.reshape(x.shape[:-1])

    return run


def _empty_basis(x: Array, axis: int, full: bool) -> Array:
    """An orthonormal basis along one axis of an empty tensor, which needs no factorization."""
    shape = (*x.shape[:-2], x.shape[axis], x.shape[axis] if full else min(x.shape[-2:]))
    basis = np.zeros(shape, x.dtype)
    if basis.size:
        basis[...] = np.eye(shape[-1])
    return basis


@kernel("Qr")
def qr(*, full_matrices: bool) -> Kernel:
    def run(x: Array) -> list[Array]:
        require_matrices(x)
        if not x.size:
            return [
                _empty_basis(x, -2, full_matrices),
                x if full_matrices else x[..., : x.shape[-1], :],
            ]
        factors = np.linalg.qr(widen(x), "complete" if full_matrices else "reduced")
        return [factor.astype(x.dtype, copy=False) for factor in factors]

    return run


@kernel("Svd", "BatchSvd")
def svd(*, compute_uv: bool, full_matrices: bool) -> Kernel:
    def run(x: Array) -> list[Array]:
        require_matrices(x)
        vectors = [_no_vectors(x.dtype), _no_vectors(x.dtype)]
        if not x.size:
            values = np.zeros((*x.shape[:-2], min(x.shape[-2:])))
            if compute_uv:
                vectors = [_empty_basis(x, axis, full_matrices) for axis in (-2, -1)]
        elif compute_uv:
            left, values, right = _on_finite(lambda a: np.linalg.svd(a, full_matrices), widen(x))
            vectors = [left, adjoint(right)]
        else:
            (values,) = _on_finite(np.linalg.svdvals, widen(x))
        return [result.astype(x.dtype, copy=False) for result in (values, *vectors)]

    return run


@kernel("Eig", "SelfAdjointEigV2", "BatchSelfAdjointEigV2")
def eig(*, op: str, compute_v: bool = True, Tout: DType | None = None) -> Kernel:
    def run(x: Array) -> list[Array]:
        require_matrices(x, square=True)
        dtype, wide = Tout.numpy if Tout else x.dtype, widen(x)
        if not x.size:
            found = [np.zeros(x.shape[:-1]), x]
        elif op == "Eig":
            found = _general_eig(wide)
        else:
            require(np.isfinite(np.tril(wide)).all(), "the matrix must be finite")
            found = [*np.linalg.eigh(wide)] if compute_v else [np.linalg.eigvalsh(wide)]
        vectors = found[1].astype(dtype, copy=False) if compute_v else _no_vectors(dtype)
        return [found[0].astype(dtype, copy=False), vectors]

    return run


def _general_eig(x: Array) -> list[Array]:
    """In order of magnitude, as the op's documentation has it."""
    values, vectors = np.linalg.eig(x)
    order = np.argsort(np.abs(values), kind="stable")
    return [
        np.take_along_axis(values, order, -1),
        np.take_along_axis(vectors, order[..., None, :], -1),
    ]


@plain_kernel("SelfAdjointEig", "BatchSelfAdjointEig")
def packed_eig(x: Array) -> Array:
    """A row of eigenvalues, then a row for each eigenvector."""
    values, vectors = eig(op="SelfAdjointEigV2")(x)
    return np.concatenate([values[..., None, :], vectors.swapaxes(-1, -2)], axis=-2)


@plain_kernel("MatrixDeterminant", "BatchMatrixDeterminant")
@widened
def determinant(x: Array) -> Any:
    require_matrices(x, square=True)
    return np.linalg.det(x)


@plain_kernel("LogMatrixDeterminant")
def log_determinant(x: Array) -> list[Array]:
    require_matrices(x, square=True)
    return [np.asarray(part, x.dtype) for part in np.linalg.slogdet(widen(x))]


_MATRIX_FUNCTIONS = {
    "MatrixExponential": "expm",
    "MatrixLogarithm": "logm",
    "MatrixSquareRoot": "sqrtm",
}


@kernel(*_MATRIX_FUNCTIONS)
def matrix_function(*, op: str) -> Kernel:
    def run(x: Array) -> Array:
        import scipy.linalg

        require_matrices(x, square=True)
        if not x.size:
            return x
        function = getattr(scipy.linalg, _MATRIX_FUNCTIONS[op])
        each = np.vectorize(function, otypes=[complex], signature="(n,n)->(n,n)")
        (result,) = _on_finite(each, x.astype(complex if x.dtype.kind == "c" else float))
        if x.dtype.kind != "c":  # a real matrix need not have a real root
            is_real = np.abs(result.imag).max((-2, -1)) <= 1e-6 * np.abs(result).max((-2, -1))
            result = np.where(is_real[..., None, None], result.real, np.nan)
        return result.astype(x.dtype)

    return run
