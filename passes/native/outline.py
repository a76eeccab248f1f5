"""Splitting a function into native regions, with NumPy nodes between them."""

import itertools
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import SSAValue
from xdsl.passes import ModulePass

from tfir.dialects import attr_value, tfg
from tfir.dialects.proto.op_types import BARE_PLACEHOLDERS, V1_CONTROL_FLOW
from tfir.dialects.tf_type import dtype_of
from tfir.dialects.tfg import signature
from tfir.dialects.tfg.order import sort_block
from tfir.dialects.tfg.verify import is_reference
from tfir.passes.native.builder import NATIVE_DTYPES
from tfir.passes.native.extract import extract, graph_to_function
from tfir.passes.native.lower import DEEPEST_CALL, VARIABLE_READS, can_fold
from tfir.passes.native.rules.table import has_rule
from tfir.runtime.planner import boundary, is_inlined, needed

# These do not compute, so a region of them alone would gain nothing.
_TRIVIAL = frozenset(
    ["Identity", "IdentityN", "NoOp", "Reshape", "ExpandDims", "Squeeze", "Shape", "StopGradient"]
)
_OF_SHAPES = "Shape", "ShapeN", "Size", "Rank"


@dataclass(frozen=True)
class OutlineNativeRegions(ModulePass):
    """Make the graph a function `main`, and move what has native code into functions of its own.

    The regions are as few as the nodes between them allow. Constants are copied into each region
    that uses them.
    """

    name = "outline-native-regions"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        main = graph_to_function(op)
        regions = Outliner(tfg.functions(op), variables_are_constant=False).outline(main)
        op.body.block.add_ops(regions.values())


class Outliner:
    def __init__(self, library: Mapping[str, tfg.FuncOp], *, variables_are_constant: bool) -> None:
        self._library = library
        self._variables_are_constant = variables_are_constant
        self._repeatable: dict[str, bool] = {}
        self._names = (name for n in itertools.count() if (name := f"native_{n}") not in library)

    def is_all_native(self, function: tfg.FuncOp) -> bool:
        """Whether the function is one region as it stands."""
        ends = (*function.arguments, *function.terminator.inputs)
        nodes = needed(*boundary(function))
        constant, stages = self._stages(function, nodes, ())
        return all(map(_can_cross, ends)) and len(stages) + len(constant) == len(nodes)

    def outline(
        self, function: tfg.FuncOp, excluded: Collection[tfg.NodeOp] = ()
    ) -> dict[tfg.NodeOp, tfg.FuncOp]:
        """Rewrite the function. Returns the new calls, each with the region that it calls."""
        nodes = needed(*boundary(function))
        tfg.erase_nodes(set(tfg.nodes(function)).difference(nodes))
        constant, stages = self._stages(function, nodes, excluded)
        groups = defaultdict(list)
        for node in filter(stages.__contains__, nodes):
            groups[stages[node]].append(node)
        regions = dict(
            self._move_out(function, group, constant)
            for group in groups.values()
            if any(node.op_type not in _TRIVIAL for node in group)
        )
        sort_block(function.block)
        return regions

    def _is_repeatable(self, node: tfg.NodeOp, depth: int = 0) -> bool:
        """A region may run twice, when a check fails, so it must leave no trace."""
        declared = signature.find(node.op_type)
        if declared is None or node.op_type in V1_CONTROL_FLOW or node.op_type in BARE_PLACEHOLDERS:
            return False
        if node.op_type in VARIABLE_READS or any(map(is_reference, node.inputs)):
            return self._variables_are_constant and not declared.takes_references
        if declared.calls:
            names = (callee.symbol.data for callee in tfg.callees(node))
            return depth < DEEPEST_CALL and all(self._calls_repeatable(n, depth) for n in names)
        return has_rule(node.op_type) or not (declared.is_stateful or declared.takes_references)

    def _calls_repeatable(self, name: str, depth: int) -> bool:
        if name not in self._repeatable:
            self._repeatable[name] = False  # until proven, which recursion never is
            if (function := self._library.get(name)) is not None:
                nodes = needed(*boundary(function))
                self._repeatable[name] = all(self._is_repeatable(n, depth + 1) for n in nodes)
        return self._repeatable[name]

    def _stages(
        self, function: tfg.FuncOp, nodes: Sequence[tfg.NodeOp], excluded: Collection[tfg.NodeOp]
    ) -> tuple[set[object], dict[tfg.NodeOp, int]]:
        """The nodes that are constant, and for each other native node the region that it is in."""
        constant: set[object] = set()
        folded: set[object] = set()  # these, and what is constant for given shapes
        native: set[tfg.NodeOp] = set()
        mortal: set[object] = set()  # whatever a TF1 Switch or frame can reach stays where it is
        for node in nodes:
            sources = [value.owner for value in node.operands]
            if node.op_type in V1_CONTROL_FLOW or not mortal.isdisjoint(sources):
                mortal.add(node)
            elif node not in excluded and self._is_repeatable(node):
                if constant.issuperset(sources) and (can_fold(node) or node.op_type == "NoOp"):
                    constant.add(node)
                    folded.add(node)
                elif _will_fold(node, folded):
                    native.add(node)
                    folded.add(node)
                elif has_rule(node.op_type):
                    native.add(node)
        while True:
            stages = _number_stages(nodes, native)
            if not (torn := _torn(function, nodes, stages, constant)):
                return constant, stages
            native -= torn

    def _move_out(
        self, function: tfg.FuncOp, group: list[tfg.NodeOp], constant: set[object]
    ) -> tuple[tfg.NodeOp, tfg.FuncOp]:
        inside = set(group)
        operands = [v for node in group for v in node.operands if v.owner not in inside]
        shared = tfg.needed_nodes(
            filter(None, (tfg.producer(v) for v in operands if v.owner in constant))
        )
        inputs = [
            *dict.fromkeys(
                v
                for n in group
                for v in n.inputs
                if v.owner not in inside and v.owner not in constant
            )
        ]
        controls = dict.fromkeys(
            v
            for n in group
            for v in n.control_inputs
            if v.owner not in inside and v.owner not in constant
        )

        def escapes(value: SSAValue) -> bool:
            return any(use.operation not in inside for use in value.uses)

        outputs = [value for node in group for value in node.outputs if escapes(value)]
        targets = [
            node
            for node in group
            if escapes(node.control) or not any(r.first_use for r in node.results)
        ]
        region = extract(next(self._names), inputs, outputs, targets, [*shared, *group])
        region.location = function.location
        _keep_branches_prunable(region)
        attrs = {
            "f": attr_value.function(region.sym_name),
            "Tout": [dtype_of(v.type) for v in outputs],
        }
        call = tfg.create_node(
            "StatefulPartitionedCall", region.sym_name, inputs, attrs, [*controls]
        )
        function.block.insert_op_before(call, function.terminator)
        replacements = [
            *zip(outputs, call.outputs, strict=True),
            *((n.control, call.control) for n in targets),
        ]
        for node in group:
            node.operands = ()
        tfg.replace_values(dict(replacements))
        tfg.erase_nodes(group)
        _erase_unused(shared)
        return call, region


