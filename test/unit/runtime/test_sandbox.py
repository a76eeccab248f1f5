import os

import pytest

import tfir
from commands import error_of
from ops import run_op
from tfir.dialects import tfg
from tfir.dialects.proto import op_defs
from tfir.errors import FailedPreconditionError, NotFoundError, PermissionDeniedError
from tfir.passes.rewriting.evaluation import evaluate
from tfir.runtime.kernels.arguments import box
from tfir.runtime.kernels.sandbox import FORBIDDEN_OPS


@pytest.fixture
def folder(tmp_path):
    """A model's folder, with a private file beside it and in a folder of a like name."""
    for name in ("model/asset", "private", "model-2/private"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(name)
    (tmp_path / "model/link").symlink_to(tmp_path / "private")
    (tmp_path / "model/up").symlink_to(tmp_path)
    return tmp_path / "model"


def read(folder, name, **options):
    graph = tfir.Graph()
    graph.folder = folder
    return tfir.Session(graph, **options).run(graph.op("ReadFile", f"{folder}/{name}"))


@pytest.mark.parametrize("name", ["asset", "../model/asset", "up/model/asset"])
def test_a_model_reads_its_own_files(folder, name):
    assert read(folder, name) == b"model/asset"


@pytest.mark.parametrize(
    "name", ["../private", "link", "up/private", "../model-2/private", "../absent"]
)
def test_nothing_leads_out_of_the_folder(folder, name):
    with pytest.raises(PermissionDeniedError, match=r"Session\(graph, readable=\[\.\.\.\]\)"):
        read(folder, name)


def test_readable_allows_a_file_or_a_folder(folder):
    assert read(folder, "link", readable=[folder.parent / "private"]) == b"private"
    assert read(folder, "../model-2/private", readable=[folder.parent]) == b"model-2/private"


def test_a_fed_path_is_allowed_but_not_what_is_made_from_it(folder):
    graph = tfir.Graph()
    path = graph.placeholder(tfir.string)
    session = tfir.Session(graph)
    assert session.run(graph.op("ReadFile", path), {path: str(folder / "link")}) == b"private"
    with pytest.raises(PermissionDeniedError):
        joined = graph.op("StringJoin", [path, "/asset"])
        session.run(graph.op("ReadFile", joined), {path: str(folder)})


def test_a_default_of_a_signature_does_not_count_as_fed(folder):
    graph = tfir.Graph()
    graph.op("ReadFile", graph.placeholder(tfir.string, name="path"), name="text")
    signature = {
        "inputs": {"path": {"name": "path:0", "dtype": "DT_STRING"}},
        "outputs": {"text": {"name": "text:0", "dtype": "DT_STRING"}},
        "defaults": {"path": {"dtype": "DT_STRING", "string_val": [bytes(folder / "link")]}},
    }
    model = tfir.proto.SavedModel(saved_model_schema_version=1)
    meta_graph = model.meta_graphs.add(signature_def={"read": signature})
    meta_graph.graph_def.ParseFromString(graph.to_bytes())
    (folder / "saved_model.pb").write_bytes(model.SerializeToString())

    call = tfir.saved_model.load(folder).signatures["read"]
    with pytest.raises(PermissionDeniedError):
        call()
    assert call(path=str(folder.parent / "private")) == {"text": b"private"}
    assert "outside the model's folder" in error_of("run", folder)


def test_a_constant_does_not_count_as_fed_at_compile_time(folder):
    path = box(bytes(folder / "link"))
    node = tfg.create_node("ReadFile", "text", tfg.constant("path", path).outputs)
    assert evaluate(node, [path]) is None


def test_only_regular_files_are_read(folder):
    os.mkfifo(folder / "pipe")
    with pytest.raises(FailedPreconditionError, match="not a regular file"):
        read(folder, "pipe")
    for name in ("absent", "nul\0"):
        with pytest.raises(NotFoundError):
            read(folder, name)


def test_no_op_writes_a_file(tmp_path):
    target = tmp_path / "out"
    with pytest.raises(PermissionDeniedError, match=r"write files.*register_kernel"):
        run_op("WriteFile", str(target), "x")
    with pytest.raises(PermissionDeniedError):
        run_op("PrintV2", "x", output_stream=f"file://{target}")
    with pytest.raises(PermissionDeniedError):
        run_op("SaveV2", str(target), ["x"], [""], 1.0)
    assert not list(tmp_path.iterdir())


def test_no_op_runs_python():
    with pytest.raises(PermissionDeniedError, match="run Python"):
        run_op("PyFunc", 1.0, token="pyfunc_0", Tout=[tfir.float32])


def test_every_forbidden_op_exists():
    assert FORBIDDEN_OPS.keys() <= op_defs.names()
