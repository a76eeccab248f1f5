from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from tfir.dialects import tfg
from tfir.dialects.tfg.ops import ASSIGNED_DEVICE, DEVICE
from tfir.passes.rewriting.colocations import COLOCATION


@dataclass(frozen=True)
class StripDevices(ModulePass):
    """Remove every node's device and colocation, so that the graph loads on any machine."""

    name = "strip-devices"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for node in tfg.nodes(op):
            for name in (DEVICE, ASSIGNED_DEVICE, COLOCATION):
                node.attributes.pop(name, None)
