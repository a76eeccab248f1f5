"""What must not grow with the size of a model or with the length of its use."""

import gc
import tracemalloc
import weakref

import numpy as np
import pytest

import tfir
from native import run_native
from tfir.dialects import collector
from tfir.runtime.native import constants, kernel_cache

WEIGHTS = np.random.default_rng(0).random(1 << 18, np.float32)


def peak_bytes(work):
    work()  # for the imports
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_folding_keeps_no_intermediate_weights():
    graph = tfir.Graph()
    y = graph.constant(WEIGHTS)
    for _ in range(30):
        y = -y
    assert peak_bytes(lambda: graph.transform("fold-constants", fetches=[y])) < 6 * WEIGHTS.nbytes


def test_kernels_that_differ_only_in_scalars_share_their_code(monkeypatch):
    emitted, emit = [], kernel_cache.emit_kernel
    monkeypatch.setattr(kernel_cache, "emit_kernel", lambda *args: emitted.append(emit(*args)))
    graph, count = tfir.Graph(), 1200
    y = x = graph.placeholder(tfir.int32, [5])
    for n in range(count):
        y = y + (n + 1)
    (result,) = run_native(graph, [y], {x: np.arange(5, dtype=np.int32)})
    np.testing.assert_array_equal(result, np.arange(5) + count * (count + 1) // 2)
    assert len(emitted) <= 5


@pytest.mark.parametrize("jit", ["never", "always"])
def test_nothing_outlives_a_session_and_its_graph(jit):
    graph = tfir.Graph()
    x = graph.placeholder(tfir.float32, [4])
    y = graph.op("Relu", x * WEIGHTS[:4])
    with tfir.Session(graph, jit=jit) as session:
        for _ in range(2):
            session.run(y, {x: WEIGHTS[:4]})
    nodes = weakref.ref(graph.body)
    del graph, x, y, session
    gc.collect()
    assert nodes() is None


@pytest.mark.parametrize("jit", ["never", "always"])
def test_closing_frees_variables_and_code_without_the_collector(jit, monkeypatch):
    held, place = [], constants.place

    def watch(requests):
        arrays = place(requests)
        held.extend(map(weakref.ref, arrays))
        return arrays

    monkeypatch.setattr(constants, "place", watch)
    graph = tfir.Graph()
    variable, x = graph.variable(WEIGHTS[:99]), graph.placeholder(tfir.float32, [99])
    update, y = variable.assign_add(x), graph.op("Relu", x * WEIGHTS[-99:])
    with collector.paused():
        with tfir.Session(graph, jit=jit) as session:
            session.run(variable.initializer)
            session.run([update, y], {x: WEIGHTS[:99]})
            held.append(weakref.ref(session.variables()[variable.handle.op.name].base))
        assert [each() is None for each in held] == [True] * (2 if jit == "always" else 1)


def test_a_pause_that_ends_meanwhile_leaves_the_collector_on(monkeypatch):
    def is_paused_by_a_thread_that_now_resumes():
        gc.enable()
        return False

    with monkeypatch.context() as patch:
        patch.setattr(gc, "isenabled", is_paused_by_a_thread_that_now_resumes)
        with collector.paused():
            pass
    assert gc.isenabled()
