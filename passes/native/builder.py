"""Building `prim` functions from tensors that behave like NumPy's: views are free."""

import math
import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import accumulate
from typing import Any, TypeAlias, TypeVar

import attrs
import numpy as np
from xdsl.dialects.builtin import StringAttr
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue

from tfir.dialects.prim import ops
from tfir.dialects.prim.attributes import LayoutsAttr, array_type, type_of
from tfir.dialects.prim.layout import Layout, dense
from tfir.dialects.proto import tensors
from tfir.dialects.proto.dtypes import DType, as_dtype
from tfir.dialects.proto.tensors import Array
from tfir.dialects.tf_type import TensorAttr

Dims: TypeAlias = tuple[int, ...]
Operand: TypeAlias = "Tensor | float"
R = TypeVar("R", bound=ops.ReadingOp)

NATIVE_DTYPES = frozenset(
    [DType.bool, DType.float16, DType.bfloat16, DType.float32, DType.float64]
    + [DType[f"{sign}int{bits}"] for sign in ("", "u") for bits in (8, 16, 32, 64)]
)
_ON_HALVES = ("copy", "cast", "select")
_PREDICATES = ("equal", "unequal", "less", "at_most")
_IN_VECTORS = (  # for float32
    *("exp", "expm1", "log", "log1p", "pow", "tanh", "sigmoid"),
    *("erf", "erfc", "sin", "cos", "atan2"),
)
_FROM_C_LIBRARY = (*_IN_VECTORS, "fmod")
_MOST_ELEMENTS = 1 << 32
_CHECKED_IN_PARTS, _CHECK_PARTS = 1 << 14, 16
_MOST_C_CALLS = 2048  # beyond this, NumPy's vector code is worth leaving native code for


class Unsupported(Exception):
    """There is no native code for this; the NumPy kernel will run instead."""


class NotConstant(Unsupported):
    """A shape-like argument is computed at run time."""

    def __init__(self, tensor: "Tensor") -> None:
        super().__init__("an argument that decides a shape is not constant")
        self.tensor = tensor


class NeedsFloat32(Unsupported):
    """Native code only moves and casts float16 and bfloat16."""

    def __init__(self) -> None:
        super().__init__("there is no arithmetic in half precision")


def unless(condition: object, reason: str) -> None:
    if not condition:
        raise Unsupported(reason)


def _function(name: str, *, swapped: bool = False) -> Callable[["Tensor", Operand], "Tensor"]:
    if swapped:
        return lambda self, other: self.builder.map(name, other, self)
    return lambda self, other: self.builder.map(name, self, other)


