"""The attributes of a node that the `tf` dialect leaves out, since they follow from its types."""

from collections.abc import Mapping, Sequence
from typing import Any

from xdsl.dialects.builtin import ArrayAttr, DenseArrayBase
from xdsl.ir import Attribute, SSAValue

from tfir.dialects import attr_value
from tfir.dialects.proto.errors import InvalidArgumentError
from tfir.dialects.proto.messages import Message
from tfir.dialects.tf_type import (
    ResourceType,
    ShapeAttr,
    VariantType,
    dtype_of,
    element_of,
    shape_of,
)
from tfir.dialects.tfg.edit import implied_attrs
from tfir.dialects.tfg.signature import is_list

SEGMENT_SIZES = ("operandSegmentSizes", "resultSegmentSizes")
"""Where an op with several lists says how long each of its arguments is."""


def restored_attrs(
    op_def: Message,
    inputs: Sequence[SSAValue],
    outputs: Sequence[SSAValue],
    given: Mapping[str, Attribute],
) -> dict[str, Any]:
    restored: dict[str, Any] = {}
    sides = (op_def.input_arg, inputs), (op_def.output_arg, outputs)
    for (args, values), key in zip(sides, SEGMENT_SIZES, strict=True):
        lengths = _known_lengths(args, given.get(key), {**restored, **given})
        for name, value in implied_attrs(args, _groups(args, values, lengths)):
            restored.setdefault(name, value)
    held = next(filter(None, map(_held_type, (*outputs, *inputs))), None)
    shown = outputs[0].type if outputs and (held is None or op_def.name == "Placeholder") else held
    for attr in op_def.attr:
        if attr.name in restored or attr.name in given:
            continue
        if attr.name in ("dtype", "element_dtype") and held and dtype_of(held):
            restored[attr.name] = dtype_of(held)
        elif attr.name == attr.type == "shape" and shown is not None:
            restored[attr.name] = ShapeAttr(shape_of(shown))
        elif attr.type == "list(shape)" and not attr.HasField("default_value"):
            restored[attr.name] = [ShapeAttr(shape_of(value.type)) for value in outputs]
    return restored


def _known_lengths(
    args: Sequence[Message], segments: Attribute | None, attrs: Mapping[str, Any]
) -> dict[str, int]:
    if isinstance(segments, DenseArrayBase):
        sizes = zip(args, segments.get_values(), strict=False)
        return {arg.name: max(int(size), 0) for arg, size in sizes}
    lengths = {}
    for arg in args:
        value = attrs.get(arg.number_attr or arg.type_list_attr) if is_list(arg) else 1
        if isinstance(value, Attribute) and not isinstance(value, ArrayAttr):
            value = attr_value.to_python(value)
        if isinstance(value, int | list | ArrayAttr):
            lengths[arg.name] = max(value, 0) if isinstance(value, int) else len(value)
    return lengths


def _groups(
    args: Sequence[Message], values: Sequence[SSAValue], lengths: Mapping[str, int]
) -> list[Sequence[SSAValue]]:
    """The values of each argument. Lists of unknown length must share one, and so the rest."""
    unknown = [arg for arg in args if arg.name not in lengths]
    if len({arg.number_attr or arg.type_list_attr for arg in unknown}) > 1:
        raise InvalidArgumentError("the lengths of the op's lists are not given")
    share = max(len(values) - sum(lengths.values()), 0) // max(len(unknown), 1)
    groups = []
    for arg in args:
        count = lengths.get(arg.name, share)
        groups.append(values[:count])
        values = values[count:]
    return groups


def _held_type(value: SSAValue) -> Attribute | None:
    """The type of the tensor in a resource or a list."""
    element = element_of(value.type)
    if isinstance(element, ResourceType | VariantType):
        return next(iter(element.subtypes), None)
    return None
