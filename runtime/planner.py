"""From `tfg` nodes to plans: prune, order, bind kernels and number the values."""

from collections import ChainMap
from collections.abc import Callable, Hashable, Sequence
from pathlib import Path
from typing import Any, TypeAlias

from xdsl.ir import OpResult, SSAValue

from tfir.dialects import attr_value, collector, tfg
from tfir.dialects.proto.errors import (
    InvalidArgumentError,
    NotFoundError,
    OpError,
    UnimplementedError,
)
from tfir.dialects.tf_type import FuncAttr
from tfir.dialects.tfg import signature
from tfir.dialects.tfg.order import NEXT_ITERATIONS, is_back_edge, post_order
from tfir.dialects.tfg.verify import is_reference
from tfir.runtime import frames
from tfir.runtime.executor import DEAD, Plan, Step, as_op_error, dereference
from tfir.runtime.frames import Frame, Member
from tfir.runtime.kernels import registry
from tfir.runtime.kernels.context import Context, Function, FunctionRef
from tfir.runtime.kernels.registry import Kernel

Library: TypeAlias = Callable[[FuncAttr], tfg.FuncOp | None]
"""Finds a function, and instantiates it if it is generic."""


class Planner:
    """Makes the plans of one session. They share its state, kernels and functions."""

    def __init__(self, library: Library, readable: Sequence[Path] = ()) -> None:
        self.library = library
        self.context = Context(self._function, readable)
        self._kernels: dict[tfg.NodeOp, Kernel] = {}
        self._functions: dict[FunctionRef, Plan] = {}

    def plan(
        self,
        feeds: Sequence[SSAValue],
        fetches: Sequence[SSAValue],
        targets: Sequence[tfg.NodeOp] = (),
    ) -> Plan:
        """The plan that takes the feeds, runs the targets and returns the fetches."""
        with collector.paused():
            nodes = needed(feeds, fetches, targets)
            self._require_kernels(nodes)
            return _Scheduler(self.kernel, nodes, feeds).plan(fetches)

    def kernel(self, node: tfg.NodeOp) -> Kernel:
        """The node's kernel. It is made once, since it may hold state such as a random seed."""
        if node not in self._kernels:
            try:
                self._kernels.setdefault(node, self._bind(node))
            except (OpError, LookupError, ValueError) as error:
                raise node.locate(as_op_error(error)) from None
        return self._kernels[node]

    def _bind(self, node: tfg.NodeOp) -> Kernel:
        factory = registry.find(node.op_type)
        if factory is None:
            return self._function(_for_kernel(next(tfg.callees(node))))
        attrs = _KernelAttrs(node)
        extras = {"op": node.op_type, "node_name": node.node_name, "context": self.context}
        return registry.instantiate(factory, ChainMap(extras | {"attrs": attrs}, attrs))  # type: ignore[arg-type]

    def _function(self, ref: FunctionRef) -> Function:
        """Planned at its first call, so that a function can call itself."""

        def call(*arguments: Any) -> Sequence[Any]:
            if ref not in self._functions:
                function = self._find(ref.attrs or attr_value.function(ref.name))
                self._functions[ref] = self.plan(*boundary(function))
            return self._functions[ref](*arguments)

        return call

    def _find(self, callee: Any) -> tfg.FuncOp:
        function = self.library(callee)
        if function is None:
            raise NotFoundError(f"function {callee.symbol.data!r} is not in the library")
        return function

    def _require_kernels(self, nodes: list[tfg.NodeOp]) -> None:
        """One error for all the ops that have no kernel, in these nodes and what they call."""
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
        if missing:
            ops = ", ".join(f"{op} (node {n.node_name!r})" for op, n in sorted(missing.items()))
            raise UnimplementedError(f"no kernel for {ops}")


def needed(
    feeds: Sequence[SSAValue], fetches: Sequence[SSAValue], targets: Sequence[tfg.NodeOp]
) -> list[tfg.NodeOp]:
    fed = set(feeds)
    producers = (tfg.producer(value) for value in fetches if value not in fed)
    return tfg.needed_nodes([*filter(None, producers), *targets], fed)


