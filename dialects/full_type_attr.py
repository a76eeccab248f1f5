"""`#tf_type.full_type<product<tensor<int32>>>`: a full type in the IR."""

from __future__ import annotations

from typing import TYPE_CHECKING

from xdsl.ir import Data
from xdsl.irdl import irdl_attr_definition

from tfir.dialects.proto import full_type
from tfir.dialects.proto.full_type import FullType, TypeId
from tfir.dialects.proto.messages import Message

if TYPE_CHECKING:
    from xdsl.parser import AttrParser
    from xdsl.printer import Printer

MAX_DEPTH = 64
"""How deeply a full type may nest in text. Protobuf could not read back one of 100 levels."""


@irdl_attr_definition
class FullTypeAttr(Data[FullType]):
    """An id in lower case, then any arguments in `<>`, then any string or integer literal."""

    name = "tf_type.full_type"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> FullType:
        with parser.in_angle_brackets():
            return _parse(parser, 1)

    def print_parameter(self, printer: Printer) -> None:
        with printer.in_angle_brackets():
            _print(printer, self.data)


def from_proto(proto: Message) -> FullTypeAttr:
    return FullTypeAttr(full_type.from_proto(proto))


def to_proto(attribute: FullTypeAttr) -> Message:
    return full_type.to_proto(attribute.data)


def _parse(parser: AttrParser, depth: int) -> FullType:
    if depth > MAX_DEPTH:
        parser.raise_error(f"a full type may nest at most {MAX_DEPTH} deep")
    start = parser.pos
    word = parser.parse_identifier(context_msg=" as a full type id")
    type_id = TypeId.__members__.get(word.upper())
    if type_id is None:
        parser.raise_error(f"{word!r} is not a full type id", start, start + len(word))
    args = parser.parse_optional_comma_separated_list(
        parser.Delimiter.ANGLE, lambda: _parse(parser, depth + 1)
    )
    return FullType(type_id, tuple(args or ()), _parse_literal(parser))


def _parse_literal(parser: AttrParser) -> str | int | None:
    start = parser.pos
    if (number := parser.parse_optional_integer(allow_boolean=False)) is not None:
        if not -(1 << 63) <= number < 1 << 63:
            parser.raise_error("the literal does not fit in 64 bits", start)
        if parser.parse_optional_punctuation(":"):
            parser.parse_type()
        return number
    if (data := parser.parse_optional_bytes_literal()) is None:
        return parser.parse_optional_str_literal()
    try:
        return data.decode()
    except UnicodeDecodeError:
        parser.raise_error("the literal is not UTF-8", start)


def _print(printer: Printer, value: FullType) -> None:
    printer.print_string(value.id.name.lower())
    if value.args:
        with printer.in_angle_brackets():
            printer.print_list(value.args, lambda arg: _print(printer, arg))
    if isinstance(value.literal, str):
        printer.print_string(" ")
        printer.print_string_literal(value.literal)
    elif value.literal is not None:
        printer.print_string(f" {value.literal} : i64")
