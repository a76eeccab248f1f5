from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from tfir.dialects import tfg
from tfir.dialects.tfg import signature


@dataclass(frozen=True)
class AddDefaultAttrs(ModulePass):
    """Write out each attribute that a node leaves to its op's default."""

    name = "add-default-attrs"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for node in tfg.nodes(op):
            declared = signature.find(node.op_type)
            for name, default in declared.defaults.items() if declared else ():
                node.attributes.setdefault(name, default)
