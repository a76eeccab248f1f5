"""BEF-style attributes to the AttrValue form, and back.

TensorFlow has two ways down. They share all but the few rules that `Path` lists.
"""

from collections.abc import Iterable
from typing import TypeAlias

import attrs
from xdsl.dialects.builtin import ArrayAttr, FloatAttr, IntegerAttr, Signedness, UnitAttr
from xdsl.ir import Attribute

from tfir.dialects import attr_value, tf_type
from tfir.dialects.proto import messages, tensors
from tfir.dialects.proto.errors import InternalError, InvalidArgumentError, OpError
from tfir.dialects.proto.messages import Message
from tfir.dialects.tf_type import TensorAttr
from tfir.dialects.tfrt import attr_kinds as kinds
from tfir.dialects.tfrt import dtypes
from tfir.dialects.tfrt.types import FuncAttr, ShapeAttr

Pairs: TypeAlias = Iterable[tuple[str, Attribute]]

# Nothing is widened or narrowed on the way to an AttrValue, so no other number has a form there.
_NUMBERS = (kinds.I1, kinds.I64, kinds.F32)


@attrs.frozen(kw_only=True)
class Path:
    """What sets one of the two lowerings apart."""

    aggregates: tuple[int, ...]
    """The kinds of which an aggregate becomes a list."""
    first_wins: bool
    """Whether a repeated name keeps its first value. Function attributes come last."""
    allows_nameless_function: bool
    packs_single_element: bool
    """Whether a tensor of one element goes in `tensor_content`, as larger ones do."""
    error: type[OpError]
    bad_scalar: str
    bad_array: str
    bad_aggregate: str


CORERT = Path(
    aggregates=(kinds.STRING, kinds.SHAPE, kinds.FUNC),
    first_wins=True,
    allows_nameless_function=False,
    packs_single_element=False,
    error=InvalidArgumentError,
    bad_scalar="unsupported scalar attribute type",
    bad_array="unsupported array attribute type",
    bad_aggregate="unsupported list attribute type",
)
"""TensorFlow's `FillAttrValueMap`, which serves `corert.executeop`."""

FALLBACK = Path(
    aggregates=(kinds.STRING, kinds.SHAPE, kinds.DENSE),
    first_wins=False,
    allows_nameless_function=True,
    packs_single_element=True,
    error=InternalError,
    bad_scalar="Failed to set up attribute",
    bad_array="Failed to set up list attr: unsupported dtype",
    bad_aggregate="Failed to set up list attr",
)
"""TensorFlow's `SetUpAttrValueMap`, which serves `createop` and `batch_function`."""


def is_unused(name: str) -> bool:
    """Whether an attribute is MLIR's own bookkeeping, which both paths skip unread."""
    return (
        "operand_segment_sizes" in name
        or "result_segment_sizes" in name
        or name.endswith("_tf_data_function")
    )


def lower(op_attrs: Pairs, op_func_attrs: Pairs, path: Path) -> dict[str, Attribute]:
    """An op's attributes in the AttrValue form. The first that has none is an error, by name."""
    lowered: dict[str, Attribute] = {}
    for pairs, convert in ((op_attrs, _lower_value), (op_func_attrs, _lower_function)):
        for name, attribute in pairs:
            if is_unused(name) or (path.first_wins and name in lowered):
                continue
            try:
                lowered[name] = convert(attribute, path)
            except InvalidArgumentError as error:
                raise path.error(f"attribute {name!r}: {error.message}") from None
    return lowered


def lower_to_protos(op_attrs: Pairs, op_func_attrs: Pairs, path: Path) -> dict[str, Message]:
    """Like `lower`, as `AttrValue` messages whose tensors are encoded as TensorFlow does there."""

    def encode(tensor: tensors.TensorValue) -> Message:
        return tensors.to_proto(tensor, packed=path.packs_single_element or tensor.size > 1)

    def to_proto(value: Attribute) -> Message:
        if isinstance(value, TensorAttr):
            return messages.AttrValue(tensor=encode(value.data))
        if listed := [each.data for each in kinds.elements(value) if isinstance(each, TensorAttr)]:
            return messages.AttrValue(list={"tensor": [*map(encode, listed)]})
        return attr_value.to_proto(value)

    return {name: to_proto(value) for name, value in lower(op_attrs, op_func_attrs, path).items()}


