"""Accuracy, and the values at which fast code tends to go wrong."""

import numpy as np
import pytest
from scipy import special

import tfir
from native import check, compiled, run_native

TINY = np.finfo(np.float32).tiny
SPECIAL = np.float32(
    [0.0, -0.0, np.inf, -np.inf, np.nan, 1, -1, 1e-30, -1e-30, 3e38, -3e38, 0.5, 88.7, 88.8]
)
EXACT = {
    "Exp": (np.exp, 2),
    "Expm1": (np.expm1, 3),
    "Log": (np.log, 3),
    "Log1p": (np.log1p, 4),
    "Tanh": (np.tanh, 4),
    "Sigmoid": (special.expit, 4),
    "Erf": (special.erf, 3),
    "Erfc": (special.erfc, 6),
    "Atan": (np.arctan, 3),
    "Sin": (np.sin, 3),
    "Cos": (np.cos, 3),
}


@pytest.mark.parametrize("op", EXACT)
def test_functions_are_within_a_few_ulp(op):
    every_binade = np.arange(0, 1 << 32, 40_009, dtype=np.uint32).view(np.float32)
    x = np.concatenate([SPECIAL, every_binade, np.linspace(-90, 90, 99_991, dtype=np.float32)])
    if op in ("Sin", "Cos"):
        near_zeros = np.float32(np.arange(1, 600_000, 7) * np.pi / 2)
        x = np.concatenate([x[np.abs(x) < 1 << 20], near_zeros])
    assert_within_ulps(op, *EXACT[op], x)


@pytest.mark.parametrize(("op", "reference"), [("Pow", np.power), ("Atan2", np.arctan2)])
def test_functions_of_two_numbers_are_within_a_few_ulp(op, reference):
    numbers = np.random.default_rng(0)
    wide = numbers.integers(1 << 32, size=150, dtype=np.uint32).view(np.float32)
    near_one = 1 + numbers.standard_normal(50) * 1e-4
    values = np.float32(
        [*SPECIAL, *wide, *near_one, *numbers.uniform(-9, 9, 99), *range(-5, 6), 7e5]
    )
    assert_within_ulps(op, reference, 4, *np.meshgrid(values, values))


@pytest.mark.parametrize("op", ["Sin", "Cos", "Tanh", "Sigmoid", "Erf"])
def test_bounded_functions_stay_within_their_bounds(op):
    x = np.linspace(-30, 30, 1_000_001, dtype=np.float32)
    (result,) = check(lambda graph, x: graph.op(op, x), x)
    assert np.abs(result).max() == 1


@pytest.mark.parametrize("exponent", [-3.5, -3, -2, -1.5, -1, -0.5, 1.5, 2.5])
def test_powers_that_are_products_and_roots(exponent):
    x = np.float32([*SPECIAL, -2, *np.geomspace(1e-9, 1e9, 1000)])
    (result,) = check(lambda graph, x: x**exponent, x)
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(result, np.float32(np.float64(x) ** exponent), 4e-7, TINY)


def test_huge_angles_are_left_to_numpy():
    graph = tfir.Graph()
    feed = graph.placeholder(tfir.float32)
    y, x = graph.op("Sin", feed), np.float32([1, 3e38, np.inf, np.nan])
    assert compiled(graph, [y], {feed: x})(x) is None
    result = tfir.Session(graph, jit="always").run(y, {feed: x})
    np.testing.assert_allclose(result, [np.sin(1), np.sin(float(x[1])), np.nan, np.nan], 1e-6)


def assert_within_ulps(op, reference, ulps, *inputs):
    graph = tfir.Graph()
    feeds = {graph.placeholder(tfir.float32): x for x in inputs}
    (result,) = run_native(graph, [graph.op(op, *feeds)], feeds)
    with np.errstate(all="ignore"):
        exact = reference(*(x.astype(np.float64) for x in inputs))
        rounded = exact.astype(np.float32)
        is_normal = np.isfinite(rounded) & (np.abs(exact) > 1.01 * TINY)
        assert (np.abs(result - exact) / np.spacing(np.abs(rounded)))[is_normal].max() <= ulps
    np.testing.assert_allclose(result[~is_normal], rounded[~is_normal], 0, 1.01 * TINY)
    numbers = ~np.isnan(rounded)
    np.testing.assert_array_equal(np.signbit(result[numbers]), np.signbit(rounded[numbers]))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_infinities_and_nan_in_elementwise_ops(dtype):
    binary = ["Maximum", "Minimum", "DivNoNan", "MulNoNan", "FloorMod", "Pow", "Less", "NotEqual"]
    binary += ["Atan2"]
    unary = [
        "Relu",
        "Relu6",
        "LeakyRelu",
        "Elu",
        "Selu",
        "Softplus",
        "Sign",
        "Round",
        "IsFinite",
        "Rsqrt",
        "Atan",
    ]
    values = SPECIAL.astype(dtype)

    def build(graph, x, y):
        return (
            [graph.op(op, x, y) for op in binary]
            + [graph.op(op, y) for op in unary]
            + [y**0.5, y**3]
        )

    graph = tfir.Graph()
    feeds = {graph.placeholder(dtype): values[:, None].copy(), graph.placeholder(dtype): values}
    fetches = build(graph, *feeds)
    expected = tfir.Session(graph, jit="never").run(fetches, feeds)
    for fetch, result, wanted in zip(
        fetches, run_native(graph, fetches, feeds), expected, strict=True
    ):
        np.testing.assert_allclose(result, wanted, 1e-6, TINY, err_msg=fetch.name, strict=True)


