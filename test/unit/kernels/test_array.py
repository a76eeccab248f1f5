"""Dense array kernels. The results and error classes are TensorFlow's."""

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tfir
from op_cases import case, cases, check, i64
from ops import assert_tensor, run_op
from tfir.dialects.proto.errors import InvalidArgumentError as Invalid
from tfir.dialects.proto.errors import ResourceExhaustedError
from tfir.dialects.tf_type import ShapeAttr
from tfir.runtime.kernels import scatter, shape, slicing

M = [[1, 2, 3], [4, 5, 6]]
SQUARE = [[1, 2, 3], [4, 5, 6], [7, 8, 9]]
NAN = float("nan")


def ints(*dims):
    return np.arange(np.prod(dims), dtype=np.int32).reshape(dims)


@cases(
    case("Shape", [M], i64([2, 3]), out_type=tfir.int64),
    case("Size", [M], 6),
    case("Reshape", [M, [-1, 2]], [[1, 2], [3, 4], [5, 6]]),
    case("Reshape", [ints(0, 6), [0, -1, 2]], ints(0, 3, 2)),
    case("Reshape", [M, [-2, 2]], Invalid),
    case("Reshape", [M, [4, -1]], Invalid),
    case("ExpandDims", ["a", [-1]], ["a"]),
    case("ExpandDims", [M, 3], Invalid),
    case("Squeeze", [ints(1, 2, 1)], ints(2, 1), squeeze_dims=[0, -3]),
    case("Squeeze", [M], Invalid, squeeze_dims=[0]),
    case("Squeeze", [1], Invalid, squeeze_dims=[0]),
    case("ConjugateTranspose", [[[1j, 2]], [1, 0]], [[-1j], [2]]),
    case("Transpose", [M, [0, 0]], Invalid),
    case("InvertPermutation", [[2, 0, 1]], [1, 2, 0]),
    case("InvertPermutation", [[0, 0]], Invalid),
    case("BroadcastTo", [["a"], [2, 1]], [["a"], ["a"]]),
    case("BroadcastArgs", [[2, 1], [0]], [2, 0]),
    case("BroadcastGradientArgs", [[2, 1, 1], [1, 3]], ([1, 2], [0, 1])),
    case("Fill", [[2], b"a\0"], [b"a\0", b"a\0"]),
    case("Fill", [[-1], 0], Invalid),
    case("ZerosLike", [["a"]], [""]),
    case("EnsureShape", [M], Invalid, shape=ShapeAttr((None, 2))),
    case("Bitcast", [258], np.uint8([2, 1, 0, 0]), type=tfir.uint8),
    case("Bitcast", [np.uint8([1, 2, 3])], Invalid, type=tfir.int32),
    case("CheckNumerics", [[1.0, NAN]], Invalid, message="loss"),
)
def test_shapes(op_type, inputs, expected, attrs):
    check(op_type, inputs, expected, attrs)


@cases(
    case("Slice", [M, [1, 1], [1, -1]], [[5, 6]]),
    case("Slice", [M, [1, 1], [1, 3]], Invalid),
    case("StridedSlice", [M, [0, -1], [0, 0], [1, -2]], [[3], [6]], ellipsis_mask=1),
    case("StridedSlice", [["a", "b"], [-1], [0], [1]], "b", shrink_axis_mask=1),
    case("StridedSlice", [M, [2], [3], [1]], Invalid, shrink_axis_mask=1),
    case("StridedSlice", [M, [0], [1], [0]], Invalid),
    case("StridedSliceGrad", [[4], [3], [0], [-2], [7, 8]], [0, 8, 0, 7]),
    case("Split", [0, M], ([[1, 2, 3]], [[4, 5, 6]]), num_split=2),
    case("Split", [1, M], Invalid, num_split=2),
    case("SplitV", [M, [-1, 1], -1], ([[1, 2], [4, 5]], [[3], [6]]), num_split=2),
    case("SplitV", [M, [-1, 4], 1], Invalid, num_split=2),
    case("Unpack", [["a", "b"]], ("a", "b"), num=2),
    case("ReverseV2", [M, [-1]], [[3, 2, 1], [6, 5, 4]]),
    case("ReverseV2", [M, [1, -1]], Invalid),
    case("ReverseSequence", [M, i64([2, 3])], [[2, 1, 3], [6, 5, 4]], seq_dim=1),
    case("Roll", [M, [1, 4], [1, -1]], [[2, 3, 1], [5, 6, 4]]),
    case("ConcatV2", [[[1]], [[2, 3]], -1], [[1, 2, 3]]),
    case("ConcatV2", [[[1]], [[2, 3]], 0], Invalid),
    case("ConcatOffset", [1, [2, 3], [2, 5]], ([0, 0], [0, 3])),
    case("Pack", [[1, 2], [3, 4]], [[1, 3], [2, 4]], axis=-1),
    case("Pack", [[1], [3, 4]], Invalid),
    case("Tile", [[[1], [2]], [2, 2]], [[1, 1], [2, 2], [1, 1], [2, 2]]),
    case("Pad", [["a"], [[1, 1]]], ["", "a", ""]),
    case("PadV2", [[1], [[0, 2]], 9], [1, 9, 9]),
    case("Pad", [[1], [[-1, 0]]], Invalid),
    case("MirrorPad", [[1, 2, 3], [[2, 1]]], [3, 2, 1, 2, 3, 2], mode="REFLECT"),
    case("MirrorPad", [[1, 2], [[2, 1]]], [2, 1, 1, 2, 2], mode="SYMMETRIC"),
    case("MirrorPad", [[1, 2], [[2, 0]]], Invalid, mode="REFLECT"),
    case("MirrorPadGrad", [[1, 2, 3, 4, 5, 6], [[2, 1]]], [3, 12, 6], mode="REFLECT"),
)
def test_slicing_and_joining(op_type, inputs, expected, attrs):
    check(op_type, inputs, expected, attrs)