def _lower_value(attribute: Attribute, path: Path) -> Attribute:
    kind = kinds.kind_of(attribute)
    if not kinds.is_list(attribute):
        if kind == kinds.SYMBOL_REF or (kind in kinds.SCALARS and kind not in _NUMBERS):
            raise _unsupported(path.bad_scalar, kinds.describe(kind), _advice(attribute, "{}"))
        return _lower_item(attribute, path)
    items = kinds.elements(attribute)
    if kind == kinds.AGGREGATE:
        found = [*dict.fromkeys(map(kinds.kind_of, items))]
        if len(found) > 1 or (found and found[0] not in path.aggregates):
            held = " and ".join(map(kinds.describe, found))
            raise _unsupported(path.bad_aggregate, f"aggregate of {held}")
    elif items and kind - kinds.ARRAY not in (*_NUMBERS, kinds.TYPE):
        advice = _advice(items[0], "[{}, ...]" if len(items) > 1 else "[{}]")
        raise _unsupported(path.bad_array, kinds.describe(kind - kinds.ARRAY), advice)
    return ArrayAttr(_lower_item(item, path) for item in items)


def _lower_item(attribute: Attribute, path: Path) -> Attribute:
    match attribute:
        case ShapeAttr():
            return tf_type.ShapeAttr(attribute.data)
        case FuncAttr():
            return _lower_function(attribute, path)
        case IntegerAttr() if attribute.type.signedness.data is Signedness.SIGNED:
            return attr_value.integer(attribute.value.data)
        case IntegerAttr() | FloatAttr() | TensorAttr():
            return attribute
    row = dtypes.of_type(attribute)
    return attribute if row is None else tf_type.element_type(row.dtype)


def _lower_function(attribute: Attribute, path: Path) -> Attribute:
    symbol = attribute.symbol if isinstance(attribute, FuncAttr) else attribute
    if (kind := kinds.kind_of(symbol)) != kinds.STRING:
        raise InvalidArgumentError(f"a function is named by a string, got {kinds.describe(kind)}")
    if not (name := attr_value.text(symbol)) and not path.allows_nameless_function:
        raise InvalidArgumentError("the function's name is empty")
    return attr_value.function(name)


def _unsupported(problem: str, what: str, advice: str = "") -> OpError:
    return InvalidArgumentError(f"{problem}: {what}{advice}")


def _advice(number: Attribute, template: str) -> str:
    if isinstance(number, IntegerAttr):
        return f"; write `{template.format(f'{number.value.data} : i64')}`"
    if isinstance(number, FloatAttr):
        digits, e, exponent = repr(number.value.data).partition("e")
        literal = f"{digits}.0e{exponent}" if e and "." not in digits else f"{digits}{e}{exponent}"
        return f"; write `{template.format(f'{literal} : f32')}`"
    return ""


def from_attr_value(value: Attribute) -> Attribute:
    """The BEF-style attribute that the fallback path lowers to `value`, which is no function."""
    match value:
        case UnitAttr():
            return ArrayAttr(())
        case ArrayAttr():
            return ArrayAttr(map(from_attr_value, value.data))
        case tf_type.ShapeAttr():
            return ShapeAttr(value.data)
        case IntegerAttr() | FloatAttr():
            return attr_value.from_python(attr_value.to_python(value))
    if (dtype := tf_type.dtype_of(value)) is not None:
        return dtypes.of_dtype(dtype).type
    if kinds.kind_of(value) not in (kinds.STRING, kinds.DENSE):
        raise InvalidArgumentError(f"the fallback ops cannot hold {value} here")
    return value
