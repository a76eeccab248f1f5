"""Inverses and linear systems, dense and banded, over any batch dimensions."""

from typing import Any

import numpy as np

from tfir.dialects.proto.errors import InvalidArgumentError
from tfir.dialects.proto.tensors import Array
from tfir.runtime.kernels import numeric
from tfir.runtime.kernels.arguments import require
from tfir.runtime.kernels.decompositions import (
    flat_batch,
    nan_on_failure,
    require_matrices,
    substitute,
)
from tfir.runtime.kernels.numeric import widened
from tfir.runtime.kernels.registry import Kernel, kernel, plain_kernel


def require_system(matrix: Array, rhs: Array, equations: int, broadcast: bool = False) -> None:
    """`equations` is the axis of `matrix` that must match the rows of `rhs`."""
    require_matrices(matrix)
    require_matrices(rhs)
    batches_fit = broadcast or matrix.shape[:-2] == rhs.shape[:-2]
    if not batches_fit or matrix.shape[equations] != rhs.shape[-2]:
        raise InvalidArgumentError(
            f"a matrix of shape {list(matrix.shape)} does not fit right-hand sides "
            f"of shape {list(rhs.shape)}"
        )


def _lapack(name: str, x: Array) -> Any:
    from scipy.linalg import get_lapack_funcs

    return get_lapack_funcs(name, [x])


@kernel("MatrixInverse", "BatchMatrixInverse")
def inverse(*, adjoint: bool) -> Kernel:
    def run(x: Array) -> Array:
        require_matrices(x, square=True)
        return np.linalg.inv(numeric.adjoint(x) if adjoint else x) if x.size else x

    return widened(run)


@kernel("MatrixSolve", "BatchMatrixSolve")
def solve(*, adjoint: bool) -> Kernel:
    def run(matrix: Array, rhs: Array) -> Array:
        require_matrices(matrix, square=True)
        require_system(matrix, rhs, -2)
        if not rhs.size:
            return rhs
        return np.linalg.solve(numeric.adjoint(matrix) if adjoint else matrix, rhs)

    return widened(run)


@kernel("MatrixTriangularSolve", "BatchMatrixTriangularSolve")
def triangular_solve(*, lower: bool, adjoint: bool) -> Kernel:
    def run(matrix: Array, rhs: Array) -> Array:
        require_matrices(matrix, square=True)
        require_system(matrix, rhs, -2, broadcast=True)
        batch = np.broadcast_shapes(matrix.shape[:-2], rhs.shape[:-2])
        result = np.broadcast_to(rhs, batch + rhs.shape[-2:]).copy()
        substitute(numeric.adjoint(matrix) if adjoint else matrix, result, lower != adjoint)
        return result

    return widened(run)


@kernel("BandedTriangularSolve")
def banded_triangular_solve(*, lower: bool, adjoint: bool) -> Kernel:
    def solve_one(bands: Array, rhs: Array) -> Any:
        # Upside down, TensorFlow's bands are how LAPACK stores the transposed matrix.
        stored = bands[::-1].conj() if adjoint else bands[::-1]
        triangle, transpose = "U" if lower else "L", "N" if adjoint else "T"
        result, singular = _lapack("tbtrs", rhs)(stored, rhs, triangle, transpose)
        return np.full_like(rhs, np.nan) if singular else result

    def run(bands: Array, rhs: Array) -> Any:
        require_system(bands, rhs, -1, broadcast=True)
        require(bands.size and rhs.size, "the inputs must not be empty")
        return np.vectorize(solve_one, [rhs.dtype], signature="(k,n),(n,m)->(n,m)")(bands, rhs)

    return widened(run)


def _solve_tridiagonal(diagonals: Array, rhs: Array) -> Array:
    """The batch is solved as one long system, in which no matrix touches the next."""
    bands = diagonals.transpose(1, 0, 2).copy()
    bands[0, :, -1] = bands[2, :, 0] = 0
    above, main, below = bands.reshape(3, -1)
    columns = rhs.reshape(len(main), -1)
    if len(main) == 1:
        result, singular = columns / main, not main[0]
    else:
        *_, result, singular = _lapack("gtsv", rhs)(below[1:], main, above[:-1], columns)
    if singular or (len(rhs) > 1 and np.isnan(result).any()):  # a NaN spreads to the neighbours
        raise np.linalg.LinAlgError
    return np.asarray(result).reshape(rhs.shape)


@kernel("TridiagonalSolve")
def tridiagonal_solve(*, perturb_singular: bool) -> Kernel:
    """It always pivots. A singular matrix gives NaN, unless its diagonal may be shifted."""

    def run(diagonals: Array, rhs: Array) -> Array:
        require_system(diagonals, rhs, -1)
        require(diagonals.shape[-2] == 3, f"needs 3 diagonals, got {diagonals.shape[-2]}")
        if not rhs.size:
            return rhs
        bands, columns = flat_batch(diagonals), flat_batch(rhs)
        result = nan_on_failure(_solve_tridiagonal, bands, columns)
        if perturb_singular and (singular := np.isnan(result).any((1, 2))).any():
            bands = bands[singular]
            bands[:, 1] += np.finfo(rhs.dtype).eps * np.abs(bands).max((1, 2))[:, None]
            result[singular] = nan_on_failure(_solve_tridiagonal, bands, columns[singular])
        return result.reshape(rhs.shape)

    return run


@plain_kernel("TridiagonalMatMul")
def tridiagonal_mat_mul(above: Array, main: Array, below: Array, rhs: Array) -> Array:
    for diagonal in (above, main, below):
        require_system(diagonal, rhs, -1)
        require(diagonal.shape[-2] == 1, "each diagonal must be a single row")
    result = main.swapaxes(-1, -2) * rhs
    result[..., :-1, :] += above[..., 0, :-1, None] * rhs[..., 1:, :]
    result[..., 1:, :] += below[..., 0, 1:, None] * rhs[..., :-1, :]
    return np.asarray(result)


@plain_kernel("Cross")
def cross(a: Array, b: Array) -> Any:
    require(a.shape == b.shape and a.shape[-1:] == (3,), "needs two equal batches of 3-vectors")
    return np.cross(a, b)
