"""An op's `OpDef` applied to a node: its attributes checked, its inputs and outputs laid out."""

from collections.abc import Mapping
from functools import cache
from typing import NamedTuple

from xdsl.ir import Attribute

from tfir.dialects import attr_value
from tfir.dialects.proto import dtypes, messages, op_defs
from tfir.dialects.proto.attr_kinds import check_type
from tfir.dialects.proto.attr_summary import summarize
from tfir.dialects.proto.dtypes import DType
from tfir.dialects.proto.errors import InvalidArgumentError, ResourceExhaustedError
from tfir.dialects.proto.messages import Message
from tfir.dialects.tf_type import OpaqueTensorAttr, TensorAttr

MAX_PORTS = 1 << 20
"""The longest list of tensors that one node may declare."""
_REMEMBERED = 512


class Port(NamedTuple):
    """One tensor that a node takes or gives. `arg` names the `OpDef` argument that it is in."""

    arg: str
    dtype: DType
    is_ref: bool


class Ports(NamedTuple):
    inputs: tuple[Port, ...]
    outputs: tuple[Port, ...]


class Signature:
    """An `OpDef`, made ready to be applied to many nodes."""

    def __init__(self, op_def: Message) -> None:
        self.op_def = op_def
        self.defaults = {
            attr.name: attr_value.from_proto(attr.default_value)
            for attr in op_def.attr
            if attr.HasField("default_value")
        }
        self.is_stateful: bool = op_def.is_stateful
        self.takes_references = any(arg.is_ref for arg in op_def.input_arg)
        self.gives_references = any(arg.is_ref for arg in op_def.output_arg)
        self.calls = any("func" in attr.type for attr in op_def.attr)
        self.has_lone_output = len(op_def.output_arg) == 1 and not is_list(op_def.output_arg[0])
        """Whether every node of the op has exactly one output."""
        self._attr_names = [attr.name for attr in op_def.attr]
        self._checked: dict[tuple[int, ...], tuple[Ports, object]] = {}

    def ports(self, attributes: Mapping[str, Attribute]) -> Ports:
        """Check a node's attributes, and work out its inputs and outputs from them."""
        # Attributes are interned and slow to hash, so they are told apart by identity. The entry
        # keeps them alive for that. A tensor's value never matters here.
        given = [attributes.get(name) for name in self._attr_names]
        shown = [TensorAttr if type(a) is TensorAttr else a for a in given]
        key = tuple(map(id, shown))
        entry = self._checked.get(key)
        if entry is None:
            if len(self._checked) > _REMEMBERED:
                self._checked.clear()
            entry = self._checked[key] = self._lay_out(given), shown
        return entry[0]

    def _lay_out(self, given: list[Attribute | None]) -> Ports:
        values = {}
        for declared, attribute in zip(self.op_def.attr, given, strict=True):
            if attribute is None and not declared.HasField("default_value"):
                raise InvalidArgumentError(f"attribute {declared.name!r} is missing")
            if isinstance(attribute, TensorAttr | OpaqueTensorAttr) and declared.type == "tensor":
                continue
            try:
                values[declared.name] = value = (
                    declared.default_value if attribute is None else attr_value.to_proto(attribute)
                )
                check_attr(declared, value)
            except InvalidArgumentError as error:
                raise InvalidArgumentError(f"attribute {declared.name!r}: {error}") from None
        return Ports(
            *(_expand(args, values) for args in (self.op_def.input_arg, self.op_def.output_arg))
        )


@cache
def find(op_type: str) -> Signature | None:
    """The signature of a registered op."""
    op_def = op_defs.find(op_type)
    return None if op_def is None else Signature(op_def)


def attr_def(name: str, fields: Mapping[str, Attribute]) -> Message:
    """The `AttrDef` for an entry of a function's `tfg.func_attrs`. Older text says just `type`."""
    attr = messages.OpDef.AttrDef(
        name=name,
        type=attr_value.text(fields.get("function_type", fields.get("type"))),
        description=attr_value.text(fields.get("description")),
    )
    for field in fields.keys() & ("default_value", "allowed_values"):
        getattr(attr, field).CopyFrom(attr_value.to_proto(fields[field]))
    if "minimum" in fields:
        attr.has_minimum, attr.minimum = True, attr_value.to_proto(fields["minimum"]).i
    return attr


def is_list(arg: Message) -> bool:
    """Whether an `ArgDef` stands for a list of tensors."""
    return bool(arg.number_attr or arg.type_list_attr)


def check_attr(declared: Message, value: Message) -> None:
    """Check an `AttrValue` against an `AttrDef`: its type, minimum and allowed values."""
    try:
        check_type(value, declared.type)
    except InvalidArgumentError as error:
        shown = f" ({summarize(value)})" if value.WhichOneof("value") else ""
        raise InvalidArgumentError(f"{error}{shown}") from None
    if declared.has_minimum:
        is_int = declared.type == "int"
        size = value.i if is_int else sum(len(items) for _, items in value.list.ListFields())
        if size < declared.minimum:
            what = "" if is_int else "a length of "
            raise InvalidArgumentError(f"expected {what}at least {declared.minimum}, got {size}")
    for field, allowed in declared.allowed_values.list.ListFields():
        is_list = declared.type.startswith("list(")
        for item in getattr(value.list, field.name) if is_list else [getattr(value, field.name)]:
            if item not in allowed:
                show = dtypes.from_number if field.name == "type" else _quoted
                choices = ", ".join(str(show(choice)) for choice in allowed)
                raise InvalidArgumentError(f"expected one of {choices}; got {show(item)}")


def _quoted(text: bytes) -> str:
    return repr(text.decode(errors="replace"))


def _expand(args: list[Message], values: Mapping[str, Message]) -> tuple[Port, ...]:
    ports: list[Port] = []
    for arg in args:
        for name in filter(None, (arg.type_list_attr, arg.number_attr, arg.type_attr)):
            if name not in values:
                raise InvalidArgumentError(f"{arg.name!r} needs an undeclared attribute {name!r}")
        if arg.type_list_attr:
            numbers = values[arg.type_list_attr].list.type
        else:
            count = values[arg.number_attr].i if arg.number_attr else 1
            if count > MAX_PORTS:
                raise ResourceExhaustedError(f"{arg.name!r} has over {MAX_PORTS} tensors")
            numbers = [values[arg.type_attr].type if arg.type_attr else arg.type] * count
        ports += [Port(arg.name, dtypes.from_number(number), arg.is_ref) for number in numbers]
    return tuple(ports)
