"""Expanding the full-type template in an op's signature with the attributes of a node."""

from collections.abc import Callable, Mapping
from typing import TypeAlias

from tfir.dialects.proto import full_type
from tfir.dialects.proto.dtypes import DType
from tfir.dialects.proto.errors import InvalidArgumentError, UnimplementedError
from tfir.dialects.proto.full_type import FullType, TypeId
from tfir.dialects.proto.messages import Message

_Lookup: TypeAlias = Callable[[str], list[int]]
"""Gives the `DataType` numbers that a variable stands for."""

# As in TensorFlow, bfloat16 is missing although it has an id.
_ELEMENT_IDS = {
    DType.float16.value: TypeId.HALF,
    DType.float32.value: TypeId.FLOAT,
    DType.float64.value: TypeId.DOUBLE,
    DType.variant.value: TypeId.LEGACY_VARIANT,
    **{
        dtype.value: TypeId[dtype.name.upper()]
        for dtype in DType
        if dtype.name.upper() in TypeId.__members__ and dtype is not DType.bfloat16
    },
}


def element_type(dtype_number: int) -> FullType:
    """The full type of a dtype's elements; `UNSET` if it has none."""
    return FullType(_ELEMENT_IDS.get(dtype_number, TypeId.UNSET))


def has_template(op_def: Message) -> bool:
    return any(arg.HasField("experimental_full_type") for arg in op_def.output_arg)


def specialize(op_def: Message, attrs: Mapping[str, Message]) -> FullType:
    """A `PRODUCT` of each output argument's expanded template. Defaults fill in for `attrs`."""
    defaults = {a.name: a.default_value for a in op_def.attr if a.HasField("default_value")}

    def lookup(name: str) -> list[int]:
        value = attrs[name] if name in attrs else defaults.get(name)
        if value is None:
            raise InvalidArgumentError(f"the full type needs attribute {name!r}, which is missing")
        return [value.type] if value.HasField("type") else list(value.list.type)

    templates = (full_type.from_proto(arg.experimental_full_type) for arg in op_def.output_arg)
    return FullType(TypeId.PRODUCT, tuple(_expand(template, lookup) for template in templates))


def _expand(template: FullType, lookup: _Lookup) -> FullType:
    if template.id is TypeId.VAR:
        return _expand_variable(template, lookup)
    if template.id is TypeId.FOR_EACH:
        return _expand_loop(template, lookup)
    args = []
    for arg in template.args:
        args.append(_expand(arg, lookup))
        if args[-1].is_variant_tensor:  # A variant may hold anything, so nothing is known.
            return template._replace(args=())
    return template._replace(args=tuple(args))


def _expand_variable(variable: FullType, lookup: _Lookup) -> FullType:
    if variable.args:
        raise InvalidArgumentError(f"type variable {variable.name!r} cannot have arguments")
    numbers = lookup(variable.name)
    if len(numbers) != 1:
        raise UnimplementedError(f"the full type needs attribute {variable.name!r} to be one dtype")
    return element_type(numbers[0])


def _expand_loop(loop: FullType, lookup: _Lookup) -> FullType:
    if len(loop.args) != 3:
        raise InvalidArgumentError(f"for_each takes 3 arguments, got {len(loop.args)}")
    box, body, variable = loop.args
    numbers = lookup(variable.name)
    if not numbers:
        raise UnimplementedError(f"the full type needs attribute {variable.name!r} to list dtypes")

    def bound_to(number: int) -> _Lookup:
        return lambda name: [number] if name == variable.name else lookup(name)

    return FullType(box.id, tuple(_expand(body, bound_to(number)) for number in numbers))
