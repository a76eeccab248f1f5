"""What the ops of the TFRT dialects share."""

from collections.abc import Iterable, Sequence
from functools import cache, partial
from typing import Any, NamedTuple, NoReturn, TypeVar, cast

from xdsl.dialects.builtin import SymbolRefAttr
from xdsl.ir import Attribute, Dialect, Operation, Region, SSAValue
from xdsl.irdl import (
    IRDLOperation,
    OperandDef,
    ResultDef,
    VariadicDef,
    VerificationContext,
    irdl_op_definition,
    traits_def,
)

from tfir.dialects import locations
from tfir.dialects.proto.errors import InvalidArgumentError, OpError
from tfir.dialects.syntax.attribute_parser import AttributeParser

OpT = TypeVar("OpT", bound=IRDLOperation)


def locate(op: Operation, error: OpError) -> OpError:
    """Add an op's name and place to an error."""
    return error.at(locations.where(op), None, op.name)


class InvalidOpError(InvalidArgumentError):
    """An op breaks a rule of its dialect."""

    op: Operation


def invalid(op: Operation, message: str) -> OpError:
    error = InvalidOpError(message)
    error.op = op
    return locate(op, error)


class Call(NamedTuple):
    """A function or region that an op may run, and the op's values that stand for its own."""

    callee: str | Region
    arguments: Sequence[SSAValue]
    results: Sequence[SSAValue] | None
    """None if the op keeps what is returned to itself."""


class KernelOp(IRDLOperation):
    """A declared op. TFRT calls the code behind each op a kernel."""

    def calls(self) -> Sequence[Call]:
        return ()

    def emit_error(self, message: str, underlying_error: Exception) -> NoReturn:
        """xDSL would print the whole module into the error."""
        raise invalid(self, " ".join(str(underlying_error).split())) from None


class UndeclaredOp(Operation):
    """An op that only the runtime knows, by name. It has the generic form and is not checked."""

    traits = traits_def()


class OpenDialect(Dialect):
    """A dialect that admits any op name. Its ops read tensors exactly, even in stock `xdsl-opt`."""

    def __init__(
        self, name: str, operations: list[type[Operation]], types: Iterable[type[Attribute]] = ()
    ) -> None:
        super().__init__(name, operations, list(types))
        for op in operations:
            exact = partial(AttributeParser.lent_to, parse=op.parse)
            op.parse = exact  # type: ignore[method-assign]

    def undeclared_op(self, name: str) -> type[Operation]:
        return undeclared_op(name)


@cache
def undeclared_op(name: str) -> type[Operation]:
    return type("UndeclaredOp", (UndeclaredOp,), {"name": name})


def define(base: type[OpT], name: str, **fields: Any) -> type[OpT]:
    """One op of a family, which differs from the rest in its name and a few IRDL fields."""
    return irdl_op_definition(cast(type[OpT], type(name, (base,), {"name": name, **fields})))


def symbol(reference: SymbolRefAttr) -> str:
    return "::".join(part.data for part in (reference.root_reference, *reference.nested_references))


class Layout(NamedTuple):
    """The declared types of an op's operands or results. None stands for any type."""

    leading: tuple[Attribute | None, ...]
    rest: Attribute | None

    def types(self, count: int) -> list[Attribute | None]:
        return [*self.leading, *[self.rest] * (count - len(self.leading))]


@cache
def layouts(op_class: type[IRDLOperation]) -> tuple[Layout, Layout]:
    """The layout of an op's operands, and that of its results."""
    definition = op_class.get_irdl_definition()
    return _layout(definition.operands), _layout(definition.results)


def _layout(fields: Iterable[tuple[str, OperandDef | ResultDef]]) -> Layout:
    leading, rest = [], None
    for _, field in fields:
        is_fixed = field.constr.can_infer(set(), length_known=True)
        fixed = field.constr.infer(VerificationContext(), length=1)[0] if is_fixed else None
        if isinstance(field, VariadicDef):
            rest = fixed
        else:
            leading.append(fixed)
    return Layout(tuple(leading), rest)
