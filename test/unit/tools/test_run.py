"""`tfir run`."""

import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest

import tfir
from commands import EXAMPLES, error_of, output_of, saved, tfir_command
from saved import FOLDER, copy_of
from tfir.compiler.checkpoints import find_prefix

DIGITS = EXAMPLES / "digits.pb"
IMAGES = EXAMPLES / "images.npy"


def results(*args):
    return json.loads(output_of("run", *args, "--json"))


@pytest.fixture
def echo(tmp_path, monkeypatch):
    """Makes a model whose output `y` is its input `x`."""
    monkeypatch.chdir(tmp_path)

    def make(dtype):
        graph = tfir.Graph()
        graph.op("Identity", graph.placeholder(dtype, name="x"), name="y")
        return saved(graph, tmp_path)

    return make


def test_prints_each_result_under_its_name_and_type():
    out = output_of("run", DIGITS, "--feed", f"image={IMAGES}", "--fetch", "digit")
    assert out == "digit: int64 [10]\n[0 1 2 3 4 5 6 7 8 9]\n"


def test_takes_the_only_input_and_the_evident_outputs():
    found = results(DIGITS, "--feed", IMAGES)
    assert [*found] == ["probabilities:0", "digit:0"]
    expected = np.load(EXAMPLES / "probabilities.npy")  # as TensorFlow computed them
    np.testing.assert_allclose(found["probabilities:0"], expected, rtol=1e-3, atol=1e-6)


@pytest.mark.parametrize("suffix", [".pbtxt", ".mlir", ".bef"])
def test_runs_every_format(tmp_path, suffix):
    graph = tfir.Graph()
    graph.op("Square", graph.placeholder("float32", [2], name="x"), name="y")
    model = saved(graph, tmp_path, f"a model{suffix}")
    assert [*results(model, "--feed", "x=[2, 3]").values()] == [[4, 9]]


def test_runs_a_tfrt_program():
    assert [*results(EXAMPLES / "program.mlir").values()] == [[2, 0], [2, 3]]


def test_feeds_any_tensor():
    logits = [[0] * 7 + [1, 0, 0]]
    found = results(DIGITS, "--feed", f"dense/BiasAdd={logits}", "--fetch", "digit")
    assert found == {"digit": [7]}


@pytest.mark.parametrize(
    ("dtype", "text", "expected"),
    [
        ("float32", "1.5", 1.5),
        ("float32", "-inf", "-inf"),
        ("float32", "[NaN, 1e3]", ["nan", 1000]),
        ("int64", "1,2", [1, 2]),
        ("int64", "[9007199254740993]", [9007199254740993]),
        ("bool", "[true, false]", [True, False]),
        ("bool", "True", True),
        ("complex64", "1+2j", "(1+2j)"),
        ("bfloat16", "[0.5]", [0.5]),
        ("string", "12", "12"),
        ("string", "null", "null"),
        ("string", "a=b, c", "a=b, c"),
        ("string", "", ""),
        ("string", "model.pb", "model.pb"),
        ("string", '["é", "b"]', ["é", "b"]),
        ("string", '"@home.json"', "@home.json"),
        ("string", r"b'\xff'", "\udcff"),
    ],
)
def test_literals(echo, dtype, text, expected):
    assert results(echo(dtype), "--feed", f"x={text}") == {"y:0": expected}


def test_files_of_every_kind(echo, tmp_path):
    model, value = echo("float32"), [[1, 2], [3, 4]]
    np.save("plain.npy", np.asfortranarray(np.array(value, ">f8")))
    np.savez_compressed("named.npz", **{"x:0": value})
    np.savez("unnamed.npz", value)
    (tmp_path / "windows.json").write_bytes(b"\xef\xbb\xbf[[1, 2],\r\n\t[3, 4]]")
    (tmp_path / "a=b.json").write_text('{"x": [[1, 2], [3, 4]]}', "utf-16")
    shutil.copy("plain.npy", "no extension")
    for feed in (
        *("x=plain.npy", "plain.npy", "x=no extension", "x:0=windows.json", "a=b.json"),
        *("named.npz", "x=named.npz", "unnamed.npz", "x=unnamed.npz"),
    ):
        assert results(model, "--feed", feed) == {"y:0": value}, feed


def test_several_arrays_need_names(echo):
    np.savez("two.npz", 1, 2)
    assert "its arrays have no names" in error_of("run", echo("int32"), "--feed", "two.npz")


def test_a_later_feed_wins(echo):
    feeds = ("--feed", "x=1", "--feed", "x:0=2", "--feed", "x=3")
    assert results(echo("int32"), *feeds) == {"y:0": 3}


