"""A session's life: state, callables, partial runs, timeouts, threads and closing."""

import gc
import types
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tfir
from tfir.compiler import session as sessions
from tfir.errors import (
    DeadlineExceededError,
    FailedPreconditionError,
    InvalidArgumentError,
    UnimplementedError,
)


@pytest.fixture
def graph():
    graph = tfir.Graph()
    a, b = (graph.placeholder(tfir.float32, name=name) for name in "ab")
    graph.op("Mul", graph.op("Neg", a, name="minus"), b, name="product")
    return graph


def test_variables_belong_to_the_session(graph):
    v = graph.variable([1.0, 2.0])
    first, second = tfir.Session(graph), tfir.Session(graph)
    first.run(v.initializer)
    assert first.run(v.assign_add([1, 1])).tolist() == [2, 3]
    assert first.run(v * 2, {v: [5, 5]}).tolist() == [10, 10]
    assert v.shape == (2,)
    with pytest.raises(FailedPreconditionError):
        second.run(v)
    with pytest.raises(UnimplementedError, match="is a resource"):
        first.run(v.handle)


@pytest.mark.parametrize("jit", ["never", "auto"])
def test_results_are_the_callers_own(graph, jit):
    v, c, x = graph.variable([1.0]), graph.constant([2.0]), np.array([3.0], np.float32)
    fetches = [v, c, graph.op("Identity", c), graph.op("Identity", graph["a:0"])]
    session = tfir.Session(graph, jit=jit)
    session.run(v.initializer)
    for _ in range(3):
        results = session.run(fetches, {"a:0": x})
        for result, expected in zip(results, [1, 2, 2, 3], strict=True):
            assert result.tolist() == [expected]
            result[:] = 9
    assert x.tolist() == [3]


def test_startup_runs_in_each_new_session(graph):
    v = graph.variable(graph["a:0"])
    graph.startup = [(v.initializer.name, {"a:0": 4})]
    assert tfir.Session(graph).run(v) == 4


def test_the_shortcut_is_read_afresh_and_skipped_with_a_timeout(graph, monkeypatch):
    made = []

    class Spy(sessions.Executable):
        def __init__(self, *args):
            super().__init__(*args)
            made.append(self)

        def run(self, feeds, deadline):
            return ["checked"]

    monkeypatch.setattr(sessions, "Executable", Spy)
    session = tfir.Session(graph)
    call = session.make_callable(["minus:0", "a"], ["a:0"])
    assert call(1) == session.run(["minus:0", "a"], {graph["a:0"]: 1}) == ["checked", None]
    (executable,) = made
    executable.shortcut = lambda raw: [raw]
    assert call("raw") == session.run(["minus:0", "a"], {"a:0": "raw"}) == ["raw", None]
    assert session.run({"k": ["minus:0", "a"]}, {"a:0": "raw"}) == {"k": ["raw", None]}
    assert call(1, timeout=5) == ["checked", None]


def test_make_callable(graph):
    session = tfir.Session(graph)
    call = session.make_callable({"p": "product:0"}, ["a:0", graph["b:0"]])
    assert call(2, 3) == call(2, 3, options=None) == {"p": -6}
    with pytest.raises(TypeError, match="expected 2 feed values, got 3"):
        call(1, 2, 3)
    with pytest.raises(TypeError, match="must be a list"):
        session.make_callable("a:0", "a:0")
    with pytest.raises(ValueError, match="not in the graph"):
        session.make_callable("nope:0", ["a:0"])


def test_closing(graph):
    with tfir.Session(graph) as session:
        call = session.make_callable("minus:0", ["a:0"])
        assert call(1) == session.run("minus:0", {"a:0": 1}) == -1
    for use in (lambda: call(1), lambda: session.run("minus:0", {"a:0": 1})):
        with pytest.raises(RuntimeError, match="closed"):
            use()
    session.close()
    with pytest.raises(RuntimeError, match="empty"):
        tfir.Session(tfir.Graph()).run([])


def test_timeouts(graph):
    queue = graph.op("FIFOQueueV2", component_types=[tfir.int32])
    (blocked,) = graph.op("QueueDequeueV2", queue, component_types=[tfir.int32])
    session = tfir.Session(graph)
    with pytest.raises(DeadlineExceededError):
        session.run(blocked, timeout=0.01)
    with pytest.raises(DeadlineExceededError):
        session.run(blocked, options=types.SimpleNamespace(timeout_in_ms=10))
    with pytest.raises(ValueError, match="positive"):
        session.run(blocked, timeout=0)