@attrs.frozen(eq=False)
class Tensor:
    """A view of a `prim` value, or of a constant that is not in the IR yet."""

    builder: "Builder"
    dtype: DType
    source: SSAValue | Array
    layout: Layout
    elements: Sequence["Tensor"] = ()
    """For a vector that was packed from scalars, those: some of them may be known."""

    __add__, __sub__, __mul__ = _function("add"), _function("subtract"), _function("multiply")
    __rsub__ = _function("subtract", swapped=True)
    __truediv__, __rtruediv__ = _function("divide"), _function("divide", swapped=True)
    __and__, __or__, __xor__ = _function("and"), _function("or"), _function("xor")
    __lt__, __gt__ = _function("less"), _function("less", swapped=True)
    __le__, __ge__ = _function("at_most"), _function("at_most", swapped=True)

    @property
    def shape(self) -> Dims:
        return self.layout.shape

    @property
    def rank(self) -> int:
        return len(self.layout.shape)

    @property
    def size(self) -> int:
        return self.layout.size

    @property
    def is_constant(self) -> bool:
        return isinstance(self.source, np.ndarray)

    @property
    def known(self) -> Array | None:
        """The value, if it is a whole constant."""
        if isinstance(self.source, np.ndarray) and self.layout.covers(self.source.size):
            return self.source.reshape(self.shape)
        return None

    @property
    def static(self) -> Array:
        if (value := self.known) is None:
            raise NotConstant(self)
        return value

    def apply(self, function: str, *others: Operand) -> "Tensor":
        return self.builder.map(function, self, *others)

    def cast(self, dtype: DType) -> "Tensor":
        return self if dtype is self.dtype else self.builder.map("cast", self, dtype=dtype)

    def with_layout(self, layout: Layout) -> "Tensor":
        return Tensor(self.builder, self.dtype, self.source, layout)

    def view(self, layout: Layout) -> "Tensor":
        """`layout` indexes this tensor as if it were dense. If need be, it is made so."""
        unless(layout.size and self.size, "the tensor is empty")
        unless(layout.span.start >= 0 and layout.span.stop <= self.size, "a view is out of bounds")
        composed = layout.through(self.layout)
        return (
            self.apply("copy").with_layout(layout)
            if composed is None
            else self.with_layout(composed)
        )

    def reshape(self, shape: Sequence[int]) -> "Tensor":
        unless(math.prod(shape) == self.size, "the sizes differ")
        return self.view(dense(tuple(shape)))

    def transpose(self, order: Sequence[int]) -> "Tensor":
        return self.with_layout(self.layout.permute(order))

    def move_axis(self, axis: int, position: int) -> "Tensor":
        order = [other for other in range(self.rank) if other != axis % self.rank]
        order.insert(position % self.rank, axis % self.rank)
        return self.transpose(order)

    def broadcast(self, shape: Sequence[int]) -> "Tensor":
        if shape == self.shape:
            return self
        pairs = zip(reversed(self.shape), reversed(shape), strict=False)
        unless(self.rank <= len(shape) and all(m in (1, n) for m, n in pairs), "shapes differ")
        return self.with_layout(self.layout.broadcast(shape))

    def __getitem__(self, items: Sequence[slice | int | None]) -> "Tensor":
        return self.with_layout(self.layout.index(items))


