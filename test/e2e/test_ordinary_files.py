"""Files as people have them, through each way in. unit/text/test_formats.py has every kind."""

import json

import pytest

import tfir
from commands import error_of, output_of, saved
from saved import copy_of
from tfir.compiler import opt

POINTER = "version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 12345\n"
SERVE = "--feed", "x=[[1, 2]]", "--feed", "b=1", "--json"


@pytest.fixture
def graph():
    graph = tfir.Graph()
    graph.op("AddV2", graph.placeholder("float32", name="x"), 1.5, name="y")
    return graph


@pytest.mark.parametrize("suffix", [".pbtxt", ".mlir"])
def test_text_from_a_windows_editor_under_any_name(graph, tmp_path, suffix):
    text = saved(graph, tmp_path, f"clean{suffix}").read_text().replace('"x"', '"größe"')
    model, converted = tmp_path / "my modèle", tmp_path / "the result.pb"
    model.write_text(text.rstrip().replace("  ", "\t"), "utf-8-sig", newline="\r\n")
    assert opt.main([str(model), "-o", str(converted)]) == 0
    for path in (model, converted):
        assert json.loads(output_of("run", path, "--feed", "größe=1", "--json")) == {"y:0": 2.5}


@pytest.mark.parametrize("part", ["", "saved_model.pb"])
def test_a_saved_model_in_a_read_only_folder(tmp_path, monkeypatch, capfd, part):
    folder = copy_of("tf2", tmp_path)
    monkeypatch.chdir(folder)

    def listing():
        return {path: path.stat().st_mtime_ns for path in [folder, *folder.rglob("*")]}

    before = listing()
    for path in before:
        path.chmod(0o555)
    try:
        assert json.loads(output_of("run", folder / part, *SERVE))["y"] == [[3, 7]]
        assert "serving_default" in output_of("show", folder / part)
        assert opt.main([str(folder / part)]) == 0
        assert "tfg.graph" in capfd.readouterr().out
        assert listing() == before  # Modes do not stop root from writing.
    finally:
        for path in before:
            path.chmod(0o755)


def test_a_foreign_file_is_named_by_each_command(tmp_path, capfd):
    (path := tmp_path / "model.pb").write_bytes(b"\x1c\0\0\0TFL3\0\0")
    message = f"{path}: error: this is a TFLite model; run it with LiteRT"
    for command in (["run"], ["show"], ["diff", path], ["draw"]):
        assert error_of(*command, path).startswith(message)
    assert opt.main([str(path)]) == 1
    assert capfd.readouterr().err.startswith(message)


@pytest.mark.parametrize(
    "part",
    [
        "saved_model.pb",
        "variables/variables.index",
        "variables/variables.data-00000-of-00001",
        "assets/words.txt",
    ],
)
def test_any_part_of_a_saved_model_may_be_a_git_lfs_pointer(tmp_path, part):
    folder = copy_of("tf2", tmp_path)
    (folder / part).write_text(POINTER)
    error = error_of("run", folder, *SERVE)
    assert error.startswith(f"{folder / part}: error: ") and "`git lfs pull`" in error


def test_a_feed_may_be_a_git_lfs_pointer(graph, tmp_path):
    (feed := tmp_path / "x.npy").write_text(POINTER)
    error = error_of("run", saved(graph, tmp_path), "--feed", feed)
    assert error.startswith(f"{feed}: error: this is a Git LFS pointer")


def test_a_folder_in_place_of_the_file_in_it(graph, tmp_path):
    assert f"did you mean '{saved(graph, tmp_path)}'?" in error_of("show", tmp_path)