@cases(
    case("GatherV2", [M, [2, 0], 1], [[3, 1], [6, 4]]),
    case("GatherV2", [M, [[2], [0]], 1], [[3], [4]], batch_dims=1),
    case("GatherV2", [["a", "b"], 1, 0], "b"),
    case("GatherV2", [M, [-1], 0], Invalid),
    case("GatherNd", [M, [[1, 2], [0, 0]]], [6, 1]),
    case("GatherNd", [M, [[0, 3]]], Invalid),
    case("GatherNd", [M, [[0, 3], [0, 1]]], [0, 2], bad_indices_policy="IGNORE"),
    case("OneHot", [[1, -1, 2], 2, "y", "n"], [["n", "n", "n"], ["y", "n", "n"]], axis=0),
    case("Where", [[[0.0, NAN], [2.0, 0.0]]], i64([[0, 1], [1, 0]])),
    case("UnravelIndex", [[5, 1], [2, 3]], [[1, 0], [2, 1]]),
    case("ScatterNd", [[[1], [1]], [2, 3], [3]], [0, 5, 0]),
    case("ScatterNd", [[[3]], [2], [3]], Invalid),
    case("TensorScatterUpdate", [["a", "b"], [[1]], ["c"]], ["a", "c"]),
    case("TensorScatterMax", [M, [[0], [0]], [[0, 9, 0], [7, 0, 0]]], [[7, 9, 3], [4, 5, 6]]),
    case("TensorScatterAdd", [[1, 2], [0, 1], [1, 1]], Invalid),
    case("TensorStridedSliceUpdate", [M, [1], [2], [1], 0], [[1, 2, 3], [0, 0, 0]]),
    case("InplaceSub", [[5, 5], [-1, 3], [1, 2]], [5, 2]),
    case("DynamicPartition", [[5, 6, 7], [1, 0, 1]], ([6], [5, 7]), num_partitions=2),
    case("DynamicPartition", [[5], [2]], Invalid, num_partitions=2),
    case("DynamicStitch", [[1, 0], 1, [5, 6], 7], [6, 7], N=2, T=tfir.int32),
    case("UniqueWithCounts", [["b", "a", "b"]], (["b", "a"], [0, 1, 0], [2, 1])),
    case("Unique", [[NAN, 0.0, NAN, -0.0]], ([NAN, 0.0, NAN], [0, 1, 2, 1])),
    case("Unique", [[2**30, -(2**30), 2**30]], ([2**30, -(2**30)], [0, 1, 0])),
    case("UniqueV2", [[[2, 1, 2], [0, 0, 0]], [1]], ([[2, 1], [0, 0]], [0, 1, 0])),
    case("ListDiff", [[3, 1, 3, 2], [1]], ([3, 3, 2], [0, 2, 3])),
)
def test_indexing(op_type, inputs, expected, attrs):
    check(op_type, inputs, expected, attrs)


