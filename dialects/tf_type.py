"""The `tf_type` dialect: TensorFlow's types, and the attributes that MLIR has no builtin for."""

import re
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn, Self

from xdsl.dialects import builtin
from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    ArrayAttr,
    ComplexType,
    DictionaryAttr,
    IntegerType,
    Signedness,
    StringAttr,
    TensorType,
    UnrankedTensorType,
)
from xdsl.ir import Attribute, BuiltinAttribute, Data, Dialect, ParametrizedAttribute, TypeAttribute
from xdsl.irdl import ParamAttrDef, irdl_attr_definition

from tfir.dialects.proto import dtypes, messages, shapes, tensors
from tfir.dialects.proto.dtypes import REFERENCE_OFFSET, DType
from tfir.dialects.proto.errors import InvalidArgumentError, UnimplementedError
from tfir.dialects.proto.shapes import Shape
from tfir.dialects.proto.tensors import TensorValue

if TYPE_CHECKING:  # running a GraphDef must not pay for importing the parser
    from xdsl.parser import AttrParser
    from xdsl.printer import Printer


class _PlainType(ParametrizedAttribute, TypeAttribute):
    """A type without parameters. `irdl_attr_definition` would take a millisecond for each."""

    @classmethod
    def get_irdl_definition(cls) -> ParamAttrDef:
        return ParamAttrDef(cls.name, [])


def _plain_type(mnemonic: str) -> Attribute:
    definition: type[_PlainType] = type(mnemonic, (_PlainType,), {"name": f"tf_type.{mnemonic}"})
    return definition()


class _HandleType(ParametrizedAttribute, TypeAttribute):
    """A type that may list the types of the tensors that it holds."""

    @classmethod
    def parse_parameters(cls, parser: "AttrParser") -> Sequence[Attribute]:
        angles = parser.Delimiter.ANGLE
        subtypes = parser.parse_optional_comma_separated_list(angles, parser.parse_type)
        return [ArrayAttr(subtypes or ())]

    def print_parameters(self, printer: "Printer") -> None:
        (subtypes,) = self.parameters
        assert isinstance(subtypes, ArrayAttr)
        printer.print_paramattr_parameters(subtypes.data)


@irdl_attr_definition
class ResourceType(_HandleType):
    name = "tf_type.resource"
    subtypes: ArrayAttr[Attribute]


@irdl_attr_definition
class VariantType(_HandleType):
    name = "tf_type.variant"
    subtypes: ArrayAttr[Attribute]


CONTROL = _plain_type("control")
"""The type of the token that a control edge carries."""
OPAQUE_TENSOR = _plain_type("tensor")
"""A tensor whose dtype is not known: in a generic function, or from a custom op."""

_ELEMENT_TYPES: dict[DType, Attribute] = {
    DType.bool: builtin.i1,
    DType.float16: builtin.f16,
    DType.bfloat16: builtin.bf16,
    DType.float32: builtin.f32,
    DType.float64: builtin.f64,
    DType.float8_e5m2: builtin.f8E5M2,
    DType.float8_e4m3fn: builtin.f8E4M3FN,
    DType.float8_e4m3fnuz: builtin.f8E4M3FNUZ,
    DType.float8_e4m3b11fnuz: builtin.f8E4M3B11FNUZ,
    DType.float8_e5m2fnuz: builtin.f8E5M2FNUZ,
    DType.float4_e2m1fn: builtin.f4E2M1FN,
    DType.complex64: ComplexType(builtin.f32),
    DType.complex128: ComplexType(builtin.f64),
    DType.resource: ResourceType(ArrayAttr(())),
    DType.variant: VariantType(ArrayAttr(())),
    **{DType[f"int{n}"]: IntegerType(n) for n in (8, 16, 32, 64)},
    **{DType[f"int{n}"]: IntegerType(n, Signedness.SIGNED) for n in (2, 4)},
    **{DType[f"uint{n}"]: IntegerType(n, Signedness.UNSIGNED) for n in (2, 4, 8, 16, 32, 64)},
    **{d: _plain_type(d.name) for d in DType if d.is_quantized or d is DType.string},
}
_DTYPES = {element: dtype for dtype, element in _ELEMENT_TYPES.items()}
_NO_DTYPE = builtin.NoneType()
"""`DT_INVALID`, which attributes that no op declares may hold."""
_REFERENCE_NAMES = {DType.float16: "half", DType.float32: "f32", DType.float64: "f64"}
_REFERENTS: dict[str, DType] = {
    f"tf_type.{_REFERENCE_NAMES.get(dtype, dtype.name.replace('_', ''))}ref": dtype
    for dtype in DType
}
_BY_NAME = {**_REFERENTS, ResourceType.name: DType.resource, VariantType.name: DType.variant}
# Hashing an xDSL attribute is slow, and nearly every element type is one of ours.
_INTERNED = {id(element): dtype for element, dtype in _DTYPES.items()}
_TENSOR_TYPES = (TensorType, UnrankedTensorType)


