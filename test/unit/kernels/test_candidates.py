"""Samplers of classes, indices and crops. The expected samples are TensorFlow's."""

import numpy as np
import pytest

from op_cases import case, cases, check, i64
from ops import assert_tensor, op_runner, run_op
from tfir.errors import InvalidArgumentError

TRUE = i64([[0, 3]])
DRAW = {"num_true": 2, "num_sampled": 4, "seed": 1, "seed2": 2}
KEY = [1, 2, 3]
SIZE, NO_BOXES = [40, 60, 3], np.zeros((1, 0, 4), np.float32)


@cases(
    case(
        "UniformCandidateSampler",
        [TRUE],
        (i64([9, 6, 7, 1]), [[0.4, 0.4]], [0.4] * 4),
        range_max=10,
        unique=False,
        **DRAW,
    ),
    case(
        "LogUniformCandidateSampler",
        [TRUE],
        (i64([0, 1, 8, 6]), [[0.870884, 0.443485]], [0.870884, 0.670908, 0.236315, 0.290919]),
        range_max=10,
        unique=True,
        **DRAW,
    ),
    case(
        "FixedUnigramCandidateSampler",
        [TRUE],
        (i64([4, 1, 3, 2]), [[0.0, 0.959646]], [0.989922, 0.612579, 0.959646, 0.865782]),
        range_max=5,
        unique=True,
        unigrams=[1.0, 2.0, 3.0, 4.0],
        num_reserved_ids=1,
        **DRAW,
    ),
    case(
        "AllCandidateSampler", [TRUE], (i64(range(4)), [[1.0] * 2], [1.0] * 4), unique=True, **DRAW
    ),
    case(
        "UniformCandidateSampler",
        [TRUE[:, :1]],
        InvalidArgumentError,
        range_max=9,
        unique=False,
        **DRAW,
    ),
    case(
        "UniformCandidateSampler",
        [TRUE * 0],
        InvalidArgumentError,
        range_max=3,
        unique=True,
        **DRAW,
    ),
    case(
        "ComputeAccidentalHits",
        [i64([[1, 2], [5, 1]]), i64([2, 1, 7, 1])],
        ([0, 0, 1], i64([3, 0, 3]), [-3.4028235e38] * 3),
        num_true=2,
    ),
    case("RandomIndexShuffle", [[0, 1, 2, 3, 4, 5], KEY, 5], [2, 0, 3, 4, 5, 1]),
    case("RandomIndexShuffle", [[0, 1, 70000], KEY, 100000], [13622, 45065, 79897]),
    case("SobolSample", [2, 3, 1], [[0.75, 0.25], [0.25, 0.75], [0.375, 0.375]]),
    case("RandomIndexShuffle", [6, KEY, 5], InvalidArgumentError),
    case(
        "StatelessSampleDistortedBoundingBox",
        [SIZE, [[[0.1, 0.2, 0.6, 0.9]]], 0.5, [1, 2]],
        ([0, 3, 0], [39, 48, -1], [[[0, 0.05, 0.975, 0.85]]]),
    ),
    case("SampleDistortedBoundingBox", [SIZE, NO_BOXES], InvalidArgumentError),
    case("SampleDistortedBoundingBox", [SIZE, [[[0.0, 0, 1, 2]]]], InvalidArgumentError),
)
def test_cases(op_type, inputs, expected, attrs):
    check(op_type, inputs, expected, attrs)


def test_a_learned_sampler_counts_the_true_classes():
    run = op_runner("LearnedUnigramCandidateSampler", TRUE, range_max=6, unique=False, **DRAW)
    assert_tensor(run()[0], i64([5, 5, 0, 5]))
    ids, _, expected_counts = run()
    assert_tensor(ids, i64([3, 0, 1, 4]))
    assert_tensor(expected_counts, [1.0, 1.0, 0.5, 0.5])


@pytest.mark.parametrize("last", [0, 1023, 5000])
def test_an_index_shuffle_is_a_permutation(last):
    indices = np.arange(last + 1, dtype=np.int32)
    assert_tensor(np.sort(run_op("RandomIndexShuffle", indices, KEY, last)), indices)


def test_a_seeded_crop_moves_on_at_each_run():
    attrs = {"seed": 1, "seed2": 2, "use_image_if_no_bounding_boxes": True}
    run = op_runner("SampleDistortedBoundingBoxV2", SIZE, NO_BOXES, 0.1, **attrs)
    assert [run()[0].tolist() for _ in range(2)] == [[6, 9, 0], [1, 13, 0]]


def test_bounds_of_a_stateless_normal_broadcast():
    low = np.float32([-1, 5])
    x = run_op("StatelessParameterizedTruncatedNormal", [500, 2], [1, 2], 0.0, 1.0, low, low + 2)
    assert ((low <= x) & (x <= low + 2)).all()
    np.testing.assert_allclose(x.mean(0), [0, 5.19], atol=0.06)
