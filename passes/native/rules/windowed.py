"""Rules for convolution and pooling: reductions over a view of sliding windows."""

import itertools
import math

import numpy as np

from tfir.dialects.prim.layout import dense, strided
from tfir.passes.native.builder import Operand, Tensor, unless
from tfir.passes.native.rules import winograd
from tfir.passes.native.rules.movement import padded
from tfir.passes.native.rules.table import Site, rule
from tfir.runtime.kernels import pooling, windows
from tfir.runtime.kernels.convolution import Convolution
from tfir.runtime.kernels.windows import Window

_ALL = slice(None)


def _channels_last(x: Tensor, data_format: str) -> Tensor:
    return x.move_axis(1, -1) if windows.channels_first(data_format) else x


def _restored(x: Tensor, data_format: str) -> Tensor:
    return x.move_axis(-1, 1) if windows.channels_first(data_format) else x


def sliding(x: Tensor, window: Window, fill: float) -> Tensor:
    """[batch, *sizes, channels] as [batch, *window.output, channels, *window.kernel]."""
    x = padded(x, [(0, 0), *zip(window.before, window.after, strict=True), (0, 0)], fill)
    batch, *steps, channel = dense(x.shape).strides
    outputs = (step * stride for step, stride in zip(steps, window.strides, strict=True))
    taps = (step * dilation for step, dilation in zip(steps, window.dilations, strict=True))
    shape = (x.shape[0], *window.output, x.shape[-1], *window.kernel)
    return x.view(strided(shape, (batch, *outputs, channel, *taps)))


def convolve(x: Tensor, filters: Tensor, window: Window) -> Tensor:
    """`filters` is [*kernel, channels of a group, outputs of all groups]."""
    if tile := winograd.tile_size(x, filters, window):
        return winograd.convolve(x, filters, window, tile)
    *_, depth, outputs = filters.shape
    groups, outer = x.shape[-1] // depth, (x.shape[0], *window.output)
    # Both become [batch, *output, group, output in the group, *kernel, channel in the group].
    space = (*outer, groups, outputs // groups, *window.kernel, depth)
    patches = sliding(x, window, 0).reshape((*outer, groups, 1, depth, *window.kernel))
    patches = patches.move_axis(len(outer) + 2, -1).broadcast(space)
    weights = filters.move_axis(-1, 0).reshape(space[len(outer) :]).broadcast(space)
    return x.builder.reduce("sum", len(outer) + 2, patches, weights).reshape((*outer, outputs))


@rule("Conv", "Conv2D", "Conv3D", "DepthwiseConv2dNative")
def convolution(site: Site, x: Tensor, filters: Tensor) -> Tensor:
    spec = Convolution.of(site.op, site.node.attrs)
    unless(x.rank == filters.rank == len(spec.strides) + 2, "the ranks do not match")
    x = _channels_last(x, spec.data_format)
    window = spec.window(x.shape, filters.shape)
    return _restored(
        convolve(x, filters.reshape(spec.grouped(filters.shape)), window), spec.data_format
    )


@rule("Conv2DBackpropInput", "Conv3DBackpropInputV2")
def transposed_convolution(site: Site, sizes: Tensor, filters: Tensor, x: Tensor) -> Tensor:
    """Outputs that lie a stride apart meet the same taps, so each such phase is a convolution."""
    spec = Convolution.of(site.op, site.node.attrs)
    x, shape = _channels_last(x, spec.data_format), site.shape
    shape = (
        shape[0],
        *windows.spatial(shape, spec.data_format),
        windows.channel(shape, spec.data_format),
    )
    window = spec.window(shape, filters.shape)
    unless(
        max(window.dilations) == 1 and shape[-1] == filters.shape[-2], "it is dilated or grouped"
    )
    pieces = []
    for phase in itertools.product(*map(range, window.strides)):
        place = dense(shape).index(
            [_ALL, *(slice(p, None, s) for p, s in zip(phase, window.strides, strict=True))]
        )
        pieces.append(
            (_phase(x, filters, window, phase, place.shape[1:-1]) if place.size else 0, place)
        )
    return _restored(site.builder.assemble(shape, pieces, x.dtype), spec.data_format)


def _phase(
    x: Tensor, filters: Tensor, window: Window, phase: tuple[int, ...], output: tuple[int, ...]
) -> Operand:
    taps, crop, before, after = [], [], [], []
    for axis, stride in enumerate(window.strides):
        shift, first = divmod(phase[axis] + window.before[axis], stride)
        used = range(first, window.kernel[axis], stride)
        # Output n of the phase reads the inputs from n + start up, against the taps in reverse.
        start, stop, size = shift - len(used) + 1, shift + output[axis], x.shape[1 + axis]
        if not used or start >= size:
            return 0
        taps.append(slice(used[-1], None, -stride))
        crop.append(slice(max(start, 0), stop))
        before.append(max(-start, 0))
        after.append(max(stop - size, 0))
    flipped, ones = filters[taps].move_axis(-1, -2), (1,) * len(phase)
    return convolve(
        x[_ALL, *crop],
        flipped,
        Window(flipped.shape[:-2], ones, ones, (*before,), (*after,), output),
    )


@rule("MaxPool", "MaxPoolV2", "MaxPool3D", "AvgPool", "AvgPool3D")
def pool(site: Site, x: Tensor, *given: Tensor) -> Tensor:
    spec = pooling.Pooling.of(site.op, site.node.attrs, *(each.static for each in given))
    unless(spec.depth == 1 and x.rank == len(spec.kernel) + 2, "it pools across channels")
    x = _channels_last(x, spec.data_format)
    window = spec.window(x.shape[1:-1])
    if site.op.startswith("Max"):
        start = pooling.start_of_maximum(site.dtype.numpy, x.rank)
        found = site.builder.reduce("greatest_number", x.rank, sliding(x, window, start))
        result = site.builder.select(found > start, found, start)
    else:
        counts = np.zeros((*window.output, 1), x.dtype.numpy)  # padding does not count
        for tap in windows.taps(window, x.shape[1:-1]) if any(window.before + window.after) else ():
            counts[tap.outputs] += 1
        divisor = site.builder.constant(counts) if counts.any() else math.prod(window.kernel)
        result = site.builder.reduce("sum", x.rank, sliding(x, window, 0)) / divisor
    return _restored(result, spec.data_format)


@rule("LRN")
def local_response_norm(site: Site, x: Tensor) -> Tensor:
    radius = min(site["depth_radius"], x.shape[-1] - 1)
    squares = padded(x * x, [*[(0, 0)] * (x.rank - 1), (radius, radius)], 0)
    neighbours = strided((*x.shape, 2 * radius + 1), (*dense(squares.shape).strides, 1))
    norm = site.builder.reduce("sum", x.rank, squares.view(neighbours))
    alpha, beta, bias = (float(site[name]) for name in ("alpha", "beta", "bias"))
    return x * (norm * alpha + bias).apply("pow", -beta)
