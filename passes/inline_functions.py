from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import SSAValue
from xdsl.passes import ModulePass

from tfir.dialects import attr_value, collector, tfg
from tfir.dialects.proto.op_types import CALLS, PLACEHOLDERS, V1_CONTROL_FLOW
from tfir.dialects.tf_type import dtype_of
from tfir.dialects.tfg import signature
from tfir.dialects.tfg.order import in_order
from tfir.dialects.tfg.verify import is_reference
from tfir.passes.rewriting import library
from tfir.passes.rewriting.colocations import COLOCATION
from tfir.passes.rewriting.edges import is_used
from tfir.passes.rewriting.scope import Scope

MAX_GROWTH = 100
"""How many times its size a module may grow to. Calls that fan out multiply it at each level."""
_LEAST_SIZE = 100  # what a smaller module counts as


@dataclass(frozen=True)
class InlineFunctions(ModulePass):
    """Replace calls by the bodies of the functions that they call.

    The body's effects start after all that the call waited for, and end before any of its results
    is used. A call stays if it is fed, or its function is recursive, generic, holds TF1 control
    flow, a custom op or state of its own, or would grow to over `max_nodes` nodes. A function
    marked `_noinline` stays unless `force` is set. All calls stay if the module would grow past
    `MAX_GROWTH` times its size.
    """

    name = "inline-functions"
    max_nodes: int = 200_000
    force: bool = False

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        functions = tfg.functions(op)
        if not functions:
            return
        reached = library.reachable(op)
        inlinable = self._inlinable(op, functions)
        effects, interface = tfg.Effects(functions), tfg.Interface.of(op)
        # Callers go first, so that a function that vanishes into them is never itself expanded.
        graph = tfg.find_graph(op)
        seen = functions.keys() - reached if graph else set(functions)
        pending: list[tfg.GraphOp | tfg.FuncOp] = [graph] if graph else []
        pending += [functions[name] for name in sorted(seen)]
        with collector.paused():
            for body in pending:
                if isinstance(body, tfg.GraphOp) or not body.is_generic:
                    _inline_all(Scope(body, effects, interface), inlinable)
                left = {n for n in library.mentioned(body) if n in functions and n not in seen}
                seen |= left
                pending += [functions[name] for name in sorted(left)]
        library.erase_abandoned(op, reached)

    def _inlinable(
        self, module: ModuleOp, functions: Mapping[str, tfg.FuncOp]
    ) -> dict[str, tfg.FuncOp]:
        """Callees are settled before their callers, so recursive functions never are."""
        calls = {name: _calls(function) for name, function in functions.items()}
        callers = defaultdict(list)
        unsettled = {name: called.keys() & functions.keys() for name, called in calls.items()}
        for name, called in unsettled.items():
            for callee in called:
                callers[callee].append(name)
        sizes: dict[str, int] = {}
        ready = [name for name, called in unsettled.items() if not called]
        for name in ready:
            function = functions[name]
            nodes = tfg.nodes(function)
            size = len(nodes) + sum(sizes.get(c, 0) * count for c, count in calls[name].items())
            is_refused = function.is_generic or (_is_marked(function) and not self.force)
            is_copyable = all(_can_be_copied(node, functions) for node in nodes)
            if size <= self.max_nodes and is_copyable and not is_refused:
                sizes[name] = size
            for caller in callers[name]:
                unsettled[caller].remove(name)
                if not unsettled[caller]:
                    ready.append(caller)
        # Each body that no caller absorbs is expanded where it stands.
        roots = [calls[name] for name in functions if name not in sizes or name not in callers]
        roots += [_calls(graph)] if (graph := tfg.find_graph(module)) else []
        added = sum(sizes.get(name, 0) * count for each in roots for name, count in each.items())
        if added > MAX_GROWTH * max(len(tfg.nodes(module)), _LEAST_SIZE):
            return {}
        return {name: functions[name] for name in sizes}


def _calls(body: tfg.GraphOp | tfg.FuncOp) -> Counter[str]:
    return Counter(c.symbol.data for node in tfg.nodes(body) for c in tfg.callees(node))


def _is_marked(function: tfg.FuncOp) -> bool:
    mark = function.attributes.get("tf._noinline")
    return mark is not None and attr_value.to_python(mark) is True


