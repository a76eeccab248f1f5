"""Random ops. The expected samples are TensorFlow's."""

import numpy as np
import pytest
from numpy import inf, nan

import tfir
from ops import assert_tensor, op_runner, run_op
from tfir.dialects.proto.dtypes import DType
from tfir.dialects.proto.errors import InvalidArgumentError, UnimplementedError
from tfir.runtime.kernels.distributions import permutation
from tfir.runtime.kernels.philox import Philox, SeededStream

SEED = [3, -7]
NORMAL = [-0.324103, 0.5660554, -0.519977, 0.385136, -0.4530464]


@pytest.mark.parametrize(
    ("op", "inputs", "dtype", "expected"),
    [
        ("RandomUniform", [[3], SEED], DType.float32, [0.8083738, 0.9172392, 0.8111089]),
        ("RandomUniform", [[2], SEED], DType.float64, [0.4669907, 0.4888717]),
        ("RandomNormal", [[3], SEED], DType.float32, NORMAL[:3]),
        ("TruncatedNormal", [[5], SEED], DType.float32, NORMAL),
        ("RandomUniformInt", [[4], SEED, -5, 50], DType.int32, [28, 47, 27, 24]),
        (
            "RandomGammaV2",
            [[3], SEED, [0.5, 1, 9]],
            DType.float32,
            [0.1184904, 0.1295318, 9.691885],
        ),
        ("RandomPoisson", [[2, 2], SEED, [3.0, 80.0]], DType.int32, [[5, 88], [1, 82]]),
        ("RandomBinomial", [[2, 2], SEED, [9.0, 500.0], 0.7], DType.int64, [[5, 340], [6, 347]]),
    ],
)
def test_stateless(op, inputs, dtype, expected):
    assert_tensor(run_op(f"Stateless{op}", *inputs, dtype=dtype), np.array(expected, dtype.numpy))


def test_a_key_and_counter_stand_for_their_seed():
    state = run_op("StatelessRandomGetKeyCounterAlg", SEED)
    assert_tensor(run_op("StatelessRandomNormalV2", [3], *state), NORMAL[:3])
    with pytest.raises(UnimplementedError, match="ThreeFry"):
        run_op("StatelessRandomNormalV2", [3], *state[:2], 2)


@pytest.mark.parametrize(
    ("op", "inputs", "expected"),
    [
        ("RandomShuffle", [range(8)], [[7, 4, 2, 0, 3, 6, 1, 5], [5, 3, 4, 7, 6, 0, 2, 1]]),
        ("RandomGamma", [[2], 2.0], [[0.3561859, 1.04417], [1.804479, 1.299674]]),
        ("RandomPoissonV2", [[2], 20.0], np.int64([[19, 22], [16, 17]])),
        ("Multinomial", [[[0.0] * 5], 5], np.int64([[[1, 2, 1, 1, 4]], [[1, 2, 1, 2, 2]]])),
    ],
)
def test_a_seeded_node_moves_on_between_runs(op, inputs, expected):
    run = op_runner(op, *inputs, seed=1, seed2=2)
    assert_tensor(np.array([run(), run()]), expected)


def test_nodes_without_a_seed_differ():
    first, second = (run_op("RandomUniform", [8], dtype=DType.float32) for _ in range(2))
    assert (first != second).any()


def test_a_generator_keeps_its_counter_in_a_variable():
    graph = tfir.Graph()
    handle = graph.op("VarHandleOp", dtype=DType.int64, shape=[3], shared_name="state")
    philox = np.int64(1)
    steps = [
        graph.op("AssignVariableOp", handle, np.int64([-1, 0, 5])),
        graph.op("StatefulUniform", handle, philox, np.int64([2])),
        graph.op("RngReadAndSkip", handle, 1, np.uint64(2)),
        graph.op("StatefulRandomBinomial", handle, philox, [3], np.float32(50), np.float32(0.4)),
        graph.op("ReadVariableOp", handle, dtype=DType.int64),
    ]
    _, uniform, skipped, binomial, state = map(tfir.Session(graph).run, steps)
    assert_tensor(uniform, [0.4637754, 0.2151557])
    assert_tensor(skipped, np.int64([511, 1, 5]))
    assert_tensor(binomial, np.int64([19, 26, 22]))
    assert_tensor(state, np.int64([77823, 1, 5]))


@pytest.mark.parametrize("count", [2, 3, 10, 500])
def test_permutation_is_a_fisher_yates_shuffle(count):
    stream, order = Philox(count, 0), list(range(count))
    for i, word in enumerate(stream.words(count).tolist()):
        j = i + word % (count - i)
        order[i], order[j] = order[j], order[i]
    assert permutation(stream, count).tolist() == order


@pytest.mark.parametrize(
    ("low", "high", "mean", "deviation"),
    [(-1.0, 2.0, 0.2296, 0.7209), (30.0, inf, 30.0333, 0.0332)],
)
def test_bounded_normal_has_the_right_moments(low, high, mean, deviation):
    samples = run_op("ParameterizedTruncatedNormal", [9000], 0.0, 1.0, low, high, seed=1)
    assert low <= samples.min() < samples.max() <= high
    assert (samples.mean(), samples.std()) == pytest.approx((mean, deviation), abs=deviation / 20)


def test_rejection_ends_whatever_the_parameters():
    odd = np.float32([nan, inf, -inf, -1, 0, 3e38])
    assert run_op("RandomGamma", [2], odd).shape == (2, 6)
    assert run_op("RandomPoissonV2", [2], odd).shape == (2, 6)
    assert run_op("StatelessRandomBinomial", [6, 6], SEED, odd[:, None], odd).shape == (6, 6)


@pytest.mark.parametrize(
    ("op", "inputs"),
    [
        ("StatelessRandomUniform", [[-1], SEED]),
        ("StatelessRandomUniform", [[1], [1]]),
        ("StatelessRandomGammaV2", [[3], SEED, [1.0, 2.0]]),
        ("RandomUniformInt", [[1], 4, 4]),
    ],
)
def test_bad_arguments(op, inputs):
    with pytest.raises(InvalidArgumentError):
        run_op(op, *inputs)


@pytest.mark.parametrize("count", [1, 7, 400, 4096])
def test_reading_ahead_keeps_the_stream(count):
    stream = SeededStream(1, 87)
    for size in [count] * 50 + [3] + [count] * 50:
        start = stream.reserve(size * 256)
        plain = Philox(start.key, start.counter)
        np.testing.assert_array_equal(start.words(size), plain.words(size), strict=True)
