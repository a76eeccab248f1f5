"""Ragged kernels. The results and error classes are TensorFlow's."""

import numpy as np
import pytest

import tfir
from op_cases import case, cases, check, i64
from ops import assert_tensor, run_op
from tfir.dialects.proto.errors import InvalidArgumentError as Invalid

# [[1, 2], [], [3]], and [[[1, 2], []], [[3]]]
SPLITS, OUTER, VALUES = i64([0, 2, 2, 3]), i64([0, 2, 3]), [1, 2, 3]
BY_SPLITS = {"row_partition_types": ["ROW_SPLITS"]}
BY_ROW_IDS = {"row_partition_types": ["FIRST_DIM_SIZE", "VALUE_ROWIDS"]}


@cases(
    case("RaggedRange", [[0, 5, 9], 5, [2, 1, -3]], (i64([0, 3, 3, 5]), [0, 2, 4, 9, 6])),
    case("RaggedRange", [-(2**31), 2**31 - 1, 2**31 - 1], (i64([0, 3]), [-(2**31), -1, 2**31 - 2])),
    case("RaggedRange", [[0.0, 1.0], 1.25, 0.5], (i64([0, 3, 4]), [0, 0.5, 1, 1])),
    case("RaggedRange", [0, 1, 0], Invalid),
    case("RaggedRange", [0.0, 1e30, 1.0], Invalid),
    case(
        "RaggedGather", [SPLITS, VALUES, [2, 0]], (i64([0, 1, 3]), [3, 1, 2]), OUTPUT_RAGGED_RANK=1
    ),
    case(
        "RaggedGather", [OUTER, SPLITS, VALUES, 0], (i64([0, 2, 2]), [1, 2]), OUTPUT_RAGGED_RANK=1
    ),
    case("RaggedGather", [SPLITS, VALUES, [3]], Invalid, OUTPUT_RAGGED_RANK=1),
    case(
        "RaggedTensorToSparse",
        [OUTER, SPLITS, VALUES],
        (i64([[0, 0, 0], [0, 0, 1], [1, 0, 0]]), VALUES, i64([2, 2, 2])),
    ),
    case("RaggedTensorToSparse", [i64([0, 2, 1, 3]), VALUES], Invalid),
    case("RaggedTensorToTensor", [-1, VALUES, 9, SPLITS], [[1, 2], [9, 9], [3, 9]], **BY_SPLITS),
    case("RaggedTensorToTensor", [[4, 1], VALUES, 9, SPLITS], [[1], [9], [3], [9]], **BY_SPLITS),
    case("RaggedTensorToTensor", [-1, VALUES, 9, 2, [0, 1, 1]], [[1, 9], [2, 3]], **BY_ROW_IDS),
    case("RaggedTensorToTensor", [-1, VALUES, 9, 2, [0, 1, 2]], Invalid, **BY_ROW_IDS),
    case(
        "RaggedFillEmptyRows",
        [i64([0, 2]), ["a", "b"], i64(3), "-"],
        (i64([0, 1, 2]), ["a", "-", "b"], [False, True, False], i64([0, 2])),
    ),
    case(
        "RaggedCross",
        [["a", "b", "c"], SPLITS, i64([[7], [8], [9]])],
        (["7_X_a", "7_X_b", "9_X_c"], SPLITS),
        Nsparse=0,
        input_order="DR",
        hashed_output=False,
        num_buckets=0,
        hash_key=0,
        ragged_values_types=[tfir.string],
        ragged_splits_types=[tfir.int64],
        sparse_values_types=[],
        dense_types=[tfir.int64],
        out_values_type=tfir.string,
        out_row_splits_type=tfir.int64,
    ),
)
def test_ragged(op_type, inputs, expected, attrs):
    check(op_type, inputs, expected, attrs)


def test_a_float_range_drifts_as_repeated_addition_does():
    _, values = run_op("RaggedRange", 0.0, 3000.0, 0.1)
    assert values[12282] == np.float32(1228.0472)


@pytest.mark.parametrize("batched", [False, True])
def test_variants_round_trip(batched):
    graph = tfir.Graph()
    encoded = graph.op("RaggedTensorToVariant", [OUTER, SPLITS], VALUES, batched_input=batched)
    ranks = {"input_ragged_rank": -1, "output_ragged_rank": 2}
    decoded = graph.op("RaggedTensorFromVariant", encoded, Tvalues=tfir.int32, **ranks)
    gradient = graph.op("RaggedTensorToVariantGradient", encoded, OUTER, [3], Tvalues=tfir.int32)
    results = tfir.Session(graph).run([*decoded, gradient])
    for actual, expected in zip(results, [OUTER, SPLITS, VALUES, VALUES], strict=True):
        assert_tensor(actual, expected)
