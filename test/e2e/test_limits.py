"""The limits in docs/limits.md: a small file cannot make loading or rewriting it costly."""

import tracemalloc

import numpy as np
import pytest

import tfir
from commands import error_of, output_of, saved
from native import function, graph_with
from tfir.compiler import opt
from tfir.dialects import attr_value
from tfir.dialects.proto import tensors
from tfir.errors import (
    DeadlineExceededError,
    InvalidArgumentError,
    ResourceExhaustedError,
    UnimplementedError,
)
from tfir.runtime.kernels.context import MAX_CALL_DEPTH

I32 = tfir.int32
both_paths = pytest.mark.parametrize("jit", ["never", "always"])


def splat(graph, shape, name="k"):
    value = tensors.make(tfir.float32, shape, np.float32(2).tobytes())
    return graph.constant(value, name=name)


def call(graph, callee, x, **options):
    return graph.op("PartitionedCall", [x], f=attr_value.function(callee), Tout=[I32], **options)[0]


def calling(depth, step):
    """`y` calls f0, and each function after it is reached by `step(graph, its name, x)`."""
    callers = [
        function(f"f{n}", lambda g, x, n=n: [step(g, f"f{n + 1}", x)], I32) for n in range(depth)
    ]
    graph = graph_with(*callers, function(f"f{depth}", lambda g, x: [x + 1], I32))
    call(graph, "f0", graph.placeholder(I32, [], name="x"), name="y")
    return graph


def branch(graph, name, x):
    """A call that cannot be inlined."""
    both = dict.fromkeys(("then_branch", "else_branch"), attr_value.function(name))
    return graph.op("If", x, [x], Tout=[I32], **both)[0]


def fanning_out(depth):
    return calling(depth, lambda graph, name, x: call(graph, name, call(graph, name, x)))


@pytest.mark.parametrize("side", [500_000, 16_000], ids=["a terabyte", "a gigabyte"])
def test_a_huge_constant_costs_nothing_until_it_runs(tmp_path, side):
    graph = tfir.Graph()
    graph.op("Neg", splat(graph, (side, side)), name="y")
    graph.op("Fill", [side, side], 1.0, name="z")
    model, copy = saved(graph, tmp_path), tmp_path / "copy.mlir"
    assert model.stat().st_size < 400
    tracemalloc.start()
    try:
        assert f"{side**2:,}" in output_of("show", model)
        assert opt.main([str(model), "-p", "optimize,infer-shapes", "-o", str(copy)]) == 0
        assert not tfir.diff(tfir.load(model), graph)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 50 << 20
    assert {"Neg", "Fill"} <= {op.type for op in tfir.load(copy).get_operations()}


@both_paths
@pytest.mark.parametrize(
    ("shape", "cause"),
    [
        ((500_000, 500_000), "past the limit of 4 GiB"),
        ((1,) * 70, "cannot hold the constant"),
        ((0, 1 << 62), "cannot hold the constant"),
    ],
)
def test_a_constant_that_cannot_be_held(jit, shape, cause):
    graph = tfir.Graph()
    with pytest.raises(ResourceExhaustedError, match=f"node 'k'.*{cause}"):
        tfir.Session(graph, jit=jit).run(-splat(graph, shape))


@both_paths
def test_a_rank_that_numpy_handles_only_in_part(jit):
    graph = tfir.Graph()
    x = graph.placeholder("float32", name="x")
    session, ones = tfir.Session(graph, jit=jit), np.ones((1,) * 40, np.float32)
    assert session.run(x + 1, {x: ones}).ravel().tolist() == [2]
    with pytest.raises(UnimplementedError, match="32 dimensions"):
        session.run(graph.op("Exp", ones))


def test_native_code_reserves_nothing_for_a_huge_branch_that_is_not_taken():
    def huge(graph, x):
        square = graph.op("Fill", [1 << 24, 1 << 24], graph.op("Cast", x, DstT="float32"))
        return [graph.op("Cast", graph.op("Sum", square @ square, [0, 1]), DstT=I32)]

    graph = graph_with(function("huge", huge, I32), function("small", lambda g, x: [x + 1], I32))
    x = graph.placeholder(I32, [])
    sides = {"then_branch": attr_value.function("huge")}
    (y,) = graph.op("If", x, [x], Tout=[I32], else_branch=attr_value.function("small"), **sides)
    assert tfir.Session(graph, jit="always").run(y, {x: 0}) == 1


