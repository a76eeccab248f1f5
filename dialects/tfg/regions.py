"""The region forms of `If`, `Case`, `While` and `For`, which hold their functions inline.

No GraphDef contains them. The pass `tfg-region-to-functional` turns them back into nodes.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING, ClassVar

from xdsl.dialects.builtin import ArrayAttr, DictionaryAttr
from xdsl.ir import Attribute, ParametrizedAttribute
from xdsl.irdl import irdl_attr_definition, traits_def
from xdsl.traits import IsTerminator

from tfir.dialects.tfg.ops import NodeOp, TakesControls

if TYPE_CHECKING:
    from xdsl.parser import AttrParser
    from xdsl.printer import Printer


class RegionOp(NodeOp):
    """A control-flow node whose regions may use outer values.

    A region's block takes its data arguments, and then a control token for each of them.
    """

    kind: ClassVar[str]
    """`If`, `Case`, `While` or `For`."""


def _region_class(prefix: str, kind: str) -> type[RegionOp]:
    op_type = f"{prefix}{kind}Region"
    return type(op_type, (RegionOp,), {"name": f"tfg.{op_type}", "op_type": op_type, "kind": kind})


REGION_OPS = (
    *(
        _region_class(prefix, kind)
        for kind in ("If", "Case", "While")
        for prefix in ("", "Stateless", "Stateful")
    ),
    _region_class("", "For"),
)


class YieldOp(TakesControls):
    """Ends a region with its results."""

    name = "tfg.yield"
    traits = traits_def(IsTerminator())


class ConditionOp(TakesControls):
    """Ends a loop's first region with whether to go on, and then the values for the body."""

    name = "tfg.condition"
    traits = traits_def(IsTerminator())


@irdl_attr_definition
class RegionAttrs(ParametrizedAttribute):
    """The attributes of the function that a region came from, its arguments and its results."""

    name = "tfg.region_attrs"
    attrs: DictionaryAttr
    arg_attrs: ArrayAttr[DictionaryAttr]
    res_attrs: ArrayAttr[DictionaryAttr]

    @classmethod
    def parse_parameters(cls, parser: "AttrParser") -> Sequence[Attribute]:
        with parser.in_angle_brackets():
            return [parser.parse_attribute() for _ in range(3)]

    def print_parameters(self, printer: "Printer") -> None:
        with printer.in_angle_brackets():
            printer.print_list(self.parameters, printer.print_attribute, " ")
