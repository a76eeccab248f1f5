"""Editing one graph or function under the rules that every pass shares."""

from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue

from tfir.dialects import attr_value, collector, tfg
from tfir.dialects.proto.dtypes import as_dtype
from tfir.dialects.proto.op_types import V1_CONTROL_FLOW
from tfir.dialects.proto.tensors import Array, TensorValue
from tfir.dialects.tfg import signature
from tfir.dialects.tfg.names import NamePool
from tfir.dialects.tfg.ops import ARG_NAME, DEVICE
from tfir.dialects.tfg.order import in_order, post_order
from tfir.dialects.tfg.verify import is_reference
from tfir.passes.rewriting.colocations import COLOCATION, forget_lost_colocations
from tfir.passes.rewriting.edges import is_used, is_used_once, needs_all, sources, users
from tfir.runtime.kernels.graph import IDENTITIES
from tfir.runtime.planner import is_inlined

HANDLES = ("HashTableV2", "VarHandleOp")
"""These count as stateful, but only name a resource: when they run makes no difference."""
_ALIASING = frozenset((*IDENTITIES, *V1_CONTROL_FLOW))
# Setting one operand copies them all, so a user with more than this many is rewired only once.
_WIDE = 16


def scopes(
    module: ModuleOp,
    *op_types: str,
    graph: bool = True,
    library: Mapping[str, tfg.FuncOp] | None = None,
) -> Iterator["Scope"]:
    """A scope for the graph and for each function, each closed when the loop moves on.

    If `op_types` are given, a body that has none of them is skipped. A pass that adds functions
    gives the `library` that it keeps up to date.
    """
    kinds = {tfg.node_class(op_type) for op_type in op_types}
    effects = tfg.Effects(tfg.functions(module) if library is None else library)
    interface = tfg.Interface.of(module)
    with collector.paused():
        for body in tfg.bodies(module):
            if kinds and kinds.isdisjoint(map(type, body.block.ops)):
                continue
            if not graph and isinstance(body, tfg.GraphOp):
                continue
            scope = Scope(body, effects, interface)
            yield scope
            scope.close()


