"""Threads that each take their own examples of a batch."""

import random

import numpy as np
import pytest

import tfir
from native import RandomGraph, assert_like_numpy, compiled, function, graph_with, run_native
from tfir.dialects import attr_value
from tfir.dialects.prim import ops
from tfir.passes.native import partition

F32, I32 = tfir.float32, tfir.int32
NUMBERS = np.random.default_rng(0)
ITEM = {"element_dtype": F32}


@pytest.fixture
def stretches(monkeypatch):
    """For each stretch that is split, its number of parts and whether it has a loop."""
    found, replace = [], partition._replace

    def record(stretch, how):
        found.append((how.parts, any(isinstance(op, ops.RepeatOp) for op in stretch)))
        replace(stretch, how)

    monkeypatch.setattr(partition, "_replace", record)
    return found


@pytest.mark.parametrize("threads", [2, 3, 4])
def test_random_graphs_keep_their_results(threads, stretches, monkeypatch):
    """Whatever can be cut is, however little it gains."""
    monkeypatch.setattr(partition._Prices, "gain", lambda self, op, cut: 1e4 if cut else 0)
    for seed in range(15):
        case = RandomGraph(random.Random(seed + 100 * threads), 8, (1, 2, 4, 6, 12, 12, 7))
        results = run_native(case.graph, case.fetches, case.feeds, threads)
        assert_like_numpy(case.graph, case.fetches, case.feeds, results, tolerance=1e-3)
    assert len(stretches) >= 8


def recurrence(goes_on, mixes=False):
    """States for 20 steps, from words that are looked up inside the loop."""
    table, across = (NUMBERS.standard_normal((n, 96), np.float32) / 9 for n in (50, 96))

    def body(g, step, state, words, states):
        state = g.op("Tanh", g.op("GatherV2", table, words[:, step], 0) + state @ across)
        if mixes:
            state -= g.op("Mean", state, 0)
        return [step + 1, state, words, g.op("TensorListSetItem", states, step, state)]

    types = I32, F32, I32, tfir.variant
    graph = graph_with(function("body", body, *types), function("cond", goes_on, *types))
    words = graph.placeholder(I32)
    start = [graph.constant(0), np.zeros((8, 96), np.float32), words]
    steps, _, _, states = graph.op(
        "While",
        [*start, graph.op("TensorListReserve", [8, 96], 20, **ITEM)],
        **{name: attr_value.function(name) for name in ("cond", "body")},
    )
    fetches = [steps, graph.op("TensorListStack", states, [8, 96], **ITEM)]
    return graph, fetches, {words: NUMBERS.integers(50, size=(8, 20), dtype=np.int32)}


def counted(g, step, *_):
    return [step < 20]


@pytest.mark.parametrize(("threads", "parts"), [(2, 2), (4, 4), (16, 8)])
def test_each_thread_runs_a_whole_loop(threads, parts, stretches):
    case = recurrence(counted)
    assert_like_numpy(*case, run_native(*case, threads))
    assert stretches == [(parts, True)]


@pytest.mark.parametrize("row", [0, 7])
def test_a_bad_index_in_any_part_is_reported(row, stretches):
    graph, fetches, feeds = recurrence(counted)
    call, ((words, good),) = compiled(graph, fetches, feeds), feeds.items()
    bad = good.copy()
    bad[row, 13] = 50
    assert stretches == [(2, True)]
    assert call(bad) is None
    assert_like_numpy(graph, fetches, feeds, call(good))
    session = tfir.Session(graph, jit="always", num_threads=2)
    session.run(fetches, feeds)
    with pytest.raises(tfir.errors.InvalidArgumentError, match="50"):
        session.run(fetches, {words: bad})


@pytest.mark.parametrize(
    ("goes_on", "mixes"),
    [(counted, True), (lambda g, step, *_: [g.op("NotEqual", step, 20)], False)],
    ids=["the examples meet", "the loop has no bound"],
)
def test_other_loops_stay_whole(goes_on, mixes, stretches):
    case = recurrence(goes_on, mixes)
    assert_like_numpy(*case, run_native(*case))
    assert not any(has_loop for _, has_loop in stretches)


def test_a_long_loop_stays_whole_so_that_it_can_be_stopped(stretches):
    types = I32, I32, F32
    graph = graph_with(
        function("body", lambda g, n, last, x: [n + 1, last, x * 0.5], *types),
        function("cond", lambda g, n, last, x: [(n < 10**7) & (n < last)], *types),
    )
    last, x = graph.placeholder(I32), graph.placeholder(F32)
    callees = {name: attr_value.function(name) for name in ("cond", "body")}
    *_, y = graph.op("While", [graph.constant(0), last, x], **callees)
    (result,) = run_native(graph, [y], {last: np.array(3, np.int32), x: np.ones(64, np.float32)})
    assert result.tolist() == [0.125] * 64
    assert not stretches
