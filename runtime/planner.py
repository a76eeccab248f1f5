"""From `tfg` nodes to plans: prune them, bind their kernels and find their functions."""

import threading
from collections import ChainMap
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

from xdsl.ir import SSAValue

from tfir.dialects import attr_value, collector, tfg
from tfir.dialects.proto.errors import (
    NotFoundError,
    UnimplementedError,
)
from tfir.dialects.proto.op_types import CHOICES, PLACEHOLDERS, V1_CONTROL_FLOW
from tfir.dialects.tf_type import FuncAttr
from tfir.dialects.tfg import order, signature
from tfir.runtime.executor import KERNEL_FAILURES, Plan, as_op_error
from tfir.runtime.kernels import registry
from tfir.runtime.kernels.context import CURRENT_RUN, Context, Function, FunctionRef
from tfir.runtime.kernels.registry import Kernel
from tfir.runtime.scheduler import Scheduler

Library: TypeAlias = Callable[[FuncAttr], tfg.FuncOp | None]
"""Finds a function, and instantiates it if it is generic."""


class Planner:
    """Makes the plans of one session. They share its state, kernels and functions."""

    prunes_branches = True
    """Whether a conditional computes only the results that its plan uses."""

    def __init__(self, library: Library, readable: Sequence[Path] = ()) -> None:
        self.library = library
        self.context = Context(self._function, readable)
        self._kernels: dict[tfg.NodeOp, Kernel] = {}
        self._functions: dict[FunctionRef, Plan] = {}
        self._constant: dict[tfg.NodeOp, bool] = {}
        self._lock = threading.RLock()  # Threads must not each import a function and its state.

    def plan(
        self,
        feeds: Sequence[SSAValue],
        fetches: Sequence[SSAValue],
        targets: Sequence[tfg.NodeOp] = (),
    ) -> Plan:
        """The plan that takes the feeds, runs the targets and returns the fetches."""
        with self._lock, collector.paused():
            nodes = needed(feeds, fetches, targets)
            self._require_kernels(nodes)
            demands = _demands(nodes, feeds, fetches, targets) if self.prunes_branches else {}

            def kernel(node: tfg.NodeOp) -> Kernel:
                return self._bind(node, demands[node]) if node in demands else self.kernel(node)

            return Scheduler(kernel, nodes, feeds).plan(fetches)

    def kernel(self, node: tfg.NodeOp) -> Kernel:
        """The node's kernel. It is made once, since it may hold state such as a random seed."""
        if (kernel := self._kernels.get(node)) is None:
            try:
                kernel = self._kernels.setdefault(node, self._bind(node))
            except KERNEL_FAILURES as error:
                raise node.locate(as_op_error(error)) from None
        return kernel

    def release(self) -> None:
        """Drop the state now. It lies in cycles, which the collector may not visit for long."""
        with self._lock:
            self.context.release()
            self._kernels.clear()
            self._functions.clear()

    def _bind(self, node: tfg.NodeOp, wanted: frozenset[int] | None = None) -> Kernel:
        factory = registry.find(node.op_type)
        if factory is None:
            return self._function(_for_kernel(next(tfg.callees(node))))
        attrs = _KernelAttrs(node, wanted)
        extras = {"op": node.op_type, "node_name": node.node_name, "context": self.context}
        extras["is_constant"] = partial(self._is_constant, node)
        return registry.instantiate(factory, ChainMap(extras | {"attrs": attrs}, attrs))  # type: ignore[arg-type]

    def _is_constant(self, root: tfg.NodeOp) -> bool:
        """Whether the node computes its results from Const nodes alone."""
        known = self._constant

        def sources(node: tfg.NodeOp) -> list[tfg.NodeOp]:
            producers = map(tfg.producer, node.inputs) if _is_pure(node) else ()
            return [source for source in producers if source and source not in known]

        for node in order.post_order([root], sources, order.cycle_error):
            given = [source and known.get(source) for source in map(tfg.producer, node.inputs)]
            known[node] = all(given) and _is_pure(node) if given else node.op_type == "Const"
        return known[root]

    def _function(self, ref: FunctionRef) -> Function:
        """Planned at its first call, so that a function can call itself."""
        plan: Plan | None = None

        def call(*arguments: Any) -> Sequence[Any]:
            nonlocal plan
            if plan is None:
                with self._lock:
                    if ref not in self._functions:
                        self._functions[ref] = self._plan_function(ref)
                    plan = self._functions[ref]
            run = CURRENT_RUN.get()
            run.enter_call()
            try:
                return plan(*arguments)
            finally:
                run.call_depth -= 1

        return call

    def _plan_function(self, ref: FunctionRef) -> Plan:
        callee = ref.attrs if isinstance(ref.attrs, FuncAttr) else attr_value.function(ref.name)
        function = self.library(callee)
        if function is None:
            raise NotFoundError(f"function {ref.name!r} is not in the library")
        _, results, targets = boundary(function)
        if not ref.wanted or max(ref.wanted) >= len(results):
            return self.plan_body(function, results, targets)
        # Nothing reads the other results, so any wanted one can stand in for them.
        filler = results[min(ref.wanted)]
        fetches = [value if i in ref.wanted else filler for i, value in enumerate(results)]
        return self.plan_body(function, fetches, control_results(function))

    def plan_body(
        self, function: tfg.FuncOp, fetches: Sequence[SSAValue], targets: Sequence[tfg.NodeOp]
    ) -> Plan:
        """The plan for as much of a called function as its caller needs."""
        return self.plan(function.arguments, fetches, targets)

    def _require_kernels(self, nodes: list[tfg.NodeOp]) -> None:
        """One error for all the ops that have no kernel."""
        if missing := self.missing_kernels(nodes):
            ops = ", ".join(f"{op} (node {n.node_name!r})" for op, n in sorted(missing.items()))
            raise UnimplementedError(f"no kernel for {ops}")

    def missing_kernels(self, nodes: list[tfg.NodeOp]) -> dict[str, tfg.NodeOp]:
        """Each op without a kernel, and a node of it, in these nodes and what they call."""
        missing: dict[str, tfg.NodeOp] = {}
        seen: set[tfg.FuncOp] = set()
        pending = [nodes]
        while pending:
            for node in pending.pop():
                has_kernel = registry.find(node.op_type) is not None
                declared = signature.find(node.op_type)
                for callee in tfg.callees(node) if not declared or declared.calls else ():
                    if (function := self.library(callee)) is not None:
                        has_kernel |= callee.symbol.data == node.op_type
                        if function not in seen:
                            seen.add(function)
                            pending.append(needed(*boundary(function)))
                if not has_kernel:
                    missing.setdefault(node.op_type, node)
        return missing


