"""Resizing images, and its gradients.

Every method treats rows and columns separately, so each is one function from the sizes of a
dimension to `Spans`. Coordinates are float32, as in TensorFlow: rounding picks the pixel to read.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from tfir.dialects.proto.errors import InvalidArgumentError, ResourceExhaustedError, suggestion
from tfir.dialects.proto.tensors import Array
from tfir.runtime.kernels.arguments import require, require_rank, require_shape, widen
from tfir.runtime.kernels.numeric import round_half_away
from tfir.runtime.kernels.registry import Kernel, kernel
from tfir.runtime.kernels.scatter import combine_rows

_BICUBIC_STEPS = 1024
"""TensorFlow reads bicubic weights from a table with this many steps to a pixel."""


class Spans(NamedTuple):
    """Output `o` is the sum over `k` of `weights[k, o]` times the input at `indices[k, o]`."""

    indices: Array
    weights: Array


class Grid(NamedTuple):
    """How the outputs of one dimension are laid over its inputs."""

    size: int
    outputs: int
    align_corners: bool
    half_pixel_centers: bool

    @property
    def scale(self) -> np.float32:
        ends = self.align_corners and self.outputs > 1 and self.size > 1
        return np.float32(self.size - ends) / np.float32(self.outputs - ends)

    def positions(self, shift: float = 0.5) -> Array:
        steps = np.arange(self.outputs, dtype=np.float32)
        return (steps + 0.5) * self.scale - shift if self.half_pixel_centers else steps * self.scale

    def clip(self, positions: Array) -> Array:
        return np.minimum(np.maximum(positions, 0), self.size - 1).astype(np.intp)


def _nearest(grid: Grid) -> Spans:
    positions = grid.positions(shift=0)
    indices = grid.clip(round_half_away(positions) if grid.align_corners else positions)[None]
    return Spans(indices, np.ones(indices.shape, np.float32))


def bilinear(grid: Grid) -> Spans:
    positions = grid.positions()
    below = np.floor(positions)
    fraction = positions - below
    return Spans(
        grid.clip(np.array([below, np.ceil(positions)])), np.array([1 - fraction, fraction])
    )


def _cubic(x: Array, a: float) -> Array:
    near, far = ((a + 2) * x - (a + 3)) * x * x + 1, ((a * x - 5 * a) * x + 8 * a) * x - 4 * a
    return np.where(x < 1, near, np.where(x < 2, far, 0))


def _bicubic(grid: Grid) -> Spans:
    positions = grid.positions()
    below, offsets = np.floor(positions), np.arange(-1, 3, dtype=np.float32)[:, None]
    fraction = np.rint((positions - below) * _BICUBIC_STEPS) / _BICUBIC_STEPS
    indices = grid.clip(below + offsets)
    weights = _cubic(abs(offsets - fraction), -0.5 if grid.half_pixel_centers else -0.75)
    if grid.half_pixel_centers:
        weights = _normalized(weights * (indices == below + offsets))
    return Spans(indices, weights)


def _normalized(weights: Array) -> Array:
    totals = weights.sum(0)
    return np.where(abs(totals) >= 1000 * np.finfo(np.float32).tiny, weights / totals, 0)


def _area(grid: Grid) -> Spans:
    edges = np.arange(grid.outputs + 1, dtype=np.float32) * grid.scale
    starts, stops = np.floor(edges[:-1]), np.ceil(edges[1:])
    cells = starts + np.arange(max((stops - starts).max(), 1), dtype=np.float32)[:, None]
    covered = (np.minimum(cells + 1, edges[1:]) - np.maximum(cells, edges[:-1])).clip(0)
    return Spans(grid.clip(np.minimum(cells, stops - 1)), covered / grid.scale)


def _along(weights: Array, x: Array, axis: int) -> Array:
    """A weight for each row or column, shaped so that NumPy's inner loop is a whole row."""
    return weights[:, None, None] if axis == 1 else weights[:, None].repeat(x.shape[3], 1)


def _take(x: Array, indices: Array, axis: int) -> Array:
    return x.take(indices, axis).astype(np.float32, copy=False)


