"""The paths that only large inputs take, against plain NumPy or the path for small ones."""

import numpy as np
import pytest

import tfir
from ops import assert_tensor, run_op

HALVES = [tfir.float16.numpy, tfir.bfloat16.numpy]


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.mark.parametrize("dtype", HALVES, ids=str)
@pytest.mark.parametrize("op_type", ["Erf", "Exp", "IsNan", "Relu", "Sigmoid", "Softplus", "Tanh"])
def test_a_table_of_halves_gives_what_the_function_does(op_type, dtype):
    x = np.arange(1 << 16, dtype=np.uint16).view(dtype).reshape(4, -1)
    by_rows = np.stack([run_op(op_type, row) for row in x])
    assert run_op(op_type, x.T).T.tobytes() == by_rows.tobytes()


@pytest.mark.parametrize("dtype", HALVES, ids=str)
def test_halves_are_ordered_and_widened_exactly(random, dtype):
    x, y = random.standard_normal((2, 1 << 16)).astype(dtype)
    assert_tensor(run_op("Less", x, y), x < y)
    assert_tensor(run_op("Maximum", x, y), np.maximum(x, y), rtol=0)
    assert_tensor(run_op("Cast", x, DstT=tfir.float32), x.astype(np.float32), rtol=0)


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.int64, np.uint8])
@pytest.mark.parametrize(("shape", "k"), [((3, 9001), 7), ((20_000,), 1), ((2, 2, 5001), 60)])
def test_top_k_of_long_rows_prefers_the_first_of_equals(random, shape, k, dtype):
    x = random.binomial(60, 0.5, shape).astype(dtype)
    order = np.argsort(-x.astype(float), kind="stable")[..., :k]
    values, indices = run_op("TopKV2", x, k)
    assert_tensor(indices, order.astype(np.int32))
    assert_tensor(values, np.take_along_axis(x, order, -1))


@pytest.mark.parametrize(("length", "width"), [(3000, 40), (50, 3000), (20_000, 1)])
def test_segments_of_uneven_lengths(random, length, width):
    data = random.integers(1, 9, (length, width)).astype(np.float32)
    ids = np.sort((random.random(length) ** 4 * length / 2).astype(np.int32))
    picks = random.permutation(length)
    for op_type, ufunc, rows, inputs in (
        ("SegmentSum", np.add, data, [data, ids]),
        ("SegmentMax", np.maximum, data, [data, ids]),
        ("SparseSegmentSum", np.add, data[picks], [data, picks, ids]),
    ):
        expected = np.zeros((ids[-1] + 1, width), np.float32)
        ufunc.at(expected, ids, rows)
        assert_tensor(run_op(op_type, *inputs), expected)


@pytest.mark.parametrize("keep", [False, True])
@pytest.mark.parametrize("axes", [(0, 2), (3, 1, 0)])
def test_a_sum_over_axes_that_are_apart(random, axes, keep):
    x = random.integers(0, 9, (9, 40, 7, 5))
    assert_tensor(run_op("Sum", x, axes, keep_dims=keep), x.sum(axes, keepdims=keep))


def test_searches_in_wide_rows(random):
    rows, values = np.sort(random.integers(0, 50, (3, 70))), random.integers(0, 50, (3, 90))
    expected = (rows[:, None] <= values[..., None]).sum(-1, np.int32)
    assert_tensor(run_op("UpperBound", rows, values), expected)


@pytest.mark.parametrize("adjoint", [False, True])
@pytest.mark.parametrize("lower", [False, True])
def test_a_triangular_system_for_blas(random, lower, adjoint):
    matrix = (random.random((2, 40, 40)) + 1j * random.random((2, 40, 40))) / 40 + np.eye(40)
    rhs = random.random((3, 1, 40, 5)).astype(complex)
    triangle = np.tril(matrix) if lower else np.triu(matrix)
    expected = np.linalg.solve(triangle.conj().mT if adjoint else triangle, rhs)
    result = run_op("MatrixTriangularSolve", matrix, rhs, lower=lower, adjoint=adjoint)
    assert_tensor(result, expected)
