"""From a fused `prim.func` to a program for the driver."""

import math
from typing import NamedTuple

import attrs
import numpy as np
from xdsl.ir import Block, Operation, SSAValue

from tfir.dialects.prim import ops
from tfir.dialects.prim.attributes import ArrayType, type_of
from tfir.dialects.proto.tensors import Array
from tfir.runtime.native import constants, driver, memory, sharing
from tfir.runtime.native.driver import ARENA, DONE, FIRST_ARGUMENT, IF_FALSE, IF_TRUE, NEXT, PROGRAM
from tfir.runtime.native.kernel_cache import compile_kernels
from tfir.runtime.native.schedule import Schedule, schedule
from tfir.runtime.native.target import Target
from tfir.runtime.native.team import Team, team

_BETWEEN_INTERRUPTS = 30_000_000  # estimated cycles


@attrs.frozen
class Program:
    """Run it as `driver.run((words, arena, *arguments, *results), FIRST_INSTRUCTION)`."""

    words: Array
    arena_size: int
    arguments: list[ArrayType]
    results: list[ArrayType]
    team: Team | None
    shared: dict[int, float]
    """The estimated cycles of each launch that the team shares, by its position."""
    cycles: float
    has_loops: bool
    referenced: object
    """The code and the constants that `words` holds the addresses of."""


def assemble(function: ops.FuncOp, target: Target, threads: int) -> Program:
    return _Assembler(function, target, threads).finish()


class _Use(NamedTuple):
    """An operand whose two words are filled in once memory has been planned."""

    position: int
    buffer: SSAValue
    offset: int


