import pytest
from google.protobuf import text_format

import tfir
from tfir.errors import (
    DeadlineExceededError,
    InvalidArgumentError,
    ResourceExhaustedError,
    UnimplementedError,
)

INT = 'attr { key: "T" value { type: DT_INT32 } }'
INTS = "value { list { type: DT_INT32 } }"


def node(name, op, *inputs, attrs=INT, field="node"):
    edges = " ".join(f'input: "{each}"' for each in inputs)
    return f'{field} {{ name: "{name}" op: "{op}" {edges} {attrs} }}'


def placeholder(name, dtype="DT_INT32"):
    return node(name, "Placeholder", attrs=f'attr {{ key: "dtype" value {{ type: {dtype} }} }}')


def session_of(*parts):
    graph_def = text_format.Parse(" ".join(parts), tfir.proto.GraphDef(versions={"producer": 1000}))
    return tfir.Session(tfir.Graph.from_bytes(graph_def.SerializeToString()))


def doubling_loop():
    """`while x < limit: x += x`, with TF1's frames."""
    frame = INT + ' attr { key: "frame_name" value { s: "loop" } }'
    return session_of(
        placeholder("x"),
        placeholder("limit"),
        node("enter", "Enter", "x", attrs=frame),
        node("bound", "Enter", "limit", attrs=frame + ' attr {key: "is_constant" value {b: true}}'),
        node("merge", "Merge", "enter", "next", attrs=INT + ' attr { key: "N" value { i: 2 } }'),
        node("less", "Less", "merge", "bound"),
        node("cond", "LoopCond", "less", attrs=""),
        node("switch", "Switch", "merge", "cond"),
        node("double", "AddV2", "switch:1", "switch:1"),
        node("next", "NextIteration", "double"),
        node("exit", "Exit", "switch"),
    )


def test_a_frame_runs_until_its_condition_fails():
    session = doubling_loop()
    assert session.run("exit:0", {"x:0": 3, "limit:0": 20}) == 24
    assert session.run("exit:0", {"x:0": 3, "limit:0": 0}) == 3
    with pytest.raises(InvalidArgumentError, match="inside a loop"):
        session.run("double:0", {"x:0": 3, "limit:0": 20})


def test_a_timeout_stops_an_endless_frame():
    with pytest.raises(DeadlineExceededError):
        doubling_loop().run("exit:0", {"x:0": 0, "limit:0": 1}, timeout=0.01)


def test_deadness_follows_data_and_control_edges():
    graph = tfir.Graph()
    taken, count = graph.placeholder(tfir.bool), graph.variable(0)
    no, yes = graph.op("Switch", 5, taken)
    pivot = graph.op("Identity", yes)
    effect = graph.op("AssignAddVariableOp", count.handle, 1, control_inputs=[pivot])
    guarded = graph.op("Identity", 7, control_inputs=[effect])
    merged = graph.op("Merge", [-no, guarded])
    session = tfir.Session(graph)
    session.run(count.initializer)
    assert [*session.run(merged, {taken: False}), session.run(count)] == [-5, 0, 0]
    assert [*session.run(merged, {taken: True}), session.run(count)] == [7, 1, 1]
    with pytest.raises(InvalidArgumentError, match="branch was not taken"):
        session.run(pivot, {taken: False})


def function(name, results, *body):
    outputs = " ".join(f'output_arg {{ name: "r{i}" type: DT_INT32 }}' for i in range(len(results)))
    returns = " ".join(f'ret {{ key: "r{i}" value: "{v}" }}' for i, v in enumerate(results))
    signature = f'signature {{ name: "{name}" input_arg {{ name: "x" type: DT_INT32 }} {outputs} }}'
    return f"library {{ function {{ {signature} {' '.join(body)} {returns} }} }}"


def test_endless_recursion_is_an_error():
    again = node("again", "f", "x", attrs="", field="node_def")
    session = session_of(
        placeholder("x"), node("y", "f", "x", attrs=""), function("f", ["again:r0:0"], again)
    )
    with pytest.raises(ResourceExhaustedError, match="nested too deeply"):
        session.run("y:0", {"x:0": 1})


def test_an_inlined_conditional_computes_only_the_results_in_use():
    attrs = f"""
        attr {{ key: "Tcond" value {{ type: DT_INT32 }} }} attr {{ key: "Tin" {INTS} }}
        attr {{ key: "Tout" value {{ list {{ type: [DT_INT32, DT_INT32] }} }} }}
        attr {{ key: "then_branch" value {{ func {{ name: "f" }} }} }}
        attr {{ key: "else_branch" value {{ func {{ name: "f" }} }} }}
        attr {{ key: "_lower_using_switch_merge" value {{ b: true }} }}"""
    session = session_of(
        placeholder("x"),
        node("if", "If", "x", "x", attrs=attrs),
        node("same", "Identity", "if:0"),
        node("ratio", "Identity", "if:1"),
        function("f", ["x", "div:z:0"], node("div", "Div", "x", "x", field="node_def")),
    )
    assert session.run("same:0", {"x:0": 0}) == 0
    assert session.run(["same:0", "ratio:0"], {"x:0": 4}) == [4, 1]
    with pytest.raises(InvalidArgumentError, match="'div'"):
        session.run("ratio:0", {"x:0": 0})


def test_one_error_lists_the_missing_kernels_of_what_must_run():
    session = session_of(
        placeholder("x"),
        node("a", "CustomA", "x", attrs=""),
        node("b", "f", "a", attrs=""),
        node("unused", "CustomC", "x", attrs=""),
        function("f", ["inner:y:0"], node("inner", "CustomB", "x", attrs="", field="node_def")),
    )
    with pytest.raises(
        UnimplementedError, match=r"CustomA \(node 'a'\), CustomB \(node 'inner'\)$"
    ):
        session.run("b:0", {"x:0": 1})


def test_map_defun_calls_its_function_on_each_row():
    attrs = f"""
        attr {{ key: "Targuments" {INTS} }} attr {{ key: "output_types" {INTS} }}
        attr {{ key: "output_shapes" value {{ list {{ shape {{ dim {{ size: 2 }} }} }} }} }}
        attr {{ key: "f" value {{ func {{ name: "f" }} }} }}"""
    session = session_of(
        placeholder("x"),
        node("y", "MapDefun", "x", attrs=attrs),
        function("f", ["double:z:0"], node("double", "AddV2", "x", "x", field="node_def")),
    )
    assert session.run("y:0", {"x:0": [[1, 2], [3, 4]]}).tolist() == [[2, 4], [6, 8]]
    assert session.run("y:0", {"x:0": []}).shape == (0, 2)
    with pytest.raises(InvalidArgumentError, match="does not fit"):
        session.run("y:0", {"x:0": [[1, 2, 3]]})
