"""Facts across calls, conditionals and loops."""

from collections.abc import Container, Mapping, Sequence
from functools import reduce

from tfir.dialects import tfg
from tfir.dialects.proto.op_types import CALLS, CHOICES, LOOPS
from tfir.dialects.tf_type import FuncAttr, dtype_of, shape_of
from tfir.dialects.tfg import signature
from tfir.dialects.tfg.order import in_order
from tfir.passes.shapes.analysis import Analysis, unknown
from tfir.passes.shapes.facts import Fact, either

MAX_DEPTH = 48
"""Nothing is claimed for the arguments of functions that are called more deeply."""


class Program:
    """One analysis for each function, which holds for all of its callers.

    A function is analysed again only when a caller knows less than those before it, so the
    number of times is bounded by the ranks of its arguments.
    """

    def __init__(self, library: Mapping[str, tfg.FuncOp]) -> None:
        self.analyses: dict[tfg.FuncOp, Analysis] = {}
        self._library = {name: f for name, f in library.items() if not f.is_generic}
        self._active: set[tfg.FuncOp] = set()
        self._opaque: list[tfg.FuncOp] = []  # called in some way that tells nothing

    def visit_graph(self, graph: tfg.GraphOp, fed: Container[tfg.NodeOp]) -> Analysis:
        found = _Body(self, fed, strict=True).visit_all(in_order(graph.block))
        self._visit_opaque()
        return found

    def visit_entry(self, function: tfg.FuncOp) -> None:
        """A function that is called from outside takes what its arguments' types declare."""
        types = [argument.type for argument in function.arguments]
        self._results(function, [Fact(dtype_of(each), shape_of(each)) for each in types])
        self._visit_opaque()

    def _visit_opaque(self) -> None:
        done = set()
        while self._opaque:
            if (function := self._opaque.pop()) not in done:
                done.add(function)
                self._results(function, [*map(unknown, function.arguments)])

    def through(self, node: tfg.NodeOp, inputs: list[Fact]) -> list[Fact]:
        """The outputs of a node that calls functions."""
        callees = [*tfg.callees(node)]
        found: list[Fact] | None = None
        if node.op_type in LOOPS:
            found = self._loop(node.attrs["cond"], node.attrs["body"], inputs)
        elif node.op_type in CHOICES:
            sides = [self._call(callee, inputs[1:]) for callee in callees]
            if all(side is not None and len(side) == len(node.outputs) for side in sides):
                found = [reduce(either, each) for each in zip(*filter(None, sides), strict=True)]
        elif node.op_type in CALLS or (len(callees) == 1 and not signature.find(node.op_type)):
            found = self._call(callees[0], inputs)
        else:
            self._opaque += filter(None, (self._library.get(f.symbol.data) for f in callees))
        outputs = [*map(unknown, node.outputs)]
        return found if found is not None and _are_alike(found, outputs) else outputs

    def _loop(self, cond: FuncAttr, body: FuncAttr, values: list[Fact]) -> list[Fact] | None:
        while (results := self._call(body, values)) is not None and _are_alike(results, values):
            widened = [*map(either, values, results)]
            if all(a is b for a, b in zip(widened, values, strict=True)):
                self._call(cond, values)
                return values
            values = widened
        self._opaque += filter(None, (self._library.get(f.symbol.data) for f in (cond, body)))
        return None

    def _call(self, callee: FuncAttr, arguments: Sequence[Fact]) -> list[Fact] | None:
        function = self._library.get(callee.symbol.data)
        if function is None or not _are_alike(arguments, [*map(unknown, function.arguments)]):
            return None
        if function in self._active or len(self._active) >= MAX_DEPTH:
            self._opaque.append(function)
            return None
        return self._results(function, arguments)

    def _results(self, function: tfg.FuncOp, arguments: Sequence[Fact]) -> list[Fact]:
        facts = self.analyses.get(function)
        if facts is not None:
            before = [facts[argument] for argument in function.arguments]
            arguments = [*map(either, before, arguments)]
            if any(a is not b for a, b in zip(arguments, before, strict=True)):
                facts = None
        if facts is None:
            facts = self.analyses[function] = _Body(self)
            facts.update(zip(function.arguments, arguments, strict=True))
            self._active.add(function)
            facts.visit_all(in_order(function.block))
            self._active.remove(function)
        return [facts[value] for value in function.terminator.inputs]


def _are_alike(first: Sequence[Fact], second: Sequence[Fact]) -> bool:
    return [fact.dtype for fact in first] == [fact.dtype for fact in second]


class _Body(Analysis):
    def __init__(
        self, program: Program, fed: Container[tfg.NodeOp] = (), *, strict: bool = False
    ) -> None:
        super().__init__(fed, strict=strict, declared=True)
        self._program = program

    def infer(self, node: tfg.NodeOp, inputs: list[Fact]) -> list[Fact]:
        declared = signature.find(node.op_type)
        if declared is None or declared.calls:
            found = self._program.through(node, inputs)
            if node not in self._fed:
                return found
        return super().infer(node, inputs)