def _can_be_copied(node: tfg.NodeOp, functions: Mapping[str, tfg.FuncOp]) -> bool:
    declared = signature.find(node.op_type)
    if declared is None:
        return node.op_type in functions
    if node.op_type in V1_CONTROL_FLOW or node.op_type in PLACEHOLDERS:
        return False
    if not declared.is_stateful:
        return True
    # All calls share one seeded random stream, and one resource that goes by its node's name.
    attrs = node.attrs
    return not (attrs.get("seed") or attrs.get("seed2") or attrs.get("shared_name") == "")


def _inline_all(scope: Scope, inlinable: Mapping[str, tfg.FuncOp]) -> None:
    pending = in_order(scope.body.block)
    for call in pending:
        if call.parent is not None and call not in scope.fed:
            function = _callee(call, inlinable)
            if function is not None and _fits(call, function):
                pending += _inline(scope, call, function)
    scope.close()


def _callee(node: tfg.NodeOp, functions: Mapping[str, tfg.FuncOp]) -> tfg.FuncOp | None:
    if node.op_type in CALLS:
        return functions.get(node.attrs["f"].symbol.data)
    return None if signature.find(node.op_type) else functions.get(node.op_type)


def _fits(call: tfg.NodeOp, function: tfg.FuncOp) -> bool:
    """A call that does not match its function is left to fail when it runs."""
    sides = (call.inputs, function.arguments), (call.outputs, function.terminator.inputs)
    return all(_dtypes(ours) == _dtypes(theirs) for ours, theirs in sides)


def _dtypes(values: Sequence[SSAValue]) -> list[object]:
    return [dtype_of(value.type) for value in values]


def _inline(scope: Scope, call: tfg.NodeOp, function: tfg.FuncOp) -> list[tfg.NodeOp]:
    """Returns the copies of the function's nodes."""
    arguments, start = _enter(scope, call)
    values: dict[SSAValue, SSAValue] = dict(zip(function.arguments, arguments, strict=True))
    returned = function.terminator
    # What the function would run: all that its results and its effects need.
    targets = [node for value in returned.control_inputs if (node := tfg.producer(value))]
    targets += filter(scope.effects, in_order(function.block))
    producers = filter(None, map(tfg.producer, returned.inputs))
    copies = []
    waiting: set[tfg.NodeOp] = set()
    for node in tfg.needed_nodes([*producers, *targets]):
        operands = [values[value] for value in node.operands if value in values]
        # A constant need not wait, unless that is what puts it in a TF1 loop or branch.
        if node.op_type != "Const" or node.operands or scope.has_v1_control_flow:
            if waiting.isdisjoint(value.owner for value in node.operands):
                operands += start
            waiting.add(node)
        copy = tfg.copy_node(node, operands)
        copy.node_name = scope.names.fresh(f"{call.node_name or 'call'}/{node.node_name}")
        copy.attributes.pop(COLOCATION, None)
        copies.append(scope.insert(copy, call))
        values.update(zip(node.results, copy.results, strict=True))
    end = [*dict.fromkeys(values[node.control] for node in targets), *start]
    _leave(scope, call, [values[value] for value in returned.inputs], end)
    return copies


def _enter(scope: Scope, call: tfg.NodeOp) -> tuple[list[SSAValue], list[SSAValue]]:
    """The arguments, and the controls that say that the call has begun."""
    arguments = []
    for value in call.inputs:
        if is_reference(value):  # it is read once, on entry
            read = scope.add(call, "input", "Identity", [value], controls=call.control_inputs)
            value = read.results[0]
        arguments.append(value)
    # A call waits for all its inputs, and so for the effects behind any of them.
    start = [*call.control_inputs, *scope.anchors(arguments, call)]
    return arguments, _joined(scope, call, "start", start)


def _leave(
    scope: Scope, call: tfg.NodeOp, results: list[SSAValue], controls: list[SSAValue]
) -> None:
    end = _joined(scope, call, "end", controls)
    if scope.is_wanted_whole(call) or not is_used(call) or len(results) < 2 or not end:
        scope.bypass(call, results, end)
        return
    # One identity for each result that is used, so that the others can be pruned.
    results = [
        scope.add(call, "output", "Identity", [new], controls=end).results[0]
        if old.first_use
        else new
        for old, new in zip(call.outputs, results, strict=True)
    ]
    scope.forward(call, results)


def _joined(scope: Scope, call: tfg.NodeOp, label: str, controls: list[SSAValue]) -> list[SSAValue]:
    """At most one control that stands for all, so that edges grow no faster than nodes."""
    controls = list(dict.fromkeys(controls))
    if len(controls) < 2:
        return controls
    return [scope.add(call, label, "NoOp", controls=controls).control]
