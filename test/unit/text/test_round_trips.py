"""GraphDef -> text -> GraphDef loses nothing, and damaged input gives only an OpError."""

import contextlib
import io
import math
import random
import re
from pathlib import Path

import pytest
from google.protobuf import text_format
from hypothesis import given, settings
from hypothesis import strategies as st

import tfir
from tfir.compiler import formats
from tfir.compiler.graphdef import exporter, weights
from tfir.compiler.graphdef.importer import Importer
from tfir.dialects import attr_value, locations, tfg
from tfir.dialects.proto import messages, tensors
from tfir.dialects.proto.dtypes import DType
from tfir.dialects.syntax import parse_attribute, parse_module, print_module
from tfir.dialects.tf_type import TensorAttr
from tfir.errors import InvalidArgumentError, OpError, ResourceExhaustedError, UnimplementedError

EVERYTHING = Path(__file__).parents[2] / "data" / "everything.pbtxt"
SYNTAX_TESTS = Path(__file__).parents[2] / "lit" / "syntax"
seeded = settings(derandomize=True, deadline=None, database=None, max_examples=100)


def graph_def(text):
    return text_format.Parse(text, messages.GraphDef())


def through_text(original):
    text = print_module(Importer(original).module())
    module = parse_module(text)
    formats.verify(module)
    assert print_module(module) == text
    return exporter.export(module)


@st.composite
def tensor_values(draw):
    """Any bits at all, so NaNs with payloads, signed zeros and subnormals too."""
    dtype = draw(st.sampled_from([d for d in DType if d not in (DType.resource, DType.variant)]))
    shape = draw(st.lists(st.sampled_from([0, 1, 2, 3, 11]), max_size=2))
    count = draw(st.integers(0, math.prod(shape)))
    if dtype is DType.string:
        strings = draw(st.lists(st.binary(max_size=4), min_size=count, max_size=count))
        return tensors.make(dtype, shape, strings)
    size = count * dtype.numpy.itemsize
    mask = {"bool": 1, "int2": 3, "uint2": 3, "int4": 15, "uint4": 15, "float4_e2m1fn": 15}
    data = draw(st.binary(min_size=size, max_size=size))
    return tensors.make(dtype, shape, bytes(byte & mask.get(dtype.name, 255) for byte in data))


@seeded
@given(tensor_values())
def test_every_tensor_bit_survives_text_and_proto(tensor):
    assert parse_attribute(str(TensorAttr(tensor))).data == tensor
    assert tensors.from_proto(tensors.to_proto(tensor)) == tensor


def test_signalling_nan_survives_as_a_scalar():
    tensor = tensors.make(DType.float32, (), bytes.fromhex("0100807f"))
    assert str(TensorAttr(tensor)) == "dense<0x7F800001> : tensor<f32>"
    assert tensors.from_proto(tensors.to_proto(tensor)) == tensor


def test_tensor_attributes_are_equal_only_if_their_bits_are():
    texts = ["dense<0.0> : tensor<f32>", "dense<-0.0> : tensor<f32>", "dense<0> : tensor<i32>"]
    texts += [f"dense_resource<__elided__> : tensor<{size}xf32>" for size in (2, 3)]
    assert len({parse_attribute(text) for text in texts * 2}) == len(texts)


def test_constant_of_the_wrong_dtype_loads_but_does_not_run():
    text = """node {name: "c" op: "Const" attr {key: "dtype" value {type: DT_FLOAT}}
                    attr {key: "value" value {tensor {dtype: DT_UINT8 int_val: 1}}}}"""
    session = tfir.Session(tfir.Graph.from_bytes(graph_def(text).SerializeToString()))
    with pytest.raises(InvalidArgumentError, match="the value must be float32, got uint8"):
        session.run("c:0")


def test_padded_constant_stays_small_in_text():
    tensor = tensors.make(DType.uint8, (1 << 40,), b"\1\2")
    text = str(TensorAttr(tensor))
    assert len(text) < 400
    assert parse_attribute(text).data == tensor


texts = st.text(st.characters(codec="utf-8"), max_size=5)
shapes = st.lists(st.integers(-1, 9), max_size=3).map(lambda d: {"dim": [{"size": n} for n in d]})
ITEMS = {
    "s": st.binary(max_size=6),
    "i": st.integers(-(2**63), 2**63 - 1),
    "f": st.floats(width=32, allow_nan=False),
    "b": st.booleans(),
    "type": st.sampled_from([0, *range(1, 34), *range(101, 134)]),
    "shape": shapes | st.just({"unknown_rank": True}),
}
attr_values = st.recursive(
    st.one_of(
        st.just({}),
        *(st.fixed_dictionaries({field: items}) for field, items in ITEMS.items()),
        *(
            st.lists(items, max_size=3).map(lambda v, f=f: {"list": {f: v}})
            for f, items in ITEMS.items()
        ),
    ).map(lambda fields: messages.AttrValue(**fields)),
    lambda inner: st.builds(
        lambda name, attrs: messages.AttrValue(func={"name": name, "attr": attrs}),
        texts,
        st.dictionaries(texts, inner, max_size=2),
    ),
    max_leaves=3,
)


@seeded
@given(
    name=texts.filter(lambda name: name and not {":", "^"} & set(name)),
    op=texts.map("X{}".format) | st.sampled_from(["func", "return", "IfRegion", "@", "a.b", "9"]),
    device=texts,
    attrs=st.dictionaries(texts, attr_values, max_size=3),
)
def test_any_node_survives(name, op, device, attrs):
    original = messages.GraphDef(
        node=[
            {"name": name, "op": op, "device": device, "attr": attrs},
            {"name": "the user", "op": "Custom", "input": [f"{name}:2", name, f"^{name}"]},
        ]
    )
    assert through_text(original) == original


