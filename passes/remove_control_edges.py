from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import SSAValue
from xdsl.passes import ModulePass

from tfir.dialects import tfg
from tfir.dialects.tfg import edit
from tfir.dialects.tfg.order import in_order
from tfir.passes.rewriting.edges import is_used, needs_all, users
from tfir.passes.rewriting.scope import HANDLES, Scope, scopes

_INERT = ("Const", "Identity", "IdentityN", "NoOp", *HANDLES)
_NEARBY = 8
"""How many operands a node may have for them to be searched for an implied edge."""


@dataclass(frozen=True)
class RemoveControlEdges(ModulePass):
    """Drop the control edges that order nothing, and the NoOps that only pass edges on.

    An edge goes if its source is made of constants and arguments alone, or if the node waits for
    that source anyway, directly or through one other node. An edge from a node that has an effect
    or can fail is otherwise kept.
    """

    name = "remove-control-edges"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for scope in scopes(op):
            if any(node.control.first_use for node in scope.nodes()) or scope.body.block.args:
                _drop_edges(scope)
                for node in scope.sweep(("NoOp",)):
                    if node not in scope.pinned and is_used(node) and scope.push_controls(node):
                        for user in users(node):
                            assert isinstance(user, tfg.NodeOp)
                            scope.rewire(user, [v for v in user.operands if v is not node.control])


def _drop_edges(scope: Scope) -> None:
    inert: set[SSAValue] = set(scope.body.block.args)
    for node in in_order(scope.body.block):
        if node.parent is None:
            continue
        if controls := node.control_inputs:
            implied = _implied(scope, node)
            kept = [v for v in dict.fromkeys(controls) if v not in inert and v.owner not in implied]
            if len(kept) < len(controls):
                scope.rewire(node, [*node.inputs, *kept])
        if node.op_type in _INERT and node not in scope.fed and inert.issuperset(node.operands):
            inert.update(node.results)
    if isinstance(function := scope.body, tfg.FuncOp):
        controls_out = edit.control_results(function)
        if not inert.isdisjoint(controls_out.values()):
            scope.set_control_results({k: v for k, v in controls_out.items() if v not in inert})


def _implied(scope: Scope, node: tfg.NodeOp) -> set[object]:
    """Nodes that this one waits for even without a control edge from them."""
    if not needs_all(node):
        return set()
    found: set[object] = set(map(scope.plain_source, node.inputs))
    for value in node.operands:
        parent = scope.plain_source(value)
        if parent is not None and len(parent.operands) <= _NEARBY:
            found.update(map(scope.plain_source, parent.operands))
    return found
