"""Sliding windows. The results and error classes are TensorFlow's."""

import numpy as np
import pytest

from op_cases import case, cases, check, i64, ramp, shaped
from ops import assert_tensor, run_op
from tfir import errors
from tfir.dialects.proto.dtypes import DType

SAME = {"strides": [1, 2, 2, 1], "padding": "SAME"}


def window(size=2, stride=1, padding="VALID"):
    return {"ksize": [1, size, size, 1], "strides": [1, stride, stride, 1], "padding": padding}


@cases(
    case(
        "Conv2D",
        [ramp(1, 3, 4, 2), ramp(2, 3, 2, 2)],
        shaped([62.0, 50.0, 2.0, 4.0, -22.0, 35.0, -9.0, 23.0], (1, 2, 2, 2)),
        **SAME,
    ),
    case(
        "Conv2D",
        [ramp(1, 2, 2, 4), ramp(2, 2, 2, 4)],
        shaped([24.0, -6.0, 59.0, -34.0], (1, 1, 1, 4)),
        **SAME,
    ),
    case(
        "Conv2D",
        [ramp(1, 3, 3, 1), ramp(3, 3, 1, 1)],
        shaped([-6.0, -26.0, 16.0, 24.0], (1, 2, 2, 1)),
        dilations=[1, 9999, 2, 1],
        **SAME,
    ),
    case(
        "Conv2D",
        [ramp(1, 2, 2, 1), ramp(2, 2, 1, 1)],
        shaped([22.0, -3.0, 0.0, 62.0, -18.0, 0.0], (1, 2, 3, 1)),
        strides=[1] * 4,
        padding="EXPLICIT",
        explicit_paddings=[0, 0, 1, 0, 0, 2, 0, 0],
    ),
    case(
        "Conv3D",
        [ramp(1, 2, 3, 2, 1), ramp(2, 2, 2, 1, 2)],
        shaped([41.0, 41.0, -23.0, -9.0], (1, 1, 2, 1, 2)),
        strides=[1] * 5,
        padding="VALID",
    ),
    case(
        "DepthwiseConv2dNative",
        [ramp(1, 2, 3, 2), ramp(3, 3, 2, 1)],
        shaped(
            [48.0, 10.0, -20.0, 22.0, -20.0, -14.0, -13.0, -6.0, 55.0, 82.0, -13.0, -6.0],
            (1, 2, 3, 2),
        ),
        strides=[1] * 4,
        padding="SAME",
    ),
    case(
        "DepthwiseConv2dNative",
        [ramp(1, 2, 3, 2), ramp(2, 2, 2, 2)],
        shaped([-10.0, 13.0, 51.0, 28.0, -8.0, 6.0, 2.0, 4.0], (1, 1, 2, 4)),
        **SAME,
    ),
    case(
        "Conv2DBackpropInput",
        [[1, 3, 3, 1], ramp(3, 3, 1, 2), ramp(1, 2, 2, 2)],
        shaped([24.0, -11.0, 27.0, -32.0, 5.0, 7.0, -14.0, 34.0, -11.0], (1, 3, 3, 1)),
        **SAME,
    ),
    case(
        "MaxPool",
        [ramp(1, 3, 3, 1)],
        shaped([6.0, -1.0, 5.0, -3.0], (1, 2, 2, 1)),
        **window(2, 2, "SAME"),
    ),
    case(
        "MaxPool",
        [np.float32([np.nan, 1, 3, np.nan]).reshape(1, 2, 2, 1)],
        shaped([3.0], (1, 1, 1, 1)),
        **window(),
    ),
    case(
        "AvgPool",
        [ramp(1, 3, 3, 1)],
        shaped([1.75, -1.5, 3.0, -3.0], (1, 2, 2, 1)),
        **window(2, 2, "SAME"),
    ),
    case(
        "AvgPool",
        [ramp(1, 2, 2, 1)],
        shaped([1.0, 1.0, 1.0, 1.0], (1, 2, 2, 1)),
        **window(10**9, 1, "SAME"),
    ),
    case(
        "MaxPoolWithArgmax",
        [ramp(2, 2, 3, 1)],
        (shaped([6.0, 3.0, 5.0, 1.0], (2, 1, 2, 1)), shaped(i64([3, 1, 6, 7]), (2, 1, 2, 1))),
        include_batch_in_index=True,
        **window(),
    ),
    case(
        "MaxPoolGrad",
        [np.ones((1, 2, 3, 1), "f"), np.ones((1, 1, 2, 1), "f"), ramp(1, 1, 2, 1)],
        shaped([-4.0, 3.0, 0.0, 0.0, 0.0, 0.0], (1, 2, 3, 1)),
        **window(),
    ),
    case(
        "AvgPoolGrad",
        [[1, 3, 3, 1], ramp(1, 2, 2, 1)],
        shaped([-1.0, -1.0, 1.5, -1.0, -1.0, 1.5, -0.5, -0.5, 6.0], (1, 3, 3, 1)),
        **window(2, 2, "SAME"),
    ),
    case(
        "FractionalAvgPool",
        [ramp(1, 5, 3, 1)],
        (
            shaped([2.166667, 0.0, 2.0, -0.1666667, 1.0, 2.5], (1, 3, 2, 1)),
            i64([0, 2, 4, 5]),
            i64([0, 1, 3]),
        ),
        pooling_ratio=[1.0, 1.5, 1.5, 1.0],
        deterministic=True,
        seed=3,
        overlapping=True,
    ),
    case(
        "Dilation2D",
        [ramp(1, 3, 3, 1), ramp(2, 2, 1)],
        shaped([8.0, -3.0, 4.0, -7.0], (1, 2, 2, 1)),
        rates=[1] * 4,
        **SAME,
    ),
    case(
        "ExtractImagePatches",
        [ramp(1, 2, 3, 1)],
        shaped([-4.0, 3.0, 6.0, 2.0, -1.0, 0.0, -2.0, 0.0], (1, 1, 2, 4)),
        ksizes=[1, 2, 2, 1],
        rates=[1] * 4,
        **SAME,
    ),
    case("Conv2D", [ramp(1, 3, 3, 2), ramp(2, 2, 3, 1)], errors.InvalidArgumentError, **SAME),
    case(
        "Conv2D",
        [ramp(1, 3, 3, 1), ramp(2, 2, 1, 1)],
        errors.UnimplementedError,
        strides=[2, 1, 1, 1],
        padding="SAME",
    ),
    case(
        "Conv2DBackpropInput",
        [[1, 9, 3, 1], ramp(3, 3, 1, 2), ramp(1, 2, 2, 2)],
        errors.InvalidArgumentError,
        **SAME,
    ),
    case("MaxPool", [ramp(1, 3, 3, 1)], errors.InvalidArgumentError, **window(9)),
    case("AvgPool", [ramp(1, 3, 3, 1)], errors.InvalidArgumentError, **window(0)),
)
def test_convolution_and_pooling(op_type, inputs, expected, attrs):
    check(op_type, inputs, expected, attrs)


