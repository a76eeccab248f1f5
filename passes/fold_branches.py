from collections.abc import Collection
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import SSAValue
from xdsl.passes import ModulePass

from tfir.dialects import attr_value, tfg
from tfir.dialects.proto.op_types import CHOICES, MERGES
from tfir.dialects.tf_type import dtype_of
from tfir.dialects.tfg.order import in_order, is_back_edge
from tfir.passes.rewriting import library
from tfir.passes.rewriting.edges import needs_all
from tfir.passes.rewriting.scope import Scope, scopes
from tfir.passes.shapes.analysis import Analysis
from tfir.runtime import planner
from tfir.runtime.kernels.control_flow import is_true

_SWITCHES = ("RefSwitch", "Switch")


@dataclass(frozen=True)
class FoldBranches(ModulePass):
    """Keep only the taken side of each If, Case and Switch whose predicate is constant.

    An If or Case becomes a call. The Switch nodes of a body stay if a side that is not taken holds
    something fed, fetched or returned.
    """

    name = "fold-branches"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        reached = library.reachable(op)
        for scope in scopes(op, *CHOICES, *_SWITCHES):
            facts = Analysis(scope.fed)
            _fold_switches(scope, facts)
            for node in scope.sweep(CHOICES):
                _fold_choice(scope, facts, node)
        library.erase_abandoned(op, reached)


def _fold_choice(scope: Scope, facts: Analysis, node: tfg.NodeOp) -> None:
    selector, *arguments = node.inputs
    value = facts.of(selector).value
    if value is None:
        return
    if node.op_type.endswith("If"):
        callee = node.attrs["then_branch" if is_true(value) else "else_branch"]
    elif value.ndim == 0:
        branches, index = node.attrs["branches"], value.item()
        callee = branches[index if 0 <= index < len(branches) else -1]
    else:
        return
    has_effects = scope.effects.of_function(callee.symbol.data)
    # A call runs all of its function's effects, while such a branch runs only those that it needs.
    if has_effects and planner.is_inlined(node) and not all(v.first_use for v in node.outputs):
        return
    scope.become(
        node,
        "StatefulPartitionedCall" if has_effects else "PartitionedCall",
        arguments,
        {"f": callee, "Tout": [dtype_of(output.type) for output in node.outputs]},
        [*node.control_inputs, *scope.anchors([selector], node)],
    )


def _fold_switches(scope: Scope, facts: Analysis) -> None:
    taken: dict[tfg.NodeOp, int] = {}
    for switch in scope.nodes(*_SWITCHES):
        value = facts.of(switch.inputs[1]).value
        if value is not None and value.ndim == 0 and not _is_named(scope, switch):
            taken[switch] = int(value.item())
    if not taken:
        return
    dead = _dead_values(scope, [switch.outputs[1 - side] for switch, side in taken.items()])
    doomed = [node for node in scope.nodes() if node.control in dead]
    survivors = {
        use.operation: None
        for value in dead
        for use in value.uses
        if not use.operation.results or use.operation.results[-1] not in dead
    }
    joins = [u for u in survivors if isinstance(u, tfg.NodeOp) and _can_lose_operands(scope, u)]
    if len(joins) < len(survivors) or any(_is_named(scope, node) for node in doomed):
        return
    for user in joins:
        tfg.set_operands(user, [value for value in user.operands if value not in dead])
        user.attributes["N"] = attr_value.integer(len(user.inputs))
    scope.erase(doomed)
    for switch, side in taken.items():
        if switch.parent is not None:
            _bypass_switch(scope, switch, side)
    for user in joins:
        if user.parent is not None and len(user.operands) == 1:
            scope.become(user, _identity_for(user), user.inputs)
    scope.flush()


def _dead_values(scope: Scope, untaken: Collection[SSAValue]) -> dict[SSAValue, None]:
    dead = dict.fromkeys(untaken)
    for node in in_order(scope.body.block):
        if node.op_type in MERGES:
            is_dead = all(value in dead or is_back_edge(value, node) for value in node.inputs)
        else:
            is_dead = needs_all(node) and any(value in dead for value in node.operands)
        if is_dead:
            dead.update(dict.fromkeys(node.results))
    return dead


def _is_named(scope: Scope, node: tfg.NodeOp) -> bool:
    return node in scope.fed or (node in scope.pinned and bool(scope.fetches))


def _can_lose_operands(scope: Scope, user: tfg.NodeOp) -> bool:
    """Whether a node that outlives some of its operands stays the same without them."""
    if user.op_type not in MERGES or user in scope.fed:
        return False
    # The second output tells which input was live, and so would change.
    is_index_wanted = user.outputs[1].first_use or f"{user.node_name}:1" in scope.fetches
    return not is_index_wanted and not any(is_back_edge(value, user) for value in user.inputs)


def _identity_for(node: tfg.NodeOp) -> str:
    return "RefIdentity" if node.op_type.startswith("Ref") else "Identity"


def _bypass_switch(scope: Scope, switch: tfg.NodeOp, side: int) -> None:
    data, predicate = switch.inputs
    waits = [*switch.control_inputs, *scope.anchors([predicate], switch)]
    new = tfg.create_node(_identity_for(switch), switch.node_name, [data], None, waits)
    scope.insert(new, switch)
    scope.forward(switch, [new.results[0]] * 2, new.control)