def boundary(
    function: tfg.FuncOp,
) -> tuple[Sequence[SSAValue], Sequence[SSAValue], Sequence[tfg.NodeOp]]:
    """A function's feeds, fetches and targets. As in TensorFlow, its stateful nodes always run."""
    returned = function.terminator
    targets = [node for value in returned.control_inputs if (node := tfg.producer(value))]
    for node in tfg.nodes(function):
        declared = signature.find(node.op_type)
        if declared is not None and declared.is_stateful:
            targets.append(node)
    return function.arguments, returned.inputs, targets


class _KernelAttrs(tfg.ops.Attrs):
    def __getitem__(self, name: str) -> Any:
        return _for_kernel(super().__getitem__(name))


def _for_kernel(value: Any) -> Any:
    if isinstance(value, FuncAttr):
        return FunctionRef(value.symbol.data, value if value.attrs.data else None)
    if type(value) is tuple and value and isinstance(value[0], FuncAttr):
        return tuple(map(_for_kernel, value))
    return value


class _Scheduler:
    """Lays out the steps for one set of nodes, with a plan of its own for each loop frame."""

    def __init__(
        self,
        kernel: Callable[[tfg.NodeOp], Kernel],
        nodes: list[tfg.NodeOp],
        feeds: Sequence[SSAValue],
    ) -> None:
        self._kernel = kernel
        self._nodes = nodes
        self._feeds = feeds
        self._fed = set(feeds)
        self._mortal: set[SSAValue] = set()  # values that may be dead
        self._references: set[SSAValue] = set()

    def plan(self, fetches: Sequence[SSAValue]) -> Plan:
        members: Sequence[Member] = self._nodes
        if any(node.op_type in frames.SOURCES_OF_DEADNESS for node in self._nodes):
            root, seen_in = frames.nest(self._nodes, self._fed)
            for value in fetches:
                if seen_in.get(value, root) is not root and (node := tfg.producer(value)):
                    raise node.locate(
                        InvalidArgumentError("it is inside a loop, so has no one value")
                    )
            members = self._in_order(root)
        slots = _Slots(self._feeds)
        steps = self._steps(members, slots)
        results = []
        for value in fetches:
            if value in self._mortal or value in self._references:
                node = tfg.producer(value)
                assert node is not None
                results.append(slots.new())
                steps.append(Step(_result, [slots[value]], results[-1], [], node.locate))
            else:
                results.append(slots[value])
        return slots.finish(steps, results)

    def _in_order(self, frame: Frame) -> list[Member]:
        """A frame runs whole: after all its Enter nodes, and before the users of any Exit."""
        owners: dict[object, Member] = {}
        for member in frame.members:
            owners.update(
                dict.fromkeys(_exits(member) if isinstance(member, Frame) else [member], member)
            )

        def needs(member: Member) -> Sequence[Member]:
            if isinstance(member, Frame):
                return member.enters
            values = (
                v for v in member.operands if v not in self._fed and not is_back_edge(v, member)
            )
            return [owners[value.owner] for value in values if value.owner in owners]

        return post_order(frame.members, needs, lambda cycle: UnimplementedError(_ENTANGLED))

    def _steps(self, members: Sequence[Member], slots: "_Slots") -> list[Step]:
        steps = []
        for member in members:
            if isinstance(member, Frame):
                steps.append(self._loop_step(member, slots))
            elif step := self._node_step(member, slots):
                steps.append(step)
        return steps

    def _loop_step(self, frame: Frame, slots: "_Slots") -> Step:
        entering = [value for node in frame.enters for value in node.results]
        invariant = [node.attrs["is_constant"] for node in frame.enters for _ in node.results]
        carried = [node.results[0] for node in _of_type(frame, NEXT_ITERATIONS)]
        exiting = [value for node in _exits(frame) for value in node.results]
        inner = _Slots([*entering, *((value,) for value in carried)])
        steps = self._steps(self._in_order(frame), inner)
        body = inner.finish(steps, [inner[value] for value in (*carried, *exiting)])
        kernel = frames.loop(body, invariant, len(carried))
        inputs = [slots[value] for value in entering]
        return Step(kernel, inputs, [*map(slots.define, exiting)], [], frame.enters[0].locate)

    def _node_step(self, node: tfg.NodeOp, slots: "_Slots") -> Step | None:
        declared = signature.find(node.op_type)
        lone_output = declared is not None and declared.has_lone_output
        operands, results = node.inputs, node.outputs
        mortal = self._mortal
        may_die = node.op_type in frames.SOURCES_OF_DEADNESS or (
            mortal and not mortal.isdisjoint(node.operands)
        )
        if node.op_type == "Const" and not may_die:
            slots.define(results[0], node.attrs["value"])
            return None
        kernel = self._dereferencing(self._kernel(node), node)
        if declared is not None and declared.gives_references:
            self._references.update(v for v in results if is_reference(v) and v not in self._fed)
        if may_die:
            kernel, lone_output = frames.with_deadness(kernel, node, lone_output), False
            operands += tuple(value for value in node.control_inputs if value in mortal)
            results = tuple(node.results)
            mortal.update(value for value in results if value not in self._fed)
        # A back edge reads the iteration before, which has a slot of its own.
        inputs = [slots[(v,) if may_die and is_back_edge(v, node) else v] for v in operands]
        outputs = slots.define(results[0]) if lone_output else [*map(slots.define, results)]
        return Step(kernel, inputs, outputs, [], node.locate)

    def _dereferencing(self, kernel: Kernel, node: tfg.NodeOp) -> Kernel:
        """Read the references that the op takes as plain tensors, at the moment that it runs."""
        declared = signature.find(node.op_type)
        takes_references = declared is not None and declared.takes_references
        if not takes_references and self._references.isdisjoint(node._operands):
            return kernel
        kept = [False] * len(node.inputs)
        if declared is not None and takes_references:
            kept = [port.is_ref for port in declared.ports(node.attributes).inputs]
            if any(keep and v in self._fed for v, keep in zip(node.inputs, kept, strict=True)):
                raise node.locate(InvalidArgumentError("it needs a reference, but that is fed"))
        return lambda *inputs: kernel(
            *[v if keep else dereference(v) for v, keep in zip(inputs, kept, strict=True)]
        )


