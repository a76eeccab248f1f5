"""LLVM IR for a scheduled kernel: `kernel(bases, operands, first_task, end_task, member)`.

Each operand is two words: an index into the array `bases`, and a byte offset from that base.
"""

import itertools
import math
from collections.abc import Callable, Hashable, Sequence
from functools import partial, reduce
from typing import Any, NamedTuple

from llvmlite import ir

from tfir.dialects.proto.dtypes import DType
from tfir.runtime.native import functions
from tfir.runtime.native.code import POINTER, Code, Value
from tfir.runtime.native.schedule import Loop, Schedule
from tfir.runtime.native.tiling import dependencies, reduced_terms

_INTERLEAVED = 4  # how many vectors go through the terms side by side
_SHUFFLED_STRIDE = 4  # up to this stride, a wide load and a shuffle beat a load for each lane
_LINE = 64


class _Point(NamedTuple):
    """A position in the tile, and how many lanes start there."""

    offsets: tuple[int, ...]
    lanes: int


class _Scope(NamedTuple):
    """Where each access stands in the current iteration, and what has been computed in it."""

    addresses: dict[int, Any]
    known: dict[Hashable, Value]


def emit_kernel(module: Any, name: str, schedule: Schedule) -> None:
    _Emitter(Code(module, name, pointers=2, integers=3), schedule).emit()


