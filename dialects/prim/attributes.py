"""The type and attributes of `prim`, with their text."""

import math
from functools import lru_cache
from typing import TYPE_CHECKING

from xdsl.ir import Data, SSAValue, TypeAttribute
from xdsl.irdl import irdl_attr_definition
from xdsl.printer import Printer

from tfir.dialects.prim.kernel import Kernel, Term
from tfir.dialects.prim.layout import Layout
from tfir.dialects.proto.dtypes import DType

if TYPE_CHECKING:
    from xdsl.parser import AttrParser


@irdl_attr_definition
class ArrayType(Data[tuple[DType, tuple[int, ...]]], TypeAttribute):
    """A dense row-major array: `!prim.array<float32[2, 3]>`."""

    name = "prim.array"

    @property
    def dtype(self) -> DType:
        return self.data[0]

    @property
    def shape(self) -> tuple[int, ...]:
        return self.data[1]

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.numpy.itemsize

    @classmethod
    def parse_parameter(cls, parser: "AttrParser") -> tuple[DType, tuple[int, ...]]:
        with parser.in_angle_brackets():
            return _parse_dtype(parser), _parse_integers(parser)

    def print_parameter(self, printer: Printer) -> None:
        printer.print_string(f"<{self.dtype}{list(self.shape)}>")


@lru_cache(maxsize=1024)
def array_type(dtype: DType, shape: tuple[int, ...]) -> ArrayType:
    return ArrayType((dtype, shape))


def type_of(value: SSAValue) -> ArrayType:
    assert isinstance(value.type, ArrayType)
    return value.type


@irdl_attr_definition
class LayoutsAttr(Data[tuple[Layout, ...]]):
    """Views, each as `shape by strides + offset`: `<[2, 3] by [0, 1] + 0, ...>`."""

    name = "prim.layouts"

    @classmethod
    def parse_parameter(cls, parser: "AttrParser") -> tuple[Layout, ...]:
        def layout() -> Layout:
            shape, _, strides = (
                _parse_integers(parser),
                parser.parse_keyword("by"),
                _parse_integers(parser),
            )
            parser.parse_punctuation("+")
            return Layout(shape, strides, parser.parse_integer())

        return tuple(parser.parse_comma_separated_list(parser.Delimiter.ANGLE, layout))

    def print_parameter(self, printer: Printer) -> None:
        views = (
            f"{list(shape)} by {list(strides)} + {offset}" for shape, strides, offset in self.data
        )
        printer.print_string(f"<{', '.join(views)}>")


@irdl_attr_definition
class OffsetsAttr(Data[tuple[int, ...]]):
    name = "prim.offsets"

    @classmethod
    def parse_parameter(cls, parser: "AttrParser") -> tuple[int, ...]:
        with parser.in_angle_brackets():
            return _parse_integers(parser)

    def print_parameter(self, printer: Printer) -> None:
        printer.print_string(f"<{list(self.data)}>")


@irdl_attr_definition
class KernelAttr(Data[Kernel]):
    """`<shape over reduced, ...>`, with a line such as `t2 = add float32(t0, t1)` for each term."""

    name = "prim.kernel"

    @classmethod
    def parse_parameter(cls, parser: "AttrParser") -> Kernel:
        with parser.in_angle_brackets():
            shape, _, reduced = (
                _parse_integers(parser),
                parser.parse_keyword("over"),
                _parse_integers(parser),
            )
            names: dict[str, int] = {}
            terms: list[Term] = []
            while (name := parser.parse_optional_identifier()) is not None:
                parser.parse_punctuation("=")
                terms.append(_parse_term(parser, names))
                names[name] = len(terms) - 1
        return Kernel(shape, reduced, tuple(terms))

    def print_parameter(self, printer: Printer) -> None:
        shape, reduced, terms = self.data
        printer.print_string(f"<{list(shape)} over {list(reduced)}")
        with printer.indented():
            for index, term in enumerate(terms):
                args = ", ".join(f"t{arg}" for arg in term.args)
                printer.print_string(f"\nt{index} = {term.function} {term.dtype}({args})")
                printer.print_string(f" by {list(term.strides)}" if term.is_access else "")
                printer.print_string(f" rows {list(term.rows)}" if term.rows else "")
                printer.print_string(f' "{term.literal}"' if term.literal else "")
        printer.print_string("\n>")


def _parse_term(parser: "AttrParser", names: dict[str, int]) -> Term:
    def argument() -> int:
        name = parser.parse_identifier()
        return names[name] if name in names else parser.raise_error(f"term {name} is not defined")

    function, dtype = parser.parse_identifier(), _parse_dtype(parser)
    args = parser.parse_comma_separated_list(parser.Delimiter.PAREN, argument)
    strides = _parse_integers(parser) if parser.parse_optional_keyword("by") else ()
    rows = _parse_integers(parser) if parser.parse_optional_keyword("rows") else ()
    literal = parser.parse_optional_str_literal() or ""
    return Term(function, dtype, tuple(args), strides, rows, literal)


def _parse_dtype(parser: "AttrParser") -> DType:
    name = parser.parse_identifier()
    return DType[name] if name in DType.__members__ else parser.raise_error(f"{name} is no dtype")


def _parse_integers(parser: "AttrParser") -> tuple[int, ...]:
    return tuple(parser.parse_comma_separated_list(parser.Delimiter.SQUARE, parser.parse_integer))
