"""The Levenshtein distance between the sequences of two sparse tensors."""

import numpy as np

from tfir.dialects.proto.errors import InternalError
from tfir.dialects.proto.tensors import Array
from tfir.runtime.kernels.arguments import require
from tfir.runtime.kernels.gather import flat_indices
from tfir.runtime.kernels.grouping import ranges, ranks, row_ids, splits_of
from tfir.runtime.kernels.registry import Kernel, kernel
from tfir.runtime.kernels.sparse_tensor import (
    Sparse,
    require_in_bounds,
    require_least_rank,
    sparse_tensor,
)


def _distances(a: Array, a_lengths: Array, b: Array, b_lengths: Array) -> Array:
    """The distance within each pair of sequences. `a` and `b` hold theirs end to end.

    The current rows of all the pairs' tables lie end to end too, so one step advances them all.
    Pairs with the longest `a` come first, which makes the unfinished rows a prefix.
    """
    order = np.argsort(-a_lengths)
    a_starts, b_starts = splits_of(a_lengths)[order], splits_of(b_lengths)[order]
    steps, widths = a_lengths[order], b_lengths[order] + 1
    ends = splits_of(widths)
    row = ranges(0, widths)
    symbols = np.append(0, b)[ranges(b_starts, widths)]
    # A running minimum of `row - ramp` tries every run of insertions. The ramp jumps between
    # pairs by more than any distance, so that no run crosses from one to the next.
    ramp = row + row_ids(widths) * (steps.max(initial=0) + 2 * widths.max(initial=0))
    if max(ramp.max(initial=0), len(a) + len(b)) < 1 << 31:
        a, row, ramp, symbols = (x.astype(np.int32) for x in (a, row, ramp, symbols))
    unfinished = np.searchsorted(-steps, -np.arange(steps.max(initial=0)))
    for step, count in enumerate(unfinished.tolist()):
        end = ends[count]
        differs = a[a_starts[:count] + step].repeat(widths[:count]) != symbols[:end]
        best = row[:end] + 1
        np.minimum(best[1:], row[: end - 1] + differs[1:], out=best[1:])
        best[ends[:count]] = step + 1
        best -= ramp[:end]
        np.add(np.minimum.accumulate(best), ramp[:end], out=row[:end])
    result = np.empty(len(order), np.int64)
    result[order] = row[ends[1:] - 1]
    return result


@kernel("EditDistance")
def edit_distance(*, normalize: bool) -> Kernel:
    def run(*inputs: Array) -> Array:
        hypothesis, truth = sparse_tensor(*inputs[:3]), sparse_tensor(*inputs[3:])
        require(len(hypothesis.shape) == len(truth.shape), "both tensors must have one rank")
        require_least_rank(truth, 2)
        shape = tuple(map(max, hypothesis.shape[:-1], truth.shape[:-1]))
        result = np.zeros(shape, np.float32)
        require(result.size, f"the result's shape {list(shape)} must not be empty")
        for x in (hypothesis, truth):
            require_in_bounds(Sparse(x.indices[:, :-1], x.values, np.array(shape)), InternalError)
        hypothesis, truth = hypothesis.ordered(), truth.ordered()
        a_lengths, b_lengths = (
            np.bincount(flat_indices(x.indices[:, :-1], shape), minlength=result.size)
            for x in (hypothesis, truth)
        )
        used = np.flatnonzero(a_lengths + b_lengths)
        symbols = ranks(np.concatenate((hypothesis.values, truth.values)))
        a, b = np.split(symbols, [len(hypothesis.values)])
        distances = _distances(a, a_lengths[used], b, b_lengths[used])
        result.reshape(-1)[used] = distances / b_lengths[used] if normalize else distances
        return result

    return run
