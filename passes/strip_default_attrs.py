from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from tfir.dialects import attr_value, tfg
from tfir.dialects.tfg import signature


@dataclass(frozen=True)
class StripDefaultAttrs(ModulePass):
    """Remove the attributes that have their default value, which an older TensorFlow may not know.

    Run it last: reading a GraphDef, like most passes that make a node, fills the defaults in.
    """

    name = "strip-default-attrs"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for node in tfg.nodes(op):
            declared = signature.find(node.op_type)
            for name, default in declared.defaults.items() if declared else ():
                given = node.attributes.get(name)
                if given is not None and attr_value.key(given) == attr_value.key(default):
                    del node.attributes[name]
