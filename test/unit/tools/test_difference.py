"""`tfir diff`."""

import json

import numpy as np
import pytest

import tfir
from commands import EXAMPLES, ROOT, error_of, output_of, saved, tfir_command
from saved import FOLDER, copy_of
from tfir.dialects.proto import tensors


def constant(value):
    graph = tfir.Graph()
    graph.constant(value, name="c")
    return graph


def changes(old, new, **options):
    return [each.detail for each in tfir.diff(constant(old), constant(new), **options)]


@pytest.mark.parametrize("model", [EXAMPLES / "digits.pb", ROOT / "test/data/everything.pbtxt"])
@pytest.mark.parametrize("name", ["copy.pb", "copy.mlir"])
def test_the_format_makes_no_difference(tmp_path, model, name):
    assert output_of("diff", model, saved(tfir.load(model), tmp_path, name)) == ""


def test_weights():
    assert changes([1.0, 2.0, 3.0], [1.0, 2.5, 3.25]) == [
        "value: 2 of 3 values differ, by up to 0.5"
    ]
    assert changes([1.0, 2.0], [1.25, 2.5], tolerance=0.3) == [
        "value: 1 of 2 values differ, by up to 0.5"
    ]
    assert changes([1, 2], [1, 3], tolerance=5) == ["value: 1 of 2 values differ, by up to 1"]
    assert changes([1.0], [[1.0]]) == ["value: float32 [1] -> float32 [1, 1]"]
    assert changes(["a", "b"], ["a", "c"]) == ["value: 1 of 2 values differ"]
    assert changes(0.0, -0.0) == ["value: 0.0 -> -0.0"]
    assert changes([np.nan, 1], [np.nan, 1]) == []
    assert changes(np.nan, 1.0, tolerance=9) == ["value: nan -> 1.0"]


def test_a_splat_is_not_expanded():
    old, new = (tensors.make(tfir.int8, [10**12], data) for data in (b"\1", b"\1\1\4"))
    assert changes(old, new) == [
        "value: 999,999,999,998 of 1,000,000,000,000 values differ, by up to 3"
    ]


def test_status_and_json(tmp_path):
    old, new = saved(constant(1), tmp_path, "old.pb"), saved(constant(2), tmp_path, "new.pb")
    assert tfir_command("diff", old, new) == (1, "~ node c: value: 1 -> 2\n", "")
    (found,) = json.loads(tfir_command("diff", old, new, "--json").out)
    assert (found["change"], found["kind"], found["name"]) == ("changed", "node", "c")
    assert "gone.pb: error: cannot read" in error_of("diff", old, tmp_path / "gone.pb")


def test_variables_assets_and_signatures(tmp_path):
    changed = copy_of("tf1", tmp_path)
    assert tfir.diff(tfir.load(FOLDER / "tf1"), tfir.load(changed)) == []
    (asset,) = (changed / "assets").iterdir()
    asset.write_text("other\n")
    assert [*map(str, tfir.diff(tfir.load(FOLDER / "tf1"), tfir.load(changed)))] == [
        f"~ asset {asset.name}: the contents differ"
    ]
    found = {*map(str, tfir.diff(tfir.load(FOLDER / "tf1"), tfir.load(FOLDER / "tf2")))}
    assert {"- variable table", "+ variable scale", "- signature find"} <= found


def test_links_out_of_the_folder_must_be_allowed(tmp_path):
    linked = copy_of("tf1", tmp_path)
    (linked / "variables").rename(tmp_path / "elsewhere")
    (linked / "variables").symlink_to(tmp_path / "elsewhere")
    assert "outside the model's folder" in error_of("diff", FOLDER / "tf1", linked)
    assert output_of("diff", FOLDER / "tf1", linked, "--allow-read", tmp_path) == ""
