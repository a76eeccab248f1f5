"""TensorArray and Stack: what TF1 loops collect their values in. Both end with their run.

The `flow` that a TensorArray op takes and gives has no meaning. It only puts the ops in order.
"""

from collections.abc import Iterable, Sequence
from typing import Any

import attrs
import numpy as np

from tfir.dialects.proto import shapes
from tfir.dialects.proto.dtypes import DType
from tfir.dialects.proto.errors import InvalidArgumentError, NotFoundError, UnimplementedError
from tfir.dialects.proto.shapes import Shape
from tfir.dialects.proto.tensors import Array
from tfir.runtime.kernels import elements, variants
from tfir.runtime.kernels.arguments import box, require, scalar, vector, zeros
from tfir.runtime.kernels.context import CURRENT_RUN
from tfir.runtime.kernels.registry import Kernel, kernel, plain_kernel
from tfir.runtime.kernels.resources import Handle, Resource, resource_of

_FLOW = np.float32(0)


@attrs.define(eq=False, repr=False)
class TensorArray(Resource):
    kind = "tensor array"
    name: str
    dtype: DType
    size: int
    element_shape: Shape
    dynamic_size: bool = False
    clear_after_read: bool = True
    identical_element_shapes: bool = False
    is_gradient: bool = False
    """A gradient array sums the writes to an index; any other refuses a second one."""
    unpacked_size: int | None = None
    """How many elements the last split gave. Its gradient joins that many."""
    was_summed: bool = False
    is_closed: bool = False
    _values: dict[int, Array] = attrs.Factory(dict)
    _shapes: dict[int, tuple[int, ...]] = attrs.Factory(dict)
    _was_read: set[int] = attrs.Factory(set)
    _gradients: dict[str, "TensorArray"] = attrs.Factory(dict)

    def put(self, index: int, value: Array) -> None:
        if self.dynamic_size:
            self.size = max(self.size, index + 1)
        self._check(index)
        if value.dtype != self.dtype.numpy:
            raise InvalidArgumentError(f"the array holds {self.dtype}, not {value.dtype}")
        elements.require_fit(value.shape, self._shapes.get(index, self.element_shape))
        if self.identical_element_shapes:
            self.element_shape = value.shape
        if index in self._was_read:
            raise InvalidArgumentError(f"cannot write index {index}, which was already read")
        if index in self._values:
            require(self.is_gradient, f"index {index} was already written")
            require(not self.dtype.is_object, f"cannot sum values of type {self.dtype}")
            value, self.was_summed = variants.add(self._values[index], value), True
        self._values[index], self._shapes[index] = value, value.shape

    def put_all(self, indices: Iterable[int], values: Sequence[Array]) -> None:
        for index, value in zip(indices, values, strict=True):
            self.put(index, value)

    def fill(self, values: Sequence[Array]) -> None:
        if len(values) != self.size and not (self.dynamic_size and len(values) > self.size):
            raise InvalidArgumentError(f"the array has size {self.size}, not {len(values)}")
        if not self.is_gradient:
            self.unpacked_size = len(values)
        self.put_all(range(len(values)), values)

    def take(self, index: int) -> Array:
        self._check(index)
        if self.clear_after_read and index in self._was_read:
            raise InvalidArgumentError(
                f"index {index} was cleared when it was first read; set clear_after_read to false"
            )
        value = self._values.pop(index, None) if self.clear_after_read else self._values.get(index)
        if value is None:
            shape = self._shapes.get(index, self.element_shape)
            value = zeros(elements.known(shape, f"index {index} was not written"), self.dtype.numpy)
        self._was_read.add(index)
        return value

    def whole(self) -> range:
        return range(self.unpacked_size or self.size if self.is_gradient else self.size)

    def gradient(self, source: str, leading: Shape) -> "TensorArray":
        """The array that holds this one's gradients, each with `leading` dimensions in front."""
        require(not self.was_summed, "an array whose writes were summed has no gradient")
        self.dynamic_size = False
        if source not in self._gradients:
            known = leading is not None and self.element_shape is not None
            shape = (*(leading or ()), *(self.element_shape or ())) if known else None
            made = self._gradients[source] = TensorArray(
                f"{self.name}@{source}",
                self.dtype,
                self.size,
                shape,
                identical_element_shapes=self.identical_element_shapes,
                is_gradient=True,
                unpacked_size=self.unpacked_size,
            )
            front = elements.known(leading, "it is prepended")
            made._shapes = {index: front + dims for index, dims in self._shapes.items()}
        return self._gradients[source]

    def _check(self, index: int) -> None:
        if not 0 <= index < self.size:
            raise InvalidArgumentError(f"index {index} is not in an array of size {self.size}")


def _versions(*names: str) -> list[str]:
    return [f"TensorArray{name}{version}" for name in names for version in ("", "V2", "V3")]


def _outputs(op: str, array: TensorArray) -> Any:
    """The last version gives a resource and a flow; the others, a handle that can be a string."""
    if op.endswith(("V3", "WithShape")):
        return box(array), _FLOW
    CURRENT_RUN.get().resources[TensorArray, array.read()[1]] = array
    return array.read() if op.endswith("V2") else array


def _array(handle: Handle, dtype: DType | None = None) -> TensorArray:
    if isinstance(handle, np.ndarray) and handle.shape == (2,):
        named = CURRENT_RUN.get().resources.get((TensorArray, handle[1]))
        if named is None:
            raise NotFoundError(f"there is no tensor array {handle[1]!r} in this run")
        handle = named
    array = resource_of(handle, TensorArray)
    require(not array.is_closed, "the tensor array is closed")
    if dtype is not None and dtype is not array.dtype:
        raise InvalidArgumentError(f"the array holds {array.dtype}, not {dtype}")
    return array


