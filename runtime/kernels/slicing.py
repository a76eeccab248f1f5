"""Ops that cut a tensor into regular pieces, or reverse it. Most results are views."""

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from itertools import accumulate, pairwise
from typing import Any, TypeAlias

import numpy as np

from tfir.dialects.proto.errors import InvalidArgumentError
from tfir.dialects.proto.tensors import Array
from tfir.runtime.kernels.arguments import (
    normalize_axes,
    normalize_axis,
    require,
    require_rank,
    scalar,
    vector,
    zeros,
)
from tfir.runtime.kernels.registry import Kernel, kernel, plain_kernel
from tfir.runtime.kernels.shape import dimensions, only_element

Index: TypeAlias = tuple[slice | int | None, ...]
StridedView: TypeAlias = Callable[[Array, Array, Array, Array], Array]

MASKS = ("begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask", "shrink_axis_mask")
ALL = slice(None)
_BACKWARDS = slice(None, None, -1)


def strided_index(
    rank: int,
    begin: Sequence[int],
    end: Sequence[int],
    strides: Sequence[int],
    *,
    begin_mask: int = 0,
    end_mask: int = 0,
    ellipsis_mask: int = 0,
    new_axis_mask: int = 0,
    shrink_axis_mask: int = 0,
) -> Index:
    """A StridedSlice as a NumPy basic index, with a slice or an integer for every dimension."""
    if not len(begin) == len(end) == len(strides) < 32:
        raise InvalidArgumentError(
            "begin, end and strides must have one length, below 32, "
            f"got {len(begin)}, {len(end)} and {len(strides)}"
        )
    require(not ellipsis_mask & (ellipsis_mask - 1), "a slice may have only one ellipsis")
    index: list[slice | int | None] = []
    ellipsis = len(begin)
    for position, stride in enumerate(strides):
        bit = 1 << position
        if ellipsis_mask & bit:
            ellipsis = position
        elif new_axis_mask & bit:
            index.append(None)
        elif stride == 0:
            raise InvalidArgumentError(f"strides[{position}] must not be zero")
        elif shrink_axis_mask & bit:
            require(stride > 0, "a single index cannot have a negative stride")
            index.append(begin[position])
        else:
            start = None if begin_mask & bit else begin[position]
            index.append(slice(start, None if end_mask & bit else end[position], stride))
    indexed = len(index) - index.count(None)
    if indexed > rank:
        raise InvalidArgumentError(f"cannot index {indexed} dimensions of a tensor of rank {rank}")
    index[ellipsis:ellipsis] = [ALL] * (rank - indexed)
    return tuple(index)


def slice_index(shape: Sequence[int], begin: Sequence[int], size: Sequence[int]) -> Index:
    """A Slice as a NumPy basic index. A size of -1 takes the rest of its dimension."""
    if not len(shape) == len(begin) == len(size):
        raise InvalidArgumentError(
            f"begin and size must have length {len(shape)}, got {len(begin)} and {len(size)}"
        )
    index = []
    for limit, start, length in zip(shape, begin, size, strict=True):
        stop = limit if length == -1 else start + length
        if not 0 <= start <= stop <= limit:
            raise InvalidArgumentError(
                f"the slice at {list(begin)} of size {list(size)} is outside shape {list(shape)}"
            )
        index.append(slice(start, stop))
    return tuple(index)


def split_sizes(total: int, sizes: Sequence[int]) -> list[int]:
    """The sizes of a SplitV, with its -1 resolved."""
    resolved = list(sizes)
    if -1 in resolved:
        resolved[resolved.index(-1)] = total - sum(sizes) - 1
    if sum(resolved) != total or min(resolved, default=0) < 0:
        raise InvalidArgumentError(f"cannot split a dimension of {total} into {list(sizes)}")
    return resolved


def along(axis: int, piece: slice | int) -> Index:
    """The index that takes `piece` of one axis and all of the others."""
    return (*(ALL,) * axis, piece)


def strided_view(attrs: Mapping[str, Any]) -> StridedView:
    """For an op with StridedSlice's masks: `(x, begin, end, strides)` to that view of `x`."""
    masks = {name: attrs[name] for name in MASKS}

    @lru_cache(maxsize=4)
    def index(rank: int, *bounds: Sequence[int]) -> Any:
        # The ellipsis keeps a result of rank 0 a view.
        return (*strided_index(rank, *bounds, **masks), ...)

    def view(x: Array, begin: Array, end: Array, strides: Array) -> Array:
        if not begin.ndim == end.ndim == strides.ndim == 1:
            raise InvalidArgumentError("begin, end and strides must be vectors")
        where = index(x.ndim, tuple(begin.tolist()), tuple(end.tolist()), tuple(strides.tolist()))
        piece: Array = x[where]
        return piece

    return view


@kernel("StridedSlice")
def strided_slice(*, attrs: Mapping[str, Any]) -> Kernel:
    return strided_view(attrs)