class _Emitter:
    def __init__(self, code: Code, schedule: Schedule) -> None:
        self.code, self.schedule = code, schedule
        self.kernel, self.tile = schedule.kernel, schedule.tile
        self.terms, self.rank = self.kernel.terms, len(self.kernel.shape)
        self.varies = dependencies(self.kernel)
        self.inside = sorted(reduced_terms(self.kernel))
        self.is_dot = self.tile.vector is not None and self.tile.vector >= self.rank
        self.strides = {i: list(t.strides) for i, t in enumerate(self.terms) if t.is_access}
        self.panel = 0
        if schedule.packed is not None and self.tile.vector is not None:
            packed = schedule.packed_strides()
            self.panel, packed[self.tile.vector] = packed[self.tile.vector], 1
            self.strides[schedule.packed] = [
                packed.get(d, 0) for d in range(len(self.kernel.sizes))
            ]
        self.operands = {index: self._operand(n) for n, index in enumerate(self.strides)}
        self.lookahead: tuple[Any, int] | None = None

    def _operand(self, number: int) -> Any:
        code, (bases, operands) = self.code, self.code.pointers
        base, offset = (code.load(code.address(operands, 2 * number + word)) for word in (0, 1))
        start = code.load(code.address(bases, base)) + offset
        return code.builder.inttoptr(start.raw, POINTER)

    def emit(self) -> None:
        shared = self.schedule.shared_loops

        def task(index: Value, _: object) -> Sequence[Value]:
            steps = {}
            for loop in reversed(shared):
                steps[loop] = index if loop is shared[0] else index % loop.trips
                index /= loop.trips
            return self._nest(self.schedule.loops[len(shared) :], steps)

        first, end, _ = self.code.integers
        self.code.repeat(first, end, task)
        self.code.builder.ret(self.code.literal(0).raw)

    def _nest(self, loops: Sequence[Loop], steps: dict[Loop, Value]) -> Sequence[Value]:
        if not loops:
            self._tile(steps)
            return ()
        return self.code.repeat(
            0, loops[0].trips, lambda step, _: self._nest(loops[1:], steps | {loops[0]: step})
        )

    def _tile(self, steps: dict[Loop, Value]) -> None:
        scope = _Scope(dict(self.operands), {})
        for dim, (size, extent) in enumerate(
            zip(self.kernel.shape, self.tile.extents, strict=False)
        ):
            parts = [step * loop.step for loop, step in steps.items() if loop.dim == dim]
            if parts:
                number = reduce(Value.__add__, parts)
                if len(parts) > 1:
                    number = number.at_most(self.schedule.tiles(dim) - 1)
                start = (
                    (number * extent).at_most(size - extent) if size % extent else number * extent
                )
                scope = self._advance(scope, dim, start, number)
        self._plan_lookahead(scope, steps)
        points = self._points(range(self.rank), self.tile.extents)
        if self.kernel.is_sweep:
            self.code.repeat(
                0,
                self.kernel.reduced[0],
                lambda step, _: self._finish(self._advance(scope, self.rank, step), points),
            )
        else:
            self._finish(scope, points)

    def _finish(self, scope: _Scope, points: list[_Point]) -> Sequence[Value]:
        """Evaluate the terms at the tile's points."""
        reduction = self.kernel.reduction
        if reduction is not None:
            for point, total in zip(points, self._reduce(scope, points), strict=True):
                scope.known[self._key(reduction, point)] = total
        needed = {
            arg
            for i, term in enumerate(self.terms)
            if i not in self.inside and i != reduction
            for arg in term.args
        }
        rest = [i for i in range(len(self.terms)) if i not in self.inside or i in needed]
        for first in range(0, len(points), _INTERLEAVED):
            for index, point in itertools.product(rest, points[first : first + _INTERLEAVED]):
                self._value(scope, index, point)
        return ()

    def _advance(self, scope: _Scope, dim: int, start: Value, tile: Value | None = None) -> _Scope:
        addresses = dict(scope.addresses)
        for index, strides in self.strides.items():
            if strides[dim]:
                in_panels = tile and index == self.schedule.packed and dim == self.tile.vector
                offset = tile * self.panel if tile and in_panels else start * strides[dim]
                addresses[index] = self.code.address(
                    addresses[index], offset, self.terms[index].dtype
                )
        return _Scope(addresses, {})

    def _points(self, dims: Sequence[int], extents: Sequence[int]) -> list[_Point]:
        """The tile's positions along `dims`, with the vectors of one row next to each other."""
        vector, lanes = self.tile.vector, self.tile.lanes
        points = [_Point((0,) * len(extents), 1)]
        for dim in sorted(dims, key=lambda dim: dim == vector):
            points = [
                _Point(
                    (*point.offsets[:dim], offset, *point.offsets[dim + 1 :]),
                    min(lanes, extents[dim] - offset) if dim == vector else 1,
                )
                for point in points
                for offset in range(0, extents[dim], lanes if dim == vector else 1)
            ]
        return points

    # Reductions

    def _reduce(self, scope: _Scope, points: list[_Point]) -> list[Value]:
        assert self.kernel.reduction is not None
        term, extents = self.terms[self.kernel.reduction], self.tile.extents
        start = partial(
            self.code.literal, functions.identity(term.function, term.dtype), term.dtype
        )
        dims = sorted(range(self.rank, len(extents)), key=lambda dim: dim == self.tile.vector)
        ways = len(self._points(dims, extents)) if self.tile.has_partial_sums else 1
        starts = [start(self.tile.lanes if self.is_dot else point.lanes) for point in points]
        sums = self._reduce_over(dims, points, scope, [x for x in starts for _ in range(ways)])
        fold = functions.FOLDS[term.function]
        totals = [reduce(fold, sums[first : first + ways]) for first in range(0, len(sums), ways)]
        return [self._across_lanes(fold, total) for total in totals] if self.is_dot else totals

    def _across_lanes(self, fold: Callable[[Value, Value], Value], total: Value) -> Value:
        total = self._widen(total, 1 << (total.lanes - 1).bit_length())
        while (half := total.lanes // 2) > 0:
            total = fold(total.shuffle(range(half)), total.shuffle(range(half, 2 * half)))
        return total

    def _reduce_over(
        self, dims: Sequence[int], points: list[_Point], scope: _Scope, sums: list[Value]
    ) -> list[Value]:
        if not dims:
            return self._accumulate(scope, points, self.tile.extents, sums)
        dim, extents = dims[0], list(self.tile.extents)
        trips, extents[dim] = divmod(self.kernel.sizes[dim], step := extents[dim])

        def iteration(index: Value, sums: list[Value]) -> list[Value]:
            return self._reduce_over(
                dims[1:], points, self._advance(scope, dim, index * step), sums
            )

        sums = self.code.repeat(0, trips, iteration, sums)
        if extents[dim]:
            tail = self._advance(scope, dim, self.code.literal(trips * step))
            sums = self._accumulate(tail, points, extents, sums)
        return sums

    def _accumulate(
        self, scope: _Scope, points: list[_Point], extents: Sequence[int], sums: list[Value]
    ) -> list[Value]:
        assert self.kernel.reduction is not None
        term, sums = self.terms[self.kernel.reduction], list(sums)
        inner = self._points(range(self.rank, len(extents)), extents)
        ways = len(sums) // len(points)
        factors, summand = term.args, self.terms[term.args[0]]
        is_square = summand.function == "multiply" and len({*summand.args}) == 1
        if term.function == "sum" and len(factors) == 1 and is_square:
            factors = summand.args
        order = list(enumerate(points))
        if len(inner) > 1 and self.tile.vector is not None and not self.tile.has_partial_sums:
            # One vector of a window at a time, so that the loads that rows share die young.
            order.sort(key=lambda item: item[1].offsets[self.tile.vector or 0])
        self._prefetch(scope)
        for (row, outer), (way, step) in itertools.product(order, enumerate(inner)):
            offsets = outer.offsets[: self.rank] + step.offsets[self.rank :]
            point = _Point(offsets, max(outer.lanes, step.lanes))
            for index in self.inside:
                self._value(scope, index, point)
            slot = row * ways + way % ways
            args = [self._widen(self._vector(scope, a, point), sums[slot].lanes) for a in factors]
            if len(args) == 2:
                sums[slot] = args[0].multiply_add(args[1], sums[slot])
            else:
                sums[slot] = functions.FOLDS[term.function](sums[slot], args[0])
        return sums

    def _widen(self, value: Value, lanes: int) -> Value:
        """Fill a short vector with what the reduction ignores."""
        assert self.kernel.reduction is not None
        term = self.terms[self.kernel.reduction]
        if value.lanes == lanes:
            return value
        mask = [min(lane, value.lanes) for lane in range(lanes)]
        return value.shuffle(mask, functions.identity(term.function, term.dtype))

    def _plan_lookahead(self, scope: _Scope, steps: dict[Loop, Value]) -> None:
        """The rows that reuse one panel of weights each fetch a share of the next from memory."""
        packed, loops = self.schedule.packed, self.schedule.loops
        if packed is None or not self.panel or not loops or self.strides[packed][loops[-1].dim]:
            return
        rows = list(
            itertools.takewhile(lambda loop: not self.strides[packed][loop.dim], reversed(loops))
        )
        row = self.code.literal(0)
        for loop in reversed(rows):
            row = row * loop.trips + steps[loop]
        count = math.prod(loop.trips for loop in rows)
        size = self.panel * self.terms[packed].dtype.numpy.itemsize
        start = self._integer(scope.addresses[packed])
        self.lookahead = (start, start + size + row * (size // count)), count

    def _prefetch(self, scope: _Scope) -> None:
        if self.lookahead is None or self.schedule.packed is None:
            return
        (start, ahead), count = self.lookahead
        packed, code = self.schedule.packed, self.code
        per_step = self.schedule.packed_shape()[-1] * self.terms[packed].dtype.numpy.itemsize
        shift = count.bit_length() - 1
        address = ahead + ((self._integer(scope.addresses[packed]) - start) >> shift)
        for offset in range(0, max(per_step >> shift, 1), _LINE):
            line = code.builder.inttoptr((address + offset).raw, POINTER)
            read_into_second_level = [code.literal(n, DType.int32).raw for n in (0, 2, 1)]
            code.external("llvm.prefetch.p0", ir.VoidType(), [line, *read_into_second_level])

    def _integer(self, address: Any) -> Value:
        word = self.code.literal(0)
        return word.like(self.code.builder.ptrtoint(address, word.raw.type))

    # Terms

    def _key(self, index: int, point: _Point) -> Hashable:
        lanes = point.lanes if self.tile.vector in self.varies[index] else 1
        if self.terms[index].function == "load" and not self.terms[index].rows:
            return index, self._offset(index, point), lanes
        return index, tuple(point.offsets[dim] for dim in self.varies[index]), lanes

    def _offset(self, index: int, point: _Point) -> int:
        return sum(a * b for a, b in zip(point.offsets, self.strides[index], strict=True))

    def _vector(self, scope: _Scope, index: int, point: _Point) -> Value:
        """A term with the point's lanes, though it may be the same in all of them."""
        term, key = self.terms[index], (self._key(index, point), point.lanes)
        if term.function == "literal":
            return self.code.literal(term.literal, term.dtype, point.lanes)
        if key not in scope.known:
            scope.known[key] = self._value(scope, index, point).splat(point.lanes)
        return scope.known[key]

    def _value(self, scope: _Scope, index: int, point: _Point) -> Value:
        key = self._key(index, point)
        if key not in scope.known:
            own = point if self.tile.vector in self.varies[index] else point._replace(lanes=1)
            scope.known[key] = self._compute(scope, index, own)
        return scope.known[key]

    def _compute(self, scope: _Scope, index: int, point: _Point) -> Value:
        term = self.terms[index]
        if term.function == "literal":
            return self.code.literal(term.literal, term.dtype)
        if term.is_access:
            return self._access(scope, index, point)
        args = [self._vector(scope, arg, point) for arg in term.args]
        if term.function == "cast":
            return functions.cast(args[0], term.dtype)
        result: Value = functions.MAPS[term.function](*args)
        return result

    def _access(self, scope: _Scope, index: int, point: _Point) -> Value:
        code, term, lanes = self.code, self.terms[index], point.lanes
        move = partial(code.address, dtype=term.dtype)
        start = move(scope.addresses[index], self._offset(index, point))
        stride = self.strides[index][self.tile.vector or 0] if lanes > 1 else 1
        starts = [start]
        if term.rows:
            row = (
                self._value(scope, term.args[-1], point).convert(DType.int64).bits_as(DType.uint64)
            )
            offsets = row.at_most(term.rows[0] - 1) * term.rows[1]
            starts = [move(start, offsets.lane(lane)) for lane in range(offsets.lanes)]
        is_strided = len(starts) == 1
        each = (move(starts[lane % len(starts)], lane * stride) for lane in range(lanes))
        if term.function == "store":
            value = self._vector(scope, term.args[0], point)
            if is_strided and stride == 1:
                code.store(value, starts[0])
            else:
                for lane, address in enumerate(each):
                    code.store(value.lane(lane), address)
            return value
        if not is_strided or abs(stride) > _SHUFFLED_STRIDE:
            return code.gather([code.load(address, term.dtype) for address in each])
        lowest = min(0, (lanes - 1) * stride)
        wide = code.load(move(starts[0], lowest), term.dtype, (lanes - 1) * abs(stride) + 1)
        return wide if stride == 1 else wide.shuffle([n * stride - lowest for n in range(lanes)])
