"""float16 and bfloat16: exact casts, and arithmetic in float32."""

import numpy as np
import pytest

import tfir
from native import run_native

pytestmark = pytest.mark.parametrize("dtype", [tfir.float16, tfir.bfloat16], ids=str)


def native_cast(x, dtype):
    graph = tfir.Graph()
    feed = graph.placeholder(x.dtype)
    return run_native(graph, [graph.op("Cast", feed, DstT=dtype)], {feed: x})[0]


def assert_same_bits(result, expected):
    assert result.dtype == expected.dtype
    is_number = ~np.isnan(expected)
    np.testing.assert_array_equal(~np.isnan(result), is_number)
    assert result[is_number].tobytes() == expected[is_number].tobytes()


@np.errstate(all="ignore")
def test_casts_are_exact(dtype):
    every = np.arange(1 << 16).astype(np.uint16).view(dtype.numpy)
    wide = every.astype(np.float32)
    assert_same_bits(native_cast(every, tfir.float32), wide)
    ties = wide[:-1] / 2 + wide[1:] / 2
    spread = np.arange(0, 1 << 32, 40_009, dtype=np.uint32).view(np.float32)
    near = [np.nextafter(ties, np.float32(side)) for side in (-np.inf, np.inf)]
    x = np.concatenate([wide, ties, *near, spread, np.float32([65519, 65520])])
    assert_same_bits(native_cast(x, dtype), x.astype(dtype.numpy))


def test_a_network_agrees_with_numpy(dtype):
    numbers, graph = np.random.default_rng(0), tfir.Graph()

    def halves(*shape):
        return numbers.standard_normal(shape).astype(dtype.numpy)

    feed, window = graph.placeholder(dtype), {"strides": [1, 2, 2, 1], "padding": "SAME"}
    x = graph.op("Relu", graph.op("Conv2D", feed, halves(3, 3, 5, 19), **window) + halves(19))
    pooled = graph.op("MaxPool", x, ksize=[1, 2, 2, 1], **window)
    rows = graph.op("Pad", graph.op("Mean", pooled, [1, 2]), [[0, 0], [1, 0]])
    scores = graph.op("Tanh", rows @ halves(20, 7) / 64)
    chosen = graph.op("SelectV2", scores > 0, scores, np.array(-1.5, dtype.numpy))
    fetches = [x, pooled, rows, graph.op("Softmax", scores), chosen, *graph.op("TopKV2", feed, 2)]
    fetches.append(graph.op("FusedBatchNormV3", feed, *[np.ones(5, "f")] * 4, is_training=False)[0])
    feeds = {feed: halves(2, 9, 11, 5)}
    expected = tfir.Session(graph, jit="never").run(fetches, feeds)
    for result, wanted in zip(run_native(graph, fetches, feeds), expected, strict=True):
        assert result.dtype == wanted.dtype
        np.testing.assert_allclose(result.astype(float), wanted.astype(float), 2**-7)


def test_a_mean_does_not_overflow_on_the_way(dtype):
    graph = tfir.Graph()
    feed = graph.placeholder(dtype)
    x = np.full(4096, 512, dtype.numpy)
    assert run_native(graph, [graph.op("Mean", feed, 0)], {feed: x})[0] == 512