_ENTANGLED = "a loop that needs one of its own results to start is not supported"


def _of_type(frame: Frame, op_types: Sequence[str]) -> list[tfg.NodeOp]:
    return [n for n in frame.members if isinstance(n, tfg.NodeOp) and n.op_type in op_types]


def _exits(frame: Frame) -> list[tfg.NodeOp]:
    return _of_type(frame, frames.EXITS)


def _result(value: Any) -> Any:
    if value is DEAD:
        raise InvalidArgumentError("it has no value, since its branch was not taken")
    return dereference(value)


class _Slots(dict[Hashable, int]):
    """The slot of each value in one plan."""

    def __init__(self, arguments: Sequence[Hashable]) -> None:
        super().__init__((value, slot) for slot, value in enumerate(arguments))
        self.arity = len(arguments)
        self.initial: list[Any] = []

    def __missing__(self, value: Hashable) -> int:
        raise InvalidArgumentError("an edge crosses the border of a loop frame")

    def new(self, initial: Any = None) -> int:
        self.initial.append(initial)
        return self.arity + len(self.initial) - 1

    def define(self, value: OpResult, initial: Any = None) -> int:
        """A slot to write a value to. If the value is fed, its readers keep to the feed."""
        slot = self.new(initial)
        self.setdefault(value, slot)
        return slot

    def finish(self, steps: list[Step], results: list[int]) -> Plan:
        """Free each slot after its last reader, so that memory follows the live values."""
        live = set(results)
        for step in reversed(steps):
            for slot in step.inputs:
                if slot not in live:
                    live.add(slot)
                    step.expired.append(slot)
        return Plan(self.arity, self.initial, steps, results)
