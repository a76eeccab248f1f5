"""Patch extraction and grayscale dilation."""

import math
from collections.abc import Sequence

import numpy as np

from tfir.dialects.proto.errors import OutOfRangeError
from tfir.dialects.proto.tensors import Array
from tfir.runtime.kernels import windows
from tfir.runtime.kernels.arguments import require, require_rank, require_shape, widen
from tfir.runtime.kernels.channels import ALL, patches
from tfir.runtime.kernels.numeric import finite_range
from tfir.runtime.kernels.pooling_gradients import route_gradients
from tfir.runtime.kernels.registry import Kernel, kernel
from tfir.runtime.kernels.windows import Window


@kernel("ExtractImagePatches", "ExtractVolumePatches")
def extract_patches(
    *,
    op: str,
    ksizes: Sequence[int],
    strides: Sequence[int],
    padding: str,
    rates: Sequence[int] = (1, 1, 1, 1, 1),
) -> Kernel:
    rank = 2 if op == "ExtractImagePatches" else 3
    geometry = []
    for name, values in (("ksizes", ksizes), ("strides", strides), ("rates", rates)):
        if min(values[1:-1], default=1) < 1:
            raise OutOfRangeError(f"{name} must be positive, got {list(values)}")
        geometry.append(windows.spatial_attribute(name, values, rank, "NHWC"))
    size, steps, dilations = geometry

    def run(x: Array) -> Array:
        require_rank(x, rank + 2, "the input")
        window = windows.window(x.shape[1:-1], size, steps, dilations, padding)
        return patches(x, window).reshape(len(x), *window.output, math.prod(size) * x.shape[-1])

    return run


def _dilate(x: Array, filters: Array, window: Window) -> Array:
    out = np.full((len(x), *window.output, x.shape[-1]), finite_range(x.dtype)[0], x.dtype)
    for tap in windows.taps(window, x.shape[1:-1]) if x.size else ():
        target = out[ALL, *tap.outputs]
        np.fmax(target, x[ALL, *tap.inputs] + filters[tap.offset], out=target)
    return out


def _winners(x: Array, filters: Array, window: Window) -> tuple[Array, Array]:
    """The flat positions, in the input and in the filter, of the first best sum of each window."""
    best = np.full((len(x), *window.output, x.shape[-1]), finite_range(x.dtype)[0], x.dtype)
    input_places = np.arange(x.size).reshape(x.shape)
    weight_places = np.arange(filters.size).reshape(filters.shape)
    # A window in which nothing wins counts as won by its first corner.
    rows, columns = (
        (np.arange(count) * stride - before).clip(0)
        for count, stride, before in zip(window.output, window.strides, window.before, strict=True)
    )
    inputs = input_places[:, rows[:, None], columns]
    weights = np.broadcast_to(np.arange(x.shape[-1]), best.shape).copy()
    for tap in windows.taps(window, x.shape[1:-1]) if x.size else ():
        target, sums = (ALL, *tap.outputs), x[ALL, *tap.inputs] + filters[tap.offset]
        better = sums > best[target]
        np.copyto(best[target], sums, where=better)
        np.copyto(inputs[target], input_places[ALL, *tap.inputs], where=better)
        np.copyto(weights[target], weight_places[tap.offset], where=better)
    return inputs, weights


@kernel("Dilation2D", "Dilation2DBackpropInput", "Dilation2DBackpropFilter")
def dilation(*, op: str, strides: Sequence[int], rates: Sequence[int], padding: str) -> Kernel:
    steps = windows.spatial_attribute("strides", strides, 2, "NHWC")
    dilations = windows.spatial_attribute("rates", rates, 2, "NHWC")

    def run(x: Array, filters: Array, out_backprop: Array | None = None) -> Array:
        require_rank(x, 4, "the input")
        require_rank(filters, 3, "the filter")
        require(x.shape[3] == filters.shape[2], "the input and the filter must have one depth")
        window = windows.window(x.shape[1:3], filters.shape[:2], steps, dilations, padding)
        if out_backprop is None:
            return _dilate(x, filters, window)
        inputs, weights = _winners(x, filters, window)
        require_shape(out_backprop, inputs.shape, "out_backprop")
        places, like = (inputs, x) if op.endswith("Input") else (weights, filters)
        return route_gradients(widen(out_backprop), places, like.shape).astype(x.dtype, copy=False)

    return run
