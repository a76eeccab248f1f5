"""The `tf` and `tf_executor` dialects, which `tf.mlir.experimental` prints.

They are only parsed: `passes.tf` turns them into `tfg` as soon as they are read.
"""

from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING, ClassVar, Self

from xdsl.dialects.builtin import FunctionType, IntegerAttr, TensorType, i1, i32
from xdsl.ir import (
    Attribute,
    Block,
    Dialect,
    Operation,
    ParametrizedAttribute,
    Region,
    TypeAttribute,
)
from xdsl.irdl import irdl_attr_definition, traits_def

from tfir.dialects import attr_value
from tfir.dialects.tfg.signature import MAX_PORTS

if TYPE_CHECKING:
    from xdsl.parser import Parser, UnresolvedOperand


@irdl_attr_definition
class ControlType(ParametrizedAttribute, TypeAttribute):
    name = "tf_executor.control"


@irdl_attr_definition
class TokenType(ParametrizedAttribute, TypeAttribute):
    """Ties the two halves of a NextIteration together."""

    name = "tf_executor.token"


CONTROL, TOKEN = ControlType(), TokenType()
_INDEX, _PREDICATE = TensorType(i32, ()), TensorType(i1, ())


class ImportedOp(Operation):
    """An op of either dialect. Those of `tf` are all written in the generic form."""

    traits = traits_def()
    mnemonic: ClassVar[str]


class _ExecutorOp(ImportedOp):
    @classmethod
    def parse(cls, parser: "Parser") -> Self:
        if cls.mnemonic in ("graph", "island"):
            return cls._parse_container(parser)
        start = parser.pos
        operands, attributes = [], {}
        if cls.mnemonic == "NextIteration.Sink":
            with parser.in_square_brackets():
                operands.append(parser.parse_unresolved_operand())
        operands += _operand_list(parser)
        if cls.mnemonic == "Enter":
            attributes = _parse_frame(parser)
        count = 0
        if cls.mnemonic == "_SwitchN":
            parser.parse_keyword("of")
            if (count := parser.parse_integer(False, False)) > MAX_PORTS:
                parser.raise_error(f"a node may have at most {MAX_PORTS} outputs", start)
            operands += _controls(parser)
        attributes |= parser.parse_optional_attr_dict()
        types: list[Attribute] = []
        if parser.parse_optional_punctuation(":"):
            types = parser.parse_comma_separated_list(parser.Delimiter.NONE, parser.parse_type)
        elif cls.mnemonic not in ("fetch", "yield", "ControlTrigger"):
            parser.raise_error("expected ':' and a type")
        inputs, outputs = _signature(cls.mnemonic, types, count)
        padded = [*inputs, *[CONTROL] * (len(operands) - len(inputs))]
        return cls.create(
            operands=parser.resolve_operands(operands, padded, start),
            result_types=outputs,
            attributes=attributes | parser.parse_optional_attr_dict(),
        )

    @classmethod
    def _parse_container(cls, parser: "Parser") -> Self:
        """A graph or an island. Its results are the data that its last op hands out."""
        start = parser.pos
        controls = _controls(parser)
        if parser.parse_optional_keyword("wraps"):
            inner = parser.parse_operation()
            region = Region(Block([inner, _CLASSES["yield"].create(operands=inner.results)]))
        else:
            region = parser.parse_region()
        last = region.blocks[0].last_op if region.blocks else None
        ends = last is not None and last.name in ("tf_executor.fetch", "tf_executor.yield")
        data = [t for t in last.operand_types if t != CONTROL] if last and ends else []
        return cls.create(
            operands=parser.resolve_operands(controls, [CONTROL] * len(controls), start),
            result_types=[*data, CONTROL] if cls.mnemonic == "island" else data,
            attributes=parser.parse_optional_attr_dict(),
            regions=[region],
        )


def _operand_list(parser: "Parser") -> list["UnresolvedOperand"]:
    first, rest = parser.parse_optional_unresolved_operand, parser.parse_unresolved_operand
    return parser.parse_optional_undelimited_comma_separated_list(first, rest) or []


def _controls(parser: "Parser") -> list["UnresolvedOperand"]:
    parens = parser.Delimiter.PAREN
    return parser.parse_optional_comma_separated_list(parens, parser.parse_unresolved_operand) or []


def _parse_frame(parser: "Parser") -> dict[str, Attribute]:
    parser.parse_keyword("frame")
    attributes: dict[str, Attribute] = {"frame_name": attr_value.string(parser.parse_str_literal())}
    if parser.parse_optional_keyword("parallel_iterations"):
        attributes["parallel_iterations"] = IntegerAttr(parser.parse_integer(), 64)
    if parser.parse_optional_keyword("constant"):
        attributes["is_constant"] = attr_value.from_python(True)
    return attributes


def _signature(
    mnemonic: str, types: list[Attribute], count: int
) -> tuple[Sequence[Attribute], Sequence[Attribute]]:
    """The data inputs and all the results. In the short form, one type stands for the data's."""
    if mnemonic in ("fetch", "yield"):
        return types, []
    if mnemonic == "ControlTrigger":
        return [], [CONTROL]
    if isinstance(data := types[0], FunctionType):
        return data.inputs.data, data.outputs.data
    return {
        "Switch": ([data, _PREDICATE], [data, data, CONTROL]),
        "_SwitchN": ([data, _INDEX], [*[data] * count, CONTROL]),
        "Merge": ([data, data], [data, _INDEX, CONTROL]),
        "NextIteration.Source": ([], [data, TOKEN, CONTROL]),
        "NextIteration.Sink": ([TOKEN, data], []),
    }.get(mnemonic, ([data], [data, CONTROL]))


def _op_class(base: type[ImportedOp], name: str) -> type[Operation]:
    return type(base.__name__, (base,), {"name": name, "mnemonic": name.partition(".")[2]})


_CLASSES = {
    mnemonic: _op_class(_ExecutorOp, f"tf_executor.{mnemonic}")
    for mnemonic in (
        *("graph", "island", "fetch", "yield", "Switch", "_SwitchN", "Merge", "Enter", "Exit"),
        *("LoopCond", "ControlTrigger", "NextIteration.Source", "NextIteration.Sink"),
    )
}


class _Tf(Dialect):
    @staticmethod
    @cache
    def undeclared_op(name: str) -> type[Operation]:
        return _op_class(ImportedOp, name)


TF = _Tf("tf")
TFExecutor = Dialect("tf_executor", [*_CLASSES.values()], [ControlType, TokenType])