@both_paths
def test_the_depth_of_calls(jit):
    deepest = tfir.Session(calling(MAX_CALL_DEPTH - 1, branch), jit=jit)
    assert deepest.run("y:0", {"x:0": 1}) == 2
    with pytest.raises(ResourceExhaustedError, match=f"the limit is {MAX_CALL_DEPTH}"):
        tfir.Session(calling(400, branch), jit=jit).run("y:0", {"x:0": 1})


def test_calls_that_fan_out_are_inlined_only_within_the_limit():
    def ops(depth):
        inlined = fanning_out(depth).transform("inline-functions", fetches=["y"])
        return [op.type for op in inlined.get_operations()]

    assert ops(5).count("AddV2") == 32
    assert ops(40) == ["Placeholder", "PartitionedCall"]


@both_paths
def test_a_timeout_stops_calls_that_fan_out(jit):
    with pytest.raises(DeadlineExceededError):
        tfir.Session(fanning_out(40), jit=jit).run("y:0", {"x:0": 1}, timeout=0.01)


def test_a_timeout_stops_a_graph_without_loops():
    graph = tfir.Graph()
    x = graph.placeholder(I32)
    with pytest.raises(DeadlineExceededError):
        tfir.Session(graph, jit="never").run((x + 1) * 2, {x: 1}, timeout=1e-9)


def test_a_timeout_stops_a_model_that_never_starts(tmp_path):
    graph = graph_with(function("same", lambda g, x: [x], I32))
    same = attr_value.function("same")
    graph.op("While", [graph.constant(1)], cond=same, body=same, name="init")
    graph.constant(1, name="y")
    args = "--fetch", "y", "--init", "init", "--timeout", "0.01"
    assert "within its timeout" in error_of("run", saved(graph, tmp_path), *args)


def test_passes_leave_a_mistyped_constant_to_fail_when_it_runs():
    graph = tfir.Graph()
    graph.op("Reshape", graph.constant([1]), [1, 1], name="y")
    graph_def = tfir.proto.GraphDef.FromString(graph.to_bytes())
    graph_def.node[0].attr["value"].tensor.CopyFrom(tfir.proto.TensorProto(dtype="DT_STRING"))
    optimized = tfir.Graph.from_bytes(graph_def.SerializeToString()).transform("optimize")
    with pytest.raises(InvalidArgumentError, match="the value must be int32"):
        tfir.Session(optimized).run("y:0")


def test_a_function_whose_argument_names_no_attribute():
    signature = {"name": "f", "output_arg": [{"name": "y", "type_attr": "T"}]}
    graph_def = tfir.proto.GraphDef(
        node=[{"name": "y", "op": "f"}], library={"function": [{"signature": signature}]}
    )
    with pytest.raises(InvalidArgumentError, match="'y' needs an undeclared attribute 'T'"):
        tfir.Graph.from_bytes(graph_def.SerializeToString())


def test_a_function_without_a_name_is_not_every_nodes_callee():
    graph = graph_with(function("", lambda g: [g.constant(1)]))
    graph.constant(2, name="y")
    assert tfir.Session(graph.transform("inline-functions")).run("y:0") == 2


@pytest.mark.parametrize("value", [0.5, [tensors.from_array(np.ones(2))]])
def test_a_colocation_of_the_wrong_type_is_left_alone(value):
    graph = tfir.Graph()
    graph.op("Neg", graph.constant(1), name="unused")
    graph.op("Neg", graph.placeholder(I32), name="y", _class=value)
    pruned = tfir.proto.GraphDef.FromString(graph.transform("prune", fetches=["y"]).to_bytes())
    assert pruned.node[-1] == tfir.proto.GraphDef.FromString(graph.to_bytes()).node[-1]


@both_paths
def test_a_fed_element_shape_is_checked_in_a_hot_call(jit):
    graph = tfir.Graph()
    x, shape = graph.placeholder("float32", [2, 3]), graph.placeholder(I32, [1])
    rows = graph.op("TensorListFromTensor", x, -1)
    y = graph.op("TensorListStack", rows, shape, element_dtype="float32") + 1
    session, ones = tfir.Session(graph, jit=jit), np.ones((2, 3), np.float32)
    assert session.run(y, {x: ones, shape: [3]}).tolist() == [[2, 2, 2]] * 2
    with pytest.raises(InvalidArgumentError, match="do not match"):
        session.run(y, {x: ones, shape: [4]})
