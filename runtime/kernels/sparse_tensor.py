"""The three tensors that make a sparse one, and the checks that sparse kernels apply to them."""

from typing import NamedTuple

import numpy as np

from tfir.dialects.proto.errors import InvalidArgumentError, OpError
from tfir.dialects.proto.tensors import Array
from tfir.runtime.kernels.arguments import require
from tfir.runtime.kernels.grouping import row_keys, run_positions


class Sparse(NamedTuple):
    """As a sequence, it is the outputs of an op that gives a sparse tensor."""

    indices: Array
    values: Array
    dense_shape: Array

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.dense_shape.tolist())

    def select(self, entries: Array) -> "Sparse":
        """The entries at some positions."""
        return Sparse(self.indices.take(entries, 0), self.values.take(entries), self.dense_shape)

    def ordered(self) -> "Sparse":
        """With its entries in row-major order."""
        keys = row_keys(self.indices)
        return self if (keys[:-1] <= keys[1:]).all() else self.select(keys.argsort(kind="stable"))


def sparse_tensor(indices: Array, values: Array, dense_shape: Array) -> Sparse:
    """Check that the parts fit together. It does not look at the indices."""
    if not values.ndim == dense_shape.ndim == 1 or indices.shape != (len(values), len(dense_shape)):
        raise InvalidArgumentError(
            "the indices, values and shape of a sparse tensor must have shapes [n, rank], [n] and "
            f"[rank], got {list(indices.shape)}, {list(values.shape)} and {list(dense_shape.shape)}"
        )
    if min(dense_shape.tolist(), default=0) < 0:
        raise InvalidArgumentError(f"shape {dense_shape.tolist()} has a negative dimension")
    return Sparse(indices, values, dense_shape)


def require_least_rank(x: Sparse, rank: int) -> None:
    require(len(x.dense_shape) >= rank, f"the sparse tensor must have rank {rank} or more")


def require_in_bounds(x: Sparse, error: type[OpError] = InvalidArgumentError) -> None:
    if not x.indices.size:
        return
    # NumPy reduces a narrow matrix far quicker one column at a time.
    highest = [column.max() for column in x.indices.T]
    if x.indices.min() < 0 or (highest >= x.dense_shape).any():
        entry = ((x.indices < 0) | (x.indices >= x.dense_shape)).any(axis=1).argmax()
        raise error(
            f"indices[{entry}] = {x.indices[entry].tolist()} is outside shape {list(x.shape)}"
        )


def require_increasing(indices: Array, keys: Array) -> None:
    """`keys`, which compare as the rows of `indices` do, must be in order and distinct."""
    wrong = keys[1:] <= keys[:-1]
    if wrong.any():
        entry = wrong.argmax() + 1
        fault = "repeated" if keys[entry] == keys[entry - 1] else "out of order"
        raise InvalidArgumentError(f"indices[{entry}] = {indices[entry].tolist()} is {fault}")


def require_canonical(x: Sparse) -> None:
    """The indices must be in bounds, in row-major order and distinct."""
    require_in_bounds(x)
    require_increasing(x.indices, row_keys(x.indices))


def joint_keys(a: Array, b: Array) -> tuple[Array, Array]:
    """`row_keys` of two index matrices, comparable with each other."""
    require(a.ndim == b.ndim == 2, "indices must be matrices")
    require(a.shape[1] == b.shape[1], f"ranks {a.shape[1]} and {b.shape[1]} must be equal")
    keys = row_keys(np.concatenate((a, b)))
    return keys[: len(a)], keys[len(a) :]


def equal_pairs(a: Array, b: Array) -> tuple[Array, Array]:
    """The positions in `a` and in `b` of the keys that both have. Repeats pair off in turn."""
    a_order, b_order = a.argsort(kind="stable"), b.argsort(kind="stable")
    a, b = a[a_order], b[b_order]
    partners = b.searchsorted(a) + run_positions(a)
    paired = np.flatnonzero(partners < len(b))
    paired = paired[b[partners[paired]] == a[paired]]
    return a_order[paired], b_order[partners[paired]]
