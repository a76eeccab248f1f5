"""Freezing, from a session and from a checkpoint."""

import numpy as np
import pytest

import saved
import tfir
from tfir.compiler import formats
from tfir.dialects import tfg

F32 = "tensor<*xf32>"
I32 = "tensor<*xi32>"
HANDLE = "tensor<*x!tf_type.resource>"
LOOP = f"""
tfg.graph #tf_type.version<producer = 2000, min_consumer = 0> {{
  %v, %c0 = VarHandleOp name("v") {{dtype = f32, shape = #tf_type.shape<3>}} : () -> ({HANDLE})
  %w, %c1 = Const name("w") {{dtype = f32, value = dense<[1.0, 2.0, 4.0]> : tensor<3xf32>}}
    : () -> ({F32})
  %c2 = AssignVariableOp(%v, %w) name("init") {{dtype = f32}} : {HANDLE}, {F32}
  %i, %c3 = Placeholder name("i") {{dtype = i32}} : () -> ({I32})
  %x, %c4 = Placeholder name("x") {{dtype = f32}} : () -> ({F32})
  %r:3, %c5 = While(%i, %x, %v) name("loop") {{T = [i32, f32, !tf_type.resource],
    cond = #tf_type.func<@test, {{}}>, body = #tf_type.func<@step, {{}}>, parallel_iterations = 1}}
    : ({I32}, {F32}, {HANDLE}) -> ({I32}, {F32}, {HANDLE})
}}
tfg.func @test(%i: {I32} {{tfg.name = "i"}}, %x: {F32} {{tfg.name = "x"}},
    %v: {HANDLE} {{tfg.name = "v"}}) -> ({I32} {{tfg.name = "go"}}) {{
  return(%i) : {I32}
}}
tfg.func @step(%i: {I32} {{tfg.name = "i"}}, %x: {F32} {{tfg.name = "x"}},
    %v: {HANDLE} {{tfg.name = "v"}})
    -> ({I32} {{tfg.name = "j"}}, {F32} {{tfg.name = "y"}}, {HANDLE} {{tfg.name = "u"}}) {{
  %one, %c0 = Const name("one") {{dtype = i32, value = dense<1> : tensor<i32>}} : () -> ({I32})
  %j, %c1 = Sub(%i, %one) name("less") {{T = i32}} : ({I32}, {I32}) -> ({I32})
  %g, %c2 = ResourceGather(%v, %j) name("take") {{Tindices = i32, dtype = f32}}
    : ({HANDLE}, {I32}) -> ({F32})
  %y, %c3 = AddV2(%x, %g) name("add") {{T = f32}} : ({F32}, {F32}) -> ({F32})
  return(%j, %y, %v) : {I32}, {F32}, {HANDLE}
}}
"""


def op_types(graph):
    return {node.op_type for node in tfg.nodes(graph.to_module())}


def scaled_by_variable():
    graph = tfir.Graph()
    variable = graph.variable([1.0, 2.0], name="v")
    graph.op("Mul", graph.placeholder(tfir.float32, name="x"), graph["v/Read:0"], name="y")
    return graph, variable


def test_takes_the_present_value():
    graph, variable = scaled_by_variable()
    session = tfir.Session(graph)
    session.run(variable.initializer)
    session.run(variable.assign_add([10.0, 10.0]))
    frozen = tfir.freeze(session, ["y:0"])
    assert op_types(frozen) == {"Const", "Identity", "Mul", "Placeholder"}
    assert tfir.Session(frozen).run("y:0", {"x:0": 2.0}).tolist() == [22, 24]


def test_reference_variable_behind_a_switch():
    graph = tfir.Graph()
    variable = graph.op("VariableV2", dtype=tfir.float32, shape=[], name="v")
    graph.op("Assign", variable, 3.0, name="init")
    _, taken = graph.op("RefSwitch", variable, graph.placeholder(tfir.bool, name="p"))
    graph.op("Neg", taken, name="y")
    session = tfir.Session(graph)
    session.run("init")
    frozen = tfir.freeze(session, ["y:0"])
    assert op_types(frozen) == {"Const", "Neg", "Placeholder", "Switch"}
    assert tfir.Session(frozen).run("y:0", {"p:0": True}) == -3


def test_handle_is_followed_into_a_loop():
    session = tfir.Session(tfir.Graph.from_module(formats.from_text(LOOP)))
    session.run("init")
    frozen = tfir.Graph.from_bytes(tfir.freeze(session, ["loop:1"]).to_bytes())
    assert op_types(frozen) == {"AddV2", "Const", "GatherV2", "Placeholder", "Sub", "While"}
    assert tfir.Session(frozen).run("loop:1", {"i:0": 3, "x:0": 0.5}) == 7.5


def test_table_initializer_is_kept():
    graph = tfir.Graph()
    values = graph.variable(np.array([7, 8], np.int64), name="v")
    table = graph.op("HashTableV2", key_dtype=tfir.string, value_dtype=tfir.int64)
    graph.op("LookupTableImportV2", table, ["a", "b"], graph["v/Read:0"])
    graph.op("LookupTableFindV2", table, ["b", "c"], np.int64(-1), name="y")
    session = tfir.Session(graph)
    session.run(values.initializer)
    frozen = tfir.freeze(session, ["y:0"])
    assert "init_all_tables" in frozen
    assert tfir.Session(frozen).run("y:0").tolist() == [8, -1]


def signature_of(name):
    """The saved TF1 model, and the names of one signature's outputs."""
    graph = tfir.load(saved.FOLDER / "tf1")
    return graph, [info.name for info in graph.signatures[name].outputs.values()]


def test_slices_of_a_partitioned_variable_come_from_the_checkpoint():
    graph, fetches = signature_of("embed")
    prefix = saved.FOLDER / "tf1" / "variables" / "variables"
    frozen = graph.transform(f'freeze-variables{{checkpoint="{prefix}"}}', fetches=fetches)
    parts = tfir.Session(frozen).run(["table/part_0:0", "table/part_1:0"])
    assert [part.tolist() for part in parts] == [[0, 1], [2, 3]]


def test_path_of_an_asset_becomes_a_constant():
    graph, fetches = signature_of("find")
    session = tfir.Session(graph)
    word = graph.signatures["find"].inputs["word"].name
    known = next((saved.FOLDER / "tf1" / "assets").iterdir()).read_text().split()[1]
    assert tfir.Session(tfir.freeze(session, fetches)).run(fetches, {word: known}) == [1]


def test_mutable_table_is_refused():
    graph = tfir.load(saved.FOLDER / "tf2")
    prices = graph.signatures["encode"].outputs["prices"].name
    with pytest.raises(tfir.errors.UnimplementedError, match="contents cannot be frozen"):
        tfir.freeze(tfir.Session(graph), [prices])


def test_uninitialized_variable_is_refused():
    graph, _ = scaled_by_variable()
    with pytest.raises(tfir.errors.FailedPreconditionError, match=r"'v'.*no value"):
        tfir.freeze(tfir.Session(graph), ["y:0"])


def test_a_fetch_that_writes_is_refused():
    graph, variable = scaled_by_variable()
    update = variable.assign_add([1.0, 1.0])
    session = tfir.Session(graph)
    session.run(variable.initializer)
    with pytest.raises(tfir.errors.UnimplementedError, match="AssignAddVariableOp"):
        tfir.freeze(session, [update])
