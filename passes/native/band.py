"""Running chains of kernels a band of rows at a time, so that what they pass stays in the cache."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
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
from tfir.dialects.prim.layout import Layout
from tfir.passes.native import costs

_MOST_BANDS = 512
_MOST_BUFFERS = 16
_LEAST_BYTES = 96 << 10


@dataclass(frozen=True)
class BandKernels(ModulePass):
    """Split each chain of launches with large buffers between them into independent bands.

    One thread takes a band through the whole chain, in buffers of its own, and computes again the
    rows that it shares with its neighbours. This fuses softmax, normalization, attention and
    consecutive convolutions. A chain stays as it is unless an estimate says that it gains.
    """

    name = "band-prim"
    threads: int = 2
    cache_bytes: int = 1 << 20

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for function in op.ops:
            if isinstance(function, ops.FuncOp):
                self.rewrite(function)

    def rewrite(self, function: ops.FuncOp) -> None:
        for fork in [op for op in function.block.ops if isinstance(op, ops.ForkOp)]:
            for part in fork.bands:
                BandKernels(1, self.cache_bytes)._band(part.block)
        self._band(function.block)

    def _band(self, block: Block) -> None:
        for run in filter(_feeds_on_much, _runs(block)):
            writers = defaultdict(list)
            for launch in run:
                writers[launch.operands[-1]].append(launch)
            order = {launch: position for position, launch in enumerate(run)}
            for root in reversed(run):
                if root.parent is not None:
                    options = (self._best(chain) for chain in _chains(root, writers, order))
                    gain, bands = max(options, key=lambda option: option[0], default=(0, None))
                    if gain > 0 and bands is not None:
                        bands.replace_chain()

    def _best(self, chain: "_Chain") -> tuple[float, "_Bands | None"]:
        """The cycles that the best number of bands saves."""
        size = chain.root.kernel.data.shape[chain.axes[chain.root]]
        needed = sum(type_of(buffer).nbytes for buffer in chain.buffers) // self.cache_bytes + 1
        counts = {self.threads * k for k in (1, 2, 3, 4, 5, 7, needed, 2 * needed, 4 * needed)}
        heights = {_even_height(size, min(count, _MOST_BANDS)) for count in counts}
        options = [_Bands(chain, height) for height in sorted(heights) if height < size]
        before = self._whole_cycles(chain)
        gains = ((before - self._banded_cycles(bands), bands) for bands in options)
        return max(gains, key=lambda option: option[0], default=(0, None))

    def _whole_cycles(self, chain: "_Chain") -> float:
        # Even what fits the caches is partly in another core's. Alone, a small buffer is free.
        room = self.cache_bytes * self.threads
        sizes = [type_of(buffer).nbytes for buffer in chain.buffers]
        least = 0.1 if self.threads > 1 else -0.25
        traffic = sum(2 * size * min(max(least + size / room, 0), 1) for size in sizes)
        work = sum(costs.work(launch.kernel.data) for launch in chain.launches)
        barriers = costs.BARRIER * (self.threads - 1) * len(chain.launches)
        return work + traffic * costs.MEMORY_BYTE + barriers

    def _banded_cycles(self, bands: "_Bands") -> float:
        chain, count = bands.chain, bands.count
        rows, spans = bands.rows(count // 2)
        scratch = {buffer: len(span) * _width(buffer) for buffer, span in spans.items()}
        live = max(sum(scratch.get(b, 0) for b in set(launch.operands)) for launch in rows)
        shared = sum(
            len(_span(launch, term, 0)) * _width(operand.buffer)
            for launch in rows
            for term, operand in launch.accesses
            if not term.strides[chain.axes[launch]]
        )
        spilled = min(max(live / self.cache_bytes - 0.25, 0), 1) * 2 * sum(scratch.values())
        evicted = min(max((live + shared) / self.cache_bytes - 0.75, 0) * 2, 1) * shared
        work = sum(
            costs.work(op.kernel.data) * len(rows[op]) / op.kernel.data.shape[chain.axes[op]]
            for op in rows
        )
        each = (
            work
            + spilled * costs.MEMORY_BYTE
            + evicted * costs.STREAMED_BYTE
            + shared * costs.CACHED_BYTE
        )
        turns = -(-count // self.threads) * self.threads
        return (
            turns * (each + costs.LAUNCH * len(rows))
            + (self.threads - 1) * shared * costs.STREAMED_BYTE
        )


def _even_height(size: int, count: int) -> int:
    """About `size / count`, and a divisor if one is near, so that the last band repeats nothing."""
    height = -(-size // count)
    return next((n for n in range(height, height * 3 // 4, -1) if not size % n), height)


def _width(buffer: SSAValue) -> int:
    return type_of(buffer).dtype.numpy.itemsize


def _runs(block: Block) -> Iterator[list[ops.LaunchOp]]:
    """Stretches in which no element is written twice, so that a launch can be postponed."""
    run: list[ops.LaunchOp] = []
    for op in list(block.ops):
        if isinstance(op, ops.LaunchOp) and not op.kernel.data.terms[-1].rows:
            run.append(op)
        elif op.regions or isinstance(op, ops.LaunchOp):
            yield run
            run = []
    yield run


class _Chain(NamedTuple):
    launches: list[ops.LaunchOp]
    """In order. Only the last writes something that is read outside."""
    buffers: list[SSAValue]
    axes: dict[ops.LaunchOp, int]
    """The dimension along which each launch is cut."""

    @property
    def root(self) -> ops.LaunchOp:
        return self.launches[-1]


def _chains(
    root: ops.LaunchOp,
    writers: Mapping[SSAValue, list[ops.LaunchOp]],
    order: Mapping[ops.LaunchOp, int],
) -> Iterator[_Chain]:
    """Ever longer chains that end in `root`."""
    axes: dict[ops.LaunchOp, int] = {}
    members: set[Operation] = {root}
    buffers: list[SSAValue] = []

    def is_private(buffer: SSAValue) -> bool:
        sources = writers.get(buffer, ())
        return (
            bool(sources)
            and buffer not in buffers
            and all(use.operation in members or use.operation in sources for use in buffer.uses)
            and all(
                op.parent is not None and op not in members and op.kernel.data.shape
                for op in sources
            )
        )

    while root.kernel.data.shape and len(buffers) < _MOST_BUFFERS:
        read = [(term, buffer) for op in [root, *axes] for term, (buffer, _) in op.accesses[:-1]]
        looked_up = {buffer for term, buffer in read if term.rows}
        ready = [
            (term, buffer)
            for term, buffer in read
            if buffer not in looked_up and is_private(buffer)
        ]
        if not ready:
            return
        term, buffer = max(
            ready, key=lambda each: (type_of(each[1]).nbytes, order[writers[each[1]][-1]])
        )
        if not buffers:
            if (
                type_of(buffer).nbytes < _LEAST_BYTES
                and len(ready) == 1
                and not _feeds_on_much(writers[buffer])
            ):
                return
            axes[root] = _outermost(root, term)
        buffers.append(buffer)
        members.update(writers[buffer])
        axes.update((op, _outermost(op, op.kernel.data.terms[-1])) for op in writers[buffer])
        if max(type_of(each).nbytes for each in buffers) >= _LEAST_BYTES:
            yield _Chain(sorted(axes, key=order.__getitem__), list(buffers), dict(axes))


def _feeds_on_much(launches: Sequence[ops.LaunchOp]) -> bool:
    return any(type_of(b).nbytes >= _LEAST_BYTES for op in launches for b in op.operands)


def _outermost(launch: ops.LaunchOp, term: Term) -> int:
    return max(range(len(launch.kernel.data.shape)), key=lambda dim: term.strides[dim])


def _span(
    launch: ops.LaunchOp, term: Term, offset: int, axis: int = 0, rows: range | None = None
) -> range:
    """The elements that an access touches, within some rows of the launch."""
    sizes = list(launch.kernel.data.sizes)
    if rows is not None:
        sizes[axis], offset = len(rows), offset + rows.start * term.strides[axis]
    return Layout(tuple(sizes), term.strides, offset).span


def _hull(a: range | None, b: range) -> range:
    return b if a is None else range(min(a.start, b.start), max(a.stop, b.stop))


class _Bands:
    """A chain, cut so that its root has `height` rows in each band."""

    def __init__(self, chain: _Chain, height: int) -> None:
        self.chain = chain
        self._size = chain.root.kernel.data.shape[chain.axes[chain.root]]
        self._heights = {chain.root: height}
        self.count = -(-self._size // height)

    def rows(self, band: int) -> tuple[dict[ops.LaunchOp, range], dict[SSAValue, range]]:
        """What a band computes of each launch, and touches of each of the chain's buffers."""
        chain, rows = self.chain, {}
        touched: dict[SSAValue, range] = {}
        for launch in reversed(chain.launches):
            axis, accesses = chain.axes[launch], launch.accesses
            size = launch.kernel.data.shape[axis]
            if launch is chain.root:
                wanted = range(band * self._heights[launch], size)[: self._heights[launch]]
            else:
                wanted = _rows_that_write(launch, axis, touched.get(launch.operands[-1]))
            if not wanted:
                continue
            # Bands at the edges compute as many rows as the others, so that all share one kernel.
            height = self._heights[launch] = max(self._heights.get(launch, 0), len(wanted))
            start = min(wanted.start, size - height)
            rows[launch] = range(start, start + height)
            for term, (buffer, offset) in accesses:
                if buffer in chain.buffers:
                    span = _span(launch, term, offset, axis, rows[launch])
                    touched[buffer] = _hull(touched.get(buffer), span)
        return rows, touched

    def replace_chain(self) -> None:
        for band in range(self.count):  # settles the heights
            self.rows(band)
        regions = [Region(self._block(*self.rows(band))) for band in range(self.count)]
        root = self.chain.root
        assert root.parent is not None
        root.parent.insert_op_before(ops.ForkOp.create(regions=regions), root)
        declarations = [b.owner for b in self.chain.buffers if isinstance(b.owner, Operation)]
        tfg.erase_nodes([*self.chain.launches, *declarations])

    def _block(self, rows: Mapping[ops.LaunchOp, range], spans: Mapping[SSAValue, range]) -> Block:
        block, scratch = Block(), {}
        for buffer, span in spans.items():
            start = span.start - span.start % 16  # so that what was aligned still is
            held = array_type(type_of(buffer).dtype, (span.stop - start,))
            block.add_op(declaration := ops.BufferOp.create(result_types=[held]))
            scratch[buffer] = declaration.result, start
        for launch in filter(rows.__contains__, self.chain.launches):
            kernel, axis, operands = launch.kernel.data, self.chain.axes[launch], []
            for term, (buffer, offset) in launch.accesses:
                buffer, start = scratch.get(buffer, (buffer, 0))
                operands.append(
                    ops.Operand(buffer, offset + rows[launch].start * term.strides[axis] - start)
                )
            shape = (*kernel.shape[:axis], len(rows[launch]), *kernel.shape[axis + 1 :])
            block.add_op(ops.LaunchOp.of(kernel._replace(shape=shape).coalesced(), operands))
        return block


def _rows_that_write(launch: ops.LaunchOp, axis: int, needed: range | None) -> range:
    term, (_, offset) = launch.accesses[-1]
    if needed is None:
        return range(0)
    first, stride = _span(launch, term, offset, axis, range(1)), term.strides[axis]
    start, stop = (
        (needed.start - first.stop) // stride + 1,
        -((first.start - needed.stop) // stride),
    )
    return range(max(start, 0), min(stop, launch.kernel.data.shape[axis]))
