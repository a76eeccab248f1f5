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
from tfir.passes.native.rules.reduction import check_finite
from tfir.runtime.kernels.windows import Window

# Besides infinity. Points near 1 keep the error at a few times that of a direct sum.
_POINTS = {
    4: (0, 1, -1),
    6: (0, 0.625, -0.625, 1.5, -1.5),
    8: (0, 1, -1, 0.5, -0.5, 2, -2),
}
_MOST_POINTS = {1: 8, 2: 6}  # by the number of axes, since their errors multiply
_TAPS = range(3, 6)  # with more, the transforms take all that the products save
_LARGEST_WEIGHT = 1e9

# In multiply-adds of one element: a transform's output, and a weight that comes from memory.
_TRANSFORM_COST = 12
_WEIGHT_COST = 28
_GAIN_NEEDED = 1.25


def tile_size(x: Tensor, filters: Tensor, window: Window) -> int | None:
    """The outputs along each side of the best tile, or None if a direct convolution is better.

    The filter must be square, or a single row or column.
    """
    weights, (*taps, depth, outputs) = filters.known, filters.shape
    is_plain = max(window.strides + window.dilations) == 1 and depth == x.shape[-1]
    if weights is None or x.dtype is not DType.float32 or not is_plain or len(taps) != 2:
        return None
    r, axes = max(taps), 2 - taps.count(1)
    if r not in _TAPS or min(taps) not in (1, r):
        return None

    def cost(m: int) -> float:
        n = m + r - 1
        sides = zip(window.output, taps, strict=True)
        tiles = x.shape[0] * math.prod(-(-size // m) if each > 1 else size for size, each in sides)
        passes = n + m if axes == 2 else 1
        transformed = passes * (n * max(depth, 16) + m * max(outputs, 16))
        products = math.pow(n, axes) * depth * outputs * max(tiles, _WEIGHT_COST)
        return products + (tiles * transformed * _TRANSFORM_COST if m > 1 else 0)

    best = min((n - r + 1 for n in _POINTS if r < n <= _MOST_POINTS[axes]), key=cost)
    is_worthwhile = cost(best) * _GAIN_NEEDED < cost(1)
    return best if is_worthwhile and np.abs(weights).max() < _LARGEST_WEIGHT else None


def _powers(n: int, count: int) -> Array:
    """Evaluates a polynomial with `count` coefficients at the `n` points."""
    return np.vstack([np.vander(_POINTS[n], count, increasing=True), np.eye(count)[-1]])


def convolve(x: Tensor, filters: Tensor, window: Window, m: int) -> Tensor:
    builder, (*taps, depth, outputs) = x.builder, filters.shape
    r, is_square = max(taps), min(taps) > 1
    n, sides = m + r - 1, zip(window.output, taps, strict=True)
    covered = [size + (-size % m if each > 1 else 0) for size, each in sides]
    spans = zip(window.before, covered, taps, x.shape[1:3], strict=True)
    margins = [
        (before, max(end + each - 1 - before - size, 0)) for before, end, each, size in spans
    ]
    x = padded(x, [(0, 0), *margins, (0, 0)], 0)
    check_finite(x)  # the transforms would spread an infinity or a NaN over its whole tile

    to_points = builder.constant(np.linalg.inv(_powers(n, n)).T, x.dtype)
    from_points = builder.constant(_powers(n, m).T, x.dtype)
    spread = np.kron(_powers(n, r), _powers(n, r) if is_square else 1)
    weights = builder.constant(spread @ filters.static.reshape(math.prod(taps), -1), x.dtype)

    # b: batch; r, c: tile; y, x: within a tile; i, j: point; w: column; d, o: channels in and out
    batch, (rows, columns) = x.shape[0], (size // m for size in covered)
    if taps[0] == 1:  # each row is an image of one column
        x, rows = x.reshape((batch * x.shape[1], x.shape[2], 1, depth)), columns
    x = contract(to_points, "iy", _tiled(x, 1, rows, m, n), "brywd", "briwd")
    if is_square:
        x = contract(to_points, "jx", _tiled(x, 3, columns, m, n), "bricxd", "brcijd")
        x = contract(x, "brcijd", weights.reshape((n, n, depth, outputs)), "ijdo", "brcijo")
        x = contract(from_points, "yi", x, "brcijo", "brycjo")
        x = contract(from_points, "xj", x, "brycjo", "brycxo")
    else:
        x = contract(x, "briwd", weights.reshape((n, depth, outputs)), "ido", "brwio")
        x = contract(from_points, "yi", x, "brwio", "brywo")
    return x.reshape((batch, *covered, outputs))[slice(None), *map(slice, window.output)]


def _tiled(x: Tensor, axis: int, tiles: int, step: int, size: int) -> Tensor:
    """`axis` as overlapping tiles."""
    shape, strides = list(x.shape), list(dense(x.shape).strides)
    shape[axis : axis + 1] = tiles, size
    strides[axis : axis + 1] = step * strides[axis], strides[axis]
    return x.view(strided(shape, strides))
