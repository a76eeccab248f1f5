"""From a fused `prim.func` to a program for the driver."""

from collections.abc import Iterable
from typing import NamedTuple
from weakref import WeakValueDictionary

import attrs
import numpy as np
from llvmlite import ir
from xdsl.ir import Block, Operation, SSAValue

from tfir.dialects.prim import ops
from tfir.dialects.prim.attributes import ArrayType, type_of
from tfir.dialects.proto.tensors import Array
from tfir.runtime.native import constants, driver, memory
from tfir.runtime.native.loop_nest import emit_kernel
from tfir.runtime.native.schedule import Schedule, schedule
from tfir.runtime.native.target import Library, Target
from tfir.runtime.native.team import Team, team

# In estimated cycles.
_WORTH_SHARING = 8_000  # about five times what it takes to deal out a launch and collect it
_CHUNK = 12_000
_BETWEEN_INTERRUPTS = 30_000_000
_CHUNKS_PER_THREAD = 16

_PROGRAM, _ARENA, _FIRST_ARGUMENT = range(3)  # the bases; the results follow the arguments


@attrs.frozen
class Program:
    """Run it as `driver.run((words, arena, *arguments, *results), FIRST_INSTRUCTION)`."""

    words: Array
    arena_size: int
    arguments: list[ArrayType]
    results: list[ArrayType]
    team: Team | None
    cycles: float
    has_loops: bool
    referenced: object
    """The code and the constants that `words` holds the addresses of."""


@attrs.define(eq=False)
class _Compiled:
    address: int
    library: Library


_KERNELS: WeakValueDictionary[Schedule, _Compiled] = WeakValueDictionary()


def _compile(schedules: Iterable[Schedule], target: Target) -> dict[Schedule, _Compiled]:
    found = {each: _KERNELS.get(each) for each in schedules}
    missing = {f"kernel{n}": each for n, each in enumerate(found) if found[each] is None}
    if missing:
        module = ir.Module()
        for name, each in missing.items():
            emit_kernel(module, name, each)
        library = Library(module, missing, target)
        for name, each in missing.items():
            found[each] = _KERNELS[each] = _Compiled(library.addresses[name], library)
    return {each: compiled for each, compiled in found.items() if compiled is not None}


def assemble(function: ops.FuncOp, target: Target, threads: int) -> Program:
    return _Assembler(function, threads, target).finish()


class _Use(NamedTuple):
    """An operand whose two words are filled in once memory has been planned."""

    position: int
    buffer: SSAValue
    offset: int


