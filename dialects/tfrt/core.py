"""The `tfrt` dialect: chains, scalars and prints. Its control flow is in `control_flow`."""

from typing import ClassVar, Self

from xdsl.dialects.builtin import (
    AnyFloat,
    ComplexType,
    FloatAttr,
    IntegerAttr,
    IntegerType,
    StringAttr,
    i1,
)
from xdsl.ir import Attribute
from xdsl.irdl import (
    attr_def,
    irdl_op_definition,
    operand_def,
    result_def,
    var_operand_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.utils.exceptions import VerifyException

from tfir.dialects.tfrt import control_flow, dtypes, types
from tfir.dialects.tfrt.base import KernelOp, OpenDialect, define, layouts
from tfir.dialects.tfrt.types import CHAIN, DEVICE

SUFFIXES = {
    row.dtype.name if row.dtype.is_complex else str(row.type): row.type
    for row in dtypes.ROWS
    if not (row.dtype.is_object or row.dtype.is_quantized)
}
"""The type that each ending of an op's name stands for, as in `tfrt.add.i32`."""


@irdl_op_definition
class NewChainOp(KernelOp):
    """A chain that is ready at once."""

    name = "tfrt.new.chain"
    chain = result_def(CHAIN)
    assembly_format = "attr-dict"


@irdl_op_definition
class MergeChainsOp(KernelOp):
    """A chain that becomes ready once every input is ready. Inputs may be of any type."""

    name = "tfrt.merge.chains"
    inputs = var_operand_def()
    chain = result_def(CHAIN)
    assembly_format = "$inputs attr-dict `:` type($inputs)"


@irdl_op_definition
class GetDeviceOp(KernelOp):
    name = "tfrt.get_device"
    chain = operand_def(CHAIN)
    device_name = attr_def(StringAttr)
    device = result_def(DEVICE)
    assembly_format = "$chain attr-dict"


class ConstantOp(KernelOp):
    """A scalar: `tfrt.constant.i32 5`."""

    PARTS: ClassVar[tuple[str, ...]] = ("value",)
    """The attributes that hold the number, in the order written."""

    @classmethod
    def part_type(cls) -> Attribute:
        (result,) = layouts(cls)[1].leading
        assert result is not None
        return result.element_type if isinstance(result, ComplexType) else result

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        parts: dict[str, Attribute] = {}
        for name in cls.PARTS:
            if parts:
                parser.parse_punctuation(",")
            parts[name] = _parse_number(parser, cls.part_type())
        result_types = [each for each in layouts(cls)[1].leading if each is not None]
        attributes = parser.parse_optional_attr_dict() | parts
        return cls.create(result_types=result_types, attributes=attributes)

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        printer.print_list(self.parts(), lambda part: part.print_without_type(printer))
        printer.print_op_attributes(self.attributes, reserved_attr_names=self.PARTS)

    def parts(self) -> list[IntegerAttr | FloatAttr]:
        found = (self.attributes[name] for name in self.PARTS)
        return [part for part in found if isinstance(part, IntegerAttr | FloatAttr)]

    def verify_(self) -> None:
        if [part.type for part in self.parts()] != [self.part_type()] * len(self.PARTS):
            raise VerifyException(f"the value must be a number of type {self.part_type()}")


class ComplexConstantOp(ConstantOp):
    """`tfrt.constant.complex64 1.0, 2.0`."""

    PARTS: ClassVar[tuple[str, ...]] = ("real", "imaginary")


def _parse_number(parser: Parser, number_type: Attribute) -> Attribute:
    start = parser.pos
    is_hex = parser._current_token.text.lower().startswith("0x")
    value = parser.parse_number(allow_boolean=number_type == i1)
    try:
        if isinstance(number_type, IntegerType) and isinstance(value, int):
            return IntegerAttr(value, number_type)
        if isinstance(number_type, AnyFloat):
            if is_hex:  # the bits, which is how MLIR writes infinities and NaN
                bits = int(value).to_bytes(number_type.compile_time_size, "little")
                (value,) = number_type.unpack(bits, 1)
            return FloatAttr(float(value), number_type)
    except (OverflowError, VerifyException):
        pass
    parser.raise_error(f"{value} is not a value of type {number_type}", start)


class BinaryOp(KernelOp):
    """Arithmetic on two scalars. Integer `div` gives the quotient and the remainder, as C does."""

    assembly_format = "$lhs `,` $rhs attr-dict"


class PrintOp(KernelOp):
    """Prints a scalar to standard output, once its chain is ready."""

    out_chain = result_def(CHAIN)
    assembly_format = "$value `,` $chain attr-dict"


def _constant(suffix: str) -> type[KernelOp]:
    base = ComplexConstantOp if suffix.startswith("complex") else ConstantOp
    parts = {name: attr_def() for name in base.PARTS}
    return define(base, f"tfrt.constant.{suffix}", result=result_def(SUFFIXES[suffix]), **parts)


def _binary(operation: str, suffix: str) -> type[KernelOp]:
    number = SUFFIXES[suffix]
    results = {"result": result_def(i1 if operation == "equal" else number)}
    if operation == "div":
        results["remainder"] = result_def(number)
    name = f"tfrt.{operation}.{suffix}"
    return define(BinaryOp, name, lhs=operand_def(number), rhs=operand_def(number), **results)


def _print(suffix: str) -> type[KernelOp]:
    operands = {"value": operand_def(SUFFIXES[suffix]), "chain": operand_def(CHAIN)}
    return define(PrintOp, f"tfrt.print.{suffix}", **operands)


_BINARY = {
    "add": ("i32", "i64", "f32", "f64"),
    "mul": ("i32", "i64"),
    "equal": ("i32", "i64"),
    "div": ("i32", "i64"),
    "and": ("i1",),
}
_CONSTANTS = ("i1", "i32", "i64", "ui32", "ui64", "f16", "bf16", "f32", "f64")

TFRT = OpenDialect(
    "tfrt",
    [
        NewChainOp,
        MergeChainsOp,
        GetDeviceOp,
        *control_flow.OPS,
        *map(_constant, (*_CONSTANTS, "complex64", "complex128")),
        *(_binary(name, suffix) for name, suffixes in _BINARY.items() for suffix in suffixes),
        *map(_print, ("i1", "i32", "i64", "f32", "f64")),
    ],
    types.definitions("tfrt"),
)
