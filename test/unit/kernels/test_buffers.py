"""Staging areas, barriers and accumulators."""

import numpy as np
import pytest

import tfir
from op_cases import i64
from tfir.errors import (
    CancelledError,
    DeadlineExceededError,
    InvalidArgumentError,
    OutOfRangeError,
    ResourceExhaustedError,
)

PAIR = [tfir.float32, tfir.int32]
FIRST_INSERTION = -(2**63)


def plain(result):
    return [*map(plain, result)] if isinstance(result, tuple) else np.asarray(result).tolist()


@pytest.fixture
def session():
    return tfir.Session(tfir.Graph())


@pytest.fixture
def run(session):
    """Adds a node and runs it at once."""

    def run(op_type, *inputs, timeout=None, **attrs):
        return plain(session.run(session.graph.op(op_type, *inputs, **attrs), timeout=timeout))

    return run


def test_a_staging_area_is_first_in_first_out(run):
    area = {"shared_name": "area", "dtypes": PAIR, "capacity": 2}
    for n in (1, 2):
        run("Stage", [n / 2, n], **area)
    with pytest.raises(DeadlineExceededError):
        run("Stage", [0.0, 0], timeout=0.01, **area)
    assert run("StagePeek", 1, **area) == [1.0, 2]
    assert run("Unstage", **area) == [0.5, 1]
    assert run("StageSize", **area) == 1
    run("StageClear", **area)
    assert run("StageSize", **area) == 0


def test_one_run_may_stage_and_unstage(session):
    graph, area = session.graph, {"shared_name": "area", "dtypes": PAIR}
    get, put = graph.op("Unstage", **area), graph.op("Stage", [0.5, 1], **area)
    assert plain(session.run([get, put], timeout=5)[0]) == [0.5, 1]


def test_a_staged_feed_is_copied(session, run):
    x, value = session.graph.placeholder(tfir.float32), np.float32([1, 2])
    session.run(session.graph.op("Stage", [x], shared_name="area"), {x: value})
    value[:] = 0
    assert np.ravel(run("Unstage", dtypes=PAIR[:1], shared_name="area")).tolist() == [1, 2]


def test_a_tuple_must_fit_the_memory_limit(run):
    with pytest.raises(ResourceExhaustedError):
        run("Stage", [0.5, 1], memory_limit=7)


@pytest.mark.parametrize("kind", ["Map", "OrderedMap"])
def test_a_keyed_tuple_comes_and_goes_in_parts(run, kind):
    area = {"shared_name": "area", "dtypes": PAIR}
    run(f"{kind}Stage", 5, [1], [7], **area)
    with pytest.raises(InvalidArgumentError, match="already has"):
        run(f"{kind}Stage", 5, [1], [8], **area)
    assert (run(f"{kind}Size", **area), run(f"{kind}IncompleteSize", **area)) == (0, 1)
    run(f"{kind}Stage", 5, [0], [0.5], **area)
    run(f"{kind}Stage", 3, [0, 1], [1.5, 9], **area)
    assert run(f"{kind}UnstageNoKey", [0, 1], **area) == [3, 1.5, 9]
    assert run(f"{kind}Peek", 5, [0, 1], **area) == [0.5, 7]
    run(f"{kind}Unstage", 5, [0], shared_name="area", dtypes=PAIR[:1])
    with pytest.raises(InvalidArgumentError, match="already taken"):
        run(f"{kind}Unstage", 5, [0, 1], **area)


def test_a_closed_barrier_only_finishes_what_has_begun(session, run):
    barrier = session.graph.op("Barrier", component_types=PAIR, shapes=[[], []])
    run("BarrierInsertMany", barrier, ["a"], [0.5], component_index=0)
    run("BarrierInsertMany", barrier, ["b"], [1.5], component_index=0)
    with pytest.raises(InvalidArgumentError, match="already has"):
        run("BarrierInsertMany", barrier, ["b"], [1.5], component_index=0)
    run("BarrierClose", barrier)
    with pytest.raises(CancelledError):
        run("BarrierInsertMany", barrier, ["c"], [3], component_index=1)
    assert run("BarrierIncompleteSize", barrier) == 2
    run("BarrierInsertMany", barrier, ["b", "a"], [2, 1], component_index=1)
    assert run("BarrierReadySize", barrier) == 2
    with pytest.raises(OutOfRangeError):
        run("BarrierTakeMany", barrier, 3, component_types=PAIR)
    assert run("BarrierTakeMany", barrier, 3, component_types=PAIR, allow_small_batch=True) == [
        [FIRST_INSERTION, FIRST_INSERTION + 1],
        [b"a", b"b"],
        [0.5, 1.5],
        [1, 2],
    ]


@pytest.mark.parametrize("prefix", ["", "Resource"])
@pytest.mark.parametrize(("reduction", "expected"), [("MEAN", [2, 3]), ("SUM", [4, 6])])
def test_an_accumulator_drops_stale_gradients(session, run, prefix, reduction, expected):
    attrs = {"dtype": tfir.float32, "shape": [None], "reduction_type": reduction}
    handle = session.graph.op(f"{prefix}ConditionalAccumulator", **attrs)
    run(f"{prefix}AccumulatorSetGlobalStep", handle, 1)
    for step, gradient in ((1, [1.0, 2.0]), (0, [9.0, 9.0]), (2, [3.0, 4.0])):
        run(f"{prefix}AccumulatorApplyGradient", handle, step, gradient)
    with pytest.raises(InvalidArgumentError, match="one shape"):
        run(f"{prefix}AccumulatorApplyGradient", handle, 1, [1.0])
    assert run(f"{prefix}AccumulatorTakeGradient", handle, 2, dtype=tfir.float32) == expected
    run(f"{prefix}AccumulatorApplyGradient", handle, 1, [1.0])
    assert run(f"{prefix}AccumulatorNumAccumulated", handle) == 0


def test_a_sparse_mean_counts_each_row_alone(session, run):
    handle = session.graph.op("SparseConditionalAccumulator", dtype=tfir.float32, shape=[4, 1])

    def apply(indices, rows):
        inputs = handle, 0, i64(indices), rows, i64([4, 1])
        run("SparseAccumulatorApplyGradient", *inputs, has_known_shape=True)

    apply([0, 3], [[1.0], [2.0]])
    apply([3], [[4.0]])
    with pytest.raises(InvalidArgumentError, match="past row 4"):
        apply([4], [[4.0]])
    result = run("SparseAccumulatorTakeGradient", handle, 2, dtype=tfir.float32)
    assert result == [[0, 3], [[1], [3]], [4, 1]]
