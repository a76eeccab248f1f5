"""`new_operation`, with the typed setters and getters."""

import numpy as np
import pytest

import tfir
from tfir import attr_values, proto
from tfir.errors import InvalidArgumentError


def build(graph, op_type, name, inputs, attrs):
    builder = graph.new_operation(op_type, name)
    for source in inputs:
        builder.add_input(graph[source].outputs[0])
    for key, (kind, value) in attrs.items():
        getattr(builder, f"set_attr_{kind}")(key, value)
    return builder.finish()


INT32 = ("type", tfir.int32)
UNSHARED = {"container": b"", "shared_name": b""}
# Each node's op, inputs, the attributes that are set, and those that finishing adds.
TEN_NODES = {
    "Variable": (
        "Variable",
        [],
        {"dtype": INT32, "shape": ("shape", (None, 3)), "shared_name": ("string", b"bar")},
        {"container": b""},
    ),
    "Variable_unknown_rank": ("Variable", [], {"dtype": INT32, "shape": ("shape", None)}, UNSHARED),
    "Const": ("Const", [], {"dtype": INT32, "value": ("tensor", np.int32([[1, 2, 3]]))}, {}),
    "Assign": (
        "Assign",
        ["Variable"] * 2,
        {"validate_shape": ("bool", True), "use_locking": ("bool", False)},
        {"T": tfir.int32},
    ),
    "MaxPool_in1": ("Variable", [], {"dtype": INT32, "shape": ("shape", (5, 5, 5, 5))}, UNSHARED),
    "MaxPool": (
        "MaxPool",
        ["MaxPool_in1"],
        {
            "ksize": ("int_list", [1, 2, 3, 4]),
            "strides": ("int_list", [1, 1, 1, 1]),
            "padding": ("string", b"VALID"),
        },
        {"T": tfir.int32, "data_format": b"NHWC", "explicit_paddings": []},
    ),
    "TensorSummary": (
        "TensorSummary",
        ["Variable"],
        {"labels": ("string_list", [b"foo", b"bar"])},
        {"T": tfir.int32, "description": b"", "display_name": b""},
    ),
    "ApproximateEqual": (
        "ApproximateEqual",
        ["Variable"] * 2,
        {"tolerance": ("float", np.float32(3.14))},
        {"T": tfir.int32},
    ),
    "Bucketize": (
        "Bucketize",
        ["Variable"],
        {"boundaries": ("float_list", np.float32([0.1, 2.3]).tolist())},
        {"T": tfir.int32},
    ),
    "RandomShuffleQueue": (
        "RandomShuffleQueue",
        [],
        {
            "shapes": ("shape_list", [None, (), (None,), (1,)]),
            "component_types": ("type_list", [tfir.float32, tfir.int32]),
            "seed": ("int", 42),
        },
        {"capacity": -1, "min_after_dequeue": 0, "seed2": 0, **UNSHARED},
    ),
}


def test_ten_nodes_read_back_also_after_serializing():
    built = tfir.Graph()
    for name, (op_type, inputs, attrs, _) in TEN_NODES.items():
        build(built, op_type, name, inputs, attrs)
    for graph in (built, tfir.Graph.from_bytes(built.to_bytes())):
        for name, (op_type, inputs, attrs, added) in TEN_NODES.items():
            op = graph.get_operation_by_name(name)
            assert (op.type, [t.op.name for t in op.inputs]) == (op_type, inputs)
            for key, (kind, value) in attrs.items():
                np.testing.assert_equal(getattr(op, f"get_attr_{kind}")(key), value)
            assert {key: op.get_attr(key) for key in op.attr_names if key not in attrs} == added


def shape_bytes(text):
    return attr_values.parse("shape", text).shape.SerializeToString()


SAMPLES = {
    "string": b"\xff\0",
    "int": -(2**63),
    "float": -0.5,
    "bool": True,
    "type": tfir.bfloat16,
    "shape": (0, None),
    "tensor": np.array([b"a", b""], object),
    "func_name": "f",
    "string_list": [b"", b"\x80"],
    "int_list": [*range(-50, 50)],
    "float_list": [n / 4 for n in range(100)],
    "bool_list": [True, False] * 50,
    "type_list": [tfir.string],
    "shape_list": [None, ()],
    "tensor_list": [np.float32([1, 1]), np.int8(3)],
    "tensor_shape_proto": shape_bytes("{dim {size: -1}}"),
    "tensor_shape_proto_list": [shape_bytes("{unknown_rank: true}"), b""],
}