def test_a_file_as_a_string(echo, tmp_path):
    (tmp_path / "note").write_bytes(b"\x1b[2J\xff")
    assert output_of("run", echo("string"), "--feed", "x=@note") == (
        "y:0: string []\nb'\\x1b[2J\\xff'\n"
    )


class Trap:
    def __reduce__(self):
        return os.mkdir, ("unpickled",)


def test_never_unpickles(echo):
    model, objects = echo("string"), np.array([Trap()])
    np.save("x.npy", objects)
    np.savez("x.npz", x=objects)
    for feed in ("x=x.npy", "x.npz"):
        assert "pickled objects" in error_of("run", model, "--feed", feed)
    assert not os.path.exists("unpickled")


def test_a_damaged_feed_is_a_short_error(echo, tmp_path):
    model = echo("float32")
    np.savez_compressed("whole.npz", x=np.arange(50.0))
    np.save("whole.npy", np.arange(3.0))
    for name in ("whole.npz", "whole.npy"):
        data = (tmp_path / name).read_bytes()
        for position in range(0, len(data), 7):
            (tmp_path / "bad").write_bytes(data[:position])
            assert "bad" in error_of("run", model, "--feed", "x=bad")
            (tmp_path / "bad").write_bytes(data[:position] + b"(" + data[position + 1 :])
            assert tfir_command("run", model, "--feed", "x=bad").status in (0, 1)


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        ((), "needs a feed for 'image' (float32 [?, 8, 8])"),
        (("--fetch", "digits"), "cannot fetch: 'digits' is not in the graph; did you mean 'digit'"),
        (("--feed", "imag=1"), "cannot feed: 'imag' is not in the graph; did you mean 'image'"),
        (("--feed", "x=1"), "cannot feed: 'x' is not in the graph; try 'image'"),
        (("--fetch", "y"), "cannot fetch: 'y' is not in the graph; try 'probabilities', 'digit'"),
        (("--feed", "image=[1]"), "expected shape [?, 8, 8], got [1]"),
        (("--feed", "image=[[1], [1, 2]]"), "feed 'image:0': cannot convert"),
        (("--feed", "image=[1, 2"), "is not a list such as"),
        (("--feed", "image=gone.npy"), "gone.npy: error: cannot read the file: no such file"),
        (("--feed", "image=gone.csv"), "'gone.csv' is neither a file nor a literal"),
        (("--feed", f"image={EXAMPLES / 'classify.py'}"), "classify.py:1:3: error: not a .npy"),
        (("--feed", "image"), "expected NAME=VALUE"),
        (("--signature", "predict"), "no signature 'predict'; it has none"),
        (("--tags", "serve"), "not a SavedModel"),
        (("--feed", IMAGES, "--checkpoint", "gone"), "there is no checkpoint file gone.index"),
        (("--feed", IMAGES, "-o", "gone/y.npz"), "cannot write the file"),
    ],
)
def test_bad_input(args, cause):
    assert cause in error_of("run", DIGITS, *args)


def test_bad_models(tmp_path):
    (tmp_path / "cut.pb").write_bytes(DIGITS.read_bytes()[:20_000])
    assert "truncated" in error_of("run", tmp_path / "cut.pb")
    assert "no such file" in error_of("run", tmp_path / "gone.pb")
    assert "has no saved_model.pb" in error_of("run", tmp_path)


@pytest.mark.parametrize(
    "args",
    [(), ("walk",), ("run",), ("run", "m", "--timeout", "0"), ("run", "m", "-o", "y.npy")],
)
def test_bad_usage(args):
    status, _, error = tfir_command(*args)
    assert (status, error[:11]) == (2, "usage: tfir")


@pytest.mark.parametrize(
    ("dtype", "text"),
    [("bfloat16", "[1.5]"), ("string", '["a", ""]'), ("string", r"[[b'a\0'], [b'\xff']]")],
)
def test_an_npz_loses_nothing_and_needs_no_pickle(echo, dtype, text):
    model = echo(dtype)
    assert output_of("run", model, "--feed", f"x={text}", "-o", "y.npz") == ""
    assert all(array.dtype.kind in "fiuS" for array in np.load("y.npz").values())
    assert results(model, "--feed", "x=y.npz") == results(model, "--feed", f"x={text}")


def test_a_failed_run_leaves_the_old_file(tmp_path):
    (tmp_path / "y.npz").write_text("old")
    error_of("run", DIGITS, "--feed", "image=1", "-o", tmp_path / "y.npz")
    assert [each.read_text() for each in tmp_path.iterdir()] == ["old"]


