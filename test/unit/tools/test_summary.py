"""`tfir show`, and the ranking of likely outputs."""

import json

import numpy as np

import tfir
from commands import EXAMPLES, output_of
from saved import FOLDER


def ranked(graph):
    return [(each.name, each.note) for each in tfir.summarize(graph).outputs]


def test_json():
    summary = json.loads(output_of("show", EXAMPLES / "digits.pb", "--json"))
    image = {"name": "image:0", "dtype": "float32", "shape": [None, 8, 8], "note": ""}
    assert summary["inputs"] == [image]
    assert [(each["name"], each["shape"]) for each in summary["outputs"]] == [
        ("probabilities:0", [None, 10]),
        ("digit:0", [None]),
    ]
    count = (9 * 16 + 16) + (9 * 16 * 32 + 32) + (512 * 10 + 10)
    assert summary["parameters"] == {"in_constants": count, "in_variables": 0, "bytes": 4 * count}
    assert (summary["ops"]["Conv2D"], summary["missing_kernels"]) == (2, [])


def test_a_saved_model_shows_its_signatures_and_not_its_saver():
    summary = tfir.summarize(tfir.load(FOLDER / "tf2"))
    assert summary.signatures["serving_default"].inputs["x"].type == "float32 [?, 2]"
    assert summary.signatures["encode"].outputs["ragged"].note == "ragged"
    names = {"encode_text:0", "serving_default_b:0", "serving_default_x:0"}
    assert {each.name for each in summary.inputs} == names
    assert "Signature encode\n  input   text " in str(summary)


def test_leftovers_are_not_evident():
    graph = tfir.Graph()
    x = graph.placeholder("float32", [None, 2], name="x")
    graph.constant(1, name="version")
    graph.op("Shape", x)
    graph.op("Softmax", graph.op("Neg", x, name="logits"))
    assert ranked(graph) == [("Softmax:0", ""), ("logits:0", "possible"), ("Shape:0", "possible")]


def test_a_graph_that_trains_gives_its_prediction():
    graph = tfir.Graph()
    x, target = (graph.placeholder("float32", [None, 2], name=name) for name in ("x", "target"))
    weights = graph.variable(np.ones((2, 2), np.float32), name="w")
    estimate = graph.op("MatMul", x, weights)
    error = graph.op("Sub", estimate, target)
    graph.op("L2Loss", error, name="objective")
    gradient = graph.op("MatMul", x, error, transpose_a=True, name="gradients/MatMul_grad/MatMul")
    graph.op("ResourceApplyGradientDescent", weights.handle, 0.1, gradient)
    assert ranked(graph) == [("MatMul:0", ""), ("objective:0", "possible")]
    parameters = tfir.summarize(graph).parameters
    assert (parameters.in_variables, parameters.in_constants) == (4, 0)


def test_a_graph_without_inputs_gives_its_ends():
    graph = tfir.Graph()
    graph.op("TopKV2", [1.0, 2.0], 1, name="best")
    assert ranked(graph) == [("best:0", ""), ("best:1", "")]


def test_nodes_inside_loops_are_no_outputs():
    graph = tfir.load(FOLDER / "tf1")
    graph.signatures = {}
    names = [name for name, _ in ranked(graph)]
    assert {"mul:0", "hash_table_Lookup/LookupTableFindV2:0"} <= set(names)
    assert not [name for name in names if "/while/" in name and "Exit" not in name]


def test_the_pivots_of_a_conditional_are_no_outputs():
    graph = tfir.Graph()
    pivot = graph.op("Identity", graph.placeholder("bool", []), name="cond/pred_id")
    graph.op("Identity", graph.op("Switch", pivot, pivot)[1], name="cond/switch_t")
    graph.op("Cast", pivot, DstT="int32", name="y")
    assert ranked(graph) == [("y:0", "")]


def test_strings_are_no_parameters():
    graph = tfir.Graph()
    graph.variable(["a", "b"])
    assert "Parameters\n  none" in str(tfir.summarize(graph))


def test_an_empty_graph():
    assert "Inputs\n  none" in str(tfir.summarize(tfir.Graph()))
