"""The operations of `prim`."""

from collections.abc import Sequence
from typing import NamedTuple

from xdsl.dialects.builtin import I64, IntegerAttr, StringAttr
from xdsl.ir import Block, SSAValue
from xdsl.irdl import (
    IRDLOperation,
    irdl_op_definition,
    operand_def,
    opt_prop_def,
    prop_def,
    region_def,
    result_def,
    traits_def,
    var_operand_def,
    var_region_def,
    var_result_def,
)
from xdsl.traits import IsolatedFromAbove, IsTerminator, NoTerminator

from tfir.dialects.prim.attributes import ArrayType, KernelAttr, LayoutsAttr, OffsetsAttr
from tfir.dialects.prim.kernel import Kernel, Term
from tfir.dialects.prim.layout import Layout
from tfir.dialects.tf_type import TensorAttr

_READS = "`(` $inputs `)` $layouts"
_TYPED = "attr-dict `:` functional-type($inputs, results)"
_INPUT_TYPES = "attr-dict (`:` type($inputs)^)?"


class View(NamedTuple):
    value: SSAValue
    layout: Layout


class ReadingOp(IRDLOperation):
    """An op that sees each of its inputs through a layout."""

    inputs = var_operand_def(ArrayType)
    layouts = prop_def(LayoutsAttr)

    @property
    def views(self) -> list[View]:
        return [*map(View, self.operands, self.layouts.data)]


@irdl_op_definition
class FuncOp(IRDLOperation):
    """A function from its block's arguments to what it yields."""

    name = "prim.func"
    sym_name = prop_def(StringAttr)
    body = region_def("single_block")
    traits = traits_def(IsolatedFromAbove())
    assembly_format = "$sym_name attr-dict-with-keyword $body"

    @property
    def block(self) -> Block:
        return self.body.block

    @property
    def is_fused(self) -> bool:
        return any(isinstance(op, BufferOp) for op in self.block.ops)


@irdl_op_definition
class YieldOp(ReadingOp):
    name = "prim.yield"
    traits = traits_def(IsTerminator())
    assembly_format = f"{_READS} {_INPUT_TYPES}"


@irdl_op_definition
class ConstantOp(IRDLOperation):
    name = "prim.constant"
    value = prop_def(TensorAttr)
    result = result_def(ArrayType)


@irdl_op_definition
class MapOp(ReadingOp):
    """Applies a scalar function to views of the result's shape."""

    name = "prim.map"
    function = prop_def(StringAttr)
    result = result_def(ArrayType)
    assembly_format = f"$function {_READS} {_TYPED}"


@irdl_op_definition
class ReduceOp(ReadingOp):
    """Folds the dimensions that its views have beyond the result's.

    With two inputs it folds their product: this is MatMul, Einsum and every convolution.
    """

    name = "prim.reduce"
    function = prop_def(StringAttr)
    result = result_def(ArrayType)
    assembly_format = f"$function {_READS} {_TYPED}"


@irdl_op_definition
class TakeOp(ReadingOp):
    """`result[i] = table[rows[i], i]`, from `(table, rows)`. A row out of range is clamped."""

    name = "prim.take"
    result = result_def(ArrayType)
    assembly_format = f"{_READS} {_TYPED}"


@irdl_op_definition
class AssembleOp(ReadingOp):
    """Puts each input in its place. The places tile the result."""

    name = "prim.assemble"
    places = prop_def(LayoutsAttr)
    result = result_def(ArrayType)
    assembly_format = f"{_READS} `into` $places {_TYPED}"


PURE = MapOp, ReduceOp, TakeOp, AssembleOp
"""These never write over an input, so they can move, and their results can be shared."""


@irdl_op_definition
class UpdateOp(ReadingOp):
    """From `(table, item, row)`, the table with that row replaced. The row is clamped."""

    name = "prim.update"
    result = result_def(ArrayType)
    assembly_format = f"{_READS} {_TYPED}"


@irdl_op_definition
class SweepOp(ReadingOp):
    """From `(table, items, sources, rows)`, the table after a step for each `n`, in order:

        table[rows[i, n], i] = function(table[sources[i, n], i], items[i, n])

    The function `copy` takes only the item. Rows are clamped. This is every scatter and scan.
    """

    name = "prim.sweep"
    function = prop_def(StringAttr)
    result = result_def(ArrayType)
    assembly_format = f"$function {_READS} {_TYPED}"


@irdl_op_definition
class CheckOp(ReadingOp):
    """Abandons the call unless its scalar is true. The NumPy kernels then say what is wrong."""

    name = "prim.check"
    assembly_format = f"{_READS} {_INPUT_TYPES}"


@irdl_op_definition
class IfOp(ReadingOp):
    """Gives what the region chosen by its scalar yields."""

    name = "prim.if"
    outputs = var_result_def(ArrayType)
    then_region = region_def("single_block")
    else_region = region_def("single_block")
    traits = traits_def(NoTerminator())
    assembly_format = f"{_READS} $then_region `else` $else_region {_TYPED}"


@irdl_op_definition
class WhileOp(ReadingOp):
    """Runs its body while the first of the values that it carries is true."""

    name = "prim.while"
    outputs = var_result_def(ArrayType)
    body = region_def("single_block")
    assembly_format = f"{_READS} $body {_TYPED}"


@irdl_op_definition
class BufferOp(IRDLOperation):
    """Memory for kernels to write."""

    name = "prim.buffer"
    result = result_def(ArrayType)
    assembly_format = "attr-dict `:` type($result)"


class Operand(NamedTuple):
    """Where a kernel's load or store starts."""

    buffer: SSAValue
    offset: int


@irdl_op_definition
class LaunchOp(IRDLOperation):
    """Runs a kernel. It has a buffer and an offset for each load and store."""

    name = "prim.launch"
    inputs = var_operand_def(ArrayType)
    offsets = prop_def(OffsetsAttr)
    kernel = prop_def(KernelAttr)
    assembly_format = f"`(` $inputs `)` $offsets $kernel {_INPUT_TYPES}"

    @classmethod
    def of(cls, kernel: Kernel, operands: Sequence[Operand]) -> "LaunchOp":
        buffers, offsets = zip(*operands, strict=True)
        properties = {"kernel": KernelAttr(kernel), "offsets": OffsetsAttr(offsets)}
        return cls.create(operands=buffers, properties=properties)

    @property
    def accesses(self) -> list[tuple[Term, Operand]]:
        operands = map(Operand, self.operands, self.offsets.data)
        return list(zip(self.kernel.data.accesses, operands, strict=True))


@irdl_op_definition
class RepeatOp(IRDLOperation):
    """Runs its body while a buffer holds true. That is known to end within `trips`, if given."""

    name = "prim.repeat"
    flag = operand_def(ArrayType)
    trips = opt_prop_def(IntegerAttr[I64])
    body = region_def("single_block")
    traits = traits_def(NoTerminator())
    assembly_format = "$flag (`at_most` $trips^)? $body attr-dict `:` type($flag)"

    @property
    def most_trips(self) -> int | None:
        return None if self.trips is None else self.trips.value.data


@irdl_op_definition
class ForkOp(IRDLOperation):
    """Runs its regions in any order, each on one thread. Their loops must be short."""

    name = "prim.fork"
    bands = var_region_def("single_block")
    traits = traits_def(NoTerminator())
    assembly_format = "$bands attr-dict"
