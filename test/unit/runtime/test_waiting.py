import _thread
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tfir
from ops import assert_tensor
from tfir.errors import (
    CancelledError,
    DeadlineExceededError,
    InvalidArgumentError,
    OutOfRangeError,
)

INTS = {"component_types": [tfir.int32]}


class Pipe:
    def __init__(self, kind="FIFOQueueV2", shape=(), **attrs):
        graph = self.graph = tfir.Graph()
        self.queue = graph.op(kind, shapes=[shape], **INTS, **attrs)
        self.x = graph.placeholder(tfir.int32)
        self.put = graph.op("QueueEnqueueV2", self.queue, [self.x])
        self.get = graph.op("QueueDequeueV2", self.queue, **INTS)
        self.close = graph.op("QueueCloseV2", self.queue)
        self.run = (session := tfir.Session(graph)).run
        self.session = session

    def batch(self, count, op="QueueDequeueManyV2"):
        return self.graph.op(op, self.queue, count, **INTS)


def flat(results):
    return np.ravel(results).tolist()


def test_a_producer_and_a_consumer_share_a_small_queue():
    pipe = Pipe(capacity=2)
    batch = pipe.batch(20)
    with ThreadPoolExecutor(1) as pool:
        taken = pool.submit(pipe.run, batch, timeout=30)
        for number in range(20):
            pipe.run(pipe.put, {pipe.x: number}, timeout=30)
        assert flat(taken.result()) == list(range(20))


def test_one_run_may_dequeue_what_it_enqueues():
    pipe = Pipe()
    assert flat(pipe.run([pipe.get, pipe.put], {pipe.x: 4}, timeout=30)[0]) == [4]


def test_a_timeout_loses_no_element():
    pipe = Pipe()
    pipe.run(pipe.put, {pipe.x: 1})
    with pytest.raises(DeadlineExceededError):
        pipe.run(pipe.batch(2), timeout=0.01)
    assert flat(pipe.run(pipe.get)) == [1]


def test_ctrl_c_stops_a_wait():
    pipe = Pipe()
    interrupt = threading.Timer(0.05, _thread.interrupt_main)
    with pytest.raises(KeyboardInterrupt):
        interrupt.start()
        pipe.run(pipe.get, timeout=30)


def test_closing_the_session_cancels_a_wait():
    pipe = Pipe(capacity=1)
    fill = pipe.graph.op("QueueEnqueueManyV2", pipe.queue, [[1, 2, 3]])
    with ThreadPoolExecutor(1) as pool:
        blocked = pool.submit(pipe.run, fill, timeout=30)
        pipe.run(pipe.get, timeout=30)
        pipe.session.close()
        assert isinstance(blocked.exception(), CancelledError)


def test_a_closed_queue_gives_what_is_left():
    pipe = Pipe("PaddingFIFOQueueV2", [None])
    for row in ([1], [2, 3]):
        pipe.run(pipe.put, {pipe.x: row})
    pipe.run(pipe.close)
    with pytest.raises(CancelledError):
        pipe.run(pipe.put, {pipe.x: [4]})
    with pytest.raises(OutOfRangeError):
        pipe.run(pipe.batch(3))
    assert flat(pipe.run(pipe.batch(3, "QueueDequeueUpToV2"))) == [1, 0, 2, 3]


def test_a_critical_section_is_atomic_and_a_failure_releases_it():
    graph = tfir.Graph()
    total, is_fine = graph.variable(0), graph.placeholder(tfir.bool)
    lock = graph.op("MutexLock", graph.op("MutexV2"))
    check = graph.op("Assert", is_fine, ["stop"], control_inputs=[lock])
    old = graph.op("ReadVariableOp", total.handle, dtype=tfir.int32, control_inputs=[check])
    slow_one = graph.op("Max", graph.op("Fill", [50_000], old - old + 1), 0)
    section = graph.op("ConsumeMutexLock", lock, control_inputs=[total.assign(old + slow_one)])
    session = tfir.Session(graph)
    session.run(total.initializer)
    with pytest.raises(InvalidArgumentError):
        session.run(section, {is_fine: False})
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda _: session.run(section, {is_fine: True}, timeout=30), range(200)))
    assert_tensor(session.run(total), 200)
