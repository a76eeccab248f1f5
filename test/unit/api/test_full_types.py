"""`tfir.full_types`, and the text of `#tf_type.full_type`."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tfir
from tfir import full_types, proto
from tfir.attr_values import make
from tfir.dialects import full_type_attr
from tfir.dialects.proto import full_type, messages, op_defs
from tfir.dialects.proto.full_type import FullType
from tfir.dialects.syntax import parse_attribute
from tfir.errors import InvalidArgumentError, UnimplementedError
from tfir.full_types import TypeId


def t(text):
    return full_type_attr.to_proto(parse_attribute(f"#tf_type.full_type<{text}>"))


def test_the_ids_are_those_of_the_schema():
    declared = messages.FullTypeDef.DESCRIPTOR.fields_by_name["type_id"].enum_type.values
    assert {f"TFT_{each.name}": each for each in TypeId} == {v.name: v.number for v in declared}


@pytest.mark.parametrize(
    ("op_type", "template"),
    [
        ("MutexLock", full_types.nullary(TypeId.MUTEX_LOCK)),
        ("Shape", full_types.unary(TypeId.SHAPE_TENSOR, "out_type")),
        ("DatasetFromGraph", full_types.unary_generic(TypeId.DATASET)),
        ("TextLineDataset", full_types.unary_tensor_container(TypeId.DATASET, TypeId.STRING)),
        ("EmptyTensorList", full_types.unary_tensor_container(TypeId.ARRAY, "element_dtype")),
        ("MapDataset", full_types.variadic_tensor_container(TypeId.DATASET, "output_types")),
    ],
)
def test_constructors_give_tensorflows_templates(op_type, template):
    assert op_defs.find(op_type).output_arg[0].experimental_full_type == template


def test_specialize():
    def specialized(op_type, **attrs):
        return full_types.specialize(op_defs.find(op_type), {k: make(v) for k, v in attrs.items()})

    assert specialized("NoOp") == full_types.no_outputs()
    assert specialized("Shape") == t("product<shape_tensor<int32>>")
    assert specialized("EmptyTensorList", element_dtype=tfir.variant) == t("product<array>")
    assert specialized("EmptyTensorList", element_dtype=tfir.bfloat16) == t(
        "product<array<tensor<unset>>>"
    )
    assert specialized("MapDataset", output_types=[tfir.float32, tfir.variant]) == t(
        "product<dataset<product<tensor<float>, tensor<legacy_variant>>>>"
    )
    with pytest.raises(InvalidArgumentError, match="'output_types', which is missing"):
        specialized("MapDataset")
    with pytest.raises(UnimplementedError):
        specialized("MapDataset", output_types=[])


def test_accessors():
    pair = t("product<unset, int32>")
    assert [full_types.arg_or_unset(pair, i) for i in range(3)] == [
        *map(t, ("unset", "int32", "unset"))
    ]
    assert [full_types.arg_or_any(pair, i) for i in range(3)] == [*map(t, ("any", "int32", "any"))]


@pytest.mark.parametrize(
    ("a", "b", "equal", "subtype"),
    [
        ("array", "array<unset, any>", True, True),
        ("literal 1", "literal 2", True, True),
        ("unset", "any", False, True),
        ('named "x"', 'named "y"', False, True),
        ("array<int32>", "array", False, True),
        ("array", "array<int32>", False, False),
        ("int32", "tensor<legacy_variant>", False, True),
        ("encoded<int32, string>", "string", False, True),
        ("encoded<int32, string>", "encoded<int32, string>", True, False),
    ],
)
def test_relations(a, b, equal, subtype):
    assert full_types.is_equal(t(a), t(b)) is equal
    assert (full_types.hash_of(t(a)) == full_types.hash_of(t(b))) is equal
    assert full_types.is_subtype(t(a), t(b)) is subtype


def test_contravariance_flips_the_first_level():
    assert full_types.is_subtype(t("array"), t("array<int32>"), covariant=False)
    assert not full_types.is_subtype(t("array<int32>"), t("array"), covariant=False)


def test_refusals():
    with pytest.raises(InvalidArgumentError, match="not a full type id"):
        full_types.hash_of(proto.FullTypeDef(type_id=7))
    with pytest.raises(Exception, match="at most 64 deep"):
        t("array<" * 70 + "any" + ">" * 70)


LITERALS = st.none() | st.text(max_size=3) | st.integers(-(2**63), 2**63 - 1)


@settings(derandomize=True, max_examples=50, deadline=None)
@given(
    st.recursive(
        st.builds(FullType, st.sampled_from(TypeId), st.just(()), LITERALS),
        lambda inner: st.builds(
            FullType, st.sampled_from(TypeId), st.tuples(inner, inner), LITERALS
        ),
        max_leaves=5,
    )
)
def test_text_and_messages_round_trip(value):
    attribute = full_type_attr.FullTypeAttr(value)
    assert parse_attribute(str(attribute)) == attribute
    assert full_type.from_proto(full_type.to_proto(value)) == value
