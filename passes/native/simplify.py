"""Dropping work that lowering made but the result does not need."""

from collections import ChainMap
from collections.abc import Hashable
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Operation
from xdsl.passes import ModulePass

from tfir.dialects import tfg
from tfir.dialects.prim import ops
from tfir.passes.native.bounds import Bounds
from tfir.passes.native.narrow import narrow

_LARGEST_COMPARED = 1 << 16  # elements of a constant; weights are seldom equal, and slow to hash


@dataclass(frozen=True)
class SimplifyPrim(ModulePass):
    """Compute equal primitives once and only where they are read, and drop checks that cannot fail.

    So convolutions of one input share its padding and its transform, a model whose last token is
    fetched skips the others in its last layer, and an index that is built from constants and
    comparisons is not checked. It applies before fusion.
    """

    name = "simplify-prim"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for function in op.ops:
            if isinstance(function, ops.FuncOp) and not function.is_fused:
                simplify(function)


def simplify(function: ops.FuncOp) -> None:
    _simplify(function.block, ChainMap(), Bounds())
    for op in list(function.walk(reverse=True)):
        if isinstance(op, (*ops.PURE, ops.ConstantOp)) and not op.results[0].first_use:
            tfg.erase_nodes([op])
        else:
            narrow(op)


def _simplify(block: Block, seen: ChainMap[Hashable, Operation], bounds: Bounds) -> None:
    for op in list(block.ops):
        for region in op.regions:
            _simplify(region.block, seen.new_child(), bounds)
        key = _key(op)
        if isinstance(op, ops.CheckOp) and bounds[op.operands[0]].low:
            tfg.erase_nodes([op])
        elif key is None or (first := seen.setdefault(key, op)) is op:
            bounds.learn(op)
        else:
            for result, earlier in zip(op.results, first.results, strict=True):
                result.replace_all_uses_with(earlier)
            tfg.erase_nodes([op])


def _key(op: Operation) -> Hashable:
    """Equal for ops of which the first can stand for the others."""
    if isinstance(op, ops.ConstantOp):
        return op.value.data if op.value.data.size <= _LARGEST_COMPARED else None
    if isinstance(op, (*ops.PURE, ops.CheckOp)):
        return op.name, *op.operands, *op.result_types, frozenset(op.properties.items())
    return None
