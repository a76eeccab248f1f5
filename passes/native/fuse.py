"""Fusion: from ops on values to kernels on buffers."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import attrs
from xdsl.context import Context
from xdsl.dialects.builtin import IntegerAttr, ModuleOp, i64
from xdsl.ir import Block, Operation, Region, SSAValue
from xdsl.passes import ModulePass

from tfir.dialects import collector
from tfir.dialects.prim import ops
from tfir.dialects.prim.attributes import LayoutsAttr, type_of
from tfir.dialects.prim.kernel import Kernel, Term
from tfir.dialects.prim.layout import Layout, dense
from tfir.dialects.prim.ops import Operand, View
from tfir.dialects.proto.tensors import TensorValue
from tfir.passes.native.trips import most_trips

_MOST_OPS = 40  # a longer chain is cut; its pieces are often equal, and so compiled once
_MOST_LITERALS = 64  # further scalars are loaded, so that kernels differing only in them are equal
_MOST_RECOMPUTED = 4  # ops in a row
_LEAST_RECOMPUTED_BYTES = 32 << 10  # anything smaller is read back from the first-level cache
_CHEAP = frozenset(["add", "subtract", "multiply", "negate", "absolute", "cast"])
_WRITES_ROWS = ops.UpdateOp, ops.SweepOp


@dataclass(frozen=True)
class FusePrim(ModulePass):
    """Group primitives into kernels, and give a buffer to each value that passes between them.

    An op joins the kernel that uses it if nothing else does, and nothing would be computed twice.
    So a bias, an activation and a residual join their MatMul or convolution, which writes straight
    into the padded or concatenated array that follows. A kernel has at most one reduction. What is
    quicker to compute again than to store joins every kernel that uses it.
    """

    name = "fuse-prim"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for function in [each for each in op.ops if isinstance(each, ops.FuncOp)]:
            if not function.is_fused:
                fuse(function)


def fuse(function: ops.FuncOp) -> None:
    end = function.block.last_op
    assert isinstance(end, ops.YieldOp)
    with collector.paused():
        fuser, block = _Fuser(), Block(arg_types=function.block.arg_types)
        fuser.buffers.update(zip(function.block.args, block.args, strict=True))
        results = [fuser.new_buffer(view) for view in end.views]
        steps = fuser.plan(function.block, results)
        body = fuser.emit(steps)
        layouts = LayoutsAttr(tuple(dense(view.layout.shape) for view in end.views))
        body.append(ops.YieldOp.create(operands=results, properties={"layouts": layouts}))
        block.add_ops([*(op for op in fuser.declarations if op.results[0].first_use), *body])
        function.body.detach_block(0).drop_all_references()
        function.body.add_block(block)


@attrs.define(eq=False)
class _Group:
    """A kernel in the making: it stores one view, and computes its members on the way."""

    block: Block
    source: View
    target: SSAValue
    """A value, or a buffer that stands for none."""
    place: Layout
    row: View | None = None
    combine: tuple[str, View] | None = None
    """A sweep's function, and the row of the target that is its first argument."""
    members: dict[View, list[View]] = attrs.Factory(dict)
    """What each op that has joined reads, in the kernel's own dimensions."""
    reduced: tuple[int, ...] = ()


_Step = _Group | tuple[Operation, list[list["_Step"]]]