def element_type(dtype: DType) -> Attribute:
    return _ELEMENT_TYPES[dtype]


@cache
def _reference_types() -> dict[DType, Attribute]:
    """Few graphs name one, so their classes are made on demand."""
    return {dtype: _plain_type(name.partition(".")[2]) for name, dtype in _REFERENTS.items()}


def from_number(number: int) -> Attribute:
    """The element type for a `DataType` number, which may be that of a reference."""
    if not number:
        return _NO_DTYPE
    dtype = dtypes.from_number(number)
    return _reference_types()[dtype] if number > REFERENCE_OFFSET else element_type(dtype)


def to_number(type: Attribute) -> int | None:
    """The inverse of `from_number`; None for a type without a dtype."""
    type = element_of(type)
    if (dtype := dtype_of(type)) is None:
        return 0 if type == _NO_DTYPE else None
    return dtype.value + REFERENCE_OFFSET * (type.name in _REFERENTS)


@lru_cache(maxsize=4096)
def tensor_type(dtype: DType | None, shape: Shape = None) -> Attribute:
    """The type of a value, interned."""
    return OPAQUE_TENSOR if dtype is None else tensor_of(element_type(dtype), shape)


def dtype_of(type: Attribute) -> DType | None:
    """The dtype of an element type or a tensor type, references aside; None if it has none."""
    element = element_of(type)
    return _INTERNED.get(id(element)) or _BY_NAME.get(element.name) or _DTYPES.get(element)


def element_of(type: Any) -> Attribute:
    """A tensor type's element type, and any other type itself."""
    # `isinstance` is slow for xDSL's abstract classes, and this runs for every edge.
    element: Attribute = type.element_type if type.__class__ in _TENSOR_TYPES else type
    return element


def tensor_of(element: Attribute, shape: Shape = None) -> Attribute:
    if shape is None:
        return UnrankedTensorType(element)
    return TensorType(element, [DYNAMIC_INDEX if n is None else n for n in shape])


def interned(type: Attribute) -> Attribute:
    """The one shared instance of an element type; any other type as it is."""
    return _ELEMENT_TYPES[_DTYPES[type]] if type in _DTYPES else type


def shape_of(type: Attribute) -> Shape:
    if not isinstance(type, TensorType):
        return None
    return tuple(None if n == DYNAMIC_INDEX else n for n in type.get_shape())


class _Spelled:
    """An attribute that TensorFlow spells in several ways, and that prints as it was read."""

    spelling: str | None = None

    def spelled(self, spelling: str) -> Self:
        object.__setattr__(self, "spelling", spelling)
        return self


_DIMENSIONS = r"<\s*+(\*|(?:(?:\?|-?[0-9]{1,19})(?:\s*x\s*(?:\?|-?[0-9]{1,19}))*+)?)\s*>"


@irdl_attr_definition
class ShapeAttr(Data[Shape], _Spelled):
    """`<2x?>`, `<>` or `<*>`. A negative size also means an unknown one."""

    name = "tf_type.shape"

    @classmethod
    def parse_parameter(cls, parser: "AttrParser") -> Shape:
        match = re.compile(_DIMENSIONS).match(parser.lexer.input.content, parser.pos)
        if match is None:
            parser.raise_error("expected a shape, such as <2x?>, <> or <*>")
        sizes = [size.strip() for size in match[1].split("x") if size]
        if any(size.isdigit() and int(size) >> 63 for size in sizes):
            parser.raise_error("a dimension does not fit in 64 bits")
        parser._resume_from(match.end())
        return None if sizes == ["*"] else tuple(int(n) if n.isdigit() else None for n in sizes)

    def print_parameter(self, printer: "Printer") -> None:
        dims = ["*"] if self.data is None else ["?" if n is None else str(n) for n in self.data]
        printer.print_string(self.spelling or f"<{'x'.join(dims)}>")


class _TensorLiteral(BuiltinAttribute, _Spelled):
    """Written in MLIR's own syntax, which `syntax.tensors` reads and prints."""

    # Those of `BuiltinAttribute` come first, and would find all tensors equal.
    __eq__ = Data.__eq__
    __hash__ = Data.__hash__

    @classmethod
    def parse_parameter(cls, parser: "AttrParser") -> NoReturn:
        parser.raise_error("a tensor is written dense<...> : tensor<...>")

    def print_parameter(self, printer: "Printer") -> None:
        self.print_builtin(printer)

    def print_builtin(self, printer: "Printer") -> None:
        from tfir.dialects.syntax.tensors import tensor_text

        assert isinstance(self, TensorAttr | OpaqueTensorAttr)
        printer.print_string(tensor_text(self))


