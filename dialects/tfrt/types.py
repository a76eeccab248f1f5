"""The types of the TFRT dialects, and the attributes that BEF has and MLIR lacks."""

from collections.abc import Sequence

from xdsl.dialects.builtin import ArrayAttr, StringAttr
from xdsl.ir import Attribute, Data, ParametrizedAttribute, TypeAttribute
from xdsl.irdl import irdl_attr_definition
from xdsl.parser import AttrParser
from xdsl.printer import Printer

from tfir.dialects import tf_type
from tfir.dialects.proto.shapes import Shape

PLAIN_TYPES: dict[str, Attribute] = {}
"""Every type of the dialects, by name."""


def _plain_type(name: str) -> Attribute:
    bases = (ParametrizedAttribute, TypeAttribute)
    definition: type[ParametrizedAttribute] = type(name, bases, {"name": name})
    PLAIN_TYPES[name] = irdl_attr_definition(definition)()
    return PLAIN_TYPES[name]


CHAIN = _plain_type("tfrt.chain")
"""Carries no data: it orders side effects."""
DEVICE = _plain_type("tfrt.device")
TENSOR_TYPE = _plain_type("tfrt.tensor_type")
OP_HANDLER = _plain_type("corert.ophandler")
TENSOR_HANDLE = _plain_type("corert.tensorhandle")
TF_TENSOR = _plain_type("tfrt_fallback.tf_tensor")
TF_ALLOCATOR = _plain_type("tfrt_fallback.tf_allocator")

ELEMENT_TYPES = {
    name: _plain_type(f"corert.{name}")
    for name in ("string", "resource", "variant", "quint8", "quint16", "qint8", "qint16", "qint32")
}
"""The dtypes that MLIR has no builtin type for."""

_TOKENS = frozenset(map(type, (CHAIN, DEVICE, TENSOR_TYPE, OP_HANDLER, TF_ALLOCATOR)))


def is_token(value_type: Attribute) -> bool:
    """Whether values of the type can change when and where an op runs, but never its result."""
    return type(value_type) in _TOKENS


@irdl_attr_definition
class ShapeAttr(Data[Shape]):
    """`#corert.shape<2x?x3>`, spelled like `#tf_type.shape`."""

    name = "corert.shape"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> Shape:
        return tf_type.ShapeAttr.parse_parameter(parser)

    def print_parameter(self, printer: Printer) -> None:
        tf_type.ShapeAttr(self.data).print_parameter(printer)


@irdl_attr_definition
class FuncAttr(ParametrizedAttribute):
    """`#corert.func<"name">`: the name of a function, as a kind apart from strings."""

    name = "corert.func"
    symbol: StringAttr


@irdl_attr_definition
class EmptyArrayAttr(ParametrizedAttribute):
    """`#corert.empty_array<f32>`, or `<>` for an array of types. A bare `[]` is of i32."""

    name = "corert.empty_array"
    element: ArrayAttr[Attribute]
    """The element type, or nothing."""

    @classmethod
    def parse_parameters(cls, parser: AttrParser) -> Sequence[Attribute]:
        with parser.in_angle_brackets():
            element = parser.parse_optional_type()
        return [ArrayAttr([] if element is None else [element])]

    def print_parameters(self, printer: Printer) -> None:
        with printer.in_angle_brackets():
            printer.print_list(self.element, printer.print_attribute)


@irdl_attr_definition
class AggregateAttr(ParametrizedAttribute):
    """`#corert.aggregate<[1, 2]>`: an aggregate of elements that `[...]` would make an array."""

    name = "corert.aggregate"
    elements: ArrayAttr[Attribute]


def definitions(dialect: str) -> list[type[Attribute]]:
    """The types and attributes that one dialect registers."""
    classes = [type(each) for each in PLAIN_TYPES.values()]
    classes += [ShapeAttr, FuncAttr, EmptyArrayAttr, AggregateAttr]
    return [each for each in classes if each.name.startswith(f"{dialect}.")]
