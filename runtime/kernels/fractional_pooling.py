"""Pooling over regions of uneven size, and its gradients."""

import itertools
import math
from collections.abc import Sequence

import numpy as np

from tfir.dialects.proto.errors import UnimplementedError
from tfir.dialects.proto.tensors import Array
from tfir.runtime.kernels import distributions
from tfir.runtime.kernels.arguments import require, require_rank, require_shape, vector
from tfir.runtime.kernels.grouping import splits_of
from tfir.runtime.kernels.philox import SeededStream
from tfir.runtime.kernels.pooling_gradients import route_gradients
from tfir.runtime.kernels.registry import Kernel, kernel


def _boundaries(size: int, count: int, stream: SeededStream, pseudo_random: bool) -> Array:
    """Where `count` regions start and end; their lengths differ by 1 at most."""
    short, alpha = size // count, size / count
    if not pseudo_random:
        order = distributions.permutation(stream.reserve((count + 3) // 4), count)
        return splits_of(short + (order < size % count))
    limit = min((short + 2) / alpha - 1, (size + 1 - short) / alpha - (count - 1))
    phase = distributions.uniform(stream.reserve(1), 1, np.dtype(np.float64))[0] * limit
    inner = np.ceil(alpha * (np.arange(1, count) + phase)).astype(np.int64) - 1
    return np.concatenate([[0], inner, [size]])


def _members(boundaries: Array, size: int, overlapping: bool) -> list[tuple[Array, Array]]:
    """For each offset into the regions of one dimension: its indices, and which regions have it."""
    require_rank(boundaries, 1, "a pooling sequence")
    require((boundaries >= 0).all(), "a pooling sequence must not be negative")
    starts, stops = boundaries[:-1], np.minimum(boundaries[1:] + overlapping, size)
    offsets = range((stops - starts).max(initial=0))
    return [(np.minimum(starts + k, size - 1), starts + k < stops) for k in offsets]


def _cells(
    shape: Sequence[int], rows: Array, columns: Array, overlapping: bool
) -> tuple[Array, Array]:
    """The flat positions in each region, as [offset, *pooled shape], and which of them are real."""
    pairs = list(
        itertools.product(
            _members(rows, shape[1], overlapping), _members(columns, shape[2], overlapping)
        )
    )
    require(pairs, "the pooling regions must not be empty")
    positions = np.arange(math.prod(shape)).reshape(shape)
    places = np.stack([positions[:, down[:, None], across] for (down, _), (across, _) in pairs])
    real = np.stack([down[:, None] & across for (_, down), (_, across) in pairs])
    return places, real[:, None, :, :, None]


def _best_places(x: Array, places: Array, real: Array) -> Array:
    values = x.take(np.where(real, places, places[0]))
    return np.take_along_axis(places, values.argmax(0)[None], 0)[0, ...]


def _shares(totals: Array, real: Array) -> Array:
    shares: Array = (totals / real.sum(0).astype(totals.dtype)).astype(totals.dtype, copy=False)
    return shares


@kernel("FractionalMaxPool", "FractionalAvgPool")
def fractional_pool(
    *,
    op: str,
    pooling_ratio: Sequence[float],
    pseudo_random: bool,
    overlapping: bool,
    deterministic: bool,
    seed: int,
    seed2: int,
) -> Kernel:
    require(
        len(pooling_ratio) == 4 and all(ratio >= 1 for ratio in pooling_ratio),
        "pooling_ratio must be 4 values of at least 1",
    )
    if pooling_ratio[0] != 1 or pooling_ratio[3] != 1:
        raise UnimplementedError("pooling across the batch or the channels is not supported")
    require(deterministic or not (seed or seed2), "seeds need deterministic to be set")
    if deterministic and not (seed or seed2):
        seed = SeededStream(0, 0).reserve(0).key

    def run(x: Array) -> Sequence[Array]:
        require_rank(x, 4, "the input")
        counts = (np.array(x.shape, np.float32) / np.array(pooling_ratio, np.float32)).astype(int)
        require(counts.all(), f"pooling_ratio leaves nothing of the shape {list(x.shape)}")
        stream = SeededStream(seed, seed2)
        rows, columns = (
            _boundaries(x.shape[i], int(counts[i]), stream, pseudo_random) for i in (1, 2)
        )
        places, real = _cells(x.shape, rows, columns, overlapping)
        if op == "FractionalMaxPool":
            return x.take(_best_places(x, places, real)), rows, columns
        return _shares(x.take(places).sum(0, x.dtype, where=real), real), rows, columns

    return run


@kernel("FractionalMaxPoolGrad")
def fractional_max_pool_grad(*, overlapping: bool) -> Kernel:
    def run(x: Array, _: Array, gradients: Array, rows: Array, columns: Array) -> Array:
        require(x.ndim == 4 and x.size, "orig_input must have rank 4 and not be empty")
        require_shape(gradients, _pooled(x.shape, rows, columns), "out_backprop")
        places = _best_places(x, *_cells(x.shape, rows, columns, overlapping))
        return route_gradients(gradients, places, x.shape)

    return run


@kernel("FractionalAvgPoolGrad")
def fractional_avg_pool_grad(*, overlapping: bool) -> Kernel:
    def run(input_shape: Array, gradients: Array, rows: Array, columns: Array) -> Array:
        shape = vector(input_shape, "orig_input_tensor_shape")
        require(len(shape) == 4 and min(shape) > 0, "the input's shape must be 4 positive sizes")
        require_shape(gradients, _pooled(shape, rows, columns), "out_backprop")
        places, real = _cells(shape, rows, columns, overlapping)
        shares = np.where(real, gradients / real.sum(0), 0)
        return route_gradients(shares, places, shape).astype(gradients.dtype)

    return run


def _pooled(shape: Sequence[int], rows: Array, columns: Array) -> tuple[int, ...]:
    return shape[0], rows.size - 1, columns.size - 1, shape[3]