def test_threads_share_a_session_whose_caches_overflow(graph, monkeypatch):
    monkeypatch.setattr(sessions, "MAX_EXECUTABLES", 2)
    monkeypatch.setattr(sessions, "_MAX_SPELLINGS", 3)
    total = graph.variable(0)
    steps = [total.assign_add(1).op for _ in range(8)]
    sums = [graph["a:0"] + n for n in range(8)]
    session = tfir.Session(graph)
    session.run(total.initializer)
    with ThreadPoolExecutor(8) as pool:
        results = pool.map(
            lambda i: session.run([sums[i % 8], steps[i % 8]], {"a:0": i}), range(200)
        )
        assert [*results] == [[i + i % 8, None] for i in range(200)]
    assert session.run(total) == 200


def test_a_session_keeps_no_feed(graph):
    session, x = tfir.Session(graph), np.ones(3, np.float32)
    session.run("minus:0", {"a:0": x})
    reference = weakref.ref(x)
    del x
    gc.collect()
    assert reference() is None


def test_a_partial_run_runs_each_op_once(graph):
    counter = graph.variable(0.0)
    counted = counter.assign_add(graph["a:0"])
    late = counted * graph["b:0"]
    session = tfir.Session(graph)
    session.run(counter.initializer)
    handle = session.partial_run_setup({"both": [counted, late]}, ["a:0", "b:0"])
    assert session.partial_run(handle, [], {"a:0": 2}) == []
    assert session.partial_run(handle, {"k": counted}) == {"k": 2}
    assert session.partial_run(handle, late, {"b:0": 10}) == 20
    assert session.run(counter) == 2
    with pytest.raises(InvalidArgumentError, match="not the handle"):
        session.partial_run(handle, [])


def test_a_partial_run_keeps_its_own_copies(graph):
    session, a = tfir.Session(graph), np.array([1, 2], np.float32)
    both = graph["product:0"] + graph["a:0"]
    handle = session.partial_run_setup(["minus:0", both], ["a:0", "b:0"])
    session.partial_run(handle, "minus:0", {"a:0": a})[:] = a[:] = 0
    assert session.partial_run(handle, both, {"b:0": 3}).tolist() == [-2, -4]


def test_a_partial_run_keeps_a_tensor_array_between_instalments(graph):
    array = graph.op("TensorArrayV2", 1, dtype=tfir.float32)
    written = graph.op("TensorArrayWriteV2", array, 0, graph["a:0"], 0.0)
    read = graph.op("TensorArrayReadV2", array, 0, written, dtype=tfir.float32)
    session = tfir.Session(graph)
    handle = session.partial_run_setup([written, read], "a:0")
    session.partial_run(handle, written, {"a:0": 7})
    assert session.partial_run(handle, read) == 7


def test_declared_ops_run_once_their_feeds_are_in(graph):
    v = graph.variable(graph["b:0"])
    session = tfir.Session(graph)
    handle = session.partial_run_setup(["minus:0", v.initializer], ["a:0", "b:0"])
    assert session.partial_run(handle, "minus:0", {"a:0": 1}) == -1
    session.partial_run(handle, (), {"b:0": 5})
    assert session.run(v) == 5


def test_mistakes_leave_a_partial_run_usable(graph):
    session = tfir.Session(graph)
    handle = session.partial_run_setup(["minus:0", "product:0"], ["a:0", "b:0"])
    with pytest.raises(InvalidArgumentError, match="need 'b:0' to be fed first"):
        session.partial_run(handle, "product:0", {"a:0": 1})
    assert session.partial_run(handle, "minus:0", {"a:0": 2}) == -2
    for fetch, feeds in (("minus:0", {}), ("a:0", {}), ([], {"a:0": 1}), ([], {"minus:0": 1})):
        with pytest.raises(InvalidArgumentError, match="already, or was not declared"):
            session.partial_run(handle, fetch, feeds)
    with pytest.raises(RuntimeError):
        session.partial_run(handle, "product")
    assert session.partial_run(handle, "product:0", {"b:0": 3}) == -6
    with pytest.raises(InvalidArgumentError, match="at least one fetch"):
        session.partial_run_setup([], ["a:0"])
    with pytest.raises(TypeError):
        session.partial_run_setup("a:0", ["a"])
