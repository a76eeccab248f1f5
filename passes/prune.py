from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation
from xdsl.passes import ModulePass

from tfir.dialects import tfg
from tfir.dialects.proto.op_types import BARE_PLACEHOLDERS
from tfir.dialects.tf_type import ShapeAttr, dtype_of
from tfir.dialects.tfg import signature
from tfir.dialects.tfg.verify import is_reference
from tfir.passes.rewriting import library, tables
from tfir.passes.rewriting.edges import sources, users
from tfir.passes.rewriting.scope import Scope, scopes
from tfir.passes.shapes.analysis import Analysis


@dataclass(frozen=True)
class Prune(ModulePass):
    """Keep only what leads from the feeds to the fetches.

    With `cut`, each fed tensor becomes a placeholder, so that what computed it goes too. With
    `keep_initializers`, the nodes that fill a needed lookup table stay. Functions keep their
    effects, and those that the graph cannot reach are dropped.
    """

    name = "prune"
    cut: bool = True
    keep_initializers: bool = True

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        interface, functions = tfg.Interface.of(op), tfg.functions(op)
        graph = tfg.find_graph(op)
        if graph is not None:
            scope = Scope(graph, tfg.Effects(functions), interface)
            if self.cut:
                _cut(scope, interface)
            if interface.fetches:
                self._prune_graph(scope, interface, functions)
            scope.close()
            if graph.block.first_op is not None:
                library.erase_functions(op, functions.keys() - library.reachable(op))
        reached = library.reachable(op)
        for scope in scopes(op, graph=False):
            assert isinstance(scope.body, tfg.FuncOp)
            roots = [*sources(scope.body.terminator), *filter(scope.effects, scope.nodes())]
            scope.keep_only(tfg.needed_nodes(roots))
        library.erase_abandoned(op, reached)

    def _prune_graph(
        self, scope: Scope, interface: tfg.Interface, functions: dict[str, tfg.FuncOp]
    ) -> None:
        named = tfg.named_nodes((*interface.feeds, *interface.fetches))
        roots = [node for node in scope.pinned if node.node_name in named]
        needed = tfg.needed_nodes(roots)
        if self.keep_initializers and (found := tables.initializers(scope, needed, functions)):
            needed = tfg.needed_nodes([*roots, *found, *tables.groups(scope, found)])
        scope.keep_only(needed)


def _cut(scope: Scope, interface: tfg.Interface) -> None:
    fed, fetched = (_outputs_by_node(names) for names in (interface.feeds, interface.fetches))
    cuts = [node for node in scope.nodes() if node in scope.fed and node.node_name in fed]
    cuts = [node for node in cuts if node.op_type not in BARE_PLACEHOLDERS]
    if not cuts:
        return
    facts = Analysis(declared=True)
    values = {
        node.outputs[i] for node in cuts for i in fed[node.node_name] if i < len(node.outputs)
    }
    # A node stays if a run still needs it: for another output, or for its effects.
    roots = [*(scope.pinned - scope.fed)]
    roots += [node for node in cuts if not fetched[node.node_name] <= fed[node.node_name]]
    still_run = set(tfg.needed_nodes(roots, values))
    shapes = {value: facts.of(value).shape for node in cuts for value in node.outputs}
    for node in cuts:
        outputs = node.outputs[: max(fed[node.node_name]) + 1]
        if node in still_run or not outputs or not all(dtype_of(v.type) for v in outputs):
            continue
        if any(map(is_reference, outputs)) and any(map(_takes_references, users(node))):
            continue
        if any(value.first_use for value in node.outputs[len(outputs) :]):
            outputs = node.outputs
        attrs = [{"dtype": dtype_of(v.type), "shape": ShapeAttr(shapes[v])} for v in outputs]
        if len(outputs) == 1:
            scope.become(node, "Placeholder", (), attrs[0], ())
        else:
            # Only a node with several outputs can keep a name such as `x:1`.
            parts = [
                scope.add(node, f"output_{i}", "Placeholder", (), a) for i, a in enumerate(attrs)
            ]
            scope.become(node, "IdentityN", [part.results[0] for part in parts], controls=())


def _outputs_by_node(names: Sequence[str]) -> defaultdict[str, set[int]]:
    outputs = defaultdict(set)
    for node, index in map(tfg.split_tensor_name, names):
        outputs[node].add(index or 0)
    return outputs


def _takes_references(user: Operation) -> bool:
    declared = signature.find(user.name.removeprefix("tfg."))
    return declared is not None and declared.takes_references
