"""Parsing ops and modules. Every op is given its place in the text."""

import re
from collections.abc import Sequence

from xdsl import context, parser
from xdsl.dialects.builtin import ArrayAttr, LocationAttr, ModuleOp, StringAttr
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue
from xdsl.parser import ForwardDeclaredValue, UnresolvedOperand
from xdsl.utils.exceptions import DiagnosticException, ParseError
from xdsl.utils.lexer import Span
from xdsl.utils.mlir_lexer import MLIRTokenKind as Kind

from tfir.dialects import attr_value, collector, locations
from tfir.dialects.proto.errors import InvalidArgumentError, OpError
from tfir.dialects.syntax import tfg_parser
from tfir.dialects.syntax.attribute_parser import AttributeParser
from tfir.dialects.syntax.context import Context
from tfir.dialects.syntax.lexer import SPACE
from tfir.dialects.syntax.node_lines import NodeLines
from tfir.dialects.tfg.ops import DEBUG_INFO, NodeOp, TfgOp

_LOCATION_ALIAS = re.compile(rf"{SPACE}={SPACE}loc\b")
_NO_ORIGINS = "fused[]"
"""Debug info that is there but empty, which protobuf tells from none."""
_NOT_OPS = (Kind.HASH_IDENT, Kind.EXCLAMATION_IDENT)


def parse_module(
    text: str, filename: str = "<text>", *, first_line: int = 1, ctx: context.Context | None = None
) -> ModuleOp:
    """The module in a text, not yet verified. A fault is a located `InvalidArgumentError`."""
    with collector.paused(), _Located(filename, first_line) as located:
        located.parser = Parser(ctx or Context(), text, filename, first_line=first_line)
        return located.parser.parse_module()


def parse_attribute(text: str, ctx: context.Context | None = None) -> Attribute:
    """The attribute or type that a whole text spells."""
    with _Located("<text>", 1) as located:
        located.parser = reader = Parser(ctx or Context(), text)
        attribute = reader.parse_attribute()
        reader._parse_token(Kind.EOF, "expected the end of the attribute")
        return attribute


class _Located:
    """Turns whatever a faulty text makes xDSL raise into one error that says where."""

    def __init__(self, filename: str, first_line: int) -> None:
        self._filename, self._first_line = filename, first_line
        self.parser: Parser | None = None

    def __enter__(self) -> "_Located":
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        # xDSL's constructors refuse a value with one of Python's own exceptions.
        refusals = (DiagnosticException, ValueError, ArithmeticError, NotImplementedError, OpError)
        if isinstance(error, ParseError):
            span, message = error.span, error.msg
        elif isinstance(error, refusals) and self.parser is not None:
            span, message = self.parser._current_token.span, str(error).partition("\n")[0]
        else:
            return
        _, line, column = span.get_location()
        if message[:2].istitle():
            message = message[0].lower() + message[1:]
        if span.start >= len(span.input):
            message += "; the text ends here"
        where = f"{self._filename}:{line + self._first_line - 1}:{column}"
        raise InvalidArgumentError(message[:400]).at(where) from None


class _Values(dict[str, tuple[SSAValue, ...]]):
    """The values in scope. xDSL copies them all for each region; we take a region's back out."""

    def copy(self) -> "_Values":
        return self


