"""Colour spaces and colour adjustments.

The arithmetic keeps TensorFlow's order, since images are often truncated to integers afterwards.
"""

from collections.abc import Sequence

import numpy as np

from tfir.dialects.proto.errors import FailedPreconditionError, InvalidArgumentError
from tfir.dialects.proto.tensors import Array
from tfir.runtime.kernels.arguments import require, scalar, widen
from tfir.runtime.kernels.registry import plain_kernel

_RANKS = np.array([(0, 1, 2), (1, 0, 2), (2, 0, 1), (2, 1, 0), (1, 2, 0), (0, 2, 1)])
"""In each sixth of the colour wheel, how red, green and blue rank from the largest."""


def _planes(images: Array, rank: int = 1) -> Array:
    """The three channels, each contiguous."""
    if images.ndim < rank or images.shape[-1] != 3:
        raise InvalidArgumentError(
            f"images must have rank {rank} or more and 3 channels, got shape {list(images.shape)}"
        )
    return np.ascontiguousarray(widen(images).reshape(-1, 3).T)


def _interleave(planes: Sequence[Array], like: Array) -> Array:
    return np.stack(planes, -1).reshape(like.shape).astype(like.dtype, copy=False)


def _hsv(planes: Array) -> tuple[Array, Array, Array]:
    red, green, blue = planes
    value = planes.max(0)
    chroma = value - planes.min(0)
    rise = np.where(red == value, green - blue, np.where(green == value, blue - red, red - green))
    start = np.where(red == value, 0, np.where(green == value, 2 / 6, 4 / 6))
    hue = np.where(chroma > 0, 1 / (6 * chroma) * rise + start, 0).astype(planes.dtype)
    return hue + (hue < 0), np.where(value > 0, chroma / value, 0), value


def _arrange(sector: Array, high: Array, middle: Array, low: Array, like: Array) -> Array:
    """Pixels from their sorted channels and the sixth of the colour wheel that they are in."""
    ranked = np.stack([high, middle, low], -1)
    places = _RANKS.take(sector.astype(np.intp), 0, mode="clip")
    places += np.arange(0, ranked.size, 3)[:, None]
    return ranked.take(places).reshape(like.shape).astype(like.dtype, copy=False)


def _require_colors(images: Array) -> None:
    if images.ndim and images.shape[-1] != 3:
        raise FailedPreconditionError(f"images must have 3 channels, got {images.shape[-1]}")


@plain_kernel("RGBToHSV")
def rgb_to_hsv(images: Array) -> Array:
    _require_colors(images)
    return _interleave(_hsv(_planes(images)), images)


@plain_kernel("HSVToRGB")
def hsv_to_rgb(images: Array) -> Array:
    _require_colors(images)
    hue, saturation, value = _planes(images)
    ramps = abs(hue * 6 - 3) - 1, 2 - abs(hue * 6 - 2), 2 - abs(hue * 6 - 4)
    planes = [(1 - saturation + saturation * ramp.clip(0, 1)) * value for ramp in ramps]
    return _interleave(planes, images)


def _zigzag(sector: Array, fraction: Array) -> Array:
    """The middle channel rises through even sectors, and falls through odd ones."""
    return np.where(sector.astype(np.int8) & 1, 1 - fraction, fraction)


@plain_kernel("AdjustHue")
def adjust_hue(images: Array, delta: Array) -> Array:
    red, green, blue = planes = _planes(images, 3)
    high, low = planes.max(0), planes.min(0)
    middle = blue.clip(np.minimum(red, green), np.maximum(red, green))
    greener = np.where(blue < red, 1, 2 + (blue > green))
    redder = np.where(blue < green, 0, 5 - (blue > red))
    sector = np.where(red < green, greener, redder).astype(planes.dtype)
    hue = sector + _zigzag(sector, np.where(high > low, (middle - low) / (high - low), 0))
    hue += 6 * np.float32(scalar(delta, "delta"))
    hue -= 6 * np.floor(hue / 6)
    sector = np.floor(hue).clip(0, 5)
    return _arrange(sector, high, low + _zigzag(sector, hue - sector) * (high - low), low, images)


@plain_kernel("AdjustSaturation")
def adjust_saturation(images: Array, scale: Array) -> Array:
    hue, saturation, value = _hsv(_planes(images, 3))
    chroma = (saturation * scalar(scale, "scale")).clip(0, 1) * value
    low, phase = value - chroma, hue * 6 - 2 * np.floor(hue * 3)
    return _arrange(hue * 6, chroma + low, chroma * (1 - abs(phase - 1)) + low, low, images)


def _pixel_sums(pixels: Array) -> Array:
    """Sum axis 1 by folding it in half, which is accurate, quick, and TensorFlow's order."""
    while (count := pixels.shape[1]) > 1:
        folded = pixels[:, : count - count // 2].copy()
        folded[:, : count // 2] += pixels[:, count - count // 2 :]
        pixels = folded
    return pixels


@plain_kernel("AdjustContrastv2")
def adjust_contrast(images: Array, contrast_factor: Array) -> Array:
    require(images.ndim >= 3, f"images must have rank 3 or more, got shape {list(images.shape)}")
    factor, (height, width, channels) = scalar(contrast_factor, "the factor"), images.shape[-3:]
    if not images.size:
        return images
    batch = widen(images).reshape(-1, height, width, channels)
    means = _pixel_sums(batch.reshape(len(batch), -1, channels)) * (1 / (height * width))
    # A whole row of means keeps NumPy's inner loop long.
    means = means[:, None].repeat(width, 2)
    out: Array = (batch - means) * factor + means
    return out.reshape(images.shape).astype(images.dtype, copy=False)


@plain_kernel("AdjustContrast")
def adjust_contrast_within(images: Array, factor: Array, low: Array, high: Array) -> Array:
    out = adjust_contrast(images.astype(np.float32), factor)
    return out.clip(scalar(low, "min_value"), scalar(high, "max_value"))