@kernel("StridedSliceGrad")
def strided_slice_grad(*, attrs: Mapping[str, Any]) -> Kernel:
    view = strided_view(attrs)

    def run(shape: Array, begin: Array, end: Array, strides: Array, dy: Array) -> Array:
        result = zeros(dimensions(shape), dy.dtype)
        target = view(result, begin, end, strides)
        if target.shape != dy.shape:
            raise InvalidArgumentError(
                f"dy must have the slice's shape {list(target.shape)}, got {list(dy.shape)}"
            )
        target[...] = dy
        return result

    return run


@plain_kernel("Slice")
def slice_(x: Array, begin: Array, size: Array) -> Array:
    return x[*slice_index(x.shape, vector(begin, "begin"), vector(size, "size")), ...]


@kernel("Split")
def split(*, num_split: int) -> Kernel:
    def run(split_dim: Array, x: Array) -> list[Array]:
        axis = normalize_axis(scalar(split_dim, "split_dim"), x.ndim)
        size, rest = divmod(x.shape[axis], num_split)
        if rest:
            raise InvalidArgumentError(
                f"cannot split a dimension of {x.shape[axis]} evenly into {num_split}"
            )
        before = (ALL,) * axis
        return [x[*before, i * size : (i + 1) * size] for i in range(num_split)]

    return run


@kernel("SplitV")
def split_v(*, num_split: int) -> Kernel:
    def run(x: Array, size_splits: Array, split_dim: Array) -> list[Array]:
        axis = normalize_axis(only_element(split_dim, "split_dim"), x.ndim)
        sizes = vector(size_splits, "size_splits")
        if len(sizes) != num_split:
            raise InvalidArgumentError(f"expected {num_split} sizes, got {len(sizes)}")
        bounds = accumulate(split_sizes(x.shape[axis], sizes), initial=0)
        before = (ALL,) * axis
        return [x[*before, start:stop] for start, stop in pairwise(bounds)]

    return run


@kernel("Unpack")
def unpack(*, num: int, axis: int) -> Kernel:
    def run(x: Array) -> list[Array]:
        dim = normalize_axis(axis, x.ndim)
        if x.shape[dim] != num:
            raise InvalidArgumentError(f"axis {axis} of {list(x.shape)} must have size {num}")
        before: Any = (ALL,) * dim
        return [x[*before, i, ...] for i in range(num)]

    return run


@plain_kernel("Reverse")
def reverse(x: Array, dims: Array) -> Array:
    if not x.ndim:
        return x
    require(len(x), "the first dimension must not be empty")
    flags = vector(dims, "dims")
    require(len(flags) == x.ndim, f"dims must have length {x.ndim}, got {len(flags)}")
    return x[tuple(_BACKWARDS if flag else ALL for flag in flags)]


@plain_kernel("ReverseV2")
def reverse_v2(x: Array, axis: Array) -> Array:
    axes = normalize_axes(vector(axis, "axis"), x.ndim)
    return x[*(_BACKWARDS if i in axes else ALL for i in range(x.ndim)), ...]


@kernel("ReverseSequence")
def reverse_sequence(*, seq_dim: int, batch_dim: int) -> Kernel:
    def run(x: Array, lengths: Array) -> Array:
        require(
            seq_dim != batch_dim and 0 <= seq_dim < x.ndim and 0 <= batch_dim < x.ndim,
            f"seq_dim {seq_dim} and batch_dim {batch_dim} must be two axes of rank {x.ndim}",
        )
        require_rank(lengths, 1, "seq_lengths")
        batch, steps = x.shape[batch_dim], x.shape[seq_dim]
        require(len(lengths) == batch, f"expected {batch} seq_lengths, got {len(lengths)}")
        require(((lengths >= 0) & (lengths <= steps)).all(), f"seq_lengths must be in [0, {steps}]")
        if not x.size:
            return x
        step, length = np.arange(steps), lengths[:, None]
        source = np.where(step < length, length - 1 - step, step)
        batch_major = np.moveaxis(x, (batch_dim, seq_dim), (0, 1))
        result = batch_major[np.arange(batch)[:, None], source]
        return np.moveaxis(result, (0, 1), (batch_dim, seq_dim))

    return run


@plain_kernel("Roll")
def roll(x: Array, shift: Array, axis: Array) -> Array:
    require(x.ndim >= 1, "the input must have rank 1 or more")
    require(
        shift.ndim <= 1 and shift.shape == axis.shape,
        "shift and axis must be scalars, or vectors of one length",
    )
    totals = [0] * x.ndim
    for amount, dim in zip(shift.ravel().tolist(), axis.ravel().tolist(), strict=True):
        totals[normalize_axis(dim, x.ndim)] += amount
    if not x.size:
        return x
    shifts = [total % size for total, size in zip(totals, x.shape, strict=True)]
    return np.roll(x, shifts, range(x.ndim))
