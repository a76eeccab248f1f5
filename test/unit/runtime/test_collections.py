import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tfir
from ops import assert_tensor, run_op
from tfir.errors import FailedPreconditionError, InvalidArgumentError
from tfir.runtime.kernels.persistent import Vector

FLOATS = {"element_dtype": tfir.float32}
NEAR_EDGES = st.sampled_from([0, 1, 30, 31, 32, 33, 1023, 1024, 1025])


@settings(derandomize=True, max_examples=60, deadline=None)
@given(NEAR_EDGES, st.lists(st.tuples(st.sampled_from(["set", "resize", "pop"]), NEAR_EDGES)))
def test_every_version_of_a_vector_stays_as_it_was(size, edits):
    versions = [(Vector.of(range(size)), list(range(size)))]
    for stamp, (edit, index) in enumerate(edits):
        vector, items = versions[-1]
        padded = items + [None] * (index + 1 - len(items))
        if edit == "set":
            padded[index] = -stamp
            versions.append((vector.set(index, -stamp), padded))
        else:
            length = max(len(items) - 1, 0) if edit == "pop" else index
            versions.append((vector.resize(length), padded[:length]))
    for vector, items in versions:
        assert list(vector) == items
        assert vector.present() == [item for item in items if item is not None]
        assert [vector[i] for i in range(0, len(vector), 31)] == items[::31]


def test_lists_are_values():
    graph = tfir.Graph()
    base = graph.op("TensorListFromTensor", [1.0, 2.0], -1)
    changed = graph.op("TensorListSetItem", base, 0, 9.0)
    popped, last = graph.op("TensorListPopBack", changed, -1, **FLOATS)
    pushed = graph.op("TensorListPushBack", popped, 5.0)
    zeros, total = graph.op("ZerosLike", base), graph.op("AddN", [base, changed])
    stacks = [graph.op("TensorListStack", x, -1, **FLOATS) for x in (pushed, base, zeros, total)]
    *lists, last = tfir.Session(graph).run([*stacks, last])
    assert_tensor(np.stack(lists), [[9.0, 5.0], [1.0, 2.0], [0.0, 0.0], [10.0, 4.0]])
    assert last == 2


def test_a_huge_reserved_list_costs_nothing_and_reads_as_zeros():
    graph = tfir.Graph()
    blank = graph.op("TensorListReserve", [-1], 2**31 - 1, **FLOATS)
    filled = graph.op("TensorListSetItem", blank, 2**30, [1.0, 2.0])
    rows = graph.op("TensorListGather", filled, [7, 2**30], -1, **FLOATS)
    other = graph.op("TensorListGetItem", filled, 7, -1, **FLOATS)
    assert_tensor(tfir.Session(graph).run(rows), [[0.0, 0.0], [1.0, 2.0]])
    assert_tensor(tfir.Session(graph).run(other), [0.0, 0.0])


def test_a_tensor_array_is_written_once_and_its_gradient_sums():
    graph = tfir.Graph()
    array, flow = graph.op("TensorArrayV3", 2, dtype=tfir.float32)
    flow = graph.op("TensorArrayScatterV3", array, [0, 1], [1.0, 2.0], flow)
    gradient, summed = graph.op("TensorArrayGradV3", array, flow, source="gradients")
    for value in (3.0, 4.0):
        summed = graph.op("TensorArrayWriteV3", gradient, 1, value, summed)
    both = graph.op("TensorArrayGatherV3", gradient, [0, 1], summed, dtype=tfir.float32)
    assert_tensor(tfir.Session(graph).run(both), [0.0, 7.0])
    with pytest.raises(InvalidArgumentError, match="already written"):
        tfir.Session(graph).run(graph.op("TensorArrayWriteV3", array, 1, 5.0, flow))


def test_a_mutable_table_reuses_the_rows_of_removed_keys():
    graph = tfir.Graph()
    table = graph.op(
        "MutableHashTableOfTensorsV2",
        key_dtype=tfir.string,
        value_dtype=tfir.int32,
        value_shape=[2],
    )
    session = tfir.Session(graph)
    session.run(graph.op("LookupTableInsertV2", table, ["a", "b", "a"], [[0, 0], [3, 4], [1, 2]]))
    session.run(graph.op("LookupTableRemoveV2", table, ["b", "b", "x"]))
    session.run(graph.op("LookupTableInsertV2", table, ["c", "d"], [[5, 6], [7, 8]]))
    found = session.run(graph.op("LookupTableFindV2", table, [["a", "b"], ["c", "d"]], [-1, -2]))
    assert_tensor(found, [[[1, 2], [-1, -2]], [[5, 6], [7, 8]]])
    assert session.run(graph.op("LookupTableSizeV2", table)) == 3


def test_a_fixed_table_refuses_a_key_with_two_values_and_stays_unset():
    graph = tfir.Graph()
    table = graph.op("HashTableV2", key_dtype=tfir.int32, value_dtype=tfir.int32)
    session = tfir.Session(graph)
    with pytest.raises(FailedPreconditionError, match="key 1 has two values"):
        session.run(graph.op("InitializeTableV2", table, [1, 2, 1], [5, 6, 7]))
    with pytest.raises(FailedPreconditionError, match="not initialized"):
        session.run(graph.op("LookupTableFindV2", table, 2, 0))


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        (b"a\t1\nb\t2\n", None),
        (b"a\t1\r\nb\t2", None),
        (b"a\t1\n\nb\t2\n", "line 2 is empty"),
        (b"a\t1\nb\n", "line 2 has no column 1"),
        (b"a\t1\nb\tx\n", r"words\.txt"),
    ],
)
def test_a_table_from_a_text_file(tmp_path, text, problem):
    (tmp_path / "words.txt").write_bytes(text)
    graph = tfir.Graph()
    table = graph.op("HashTableV2", key_dtype=tfir.string, value_dtype=tfir.int32)
    name = str(tmp_path / "words.txt")
    fill = graph.op("InitializeTableFromTextFileV2", table, name, key_index=0, value_index=1)
    found = graph.op("LookupTableFindV2", table, ["b", "c", "a"], 0, control_inputs=[fill])
    session = tfir.Session(graph, readable=[tmp_path])
    if problem is None:
        assert_tensor(session.run(found), [2, 0, 1])
    else:
        with pytest.raises(InvalidArgumentError, match=problem):
            session.run(found)


def test_assert_shows_its_data():
    with pytest.raises(
        InvalidArgumentError, match=r"assertion failed: \[too big\] \[1 2 3\.\.\.\]"
    ):
        run_op("Assert", False, "too big", [1, 2, 3, 4])


def test_printing_cannot_command_the_terminal(capsys):
    run_op("PrintV2", "a\x1b[2Jb", output_stream="stdout")
    assert capsys.readouterr().out == "a\\x1b[2Jb\n"