class Parser(AttributeParser):
    def __init__(
        self,
        ctx: context.Context,
        text: str,
        name: str = "<text>",
        position: int = 0,
        first_line: int = 1,
    ) -> None:
        super().__init__(ctx, text, name, position)
        self.ssa_values = _Values()
        self.node_lines = NodeLines(self)
        self._file = StringAttr(name)
        self._line, self._line_start, self._counted = first_line, 0, 0
        self._first_uses: dict[str, Span[str]] = {}
        self._defined_late: dict[SSAValue, SSAValue] = {}
        self._origins: list[str] = []
        self._origins_of: dict[Operation, list[str]] = {}
        self._location_aliases: dict[str, list[str]] = {}

    @classmethod
    def parse_for(cls, other: parser.Parser, op_type: type[TfgOp]) -> Operation:
        """Parse the rest of a `tfg` op. A stock parser thus reads exact values and any op name."""
        if isinstance(other, Parser):
            return tfg_parser.parse(other, op_type)
        source = other.lexer.input
        own = cls(Context(other.ctx.allow_unregistered), source.content, source.name, other.pos)
        own.attribute_aliases = other.attribute_aliases
        own._parser_state.dialect_stack.append("tfg")
        op = tfg_parser.parse(own, op_type)
        own._finish()
        other._resume_from(own.pos)
        return op

    def location_at(self, position: int) -> LocationAttr:
        """Positions must be asked for in order, since lines are counted only once."""
        if newlines := self.text.count("\n", self._counted, position):
            self._line += newlines
            self._line_start = self.text.rfind("\n", self._counted, position) + 1
        self._counted = position
        return locations.at(self._file, self._line, position - self._line_start + 1)

    def parse_module(self, allow_implicit_module: bool = True) -> ModuleOp:
        ops, start = [], self.pos
        while self._current_token.kind is not Kind.EOF:
            if self._current_token.kind in _NOT_OPS:
                self._parse_alias_def()
            else:
                ops.append(self.expect(self.parse_optional_operation, "expected an operation"))
        self._finish()
        if len(ops) == 1 and isinstance(ops[0], ModuleOp):
            if [len(region.blocks) for region in ops[0].regions] != [1]:
                self.raise_error("a module must have one region of one block", start)
            return ops[0]
        module = ModuleOp(ops)
        module.location = locations.in_file(self._file.data)
        return module

    def _finish(self) -> None:
        self._check_all_defined()
        users = (use.operation for value in self._defined_late for use in value.uses)
        for user in dict.fromkeys(users):
            user.operands = [self._defined_late.get(value, value) for value in user.operands]
        for op, origins in self._origins_of.items():
            if (names := self._origin_names(origins)) or origins == [_NO_ORIGINS]:
                op.attributes[DEBUG_INFO] = ArrayAttr(map(attr_value.string, names))

    def parse_operation(self) -> Operation:
        location = self.location_at(self.pos)
        op = super().parse_operation()
        op.location = location
        origins, self._origins = self._origins, []
        if origins and (isinstance(op, NodeOp) or op.name.startswith(("tf.", "tf_executor."))):
            self._origins_of[op] = origins
        return op

    def _parse_block_body(self, block: Block) -> None:
        in_tfg = self._parser_state.dialect_stack[-1] == "tfg"
        while True:
            if in_tfg:
                self.node_lines.parse_into(block)
            self._origins = []
            if (op := self.parse_optional_operation()) is None:
                break
            block.add_op(op)
        if self._current_token.kind not in (Kind.R_BRACE, Kind.CARET_IDENT):
            self.raise_error("expected an operation or '}'")

    def _parse_generic_operation(self, op_type: type[Operation]) -> Operation:
        op = super()._parse_generic_operation(op_type)
        if isinstance(op, TfgOp):
            op.attributes |= op.properties
            op.attributes.pop("operandSegmentSizes", None)
            op.properties = {}
        return op

    def _get_op_by_name(self, name: str) -> type[Operation]:
        found = self.ctx.get_optional_op(name, dialect_stack=self._parser_state.dialect_stack)
        if found is None:
            self.raise_error(f"there is no op {name!r}", self._counted)
        return found

    # Values

    def parse_optional_region(
        self, arguments: Sequence[parser.Parser.Argument] | None = None
    ) -> Region | None:
        parse = super().parse_optional_region
        count = len(self.ssa_values)
        region = self.nested(lambda: parse(arguments))
        while len(self.ssa_values) > count:
            self.ssa_values.popitem()
        return region

    def parse_isolated_region(self, arguments: Sequence[parser.Parser.Argument]) -> Region:
        """A region of one block that shares no value with what is around it."""
        outer = self.ssa_values, self.forward_ssa_references, self._first_uses
        self.ssa_values, self.forward_ssa_references, self._first_uses = _Values(), {}, {}
        region = self.parse_region(arguments)
        self._check_all_defined()
        self.ssa_values, self.forward_ssa_references, self._first_uses = outer
        return region

    def _check_all_defined(self) -> None:
        for name in self.forward_ssa_references:
            self.raise_error(f"value %{name} is never defined", self._first_uses.get(name))

    def resolve_operand(self, operand: UnresolvedOperand, type: Attribute) -> SSAValue:  # type: ignore[override]
        value = super().resolve_operand(operand, type)
        if isinstance(value, ForwardDeclaredValue):
            self._first_uses.setdefault(operand.operand_name, operand.span)
        return value

    def _register_ssa_definition(self, name: str, values: Sequence[SSAValue], span: Span) -> None:
        # xDSL would set the operands of a wide op one by one, copying them all each time.
        for index, early in self.forward_ssa_references.pop(name, {}).items():
            use = self._first_uses.pop(name, span)
            if index >= len(values):
                self.raise_error(f"value %{name} has no result #{index}", use)
            if early.type != values[index].type:
                message = f"value %{name} is used as {early.type}, but is {values[index].type}"
                self.raise_error(message, use)
            self._defined_late[early] = values[index]
        super()._register_ssa_definition(name, values, span)

    # Locations. An op's place is where its text is. Of a `loc(...)`, only the names are kept, since
    # they are the nodes that it came from.

    def parse_optional_location(self) -> None:
        if self.parse_optional_keyword("loc"):
            self._origins = []
            with self.in_parens():
                self._parse_origins()

    def _parse_origins(self) -> None:
        def inner() -> None:
            self.nested(self._parse_origins)

        if alias := self._parse_optional_token(Kind.HASH_IDENT):
            self._origins.append(alias.text)
        elif (name := self.parse_optional_str_literal()) is not None:
            if self._current_token.kind is Kind.COLON:  # a line and a column, or a range of them
                while self.parse_optional_punctuation(":") or self.parse_optional_keyword("to"):
                    self.parse_optional_integer()
            else:
                self._origins.append(f"={name}")
                count = len(self._origins)
                self.parse_optional_comma_separated_list(self.Delimiter.PAREN, inner)
                del self._origins[count:]
        elif self.parse_optional_keyword("fused"):
            self.parse_optional_comma_separated_list(self.Delimiter.ANGLE, self.parse_attribute)
            if not self.parse_comma_separated_list(self.Delimiter.SQUARE, inner):
                self._origins.append(_NO_ORIGINS)
        elif self.parse_optional_keyword("callsite"):
            self.parse_list(self.Delimiter.PAREN, inner, "at")
        else:
            self.parse_keyword("unknown", " or another location")

    def _parse_alias_def(self) -> None:
        alias = self._current_token
        if match := _LOCATION_ALIAS.match(self.text, alias.span.end):
            self._resume_from(match.end() - len("loc"))
            self.parse_optional_location()
            self._location_aliases[alias.text] = self._origins
        else:
            super()._parse_alias_def()

    def _origin_names(self, origins: list[str]) -> list[str]:
        """Expand the aliases, which may be defined after their use, among `#alias` and `=name`."""
        names, seen, pending = [], set[str](), origins[::-1]
        while pending and len(seen) < 256:
            origin = pending.pop()
            if origin.startswith("="):
                names.append(origin[1:])
            elif origin not in seen:
                seen.add(origin)
                pending += self._location_aliases.get(origin, [])[::-1]
        return names
