"""The constants of compiled programs. Programs for different shapes share equal ones."""

import hashlib
from collections.abc import Hashable, Sequence
from typing import NamedTuple
from weakref import WeakValueDictionary

import numpy as np

from tfir.dialects.proto.tensors import Array, TensorValue
from tfir.runtime.native import memory
from tfir.runtime.native.schedule import Schedule

_READ_IN_PLACE = 1 << 20  # beyond this, an aligned copy costs more memory than it is worth

_PLACED: WeakValueDictionary[Hashable, Array] = WeakValueDictionary()


class Request(NamedTuple):
    """A constant as it is, or from `offset` on, packed for a schedule."""

    tensor: TensorValue
    packed_for: Schedule | None = None
    offset: int = 0


def place(requests: Sequence[Request]) -> list[Array]:
    """The memory for each request. What is new goes into one block, in the order of its use."""
    keys = {request: _key(request) for request in requests}
    placed = {key: _PLACED.get(key) for key in keys.values()}
    sizes = {key: _size(request) for request, key in keys.items() if placed[key] is None}
    block = memory.allocate(sum(map(memory.aligned, sizes.values())))
    for request, key in keys.items():
        if placed[key] is None:
            placed[key] = _PLACED[key] = _write(request, block[: sizes[key]])
            block = block[memory.aligned(sizes[key]) :]
    return [array for request in requests if (array := placed[keys[request]]) is not None]


def _key(request: Request) -> Hashable:
    tensor, schedule, offset = request
    assert isinstance(tensor.data, bytes)
    key = tensor.dtype, tensor.size, hashlib.sha256(tensor.data).digest()
    if schedule is None or schedule.packed is None or schedule.tile.vector is None:
        return key
    strides, vector = schedule.kernel.terms[schedule.packed].strides, schedule.tile.vector
    axes = tuple(
        (schedule.kernel.sizes[d], strides[d], d == vector) for d, _ in schedule.packed_axes()
    )
    return key, offset, axes, schedule.tile.extents[vector], schedule.packed_shape()


def _size(request: Request) -> int:
    itemsize = request.tensor.dtype.numpy.itemsize
    if request.packed_for is not None:
        return int(np.prod(request.packed_for.packed_shape())) * itemsize
    size = request.tensor.size * itemsize
    return size if size <= _READ_IN_PLACE else 0


def _write(request: Request, space: Array) -> Array:
    flat = request.tensor.array().reshape(-1)
    if not space.size:
        return flat
    out = space.view(flat.dtype)
    if request.packed_for is None:
        out[:] = flat
    else:
        request.packed_for.pack(
            flat, request.offset, out.reshape(request.packed_for.packed_shape())
        )
    return out
