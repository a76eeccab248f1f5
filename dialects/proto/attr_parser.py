"""Reading an `AttrValue` from the text that op registrations use for default values.

That is a strict subset of protobuf's text format, so protobuf's own parser would accept too much.
"""

import math
import re
from collections.abc import Callable, Iterator
from typing import Any, NoReturn

from google.protobuf.descriptor import FieldDescriptor

from tfir.dialects.proto import messages
from tfir.dialects.proto.attr_kinds import FIELDS, split_type
from tfir.dialects.proto.errors import InvalidArgumentError
from tfir.dialects.proto.messages import Message

MAX_DEPTH = 100
"""Messages must nest less deeply than this, which is also protobuf's limit."""

_TOKEN = re.compile(
    r"""(?: \s+ | \#[^\n]* )*+
    ( [\w.+-]+ | "(?: [^"\\]+ | \\. )*+" | '(?: [^'\\]+ | \\. )*+' | . | )""",
    re.VERBOSE | re.DOTALL | re.ASCII,
)
_INTEGER = re.compile(r"[+-]?(?!00)[0-9]{1,21}")
_DECIMAL = re.compile(r"[+-]?(?!00)(([0-9]+(\.[0-9]*)?|\.[0-9]+)(e[+-]?[0-9]+)?|inf|infinity|nan)")
_HEX = re.compile(r"[+-]?0x([0-9a-f]+(\.[0-9a-f]*)?|\.[0-9a-f]+)(p[+-]?[0-9]+)?")
_ESCAPE = re.compile(
    rb"\\(?:([0-7]{1,3})|[xX]([0-9a-fA-F]+)|u([0-9a-fA-F]{4})|U([0-9a-fA-F]{8})|(.))", re.DOTALL
)
_LETTER_ESCAPES = dict(zip(b"abfnrtv\\?'\"", b"\a\b\f\n\r\t\v\\?'\"", strict=True))
_BOOLS = {"true": True, "True": True, "1": True, "false": False, "False": False, "0": False}
_CLOSERS = {"{": "}", "<": ">"}


def parse(type_str: str, text: str) -> Message:
    """The value that `text` spells, as in `parse("list(int)", "[1, 2]")`."""
    value = messages.AttrValue()
    kind, is_list = (None, False) if type_str == "placeholder" else split_type(type_str)
    name = "placeholder" if kind is None else FIELDS[kind]
    reader = _Reader(text, type_str)
    if not is_list:
        reader.value(value, value.DESCRIPTOR.fields_by_name[name], 0)
    elif not (text.lstrip().startswith("[") and text.rstrip().endswith("]")):
        reader.fail("a list stands in [ and ]")
    elif text.strip()[1:-1].strip():
        reader.values(value.list, value.list.DESCRIPTOR.fields_by_name[name], 0)
    else:
        return messages.AttrValue(list={})
    reader.expect("")
    return value


