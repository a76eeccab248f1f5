"""Feature crosses: for each row, every way to take one feature from each column."""

from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from tfir.dialects.proto.dtypes import DType
from tfir.dialects.proto.errors import ResourceExhaustedError
from tfir.dialects.proto.tensors import Array, string_array
from tfir.runtime.kernels.arguments import require, require_indices, require_rank, scalar
from tfir.runtime.kernels.grouping import ranges, row_ids, splits_of
from tfir.runtime.kernels.hashing import fingerprint64, keyed_hash
from tfir.runtime.kernels.ragged import as_splits, row_lengths
from tfir.runtime.kernels.registry import Kernel, kernel
from tfir.runtime.kernels.sparse_tensor import Sparse, sparse_tensor
from tfir.runtime.kernels.strings import sparse_rows

MAX_CROSSES = 1 << 31

_SEPARATOR = b"_X_"
_MULTIPLIER = np.uint64(0xC6A4A7935BD1E995)


class Column(NamedTuple):
    """The features of all the rows, end to end, and how many each row has."""

    features: Array
    lengths: Array


def _dense_column(x: Array) -> Column:
    require_rank(x, 2, "a dense input")
    return Column(x.ravel(), np.full(len(x), x.shape[1]))


def _sparse_column(*parts: Array) -> Column:
    x = sparse_tensor(*parts)
    require(len(x.shape) == 2, f"a sparse input must have rank 2, got shape {list(x.shape)}")
    rows = x.indices[:, 0]
    require_indices(rows, x.shape[0], "the row of entry ")
    return Column(x.values[rows.argsort(kind="stable")], np.bincount(rows, minlength=x.shape[0]))


def _ragged_column(values: Array, splits: Array) -> Column:
    require_rank(values, 1, "ragged values")
    return Column(values, row_lengths(splits, len(values)))


def _columns(inputs: Sequence[Array], sparse_count: int) -> list[Column]:
    """The sparse columns, whose parts come as three lists, and then the dense ones."""
    end = 3 * sparse_count
    sparse = [_sparse_column(*inputs[i:end:sparse_count]) for i in range(sparse_count)]
    return [*sparse, *map(_dense_column, inputs[end:])]


def _choices(columns: Sequence[Column]) -> tuple[Array, list[Array]]:
    """How many crosses each row has, and the feature that each takes from each column."""
    require(len({len(c.lengths) for c in columns}) == 1, "the inputs must have one batch size")
    counts = np.prod([column.lengths for column in columns], axis=0, dtype=np.float64)
    if not counts.sum() <= MAX_CROSSES:
        raise ResourceExhaustedError(f"there are more than the limit of {MAX_CROSSES} crosses")
    counts = counts.astype(np.int64)
    rows, number = row_ids(counts), ranges(0, counts)
    choices = []
    for column in reversed(columns):
        number, digit = np.divmod(number, column.lengths[rows])
        choices.append(splits_of(column.lengths)[rows] + digit)
    return counts, choices[::-1]


def _as_text(features: Array) -> Array:
    return features if features.dtype == object else features.astype("S").astype(object)


def _joined(columns: Sequence[Column], separator: bytes) -> Column:
    counts, choices = _choices(columns)
    parts = [_as_text(c.features)[i].tolist() for c, i in zip(columns, choices, strict=True)]
    return Column(string_array([*map(separator.join, zip(*parts, strict=True))]), counts)


def _as_hash(features: Array) -> Array:
    return fingerprint64(features) if features.dtype == object else features.astype(np.uint64)


def _concatenate_hashes(a: Array, b: Array) -> Array:
    """TensorFlow's FingerprintCat64."""

    def mixed(x: Array) -> Array:
        product = x * _MULTIPLIER
        return np.asarray(product ^ product >> 47)

    state = a ^ _MULTIPLIER ^ mixed(b) * _MULTIPLIER
    return mixed(mixed(state))


