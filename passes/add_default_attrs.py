from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from tfir.dialects import tfg


@dataclass(frozen=True)
class AddDefaultAttrs(ModulePass):
    """Write out each attribute that a node leaves to its op's default."""

    name = "add-default-attrs"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for node in tfg.nodes(op):
            node.attributes = node.attributes_with_defaults()