class _Reader:
    """Fills messages from text, by their descriptors."""

    def __init__(self, text: str, type_str: str) -> None:
        self._type_str = type_str
        self._tokens: Iterator[re.Match[str]] = _TOKEN.finditer(text)
        self._match = next(self._tokens)

    def fail(self, cause: str) -> NoReturn:
        place = self._match.start(1)
        raise InvalidArgumentError(f"cannot read {self._type_str} at character {place}: {cause}")

    def _advance(self) -> None:
        self._match = next(self._tokens, self._match)

    def _accept(self, token: str) -> bool:
        if found := self._match[1] == token:
            self._advance()
        return found

    def _refuse(self, wanted: str) -> NoReturn:
        token = self._match[1]
        self.fail(f"expected {wanted}, got {repr(token[:40]) if token else 'the end'}")

    def expect(self, token: str) -> None:
        if not self._accept(token):
            self._refuse(repr(token) if token else "the end")

    def values(self, message: Message, field: Any, depth: int) -> None:
        """One or more values of a repeated field, in square brackets."""
        self.expect("[")
        self.value(message, field, depth)
        while self._accept(","):
            self.value(message, field, depth)
        self.expect("]")

    def value(self, message: Message, field: Any, depth: int) -> None:
        """One value, which is stored in the field or appended to it."""
        holder = getattr(message, field.name)
        if field.message_type is None:
            self._scalar(message, field)
        elif field.message_type.GetOptions().map_entry:
            entry = holder.GetEntryClass()()
            if self._message(entry, depth + 1) != {"key", "value"}:
                self.fail("a map entry needs a key and a value")
            holder[entry.key].CopyFrom(entry.value)
        else:
            self._message(holder.add() if _is_repeated(message, field) else holder, depth + 1)

    def _scalar(self, message: Message, field: Any) -> None:
        wanted, convert = _SCALARS.get(field.type, ("an integer in range", _integer))
        try:
            value = convert(self._match[1], field)
            if _is_repeated(message, field):
                getattr(message, field.name).append(value)
            else:
                setattr(message, field.name, value)
        except (ValueError, KeyError):  # Protobuf checks an integer's range.
            self._refuse(wanted)
        self._advance()

    def _message(self, message: Message, depth: int) -> set[str]:
        """Gives the names of the fields that were written."""
        closer = _CLOSERS.get(self._match[1]) or self._refuse("'{'")
        if depth >= MAX_DEPTH:
            self.fail(f"it is nested {MAX_DEPTH} deep")
        self._advance()
        message.SetInParent()
        seen: set[str] = set()
        while not self._accept(closer):
            field = message.DESCRIPTOR.fields_by_name.get(self._match[1])
            if field is None:
                self._refuse(f"a field of {message.DESCRIPTOR.name} or {closer!r}")
            is_repeated = _is_repeated(message, field)
            slot = (field.containing_oneof or field).name
            if slot in seen and not is_repeated:
                self.fail(f"{slot!r} is set twice")
            seen.add(slot)
            self._advance()
            if not self._accept(":") and field.message_type is None:
                self._refuse("':'")
            read = self.values if is_repeated and self._match[1] == "[" else self.value
            read(message, field, depth)
        return seen


def _is_repeated(message: Message, field: Any) -> bool:
    """Descriptors tell this differently from one protobuf release to the next; values do not."""
    return hasattr(getattr(message, field.name), "__delitem__")


def _integer(token: str, field: Any) -> int:
    if not _INTEGER.fullmatch(token):
        raise ValueError(token)
    return int(token)


def _float(token: str, field: Any) -> float:
    token = token.lower()
    if _DECIMAL.fullmatch(token):
        return float(token)
    if not _HEX.fullmatch(token):
        raise ValueError(token)
    try:
        return float.fromhex(token)
    except OverflowError:
        return -math.inf if token.startswith("-") else math.inf


def _enum(token: str, field: Any) -> int:
    if token in field.enum_type.values_by_name:
        number: int = field.enum_type.values_by_name[token].number
        return number
    if token.startswith("+"):
        raise ValueError(token)
    return _integer(token, field)


def _bytes(token: str, field: Any) -> bytes:
    if len(token) < 2 or token[0] not in "\"'":
        raise ValueError(token)
    return _ESCAPE.sub(_unescape, token[1:-1].encode("utf-8", "surrogateescape"))


def _unescape(match: re.Match[bytes]) -> bytes:
    octal, hexadecimal, short, long, letter = match.groups()
    if short or long:
        if (code := int(short or long, 16)) > 0x10FFFF:
            raise ValueError(code)
        return chr(code).encode()  # which refuses a surrogate
    if letter:
        return bytes([_LETTER_ESCAPES[letter[0]]])
    return bytes([int(octal, 8) if octal else int(hexadecimal, 16)])


_SCALARS: dict[int, tuple[str, Callable[[str, Any], Any]]] = {
    FieldDescriptor.TYPE_FLOAT: ("a number", _float),
    FieldDescriptor.TYPE_DOUBLE: ("a number", _float),
    FieldDescriptor.TYPE_BOOL: ("a bool", lambda token, field: _BOOLS[token]),
    FieldDescriptor.TYPE_ENUM: ("a dtype such as DT_FLOAT", _enum),
    FieldDescriptor.TYPE_BYTES: ("a quoted string", _bytes),
    FieldDescriptor.TYPE_STRING: (
        "quoted UTF-8",
        lambda token, field: _bytes(token, field).decode(),
    ),
}