def needed(
    feeds: Sequence[SSAValue], fetches: Sequence[SSAValue], targets: Sequence[tfg.NodeOp]
) -> list[tfg.NodeOp]:
    fed = set(feeds)
    producers = (tfg.producer(value) for value in fetches if value not in fed)
    return tfg.needed_nodes([*filter(None, producers), *targets], fed)


def _is_pure(node: tfg.NodeOp) -> bool:
    declared = signature.find(node.op_type)
    if declared is None or declared.is_stateful or declared.calls:
        return False
    return node.op_type not in PLACEHOLDERS and node.op_type not in V1_CONTROL_FLOW


def boundary(
    function: tfg.FuncOp,
) -> tuple[Sequence[SSAValue], Sequence[SSAValue], Sequence[tfg.NodeOp]]:
    """A function's feeds, fetches and targets. As in TensorFlow, its stateful nodes always run."""
    targets = control_results(function)
    for node in tfg.nodes(function):
        declared = signature.find(node.op_type)
        if declared is not None and declared.is_stateful:
            targets.append(node)
    return function.arguments, function.terminator.inputs, targets


def control_results(function: tfg.FuncOp) -> list[tfg.NodeOp]:
    return [node for value in function.terminator.control_inputs if (node := tfg.producer(value))]


def is_inlined(node: tfg.NodeOp) -> bool:
    """Whether TensorFlow inlines this conditional, and so prunes its branches with the graph.

    If only some of its results are used, the effects that lead only to the others do not happen.
    """
    return node.op_type in CHOICES and node.attrs.get("_lower_using_switch_merge") is True


def _demands(
    nodes: Sequence[tfg.NodeOp],
    feeds: Sequence[SSAValue],
    fetches: Sequence[SSAValue],
    targets: Sequence[tfg.NodeOp],
) -> dict[tfg.NodeOp, frozenset[int]]:
    """The outputs in use, for each inlined conditional that is needed only for some of them."""
    conditionals = [*filter(is_inlined, nodes)]
    if not conditionals:
        return {}
    used = {value for node in nodes for value in node.operands}.difference(feeds)
    whole = {*targets, *map(tfg.producer, fetches)}
    return {
        node: frozenset(value.index for value in node.outputs if value in used)
        for node in conditionals
        if node not in whole and node.control not in used and not used.issuperset(node.outputs)
    }


class _KernelAttrs(tfg.ops.Attrs):
    def __init__(self, node: tfg.NodeOp, wanted: frozenset[int] | None) -> None:
        super().__init__(node)
        self._wanted = wanted

    def __getitem__(self, name: str) -> Any:
        return _for_kernel(super().__getitem__(name), self._wanted)


def _for_kernel(value: Any, wanted: frozenset[int] | None = None) -> Any:
    if isinstance(value, FuncAttr):
        return FunctionRef(value.symbol.data, value if value.attrs.data else None, wanted)
    if type(value) is tuple and value and isinstance(value[0], FuncAttr):
        return tuple(_for_kernel(each, wanted) for each in value)
    return value