@pytest.mark.parametrize("dtype", [np.int8, np.int32, np.int64, np.uint8])
def test_integer_division_rounds_as_tensorflow_does(dtype):
    limits = np.iinfo(dtype)
    a = np.array([limits.min + 1, -7, -1, 0, 6, 7, limits.max]).astype(dtype)[:, None].copy()
    b = np.array([-3, -1, 1, 2, 7]).astype(dtype)
    quotient, rest = check(lambda g, x, y: [g.op("FloorDiv", x, y), g.op("FloorMod", x, y)], a, b)
    np.testing.assert_array_equal([quotient, rest], np.divmod(a, b))


def test_casts_of_floats_out_of_range_are_defined():
    (result,) = check(lambda g, x: g.op("Cast", x, DstT=tfir.int32), np.float32([1.9, -1.9, 7e8]))
    assert result.tolist() == [1, -1, 700_000_000]
    graph = tfir.Graph()
    x = graph.placeholder(tfir.float32)
    (result,) = run_native(
        graph, [graph.op("Cast", x, DstT=tfir.int32)], {x: np.float32([np.nan, 1e20])}
    )
    assert result.tolist() == [-(2**31)] * 2


def test_max_keeps_nan_and_max_pool_passes_over_it():
    x = np.arange(2 * 2 * 40, dtype=np.float32).reshape(1, 2, 2, 40)
    x[0, 0, 1, 17] = np.nan
    window = {"ksize": [1, 2, 2, 1], "strides": [1, 1, 1, 1], "padding": "VALID"}
    rows, pooled = check(lambda g, x: [g.op("Max", x, 3), g.op("MaxPool", x, **window)], x)
    assert np.isnan(rows).tolist() == [[[False, True], [False, False]]]
    assert pooled[0, 0, 0, 17] == 137


def test_long_sums_stay_accurate():
    x = np.full((1 << 20, 4), 0.1, np.float32)
    graph = tfir.Graph()
    feed = graph.placeholder(tfir.float32)
    columns, total = run_native(
        graph, [graph.op("Mean", feed, 0), graph.op("Mean", feed, [0, 1])], {feed: x}
    )
    np.testing.assert_allclose([*columns, total], 0.1, 2e-5)


@pytest.mark.parametrize(
    ("taps", "side"),
    [
        ((3, 3), 28),
        ((3, 3), 13),
        ((4, 4), 17),
        ((5, 5), 18),
        ((1, 3), 23),
        ((4, 1), 19),
        ((1, 5), 31),
    ],
)
def test_winograd_is_accurate_and_leaves_infinities_to_a_direct_sum(taps, side):
    numbers = np.random.default_rng(0)
    x = numbers.standard_normal((2, side, side + 3, 96), np.float32)
    filters = numbers.standard_normal((*taps, 96, 128), np.float32)

    def build(graph, image):
        return graph.op("Conv2D", image, filters, strides=[1] * 4, padding="SAME")

    check(build, x, tolerance=1e-5)
    graph = tfir.Graph()
    feed = graph.placeholder(tfir.float32)
    y = build(graph, feed)
    x[0, 5, 5, 0] = np.inf
    assert compiled(graph, [y], {feed: x})(x) is None
    result = tfir.Session(graph, jit="always").run(y, {feed: x})
    assert np.isinf(result).sum() == taps[0] * taps[1] * 128
    assert not np.isnan(result).any()


def test_a_small_product_of_doubles_rounds_each_term():
    """A fused multiply-add would leave the rounding error of the first term, not 0."""
    a, b = np.float64([[0.1, -0.1], [0.3, -0.3]]), np.float64([[0.7, 1.1], [0.7, 1.1]])
    (result,) = check(lambda graph, a, b: graph.op("MatMul", a, b), a, b)
    np.testing.assert_array_equal(result, np.zeros((2, 2)))
