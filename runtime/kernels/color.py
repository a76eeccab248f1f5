"""Colour spaces and colour adjustments."""

from collections.abc import Sequence

import numpy as np

from tfir.dialects.proto.errors import InvalidArgumentError
from tfir.dialects.proto.tensors import Array
from tfir.runtime.kernels.arguments import require, scalar, widen
from tfir.runtime.kernels.registry import plain_kernel


def _planes(images: Array, rank: int = 1) -> Array:
    """The three channels, each contiguous."""
    if images.ndim < rank or images.shape[-1] != 3:
        raise InvalidArgumentError(
            f"images must have rank {rank} or more and 3 channels, got shape {list(images.shape)}"
        )
    return np.ascontiguousarray(widen(images).reshape(-1, 3).T)


def _interleave(planes: Sequence[Array], like: Array) -> Array:
    return np.stack(planes, -1).reshape(like.shape).astype(like.dtype, copy=False)


def _hue_and_range(planes: Array) -> tuple[Array, Array, Array]:
    """The hue in sixths of a turn, the largest channel, and how far below it the smallest is."""
    red, green, blue = planes
    value = planes.max(0)
    chroma = value - planes.min(0)
    others = np.where(green == value, (blue - red) / chroma + 2, (red - green) / chroma + 4)
    hue = np.where(chroma > 0, np.where(red == value, (green - blue) / chroma, others), 0)
    return np.where(hue < 0, hue + 6, hue), value, chroma


def _saturation(value: Array, chroma: Array) -> Array:
    return np.where(value > 0, chroma / value, 0)


def _rgb(hue: Array, value: Array, chroma: Array) -> list[Array]:
    shortfalls = 2 - abs(hue - 3), abs(hue - 2) - 1, abs(hue - 4) - 1
    return [value - chroma * shortfall.clip(0, 1) for shortfall in shortfalls]


@plain_kernel("RGBToHSV")
def rgb_to_hsv(images: Array) -> Array:
    hue, value, chroma = _hue_and_range(_planes(images))
    return _interleave([hue / 6, _saturation(value, chroma), value], images)


@plain_kernel("HSVToRGB")
def hsv_to_rgb(images: Array) -> Array:
    hue, saturation, value = _planes(images)
    return _interleave(_rgb(hue * 6, value, saturation * value), images)


@plain_kernel("AdjustHue")
def adjust_hue(images: Array, delta: Array) -> Array:
    hue, value, chroma = _hue_and_range(_planes(images, 3))
    hue += 6 * scalar(delta, "delta")
    return _interleave(_rgb(hue - 6 * np.floor(hue / 6), value, chroma), images)


@plain_kernel("AdjustSaturation")
def adjust_saturation(images: Array, scale: Array) -> Array:
    hue, value, chroma = _hue_and_range(_planes(images, 3))
    saturation = (_saturation(value, chroma) * scalar(scale, "scale")).clip(0, 1)
    return _interleave(_rgb(hue, value, saturation * value), images)


@plain_kernel("AdjustContrastv2")
def adjust_contrast(images: Array, contrast_factor: Array) -> Array:
    require(images.ndim >= 3, f"images must have rank 3 or more, got shape {list(images.shape)}")
    factor, wide = scalar(contrast_factor, "contrast_factor"), widen(images)
    if not images.size:
        return images
    sums = wide.sum(-3, np.float64, keepdims=True).sum(-2, keepdims=True)
    # A whole row of means keeps NumPy's inner loop long.
    means = (sums / (images.shape[-3] * images.shape[-2])).astype(np.float32)
    means = means.repeat(images.shape[-2], -2)
    out: Array = (wide - means) * factor + means
    return out.astype(images.dtype, copy=False)


@plain_kernel("AdjustContrast")
def adjust_contrast_within(images: Array, factor: Array, low: Array, high: Array) -> Array:
    out = adjust_contrast(images.astype(np.float32), factor)
    return out.clip(scalar(low, "min_value"), scalar(high, "max_value"))
