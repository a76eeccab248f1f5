import math
from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import SSAValue
from xdsl.passes import ModulePass

from tfir.dialects import tfg
from tfir.dialects.proto import tensors
from tfir.dialects.proto.dtypes import DType
from tfir.dialects.proto.errors import OpError
from tfir.dialects.proto.op_types import V1_CONTROL_FLOW
from tfir.dialects.proto.tensors import TensorValue
from tfir.dialects.tf_type import dtype_of
from tfir.passes.rewriting.edges import is_used
from tfir.passes.rewriting.evaluation import evaluate
from tfir.passes.rewriting.scope import Scope, scopes
from tfir.passes.shapes import rules
from tfir.passes.shapes.analysis import MOVERS, Analysis
from tfir.passes.shapes.facts import MAX_ARRAY_RANK, Fact, known

_MOST_CONTROLS = 8
_FROM_SHAPES = frozenset(("Rank", "Shape", "ShapeN", "Size", "TensorListLength", *MOVERS))
# No rule gives the size of these ops' outputs, but it is in proportion to that of their inputs.
_BOUNDED = {"BroadcastArgs", "BroadcastGradientArgs", "ConcatOffset", "ListDiff", "Unique", "Where"}
_BOUNDED |= {"DataFormatDimMap", "DataFormatVecPermute", "ReduceJoin", "StringJoin"}


@dataclass(frozen=True)
class FoldConstants(ModulePass):
    """Compute now what depends only on constants and on static shapes.

    A node stays if it has effects, would fail, or gives more than `max_bytes` and also more than
    its inputs hold. A new constant waits for whatever the node waited for.
    """

    name = "fold-constants"
    max_bytes: int = 128 << 10

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for scope in scopes(op):
            facts = Analysis(scope.fed)
            for node in scope.sweep():
                if not (inputs := node.inputs) or node.op_type in V1_CONTROL_FLOW:
                    continue
                if all(tfg.producer(value, "Const") for value in inputs):
                    self._fold(scope, node)
                elif node.op_type in _FROM_SHAPES:
                    _fold_from_shapes(scope, facts, node)

    def _fold(self, scope: Scope, node: tfg.NodeOp) -> None:
        constants = dict.fromkeys(filter(None, map(tfg.producer, node.inputs)))
        given: dict[SSAValue, TensorValue] = {
            c.results[0]: tensor
            for c in constants
            if c not in scope.fed and (tensor := tfg.constant_value(c))
        }
        if len(given) < len(constants) or scope.effects(node) or not node.outputs:
            return
        if not is_used(node) and node not in scope.pinned:
            return
        inputs = [given[value] for value in node.inputs]
        results: Sequence[TensorValue] | None
        if node.op_type == "Identity":
            is_cheap = _size(inputs[0]) <= self.max_bytes or all(map(scope.is_private, constants))
            results = inputs if is_cheap else None
        else:
            limit = max(self.max_bytes, sum(map(_size, given.values())))
            # A constant that is stored short counts for what it holds, not for what it stands for.
            is_short = any(_size(t) > max(self.max_bytes, 2 * _stored_size(t)) for t in inputs)
            results = None if is_short else _compute(node, inputs, limit)
        if results is not None:
            waits = [value for each in (node, *constants) for value in each.control_inputs]
            _replace(scope, node, results, waits)


def _stored_size(tensor: TensorValue) -> int:
    data = tensor.data
    return len(data) if isinstance(data, bytes) else sum(len(item) + 8 for item in data)


def _size(tensor: TensorValue) -> int:
    if isinstance(tensor.data, bytes) or not tensor.size:
        return tensor.size * tensor.dtype.numpy.itemsize
    return _stored_size(tensor) + (tensor.size - len(tensor.data)) * (len(tensor.data[-1]) + 8)


def _compute(
    node: tfg.NodeOp, inputs: Sequence[TensorValue], limit: int
) -> list[TensorValue] | None:
    """The size of the result is checked first, so that a huge one is never made."""
    dtypes = [dtype_of(value.type) for value in node.outputs]
    if not all(dtypes) or DType.resource in dtypes or DType.variant in dtypes:
        return None
    if any(len(tensor.shape) > MAX_ARRAY_RANK for tensor in inputs):
        return None
    arrays = [tensor.array() for tensor in inputs]
    try:
        expected = rules.infer(
            node, [Fact.of(x, t.dtype) for x, t in zip(arrays, inputs, strict=True)]
        )
    except OpError:
        return None
    if node.op_type not in _BOUNDED:
        sizes = [
            math.prod(known(fact.dims)) * fact.dtype.numpy.itemsize
            for fact in expected
            if fact.is_static and fact.dtype
        ]
        if len(sizes) < len(expected) or sum(sizes) > limit:
            return None
    if (outputs := evaluate(node, arrays)) is None:
        return None
    results = [*map(tensors.from_array, outputs, dtypes)]
    return results if sum(map(_size, results)) <= limit else None


def _fold_from_shapes(scope: Scope, facts: Analysis, node: tfg.NodeOp) -> None:
    if dtype_of(node.results[0].type) not in (DType.int32, DType.int64):
        return
    values = [value for output in node.outputs if (value := facts.of(output).value) is not None]
    if len(values) == len(node.outputs) and (is_used(node) or node in scope.pinned):
        _replace(scope, node, [*map(tensors.from_array, values)], scope.context_of(node))


def _replace(
    scope: Scope, node: tfg.NodeOp, results: Sequence[TensorValue], waits: Sequence[SSAValue]
) -> None:
    waits = list(dict.fromkeys(waits))
    # Each later fold would inherit all of these, so a long list is put behind one NoOp.
    if len(waits) * len(results) > _MOST_CONTROLS and len(waits) > 1:
        waits = [scope.add(node, "start", "NoOp", controls=waits).control]
    attrs = [{"dtype": tensor.dtype, "value": tensor} for tensor in results]
    if len(results) == 1:
        scope.become(node, "Const", (), attrs[0], waits)
        return
    parts = [scope.add(node, f"output_{i}", "Const", (), a, waits) for i, a in enumerate(attrs)]
    scope.bypass(node, [part.results[0] for part in parts], ())
    scope.erase([part for part in parts if part.parent and not scope.is_wanted(part)])
