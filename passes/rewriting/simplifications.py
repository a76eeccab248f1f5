"""The rewrites of `simplify`. Each tells whether it has replaced the node."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np
from xdsl.ir import SSAValue

from tfir.dialects.proto import shapes
from tfir.dialects.proto.tensors import TensorValue
from tfir.dialects.tfg import NodeOp
from tfir.passes.rewriting.scope import Scope
from tfir.passes.shapes.analysis import Analysis

Rewrite: TypeAlias = Callable[[Scope, Analysis, NodeOp], bool]

RULES: defaultdict[str, list[Rewrite]] = defaultdict(list)


def _rewrites(op_types: str) -> Callable[[Rewrite], Rewrite]:
    def register(rewrite: Rewrite) -> Rewrite:
        for op_type in op_types.split():
            RULES[op_type].append(rewrite)
        return rewrite

    return register


def _bypass(scope: Scope, node: NodeOp, value: SSAValue) -> bool:
    scope.bypass(node, [value])
    return True


def _is_real(node: NodeOp) -> bool:
    return bool(node.attrs["T"].is_floating or node.attrs["T"].is_integer)


def _holds_only(tensor: TensorValue | None, number: float) -> bool:
    """Bit for bit, so that 0.0 and -0.0 differ."""
    if tensor is None or not (tensor.dtype.is_floating or tensor.dtype.is_integer):
        return False
    return tensor.is_splat and tensor.data == np.array(number).astype(tensor.dtype.numpy).tobytes()


def _broadcasts_into(shape: Sequence[int], facts: Analysis, value: SSAValue) -> bool:
    if not shape:
        return True
    dims = facts.of(value).shape
    if dims is None or len(dims) < len(shape):
        return False
    return all(m in (1, n) for m, n in zip(shape[::-1], dims[::-1], strict=False))


# The right operand that changes nothing. Adding 0.0 would turn -0.0 into 0.0.
_NEUTRAL = {"Add": -0.0, "AddV2": -0.0, "Sub": 0.0, "Div": 1, "Mul": 1, "Pow": 1, "RealDiv": 1}


@_rewrites(" ".join(_NEUTRAL))
def neutral_operand(scope: Scope, facts: Analysis, node: NodeOp) -> bool:
    x, y = node.inputs
    for kept, other in ((x, y), (y, x)) if node.op_type in ("Add", "AddV2", "Mul") else ((x, y),):
        tensor = scope.constant(other)
        if _holds_only(tensor, _NEUTRAL[node.op_type]):
            assert tensor is not None
            if _broadcasts_into(tensor.shape, facts, kept):
                return _bypass(scope, node, kept)
    return False


@_rewrites("Pow")
def power_of_two(scope: Scope, facts: Analysis, node: NodeOp) -> bool:
    exponent = scope.constant(node.inputs[1])
    if exponent is None or exponent.shape or not _holds_only(exponent, 2):
        return False
    return bool(scope.become(node, "Square", node.inputs[:1]))


@_rewrites("Square")
def squared_difference(scope: Scope, facts: Analysis, node: NodeOp) -> bool:
    inner = scope.absorbable(node.inputs[0], "Sub")
    if inner is None or not scope.is_private(inner) or not node.attrs["T"].is_floating:
        return False
    return bool(scope.become(node, "SquaredDifference", inner.inputs))


@_rewrites("Add AddV2 Sub")
def negated_operand(scope: Scope, facts: Analysis, node: NodeOp) -> bool:
    inner = scope.absorbable(node.inputs[1], "Neg")
    if inner is None or not scope.is_private(inner):
        return False
    op_type = "AddV2" if node.op_type == "Sub" else "Sub"
    return bool(scope.become(node, op_type, [node.inputs[0], inner.inputs[0]]))


@_rewrites("Conj Invert LogicalNot Neg")
def involution(scope: Scope, facts: Analysis, node: NodeOp) -> bool:
    inner = scope.absorbable(node.inputs[0], node.op_type)
    return inner is not None and _bypass(scope, node, inner.inputs[0])


@_rewrites("Abs Ceil Floor Relu Relu6 Rint Round Sign")
def idempotent(scope: Scope, facts: Analysis, node: NodeOp) -> bool:
    inner = scope.absorbable(node.inputs[0], node.op_type)
    return inner is not None and _is_real(node) and _bypass(scope, node, node.inputs[0])


@_rewrites("Cast")
def cast_to_same_type(scope: Scope, facts: Analysis, node: NodeOp) -> bool:
    return node.attrs["SrcT"] is node.attrs["DstT"] and _bypass(scope, node, node.inputs[0])


@_rewrites("AddN")
def sum_of_one(scope: Scope, facts: Analysis, node: NodeOp) -> bool:
    return len(node.inputs) == 1 and _bypass(scope, node, node.inputs[0])


@_rewrites("Select SelectV2")
def constant_selection(scope: Scope, facts: Analysis, node: NodeOp) -> bool:
    condition, *sides = node.inputs
    tensor = scope.constant(condition)
    if tensor is None or tensor.shape:
        return False
    kept, other = sides if tensor.array() else sides[::-1]
    # The other side must be a constant: computing anything else might fail.
    unused, shape = scope.constant(other), facts.of(kept).shape
    if unused is None:
        return False
    if node.op_type == "Select":
        return unused.shape == shape and _bypass(scope, node, kept)
    return _broadcasts_into(unused.shape, facts, kept) and _bypass(scope, node, kept)


def _ints(scope: Scope, value: SSAValue, rank: int = 1) -> list[int] | None:
    """The elements, flat, of a small constant of the given rank."""
    tensor = scope.constant(value)
    if tensor is None or len(tensor.shape) != rank or tensor.size > 512:
        return None
    values: list[int] = tensor.array().ravel().tolist()
    return values


def _permutation(scope: Scope, transpose: NodeOp) -> list[int] | None:
    order = _ints(scope, transpose.inputs[1])
    return order if order is not None and sorted(order) == [*range(len(order))] else None


def _has_rank(facts: Analysis, value: SSAValue, rank: int) -> bool:
    shape = facts.of(value).shape
    return shape is not None and len(shape) == rank


@_rewrites("Transpose")
def transposes(scope: Scope, facts: Analysis, node: NodeOp) -> bool:
    x, order = node.inputs[0], _permutation(scope, node)
    if order is None:
        return False
    inner = scope.absorbable(x, "Transpose")
    first = inner and _permutation(scope, inner)
    if inner and first and len(first) == len(order):
        x, order = inner.inputs[0], [first[axis] for axis in order]
    if order == sorted(order) and _has_rank(facts, x, len(order)):
        return _bypass(scope, node, x)
    if x is node.inputs[0]:
        return False
    merged = scope.add_constant(node, "perm", np.array(order, np.int32))
    return bool(scope.become(node, "Transpose", [x, merged]))


@_rewrites("MatMul")
def transposed_operands(scope: Scope, facts: Analysis, node: NodeOp) -> bool:
    inputs, flags = list(node.inputs), {}
    for position, flag in enumerate(("transpose_a", "transpose_b")):
        inner = scope.absorbable(inputs[position], "Transpose")
        if inner is not None and _permutation(scope, inner) == [1, 0]:
            inputs[position], flags[flag] = inner.inputs[0], not node.attrs[flag]
    return bool(flags and scope.become(node, "MatMul", inputs, {**node.attrs, **flags}))


@_rewrites("BroadcastTo ConcatV2 EnsureShape Reshape Slice Split Squeeze StridedSlice")
def same_static_shape(scope: Scope, facts: Analysis, node: NodeOp) -> bool:
    """If these ops keep a tensor's whole shape, they keep its elements."""
    others = list(node.inputs)
    x = others.pop(1 if node.op_type == "Split" else 0)
    if len(node.outputs) != 1 or (node.op_type == "ConcatV2" and len(others) > 1):
        return False
    before = facts.of(x)
    if not before.is_static or facts.of(node.results[0]).shape != before.shape:
        return False
    rank = 0 if node.op_type in ("ConcatV2", "Split") else 1
    given = [_ints(scope, value, rank) for value in others]
    if None in given or (node.op_type == "StridedSlice" and set(given[2] or ()) - {1}):
        return False
    return _bypass(scope, node, x)


