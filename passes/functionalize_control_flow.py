from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from tfir.dialects import tfg
from tfir.dialects.tfg.names import NamePool
from tfir.dialects.tfg.order import sort_block
from tfir.passes.control_flow.conditionals import convert_conditionals
from tfir.passes.control_flow.loops import convert_loops
from tfir.passes.control_flow.outline import Outliner
from tfir.passes.rewriting.scope import scopes


@dataclass(frozen=True)
class FunctionalizeControlFlow(ModulePass):
    """Turn TF1 conditionals into If, and TF1 loops into While.

    Each Merge and Exit that gave a result becomes an Identity of the same name. A region stays as
    it is if it is not built as `tf.cond` and `tf.while_loop` build them, uses references or custom
    ops, is fed or fetched inside, or has an effect or input that only some of its fetches need.
    """

    name = "functionalize-control-flow"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        library = tfg.functions(op)
        names = NamePool(library)
        for scope in scopes(op, "Merge", library=library):
            outliner = Outliner(scope, library, names)
            convert_loops(outliner)
            convert_conditionals(outliner)
            sort_block(scope.body.block)
            op.body.block.add_ops(outliner.functions)
