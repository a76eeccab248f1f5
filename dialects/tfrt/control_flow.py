"""The calls, conditionals and loops of the `tfrt` dialect."""

from collections.abc import Sequence
from typing import Self

from xdsl.dialects.builtin import I64, ArrayAttr, IntegerAttr, SymbolRefAttr, i1, i32
from xdsl.ir import Attribute, Block, Region, SSAValue
from xdsl.irdl import (
    attr_def,
    irdl_op_definition,
    operand_def,
    region_def,
    traits_def,
    var_operand_def,
    var_result_def,
)
from xdsl.parser import Parser, UnresolvedOperand
from xdsl.printer import Printer
from xdsl.traits import IsTerminator
from xdsl.utils.exceptions import VerifyException

from tfir.dialects.tfrt.base import Call, KernelOp, symbol

SIGNATURE = "`:` `(` type($inputs) `)` `->` `(` type($outputs) `)`"
"""How most ops that call a function end."""


@irdl_op_definition
class ReturnOp(KernelOp):
    """Ends a function or a region."""

    name = "tfrt.return"
    inputs = var_operand_def()
    traits = traits_def(IsTerminator())
    assembly_format = "attr-dict ($inputs^ `:` type($inputs))?"


@irdl_op_definition
class CallOp(KernelOp):
    name = "tfrt.call"
    callee = attr_def(SymbolRefAttr)
    inputs = var_operand_def()
    outputs = var_result_def()
    assembly_format = "$callee `(` $inputs `)` attr-dict `:` functional-type($inputs, $outputs)"

    def calls(self) -> Sequence[Call]:
        return [Call(symbol(self.callee), self.inputs, self.outputs)]


@irdl_op_definition
class OnceOp(KernelOp):
    """Calls a function the first time that any `once` names it, then repeats those results."""

    name = "tfrt.once"
    function = attr_def(SymbolRefAttr)
    inputs = var_operand_def()
    outputs = var_result_def()
    assembly_format = f"$function `(` $inputs `)` attr-dict {SIGNATURE}"

    def calls(self) -> Sequence[Call]:
        return [Call(symbol(self.function), self.inputs, self.outputs)]


@irdl_op_definition
class CondOp(KernelOp):
    """Calls one of two functions. Their names sort in this order, which is all that BEF keeps."""

    name = "tfrt.cond"
    condition = operand_def(i1)
    a_true_fn = attr_def(SymbolRefAttr)
    b_false_fn = attr_def(SymbolRefAttr)
    inputs = var_operand_def()
    outputs = var_result_def()
    assembly_format = f"$condition $a_true_fn $b_false_fn `(` $inputs `)` attr-dict {SIGNATURE}"

    def calls(self) -> Sequence[Call]:
        branches = (self.a_true_fn, self.b_false_fn)
        return [Call(symbol(branch), self.inputs, self.outputs) for branch in branches]


@irdl_op_definition
class CaseOp(KernelOp):
    """Calls the branch with the given index, or the last if there is no such branch."""

    name = "tfrt.case"
    index = operand_def(i32)
    branches = attr_def(ArrayAttr[SymbolRefAttr])
    inputs = var_operand_def()
    outputs = var_result_def()
    assembly_format = f"$index $branches `(` $inputs `)` attr-dict {SIGNATURE}"

    def calls(self) -> Sequence[Call]:
        inputs, outputs = self.inputs, self.outputs
        return [Call(symbol(branch), inputs, outputs) for branch in self.branches]

    def verify_(self) -> None:
        if not self.branches.data:
            raise VerifyException("there must be at least one branch")


@irdl_op_definition
class WhileOp(KernelOp):
    """While the condition holds, calls a body that returns new values and a new condition."""

    name = "tfrt.while"
    condition = operand_def(i1)
    body_fn = attr_def(SymbolRefAttr)
    parallel_iterations = attr_def(IntegerAttr[I64])
    inputs = var_operand_def()
    outputs = var_result_def()
    assembly_format = (
        "$condition $body_fn `(` $inputs `)` attr-dict "
        f"`parallel_iterations` `(` $parallel_iterations `)` {SIGNATURE}"
    )

    def calls(self) -> Sequence[Call]:
        return [Call(symbol(self.body_fn), self.inputs, [*self.outputs, self.condition])]

    def verify_(self) -> None:
        verify_loop(self.inputs, self.outputs)


