"""The `corert` dialect: TensorFlow ops run by an op handler, on tensor handles."""

from collections.abc import Sequence
from typing import ClassVar

from xdsl.dialects.builtin import StringAttr, SymbolRefAttr, i32
from xdsl.irdl import (
    attr_def,
    irdl_op_definition,
    operand_def,
    result_def,
    var_operand_def,
    var_result_def,
)

from tfir.dialects.tfrt import attr_lowering, constants, types
from tfir.dialects.tfrt.base import Call, KernelOp, OpenDialect, define, symbol
from tfir.dialects.tfrt.carrier import OpCarrierOp
from tfir.dialects.tfrt.control_flow import SIGNATURE, verify_loop
from tfir.dialects.tfrt.core import SUFFIXES
from tfir.dialects.tfrt.types import CHAIN, DEVICE, OP_HANDLER, TENSOR_HANDLE, TENSOR_TYPE


class AnyExecuteOp(OpCarrierOp):
    """Runs a TensorFlow op with the attributes that it carries."""

    PATH: ClassVar[attr_lowering.Path] = attr_lowering.CORERT

    inputs = var_operand_def(TENSOR_HANDLE)
    outputs = var_result_def(TENSOR_HANDLE)


@irdl_op_definition
class ExecuteOp(AnyExecuteOp):
    name = "corert.executeop"
    handler = operand_def(OP_HANDLER)


@irdl_op_definition
class ExecuteSeqOp(AnyExecuteOp):
    name = "corert.executeop.seq"
    handler = operand_def(OP_HANDLER)
    chain = operand_def(CHAIN)
    out_chain = result_def(CHAIN)


@irdl_op_definition
class GetOpHandlerOp(KernelOp):
    name = "corert.get_op_handler"
    chain = operand_def(CHAIN)
    op_handler_name = attr_def(StringAttr)
    handler = result_def(OP_HANDLER)
    assembly_format = "$chain $op_handler_name attr-dict"


@irdl_op_definition
class RegisterOpHandlerOp(KernelOp):
    name = "corert.register_op_handler"
    handler = operand_def(OP_HANDLER)
    op_handler_name = attr_def(StringAttr)
    out_chain = result_def(CHAIN)
    assembly_format = "$handler $op_handler_name attr-dict"


@irdl_op_definition
class GetDstTensorTypeOp(KernelOp):
    name = "corert.get_dst_tensor_type"
    input = operand_def(TENSOR_HANDLE)
    device = operand_def(DEVICE)
    tensor_type = result_def(TENSOR_TYPE)
    assembly_format = "$input `,` $device attr-dict"


@irdl_op_definition
class TransferOp(KernelOp):
    """Copies a tensor to a device."""

    name = "corert.transfer"
    input = operand_def(TENSOR_HANDLE)
    device = operand_def(DEVICE)
    tensor_type = operand_def(TENSOR_TYPE)
    output = result_def(TENSOR_HANDLE)
    assembly_format = "$input `,` $device `,` $tensor_type attr-dict"


@irdl_op_definition
class ToInt32Op(KernelOp):
    """The value of an int32 scalar."""

    name = "corert.tensorhandle_to_int32"
    input = operand_def(TENSOR_HANDLE)
    output = result_def(i32)
    assembly_format = "$input attr-dict"


_CHAINED_CALL = f"`(` $chain (`,` $inputs^)? `)` attr-dict {SIGNATURE}"


@irdl_op_definition
class CondOp(KernelOp):
    """Calls one of two functions, by whether a tensor is true."""

    name = "corert.cond"
    condition = operand_def(TENSOR_HANDLE)
    a_true_fn = attr_def(SymbolRefAttr)
    b_false_fn = attr_def(SymbolRefAttr)
    chain = operand_def(CHAIN)
    inputs = var_operand_def()
    out_chain = result_def(CHAIN)
    outputs = var_result_def()
    assembly_format = f"$condition $a_true_fn $b_false_fn {_CHAINED_CALL}"

    def calls(self) -> Sequence[Call]:
        branches = (self.a_true_fn, self.b_false_fn)
        return [Call(symbol(branch), self.operands[1:], self.results) for branch in branches]


@irdl_op_definition
class WhileOp(KernelOp):
    """Calls the second function for as long as the first returns a true tensor."""

    name = "corert.while"
    a_cond_fn = attr_def(SymbolRefAttr)
    b_body_fn = attr_def(SymbolRefAttr)
    chain = operand_def(CHAIN)
    inputs = var_operand_def()
    out_chain = result_def(CHAIN)
    outputs = var_result_def()
    assembly_format = f"$a_cond_fn $b_body_fn {_CHAINED_CALL}"

    def calls(self) -> Sequence[Call]:
        return [
            Call(symbol(self.a_cond_fn), self.operands, None),
            Call(symbol(self.b_body_fn), self.operands, self.results),
        ]

    def verify_(self) -> None:
        verify_loop(self.inputs, self.outputs)


_CONSTANTS: dict[str, type[KernelOp]] = {
    "const_dense_tensor": constants.ConstDenseTensorOp,
    "const_string_tensor": constants.ConstStringTensorOp,
    **{f"create_dense_tensor.{suffix}": constants.CreateDenseTensorOp for suffix in SUFFIXES},
}

CoreRT = OpenDialect(
    "corert",
    [
        ExecuteOp,
        ExecuteSeqOp,
        GetOpHandlerOp,
        RegisterOpHandlerOp,
        GetDstTensorTypeOp,
        TransferOp,
        ToInt32Op,
        CondOp,
        WhileOp,
        *(
            define(base, f"corert.{name}", output=result_def(TENSOR_HANDLE))
            for name, base in _CONSTANTS.items()
        ),
    ],
    types.definitions("corert"),
)
