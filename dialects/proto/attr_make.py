"""Making an `AttrValue` from a Python or NumPy value."""

import numbers
import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from tfir.dialects.proto import arrays, messages, shapes, tensors
from tfir.dialects.proto.attr_kinds import FIELDS, check_type, split_type
from tfir.dialects.proto.attr_tensors import LARGE_BYTES
from tfir.dialects.proto.dtypes import DType, as_dtype
from tfir.dialects.proto.errors import InvalidArgumentError
from tfir.dialects.proto.messages import Message
from tfir.dialects.proto.tensors import TensorValue

_MESSAGE_KINDS = {"TensorShapeProto": "shape", "TensorProto": "tensor", "NameAttrList": "func"}
# The first that fits a value's class decides, and bool is an integer too.
_CLASS_KINDS: tuple[tuple[Any, str], ...] = (
    (str | bytes | bytearray, "string"),
    (bool | np.bool_, "bool"),
    (numbers.Integral, "int"),
    (numbers.Real, "float"),
    (DType | np.dtype | type, "type"),
    (np.ndarray | np.generic | TensorValue, "tensor"),
)


def make(value: Any, type_str: str | None = None) -> Message:
    """The `AttrValue` that holds `value`, as a type such as `shape` or `list(int)` if one is given.

    Without a type, an array is a tensor and any other sequence is a list. With one, a shape may
    be a sequence or None, a dtype its name, a tensor anything array-like, and a func a name or a
    `(name, attrs)` pair.
    """
    if message_name(value) == "AttrValue":
        made = messages.AttrValue.FromString(value.SerializeToString())
    else:
        made = _encode(value, type_str or _type_of(value))
    if type_str is not None:
        check_type(made, type_str)
    return made


def message_name(value: Any) -> str | None:
    """The name of a protobuf message's type, be its class TensorFlow's or ours."""
    return getattr(getattr(value, "DESCRIPTOR", None), "name", None)


def _encode(value: Any, type_str: str) -> Message:
    kind, is_list = split_type(type_str)
    field, convert = FIELDS[kind], _CONVERTERS[kind]
    try:
        if not is_list:
            return messages.AttrValue(**{field: convert(value)})
        if isinstance(value, str | bytes):
            raise TypeError("got a string")
        items = value.tolist() if isinstance(value, np.ndarray) and kind != "tensor" else [*value]
        # Plain numbers need no check one by one, which is most of the time for a long list.
        if set(map(type, items)) != {_PLAIN.get(kind)}:
            items = [*map(convert, items)]
        return messages.AttrValue(list={field: items})
    except (TypeError, ValueError, OverflowError) as error:
        raise InvalidArgumentError(f"expected {type_str}: {error}") from None


def _type_of(value: Any) -> str:
    if isinstance(value, str | bytes | bytearray | TensorValue) or not isinstance(value, Sequence):
        return _kind_of(value)
    kinds = {_kind_of(item) for item in {type(item): item for item in value}.values()}
    if kinds == {"int", "float"}:
        return "list(float)"
    if len(kinds) > 1:
        raise InvalidArgumentError(f"a list cannot mix {' and '.join(sorted(kinds))}")
    return f"list({kinds.pop() if kinds else 'int'})"


def _kind_of(value: Any) -> str:
    if (name := message_name(value)) in _MESSAGE_KINDS:
        return _MESSAGE_KINDS[name]
    for classes, kind in _CLASS_KINDS:
        if isinstance(value, classes):
            return kind
    raise InvalidArgumentError(f"a value of type {type(value).__name__} cannot be an attribute")


def _require(value: Any, *kinds: str) -> Any:
    value = value[()] if isinstance(value, np.ndarray) and not value.ndim else value
    if (kind := _kind_of(value)) not in kinds:
        raise TypeError(f"got {kind}")
    return value


def _string(value: Any) -> bytes:
    value = _require(value, "string")
    return value.encode("utf-8", "surrogateescape") if isinstance(value, str) else bytes(value)


def _dtype(value: Any) -> int:
    if value is None or isinstance(value, bool):
        raise TypeError(f"got {value}")
    return value if isinstance(value, int) else as_dtype(value).value


def _shape(value: Any) -> Message:
    if value is None:
        return shapes.to_proto(None)
    return shapes.to_proto(
        shapes.from_dims([-1 if n is None else operator.index(n) for n in value])
    )


def _tensor(value: Any) -> Message:
    tensor = arrays.to_tensor(value)
    is_large = tensor.size * tensor.dtype.numpy.itemsize > LARGE_BYTES
    return tensors.to_proto(tensor, packed=None if is_large else tensor.size > 1)


def _func(value: Any) -> Message:
    name, attrs = (value, {}) if isinstance(value, str) else value
    if not isinstance(attrs, Mapping):
        raise TypeError("a func is a name, or a name and a mapping of attributes")
    return messages.NameAttrList(name=name, attr={key: make(v) for key, v in attrs.items()})


def _or_copy(class_name: str, convert: Callable[[Any], Message]) -> Callable[[Any], Message]:
    def converter(value: Any) -> Message:
        if message_name(value) == class_name:
            return getattr(messages, class_name).FromString(value.SerializeToString())
        return convert(value)

    return converter


_PLAIN = {"string": bytes, "int": int, "float": float, "bool": bool}
_CONVERTERS: dict[str, Callable[[Any], Any]] = {
    "string": _string,
    "int": lambda value: int(_require(value, "int")),
    "float": lambda value: float(_require(value, "float", "int")),
    "bool": lambda value: bool(_require(value, "bool")),
    "type": _dtype,
    "shape": _or_copy("TensorShapeProto", _shape),
    "tensor": _or_copy("TensorProto", _tensor),
    "func": _or_copy("NameAttrList", _func),
}