@pytest.mark.parametrize("kind", SAMPLES)
def test_each_getter_returns_what_was_set_and_no_other_kind(kind):
    graph = tfir.Graph()
    first = build(graph, "NoOp", "first", [], {"_a": (kind, SAMPLES[kind])})
    copy = build(
        graph, "NoOp", "copy", [], {"_a": ("value_proto", first.get_attr_value_proto("_a"))}
    )
    for op in (first, copy):
        np.testing.assert_equal(getattr(op, f"get_attr_{kind}")("_a"), SAMPLES[kind])
    for other in SAMPLES:
        if other.replace("tensor_shape_proto", "shape") != kind.replace(
            "tensor_shape_proto", "shape"
        ):
            with pytest.raises(InvalidArgumentError, match=r"node 'first'.*attribute '_a'"):
                getattr(first, f"get_attr_{other}")("_a")


def test_tensors_are_stored_as_tensorflow_stores_them():
    def stored(value):
        op = build(tfir.Graph(), "NoOp", "n", [], {"_a": ("tensor", value)})
        return proto.AttrValue.FromString(op.get_attr_value_proto("_a")).tensor

    assert stored(np.int8([1, 1, 1])).tensor_content == b"\1\1\1"
    assert stored(np.int8([0])).int_val == [0]


@pytest.mark.parametrize(
    ("op_type", "name", "inputs", "attrs", "message"),
    [
        ("NoOp", "x", [], {}, "same name"),
        ("NoOp", "a:b", [], {}, "a name holds only"),
        ("Neeg", "n", [], {}, "not a registered op; did you mean 'Neg'"),
        ("Neg", "n", ["x", "x"], {}, r"expected the inputs \(x\), got 2"),
        ("AddN", "n", ["x"], {}, "must be a list of tensors"),
        ("Assign", "n", ["x", "x"], {}, "must be a reference"),
        ("Placeholder", "n", [], {}, "'dtype' is missing"),
        ("Placeholder", "n", [], {"dtype": ("int", 3)}, r"expected type, got int \(3\)"),
        ("Placeholder", "n", [], {"dtype": ("type", 101)}, "reference"),
        ("FIFOQueueV2", "n", [], {"component_types": ("type_list", [])}, "at least 1"),
        ("LogicalNot", "n", ["x"], {}, "must be bool"),
        ("Invert", "n", ["x"], {}, "expected one of"),
        ("Neg", "n", ["x"], {"T": INT32}, "cannot be both DT_INT32 and DT_FLOAT"),
        ("NoOp", "n", [], {"_a": ("int", 1.5)}, "expected int: got float"),
        ("NoOp", "n", [], {"_a": ("int_list", [2**63])}, r"expected list\(int\)"),
        ("NoOp", "n", [], {"_a": ("value_proto", b"\xff")}, "not a serialized AttrValue"),
        ("NoOp", "n", [], {"_mlir_name": ("string", "m")}, "reserved"),
    ],
)
def test_a_refused_node_leaves_no_trace(op_type, name, inputs, attrs, message):
    graph = tfir.Graph()
    x = graph.placeholder(tfir.float32, name="x")
    with pytest.raises(InvalidArgumentError, match=message):
        build(graph, op_type, name, inputs, attrs)
    assert graph.get_operations() == [x.op] and not x.consumers()


def test_setting_twice_undeclared_attributes_controls_and_devices():
    graph = tfir.Graph()
    x = graph.placeholder(tfir.float32, name="x")
    builder = graph.new_operation("AddN").add_input_list([x, "x:0"]).add_control_input(x.op)
    op = builder.set_attr_int("extra", 1).set_attr_int("extra", 1).set_device("/GPU:0").finish()
    assert (op.get_attr_int("N"), op.get_attr_int("extra")) == (2, 1)
    assert (op.name, op.device, op.control_inputs) == ("AddN", "/GPU:0", (x.op,))
    with pytest.raises(InvalidArgumentError, match="no attribute 'extre'; did you mean"):
        op.get_attr_int("extre")
    with pytest.raises(InvalidArgumentError, match="cannot be both 0 and -0"):
        graph.new_operation("NoOp").set_attr_float("_a", 0.0).set_attr_float("_a", -0.0).finish()
