"""Decoding JPEG, PNG, GIF and BMP files. The pixels are TensorFlow's exactly, or it is an error."""

import importlib
import io
import struct
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np

from tfir.dialects.proto.dtypes import DType
from tfir.dialects.proto.errors import InvalidArgumentError, UnimplementedError
from tfir.dialects.proto.tensors import Array
from tfir.runtime.kernels.arguments import require, scalar
from tfir.runtime.kernels.jpeg import JpegOptions, jpeg_pixels
from tfir.runtime.kernels.registry import Kernel, kernel

MAX_PIXELS = 1 << 27
"""The most pixels that a file may decode to, over all its frames."""

_PNG_END = b"IEND\xaeB`\x82"
_SIGNATURES = {b"\xff\xd8\xff": "Jpeg", b"\x89PNG\r\n\x1a\n": "Png", b"GIF8": "Gif", b"BM": "Bmp"}


def _format(contents: bytes) -> str:
    for signature, name in _SIGNATURES.items():
        if contents.startswith(signature):
            return name
    if contents[8:12] == b"WEBP" or contents.startswith((b"\xff\x0a", b"\0\0\0\x0cJXL ")):
        raise UnimplementedError("WebP and JPEG XL files are not supported")
    raise InvalidArgumentError("the contents are not a JPEG, PNG, GIF or BMP file")


def _require_small(pixels: int) -> None:
    require(pixels <= MAX_PIXELS, f"the image has more than the limit of {MAX_PIXELS} pixels")


@contextmanager
def _opened(contents: bytes, name: str) -> Iterator[Any]:
    """The file in Pillow's reader for this one format, so that no other reader ever sees it."""
    from PIL.Image import DecompressionBombError

    reader = getattr(importlib.import_module(f"PIL.{name}ImagePlugin"), f"{name}ImageFile")
    try:
        with reader(io.BytesIO(contents)) as image:
            _require_small(image.width * image.height)
            yield image
    except (OSError, SyntaxError, EOFError, struct.error, DecompressionBombError) as error:
        raise InvalidArgumentError(f"the {name.upper()} file is invalid: {error}") from None


def _with_channels(pixels: Array, channels: int, luma: Any) -> Array:
    """Gray or RGB pixels, with or without alpha, as 1, 3 or 4 channels."""
    colors = pixels[..., : 1 if pixels.shape[-1] < 3 else 3]
    if channels == 1:
        return colors if colors.shape[-1] == 1 else luma(colors)[..., None].astype(pixels.dtype)
    out = np.full((*pixels.shape[:-1], channels), np.iinfo(pixels.dtype).max, pixels.dtype)
    out[..., :3] = colors
    if channels == 4 and pixels.shape[-1] % 2 == 0:
        out[..., 3] = pixels[..., -1]
    return out


def _png(contents: bytes, channels: int, deep: bool) -> Array:
    with _opened(contents, "Png") as image:
        bits, color_type = contents[24:26]
        keyed = "transparency" in image.info
        stored = {0: 1, 2: 3, 3: 3 + keyed, 4: 2, 6: 4}[color_type]
        channels = channels or stored
        require(_PNG_END in contents, "the PNG file is cut short")
        to_gray = channels == 1 and stored >= 3
        if to_gray and image.info.keys() & {"gamma", "srgb", "chromaticity", "icc_profile"}:
            raise UnimplementedError("a PNG with a colour profile cannot be turned gray")
        by_key = keyed and channels == 4 and color_type != 3
        # Below 8 bits, TensorFlow fills in an alpha that is almost transparent.
        odd_alpha = bits != 8 if by_key else bits < 8 and channels == 4 and not keyed
        if odd_alpha or (bits == 16 and color_type and (deep or to_gray)):
            raise UnimplementedError(f"this conversion of a {bits}-bit PNG is not supported")
        if bits == 16 and not color_type:
            pixels = np.asarray(image)[..., None]
            pixels = pixels.astype(np.uint16) if deep else (pixels >> 8).astype(np.uint8)
        else:
            mode = (
                "RGBA"
                if (keyed and stored != 1) or by_key
                else ("L", "LA", "RGB", "RGBA")[stored - 1]
            )
            pixels = np.atleast_3d(np.asarray(image.convert(mode)))
    if pixels.shape[-1] != channels:
        # libpng's weights for 0.299, 0.587 and 0.114, out of 2**15.
        pixels = _with_channels(pixels, channels, lambda rgb: rgb @ [9797, 19234, 3737] >> 15)
    return pixels * np.uint16(257) if deep and bits < 16 else pixels


