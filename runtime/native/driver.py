"""The native loop that runs a program's instructions, and the workers that help it.

A program is an array of words, so that only kernels are ever compiled:

    launch:  kernel address, next instruction, tasks, chunks, operands...
    branch:  0, instruction if true, instruction if false, the operand that holds the flag

A launch of several chunks is dealt out to the threads in equal runs, so each core tends to meet the
same rows and weights again. A thread that finishes its run takes chunks from the others, so a core
that is busy or asleep costs little.
"""

import ctypes
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from llvmlite import ir

from tfir.dialects.proto.dtypes import DType
from tfir.runtime.native.code import POINTER, Code, Value, llvm_type
from tfir.runtime.native.target import Library, Target, host

DONE, FAILED = -1, -2
"""The instruction numbers that end a program."""

# A program's header. The fuel is how many times it may jump back before it returns to Python.
TEAM, FUEL, FIRST_INSTRUCTION = range(3)
_NEXT, _TASKS, _CHUNKS, _OPERANDS = range(1, 5)
_IF_TRUE, _IF_FALSE, _FLAG = range(1, 4)

# A team's words, spaced so that those which different threads write share no cache line.
SPACING = 16
SIZE, TAKEN, _INSTRUCTION, _BASES, _FINISHED, RUNS = (
    0,
    SPACING,
    2 * SPACING,
    2 * SPACING + 1,
    3 * SPACING,
    4 * SPACING,
)
_HALF = 32  # a run of chunks is one word: its end, and below that the next to claim

# NumPy's C API puts an array's data pointer first after the object header.
_ARRAY_DATA = object.__basicsize__ // 8
_TUPLE_ITEMS = tuple.__basicsize__ // 8
_TUPLE_SIZE = object.__basicsize__ // 8
_WORD = llvm_type(DType.int64)


class _Routine(Code):
    """Code over arrays of words that are addressed by integers."""

    def at(self, base: Value, index: Value | int = 0) -> Any:
        return self.address(self.builder.inttoptr(base.raw, POINTER), index)

    def word(self, base: Value, index: Value | int = 0) -> Value:
        return base.like(self.builder.load_atomic(self.at(base, index), "acquire", 8, typ=_WORD))

    def publish(self, value: Value, base: Value, index: Value | int) -> None:
        # llvmlite cannot store atomically through an untyped pointer.
        address = self.builder.inttoptr((base + base.lift(index) * 8).raw, _WORD.as_pointer())
        self.builder.store_atomic(value.raw, address, "release", 8)

    def change(self, how: str, base: Value, index: Value | int, operand: Value | int) -> Value:
        """An atomic read-modify-write. It gives the word as it was."""
        raw = self.builder.atomic_rmw(how, self.at(base, index), base.lift(operand).raw, "acq_rel")
        return base.like(raw)

    def variable(self, initial: Value) -> Any:
        with self.builder.goto_entry_block():
            slot = self.builder.alloca(_WORD)
        slot.type = POINTER
        self.store(initial, slot)
        return slot

    @contextmanager
    def forever(self) -> Iterator[Any]:
        """An endless loop. It gives the block that follows, for `leave_if`."""
        head, after = self.function.append_basic_block(), self.function.append_basic_block()
        self.builder.branch(head)
        self.builder.position_at_end(head)
        yield after
        self.builder.branch(head)
        self.builder.position_at_end(after)

    def leave_if(self, condition: Value, after: Any) -> None:
        with self.builder.if_then(condition.raw):
            self.builder.branch(after)

    def call(self, callee: "_Routine", *args: Value) -> Value:
        return args[0].like(self.builder.call(callee.function, [arg.raw for arg in args]))

    def launch(self, instruction: Value, bases: Value, first: Value, end: Value) -> None:
        signature = ir.FunctionType(_WORD, [POINTER, POINTER, _WORD, _WORD])
        kernel = self.builder.inttoptr(self.word(instruction).raw, signature.as_pointer())
        self.builder.call(
            kernel, [self.at(bases), self.at(instruction, _OPERANDS), first.raw, end.raw]
        )

    def relax(self, target: Target) -> None:
        if target.is_x86:
            self.intrinsic("llvm.x86.sse2.pause", ir.VoidType(), [])
        elif target.triple.startswith(("aarch64", "arm64")):
            self.intrinsic("llvm.aarch64.isb", ir.VoidType(), [self.literal(15, DType.int32).raw])


def _has_chunks(run: Value) -> Value:
    left: Value = (run & (1 << _HALF) - 1) < (run >> _HALF)
    return left


def _work(module: Any) -> _Routine:
    """`work(team, member)`: run chunks of the current launch until none is left to claim."""
    code = _Routine(module, "work", pointers=0, integers=2)
    team, member = code.integers
    size, finished = code.word(team, SIZE), code.variable(code.literal(0))

    def drain(turn: Value, _: object) -> tuple[()]:
        index = (member + turn) % size * SPACING + RUNS
        with code.forever() as after:
            code.leave_if(_has_chunks(code.word(team, index)).compare("==", 0), after)
            run = code.change("add", team, index, 1)
            code.leave_if(_has_chunks(run).compare("==", 0), after)
            # The launch cannot end while this chunk is unfinished, so what it published holds.
            chunk, instruction = run & (1 << _HALF) - 1, code.word(team, _INSTRUCTION)
            tasks, chunks = code.word(instruction, _TASKS), code.word(instruction, _CHUNKS)
            first, end = chunk * tasks / chunks, (chunk + 1) * tasks / chunks
            code.launch(instruction, code.word(team, _BASES), first, end)
            code.store(code.load(finished) + 1, finished)
        return ()

    code.repeat(0, size, drain)
    code.builder.ret(code.change("add", team, _FINISHED, code.load(finished)).raw)
    return code


