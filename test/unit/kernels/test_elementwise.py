import ml_dtypes
import numpy as np
import pytest
import scipy.special
from numpy import inf, nan

from ops import assert_tensor, run_op
from tfir.dialects.proto.dtypes import DType
from tfir.dialects.proto.errors import InvalidArgumentError, ResourceExhaustedError


@pytest.mark.parametrize(
    ("op", "inputs", "expected"),
    [
        ("Add", [["a", "b"], "c"], ["ac", "bc"]),
        ("AddN", [[1, 2], [3, 4], [5, 6]], [9, 12]),
        ("Div", [[7, -7], 2], [3, -3]),
        ("FloorDiv", [[7, -7], 2], [3, -4]),
        ("FloorDiv", [1.0, 0.1], 10.0),
        ("FloorMod", [[7, -7], -2], [-1, -1]),
        ("TruncateMod", [[7, -7], -2], [1, -1]),
        ("DivNoNan", [[1.0, inf, 1.0], [0.0, 0.0, 2.0]], [0.0, 0.0, 0.5]),
        ("MulNoNan", [nan, 0.0], 0.0),
        ("Xlogy", [[0.0, 2.0], [0.0, 1.0]], [0.0, 0.0]),
        ("Maximum", [[nan, 1.0], [0.0, nan]], [nan, nan]),
        ("Pow", [[-2.0, 0.5], 3.0], [-8.0, 0.125]),
        ("Round", [[0.5, 1.5, -2.5]], [0.0, 2.0, -2.0]),
        ("Rsqrt", [[4.0, 0.0]], [0.5, inf]),
        ("Sigmoid", [[-200.0, 0.0, 200.0]], [0.0, 0.5, 1.0]),
        ("SquaredDifference", [3 + 4j, 0j], 25 + 0j),
        ("LeftShift", [np.int8([1, 1]), np.int8([-1, 9])], np.int8([1, -128])),
        ("PopulationCount", [[-1, 5]], np.uint8([32, 2])),
        ("Select", [[True, False], [[1, 2], [3, 4]], [[5, 6], [7, 8]]], [[1, 2], [7, 8]]),
        ("SelectV2", [[True, False], [[1, 2], [3, 4]], 0], [[1, 0], [3, 0]]),
        ("ClipByValue", [[-1.0, nan, 5.0], 0.0, 1.0], [0.0, nan, 1.0]),
        ("ClipByValue", [0.5 + 2j, 0j, 1 + 1j], 0.5 + 1j),
        ("Complex", [[1.0], inf], [complex(1, inf)]),
        ("SqrtGrad", [[0.0, 2.0], [0.0, 1.0]], [0.0, 0.25]),
        ("TanhGrad", [0.5, 2.0], 1.5),
        ("Lgamma", [[0.0, 3.0, -inf]], [inf, 0.6931472, inf]),
        ("Digamma", [[0.0, 1.0, -1.0]], [-inf, -0.5772157, nan]),
        ("Igamma", [[1.0, 0.0], 1.0], [0.6321206, nan]),
        ("IgammaGradA", [2.0, [1.0, 5.0]], [-0.2761960, -0.0558598]),
        ("Polygamma", [[1.0, 1.5], 1.0], [1.6449341, nan]),
        ("Zeta", [[2.0, 3.0], -1.0], [inf, nan]),
        ("Betainc", [[0.0, 1.0, 1.0], [1.0, 0.0, 1.0], [0.0, 1.0, 0.25]], [1.0, 0.0, 0.25]),
    ],
)
def test_values(op, inputs, expected):
    assert_tensor(run_op(op, *inputs), expected)


@pytest.mark.parametrize(
    ("op", "inputs"),
    [
        ("AddV2", [[1, 2], [1, 2, 3]]),
        ("AddN", [[1, 2], [1]]),
        ("Div", [1, 0]),
        ("FloorMod", [1, 0]),
        ("Pow", [2, -1]),
        ("Select", [[True], [1, 2], [3, 4]]),
        ("ClipByValue", [[1.0, 2.0], [0.0], 1.0]),
    ],
)
def test_bad_arguments(op, inputs):
    with pytest.raises(InvalidArgumentError):
        run_op(op, *inputs)


def test_shapes_that_do_not_broadcast_can_be_unequal():
    assert_tensor(run_op("NotEqual", [1, 2], [1, 2, 3], incompatible_shape_error=False), True)


def test_cast_rounds_unless_told_to_truncate():
    x, half = np.float32(1.0009), DType.float16
    assert run_op("Cast", x, DstT=half) == np.float16(1.001)
    assert run_op("Cast", x, DstT=half, Truncate=True) == 1


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
@pytest.mark.parametrize("op", ["Erf", "Erfc", "Exp", "Rsqrt", "Sigmoid"])
def test_narrow_floats_keep_their_dtype(op, dtype):
    x = np.float32([0.25, 1, 2])
    assert_tensor(run_op(op, x.astype(dtype)), run_op(op, x).astype(dtype))


@pytest.mark.parametrize(("op", "rtol"), [("Erf", 5e-7), ("Erfc", 1e-5)])
def test_error_functions_are_accurate_everywhere(op, rtol):
    sizes = np.concatenate([np.linspace(0, 9, 40_000), np.logspace(-30, 38, 999), [inf, nan]])
    x = np.float32([sizes, -sizes])
    exact = getattr(scipy.special, op.lower())(x.astype(np.float64))
    assert_tensor(run_op(op, x), exact.astype(np.float32), rtol, atol=1e-37)


def test_zeta_refuses_an_endless_series():
    with pytest.raises(ResourceExhaustedError):
        run_op("Zeta", np.float64(2), np.float64(0.5 - 1e15))
