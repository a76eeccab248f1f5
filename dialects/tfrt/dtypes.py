"""The 23 dtypes that TFRT and TensorFlow share, and the maps between their names for them."""

import enum
from collections.abc import Mapping
from typing import NamedTuple, TypeVar

from xdsl.dialects.builtin import IntegerType, Signedness, i32, i64
from xdsl.ir import Attribute

from tfir.dialects import tf_type
from tfir.dialects.proto.dtypes import DType
from tfir.dialects.proto.errors import InvalidArgumentError
from tfir.dialects.tfrt.types import ELEMENT_TYPES

K = TypeVar("K")

# In the order of their BEF codes, which start at 1: TensorFlow's dtype, and the `OpAttrs` tag.
_TABLE = (
    (DType.uint8, "UI8"),
    (DType.uint16, "UI16"),
    (DType.uint32, "UI32"),
    (DType.uint64, "UI64"),
    (DType.bool, "BOOL"),
    (DType.int8, "I8"),
    (DType.int16, "I16"),
    (DType.int32, "I32"),
    (DType.int64, "I64"),
    (DType.float32, "F32"),
    (DType.float64, "F64"),
    (DType.complex64, "COMPLEX64"),
    (DType.complex128, "COMPLEX128"),
    (DType.float16, "F16"),
    (DType.bfloat16, "BF16"),
    (DType.string, "CHAR"),
    (DType.resource, "UNSUPPORTED_RESOURCE"),
    (DType.variant, "UNSUPPORTED_VARIANT"),
    (DType.quint8, "UNSUPPORTED_QUI8"),
    (DType.quint16, "UNSUPPORTED_QUI16"),
    (DType.qint8, "UNSUPPORTED_QI8"),
    (DType.qint16, "UNSUPPORTED_QI16"),
    (DType.qint32, "UNSUPPORTED_QI32"),
)

OpAttrType = enum.Enum(  # type: ignore[misc]  # the members come from the table
    "OpAttrType",
    [*(tag for _, tag in _TABLE), "DTYPE", "AGGREGATE", "DENSE", "SHAPE", "FUNC", "I1"],
)
"""The tag of an entry in TFRT's `OpAttrs` table. The last six stand for no dtype."""


class Row(NamedTuple):
    dtype: DType
    code: int
    """TFRT's own `DType`, as BEF stores it."""
    op_attr_type: OpAttrType
    type: Attribute


ROWS = tuple(
    Row(dtype, code, OpAttrType[tag], ELEMENT_TYPES.get(dtype.name) or tf_type.element_type(dtype))
    for code, (dtype, tag) in enumerate(_TABLE, start=1)
)
BY_CODE = {row.code: row for row in ROWS}
BY_DTYPE = {row.dtype: row for row in ROWS}
_BY_DATA_TYPE = {row.dtype.value: row for row in ROWS}
_BY_OP_ATTR_TYPE = {row.op_attr_type: row for row in ROWS}
# Hashing an xDSL attribute is slow, and nearly every type is one of these very objects.
_BY_IDENTITY = {id(row.type): row for row in ROWS} | {
    id(i32): BY_DTYPE[DType.int32],
    id(i64): BY_DTYPE[DType.int64],
}
_BY_TYPE = {row.type: row for row in ROWS} | {
    IntegerType(n, Signedness.SIGNED): BY_DTYPE[DType[f"int{n}"]] for n in (8, 16, 32, 64)
}


def of_type(element_type: Attribute) -> Row | None:
    """The row of an MLIR type, if it has one. `si32` and its like count as `i32`."""
    return _BY_IDENTITY.get(id(element_type)) or _BY_TYPE.get(element_type)


def of_dtype(dtype: DType) -> Row:
    return _find(BY_DTYPE, dtype, "dtype")


def bef_to_data_type(code: int) -> DType:
    return _find(BY_CODE, code, "BEF dtype").dtype


def data_type_to_bef(data_type: DType | int) -> int:
    return _of_data_type(data_type).code


def op_attr_type_to_data_type(tag: OpAttrType) -> DType:
    return _find(_BY_OP_ATTR_TYPE, tag, "tag").dtype


def data_type_to_op_attr_type(data_type: DType | int) -> OpAttrType:
    return _of_data_type(data_type).op_attr_type


def _of_data_type(data_type: DType | int) -> Row:
    if isinstance(data_type, DType):
        return of_dtype(data_type)
    return _find(_BY_DATA_TYPE, data_type, "DataType")


def _find(rows: Mapping[K, Row], key: K, what: str) -> Row:
    if key not in rows:
        raise InvalidArgumentError(f"{what} {key} is not one that TFRT and TensorFlow share")
    return rows[key]
