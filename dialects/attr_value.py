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

import struct
from collections import deque
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import repeat
from typing import Any

import numpy as np
from xdsl.dialects.builtin import (
    ArrayAttr,
    BytesAttr,
    DictionaryAttr,
    FloatAttr,
    FloatData,
    IntAttr,
    IntegerAttr,
    StringAttr,
    SymbolRefAttr,
    UnitAttr,
    f32,
    i1,
    i64,
)
from xdsl.ir import Attribute

from tfir.dialects import collector, tf_type
from tfir.dialects.proto import attr_summary, messages, shapes, tensors
from tfir.dialects.proto.attr_kinds import FIELDS
from tfir.dialects.proto.dtypes import DType
from tfir.dialects.proto.errors import InvalidArgumentError
from tfir.dialects.proto.messages import Message
from tfir.dialects.tf_type import FuncAttr, OpaqueTensorAttr, PlaceholderAttr, ShapeAttr, TensorAttr

_BOOLS = (IntegerAttr(0, i1), IntegerAttr(1, i1))
_LONG_LIST = 64
"""From this length on, a list is converted in bulk."""


def string(value: str | bytes) -> StringAttr | BytesAttr:
    """xDSL reads non-ASCII text back as bytes, so that is how it is always held."""
    if isinstance(value, str):
        if value.isascii():
            # Every node has a name, and the constructor's checks take five times as long.
            attribute = object.__new__(StringAttr)
            object.__setattr__(attribute, "data", value)
            return attribute
        return BytesAttr(value.encode("utf-8", "surrogateescape"))
    return StringAttr(value.decode()) if value.isascii() else BytesAttr(value)


def text(attribute: Attribute | None) -> str:
    """The inverse of `string`; empty for anything that is not a string."""
    if isinstance(attribute, StringAttr):
        return attribute.data
    if isinstance(attribute, BytesAttr):
        return attribute.data.decode("utf-8", "surrogateescape")
    return ""


def items_of(attribute: Attribute | None) -> Sequence[Attribute]:
    """What an array holds; nothing for anything else."""
    return attribute.data if isinstance(attribute, ArrayAttr) else ()


def entries_of(attribute: Attribute | None) -> Mapping[str, Attribute]:
    """What a dictionary holds; nothing for anything else."""
    return attribute.data if isinstance(attribute, DictionaryAttr) else {}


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


def _list_to_python(items: Sequence[Any]) -> tuple[Any, ...]:
    if _number_field(items):
        return tuple([item.value.data for item in items])
    return tuple(map(to_python, items))


def _number_field(items: Sequence[Any]) -> str | None:
    """`i` or `f`, for a long list of nothing but i64 or nothing but f32."""
    if len(items) >= _LONG_LIST:
        for field, kind, element in (("i", IntegerAttr, i64), ("f", FloatAttr, f32)):
            if all(type(item) is kind and item.type is element for item in items):
                return field
    return None


_TO_PYTHON: dict[type, Callable[[Any], Any]] = {
    StringAttr: text,
    BytesAttr: text,
    IntegerAttr: lambda a: bool(a.value.data) if a.type is i1 or a.type == i1 else a.value.data,
    FloatAttr: lambda a: a.value.data,
    ShapeAttr: lambda a: a.data,
    TensorAttr: lambda a: a.data.array(),
    OpaqueTensorAttr: OpaqueTensorAttr.refuse,
    SymbolRefAttr: lambda a: function(a.root_reference.data),
    ArrayAttr: lambda a: _list_to_python(a.data),
    UnitAttr: lambda a: (),  # TensorFlow reads an unset value as any empty list
}


def from_proto(value: Message) -> Attribute:
    case = value.WhichOneof("value")
    if case is None:
        return UnitAttr()
    if case == "list":
        items: list[Attribute] = []
        for field in FIELDS.values():
            if listed := getattr(value.list, field):
                items += from_list(field, listed[:])
        return ArrayAttr(items)
    return _FROM_FIELD[case](getattr(value, case))