@irdl_op_definition
class IfOp(KernelOp):
    """Runs one of two regions, which see the inputs under their own names and nothing else."""

    name = "tfrt.if"
    condition = operand_def(i1)
    inputs = var_operand_def()
    outputs = var_result_def()
    then_region = region_def("single_block")
    else_region = region_def("single_block")

    def calls(self) -> Sequence[Call]:
        return [Call(region, self.inputs, self.outputs) for region in self.regions]

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        start = parser.pos
        names, attributes = _parse_head(parser)
        parser.parse_punctuation(":")
        signature = parser.parse_function_type()
        inputs, outputs = signature.inputs.data, signature.outputs.data
        operands = parser.resolve_operands(names, [i1, *inputs], parser.pos)
        regions = [_parse_region(parser, names[1:], inputs)]
        if parser.parse_optional_keyword("else"):
            regions.append(_parse_region(parser, names[1:], inputs))
        elif outputs:
            parser.raise_error("expected 'else', since the 'tfrt.if' has results", start)
        else:
            regions.append(Region(Block([ReturnOp.create()], arg_types=inputs)))
        return cls.create(
            operands=operands, result_types=outputs, attributes=attributes, regions=regions
        )

    def print(self, printer: Printer) -> None:
        names = _print_head(printer, self)
        printer.print_string(" : ")
        printer.print_function_type(self.operand_types[1:], self.result_types)
        _print_region(printer, self.then_region, names)
        if self.results or not isinstance(self.else_region.block.first_op, ReturnOp):
            printer.print_string(" else")
            _print_region(printer, self.else_region, names)


@irdl_op_definition
class RepeatOp(KernelOp):
    """Runs a region a number of times, each time on the values that it last returned."""

    name = "tfrt.repeat.i32"
    count = operand_def(i32)
    inputs = var_operand_def()
    outputs = var_result_def()
    body = region_def("single_block")

    def calls(self) -> Sequence[Call]:
        return [Call(self.body, self.inputs, self.outputs)]

    def verify_(self) -> None:
        verify_loop(self.inputs, self.outputs)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        names, attributes = _parse_head(parser)
        inputs: Sequence[Attribute] = ()
        if parser.parse_optional_punctuation(":"):
            inputs = parser.parse_comma_separated_list(parser.Delimiter.NONE, parser.parse_type)
        return cls.create(
            operands=parser.resolve_operands(names, [i32, *inputs], parser.pos),
            result_types=inputs,
            attributes=attributes,
            regions=[_parse_region(parser, names[1:], inputs)],
        )

    def print(self, printer: Printer) -> None:
        names = _print_head(printer, self)
        if self.results:
            printer.print_string(" : ")
            printer.print_list(self.result_types, printer.print_attribute)
        _print_region(printer, self.body, names)


def verify_loop(inputs: Sequence[SSAValue], outputs: Sequence[SSAValue]) -> None:
    if [value.type for value in inputs] != [value.type for value in outputs]:
        raise VerifyException("a loop's results must have the types of its inputs")


def _parse_head(parser: Parser) -> tuple[list[UnresolvedOperand], dict[str, Attribute]]:
    delimiter = parser.Delimiter.NONE
    names = parser.parse_comma_separated_list(delimiter, parser.parse_unresolved_operand)
    has_attributes = parser.parse_optional_keyword("attributes")
    return names, parser.parse_optional_attr_dict() if has_attributes else {}


def _print_head(printer: Printer, op: KernelOp) -> list[str]:
    """Print the operands and attributes. Returns the names under which the inputs were printed."""
    names: list[str] = []
    printer.print_string(" ")
    printer.print_list(op.operands, lambda value: names.append(printer.print_ssa_value(value)))
    printer.print_op_attributes(op.attributes, print_keyword=True)
    return names[1:]


# A region's arguments borrow the names of the op's inputs. Where they cannot, because one value is
# passed twice or is called `%pair#1`, the region declares its own in a block header.


def _parse_region(
    parser: Parser, inputs: Sequence[UnresolvedOperand], input_types: Sequence[Attribute]
) -> Region:
    has_header = _starts_with_block_header(parser)
    arguments = [Parser.Argument(n.span, t) for n, t in zip(inputs, input_types, strict=True)]
    outer, parser.ssa_values = parser.ssa_values, {}
    region = parser.parse_region(None if has_header else arguments)
    parser.ssa_values = outer
    return region


def _starts_with_block_header(parser: Parser) -> bool:
    start = parser.pos
    parser.parse_punctuation("{")
    found = parser._current_token.text.startswith("^")
    parser._resume_from(start)
    return found


def _print_region(printer: Printer, region: Region, names: Sequence[str]) -> None:
    arguments = region.block.args
    borrows = len({name for name in names if "#" not in name}) == len(names) == len(arguments)
    if borrows:
        printer._ssa_values.update(zip(arguments, names, strict=True))
    printer.print_string(" ")
    printer.print_region(region, print_entry_block_args=not borrows)


OPS = (ReturnOp, CallOp, OnceOp, CondOp, CaseOp, WhileOp, IfOp, RepeatOp)
