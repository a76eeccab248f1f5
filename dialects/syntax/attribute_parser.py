"""Parsing attributes and types: exactly, to shared instances, and within limits."""

import re
from collections.abc import Callable
from typing import TypeVar

from xdsl import parser
from xdsl.context import Context
from xdsl.dialects import builtin
from xdsl.dialects.builtin import (
    AnyFloat,
    BytesAttr,
    DenseArrayBase,
    FloatAttr,
    IndexType,
    IntegerType,
    TensorType,
)
from xdsl.ir import Attribute, TypeAttribute
from xdsl.parser import ParserState
from xdsl.utils.lexer import Input
from xdsl.utils.mlir_lexer import MLIRTokenKind as Kind

from tfir.dialects import attr_value, tf_type
from tfir.dialects.proto.errors import OpError
from tfir.dialects.syntax import tensors
from tfir.dialects.syntax.lexer import SPACE, STRING, Lexer, unquote
from tfir.dialects.tf_type import OpaqueTensor, OpaqueTensorAttr, ShapeAttr, TensorAttr

T = TypeVar("T")

MAX_NESTING = 48
"""How deep attributes, types and regions may nest, all counted together."""
MAX_ALIAS_GROWTH = 1 << 22
"""How many characters aliases may add to a text, beyond a hundred times its length."""
MAX_INTEGER_BITS = 1024
MAX_BUILTIN_SPLAT = 4096
"""xDSL spells out a splat of a type that TensorFlow lacks, such as `index`. Ours stay short."""

# Text that is surely one whole type or attribute, so that it can be looked up without parsing it.
_TENSOR_TYPE = re.compile(r"tensor<[\w?*]++>")
_FLAT_ATTRIBUTE = re.compile(r"(?:[\w.+-]++(?: : \w++)?|#tf_type\.shape<[\w?*]*+>)(?=[,}\]])")
_DENSE = re.compile(rf'dense{SPACE}<{SPACE}((?:[^">/]++|"[^"\\]*+"|{STRING}|//[^\n]*+)*+)>')
_FLOAT_ARRAY = re.compile(r"array<\s*(f16|bf16|f32|f64)\s*:([^>]*+)>")
_TENSOR_PROTO = re.compile(rf"#tf_type<\s*tensor_proto\s*:\s*({STRING})\s*>")