@_rewrites("Reshape")
def same_but_batch(scope: Scope, facts: Analysis, node: NodeOp) -> bool:
    """A -1 that stands for the one unknown dimension."""
    x, target = node.inputs[0], _ints(scope, node.inputs[1])
    if target is None or target.count(-1) != 1 or 0 in target or min(target) < -1:
        return False
    return facts.of(x).shape == shapes.from_dims(target) and _bypass(scope, node, x)


@_rewrites("Reshape")
def reshapes(scope: Scope, facts: Analysis, node: NodeOp) -> bool:
    inner = scope.absorbable(node.inputs[0], "ExpandDims", "Reshape", "Squeeze")
    if inner is None or not all(scope.constant(value) for value in inner.inputs[1:]):
        return False
    # The inner node must be known to succeed. With no element, a -1 depends on the input's shape.
    before, between = facts.of(inner.inputs[0]), facts.of(inner.results[0])
    if not (before.is_static and between.is_static) or 0 in before.dims:
        return False
    new = scope.become(node, "Reshape", [inner.inputs[0], node.inputs[1]])
    same_static_shape(scope, facts, new)
    return True


@_rewrites("Tile")
def single_tile(scope: Scope, facts: Analysis, node: NodeOp) -> bool:
    x, counts = node.inputs[0], _ints(scope, node.inputs[1])
    if counts is None or set(counts) - {1}:
        return False
    return _has_rank(facts, x, len(counts)) and _bypass(scope, node, x)


@_rewrites("Pad")
def no_padding(scope: Scope, facts: Analysis, node: NodeOp) -> bool:
    x, paddings = node.inputs[0], scope.constant(node.inputs[1])
    if paddings is None or paddings.shape[1:] != (2,) or not _holds_only(paddings, 0):
        return False
    return _has_rank(facts, x, paddings.shape[0]) and _bypass(scope, node, x)


@_rewrites("All Any Max Mean Min Prod Sum")
def no_axes(scope: Scope, facts: Analysis, node: NodeOp) -> bool:
    return _ints(scope, node.inputs[1]) == [] and _bypass(scope, node, node.inputs[0])
