"""Encoding images as JPEG and PNG files, with the choices that TensorFlow's encoders make."""

import io
import struct
import zlib
from typing import Any

import numpy as np

from tfir.dialects.proto.errors import UnimplementedError
from tfir.dialects.proto.tensors import Array, string_array
from tfir.runtime.kernels.arguments import require, require_rank, scalar
from tfir.runtime.kernels.registry import Kernel, kernel, plain_kernel

_JPEG_SIDE_LIMIT = 65500
_PNG_COLOR_TYPES = {1: 0, 2: 4, 3: 2, 4: 6}
_PNG_CHUNK_BYTES = 8192


def _jpeg(pixels: Array, quality: int, downsample: bool = True, **options: Any) -> bytes:
    from PIL import Image

    require_rank(pixels, 3, "the image")
    require(0 <= quality <= 100, f"quality must be in [0, 100], got {quality}")
    require(pixels.shape[2] in (1, 3), f"a JPEG has 1 or 3 channels, not {pixels.shape[2]}")
    require(
        pixels.size and max(pixels.shape) <= _JPEG_SIDE_LIMIT,
        f"a JPEG's sides must be in [1, {_JPEG_SIDE_LIMIT}], got {list(pixels.shape[:2])}",
    )
    if pixels.shape[2] == 3:
        options["subsampling"] = "4:2:0" if downsample else "4:4:4"
    image, file = Image.fromarray(pixels if pixels.shape[2] == 3 else pixels[..., 0]), io.BytesIO()
    image.save(file, "JPEG", quality=quality, **options)
    return file.getvalue()


def _with_density(file: bytes, unit: int, x: int, y: int) -> bytes:
    """Fill in these fields of the JFIF header, which Pillow offers only in inches."""
    return file[:13] + struct.pack(">BHH", unit, x & 0xFFFF, y & 0xFFFF) + file[18:]


@kernel("EncodeJpeg")
def encode_jpeg(
    *,
    format: str,
    quality: int,
    progressive: bool,
    optimize_size: bool,
    chroma_downsampling: bool,
    density_unit: str,
    x_density: int,
    y_density: int,
    xmp_metadata: str,
) -> Kernel:
    if xmp_metadata:
        raise UnimplementedError("xmp_metadata is not supported")

    def run(pixels: Array) -> bytes:
        fits = not format or pixels.shape[2:] == (3 if format == "rgb" else 1,)
        require(fits, f"an image of shape {list(pixels.shape)} is not {format}")
        file = _jpeg(
            pixels, quality, chroma_downsampling, progressive=progressive, optimize=optimize_size
        )
        return _with_density(file, 1 if density_unit == "in" else 2, x_density, y_density)

    return run


@plain_kernel("EncodeJpegVariableQuality")
def encode_jpeg_variable_quality(pixels: Array, quality: Array) -> bytes:
    return _with_density(_jpeg(pixels, scalar(quality, "quality")), 1, 300, 300)


def _filtered_rows(rows: Array, pixel_bytes: int) -> Array:
    """Each row after its filter's number. libpng picks the filter with the smallest residuals."""
    framed = np.pad(rows.astype(np.int16), [(1, 0), (pixel_bytes, 0)])
    left, up = framed[1:, :-pixel_bytes], framed[:-1, pixel_bytes:]
    corner = framed[:-1, :-pixel_bytes]
    to_left, to_up, to_corner = abs(up - corner), abs(left - corner), abs(left + up - 2 * corner)
    nearest = np.where(to_up <= to_corner, up, corner)
    paeth = np.where((to_left <= to_up) & (to_left <= to_corner), left, nearest)
    guesses = (0, left, up, (left + up) >> 1, paeth)
    residuals = np.array([(rows - guess).astype(np.int8) for guess in guesses])
    costs = abs(residuals).view(np.uint8).sum(2, np.int64)
    if len(rows) == 1:
        costs[[2, 3, 4]] = costs[0]
    if rows.shape[1] == pixel_bytes:
        costs[[1, 3, 4]] = costs[0]
    best = costs.argmin(0)
    return np.column_stack([best.astype(np.int8), residuals[best, np.arange(len(rows))]])


def _deflate(data: bytes, level: int) -> bytes:
    """A zlib stream that, like libpng's, declares the smallest window that the data needs."""
    window_bits = min((len(data) + 261).bit_length(), zlib.MAX_WBITS)
    compressor = zlib.compressobj(level, zlib.DEFLATED, window_bits, 9, zlib.Z_FILTERED)
    stream = compressor.compress(data) + compressor.flush()
    declared = min(max((len(data) - 1).bit_length(), 8), zlib.MAX_WBITS)
    header = (declared - 8) << 12 | zlib.DEFLATED << 8 | stream[1] & 0xE0
    return struct.pack(">H", header + 31 - header % 31) + stream[2:]


def _chunk(kind: bytes, body: bytes) -> bytes:
    return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))


def _png(pixels: Array, level: int) -> bytes:
    height, width, channels = pixels.shape
    rows = np.ascontiguousarray(pixels, pixels.dtype.newbyteorder(">")).view(np.uint8)
    filtered = _filtered_rows(rows.reshape(height, -1), channels * pixels.itemsize)
    stream = _deflate(filtered.tobytes(), level)
    header = struct.pack(">IIBBxxx", width, height, 8 * pixels.itemsize, _PNG_COLOR_TYPES[channels])
    starts = range(0, len(stream), _PNG_CHUNK_BYTES)
    body = [_chunk(b"IDAT", stream[start : start + _PNG_CHUNK_BYTES]) for start in starts]
    return b"".join([b"\x89PNG\r\n\x1a\n", _chunk(b"IHDR", header), *body, _chunk(b"IEND", b"")])


@kernel("EncodePng")
def encode_png(*, compression: int) -> Kernel:
    require(-1 <= compression <= 9, f"compression must be in [-1, 9], got {compression}")

    def run(images: Array) -> Array:
        require(
            images.ndim >= 3 and images.size and images.shape[-1] in _PNG_COLOR_TYPES,
            f"images must have pixels of 1 to 4 channels, got shape {list(images.shape)}",
        )
        files = [_png(pixels, compression) for pixels in images.reshape(-1, *images.shape[-3:])]
        return string_array(files).reshape(images.shape[:-3])

    return run
