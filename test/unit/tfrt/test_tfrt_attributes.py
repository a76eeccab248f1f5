"""The dtype maps, the string parsers, and what the two lowerings do that IR does not show."""

import numpy as np
import pytest

from tfir.dialects import attr_value
from tfir.dialects.proto.dtypes import DType
from tfir.dialects.proto.errors import InternalError, InvalidArgumentError
from tfir.dialects.syntax import parse_attribute
from tfir.dialects.tfrt import attr_lowering, dtypes, string_attrs
from tfir.dialects.tfrt.attr_lowering import CORERT, FALLBACK
from tfir.dialects.tfrt.dtypes import OpAttrType


@pytest.mark.parametrize(
    ("dtype", "code", "tag", "spelling"),
    [
        (DType.uint8, 1, "UI8", "ui8"),
        (DType.bool, 5, "BOOL", "i1"),
        (DType.int32, 8, "I32", "si32"),
        (DType.complex128, 13, "COMPLEX128", "complex<f64>"),
        (DType.bfloat16, 15, "BF16", "bf16"),
        (DType.string, 16, "CHAR", "!corert.string"),
        (DType.qint32, 23, "UNSUPPORTED_QI32", "!corert.qint32"),
    ],
)
def test_dtype_rows(dtype, code, tag, spelling):
    assert dtypes.of_type(parse_attribute(spelling))[:3] == (dtype, code, OpAttrType[tag])


def test_the_four_maps_are_inverses_on_23_dtypes():
    for number in range(1, 24):
        assert dtypes.bef_to_data_type(dtypes.data_type_to_bef(number)) is DType(number)
        tag = dtypes.data_type_to_op_attr_type(number)
        assert dtypes.op_attr_type_to_data_type(tag) is DType(number)


@pytest.mark.parametrize(
    ("convert", "values"),
    [
        (dtypes.bef_to_data_type, [0, 24]),
        (dtypes.data_type_to_bef, [0, 24, 101, DType.int4]),
        (dtypes.data_type_to_op_attr_type, [0, 24, 101]),
        (dtypes.op_attr_type_to_data_type, [OpAttrType.DENSE, OpAttrType.I1]),
    ],
)
def test_a_value_outside_the_table_is_an_error(convert, values):
    for value in values:
        with pytest.raises(InvalidArgumentError, match="not one that TFRT and TensorFlow share"):
            convert(value)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("bool$true", True),
        ("bool$false", False),
        ("int$ -007\n", -7),
        ("int$+0", 0),
        ("int$" + "0" * 5000 + "9223372036854775807", 2**63 - 1),
        ("int$-9223372036854775808", -(2**63)),
        ("string$a$b ", "a$b "),
        ("tfdtype$DT_HALF", DType.float16),
        ("tfshape$[1, -1,3 ]", (1, None, 3)),
        ("tfshape$[]", ()),
    ],
)
def test_string_attrs(text, value):
    assert attr_value.to_python(string_attrs.parse(text)) == value


def test_tensor_string():
    text = "tftensor$dtype: DT_INT32 tensor_shape { dim { size: 3 } } int_val: [1, 2]"
    array = attr_value.to_python(string_attrs.parse(text))
    np.testing.assert_array_equal(array, np.int32([1, 2, 2]), strict=True)


REFUSED = {
    "bool": ["True", "1", " true"],
    "int": ["", "-", "0x10", "1_0", "1.0", "9223372036854775808", "\u0661", "- 1"],
    "tfdtype": ["DT_BOOL", "float32"],
    "tfshape": ["[1,]", "[?]", " [1]", "1", "["],
    "tftensor": ["", "{dtype: DT_INT32}", "dtype: DT_FLOAT tensor_content: 'x'"],
}


@pytest.mark.parametrize(("tag", "text"), [(tag, t) for tag in REFUSED for t in REFUSED[tag]])
def test_refused_strings_are_quoted(tag, text):
    with pytest.raises(InvalidArgumentError) as raised:
        string_attrs.parse(f"{tag}${text}")
    assert repr(text) in str(raised.value)


@pytest.mark.parametrize("text", ["7", "float$1.5"])
def test_a_string_needs_a_known_tag(text):
    with pytest.raises(InvalidArgumentError, match="start it with one of"):
        string_attrs.parse(text)


def lowered(text, path):
    return attr_lowering.lower_to_protos([("a", parse_attribute(text))], [], path)["a"]


def test_one_element_is_encoded_by_path():
    assert lowered("dense<7> : tensor<i32>", CORERT).tensor.int_val == [7]
    assert lowered("dense<7> : tensor<i32>", FALLBACK).tensor.tensor_content == b"\7\0\0\0"
    assert lowered("[dense<7> : tensor<i8>]", FALLBACK).list.tensor[0].tensor_content == b"\7"


@pytest.mark.parametrize("path", [CORERT, FALLBACK])
def test_shared_encodings(path):
    assert lowered("dense<7> : tensor<3xi8>", path).tensor.tensor_content == b"\7\7\7"
    empty = lowered("dense<> : tensor<0xi8>", path).tensor
    assert [field.name for field, _ in empty.ListFields()] == ["dtype", "tensor_shape"]
    assert lowered("[]", path).WhichOneof("value") == "list"
    assert [dim.size for dim in lowered("#corert.shape<-1x2>", path).shape.dim] == [-1, 2]


@pytest.mark.parametrize(
    ("path", "error"), [(CORERT, InvalidArgumentError), (FALLBACK, InternalError)]
)
def test_a_later_attribute_does_not_hide_an_error(path, error):
    pairs = [("a", parse_attribute("1.5")), ("b", parse_attribute("1"))]
    with pytest.raises(error, match="attribute 'a'"):
        attr_lowering.lower(pairs, [], path)


def test_a_tensor_that_nests_too_deeply_is_refused():
    with pytest.raises(InvalidArgumentError, match="a tensor"):
        string_attrs.parse("tftensor$" + "variant_val { tensors { " * 1000)
