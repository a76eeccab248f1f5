"""Rules for TensorLists and TensorArrays whose elements all have one shape: they are arrays."""

import math
from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np

from tfir.dialects.proto import shapes
from tfir.dialects.proto.dtypes import DType
from tfir.passes.native.builder import Builder, Dims, Tensor, Unsupported, unless
from tfir.passes.native.rules.indexing import gather
from tfir.passes.native.rules.movement import padded
from tfir.passes.native.rules.table import Site, rule
from tfir.runtime.kernels.elements import shape_from_tensor

MAY_GROW = "resize_if_index_out_of_bounds"
MAY_PAD = "_tfir_may_pad"
"""On a `TensorListStack`: rows beyond the list's length will be cut off."""

# A list that grows is given room in advance, and all of that is cleared and copied in each call.
_ROOM_BYTES = 256 << 10
_ROOM = range(128, 1025)


@attrs.frozen(eq=False)
class Rows:
    """A list, or the flow of a TensorArray."""

    length: int
    """For a list that grows, how many elements there is room for."""
    dtype: DType
    element_shape: shapes.Shape
    parts: tuple[Tensor, ...] = ()
    """The elements stacked, and which of them are set. Nothing until their shape is known.

    A list that grows has its length as a third part.
    """

    @property
    def grows(self) -> bool:
        return len(self.parts) > 2

    @classmethod
    def of(cls, stacked: Tensor) -> "Rows":
        length, *element = stacked.shape
        written = stacked.builder.constant(np.ones(length, bool))
        return cls(length, stacked.dtype, tuple(element), (stacked, written))

    def shaped(self, builder: Builder, element: Dims) -> "Rows":
        """The same list, now that its elements are known to have this shape."""
        unless(shapes.compatible(self.element_shape, element), "the elements differ in shape")
        zeros = (
            builder.full((self.length, *element), 0, self.dtype),
            builder.constant(np.zeros(self.length, bool)),
        )
        return Rows(self.length, self.dtype, element, self.parts or zeros)

    def growing(self, builder: Builder, element: Dims) -> "Rows":
        """The same list, with room for more elements of this shape."""
        if self.grows:
            return self.shaped(builder, element)
        fitting = _ROOM_BYTES // (max(math.prod(element), 1) * self.dtype.numpy.itemsize)
        unless(fitting >= _ROOM.start, "the list grows, and its elements are large")
        room = min(fitting, _ROOM[-1])
        sides = [(0, room - self.length), *[(0, 0)] * len(element)]
        parts = tuple(padded(part, sides[: part.rank], 0) for part in self.parts)
        rows = attrs.evolve(self, length=room, parts=parts).shaped(builder, element)
        return attrs.evolve(rows, parts=(*rows.parts, builder.constant(self.length, DType.int32)))

    def read(self, index: Tensor | None) -> Tensor:
        """Some elements, or all. What TensorFlow makes of one that is not set is left to NumPy."""
        unless(self.parts, "nothing has been written")
        stacked, written = (x if index is None else gather(x, index) for x in self.parts[:2])
        if self.grows and index is None:  # an empty list, too, is left to NumPy
            positions = stacked.builder.constant(np.arange(self.length), DType.int32)
            written |= positions >= self.parts[2].apply("maximum", 1)
        if (known := self.parts[1].known) is None or not known.all():
            stacked.builder.check(written)
        return stacked

    def write(self, index: Tensor, item: Tensor, *, may_grow: bool = False) -> "Rows":
        """A list that starts with several elements is taken to have all that it needs."""
        builder = item.builder
        rows = (self.growing if may_grow and self.length <= 1 else self.shaped)(builder, item.shape)
        builder.check_range(index, rows.length)
        parts = [*map(builder.update, rows.parts, [index] * 2, (item, builder.constant(True)))]
        if rows.grows:
            parts.append(rows.parts[2].apply("maximum", index + 1))
            if not may_grow:
                builder.check(index < rows.parts[2])
        return attrs.evolve(rows, parts=tuple(parts))


