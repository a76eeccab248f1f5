import gc
import pickle
import shutil

import numpy as np
import pytest
from google.protobuf import text_format

import tfir
from ops import assert_tensor
from saved import FOLDER, copy_of
from tfir.errors import DataLossError, InvalidArgumentError, NotFoundError, PermissionDeniedError
from tfir.saved_model import load

IDS = [[0, 0], [0, 1], [1, 0]], [1, 3, 2], [2, 2]


def edited(name, scratch, edit):
    folder = copy_of(name, scratch)
    model = tfir.proto.SavedModel.FromString((folder / "saved_model.pb").read_bytes())
    edit(model)
    (folder / "saved_model.pb").write_bytes(model.SerializeToString())
    return folder


def test_a_signature_keeps_state_between_calls():
    serve = load(FOLDER / "tf2").signatures["serving_default"]
    assert serve(x=[[1, 1]], b=0)["calls"] == 1
    result = serve(b=1, x=[[1, 2]])
    assert_tensor(result["y"], [[3.0, 7.0]])
    assert result["calls"] == 2
    assert repr(serve) == (
        "<Signature serving_default(b: float32[], x: float32[?, 2])"
        " -> {calls: int32[], y: float32[?, 2]}>"
    )


def test_assets_tables_and_composite_results():
    encode = load(FOLDER / "tf2").signatures["encode"]
    result = encode(["plum fig", "", "apple"])
    assert result["ragged"].to_list() == [[2, -1], [], [0]]
    assert result["sparse"].indices.tolist() == [[0, 0], [0, 1], [2, 0]]
    assert_tensor(result["prices"], [30.0, 0.0, 10.0])
    assert str(encode.outputs["ragged"]) == "ragged int64[?, ?]"
    assert encode.outputs["sparse"].kind == "sparse"


def test_a_tf1_export():
    signatures = load(FOLDER / "tf1", tags="serve").signatures
    assert_tensor(signatures["embed"](ids=IDS)["sums"], [4.0, 2.0])
    assert_tensor(signatures["embed"](ids=IDS, weight=2)["sums"], [8.0, 4.0])
    assert signatures["find"](word="pear") == {"id": 1}
    result = signatures["scan"](x=[2, -1, 3, 4])
    assert_tensor(result["y"], [2.0, 2.0, 6.0, 24.0])
    assert_tensor(result["dx"], [12.0, 0.0, 8.0, 6.0])


@pytest.mark.parametrize("path", ["tf1", "tf1/saved_model.pb"])
def test_a_plain_session_starts_restored(path):
    graph = tfir.load(FOLDER / path)
    find = graph.signatures["find"]
    session = tfir.Session(graph)
    assert_tensor(session.run("table/part_1:0"), [2.0, 3.0])
    assert session.run(find.outputs["id"].name, {find.inputs["word"].name: "plum"}) == 2
    assert "find" in load(FOLDER / path).signatures


def test_text_with_a_bom_and_crlf(tmp_path):
    folder = copy_of("tf1", tmp_path)
    binary = folder / "saved_model.pb"
    text = text_format.MessageToString(tfir.proto.SavedModel.FromString(binary.read_bytes()))
    (folder / "saved_model.pbtxt").write_text(text, "utf-8-sig", newline="\r\n")
    binary.unlink()
    assert_tensor(load(folder).signatures["embed"](ids=IDS)["sums"], [4.0, 2.0])


def test_a_meta_graph_starts_from_the_checkpoint_beside_it(tmp_path):
    folder = copy_of("tf1", tmp_path)
    model = tfir.proto.SavedModel.FromString((folder / "saved_model.pb").read_bytes())
    meta = folder / "variables" / "variables.meta"
    meta.write_bytes(model.meta_graphs[0].SerializeToString())
    assert_tensor(tfir.Session(tfir.load(meta)).run("table/part_0:0"), [0.0, 1.0])


