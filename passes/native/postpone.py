"""Moving checks out of the way of the work."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue
from xdsl.passes import ModulePass

from tfir.dialects.prim import ops


@dataclass(frozen=True)
class PostponeChecks(ModulePass):
    """Move each check, with the kernel of its flag, down to the next loop or branch, or the end.

    There no thread waits for it. Only a loop relies on a check, in order to end: no kernel can
    trap or leave its buffers.
    """

    name = "postpone-prim-checks"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for function in op.ops:
            if isinstance(function, ops.FuncOp) and function.is_fused:
                postpone_checks(function)


def postpone_checks(function: ops.FuncOp) -> None:
    block = function.block
    late: dict[Operation, Operation] = {}  # each op that moves, and the op that it moves up to
    overwritten: set[SSAValue] = set()
    barrier = block.last_op
    assert barrier is not None
    for op in reversed(block.ops):
        if op.regions:
            barrier, overwritten = op, set()
        elif overwritten.isdisjoint(op.operands) and _only_checks(op, late):
            late[op] = barrier
        elif isinstance(op, ops.LaunchOp):
            overwritten.add(op.operands[-1])
    for op, before in reversed(late.items()):
        block.insert_op_before(block.detach_op(op), before)


def _only_checks(op: Operation, late: dict[Operation, Operation]) -> bool:
    if not isinstance(op, ops.LaunchOp):
        return isinstance(op, ops.CheckOp)
    users = {use.operation for use in op.operands[-1].uses} - {op}
    return not op.kernel.data.shape and all(user in late for user in users)