def test_signatures():
    assert results(FOLDER / "tf2", "--feed", "x=[[1, 1]]", "--feed", "b=1") == {
        "calls": 1,
        "y": [[3, 4]],
    }
    assert "'b' (float32 [])" in error_of("run", FOLDER / "tf2", "--feed", "x=[[1, 1]]")
    assert "the signature has 'b', 'x'" in error_of("run", FOLDER / "tf2", "--feed", "z=1")
    assert "--signature: 'embed', 'find', 'scan'" in error_of("run", FOLDER / "tf1")
    assert "no graph has the tags ['gpu']" in error_of("run", FOLDER / "tf1", "--tags", "gpu")
    scan = ("--signature", "scan", "--tags", "serve", "--feed", "x=[2, 3]", "--fetch", "y")
    assert results(FOLDER / "tf1", *scan) == {"y": [2, 6]}


def test_sparse_and_ragged_tensors_go_by_their_parts():
    parts = ("ids.indices=[[0, 0], [0, 1]]", "ids.values=[1, 3]", "ids.dense_shape=[1, 2]")
    feeds = [f"--feed={part}" for part in parts]
    assert results(FOLDER / "tf1", "--signature", "embed", *feeds) == {"sums": [4]}
    found = results(FOLDER / "tf2", "--signature", "encode", "--feed", 'text=["? ?", "?"]')
    assert (found["ragged.values"], found["ragged.row_splits_0"]) == ([-1, -1, -1], [0, 2, 3])
    assert found["sparse.dense_shape"] == [2, 2]


def test_a_meta_graph_and_its_checkpoint(tmp_path):
    folder = copy_of("tf1", tmp_path)
    model = tfir.proto.SavedModel.FromString((folder / "saved_model.pb").read_bytes())
    meta_graph = model.meta_graphs[0].SerializeToString()
    (folder / "variables" / "variables.meta").write_bytes(meta_graph)
    (folder / "variables" / "checkpoint").write_text('model_checkpoint_path: "/gone/variables"\n')
    (alone := tmp_path / "apart" / "model.meta").parent.mkdir()
    alone.write_bytes(meta_graph)
    fetch, expected = ("--fetch", "table/part_1"), {"table/part_1": [2, 3]}
    assert results(folder / "variables" / "variables.meta", *fetch) == expected
    assert "give a --checkpoint" in error_of("run", alone, *fetch)
    for checkpoint in ("", "variables", "variables.index"):
        assert results(alone, *fetch, "--checkpoint", folder / "variables" / checkpoint) == expected


@pytest.mark.parametrize("written", [r"/gone/caf\303\251\'s", r"C:\\gone\\café's"])
def test_the_latest_checkpoint_is_named_in_protobufs_text(tmp_path, written):
    (tmp_path / "café's.index").touch()
    (tmp_path / "checkpoint").write_text(f'model_checkpoint_path: "{written}"\n', "utf-8")
    assert find_prefix(tmp_path) == tmp_path / "café's"


def test_a_checkpoint_for_a_graph_without_a_saver(tmp_path):
    graph = tfir.Graph()
    graph.op("Neg", graph.variable(np.ones(4, np.float32), name="table"), name="y")
    model = saved(graph, tmp_path)
    checkpoint = FOLDER / "tf1" / "variables" / "variables"
    assert results(model, "--checkpoint", checkpoint) == {"y:0": [0, -1, -2, -3]}
    assert results(model, "--init", "table/Assign") == {"y:0": [-1] * 4}


def test_reading_outside_the_model_must_be_allowed(tmp_path):
    (secret := tmp_path / "secret").write_text("word")
    (tmp_path / "model").mkdir()
    graph = tfir.Graph()
    graph.op("ReadFile", str(secret), name="y")
    model = saved(graph, tmp_path / "model")
    assert "--allow-read allows" in error_of("run", model)
    assert results(model, "--allow-read", secret) == {"y:0": "word"}


def test_starts_without_what_it_does_not_need():
    script = f"""
import sys
from tfir.compiler.cli import main
assert main(["run", {str(DIGITS)!r}, "--feed", {str(IMAGES)!r}]) == 0
slow = {{"llvmlite", "rich", "scipy", "xdsl.parser", "tfir.compiler.cli.show", "tfir.passes"}}
assert not slow & sys.modules.keys(), slow & sys.modules.keys()
"""
    environment = os.environ | {"TFIR_JIT": "auto"}
    subprocess.run([sys.executable, "-c", script], check=True, env=environment)


def test_a_closed_pipe_is_quiet():
    reading, writing = os.pipe()
    os.close(reading)
    command = [sys.executable, "-m", "tfir.compiler.cli", "run", DIGITS, "--feed", IMAGES]
    done = subprocess.run(command, stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert (done.returncode, done.stderr) == (0, b"")


def test_ctrl_c_is_quiet(monkeypatch):
    def interrupted(*args, **keywords):
        raise KeyboardInterrupt

    monkeypatch.setattr(tfir.Session, "run", interrupted)
    assert tfir_command("run", DIGITS, "--feed", IMAGES) == (130, "", "")
