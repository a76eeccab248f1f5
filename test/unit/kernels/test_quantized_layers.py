"""The ops of eight-bit graphs. The expected integers and ranges are TensorFlow's."""

import numpy as np
import pytest

import tfir
from op_cases import case, cases
from ops import assert_tensor
from tfir.errors import InvalidArgumentError, UnimplementedError

A, B = np.uint8([[0, 100], [200, 255]]), np.uint8([[7, 50], [128, 250]])
IMAGE, WORDS = A.reshape(1, 2, 2, 1), np.int32([-90000, 0, 5000, 2000000])
RANGES = [-1.0, 2.0, -3.0, 1.0]
SAME = {"strides": [1, 1, 1, 1], "padding": "SAME"}
TO_BYTES, TO_WORDS = {"out_type": tfir.quint8}, {"out_type": tfir.qint32}


def words(values, limit):
    return np.int32(values), -limit, limit


def run(op_type, inputs, attrs):
    graph = tfir.Graph()

    def tensor(x):
        if isinstance(x, tuple):
            return [*map(tensor, x)]
        return graph.constant(x, f"q{x.dtype}") if isinstance(x, np.ndarray) else x

    return tfir.Session(graph).run(graph.op(op_type, *map(tensor, inputs), **attrs))


@cases(
    case("QuantizedMul", [A, B, *RANGES], words([[15640, -2115], [-7245, 10030]], 396306.12)),
    case("QuantizedMatMul", [A, B, *RANGES], words([[14695, 12870], [-31870, -6185]], 396306.12)),
    case(
        "QuantizedConv2D",
        [IMAGE, B.reshape(2, 2, 1, 1), *RANGES],
        words([[[[16310], [-13470]], [[-45130], [-31280]]]], 396306.12),
        **SAME,
    ),
    case("QuantizedAdd", [A, B, *RANGES], words([[-169790, -88892], [16016, 127978]], 49152.0)),
    case(
        "QuantizedAdd",
        [A, np.array(9, np.uint8), *RANGES],
        words([[-168424, -117024], [-65624, -37354]], 49152.0),
    ),
    case(
        "QuantizedBiasAdd",
        [A, B[0], *RANGES],
        words([[-21224, -11115], [-8374, -1156]], 393216.0),
        **TO_WORDS,
    ),
    case("QuantizedRelu", [A, -2.0, 8.0], (np.uint8([[51, 100], [200, 255]]), -2.0, 8.0)),
    case("QuantizedRelu6", [A, -2.0, 8.0], (np.uint8([[51, 100], [200, 204]]), -2.0, 8.0)),
    case(
        "QuantizedAvgPool",
        [IMAGE, -1.0, 2.0],
        (np.uint8([[[[138], [177]], [[227], [255]]]]), -1.0, 2.0),
        ksize=[1, 2, 2, 1],
        **SAME,
    ),
    case(
        "QuantizedMaxPool",
        [IMAGE, -1.0, 2.0],
        (np.uint8([[[[100], [100]], [[255], [255]]]]), -1.0, 2.0),
        ksize=[1, 1, 2, 1],
        **SAME,
    ),
    case("QuantizedReshape", [A, [-1], -1.0, 2.0], (A.ravel(), -1.0, 2.0)),
    case(
        "QuantizedConcat",
        [0, (A, B), [-1.0, -3.0], [2.0, 1.0]],
        (np.uint8([[102, 162], [222, 255], [6, 40], [103, 200]]), -3.0, 2.0),
    ),
    case(
        "QuantizedResizeBilinear",
        [IMAGE, [3, 2], -1.0, 2.0],
        (np.uint8([0, 100, 133, 203, 200, 255]).reshape(1, 3, 2, 1), -1.0, 2.0),
    ),
    case("QuantizedInstanceNorm", [IMAGE, -1.0, 2.0], (IMAGE, -1.4231884, 1.1924012)),
    case("RequantizationRange", [WORDS, -1e3, 1e3], (-0.04190928, 0.9313228)),
    case(
        "Requantize",
        [WORDS, -1e3, 1e3, -0.1, 0.5],
        (np.uint8([25, 43, 43, 255]), -0.1, 0.5),
        **TO_BYTES,
    ),
    case(
        "QuantizeDownAndShrinkRange",
        [WORDS, -1e3, 1e3],
        (np.uint8([0, 11, 12, 255]), -0.04190928, 0.9313228),
        **TO_BYTES,
    ),
)
def test_results(op_type, inputs, expected, attrs):
    for actual, wanted in zip(run(op_type, inputs, attrs), expected, strict=True):
        assert_tensor(actual, wanted)


def test_batch_norm_has_eleven_bits_of_fraction():
    inputs = [A.reshape(1, 1, 2, 2), 0.0, 2.55, *[np.uint8([25, 100]), 0.0, 2.55] * 4]
    attrs = {"variance_epsilon": 0.0, "scale_after_normalization": True, **TO_WORDS}
    integers, _, high = run("QuantizedBatchNormWithGlobalNormalization", inputs, attrs)
    assert high == 2**20
    np.testing.assert_allclose(integers.ravel() / 2**11, [0.125, 1, 1.125, 2.55], atol=1e-3)


@cases(
    case("QuantizedMatMul", [A, B, 1.0, 1.0, 0.0, 1.0], InvalidArgumentError),
    case("QuantizedRelu", [A, [0.0, 0.0], 1.0], InvalidArgumentError),
    case("Requantize", [WORDS, -1.0, 1.0, 0.5, 1.0], InvalidArgumentError, **TO_BYTES),
    case("RequantizationRange", [WORDS[:0], -1.0, 1.0], InvalidArgumentError),
    case("QuantizedMul", [WORDS, WORDS, *RANGES], UnimplementedError),
    case("QuantizedMul", [A, B, *RANGES], UnimplementedError, Toutput=tfir.quint8),
    case("Requantize", [WORDS, -1.0, 1.0, 0.0, 1.0], UnimplementedError, out_type=tfir.qint8),
)
def test_refusals(op_type, inputs, expected, attrs):
    with pytest.raises(expected):
        run(op_type, inputs, attrs)
