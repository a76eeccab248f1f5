"""Products, factorizations and linear systems."""

import numpy as np
import pytest
from numpy import inf, nan

from ops import assert_tensor, run_op
from tfir.dialects.proto.errors import InvalidArgumentError

SINGULAR = [[1.0, 2.0], [2.0, 4.0]]


def random(*shape, dtype=np.float64):
    real, imaginary = np.random.default_rng(shape).standard_normal((2, *shape))
    return real + 1j * imaginary if dtype is complex else real


def assert_close(actual, expected):
    assert_tensor(actual, expected, rtol=1e-8, atol=1e-10)


@pytest.mark.parametrize(
    ("equation", "shapes"),
    [
        ("aecd,abcd->acbe", [(2, 3, 4, 5), (2, 6, 4, 5)]),
        ("...ij,...jk->...ik", [(5, 1, 2, 3), (4, 3, 4)]),
        ("iij,jkk->ik", [(2, 2, 3), (3, 4, 4)]),
        ("ab,c->ca", [(2, 3), (4,)]),
        ("ab,bc->ac", [(2, 0), (0, 3)]),
        ("ii->", [(3, 3)]),
    ],
)
def test_einsum(equation, shapes):
    inputs = [random(*shape) for shape in shapes]
    assert_close(run_op("Einsum", *inputs, equation=equation), np.einsum(equation, *inputs))


def test_einsum_can_make_a_diagonal():
    assert_tensor(run_op("Einsum", [1, 2], equation="i->ii"), [[1, 0], [0, 2]])


@pytest.mark.parametrize("limit", [2**20, 2**31])
def test_integer_products_wrap_around(limit):
    a = np.random.default_rng(0).integers(-limit, limit, (40, 40), np.int32)
    assert_tensor(run_op("MatMul", a, a, transpose_b=True), a @ a.T)


def test_batch_product_conjugates_and_broadcasts():
    a, b = random(2, 3, 4, dtype=complex), random(3, 5, dtype=complex)
    assert_close(run_op("BatchMatMulV2", a, b, adj_x=True), a.mT.conj() @ b)


def test_fused_product():
    inputs = [[1.0, 2.0]], [[1.0, -1.0], [1.0, -1.0]], [0.5, 0.5]
    assert_tensor(run_op("_FusedMatMul", *inputs, fused_ops=["BiasAdd", "Relu"]), [[3.5, 0.0]])


@pytest.mark.parametrize(("size", "dtype"), [(1, float), (7, complex), (7, float), (64, float)])
def test_lu(size, dtype):
    a = random(2, size, size, dtype=dtype)
    factors, order = run_op("Lu", a)
    lower = np.tril(factors, -1) + np.eye(size)
    assert np.abs(lower).max() <= 1
    assert_close(lower @ np.triu(factors), np.take_along_axis(a, order[..., None], 1))


def test_svd_gives_v_rather_than_its_adjoint():
    a = random(2, 4, 3, dtype=complex)
    s, u, v = run_op("Svd", a)
    assert_close(u * s[:, None] @ v.mT.conj(), a)


def test_one_bad_matrix_does_not_spoil_its_batch():
    factors = run_op("Cholesky", [[[4.0, 0.0], [2.0, 2.0]], [[1.0, 2.0], [2.0, 1.0]]])
    assert_tensor(factors, [[[2.0, 0.0], [1.0, 1.0]], [[nan, 0.0], [nan, nan]]])
    assert_tensor(run_op("Svd", [[[inf]], [[-2.0]]], compute_uv=False)[0], [[nan], [2.0]])
    diagonals = [[[1.0, 0.0], [first, 1.0], [0.0, 1.0]] for first in (1.0, 2.0)]
    solved = run_op("TridiagonalSolve", diagonals, [[[3.0], [2.0]]] * 2)
    assert_tensor(solved, [[[nan], [nan]], [[1.0], [1.0]]])


@pytest.mark.parametrize("lower", [False, True])
@pytest.mark.parametrize("adjoint", [False, True])
def test_triangular_solves(lower, adjoint):
    a, b = random(5, 5, dtype=complex), random(2, 5, 3, dtype=complex)
    a = np.triu(np.tril(a), -1) if lower else np.tril(np.triu(a), 1)
    expected = np.linalg.solve(a.T.conj() if adjoint else a, b)
    assert_close(run_op("MatrixTriangularSolve", a, b, lower=lower, adjoint=adjoint), expected)
    below, above = np.append(0, a.diagonal(-1)), np.append(a.diagonal(1), 0)
    bands = np.array([a.diagonal(), below] if lower else [above, a.diagonal()])
    assert_close(run_op("BandedTriangularSolve", bands, b, lower=lower, adjoint=adjoint), expected)


@pytest.mark.parametrize("shape", [(5, 3), (3, 5)])
@pytest.mark.parametrize("fast", [False, True])
def test_least_squares(shape, fast):
    a, b = random(*shape), random(shape[0], 2)
    assert_close(run_op("MatrixSolveLs", a, b, np.float64(0), fast=fast), np.linalg.lstsq(a, b)[0])


@pytest.mark.parametrize("shape", [(0, 2**30, 2**30), (2**40, 0, 0)])
@pytest.mark.parametrize("op", ["Cholesky", "Lu", "MatrixInverse", "Qr", "SelfAdjointEigV2", "Svd"])
def test_empty_tensors_cost_nothing_however_long_their_other_dimensions(op, shape):
    results = run_op(op, np.zeros(shape, np.float32))
    assert (results[0] if isinstance(results, list) else results).size == 0


@pytest.mark.parametrize(
    ("op", "inputs", "attrs"),
    [
        ("MatMul", [[[1.0, 2.0]], [[1.0, 2.0]]], {}),
        ("MatMul", [[1.0], [1.0]], {}),
        ("Einsum", [[1.0], [1.0, 2.0]], {"equation": "i,i->"}),
        ("Cholesky", [[[1.0, 2.0]]], {}),
        ("Lu", [SINGULAR], {}),
        ("MatrixInverse", [SINGULAR], {}),
        ("MatrixSolve", [SINGULAR, SINGULAR], {}),
    ],
)
def test_bad_arguments(op, inputs, attrs):
    with pytest.raises(InvalidArgumentError):
        run_op(op, *inputs, **attrs)