def _will_fold(node: tfg.NodeOp, folded: set[object]) -> bool:
    """Whether lowering, which knows every shape, needs no rule for the node."""
    if node.op_type in _OF_SHAPES:
        return has_rule(node.op_type)
    return can_fold(node) and all(value.owner in folded for value in node.inputs)


def _keep_branches_prunable(region: tfg.FuncOp) -> None:
    """A conditional that is fetched runs whole, so the region returns its results by identities."""
    end = region.terminator
    operands = list(end.operands)
    for position, value in enumerate(end.inputs):
        if (source := tfg.producer(value)) is not None and is_inlined(source):
            identity = tfg.create_node("Identity", f"{source.node_name}/result_{position}", [value])
            region.block.insert_op_before(identity, end)
            operands[position] = identity.outputs[0]
    end.operands = operands


def _erase_unused(nodes: Sequence[tfg.NodeOp]) -> None:
    for node in reversed(nodes):
        if not any(result.first_use for result in node.results):
            tfg.erase_nodes([node])


def _can_cross(value: SSAValue) -> bool:
    """A TensorArray's flow looks like a number, but native code keeps the contents in it."""
    source = tfg.producer(value)
    is_flow = (
        source is not None and source.op_type.startswith("TensorArray") and _is_flow(source, value)
    )
    return dtype_of(value.type) in NATIVE_DTYPES and not is_flow


def _is_flow(node: tfg.NodeOp, value: SSAValue) -> bool:
    declared = signature.find(node.op_type)
    assert declared is not None
    ports = zip(node.outputs, declared.ports(node.attributes).outputs, strict=True)
    return any(output is value and port.arg.startswith("flow") for output, port in ports)


def _number_stages(nodes: Sequence[tfg.NodeOp], native: set[tfg.NodeOp]) -> dict[tfg.NodeOp, int]:
    """Each native node goes in the first region that follows all the NumPy nodes it needs."""
    earliest: dict[object, int] = {}  # the first region that may use a node's results
    for node in nodes:
        sources = [value.owner for value in node.operands]
        earliest[node] = max(
            (earliest.get(s, 0) + (s in native and node not in native) for s in sources), default=0
        )
    return {node: earliest[node] for node in nodes if node in native}


def _torn(
    function: tfg.FuncOp,
    nodes: Sequence[tfg.NodeOp],
    stages: Mapping[tfg.NodeOp, int],
    constant: set[object],
) -> set[tfg.NodeOp]:
    """The native nodes that share a list, string or handle with something outside their region."""
    neighbours: dict[Any, list[Any]] = defaultdict(list)
    for user in (*nodes, function.terminator):
        for value in user.inputs:
            if value.owner not in constant and not _can_cross(value):
                neighbours[user].append(value.owner)
                neighbours[value.owner].append(user)
    return {
        node
        for group in _connected(neighbours)
        if len({stages.get(member) for member in group}) > 1
        for node in group
        if node in stages
    }


def _connected(neighbours: Mapping[Any, list[Any]]) -> Iterator[list[Any]]:
    seen = set()
    for start in neighbours:
        if start not in seen:
            seen.add(start)
            group = [start]
            for member in group:
                fresh = set(neighbours[member]) - seen
                seen |= fresh
                group += fresh
            yield group
