"""Rules for TensorLists and TensorArrays whose elements all have one shape: they are arrays."""

from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np

from tfir.dialects.proto import shapes
from tfir.dialects.proto.dtypes import DType
from tfir.passes.native.builder import Builder, Dims, Tensor, Unsupported, unless
from tfir.passes.native.rules.indexing import gather
from tfir.passes.native.rules.table import Site, rule
from tfir.runtime.kernels.elements import shape_from_tensor


@attrs.frozen(eq=False)
class Rows:
    """A list, or the flow of a TensorArray."""

    length: int
    dtype: DType
    element_shape: shapes.Shape
    parts: tuple[Tensor, ...] = ()
    """The elements stacked, and which of them are set. Nothing until their shape is known."""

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

    def read(self, index: Tensor | None) -> Tensor:
        """Some elements, or all. What TensorFlow makes of one that is not set is left to NumPy."""
        unless(self.parts, "nothing has been written")
        stacked, written = (part if index is None else gather(part, index) for part in self.parts)
        if (known := self.parts[1].known) is None or not known.all():
            stacked.builder.check(written)
        return stacked

    def write(self, index: Tensor, item: Tensor) -> "Rows":
        builder = item.builder
        rows = self.shaped(builder, item.shape)
        builder.check_range(index, self.length)
        items = item, builder.constant(True)
        return attrs.evolve(rows, parts=(*map(builder.update, rows.parts, [index] * 2, items),))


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
    return _rows(rows).write(index, item)


@rule("TensorListStack", lenient=True)
def stack(site: Site, rows: Any, element_shape: Any) -> Tensor:
    return _fitting(_rows(rows), element_shape).read(None)


@rule("TensorListLength", "TensorArraySizeV3", lenient=True)
def length(site: Site, *inputs: Any) -> Tensor:
    return site.builder.constant(_rows(inputs[-1]).length, DType.int32)


@rule("EmptyTensorList", "TensorListPushBack")
def growing(site: Site, *inputs: Any) -> None:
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
