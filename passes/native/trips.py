"""How often a loop can run."""

from collections.abc import Iterator

import numpy as np
from xdsl.ir import BlockArgument, SSAValue

from tfir.dialects.prim import ops
from tfir.dialects.prim.attributes import type_of


def most_trips(loop: ops.WhileOp) -> int | None:
    """A bound, if the loop goes on only while some counter is less than a constant."""
    end = loop.body.block.last_op
    assert isinstance(end, ops.YieldOp)
    bounds = []
    for following, limit in _comparisons(end.operands[0]):
        match _inputs(following, "add"):
            case [BlockArgument(index=index) as counter, step] if counter.block is end.parent:
                first, stride, stop = map(_integer, (loop.operands[index], step, limit))
                if first is None or stride != 1 or stop is None:
                    continue
                wraps = first == np.iinfo(type_of(counter).dtype.numpy).max
                if end.operands[index] is following and not wraps:
                    bounds.append(max(stop - first, 1))
    return min((bound for bound in bounds if bound < 1 << 63), default=None)


def _comparisons(flag: SSAValue) -> Iterator[tuple[SSAValue, ...]]:
    """The pairs whose first must be less than their second for the flag to be true."""
    pending = [flag]
    for value in pending:
        pending += [each for each in _inputs(value, "and") if each not in pending]
        if pair := _inputs(value, "less"):
            yield pair


def _inputs(value: SSAValue, function: str) -> tuple[SSAValue, ...]:
    """The scalars that the value is that function of, if it is."""
    op = value.owner
    if not isinstance(op, ops.MapOp) or op.function.data != function:
        return ()
    return tuple(op.operands) if all(type_of(x).size == 1 for x in op.operands) else ()


def _integer(value: SSAValue) -> int | None:
    op, held = value.owner, type_of(value)
    if not isinstance(op, ops.ConstantOp) or not held.dtype.is_integer or held.size != 1:
        return None
    return int(op.value.data.stored()[0])
