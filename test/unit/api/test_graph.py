"""The short way to build a graph, and what can be done with one."""

import dataclasses
import pickle
import subprocess
import sys

import numpy as np
import pytest
from xdsl.passes import ModulePass

import tfir
from tfir.dialects import tfg
from tfir.errors import InvalidArgumentError

A = np.array([[7, -2, 3], [4, 5, -6]], np.int32)


def run(tensor, feeds=None):
    return tfir.Session(tensor.graph).run(tensor, feeds)


@pytest.mark.parametrize(
    "expression",
    [
        lambda a: -a + abs(a) * 2 - 1,
        lambda a: 10 - a // 2 + a % 3,
        lambda a: A + a**2,
        lambda a: 1 / a,
        lambda a: a @ A.T,
        lambda a: A.T[None] @ a,
        lambda a: (a > 0) & ~(a >= 5) | (a < -5) ^ (a <= -2),
        lambda a: ~a & 6 | 1 ^ a,
        lambda a: a[1],
        lambda a: a[-1, -1],
        lambda a: a[..., None, ::-2],
        lambda a: a[:, 1:][()],
    ],
)
def test_operators_agree_with_numpy(expression):
    result = expression(tfir.Graph().constant(A))
    np.testing.assert_array_equal(run(result), expression(A), strict=True)
    assert result.shape == expression(A).shape


@pytest.mark.parametrize("use", [bool, list, np.asarray, lambda a: a[[0]], lambda a: a + 0.5])
def test_what_a_tensor_refuses(use):
    with pytest.raises(TypeError):
        use(tfir.Graph().constant(A))


@pytest.mark.parametrize(
    ("value", "dtype"),
    [
        (1, "int32"),
        (2**31, "int64"),
        ([1, 0.5], "float32"),
        (np.ones(1), "float64"),
        ("a", "string"),
    ],
)
def test_the_dtype_of_a_constant(value, dtype):
    assert tfir.Graph().constant(value).dtype is getattr(tfir, dtype)


def test_a_constant_is_a_copy():
    array = np.array([1, 2])
    constant = tfir.Graph().constant(array)
    array[:] = 0
    assert run(constant).tolist() == [1, 2]


def test_inputs_take_the_dtype_that_the_op_needs():
    graph = tfir.Graph()
    assert run(graph.op("Sqrt", 4)).dtype == np.float32
    assert run(graph.op("AddV2", 1, 0.5)) == 1.5
    assert run(graph.op("Sum", [1.0, 2.0], reduction_indices=[])).tolist() == [1, 2]
    n = graph.placeholder(tfir.int64, [])
    assert run(graph.op("Reshape", A, [n, -1]), {n: 3}).shape == (3, 2)
    assert [t.dtype for t in graph.op("IdentityN", [n, "s"])] == [tfir.int64, tfir.string]


def test_what_op_returns_and_how_it_names():
    graph = tfir.Graph()
    assert [graph.op("NoOp").name for _ in range(3)] == ["NoOp", "NoOp_1", "NoOp_2"]
    (only,) = graph.op("Split", 0, A, num_split=1, name="s")
    assert only is graph["s:0"] and only.op is graph["s"] and only.shape == (2, 3)
    with pytest.raises(InvalidArgumentError, match="did you mean 'transpose_a'"):
        graph.op("MatMul", A, A, transposea=True)
    with pytest.raises(InvalidArgumentError, match=r"expected the inputs \(a, b\), got 1"):
        graph.op("MatMul", A)


@pytest.fixture
def model():
    graph = tfir.Graph()
    x = graph.placeholder(tfir.int32, [None], name="x")
    graph.op("Mul", x, graph.constant(2) + 1, name="y")
    graph.op("Neg", x, name="unused")
    return graph


@pytest.mark.parametrize("name", ["model.pb", "model.pbtxt", "model.mlir"])
def test_save_and_load(model, tmp_path, name):
    model.save(tmp_path / name)
    loaded = tfir.load(tmp_path / name)
    assert str(loaded) == str(model)
    assert run(loaded["y:0"] + 1, {"x:0": [2]}).tolist() == [7]


