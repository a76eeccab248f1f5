"""Neural network layers and losses. The results and error classes are TensorFlow's."""

import numpy as np
import pytest

from op_cases import case, cases, check, i64, ramp, shaped
from ops import assert_tensor, run_op
from tfir import errors
from tfir.dialects.proto.dtypes import DType


@cases(
    case("Relu", [[np.nan, -np.inf, -1.0, 0.5, 100.0]], [np.nan, 0.0, 0.0, 0.5, 100.0]),
    case("Relu6", [[np.nan, -np.inf, -1.0, 0.5, 100.0]], [np.nan, 0.0, 0.0, 0.5, 6.0]),
    case("LeakyRelu", [[np.nan, -np.inf, -1.0, 0.5, 100.0]], [np.nan, -np.inf, -0.2, 0.5, 100.0]),
    case("Elu", [[np.nan, -np.inf, -1.0, 0.5, 100.0]], [np.nan, -1.0, -0.6321205, 0.5, 100.0]),
    case(
        "Selu",
        [[np.nan, -np.inf, -1.0, 0.5, 100.0]],
        [np.nan, -1.758099, -1.111331, 0.5253505, 105.0701],
    ),
    case(
        "Softplus", [[np.nan, -np.inf, -1.0, 0.5, 100.0]], [np.nan, 0.0, 0.3132617, 0.974077, 100.0]
    ),
    case("Softmax", [[[1000.0, 1001.0], [-np.inf, 0.0]]], [[0.2689414, 0.7310586], [0.0, 1.0]]),
    case("LogSoftmax", [[1.0, 2.0, 4.0]], [-3.169846, -2.169846, -0.169846]),
    case("SeluGrad", [[2.0, 2.0], [-1.0, 1.0]], [1.516199, 2.101402]),
    case(
        "BiasAdd",
        [ramp(1, 2, 3), [10.0, 20.0]],
        shaped([6.0, 13.0, 9.0, 26.0, 22.0, 18.0], (1, 2, 3)),
        data_format="NCHW",
    ),
    case("BiasAddGrad", [ramp(2, 2, 3)], [11.0, 6.0, -10.0]),
    case(
        "FusedBatchNorm",
        [ramp(1, 1, 3, 2), [1.0, 2.0], [0.0, 1.0], [1.0, 1.0], [4.0, 9.0]],
        (
            shaped([-1.224735, 1.404059, 0.0, 3.222325, 1.224735, -1.626384], (1, 1, 3, 2)),
            [0.0, 1.666667],
            [6.5, 12.66667],
            [-1.0, 2.333333],
            [6.0, 10.88889],
        ),
        exponential_avg_factor=0.5,
    ),
    case(
        "FusedBatchNormGrad",
        [ramp(1, 1, 3, 1) ** 2, ramp(1, 1, 3, 1), [2.0], [1.0], [4.0]],
        (
            shaped([-19.33243, 10.9996, -18.33284], (1, 1, 3, 1)),
            [-31.9996],
            [26.0],
            np.array([], np.float32),
            np.array([], np.float32),
        ),
    ),
    case(
        "LRN",
        [ramp(1, 1, 1, 4)],
        shaped([-0.7844645, 0.5773503, -0.145865, 0.9733285], (1, 1, 1, 4)),
        depth_radius=1,
    ),
    case("L2Loss", [ramp(5)], 33.0),
    case(
        "SoftmaxCrossEntropyWithLogits",
        [ramp(2, 2), [[0.25, 0.75]]],
        ([1.750911, 1.750911], [[-0.2490889, 0.249089], [-0.2490889, 0.249089]]),
    ),
    case(
        "SparseSoftmaxCrossEntropyWithLogits",
        [ramp(2, 2), [0, 1]],
        ([7.000911, 0.0009114164], [[-0.9990889, 0.999089], [0.0009110512, -0.0009109974]]),
    ),
    case(
        "IsotonicRegression",
        [[[3.0, 1.0, 3.0, 2.0, 2.0]]],
        ([[3.0, 2.0, 2.0, 2.0, 2.0]], [[0, 1, 1, 2, 3]]),
    ),
    case(
        "BlockLSTMV2",
        [i64(2), ramp(2, 1, 1), [[0.5]], [[0.1]], ramp(2, 4) / 9, [0.1], [0.2], [0.3], ramp(4) / 9],
        (
            shaped([0.803064, 0.151691], (2, 1, 1)),
            shaped([0.4397092, 0.2939762], (2, 1, 1)),
            shaped([0.2845053, 0.8035873], (2, 1, 1)),
            shaped([0.1350559, 0.9405351], (2, 1, 1)),
            shaped([0.370402, -0.3913781], (2, 1, 1)),
            shaped([0.4134033, 0.2857904], (2, 1, 1)),
            shaped([0.05583255, 0.2687959], (2, 1, 1)),
        ),
        use_peephole=True,
    ),
    case(
        "GRUBlockCell",
        [[[1.0]], [[0.5]], ramp(2, 2) / 9, ramp(2, 1) / 9, [0.1, 0.2], [0.3]],
        ([[0.4013123]], [[0.7040516]], [[-0.07740391]], [[0.3291183]]),
    ),
    case(
        "CTCLoss",
        [ramp(3, 1, 3) / 3, i64([[0, 0], [0, 1]]), [0, 1], [3]],
        (
            [3.133496],
            shaped(
                [
                    -0.2690852,
                    0.7349865,
                    -0.4659013,
                    -0.1521681,
                    0.1169071,
                    0.03526102,
                    0.7501422,
                    -0.7854032,
                    0.03526101,
                ],
                (3, 1, 3),
            ),
        ),
    ),
    case(
        "CTCGreedyDecoder",
        [ramp(5, 1, 3), [5]],
        (i64([[0, 0], [0, 1]]), i64([1, 0]), i64([1, 2]), [[-24.0]]),
        merge_repeated=True,
    ),
    case(
        "CTCBeamSearchDecoder",
        [ramp(5, 1, 3) / 3, [5]],
        (
            i64([[0, 0], [0, 1]]),
            i64([[0, 0], [0, 1], [0, 2]]),
            i64([1, 0]),
            i64([1, 0, 1]),
            i64([1, 2]),
            i64([1, 3]),
            [[-0.8486302, -1.958419]],
        ),
        beam_width=3,
        top_paths=2,
    ),
    case("BiasAdd", [ramp(2, 3), [1.0]], errors.InvalidArgumentError),
    case("Softmax", [1.0], errors.InvalidArgumentError),
    case("ReluGrad", [ramp(2), ramp(1)], errors.InvalidArgumentError),
    case("SparseSoftmaxCrossEntropyWithLogits", [ramp(1, 2), [2]], errors.InvalidArgumentError),
    case("CTCGreedyDecoder", [ramp(2, 1, 3), [3]], errors.FailedPreconditionError),
)
def test_layers(op_type, inputs, expected, attrs):
    check(op_type, inputs, expected, attrs)


@pytest.mark.parametrize("dtype", [DType.float16, DType.bfloat16])
@pytest.mark.parametrize("op", ["Relu", "Relu6", "LeakyRelu", "Elu", "Softplus", "Softmax"])
def test_narrow_floats_keep_their_type(op, dtype):
    x = ramp(2, 3)
    assert_tensor(run_op(op, x.astype(dtype.numpy)), run_op(op, x).astype(dtype.numpy), rtol=1e-2)


def test_batch_norm_for_inference_uses_the_statistics_given():
    vectors = [1.0, 2.0], [0.0, 1.0], [1.0, 1.0], [4.0, 9.0]
    y, *_ = run_op("FusedBatchNormV3", ramp(1, 1, 2, 2), *vectors, is_training=False)
    assert_tensor(y, shaped([-2.499969, 2.333326, -0.9999875, 4.333315], (1, 1, 2, 2)))


def test_large_inputs_follow_the_same_rules():
    x, bias = ramp(90, 70, 6), ramp(6)
    x[0, 0, 0] = np.nan
    assert_tensor(run_op("BiasAdd", x, bias), x + bias)
    assert_tensor(run_op("Relu", x), np.maximum(x, 0))
