"""A thin layer over llvmlite's builder: typed vectors with operators, and structured loops."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, TypeAlias

import attrs
import numpy as np
from llvmlite import ir

from tfir.dialects.proto.dtypes import DType

POINTER = ir.PointerType()
Operand: TypeAlias = "Value | float"
_Operator: TypeAlias = Callable[["Value", Operand], "Value"]


@lru_cache(maxsize=512)
def llvm_type(dtype: DType, lanes: int = 1) -> Any:
    """A value's type in registers. One lane is a scalar, and a half is only its bits."""
    if lanes > 1:
        return ir.VectorType(llvm_type(dtype), lanes)
    if dtype.is_floating and not dtype.is_half:
        return ir.FloatType() if dtype is DType.float32 else ir.DoubleType()
    return ir.IntType(1 if dtype is DType.bool else 8 * dtype.numpy.itemsize)


def is_signed(dtype: DType) -> bool:
    return dtype.numpy.kind == "i"


@lru_cache(maxsize=4096)
def _literal(dtype: DType, lanes: int, text: str) -> Any:
    """Keyed by text, since 0.0 equals -0.0 and NaN equals nothing."""
    number = float(text) if dtype.is_floating else int(text)
    if dtype.is_half:
        number = int(np.array(number, dtype.numpy).view(np.uint16))
    scalar = ir.Constant(llvm_type(dtype), number)
    return scalar if lanes == 1 else ir.Constant(llvm_type(dtype, lanes), [scalar] * lanes)


class _Attributes(ir.FunctionAttributes):  # type: ignore[misc]
    """llvmlite's own class refuses attributes that have a value."""

    def add(self, name: str) -> None:
        set.add(self, name)


class Code:
    """One function under construction. Its parameters are pointers, or int64 where named so."""

    def __init__(self, module: Any, name: str, pointers: int, integers: int) -> None:
        word = llvm_type(DType.int64)
        signature = ir.FunctionType(word, [POINTER] * pointers + [word] * integers)
        self.function = ir.Function(module, signature, name)
        self.function.attributes = _Attributes()
        # Without this, LLVM splits 512-bit vectors in two.
        for attribute in ("nounwind", '"min-legal-vector-width"="512"'):
            self.function.attributes.add(attribute)
        self.builder = ir.IRBuilder(self.function.append_basic_block())
        self.pointers = self.function.args[:pointers]
        self.integers = [Value(self, arg, DType.int64) for arg in self.function.args[pointers:]]

    def literal(self, number: float | str, dtype: DType = DType.int64, lanes: int = 1) -> "Value":
        value = _literal(dtype, lanes, str(number))
        return Value(self, value, dtype, lanes, is_number=str(number) != "nan")

    def external(self, name: str, result: Any, args: Sequence[Any]) -> Any:
        module = self.function.module
        signature = ir.FunctionType(result, [arg.type for arg in args])
        callee = module.globals.get(name) or ir.Function(module, signature, name)
        return self.builder.call(callee, args)

    def address(self, base: Any, offset: "Value | int", dtype: DType = DType.int64) -> Any:
        """`base` advanced by a number of elements."""
        if isinstance(offset, int):
            if not offset:
                return base
            offset = self.literal(offset)
        return self.builder.gep(base, [offset.raw], source_etype=llvm_type(_in_memory(dtype)))

    def load(self, address: Any, dtype: DType = DType.int64, lanes: int = 1) -> "Value":
        held = _in_memory(dtype)
        raw = self.builder.load(address, typ=llvm_type(held, lanes), align=1)
        value = Value(self, raw, held, lanes)
        return value.compare("!=", 0) if dtype is DType.bool else value

    def store(self, value: "Value", address: Any) -> None:
        self.builder.store(value.convert(_in_memory(value.dtype)).raw, address, align=1)

    def gather(self, scalars: Sequence["Value"]) -> "Value":
        if len(scalars) == 1:
            return scalars[0]
        dtype = scalars[0].dtype
        vector = ir.Constant(llvm_type(dtype, len(scalars)), ir.Undefined)
        for lane, scalar in enumerate(scalars):
            vector = self.builder.insert_element(vector, scalar.raw, self.literal(lane).raw)
        return Value(self, vector, dtype, len(scalars))

    def repeat(
        self,
        start: "Value | int",
        stop: "Value | int",
        body: Callable[["Value", list["Value"]], Sequence["Value"]],
        carried: Sequence["Value"] = (),
    ) -> list["Value"]:
        """`for index in range(start, stop): carried = body(index, carried)`, at least once."""
        first = self.literal(start) if isinstance(start, int) else start
        if isinstance(start, int) and stop == start + 1:
            return list(body(first, list(carried)))
        before, loop = self.builder.block, self.function.append_basic_block()
        self.builder.branch(loop)
        self.builder.position_at_end(loop)
        entering = [first, *carried]
        index, *current = phis = [v.like(self.builder.phi(v.raw.type)) for v in entering]
        results = list(body(index, current))
        leaving = [index + 1, *results]
        for phi, initial, following in zip(phis, entering, leaving, strict=True):
            phi.raw.add_incoming(initial.raw, before)
            phi.raw.add_incoming(following.raw, self.builder.block)
        after = self.function.append_basic_block()
        self.builder.cbranch((leaving[0] < stop).raw, loop, after)
        self.builder.position_at_end(after)
        return results


def _in_memory(dtype: DType) -> DType:
    return DType.uint8 if dtype is DType.bool else dtype


