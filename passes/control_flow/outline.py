"""What loops and conditionals share: turning a region of nodes into functions and one call."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import cached_property

from xdsl.dialects.builtin import UnitAttr
from xdsl.ir import SSAValue

from tfir.dialects import attr_value, tfg
from tfir.dialects.proto.op_types import V1_CONTROL_FLOW
from tfir.dialects.tf_type import FuncAttr, dtype_of, tensor_type
from tfir.dialects.tfg import signature
from tfir.dialects.tfg.names import NamePool
from tfir.dialects.tfg.order import sort_block
from tfir.dialects.tfg.verify import is_reference
from tfir.passes.rewriting.colocations import forget_lost_colocations
from tfir.passes.rewriting.edges import is_used, sources, users
from tfir.passes.rewriting.scope import Scope


class Irregular(Exception):
    """A region is not one that can be converted safely."""


def require(condition: object) -> None:
    if not condition:
        raise Irregular


class Outliner:
    """Converts the regions of one body. New functions are held back until their region is done."""

    def __init__(self, scope: Scope, library: dict[str, tfg.FuncOp], names: NamePool) -> None:
        self.scope = scope
        self.library = library
        self.names = names
        self.functions: list[tfg.FuncOp] = []

    def check(self, region: Collection[tfg.NodeOp], outputs: Collection[tfg.NodeOp]) -> None:
        """Refuse a region that a run may reach into, or may want only a part of."""
        scope = self.scope
        for node in region:
            declared = signature.find(node.op_type)
            require(node not in scope.fed and (declared or node.op_type in self.library))
            require(not declared or not (declared.takes_references or declared.gives_references))
            require(node not in scope.pinned or node in outputs or self._is_leftover(node))
            require(node in outputs or all(user in region for user in users(node)))
        # The new node runs whole. That must not bring any fetch an effect or an input to feed.
        wanted = 0
        for node in outputs:
            wanted |= self._fetched_by[node]
        outside = (source for node in region for source in sources(node) if source not in region)
        for node in (*filter(scope.effects, region), *outside):
            is_harmless = node.op_type == "Const" and not node.operands
            require(is_harmless or self._fetched_by[node] & wanted == wanted)

    def _is_leftover(self, node: tfg.NodeOp) -> bool:
        """TensorFlow makes pivots and exits that nothing uses. They are not meant as outputs."""
        if self.scope.fetches or is_used(node):
            return False
        is_pivot = node.op_type == "Identity" and tfg.producer(node.inputs[0], "Switch")
        return bool(is_pivot) or node.op_type in ("Exit", "Merge", "Switch")

    @cached_property
    def _fetched_by(self) -> defaultdict[tfg.NodeOp, int]:
        """For each node, the fetches that need it, as bits."""
        scope = self.scope
        order = tfg.order.in_order(scope.body.block)
        bits: defaultdict[tfg.NodeOp, int] = defaultdict(int)
        roots = [n for n in order if n in scope.pinned and n not in scope.fed]
        for index, root in enumerate(n for n in roots if not self._is_leftover(n)):
            bits[root] = 1 << index
        pending = dict.fromkeys(order)
        while pending:
            node, _ = pending.popitem()
            for source in sources(node):
                if bits[node] & ~bits[source]:
                    bits[source] |= bits[node]
                    pending[source] = None
        return bits

    def function(
        self,
        stem: str,
        parameters: Sequence[SSAValue],
        inside: Mapping[SSAValue, int],
        nodes: Sequence[tfg.NodeOp],
        results: Sequence[SSAValue],
        convert: Callable[["Outliner"], None],
    ) -> FuncAttr:
        """A function that copies `nodes`, given producers first, and in which `convert` has run.

        `inside` tells which of the `parameters` each value from elsewhere is. Controls from
        elsewhere are left out: the caller waits for them.
        """
        require(all(dtype_of(value.type) for value in (*parameters, *results)))
        taken = NamePool(node.node_name for node in nodes)
        arguments, returned = (
            {taken.fresh(f"{kind}{i}"): tensor_type(dtype_of(v.type)) for i, v in enumerate(side)}
            for kind, side in (("input", parameters), ("output", results))
        )
        symbol = "".join(c if c.isascii() and c.isalnum() else "_" for c in stem).strip("_")
        function = tfg.FuncOp(self.names.fresh(symbol), arguments, returned)
        function.location = self.scope.body.location
        values: dict[SSAValue, SSAValue] = {}
        formal = function.arguments

        def lookup(value: SSAValue) -> SSAValue:
            require(value in values or value in inside)
            return values[value] if value in values else formal[inside[value]]

        for node in nodes:
            controls = [values[value] for value in node.control_inputs if value in values]
            copy = tfg.copy_node(node, [*map(lookup, node.inputs), *controls])
            function.block.add_op(copy)
            values.update(zip(node.results, copy.results, strict=True))
        function.block.add_op(tfg.ReturnOp([*map(lookup, results)]))
        self._finish(function, convert)
        return attr_value.function(function.sym_name)

    def _finish(self, function: tfg.FuncOp, convert: Callable[["Outliner"], None]) -> None:
        scope = Scope(function, self.scope.effects, tfg.Interface())
        inner = Outliner(scope, self.library, self.names)
        convert(inner)
        scope.close()
        nodes = scope.nodes()
        require(not any(node.op_type in V1_CONTROL_FLOW for node in nodes))
        forget_lost_colocations(nodes)
        sort_block(function.block)
        if effects := {node.node_name: node.control for node in filter(scope.effects, nodes)}:
            tfg.edit.set_control_results(function, effects)
            function.attributes["is_stateful"] = UnitAttr()
        self.library[function.sym_name] = function
        self.functions += [*inner.functions, function]

    def attempt(self, conversion: Callable[[], list[tfg.NodeOp]]) -> list[tfg.NodeOp] | None:
        """The nodes that a conversion makes; or None, with nothing changed, if it gives up."""
        count = len(self.functions)
        try:
            return conversion()
        except Irregular:
            del self.functions[count:]
            return None

    def replace(
        self,
        region: Collection[tfg.NodeOp],
        call: tfg.NodeOp,
        outputs: Mapping[tfg.NodeOp, int],
    ) -> list[tfg.NodeOp]:
        """Put a call for a region. Each of its `outputs` becomes an identity of a result."""
        scope = self.scope
        first = next(iter(region))
        scope.body.block.insert_op_before(call, first)
        call.location = first.location
        made = [call]
        moves: dict[SSAValue, SSAValue] = {}
        for old, index in outputs.items():
            new = scope.insert(
                tfg.create_node("Identity", old.node_name, [call.results[index]]), old
            )
            moves |= {old.results[0]: new.results[0], old.control: new.control}
            self._fetched_by[new] = self._fetched_by[old]
            self._fetched_by[call] |= self._fetched_by[old]
            if old in scope.pinned:
                scope.pinned.add(new)
            made.append(new)
        tfg.replace_values(moves)
        scope.erase(list(region))
        return made

    def op_type(self, stateful: str, functions: Iterable[FuncAttr]) -> str:
        has_effects = any(self.scope.effects.of_function(f.symbol.data) for f in functions)
        return stateful if has_effects else f"Stateless{stateful}"


def require_values(values: Iterable[SSAValue]) -> None:
    """A reference is read when its user runs, which a function's argument cannot imitate."""
    require(not any(map(is_reference, values)))
