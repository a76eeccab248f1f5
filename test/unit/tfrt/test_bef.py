"""BEF's bytes: known layouts, round trips, and damaged files."""

import random
import struct
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from xdsl.dialects.builtin import FloatAttr, IntegerAttr, StringAttr

from tfir.compiler import formats
from tfir.compiler.bef import attributes, layout, reader, writer
from tfir.compiler.bef.layout import Section
from tfir.dialects import attr_value
from tfir.dialects.proto import tensors
from tfir.dialects.proto.errors import (
    DataLossError,
    InvalidArgumentError,
    OpError,
    ResourceExhaustedError,
    UnimplementedError,
)
from tfir.dialects.syntax import Context, parse_attribute
from tfir.dialects.tf_type import TensorAttr
from tfir.dialects.tfrt import attr_kinds as kinds
from tfir.dialects.tfrt import dtypes
from tfir.dialects.tfrt.carrier import make_pairs
from tfir.dialects.tfrt.types import FuncAttr, ShapeAttr
from tfrt_text import parse

LIT = Path(__file__).parents[2] / "lit" / "tfrt"
quick = settings(derandomize=True, max_examples=60, deadline=None, database=None)


def decode(data, kind):
    cursor = layout.Cursor(data, 0, len(data), "the attribute")
    attribute = attributes.decode(cursor, kind)
    cursor.expect_end()
    return attribute


def summary(module):
    """The ops, their wiring and their attributes, without the names and costs that BEF drops."""
    numbers = {}
    for op in module.walk():
        values = (*op.results, *(a for r in op.regions for b in r.blocks for a in b.args))
        numbers |= {value: (len(numbers) + n, value.type) for n, value in enumerate(values)}
    return [
        (
            op.name,
            [numbers[value] for value in (*op.operands, *op.results)],
            {k: v for k, v in (op.attributes | op.properties).items() if k != "_tfrt_cost"},
        )
        for op in module.walk()
    ]


def with_sections(data, **changed):
    """A file with some sections' payloads changed by a function each."""
    payloads = {s: data[c.start : c.end] for s, c in layout.split_sections(data).items()}
    for name, change in changed.items():
        payloads[Section[name]] = change(payloads[Section[name]])
    return layout.join_sections(payloads, {Section.ATTRIBUTES: 8, Section.FUNCTIONS: 4})


# Attributes


@pytest.mark.parametrize(
    ("text", "kind", "data"),
    [
        ("true", 5, "01"),
        ("-2 : i16", 7, "feff"),
        ("1.5 : bf16", 15, "c03f"),
        ('"ab"', 16, "02000000 6162"),
        ("!corert.string", 25, "10"),
        ('#corert.func<"f">', 26, "01000000 66"),
        ("#corert.shape<*>", 27, "00000000"),
        ("#corert.shape<?>", 27, "08000c00 14000000 01000000 ffffffffffffffff"),
        (
            "dense<true> : tensor<2xi1>",
            28,
            "08051c00 1e000000 1c000000 02000000 01000000 0200000000000000 0101",
        ),
        ('["a"]', 30, "04001000 19000000 01000000 14000000 cccccc10 01000000 61"),
        ("[[]]", 30, "08001000 18000000 01000000 14000000 cccccc88 00000000"),
        ("[]", 136, "00000000"),
        ("[1]", 137, "01000000 0100000000000000"),
        ("[f32, i1]", 153, "02000000 0a05"),
    ],
)
def test_layout(text, kind, data):
    assert attributes.encode(parse_attribute(text))[:2] == (kind, bytes.fromhex(data))
    assert decode(bytes.fromhex(data), kind) == parse_attribute(text)


def test_varints_put_the_most_significant_group_first():
    assert [layout.varint(n).hex() for n in (0, 127, 136, 1 << 14)] == [
        "00",
        "7f",
        "8108",
        "818000",
    ]


def elements(kind):
    if kind == kinds.TYPE:
        return st.sampled_from([row.type for row in dtypes.ROWS])
    row = dtypes.BY_CODE[kind]
    if row.dtype.is_floating:
        return st.floats(width=16, allow_nan=False).map(lambda x: FloatAttr(x, row.type))
    low, high = row.type.value_range()
    return st.integers(low, high - 1).map(lambda n: IntegerAttr(n, row.type))


def arrays(kind):
    items = st.lists(elements(kind), max_size=3)
    return items.map(lambda each: kinds.make_list(kinds.ARRAY + kind, each))


@st.composite
def dense(draw):
    dtype = dtypes.BY_CODE[draw(st.sampled_from(sorted(kinds.DENSE_ELEMENTS)))].dtype
    shape = draw(st.lists(st.integers(0, 3), max_size=3))
    values = np.array(draw(st.lists(st.integers(0, 100), min_size=1, max_size=9)), dtype.numpy)
    return TensorAttr(tensors.make(dtype, shape, values.tobytes()))


