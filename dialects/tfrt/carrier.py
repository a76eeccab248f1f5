"""The ops that carry a TensorFlow op and its attributes, and the syntax that they share."""

from collections.abc import Iterable, Sequence
from typing import ClassVar, Self

from xdsl.dialects.builtin import (
    ArrayAttr,
    BytesAttr,
    DictionaryAttr,
    IntegerAttr,
    StringAttr,
    UnitAttr,
)
from xdsl.ir import Attribute, SSAValue
from xdsl.irdl import attr_def, opt_attr_def
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.utils.exceptions import VerifyException

from tfir.dialects import attr_value
from tfir.dialects.proto.errors import OpError
from tfir.dialects.tfg.signature import MAX_PORTS
from tfir.dialects.tfrt import attr_kinds, attr_lowering
from tfir.dialects.tfrt.base import KernelOp, layouts, locate

NO_PAIRS: Attribute = ArrayAttr(())
NODE_NAME = "_node_name"
"""The TensorFlow attribute that names the node which an op lowers to."""

_DICTIONARIES = ("op_attrs", "op_func_attrs")


def make_pairs(pairs: Iterable[tuple[str, Attribute]]) -> Attribute:
    """A dictionary as TFRT stores it: a list of `[name, value]`, in the order given."""
    listed = [ArrayAttr((attr_value.string(name), value)) for name, value in pairs]
    return ArrayAttr(listed) if listed else NO_PAIRS


class AttrCarrierOp(KernelOp):
    """An op with TensorFlow attributes. They are BEF-style pairs, until `attr_values` holds them.

    The syntax is `(%context) clause(value)... target(%inputs) {attrs} {functions} : results`,
    where the context is the operands before the variadic ones.
    """

    PATH: ClassVar[attr_lowering.Path] = attr_lowering.FALLBACK
    TARGET: ClassVar[str] = "op_name"
    """The attribute that says what to run."""
    CLAUSES: ClassVar[tuple[tuple[str, str], ...]] = ()
    """The keyword and attribute of each clause before the target."""
    LAST_CLAUSES: ClassVar[tuple[tuple[str, str], ...]] = ()

    op_attrs = attr_def()
    attr_values = opt_attr_def(DictionaryAttr)

    def pairs(self, dictionary: str) -> list[tuple[str, Attribute]]:
        listed = map(attr_kinds.elements, attr_kinds.elements(self._dictionary(dictionary)))
        return [(attr_value.text(name), value) for name, value in listed]

    def clear_pairs(self) -> None:
        self.attributes.update(dict.fromkeys(self._dictionaries(), NO_PAIRS))

    def _dictionary(self, name: str) -> Attribute:
        return self.attributes.get(name, NO_PAIRS)

    def lowered_attrs(self) -> dict[str, Attribute]:
        """The TensorFlow attributes in the AttrValue form."""
        ordinary, functions = map(self.pairs, _DICTIONARIES)
        try:
            lowered = attr_lowering.lower(ordinary, functions, self.PATH)
        except OpError as error:
            raise locate(self, error) from None
        return lowered if self.attr_values is None else {**self.attr_values.data, **lowered}

    def verify_(self) -> None:
        for name in _DICTIONARIES:
            if not _is_pairs(self._dictionary(name)):
                raise VerifyException(f'{name} must be a list of ["name", value] pairs')

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        takes, gives = layouts(cls)
        operands = _parse_operands(parser, takes.leading) if takes.leading else []
        attributes = {name: _parse_clause(parser, keyword) for keyword, name in cls.CLAUSES}
        attributes[cls.TARGET] = parser.parse_attribute()
        operands += _parse_operands(parser, takes.rest or ())
        for name in cls._dictionaries():
            attributes[name] = _parse_pairs(parser)
        if parser.parse_optional_keyword("attr_values"):
            attributes["attr_values"] = DictionaryAttr(parser.parse_optional_attr_dict())
        attributes |= {name: _parse_clause(parser, keyword) for keyword, name in cls.LAST_CLAUSES}
        if parser.parse_optional_keyword("attributes"):
            attributes = parser.parse_optional_attr_dict() | attributes
        count = _parse_result_count(parser) if gives.rest else 0
        result_types = [each for each in gives.types(len(gives.leading) + count) if each]
        return cls.create(operands=operands, result_types=result_types, attributes=attributes)

    def print(self, printer: Printer) -> None:
        takes, gives = layouts(type(self))
        operands = tuple(self.operands)
        if takes.leading:
            _print_operands(printer, operands[: len(takes.leading)])
        self._print_clauses(printer, self.CLAUSES)
        printer.print_string(" ")
        printer.print_attribute(self.attributes[self.TARGET])
        _print_operands(printer, operands[len(takes.leading) :])
        ordinary, functions = map(self.pairs, _DICTIONARIES)
        # Without a first dictionary, the functions would read back as ordinary strings.
        if ordinary or functions:
            _print_pairs(printer, ordinary)
        if functions:
            _print_pairs(printer, functions)
        if self.attr_values is not None:
            printer.print_string(" attr_values ")
            printer.print_attr_dict(self.attr_values.data)
        self._print_clauses(printer, self.LAST_CLAUSES)
        declared = self.get_irdl_definition().attributes
        printer.print_op_attributes(
            self.attributes, reserved_attr_names=declared, print_keyword=True
        )
        if count := len(self.results) - len(gives.leading):
            printer.print_string(f" : {count}")

    @classmethod
    def _dictionaries(cls) -> list[str]:
        return [name for name in _DICTIONARIES if name in cls.get_irdl_definition().attributes]

    def _print_clauses(self, printer: Printer, clauses: Sequence[tuple[str, str]]) -> None:
        for keyword, name in clauses:
            printer.print_string(f" {keyword}(")
            if isinstance(value := self.attributes[name], IntegerAttr):
                printer.print_int(value.value.data)
            else:
                printer.print_attribute(value)
            printer.print_string(")")


