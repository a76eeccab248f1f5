import shutil

import numpy as np
import pytest

import tfir
from ops import assert_tensor, run_op
from saved import FOLDER
from table_writer import table_of
from tfir.dialects.proto import messages
from tfir.errors import DataLossError, InvalidArgumentError, NotFoundError, OpError
from tfir.runtime.checkpoint import slices, table

MATRIX = np.arange(600, dtype=np.float32).reshape(3, 200)
SAVED = {
    "matrix": (tfir.float32, MATRIX),
    "strings": (tfir.string, np.array([b"a\0", b"", b"z" * 200], object)),
    "flags": (tfir.bool, [True, False]),
    "step": (tfir.int64, np.int64(-7)),
}


@pytest.fixture
def prefix(tmp_path):
    for file in FOLDER.glob("bundle.*"):
        shutil.copy(file, tmp_path)
    return tmp_path / "bundle"


def restore(prefix, name, spec="", dtype=None):
    return run_op("RestoreV2", str(prefix), [name], [spec], dtypes=[dtype or SAVED[name][0]])


def restore_all(prefix):
    dtypes = [dtype for dtype, _ in SAVED.values()]
    return run_op("RestoreV2", str(prefix), [*SAVED], [""] * len(SAVED), dtypes=dtypes)


def write_index(prefix, entries):
    prefix.with_suffix(".index").write_bytes(table_of(entries))


@pytest.mark.parametrize("name", ["bundle", "tables-?????-of-00002"])
def test_both_formats_give_whole_tensors_and_slices(name):
    for restored, (_, expected) in zip(restore_all(FOLDER / name), SAVED.values(), strict=True):
        assert_tensor(restored, expected)
    assert_tensor(restore(FOLDER / name, "matrix", "3 200 1,2:128,5"), MATRIX[1:, 128:133])
    assert_tensor(restore(FOLDER / name, "matrix", "3 200 -:130,70"), MATRIX[:, 130:])


def test_the_first_restore_op():
    assert run_op("Restore", str(FOLDER / "tables-00000-of-00002"), "step", dt=tfir.int64) == -7


def test_wrong_requests(prefix):
    with pytest.raises(NotFoundError, match="did you mean 'matrix'"):
        restore(prefix, "matrx", dtype=tfir.float32)
    with pytest.raises(InvalidArgumentError, match="expected int32, but int64 was saved"):
        restore(prefix, "step", dtype=tfir.int32)
    for spec in ("3 100 -:-", "3 200 2,2:-", "3 200 -", "x"):
        with pytest.raises(InvalidArgumentError, match="tensor 'matrix'"):
            restore(prefix, "matrix", spec)
    with pytest.raises(NotFoundError, match=r"other\.index"):
        restore(prefix.with_name("other"), "step")


@pytest.mark.parametrize("suffix", [".index", ".data-00000-of-00002"])
def test_damage_is_data_loss_and_never_a_wrong_value(prefix, suffix):
    file = prefix.with_suffix(suffix)
    whole = file.read_bytes()
    for position in range(0, len(whole), len(whole) // 60):
        file.write_bytes(whole[:position])
        with pytest.raises(DataLossError):
            restore_all(prefix)
        file.write_bytes(whole[:position] + bytes([whole[position] ^ 0x41]) + whole[position + 1 :])
        try:
            restored = restore_all(prefix)
        except DataLossError:
            continue
        assert suffix == ".index"  # Its padding and its unused metaindex carry nothing.
        assert_tensor(restored[0], MATRIX)


@pytest.mark.parametrize(
    ("name", "fields"),
    [
        ("step", {"shape": {"dim": [{"size": 1 << 40}]}}),
        ("step", {"shape": {"dim": [{"size": 1 << 40}]}, "size": 1 << 43}),
        ("step", {"shape": {"dim": [{"size": -1}]}}),
        ("step", {"offset": -8}),
        ("step", {"shard_id": 2}),
        ("strings", {"shape": {"dim": [{"size": 1 << 40}]}}),
        ("matrix", {"shape": {"dim": [{"size": 1 << 40}]}}),
        ("matrix", {"slices": [{"extent": [{}, {"start": 0, "length": 130}]}]}),
    ],
)
def test_an_entry_that_lies_costs_no_memory(prefix, name, fields):
    entries = table.read(prefix.with_suffix(".index").read_bytes())
    write_index(prefix, entries)
    assert_tensor(restore(prefix, name), SAVED[name][1])
    entries[name.encode()] += messages.BundleEntryProto(**fields).SerializeToString()  # merges
    write_index(prefix, entries)
    with pytest.raises(DataLossError, match=f"tensor '{name}'"):
        restore(prefix, name)


def test_mutated_entries_give_a_result_or_an_op_error(prefix):
    entries = table.read(prefix.with_suffix(".index").read_bytes())
    random, failures = np.random.default_rng(0), 0
    for key in [*entries] * 30:
        record = bytearray(entries[key])
        record[random.integers(len(record))] = random.integers(256)
        write_index(prefix, entries | {key: bytes(record)})
        try:
            restore_all(prefix)
        except OpError:
            failures += 1
    assert failures > 100


def test_slices_must_cover_the_tensor():
    piece = (range(2),), lambda: np.zeros(2)
    with pytest.raises(DataLossError, match="overlap or leave a gap"):
        slices.assemble((range(4),), [piece, piece], np.dtype(float))


def test_snappy():
    literal, short_copy, long_copy = b"\x08abc", b"\x0d\x03", b"\x06\x0a\x00"
    assert table.unsnappy(b"\x0c" + literal + short_copy + long_copy) == b"abcabcabcaab"
    for damaged in (b"\x04" + short_copy, b"\x09" + literal):
        with pytest.raises(DataLossError):
            table.unsnappy(damaged)
