"""Reductions, scans, segments, counts, searches and ranges."""

import numpy as np
import pytest
from numpy import inf, nan

from ops import assert_tensor, run_op
from tfir.dialects.proto.errors import InvalidArgumentError

NOTHING = np.float32([])
ROWS = [[1.0, 2.0], [3.0, 4.0], [5.0, 6.0]]
LOWEST = np.finfo(np.float32).min


@pytest.mark.parametrize(
    ("op", "inputs", "attrs", "expected"),
    [
        ("Sum", [np.int8([100, 100]), 0], {}, np.int8(-56)),
        ("Sum", [ROWS, [-1]], {"keep_dims": True}, [[3.0], [7.0], [11.0]]),
        ("Mean", [np.int8([-100, -101]), 0], {}, np.int8(-100)),
        ("Mean", [NOTHING, 0], {}, nan),
        ("Max", [NOTHING, 0], {}, -inf),
        ("EuclideanNorm", [[3j, 4 + 0j], 0], {}, 5 + 0j),
        ("ArgMax", [[nan, 1.0, 3.0, 3.0], 0], {}, np.int64(2)),
        ("Cumsum", [[1, 2, 3], 0], {"exclusive": True, "reverse": True}, [5, 3, 0]),
        ("CumulativeLogsumexp", [[0.0, 0.0], 0], {"exclusive": True}, [-inf, 0.0]),
        ("SegmentMax", [[-1.0, -2.0, -3.0], [0, 0, 2]], {}, [-1.0, 0.0, -3.0]),
        ("SegmentMean", [[-1, -2, 4], [0, 0, 1]], {}, [-1, 4]),
        ("SegmentProd", [[2, 3], [1, 1]], {}, [1, 6]),
        ("UnsortedSegmentSum", [ROWS, [1, -1, 1], 2], {}, [[0.0, 0.0], [6.0, 8.0]]),
        ("UnsortedSegmentMax", [[1.0], [0], 2], {}, [1.0, LOWEST]),
        ("SparseSegmentMean", [ROWS, [0, 2, 1], [0, 0, 1]], {}, [[3.0, 4.0], [3.0, 4.0]]),
        ("SparseSegmentMeanGrad", [[4.0], [0, 2], [0, 0], 3], {}, [2.0, 0.0, 2.0]),
        ("Bincount", [[1, 1, 9], 3, [0.5, 1.0, 7.0]], {}, [0.0, 1.5, 0.0]),
        ("DenseBincount", [[[1, 1], [0, 5]], 2, NOTHING], {}, [[0.0, 2.0], [1.0, 0.0]]),
        ("DenseBincount", [[1, 1], 2, NOTHING], {"binary_output": True}, [0.0, 1.0]),
        ("RaggedBincount", [np.int64([0, 0, 2]), [0, 0], 1, NOTHING], {}, [[0.0], [2.0]]),
        ("HistogramFixedWidth", [[-1.0, 0.5, 1.0, inf], [0.0, 2.0], 2], {}, [2, 2]),
        ("Bucketize", [[0.0, 1.0, 3.0]], {"boundaries": [1.0, 2.0]}, [0, 1, 2]),
        ("LowerBound", [[[1, 3, 3], [0, 0, 9]], [[3], [10]]], {}, [[1], [3]]),
        ("UpperBound", [[[1, 3, 3]], [[3, 0]]], {}, [[3, 0]]),
        ("InTopKV2", [[[1.0, 1.0], [nan, 1.0]], [1, 1], 1], {}, [True, False]),
        ("NthElement", [[5, 1, 3, 4], 1], {"reverse": True}, 4),
        ("Range", [5, 0, -2], {}, [5, 3, 1]),
        ("Range", np.int64([0, 2**62, 2**61 + 1]), {}, np.int64([0, 2**61 + 1])),
        ("Range", [0.0, 1.0, 0.4], {}, [0.0, 0.4, 0.8]),
        ("LinSpace", [1.0, 2.0, 1], {}, [1.0]),
    ],
)
def test_values(op, inputs, attrs, expected):
    assert_tensor(run_op(op, *inputs, **attrs), expected)


@pytest.mark.parametrize(
    ("op", "inputs"),
    [
        ("Sum", [ROWS, [0, -2]]),
        ("Sum", [ROWS, 2]),
        ("ArgMax", [NOTHING, 0]),
        ("SegmentSum", [ROWS, [1, 0, 1]]),
        ("UnsortedSegmentSum", [ROWS, [0, 1, 2], 2]),
        ("SparseSegmentSum", [ROWS, [-1], [0]]),
        ("DenseBincount", [[-1], 2, NOTHING]),
        ("TopKV2", [ROWS, 3]),
        ("Range", [0, 5, 0]),
        ("Range", [0, 5, -1]),
    ],
)
def test_bad_arguments(op, inputs):
    with pytest.raises(InvalidArgumentError):
        run_op(op, *inputs)


@pytest.mark.parametrize("axes", [(0,), (3,), (1, 2), (2, 1), (0, 2), (0, 1, 2, 3)])
@pytest.mark.parametrize("keep", [False, True])
def test_large_reductions_may_regroup_their_terms(axes, keep):
    x = np.random.default_rng(0).integers(-99, 99, (3, 37, 31, 5), np.int32)
    assert_tensor(run_op("Sum", x, axes, keep_dims=keep), x.sum(axes, x.dtype, keepdims=keep))
    assert_tensor(run_op("Min", x, axes, keep_dims=keep), x.min(axes, keepdims=keep))


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64, np.int8, np.int64])
@pytest.mark.parametrize("k", [0, 1, 4, 30])
def test_top_k_puts_the_first_of_equal_values_first(dtype, k):
    x = np.random.default_rng(k).integers(-4, 4, (3, 30)).astype(dtype)
    order = np.argsort(-x, kind="stable")[:, :k]
    values, indices = run_op("TopKV2", x, k)
    assert_tensor(indices, order.astype(np.int32))
    assert_tensor(values, np.take_along_axis(x, order, 1))
