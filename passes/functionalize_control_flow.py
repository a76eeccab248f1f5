from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from tfir.dialects import collector, tfg
from tfir.dialects.tfg.order import sort_block
from tfir.passes.control_flow.conditionals import convert_conditionals
from tfir.passes.control_flow.loops import convert_loops
from tfir.passes.control_flow.outline import Outliner
from tfir.passes.scope import Names, Scope


@dataclass(frozen=True)
class FunctionalizeControlFlow(ModulePass):
    """Turn TF1 conditionals into If, and TF1 loops into While.

    Each Merge and Exit that gave a result becomes an Identity of the same name. A region stays as
    it is if it is not built as `tf.cond` and `tf.while_loop` build them, uses references or custom
    ops, is fed or fetched inside, or has an effect or input that only some of its fetches need.
    """

    name = "functionalize-control-flow"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        library, interface = tfg.functions(op), tfg.Interface.of(op)
        effects, names = tfg.Effects(library), Names(library)
        with collector.paused():
            for body in tfg.bodies(op):
                if not any(node.name == "tfg.Merge" for node in body.block.ops):
                    continue
                scope = Scope(body, effects, interface)
                fetches = set(interface.fetches) if isinstance(body, tfg.GraphOp) else ()
                outliner = Outliner(scope, library, names, fetches)
                convert_loops(outliner)
                convert_conditionals(outliner)
                scope.close()
                sort_block(body.block)
                op.body.block.add_ops(outliner.functions)
