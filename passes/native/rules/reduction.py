"""Rules for reductions, and for the normalizations that are made of them."""

import math
from collections.abc import Collection

import numpy as np

from tfir.dialects.proto.dtypes import DType
from tfir.passes.native.builder import Tensor, unless
from tfir.passes.native.rules.elementwise import per_channel
from tfir.passes.native.rules.table import Site, rule
from tfir.runtime.kernels import windows
from tfir.runtime.kernels.arguments import normalize_axes, normalize_axis

_FUNCTIONS = {
    "Sum": "sum",
    "Prod": "product",
    "Max": "greatest",
    "Min": "least",
    "Any": "greatest",
    "All": "least",
}
_LONG = 256
_SIDE_BY_SIDE = 64  # consecutive elements go into about this many separate sums


def fold(function: str, x: Tensor, axes: Collection[int]) -> Tensor:
    """Reduce over `axes`, which stay as dimensions of size 1."""
    kept = [axis for axis in range(x.rank) if axis not in axes]
    shape = [1 if axis in axes else size for axis, size in enumerate(x.shape)]
    x, rank = x.transpose([*kept, *sorted(axes)]), len(kept)
    if (split := _in_parts(x, rank)) is not None:
        x = x.builder.reduce(function, rank + 1, split).move_axis(0, rank)
    return x.builder.reduce(function, rank, x).reshape(shape)


def _in_parts(x: Tensor, rank: int) -> Tensor | None:
    """A long reduction, with a new first dimension along which to keep partial results.

    They give every core a share, and keep the rounding error of a sum small.
    """
    length = math.prod(x.shape[rank:])
    long = _LONG * (_SIDE_BY_SIDE if x.layout.strides[-1:] == (1,) else 1)
    most = min(2 * length // long, math.isqrt(length)) if length >= long else 1
    for axis, size in list(enumerate(x.shape))[rank:]:
        if parts := next((n for n in range(most, max(most // 8, 1), -1) if not size % n), None):
            split = (*x.shape[:axis], parts, size // parts, *x.shape[axis + 1 :])
            return x.reshape(split).move_axis(axis, 0)
    return None


def check_finite(x: Tensor) -> None:
    """Leave to NumPy a call in which `x` has an infinity, a NaN or a number that is huge."""
    x.builder.check(fold("sum", x * x, range(x.rank)) < math.inf)


def mean(x: Tensor, axes: Collection[int]) -> Tensor:
    unless(x.dtype.is_floating, "the mean of integers has no native code")
    return fold("sum", x, axes) / math.prod(x.shape[axis] for axis in axes)


@rule(*_FUNCTIONS, "Mean")
def reduction(site: Site, x: Tensor, axes: Tensor) -> Tensor:
    found = normalize_axes(axes.static.ravel().tolist(), x.rank)
    result = mean(x, found) if site.op == "Mean" else fold(_FUNCTIONS[site.op], x, found)
    return result.reshape(site.shape)


@rule("L2Loss")
def l2_loss(site: Site, x: Tensor) -> Tensor:
    return fold("sum", x * x, range(x.rank)).reshape(()) / 2


@rule("ArgMax", "ArgMin")
def arg_extreme(site: Site, x: Tensor, dimension: Tensor) -> Tensor:
    axis = normalize_axis(dimension.static.item(), x.rank)
    best, size = fold("greatest" if site.op == "ArgMax" else "least", x, [axis]), x.shape[axis]
    unless(size < 1 << 31, "the axis is too long")
    if x.dtype.is_floating:
        site.builder.check(best.apply("equal", best))  # the kernel knows what becomes of NaN
    positions = site.builder.constant(
        np.arange(size).reshape(-1, *[1] * (x.rank - axis - 1)), DType.int32
    )
    first = fold("least", site.builder.select(x.apply("equal", best), positions, size), [axis])
    return first.cast(site.dtype).reshape(site.shape)


def _shifted(logits: Tensor) -> Tensor:
    return logits - fold("greatest", logits, [normalize_axis(-1, logits.rank)])


def log_softmax(logits: Tensor) -> Tensor:
    shifted = _shifted(logits)
    return shifted - fold("sum", shifted.apply("exp"), [logits.rank - 1]).apply("log")


@rule("Softmax", "LogSoftmax")
def softmax(site: Site, logits: Tensor) -> Tensor:
    if site.op == "LogSoftmax":
        return log_softmax(logits)
    weights = _shifted(logits).apply("exp")
    return weights * (1 / fold("sum", weights, [logits.rank - 1]))


@rule("FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3")
def batch_norm(site: Site, x: Tensor, scale: Tensor, offset: Tensor, *moments: Tensor) -> Tensor:
    scale, offset = per_channel(site, scale, x.rank), per_channel(site, offset, x.rank)
    if site["is_training"]:
        axes = {*range(x.rank)} - {windows.channel(range(x.rank), site["data_format"])}
        centered = x - mean(x, axes)
        variance = mean(centered * centered, axes)
    else:
        center, variance = (per_channel(site, moment, x.rank) for moment in moments)
        centered = x - center
    epsilon: float = site["epsilon"]
    return centered * (scale / (variance + epsilon).apply("sqrt")) + offset