def _serve(module: Any, work: _Routine, target: Target) -> None:
    """`serve(team, member, patience)`: help until no program has run for that many spins."""
    code = _Routine(module, "serve", pointers=0, integers=3)
    team, member, patience = code.integers
    idle = code.variable(code.literal(0))
    with code.forever() as after:
        with code.builder.if_then(_has_chunks(code.word(team, member * SPACING + RUNS)).raw):
            code.call(work, team, member)
            code.store(code.literal(0), idle)
        code.relax(target)
        code.store(code.load(idle) + 1, idle)
        with code.builder.if_then((code.load(idle) > patience).raw):
            code.leave_if(code.word(team, TAKEN).compare("==", 0), after)
            code.store(code.literal(0), idle)
    code.builder.ret(code.literal(0).raw)


def _share(module: Any, work: _Routine, target: Target) -> _Routine:
    """`share(team, instruction, bases)`: one launch, on all the threads that are awake."""
    code = _Routine(module, "share", pointers=0, integers=3)
    team, instruction, bases = code.integers
    size, chunks = code.word(team, SIZE), code.word(instruction, _CHUNKS)
    goal = code.word(team, _FINISHED) + chunks
    code.publish(instruction, team, _INSTRUCTION)
    code.publish(bases, team, _BASES)

    def deal(member: Value, _: object) -> tuple[()]:
        first, end = ((m * chunks + size - 1) / size for m in (member, member + 1))
        code.publish(end << _HALF | first, team, member * SPACING + RUNS)
        return ()

    code.repeat(0, size, deal)
    code.call(work, team, code.literal(0))
    with code.forever() as after:
        code.leave_if(code.word(team, _FINISHED).compare("==", goal), after)
        code.relax(target)
    code.builder.ret(goal.raw)
    return code


def _run(module: Any, share: _Routine) -> None:
    """`run(arrays, start)`: interpret a program, and give the instruction at which it stopped.

    `arrays` is a tuple of NumPy arrays, the program first. Their data are the operands' bases.
    """
    code = _Routine(module, "run", pointers=0, integers=2)
    arrays, start = code.integers
    position = code.variable(start)
    count = code.word(arrays, _TUPLE_SIZE)
    bases = count.like(code.builder.ptrtoint(code.builder.alloca(_WORD, count.raw), _WORD))

    def find_data(index: Value, _: object) -> tuple[()]:
        array = code.word(arrays, index + _TUPLE_ITEMS)
        code.store(code.word(array, _ARRAY_DATA), code.at(bases, index))
        return ()

    code.repeat(0, count, find_data)
    program = code.word(bases)
    team, fuel = code.word(program, TEAM), code.variable(code.word(program, FUEL))
    is_alone = code.variable(code.literal(1))  # a team serves one call at a time
    with code.builder.if_then(team.compare("!=", 0).raw):
        code.store(code.change("xchg", team, TAKEN, 1), is_alone)
    has_team = code.load(is_alone).compare("==", 0)
    with code.forever() as after:
        here = code.load(position)
        code.leave_if((here < 0) | (code.load(fuel) < 0), after)
        instruction = program + here * 8
        with code.builder.if_else(code.word(instruction).compare("==", 0).raw) as (branch, launch):
            with branch:
                flag = code.word(bases, code.word(instruction, _FLAG)) + code.word(
                    instruction, _FLAG + 1
                )
                is_set = code.load(code.at(flag), DType.bool)
                with code.builder.if_else(is_set.raw) as arms:
                    for arm, field in zip(arms, (_IF_TRUE, _IF_FALSE), strict=True):
                        with arm:
                            code.store(code.word(instruction, field), position)
                code.store(
                    code.load(fuel)
                    - (code.load(position) > here).compare("==", 0).convert(DType.int64),
                    fuel,
                )
            with launch:
                is_shared = has_team & (code.word(instruction, _CHUNKS) > 1)
                with code.builder.if_else(is_shared.raw) as (together, alone):
                    with together:
                        code.call(share, team, instruction, bases)
                    with alone:
                        code.launch(
                            instruction, bases, code.literal(0), code.word(instruction, _TASKS)
                        )
                code.store(code.word(instruction, _NEXT), position)
    with code.builder.if_then(has_team.raw):
        code.publish(code.literal(0), team, TAKEN)
    code.builder.ret(code.load(position).raw)


def driver_module(target: Target) -> Any:
    module = ir.Module()
    work = _work(module)
    _serve(module, work, target)
    _run(module, _share(module, work, target))
    return module


class Driver:
    """The entry points. ctypes releases the GIL around all but `run_briefly`."""

    def __init__(self) -> None:
        library = Library(driver_module(host()), ("run", "serve"), host())
        # Never freed: a worker may be inside it while the interpreter shuts down.
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(library))
        word, addresses = ctypes.c_int64, library.addresses
        self.run = ctypes.CFUNCTYPE(word, ctypes.py_object, word)(addresses["run"])
        self.run_briefly = ctypes.PYFUNCTYPE(word, ctypes.py_object, word)(addresses["run"])
        self.serve = ctypes.CFUNCTYPE(word, word, word, word)(addresses["serve"])


driver = cache(Driver)