def _gather(x: Array, spans: Spans, axis: int) -> Array:
    out = None
    for indices, weights in zip(*spans, strict=True):
        term = _take(x, indices, axis)
        term *= _along(weights, x, axis)
        out = term if out is None else np.add(out, term, out=out)
    assert out is not None
    return out


def _interpolate(x: Array, spans: Spans, axis: int) -> Array:
    """`_gather` for two neighbours, in the form that is exact where they are equal."""
    low, out = (_take(x, indices, axis) for indices in spans.indices)
    out -= low
    out *= _along(spans.weights[1], x, axis)
    out += low
    return out


def _spread(gradients: Array, rows: Spans, columns: Spans, sizes: Sequence[int]) -> Array:
    """The transpose of resampling, back to an image of `sizes`."""
    for axis, spans, size in zip((1, 2), (rows, columns), sizes, strict=True):
        lines = gradients.swapaxes(0, axis)
        out = np.zeros((size, *lines.shape[1:]), lines.dtype)
        for indices, weights in zip(*spans, strict=True):
            combine_rows(
                out, indices, lines * weights.astype(out.dtype).reshape(-1, 1, 1, 1), "add"
            )
        gradients = out.swapaxes(0, axis)
    return gradients


def output_size(size: Array, what: str = "size") -> list[int]:
    require_shape(size, (2,), what)
    values: list[int] = size.tolist()
    require(min(values) > 0, f"{what} must be positive, got {values}")
    return values


def grids(
    shape: Sequence[int], outputs: Sequence[int], align_corners: bool, half_pixel_centers: bool
) -> list[Grid]:
    require(
        not (align_corners and half_pixel_centers),
        "align_corners and half_pixel_centers exclude each other",
    )
    if len(shape) != 4 or 0 in shape[1:]:
        raise InvalidArgumentError(
            f"images must be [batch, height, width, channels], got {[*shape]}"
        )
    pairs = zip(shape[1:3], outputs, strict=True)
    return [Grid(size, count, align_corners, half_pixel_centers) for size, count in pairs]


def reserve(shape: Sequence[int]) -> None:
    """Fail now if a result of this shape cannot exist, before work is spent on its coordinates."""
    require(math.prod(shape) < 1 << 63, f"shape {list(shape)} has too many elements")
    if math.prod(shape) >= 1 << 60:
        raise ResourceExhaustedError(f"shape {list(shape)} does not fit in memory")
    np.empty(shape, np.float32)


_METHODS: dict[str, Callable[[Grid], Spans]] = {
    "ResizeNearestNeighbor": _nearest,
    "ResizeBilinear": bilinear,
    "ResizeBicubic": _bicubic,
    "ResizeArea": _area,
}


@kernel(*_METHODS)
def resize(*, op: str, align_corners: bool, half_pixel_centers: bool = False) -> Kernel:
    def run(images: Array, size: Array) -> Any:
        outputs = output_size(size)
        layouts = grids(images.shape, outputs, align_corners, half_pixel_centers)
        reserve((len(images), *outputs, images.shape[3]))
        nearest = op == "ResizeNearestNeighbor"
        if not images.size:
            return np.empty((0, *outputs, images.shape[3]), images.dtype if nearest else np.float32)
        rows, columns = map(_METHODS[op], layouts)
        if nearest:
            if outputs[0] < images.shape[1]:
                return images.take(rows.indices[0], 1).take(columns.indices[0], 2)
            return images.take(columns.indices[0], 2).take(rows.indices[0], 1)
        if op != "ResizeBilinear":
            return _gather(_gather(images, rows, 1), columns, 2)
        if list(images.shape[1:3]) == outputs:
            return images.astype(np.float32, copy=False)
        # Columns go first, to round as TensorFlow does, so rows that nothing reads are dropped.
        if rows.indices.size < images.shape[1]:
            images = images.take(rows.indices.ravel(), 1)
            rows = Spans(np.arange(rows.indices.size).reshape(2, -1), rows.weights)
        return _interpolate(_interpolate(images, columns, 2), rows, 1)

    return run


