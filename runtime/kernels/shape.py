"""Ops that report a tensor's shape, or give its elements another."""

import math
from collections.abc import Sequence

import numpy as np

from tfir.dialects.proto import shapes
from tfir.dialects.proto.dtypes import DType
from tfir.dialects.proto.errors import InvalidArgumentError, ResourceExhaustedError
from tfir.dialects.proto.tensors import Array
from tfir.runtime.kernels import variants
from tfir.runtime.kernels.arguments import normalize_axis, require, vector, zeros
from tfir.runtime.kernels.registry import Kernel, kernel, plain_kernel

MAX_BROADCAST_BYTES = 64 << 30
"""The most that a broadcast may span. It takes no memory, so nothing else would refuse it."""


def dimensions(shape: Array, what: str = "shape") -> tuple[int, ...]:
    """The shape that a vector of sizes stands for."""
    sizes = vector(shape, what)
    if sizes and min(sizes) < 0:
        raise InvalidArgumentError(f"{what} {sizes} has a negative dimension")
    if math.prod(sizes) >> 63:
        raise InvalidArgumentError(f"{what} {sizes} has too many elements")
    return tuple(sizes)


def only_element(x: Array, what: str) -> int:
    """An integer that older graphs may give as a vector of one element."""
    if x.size != 1:
        raise InvalidArgumentError(f"{what} must be a single value, got shape {list(x.shape)}")
    value: int = x.item()
    return value


def reshaped(shape: Sequence[int], target: Sequence[int]) -> tuple[int, ...]:
    """`target`, with its -1 resolved so that it holds the elements of `shape`."""
    sizes = list(target)
    if sizes and min(sizes) < 0:
        if min(sizes) < -1 or sizes.count(-1) > 1:
            raise InvalidArgumentError(f"shape {sizes} may have one -1 and no other negative size")
        # If the target has a zero, the -1 is resolved as though neither shape had any.
        total = math.prod(filter(None, shape) if 0 in sizes else shape)
        sizes[sizes.index(-1)] = total // -math.prod(filter(None, sizes))
    if math.prod(sizes) != math.prod(shape):
        raise InvalidArgumentError(f"cannot reshape {list(shape)} to {list(target)}")
    return tuple(sizes)


def squeezed(shape: Sequence[int], axes: Sequence[int]) -> tuple[int, ...]:
    """`shape` without `axes`, or without every 1 if there are none."""
    if not axes:
        return tuple(size for size in shape if size != 1)
    dropped = {normalize_axis(axis, len(shape)) for axis in axes}
    for axis in dropped:
        if shape[axis] != 1:
            raise InvalidArgumentError(f"cannot squeeze dimension {axis} of {list(shape)}")
    return tuple(size for axis, size in enumerate(shape) if axis not in dropped)


def broadcast_shape(a: Sequence[int], b: Sequence[int]) -> tuple[int, ...]:
    pairs = _aligned(a, b)
    if any(m != n and 1 not in (m, n) for m, n in pairs):
        raise InvalidArgumentError(f"shapes {list(a)} and {list(b)} do not broadcast")
    return tuple(n if m == 1 else m for m, n in pairs)


def broadcast_gradient_axes(a: Sequence[int], b: Sequence[int]) -> tuple[list[int], list[int]]:
    """The axes to sum, to take the gradient of a broadcast result back to each operand."""
    broadcast_shape(a, b)
    pairs = [] if list(a) == list(b) else _aligned(a, b)
    return (
        [axis for axis, (size, _) in enumerate(pairs) if size == 1],
        [axis for axis, (_, size) in enumerate(pairs) if size == 1],
    )


def _aligned(a: Sequence[int], b: Sequence[int]) -> list[tuple[int, int]]:
    extra = len(a) - len(b)
    return list(zip([*[1] * -extra, *a], [*[1] * extra, *b], strict=True))


@kernel("Shape")
def shape_of(*, out_type: DType) -> Kernel:
    dtype = out_type.numpy
    return lambda x: np.array(x.shape, dtype)


@kernel("ShapeN")
def shape_n(*, out_type: DType) -> Kernel:
    dtype = out_type.numpy
    return lambda *tensors: [np.array(x.shape, dtype) for x in tensors]


@kernel("Size")
def size_of(*, out_type: DType) -> Kernel:
    dtype = out_type.numpy
    return lambda x: np.array(x.size, dtype)


@plain_kernel("Rank")
def rank_of(x: Array) -> Array:
    return np.array(x.ndim, np.int32)