def _gif(contents: bytes, channels: int, first_only: bool) -> Array:
    require(channels in (0, 3), f"a GIF has 3 channels, not {channels}")
    frames = []
    with _opened(contents, "Gif") as image:
        size, count = image.size, 1 if first_only else image.n_frames
        _require_small(count * image.width * image.height)
        for index in range(count):
            image.seek(index)
            partial = image.dispose_extent != (0, 0, *size)
            # TensorFlow draws each frame over the last, whatever the file says to do with that.
            if image.size != size or (partial and not index):
                raise UnimplementedError("a GIF's frames must match the size of its canvas")
            if index + 1 < count and image.disposal_method > 1:
                raise UnimplementedError("a GIF that clears or restores frames is not supported")
            pixels = np.asarray(image.convert("RGBA"))
            frames.append(pixels[..., :3] * (pixels[..., 3:] > 0))
    return np.stack(frames)


def _bmp(contents: bytes, channels: int) -> Array:
    """TensorFlow reads the rows as they lie, without regard to palettes or masks."""
    require(len(contents) >= 32, "the BMP file is cut short")
    start, _, width, height, _, bits = struct.unpack_from("<iiiihh", contents, 10)
    stored, row = bits // 8, (bits // 8 * width + 3) // 4 * 4
    require(stored in (1, 3, 4), f"a BMP must have 8, 24 or 32 bits to a pixel, got {bits}")
    require(width > 0 and height and start >= 0, "the BMP file's header is invalid")
    require(0 <= len(contents) - start - row * abs(height) <= 2, "the BMP file has a wrong size")
    require(channels != 1, "channels must be 0, 3 or 4 for a BMP")
    shape, strides = (abs(height), width, stored), (row, stored, 1)
    pixels: Array = np.ndarray(shape, np.uint8, contents, start, strides)
    pixels = pixels[:: -1 if height > 0 else 1, :, [2, 1, 0, 3][:stored] if stored > 1 else [0]]
    return _with_channels(pixels, channels or stored, None)


def _as_type(pixels: Array, dtype: DType) -> Array:
    if dtype is DType.float32:
        return pixels * np.float32(1 / np.iinfo(pixels.dtype).max)
    return pixels if pixels.dtype == dtype.numpy else pixels * np.uint16(256)


@kernel("DecodeImage", "DecodeJpeg", "DecodeAndCropJpeg", "DecodePng", "DecodeGif", "DecodeBmp")
def decode_image(
    *,
    op: str,
    attrs: Mapping[str, Any],
    channels: int = 0,
    dtype: DType = DType.uint8,
    expand_animations: bool = True,
    try_recover_truncated: bool = False,
) -> Kernel:
    """Each op goes by the contents, not by its name. Only BMP is kept apart."""
    require(channels in (0, 1, 3, 4), f"channels must be 0, 1, 3 or 4, got {channels}")
    channels = 3 if op == "DecodeGif" else channels
    names = ("ratio", "fancy_upscaling", "dct_method")
    options = JpegOptions(**{name: attrs[name] for name in names if name in attrs})

    def jpeg(contents: bytes, crop_window: Array | None) -> Array:
        with _opened(contents, "Jpeg") as image:
            try:
                return jpeg_pixels(image, channels, options, crop_window)
            except OSError:
                if try_recover_truncated:
                    raise UnimplementedError("a truncated JPEG cannot be recovered") from None
                raise

    def run(file: Array, crop_window: Array | None = None) -> Array:
        contents = scalar(file, "contents")
        name = _format(contents)
        require(
            (op == "DecodeImage" or (op == "DecodeBmp") == (name == "Bmp"))
            and (crop_window is None or name == "Jpeg"),
            f"{op} cannot decode a {name.upper()} file",
        )
        if name == "Gif":
            frames = _as_type(_gif(contents, channels, not expand_animations), dtype)
            if op in ("DecodeGif", "DecodeImage") and expand_animations:
                return frames
            require(len(frames) == 1, f"{op} cannot decode a GIF of {len(frames)} frames")
            return frames[0, ...]
        if name == "Png":
            pixels = _png(contents, channels, deep=dtype is not DType.uint8)
        else:
            pixels = jpeg(contents, crop_window) if name == "Jpeg" else _bmp(contents, channels)
        pixels = _as_type(pixels, dtype)
        return pixels[None] if op == "DecodeGif" else pixels

    return run


@kernel("ExtractJpegShape")
def extract_jpeg_shape(*, output_type: DType) -> Kernel:
    def run(file: Array) -> Array:
        with _opened(scalar(file, "contents"), "Jpeg") as image:
            return np.array([image.height, image.width, image.layers], output_type.numpy)

    return run
