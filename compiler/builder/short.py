"""The short way to add a node: one call, with Python values for inputs and attributes."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from tfir.compiler.builder.elements import Operation, Tensor
from tfir.compiler.builder.operation_builder import OperationBuilder, signature_of
from tfir.dialects.proto import arrays, dtypes
from tfir.dialects.proto.dtypes import DType
from tfir.dialects.proto.errors import InvalidArgumentError, OpError, suggestion
from tfir.dialects.proto.messages import Message
from tfir.dialects.tfg.signature import is_list

if TYPE_CHECKING:
    from tfir.compiler.graph import Graph


def add_operation(
    graph: Graph,
    op_type: str,
    name: str,
    positional: Sequence[Any],
    keywords: Mapping[str, Any],
    control_inputs: Iterable[Operation | Tensor | str],
    device: str,
) -> Operation:
    """Keywords are attributes or inputs. An attribute given as None is left to its default."""
    op_def = signature_of(op_type).op_def
    builder = OperationBuilder(graph, op_type, name)
    try:
        attrs = dict(keywords)
        inputs = _bind_inputs(op_def, positional, attrs)
        _set_attrs(builder, op_def, attrs)
        _add_inputs(builder, graph, name, op_def, inputs, attrs)
    except OpError as error:
        raise error.at(None, name, op_type) from None
    for control in control_inputs:
        builder.add_control_input(control)
    return (builder.set_device(device) if device else builder).finish()


def _bind_inputs(op_def: Message, positional: Sequence[Any], keywords: dict[str, Any]) -> list[Any]:
    names = [arg.name for arg in op_def.input_arg]
    named = [keywords.pop(name) for name in names[len(positional) :] if name in keywords]
    if len(positional) + len(named) != len(names):
        count = len(positional) + len(named)
        raise InvalidArgumentError(f"expected the inputs ({', '.join(names)}), got {count}")
    return [*positional, *named]


def _set_attrs(builder: OperationBuilder, op_def: Message, attrs: Mapping[str, Any]) -> None:
    types = {attr.name: attr.type for attr in op_def.attr}
    for name, value in attrs.items():
        if name not in types and not name.startswith("_"):  # most likely a slip of the pen
            raise InvalidArgumentError(f"there is no attribute {name!r}{suggestion(name, types)}")
        if value is not None or types.get(name) == "shape":
            builder.set_attr(name, value, types.get(name))


def _add_inputs(
    builder: OperationBuilder,
    graph: Graph,
    name: str,
    op_def: Message,
    inputs: Sequence[Any],
    attrs: Mapping[str, Any],
) -> None:
    groups = []
    for arg, given in zip(op_def.input_arg, inputs, strict=True):
        if is_list(arg) and not isinstance(given, list | tuple):
            raise InvalidArgumentError(f"input {arg.name!r} must be a list")
        groups.append(given if is_list(arg) else [given])
    for arg, group in zip(op_def.input_arg, groups, strict=True):
        wanted: list[DType | None] = [None] * len(group)
        if arg.type:
            wanted = [dtypes.from_number(arg.type)] * len(group)
        elif arg.type_attr:
            wanted = [_shared_dtype(op_def, arg.type_attr, groups, attrs)] * len(group)
        elif len(attrs.get(arg.type_list_attr) or ()) == len(group):
            wanted = [*map(dtypes.as_dtype, attrs.get(arg.type_list_attr) or ())]
        tensors = [
            _as_tensor(graph, value, dtype, f"{name}/{arg.name}")
            for value, dtype in zip(group, wanted, strict=True)
        ]
        if is_list(arg):
            builder.add_input_list(tensors)
        else:
            builder.add_input(*tensors)


def _shared_dtype(
    op_def: Message, attr_name: str, groups: Sequence[Sequence[Any]], attrs: Mapping[str, Any]
) -> DType | None:
    """The dtype of the inputs that share a type attribute: given, a tensor's, or an array's."""
    if attrs.get(attr_name) is not None:
        return dtypes.as_dtype(attrs[attr_name])
    pairs = zip(op_def.input_arg, groups, strict=True)
    values = [value for arg, group in pairs if arg.type_attr == attr_name for value in group]
    if (tensor := _first_tensor(values)) is not None:
        return tensor.dtype
    for value in values:
        if hasattr(value, "dtype"):
            return arrays.natural_dtype(value)
    natural = [*map(arrays.natural_dtype, values)]
    natural.sort(key=lambda dtype: (dtype.is_complex, dtype.is_floating, dtype is DType.int64))
    attr = next(attr for attr in op_def.attr if attr.name == attr_name)
    allowed = attr.allowed_values.list.type
    if not natural or not allowed or natural[-1].value in allowed:
        return natural[-1] if natural else None
    # Such as `Sqrt(4)`, or `[]` as a list of axes.
    fallbacks = (attr.default_value.type, DType.float32.value, DType.int32.value, allowed[0])
    return dtypes.from_number(next(number for number in fallbacks if number in allowed))


def _first_tensor(value: Any) -> Tensor | None:
    if isinstance(value, Tensor):
        return value
    if isinstance(value, list | tuple):
        for item in value:
            if (found := _first_tensor(item)) is not None:
                return found
    return None


def _as_tensor(graph: Graph, value: Any, dtype: DType | None, name: str) -> Tensor | Operation:
    """A list with tensors in it is stacked; any other value becomes a constant."""
    if isinstance(value, Tensor | Operation):
        return value
    name = graph.unique_name(name)
    if _first_tensor(value) is None:
        return graph.constant(arrays.to_tensor(value, dtype), name=name)
    stacked: Tensor = graph.op("Pack", value, T=dtype, name=name)
    return stacked
