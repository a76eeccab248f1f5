"""Writing results where they are wanted, rather than copying them there."""

import bisect
from collections import defaultdict
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Operation, SSAValue
from xdsl.passes import ModulePass

from tfir.dialects import tfg
from tfir.dialects.prim import ops
from tfir.dialects.prim.attributes import type_of


@dataclass(frozen=True)
class ElideCopies(ModulePass):
    """Drop each launch that copies one whole buffer to another, if one buffer can serve as both."""

    name = "elide-prim-copies"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for function in op.ops:
            if isinstance(function, ops.FuncOp):
                elide_copies(function)


def elide_copies(function: ops.FuncOp) -> None:
    for block in list(function.walk_blocks()):
        _elide(block)


def _copied(op: Operation) -> tuple[SSAValue, SSAValue] | None:
    if not isinstance(op, ops.LaunchOp) or len((kernel := op.kernel.data).terms) != 2:
        return None
    is_whole = len(op.operands) == 2 and all(
        term.strides in ((), (1,)) and not term.rows and type_of(buffer).size == kernel.size
        for term, (buffer, _) in op.accesses
    )
    return (op.operands[0], op.operands[1]) if is_whole else None


def _elide(block: Block) -> None:
    steps = list(block.ops)
    touched: dict[SSAValue, list[int]] = defaultdict(list)
    written: dict[SSAValue, list[int]] = defaultdict(list)
    for time, step in enumerate(steps):
        for op in step.walk():
            for buffer in op.operands:
                touched[buffer].append(time)
            if isinstance(op, ops.LaunchOp):
                written[op.operands[-1]].append(time)
    for time, step in enumerate(steps):
        if (pair := _copied(step)) is None:
            continue
        source, target = pair
        is_local = sum(1 for _ in source.uses) == len(touched[source])
        if not (isinstance(source.owner, ops.BufferOp) and is_local and written[source]):
            continue
        first, last = touched[source][0], touched[source][-1]
        if (
            isinstance(steps[last], ops.YieldOp)
            or first < written[source][0]
            or time < written[source][-1]
        ):
            continue
        # Tiles overlap, so only a kernel of one element may write what it reads.
        is_single = type_of(source).size == 1 and isinstance(steps[first], ops.LaunchOp)
        if _any_between(touched[target], first + is_single, time - 1) or _any_between(
            written[target], time + 1, last
        ):
            continue
        tfg.erase_nodes([step])
        source.replace_all_uses_with(target)
        tfg.erase_nodes([source.owner])
        for times in (touched, written):
            times[target] = sorted(t for t in times[target] + times[source] if t != time)


def _any_between(times: list[int], first: int, last: int) -> bool:
    return bisect.bisect_left(times, first) < bisect.bisect_right(times, last)