@kernel(*_versions(""))
def create(
    *,
    op: str,
    node_name: str,
    dtype: DType,
    element_shape: Shape,
    dynamic_size: bool,
    clear_after_read: bool,
    identical_element_shapes: bool = False,
) -> Kernel:
    options = dynamic_size, clear_after_read, identical_element_shapes

    def run(size: Array) -> Any:
        count = scalar(size, "the size")
        require(count >= 0, "the size must not be negative")
        name = f"{node_name}_{len(CURRENT_RUN.get().resources)}"
        return _outputs(op, TensorArray(name, dtype, count, element_shape, *options))

    return run


@kernel(*_versions("Grad"), "TensorArrayGradWithShape")
def gradient(*, op: str, source: str) -> Kernel:
    def run(handle: Handle, flow: Array, leading: Array | None = None) -> Any:
        shape = () if leading is None else elements.shape_from_tensor(leading)
        return _outputs(op, _array(handle).gradient(source, shape))

    return run


@plain_kernel(*_versions("Size"))
def size(handle: Handle, flow: Array) -> np.int32:
    return np.int32(_array(handle).size)


@plain_kernel(*_versions("Close"))
def close(handle: Handle) -> None:
    _array(handle).is_closed = True


@plain_kernel(*_versions("Write"))
def write(handle: Handle, index: Array, value: Array, flow: Array) -> Array:
    _array(handle).put(scalar(index, "the index"), value)
    return flow


@plain_kernel(*_versions("Scatter"))
def scatter(handle: Handle, indices: Array, value: Array, flow: Array) -> Array:
    positions, rows = vector(indices, "indices"), elements.unstack(value)
    require(len(positions) == len(rows), "the value must have one row for each index")
    _array(handle).put_all(positions, rows)
    return flow


@plain_kernel("TensorArrayUnpack")
def unpack(handle: Handle, value: Array, flow: Array) -> Array:
    _array(handle).fill(elements.unstack(value))
    return flow


@plain_kernel(*_versions("Split"))
def split(handle: Handle, value: Array, lengths: Array, flow: Array) -> Array:
    _array(handle).fill(elements.split(value, lengths))
    return flow


@kernel(*_versions("Read"))
def read(*, dtype: DType) -> Kernel:
    return lambda handle, index, flow: _array(handle, dtype).take(scalar(index, "the index"))


def _no_rows(shape: Shape, dtype: DType) -> Array:
    if not elements.is_known(shape):
        raise UnimplementedError("an empty array can be joined only if its element shape is known")
    return zeros((0, *elements.known(shape, "the array is empty")), dtype.numpy)


@kernel(*_versions("Gather"), "TensorArrayPack")
def gather(*, op: str, dtype: DType, element_shape: Shape) -> Kernel:
    def run(handle: Handle, indices: Array, *flow: Array) -> Array:
        array = _array(handle, dtype)
        array.element_shape = shapes.merge(array.element_shape, element_shape)
        positions = array.whole() if op == "TensorArrayPack" else vector(indices, "indices")
        if not positions:
            return _no_rows(array.element_shape, dtype)
        result = elements.stack([*map(array.take, positions)], dtype.numpy)
        elements.require_fit(result.shape[1:], element_shape)
        return result

    return run


@kernel(*_versions("Concat"))
def concat(*, dtype: DType, element_shape_except0: Shape) -> Kernel:
    def run(handle: Handle, flow: Array) -> tuple[Array, Array]:
        array = _array(handle, dtype)
        if not array.whole():
            return _no_rows(element_shape_except0, dtype), np.zeros(0, np.int64)
        result, lengths = elements.concatenate([*map(array.take, array.whole())])
        elements.require_fit(result.shape[1:], element_shape_except0)
        return result, lengths

    return run


@attrs.define(eq=False, repr=False)
class Stack(Resource):
    kind = "stack"
    name: str
    dtype: DType
    limit: int
    items: list[Array] = attrs.Factory(list)
    is_closed: bool = False


def _stack(handle: Handle, dtype: DType) -> Stack:
    stack = resource_of(handle, Stack)
    require(not stack.is_closed, "the stack is closed")
    if dtype is not stack.dtype:
        raise InvalidArgumentError(f"the stack holds {stack.dtype}, not {dtype}")
    return stack


@kernel("Stack")
def create_stack(*, node_name: str, elem_type: DType) -> Kernel:
    return lambda: Stack(node_name, elem_type, -1)


@kernel("StackV2")
def create_stack_v2(*, node_name: str, elem_type: DType) -> Kernel:
    return lambda max_size: box(Stack(node_name, elem_type, scalar(max_size, "max_size")))


@kernel("StackPush", "StackPushV2")
def push(*, T: DType) -> Kernel:
    def run(handle: Handle, item: Array) -> Array:
        stack = _stack(handle, T)
        if 0 <= stack.limit <= len(stack.items):
            raise InvalidArgumentError(f"the stack is full: it has {stack.limit} elements")
        stack.items.append(item)
        return item

    return run


@kernel("StackPop", "StackPopV2")
def pop(*, elem_type: DType) -> Kernel:
    def run(handle: Handle) -> Array:
        stack = _stack(handle, elem_type)
        require(stack.items, "cannot pop from an empty stack")
        return stack.items.pop()

    return run


@plain_kernel("StackClose", "StackCloseV2")
def close_stack(handle: Handle) -> None:
    resource_of(handle, Stack).is_closed = True
