import numpy as np
import pytest

import tfir
from ops import assert_tensor, run_op
from tfir.dialects.proto.errors import InvalidArgumentError

X = np.float32([-2, -0.3, 0.26, 0.9, 3])


def test_fake_quantization_moves_the_range_to_include_zero():
    result = run_op("FakeQuantWithMinMaxVars", X, -1.0, 1.0, num_bits=3)
    assert_tensor(result, np.float32([-6, -2, 2, 6, 8]) / 7)


def test_a_range_that_is_not_set_gives_zeros():
    assert_tensor(run_op("FakeQuantWithMinMaxVars", X, 0.0, 0.0), np.zeros_like(X))


def test_the_gradient_outside_the_range_goes_to_its_ends():
    inside, low, high = run_op("FakeQuantWithMinMaxVarsGradient", X, X, -1.0, 1.0)
    assert_tensor(inside, [0, -0.3, 0.26, 0.9, 0])
    assert (low, high) == (-2, 3)


def test_quantize_and_dequantize():
    result = run_op("QuantizeAndDequantizeV2", X, -1.0, 1.0, num_bits=3, range_given=True)
    assert_tensor(result, np.float32([-4, -1, 1, 3, 3]) / 3)


@pytest.mark.parametrize(
    ("mode", "integers", "floats"),
    [
        ("MIN_COMBINED", [-128, -69, -21, 34, 127], [-1, -0.3058823, 0.2588235, 0.9058824, 2]),
        ("MIN_FIRST", [-128, -69, -21, 34, 127], [-1, -0.3058823, 0.2588236, 0.9058824, 2]),
        ("SCALED", [-127, -19, 17, 57, 127], [-2, -0.2992126, 0.2677165, 0.8976378, 2]),
    ],
)
def test_round_trip_through_integers(mode, integers, floats):
    graph = tfir.Graph()
    quantized = graph.op("QuantizeV2", X, -1.0, 2.0, T=tfir.qint8, mode=mode)
    results = tfir.Session(graph).run([quantized[0], graph.op("Dequantize", *quantized, mode=mode)])
    assert_tensor(results[0], np.int8(integers))
    assert_tensor(results[1], floats)


def test_a_range_is_needed_for_each_channel():
    with pytest.raises(InvalidArgumentError, match="shape"):
        run_op("FakeQuantWithMinMaxVarsPerChannel", X, [0.0], [1.0])


def test_the_forms_of_fake_quantization_break_a_tie_differently():
    x = np.float32([0.45882347])
    assert_tensor(run_op("FakeQuantWithMinMaxVars", x, -1.0, 1.0), [0.454902])
    assert_tensor(run_op("FakeQuantWithMinMaxArgs", x, min=-1.0, max=1.0), [0.46274513])


def test_fake_quantization_of_many_blocks():
    rows = np.tile(X, (20_000, 1))
    bounds = np.float32([-1, -2, 0, -1, 0]), np.float32([1, 2, 3, 0.5, 0])
    one_row = run_op("FakeQuantWithMinMaxVarsPerChannel", X, *bounds)
    result = run_op("FakeQuantWithMinMaxVarsPerChannel", rows, *bounds)
    assert_tensor(result, np.broadcast_to(one_row, rows.shape))
