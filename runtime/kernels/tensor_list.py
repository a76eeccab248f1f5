"""TensorList: a variant that TF2 loops use to collect their values."""

from collections.abc import Callable, Iterable, Sequence
from functools import reduce

import attrs
import numpy as np

from tfir.dialects.proto import shapes
from tfir.dialects.proto.dtypes import DType
from tfir.dialects.proto.errors import InvalidArgumentError
from tfir.dialects.proto.shapes import Shape
from tfir.dialects.proto.tensors import Array
from tfir.runtime.kernels import elements, variants
from tfir.runtime.kernels.arguments import require, require_indices, scalar, vector, zeros
from tfir.runtime.kernels.elements import require_fit, shape_from_tensor
from tfir.runtime.kernels.persistent import Vector
from tfir.runtime.kernels.registry import Kernel, kernel, plain_kernel
from tfir.runtime.kernels.variants import Variant, variant_of


@attrs.define(eq=False)
class TensorList(Variant):
    """It is never changed. An item that was not set reads as zeros."""

    kind = "tensor list"
    dtype: DType
    element_shape: Shape
    items: Vector[Array]
    limit: int = -1

    def holding(self, items: Vector[Array]) -> "TensorList":
        return TensorList(self.dtype, self.element_shape, items, self.limit)

    def map(self, function: Callable[[Array], Array]) -> "TensorList":
        return self.holding(Vector.of([x if x is None else function(x) for x in self.items]))

    def add(self, other: "TensorList") -> "TensorList":
        require(self.dtype is other.dtype, "cannot add lists of different dtypes")
        require(len(self.items) == len(other.items), "cannot add lists of different lengths")
        sums = [
            b if a is None else a if b is None else variants.add(a, b)
            for a, b in zip(self.items, other.items, strict=True)
        ]
        shape = shapes.merge(self.element_shape, other.element_shape)
        return TensorList(self.dtype, shape, Vector.of(sums))

    def push(self, item: Array) -> "TensorList":
        require_fit(item.shape, self.element_shape)
        if 0 <= self.limit <= len(self.items):
            raise InvalidArgumentError(f"the list is full: it has {self.limit} elements")
        return self.holding(self.items.set(len(self.items), item))

    def check(self, index: int) -> None:
        if not 0 <= index < len(self.items):
            raise InvalidArgumentError(f"index {index} is not in a list of {len(self.items)}")

    def shape_of(self, items: Iterable[Array | None], hint: Shape) -> tuple[int, ...]:
        """The one shape that the list, a hint and those of the items that are set all allow."""
        seen = {item.shape for item in items if item is not None}
        shape = reduce(shapes.merge, seen, shapes.merge(self.element_shape, hint))
        return elements.known(shape, "no element is set")

    def stack(self, items: Sequence[Array | None], hint: Shape) -> Array:
        shape, dtype = self.shape_of(items, hint), self.dtype.numpy
        present = [item for item in items if item is not None]
        if present and len(present) == len(items):
            return elements.stack(present, dtype)
        result = zeros((len(items), *shape), dtype)
        if present:
            result[[item is not None for item in items]] = elements.stack(present, dtype)
        return result


def _list(handle: Array, dtype: DType) -> TensorList:
    found = variant_of(handle, TensorList)
    if found.dtype is not dtype:
        raise InvalidArgumentError(f"the list holds {found.dtype}, not {dtype}")
    return found


def _count(x: Array, what: str, least: int = 0) -> int:
    count: int = scalar(x, what)
    require(count >= least, f"{what} must be at least {least}, got {count}")
    return count


@kernel("EmptyTensorList")
def empty(*, element_dtype: DType) -> Kernel:
    return lambda shape, limit: TensorList(
        element_dtype, shape_from_tensor(shape), Vector(), scalar(limit, "max_num_elements")
    )


@kernel("TensorListReserve")
def reserve(*, element_dtype: DType) -> Kernel:
    return lambda shape, count: TensorList(
        element_dtype, shape_from_tensor(shape), Vector(_count(count, "num_elements"))
    )


