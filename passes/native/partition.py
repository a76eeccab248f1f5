"""Giving each thread its own examples of a batch, so that it never waits for another."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Operation, Region, SSAValue
from xdsl.passes import ModulePass

from tfir.dialects import tfg
from tfir.dialects.prim import ops
from tfir.dialects.prim.attributes import array_type, type_of
from tfir.dialects.prim.kernel import Term
from tfir.passes.native import costs
from tfir.passes.native.ownership import Cut, compacted, cuts

_LONGEST = 1e9  # cycles that the loops of a part might take, since a fork cannot be interrupted
_SETBACK = 30_000  # cycles lost, after which a longer stretch is not tried
_WHOLE = 0
"""In place of a buffer's run: every part needs all of it."""


@dataclass(frozen=True)
class PartitionPrim(ModulePass):
    """Split a stretch of launches and counted loops into parts that share nothing they write.

    Each part computes its share of what has a batch, and all of what has none, such as a loop's
    counter. A stretch is split if an estimate says that it gains, and if it has a loop or most of
    the work. Shorter ones are left to `band-prim`, whose bands may overlap.
    """

    name = "partition-prim"
    threads: int = 2
    cache_bytes: int = 1 << 20

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for function in op.ops:
            if isinstance(function, ops.FuncOp) and function.is_fused:
                self.rewrite(function)

    def rewrite(self, function: ops.FuncOp) -> None:
        steps = [op for op in function.block.ops if op.operands or op.regions]
        prices = _Prices(steps, self.threads, self.cache_bytes)
        positions = {op: n for n, step in enumerate(steps) for op in step.walk()}
        counts = [self.threads >> n for n in range(self.threads.bit_length() - 1)]
        end = len(steps) - 1
        while counts and end > 0:
            options = (_search(_Partition(n, prices, positions), steps, end) for n in counts)
            gain, start, parts = max(options)
            if gain > 0:
                partition = _Partition(parts, prices, positions)
                for step in reversed(steps[start:end]):
                    partition.prepend(step)
                _replace(steps[start:end], partition)
            end = start


class _Prices:
    """What each launch costs in a whole call, and what cutting it would save."""

    def __init__(self, steps: Sequence[Operation], threads: int, cache_bytes: int) -> None:
        self._threads, self._cache_bytes = threads, cache_bytes
        self.trips: dict[ops.LaunchOp, float] = {}
        self._byte: dict[ops.LaunchOp, float] = {}
        self._count(steps, 1)
        self.total = sum(filter(math.isfinite, map(self.work, self.trips)))

    def _count(self, steps: Iterable[Operation], trips: float) -> None:
        launches = []
        for op in steps:
            if isinstance(op, ops.LaunchOp):
                launches.append(op)
            factor = (op.most_trips or math.inf) if isinstance(op, ops.RepeatOp) else 1
            for region in op.regions:
                self._count(region.block.ops, trips * factor)
        weights = {x for op in launches for x in op.operands if isinstance(x.owner, ops.ConstantOp)}
        are_cached = sum(type_of(each).nbytes for each in weights) <= self._cache_bytes
        for launch in launches:
            self.trips[launch] = trips
            self._byte[launch] = costs.CACHED_BYTE if are_cached else costs.STREAMED_BYTE

    def work(self, launch: ops.LaunchOp) -> float:
        return costs.work(launch.kernel.data) * self.trips[launch]

    def in_loops(self, launch: ops.LaunchOp) -> float:
        """The most that the launch could take, if it is repeated."""
        trips = self.trips[launch]
        return costs.most_work(launch.kernel.data) * trips if trips > 1 else 0

    def gain(self, launch: ops.LaunchOp, cut: Cut | None) -> float:
        kernel, threads = launch.kernel.data, self._threads
        work = costs.work(kernel)
        moved = kernel.size * kernel.terms[-1].dtype.numpy.itemsize * costs.CACHED_BYTE
        before = min(work, work / threads + costs.BARRIER + moved)
        if cut is not None:
            # Every part reads all the weights, however few rows it has.
            common = (term for term in kernel.accesses if not cut.shift(term) and not term.rows)
            fetched = sum(map(kernel.bytes, common)) * self._byte[launch]
            work = max(work / cut.parts, fetched)
            before = max(before, min(fetched, fetched / threads + costs.BARRIER))
        return (before - work) * self.trips[launch]