class _Fuser:
    def __init__(self) -> None:
        self.buffers: dict[SSAValue, SSAValue] = {}
        self.declarations: list[Operation] = []
        # Who reads each value, and how. None is a reader that needs it in memory.
        self._readers: dict[SSAValue, set[tuple[_Group, Layout] | None]] = defaultdict(set)
        self._literals: set[object] = set()

    def new_buffer(self, like: View) -> SSAValue:
        held = type_of(like.value)
        op = ops.BufferOp.create(result_types=[type(held)((held.dtype, like.layout.shape))])
        self.declarations.append(op)
        self.buffers[op.result] = op.result
        return op.result

    # Planning goes backwards, so that every reader of a value is known when its op is reached.

    def plan(self, block: Block, targets: Sequence[SSAValue]) -> list[_Step]:
        backwards: list[_Step] = []
        for op in reversed(block.ops):
            if isinstance(op, ops.ReadingOp) and self._is_needed(op):
                backwards += reversed(self._plan_op(op, block, targets))
        return backwards[::-1]

    def _is_needed(self, op: Operation) -> bool:
        return not op.results or bool(op.regions) or bool(self._readers[op.results[0]])

    def _plan_op(self, op: ops.ReadingOp, block: Block, targets: Sequence[SSAValue]) -> list[_Step]:
        views = op.views
        match op:
            case ops.YieldOp():
                return self._hand_over(block, views, targets)
            case ops.AssembleOp():
                pieces = zip(views, op.places.data, strict=True)
                return [self._store(block, view, op.result, place) for view, place in pieces]
            case ops.UpdateOp() | ops.SweepOp():
                return self._update(op, block)
            case ops.WhileOp():
                body = op.body.block
                self.buffers.update(zip(body.args, map(self._buffer, op.results), strict=True))
                entry = [self._store(block, *pair) for pair in zip(views, op.results, strict=True)]
                return [*entry, (op, [self.plan(body, op.results)])]
            case ops.IfOp() | ops.CheckOp():
                self._readers[views[0].value].add(None)
                return [(op, [self.plan(region.block, op.results) for region in op.regions])]
        result = op.results[0]
        if self._join(op, block):
            return []
        group = _Group(block, _whole(result), result, dense(type_of(result).shape))
        self._admit(group, op, group.source, views)
        return [group]

    def _store(
        self, block: Block, view: View, target: SSAValue, place: Layout | None = None
    ) -> _Group:
        group = _Group(block, view, target, place or dense(view.layout.shape))
        self._readers[view.value].add((group, view.layout))
        return group

    def _hand_over(
        self, block: Block, views: list[View], targets: Sequence[SSAValue]
    ) -> list[_Step]:
        """All values are computed before any is stored, since a loop's body reads its targets."""
        computed: list[_Step] = []
        stored: list[_Step] = []
        for view, target in zip(views, targets, strict=True):
            if self._is_in_place(view, target):
                self._readers[view.value].add(None)
            else:
                spare = self.new_buffer(view)
                computed.append(self._store(block, view, spare))
                stored.append(self._store(block, _whole(spare), target))
        return computed + stored

    def _is_in_place(self, view: View, target: SSAValue) -> bool:
        """Whether a loop yields the value that it was given, with some rows updated in place."""
        while view == _whole(view.value) and isinstance(op := view.value.owner, _WRITES_ROWS):
            if not _owns_table(op):
                return False
            view = op.views[0]
        return view == _whole(view.value) and self.buffers.get(view.value) is self._buffer(target)

    def _update(self, op: ops.UpdateOp | ops.SweepOp, block: Block) -> list[_Step]:
        table, item, *rows = op.views
        write = self._store(block, item, op.result, dense(table.layout.shape))
        write.row = rows[-1]
        if isinstance(op, ops.SweepOp):
            write.reduced = item.layout.shape[-1:]
            write.combine = None if op.function.data == "copy" else (op.function.data, rows[0])
        for row in rows:
            self._readers[row.value].add((write, row.layout))
        if not _owns_table(op):
            return [self._store(block, table, op.result), write]
        self._readers[table.value].add(None)
        return [write]

    def _join(self, op: ops.ReadingOp, block: Block) -> bool:
        """Join all the kernels that read the op, or none."""
        result = op.results[0]
        readers = self._readers[result]
        if len(readers) > 1 and not _is_recomputed(result):
            return False
        joins = []
        for reader in readers:
            if reader is None:
                return False
            group, layout = reader
            is_full = len(group.members) >= _MOST_OPS or (
                group.reduced and isinstance(op, ops.ReduceOp)
            )
            if group.block is not block or is_full or layout.repeats:
                return False
            views = [_seen_through(layout, op, position) for position in range(len(op.operands))]
            if None in views:
                return False
            joins.append((group, View(result, layout), [view for view in views if view]))
        for group, seen_as, reads in joins:
            self._admit(group, op, seen_as, reads)
        return True

    def _admit(self, group: _Group, op: ops.ReadingOp, seen_as: View, views: list[View]) -> None:
        group.members[seen_as] = views
        if isinstance(op, ops.ReduceOp):
            group.reduced = views[0].layout.shape[len(seen_as.layout.shape) :]
        for position, (value, layout) in enumerate(views):
            # Factors are packed or read many times, and a table is indexed at run time.
            is_table = isinstance(op, ops.TakeOp) and position == 0
            in_memory = is_table or (isinstance(op, ops.ReduceOp) and len(views) == 2)
            self._readers[value].add(None if in_memory else (group, layout))

    # Emission

    def _buffer(self, value: SSAValue) -> SSAValue:
        while isinstance(op := value.owner, _WRITES_ROWS) and _owns_table(op):
            value = op.operands[0]
        if value not in self.buffers:
            if isinstance(op := value.owner, ops.ConstantOp):
                self.declarations.append(copy := op.clone())
                self.buffers[value] = copy.result
            else:
                self.buffers[value] = self.new_buffer(_whole(value))
        return self.buffers[value]

    def _is_literal(self, tensor: TensorValue) -> bool:
        if tensor.size > 1:
            return tensor.is_splat
        if len(self._literals) < _MOST_LITERALS:
            self._literals.add(tensor.data)
        return tensor.data in self._literals

    def emit(self, steps: Sequence[_Step]) -> list[Operation]:
        return [
            self._launch(step) if isinstance(step, _Group) else self._control(*step)
            for step in steps
        ]

    def _control(self, op: Operation, bodies: list[list[_Step]]) -> Operation:
        regions = [Region(Block(self.emit(steps))) for steps in bodies]
        if isinstance(op, ops.WhileOp):
            trips = most_trips(op)
            return ops.RepeatOp.build(
                operands=[self._buffer(op.results[0])],
                properties={"trips": IntegerAttr(trips, i64) if trips else None},
                regions=regions,
            )
        operands = [self._buffer(op.operands[0])]
        return type(op).create(operands=operands, properties=op.properties, regions=regions)

    def _launch(self, group: _Group) -> ops.LaunchOp:
        shape = group.place.shape[bool(group.row) :]
        terms: list[Term] = []
        operands: list[Operand] = []
        numbers: dict[View, int] = {}

        def access(kind: str, view: View, args: tuple[int, ...], *, has_rows: bool = False) -> Term:
            value, (sizes, strides, offset) = view
            rows, strides = ((sizes[0], strides[0]), strides[1:]) if has_rows else ((), strides)
            operands.append(Operand(self._buffer(value), offset))
            padding = (0,) * (len(shape) + len(group.reduced) - len(strides))
            return Term(kind, type_of(value).dtype, args, strides + padding, rows)

        def number(view: View) -> int:
            if view not in numbers:
                terms.append(term(view))
                numbers[view] = len(terms) - 1
            return numbers[view]

        def term(view: View) -> Term:
            op, dtype, reads = view.value.owner, type_of(view.value).dtype, group.members.get(view)
            if isinstance(op, ops.ConstantOp) and self._is_literal(op.value.data):
                scalar = op.value.data.stored()[0]
                return Term(
                    "literal",
                    dtype,
                    literal=repr(float(scalar) if dtype.is_floating else int(scalar)),
                )
            if reads is None:
                return access("load", view, ())
            if isinstance(op, ops.TakeOp):
                return access("load", reads[0], (number(reads[1]),), has_rows=True)
            assert isinstance(op, ops.MapOp | ops.ReduceOp)
            return Term(op.function.data, dtype, tuple(map(number, reads)))

        target = View(group.target, group.place)
        stored, *row = map(number, filter(None, (group.source, group.row)))
        if group.combine:
            function, source = group.combine
            terms.append(earlier := access("load", target, (number(source),), has_rows=True))
            terms.append(Term(function, earlier.dtype, (len(terms) - 1, stored)))
            stored = len(terms) - 1
        terms.append(access("store", target, (stored, *row), has_rows=bool(row)))
        return ops.LaunchOp.of(Kernel(shape, group.reduced, tuple(terms)).coalesced(), operands)


