"""The `tfrt_fallback_async` dialect: TensorFlow's own kernels, run on TensorFlow's own tensors."""

from collections.abc import Sequence
from typing import ClassVar

from xdsl.dialects.builtin import I64, IntegerAttr, StringAttr, SymbolRefAttr, i1, i64
from xdsl.ir import Dialect
from xdsl.irdl import (
    attr_def,
    irdl_op_definition,
    operand_def,
    opt_attr_def,
    result_def,
    var_operand_def,
    var_result_def,
)
from xdsl.utils.exceptions import VerifyException

from tfir.dialects.tfrt import attr_kinds, constants, types
from tfir.dialects.tfrt.base import Call, KernelOp, OpenDialect, define, symbol
from tfir.dialects.tfrt.carrier import AttrCarrierOp, OpCarrierOp
from tfir.dialects.tfrt.control_flow import SIGNATURE
from tfir.dialects.tfrt.types import CHAIN, TENSOR_HANDLE, TF_ALLOCATOR, TF_TENSOR

COST = "_tfrt_cost"
"""A hint for TFRT's scheduler. BEF does not keep it."""
_KEY, _DEVICE = ("key", "op_key"), ("device", "device")


@irdl_op_definition
class CreateOp(OpCarrierOp):
    """Makes a kernel from a TensorFlow op and its attributes, and files it under a key."""

    name = "tfrt_fallback_async.createop"
    CLAUSES: ClassVar[tuple[tuple[str, str], ...]] = (_KEY, _DEVICE)
    LAST_CLAUSES: ClassVar[tuple[tuple[str, str], ...]] = (("num_args", "num_args"),)

    chain = operand_def(CHAIN)
    op_key = attr_def(IntegerAttr[I64])
    device = attr_def(StringAttr)
    num_args = attr_def(IntegerAttr[I64])
    out_chain = result_def(CHAIN)


class AnyExecuteOp(OpCarrierOp):
    """Runs the kernel that is filed under its key. Its own attributes only inform the reader."""

    CLAUSES: ClassVar[tuple[tuple[str, str], ...]] = (_KEY, ("cost", COST), _DEVICE)

    op_key = attr_def(IntegerAttr[I64])
    cost = attr_def(IntegerAttr[I64], attr_name=COST, default_value=IntegerAttr(1, i64))
    device = attr_def(StringAttr)
    inputs = var_operand_def(TF_TENSOR)
    outputs = var_result_def(TF_TENSOR)


@irdl_op_definition
class ExecuteOp(AnyExecuteOp):
    name = "tfrt_fallback_async.executeop"


@irdl_op_definition
class ExecuteSeqOp(AnyExecuteOp):
    name = "tfrt_fallback_async.executeop.seq"
    chain = operand_def(CHAIN)
    out_chain = result_def(CHAIN)


@irdl_op_definition
class ExecuteAllocatorOp(AnyExecuteOp):
    name = "tfrt_fallback_async.executeop.allocator"
    allocator = operand_def(TF_ALLOCATOR)


@irdl_op_definition
class ExecuteSeqAllocatorOp(AnyExecuteOp):
    name = "tfrt_fallback_async.executeop.seq.allocator"
    chain = operand_def(CHAIN)
    allocator = operand_def(TF_ALLOCATOR)
    out_chain = result_def(CHAIN)


@irdl_op_definition
class BatchFunctionOp(AttrCarrierOp):
    """Calls a function, which TFRT may run on the inputs of several requests at once."""

    name = "tfrt_fallback_async.batch_function"
    TARGET: ClassVar[str] = "f"
    CLAUSES: ClassVar[tuple[tuple[str, str], ...]] = (_DEVICE,)

    f = attr_def(SymbolRefAttr)
    device = attr_def(StringAttr)
    inputs = var_operand_def(TF_TENSOR)
    outputs = var_result_def(TF_TENSOR)

    def calls(self) -> Sequence[Call]:
        return [Call(symbol(self.f), self.inputs, self.outputs)]


