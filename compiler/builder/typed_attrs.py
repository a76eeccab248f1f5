"""The typed setters and getters of attributes, as TensorFlow's C API has them."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, Self, TypeVar

from google.protobuf.message import DecodeError
from xdsl.dialects.builtin import ArrayAttr, UnitAttr
from xdsl.ir import Attribute

from tfir.dialects import attr_value
from tfir.dialects.proto import arrays, messages, shapes
from tfir.dialects.proto.attr_kinds import check_type, split_type
from tfir.dialects.proto.attr_make import make, message_name
from tfir.dialects.proto.errors import InvalidArgumentError, OpError
from tfir.dialects.proto.messages import Message
from tfir.dialects.tf_type import TensorAttr

S = TypeVar("S", bound="AttrSetters")


def to_attribute(value: Any, type_str: str | None) -> Attribute:
    """The IR attribute for whatever `tfir.attr_values.make` takes."""
    if isinstance(value, Attribute):
        return value
    if type_str == "tensor" and message_name(value) is None:  # A message would copy it thrice.
        return TensorAttr(arrays.to_tensor(value))
    return attr_value.from_proto(make(value, type_str))


def _parsed(class_name: str, data: Any) -> Message:
    if message_name(data) == class_name:
        return data
    try:
        return getattr(messages, class_name).FromString(data)
    except (DecodeError, TypeError):
        raise InvalidArgumentError(f"the value is not a serialized {class_name}") from None


def _setter(type_str: str) -> Callable[[S, str, Any], S]:
    def set_attr(self: S, name: str, value: Any) -> S:
        return self.set_attr(name, value, type_str)

    set_attr.__doc__ = f"Set an attribute of type `{type_str}`."
    return set_attr


class AttrSetters(ABC):
    """Each setter takes a name and a value, and returns the builder."""

    @abstractmethod
    def _set(self, name: str, convert: Callable[[], Attribute]) -> Self: ...

    def set_attr(self, name: str, value: Any, type_str: str | None = None) -> Self:
        return self._set(name, lambda: to_attribute(value, type_str))

    set_attr_string = _setter("string")
    set_attr_int = _setter("int")
    set_attr_float = _setter("float")
    set_attr_bool = _setter("bool")
    set_attr_type = _setter("type")
    set_attr_shape = _setter("shape")
    set_attr_tensor = _setter("tensor")
    set_attr_func_name = _setter("func")
    set_attr_string_list = _setter("list(string)")
    set_attr_int_list = _setter("list(int)")
    set_attr_float_list = _setter("list(float)")
    set_attr_bool_list = _setter("list(bool)")
    set_attr_type_list = _setter("list(type)")
    set_attr_shape_list = _setter("list(shape)")
    set_attr_tensor_list = _setter("list(tensor)")

    def set_attr_tensor_shape_proto(self, name: str, data: bytes) -> Self:
        return self._set(name, lambda: to_attribute(_parsed("TensorShapeProto", data), "shape"))

    def set_attr_tensor_shape_proto_list(self, name: str, data: list[bytes]) -> Self:
        protos = (_parsed("TensorShapeProto", item) for item in data)
        return self._set(name, lambda: to_attribute(list(protos), "list(shape)"))

    def set_attr_value_proto(self, name: str, data: bytes) -> Self:
        return self._set(name, lambda: to_attribute(_parsed("AttrValue", data), None))


def _getter(type_str: str, finish: Callable[[Any], Any] | None = None) -> Callable[[Any, str], Any]:
    def get_attr(self: "AttrGetters", name: str) -> Any:
        value = self._get(name, type_str)
        if not split_type(type_str)[1]:
            return finish(value) if finish else value
        return [*map(finish, value)] if finish else list(value)

    get_attr.__doc__ = f"The value of an attribute, which must be of type `{type_str}`."
    return get_attr


def _bytes(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


def _shape_proto(shape: shapes.Shape) -> Any:
    return shapes.to_proto(shape).SerializeToString()


class AttrGetters(ABC):
    """Strings come back as `bytes`, shapes as tuples or None, and tensors as read-only arrays."""

    @abstractmethod
    def _attribute(self, name: str) -> Attribute: ...

    @abstractmethod
    def _locate(self, error: OpError) -> OpError: ...

    def _get(self, name: str, type_str: str) -> Any:
        attribute = self._attribute(name)
        try:
            check_type(_sample(attribute), type_str)
        except OpError as error:
            raise self._locate(InvalidArgumentError(f"attribute {name!r}: {error}")) from None
        return attr_value.to_python(attribute)

    def get_attr(self, name: str) -> Any:
        """An attribute of any type, as its typed getter gives it. A func is a `NameAttrList`."""
        attribute = self._attribute(name)
        if isinstance(attribute, ArrayAttr):
            return [*map(_plain, attribute.data)]
        return [] if isinstance(attribute, UnitAttr) else _plain(attribute)

    get_attr_string = _getter("string", _bytes)
    get_attr_int = _getter("int")
    get_attr_float = _getter("float")
    get_attr_bool = _getter("bool")
    get_attr_type = _getter("type")
    get_attr_shape = _getter("shape")
    get_attr_tensor = _getter("tensor")
    get_attr_tensor_shape_proto = _getter("shape", _shape_proto)
    get_attr_func_name = _getter("func", lambda func: func.symbol.data)
    get_attr_string_list = _getter("list(string)", _bytes)
    get_attr_int_list = _getter("list(int)")
    get_attr_float_list = _getter("list(float)")
    get_attr_bool_list = _getter("list(bool)")
    get_attr_type_list = _getter("list(type)")
    get_attr_shape_list = _getter("list(shape)")
    get_attr_tensor_list = _getter("list(tensor)")
    get_attr_tensor_shape_proto_list = _getter("list(shape)", _shape_proto)

    def get_attr_value_proto(self, name: str) -> bytes:
        """An attribute of any type, as a serialized `AttrValue`."""
        attribute = self._attribute(name)
        items = attribute.data if isinstance(attribute, ArrayAttr) else ()
        if isinstance(attribute, TensorAttr):
            proto = make(attribute.data)
        elif items and all(isinstance(item, TensorAttr) for item in items):
            proto = make([item.data for item in items])
        else:
            proto = attr_value.to_proto(attribute)
        serialized: bytes = proto.SerializeToString(deterministic=True)
        return serialized


def _plain(attribute: Attribute) -> Any:
    value = attr_value.to_python(attribute)
    if isinstance(value, Attribute):
        proto = attr_value.to_proto(value)
        return proto.func if proto.HasField("func") else proto
    return _bytes(value) if isinstance(value, str) else value


def _sample(attribute: Attribute) -> Message:
    """A small `AttrValue` of the same type, so that a check copies no weights and no long list."""

    def small(item: Attribute) -> Attribute:
        return TensorAttr(arrays.to_tensor(0)) if isinstance(item, TensorAttr) else item

    if not isinstance(attribute, ArrayAttr):
        return attr_value.to_proto(small(attribute))
    # An AttrValue's list is ordered by kind, so a mixed one differs at its two ends.
    ends = (*attribute.data[:1], *attribute.data[-1:])
    return attr_value.to_proto(ArrayAttr(map(small, ends)))
