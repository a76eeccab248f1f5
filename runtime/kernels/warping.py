"""Sampling images at computed coordinates: crops, glimpses and projective transforms."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from tfir.dialects.proto.dtypes import DType
from tfir.dialects.proto.errors import InvalidArgumentError, OutOfRangeError
from tfir.dialects.proto.tensors import Array
from tfir.runtime.kernels.arguments import require, require_rank, require_shape, scalar, vector
from tfir.runtime.kernels.channels import row_blocks
from tfir.runtime.kernels.numeric import round_half_away
from tfir.runtime.kernels.registry import Kernel, kernel, plain_kernel
from tfir.runtime.kernels.resize import output_size, reserve
from tfir.runtime.kernels.scatter import combine_rows


class Samples(NamedTuple):
    """Where crops read one dimension. Each array broadcasts to [boxes, height, width]."""

    low: Array
    high: Array
    fraction: Array
    inside: Array


def _samples(starts: Array, stops: Array, size: int, count: int, nearest: bool) -> list[Array]:
    if count > 1:
        steps = np.arange(count, dtype=np.float32) * ((stops - starts) * (size - 1) / (count - 1))
        positions = starts * (size - 1) + steps
    else:
        positions = (0.5 * (starts + stops).astype(np.float64) * (size - 1)).astype(np.float32)
    inside = (positions >= 0) & (positions <= size - 1)
    positions[~inside] = 0
    low = round_half_away(positions) if nearest else np.floor(positions)
    return [low.astype(np.intp), np.ceil(positions).astype(np.intp), positions - low, inside]


class Crops(NamedTuple):
    rows: Samples
    """`low` and `high` count pixels from the start of the batch."""
    columns: Samples

    @classmethod
    def of(
        cls, shape: Sequence[int], boxes: Array, owners: Array, size: Sequence[int], nearest: bool
    ) -> "Crops":
        require(len(shape) == 4 and min(shape[1:3]) > 0, "images must be 4-D and not empty")
        if not boxes.size and not owners.size:
            boxes, owners = boxes.reshape(0, 4), owners.reshape(0)
        require_rank(owners, 1, "box_index")
        require_shape(boxes, (len(owners), 4), "boxes")
        reserve((len(boxes), *size, shape[3]))
        require(np.isfinite(boxes).all(), "boxes must be finite")
        if ((owners < 0) | (owners >= shape[0])).any():
            raise OutOfRangeError(f"box_index has values outside [0, {shape[0]})")
        top, left, bottom, right = boxes.T[:, :, None]
        rows = _samples(top, bottom, shape[1], size[0], nearest)
        rows[:2] = [
            (row + owners[:, None].astype(np.intp) * shape[1]) * shape[2] for row in rows[:2]
        ]
        columns = _samples(left, right, shape[2], size[1], nearest)
        return cls(Samples(*(a[:, :, None] for a in rows)), Samples(*(a[:, None] for a in columns)))

    def inside(self) -> Array:
        return (self.rows.inside & self.columns.inside)[..., None]

    def corners(self, image: Array) -> list[Array]:
        """The top left, top right, bottom left and bottom right neighbours of each sample."""
        return [
            _pixels(image, row + column) for row in self.rows[:2] for column in self.columns[:2]
        ]


def _pixels(image: Array, places: Array) -> Array:
    flat = image.reshape(math.prod(image.shape[:3]), image.shape[3])
    return flat.take(places, 0).astype(np.float32, copy=False)


def _blend(low: Array, high: Array, fraction: Array) -> Array:
    """`low + (high - low) * fraction`, in the memory of `high`."""
    high -= low
    high *= fraction[..., None]
    high += low
    return high


@kernel("CropAndResize")
def crop_and_resize(*, method: str, extrapolation_value: float) -> Kernel:
    def sample(image: Array, crops: Crops) -> Array:
        rows, columns = crops
        if method == "nearest":
            return _pixels(image, rows.low + columns.low)
        a, b, c, d = crops.corners(image)
        return _blend(_blend(a, b, columns.fraction), _blend(c, d, columns.fraction), rows.fraction)

    def run(image: Array, boxes: Array, box_index: Array, crop_size: Array) -> Array:
        size = output_size(crop_size, "crop_size")
        crops = Crops.of(image.shape, boxes, box_index, size, method == "nearest")
        out = np.empty((box_index.size, *size, image.shape[3]), np.float32)
        image = np.ascontiguousarray(image)
        for block in row_blocks(out):
            out[block] = sample(image, Crops(*(Samples(*(a[block] for a in s)) for s in crops)))
        out[~crops.inside()[..., 0]] = extrapolation_value
        return out

    return run


@kernel("CropAndResizeGradImage")
def crop_and_resize_grad_image(*, method: str, T: DType) -> Kernel:
    def run(gradients: Array, boxes: Array, box_index: Array, image_size: Array) -> Array:
        require_rank(gradients, 4, "grads")
        shape, nearest = vector(image_size, "image_size"), method == "nearest"
        rows, columns = crops = Crops.of(shape, boxes, box_index, gradients.shape[1:3], nearest)
        require_shape(gradients, (box_index.size, *gradients.shape[1:3], shape[3]), "grads")
        out = np.zeros((math.prod(shape[:3]), shape[3]), np.float32)
        kept = np.where(crops.inside(), gradients, 0)
        down, across = (
            [(s.low, np.ones_like(s.fraction))]
            if nearest
            else [(s.low, 1 - s.fraction), (s.high, s.fraction)]
            for s in (rows, columns)
        )
        for row, row_share in down:
            for column, column_share in across:
                shares = kept * (row_share * column_share)[..., None]
                places = (row + column).ravel()
                combine_rows(out, places, shares.reshape(len(places), shape[3]), "add")
        return out.reshape(shape).astype(T.numpy, copy=False)

    return run


@plain_kernel("CropAndResizeGradBoxes")
def crop_and_resize_grad_boxes(
    gradients: Array, image: Array, boxes: Array, box_index: Array
) -> Array:
    require_rank(gradients, 4, "grads")
    rows, columns = crops = Crops.of(image.shape, boxes, box_index, gradients.shape[1:3], False)
    require_shape(gradients, (box_index.size, *gradients.shape[1:3], image.shape[3]), "grads")
    a, b, c, d = crops.corners(image)
    kept = np.where(crops.inside(), gradients, 0)
    slopes = _blend(c - a, d - b, columns.fraction), _blend(b - a, d - c, rows.fraction)
    out = np.empty((len(gradients), 4), np.float32)
    for axis, slope in enumerate(slopes):
        pulls = (slope * kept).sum((2 - axis, 3)) * (image.shape[axis + 1] - 1)
        along = np.linspace(0, 1, pulls.shape[1]) if pulls.shape[1] > 1 else np.array([0.5])
        out[:, axis], out[:, axis + 2] = pulls @ (1 - along), pulls @ along
    return out


def _glimpse_noise(noise: str, image: Array, shape: Sequence[int]) -> Array:
    if noise == "zero" or not image.size:
        return np.zeros(shape, np.float32)
    random = np.random.default_rng()
    if noise == "uniform":
        return random.random(shape, np.float32)
    values: Array = random.normal(image.mean((0, 1)), image.std((0, 1)), shape)
    return values.clip(image.min((0, 1)), image.max((0, 1)))


@kernel("ExtractGlimpse", "ExtractGlimpseV2")
def extract_glimpse(
    *, op: str, centered: bool, normalized: bool, uniform_noise: bool, noise: str
) -> Kernel:
    require(not uniform_noise or noise in ("", "uniform"), "uniform_noise contradicts noise")
    noise = noise or ("uniform" if uniform_noise else "gaussian")
    require(noise in ("uniform", "gaussian", "zero"), f"{noise!r} is not a kind of noise")
    legacy = op == "ExtractGlimpse"

    def run(images: Array, size: Array, offsets: Array) -> Array:
        require_rank(images, 4, "the input")
        require_shape(size, (2,), "size")
        require_shape(offsets, (len(images), 2), "offsets")
        whole = np.array(images.shape[1:3], np.float32)
        corners = offsets * whole if normalized else offsets
        if centered:
            corners = (corners / 2 if legacy or normalized else corners) + whole / 2
        if legacy or (normalized and centered):
            corners = corners - size.astype(np.float32) / 2
        out = np.empty((len(images), *size.tolist(), images.shape[3]), np.float32)
        for glimpse, image, corner in zip(out, images, corners.astype(np.int64), strict=True):
            starts = corner.clip(0, image.shape[:2])
            stops = (corner + size).clip(starts, image.shape[:2])
            seen = image[*map(slice, starts, stops)]
            if seen.shape != glimpse.shape:
                glimpse[...] = _glimpse_noise(noise, image, glimpse.shape)
            if seen.size:
                glimpse[*map(slice, starts - corner, stops - corner)] = seen
        return out

    return run


def _reflect(x: Array, size: int) -> Array:
    folded = np.fmod(x, 2 * size)
    below = np.where(folded < -size, folded + 2 * size, -folded - 1)
    return np.where(x < 0, below, np.where(folded >= size, 2 * size - folded - 1, folded))


def _wrap(x: Array, size: int) -> Array:
    laps = np.trunc(x / max(size - 1, 1))
    return np.where(x < 0, x + size * (1 - laps), np.where(x > size - 1, x - size * laps, x))


# How each fill mode but CONSTANT moves a coordinate, before it is clamped to the image.
_FOLDS: dict[str, Callable[[Array, int], Array]] = {
    "REFLECT": _reflect,
    "WRAP": _wrap,
    "NEAREST": lambda x, size: x,
}


@kernel("ImageProjectiveTransformV2", "ImageProjectiveTransformV3")
def projective_transform(*, interpolation: str, fill_mode: str) -> Kernel:
    if interpolation not in ("NEAREST", "BILINEAR") or fill_mode not in (*_FOLDS, "CONSTANT"):
        raise InvalidArgumentError(
            f"cannot interpolate by {interpolation!r} with {fill_mode!r} fill"
        )

    def warp(image: Array, t: Array, out: Array, fill: Array) -> None:
        height, width, channels = image.shape
        rows = np.arange(out.shape[0], dtype=np.float32)[:, None]
        columns = np.arange(out.shape[1], dtype=np.float32)
        depth = t[6] * columns + t[7] * rows + 1
        x = (t[0] * columns + t[1] * rows + t[2]) / depth
        y = (t[3] * columns + t[4] * rows + t[5]) / depth
        if fold := _FOLDS.get(fill_mode):
            x, y = fold(x, width).clip(0, width - 1), fold(y, height).clip(0, height - 1)
        # Whatever falls outside reads a border of the fill value.
        framed = np.full((height + 2, width + 2, channels), fill, image.dtype)
        framed[1:-1, 1:-1] = image
        pixels = framed.reshape(-1, channels)

        def read(row: Array, column: Array) -> Array:
            down = np.fmin(np.fmax(row, -1), height).astype(np.intp) + 1
            across = np.fmin(np.fmax(column, -1), width).astype(np.intp) + 1
            found: Array = pixels.take(down * (width + 2) + across, 0)
            return found

        if interpolation == "NEAREST":
            out[...] = read(round_half_away(y), round_half_away(x))
        else:
            top, left = np.floor(y), np.floor(x)
            upper, lower = (
                (left + 1 - x)[..., None] * read(row, left).astype(np.float32, copy=False)
                + (x - left)[..., None] * read(row, left + 1).astype(np.float32, copy=False)
                for row in (top, top + 1)
            )
            out[...] = (top + 1 - y)[..., None] * upper + (y - top)[..., None] * lower
        out[depth == 0] = fill

    def run(
        images: Array, transforms: Array, size: Array, fill_value: Array | None = None
    ) -> Array:
        require_rank(images, 4, "images")
        require(
            transforms.shape in ((1, 8), (len(images), 8)),
            f"transforms must have shape [1, 8] or [{len(images)}, 8]",
        )
        fill = np.array(0 if fill_value is None else scalar(fill_value, "fill_value"))
        shape = (len(images), *output_size(size, "output_shape"), images.shape[3])
        reserve(shape)
        out = np.empty(shape, images.dtype)
        for index in range(len(images) if out.size else 0):
            transform = transforms[index % len(transforms)]
            warp(images[index], transform, out[index], fill.astype(images.dtype))
        return out

    return run