class _Assembler:
    def __init__(self, function: ops.FuncOp, target: Target, threads: int) -> None:
        self.target, self.threads = target, threads
        self.words = [0] * driver.FIRST_INSTRUCTION
        self.launches: dict[int, Schedule] = {}
        self.uses: list[_Use] = []
        self.constants: list[tuple[_Use, constants.Request]] = []
        # Time is the position of an instruction.
        self.lifetimes: dict[SSAValue, memory.Lifetime] = {}
        self.scratch: set[SSAValue] = set()
        self.shared: dict[int, float] = {}
        self.has_loops = self.is_forked = False
        end = function.block.last_op
        assert isinstance(end, ops.YieldOp)
        self.arguments, self.results = list(function.block.args), list(end.operands)
        self._block(function.block)
        self._jump(DONE)

    def _block(self, block: Block) -> None:
        for op in block.ops:
            self._op(op)

    def _op(self, op: Operation) -> None:
        words = self.words
        match op:
            case ops.LaunchOp():
                self._launch(op)
            case ops.BufferOp() if self.is_forked:
                self.scratch.add(op.result)
            case ops.CheckOp():
                words[self._branch(op.operands[0], op.views[0].layout.offset) + IF_FALSE] = (
                    driver.FAILED
                )
            case ops.IfOp():
                test = self._branch(op.operands[0], op.views[0].layout.offset)
                self._block(op.then_region.block)
                skip = self._jump(DONE)
                words[test + IF_FALSE] = len(words)
                self._block(op.else_region.block)
                words[skip + IF_TRUE] = words[skip + IF_FALSE] = len(words)
            case ops.RepeatOp():
                self._loop(op)
            case ops.ForkOp() if self.is_forked:
                for band in op.bands:
                    self._block(band.block)
            case ops.ForkOp():
                self._fork(op)

    def _loop(self, op: ops.RepeatOp) -> None:
        self.has_loops = True
        entry = self._branch(op.flag, 0)
        start, first_use = len(self.words), len(self.uses)
        self._block(op.body.block)
        self.words[self._branch(op.flag, 0) + IF_TRUE] = start
        self.words[entry + IF_FALSE] = len(self.words)
        # What was written before the loop is needed again by its next iteration.
        for use in self.uses[first_use:]:
            if self.lifetimes[use.buffer].first < start:
                self._keep(use.buffer, len(self.words) - 1)

    def _fork(self, op: ops.ForkOp) -> None:
        words, first_use, count = self.words, len(self.uses), len(op.bands)
        position = len(words)
        if self.threads > 1:
            self.shared[position] = math.inf
        words += [driver.driver().fork, 0, count, count, *[0] * count]
        self.is_forked = True
        for index, band in enumerate(op.bands):
            words[position + driver.OPERANDS + index] = len(words)
            self._block(band.block)
            self._jump(DONE)
        self.is_forked = False
        words[position + NEXT] = len(words)
        # Bands run in any order, so what they share lives through all of them.
        for use in self.uses[first_use:]:
            if use.buffer not in self.scratch:
                self._keep(use.buffer, position)
                self._keep(use.buffer, len(words) - 1)

    def _branch(self, flag: SSAValue, offset: int) -> int:
        """A branch that falls through either way, until a destination is patched."""
        position = len(self.words)
        self.words += [0, *[position + driver.FLAG + 2] * 2]
        self._operand(position, ops.Operand(flag, offset))
        return position

    def _jump(self, destination: int) -> int:
        position = len(self.words)
        self.words += [0, destination, destination, PROGRAM, 0]
        return position

    def _launch(self, op: ops.LaunchOp) -> None:
        kernel, position = op.kernel.data, len(self.words)
        indices = [index for index, term in enumerate(kernel.terms) if term.is_access]
        operands = dict(zip(indices, (operand for _, operand in op.accesses), strict=True))
        known = [i for i in indices if isinstance(operands[i].buffer.owner, ops.ConstantOp)]
        plan = self.launches[position] = schedule(kernel, frozenset(known), self.target)
        chunks = 1 if self.is_forked else sharing.chunks(plan, self.threads)
        if chunks > 1:
            self.shared[position] = plan.cycles
        self.words += [0, position + driver.OPERANDS + 2 * len(operands), plan.tasks, chunks]
        for index, operand in operands.items():
            self._operand(position, operand, plan if index == plan.packed else None)

    def _operand(self, time: int, operand: ops.Operand, packed_for: Schedule | None = None) -> None:
        buffer, offset = operand
        use = _Use(len(self.words), buffer, offset * type_of(buffer).dtype.numpy.itemsize)
        self.words += [0, 0]
        if not isinstance(source := buffer.owner, ops.ConstantOp):
            self.uses.append(use)
            self._keep(buffer, time)
        elif packed_for is None:
            self.constants.append((use, constants.Request(source.value.data)))
        else:
            request = constants.Request(source.value.data, packed_for, offset)
            self.constants.append((use._replace(offset=0), request))

    def _keep(self, buffer: SSAValue, time: int) -> None:
        first, last, size = self.lifetimes.get(buffer) or (time, time, type_of(buffer).nbytes)
        self.lifetimes[buffer] = memory.Lifetime(min(first, time), max(last, time), size)

    def finish(self) -> Program:
        words = np.array(self.words, np.int64)
        arena_size = self._place_buffers(words)
        arrays = constants.place([request for _, request in self.constants])
        for ((position, _, offset), _), array in zip(self.constants, arrays, strict=True):
            words[position : position + 2] = PROGRAM, array.ctypes.data + offset - words.ctypes.data
        code = compile_kernels(self.launches.values())
        for position, plan in self.launches.items():
            words[position] = code[plan].address
        cycles = sum(plan.cycles for plan in self.launches.values())
        helpers = team(self.threads) if self.shared else None
        words[driver.TEAM] = helpers.address if helpers else 0
        words[driver.FUEL] = _BETWEEN_INTERRUPTS // (cycles + 1) + 1
        arguments, results = ([*map(type_of, side)] for side in (self.arguments, self.results))
        return Program(
            words=words,
            arena_size=arena_size,
            arguments=arguments,
            results=results,
            team=helpers,
            shared=self.shared,
            cycles=cycles,
            has_loops=self.has_loops,
            referenced=(code, arrays),
        )

    def _place_buffers(self, words: Array) -> int:
        """Fill in the operands, and give the arena's size. Each thread's scratch is at its end."""
        ends = self.arguments + self.results
        places = {buffer: (FIRST_ARGUMENT + n, 0) for n, buffer in enumerate(ends)}
        words[driver.BASE_COUNT] = scratch_base = FIRST_ARGUMENT + len(ends)
        for base, field in ((ARENA, driver.SCRATCH_START), (scratch_base, driver.SCRATCH_SIZE)):
            offsets, words[field] = memory.plan_arena(
                {
                    buffer: lifetime
                    for buffer, lifetime in self.lifetimes.items()
                    if buffer not in places and (buffer in self.scratch) == (base != ARENA)
                }
            )
            places.update((buffer, (base, offset)) for buffer, offset in offsets.items())
        for position, buffer, offset in self.uses:
            base, start = places[buffer]
            words[position : position + 2] = base, start + offset
        return int(words[driver.SCRATCH_START] + self.threads * words[driver.SCRATCH_SIZE])
