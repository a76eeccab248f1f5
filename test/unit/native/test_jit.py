"""When native code is made and used, and that it is as safe as the NumPy kernels."""

import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tfir
from native import assert_like_numpy, compiled, function, graph_with
from tfir.compiler.jit import Settings, executable, region
from tfir.dialects import attr_value
from tfir.runtime.kernels import registry
from tfir.runtime.native import program, team

F32, I32 = tfir.float32, tfir.int32
WEIGHTS = np.random.default_rng(0).standard_normal((256, 256), np.float32)


@pytest.fixture
def programs(monkeypatch):
    """Every program that is assembled during the test."""
    made, assemble = [], program.assemble
    monkeypatch.setattr(program, "assemble", lambda *args: made.append(assemble(*args)) or made[-1])
    return made


def dense_layer(**options):
    graph = tfir.Graph()
    x = graph.placeholder(F32, [None, 256])
    return tfir.Session(graph, **options).make_callable(graph.op("Relu", x @ WEIGHTS), [x])


def assert_layer(call, x):
    np.testing.assert_allclose(call(x), np.maximum(x @ WEIGHTS, 0), 1e-4, 1e-3)


def test_auto_compiles_only_what_is_hot(programs, monkeypatch):
    monkeypatch.setattr(executable, "_PRICE_OF_OUTLINING", 0)
    monkeypatch.setattr(region, "_LEAST_PRICE", 0)
    call = dense_layer(jit="auto")
    for rows in range(1, 60):
        assert_layer(call, WEIGHTS[:rows])
    assert not programs, "shapes that never repeat must not be compiled"
    for _ in range(4):
        assert_layer(call, WEIGHTS)
    assert len(programs) == 1


def test_never_does_not_import_llvm():
    script = """
import sys, tfir
graph = tfir.Graph()
x = graph.placeholder(tfir.float32)
y, session = x * 2, tfir.Session(graph)
for _ in range(20_000):
    session.run(y, {x: 1.0})
sys.exit("llvmlite" in sys.modules)
"""
    subprocess.run(
        [sys.executable, "-c", script], env=os.environ | {"TFIR_JIT": "never"}, check=True
    )


@pytest.mark.parametrize("settings", [("sometimes", None), (None, 0), (None, "two")])
def test_bad_settings(settings):
    with pytest.raises(tfir.errors.InvalidArgumentError, match="TFIR_"):
        Settings.resolve(*settings)


def test_feeds_of_any_layout_and_results_of_their_own():
    call = dense_layer(jit="always")
    x = WEIGHTS[:8]
    first = call(x)
    kept = first.copy()
    unaligned = np.frombuffer(b"\0" + x.tobytes(), np.float32, offset=1).reshape(8, 256)
    for other in (
        WEIGHTS.T[:8],
        WEIGHTS[7::-1],
        x.astype(">f4"),
        x.astype(float),
        unaligned,
        x[:3],
    ):
        assert_layer(call, other)
    np.testing.assert_array_equal(first, kept)
    with pytest.raises(ValueError, match="shape"):
        call(x[:, :5])


@pytest.mark.parametrize(
    ("build", "bad", "message"),
    [
        (lambda g, i: g.op("GatherV2", WEIGHTS, i, 0), 256, r"indices\[1\] = 256 is not in"),
        (lambda g, i: g.op("GatherV2", WEIGHTS, i, 0), -1, r"indices\[1\] = -1 is not in"),
        (lambda g, i: g.op("FloorDiv", 7, i), 0, "by zero"),
        (lambda g, i: g.op("Neg", i, control_inputs=[g.op("Assert", i[1] > 0, [i])]), 0, "assert"),
    ],
)
def test_bad_data_raises_the_kernels_error(build, bad, message):
    graph = tfir.Graph()
    i = graph.placeholder(I32, [2])
    y, good = build(graph, i), np.int32([1, 2])
    assert compiled(graph, [y], {i: good})(good) is not None
    session = tfir.Session(graph, jit="always")
    expected = session.run(y, {i: good})
    with pytest.raises(tfir.errors.InvalidArgumentError, match=f"(?i){message}"):
        session.run(y, {i: np.int32([1, bad])})
    np.testing.assert_array_equal(session.run(y, {i: good}), expected)


def test_ops_without_native_code_run_between_regions(programs):
    graph = tfir.Graph()
    x = graph.placeholder(F32)
    kept = graph.op("GatherNd", x, graph.op("Where", x * x > 1))
    session = tfir.Session(graph, jit="always")
    for values in ([2, 0.5, -3], [0, 0, 4], [0, 0, 0]):
        expected = [v + 1 for v in values if v * v > 1]
        assert session.run(kept + 1, {x: values}).tolist() == expected
    assert programs


def test_a_variable_that_was_compiled_in_can_still_change():
    graph = tfir.Graph()
    x, weights = graph.placeholder(F32, [1, 2]), graph.variable(np.float32([[1], [2]]))
    y, grow = x @ weights, weights.assign_add(np.float32([[10], [10]]))
    session, feed = tfir.Session(graph, jit="always"), {x: np.float32([[1, 1]])}
    session.run(weights.initializer)
    for expected in (3, 23, 43):
        assert [session.run(y, feed).item() for _ in range(3)] == [expected] * 3
        session.run(grow)


def test_a_constant_that_waits_for_a_value_does_not_split_the_call():
    graph = tfir.Graph()
    x = graph.placeholder(F32)
    builder = graph.new_operation("Const", "late").add_control_input((-x).op)
    late = builder.set_attr_type("dtype", F32).set_attr_tensor("value", np.float32(3)).finish()
    value = np.float32([1, 2])
    assert compiled(graph, [x * late.outputs[0]], {x: value})(value)[0].tolist() == [3, 6]


