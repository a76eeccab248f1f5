"""Fourier transforms, and the complex numbers around them."""

import numpy as np
import pytest

import tfir
from native import assert_like_numpy, check, compiled, function, graph_with, run_native
from tfir.dialects import attr_value

NUMBERS = np.random.default_rng(0)
SIZES = [2, 7, 80, 96, 100, 255, 400, 512, 2 * 89, 4096]


def signal(*shape):
    return NUMBERS.standard_normal(shape, np.float32)


def parts(graph, z):
    return [graph.op("Real", z), graph.op("Imag", z)]


@pytest.mark.parametrize("size", SIZES)
def test_real_transforms(size):
    def build(g, x, real, imaginary):
        inverse = g.op("IRFFT", g.op("Complex", real, imaginary), [size])
        return [*parts(g, g.op("RFFT", x, [size])), inverse]

    check(build, signal(3, size + 1), *signal(2, 2, size // 2 + 2), tolerance=1e-6)


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("op", ["FFT", "IFFT"])
def test_complex_transforms(op, size):
    check(lambda g, *z: parts(g, g.op(op, g.op("Complex", *z))), *signal(2, size), tolerance=1e-6)


def test_arithmetic_and_movement():
    def build(g, a, b):
        z = g.op("Complex", a, b)
        z = g.op("Conj", z) * z[::-1] - np.complex64([1 + 2j, 3j, 0])
        z *= g.op("Cast", a, DstT=tfir.complex64)
        z = g.op("Pad", g.op("ConcatV2", [z, -z], 0), [[0, 1], [1, 0]])
        z = g.op("Sum", g.op("Reshape", z, g.op("Shape", z)[::-1]), 0)
        return [*parts(g, z), g.op("ComplexAbs", z)]

    check(build, *signal(2, 5, 3))


def test_magnitudes_do_not_overflow():
    values = np.float32([0, 3e38, 1e-30, -4, np.inf, np.nan])
    (sizes,) = check(
        lambda g, *z: g.op("ComplexAbs", g.op("Complex", *z)), *np.meshgrid(values, values)
    )
    with np.errstate(over="ignore"):
        np.testing.assert_allclose(sizes, np.hypot(values, values[:, None]), 1e-6)


def test_infinities_are_left_to_numpy():
    graph = tfir.Graph()
    feed, x = graph.placeholder(tfir.float32), signal(128)
    call = compiled(graph, parts(graph, graph.op("RFFT", feed, [128])), {feed: x})
    assert call(x) is not None
    x[5] = np.inf
    assert call(x) is None


def test_a_loop_carries_complex_numbers():
    types = tfir.int32, tfir.complex64
    graph = graph_with(
        function("body", lambda g, n, z: [n + 1, z * z + np.complex64(0.25j)], *types),
        function("cond", lambda g, n, z: [n < 4], *types),
    )
    x = graph.placeholder(tfir.float32)
    callees = {name: attr_value.function(name) for name in ("cond", "body")}
    _, z = graph.op("While", [graph.constant(0), graph.op("Complex", x, x * x)], **callees)
    case = graph, parts(graph, z), {x: signal(9) / 3}
    assert_like_numpy(*case, run_native(*case))


def test_a_spectrum_can_be_fetched():
    graph = tfir.Graph()
    feed, x = graph.placeholder(tfir.float32), signal(2, 128)
    result = tfir.Session(graph, jit="always").run(graph.op("RFFT", feed * 2, [128]), {feed: x})
    np.testing.assert_allclose(result, np.fft.rfft(2 * x), 1e-4, 1e-4)


def test_a_spectrum_in_a_tensor_array():
    graph = tfir.Graph()
    feed, x = graph.placeholder(tfir.float32), signal(16)
    handle, flow = graph.op("TensorArrayV3", 1, dtype=tfir.complex64)
    flow = graph.op("TensorArrayWriteV3", handle, 0, graph.op("RFFT", feed, [16]), flow)
    sizes = graph.op(
        "ComplexAbs", graph.op("TensorArrayReadV3", handle, 0, flow, dtype=tfir.complex64)
    )
    result = tfir.Session(graph, jit="always").run(sizes, {feed: x})
    np.testing.assert_allclose(result, np.abs(np.fft.rfft(x)), 1e-5, 1e-5)
