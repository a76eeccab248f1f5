"""`tfir-opt` as a command: its flags, its messages and its exit status."""

import re

import numpy as np
import pytest

import tfir
from commands import output_of
from saved import FOLDER
from tfir.compiler.cli.feed_text import read_feeds
from tfir.compiler.opt import main
from tfir.errors import DataLossError, InvalidArgumentError
from tfir.passes import registry

MODEL = """\
tfg.graph #tf_type.version<producer = 1882, min_consumer = 0> {
  %x, %c0 = Placeholder name("x") {dtype = f32, shape = #tf_type.shape<?x3>} : () -> (tensor<*xf32>)
  %w, %c1 = Const name("w") {dtype = f32, value = dense<[1.0, 2.0, 3.0]> : tensor<3xf32>}
      : () -> (tensor<*xf32>)
  %a, %c2 = Relu(%x) name("a") {T = f32} : (tensor<*xf32>) -> (tensor<*xf32>)
  %y, %c3 = Mul(%a, %w) name("y") {T = f32} : (tensor<*xf32>, tensor<*xf32>) -> (tensor<*xf32>)
}
"""
PASSES = '''
from dataclasses import dataclass
from xdsl.passes import ModulePass
from tfir.dialects import tfg

@dataclass(frozen=True)
class ReplaceRelu(ModulePass):
    """Turn each Relu into another op."""

    name = "replace-relu"
    by: str = "Relu"

    def apply(self, ctx, op):
        for old in tfg.nodes(op, "Relu"):
            new = tfg.create_node(self.by, old.node_name, old.inputs)
            new.location = old.location
            old.parent.insert_op_before(new, old)
            tfg.replace_values(dict(zip(old.results, new.results)))
            tfg.erase_nodes([old])
'''


