"""The `tf_type` dialect: TensorFlow's types, and the attributes that MLIR has no builtin for."""

from functools import cache, lru_cache
from typing import NamedTuple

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
from xdsl.irdl import irdl_attr_definition
from xdsl.parser import AttrParser
from xdsl.printer import Printer

from tfir.dialects.proto.dtypes import DType
from tfir.dialects.proto.shapes import Shape
from tfir.dialects.proto.tensors import TensorValue


def _plain_type(mnemonic: str) -> Attribute:
    bases = (ParametrizedAttribute, TypeAttribute)
    definition: type[ParametrizedAttribute] = type(mnemonic, bases, {"name": f"tf_type.{mnemonic}"})
    return irdl_attr_definition(definition)()


@irdl_attr_definition
class ResourceType(ParametrizedAttribute, TypeAttribute):
    name = "tf_type.resource"
    subtypes: ArrayAttr[Attribute]


@irdl_attr_definition
class VariantType(ParametrizedAttribute, TypeAttribute):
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


def element_type(dtype: DType) -> Attribute:
    return _ELEMENT_TYPES[dtype]


@lru_cache(maxsize=4096)
def tensor_type(dtype: DType | None, shape: Shape = None) -> Attribute:
    """The type of a value, interned."""
    if dtype is None:
        return OPAQUE_TENSOR
    if shape is None:
        return UnrankedTensorType(element_type(dtype))
    return TensorType(element_type(dtype), [DYNAMIC_INDEX if n is None else n for n in shape])


def dtype_of(type: Attribute) -> DType | None:
    """The dtype of an element type or a tensor type; None if it has none."""
    if isinstance(type, TensorType | UnrankedTensorType):
        type = type.element_type
    if isinstance(type, ResourceType | VariantType):
        return DType.resource if isinstance(type, ResourceType) else DType.variant
    return _interned_dtypes().get(id(type)) or _DTYPES.get(type)


@cache
def _interned_dtypes() -> dict[int, DType]:
    """Hashing an xDSL attribute is slow, and nearly every element type is one of ours."""
    return {id(element): dtype for element, dtype in _DTYPES.items()}


def shape_of(type: Attribute) -> Shape:
    if not isinstance(type, TensorType):
        return None
    return tuple(None if n == DYNAMIC_INDEX else n for n in type.get_shape())


@irdl_attr_definition
class ShapeAttr(Data[Shape]):
    name = "tf_type.shape"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> Shape:
        raise NotImplementedError

    def print_parameter(self, printer: Printer) -> None:
        dims = ["*"] if self.data is None else ["?" if n is None else str(n) for n in self.data]
        printer.print_string(f"<{'x'.join(dims)}>")


@irdl_attr_definition
class TensorAttr(Data[TensorValue], BuiltinAttribute):
    """A constant tensor, exact for every value. It is written `dense<...> : tensor<...>`."""

    name = "tf_type.dense"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> TensorValue:
        raise NotImplementedError

    def print_parameter(self, printer: Printer) -> None:
        raise NotImplementedError

    def print_builtin(self, printer: Printer) -> None:
        raise NotImplementedError


@irdl_attr_definition
class FuncAttr(ParametrizedAttribute):
    """A function, with the attributes that instantiate it."""

    name = "tf_type.func"
    symbol: StringAttr
    attrs: DictionaryAttr


@irdl_attr_definition
class PlaceholderAttr(ParametrizedAttribute):
    """Stands for an attribute of the enclosing generic function."""

    name = "tf_type.placeholder"
    attr_name: StringAttr


class Version(NamedTuple):
    producer: int = 0
    min_consumer: int = 0
    bad_consumers: tuple[int, ...] = ()


@irdl_attr_definition
class VersionAttr(Data[Version]):
    name = "tf_type.version"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> Version:
        raise NotImplementedError

    def print_parameter(self, printer: Printer) -> None:
        raise NotImplementedError


TFType = Dialect(
    "tf_type",
    [],
    [
        ShapeAttr,
        FuncAttr,
        PlaceholderAttr,
        VersionAttr,
        *(type(t) for t in (CONTROL, OPAQUE_TENSOR, *_DTYPES) if t.name.startswith("tf_type.")),
    ],
)