@irdl_op_definition
class PredicateOp(KernelOp):
    """A scalar is true if it is not zero or empty; any other tensor, if it has elements."""

    name = "tfrt_fallback_async.predicate"
    input = operand_def(TF_TENSOR)
    device = opt_attr_def(StringAttr)
    output = result_def(i1)
    assembly_format = "$input attr-dict"


class ConversionOp(KernelOp):
    """The same tensors, in the other dialect's type."""

    device = opt_attr_def(StringAttr)
    assembly_format = f"$inputs attr-dict {SIGNATURE}"

    def verify_(self) -> None:
        if len(self.operands) != len(self.results):
            raise VerifyException("there must be one result for each operand")


@irdl_op_definition
class FromHandleOp(ConversionOp):
    name = "tfrt_fallback_async.corert_tensorhandle_to_fallback_tensor"
    inputs = var_operand_def(TENSOR_HANDLE)
    outputs = var_result_def(TF_TENSOR)


@irdl_op_definition
class ToHandleOp(ConversionOp):
    name = "tfrt_fallback_async.fallback_tensor_to_corert_tensorhandle"
    inputs = var_operand_def(TF_TENSOR)
    outputs = var_result_def(TENSOR_HANDLE)


@irdl_op_definition
class CopyIfSmallOp(KernelOp):
    """Each result equals the operand."""

    name = "tfrt_fallback_async.copy_if_small"
    input = operand_def(TF_TENSOR)
    outputs = var_result_def(TF_TENSOR)
    assembly_format = "$input attr-dict `:` functional-type($input, $outputs)"


@irdl_op_definition
class SetResourceOp(KernelOp):
    """Stores a tensor in a numbered table that outlives the call."""

    name = "tfrt_fallback_async.set_resource"
    chain = operand_def(CHAIN)
    input = operand_def(TF_TENSOR)
    device = attr_def(StringAttr)
    index = attr_def(IntegerAttr[I64])
    out_chain = result_def(CHAIN)
    assembly_format = "$chain `,` $input attr-dict"


@irdl_op_definition
class GetResourceOp(KernelOp):
    name = "tfrt_fallback_async.get_resource"
    chain = operand_def(CHAIN)
    device = attr_def(StringAttr)
    indices = attr_def()
    out_chain = result_def(CHAIN)
    outputs = var_result_def(TF_TENSOR)
    assembly_format = "$chain attr-dict `:` functional-type(operands, results)"

    def slots(self) -> list[int]:
        listed = attr_kinds.elements(self.indices)
        return [each.value.data for each in listed if isinstance(each, IntegerAttr)]

    def verify_(self) -> None:
        if len(self.slots()) != len(self.outputs):
            raise VerifyException("there must be one integer in `indices` for each tensor result")


def _constant(base: type[KernelOp], name: str) -> type[KernelOp]:
    return define(base, f"tfrt_fallback_async.{name}", output=result_def(TF_TENSOR))


ConstDenseTensorOp = _constant(constants.ConstDenseTensorOp, "const_dense_tensor")
ConstStringTensorOp = _constant(constants.ConstStringTensorOp, "const_string_tensor")
ConstTensorProtoOp = _constant(constants.ConstTensorProtoOp, "const_tensor_proto")

Fallback = Dialect("tfrt_fallback", [], types.definitions("tfrt_fallback"))
FallbackAsync = OpenDialect(
    "tfrt_fallback_async",
    [
        CreateOp,
        ExecuteOp,
        ExecuteSeqOp,
        ExecuteAllocatorOp,
        ExecuteSeqAllocatorOp,
        BatchFunctionOp,
        PredicateOp,
        FromHandleOp,
        ToHandleOp,
        CopyIfSmallOp,
        SetResourceOp,
        GetResourceOp,
        ConstDenseTensorOp,
        ConstStringTensorOp,
        ConstTensorProtoOp,
    ],
)