def test_every_field_survives():
    original = graph_def(EVERYTHING.read_text())
    assert through_text(original) == original


def test_large_weights_are_read_apart_and_alike():
    content = random.Random(0).randbytes(weights.LARGE)
    original = messages.GraphDef()
    for name, dtype, size in (
        ("floats", DType.float32, len(content) // 4),
        ("bools", DType.bool, len(content)),
    ):
        node = original.node.add(name=name, op="Const")
        node.attr["dtype"].type = dtype.value
        data = bytes(byte & 1 for byte in content) if dtype is DType.bool else content
        node.attr["value"].tensor.CopyFrom(tensors.to_proto(tensors.make(dtype, [size], data)))
    lean, apart = weights.read(io.BytesIO(original.SerializeToString()))
    assert apart[0]["value"].data.data == content
    assert exporter.export(Importer(lean, None, apart).module()) == original


def test_locations_survive_cloning():
    module = parse_module((SYNTAX_TESTS / "fragments.mlir").read_text(), "f.mlir").clone()
    places = [locations.where(node) for node in tfg.nodes(module)]
    assert places == ["f.mlir:6:3", "f.mlir:8:3", "f.mlir:10:3"]


def test_unnamed_nodes_and_arguments_are_named_on_export():
    module = parse_module("""
        tfg.func @f(%x: tensor<f32>) -> (tensor<f32>) {
          %a, %c = Neg(%x) {T = f32} : (tensor<f32>) -> (tensor<f32>)
          %b, %d = Neg(%a) name("Neg") {T = f32} : (tensor<f32>) -> (tensor<f32>)
          return(%b) [%c] : tensor<f32>
        }""")
    (function,) = exporter.export(module).library.function
    assert [(n.name, *n.input) for n in function.node_def] == [
        ("Neg_1", "arg0"),
        ("Neg", "Neg_1:y:0"),
    ]
    assert dict(function.ret) == {"result0": "Neg:y:0"}
    assert dict(function.control_ret) == {"control0": "Neg_1"}


def test_custom_op_is_not_exported_with_guessed_output_numbers():
    module = Importer(
        graph_def('node {name: "a" op: "A1"} node {name: "b" op: "B1" input: "a"}')
    ).module()
    tfg.nodes(module)[0].attributes["_mlir_outputs"] = attr_value.from_python(["indices:0"])
    with pytest.raises(UnimplementedError, match="its outputs have no numbers"):
        exporter.export(module)


SOURCE = 'node {name: "x" op: "Placeholder" attr {key: "dtype" value {type: DT_FLOAT}}}'
FLOAT = 'attr {key: "T" value {type: DT_FLOAT}}'


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('node {name: "x" op: "NoOp"}', "another node has the same name"),
        ('node {name: "a:b" op: "NoOp"}', "must not be empty, start with '^' or contain ':'"),
        ('node {name: "y"}', "the node has no op"),
        (f'node {{name: "y" op: "Neg" input: "xx" {FLOAT}}}', "input 'xx' is not in the graph"),
        (f'node {{name: "y" op: "Neg" input: "x:1" {FLOAT}}}', "'x' has no such output"),
        (f'node {{name: "y" op: "Neg" input: "x:-1" {FLOAT}}}', "'x' has no such output"),
        (f'node {{name: "y" op: "Neg" input: ["^x", "x"] {FLOAT}}}', "must come after the data"),
        (f'node {{name: "y" op: "Neg" input: "y" {FLOAT}}}', "the node depends on itself"),
        ('node {name: "y" op: "Neg" input: "x"}', "node 'y' (Neg): attribute 'T' is missing"),
        (
            'library {function {signature {name: "f" output_arg {name: "r" type: DT_FLOAT}}}}',
            "nothing is returned as 'r' (in function 'f')",
        ),
    ],
)
def test_bad_graphs_are_refused(text, message):
    with pytest.raises(InvalidArgumentError, match=f"^m.pb: .*{re.escape(message)}"):
        Importer(graph_def(SOURCE + text), "m.pb").module()


def test_a_few_bytes_cannot_declare_billions_of_outputs():
    with pytest.raises(ResourceExhaustedError):
        Importer(
            graph_def('node {name: "a" op: "A1"} node {name: "b" op: "B1" input: "a:999999999"}')
        )


def test_damaged_input_gives_only_op_errors():
    choose = random.Random(0)
    pieces = [(SYNTAX_TESTS / name).read_text() for name in ("tfg.mlir", "tf-executor.mlir")]
    samples = [
        re.sub("//.*", "", part).encode() for text in pieces for part in text.split("// -----")
    ]
    samples.append(graph_def(EVERYTHING.read_text()).SerializeToString(deterministic=True))
    accepted = 0
    for _ in range(400):
        data = bytearray(choose.choice(samples))
        start = choose.randrange(len(data))
        data[start : start + choose.choice([1, 1, 4])] = bytes([choose.choice(data)])
        with contextlib.suppress(OpError):
            module = formats.as_module(formats.read_stream(io.BytesIO(data), "f"), "f")
            formats.verify(module)
            formats.to_text(module)
            formats.to_bytes(module, formats.Format.GRAPH_DEF)
            accepted += 1
    assert 0 < accepted < 400


@pytest.mark.parametrize("payload", [b"variant_val { tensors { " * 1000, b"\xff"], ids=len)
def test_an_unreadable_tensor_proto_is_refused(payload):
    digits = (b"tftensor$" + payload).hex()
    with pytest.raises(InvalidArgumentError, match="not a TensorProto"):
        parse_attribute(f'#tf_type<tensor_proto : "0x{digits}"> : tensor<f32>')
