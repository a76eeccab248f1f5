"""Computing only the part of an array that is read."""

import math
from collections.abc import Sequence

from xdsl.ir import Operation

from tfir.dialects import tfg
from tfir.dialects.prim import ops
from tfir.dialects.prim.attributes import LayoutsAttr, array_type, type_of
from tfir.dialects.prim.layout import Layout, dense, strided


def narrow(op: Operation) -> None:
    """If at most half of a map's or reduction's result is read, replace it with a smaller one."""
    if not isinstance(op, ops.MapOp | ops.ReduceOp):
        return
    held = type_of(op.result)
    uses = [(use.operation, use.index) for use in op.result.uses]
    readers = [(reader, index) for reader, index in uses if isinstance(reader, ops.ReadingOp)]
    seen = [reader.layouts.data[index] for reader, index in readers]
    if not seen or any(2 * _elements(layout) > held.size for layout in seen):
        return
    box = [_indices(held.shape, axis, seen) for axis in range(len(held.shape))]
    views = [_within(box, held.shape, layout) for layout in seen]
    if 2 * math.prod(map(len, box)) > held.size or None in views:
        return
    slices = [slice(each.start, each.stop, each.step) for each in box]
    smaller = type(op).create(
        operands=op.operands,
        result_types=[array_type(held.dtype, tuple(map(len, box)))],
        properties={
            **op.properties,
            "layouts": LayoutsAttr(tuple(layout.index(slices) for layout in op.layouts.data)),
        },
    )
    for (reader, index), view in zip(readers, filter(None, views), strict=True):
        layouts = list(reader.layouts.data)
        layouts[index] = view
        reader.layouts = LayoutsAttr(tuple(layouts))
    assert op.parent is not None
    op.parent.insert_op_before(smaller, op)
    op.result.replace_all_uses_with(smaller.result)
    tfg.erase_nodes([op])


def _elements(layout: Layout) -> int:
    return math.prod(n for n, stride in zip(layout.shape, layout.strides, strict=True) if stride)


def _coordinate(shape: Sequence[int], axis: int, layout: Layout) -> Layout | None:
    """Each element's index along one of the array's dimensions, if that is strided."""
    return layout.through(strided(shape, [int(dim == axis) for dim in range(len(shape))]))


def _indices(shape: Sequence[int], axis: int, layouts: Sequence[Layout]) -> range:
    """Evenly spaced indices along a dimension, among which are all that the views touch."""
    found = [x for layout in layouts if (x := _coordinate(shape, axis, layout)) is not None]
    if len(found) < len(layouts):
        return range(shape[axis])
    start, stop = min(x.span.start for x in found), max(x.span.stop for x in found)
    step = math.gcd(*(n for x in found for n in (*x.strides, x.offset - start)))
    return range(start, stop, step or 1)


def _within(box: Sequence[range], shape: Sequence[int], layout: Layout) -> Layout | None:
    """The same view, of the array that holds only the box."""
    units = dense(tuple(map(len, box))).strides
    cut = [axis for axis, size in enumerate(shape) if len(box[axis]) < size]
    whole = layout.through(strided(shape, [0 if d in cut else n for d, n in enumerate(units)]))
    if whole is None:
        return None
    strides, offset = list(whole.strides), whole.offset
    for axis in cut:
        taken, unit, index = box[axis], units[axis], _coordinate(shape, axis, layout)
        assert index is not None
        strides = [a + b // taken.step * unit for a, b in zip(strides, index.strides, strict=True)]
        offset += taken.index(index.offset) * unit
    return strided(layout.shape, strides, offset)