@plain_kernel("Reshape")
def reshape(x: Array, shape: Array) -> Array:
    target = vector(shape, "shape") if shape.ndim else [shape.item()]
    # NumPy's rule is TensorFlow's, except for empty tensors and sizes below -1.
    if not x.size or (target and min(target) < -1):
        return x.reshape(reshaped(x.shape, target))
    return x.reshape(target)


@plain_kernel("ExpandDims")
def expand_dims(x: Array, dim: Array) -> Array:
    shape = list(x.shape)
    shape.insert(normalize_axis(only_element(dim, "dim"), x.ndim + 1), 1)
    return x.reshape(shape)


@kernel("Squeeze")
def squeeze(*, squeeze_dims: tuple[int, ...]) -> Kernel:
    if len(squeeze_dims) > 1:
        return lambda x: x.reshape(squeezed(x.shape, squeeze_dims))
    # A tuple, because NumPy lets a bare axis of 0 or -1 pass for a scalar.
    axes = squeeze_dims or None
    return lambda x: x.squeeze(axes)


@plain_kernel("Transpose")
def transpose(x: Array, perm: Array) -> Array:
    return x.transpose(vector(perm, "perm"))


@plain_kernel("ConjugateTranspose")
def conjugate_transpose(x: Array, perm: Array) -> Array:
    return transpose(x.conj() if x.dtype.kind == "c" else x, perm)


@plain_kernel("InvertPermutation")
def invert_permutation(x: Array) -> Array:
    inverse = np.argsort(x)
    require(
        x.ndim == 1 and np.array_equal(x[inverse], np.arange(x.size)),
        f"the input must be a vector that holds each of [0, {x.size}) once",
    )
    return inverse.astype(x.dtype)


@plain_kernel("BroadcastTo")
def broadcast_to(x: Array, shape: Array) -> Array:
    target = dimensions(shape)
    if target == x.shape:
        return x
    if math.prod(target) * x.itemsize > MAX_BROADCAST_BYTES:
        raise ResourceExhaustedError(
            f"shape {list(target)} is past the limit of {MAX_BROADCAST_BYTES >> 30} GiB"
        )
    return np.broadcast_to(x, target)


@plain_kernel("BroadcastArgs")
def broadcast_args(a: Array, b: Array) -> Array:
    return np.array(broadcast_shape(vector(a, "s0"), vector(b, "s1")), a.dtype)


@plain_kernel("BroadcastGradientArgs")
def broadcast_gradient_args(a: Array, b: Array) -> list[Array]:
    both = broadcast_gradient_axes(vector(a, "s0"), vector(b, "s1"))
    return [np.array(axes, a.dtype) for axes in both]


@plain_kernel("Fill")
def fill(dims: Array, value: Array) -> Array:
    # Older graphs give the dims as a scalar, and the value as a vector of one element.
    if value.ndim and value.shape != (1,):
        raise InvalidArgumentError(f"value must be a scalar, got shape {list(value.shape)}")
    result = np.empty(dimensions(dims if dims.ndim else dims[None], "dims"), value.dtype)
    result[...] = value.reshape(())
    return result


@kernel("Empty")
def empty(*, dtype: DType) -> Kernel:
    # Zeros even without `init`: a model must not see what the memory held before.
    return lambda shape: zeros(dimensions(shape), dtype.numpy)


@kernel("ZerosLike")
def zeros_like(*, T: DType) -> Kernel:
    if T is DType.variant:
        return variants.zeros_like
    return lambda x: zeros(x.shape, x.dtype)


@plain_kernel("OnesLike")
def ones_like(x: Array) -> Array:
    return np.ones(x.shape, x.dtype)


@plain_kernel("DeepCopy", "Snapshot", "Copy", "CopyHost")
def deep_copy(x: Array) -> Array:
    return x.copy()


@kernel("EnsureShape")
def ensure_shape(*, shape: shapes.Shape) -> Kernel:
    def run(x: Array) -> Array:
        if x.shape != shape and not shapes.compatible(x.shape, shape):
            raise InvalidArgumentError(
                f"expected shape {shapes.describe(shape)}, got {shapes.describe(x.shape)}"
            )
        return x

    return run


@kernel("Bitcast")
def bitcast(*, type: DType) -> Kernel:
    target = type.numpy

    def run(x: Array) -> Array:
        if x.itemsize == target.itemsize:
            return x.view(target)
        if x.itemsize > target.itemsize:
            shape = (*x.shape, x.itemsize // target.itemsize)
        else:
            shape, parts = x.shape[:-1], target.itemsize // x.itemsize
            require(
                x.shape[-1:] == (parts,),
                f"a bitcast to {type} needs a last dimension of {parts}, got {list(x.shape)}",
            )
        return x.ravel().view(target).reshape(shape)

    return run
