"""The pass `tfrt-remove-device-attribute`."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import DictionaryAttr, ModuleOp
from xdsl.passes import ModulePass

from tfir.dialects.tfrt import corert
from tfir.dialects.tfrt.carrier import make_pairs


@dataclass(frozen=True)
class RemoveDeviceAttribute(ModulePass):
    """Remove the attribute `device` from each corert.executeop, whose handler picks the device.

    It works before or after lower-bef-attrs. The fallback ops keep theirs.
    """

    name = "tfrt-remove-device-attribute"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for each in op.walk():
            if isinstance(each, corert.AnyExecuteOp):
                each.op_attrs = make_pairs(p for p in each.pairs("op_attrs") if p[0] != "device")
                if each.attr_values is not None:
                    kept = {k: v for k, v in each.attr_values.data.items() if k != "device"}
                    each.attr_values = DictionaryAttr(kept) if kept else None