def test_tags(tmp_path):
    def add_training_graph(model):
        other = model.meta_graphs.add()
        other.CopyFrom(model.meta_graphs[0])
        other.meta_info_def.tags[:] = ["train", "gpu"]
        del other.signature_def["find"]

    folder = edited("tf1", tmp_path, add_training_graph)
    assert "find" in load(folder).signatures
    assert "find" not in load(folder, ["gpu", "train"]).signatures
    with pytest.raises(NotFoundError, match=r"\['serve'\], \['gpu', 'train'\]"):
        load(folder, "train")


def test_a_signature_default(tmp_path):
    def add_default(model):
        default = model.meta_graphs[0].signature_def["serving_default"].defaults["b"]
        default.dtype, default.float_val[:] = tfir.float32.value, [10]

    serve = load(edited("tf2", tmp_path, add_default)).signatures["serving_default"]
    assert_tensor(serve(x=[[1, 1]])["y"], [[12.0, 13.0]])


def test_ragged_and_other_composite_inputs(tmp_path):
    def take_results_as_inputs(model):
        signatures = model.meta_graphs[0].signature_def
        for name in ("ragged", "other"):
            for side in (signatures[name].inputs, signatures[name].outputs):
                side["ids"].CopyFrom(signatures["encode"].outputs["ragged"])
        signatures["other"].inputs["ids"].composite_tensor.ClearField("type_spec")

    signatures = load(edited("tf2", tmp_path, take_results_as_inputs)).signatures
    ids = signatures["encode"](["pear", "plum apple"])["ragged"]
    assert signatures["ragged"](ids)["ids"].to_list() == [[1], [2, 0]]
    assert signatures["other"](tuple(ids))["ids"].to_list() == [[1], [2, 0]]


def test_mistakes_in_a_call():
    signatures = load(FOLDER / "tf2").signatures
    with pytest.raises(KeyError, match="it has \\['encode', 'serving_default'\\]"):
        signatures["predict"]
    with pytest.raises(TypeError, match="needs 'b'"):
        signatures["serving_default"](x=[[1, 1]])
    with pytest.raises(TypeError, match="did you mean 'text'"):
        signatures["encode"](texts=["a"])
    with pytest.raises(TypeError, match="keywords"):
        signatures["serving_default"]([[1, 1]], 0)
    with pytest.raises(InvalidArgumentError, match="expected shape"):
        signatures["serving_default"](x=[1], b=0)


def test_missing_and_damaged_files(tmp_path):
    folder = copy_of("tf2", tmp_path)
    with pytest.raises(NotFoundError, match=r"did you mean '.*a model'"):
        load(tmp_path)
    shutil.rmtree(folder / "variables")
    with pytest.raises(NotFoundError, match=r"variables\.index"):
        load(folder)
    file = folder / "saved_model.pb"
    file.write_bytes(file.read_bytes()[:5000])
    with pytest.raises(DataLossError):
        load(folder)


@pytest.mark.parametrize("name", ["../../private.txt", "link.txt"])
def test_an_asset_cannot_lead_out_of_the_folder(tmp_path, name):
    def rename(model):
        model.meta_graphs[0].asset_file_def[0].filename = name

    folder = edited("tf2", tmp_path, rename)
    (tmp_path / "private.txt").write_text("secret\n")
    (folder / "assets" / "link.txt").symlink_to(tmp_path / "private.txt")
    with pytest.raises(PermissionDeniedError, match="readable"):
        load(folder)
    allowed = load(folder, readable=[tmp_path]).signatures["encode"]
    assert allowed(["secret"])["ragged"].to_list() == [[0]]


def test_a_pickled_signature_needs_no_shared_folder(tmp_path):
    folder = copy_of("tf2", tmp_path)
    data = pickle.dumps(load(folder).signatures["encode"])
    shutil.rmtree(folder)
    encode = pickle.loads(pickle.dumps(pickle.loads(data)))
    assert_tensor(encode(np.array(["apple"]))["prices"], [10.0])


def test_an_unpickled_model_removes_its_files():
    model = pickle.loads(pickle.dumps(load(FOLDER / "tf1")))
    folder = model.graph.folder
    assert folder.is_dir()
    del model
    gc.collect()
    assert not folder.exists()
