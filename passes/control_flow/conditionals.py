"""Switch and Merge to If."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple, TypeAlias

from xdsl.ir import SSAValue

from tfir.dialects import tfg
from tfir.dialects.proto.op_types import V1_CONTROL_FLOW
from tfir.dialects.tf_type import dtype_of
from tfir.dialects.tfg.order import in_order, is_back_edge
from tfir.dialects.tfg.verify import is_reference
from tfir.passes.control_flow.outline import Outliner, require, require_values
from tfir.passes.rewriting.scope import Scope

MAX_DEPTH = 32
"""Conditionals that nest more deeply are left as they are."""


class _Side(NamedTuple):
    predicate: SSAValue
    is_true: bool


Path: TypeAlias = tuple[_Side, ...] | None
"""The sides that must be taken for a value to be live, outermost first; None if it is not so."""


def convert_conditionals(outliner: Outliner) -> None:
    """Convert each outermost conditional, and then those inside its branches."""
    scope = outliner.scope
    if not scope.nodes("Merge"):
        return
    order = in_order(scope.body.block)
    paths = _paths(scope, order)
    for nodes in _regions(order, paths):
        outliner.attempt(partial(_Conditional(nodes, paths).convert, outliner))


def _paths(scope: Scope, order: Sequence[tfg.NodeOp]) -> defaultdict[SSAValue, Path]:
    paths: defaultdict[SSAValue, Path] = defaultdict(tuple)
    origins: dict[SSAValue, SSAValue] = {}  # TensorFlow hands a predicate round as identities
    for node in order:
        if (
            node.op_type == "Identity"
            and node not in scope.fed
            and not is_reference(node.inputs[0])
        ):
            origins[node.results[0]] = origins.get(node.inputs[0], node.inputs[0])
        if node.op_type == "Merge":
            path = _merged(node, paths)
        elif node.op_type in V1_CONTROL_FLOW and node.op_type != "Switch":
            path = None
        else:
            path = _deepest([paths[value] for value in node.operands])
        paths.update(dict.fromkeys(node.results, path))
        if node.op_type == "Switch" and path is not None:
            origin = origins.get(node.inputs[1], node.inputs[1])
            for side, value in enumerate(node.outputs):
                deeper = (*path, _Side(origin, bool(side)))
                paths[value] = deeper if len(path) < MAX_DEPTH else None
    return paths


def _deepest(paths: Sequence[Path]) -> Path:
    deepest: tuple[_Side, ...] = ()
    for path in paths:
        if path is None or path[: len(deepest)] != deepest[: len(path)]:
            return None
        deepest = max(deepest, path, key=len)
    return deepest


def _merged(merge: tfg.NodeOp, paths: defaultdict[SSAValue, Path]) -> Path:
    if len(merge.inputs) != 2 or any(is_back_edge(value, merge) for value in merge.inputs):
        return None
    first, second = (paths[value] for value in merge.inputs)
    if not first or not second:
        return None
    around, (predicate, is_true) = first[:-1], first[-1]
    # A Merge waits for its controls, but lives even if they are dead.
    waits = _deepest([around, *(paths[value] for value in merge.control_inputs)])
    return (
        around if second == (*around, _Side(predicate, not is_true)) and waits == around else None
    )


def _regions(
    order: Sequence[tfg.NodeOp], paths: defaultdict[SSAValue, Path]
) -> list[list[tfg.NodeOp]]:
    """The groups of nodes joined by edges that may be dead, each after those that it needs.

    A group that needs one of its own results is left out, with all that follows it.
    """
    leaders = {node: node for node in order}

    def leader(node: tfg.NodeOp) -> tfg.NodeOp:
        while leaders[node] is not node:
            leaders[node] = leaders[leaders[node]]
            node = leaders[node]
        return node

    live_edges = []
    for node in order:
        for value in node.operands:
            if (source := tfg.producer(value)) and not is_back_edge(value, node):
                if paths[value]:
                    leaders[leader(node)] = leader(source)
                else:
                    live_edges.append((source, node))
    groups = defaultdict(list)
    for node in order:
        groups[leader(node)].append(node)
    followers, waiting = defaultdict(list), Counter[tfg.NodeOp]()
    for source, node in live_edges:
        followers[leader(source)].append(leader(node))
        waiting[leader(node)] += 1
    ready = [group for group in groups if not waiting[group]]
    for group in ready:
        for follower in followers[group]:
            waiting[follower] -= 1
            if not waiting[follower]:
                ready.append(follower)
    return [groups[group] for group in ready if len(groups[group]) > 1]


class _Conditional:
    """One outermost conditional: its Switch nodes, its two branches and its Merge nodes."""

    def __init__(self, nodes: list[tfg.NodeOp], paths: defaultdict[SSAValue, Path]) -> None:
        self._nodes = dict.fromkeys(nodes)
        self._paths = paths

    def convert(self, outliner: Outliner) -> list[tfg.NodeOp]:
        paths, scope = self._paths, outliner.scope
        require(all(paths[value] is not None for node in self._nodes for value in node.results))
        border = [node for node in self._nodes if not paths[node.control]]
        switches = [node for node in border if node.op_type == "Switch"]
        merges = {n: i for i, n in enumerate(n for n in border if n.op_type == "Merge")}
        require(merges and not any(switch.control.first_use for switch in switches))
        for merge in merges:
            is_fetched = f"{merge.node_name}:1" in scope.fetches
            require(not merge.results[1].first_use and not is_fetched)
        outliner.check(self._nodes, merges)

        outside = [v for n in self._nodes for v in n.operands if v.owner not in self._nodes]
        branches = [node for node in self._nodes if paths[node.control]]
        direct = [v for node in branches for v in node.inputs if v.owner not in self._nodes]
        require_values(direct)
        parameters = list(dict.fromkeys([*(switch.inputs[0] for switch in switches), *direct]))
        inside = {value: index for index, value in enumerate(parameters)}
        inside |= {value: inside[s.inputs[0]] for s in switches for value in s.outputs}
        stem = next(iter(merges)).node_name.rpartition("/")[0] or "cond"
        functions = {}
        for label, side in (("then", True), ("else", False)):
            nodes = [n for n in branches if self._side(n.control) is side]
            results = [v for merge in merges for v in merge.inputs if self._side(v) is side]
            functions[f"{label}_branch"] = outliner.function(
                f"{stem}_{label}", parameters, inside, nodes, results, convert_conditionals
            )
        condition, *aliases = dict.fromkeys(switch.inputs[1] for switch in switches)
        waits = scope.anchors(aliases, switches[0])
        call = tfg.create_node(
            outliner.op_type("If", functions.values()),
            scope.names.fresh(f"{stem}/If"),
            [condition, *parameters],
            {"Tout": [dtype_of(merge.results[0].type) for merge in merges], **functions},
            list(dict.fromkeys([*filter(tfg.is_control, outside), *waits])),
        )
        return outliner.replace(self._nodes, call, merges)

    def _side(self, value: SSAValue) -> bool:
        path = self._paths[value]
        assert path
        return path[0].is_true