@irdl_attr_definition
class TensorAttr(_TensorLiteral, Data[TensorValue]):
    """A constant tensor, exact for every value. It is written `dense<...> : tensor<...>`."""

    name = "tf_type.dense"


class OpaqueTensor(NamedTuple):
    type: Attribute
    proto: bytes | None
    """A serialized `TensorProto`; None if the elements were left out of the text."""


@irdl_attr_definition
class OpaqueTensorAttr(_TensorLiteral, Data[OpaqueTensor]):
    """A constant that cannot be computed with: a variant, a resource, or one that was elided."""

    name = "tf_type.tensor_proto"

    def refuse(self) -> NoReturn:
        if self.data.proto is None:
            raise InvalidArgumentError("the constant's value was elided; use the original model")
        raise UnimplementedError(f"constants of type {dtype_of(self.data.type)} are not supported")


def tensor_attr(proto: messages.Message) -> TensorAttr | OpaqueTensorAttr:
    """The attribute for a `TensorProto` of any dtype."""
    try:
        return TensorAttr(tensors.from_proto(proto))
    except UnimplementedError:
        type = tensor_of(from_number(proto.dtype), shapes.from_proto(proto.tensor_shape))
        return OpaqueTensorAttr(OpaqueTensor(type, proto.SerializeToString(deterministic=True)))


@irdl_attr_definition
class FuncAttr(ParametrizedAttribute):
    """A function, with the attributes that instantiate it."""

    name = "tf_type.func"
    symbol: StringAttr
    attrs: DictionaryAttr

    @classmethod
    def parse_parameters(cls, parser: "AttrParser") -> Sequence[Attribute]:
        with parser.in_angle_brackets():
            symbol = parser.parse_optional_symbol_name() or StringAttr(parser.parse_str_literal())
            parser.parse_punctuation(",")
            return [symbol, DictionaryAttr(parser.parse_optional_dictionary_attr_dict())]

    def print_parameters(self, printer: "Printer") -> None:
        with printer.in_angle_brackets():
            if self.symbol.data:
                printer.print_symbol_name(self.symbol)
            printer.print_string(", " if self.symbol.data else '"", ')
            printer.print_attribute(self.attrs)


@irdl_attr_definition
class PlaceholderAttr(ParametrizedAttribute):
    """Stands for an attribute of the enclosing generic function."""

    name = "tf_type.placeholder"
    attr_name: StringAttr

    @classmethod
    def parse_parameters(cls, parser: "AttrParser") -> Sequence[Attribute]:
        with parser.in_angle_brackets():
            return [StringAttr(parser.parse_str_literal())]


class Version(NamedTuple):
    producer: int = 0
    min_consumer: int = 0
    bad_consumers: tuple[int, ...] = ()


@irdl_attr_definition
class VersionAttr(Data[Version]):
    name = "tf_type.version"

    @classmethod
    def parse_parameter(cls, parser: "AttrParser") -> Version:
        def key(name: str) -> None:
            parser.parse_keyword(name)
            parser.parse_punctuation("=")

        def number() -> int:
            return parser._parse_typed_integer(IntegerType(32, Signedness.SIGNED))

        with parser.in_angle_brackets():
            key("producer")
            producer = number()
            parser.parse_punctuation(",")
            key("min_consumer")
            min_consumer = number()
            if not parser.parse_optional_punctuation(","):
                return Version(producer, min_consumer)
            key("bad_consumers")
            bad = parser.parse_comma_separated_list(parser.Delimiter.SQUARE, number)
            return Version(producer, min_consumer, tuple(bad))

    def print_parameter(self, printer: "Printer") -> None:
        producer, min_consumer, bad = self.data
        rest = f", bad_consumers = {list(bad)}" if bad else ""
        printer.print_string(f"<producer = {producer}, min_consumer = {min_consumer}{rest}>")


def dialect() -> Dialect:
    from tfir.dialects.full_type_attr import FullTypeAttr

    attributes = (ShapeAttr, FuncAttr, PlaceholderAttr, VersionAttr, FullTypeAttr)
    types = (CONTROL, OPAQUE_TENSOR, *_DTYPES, *_reference_types().values())
    own_types = [type(each) for each in types if each.name.startswith("tf_type.")]
    return Dialect("tf_type", [], [*attributes, *own_types])
