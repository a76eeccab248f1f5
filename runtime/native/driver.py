"""The native loop that runs a program's instructions, and the workers that help it.

A program is an array of words, so that only kernels are ever compiled:

    launch:  kernel address, next instruction, tasks, chunks, operands...
    branch:  0, instruction if true, instruction if false, the operand that holds the flag

A kernel is called as `kernel(bases, operands, first_task, end_task, member)`. A launch of several
chunks is dealt out to the team's members in equal runs, so each core tends to meet the same rows
and weights again. A member that finishes its run takes chunks from the others, so a core that is
busy or asleep costs little.
"""

import ctypes
from functools import cache
from typing import Any

from llvmlite import ir

from tfir.dialects.proto.dtypes import DType
from tfir.runtime.native.code import Value
from tfir.runtime.native.routine import Routine, Variable
from tfir.runtime.native.target import Library, Target, host

DONE, FAILED = -1, -2
"""The instruction numbers that end a program."""

PROGRAM, ARENA, FIRST_ARGUMENT = range(3)
"""The bases. The results follow the arguments, and inside a fork a member's scratch comes last."""

# A program's header. The fuel is how many times it may jump back before it returns to Python.
TEAM, FUEL, BASE_COUNT, SCRATCH_START, SCRATCH_SIZE, FIRST_INSTRUCTION = range(6)
KERNEL, NEXT, TASKS, CHUNKS, OPERANDS = range(5)
IF_TRUE, IF_FALSE, FLAG = range(1, 4)

# A team's words, spaced so that those which different threads write share no cache line.
SPACING = 16
SIZE, TAKEN, _INSTRUCTION, _FINISHED, RUNS = range(0, 5 * SPACING, SPACING)
_BASES = _INSTRUCTION + 1
_HALF = 32  # a run of chunks is one word: its end, and below that the next to claim

# NumPy's C API puts an array's data pointer first after the object header.
_ARRAY_DATA = object.__basicsize__ // 8
_TUPLE_ITEMS = tuple.__basicsize__ // 8


def _launch(code: Routine, instruction: Value, bases: Value, *tasks_and_member: Value) -> None:
    operands = instruction + OPERANDS * 8
    code.call_address(code.read(instruction, KERNEL), bases, operands, *tasks_and_member)


def _launch_whole(code: Routine, instruction: Value, bases: Value) -> None:
    zero = code.literal(0)
    _launch(code, instruction, bases, zero, code.read(instruction, TASKS), zero)


def _is_spent(run: Value) -> Value:
    return (run & (1 << _HALF) - 1).compare(">=", run >> _HALF)


def _fork(module: Any) -> None:
    """The kernel of a fork. Each operand is the first instruction of a band.

    If a band fails a check, that is noted in the word that follows the caller's bases.
    """
    code = Routine(module, "fork", 5)
    shared, starts, first, end, member = code.integers
    program = code.read(shared, PROGRAM)
    count = code.read(program, BASE_COUNT)
    bases = code.array(count + 1)
    with code.each(0, count) as index:
        code.store(code.read(shared, index), code.at(bases, index))
    scratch = code.read(program, SCRATCH_START) + member * code.read(program, SCRATCH_SIZE)
    code.store(code.read(shared, ARENA) + scratch, code.at(bases, count))
    with code.each(first, end) as band:
        position = Variable(code, code.read(starts, band))
        with code.forever() as after:
            code.leave_if(position.value < 0, after)
            instruction = program + position.value * 8
            with code.either(_is_branch(code, instruction)) as (branch, launch):
                with branch:
                    position.value = _destination(code, instruction, bases)
                with launch:
                    _launch_whole(code, instruction, bases)
                    position.value = code.read(instruction, NEXT)
        with code.when(position.value.compare("==", FAILED)):
            code.release(shared, count, position.value)
    code.finish()


def _work(module: Any) -> Routine:
    """Run chunks of the current launch until none is left to claim."""
    code = Routine(module, "work", 2)
    team, member = code.integers
    size, finished = code.read(team, SIZE), Variable(code, 0)
    with code.each(member, member + size) as owner:
        index = owner % size * SPACING + RUNS
        with code.forever() as after:
            code.leave_if(_is_spent(code.acquire(team, index)), after)
            run = code.change("add", team, index, 1)
            code.leave_if(_is_spent(run), after)
            # The launch cannot end while this chunk is unfinished, so what it published holds.
            chunk, instruction = run & (1 << _HALF) - 1, code.acquire(team, _INSTRUCTION)
            tasks, chunks = code.read(instruction, TASKS), code.read(instruction, CHUNKS)
            first, end = chunk * tasks / chunks, (chunk + 1) * tasks / chunks
            _launch(code, instruction, code.acquire(team, _BASES), first, end, member)
            finished.value += 1
    code.change("add", team, _FINISHED, finished.value)
    return code.finish()