@pytest.fixture
def opt(tmp_path, monkeypatch, capfd):
    """Runs the command on a text, in a folder of its own. Gives the status, stdout and stderr."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(registry, "_registered", {})
    (tmp_path / "mine.py").write_text(PASSES)

    def run(*args, text=MODEL):
        (tmp_path / "m.mlir").write_text(text)
        return main(["m.mlir", "--load", "mine.py", *args]), *capfd.readouterr()

    return run


def test_output_format_follows_the_extension_or_the_target(opt, tmp_path):
    assert (
        opt("-o", "a.pb") == opt("-o", "b.any", "-t", "pb") == opt("-o", "c.pbtxt") == (0, "", "")
    )
    assert (tmp_path / "a.pb").read_bytes() == (tmp_path / "b.any").read_bytes()
    assert (tmp_path / "c.pbtxt").read_text().startswith('node {\n  name: "x"')
    assert tfir.Session(tfir.load("a.pb")).run("y:0", {"x:0": [[1, -1, 2]]}).tolist() == [[1, 0, 6]]


def test_a_bad_model_is_located_and_writes_nothing(opt, tmp_path):
    (tmp_path / "out.pb").write_text("old")
    status, _, error = opt("-o", "out.pb", text=MODEL.replace("Mul(", "Neg("))
    assert (status, error) == (1, "m.mlir:6:3: error: node 'y' (Neg): expected 1 input, got 2\n")
    assert (tmp_path / "out.pb").read_text() == "old"


@pytest.mark.parametrize("stricter", [["--strict"], ["-t", "pb"], ["-p", "replace-relu"]])
def test_a_fragment_can_only_be_reprinted(opt, stricter):
    fragment = MODEL.replace('name("a") {T = f32}', 'name("a")')
    status, output, error = opt(text=fragment)
    assert status == 0 and "Relu" in output and "5:3: warning: node 'a'" in error
    status, output, error = opt(*stricter, text=fragment)
    assert status == 1 and not output and "5:3: error: node 'a'" in error


def test_a_contradiction_is_an_error_even_when_reprinting(opt):
    status, _, error = opt(text=MODEL.replace("Relu(", "Conv2D("))
    assert status == 1 and "attribute 'strides' is missing" in error


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["-p", "replace-rule"], "did you mean 'replace-relu'?"),
        (["-p", "replace-relu{with=3}"], "pass 'replace-relu'"),
        (["-p", "replace-relu{"], "pipeline"),
        (["--tolerance", "nan"], "not negative"),
        (["-t", "onnx"], "invalid choice"),
        (["--load", "absent.py"], "cannot load absent.py"),
        (["--split-input-file", "-o", "a.pb"], "only MLIR text"),
    ],
)
def test_bad_usage(opt, args, message):
    status, _, error = opt(*args)
    assert status == 2 and message in error


def test_feeds_and_fetches_are_checked_and_attached(opt):
    _, output, _ = opt("--feed", "a:0", "--fetch", "y")
    assert output.startswith('module attributes {tfir.feeds = ["a:0"], tfir.fetches = ["y"]}')
    assert opt("--fetch", "z") == (1, "", "m.mlir: error: 'z' is not in the graph\n")


def test_verify_diagnostics_fails_on_any_mismatch(opt):
    expecting = MODEL.replace("  %y,", "  // expected-error @+1 {{2 outputs}}\n  %y,")
    status, _, error = opt("--verify-diagnostics", text=expecting)
    assert status == 1 and '6:6: error: expected error "2 outputs" was not produced' in error
    status, _, error = opt("--verify-diagnostics", text=expecting.replace("Mul(", "Neg("))
    assert status == 1 and "7:3: error: unexpected error: node 'y'" in error


def test_split_input_keeps_line_numbers_and_goes_on(opt):
    status, output, error = opt("--split-input-file", text=f"{MODEL}// -----\n?\n// -----\n{MODEL}")
    assert status == 1 and error.startswith("m.mlir:9:1: error:")
    assert output.count("tfg.graph") == 2


def test_elided_text_reprints_but_is_never_run_or_exported(opt):
    _, elided, _ = opt("--elide-constants", "2")
    assert "value = dense_resource<__elided__> : tensor<3xf32>" in elided
    assert opt(text=elided)[:2] == (0, elided)
    status, _, error = opt("-t", "pb", text=elided)
    assert status == 1 and "node 'w' (Const): the constant's value was elided" in error
    with pytest.raises(InvalidArgumentError, match="elided"):
        tfir.load("m.mlir")


def test_reports_go_to_standard_error(opt):
    flags = ("--print-after-all", "--statistics", "--timing")
    _, output, error = opt("-p", "replace-relu{by=Elu}", *flags)
    assert f"// ----- IR after replace-relu\n{output}" in error
    assert re.search(r"replace-relu: 4 -> 4 ops\n +\+1  Elu\n +-1  Relu\n", error)
    assert re.search(r"[0-9.]+ s  total", error)


@pytest.mark.parametrize("flags", ["--statistics", "--check", "-t pbtxt", "--print-after-all"])
def test_a_models_names_cannot_command_the_terminal(flags, tmp_path, capfd):
    graph = tfir.Graph()
    graph.op("RandomUniform", [9], dtype=tfir.float32, name="noise")
    graph.constant(1.0, name="one")
    graph_def = tfir.proto.GraphDef.FromString(graph.to_bytes())
    graph_def.node[1].name = name = "\x1b[2J\x9b2J"
    graph_def.node.add(name="unused", op=name)
    (path := tmp_path / "m.pb").write_bytes(graph_def.SerializeToString())
    assert main([str(path), "-p", "prune", "--fetch", name, "--fetch", "one", *flags.split()]) == 0
    assert "".join(capfd.readouterr()).replace("\n", "").isprintable()


def test_help_lists_each_pass_with_its_options(opt):
    status, output, _ = opt("--help")
    assert (
        status == 0 and "  replace-relu{by=Relu}\n      Turn each Relu into another op.\n" in output
    )
    assert all(f"\n  {name}" in output for name in registry.names())


def test_check_names_the_first_pass_and_node_that_changed_a_result(opt):
    status, _, error = opt("--check", "-p", "replace-relu")
    assert (status, error) == (0, "check: 1 result(s) unchanged by 1 pass(es)\n")
    status, output, error = opt("--check", "-p", "tfg-region-to-functional,replace-relu{by=Abs}")
    assert status == 1 and not output
    assert error.startswith(
        "m.mlir:5:3: error: node 'a' (Abs): pass 'replace-relu' changed result 'y:0'"
    )


def test_check_uses_the_given_inputs(opt):
    assert opt("--check", "--input", "x=[[1, 2, 3]]", "-p", "replace-relu{by=Abs}")[0] == 0
    _, _, error = opt("--check", "--input", "x=[[1, -2, 3]]", "-p", "replace-relu{by=Abs}")
    assert "0.0 became 2.0 at [0, 1] (1 of 3 values differ)" in error


def test_check_takes_a_file_for_the_only_input(opt):
    np.save("positive.npy", [[1, 2, 3]])
    assert opt("--check", "--input", "positive.npy", "-p", "replace-relu{by=Abs}")[0] == 0


def test_check_names_the_inputs_that_it_cannot_make_up(opt):
    graph = tfir.Graph()
    graph.op("DecodeWav", graph.placeholder("string", [], name="wav"))
    status, _, error = opt("--check", text=str(graph))
    assert status == 1 and "give --input a valid 'wav:0'" in error


def test_check_leaves_a_saver_alone(opt):
    graph = tfir.Graph()
    y, prefix = graph.op("Neg", [1.0], name="y"), graph.constant("model")
    save = graph.op("SaveV2", prefix, ["y"], [""], [graph.constant([1.0])], name="save/SaveV2")
    graph.op("Identity", prefix, control_inputs=[save], name="save/control_dependency")
    assert opt("--check", text=str(graph))[0] == 0
    assert (
        opt("--check", "--fetch", y.name, "--fetch", "save/control_dependency", text=str(graph))[0]
        == 1
    )


def test_check_fills_tables_from_the_files_that_it_may_read(opt, capfd):
    output_of("freeze", FOLDER / "tf1", "--signature", "find", "-o", "frozen.pb")
    command = ["frozen.pb", "-p", "optimize", "--check"]
    assert main(command) == 1
    assert "--allow-read" in capfd.readouterr().err
    assert main([*command, "--allow-read", str(FOLDER)]) == 0


def test_a_saved_model_as_one_file_is_said_to_lack_its_weights(opt, capfd):
    assert main([str(FOLDER / "tf2"), "-o", "graph.pb"]) == 0
    assert "warning: the output will not hold the variables' values" in capfd.readouterr().err


def test_feeds_from_literals_and_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("a b.npy", [1, 2])
    np.savez("all.npz", p=[3], q=[4])
    (tmp_path / "c.json").write_bytes(b"\xef\xbb\xbf[5]\r\n")
    feeds = read_feeds(
        ["a=a b.npy", "all.npz", "q:0=all.npz", "c=c.json", "d=(True,)", "e=word"], "e".__eq__
    )
    assert {name: np.asarray(value).tolist() for name, value in feeds.items()} == {
        **{"a": [1, 2], "p": [3], "q": [4], "q:0": [4], "c": [5], "d": [True], "e": "word"}
    }
    np.save("objects.npy", np.array([{}]))
    with pytest.raises(DataLossError, match=r"objects\.npy"):
        read_feeds(["x=objects.npy"], "e".__eq__)
