"""Building scalar code over arrays of words: variables, atomics and open-ended loops."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from llvmlite import ir

from tfir.dialects.proto.dtypes import DType
from tfir.runtime.native.code import POINTER, Code, Value, llvm_type
from tfir.runtime.native.target import Target

WORD = llvm_type(DType.int64)


class Variable:
    """A word on the stack."""

    def __init__(self, code: "Routine", initial: Value | int) -> None:
        self._code = code
        with code.builder.goto_entry_block():
            self._slot = code.builder.alloca(WORD)
        self._slot.type = POINTER
        self.value = code.literal(0).lift(initial)

    @property
    def value(self) -> Value:
        return self._code.load(self._slot)

    @value.setter
    def value(self, new: Value) -> None:
        self._code.store(new, self._slot)


class Routine(Code):
    """A function of words. An array is the word that holds its address."""

    def __init__(self, module: Any, name: str, parameters: int) -> None:
        super().__init__(module, name, pointers=0, integers=parameters)

    def at(self, array: Value, index: Value | int = 0) -> Any:
        return self.address(self.builder.inttoptr(array.raw, POINTER), index)

    def array(self, size: Value) -> Value:
        return size.like(self.builder.ptrtoint(self.builder.alloca(WORD, size.raw), WORD))

    def read(self, array: Value, index: Value | int = 0) -> Value:
        return self.load(self.at(array, index))

    def acquire(self, array: Value, index: Value | int) -> Value:
        return array.like(self.builder.load_atomic(self.at(array, index), "acquire", 8, typ=WORD))

    def release(self, array: Value, index: Value | int, value: Value) -> None:
        # llvmlite cannot store atomically through an untyped pointer.
        address = self.builder.inttoptr((array + array.lift(index) * 8).raw, WORD.as_pointer())
        self.builder.store_atomic(value.raw, address, "release", 8)

    def change(self, how: str, array: Value, index: Value | int, operand: Value | int) -> Value:
        """An atomic read-modify-write. It gives the word as it was."""
        address, raw = self.at(array, index), array.lift(operand).raw
        return array.like(self.builder.atomic_rmw(how, address, raw, "acq_rel"))

    def when(self, condition: Value) -> Any:
        return self.builder.if_then(condition.raw)

    def either(self, condition: Value) -> Any:
        return self.builder.if_else(condition.raw)

    @contextmanager
    def forever(self) -> Iterator[Any]:
        """An endless loop. It gives the block that follows, for `leave_if`."""
        head, after = self.function.append_basic_block(), self.function.append_basic_block()
        self.builder.branch(head)
        self.builder.position_at_end(head)
        yield after
        self.builder.branch(head)
        self.builder.position_at_end(after)

    @contextmanager
    def each(self, start: Value | int, stop: Value) -> Iterator[Value]:
        index = Variable(self, start)
        with self.forever() as after:
            self.leave_if(index.value.compare(">=", stop), after)
            yield index.value
            index.value += 1

    def leave_if(self, condition: Value, after: Any) -> None:
        with self.when(condition):
            self.builder.branch(after)

    def call(self, callee: "Routine", *args: Value) -> None:
        self.builder.call(callee.function, [arg.raw for arg in args])

    def call_address(self, address: Value, *args: Value) -> None:
        signature = ir.FunctionType(WORD, [WORD] * len(args))
        callee = self.builder.inttoptr(address.raw, signature.as_pointer())
        self.builder.call(callee, [arg.raw for arg in args])

    def finish(self, result: Value | int = 0) -> "Routine":
        self.builder.ret(self.literal(0).lift(result).raw)
        return self

    def spin(self, spins: Variable, target: Target, yield_every: int) -> None:
        """Wait a moment. Now and then, let a thread that shares this core go first."""
        if target.is_x86:
            self.external("llvm.x86.sse2.pause", ir.VoidType(), [])
        elif target.triple.startswith(("aarch64", "arm64")):
            self.external("llvm.aarch64.isb", ir.VoidType(), [self.literal(15, DType.int32).raw])
        spins.value += 1
        with self.when((spins.value % yield_every).compare("==", 0)):
            name = "SwitchToThread" if "windows" in target.triple else "sched_yield"
            self.external(name, llvm_type(DType.int32), [])