def _rows(value: Any) -> Rows:
    if not isinstance(value, Rows):
        raise Unsupported("the list is not made in native code")
    return value


def _fitting(rows: Rows, element_shape: Any) -> Rows:
    """The list, if the shape that an op is told does not contradict that of its elements."""
    if isinstance(element_shape, Tensor):
        told = shape_from_tensor(element_shape.static)
        unless(shapes.compatible(rows.element_shape, told), "the elements have another shape")
    return rows


@rule("TensorListReserve")
def reserve(site: Site, element_shape: Tensor, length: Tensor) -> Rows:
    return Rows(
        length.static.item(), site["element_dtype"], shape_from_tensor(element_shape.static)
    )


@rule("TensorListFromTensor")
def from_tensor(site: Site, stacked: Tensor, element_shape: Tensor) -> Rows:
    return _fitting(Rows.of(stacked), element_shape)


@rule("TensorListGetItem", "TensorListGather", lenient=True)
def get_item(site: Site, rows: Any, index: Any, element_shape: Any) -> Tensor:
    unless(isinstance(index, Tensor), "the index has no native code")
    return _fitting(_rows(rows), element_shape).read(index)


@rule("TensorListSetItem", lenient=True)
def set_item(site: Site, rows: Any, index: Any, item: Any) -> Rows:
    unless(isinstance(index, Tensor) and isinstance(item, Tensor), "the item has no native code")
    return _rows(rows).write(index, item, may_grow=site[MAY_GROW])


@rule("TensorListStack", lenient=True)
def stack(site: Site, rows: Any, element_shape: Any) -> Tensor:
    unless(not _rows(rows).grows or MAY_PAD in site.node.attributes, "the list grows")
    return _fitting(rows, element_shape).read(None)


@rule("TensorListLength", "TensorArraySizeV3", lenient=True)
def length(site: Site, *inputs: Any) -> Tensor:
    rows = _rows(inputs[-1])
    return rows.parts[2] if rows.grows else site.builder.constant(rows.length, DType.int32)


@rule("EmptyTensorList", "TensorListPushBack")
def pushing(site: Site, *inputs: Any) -> None:
    """Loops that were built for training push values that inference never reads."""
    raise Unsupported("the list changes its length")


# A TensorArray is written once at each index, so its flow can carry its contents.


@rule("TensorArrayV3")
def tensor_array(site: Site, size: Tensor) -> Sequence[Any]:
    handle = site.builder.constant(False)
    return handle, Rows(size.static.item(), site["dtype"], site["element_shape"])


def _require_all_in_order(indices: Tensor, rows: Rows) -> None:
    unless(np.array_equal(indices.static, np.arange(rows.length)), "only some elements are named")


@rule("TensorArrayScatterV3")
def array_scatter(site: Site, handle: Tensor, indices: Tensor, value: Tensor, flow: Any) -> Rows:
    _require_all_in_order(indices, _rows(flow))
    unless(not flow.parts, "some elements are already written")
    return Rows.of(value)


@rule("TensorArrayReadV3", "TensorArrayGatherV3")
def array_read(site: Site, handle: Tensor, index: Tensor, flow: Any) -> Tensor:
    return _rows(flow).read(index)


@rule("TensorArrayConcatV3")
def array_concat(site: Site, handle: Tensor, flow: Any) -> Tensor:
    stacked = _rows(flow).read(None)
    return stacked.reshape((stacked.shape[0] * stacked.shape[1], *stacked.shape[2:]))


@rule("TensorArrayWriteV3")
def array_write(site: Site, handle: Tensor, index: Tensor, item: Tensor, flow: Any) -> Rows:
    rows = _rows(flow).shaped(site.builder, item.shape)
    site.builder.check(gather(rows.parts[1], index) ^ True)
    return rows.write(index, item)
