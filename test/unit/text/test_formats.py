"""Model files as people really have them."""

import gzip
import io
import os
import subprocess
import sys
import tarfile
import zipfile

import pytest

import tfir
from tfir.compiler import files, formats
from tfir.dialects.proto import messages
from tfir.errors import DataLossError, FailedPreconditionError, InvalidArgumentError, NotFoundError


@pytest.fixture(scope="module")
def graph():
    graph = tfir.Graph()
    graph.op("AddV2", graph.placeholder("float32", name="x"), 1.5, name="y")
    return formats.as_graph(formats.from_text(str(graph).replace('"x"', '"größe"')))


def result(path):
    return tfir.Session(tfir.load(path)).run("y:0", {"größe:0": 1.0})


@pytest.mark.parametrize("suffix", [".pb", ".pbtxt", ".mlir"])
@pytest.mark.parametrize("name", ["no extension", "wrong.pb", "wrong.pbtxt", "wrong.mlir"])
def test_the_content_tells_the_format(graph, tmp_path, suffix, name):
    graph.save(tmp_path / f"model{suffix}")
    assert result((tmp_path / f"model{suffix}").rename(tmp_path / name)) == 2.5


@pytest.mark.parametrize("suffix", [".pbtxt", ".mlir"])
def test_text_from_a_windows_editor(graph, tmp_path, suffix):
    graph.save(path := tmp_path / f"model{suffix}")
    text = path.read_bytes().rstrip().replace(b"\n", b"\r\n").replace(b"  ", b"\t")
    path.write_bytes(b"\xef\xbb\xbf" + text)
    assert result(path) == 2.5


@pytest.mark.parametrize("is_text", [False, True])
def test_meta_graph_without_its_extension(graph, tmp_path, is_text):
    meta_graph = messages.MetaGraphDef(meta_info_def={"tensorflow_version": "1.15"})
    meta_graph.graph_def.ParseFromString(graph.to_bytes())
    path = tmp_path / "model"
    path.write_bytes(str(meta_graph).encode() if is_text else meta_graph.SerializeToString())
    assert result(path) == 2.5


def test_standard_input(graph, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(graph.to_bytes())))
    assert result("-") == 2.5


def zipped(member):
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as archive:
        archive.writestr(member, "{}")
    return stream.getvalue()


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "the file is empty"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:0\n", "git lfs pull"),
        (b"\n\n<!DOCTYPE html>\n<html>", "an HTML page"),
        (zipped("saved_model.pb"), "a zip archive; unpack it"),
        (zipped("metadata.json"), "a Keras model"),
        (gzip.compress(b"model", mtime=0), "a gzip archive"),
        (tarfile.TarInfo("model.pb").tobuf(), "a tar archive"),
        (b"\x89HDF\r\n\x1a\n", "a Keras HDF5 file"),
        (b"\x1c\0\0\0TFL3\0\0", "a TFLite model"),
        (b"\x08\x07\x12\x07tf2onnx\x3a\x02\x12\x00", "an ONNX model"),
        ("node {}".encode("utf-16"), "save it as UTF-8"),
        (b"\xf7\x01\x02\x03", "not a GraphDef, SavedModel, MLIR or BEF file"),
        (b'node {\n  nmae: "x"\n}', r":2:3: not a GraphDef in text format: .*nmae"),
        (b"node {" + b"attr {value {func {" * 900, "nested too deeply"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_files_are_named(tmp_path, data, message):
    (path := tmp_path / "model.pb").write_bytes(data)
    with pytest.raises(DataLossError, match=message) as caught:
        tfir.load(path)
    assert caught.value.location.startswith(str(path))


def test_missing_and_truncated_files(graph, tmp_path):
    with pytest.raises(NotFoundError, match="no such file"):
        tfir.load(tmp_path / "absent.pb")
    (path := tmp_path / "model").write_bytes(graph.to_bytes()[:30])
    with pytest.raises(DataLossError, match="truncated"):
        tfir.load(path)
    path.write_text(str(graph)[:-6])
    with pytest.raises(InvalidArgumentError, match="the text ends here"):
        tfir.load(path)


def test_a_full_disk_leaves_the_old_file(tmp_path, monkeypatch):
    def fail(descriptor):
        raise OSError(28, "No space left on device")

    (path := tmp_path / "model.pb").write_bytes(b"old")
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(FailedPreconditionError, match="no space left"):
        files.write_atomically(path, b"new")
    assert [each.read_bytes() for each in tmp_path.iterdir()] == [b"old"]


def test_writing_keeps_a_link_and_the_mode(tmp_path):
    (target := tmp_path / "target").touch(0o600)
    (link := tmp_path / "link").symlink_to(target)
    files.write_atomically(link, b"new")
    assert link.is_symlink() and target.read_bytes() == b"new"
    assert target.stat().st_mode & 0o777 == 0o600


def test_running_a_graph_def_does_not_import_the_parser(graph, tmp_path):
    graph.save(path := tmp_path / "model.pb")
    script = """if True:
        import sys, tfir
        tfir.Session(tfir.load(sys.argv[1])).run("y:0", {"gr\\xf6\\xdfe:0": 1.0})
        print([name for name in sys.modules if name.endswith((".parser", ".printer"))
               and name.startswith(("xdsl", "tfir"))])"""
    done = subprocess.run([sys.executable, "-c", script, path], capture_output=True, check=True)
    assert done.stdout.strip() == b"[]"
