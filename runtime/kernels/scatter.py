"""Ops that write slices at given indices, and the in-place cores that variables share.

A core checks everything before it writes, so a failure leaves its target as it was. Its `mode`
is one of `MODES`.
"""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from tfir.dialects.proto.errors import InvalidArgumentError
from tfir.dialects.proto.tensors import Array
from tfir.runtime.kernels.arguments import require, require_indices, zeros
from tfir.runtime.kernels.gather import flat_indices, ignores_bad_indices, in_bounds
from tfir.runtime.kernels.registry import Kernel, kernel
from tfir.runtime.kernels.shape import dimensions
from tfir.runtime.kernels.slicing import strided_view

MODES = ("update", "add", "sub", "mul", "div", "min", "max")

UFUNCS: dict[str, np.ufunc] = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": np.divide,
    "min": np.minimum,
    "max": np.maximum,
}

# Rows this wide repay a call each. Narrower ones go in blocks whose indices stay in the cache.
_CALL_PER_ROW_WIDTH = 256
_BLOCK_CELLS = 1 << 14

_TENSOR_SCATTERS = {
    "TensorScatterUpdate": "update",
    "TensorScatterAdd": "add",
    "TensorScatterSub": "sub",
    "TensorScatterMin": "min",
    "TensorScatterMax": "max",
    "ScatterNdNonAliasingAdd": "add",
}

_INPLACE = {"InplaceUpdate": "update", "InplaceAdd": "add", "InplaceSub": "sub"}


def scatter_rows(target: Array, indices: Array, updates: Array, mode: str) -> None:
    """Combine `updates`, a row for each index or one scalar, into `target[indices]` in place."""
    require(target.ndim, "the target must have rank 1 or more")
    row = target.shape[1:]
    if updates.ndim and updates.shape != indices.shape + row:
        raise InvalidArgumentError(
            f"updates must be a scalar or have shape {list(indices.shape + row)}, "
            f"got {list(updates.shape)}"
        )
    require_indices(indices, len(target))
    shape = (indices.size, *row)
    rows = updates.reshape(shape) if updates.ndim else np.broadcast_to(updates, shape)
    combine_rows(target, indices.ravel(), rows, mode)


def scatter_nd(
    target: Array, indices: Array, updates: Array, mode: str, *, ignore_bad: bool = False
) -> None:
    """Combine `updates` in place into the slices of `target` at the coordinates in `indices`."""
    require(target.ndim, "the target must have rank 1 or more")
    require(indices.ndim, "indices must have rank 1 or more")
    if not target.size:
        require(not indices.size and not updates.size, "cannot scatter into an empty tensor")
        return
    if indices.ndim == 1:
        indices = indices[:, None]
    _require_fit(target, indices, updates)
    outer, inner = target.shape[: indices.shape[-1]], target.shape[indices.shape[-1] :]
    if ignore_bad:
        good = in_bounds(indices, outer)
        indices, updates = indices[good], updates[good]
    positions = flat_indices(indices, outer)
    packed = np.ascontiguousarray(target)
    rows = packed.reshape(math.prod(outer), *inner)
    combine_rows(rows, positions, updates.reshape(len(positions), *inner), mode)
    if packed is not target:
        target[...] = packed


def _require_fit(target: Array, indices: Array, updates: Array) -> None:
    depth = indices.shape[-1]
    if depth > target.ndim or updates.shape != indices.shape[:-1] + target.shape[depth:]:
        raise InvalidArgumentError(
            f"updates of shape {list(updates.shape)} do not fit indices of shape "
            f"{list(indices.shape)} into shape {list(target.shape)}"
        )


def assign_slice(view: Array, value: Array) -> None:
    """Write `value` over a view from `slicing.strided_view`, broadcasting it."""
    if not view.size:
        return
    try:
        view[...] = value
    except ValueError:
        raise InvalidArgumentError(
            f"cannot assign shape {list(value.shape)} to a slice of shape {list(view.shape)}"
        ) from None