@kernel("ResizeNearestNeighborGrad", "ResizeBilinearGrad", "ResizeBicubicGrad")
def resize_grad(*, op: str, align_corners: bool, half_pixel_centers: bool) -> Kernel:
    def run(gradients: Array, original: Array) -> Array:
        require_rank(gradients, 4, "grads")
        if op == "ResizeNearestNeighborGrad":
            sizes, dtype = output_size(original), gradients.dtype
        else:
            require_rank(original, 4, "original_image")
            sizes, dtype = list(original.shape[1:3]), original.dtype
        shape = (len(gradients), *sizes, gradients.shape[3])
        reserve(shape)
        if not gradients.size or 0 in sizes:
            return np.zeros(shape, dtype)
        layouts = grids(shape, gradients.shape[1:3], align_corners, half_pixel_centers)
        rows, columns = map(_METHODS[op.removesuffix("Grad")], layouts)
        return _spread(widen(gradients), rows, columns, sizes).astype(dtype, copy=False)

    return run


def _lanczos(radius: int) -> tuple[float, Callable[[Array], Array]]:
    return radius, lambda x: np.where(x > radius, 0, np.sinc(x) * np.sinc(x / radius))


def _mitchell(x: Array) -> Array:
    near, far = (7 / 6 * x - 2) * x * x + 8 / 9, ((-7 / 18 * x + 2) * x - 10 / 3) * x + 16 / 9
    return np.where(x < 1, near, np.where(x < 2, far, 0))


# The radius of each filter, and its weight at a distance.
_FILTERS: dict[str, tuple[float, Callable[[Array], Any]]] = {
    "lanczos1": _lanczos(1),
    "lanczos3": _lanczos(3),
    "lanczos5": _lanczos(5),
    "gaussian": (1.5, lambda x: np.exp(-2 * x * x) * (x < 1.5)),
    "box": (1, lambda x: (np.sign(0.5 - x) + 1) / 2),
    "triangle": (1, lambda x: np.maximum(1 - x, 0)),
    "keyscubic": (2, lambda x: _cubic(x, -0.5)),
    "mitchellcubic": (2, _mitchell),
}


@kernel("ScaleAndTranslate", "ScaleAndTranslateGrad")
def scale_and_translate(*, op: str, kernel_type: str, antialias: bool) -> Kernel:
    if (name := kernel_type.lower()) not in _FILTERS:
        raise InvalidArgumentError(f"{name!r} is not a kernel type{suggestion(name, _FILTERS)}")
    radius, weight = _FILTERS[name]

    def spans(size: int, outputs: int, scale: np.float32, translation: np.float32) -> Spans:
        require(0 < scale < math.inf, f"scale must be positive, got {scale}")
        inverse = 1 / scale
        stretch = max(inverse, np.float32(1)) if antialias else np.float32(1)
        centers = (np.arange(outputs, dtype=np.float32) + 0.5) * inverse - inverse * translation
        inside = (centers >= 0) & (centers <= size)
        centers[~inside] = 0
        first = np.ceil(centers - radius * stretch - 0.5).clip(0, size - 1)
        last = np.floor(centers + radius * stretch - 0.5).clip(0, size - 1)
        cells = first + np.arange((last - first).max() + 1, dtype=np.float32)[:, None]
        weights = weight(abs((cells + 0.5 - centers) * (1 / stretch))) * (inside & (cells <= last))
        return Spans(np.minimum(cells, last).astype(np.intp), _normalized(weights))

    def both(images: Array, outputs: Sequence[int], scale: Array, shift: Array) -> list[Spans]:
        require_shape(scale, (2,), "scale")
        require_shape(shift, (2,), "translation")
        require(images.ndim == 4 and 0 not in images.shape[1:], "images must be 4-D and not empty")
        reserve((len(images), *outputs, images.shape[3]))
        return list(map(spans, images.shape[1:3], outputs, scale, shift))

    def forward(images: Array, size: Array, scale: Array, translation: Array) -> Array:
        rows, columns = both(images, output_size(size), scale, translation)
        return _gather(_gather(images, rows, 1), columns, 2)

    def backward(gradients: Array, images: Array, scale: Array, translation: Array) -> Array:
        require_rank(gradients, 4, "grads")
        rows, columns = both(images, gradients.shape[1:3], scale, translation)
        return _spread(gradients, rows, columns, images.shape[1:3])

    return forward if op == "ScaleAndTranslate" else backward