class Builder:
    """Appends ops to a function. It refuses what would be empty or out of bounds."""

    def __init__(self, name: str) -> None:
        self.block = Block()
        self.function = ops.FuncOp.create(
            properties={"sym_name": StringAttr(name)}, regions=[Region(self.block)]
        )
        self._constants: dict[int, tuple[Array, SSAValue, bool]] = {}
        self._widened: dict[int, tuple[Array, Tensor]] = {}
        self._numbers: dict[tuple[DType, str], Tensor] = {}

    def argument(self, block: Block, dtype: DType, shape: Dims) -> Tensor:
        return self.wrap(block.insert_arg(array_type(dtype, shape), len(block.args)))

    def wrap(self, value: SSAValue) -> Tensor:
        return Tensor(self, type_of(value).dtype, value, dense(type_of(value).shape))

    def constant(self, value: Any, dtype: DType | None = None) -> Tensor:
        array = np.asarray(value, dtype.numpy if dtype else None)
        return Tensor(self, dtype or as_dtype(array.dtype), array, dense(array.shape))

    def full(self, shape: Sequence[int], number: float, dtype: DType) -> Tensor:
        key = dtype, repr(number)
        if key not in self._numbers:
            self._numbers[key] = self.constant(number, dtype)
        return self._numbers[key].broadcast(tuple(shape))

    def widened(self, x: Tensor) -> Tensor:
        """A half as float32. What is cast is the array behind the view, and a constant at once."""
        if not x.dtype.is_half:
            return x
        if not isinstance(source := x.source, np.ndarray):
            return self.wrap(source).cast(DType.float32).with_layout(x.layout)
        if id(source) not in self._widened:
            self._widened[id(source)] = source, self.constant(source, DType.float32)
        return self._widened[id(source)][1].with_layout(x.layout)

    @contextmanager
    def inside(self, block: Block) -> Iterator[None]:
        outer, self.block = self.block, block
        try:
            yield
        finally:
            self.block = outer

    def emit(
        self,
        kind: type[R],
        inputs: Sequence[Tensor],
        results: Sequence[tuple[DType, Dims]] = (),
        properties: Mapping[str, Attribute] | None = None,
        blocks: Sequence[Block] = (),
    ) -> list[Tensor]:
        views = [self._view(tensor) for tensor in inputs]
        # Buffers are reserved ahead, even those of a branch that is never taken.
        unless(all(math.prod(dims) <= _MOST_ELEMENTS for _, dims in results), "it is too large")
        op: Operation = kind.create(
            operands=[view.value for view in views],
            result_types=[array_type(*result) for result in results],
            properties={
                "layouts": LayoutsAttr(tuple(view.layout for view in views)),
                **(properties or {}),
            },
            regions=[Region(block) for block in blocks],
        )
        self.block.add_op(op)
        return [self.wrap(result) for result in op.results]

    def _view(self, tensor: Tensor) -> ops.View:
        if tensor.dtype not in NATIVE_DTYPES:
            raise Unsupported(f"there is no native code for {tensor.dtype}")
        unless(tensor.size, "the tensor is empty")
        if not isinstance(source := tensor.source, np.ndarray):
            return ops.View(source, tensor.layout)
        if id(source) not in self._constants:
            value = _tensor_value(source, tensor.dtype)
            held = value._replace(shape=()) if value.is_splat else value
            op = ops.ConstantOp.create(
                result_types=[array_type(held.dtype, held.shape)],
                properties={"value": TensorAttr(held)},
            )
            self.function.block.add_op(op)  # before whatever loop is being built
            self._constants[id(source)] = source, op.result, value.is_splat
        _, result, is_splat = self._constants[id(source)]
        return ops.View(result, dense(()).broadcast(tensor.shape) if is_splat else tensor.layout)

    def map(self, function: str, *operands: Operand, dtype: DType | None = None) -> Tensor:
        """An elementwise function, with broadcasting. Numbers take the last tensor's dtype."""
        given = [operand for operand in operands if isinstance(operand, Tensor)]
        kind, shape = given[-1].dtype, given[0].shape
        if function not in _ON_HALVES and any(tensor.dtype.is_half for tensor in given):
            raise NeedsFloat32
        if any(tensor.shape != shape for tensor in given):
            shape = np.broadcast_shapes(*(tensor.shape for tensor in given))
        if function in _FROM_C_LIBRARY and not (function in _IN_VECTORS and kind is DType.float32):
            unless(kind.is_floating and math.prod(shape) <= _MOST_C_CALLS, "NumPy does it faster")
        inputs = [
            x.broadcast(shape) if isinstance(x, Tensor) else self.full(shape, x, kind)
            for x in operands
        ]
        finer = next(filter(None, map(_finer_shape, inputs)), None)
        inputs = [x.reshape(finer) for x in inputs] if finer else inputs
        result = dtype or (DType.bool if function in _PREDICATES else kind), finer or shape
        (output,) = self.emit(ops.MapOp, inputs, [result], {"function": StringAttr(function)})
        return output.reshape(shape) if finer else output

    def select(self, condition: Tensor, a: Operand, b: Operand) -> Tensor:
        return self.map("select", condition, a, b)

    def reduce(self, function: str, rank: int, *inputs: Tensor) -> Tensor:
        """Fold all dimensions after the first `rank`, of one tensor or of the product of two."""
        first = inputs[0]
        if first.dtype.is_half:
            raise NeedsFloat32
        unless(all(tensor.shape == first.shape for tensor in inputs), "shapes differ")
        if math.prod(first.shape[rank:]) == 1:
            return (first * inputs[1] if inputs[1:] else first).reshape(first.shape[:rank])
        result = first.dtype, first.shape[:rank]
        return self.emit(ops.ReduceOp, inputs, [result], {"function": StringAttr(function)})[0]

    def take(self, table: Tensor, rows: Tensor) -> Tensor:
        """`table[rows[i], i]` for each index `i`. `rows` is broadcast."""
        shape = table.shape[1:]
        return self.emit(ops.TakeOp, [table, rows.broadcast(shape)], [(table.dtype, shape)])[0]

    def update(self, table: Tensor, row: Tensor, item: Tensor) -> Tensor:
        unless(item.shape == table.shape[1:] and item.dtype is table.dtype, "the item does not fit")
        inputs = [table, item, row.broadcast(item.shape)]
        return self.emit(ops.UpdateOp, inputs, [(table.dtype, table.shape)])[0]

    def sweep(
        self, function: str, table: Tensor, items: Tensor, sources: Tensor, rows: Tensor
    ) -> Tensor:
        """`table[rows[n]] = function(table[sources[n]], items[n])` for each `n`, in order."""
        unless(items.shape[1:] == table.shape[1:] and items.dtype is table.dtype, "shapes differ")
        unless(function == "copy" or not table.dtype.is_half, "the table is in half precision")
        if items.shape[0] == 1:
            item = items[[0]]
            if function != "copy":
                item = self.take(table, sources[[0]]).apply(function, item)
            return self.update(table, rows[[0]], item)
        items = items.move_axis(0, -1)
        inputs = [table, items, sources.broadcast(items.shape), rows.broadcast(items.shape)]
        result = table.dtype, table.shape
        return self.emit(ops.SweepOp, inputs, [result], {"function": StringAttr(function)})[0]

    def assemble(
        self, shape: Dims, pieces: Sequence[tuple[Operand, Layout]], dtype: DType
    ) -> Tensor:
        """An array whose places, which must tile it, hold tensors or numbers."""
        filled = [(piece, place) for piece, place in pieces if place.size]
        inputs = [
            piece.broadcast(place.shape)
            if isinstance(piece, Tensor)
            else self.full(place.shape, piece, dtype)
            for piece, place in filled
        ]
        unless(0 < sum(piece.size for piece in inputs) == math.prod(shape), "the pieces do not fit")
        if len(inputs) == 1 and filled[0][1].covers(math.prod(shape)):
            return inputs[0].reshape(shape)
        inputs = [x.reshape(_finer_shape(x) or x.shape) for x in inputs]
        places = [
            dense(x.shape).through(place) for x, (_, place) in zip(inputs, filled, strict=True)
        ]
        properties = {"places": LayoutsAttr(tuple(filter(None, places)))}
        return self.emit(ops.AssembleOp, inputs, [(dtype, shape)], properties)[0]

    def check(self, condition: Tensor) -> None:
        """Hand the call over to the NumPy kernels unless every element is true."""
        if condition.size >= _CHECKED_IN_PARTS:  # so that each thread checks its own rows
            first, *rest = (size for size in condition.shape if size > 1)
            parts = math.gcd(first, _CHECK_PARTS)
            condition = self.reduce("least", 1, condition.reshape((parts, first // parts, *rest)))
        self.emit(ops.CheckOp, [self.reduce("least", 0, condition)])

    def check_range(self, indices: Tensor, limit: int) -> None:
        if (known := indices.known) is not None:
            unless(
                known.size and 0 <= known.min() <= known.max() < limit, "an index is out of range"
            )
        else:
            wide = indices.cast(DType.int64)
            self.check((wide >= 0) & (wide < limit))


def _finer_shape(x: Tensor) -> Dims | None:
    """The shape that `x` was computed in, if a reshape has since merged some dimensions.

    Fusion can follow a dimension that is split, but not one that is merged. So an op works in the
    finer shape, and leaves the merging to its users.
    """
    if isinstance(x.source, np.ndarray) or (made := type_of(x.source)).shape == x.shape:
        return None
    ours, theirs = (
        {*accumulate(shape, operator.mul, initial=1)} for shape in (x.shape, made.shape)
    )
    return made.shape if ours < theirs and x.layout.covers(made.size) else None


def _tensor_value(array: Array, dtype: DType) -> tensors.TensorValue:
    """Weights are not copied: an array that is all of some `bytes` gives those back."""
    owner = tensors.backing_bytes(array)
    if owner is not None and len(owner) == array.nbytes and array.flags.c_contiguous:
        return tensors.make(dtype, array.shape, owner)
    return tensors.from_array(array, dtype)
