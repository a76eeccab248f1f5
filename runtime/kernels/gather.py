"""Ops that read a tensor at given indices, and ops that convert between indices and masks."""

import math
from typing import Any

import numpy as np

from tfir.dialects.proto.errors import InvalidArgumentError
from tfir.dialects.proto.tensors import Array
from tfir.runtime.kernels.arguments import (
    normalize_axis,
    require,
    require_indices,
    require_rank,
    scalar,
    zeros,
)
from tfir.runtime.kernels.registry import Kernel, kernel, plain_kernel
from tfir.runtime.kernels.shape import dimensions


def gather(params: Array, indices: Array, axis: int = 0, batch_dims: int = 0) -> Array:
    """GatherV2. The result never shares memory with `params`."""
    axis = normalize_axis(axis, params.ndim)
    if batch_dims:
        return _batch_gather(params, indices, axis, batch_dims)
    before, after = params.shape[:axis], params.shape[axis + 1 :]
    if 0 in after:
        return np.empty(before + indices.shape + after, params.dtype)
    require_indices(indices, params.shape[axis])
    if indices.ndim and params.flags.c_contiguous:
        return params.take(indices, axis)
    # `take` would first copy all of a strided tensor, and unbox a lone string.
    index: Any = (*[slice(None)] * axis, indices.ravel())
    return np.reshape(params[index], before + indices.shape + after)


def _batch_gather(params: Array, indices: Array, axis: int, batch_dims: int) -> Array:
    require(
        abs(batch_dims) <= indices.ndim,
        f"batch_dims {batch_dims} is out of range for indices of rank {indices.ndim}",
    )
    batch_dims += indices.ndim if batch_dims < 0 else 0
    require(batch_dims <= axis, f"batch_dims {batch_dims} must not be past axis {axis}")
    batch = params.shape[:batch_dims]
    require(
        indices.shape[:batch_dims] == batch,
        f"indices of shape {list(indices.shape)} must start with the batch {list(batch)}",
    )
    before, size, after = params.shape[:axis], params.shape[axis], params.shape[axis + 1 :]
    shape = before + indices.shape[batch_dims:] + after
    if 0 in shape:
        return np.empty(shape, params.dtype)
    require_indices(indices, size)
    count = math.prod(batch)
    starts = np.arange(0, math.prod(before) * size, size).reshape(count, -1, 1)
    rows = starts + indices.reshape(count, 1, -1)
    return params.reshape(-1, math.prod(after)).take(rows, 0).reshape(shape)


def flat_indices(indices: Array, shape: tuple[int, ...]) -> Array:
    """Row-major positions in `shape` of the coordinates in the last dimension of `indices`."""
    rows = indices.reshape(math.prod(indices.shape[:-1]), len(shape))
    if not rows.size:
        return np.zeros(len(rows), np.int64)
    try:
        return np.asarray(np.ravel_multi_index(tuple(rows.T), shape))
    except ValueError:
        outside = ((rows < 0) | (rows >= shape)).any(axis=1)
        require(outside.any(), f"shape {list(shape)} has too many elements")
        raise InvalidArgumentError(
            f"index {rows[outside.argmax()].tolist()} is outside shape {list(shape)}"
        ) from None


def ignores_bad_indices(policy: str) -> bool:
    """Whether a `bad_indices_policy` skips indices that are out of range."""
    require(policy in ("", "DEFAULT", "ERROR", "IGNORE"), f"unknown bad_indices_policy {policy!r}")
    return policy == "IGNORE"


def in_bounds(indices: Array, shape: tuple[int, ...]) -> Array:
    """Which of the coordinates in the last dimension of `indices` are inside `shape`."""
    return np.asarray(((indices >= 0) & (indices < np.array(shape, np.int64))).all(axis=-1))


def gather_nd(params: Array, indices: Array, *, ignore_bad: bool = False) -> Array:
    """GatherNd. The result never shares memory with `params`."""
    if not (params.ndim and indices.ndim and indices.shape[-1] <= params.ndim):
        raise InvalidArgumentError(
            f"indices of shape {list(indices.shape)} cannot index shape {list(params.shape)}"
        )
    outer, inner = params.shape[: indices.shape[-1]], params.shape[indices.shape[-1] :]
    shape = indices.shape[:-1] + inner
    if 0 in indices.shape[:-1]:
        return np.empty(shape, params.dtype)
    require(params.size, "cannot gather from an empty tensor")
    rows = params.reshape(-1, *inner)
    if ignore_bad:
        result, good = zeros(shape, params.dtype), in_bounds(indices, outer)
        result[good] = rows.take(flat_indices(indices[good], outer), 0)
        return result
    return rows.take(flat_indices(indices, outer), 0).reshape(shape)


@plain_kernel("Gather")
def gather_v1(params: Array, indices: Array) -> Array:
    return gather(params, indices)


@kernel("GatherV2")
def gather_v2(*, batch_dims: int = 0) -> Kernel:
    return lambda params, indices, axis: gather(params, indices, scalar(axis, "axis"), batch_dims)


@kernel("GatherNd")
def gather_nd_op(*, bad_indices_policy: str = "") -> Kernel:
    ignore_bad = ignores_bad_indices(bad_indices_policy)
    return lambda params, indices: gather_nd(params, indices, ignore_bad=ignore_bad)


@kernel("OneHot")
def one_hot(*, axis: int) -> Kernel:
    def run(indices: Array, depth: Array, on_value: Array, off_value: Array) -> Array:
        if not -1 <= axis <= indices.ndim:
            raise InvalidArgumentError(f"axis must be in [-1, {indices.ndim}], got {axis}")
        require_rank(on_value, 0, "on_value")
        require_rank(off_value, 0, "off_value")
        size, dim = scalar(depth, "depth"), indices.ndim if axis == -1 else axis
        require(size >= 0, "depth must not be negative")
        before, after = indices.shape[:dim], indices.shape[dim:]
        result = np.full((*before, size, *after), off_value, off_value.dtype)
        if result.size:
            classes = indices.reshape(math.prod(before), -1)
            outer, inner = hot = ((classes >= 0) & (classes < size)).nonzero()
            result.reshape(len(classes), size, -1)[outer, classes[hot], inner] = on_value
        return result

    return run


@plain_kernel("Where")
def where(condition: Array) -> Array:
    mask = condition if condition.dtype == bool else condition != 0
    return coordinates(np.flatnonzero(mask), condition.shape)


def coordinates(positions: Array, shape: tuple[int, ...]) -> Array:
    """Undo `flat_indices`: one int64 row for each position, which must be inside `shape`."""
    result = np.empty((len(positions), len(shape)), np.int64)
    for axis in range(len(shape) - 1, 0, -1):
        # NumPy divides by a constant far quicker than it takes a remainder.
        outer = positions // shape[axis]
        result[:, axis] = positions - outer * shape[axis]
        positions = outer
    result[:, :1] = positions[:, None]
    return result


@plain_kernel("UnravelIndex")
def unravel_index(indices: Array, dims: Array) -> Array:
    require(indices.ndim <= 1 and indices.size, "indices must be a scalar or a non-empty vector")
    shape = dimensions(dims, "dims")
    require(
        0 < math.prod(shape) <= np.iinfo(dims.dtype).max,
        f"dims {list(shape)} must be positive, with a product that fits in {dims.dtype}",
    )
    require_indices(indices, math.prod(shape))
    result = coordinates(indices.ravel(), shape).T.astype(indices.dtype)
    return result.reshape(len(shape), *indices.shape)