def _serve(module: Any, work: Routine, target: Target) -> None:
    """A worker: it helps until no program has run for `patience` spins."""
    code = Routine(module, "serve", 3)
    team, member, patience = code.integers
    idle = Variable(code, 0)
    with code.forever() as after:
        with code.when(~_is_spent(code.acquire(team, member * SPACING + RUNS))):
            code.call(work, team, member)
            idle.value = code.literal(0)
        code.spin(idle, target, yield_every=1 << 10)
        with code.when(idle.value > patience):
            code.leave_if(code.acquire(team, TAKEN).compare("==", 0), after)
            idle.value = code.literal(0)
    code.finish()


def _share(module: Any, work: Routine, target: Target) -> Routine:
    """One launch, on all the members that are awake."""
    code = Routine(module, "share", 3)
    team, instruction, bases = code.integers
    size, chunks = code.read(team, SIZE), code.read(instruction, CHUNKS)
    goal, waited = code.acquire(team, _FINISHED) + chunks, Variable(code, 0)
    code.release(team, _INSTRUCTION, instruction)
    code.release(team, _BASES, bases)
    with code.each(0, size) as member:
        first, end = ((m * chunks + size - 1) / size for m in (member, member + 1))
        code.release(team, member * SPACING + RUNS, end << _HALF | first)
    code.call(work, team, code.literal(0))
    with code.forever() as after:
        code.leave_if(code.acquire(team, _FINISHED).compare("==", goal), after)
        code.spin(waited, target, yield_every=1 << 13)
    return code.finish()


def _run(module: Any, share: Routine) -> None:
    """Interpret a program from `start`, and give the instruction at which it stopped.

    `arrays` is a tuple of NumPy arrays, whose data are the bases.
    """
    code = Routine(module, "run", 2)
    arrays, start = code.integers

    def data(index: Value | int) -> Value:
        return code.read(code.read(arrays, index + _TUPLE_ITEMS), _ARRAY_DATA)

    program = data(PROGRAM)
    count, team = code.read(program, BASE_COUNT), code.read(program, TEAM)
    bases = code.array(count + 1)
    code.store(code.literal(0), code.at(bases, count))
    with code.each(0, count) as index:
        code.store(data(index), code.at(bases, index))
    position, fuel = Variable(code, start), Variable(code, code.read(program, FUEL))
    was_taken = Variable(code, 1)  # a team serves one call at a time, and others run alone
    with code.when(team.compare("!=", 0)):
        was_taken.value = code.change("xchg", team, TAKEN, 1)
    has_team = was_taken.value.compare("==", 0)
    with code.forever() as after:
        here = position.value
        code.leave_if((here < 0) | (fuel.value < 0), after)
        instruction = program + here * 8
        with code.either(_is_branch(code, instruction)) as (branch, launch):
            with branch:
                position.value = _destination(code, instruction, bases)
                fuel.value -= (position.value < here).convert(DType.int64)
            with launch:
                is_shared = has_team & (code.read(instruction, CHUNKS) > 1)
                with code.either(is_shared) as (together, alone):
                    with together:
                        code.call(share, team, instruction, bases)
                    with alone:
                        _launch_whole(code, instruction, bases)
                failure = code.acquire(bases, count)
                position.value = code.read(instruction, NEXT).where(failure < 0, failure)
        code.leave_if(position.value.compare("==", here), after)
    with code.when(has_team):
        code.release(team, TAKEN, code.literal(0))
    code.finish(position.value)


def _is_branch(code: Routine, instruction: Value) -> Value:
    return code.read(instruction, KERNEL).compare("==", 0)


def _destination(code: Routine, branch: Value, bases: Value) -> Value:
    """By a real jump, which the processor can predict before the flag has been computed."""
    flag = code.read(bases, code.read(branch, FLAG)) + code.read(branch, FLAG + 1)
    chosen = Variable(code, code.read(branch, IF_FALSE))
    with code.when(code.load(code.at(flag), DType.bool)):
        chosen.value = code.read(branch, IF_TRUE)
    return chosen.value


def driver_module(target: Target) -> Any:
    module = ir.Module()
    work = _work(module)
    _fork(module)
    _serve(module, work, target)
    _run(module, _share(module, work, target))
    return module


class Driver:
    """The entry points. ctypes releases the GIL around all but `run_briefly`."""

    def __init__(self) -> None:
        library = Library(driver_module(host()), ("fork", "run", "serve"), host())
        # Never freed: a worker may be inside it while the interpreter shuts down.
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(library))
        word, addresses = ctypes.c_int64, library.addresses
        self.fork = addresses["fork"]
        self.run = ctypes.CFUNCTYPE(word, ctypes.py_object, word)(addresses["run"])
        self.run_briefly = ctypes.PYFUNCTYPE(word, ctypes.py_object, word)(addresses["run"])
        self.serve = ctypes.CFUNCTYPE(word, word, word, word)(addresses["serve"])


driver = cache(Driver)
