"""The AttrValue form: the closed set of IR attributes that `tfg` nodes carry.

===========  ====================================
`s`          `StringAttr` if ASCII, else `BytesAttr`
`i`, `b`     `IntegerAttr` of i64, of i1
`f`          `FloatAttr` of f32
`type`       an element type
`shape`      `ShapeAttr`
`tensor`     `TensorAttr`
`func`       `FuncAttr`
placeholder  `PlaceholderAttr`
`list`       `ArrayAttr`
unset        `UnitAttr`
===========  ====================================

This module converts them to and from `AttrValue` messages and plain Python values.
"""

from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any

import numpy as np
from xdsl.dialects.builtin import (
    ArrayAttr,
    BytesAttr,
    DictionaryAttr,
    FloatAttr,
    IntegerAttr,
    StringAttr,
    SymbolRefAttr,
    UnitAttr,
    f32,
    i1,
    i64,
)
from xdsl.ir import Attribute

from tfir.dialects import tf_type
from tfir.dialects.proto import dtypes, messages, shapes, tensors
from tfir.dialects.proto.attr_kinds import FIELDS
from tfir.dialects.proto.dtypes import DType
from tfir.dialects.proto.errors import InvalidArgumentError
from tfir.dialects.proto.messages import Message
from tfir.dialects.tf_type import FuncAttr, PlaceholderAttr, ShapeAttr, TensorAttr

_BOOLS = (IntegerAttr(0, i1), IntegerAttr(1, i1))


def string(value: str | bytes) -> StringAttr | BytesAttr:
    """xDSL reads non-ASCII text back as bytes, so that is how it is always held."""
    if isinstance(value, str):
        if value.isascii():
            return StringAttr(value)
        return BytesAttr(value.encode("utf-8", "surrogateescape"))
    return StringAttr(value.decode()) if value.isascii() else BytesAttr(value)


def text(attribute: Attribute | None) -> str:
    """The inverse of `string`; empty for anything that is not a string."""
    if isinstance(attribute, StringAttr):
        return attribute.data
    if isinstance(attribute, BytesAttr):
        return attribute.data.decode("utf-8", "surrogateescape")
    return ""


@lru_cache(maxsize=1024)
def integer(value: int) -> Attribute:
    return IntegerAttr(value, i64)


def function(name: str, attrs: Mapping[str, Attribute] | None = None) -> FuncAttr:
    return FuncAttr(StringAttr(name), DictionaryAttr(attrs or {}))


def from_python(value: Any) -> Attribute:
    """The attribute for a value as `to_python` gives it. Wrap a shape in `ShapeAttr` first."""
    match value:
        case Attribute():
            return value
        case bool():
            return _BOOLS[value]
        case int():
            return integer(value)
        case float():
            return FloatAttr(value, f32)
        case str() | bytes():
            return string(value)
        case DType():
            return tf_type.element_type(value)
        case tensors.TensorValue():
            return TensorAttr(value)
        case np.ndarray():
            return TensorAttr(tensors.from_array(value))
        case list() | tuple():
            return ArrayAttr(map(from_python, value))
    raise TypeError(f"{value!r} is not an attribute value")


def to_python(attribute: Attribute) -> Any:
    """A str, int, bool, float, `DType`, `Shape`, array or `FuncAttr`, or a tuple of one of them."""
    if (convert := _TO_PYTHON.get(type(attribute))) is not None:
        return convert(attribute)
    return tf_type.dtype_of(attribute) or attribute


_TO_PYTHON: dict[type, Callable[[Any], Any]] = {
    StringAttr: text,
    BytesAttr: text,
    IntegerAttr: lambda a: bool(a.value.data) if a.type is i1 or a.type == i1 else a.value.data,
    FloatAttr: lambda a: a.value.data,
    ShapeAttr: lambda a: a.data,
    TensorAttr: lambda a: a.data.array(),
    SymbolRefAttr: lambda a: function(a.root_reference.data),
    ArrayAttr: lambda a: tuple(map(to_python, a.data)),
    UnitAttr: lambda a: (),  # TensorFlow reads an unset value as any empty list
}


def from_proto(value: Message) -> Attribute:
    case = value.WhichOneof("value")
    if case is None:
        return UnitAttr()
    if case == "list":
        return ArrayAttr(
            _FROM_FIELD[field](item)
            for field in FIELDS.values()
            for item in getattr(value.list, field)
        )
    return _FROM_FIELD[case](getattr(value, case))


def from_proto_map(values: Mapping[str, Message]) -> dict[str, Attribute]:
    return {name: from_proto(values[name]) for name in sorted(values)}


_FROM_FIELD: dict[str, Callable[[Any], Attribute]] = {
    "s": string,
    "i": integer,
    "f": from_python,
    "b": from_python,
    "type": lambda number: tf_type.element_type(dtypes.from_number(number)),
    "shape": lambda shape: ShapeAttr(shapes.from_proto(shape)),
    "tensor": lambda tensor: TensorAttr(tensors.from_proto(tensor)),
    "func": lambda func: function(func.name, from_proto_map(func.attr)),
    "placeholder": lambda name: PlaceholderAttr(StringAttr(name)),
}


def to_proto(attribute: Attribute) -> Message:
    if isinstance(attribute, UnitAttr):
        return messages.AttrValue()
    if not isinstance(attribute, ArrayAttr):
        field, item = _to_field(attribute)
        return messages.AttrValue(**{field: item})
    lists: dict[str, list[Any]] = {}
    for field, item in map(_to_field, attribute.data):
        lists.setdefault(field, []).append(item)
    if "placeholder" in lists:
        raise InvalidArgumentError("a list cannot hold a placeholder")
    return messages.AttrValue(list=lists)


def _to_field(attribute: Attribute) -> tuple[str, Any]:
    match attribute:
        case StringAttr() | BytesAttr():
            return "s", text(attribute).encode("utf-8", "surrogateescape")
        case IntegerAttr():
            value = to_python(attribute)
            return "b" if isinstance(value, bool) else "i", value
        case FloatAttr():
            return "f", attribute.value.data
        case ShapeAttr():
            return "shape", shapes.to_proto(attribute.data)
        case TensorAttr():
            return "tensor", tensors.to_proto(attribute.data)
        case SymbolRefAttr():
            return _to_field(to_python(attribute))
        case FuncAttr():
            attrs = {name: to_proto(item) for name, item in attribute.attrs.data.items()}
            return "func", messages.NameAttrList(name=attribute.symbol.data, attr=attrs)
        case PlaceholderAttr():
            return "placeholder", attribute.attr_name.data
    if (dtype := tf_type.dtype_of(attribute)) is None:
        raise InvalidArgumentError(f"{attribute} has no AttrValue form")
    return "type", dtype.value