class _Partition:
    """Grows backwards, since what a part must compute follows from what it later reads."""

    def __init__(self, parts: int, prices: _Prices, positions: Mapping[Operation, int]) -> None:
        self.parts, self.prices, self._positions = parts, prices, positions
        self.runs: dict[SSAValue, int] = {}
        """For each buffer met so far, the run in which it is dealt out, or `_WHOLE`."""
        self.cuts: dict[ops.LaunchOp, Cut | None] = {}
        self.writers: dict[SSAValue, list[ops.LaunchOp]] = defaultdict(list)
        self.gain = -2.0 * costs.BARRIER
        self.first_needed = math.inf
        """The stretch must start here or before, for each part to make its whole buffers."""
        self._made_whole: set[SSAValue] = set()
        self._pending: list[ops.LaunchOp] = []

    def prepend(self, step: Operation) -> None:
        launches = [op for op in step.walk() if isinstance(op, ops.LaunchOp)]
        for launch in launches:
            self.writers[launch.operands[-1]].append(launch)
        for op in step.walk():
            for flag in () if isinstance(op, ops.LaunchOp) else op.operands:
                self._need(flag, _WHOLE)
        # Those whose readers decide for them go first.
        self._pending += [launch for launch in launches if launch.operands[-1] in self.runs]
        self._settle()
        for launch in reversed(launches):
            if launch not in self.cuts:
                self._need(launch.operands[-1], self._free_choice(launch))
                self._settle()

    def _need(self, buffer: SSAValue, run: int) -> None:
        known = self.runs.get(buffer)
        if known not in (run, _WHOLE):
            self.runs[buffer] = run if known is None else _WHOLE
            self._pending += self.writers.get(buffer, ())

    def _settle(self) -> None:
        while self._pending:
            launch = self._pending.pop()
            kernel, (store, (target, offset)) = launch.kernel.data, launch.accesses[-1]
            run = self.runs[target]
            cut = next(cuts(kernel, store, offset, run, self.parts), None) if run else None
            if launch in self.cuts:
                self.gain -= self.prices.gain(launch, self.cuts[launch])
            self.cuts[launch] = cut
            self.gain += self.prices.gain(launch, cut)
            for term, (buffer, start) in launch.accesses:
                self._need(buffer, (cut and cut.run(kernel, term, start)) or _WHOLE)
            if cut is None and target not in self._made_whole:
                self._made_whole.add(target)
                first = min(self._positions.get(use.operation, math.inf) for use in target.uses)
                self.first_needed = min(self.first_needed, first)

    def _free_choice(self, launch: ops.LaunchOp) -> int:
        """For a result that the stretch does not read: as its inputs are cut, or else outermost."""
        kernel, (store, (_, offset)) = launch.kernel.data, launch.accesses[-1]
        options = [
            cut
            for term, (buffer, start) in launch.accesses
            if self.runs.get(buffer)
            for cut in cuts(kernel, term, start, self.runs[buffer], self.parts)
        ]
        for axis, size in sorted(enumerate(kernel.shape), key=lambda dim: -store.strides[dim[0]]):
            if not size % self.parts:
                options.append(Cut(axis, size // self.parts, self.parts))
        return next(filter(None, (cut.run(kernel, store, offset) for cut in options)), _WHOLE)


class _Stretch(NamedTuple):
    """With no gain, `start` is where the search gave up, and so where the next one ends."""

    gain: float
    start: int
    parts: int


def _search(partition: _Partition, steps: Sequence[Operation], end: int) -> _Stretch:
    """The best stretch that ends before `end`."""
    prices, best, last = partition.prices, _Stretch(0, end - 1, partition.parts), steps[end - 1]
    if not (last.regions or (isinstance(last, ops.LaunchOp) and last.kernel.data.shape)):
        return best
    work = in_loops = most = 0.0
    for start in reversed(range(end)):
        inner = list(steps[start].walk())
        launches = [op for op in inner if isinstance(op, ops.LaunchOp)]
        work += sum(map(prices.work, launches))
        in_loops += sum(map(prices.in_loops, launches))
        if in_loops > _LONGEST * partition.parts or not all(map(_can_be_repeated, inner)):
            break
        partition.prepend(steps[start])
        most = max(most, partition.gain)
        if partition.gain < most - _SETBACK:
            break
        is_enough = start <= partition.first_needed and (in_loops or 2 * work > prices.total)
        if is_enough and partition.gain >= best.gain:
            best = best._replace(gain=partition.gain, start=start)
        elif not best.gain:
            best = best._replace(start=start)
    return best


def _can_be_repeated(op: Operation) -> bool:
    if isinstance(op, ops.RepeatOp):
        return op.most_trips is not None
    return isinstance(op, ops.LaunchOp | ops.CheckOp | ops.IfOp)


def _replace(stretch: Sequence[Operation], partition: _Partition) -> None:
    inside = {op for step in stretch for op in step.walk()}
    private = [b for b in partition.writers if all(use.operation in inside for use in b.uses)]
    whole = [buffer for buffer in partition.writers if not partition.runs[buffer]]
    # What is needed afterwards of a whole buffer, the first part leaves there.
    parts = [
        _Part(partition, index, dict.fromkeys(private + whole if index else private))
        for index in range(partition.parts)
    ]
    fork = ops.ForkOp.create(regions=[part.region(stretch) for part in parts])
    assert stretch[0].parent is not None
    stretch[0].parent.insert_op_before(fork, stretch[0])
    tfg.erase_nodes(stretch)
    tfg.erase_nodes(b.owner for b in private if isinstance(b.owner, Operation))


class _Part:
    """Writes out one part, which has buffers of its own in place of some."""

    def __init__(self, partition: _Partition, index: int, own: Iterable[SSAValue]) -> None:
        self._partition, self._index = partition, index
        self._own = {buffer: self._declare(buffer) for buffer in own}

    def _declare(self, buffer: SSAValue) -> ops.BufferOp:
        held, run = type_of(buffer), self._partition.runs[buffer]
        shape = (-(-held.size // (run * self._partition.parts)) * run,) if run else held.shape
        return ops.BufferOp.create(result_types=[array_type(held.dtype, shape)])

    def region(self, stretch: Sequence[Operation]) -> Region:
        return Region(Block([*self._own.values(), *self._copies(stretch)]))

    def _buffer(self, buffer: SSAValue) -> SSAValue:
        return self._own[buffer].result if buffer in self._own else buffer

    def _copies(self, steps: Iterable[Operation]) -> Iterator[Operation]:
        for op in steps:
            if isinstance(op, ops.LaunchOp):
                yield self._launch(op)
            else:
                yield type(op).create(
                    operands=[*map(self._buffer, op.operands)],
                    properties=op.properties,
                    regions=[Region(Block(self._copies(each.block.ops))) for each in op.regions],
                )

    def _launch(self, launch: ops.LaunchOp) -> ops.LaunchOp:
        cut, parts = self._partition.cuts[launch], self._partition.parts
        kernel = cut.of(launch.kernel.data) if cut else launch.kernel.data
        terms, operands = list(kernel.terms), []
        positions = (position for position, term in enumerate(terms) if term.is_access)
        for position, (term, (buffer, offset)) in zip(positions, launch.accesses, strict=True):
            if buffer in self._own and (run := self._partition.runs[buffer]):
                terms[position] = _compacted(terms[position], run, parts)
                offset = compacted(offset, run, parts)
            elif cut:
                offset += self._index * cut.shift(term)
            operands.append(ops.Operand(self._buffer(buffer), offset))
        return ops.LaunchOp.of(kernel._replace(terms=tuple(terms)).coalesced(), operands)


def _compacted(term: Term, run: int, parts: int) -> Term:
    rows = (term.rows[0], compacted(term.rows[1], run, parts)) if term.rows else ()
    return term._replace(strides=tuple(compacted(n, run, parts) for n in term.strides), rows=rows)
