"""Eight threads on one session, on NumPy and in native code."""

import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tfir
from tfir.runtime.native import program

THREADS, ROUNDS = 8, 40
# Small integers, so that every sum is exact in whatever order it is taken.
WEIGHTS = np.random.default_rng(0).integers(-3, 4, (128, 128)).astype(np.float32)


@pytest.fixture(params=["never", "always"])
def open_session(request, monkeypatch):
    """Makes sessions for one path, and checks afterwards that it was the path taken."""
    programs, assemble = [], program.assemble
    monkeypatch.setattr(program, "assemble", lambda *args: programs.append(1) or assemble(*args))
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield lambda graph: tfir.Session(graph, jit=request.param, num_threads=2)
    sys.setswitchinterval(interval)
    assert bool(programs) == (request.param == "always")


def together(work):
    """Call `work(thread, round)` from threads that start at once, on a session that is cold."""
    start = threading.Barrier(THREADS)

    def rounds(thread):
        start.wait()
        for number in range(ROUNDS):
            work(thread, number)

    with ThreadPoolExecutor(THREADS) as pool:
        list(pool.map(rounds, range(THREADS)))


def test_each_thread_gets_its_own_answer(open_session):
    graph = tfir.Graph()
    x = graph.placeholder(tfir.float32, [None, 128])
    y = graph.op("Relu", x @ WEIGHTS) @ WEIGHTS
    session = open_session(graph)

    def work(thread, number):
        rows = np.roll(WEIGHTS, thread * ROUNDS + number)[: 128 if thread % 2 else 3]
        expected = np.maximum(rows @ WEIGHTS, 0) @ WEIGHTS
        np.testing.assert_array_equal(session.run(y, {x: rows}), expected)

    together(work)


def test_no_update_is_lost(open_session):
    graph = tfir.Graph()
    x, zeros = graph.placeholder(tfir.float32, [128, 128]), np.zeros_like(WEIGHTS)
    step = graph.op("Relu", x @ WEIGHTS)
    resource = graph.variable(zeros)
    reference = graph.op("VariableV2", dtype=tfir.float32, shape=zeros.shape)
    updates = [resource.assign_add(step), graph.op("AssignAdd", reference, step).op]
    session = open_session(graph)
    session.run([resource.initializer, graph.op("Assign", reference, zeros)])
    together(lambda thread, number: session.run(updates, {x: WEIGHTS}))
    expected = THREADS * ROUNDS * np.maximum(WEIGHTS @ WEIGHTS, 0)
    np.testing.assert_array_equal(session.run([resource, reference]), [expected, expected])


def test_a_thread_reads_what_it_wrote(open_session):
    """Native code takes a variable for a constant until it changes, which here it soon does."""
    graph = tfir.Graph()
    counts = graph.variable(np.zeros(THREADS, np.float32))
    x = graph.placeholder(tfir.float32, [THREADS])
    update, scaled = counts.assign_add(x), graph.op("Relu", x * counts) * 2.0
    session, own = open_session(graph), np.eye(THREADS, dtype=np.float32)
    session.run(counts.initializer)
    session.run(scaled, {x: own[0]})

    def work(thread, number):
        session.run(update, {x: own[thread]})
        result = session.run(scaled, {x: own[thread]})
        np.testing.assert_array_equal(result, 2 * (number + 1) * own[thread])

    together(work)
