from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from tfir.passes.rewriting.scope import scopes
from tfir.passes.rewriting.simplifications import RULES
from tfir.passes.shapes.analysis import Analysis


@dataclass(frozen=True)
class Simplify(ModulePass):
    """Remove arithmetic and reshaping that does nothing, and merge some pairs of nodes into one.

    No rewrite changes a NaN, an infinity, the sign of a zero or an error. So `x * 0`, `x - x` and,
    for floats, `x + 0` stay, as does whatever cannot be shown to have valid shapes.
    """

    name = "simplify"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for scope in scopes(op, *RULES):
            facts = Analysis(scope.fed)
            for node in scope.sweep(RULES):
                # `variable * 1` is a way to take a snapshot of a TF1 variable.
                if not any(map(scope.aliases_variable, node.inputs)):
                    any(rewrite(scope, facts, node) for rewrite in RULES[node.op_type])