def combine_rows(target: Array, rows: Array, updates: Array, mode: str) -> None:
    """Combine `updates[i]` into `target[rows[i]]`, in order of `i`. It trusts its arguments."""
    if not updates.size:
        return
    if mode == "update":
        target[rows] = updates
    elif mode == "div" and target.dtype.kind in "iu":
        _divide_integers(target, rows, updates)
    elif target.ndim > 1 and target.flags.c_contiguous:
        _combine_wide_rows(UFUNCS[mode], target, rows, updates)
    else:
        UFUNCS[mode].at(target, rows, updates)


def _combine_wide_rows(ufunc: np.ufunc, target: Array, rows: Array, updates: Array) -> None:
    """`ufunc.at`, which by itself is quick only in one dimension."""
    width = updates.size // len(rows)
    if width >= _CALL_PER_ROW_WIDTH:
        for row, update in zip(map(target.__getitem__, rows.tolist()), updates, strict=True):
            ufunc(row, update, out=row)
        return
    cells, offsets, step = target.reshape(-1), np.arange(width), _BLOCK_CELLS // width
    starts = rows.astype(np.intp)[:, None] * width
    for first in range(0, len(rows), step):
        block = slice(first, first + step)
        ufunc.at(cells, (starts[block] + offsets).ravel(), updates[block].ravel())


def _divide_integers(target: Array, rows: Array, updates: Array) -> None:
    """Division that rounds towards zero, as C++ does."""
    require(updates.all(), "updates must not contain 0")
    touched, slots = np.unique(rows, return_inverse=True)
    values = target[touched]
    magnitude, negative = np.abs(values).astype(f"u{values.itemsize}"), values < 0
    np.floor_divide.at(magnitude, slots, np.abs(updates).astype(magnitude.dtype))
    np.logical_xor.at(negative, slots, updates < 0)
    target[touched] = np.where(negative, -magnitude, magnitude)


@kernel("ScatterNd")
def scatter_nd_op(*, bad_indices_policy: str = "") -> Kernel:
    ignore_bad = ignores_bad_indices(bad_indices_policy)

    def run(indices: Array, updates: Array, shape: Array) -> Array:
        result = zeros(dimensions(shape), updates.dtype)
        scatter_nd(result, indices, updates, "add", ignore_bad=ignore_bad)
        return result

    return run


@kernel(*_TENSOR_SCATTERS)
def tensor_scatter(*, op: str, bad_indices_policy: str = "") -> Kernel:
    mode, ignore_bad = _TENSOR_SCATTERS[op], ignores_bad_indices(bad_indices_policy)

    def run(tensor: Array, indices: Array, updates: Array) -> Array:
        if op.startswith("Tensor") and indices.ndim:
            # Stricter than the other scatters, which take a vector as one index for each row.
            _require_fit(tensor, indices, updates)
        result = tensor.copy()
        scatter_nd(result, indices, updates, mode, ignore_bad=ignore_bad)
        return result

    return run


@kernel("TensorStridedSliceUpdate")
def tensor_strided_slice_update(*, attrs: Mapping[str, Any]) -> Kernel:
    view = strided_view(attrs)

    def run(tensor: Array, begin: Array, end: Array, strides: Array, value: Array) -> Array:
        result = tensor.copy()
        assign_slice(view(result, begin, end, strides), value)
        return result

    return run


@kernel(*_INPLACE)
def inplace(*, op: str) -> Kernel:
    def run(x: Array, i: Array, v: Array) -> Array:
        require(
            i.ndim == 1 and x.ndim and v.shape == i.shape + x.shape[1:],
            f"v of shape {list(v.shape)} must hold a row of {list(x.shape)} for each of i",
        )
        result = x.copy()
        if result.size:
            combine_rows(result, i % len(x), v, _INPLACE[op])  # the indices wrap around
        return result

    return run
