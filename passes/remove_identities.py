from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from tfir.dialects import tfg
from tfir.dialects.tfg.verify import is_reference
from tfir.passes.rewriting.edges import is_used
from tfir.passes.rewriting.scope import Scope, scopes

_IDENTITIES = (
    "DebugGradientIdentity",
    "GuaranteeConst",
    "Identity",
    "IdentityN",
    "PreventGradient",
    "StopGradient",
)


@dataclass(frozen=True)
class RemoveIdentities(ModulePass):
    """Bypass Identity, IdentityN, StopGradient and their like.

    Their control edges move to their neighbours. One stays if it is fed, reads a TF1 variable, is
    the pivot of a TF1 branch, or has control edges that would multiply. One that is a declared
    fetch gives its name to the node that it reads, if that is free to take it.
    """

    name = "remove-identities"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for scope in scopes(op, *_IDENTITIES):
            for node in scope.sweep(_IDENTITIES):
                if any(map(is_reference, node.inputs)):
                    continue
                if node in scope.pinned:
                    _hand_name_back(scope, node)
                elif is_used(node):
                    _bypass(scope, node)


def _bypass(scope: Scope, node: tfg.NodeOp) -> None:
    inputs, controls = node.inputs, node.control_inputs
    # An IdentityN gives no output before it has every input.
    if len(inputs) > 1 and (controls or any(map(scope.is_anchored, inputs))):
        return
    token = None
    if node.control.first_use:
        source = scope.plain_source(inputs[0]) if len(inputs) == 1 else None
        if source is None:
            return
        token = source.control
    if controls and not scope.push_controls(node):
        return
    scope.forward(node, inputs, token)


def _hand_name_back(scope: Scope, node: tfg.NodeOp) -> None:
    source = scope.plain_source(node.inputs[0]) if len(node.operands) == 1 else None
    if source is None or not scope.fetches or source in scope.pinned:
        return
    # A node with effects may own a resource that goes by its name.
    if len(source.outputs) == 1 and not scope.effects(source):
        source.node_name = node.node_name
        scope.pinned.remove(node)
        scope.pinned.add(source)
        scope.forward(node, source.outputs, source.control)