class Scope:
    """One body under rewriting. Nodes that an edit leaves unused are erased as it goes."""

    def __init__(
        self, body: tfg.GraphOp | tfg.FuncOp, effects: tfg.Effects, interface: tfg.Interface
    ) -> None:
        self.body = body
        self.effects = effects
        self.fed: set[tfg.NodeOp] = set()
        """Nodes whose outputs may be replaced in a run. Nothing may be assumed of their values."""
        self.pinned: set[tfg.NodeOp] = set()
        """Nodes that are fed or fetched, and so must keep their names and outputs."""
        if isinstance(body, tfg.GraphOp):
            self.fed, fetched = interface.find(body)
            self.pinned = self.fed | fetched
        self.fetches = frozenset(interface.fetches if isinstance(body, tfg.GraphOp) else ())
        """The declared fetches. Without any, the nodes that nothing uses count as fetched."""
        self._postponed: dict[SSAValue, SSAValue] = {}
        self._awaited: set[object] = set()  # the nodes that postponed uses will move to
        self._anchored: dict[tfg.NodeOp, bool] = {}
        self._has_erased = False

    # Looking

    def nodes(self, *op_types: str) -> list[tfg.NodeOp]:
        """The nodes as they stand; only those of `op_types`, if any are given."""
        found = [op for op in self.body.block.ops if isinstance(op, tfg.NodeOp)]
        return [node for node in found if node.op_type in op_types] if op_types else found

    def sweep(self, op_types: Container[str] | None = None) -> Iterator[tfg.NodeOp]:
        """The nodes that may be rewritten, producers first. It skips those erased on the way."""
        for node in in_order(self.body.block):
            is_wanted = op_types is None or node.op_type in op_types
            if is_wanted and node.parent is not None and node not in self.fed:
                if self._postponed and len(node._operands) > _WIDE:
                    self._catch_up(node)
                if node.parent is not None:
                    yield node

    def constant(self, value: SSAValue) -> TensorValue | None:
        """The tensor of a Const that is not fed and waits for nothing."""
        node = tfg.producer(value, "Const")
        if node is None or node._operands or node in self.fed:
            return None
        return tfg.constant_value(node)

    def absorbable(self, value: SSAValue, *op_types: str) -> tfg.NodeOp | None:
        """A value's producer, if it is of `op_types` and a user may read its inputs instead."""
        node = tfg.producer(value, *op_types)
        if node is None or node in self.fed or node.control_inputs:
            return None
        return None if any(map(self.aliases_variable, node.inputs)) else node

    def aliases_variable(self, value: SSAValue) -> bool:
        """Whether this is a TF1 variable's own memory, so that it matters when it is read."""
        return value in self._aliases

    @cached_property
    def _aliases(self) -> set[SSAValue]:
        kinds = {type(op) for op in self.body.block.ops if isinstance(op, tfg.NodeOp)}
        declared = {kind.op_type: signature.find(kind.op_type) for kind in kinds}
        givers = [op_type for op_type, each in declared.items() if each and each.gives_references]
        if not givers:
            return set()
        pending = [v for node in self.nodes(*givers) for v in node.outputs if is_reference(v)]
        found: set[SSAValue] = set(pending)
        while pending:
            for use in pending.pop().uses:
                if isinstance(user := use.operation, tfg.NodeOp) and user.op_type in _ALIASING:
                    pending += [value for value in user.outputs if value not in found]
                    found.update(user.outputs)
        return found

    def plain_source(self, value: SSAValue) -> tfg.NodeOp | None:
        """A value's producer, if to wait for that node is the same as to wait for the value.

        A Switch's token is live on both sides, a fed node need not run at all, and a conditional
        may run only the part of a branch that the value needs.
        """
        node = tfg.producer(value)
        if node is None or node.op_type in V1_CONTROL_FLOW or node in self.fed or is_inlined(node):
            return None
        return node

    def is_wanted(self, node: tfg.NodeOp) -> bool:
        """Whether anything uses, feeds or fetches the node."""
        return is_used(node) or node in self.pinned or node in self._awaited

    def is_wanted_whole(self, node: tfg.NodeOp) -> bool:
        """Whether more may depend on the node than the present uses of its outputs."""
        return node in self.pinned or node in self._awaited or node.control.first_use is not None

    def is_private(self, node: tfg.NodeOp) -> bool:
        """Whether the node goes away with its one user."""
        return is_used_once(node) and node not in self.pinned and node not in self._awaited

    def is_anchored(self, value: SSAValue) -> bool:
        """Whether an effect or TF1 control flow is upstream, so that its edges may not be cut."""
        known = self._anchored

        def is_anchor(node: tfg.NodeOp) -> bool:
            has_effects = self.effects(node) and node.op_type not in HANDLES
            return has_effects or node.op_type in V1_CONTROL_FLOW

        def unknown_sources(node: tfg.NodeOp) -> list[tfg.NodeOp]:
            return [] if is_anchor(node) else [n for n in sources(node) if n not in known]

        start = tfg.producer(value)
        if start is not None and start not in known:
            for node in post_order([start], unknown_sources, AssertionError):
                known[node] = is_anchor(node) or any(known[source] for source in sources(node))
        return start is not None and known[start]

    @cached_property
    def names(self) -> NamePool:
        taken = [node.node_name for node in self.nodes()]
        if isinstance(self.body, tfg.FuncOp):
            ports = (*self.body.argument_attrs, *self.body.result_attrs)
            taken += [attr_value.text(port.get(ARG_NAME)) for port in ports]
        return NamePool(taken)

    # Editing

    def insert(self, new: tfg.NodeOp, beside: tfg.NodeOp) -> tfg.NodeOp:
        """Put a detached node before another, whose device and location it takes."""
        if DEVICE in beside.attributes:
            new.attributes.setdefault(DEVICE, beside.attributes[DEVICE])
        new.location = beside.location
        self.body.block.insert_op_before(new, beside)
        return new

    def add(
        self,
        beside: tfg.NodeOp,
        label: str,
        op_type: str,
        inputs: Sequence[SSAValue] = (),
        attrs: Mapping[str, Any] | None = None,
        controls: Sequence[SSAValue] = (),
    ) -> tfg.NodeOp:
        """A new node that serves another, and is named after it and `label`."""
        name = self.names.fresh(f"{beside.node_name}/{label}" if beside.node_name else label)
        return self.insert(tfg.create_node(op_type, name, inputs, attrs, controls), beside)

    def add_constant(self, beside: tfg.NodeOp, label: str, value: Array) -> SSAValue:
        """A Const for a node to read. In a TF1 loop or branch, it is tied to the node's context."""
        controls = self.context_of(beside) if self.has_v1_control_flow else ()
        attrs = {"dtype": as_dtype(value.dtype), "value": value}
        return self.add(beside, label, "Const", (), attrs, controls).results[0]

    @cached_property
    def has_v1_control_flow(self) -> bool:
        return any(node.op_type in V1_CONTROL_FLOW for node in self.nodes())

    def context_of(self, node: tfg.NodeOp) -> list[SSAValue]:
        """Controls that keep, without a node's inputs, all the waiting and deadness they bring."""
        return [*node.control_inputs, *self.anchors(node.inputs, node)]

    def anchors(self, values: Iterable[SSAValue], beside: tfg.NodeOp) -> list[SSAValue]:
        """A control for each of the values that is anchored, to wait for in its place."""
        controls: list[SSAValue] = []
        for value in filter(self.is_anchored, dict.fromkeys(values)):
            source = self.plain_source(value) or self.add(beside, "after", "Identity", [value])
            controls.append(source.control)
        return controls

    def become(
        self,
        node: tfg.NodeOp,
        op_type: str,
        inputs: Sequence[SSAValue] = (),
        attrs: Mapping[str, Any] | None = None,
        controls: Sequence[SSAValue] | None = None,
    ) -> tfg.NodeOp:
        """Replace a node by one with its name, its outputs and, by default, its control inputs."""
        waits = node.control_inputs if controls is None else list(dict.fromkeys(controls))
        return self.substitute(node, tfg.create_node(op_type, node.node_name, inputs, attrs, waits))

    def substitute(self, node: tfg.NodeOp, new: tfg.NodeOp) -> tfg.NodeOp:
        """Put a detached node in the place of another, whose further outputs must be unused."""
        self.insert(new, node)
        for members in (self.pinned, self.fed):
            if node in members:
                members.remove(node)
                members.add(new)
        if node.node_name == new.node_name and COLOCATION in node.attributes:
            new.attributes.setdefault(COLOCATION, node.attributes[COLOCATION])
        self.forward(node, new.outputs, new.control)
        return new

    def bypass(
        self,
        node: tfg.NodeOp,
        values: Sequence[SSAValue],
        controls: Sequence[SSAValue] | None = None,
    ) -> None:
        """Give a node's users other values. An identity stays if its name or edges are needed."""
        waits = node.control_inputs if controls is None else controls
        if not waits and not self.is_wanted_whole(node) and not any(map(is_reference, values)):
            self.forward(node, values)
        else:
            op_type = {0: "NoOp", 1: "Identity"}.get(len(values), "IdentityN")
            self.become(node, op_type, values, controls=waits)

    def forward(
        self, node: tfg.NodeOp, values: Sequence[SSAValue], control: SSAValue | None = None
    ) -> None:
        """Move all the uses of a node's results to other values, and erase it."""
        moves: dict[SSAValue, SSAValue] = dict(zip(node.outputs, values, strict=False))
        if control is not None:
            moves[node.control] = control
        is_postponed = node in self._awaited
        for user in dict.fromkeys(use.operation for old in moves for use in old.uses):
            if len(user._operands) > _WIDE:
                is_postponed = True
            else:
                user.operands = [moves.get(value, value) for value in user._operands]
        if is_postponed:
            self._postponed.update(moves)
            self._awaited.update(value.owner for value in moves.values())
            self._awaited.discard(node)
        if not is_used(node):
            self.erase([node])

    def rewire(self, node: tfg.NodeOp, operands: Iterable[SSAValue]) -> None:
        """Give a node other operands."""
        before = sources(node)
        tfg.set_operands(node, operands)
        self._release(before)

    def push_controls(self, node: tfg.NodeOp) -> bool:
        """Make a node's users wait for its controls too, if they can and edges do not multiply."""
        controls, followers = node.control_inputs, users(node)
        nodes = [user for user in followers if isinstance(user, tfg.NodeOp) and needs_all(user)]
        if len(nodes) < len(followers) or node in self._awaited:
            return False
        is_cheap = len(controls) * len(nodes) <= len(controls) + len(nodes)
        if not is_cheap or any(len(user.operands) + len(controls) > _WIDE for user in nodes):
            return False
        for user in nodes:
            tfg.set_operands(user, [*user.operands, *controls])
        return True

    def set_control_results(self, controls: Mapping[str, SSAValue]) -> None:
        assert isinstance(self.body, tfg.FuncOp)
        before = sources(self.body.terminator)
        tfg.edit.set_control_results(self.body, controls)
        self._release(before)

    def erase(self, doomed: Sequence[tfg.NodeOp]) -> None:
        """Erase nodes that only use each other, and then whatever only they used."""
        before = [source for node in doomed for source in sources(node)]
        tfg.erase_nodes(doomed)
        self._has_erased = True
        self._release(before)

    def keep_only(self, needed: Iterable[tfg.NodeOp]) -> None:
        """Erase all other nodes. `needed` holds whatever its nodes use."""
        kept = set(needed)
        tfg.erase_nodes(node for node in self.nodes() if node not in kept)
        self._has_erased = True

    def _release(self, pending: list[tfg.NodeOp]) -> None:
        while pending:
            node = pending.pop()
            if node.parent is None or self.is_wanted(node):
                continue
            if node.results[0] in self._postponed or not self.effects(node):
                pending += sources(node)
                tfg.erase_nodes([node])
                if node.op_type == "Const":  # A node is a cycle, and the collector is paused.
                    del node.attributes["value"]
                self._has_erased = True

    def _catch_up(self, user: Operation) -> None:
        before = sources(user)
        user.operands = [self._final(value) for value in user._operands]
        self._release(before)

    def _final(self, value: SSAValue) -> SSAValue:
        while value in self._postponed:
            value = self._postponed[value]
        return value

    def flush(self) -> None:
        """Make the postponed changes, so that every use is where it belongs."""
        involved = [n for pair in self._postponed.items() for v in pair if (n := tfg.producer(v))]
        tfg.replace_values(self._postponed)
        self._awaited.clear()
        self._release(involved)
        self._postponed.clear()

    def close(self) -> None:
        self.flush()
        if self._has_erased:
            forget_lost_colocations(self.nodes())
