"""`tfir freeze`."""

import json

import tfir
from commands import error_of, output_of
from saved import FOLDER, copy_of


def test_variables_become_constants(tmp_path):
    frozen = tmp_path / "frozen.pb"
    usage = output_of("freeze", FOLDER / "tf1", "--signature", "embed", "-o", frozen)
    assert usage.splitlines()[-1].split() == ["output", "mul:0", "float32", "[?]", "sums"]
    graph = tfir.load(frozen)
    assert not {"VariableV2", "RestoreV2"} & tfir.summarize(graph).ops.keys()
    ids = {"Placeholder_2:0": [[0, 0], [0, 1]], "Placeholder_1:0": [1, 3], "Placeholder:0": [1, 2]}
    assert tfir.Session(graph).run("mul:0", ids).tolist() == [4]


def test_run_fills_the_tables_of_a_frozen_graph(tmp_path):
    folder = copy_of("tf1", tmp_path)
    (asset,) = (folder / "assets").iterdir()
    usage = output_of("freeze", folder, "--signature", "find", "-o", folder / "frozen.pbtxt")
    assert "init_all_tables" in usage
    assert str(asset) in usage
    feed = f"Placeholder_4={asset.read_text().split()[1]}"
    found = json.loads(output_of("run", folder / "frozen.pbtxt", "--feed", feed, "--json"))
    assert [*found.values()] == [1]


def test_what_writes_a_variable_cannot_be_frozen(tmp_path):
    assert "frozen variable" in error_of("freeze", FOLDER / "tf2", "-o", tmp_path / "frozen.pb")
    assert not [*tmp_path.iterdir()]


def test_the_model_is_not_overwritten(tmp_path):
    folder = copy_of("tf1", tmp_path)
    output = folder / "saved_model.pb"
    assert "the model itself" in error_of("freeze", folder, "--signature", "embed", "-o", output)
