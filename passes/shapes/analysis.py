"""Facts for every value of a graph or function, without changing it."""

from collections.abc import Container, Iterable
from functools import reduce

import attrs
import numpy as np
from xdsl.ir import SSAValue

from tfir.dialects import tfg
from tfir.dialects.proto import shapes
from tfir.dialects.proto.dtypes import DType
from tfir.dialects.proto.errors import InvalidArgumentError, OpError
from tfir.dialects.proto.op_types import MERGES, PLACEHOLDERS
from tfir.dialects.proto.shapes import MAX_RANK
from tfir.dialects.proto.tensors import Array
from tfir.dialects.tf_type import dtype_of, shape_of
from tfir.dialects.tfg.order import cycle_error, is_back_edge, post_order
from tfir.passes.rewriting.evaluation import evaluate
from tfir.passes.shapes import rules
from tfir.passes.shapes.facts import MAX_ARRAY_RANK, Fact, either, known, product

_INDEX_TYPES = (DType.int32, DType.int64)
# The ops that only move elements about, and which of their inputs those come from.
MOVERS = {
    "Concat": slice(1, None),
    "ConcatV2": slice(-1),
    "Pack": slice(None),
    "Split": slice(1, None),
    **dict.fromkeys(("Cast", "ExpandDims", "Gather", "GatherV2", "Reshape"), slice(1)),
    **dict.fromkeys(("ReverseV2", "Slice", "Squeeze", "StridedSlice", "Unpack"), slice(1)),
}


def unknown(value: SSAValue) -> Fact:
    return Fact(dtype_of(value.type), None)


class Analysis(dict[SSAValue, Fact]):
    """The facts of the nodes visited so far. Nothing is known of any other value."""

    def __init__(
        self, fed: Container[tfg.NodeOp] = (), *, strict: bool = False, declared: bool = False
    ) -> None:
        """`strict` makes a contradiction an error; `declared` trusts the shapes of variables."""
        self._fed = fed
        self._strict = strict
        self._declared = declared
        self._effects = tfg.Effects({})

    def __missing__(self, value: SSAValue) -> Fact:
        return unknown(value)

    def of(self, value: SSAValue) -> Fact:
        """The fact of a value, after a visit to whatever it needs that has had none."""

        def unvisited(values: Iterable[SSAValue]) -> list[tfg.NodeOp]:
            return [node for v in values if v not in self and (node := tfg.producer(v))]

        def needs(node: tfg.NodeOp) -> list[tfg.NodeOp]:
            return unvisited(v for v in node.inputs if not is_back_edge(v, node))

        return self.visit_all(post_order(unvisited([value]), needs, cycle_error))[value]

    def visit_all(self, nodes: Iterable[tfg.NodeOp]) -> "Analysis":
        """Visit nodes that are given producers first."""
        for node in nodes:
            self.visit(node)
        return self

    def visit(self, node: tfg.NodeOp) -> None:
        try:
            facts = self.infer(node, [self[value] for value in node.inputs])
        except OpError as error:
            if self._strict and isinstance(error, InvalidArgumentError):
                raise node.locate(error) from None
            facts = [*map(unknown, node.outputs)]
        self.update(zip(node.results, facts, strict=False))

    def infer(self, node: tfg.NodeOp, inputs: list[Fact]) -> list[Fact]:
        op_type = node.op_type
        if op_type in PLACEHOLDERS:
            output = node.results[0]
            shape = shapes.merge(node.attrs["shape"], shape_of(output.type))
            return [Fact(dtype_of(output.type), shape)]
        if node in self._fed:
            return [*map(unknown, node.outputs)]
        if op_type in ("Enter", "Exit", "LoopCond", "NextIteration", "RefSwitch", "Switch"):
            return [inputs[0]] * len(node.outputs)
        if op_type in MERGES:
            # A loop variable may change its shape from one iteration to the next.
            is_loop = any(is_back_edge(value, node) for value in node.inputs)
            merged = unknown(node.results[0]) if is_loop else reduce(either, inputs)
            return [merged, Fact(DType.int32, ())]
        if self._declared and op_type == "VariableV2":
            return [Fact(node.attrs["dtype"], node.attrs["shape"])]
        if self._declared and op_type == "VarHandleOp":
            return [Fact(DType.resource, (), held=node.attrs["shape"])]
        facts = rules.infer(node, inputs)
        if facts and inputs and _is_shape_like(facts[0]) and not self._effects(node):
            return _with_values(node, inputs, facts)
        return facts


def _is_shape_like(fact: Fact) -> bool:
    if fact.dtype not in _INDEX_TYPES or fact.shape is None or fact.value is not None:
        return False
    size = product(fact.shape)
    return size is not None and size <= MAX_RANK and len(fact.shape) <= MAX_ARRAY_RANK


def _with_values(node: tfg.NodeOp, inputs: list[Fact], facts: list[Fact]) -> list[Fact]:
    """Work out the small integers that shapes are made of, as far as they are known."""
    values = [fact.value for fact in inputs if fact.value is not None]
    if len(values) == len(inputs):
        results = evaluate(node, values) if all(x.size <= MAX_RANK for x in values) else None
        return facts if results is None else [*map(Fact.of, results, (f.dtype for f in facts))]
    moved = range(len(inputs))[MOVERS.get(node.op_type, slice(0))]
    for position, fact in enumerate(inputs):
        if fact.value is None and not (position in moved and _is_shape_like(fact)):
            return facts
    # Unknown elements are filled in two ways. What comes out the same both times is known.
    first, second = (evaluate(node, [_filled(fact, n) for fact in inputs]) for n in (0, 1))
    return facts if first is None or second is None else [*map(_partly, facts, first, second)]


def _filled(fact: Fact, filler: int) -> Array:
    if fact.value is not None:
        return fact.value
    assert fact.dtype is not None
    elements = [filler if n is None else n for n in fact.partial_ints]
    return np.array(elements, fact.dtype.numpy).reshape(known(fact.dims))


def _partly(fact: Fact, first: Array, second: Array) -> Fact:
    if np.array_equal(first, second):
        return Fact.of(first)
    pairs = zip(first.ravel().tolist(), second.ravel().tolist(), strict=True)
    return attrs.evolve(fact, elements=tuple(m if m == n else None for m, n in pairs))


def static_shape(value: SSAValue) -> shapes.Shape:
    """A value's shape as TensorFlow would report it, from the nodes that it depends on."""
    return Analysis(declared=True).of(value).shape
