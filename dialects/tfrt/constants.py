"""The constant tensors, which `corert` and `tfrt_fallback_async` both have."""

import math

import numpy as np
from google.protobuf.message import DecodeError
from xdsl.dialects.builtin import BytesAttr, FloatAttr, IntegerAttr, StringAttr
from xdsl.ir import Attribute
from xdsl.irdl import attr_def, base

from tfir.dialects import attr_value
from tfir.dialects.proto import messages, tensors
from tfir.dialects.proto.dtypes import DType
from tfir.dialects.proto.errors import InvalidArgumentError
from tfir.dialects.proto.tensors import TensorValue
from tfir.dialects.tf_type import TensorAttr
from tfir.dialects.tfrt import attr_kinds, dtypes
from tfir.dialects.tfrt.base import KernelOp
from tfir.dialects.tfrt.core import SUFFIXES


class ConstTensorOp(KernelOp):
    def tensor(self) -> TensorValue:
        """The value. As in TFRT, one that makes no sense is an error only once it is needed."""
        raise NotImplementedError


class ConstDenseTensorOp(ConstTensorOp):
    value = attr_def(TensorAttr)
    assembly_format = "qualified($value) attr-dict"

    def tensor(self) -> TensorValue:
        return self.value.data


class ConstTensorProtoOp(ConstTensorOp):
    """A tensor of any dtype, as a binary `TensorProto`."""

    serialized_tensor_proto = attr_def(base(StringAttr) | base(BytesAttr))
    assembly_format = "$serialized_tensor_proto attr-dict"

    def tensor(self) -> TensorValue:
        try:
            proto = messages.TensorProto.FromString(string_bytes(self.serialized_tensor_proto))
        except DecodeError:
            raise InvalidArgumentError("the string is not a serialized TensorProto") from None
        return tensors.from_proto(proto)


class _ListedTensorOp(ConstTensorOp):
    """A shape, and either all the elements or one that stands for all."""

    shape = attr_def()
    value = attr_def()
    assembly_format = "attr-dict"

    def _shape(self, count: int) -> list[int]:
        listed = attr_kinds.elements(self.shape)
        dims = [n.value.data for n in listed if isinstance(n, IntegerAttr) and n.value.data >= 0]
        if not attr_kinds.is_list(self.shape) or len(dims) != len(listed):
            raise InvalidArgumentError("the shape must be a list of sizes")
        if count not in (1, math.prod(dims)):
            raise InvalidArgumentError(f"shape {dims} needs {math.prod(dims)} values, got {count}")
        return dims


class ConstStringTensorOp(_ListedTensorOp):
    def tensor(self) -> TensorValue:
        values = attr_kinds.elements(self.value)
        if not all(isinstance(value, StringAttr | BytesAttr) for value in values):
            raise InvalidArgumentError("the values must be strings")
        return tensors.make(DType.string, self._shape(len(values)), [*map(string_bytes, values)])


class CreateDenseTensorOp(_ListedTensorOp):
    """The dtype ends the op's name. A complex element is listed as two floats."""

    @classmethod
    def element(cls) -> dtypes.Row:
        row = dtypes.of_type(SUFFIXES[cls.name.rpartition(".")[2]])
        assert row is not None
        return row

    @classmethod
    def part(cls) -> dtypes.Row:
        """The dtype of the listed values."""
        dtype = cls.element().dtype
        return dtypes.of_dtype(_COMPLEX_PARTS.get(dtype, dtype))

    def tensor(self) -> TensorValue:
        row, part = self.element(), self.part()
        values = attr_kinds.elements(self.value)
        if values and attr_kinds.kind_of(self.value) != attr_kinds.ARRAY + part.code:
            raise InvalidArgumentError(f"the values must be of type {part.type}")
        if row.dtype.is_complex and len(values) % 2:
            raise InvalidArgumentError("each complex value needs a real and an imaginary part")
        numbers = [each.value.data for each in values if isinstance(each, IntegerAttr | FloatAttr)]
        array = np.array(numbers, part.dtype.numpy).view(row.dtype.numpy)
        return tensors.make(row.dtype, self._shape(array.size), array.tobytes())


_COMPLEX_PARTS = {DType.complex64: DType.float32, DType.complex128: DType.float64}


def string_bytes(attribute: Attribute) -> bytes:
    if isinstance(attribute, BytesAttr):
        return attribute.data
    return attr_value.text(attribute).encode("utf-8", "surrogateescape")