def test_a_seeded_stream_goes_on_when_the_call_turns_hot(monkeypatch):
    monkeypatch.setattr(executable, "_PRICE_OF_OUTLINING", 0)
    graph = tfir.Graph()
    noise = graph.op("RandomUniform", [3], dtype=F32, seed=1, seed2=2) * 2
    sessions = [tfir.Session(graph, jit=mode) for mode in ("auto", "never")]
    np.testing.assert_array_equal(*([session.run(noise) for _ in range(6)] for session in sessions))


def test_threads_share_a_call():
    call = dense_layer(jit="always", num_threads=2)
    call(WEIGHTS)
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda shift: assert_layer(call, np.roll(WEIGHTS, shift)), range(200)))


def test_workers_sleep_when_idle():
    dense_layer(jit="always", num_threads=3)(WEIGHTS)
    deadline = time.monotonic() + 30
    while len(team.team(3).sleepers) < 2:
        assert time.monotonic() < deadline
        time.sleep(0.01)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_runs_and_compiles():
    call = dense_layer(jit="always", num_threads=2)
    call(WEIGHTS)
    if (child := os.fork()) == 0:
        status = 1
        try:
            signal.alarm(60)
            assert_layer(call, WEIGHTS)
            assert_layer(call, WEIGHTS[:100])
            status = 0
        finally:
            os._exit(status)
    assert os.waitpid(child, 0)[1] == 0


@pytest.fixture
def countdown():
    """A native loop that ends only if it starts from an even number."""
    graph = graph_with(
        function("cond", lambda g, n: [g.op("NotEqual", n, 0)], I32),
        function("body", lambda g, n: [n - 2], I32),
    )
    n = graph.placeholder(I32, [])
    (end,) = graph.op(
        "While", [n], **{name: attr_value.function(name) for name in ("cond", "body")}
    )
    session = tfir.Session(graph, jit="always")
    assert session.run(end, {n: 2}) == 0
    assert session.run(end, {n: 20_000_000}) == 0
    return lambda **options: session.run(end, {n: 1}, **options)


def test_a_timeout_stops_an_endless_loop(countdown):
    with pytest.raises(tfir.errors.DeadlineExceededError):
        countdown(timeout=0.05)


def test_ctrl_c_stops_an_endless_loop(countdown):
    threading.Timer(0.05, signal.raise_signal, [signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        countdown()


def test_a_file_is_not_compiled_in(tmp_path, programs):
    graph, path = tfir.Graph(), tmp_path / "offsets"
    x = graph.placeholder(tfir.uint8, [2])
    y = x + graph.op("DecodeRaw", graph.op("ReadFile", str(path)), out_type=tfir.uint8)
    session = tfir.Session(graph, jit="always", readable=path)
    for offset in range(4):
        path.write_bytes(bytes([offset, offset]))
        assert session.run(y, {x: [0, 1]}).tolist() == [offset, offset + 1]
    assert programs


def test_a_users_kernel_is_not_replaced_by_native_code(monkeypatch, programs):
    monkeypatch.setattr(registry, "_FACTORIES", registry.supported_ops())
    graph = tfir.Graph()
    x = graph.placeholder(F32, [2])
    y = graph.op("Relu", x) + 1
    tfir.register_kernel("Relu")(lambda: np.abs)
    try:
        session = tfir.Session(graph, jit="always")
        assert [session.run(y, {x: [-3, 1]}).tolist() for _ in range(3)] == [[4, 2]] * 3
    finally:
        registry.REPLACED.remove("Relu")
    assert programs


@pytest.mark.parametrize("shared", [False, True])
def test_weights_are_constants_in_a_body_whose_loop_is_not_native(shared, programs):
    """Unless another loop gives the same body other weights."""

    def body(g, n, x, w):
        rows = g.op("Unique", g.op("Tanh", x @ w)[0])[0][None]
        return [n + 1, rows, g.op("Identity", w)]

    types = I32, F32, F32
    graph = graph_with(
        function("body", body, *types), function("cond", lambda g, n, *_: [n < 3], *types)
    )
    feed, callees = graph.placeholder(F32), {n: attr_value.function(n) for n in ("cond", "body")}
    y = feed
    for weights in (WEIGHTS / 16, WEIGHTS.T / 16)[: 1 + shared]:
        _, y, last = graph.op("While", [graph.constant(0), y, weights], **callees)
    feeds = {feed: WEIGHTS[:1]}
    results = tfir.Session(graph, jit="always").run([y, last], feeds)
    assert_like_numpy(graph, [y, last], feeds, results)
    taken = {each.shape for made in programs for each in made.arguments}
    assert (1, 256) in taken
    assert (WEIGHTS.shape in taken) == shared


def test_a_constant_that_a_branch_hands_back_still_waits():
    def checked(g, k, index):
        return [g.op("Identity", k, control_inputs=[g.op("GatherV2", WEIGHTS[0], index, 0)])]

    graph = graph_with(
        function("checked", checked, F32, I32), function("plain", lambda g, k, _: [-k], F32, I32)
    )
    index = graph.placeholder(I32)
    branches = {
        "then_branch": attr_value.function("checked"),
        "else_branch": attr_value.function("plain"),
    }
    (y,) = graph.op("If", index > 0, [graph.constant(2.0), index], Tout=[F32], **branches)
    session = tfir.Session(graph, jit="always")
    assert session.run(y, {index: 1}) == 2
    with pytest.raises(tfir.errors.InvalidArgumentError, match="999"):
        session.run(y, {index: 999})