class _Assembler:
    def __init__(self, function: ops.FuncOp, threads: int, target: Target) -> None:
        self.threads, self.target = threads, target
        self.words = [0] * driver.FIRST_INSTRUCTION
        self.launches: dict[int, Schedule] = {}
        self.uses: list[_Use] = []
        self.constants: list[tuple[_Use, constants.Request]] = []
        self.lifetimes: dict[SSAValue, memory.Lifetime] = {}
        self.has_loops = self.is_shared = False
        end = function.block.last_op
        assert isinstance(end, ops.YieldOp)
        self.arguments, self.results = list(function.block.args), list(end.operands)
        self._block(function.block)
        self._jump(driver.DONE)

    def _block(self, block: Block) -> None:
        for op in block.ops:
            self._op(op)

    def _op(self, op: Operation) -> None:
        words = self.words
        match op:
            case ops.LaunchOp():
                self._launch(op)
            case ops.CheckOp():
                words[self._branch(op.views[0]) + 2] = driver.FAILED
            case ops.IfOp():
                test = self._branch(op.views[0])
                self._block(op.then_region.block)
                skip = self._jump(0)
                words[test + 2] = len(words)
                self._block(op.else_region.block)
                words[skip + 1 : skip + 3] = [len(words)] * 2
            case ops.RepeatOp():
                self._loop(op)

    def _loop(self, op: ops.RepeatOp) -> None:
        self.has_loops = True
        flag = ops.Operand(op.flag, 0)
        entry = self._branch(flag)
        start, first_use = len(self.words), len(self.uses)
        self._block(op.body.block)
        self.words[self._branch(flag) + 1] = start
        self.words[entry + 2] = len(self.words)
        # What was written before the loop is needed again by its next iteration.
        for use in self.uses[first_use:]:
            if (lifetime := self.lifetimes[use.buffer]).first < start:
                self.lifetimes[use.buffer] = lifetime._replace(last=len(self.words) - 1)

    def _branch(self, flag: ops.View | ops.Operand) -> int:
        """A branch that falls through either way, until a target is patched."""
        position = len(self.words)
        self.words += [0, position + 5, position + 5]
        offset = flag.layout.offset if isinstance(flag, ops.View) else flag.offset
        self._operand(position, ops.Operand(flag[0], offset))
        return position

    def _jump(self, target: int) -> int:
        self.words += [0, target, target, _PROGRAM, 0]
        return len(self.words) - 5

    def _launch(self, op: ops.LaunchOp) -> None:
        kernel, position = op.kernel.data, len(self.words)
        indices = [index for index, term in enumerate(kernel.terms) if term.is_access]
        operands = dict(zip(indices, (operand for _, operand in op.accesses), strict=True))
        known = (
            i for i, (buffer, _) in operands.items() if isinstance(buffer.owner, ops.ConstantOp)
        )
        plan = self.launches[position] = schedule(kernel, frozenset(known), self.target)
        chunks = self._chunks(plan)
        self.is_shared |= chunks > 1
        self.words += [0, position + 4 + 2 * len(operands), plan.tasks, chunks]
        for index, operand in operands.items():
            self._operand(position, operand, plan if index == plan.packed else None)

    def _chunks(self, plan: Schedule) -> int:
        if self.threads == 1 or plan.tile.cycles < _WORTH_SHARING:
            return 1
        each = min(max(int(plan.tile.cycles / self.threads / _CHUNK), 1), _CHUNKS_PER_THREAD)
        return min(each * self.threads, plan.tasks)

    def _operand(self, time: int, operand: ops.Operand, packed_for: Schedule | None = None) -> None:
        buffer, offset = operand
        use = _Use(len(self.words), buffer, offset * type_of(buffer).dtype.numpy.itemsize)
        self.words += [0, 0]
        if not isinstance(source := buffer.owner, ops.ConstantOp):
            self.uses.append(use)
            first = self.lifetimes[buffer].first if buffer in self.lifetimes else time
            self.lifetimes[buffer] = memory.Lifetime(first, time, type_of(buffer).nbytes)
        elif packed_for is None:
            self.constants.append((use, constants.Request(source.value.data)))
        else:
            request = constants.Request(source.value.data, packed_for, offset)
            self.constants.append((use._replace(offset=0), request))

    def finish(self) -> Program:
        words = np.array(self.words, np.int64)
        outside = {b: _FIRST_ARGUMENT + n for n, b in enumerate(self.arguments + self.results)}
        inside = {b: lifetime for b, lifetime in self.lifetimes.items() if b not in outside}
        offsets, arena_size = memory.plan_arena(inside)
        for position, buffer, offset in self.uses:
            words[position : position + 2] = (
                outside.get(buffer, _ARENA),
                offsets.get(buffer, 0) + offset,
            )
        arrays = constants.place([request for _, request in self.constants])
        for ((position, _, offset), _), array in zip(self.constants, arrays, strict=True):
            words[position : position + 2] = (
                _PROGRAM,
                array.ctypes.data + offset - words.ctypes.data,
            )
        code = _compile(self.launches.values(), self.target)
        for position, plan in self.launches.items():
            words[position] = code[plan].address
        cycles = sum(plan.tile.cycles for plan in self.launches.values())
        helpers = team(self.threads) if self.is_shared else None
        words[driver.TEAM] = helpers.address if helpers else 0
        words[driver.FUEL] = _BETWEEN_INTERRUPTS // (cycles + 1) + 1
        arguments, results = ([*map(type_of, side)] for side in (self.arguments, self.results))
        return Program(
            words, arena_size, arguments, results, helpers, cycles, self.has_loops, (code, arrays)
        )
