"""The numbers that folding into weights gives, and the limits of folding."""

import numpy as np
import pytest

import tfir

RANDOM = np.random.default_rng(0)


def floats(*shape):
    return RANDOM.uniform(0.5, 1.5, shape).astype(np.float32)


def op_types(graph):
    return [each.type for each in graph.get_operations() if each.type != "Const"]


@pytest.mark.parametrize("op", ["Conv2D", "DepthwiseConv2dNative"])
@pytest.mark.parametrize("layout", ["NHWC", "NCHW"])
@pytest.mark.parametrize("pad", [[1, 1], [0, 2]])
def test_padding_and_batch_norm_fold_into_convolution(op, layout, pad):
    shape, paddings = [2, 5, 5, 3], [[0, 0], pad, pad, [0, 0]]
    if layout == "NCHW":
        shape, paddings = [2, 3, 5, 5], [[0, 0], [0, 0], pad, pad]
    channels = 2 if op == "Conv2D" else 6
    graph = tfir.Graph()
    y = graph.op("Pad", graph.placeholder(tfir.float32, shape, name="x"), paddings)
    y = graph.op(op, y, floats(3, 3, 3, 2), strides=[1] * 4, padding="VALID", data_format=layout)
    y = graph.op("BiasAdd", y, floats(channels), data_format=layout)
    y, *_ = graph.op(
        "FusedBatchNormV3", y, *floats(4, channels), is_training=False, data_format=layout
    )
    graph.op("Sub", np.float32(3), y, name="y")
    folded = graph.transform("optimize", fetches=["y:0"])
    assert op_types(folded) == ["Placeholder", op, "BiasAdd"]
    feeds = {"x:0": floats(*shape)}
    found, expected = (tfir.Session(each).run("y:0", feeds) for each in (folded, graph))
    np.testing.assert_allclose(found, expected, rtol=1e-5, atol=1e-5)


def test_shared_large_weights_are_not_copied():
    graph = tfir.Graph()
    weights = graph.constant(floats(200, 200))
    for name in "ab":
        x = graph.placeholder(tfir.float32)
        graph.op("Mul", graph.op("MatMul", x, weights), floats(200), name=name)
    assert op_types(graph.transform("fold-scales")).count("Mul") == 2


def test_repeated_doubling_stops_at_the_cap():
    graph = tfir.Graph()
    x = graph.constant(floats(4))
    for _ in range(60):
        x = graph.op("ConcatV2", [x, x], 0)
    assert len(graph.transform("optimize").to_bytes()) < 200_000


def test_a_file_is_never_read_at_compile_time(tmp_path):
    (tmp_path / "text").write_text("contents")
    graph = tfir.Graph()
    graph.op("ReadFile", str(tmp_path / "text"))
    assert op_types(graph.transform("optimize")) == ["ReadFile"]
