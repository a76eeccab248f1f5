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
from tfir.runtime.kernels.arguments import require, require_shape
from tfir.runtime.kernels.channels import row_blocks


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
        require(rows and columns, "the JPEG file has a sampling factor of 0")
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


def _smoothed(blocky: Array, stretch: tuple[int, int], columns: slice) -> Array:
    """The given columns of a component. Those beyond them have no influence."""
    part = blocky[:, columns]
    if stretch == (1, 1):
        return part
    plane = part[:: stretch[0], :: stretch[1]].astype(np.int16)
    wide_enough = blocky.shape[1] > 4 and plane.shape[1] > 1
    if stretch == (2, 1):
        plane = _triangle(plane, 0, (1, 2), 2)
    elif stretch == (1, 2) and wide_enough:
        plane = _triangle(plane, 1, (1, 2), 2)
    elif stretch == (2, 2) and wide_enough:
        plane = _triangle(_triangle(plane, 0, (0, 0), 0), 1, (8, 7), 4)
    else:
        return part
    return plane[: part.shape[0], : part.shape[1]]


def _to_rgb(luma: Array, blue: Array, red: Array) -> Array:
    """JFIF's conversion, with 16 bits after the point."""
    out = np.empty((*luma.shape, 3), np.uint8)
    for rows in row_blocks(luma):
        base = (luma[rows].astype(np.int32) << 16) + (1 << 15)
        cb, cr = (np.subtract(plane[rows], 128, dtype=np.int32) for plane in (blue, red))
        for index, term in enumerate((91881 * cr, -22554 * cb - 46802 * cr, 116130 * cb)):
            out[rows, :, index] = ((base + term) >> 16).clip(np.int32(0), np.int32(255))
    return out


def _from_inks(inks: Array, is_adobe: bool) -> Array:
    # Pillow has already inverted the inks, as is right for Adobe's files only.
    light = (255 - inks if is_adobe else inks).astype(np.uint16)
    return (light[..., :3] * light[..., 3:] // 255).astype(np.uint8)


def _region(size: tuple[int, int], crop_window: Array | None) -> tuple[slice, slice]:
    if crop_window is None:
        return slice(0, size[1]), slice(0, size[0])
    require_shape(crop_window, (4,), "crop_window")
    top, left, height, width = crop_window.tolist()
    require(
        0 <= top < top + height <= size[1] and 0 <= left < left + width <= size[0],
        f"crop_window {crop_window.tolist()} is not within {size[1]} by {size[0]} pixels",
    )
    return slice(top, top + height), slice(left, left + width)


def jpeg_pixels(
    image: Any, channels: int, options: JpegOptions, crop_window: Array | None
) -> Array:
    """The [height, width, channels] pixels of a Pillow JPEG image that is not loaded yet."""
    require(channels in (0, 1, 3), f"a JPEG has 1 or 3 channels, not {channels}")
    channels = channels or min(image.layers, 3)
    require(image.layers != 4 or channels == 3, "a CMYK JPEG can only be decoded to 3 channels")
    ratio, fast = options.ratio, options.dct_method != "INTEGER_ACCURATE"
    stretches = _stretches(image, ratio)[: 1 if channels == 1 else None]
    coarse = ratio < 8 and any(stretch != (1, 1) for stretch in stretches)
    pillow_suffices = not fast and crop_window is None if options.fancy_upscaling else fast
    smooth_here = coarse and not pillow_suffices
    is_ycc = image.layers == 3 and image.info.get("adobe_transform") != 0
    if smooth_here and not (fast and is_ycc):
        raise UnimplementedError("this JPEG's chroma cannot be upsampled in the way asked for")
    mode = "L" if channels == 1 else "YCbCr" if smooth_here else None
    # Pillow picks the ratio by dividing the image's size by the size asked for.
    image.draft(mode, (image.width / (ratio + 0.5), image.height / (ratio + 0.5)))
    image.decoderconfig = (ratio, fast)
    rows, columns = _region(image.size, crop_window)
    pixels = np.atleast_3d(np.asarray(image))
    if smooth_here:
        # libjpeg starts a crop at a whole block, and ends it where it is asked to.
        margin = columns.start % (8 // ratio * max(layer[1] for layer in image.layer))
        decoded = slice(columns.start - margin, columns.stop)
        planes = [
            _smoothed(plane, stretch, decoded)[rows, margin:]
            for plane, stretch in zip(pixels.transpose(2, 0, 1), stretches, strict=True)
        ]
        return _to_rgb(*planes) if channels == 3 else planes[0][..., None].astype(np.uint8)
    pixels = pixels[rows, columns]
    if image.layers == 4:
        return _from_inks(pixels, "adobe" in image.info)
    return pixels if pixels.shape[2] == channels else pixels.repeat(channels, 2)