def _whole(value: SSAValue) -> View:
    return View(value, dense(type_of(value).shape))


def _is_recomputed(value: SSAValue, budget: int = _MOST_RECOMPUTED) -> bool:
    """Whether a large value is a few cheap steps from broadcasts and at most one argument."""
    op = value.owner
    if not isinstance(op, ops.MapOp) or op.function.data not in _CHEAP or not budget:
        return False
    full = {each for each, layout in op.views if not layout.repeats}
    return (
        type_of(value).nbytes >= _LEAST_RECOMPUTED_BYTES
        and len(full) <= 1
        and all(isinstance(each.owner, Block) or _is_recomputed(each, budget - 1) for each in full)
    )


def _owns_table(op: ops.ReadingOp) -> bool:
    """Whether an update may write over its table: nothing else reads that."""
    table = op.views[0]
    source, block = table.value.owner, op.parent
    if isinstance(source, Block):
        is_local = source is block and not isinstance(source.parent_op(), ops.FuncOp)
    else:
        is_local = source.parent is block and not isinstance(source, ops.ConstantOp)
    return is_local and table == _whole(table.value) and table.value.has_one_use()


def _seen_through(layout: Layout, op: ops.ReadingOp, position: int) -> View | None:
    """An op's input, for a reader that sees the op's result through `layout`."""
    value, own = op.views[position]
    rank = len(type_of(op.results[0]).shape)
    # Dimensions beyond the result's stay as they are: a table's rows, or what is reduced.
    start = 1 if isinstance(op, ops.TakeOp) and position == 0 else 0
    before, shared, after = slice(start), slice(start, start + rank), slice(start + rank, None)
    seen = layout.through(Layout(own.shape[shared], own.strides[shared], own.offset))
    if seen is None:
        return None
    shape = own.shape[before] + seen.shape + own.shape[after]
    return View(
        value, Layout(shape, own.strides[before] + seen.strides + own.strides[after], seen.offset)
    )
