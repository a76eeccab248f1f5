"""The pass `lower-bef-attrs`."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import DictionaryAttr, ModuleOp
from xdsl.passes import ModulePass

from tfir.dialects.tfrt import fallback
from tfir.dialects.tfrt.carrier import AttrCarrierOp


@dataclass(frozen=True)
class LowerBefAttrs(ModulePass):
    """Turn the BEF-style attributes of TFRT ops into the AttrValue form.

    Both dictionaries of a corert.executeop, createop or batch_function become one, `attr_values`.
    A fallback executeop is left alone, since it runs with the attributes of its createop.
    """

    name = "lower-bef-attrs"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        lowered = {
            each: each.lowered_attrs()
            for each in op.walk()
            if isinstance(each, AttrCarrierOp) and not isinstance(each, fallback.AnyExecuteOp)
        }
        for carrier, values in lowered.items():
            carrier.clear_pairs()
            if values:
                carrier.attr_values = DictionaryAttr(values)
