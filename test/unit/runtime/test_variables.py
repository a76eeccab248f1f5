import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tfir
from ops import assert_tensor
from tfir.errors import FailedPreconditionError, InvalidArgumentError, OutOfRangeError
from tfir.runtime.kernels.context import Context
from tfir.runtime.kernels.variables import Variable, variable_of


def started(graph, *variables):
    session = tfir.Session(graph)
    session.run([variable.initializer for variable in variables])
    return session


def ref_variable(graph, value):
    value = graph.constant(value)
    ref = graph.op("VariableV2", dtype=value.dtype, shape=value.shape)
    return ref, graph.op("Assign", ref, value)


def test_eight_threads_lose_no_update():
    graph = tfir.Graph()
    dense, table = graph.variable(np.zeros(5000, np.int32)), graph.variable(np.zeros(3, np.int32))
    steps = [
        dense.assign_add(np.ones(5000, np.int32)),
        graph.op("ResourceScatterAdd", table.handle, [2, 0, 2], [1, 1, 1]),
    ]
    session = started(graph, dense, table)

    def work(_):
        for _ in range(50):
            session.run(steps)
            assert len(set(session.run(dense).tolist())) == 1  # never half of an update

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, range(8)))
    assert session.run(dense)[0] == 400
    assert_tensor(session.run(table), [400, 0, 800])


def test_feeds_and_results_do_not_alias_a_variable():
    graph = tfir.Graph()
    variable, x = graph.variable([0.0, 0.0]), graph.placeholder(tfir.float32)
    session, fed = started(graph, variable), np.float32([1, 2])
    session.run(variable.assign(x), {x: fed})
    fed[0] = 9
    session.run(variable)[1] = 9
    before = session.run(variable)
    session.run(variable.assign_add([1.0, 1.0]))
    assert_tensor(before, [1.0, 2.0])
    assert_tensor(session.run(variable), [2.0, 3.0])


def test_a_list_in_a_variable_does_not_alias_a_feed():
    graph = tfir.Graph()
    x = graph.placeholder(tfir.float32)
    handle = graph.op("VarHandleOp", dtype=tfir.variant, shape=())
    store = graph.op("AssignVariableOp", handle, graph.op("TensorListFromTensor", x, -1))
    stored = graph.op("ReadVariableOp", handle, dtype=tfir.variant)
    stacked = graph.op("TensorListStack", stored, -1, element_dtype=tfir.float32)
    session, fed = tfir.Session(graph), np.float32([1, 2])
    session.run(store, {x: fed})
    fed[0] = 9
    assert_tensor(session.run(stacked), [1.0, 2.0])


def test_a_read_keeps_its_value_and_every_change_is_counted():
    context = Context(None)
    variable = Variable(context, "v", None, is_reference=False)
    variable.assign(np.float32([1, 2]))
    part = variable.read()[1:]
    variable.update(lambda array: array.fill(7), np.dtype("float32"))
    assert (part.tolist(), variable.read().tolist()) == ([2], [7, 7])
    assert not variable.read().flags.writeable
    assert (variable.version, context.version) == (2, 2)
    assert variable_of(variable.handle(False)) is variable_of(variable) is variable
    assert variable_of(np.zeros(1)) is None


def test_a_sparse_update_does_not_copy_the_table():
    graph = tfir.Graph()
    table = graph.variable(graph.op("Fill", [1 << 18, 4], 1.0))
    rows = graph.op("ResourceGather", table.handle, [5], dtype=tfir.float32)
    unused = graph.op("ReadVariableOp", table.handle, dtype=tfir.float32, control_inputs=[rows])
    update = graph.op("ResourceScatterAdd", table.handle, [5], rows, control_inputs=[unused])
    session = started(graph, table)
    session.run(update)
    tracemalloc.start()
    session.run(update)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 1 << 20
    assert_tensor(session.run(rows), [[4.0] * 4])


def test_a_failed_update_changes_nothing():
    graph = tfir.Graph()
    table = graph.variable([1, 2])
    session = started(graph, table)
    with pytest.raises(InvalidArgumentError, match="not in"):
        session.run(graph.op("ResourceScatterUpdate", table.handle, [0, 2], [5, 5]))
    with pytest.raises(InvalidArgumentError, match="cannot update shape"):
        session.run(table.assign_add([1]))
    assert_tensor(session.run(table), [1, 2])


def test_reading_before_the_initializer_names_the_variable():
    graph = tfir.Graph()
    with pytest.raises(FailedPreconditionError, match="'weights' is not initialized"):
        tfir.Session(graph).run(graph.variable(1.0, name="weights"))


def test_the_identity_of_a_reference_sees_writes_that_come_before_its_reader():
    graph = tfir.Graph()
    ref, initializer = ref_variable(graph, 1)
    snapshot = graph.op("Identity", ref)
    write = graph.op("AssignAdd", ref, 1, control_inputs=[snapshot])
    after, unordered = graph.op("Neg", snapshot, control_inputs=[write]), graph.op("Neg", snapshot)
    session = tfir.Session(graph)
    session.run(initializer)
    assert session.run([after, unordered]) == [-2, -1]


def test_count_up_to():
    graph = tfir.Graph()
    ref, initializer = ref_variable(graph, 0)
    count, session = graph.op("CountUpTo", ref, limit=2), tfir.Session(graph)
    session.run(initializer)
    assert [session.run(count), session.run(count)] == [0, 1]
    with pytest.raises(OutOfRangeError):
        session.run(count)


def test_a_sparse_optimizer_updates_a_repeated_row_in_turn():
    graph = tfir.Graph()
    var, accum = graph.variable([0.0, 0.0]), graph.variable([0.0, 1.0])
    step = graph.op("ResourceSparseApplyAdagrad", var.handle, accum.handle, 1.0, [3.0, 4.0], [0, 0])
    session = started(graph, var, accum)
    session.run(step)
    assert_tensor(session.run(var), [-3 / 3 - 4 / 5, 0.0])
    assert_tensor(session.run(accum), [25.0, 1.0])


def test_the_first_step_of_adam_is_the_learning_rate():
    graph = tfir.Graph()
    variables = [graph.variable([0.0, 0.0]) for _ in range(3)]
    rates = 0.9, 0.99, 0.5, 0.9, 0.99, 0.0
    step = graph.op("ResourceApplyAdam", *(v.handle for v in variables), *rates, [3.0, -8.0])
    session = started(graph, *variables)
    session.run(step)
    assert_tensor(session.run(variables[0]), [-0.5, 0.5])
