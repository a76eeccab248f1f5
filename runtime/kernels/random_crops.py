"""Inception's training crops: a random box that covers enough of an object.

Each attempt takes as many random words as it gets far, so they are made one after another.
"""

import itertools
from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeAlias

import numpy as np

from tfir.dialects.proto.tensors import Array
from tfir.runtime.kernels.arguments import require, require_shape, scalar
from tfir.runtime.kernels.context import CURRENT_RUN
from tfir.runtime.kernels.philox import Philox, SeededStream
from tfir.runtime.kernels.registry import Kernel, kernel
from tfir.runtime.kernels.sampling import scramble

Box: TypeAlias = tuple[int, int, int, int]
"""Top, left, bottom and right, in pixels."""

_BLOCKS_AT_A_TIME = 16


def _words(stream: Philox) -> Iterator[int]:
    for start in itertools.count(0, _BLOCKS_AT_A_TIME):
        CURRENT_RUN.get().check_deadline()
        yield from stream.skip(start).words(4 * _BLOCKS_AT_A_TIME).tolist()


def _attempt(
    words: Iterator[int], rows: int, columns: int, ratios: Array, areas: Array
) -> Box | None:
    """A box whose shape and area are in range, unless rounding takes it outside."""
    ratio = np.float32(next(words) % (1 << 23) / (1 << 23)) * (ratios[1] - ratios[0]) + ratios[0]
    least, most = areas * columns * rows
    height, tallest = (round(np.sqrt(area / ratio)) for area in (least, most))
    if round(tallest * ratio) > columns:
        tallest = int((columns + 0.5 - 1e-7) / float(ratio))
    tallest = min(tallest, rows)
    height = height + next(words) % (tallest - height + 1) if height < tallest else tallest
    height += int(height * round(height * ratio) < least)
    height -= int(height * round(height * ratio) > most)
    width = round(height * ratio)
    if not (least <= height * width <= most and 0 < height <= rows and 0 < width <= columns):
        return None
    top = next(words) % (rows - height) if height < rows else 0
    left = next(words) % (columns - width) if width < columns else 0
    return top, left, top + height, left + width


def _areas(starts: Array, stops: Array) -> Any:
    return (stops - starts).clip(0).prod(1).astype(np.float32)


def _covers(crop: Box, objects: Array, fraction: float) -> bool:
    starts, stops = objects[:, :2], objects[:, 2:]
    shared = _areas(np.maximum(starts, crop[:2]), np.minimum(stops, crop[2:]))
    return bool((shared / _areas(starts, stops) >= fraction).any())  # an empty object gives NaN


def _cropper(attrs: Mapping[str, Any]) -> Callable[..., tuple[Array, Array, Array]]:
    ratios, areas = (np.array(attrs[name], "f") for name in ("aspect_ratio_range", "area_range"))
    require(ratios.shape == areas.shape == (2,), "each range must have 2 values")
    require(min(ratios.min(), areas.min()) > 0, "the ranges must be positive")
    require(areas.max() <= 1, "area_range must not go past 1")
    require(attrs["max_attempts"] > 0, "max_attempts must be positive")

    def crop(stream: Philox, size: Array, boxes: Array, fraction: float) -> tuple[Any, Any, Any]:
        require_shape(size, (3,), "image_size")
        rows, columns, _ = size.tolist()
        require(
            0 <= min(rows, columns) <= max(rows, columns) < 1 << 31, "image_size is out of range"
        )
        require(boxes.ndim == 3 and boxes.shape[2] == 4, "the boxes must have shape [?, ?, 4]")
        require(((boxes >= 0) & (boxes <= 1)).all(), "the boxes must lie in [0, 1]")
        require(boxes.size or attrs["use_image_if_no_bounding_boxes"], "there are no boxes")
        require(fraction >= 0, f"min_object_covered must not be negative, got {fraction}")
        whole, scale = (0, 0, rows, columns), np.array([rows, columns] * 2, np.float32)
        objects = (boxes.reshape(-1, 4) * scale).astype(int) if boxes.size else np.array([whole])
        words = _words(stream)
        tries = (
            _attempt(words, rows, columns, ratios, areas) for _ in range(attrs["max_attempts"])
        )
        box = next((each for each in tries if each and _covers(each, objects, fraction)), whole)
        begin, extent = np.array([[*box[:2], 0], [box[2] - box[0], box[3] - box[1], -1]])
        return begin.astype(size.dtype), extent.astype(size.dtype), np.array([[box]], "f") / scale

    return crop


@kernel("SampleDistortedBoundingBox", "SampleDistortedBoundingBoxV2")
def seeded(*, attrs: Mapping[str, Any], seed: int, seed2: int, max_attempts: int) -> Kernel:
    crop, source = _cropper(attrs), SeededStream(seed, seed2)

    def run(size: Array, boxes: Array, *given: Array) -> Any:
        fraction = scalar(given[0], "min_object_covered") if given else attrs["min_object_covered"]
        return crop(source.reserve(max_attempts), size, boxes, fraction)

    return run


@kernel("StatelessSampleDistortedBoundingBox")
def from_seed(*, attrs: Mapping[str, Any]) -> Kernel:
    crop = _cropper(attrs)
    return lambda size, boxes, fraction, seed: crop(
        scramble(seed), size, boxes, scalar(fraction, "min_object_covered")
    )