@pytest.mark.parametrize(
    ("op", "filters"),
    [("Conv2D", (3, 2, 4, 3)), ("Conv2D", (3, 2, 2, 6)), ("DepthwiseConv2dNative", (3, 2, 4, 2))],
)
def test_gradients_are_the_adjoints_of_a_dilated_convolution(op, filters):
    x, w = ramp(2, 6, 5, 4), ramp(*filters)
    attrs = {"strides": [1, 1, 2, 1], "dilations": [1, 2, 1, 1], "padding": "SAME"}
    y = run_op(op, x, w, **attrs)
    dy = ramp(*y.shape)
    assert np.vdot(run_op(f"{op}BackpropInput", x.shape, w, dy, **attrs), x) == np.vdot(y, dy)
    assert np.vdot(run_op(f"{op}BackpropFilter", x, w.shape, dy, **attrs), w) == np.vdot(y, dy)


def test_channels_first_is_the_same_convolution():
    x, w = ramp(2, 5, 4, 3), ramp(3, 2, 3, 2)
    first = run_op(
        "Conv2D",
        x.transpose(0, 3, 1, 2),
        w,
        strides=[1, 1, 2, 2],
        padding="SAME",
        data_format="NCHW",
    )
    assert_tensor(first.transpose(0, 2, 3, 1), run_op("Conv2D", x, w, **SAME))


@pytest.mark.parametrize("groups", [1, 2])
def test_a_convolution_done_in_blocks_matches_its_definition(groups):
    x, w = ramp(2, 70, 66, 32), ramp(3, 3, 32 // groups, 4)
    patches = np.lib.stride_tricks.sliding_window_view(x, (3, 3), (1, 2))
    grouped = patches.reshape(2, 68, 64, groups, -1, 3, 3)
    expected = np.einsum("nhwgcij,ijcgo->nhwgo", grouped, w.reshape(3, 3, -1, groups, 4 // groups))
    actual = run_op("Conv2D", x, w, strides=[1] * 4, padding="VALID")
    assert_tensor(actual, expected.reshape(2, 68, 64, 4))


def test_a_fused_convolution_is_its_parts():
    x, w, bias = ramp(1, 4, 4, 2), ramp(2, 2, 2, 3), ramp(3)
    types = {"T": DType.float32, "TArgs": [DType.float32], "num_args": 1}
    fused = run_op("_FusedConv2D", x, w, bias, fused_ops=["BiasAdd", "Relu6"], **types, **SAME)
    assert_tensor(fused, (run_op("Conv2D", x, w, **SAME) + bias).clip(0, 6))


def test_windows_far_apart_cost_only_the_input_that_they_meet():
    far = 10**9
    pads = [0, 0, *[far - 1] * 4, 0, 0]
    out = run_op(
        "MaxPool", ramp(1, 2, 2, 1), explicit_paddings=pads, **window(far, far, "EXPLICIT")
    )
    assert_tensor(out, ramp(1, 2, 2, 1))