def from_list(field: str, values: list[Any]) -> Iterable[Attribute]:
    """The attributes for the values of one field of an `AttrValue`'s list."""
    if (count := len(values)) < _LONG_LIST:
        return map(_FROM_FIELD[field], values)
    with collector.paused():
        if field == "i":
            boxed = _unchecked(IntAttr, count, data=values)
            return _unchecked(IntegerAttr, count, value=boxed, type=repeat(i64))
        if field == "f":
            boxed = _unchecked(FloatData, count, data=values)
            return _unchecked(FloatAttr, count, value=boxed, type=repeat(f32))
        if field == "s" and all(map(bytes.isascii, values)):
            return _unchecked(StringAttr, count, data=map(bytes.decode, values))
        return [*map(_FROM_FIELD[field], values)]


def _unchecked(kind: type[Attribute], count: int, **fields: Iterable[Any]) -> list[Attribute]:
    """Many attributes from values known to be valid. xDSL's constructors take 20 times as long."""
    made = [*map(object.__new__, repeat(kind, count))]
    for name, values in fields.items():
        deque(map(object.__setattr__, made, repeat(name), values), maxlen=0)
    return made


def from_proto_map(values: Mapping[str, Message]) -> dict[str, Attribute]:
    return {name: from_proto(values[name]) for name in sorted(values)}


_FROM_FIELD: dict[str, Callable[[Any], Attribute]] = {
    "s": string,
    "i": integer,
    "f": from_python,
    "b": _BOOLS.__getitem__,
    "type": tf_type.from_number,
    "shape": lambda shape: ShapeAttr(shapes.from_proto(shape)),
    "tensor": tf_type.tensor_attr,
    "func": lambda func: function(func.name, from_proto_map(func.attr)),
    "placeholder": lambda name: PlaceholderAttr(StringAttr(name)),
}


def to_proto(attribute: Attribute) -> Message:
    if isinstance(attribute, UnitAttr):
        return messages.AttrValue()
    if not isinstance(attribute, ArrayAttr):
        field, item = _to_field(attribute)
        return messages.AttrValue(**{field: item})
    if numbers := _number_field(attribute.data):
        return messages.AttrValue(list={numbers: [item.value.data for item in attribute.data]})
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
        case OpaqueTensorAttr():
            return "tensor", messages.TensorProto.FromString(
                attribute.data.proto or attribute.refuse()
            )
        case SymbolRefAttr():
            return _to_field(to_python(attribute))
        case FuncAttr():
            attrs = {name: to_proto(item) for name, item in attribute.attrs.data.items()}
            return "func", messages.NameAttrList(name=attribute.symbol.data, attr=attrs)
        case PlaceholderAttr():
            return "placeholder", attribute.attr_name.data
    if (number := tf_type.to_number(attribute)) is None:
        raise InvalidArgumentError(f"{attribute} has no AttrValue form")
    return "type", number


def summarize(attribute: Attribute) -> str:
    """A short line for messages, as `tfir.attr_values.summarize` writes it."""
    if isinstance(attribute, TensorAttr):
        return attr_summary.summarize_tensor(attribute.data)
    return attr_summary.summarize(to_proto(attribute))


def key(attribute: Attribute) -> Hashable:
    """Stands for an attribute in a dict, and is far quicker to hash.

    Keys are equal when `tfir.attr_values.equal` holds. No tensor is expanded: its key is the
    canonical `TensorValue` that `hash_of` also hashes.
    """
    convert = _KEYS.get(type(attribute))
    if convert is None:
        return tf_type.to_number(attribute) or attribute
    return type(attribute), convert(attribute)


_KEYS: dict[type, Callable[[Any], Hashable]] = {
    **dict.fromkeys((StringAttr, BytesAttr, ShapeAttr, TensorAttr), lambda a: a.data),
    IntegerAttr: lambda a: (a.value.data, a.type.width.data),
    FloatAttr: lambda a: struct.pack("d", a.value.data),  # so that NaN is itself, and 0 is not -0
    ArrayAttr: lambda a: tuple(map(key, a.data)),
    FuncAttr: lambda a: (a.symbol.data, frozenset((k, key(v)) for k, v in a.attrs.data.items())),
}