def _operator(on_floats: str, on_signed: str, on_unsigned: str = "") -> "_Operator":
    def apply(self: "Value", other: Operand) -> "Value":
        on_integers = on_signed if is_signed(self.dtype) else on_unsigned or on_signed
        emit = getattr(self.code.builder, on_floats if self.dtype.is_floating else on_integers)
        return self.like(emit(self.raw, self.lift(other).raw))

    return apply


@attrs.frozen(eq=False)
class Value:
    """A scalar or a vector. Integer `/` and `%` truncate, and must not be given a zero."""

    code: Code
    raw: Any
    dtype: DType
    lanes: int = 1
    is_number: bool = False
    """Known not to be NaN."""

    __add__ = _operator("fadd", "add")
    __sub__ = _operator("fsub", "sub")
    __mul__ = _operator("fmul", "mul")
    __truediv__ = _operator("fdiv", "sdiv", "udiv")
    __mod__ = _operator("frem", "srem", "urem")
    __and__ = _operator("", "and_")
    __or__ = _operator("", "or_")
    __xor__ = _operator("", "xor")
    __lshift__ = _operator("", "shl")
    __rshift__ = _operator("", "ashr", "lshr")

    def __neg__(self) -> "Value":
        builder = self.code.builder
        return self.like(builder.fneg(self.raw)) if self.dtype.is_floating else self.lift(0) - self

    def __invert__(self) -> "Value":
        return self.compare("==", 0)

    def __lt__(self, other: Operand) -> "Value":
        return self.compare("<", other)

    def __gt__(self, other: Operand) -> "Value":
        return self.compare(">", other)

    def like(self, raw: Any, dtype: DType | None = None) -> "Value":
        return Value(self.code, raw, dtype or self.dtype, self.lanes)

    def lift(self, other: Operand) -> "Value":
        return (
            other if isinstance(other, Value) else self.code.literal(other, self.dtype, self.lanes)
        )

    def compare(self, relation: str, other: Operand) -> "Value":
        builder = self.code.builder
        if self.dtype.is_floating:
            emit = builder.fcmp_unordered if relation == "!=" else builder.fcmp_ordered
        else:
            emit = builder.icmp_signed if is_signed(self.dtype) else builder.icmp_unsigned
        return self.like(emit(relation, self.raw, self.lift(other).raw), DType.bool)

    def where(self, condition: "Value", other: Operand) -> "Value":
        """This value, but `other` in the lanes where the condition holds."""
        return self.like(self.code.builder.select(condition.raw, self.lift(other).raw, self.raw))

    def at_most(self, bound: Operand) -> "Value":
        """A NaN stays NaN. This is one instruction, as is `at_least`."""
        return self.where(self.lift(bound) < self, bound)

    def at_least(self, bound: Operand) -> "Value":
        return self.where(self.lift(bound) > self, bound)

    def call(self, intrinsic: str, *others: Operand) -> "Value":
        """An LLVM intrinsic of floats whose arguments and result all have this type."""
        vector = f"v{self.lanes}" if self.lanes > 1 else ""
        name = f"llvm.{intrinsic}.{vector}f{8 * self.dtype.numpy.itemsize}"
        args = [self.raw, *(self.lift(other).raw for other in others)]
        return self.like(self.code.external(name, self.raw.type, args))

    def multiply_add(self, factor: Operand, addend: Operand) -> "Value":
        if self.dtype.is_floating:
            return self.call("fmuladd", factor, addend)
        return self * factor + addend

    def bits_as(self, dtype: DType) -> "Value":
        return self.like(self.code.builder.bitcast(self.raw, llvm_type(dtype, self.lanes)), dtype)

    def convert(self, dtype: DType) -> "Value":
        """C's conversion. A float must be in the range of an integer that it becomes."""
        signed, widens = is_signed(self.dtype), dtype.numpy.itemsize >= self.dtype.numpy.itemsize
        if self.dtype.is_floating:
            name = ("fpext" if widens else "fptrunc") if dtype.is_floating else "fptosi"
        elif dtype.is_floating:
            name = "sitofp" if signed else "uitofp"
        else:
            name = ("sext" if signed else "zext") if widens else "trunc"
        emit = getattr(self.code.builder, name)  # it gives back a value that has the type already
        return self.like(emit(self.raw, llvm_type(dtype, self.lanes)), dtype)

    def lane(self, index: int) -> "Value":
        if self.lanes == 1:
            return self
        raw = self.code.builder.extract_element(self.raw, self.code.literal(index).raw)
        return Value(self.code, raw, self.dtype)

    def shuffle(self, lanes: Sequence[int], fill: Operand = 0) -> "Value":
        """The listed lanes; `self.lanes` and above are `fill`."""
        if self.lanes == 1:
            return self.code.gather([self.lift(fill) if lane else self for lane in lanes])
        if len(lanes) == 1:
            return self.lane(lanes[0])
        mask = ir.Constant(llvm_type(DType.int32, len(lanes)), list(lanes))
        raw = self.code.builder.shuffle_vector(self.raw, self.lift(fill).raw, mask)
        return Value(self.code, raw, self.dtype, len(lanes))

    def splat(self, lanes: int) -> "Value":
        if self.lanes == lanes:
            return self
        builder, vector = self.code.builder, ir.Constant(llvm_type(self.dtype, lanes), ir.Undefined)
        first = builder.insert_element(vector, self.raw, self.code.literal(0).raw)
        raw = builder.shuffle_vector(
            first, vector, ir.Constant(llvm_type(DType.int32, lanes), None)
        )
        return Value(self.code, raw, self.dtype, lanes, self.is_number)
