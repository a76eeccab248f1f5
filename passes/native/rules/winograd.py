"""Winograd's convolution: fewer multiplications for small filters, at a cost in transforms.

A tile of `m` outputs of a filter of `r` taps is a product of polynomials, which is found from its
values at `m + r - 1` points. Each transform is a product with a small matrix, along one axis.
"""

import math

import numpy as np

from tfir.dialects.prim.layout import dense, strided
from tfir.dialects.proto.dtypes import DType
from tfir.dialects.proto.tensors import Array
from tfir.passes.native.builder import Tensor
from tfir.passes.native.rules.contraction import contract
from tfir.passes.native.rules.movement import padded
from tfir.passes.native.rules.reduction import fold
from tfir.runtime.kernels.windows import Window

# Besides infinity. Points near 1 keep the error at a few times that of a direct sum.
_POINTS = {4: (0, 1, -1), 6: (0, 0.625, -0.625, 1.5, -1.5)}
_LARGEST_WEIGHT = 1e9

# In multiply-adds of one element: a transform's output, and a weight that comes from memory.
_TRANSFORM_COST = 12
_WEIGHT_COST = 28
_GAIN_NEEDED = 1.25


def tile_size(x: Tensor, filters: Tensor, window: Window) -> int | None:
    """The outputs along each side of the best tile, or None if a direct convolution is better."""
    weights, (*taps, depth, outputs) = filters.known, filters.shape
    is_plain = max(window.strides + window.dilations) == 1 and depth == x.shape[-1]
    if (
        weights is None
        or x.dtype is not DType.float32
        or not is_plain
        or taps not in ([3, 3], [5, 5])
    ):
        return None

    def cost(m: int) -> float:
        n = m + taps[0] - 1
        tiles = x.shape[0] * math.prod(-(-size // m) for size in window.output)
        transformed = n * (n + m) * max(depth, 16) + m * (n + m) * max(outputs, 16)
        products = n * n * depth * outputs * max(tiles, _WEIGHT_COST)
        return products + (tiles * transformed * _TRANSFORM_COST if m > 1 else 0)

    best = min((n - taps[0] + 1 for n in _POINTS if n > taps[0]), key=cost)
    is_worthwhile = cost(best) * _GAIN_NEEDED < cost(1)
    return best if is_worthwhile and np.abs(weights).max() < _LARGEST_WEIGHT else None


def _powers(n: int, count: int) -> Array:
    """Evaluates a polynomial with `count` coefficients at the `n` points."""
    return np.vstack([np.vander(_POINTS[n], count, increasing=True), np.eye(count)[-1]])


def convolve(x: Tensor, filters: Tensor, window: Window, m: int) -> Tensor:
    builder, (taps, _, depth, outputs) = x.builder, filters.shape
    n, (rows, columns) = m + taps - 1, (-(-size // m) for size in window.output)
    pairs = zip(window.before, (rows, columns), x.shape[1:3], strict=True)
    sides = [
        (before, max(tiles * m + taps - 1 - before - size, 0)) for before, tiles, size in pairs
    ]
    x = padded(x, [(0, 0), *sides, (0, 0)], 0)
    # The transforms would spread an infinity or a NaN over its whole tile.
    builder.check(fold("sum", x * x, range(x.rank)) < math.inf)

    to_points = builder.constant(np.linalg.inv(_powers(n, n)).T, x.dtype)
    from_points = builder.constant(_powers(n, m).T, x.dtype)
    spread = np.kron(_powers(n, taps), _powers(n, taps)) @ filters.static.reshape(taps * taps, -1)
    weights = builder.constant(spread.reshape(n, n, depth, outputs), x.dtype)

    # b: batch; r, c: tile; y, x: within a tile; i, j: point; w: column; d, o: channels in and out
    x = contract(to_points, "iy", _tiled(x, 1, rows, m, n), "brywd", "briwd")
    x = contract(to_points, "jx", _tiled(x, 3, columns, m, n), "bricxd", "brcijd")
    x = contract(x, "brcijd", weights, "ijdo", "brcijo")
    x = contract(from_points, "yi", x, "brcijo", "brycjo")
    x = contract(from_points, "xj", x, "brycjo", "brycxo")
    whole = x.reshape((x.shape[0], rows * m, columns * m, outputs))
    return whole[slice(None), *map(slice, window.output)]


def _tiled(x: Tensor, axis: int, tiles: int, step: int, size: int) -> Tensor:
    """`axis` as overlapping tiles."""
    shape, strides = list(x.shape), list(dense(x.shape).strides)
    shape[axis : axis + 1] = tiles, size
    strides[axis : axis + 1] = step * strides[axis], strides[axis]
    return x.view(strided(shape, strides))
