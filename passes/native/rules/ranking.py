"""The rule for TopK. Nothing is sorted: a value's place is the number of values that beat it."""

import math

import numpy as np

from tfir.dialects.proto.dtypes import DType
from tfir.passes.native.builder import Tensor, unless
from tfir.passes.native.rules.movement import padded
from tfir.passes.native.rules.reduction import fold
from tfir.passes.native.rules.table import Site, rule

_MOST_WANTED = 64  # counting takes quadratic time, so a sort soon does better
_SHORT = 64  # a row up to this long, or up to four times k, is counted whole


@rule("TopK", "TopKV2")
def top_k(site: Site, x: Tensor, *given: Tensor) -> list[Tensor]:
    k = int(given[0].static.item()) if given else site["k"]
    unless(0 < k <= _MOST_WANTED and x.size < 1 << 30, "NumPy does it faster")
    rows = x.reshape((x.size // max(x.shape[-1], 1), x.shape[-1]))
    positions = _best(rows, k)
    index_type = site.node.attrs.get("index_type", DType.int32)
    return [each.reshape(site.shape) for each in (_at(rows, positions), positions.cast(index_type))]


def _best(rows: Tensor, k: int) -> Tensor:
    """Where the `k` greatest values of each row are, the greatest first and ties in order.

    They lie in the `k` blocks with the greatest maxima, which leaves two much shorter searches.
    """
    count, length = rows.shape
    if length <= max(_SHORT, 4 * k):
        return _counted(rows, k)
    even = math.isqrt(length // k)
    # The wider the blocks, the better their maxima vectorize. Padding would take a copy.
    fitting = (n for n in range(min(2 * even, length // (2 * k)), even // 2, -1) if not length % n)
    width = max(next(fitting, even), 2)
    lowest = -math.inf if rows.dtype.is_floating else int(np.iinfo(rows.dtype.numpy).min)
    blocks = padded(rows, [(0, 0), (0, -length % width)], lowest)
    blocks = blocks.reshape((count, blocks.shape[1] // width, width))
    chosen = _best(fold("greatest", blocks, [2]).reshape(blocks.shape[:2]), k)
    chosen = _at(chosen, _counted(chosen.apply("negate"), k))  # in the order of the row
    within = _best(_at(blocks, chosen).reshape((count, k * width)), k)
    block = within / width
    return (_at(chosen, block) - block) * width + within


def _counted(rows: Tensor, k: int) -> Tensor:
    builder, (count, length) = rows.builder, rows.shape
    if rows.dtype.is_floating:
        builder.check(rows.apply("equal", rows))  # the kernel knows what becomes of NaN
    positions = builder.constant(np.arange(length), DType.int32)
    own, rival = rows.reshape((count, length, 1)), rows.reshape((count, 1, length))
    is_earlier = positions < positions.reshape((length, 1))
    beats = (rival > own) | ((rival >= own) & is_earlier)
    places = fold("sum", beats.cast(DType.int32), [2]).reshape((count, 1, length))
    wanted = builder.constant(np.arange(k).reshape(k, 1), DType.int32)
    found = builder.select(places.apply("equal", wanted), positions, 0)
    return fold("sum", found, [2]).reshape((count, k))


def _at(rows: Tensor, positions: Tensor) -> Tensor:
    """`rows[r, positions[r, j]]` for each `r` and `j`."""
    (count, length, *rest), k = rows.shape, positions.shape[1]
    table = rows.move_axis(1, 0)[slice(None), slice(None), None]
    where = positions.reshape((count, k, *[1] * len(rest)))
    return rows.builder.take(table.broadcast((length, count, k, *rest)), where)
