"""Ops that deal the slices of a tensor out to several, and put them back together."""

from itertools import pairwise

import numpy as np

from tfir.dialects.proto.errors import InvalidArgumentError
from tfir.dialects.proto.tensors import Array
from tfir.runtime.kernels.arguments import require_indices, zeros
from tfir.runtime.kernels.registry import Kernel, kernel, plain_kernel
from tfir.runtime.kernels.scatter import combine_rows


def _slices(data: Array, indices: Array) -> Array:
    """`data` with one row for each index."""
    if data.shape[: indices.ndim] != indices.shape:
        raise InvalidArgumentError(
            f"data of shape {list(data.shape)} must start with {list(indices.shape)}"
        )
    return data.reshape(indices.size, *data.shape[indices.ndim :])


@kernel("DynamicPartition")
def dynamic_partition(*, num_partitions: int) -> Kernel:
    narrow = np.min_scalar_type(num_partitions)  # NumPy sorts narrow integers in linear time

    def run(data: Array, partitions: Array) -> list[Array]:
        rows = _slices(data, partitions)
        require_indices(partitions, num_partitions, "partitions")
        labels = partitions.ravel().astype(narrow)
        order = labels.argsort(kind="stable")
        bounds = labels.searchsorted(np.arange(num_partitions + 1, dtype=narrow), sorter=order)
        return [rows.take(order[start:stop], 0) for start, stop in pairwise(bounds.tolist())]

    return run


@plain_kernel("DynamicStitch", "ParallelDynamicStitch")
def dynamic_stitch(*inputs: Array) -> Array:
    indices, data = inputs[: len(inputs) // 2], inputs[len(inputs) // 2 :]
    pieces = list(map(_slices, data, indices))
    row = pieces[0].shape[1:]
    count = max(int(where.max(initial=-1)) for where in indices) + 1
    result = zeros((count, *row), data[0].dtype)
    for where, piece in zip(indices, pieces, strict=True):
        if piece.shape[1:] != row:
            raise InvalidArgumentError(
                f"all slices must have one shape, got {list(row)} and {list(piece.shape[1:])}"
            )
        require_indices(where, count)
        combine_rows(result, where.ravel(), piece, "update")
    return result
