"""Set operations. A tensor holds one set along its last dimension for each index of the others."""

import numpy as np

from tfir.dialects.proto.errors import InternalError
from tfir.dialects.proto.tensors import Array
from tfir.runtime.kernels.arguments import require
from tfir.runtime.kernels.gather import coordinates, flat_indices
from tfir.runtime.kernels.grouping import ranks, row_keys, run_heads, run_positions
from tfir.runtime.kernels.registry import Kernel, kernel
from tfir.runtime.kernels.sparse_tensor import (
    Sparse,
    require_canonical,
    require_in_bounds,
    require_least_rank,
    sparse_tensor,
)

# Whether each operation keeps an element that is only in a, one that is in both, one only in b.
_KEEPS = {
    "a-b": (True, False, False),
    "b-a": (False, False, True),
    "intersection": (False, True, False),
    "union": (True, True, True),
}


def _sets(parts: tuple[Array, ...], validate: bool) -> Sparse:
    """An operand, given as one dense tensor or as the three parts of a sparse one."""
    if len(parts) == 1:
        (dense,) = parts
        indices = coordinates(np.arange(dense.size), dense.shape)
        x = Sparse(indices, dense.ravel(), np.array(dense.shape, np.int64))
    else:
        x = sparse_tensor(*parts)
        if validate:
            require_canonical(x)
        else:
            require_in_bounds(x, InternalError)
    require_least_rank(x, 2)
    return x


def _members(groups: Array, values: Array) -> tuple[Array, Array]:
    """For each distinct value of each set, in order: its first position and its last."""
    keys = row_keys(np.column_stack((groups, ranks(values))))
    order = keys.argsort(kind="stable")
    heads = run_heads(keys[order])
    return order[heads], order[np.roll(heads, -1)]


@kernel("DenseToDenseSetOperation", "DenseToSparseSetOperation", "SparseToSparseSetOperation")
def set_operation_op(*, op: str, set_operation: str, validate_indices: bool) -> Kernel:
    require(set_operation.lower() in _KEEPS, f"unknown set_operation {set_operation!r}")
    keeps = np.array(_KEEPS[set_operation.lower()])
    a_parts = 1 if op.startswith("Dense") else 3

    def run(*inputs: Array) -> Sparse:
        a, b = _sets(inputs[:a_parts], validate_indices), _sets(inputs[a_parts:], validate_indices)
        require(
            a.shape[:-1] == b.shape[:-1],
            f"shapes {list(a.shape)} and {list(b.shape)} may differ only in the last dimension",
        )
        indices = np.concatenate((a.indices, b.indices))
        values = np.concatenate((a.values, b.values))
        groups = row_keys(indices[:, :-1])
        first, last = _members(groups, values)
        kept = first[keeps[np.add(first >= len(a.values), last >= len(a.values), dtype=np.intp)]]
        indices = indices.take(kept, 0)
        indices[:, -1] = run_positions(groups[kept])
        shape = np.array([*a.shape[:-1], indices[:, -1].max(initial=-1) + 1], np.int64)
        return Sparse(indices, values[kept], shape)

    return run


@kernel("SetSize")
def set_size(*, validate_indices: bool) -> Kernel:
    def run(*parts: Array) -> Array:
        x = _sets(parts, validate_indices)
        sizes = np.zeros(x.shape[:-1], np.int32)
        groups = flat_indices(x.indices[:, :-1], sizes.shape)
        np.add.at(sizes.reshape(-1), groups[_members(groups, x.values)[0]], np.int32(1))
        return sizes

    return run