ELEMENT_KINDS = st.sampled_from(sorted(kinds.ARRAY_ELEMENTS))
ATTRIBUTES = st.recursive(
    st.one_of(
        ELEMENT_KINDS.flatmap(elements),
        ELEMENT_KINDS.flatmap(arrays),
        st.binary(max_size=6).map(attr_value.string),
        st.just(FuncAttr(StringAttr("f"))),
        (st.none() | st.lists(st.none() | st.integers(0, 2**40), max_size=3).map(tuple)).map(
            ShapeAttr
        ),
        dense(),
    ),
    lambda inner: st.lists(inner, max_size=4).map(lambda x: kinds.make_list(kinds.AGGREGATE, x)),
    max_leaves=8,
)


@quick
@given(ATTRIBUTES)
def test_attributes_round_trip(attribute):
    encoded = attributes.encode(attribute)
    assert decode(encoded.data, encoded.kind) == attribute


@quick
@given(st.lists(st.tuples(st.text(max_size=3), ATTRIBUTES), max_size=3), ATTRIBUTES)
def test_files_and_their_text_round_trip(pairs, extra):
    module = parse("""func.func @main(%cpu: $P) {
      corert.executeop(%cpu) "tf.NoOp"()
      tfrt.return
    }""")
    op = next(op for op in module.walk() if op.name == "corert.executeop")
    op.attributes |= {"op_attrs": make_pairs(pairs), "extra": extra}
    data = writer.write(module)
    assert summary(reader.read(data)) == summary(module)
    assert summary(formats.from_text(formats.to_text(module))) == summary(module)


def test_a_long_aggregate_outgrows_its_prefix_size():
    attribute = attr_value.from_python(["a"] * 17_000)
    encoded = attributes.encode(attribute)
    assert encoded.prefix > 0xFFFF
    assert decode(encoded.data, encoded.kind) == attribute


def test_a_huge_splat_is_refused_before_it_is_expanded():
    with pytest.raises(ResourceExhaustedError, match="4 GiB"):
        attributes.encode(parse_attribute("dense<1.0> : tensor<100000x100000xf32>"))


def test_nesting_is_limited():
    attribute = attr_value.string("a")
    for _ in range(layout.MAX_NESTING):
        attribute = kinds.make_list(kinds.AGGREGATE, [attribute])
    data = attributes.encode(attribute).data
    with pytest.raises(ResourceExhaustedError, match="nested more than 32 deep"):
        attributes.encode(kinds.make_list(kinds.AGGREGATE, [attribute]))
    deeper = struct.pack("<BBHIII3xB", 8, 0, 16, 20 + len(data), 1, 20, kinds.AGGREGATE) + data
    with pytest.raises(DataLossError, match="nested more than 32 deep"):
        decode(deeper, kinds.AGGREGATE)


@pytest.mark.parametrize(
    ("kind", "data", "message"),
    [
        (5, "02", "offset 0: a bool is neither 0 nor 1"),
        (25, "18", "24 is not a dtype"),
        (24, "00", "24 is not a kind of attribute"),
        (137, "ffffffff 00", "offset 4: the attribute is cut short"),
        (27, "08000c00 14000000 01000000 feffffffffffffff", "-2 is not the size of a dimension"),
        (27, "08000c00 0d000000 00000000", "takes 12 bytes but claims 13"),
        (28, "08011400 15000000 14000000 02000000 00000000 07", "does not have its 2 elements"),
        (30, "04001400 19000000 02000000 18000000 18000000 cccccc05 01", "overlap"),
    ],
)
def test_inconsistent_attributes(kind, data, message):
    with pytest.raises(DataLossError, match=message):
        decode(bytes.fromhex(data), kind)


# Files

CALL = """
func.func @same(%a: i32) -> i32 { tfrt.return %a : i32 }
func.func @main() -> i32 {
  %a = tfrt.constant.i32 7
  %b = tfrt.call @same(%a) : (i32) -> i32
  tfrt.return %b : i32
}"""


def sample(dialect):
    """Every op of a dialect, less the extras that only a file's optional sections can hold."""
    module = parse((LIT / f"syntax-{dialect}.mlir").read_text())
    for op in module.walk():
        op.attributes.pop("note", None)
        op.attributes.pop("attr_values", None)
    return module


@pytest.mark.parametrize("optional_sections", [True, False])
@pytest.mark.parametrize("dialect", ["tfrt", "corert", "fallback"])
def test_every_op_round_trips(dialect, optional_sections):
    module = sample(dialect)
    data = writer.write(module, optional_sections=optional_sections)
    assert summary(reader.read(data)) == summary(module)


def test_native_and_sync_functions_keep_their_kind():
    module = parse("""
    func.func private @native(i32) -> i32 attributes {tfrt.native}
    func.func @sync() attributes {tfrt.sync} { tfrt.return }""")
    assert summary(reader.read(writer.write(module))) == summary(module)


