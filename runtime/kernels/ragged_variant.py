"""Ops that pack ragged tensors into variants, as `map_fn` and loops need them."""

from collections.abc import Callable, Sequence
from itertools import pairwise

import attrs
import numpy as np

from tfir.dialects.proto.dtypes import DType
from tfir.dialects.proto.errors import InvalidArgumentError
from tfir.dialects.proto.tensors import Array
from tfir.runtime.kernels.arguments import box, require, zeros
from tfir.runtime.kernels.grouping import splits_of
from tfir.runtime.kernels.ragged import as_splits, nested_lengths, row_lengths, uniform_splits
from tfir.runtime.kernels.registry import Kernel, kernel
from tfir.runtime.kernels.shape import dimensions
from tfir.runtime.kernels.variants import Variant, add


@attrs.frozen(eq=False)
class RaggedVariant(Variant):
    """A ragged tensor as one element. With no splits it is a dense tensor."""

    kind = "ragged tensor"
    nested_splits: tuple[Array, ...]
    values: Array

    def map(self, function: Callable[[Array], Array]) -> "RaggedVariant":
        return RaggedVariant(tuple(map(function, self.nested_splits)), function(self.values))

    def zeros_like(self) -> "RaggedVariant":
        return RaggedVariant(self.nested_splits, zeros(self.values.shape, self.values.dtype))

    def add(self, other: "RaggedVariant") -> "RaggedVariant":
        return RaggedVariant(self.nested_splits, add(self.values, other.values))

    def row(self, index: int) -> "RaggedVariant":
        if not self.nested_splits:
            return RaggedVariant((), self.values[index, ...])
        start, stop = self.nested_splits[0][index : index + 2]
        inner = []
        for splits in self.nested_splits[1:]:
            inner.append(splits[start : stop + 1] - splits[start])
            start, stop = splits[start], splits[stop]
        return RaggedVariant(tuple(inner), self.values[start:stop])

    @property
    def row_count(self) -> int:
        return len(self.nested_splits[0]) - 1 if self.nested_splits else len(self.values)


@kernel("RaggedTensorToVariant")
def ragged_tensor_to_variant(*, batched_input: bool) -> Kernel:
    def run(*inputs: Array) -> Array:
        *nested_splits, values = inputs
        if nested_splits or batched_input:
            nested_lengths(nested_splits, values)
        whole = RaggedVariant(tuple(nested_splits), values)
        if not batched_input:
            return box(whole)
        return np.fromiter(map(whole.row, range(whole.row_count)), object, whole.row_count)

    return run


def _stack(items: Sequence[RaggedVariant], batch: tuple[int, ...], rank: int) -> list[Array]:
    """The row splits of a `batch` of tensors that have `rank` ragged dimensions each."""
    row_counts = np.array([item.row_count for item in items], np.int64)
    nested_splits = [*uniform_splits(batch), splits_of(row_counts)]
    for level in range(rank):
        lengths = [np.diff(item.nested_splits[level]) for item in items]
        nested_splits.append(splits_of(np.concatenate([np.zeros(0, np.int64), *lengths])))
    return nested_splits


@kernel("RaggedTensorFromVariant")
def ragged_tensor_from_variant(
    *, input_ragged_rank: int, output_ragged_rank: int, Tvalues: DType, Tsplits: DType
) -> Kernel:
    def run(encoded: Array) -> list[Array]:
        rank = max(output_ragged_rank - encoded.ndim, 0)
        is_dense_stack = output_ragged_rank == 0 and encoded.ndim == 1
        require(
            input_ragged_rank in (-1, rank)
            and (is_dense_stack or encoded.ndim <= output_ragged_rank),
            f"variants of shape {list(encoded.shape)} and ragged rank {input_ragged_rank} "
            f"cannot make ragged rank {output_ragged_rank}",
        )
        items = encoded.ravel().tolist()
        for item in items:
            if not (
                isinstance(item, RaggedVariant)
                and item.values.dtype == Tvalues.numpy
                and [splits.dtype for splits in item.nested_splits] == [Tsplits.numpy] * rank
            ):
                raise InvalidArgumentError(
                    f"expected ragged tensors of {Tvalues}, with {rank} row splits of {Tsplits}"
                )
        if not encoded.ndim:
            return [*items[0].nested_splits, items[0].values]
        join = np.stack if is_dense_stack else np.concatenate
        values = join([item.values for item in items]) if items else zeros((0,), Tvalues.numpy)
        nested_splits = [] if is_dense_stack else _stack(items, encoded.shape, rank)
        return [*(as_splits(splits, Tsplits.numpy) for splits in nested_splits), values]

    return run


@kernel("RaggedTensorToVariantGradient")
def ragged_tensor_to_variant_gradient(*, Tvalues: DType) -> Kernel:
    def run(encoded: Array, row_splits: Array, dense_values_shape: Array) -> Array:
        result = zeros(dimensions(dense_values_shape, "dense_values_shape"), Tvalues.numpy)
        items = encoded.ravel().tolist()
        # A row that no gradient reached holds an empty variant, and stays zero.
        if all(isinstance(item, RaggedVariant) for item in items) and items:
            flat = np.concatenate([item.values.ravel() for item in items], dtype=result.dtype)
            return flat.reshape(result.shape)
        if encoded.ndim:
            row_lengths(row_splits, len(result))
            for item, (start, stop) in zip(items, pairwise(row_splits.tolist()), strict=True):
                if isinstance(item, RaggedVariant):
                    result[start:stop] = item.values
        return result

    return run
