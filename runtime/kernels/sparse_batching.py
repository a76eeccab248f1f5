"""Ops that carry a sparse tensor through a queue or a batch: as strings, variants or a handle."""

import itertools
from collections.abc import Sequence

import attrs
import numpy as np
from google.protobuf.message import DecodeError

from tfir.dialects.proto import messages, tensors
from tfir.dialects.proto.dtypes import DType
from tfir.dialects.proto.errors import InvalidArgumentError
from tfir.dialects.proto.tensors import Array
from tfir.runtime.kernels.arguments import frozen, require, vector
from tfir.runtime.kernels.context import Context
from tfir.runtime.kernels.gather import coordinates
from tfir.runtime.kernels.grouping import row_ids
from tfir.runtime.kernels.registry import Kernel, kernel
from tfir.runtime.kernels.sparse_tensor import (
    Sparse,
    require_canonical,
    require_least_rank,
    sparse_tensor,
)


@attrs.frozen(eq=False)
class SparsePart:
    """A variant that holds the indices, the values or the shape of a sparse tensor."""

    tensor: Array


class SparseTensorsMap:
    """Sparse tensors that wait to be taken, by handle."""

    def __init__(self) -> None:
        self._handles = itertools.count()
        self._waiting: dict[int, Sparse] = {}

    def add(self, x: Sparse) -> int:
        handle = next(self._handles)
        self._waiting[handle] = Sparse(*map(frozen, x))
        return handle

    def take(self, handle: int) -> Sparse:
        found = self._waiting.pop(handle, None)
        if found is None:
            raise InvalidArgumentError(f"the map has no sparse tensor with handle {handle}")
        return found


def _unstack(x: Sparse) -> list[Sparse]:
    require_least_rank(x, 2)
    require_canonical(x)
    bounds = x.indices[:, 0].searchsorted(np.arange(x.shape[0] + 1)).tolist()
    return [
        Sparse(x.indices[start:stop, 1:], x.values[start:stop], x.dense_shape[1:])
        for start, stop in itertools.pairwise(bounds)
    ]


def _stack(items: Sequence[Sparse], batch: tuple[int, ...], dtype: DType) -> Sparse:
    """One tensor with leading dimensions `batch`, large enough in the others for every item."""
    require(items, "there must be at least one sparse tensor")
    require(len({len(x.dense_shape) for x in items}) == 1, "the sparse tensors must have one rank")
    for x in items:
        if x.values.dtype != dtype.numpy:
            raise InvalidArgumentError(f"expected values of type {dtype}, got {x.values.dtype}")
    indices, values, shapes = zip(*items, strict=True)
    owners = coordinates(row_ids(np.array([len(part) for part in values])), batch)
    return Sparse(
        np.concatenate((owners, np.concatenate(indices)), axis=1),
        np.concatenate(values),
        np.array([*batch, *np.max(shapes, axis=0)], np.int64),
    )


def _encode(part: Array, dtype: DType, out_type: DType) -> bytes | SparsePart:
    if out_type is DType.variant:
        return SparsePart(frozen(part))
    proto = tensors.to_proto(tensors.from_array(part, dtype), packed=True)
    serialized: bytes = proto.SerializeToString()
    return serialized


def _decode(encoded: object) -> Array:
    if isinstance(encoded, SparsePart):
        return encoded.tensor
    require(isinstance(encoded, bytes), "the variant is not part of a sparse tensor")
    try:
        return tensors.from_proto(messages.TensorProto.FromString(encoded)).array()
    except DecodeError:
        raise InvalidArgumentError("the string is not a serialized tensor") from None


@kernel("SerializeSparse", "SerializeManySparse")
def serialize_sparse(*, op: str, T: DType, out_type: DType) -> Kernel:
    dtypes = (DType.int64, T, DType.int64)

    def encode(parts: Sequence[Array]) -> list[bytes | SparsePart]:
        return [_encode(part, dtype, out_type) for part, dtype in zip(parts, dtypes, strict=True)]

    def run(*parts: Array) -> Array:
        if op == "SerializeManySparse":
            rows = _unstack(sparse_tensor(*parts))
            return np.array(list(map(encode, rows)), object).reshape(len(rows), 3)
        require(
            [part.ndim for part in parts] == [2, 1, 1],
            "the indices, values and shape must be a matrix and two vectors",
        )
        return np.array(encode(parts), object)

    return run


@kernel("DeserializeSparse", "DeserializeManySparse")
def deserialize_sparse(*, dtype: DType) -> Kernel:
    def run(serialized: Array) -> Sparse:
        require(serialized.shape[-1:] == (3,), "the last dimension of the input must be 3")
        items = [sparse_tensor(*map(_decode, row)) for row in serialized.reshape(-1, 3).tolist()]
        require(
            all(x.indices.dtype == x.dense_shape.dtype == np.int64 for x in items),
            "the indices and the shape must be int64",
        )
        return _stack(items, serialized.shape[:-1], dtype)

    return run


def _tensors_map(context: Context, container: str, name: str) -> SparseTensorsMap:
    return context.resource((SparseTensorsMap, container, name), SparseTensorsMap)


@kernel("AddSparseToTensorsMap", "AddManySparseToTensorsMap")
def add_to_tensors_map(
    *, op: str, context: Context, node_name: str, container: str, shared_name: str
) -> Kernel:
    def run(*parts: Array) -> Array:
        x, waiting = (
            sparse_tensor(*parts),
            _tensors_map(context, container, shared_name or node_name),
        )
        if op == "AddSparseToTensorsMap":
            return np.array(waiting.add(x), np.int64)
        return np.array([waiting.add(row) for row in _unstack(x)], np.int64)

    return run


@kernel("TakeManySparseFromTensorsMap")
def take_from_tensors_map(
    *, context: Context, dtype: DType, container: str, shared_name: str
) -> Kernel:
    def run(handles: Array) -> Sparse:
        waiting = _tensors_map(context, container, shared_name)
        items = [waiting.take(handle) for handle in vector(handles, "sparse_handles")]
        return _stack(items, handles.shape, dtype)

    return run