def test_kernels_and_types_of_other_dialects_are_kept():
    text = """func.func @main() {
      %t = "other.make"() {size = 3 : i32} : () -> !other.thing<2>
      tfrt.return
    }"""
    data = writer.write(formats.from_text(text, ctx=Context(allow_unregistered=True)))
    expected = '"other.make"() {size = 3 : i32} : () -> !other.thing<2>'
    assert expected in formats.to_text(reader.read(data))


def test_an_unknown_kernel_needs_the_optional_sections():
    module = parse('func.func @main() { %a = "tfrt.mystery"() : () -> i32 tfrt.return }')
    with pytest.raises(UnimplementedError, match=r"result types of this tfrt\.mystery are not"):
        reader.read(writer.write(module, optional_sections=False))


def test_regions_are_limited_in_depth(monkeypatch):
    nested = "tfrt.repeat.i32 %n, %m : i32 { %k = tfrt.constant.i32 1 tfrt.repeat.i32 %k {"
    ends = "tfrt.return } tfrt.return %m : i32 } tfrt.return }"
    module = parse(f"func.func @main(%n: i32, %m: i32) {{ {nested} {ends}")
    data = writer.write(module)
    monkeypatch.setattr(layout, "MAX_NESTING", 1)
    with pytest.raises(ResourceExhaustedError, match="regions are nested over 1 deep"):
        writer.write(module)
    with pytest.raises(DataLossError, match="regions are nested over 1 deep"):
        reader.read(data)


def test_unknown_sections_are_skipped():
    module = parse(CALL)
    assert summary(reader.read(writer.write(module) + b"\x7f\x04hi")) == summary(module)


@pytest.mark.parametrize(
    ("attrs", "message"),
    [
        ("{a = #tf_type.shape<>}", "attribute 'op_attrs': BEF has no kind of attribute for"),
        ("attr_values {a = 1}", "leave out lower-bef-attrs"),
    ],
)
def test_what_cannot_be_written_is_located(attrs, message):
    text = f'func.func @f(%cpu: $P) {{\n corert.executeop(%cpu) "tf.NoOp"() {attrs} tfrt.return }}'
    with pytest.raises(InvalidArgumentError, match=f"<text>:2:2: corert.executeop: .*{message}"):
        writer.write(parse(text))


def test_every_truncation_is_data_loss():
    data = writer.write(parse(CALL), optional_sections=False)
    for size in range(len(data)):
        with pytest.raises(DataLossError, match=r"^model\.bef: at offset \d+: "):
            reader.read(data[:size], "model.bef")


@pytest.mark.parametrize(
    ("changed", "message"),
    [
        ({"KERNELS": lambda s: b"\xff\xff\xff\x7f"}, "too short for a list of 268435455"),
        ({"KERNELS": lambda s: b"\0"}, "there is no kernel 0"),
        ({"STRINGS": lambda s: s.replace(b"i32\0", b"?32\0", 1)}, "is not a type"),
        ({"STRINGS": lambda s: s.replace(b"same", b"main")}, "@main is defined more than once"),
        ({"ATTRIBUTE_KINDS": lambda s: s[:-1] + b"\x0a"}, "must be a number of type i32"),
        ({"ATTRIBUTES": lambda s: b""}, "points past the end of the attributes section"),
        ({"FUNCTIONS": lambda s: s[:2] + b"\x02" + s[3:]}, "register 0 is not used 2 times"),
        ({"FUNCTIONS": lambda s: s.replace(b"\xab", b"\xaa")}, "lacks an entry kernel"),
        ({"LOCATIONS": lambda s: b"\x03" * 99}, "locations are nested more than 32 deep"),
        ({"REGISTER_TYPES": lambda s: b"\x05" + s[1:]}, "lists 5 functions where there are 2"),
    ],
)
def test_inconsistent_files(changed, message):
    with pytest.raises(DataLossError, match=rf"at offset \d+: .*{message}"):
        reader.read(with_sections(writer.write(parse(CALL)), **changed))


def test_mutated_files_are_read_or_refused():
    rng = random.Random(0)
    files = [
        writer.write(sample(dialect), optional_sections=full)
        for dialect in ("tfrt", "corert", "fallback")
        for full in (True, False)
    ]
    refused = 0
    for _ in range(400):
        data = bytearray(rng.choice(files))
        position = rng.randrange(len(data))
        data[position] = rng.choice([0, 0xFF, data[position] ^ 1, rng.randrange(256)])
        try:
            module = reader.read(bytes(data))
        except OpError as error:
            assert isinstance(error, DataLossError | UnimplementedError)
            assert "at offset" in str(error)
            refused += 1
        else:
            formats.verify(module)
            formats.to_text(module)
    assert 200 < refused < 400
