"""TF1 control flow on the ordinary executor.

Deadness is a wrapper around the kernels that a Switch can reach. A loop's frame is one step, whose
kernel runs the plan of the frame's own nodes until no NextIteration is live.
"""

from collections.abc import Sequence
from typing import Any, TypeAlias

import attrs
import numpy as np
from xdsl.ir import SSAValue

from tfir.dialects import tfg
from tfir.dialects.proto.errors import InvalidArgumentError, ResourceExhaustedError
from tfir.dialects.proto.op_types import ENTERS, EXITS, MERGES, NEXT_ITERATIONS, SWITCHES
from tfir.dialects.tfg.order import is_back_edge
from tfir.runtime.executor import DEAD, Plan
from tfir.runtime.kernels.arguments import frozen, scalar
from tfir.runtime.kernels.context import CURRENT_RUN
from tfir.runtime.kernels.graph import identity
from tfir.runtime.kernels.registry import Kernel, kernel, plain_kernel

SOURCES_OF_DEADNESS = (*SWITCHES, *ENTERS)
MAX_LOOP_DEPTH = 100
LIVE = np.array(True)
"""The control token of a node that ran."""


@attrs.define(eq=False)
class Frame:
    """The nodes and inner frames of one loop. Its Enter nodes belong to the frame around it."""

    parent: "Frame | None" = None
    depth: int = 0
    members: list["Member"] = attrs.Factory(list)
    enters: list[tfg.NodeOp] = attrs.Factory(list)


Member: TypeAlias = tfg.NodeOp | Frame


def nest(nodes: Sequence[tfg.NodeOp], fed: set[SSAValue]) -> tuple[Frame, dict[SSAValue, Frame]]:
    """Sort nodes, given producers first, into frames. Also tells which frame sees each value."""
    root = Frame()
    children: dict[tuple[Frame, str], Frame] = {}
    seen_in: dict[SSAValue, Frame] = {}
    for node in nodes:
        frames = {seen_in.get(v, root) for v in node.operands if not is_back_edge(v, node)}
        if len(frames) > 1:
            raise node.locate(InvalidArgumentError("its inputs are in different loop frames"))
        frame = frames.pop() if frames else root
        frame.members.append(node)
        if node.op_type in ENTERS:
            key = frame, node.attrs["frame_name"]
            if key not in children:
                if frame.depth == MAX_LOOP_DEPTH:
                    message = f"loops are nested more than {MAX_LOOP_DEPTH} deep"
                    raise node.locate(ResourceExhaustedError(message))
                children[key] = Frame(frame, frame.depth + 1)
                frame.members.append(children[key])
            frame = children[key]
            frame.enters.append(node)
        elif node.op_type in EXITS:
            if frame.parent is None:
                raise node.locate(InvalidArgumentError("it is not inside a loop"))
            frame = frame.parent
        seen_in.update((result, frame) for result in node.results if result not in fed)
    return root, seen_in


def loop(body: Plan, invariant: Sequence[bool], carried: int) -> Kernel:
    """The kernel of a frame.

    The body takes the values that enter, of which some are `invariant`, and then the `carried`
    values from the iteration before. It returns the next carried values and then those that exit.
    """

    def run(*entering: Any) -> list[Any]:
        check_deadline = CURRENT_RUN.get().check_deadline
        later = [value if keep else DEAD for value, keep in zip(entering, invariant, strict=True)]
        results = body(*entering, *[DEAD] * carried)
        exits = results[carried:]
        while any(value is not DEAD for value in results[:carried]):
            check_deadline()
            results = body(*later, *results[:carried])
            exits = [a if b is DEAD else b for a, b in zip(exits, results[carried:], strict=True)]
        return exits

    return run


def with_deadness(run: Kernel, node: tfg.NodeOp, lone_output: bool) -> Kernel:
    """A kernel that also takes control tokens, and is skipped if an operand is dead.

    It gives a control token after its outputs, unless it has a lone output to serve as one.
    """
    count, has_outputs = len(node.inputs), bool(node.outputs)
    dead = DEAD if lone_output else [DEAD] * len(node.results)

    def guarded(*operands: Any) -> Any:
        for operand in operands:
            if operand is DEAD:
                return dead
        result = run(*operands[:count])
        return result if lone_output else (*result, LIVE) if has_outputs else (LIVE,)

    def merge(*operands: Any) -> Any:
        inputs = operands[:count]
        for value in inputs:
            if value is not DEAD:
                return *run(*inputs), LIVE
        return dead

    if node.op_type == "ControlTrigger":
        return lambda *operands: (LIVE,)
    return merge if node.op_type in MERGES else guarded


@plain_kernel("Switch", "RefSwitch")
def switch(data: Any, predicate: Any) -> Sequence[Any]:
    return (DEAD, data) if scalar(predicate, "the predicate") else (data, DEAD)


@kernel("_SwitchN")
def switch_n(*, num_outs: int) -> Kernel:
    def run(data: Any, index: Any) -> Sequence[Any]:
        taken = scalar(index, "the index")
        taken = taken if 0 <= taken < num_outs else num_outs - 1
        return [data if branch == taken else DEAD for branch in range(num_outs)]

    return run


@kernel(*MERGES)
def merge(*, N: int) -> Kernel:
    indices = [frozen(np.array(index, np.int32)) for index in range(N)]

    def run(*inputs: Any) -> Sequence[Any]:
        index = 0
        while inputs[index] is DEAD:
            index += 1
        return inputs[index], indices[index]

    return run


plain_kernel(*ENTERS, *EXITS, *NEXT_ITERATIONS, "LoopCond")(identity)
