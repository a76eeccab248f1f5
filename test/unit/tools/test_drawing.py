"""`tfir draw`."""

import re
import shutil
from xml.etree import ElementTree

import pytest

import tfir
from commands import EXAMPLES, error_of, output_of, tfir_command
from saved import FOLDER
from tfir.compiler.inspection import drawing

DIGITS = EXAMPLES / "digits.pb"
SVG = "{http://www.w3.org/2000/svg}"
needs_graphviz = pytest.mark.skipif(not shutil.which("dot"), reason="Graphviz is not installed")


def boxes(dot):
    """The first line of each box's label, short of the inputs and outputs."""
    return re.findall(r'^ *n\d+ \[label="([^"\\]*)', dot, re.MULTILINE)


def chain(names):
    graph = tfir.Graph()
    value = graph.placeholder("float32", [2], name="x")
    for name in names:
        value = graph.op("Neg", value, name=name)
    return graph


def test_depth():
    dot = output_of("draw", DIGITS, "--depth", 1)
    assert boxes(dot) == ["scale", "conv1", "conv2", "pool", "dense", "probabilities", "digit"]
    assert r"conv2\nConv2D, Relu, BiasAdd\n4,640 parameters" in dot
    assert '[label=" [?, 4, 4, 32]"]' in dot
    assert boxes(output_of("draw", DIGITS, "--depth", 2))[2:5] == ["Conv2D", "BiasAdd", "Relu"]


def test_part_or_all():
    assert boxes(output_of("draw", DIGITS, "--fetch", "scale/truediv")) == ["scale/truediv"]
    assert "Const" not in output_of("draw", DIGITS)
    assert "Const" in output_of("draw", DIGITS, "--all")
    assert "style=dashed" in output_of("draw", FOLDER / "tf1", "--all", "--depth", 9)


def test_layers_that_are_named_alike_become_blocks():
    layers = [f"s{s}_b{b}_layer{i}" for s in range(3) for b in range(4) for i in range(9)]
    picture = tfir.draw(chain(f"net/{layer}/Neg" for layer in layers))
    assert boxes(picture.dot) == [f"s{s}_b{b}_*" for s in range(3) for b in range(4)]


def test_a_large_graph_without_scopes_stays_readable():
    picture = tfir.draw(chain(f"step{i}" for i in range(1000)))
    assert boxes(picture.dot)[:2] == ["step0 … step49", "step50 … step99"]
    assert picture.dot.count("->") == 21


def test_calls_are_opened_and_functions_can_be_drawn():
    graph = tfir.load(FOLDER / "tf2")
    dot = tfir.draw(graph, depth=9).dot
    assert "AssignAddVariableOp" not in dot  # only a control edge leads from it
    assert "Mul" in dot
    assert r'label="x\nfloat32 [?, 2]"' in dot  # by its key in the signature
    assert "it has '__inference" in error_of("draw", FOLDER / "tf2", "--function", "f")
    name = next(name for name in graph.library if name.startswith("__inference_affine"))
    assert r"x\nfloat32" in tfir.draw(graph, function=name).dot
    assert "did you mean" in error_of("draw", FOLDER / "tf2", "--function", name[:-1])


def test_an_empty_graph():
    assert boxes(tfir.draw(tfir.Graph()).dot) == []


@needs_graphviz
def test_names_stay_text():
    name = r'"] <b>&lt;\N' + "\x1b\u202e\\"
    graph = chain(["scope/a", "scope/b"])
    for operation in graph.get_operations()[1:]:
        operation.node.node_name = f"{name}/{operation.name[-1]}"
    picture = ElementTree.fromstring(tfir.draw(graph).render())
    texts = [each.text for each in picture.iter(f"{SVG}text")]
    assert r'"] <b>&lt;\N\x1b\u202e' + "\\" in texts


@needs_graphviz
def test_files_and_notebooks(tmp_path):
    for name, start in {"a.svg": b"<?xml", "a.PNG": b"\x89PNG", "a.dot": b"digraph"}.items():
        output_of("draw", DIGITS, "-o", tmp_path / name)
        assert (tmp_path / name).read_bytes().startswith(start)
    assert tfir.load(DIGITS)._repr_svg_() == (tmp_path / "a.svg").read_text("utf-8")


@needs_graphviz
def test_too_large_a_picture_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(drawing, "MAX_LAID_OUT", 10)
    assert "choose a smaller depth" in error_of("draw", DIGITS, "-o", tmp_path / "a.svg")


def test_without_graphviz(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "needs Graphviz" in error_of("draw", DIGITS, "-o", tmp_path / "a.svg")
    assert tfir.load(DIGITS)._repr_svg_() is None
    assert tfir_command("draw", DIGITS, "-o", "a.jpg").status == 2