class OpCarrierOp(AttrCarrierOp):
    """An op that names a TensorFlow op, as `tf.MatMul`."""

    op_name = attr_def(StringAttr)
    op_func_attrs = attr_def(default_value=NO_PAIRS)

    @property
    def op_type(self) -> str:
        return self.op_name.data.removeprefix("tf.")

    def node_name(self) -> str:
        """The name that the op asks for its node, if any."""
        lowered = {} if self.attr_values is None else self.attr_values.data
        return attr_value.text({**dict(self.pairs("op_attrs")), **lowered}.get(NODE_NAME))


def _is_pairs(attribute: Attribute) -> bool:
    return attr_kinds.is_list(attribute) and all(
        len(pair) == 2 and isinstance(pair[0], StringAttr | BytesAttr)
        for pair in map(attr_kinds.elements, attr_kinds.elements(attribute))
    )


def _parse_operands(
    parser: Parser, types: Attribute | Sequence[Attribute | None]
) -> list[SSAValue]:
    """`(%a, %b)`, of the listed types or all of one type."""
    start = parser.pos
    names = parser.parse_op_args_list()
    listed = [types] * len(names) if isinstance(types, Attribute) else [t for t in types if t]
    if len(names) != len(listed):
        parser.raise_error(f"expected {len(listed)} operands here, got {len(names)}", start)
    return [*map(parser.resolve_operand, names, listed)]


def _print_operands(printer: Printer, operands: Sequence[SSAValue]) -> None:
    printer.print_string("(")
    printer.print_list(operands, printer.print_ssa_value)
    printer.print_string(")")


def _parse_clause(parser: Parser, keyword: str) -> Attribute:
    parser.parse_keyword(keyword)
    parser.parse_punctuation("(")
    value = parser.parse_attribute()
    parser.parse_punctuation(")")
    return value


def _parse_pairs(parser: Parser) -> Attribute:
    def parse_pair() -> tuple[str, Attribute]:
        name = parser.parse_optional_identifier()
        if name is None:
            if not isinstance(quoted := parser.parse_attribute(), StringAttr | BytesAttr):
                parser.raise_error("expected the name of an attribute")
            name = attr_value.text(quoted)
        has_value = parser.parse_optional_punctuation("=")
        return name, parser.parse_attribute() if has_value else UnitAttr()

    pairs = parser.parse_optional_comma_separated_list(parser.Delimiter.BRACES, parse_pair)
    return make_pairs(pairs or ())


def _print_pairs(printer: Printer, pairs: Sequence[tuple[str, Attribute]]) -> None:
    def print_pair(pair: tuple[str, Attribute]) -> None:
        name, value = pair
        if name.isascii() and name.isidentifier():
            printer.print_string(name)
        else:
            printer.print_attribute(attr_value.string(name))
        if not isinstance(value, UnitAttr):
            printer.print_string(" = ")
            printer.print_attribute(value)

    printer.print_string(" {")
    printer.print_list(pairs, print_pair)
    printer.print_string("}")


def _parse_result_count(parser: Parser) -> int:
    if not parser.parse_optional_punctuation(":"):
        return 0
    start = parser.pos
    count = parser.parse_integer(allow_boolean=False, allow_negative=False)
    if count > MAX_PORTS:
        parser.raise_error(f"an op may have at most {MAX_PORTS} results", start)
    return count