def test_pickling_keeps_tensors_and_what_a_session_starts_with(model, tmp_path):
    v = model.variable(5)
    model.startup, model.folder = [(v.initializer.name, {})], tmp_path
    model.signatures = {"s": tfir.proto.SignatureDef(method_name="m")}
    y, v = pickle.loads(pickle.dumps((model["y:0"], v)))
    assert y.graph is v.graph is not model
    assert (y.graph.folder, y.graph.signatures) == (tmp_path, model.signatures)
    assert run(y + v, {"x:0": [1]}).tolist() == [8]


def test_transform_gives_a_new_graph(model):
    before = model.to_bytes()
    optimized = model.transform("optimize", fetches=[model["y:0"]])
    assert model.to_bytes() == before
    assert sorted(op.type for op in optimized.get_operations()) == ["Const", "Mul", "Placeholder"]
    assert run(optimized["y:0"], {"x:0": [2]}).tolist() == [6]


def test_transform_keeps_the_startup(model):
    v = model.variable(model["x:0"])
    model.startup = [(v.initializer.name, {"x:0": [5]})]
    pruned = model.transform("prune", fetches=v)
    assert "y" not in pruned and run(pruned[v.name]).tolist() == [5]


def test_a_pass_of_ones_own(model):
    @tfir.register_pass
    @dataclasses.dataclass(frozen=True)
    class DropNegations(ModulePass):
        name = "test-drop-negations"

        def apply(self, ctx, op):
            tfg.erase_nodes(tfg.nodes(op, "Neg"))

    assert "unused" in model and "unused" not in model.transform("test-drop-negations")


def test_an_op_of_ones_own():
    tfir.register_op("""
        name: "TestScale"
        input_arg { name: "x" type_attr: "T" }
        output_arg { name: "y" type_attr: "T" }
        attr { name: "T" type: "type" }
        attr { name: "factor" type: "int" default_value { i: 2 } }
    """)

    @tfir.register_kernel("TestScale")
    def scale(*, factor):
        return lambda x: x * factor

    assert run(tfir.Graph().op("TestScale", A, factor=3)).tolist() == (3 * A).tolist()
    with pytest.raises(ValueError, match="another signature"):
        tfir.register_op('name: "Neg"')


def test_a_session_instantiates_generic_functions():
    from google.protobuf import text_format

    text = """
        library { function {
          signature {
            name: "last_and_sum"
            input_arg { name: "xs" type_attr: "T" number_attr: "N" }
            output_arg { name: "last" type_attr: "T" }
            output_arg { name: "sum" type_attr: "T" }
            attr { name: "T" type: "type" }
            attr { name: "N" type: "int" }
          }
          node_def { name: "same" op: "Identity" input: "add:sum:0"
                     attr { key: "T" value { placeholder: "T" } } }
          node_def { name: "add" op: "AddN" input: "xs" input: "^xs"
                     attr { key: "T" value { placeholder: "T" } }
                     attr { key: "N" value { placeholder: "N" } } }
          ret { key: "last" value: "xs:1" }
          ret { key: "sum" value: "same:output:0" }
        } }
    """
    graph = tfir.Graph.from_bytes(
        text_format.Parse(text, tfir.proto.GraphDef()).SerializeToString()
    )
    for dtype, inputs in ((tfir.int32, [1, 2]), (tfir.float32, [0.5, 2.0, 4.0])):
        callee = ("last_and_sum", {"T": dtype, "N": len(inputs)})
        results = graph.op("PartitionedCall", inputs, Tout=[dtype] * 2, f=callee)
        assert tfir.Session(graph).run(results) == (2, sum(inputs))


def test_importing_tfir_imports_nothing_else():
    code = "import sys, tfir; print(sorted({'numpy', 'xdsl'} & sys.modules.keys()))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"
    assert all(getattr(tfir, name) is not None for name in dir(tfir))