@kernel("TensorListFromTensor")
def from_tensor(*, element_dtype: DType) -> Kernel:
    def run(tensor: Array, element_shape: Array) -> TensorList:
        shape, items = shape_from_tensor(element_shape), elements.unstack(tensor)
        require_fit(tensor.shape[1:], shape)
        return TensorList(element_dtype, shape, Vector.of(items))

    return run


@kernel("TensorListSplit")
def split(*, element_dtype: DType) -> Kernel:
    def run(tensor: Array, element_shape: Array, lengths: Array) -> TensorList:
        shape, items = shape_from_tensor(element_shape), elements.split(tensor, lengths)
        require_fit(tensor.shape[1:], _without_first(shape))
        return TensorList(element_dtype, shape, Vector.of(items))

    return run


def _without_first(shape: Shape) -> Shape:
    require(shape != (), "the elements must have rank 1 or more")
    return shape and shape[1:]


@plain_kernel("TensorListLength")
def length(handle: Array) -> np.int32:
    return np.int32(len(variant_of(handle, TensorList).items))


@kernel("TensorListElementShape")
def element_shape(*, shape_type: DType) -> Kernel:
    def run(handle: Array) -> Array:
        shape = variant_of(handle, TensorList).element_shape
        dims = -1 if shape is None else [-1 if size is None else size for size in shape]
        return np.array(dims, shape_type.numpy)

    return run


@plain_kernel("TensorListResize")
def resize(handle: Array, size: Array) -> TensorList:
    source = variant_of(handle, TensorList)
    return source.holding(source.items.resize(_count(size, "the size")))


@kernel("TensorListPushBack")
def push_back(*, element_dtype: DType) -> Kernel:
    return lambda handle, item: _list(handle, element_dtype).push(item)


@kernel("TensorListPushBackBatch")
def push_back_batch(*, element_dtype: DType) -> Kernel:
    def run(handles: Array, tensor: Array) -> Array:
        require(handles.ndim == 1 and handles.shape == tensor.shape[:1], "each list needs one row")
        pairs = zip(elements.unstack(handles), elements.unstack(tensor), strict=True)
        return np.fromiter((_list(one, element_dtype).push(row) for one, row in pairs), object)

    return run


@kernel("TensorListPopBack")
def pop_back(*, element_dtype: DType) -> Kernel:
    def run(handle: Array, hint: Array) -> tuple[TensorList, Array]:
        source = _list(handle, element_dtype)
        require(source.items, "cannot pop from an empty list")
        last = len(source.items) - 1
        item = source.items[last]
        if item is None:
            item = zeros(source.shape_of((), shape_from_tensor(hint)), element_dtype.numpy)
        return source.holding(source.items.resize(last)), item

    return run


@kernel("TensorListGetItem")
def get_item(*, element_dtype: DType) -> Kernel:
    def run(handle: Array, index: Array, hint: Array) -> Array:
        source, position = _list(handle, element_dtype), scalar(index, "the index")
        source.check(position)
        item = source.items[position]
        if item is not None:
            return item
        shape = shapes.merge(source.element_shape, shape_from_tensor(hint))
        others = () if elements.is_known(shape) else source.items.present()
        return zeros(source.shape_of(others, shape), element_dtype.numpy)

    return run


@kernel("TensorListSetItem")
def set_item(*, element_dtype: DType, resize_if_index_out_of_bounds: bool) -> Kernel:
    def run(handle: Array, index: Array, item: Array) -> TensorList:
        source, position = _list(handle, element_dtype), scalar(index, "the index")
        require_fit(item.shape, source.element_shape)
        if position < 0 or not resize_if_index_out_of_bounds:
            source.check(position)
        return source.holding(source.items.set(position, item))

    return run


