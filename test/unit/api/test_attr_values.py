"""`tfir.attr_values`. The expected texts are TensorFlow's."""

import numpy as np
import pytest
from google.protobuf import text_format
from hypothesis import given, settings
from hypothesis import strategies as st

import tfir
from tfir import attr_values, proto
from tfir.attr_values import make, parse, summarize
from tfir.dialects import attr_value
from tfir.errors import InvalidArgumentError


def value(text):
    return text_format.Parse(text, proto.AttrValue())


def tensor(size, payload, dtype="DT_FLOAT"):
    return value(f"tensor {{ dtype: {dtype} tensor_shape {{ dim {{ size: {size} }} }} {payload} }}")


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (make(-14), "-14"),
        (make(123456.7), "123456.703"),
        (make([0.1, 1e6, -0.0]), "[0.1, 1e+06, -0]"),
        (make(b"a\n\xff'"), r'"a\n\377\'"'),
        (make("x" * 1000), '"xxxxxxxxxx...xxxxxxxxxx"'),
        (make([None, (2, None)], "list(shape)"), "[<unknown>, [2,?]]"),
        (make(("f", {"a": 1, "a1": tfir.bool}), "func"), "f[a1=DT_BOOL, a=1]"),
        (
            make(range(30)),
            "[0, 1, 2, 3, 4, ..., 25, 26, 27, 28, 29]{attr_hash=6212846312491382606}",
        ),
        (
            make(np.int32([[[1, 2]], [[3, 4]]])),
            "Tensor<type: int32 shape: [2,1,2] values: [[1 2]][[3...]]...>",
        ),
        (tensor(1 << 40, "float_val: 1"), "<TensorProto: dtype: DT_FLOAT shape: [1099511627776]>"),
        (value(""), "<Unknown AttrValue type>"),
    ],
)
def test_summarize(given, expected):
    assert summarize(given) == expected


@pytest.mark.parametrize(
    ("type_str", "text", "expected"),
    [
        ("int", " 010 # ten", "i: 10"),
        ("float", "0x10", "f: 16"),
        ("float", "-1e999", "f: -inf"),
        ("string", r"'\x41\101\u00e9'", 's: "AAé"'),
        ("list(type)", "[DT_FLOAT , 3]", "list { type: [DT_FLOAT, DT_INT32] }"),
        ("list(int)", "[ ]", "list {}"),
        ("shape", "<dim: [{size: 1}, {}]>", "shape { dim { size: 1 } dim {} }"),
        ("placeholder", "'T'", 'placeholder: "T"'),
    ],
)
def test_parse(type_str, text, expected):
    assert parse(type_str, text) == value(expected)


@pytest.mark.parametrize(
    ("type_str", "text"),
    [
        ("integer", "1"),
        ("int", "1_0"),
        ("int", "007"),
        ("int", "9" * 5000),
        ("float", "1f"),
        ("bool", "t"),
        ("string", "'a' 'b'"),
        ("string", r"'\400'"),
        ("string", "'" + "a" * 100_000),
        ("list(int)", "[1,]"),
        ("list(int)", "[1] f: [2]"),
        ("list(placeholder)", "[]"),
        ("shape", "{ size: 1 }"),
        ("func", "{ attr { key: 'a' } }"),
        ("func", "{ attr { key: 'a' value { func " * 500),
    ],
    ids=lambda text: text[:20],
)
def test_what_parse_refuses(type_str, text):
    with pytest.raises(InvalidArgumentError):
        parse(type_str, text)


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ("é", 's: "é"'),
        (np.True_, "b: true"),
        (np.uint8(3), "i: 3"),
        (np.float32, "type: DT_FLOAT"),
        ([], "list {}"),
        ([1, 0.5], "list { f: [1, 0.5] }"),
        (proto.TensorShapeProto(unknown_rank=True), "shape { unknown_rank: true }"),
        (np.zeros((), np.int8), "tensor { dtype: DT_INT8 tensor_shape {} int_val: 0 }"),
        (
            np.array(["a", "a"]),
            r"tensor { dtype: DT_STRING tensor_shape { dim {size: 2} } tensor_content: '\1\1aa' }",
        ),
    ],
)
def test_make(given, expected):
    assert make(given) == value(expected)


@pytest.mark.parametrize(
    "args",
    [(None,), ([1, "a"],), ([[1]],), (2**63,), (True, "int"), ("ab", "list(string)"), (0, "type")],
)
def test_what_make_refuses(args):
    with pytest.raises(InvalidArgumentError):
        make(*args)


def test_encodings_of_one_tensor_are_equal_but_not_fast_equal_when_large():
    for size, is_fast_equal in ((8 << 20, True), ((8 << 20) + 1, False), (1 << 50, False)):
        a, b = tensor(size, "float_val: 1"), tensor(size, "float_val: [1, 1]")
        assert attr_values.equal(a, b) and attr_values.hash_of(a) == attr_values.hash_of(b)
        assert attr_values.fast_equal(a, b) is is_fast_equal
    invalid = tensor(2, "tensor_content: 'a'")
    assert attr_values.equal(invalid, invalid)


def test_placeholders():
    generic = parse("list(func)", "[{name: 'f' attr {key: 'a' value {placeholder: 'T'}}}]")
    filled = attr_values.substitute_placeholders(generic, {"T": make(1)})
    assert summarize(filled) == "[f[a=1]]"
    assert attr_values.has_placeholder(generic) and not attr_values.has_placeholder(filled)
    with pytest.raises(InvalidArgumentError, match=r"\$T has no value"):
        attr_values.substitute_placeholders(generic, {})


SCALARS = [
    st.integers(0, 1),
    st.booleans(),
    st.sampled_from([0.0, -0.0, np.nan]),
    st.binary(max_size=1),
]
VALUES = st.one_of(
    *SCALARS,
    *(st.lists(each, max_size=2) for each in SCALARS),
    *(each.map(lambda item: [item] * 70) for each in SCALARS),
    st.lists(st.integers(0, 1), max_size=2).map(np.array),
).map(make)


@settings(derandomize=True, max_examples=200, deadline=None)
@given(VALUES, VALUES)
def test_the_ir_form_round_trips_and_its_key_agrees_with_equal(a, b):
    x, y = attr_value.from_proto(a), attr_value.from_proto(b)
    assert attr_values.equal(attr_value.to_proto(x), a)
    assert attr_value.summarize(x) == summarize(a)
    assert (attr_value.key(x) == attr_value.key(y)) == (x == y) == attr_values.equal(a, b)
