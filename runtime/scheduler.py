"""From nodes to the steps of a plan: their order, their slots, and which values are special."""

import re
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any

from xdsl.ir import OpResult, SSAValue

from tfir.dialects import tfg
from tfir.dialects.proto.errors import InvalidArgumentError, OpError, UnimplementedError
from tfir.dialects.proto.op_types import EXITS, NEXT_ITERATIONS
from tfir.dialects.tfg import signature
from tfir.dialects.tfg.order import is_back_edge, post_order
from tfir.dialects.tfg.verify import is_reference
from tfir.runtime import frames
from tfir.runtime.executor import DEAD, Plan, Step, alias, dereference
from tfir.runtime.frames import Frame, Member
from tfir.runtime.kernels.graph import const, identity
from tfir.runtime.kernels.registry import Kernel

# These pass a reference variable's memory on, so what reads their output later sees the writes
# in between. TF1 graphs rely on that: a variable is read through one Identity, made along with it.
_ALIASING = frozenset(("Enter", "Identity", "Switch"))

_WAITING = re.compile("Dequeue|Peek|Unstage|TakeMany|TakeGradient")
"""The ops that wait for what another op gives."""

_ENTANGLED = "a loop that needs one of its own results to start is not supported"


class Scheduler:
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
        self._op_types = {node.op_type for node in nodes}
        # Postponing anything could interleave two critical sections.
        can_postpone = "MutexLock" not in self._op_types
        self._postponed = set(filter(_runs_late, self._op_types if can_postpone else ()))
        self._mortal: set[SSAValue] = set()  # values that may be dead
        self._references: set[SSAValue] = set()

    def plan(self, fetches: Sequence[SSAValue]) -> Plan:
        members: Sequence[Member] = self._nodes
        if self._postponed or not self._op_types.isdisjoint(frames.SOURCES_OF_DEADNESS):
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

        order = post_order(frame.members, needs, lambda cycle: UnimplementedError(_ENTANGLED))
        if self._postponed:
            stages: dict[Member, int] = {}
            for member in order:
                earliest = max(map(stages.__getitem__, needs(member)), default=0)
                stages[member] = earliest + self._is_postponed(member)
            order.sort(key=stages.__getitem__)
        return order

    def _is_postponed(self, member: Member) -> bool:
        if isinstance(member, Frame):
            return any(map(self._is_postponed, member.members))
        return member.op_type in self._postponed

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
            try:
                attrs = node.attrs
                slots.define(results[0], const(value=attrs["value"], dtype=attrs["dtype"])())
            except OpError as error:
                raise node.locate(error) from None
            return None
        kernel = self._kernel(node)
        if node.op_type in _ALIASING and operands[0] in self._references:
            kernel = _aliasing(kernel)
            self._references.update(v for v in results if v not in self._fed)
        else:
            kernel = self._dereferencing(kernel, node)
        if declared is not None and declared.gives_references:
            self._references.update(v for v in results if is_reference(v) and v not in self._fed)
        if may_die:
            operands += tuple(value for value in node.control_inputs if value in mortal)
            mortal.update(value for value in node.results if value not in self._fed)
        # A back edge reads the iteration before, which has a slot of its own.
        inputs = [slots[(v,) if may_die and is_back_edge(v, node) else v] for v in operands]
        if kernel is identity and len(inputs) == 1:
            slots.share(node.results, inputs[0])
            return None
        if may_die:
            kernel = frames.with_deadness(kernel, node, lone_output)
        if not lone_output:
            outputs = [*map(slots.define, node.results if may_die else results)]
            return Step(kernel, inputs, outputs, [], node.locate)
        output = slots.new()
        slots.share(node.results if may_die else results, output)
        return Step(kernel, inputs, output, [], node.locate)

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


def _runs_late(op_type: str) -> bool:
    """Whether the op may wait for another, or overwrites a reference variable.

    TensorFlow starts all the nodes that are ready at once, so a waiting op holds up no other, and
    reads tend to come before writes. Running these as late as their edges allow has that effect.
    """
    declared = signature.find(op_type)
    if declared is None or op_type.startswith("Ref"):
        return False
    return _WAITING.search(op_type) is not None or (
        declared.takes_references and declared.gives_references
    )


def _aliasing(kernel: Kernel) -> Kernel:
    return lambda data, *others: kernel(alias(data), *map(dereference, others))


def _of_type(frame: Frame, op_types: Sequence[str]) -> list[tfg.NodeOp]:
    return [n for n in frame.members if isinstance(n, tfg.NodeOp) and n.op_type in op_types]


def _exits(frame: Frame) -> list[tfg.NodeOp]:
    return _of_type(frame, EXITS)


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

    def share(self, values: Iterable[OpResult], slot: int) -> None:
        """Put values in one slot. Any output can serve as its node's control token."""
        for value in values:
            self.setdefault(value, slot)

    def finish(self, steps: list[Step], results: list[int]) -> Plan:
        """Free each slot after its last reader, so that memory follows the live values."""
        live = set(results)
        for step in reversed(steps):
            written = [step.outputs] if isinstance(step.outputs, int) else step.outputs
            for slot in (*step.inputs, *written):
                if slot not in live:
                    live.add(slot)
                    step.expired.append(slot)
        return Plan(self.arity, self.initial, steps, results)