class AttributeParser(parser.Parser):
    def __init__(self, ctx: Context, text: str, name: str = "<text>", position: int = 0) -> None:
        super().__init__(ctx, "", name)
        lexer = Lexer(Input(text, name))
        lexer.pos = position
        self._parser_state = ParserState(lexer)
        self.text = text
        self._known: dict[str, Attribute] = {}
        self._depth = self._deepest = self._growth = 0
        self._alias_sizes: dict[str, tuple[int, int]] = {}

    @classmethod
    def lent_to(cls, other: parser.Parser, parse: Callable[[parser.Parser], T]) -> T:
        """Run `parse` on a parser, which for that long reads attributes as this class does."""
        if isinstance(other, cls) or "parse_optional_attribute" in vars(other):
            return parse(other)

        def parse_optional_attribute() -> Attribute | None:
            source = other.lexer.input
            own = cls(other.ctx, source.content, source.name, other.pos)
            own.attribute_aliases = other.attribute_aliases
            attribute = own.parse_optional_attribute()
            other._resume_from(own.pos)
            return attribute

        vars(other)["parse_optional_attribute"] = parse_optional_attribute
        try:
            return parse(other)
        finally:
            del vars(other)["parse_optional_attribute"]

    def nested(self, parse: Callable[[], T]) -> T:
        self._reach(1)
        self._depth += 1
        try:
            return parse()
        finally:
            self._depth -= 1

    def _reach(self, levels: int) -> None:
        self._deepest = max(self._deepest, self._depth + levels)
        if self._deepest > MAX_NESTING:
            self.raise_error(f"the nesting is deeper than the limit of {MAX_NESTING}")

    def _remembered(
        self, pattern: re.Pattern[str], parse: Callable[[], Attribute | None]
    ) -> Attribute | None:
        """Parse a text once. Equal attributes are then one object, which nodes are checked by."""
        match = pattern.match(self.text, self.pos)
        if match is None:
            return self.nested(parse)
        if (attribute := self._known.get(match[0])) is not None:
            self._resume_from(match.end())
        elif (attribute := self.nested(parse)) is not None and self.pos >= match.end():
            self._known[match[0]] = attribute
        return attribute

    def parse_optional_type(self) -> TypeAttribute | None:
        type = self._remembered(_TENSOR_TYPE, self._parse_type)
        assert type is None or isinstance(type, TypeAttribute)
        return type

    def _parse_type(self) -> Attribute | None:
        if self.parse_optional_characters("!tf_type.resource_handle"):
            return tf_type.ResourceType.new(tf_type.ResourceType.parse_parameters(self))
        type = super().parse_optional_type()
        if type is not None and not isinstance(type, TypeAttribute):
            self.raise_error("expected a type, got an attribute")
        return type if type is None else tf_type.interned(type)

    def _parse_optional_integer_or_float_type(self) -> TypeAttribute | None:
        start = self.pos
        type = super()._parse_optional_integer_or_float_type()
        if isinstance(type, IntegerType) and type.bitwidth > MAX_INTEGER_BITS:
            self.raise_error(f"an integer type may have at most {MAX_INTEGER_BITS} bits", start)
        return type

    def parse_shape_dimension(self, allow_dynamic: bool = True) -> int:
        if (size := super().parse_shape_dimension(allow_dynamic)) >= 1 << 63:
            self.raise_error("a dimension does not fit in 64 bits")
        return size

    def parse_optional_attribute(self) -> Attribute | None:
        if self._current_token.kind is Kind.STRING_LIT:
            return self.parse_string_attribute()
        return self._remembered(_FLAT_ATTRIBUTE, self._parse_attribute)

    def parse_string_attribute(self) -> Attribute:
        literal = self._parse_token(Kind.STRING_LIT, "expected a string").text
        if literal not in self._known:
            self._known[literal] = attr_value.string(unquote(literal))
        return self._known[literal]

    def _parse_attribute(self) -> Attribute | None:
        start = self.pos
        try:
            if (tensor := self._parse_optional_tensor()) is not None:
                return tensor
        except OpError as error:
            self.raise_error(error.message, start)
        attribute = super().parse_optional_attribute()
        if isinstance(attribute, FloatAttr) and attribute.type.bitwidth > 64:
            self.raise_error("a float may have at most 64 bits", start)
        if isinstance(attribute, ShapeAttr) and (written := self._shape_spelling(start)):
            return attribute.spelled(written)
        return attribute

    def _shape_spelling(self, start: int) -> str | None:
        match = re.compile(r"#tf_type\.shape(<[\w?]*+-[\w?-]*+>)").match(self.text, start)
        return match and match[1]

    def _parse_optional_tensor(self) -> Attribute | None:
        start = self.pos
        if match := _DENSE.match(self.text, start):
            return self._parse_dense(match)
        if match := _TENSOR_PROTO.match(self.text, start):
            type = self._parse_type_after(match.end())
            return tensors.read_proto(tensors.read_hex(match[1]), type).spelled(
                f"{match[0]} : {type}"
            )
        if match := _FLOAT_ARRAY.match(self.text, start):  # xDSL cannot read its own infinities
            element: AnyFloat = getattr(builtin, match[1])
            dtype, count = tf_type.dtype_of(element), match[2].count(",") + 1
            assert dtype is not None
            values = tensors.read_dense(f"[{match[2]}]", dtype, (count,)).array()
            self._resume_from(match.end())
            return DenseArrayBase(element, BytesAttr(values.tobytes()))
        if self.text.startswith(tensors.ELIDED, start):
            type = self._parse_type_after(start + len(tensors.ELIDED))
            return OpaqueTensorAttr(OpaqueTensor(type, None))
        if self.parse_optional_keyword_in(("dense", "dense_resource", "sparse")):
            self.raise_error("expected a tensor, written dense<...> : tensor<...>", start)
        return None

    def _parse_type_after(self, position: int) -> Attribute:
        self._resume_from(position)
        self.parse_punctuation(":", " and the tensor's type")
        return self.parse_type()

    def _parse_dense(self, match: re.Match[str]) -> Attribute:
        type = self._parse_type_after(match.end())
        if not isinstance(type, TensorType) or not type.has_static_shape():
            self.raise_error(f"a constant needs a fully known shape, got {type}", match.start())
        dtype = tf_type.dtype_of(type)
        if dtype is None and isinstance(type.element_type, IntegerType | IndexType):
            if type.element_count() > max(MAX_BUILTIN_SPLAT, len(match[1])):
                cause = f"a splat of {type.element_type} may have {MAX_BUILTIN_SPLAT} elements"
                self.raise_error(cause, match.start())
            self._resume_from(match.start() + len("dense"))
            return self._parse_builtin_dense_attr()
        if dtype is None or (dtype.is_object and dtype.name != "string"):
            self.raise_error(f"{type.element_type} is not a dtype of constants", match.start())
        return TensorAttr(tensors.read_dense(match[1], dtype, type.get_shape()))

    def parse_optional_str_literal(self) -> str | None:
        data = self.parse_optional_bytes_literal()
        return None if data is None else data.decode("utf-8", "surrogateescape")

    def parse_optional_bytes_literal(self) -> bytes | None:
        token = self._parse_optional_token(Kind.STRING_LIT)
        return None if token is None else unquote(token.text)

    def _parse_alias_def(self) -> None:
        name, start, growth = self._current_token.text, self.pos, self._growth
        self._deepest = 0
        super()._parse_alias_def()  # type: ignore[no-untyped-call]
        self._alias_sizes[name] = self.pos - start + self._growth - growth, self._deepest

    def _parse_extended_type_or_attribute(  # type: ignore[override]
        self, attr_or_dialect_name: str, is_type: bool
    ) -> Attribute:
        """Aliases of aliases could make a short text stand for an enormous one."""
        length, depth = self._alias_sizes.get("#!"[is_type] + attr_or_dialect_name, (0, 0))
        self._reach(depth)
        self._growth += length
        if self._growth > MAX_ALIAS_GROWTH + 100 * len(self.text):
            self.raise_error("the aliases expand past the limit")
        parse: Callable[..., Attribute] = super()._parse_extended_type_or_attribute
        return parse(attr_or_dialect_name, is_type)
