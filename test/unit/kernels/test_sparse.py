"""Sparse, set and cross kernels. The results and error classes are TensorFlow's."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tfir
from op_cases import case, cases, check, i64
from ops import as_tensor, assert_tensor, run_op
from tfir.dialects.proto.errors import InternalError
from tfir.dialects.proto.errors import InvalidArgumentError as Invalid


def sparse(dense):
    """The parts of the sparse tensor with the non-zero elements of `dense`."""
    dense = as_tensor(dense)
    indices = np.argwhere(dense)
    return i64(indices), dense[tuple(indices.T)], i64(dense.shape)


A = sparse([[1, 0, 2], [0, 0, 0], [0, 3, 0]])
B = sparse([[0, 4, -2], [0, 0, 0], [0, -1, 0]])
UNORDERED = (A[0][::-1], A[1][::-1], A[2])
OUTSIDE = (i64([[0, 3]]), [1], i64([3, 3]))
HUGE = 2**62
CROSSED = (*sparse([["a", "b"], ["", ""]]), i64([[1, -2], [3, 4]]))
CROSS_TYPES = {"N": 1, "sparse_types": [tfir.string], "dense_types": [tfir.int64]}
CROSS_INDICES = i64([[0, 0], [0, 1], [0, 2], [0, 3]])


@cases(
    case("SparseToDense", [[0, 2], [3], "x", "-"], ["x", "-", "x"]),
    case("SparseToDense", [[2, 0], [3], 1, 0], Invalid),
    case("SparseToDense", [[2, 0], [3], 1, 0], [1, 0, 1], validate_indices=False),
    case("SparseToDense", [[-1], [3], 1, 0], Invalid, validate_indices=False),
    case("SparseReorder", UNORDERED, A[:2]),
    case(
        "SparseReorder",
        [i64([[HUGE, 0], [1, HUGE]]), [1, 2], i64([HUGE + 1] * 2)],
        (i64([[1, HUGE], [HUGE, 0]]), [2, 1]),
    ),
    case("SparseReorder", [A[0], [1], A[2]], Invalid),
    case("SparseReshape", [A[0], A[2], i64([-1])], (i64([[0], [2], [7]]), i64([9]))),
    case("SparseReshape", [A[0], A[2], i64([2, -1])], Invalid),
    case(
        "SparseConcat",
        [A[0], B[0], A[1], B[1], A[2], B[2]],
        sparse([[1, 0, 2, 0, 4, -2], [0] * 6, [0, 3, 0, 0, -1, 0]]),
        concat_dim=-1,
        N=2,
        T=tfir.int32,
    ),
    case(
        "SparseSplit",
        [i64(1), *A],
        (i64([[0, 0], [2, 1]]), i64([[0, 0]]), [1, 3], [2], i64([3, 2]), i64([3, 1])),
        num_split=2,
    ),
    case("SparseSlice", [*A, i64([0, 1]), i64([2, 9])], sparse([[0, 2], [0, 0]])),
    case("SparseSliceGrad", [[7], A[0], i64([0, 1]), i64([[0, 1]])], [0, 7, 0]),
    case(
        "SparseFillEmptyRows",
        [*UNORDERED, 9],
        (i64([[0, 2], [0, 0], [1, 0], [2, 1]]), [2, 1, 9, 3], [False, True, False], i64([3, 0, 1])),
    ),
    case("SparseFillEmptyRowsGrad", [i64([3, 0]), [1, 2, 3, 4]], ([4, 1], 5)),
    case("SerializeManySparse", UNORDERED, Invalid),
    case("DeserializeSparse", [["x", "y", "z"]], Invalid, dtype=tfir.int32),
)
def test_structure(op_type, inputs, expected, attrs):
    check(op_type, inputs, expected, attrs)


@cases(
    case("SparseAdd", [*A, *B, 0], (i64([[0, 0], [0, 1], [0, 2], [2, 1]]), [1, 4, 0, 2], A[2])),
    case("SparseAdd", [*A, *B, 3], sparse([[1, 4, 0], [0] * 3, [0] * 3])),
    case("SparseAdd", [*A, *sparse([[1]]), 0], Invalid),
    case("SparseAddGrad", [[7, 8], A[0], B[0], i64([[0, 1], [2, 1]])], ([0, 0, 8], [7, 0, 8])),
    case("SparseSparseMinimum", [*A, *B], (i64([[0, 0], [0, 1], [0, 2], [2, 1]]), [0, 0, -2, -1])),
    case("SparseTensorDenseAdd", [*sparse([0, 2]), [5, 5]], [5, 7]),
    case("SparseDenseCwiseDiv", [*B, [[3], [1], [2]]], [1, 0, 0]),
    case("SparseDenseCwiseMul", [*OUTSIDE, [1]], Invalid),
    case("SparseReduceMax", [*B, [1]], [4, 0, -1]),
    case("SparseReduceSum", [*OUTSIDE, [0]], InternalError),
    case("SparseReduceSumSparse", [*A, -1], sparse([[3], [0], [3]]), keep_dims=True),
    case("SparseSoftmax", sparse([[900.0, 0, 900], [0, -5, 0]]), [0.5, 0.5, 1]),
    case("SparseTensorDenseMatMul", [*A, [[1], [2], [3]]], [[1], [9], [2]], adjoint_a=True),
    case("SparseTensorDenseMatMul", [*OUTSIDE, [[1], [2], [3]]], Invalid),
)
def test_arithmetic(op_type, inputs, expected, attrs):
    check(op_type, inputs, expected, attrs)


@cases(
    case("SetSize", sparse([[4, 4, 5], [0, 0, 0]]), [2, 0]),
    case("SetSize", UNORDERED, Invalid),
    case(
        "DenseToDenseSetOperation",
        [[["b", "a", "b"]], [["c", "a"]]],
        sparse([["a", "b", "c"]]),
        set_operation="union",
    ),
    case(
        "DenseToSparseSetOperation",
        [[[2, 5], [6, 6], [3, 3]], *A],
        sparse([[5], [6], [0]]),
        set_operation="a-b",
    ),
    case(
        "SparseToSparseSetOperation",
        [*A, *sparse([[2], [2], [2]])],
        sparse([[2], [0], [0]]),
        set_operation="intersection",
    ),
    case(
        "EditDistance",
        [*sparse([[1, 2, 3], [1, 0, 0], [0] * 3, [0] * 3]), *sparse([[2, 4], [0, 0], [1, 1]])],
        [1.0, np.inf, 1.0, 0.0],
    ),
    case(
        "SparseCrossV2",
        [*CROSSED, "+"],
        (CROSS_INDICES, ["a+1", "a+-2", "b+1", "b+-2"], i64([2, 4])),
        **CROSS_TYPES,
    ),
    case(
        "SparseCross",
        CROSSED,
        (CROSS_INDICES, i64([485, 318, 983, 154]), i64([2, 4])),
        hashed_output=True,
        num_buckets=1000,
        hash_key=956888297470,
        out_type=tfir.int64,
        internal_type=tfir.int64,
        **CROSS_TYPES,
    ),
    case(
        "SparseCrossHashed",
        [*CROSSED, i64(1000), False, i64([1, 2])],
        (CROSS_INDICES, i64([41, 604, 322, 346]), i64([2, 4])),
        **CROSS_TYPES,
    ),
)
def test_sets_and_crosses(op_type, inputs, expected, attrs):
    check(op_type, inputs, expected, attrs)


def levenshtein(a, b):
    row = list(range(len(b) + 1))
    for i, x in enumerate(a, 1):
        above, row = row, [i]
        for j, y in enumerate(b):
            row.append(min(above[j + 1] + 1, row[j] + 1, above[j] + (x != y)))
    return row[-1]


WORDS = st.lists(st.integers(1, 3), max_size=7)


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.lists(st.tuples(WORDS, WORDS), min_size=1, max_size=5))
def test_edit_distances_of_a_batch_are_those_of_its_pairs(pairs):
    sides = [sparse([w + [0] * (7 - len(w)) for w in side]) for side in zip(*pairs, strict=True)]
    distances = run_op("EditDistance", *sides[0], *sides[1], normalize=False)
    assert distances.tolist() == [levenshtein(*pair) for pair in pairs]


@pytest.mark.parametrize("dtype", [np.float16, np.int32, np.complex64])
def test_a_large_sparse_product_is_the_dense_one(dtype):
    a, b = np.random.default_rng(0).integers(0, 3, (2, 40, 40)).astype(dtype)
    assert_tensor(run_op("SparseTensorDenseMatMul", *sparse(a), b), a @ b)


def assert_sparse(actual, expected):
    for part, wanted in zip(actual, expected, strict=True):
        assert_tensor(part, wanted)


@pytest.mark.parametrize("op_type", ["SerializeSparse", "SerializeManySparse"])
@pytest.mark.parametrize("carrier", [tfir.string, tfir.variant])
def test_serializing_round_trips(op_type, carrier):
    graph = tfir.Graph()
    serialized = graph.op(op_type, *A, out_type=carrier)
    parts = graph.op("DeserializeSparse", serialized, dtype=tfir.int32)
    assert_sparse(tfir.Session(graph).run(parts), A)


def test_a_sparse_tensor_is_taken_from_a_map_once():
    graph = tfir.Graph()
    added = graph.op("AddManySparseToTensorsMap", *A, shared_name="rows")
    handles = graph.placeholder(tfir.int64, [None])
    taken = graph.op("TakeManySparseFromTensorsMap", handles, dtype=tfir.int32, shared_name="rows")
    session = tfir.Session(graph)
    feeds = {handles: session.run(added)[::-2]}
    assert_sparse(session.run(taken, feeds), sparse([[0, 3, 0], [1, 0, 2]]))
    with pytest.raises(Invalid, match="handle"):
        session.run(taken, feeds)


@pytest.mark.parametrize("batch", [(), (2,)])
def test_sparse_matrices_compute_as_dense_ones(batch):
    a, b = np.random.default_rng(0).integers(-1, 2, (2, *batch, 4, 4)).astype(np.float32)
    graph, typed = tfir.Graph(), {"type": tfir.float32}
    x, y = (graph.op("SparseTensorToCSRSparseMatrix", *sparse(m)) for m in (a, b))
    matrices = [
        graph.op("SparseMatrixAdd", x, y, 2.0, -1.0),
        graph.op("SparseMatrixMul", x, 3.0),
        graph.op("SparseMatrixSparseMatMul", x, y, transpose_b=True, **typed),
    ]
    fetches = [graph.op("CSRSparseMatrixToDense", m, **typed) for m in matrices]
    fetches += graph.op("SparseMatrixMatMul", x, b), graph.op("SparseMatrixNNZ", x)
    counts = np.int32(np.count_nonzero(a, axis=(-2, -1)))
    expected = [2 * a - b, 3 * a, a @ b.swapaxes(-1, -2), a @ b, counts]
    assert_sparse(tfir.Session(graph).run(fetches), expected)