@kernel("TensorListStack")
def stack(*, element_dtype: DType, num_elements: int) -> Kernel:
    def run(handle: Array, hint: Array) -> Array:
        source = _list(handle, element_dtype)
        if num_elements not in (-1, len(source.items)):
            raise InvalidArgumentError(f"expected {num_elements} elements, got {len(source.items)}")
        return source.stack(list(source.items), shape_from_tensor(hint))

    return run


@kernel("TensorListGather")
def gather(*, element_dtype: DType) -> Kernel:
    def run(handle: Array, indices: Array, hint: Array) -> Array:
        source = _list(handle, element_dtype)
        require_indices(indices, len(source.items))
        items = [source.items[index] for index in indices.ravel().tolist()]
        return source.stack(items, shape_from_tensor(hint))

    return run


def _scatter(target: TensorList, tensor: Array, indices: Array) -> TensorList:
    rows, positions, items = elements.unstack(tensor), vector(indices, "indices"), target.items
    require(len(rows) == len(positions), "the tensor must have one row for each index")
    require(min(positions, default=0) >= 0, "indices must not be negative")
    require_fit(tensor.shape[1:], target.element_shape)
    for position, row in zip(positions, rows, strict=True):
        items = items.set(position, row)
    return target.holding(items)


@kernel("TensorListScatter", "TensorListScatterV2")
def scatter(*, element_dtype: DType) -> Kernel:
    def run(tensor: Array, indices: Array, shape: Array, size: Array | None = None) -> TensorList:
        count = -1 if size is None else _count(size, "num_elements", -1)
        if count >= 0:
            require_indices(indices, count)
        blank = TensorList(element_dtype, shape_from_tensor(shape), Vector(max(count, 0)))
        return _scatter(blank, tensor, indices)

    return run


@kernel("TensorListScatterIntoExistingList")
def scatter_into(*, element_dtype: DType) -> Kernel:
    return lambda handle, tensor, indices: _scatter(_list(handle, element_dtype), tensor, indices)


def _concat(source: TensorList, hint: Shape, leading: Sequence[int]) -> tuple[Array, Array]:
    """An item that is not set has as many rows as `leading` says, or else as the others."""
    items, dtype = list(source.items), source.dtype.numpy
    seen = {item.shape for item in items if item is not None}
    inner = reduce(shapes.merge, map(_without_first, [hint, source.element_shape, *seen]))
    row = elements.known(inner, "no element is set")
    if not items:
        return zeros((0, *row), dtype), np.zeros(0, np.int64)
    declared = {shape[0] for shape in (hint, source.element_shape) if shape}
    lengths = {size for size in declared if size is not None} or {shape[0] for shape in seen}

    def blank(index: int) -> Array:
        require(len(lengths) == 1 or index < len(leading), f"element {index} has no known length")
        return zeros((leading[index] if index < len(leading) else min(lengths), *row), dtype)

    return elements.concatenate([blank(i) if x is None else x for i, x in enumerate(items)])


@kernel("TensorListConcat")
def concat(*, element_dtype: DType, element_shape: Shape) -> Kernel:
    return lambda handle: _concat(_list(handle, element_dtype), element_shape, ())


@kernel("TensorListConcatV2")
def concat_v2(*, element_dtype: DType) -> Kernel:
    return lambda handle, hint, leading: _concat(
        _list(handle, element_dtype), shape_from_tensor(hint), leading.ravel().tolist()
    )


@kernel("TensorListConcatLists")
def concat_lists(*, element_dtype: DType) -> Kernel:
    def join(a: Array, b: Array) -> TensorList:
        first, second = _list(a, element_dtype), _list(b, element_dtype)
        require(first.element_shape == second.element_shape, "the lists' element shapes differ")
        return first.holding(Vector.of([*first.items, *second.items]))

    def run(a: Array, b: Array) -> Array:
        require(a.shape == b.shape, "the two tensors of lists must have one shape")
        joined = map(join, elements.unstack(a.ravel()), elements.unstack(b.ravel()))
        return np.fromiter(joined, object).reshape(a.shape)

    return run
