"""The kinds of BEF attribute, and which kind an IR attribute is.

==========  ============================================================
scalar      `IntegerAttr` or `FloatAttr`; its kind is its dtype's code
string      `StringAttr` if ASCII, else `BytesAttr`
type        one of the 23 element types
func        `FuncAttr`
shape       `ShapeAttr`
dense       `tf_type.TensorAttr` of bool, int, float or complex
symbol ref  `SymbolRefAttr`
array       `ArrayAttr` of one kind of scalar or of types; `EmptyArrayAttr`
aggregate   any other `ArrayAttr`; `AggregateAttr`
==========  ============================================================
"""

from collections.abc import Sequence

from xdsl.dialects.builtin import (
    ArrayAttr,
    BytesAttr,
    FloatAttr,
    IntegerAttr,
    StringAttr,
    SymbolRefAttr,
)
from xdsl.ir import Attribute

from tfir.dialects.proto.dtypes import DType
from tfir.dialects.proto.errors import InvalidArgumentError
from tfir.dialects.tf_type import TensorAttr
from tfir.dialects.tfrt import dtypes
from tfir.dialects.tfrt.types import AggregateAttr, EmptyArrayAttr, FuncAttr, ShapeAttr

I1, I32, I64, F32, STRING = (
    dtypes.BY_DTYPE[dtype].code
    for dtype in (DType.bool, DType.int32, DType.int64, DType.float32, DType.string)
)
TYPE, FUNC, SHAPE, DENSE, SYMBOL_REF, AGGREGATE = range(25, 31)
ARRAY = 128
"""An array's kind is this plus the kind of its elements."""

DENSE_ELEMENTS = frozenset(code for code in dtypes.BY_CODE if code < STRING)
SCALARS = frozenset(code for code in DENSE_ELEMENTS if not dtypes.BY_CODE[code].dtype.is_complex)
ARRAY_ELEMENTS = SCALARS | {TYPE}

_NUMBERS = (IntegerAttr, FloatAttr)
_BY_CLASS: dict[type[Attribute], int] = {
    StringAttr: STRING,
    BytesAttr: STRING,
    FuncAttr: FUNC,
    ShapeAttr: SHAPE,
    SymbolRefAttr: SYMBOL_REF,
    AggregateAttr: AGGREGATE,
}
_NAMES = {
    TYPE: "type",
    FUNC: "func",
    SHAPE: "shape",
    DENSE: "dense",
    SYMBOL_REF: "symbol ref",
    AGGREGATE: "aggregate",
    STRING: "string",
}


def kind_of(attribute: Attribute) -> int:
    """Raises `InvalidArgumentError` if BEF has no kind for it. It looks at one level of a list."""
    if isinstance(attribute, ArrayAttr):
        return _list_kind(attribute.data)
    if (kind := _BY_CLASS.get(type(attribute)) or _element_kind(attribute)) is not None:
        return kind
    if isinstance(attribute, EmptyArrayAttr):
        if not attribute.element.data:
            return ARRAY + TYPE
        if (row := dtypes.of_type(attribute.element.data[0])) and row.code in SCALARS:
            return ARRAY + row.code
    if isinstance(attribute, TensorAttr):
        if (row := dtypes.BY_DTYPE.get(attribute.data.dtype)) and row.code in DENSE_ELEMENTS:
            return DENSE
        raise InvalidArgumentError(f"BEF has no dense attributes of {attribute.data.dtype}")
    raise InvalidArgumentError(f"BEF has no kind of attribute for {str(attribute)[:80]}")


def _element_kind(attribute: Attribute) -> int | None:
    """The kind of a scalar or a type: what an array can hold."""
    if isinstance(attribute, _NUMBERS):
        row = dtypes.of_type(attribute.type)
        return row.code if row else None
    if type(attribute) in _BY_CLASS or isinstance(attribute, ArrayAttr | TensorAttr):
        return None
    return TYPE if dtypes.of_type(attribute) else None


def _list_kind(items: Sequence[Attribute]) -> int:
    if not items:
        return ARRAY + I32
    first = _element_kind(items[0])
    if first is not None and all(_element_kind(item) == first for item in items):
        return ARRAY + first
    return AGGREGATE


def is_list(attribute: Attribute) -> bool:
    return isinstance(attribute, ArrayAttr | AggregateAttr | EmptyArrayAttr)


def elements(attribute: Attribute) -> Sequence[Attribute]:
    """What an array or an aggregate holds."""
    if isinstance(attribute, AggregateAttr):
        return attribute.elements.data
    return attribute.data if isinstance(attribute, ArrayAttr) else ()


def make_list(kind: int, items: Sequence[Attribute]) -> Attribute:
    """The array or aggregate of exactly this kind, as a plain `[...]` wherever that says it."""
    plain = ArrayAttr(items)
    if kind == AGGREGATE:
        return plain if _list_kind(items) == kind else AggregateAttr(plain)
    if items or kind == ARRAY + I32:
        return plain
    row = dtypes.BY_CODE.get(kind - ARRAY)
    return EmptyArrayAttr(ArrayAttr([row.type] if row else []))


def describe(kind: int) -> str:
    """`i32`, `shape` or `array of f64`, for messages."""
    if kind > ARRAY:
        return f"array of {describe(kind - ARRAY)}"
    return _NAMES.get(kind) or str(dtypes.BY_CODE[kind].type)
