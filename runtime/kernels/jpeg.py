"""Decoding JPEG to TensorFlow's exact pixels.

Both TensorFlow and Pillow use libjpeg-turbo. TensorFlow's default is the fast inverse DCT with
smooth chroma upsampling, while Pillow pairs the fast one with blocky upsampling.
So chroma is decoded blocky, then smoothed and converted to RGB here, by libjpeg's integer rules.
"""

from typing import Any

import attrs
import numpy as np

from tfir.dialects.proto.errors import UnimplementedError
from tfir.dialects.proto.tensors import Array
from tfir.runtime.kernels.arguments import require


@attrs.frozen
class JpegOptions:
    ratio: int = 1
    fancy_upscaling: bool = True
    dct_method: str = ""

    def __attrs_post_init__(self) -> None:
        require(self.ratio in (1, 2, 4, 8), f"ratio must be 1, 2, 4 or 8, got {self.ratio}")
        require(
            self.dct_method in ("", "INTEGER_FAST", "INTEGER_ACCURATE"),
            f"{self.dct_method!r} is not a dct_method",
        )


def _stretches(image: Any, ratio: int) -> list[tuple[int, int]]:
    """How many rows and columns each sample of each component covers, once decoded."""
    sampling = [(rows, columns) for _, columns, rows, _ in image.layer]
    tallest, widest = map(max, zip(*sampling, strict=True))
    found = []
    for rows, columns in sampling:
        down, across, spare = tallest // rows, widest // columns, ratio
        # When it shrinks an image, libjpeg shrinks coarse components less.
        while spare > 1 and down % 2 == across % 2 == 0:
            down, across, spare = down // 2, across // 2, spare // 2
        found.append((down, across))
    return found


def _triangle(plane: Array, axis: int, biases: tuple[int, int], shift: int) -> Array:
    """Double an axis: each half of a sample is three parts itself and one part its neighbour."""
    shape = list(plane.shape)
    shape[axis] *= 2
    out = np.empty(shape, plane.dtype)
    lines, doubled = plane.swapaxes(0, axis), out.swapaxes(0, axis)
    padded, thrice = np.concatenate([lines[:1], lines, lines[-1:]]), 3 * lines
    doubled[0::2] = (thrice + padded[:-2] + biases[0]) >> shift
    doubled[1::2] = (thrice + padded[2:] + biases[1]) >> shift
    return out


def _smoothed(blocky: Array, stretch: tuple[int, int]) -> Array:
    plane = blocky[:: stretch[0], :: stretch[1]].astype(np.int16)
    if stretch == (2, 1):
        plane = _triangle(plane, 0, (1, 2), 2)
    elif stretch == (1, 2) and plane.shape[1] > 2:
        plane = _triangle(plane, 1, (1, 2), 2)
    elif stretch == (2, 2) and plane.shape[1] > 2:
        plane = _triangle(_triangle(plane, 0, (0, 0), 0), 1, (8, 7), 4)
    else:
        return blocky
    return plane[: blocky.shape[0], : blocky.shape[1]]


def _to_rgb(luma: Array, blue: Array, red: Array) -> Array:
    """JFIF's conversion, with 16 bits after the point."""
    base = (luma.astype(np.int32) << 16) + (1 << 15)
    blue, red = np.subtract(blue, 128, dtype=np.int32), np.subtract(red, 128, dtype=np.int32)
    out = np.empty((*luma.shape, 3), np.uint8)
    for index, term in enumerate((91881 * red, -22554 * blue - 46802 * red, 116130 * blue)):
        out[..., index] = ((base + term) >> 16).clip(0, 255)
    return out


def _from_inks(inks: Array, is_adobe: bool) -> Array:
    # Pillow has already inverted the inks, as is right for Adobe's files only.
    light = (255 - inks if is_adobe else inks).astype(np.uint16)
    return (light[..., :3] * light[..., 3:] // 255).astype(np.uint8)


def jpeg_pixels(image: Any, channels: int, options: JpegOptions) -> Array:
    """The [height, width, channels] pixels of a Pillow JPEG image that is not loaded yet."""
    require(channels in (0, 1, 3), f"a JPEG has 1 or 3 channels, not {channels}")
    channels = channels or min(image.layers, 3)
    require(image.layers != 4 or channels == 3, "a CMYK JPEG can only be decoded to 3 channels")
    ratio, fast = options.ratio, options.dct_method != "INTEGER_ACCURATE"
    stretches = _stretches(image, ratio)[: 1 if channels == 1 else None]
    coarse = ratio < 8 and any(stretch != (1, 1) for stretch in stretches)
    smooth_here = coarse and fast == options.fancy_upscaling
    is_ycc = image.layers == 3 and image.info.get("adobe_transform") != 0
    if smooth_here and not (fast and is_ycc):
        raise UnimplementedError("this JPEG's chroma cannot be upsampled in the way asked for")
    mode = "L" if channels == 1 else "YCbCr" if smooth_here else None
    # Pillow picks the ratio by dividing the image's size by the size asked for.
    image.draft(mode, (image.width / (ratio + 0.5), image.height / (ratio + 0.5)))
    image.decoderconfig = (ratio, fast)
    pixels = np.atleast_3d(np.asarray(image))
    if smooth_here:
        planes = list(map(_smoothed, pixels.transpose(2, 0, 1), stretches))
        return _to_rgb(*planes) if channels == 3 else planes[0][..., None].astype(np.uint8)
    if image.layers == 4:
        return _from_inks(pixels, "adobe" in image.info)
    return pixels if pixels.shape[2] == channels else pixels.repeat(channels, 2)