def _hashed(columns: Sequence[Column], buckets: int, key: int | None) -> Column:
    """Cross columns whose features are hashes. Each chain of hashes starts from any `key`."""
    require(buckets >= 0, f"num_buckets must not be negative, got {buckets}")
    counts, choices = _choices(columns)
    hashes = [column.features[i] for column, i in zip(columns, choices, strict=True)]
    if key is not None:
        hashes.insert(0, np.array([key], np.int64).view(np.uint64))
    modulus = np.uint64(buckets or np.iinfo(np.int64).max)
    return Column((reduce(_concatenate_hashes, hashes) % modulus).astype(np.int64), counts)


def _crosser(
    hashed: bool, buckets: int, key: int, out_type: DType
) -> Callable[[Sequence[Column]], Column]:
    wanted = DType.int64 if hashed else DType.string
    require(out_type is wanted, f"the output type must be {wanted} if hashed_output is {hashed}")
    if not hashed:
        return partial(_joined, separator=_SEPARATOR)
    return lambda columns: _hashed([Column(_as_hash(x), n) for x, n in columns], buckets, key)


def _as_sparse(crosses: Column) -> Sparse:
    indices, dense_shape = sparse_rows(crosses.lengths)
    return Sparse(indices, crosses.features, dense_shape)


@kernel("SparseCross")
def sparse_cross(
    *, N: int, hashed_output: bool, num_buckets: int, hash_key: int, out_type: DType
) -> Kernel:
    cross = _crosser(hashed_output, num_buckets, hash_key, out_type)
    return lambda *inputs: _as_sparse(cross(_columns(inputs, N)))


@kernel("SparseCrossV2")
def sparse_cross_v2(*, N: int) -> Kernel:
    return lambda *inputs: _as_sparse(_joined(_columns(inputs[:-1], N), scalar(inputs[-1], "sep")))


@kernel("SparseCrossHashed")
def sparse_cross_hashed(*, N: int) -> Kernel:
    def run(*inputs: Array) -> Sparse:
        *operands, num_buckets, strong_hash, salt = inputs
        require(salt.shape == (2,), f"salt must have shape [2], got {list(salt.shape)}")
        is_strong = scalar(strong_hash, "strong_hash")
        hashes = partial(keyed_hash, salt.tolist()) if is_strong else fingerprint64
        columns = []
        for position, (features, lengths) in enumerate(_columns(operands, N)):
            if features.dtype == object:
                features = hashes(features)
            elif position < N or is_strong:
                # TensorFlow hashes only the low four bytes of an integer.
                features = hashes(features.astype("<i4").view("V4").astype(object))
            columns.append(Column(features.astype(np.uint64), lengths))
        return _as_sparse(_hashed(columns, scalar(num_buckets, "num_buckets"), None))

    return run


@kernel("RaggedCross")
def ragged_cross(
    *,
    Nsparse: int,
    input_order: str,
    hashed_output: bool,
    num_buckets: int,
    hash_key: int,
    ragged_values_types: tuple[DType, ...],
    dense_types: tuple[DType, ...],
    out_values_type: DType,
    out_row_splits_type: DType,
) -> Kernel:
    cross = _crosser(hashed_output, num_buckets, hash_key, out_values_type)
    count = len(ragged_values_types)
    given = "R" * count + "S" * Nsparse + "D" * len(dense_types)
    require(sorted(input_order) == sorted(given), f"input_order must be an order of {given!r}")
    slots = sorted(range(len(given)), key=lambda slot: "RSD".index(input_order[slot]))
    order = np.argsort(slots).tolist()

    def run(*inputs: Array) -> tuple[Array, Array]:
        ragged = map(_ragged_column, inputs[:count], inputs[count : 2 * count])
        columns = [*ragged, *_columns(inputs[2 * count :], Nsparse)]
        values, counts = cross([columns[i] for i in order])
        return values, as_splits(splits_of(counts), out_row_splits_type.numpy)

    return run
