from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from tfir.passes.fold_branches import FoldBranches
from tfir.passes.fold_constants import FoldConstants
from tfir.passes.fold_padding import FoldPadding
from tfir.passes.fold_scales import FoldScales
from tfir.passes.functionalize_control_flow import FunctionalizeControlFlow
from tfir.passes.inline_functions import InlineFunctions
from tfir.passes.instantiate_functions import InstantiateFunctions
from tfir.passes.merge_duplicates import MergeDuplicates
from tfir.passes.prune import Prune
from tfir.passes.remove_control_edges import RemoveControlEdges
from tfir.passes.remove_identities import RemoveIdentities
from tfir.passes.simplify import Simplify


@dataclass(frozen=True)
class Optimize(ModulePass):
    """Make a graph smaller and faster for its fetches, with standard ops only.

    Results change by rounding at most, and chiefly through `fold_scales`. A fed tensor can
    still be computed instead of fed; run `prune` first to cut the graph there.
    """

    name = "optimize"
    max_bytes: int = FoldConstants.max_bytes
    fold_scales: bool = True

    def passes(self) -> list[ModulePass]:
        """The members, in order."""
        prune, fold = Prune(cut=False), FoldConstants(self.max_bytes)
        tidy = [RemoveControlEdges(), RemoveIdentities()]
        return [
            prune,
            InstantiateFunctions(),
            FoldBranches(),
            FunctionalizeControlFlow(),
            InlineFunctions(),
            *tidy,
            fold,
            FoldBranches(),
            InlineFunctions(),
            *tidy,
            fold,
            Simplify(),
            *([FoldScales()] if self.fold_scales else []),
            FoldPadding(),
            MergeDuplicates(),
            *tidy,
            prune,
        ]

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for member in self.passes():
            member.apply(ctx, op)