@cases(
    case("Diag", [[1, 2]], [[1, 0], [0, 2]]),
    case("DiagPart", [M], Invalid),
    case("MatrixDiagV3", [[1, 2], 1, -1, -1, 9], [[9, 1, 9], [9, 9, 2], [9, 9, 9]]),
    case("MatrixDiagV3", [[1, 2], 0, 3, 3, 0], Invalid),
    case("MatrixDiagPartV3", [SQUARE, [-1, 1], 0], [[0, 2, 6], [1, 5, 9], [4, 8, 0]]),
    case("MatrixDiagPartV2", [SQUARE, [-1, 1], 0], [[2, 6, 0], [1, 5, 9], [4, 8, 0]]),
    case("MatrixSetDiagV3", [M, [[9, 0], [7, 8]], [1, 2]], [[1, 7, 0], [4, 5, 8]]),
    case("MatrixSetDiag", [M, [0, 0, 0]], Invalid),
    case("MatrixBandPart", [SQUARE, 1, 0], [[1, 0, 0], [4, 5, 0], [0, 8, 9]]),
    case("SpaceToBatchND", [[[1, 2, 3]], [2], [[1, 0]]], [[0, 2], [1, 3]]),
    case("BatchToSpaceND", [[[0, 2], [1, 3]], [2], [[1, 0]]], [[1, 2, 3]]),
    case("SpaceToBatchND", [[[1, 2, 3]], [2], [[0, 0]]], Invalid),
    case("SpaceToDepth", [ints(1, 2, 4, 1)], [[[[0, 1, 4, 5], [2, 3, 6, 7]]]], block_size=2),
    case("DepthToSpace", [[[[[0, 1, 4, 5], [2, 3, 6, 7]]]]], ints(1, 2, 4, 1), block_size=2),
    case("DataFormatDimMap", [[1, -1]], [2, 1]),
    case("DataFormatVecPermute", [[1, 2, 3, 4]], [1, 4, 2, 3]),
    case("DataFormatVecPermute", [[1, 2, 3, 4]], Invalid, dst_format="NNHW"),
)
def test_diagonals_and_blocks(op_type, inputs, expected, attrs):
    check(op_type, inputs, expected, attrs)


def test_geometry_needs_no_data():
    index = slicing.strided_index(
        4, [1, 0, 0, 5], [0] * 4, [1, 1, 1, -1],
        shrink_axis_mask=1, ellipsis_mask=2, new_axis_mask=4, end_mask=8,
    )  # fmt: skip
    assert index == (1, slice(None), slice(None), None, slice(5, None, -1))
    assert shape.reshaped((2**40, 6), (3, -1)) == (3, 2**41)


def test_a_broadcast_past_the_limit_is_refused():
    with pytest.raises(ResourceExhaustedError):
        run_op("BroadcastTo", 1.0, [2**30, 2**30])


@pytest.mark.parametrize("dtype", [np.float32, ml_dtypes.bfloat16, np.int64])
@pytest.mark.parametrize("width", [1, 200, 300])
def test_row_scatter_adds_repeated_rows_at_every_width(dtype, width):
    target, rows = np.zeros((3, width), dtype), np.arange(100) % 2
    scatter.scatter_rows(target, rows, np.ones((100, width), dtype), "add")
    assert_tensor(target, np.repeat([[50], [50], [0]], width, axis=1).astype(dtype))


def test_integer_scatter_division_rounds_towards_zero():
    target = np.int32([-7, 7, -50])
    scatter.scatter_rows(target, np.int32([0, 1, 2, 2]), np.int32([2, -2, -3, 3]), "div")
    assert_tensor(target, [-3, -3, 5])


def test_a_failed_scatter_writes_nothing():
    target = np.int32(M)
    with pytest.raises(Invalid):
        scatter.scatter_nd(target, np.int32([[0, 0], [2, 0]]), np.int32([9, 9]), "update")
    assert_tensor(target, M)


def test_scatter_reaches_a_strided_target():
    target = np.int32(M).T
    scatter.scatter_nd(target, np.int32([[2, 0]]), np.int32([10]), "mul")
    assert_tensor(target.T, [[1, 2, 30], [4, 5, 6]])


@settings(derandomize=True, max_examples=30, deadline=None)
@given(st.lists(st.tuples(*[st.integers(1, 3)] * 2, st.integers(0, 2)), min_size=1, max_size=3))
def test_batch_to_space_undoes_space_to_batch(axes):
    x = ints(2, *(size for size, _, _ in axes), 2)
    block = [step for _, step, _ in axes]
    paddings = [[before, -(size + before) % step] for size, step, before in axes]
    batched = run_op("SpaceToBatchND", x, block, paddings)
    assert_tensor(run_op("BatchToSpaceND", batched, block, paddings), x)
