"""Strided views. Reshapes, transposes, slices, broadcasts and windows are all layouts."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple


class Layout(NamedTuple):
    """Element `i` of the view is element `offset + dot(i, strides)` of a row-major array."""

    shape: tuple[int, ...]
    strides: tuple[int, ...]
    offset: int = 0

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def span(self) -> range:
        """From the first element that the view touches to the last."""
        reaches = [(n - 1) * stride for n, stride in zip(self.shape, self.strides, strict=True)]
        low, high = sum(r for r in reaches if r < 0), sum(r for r in reaches if r > 0)
        return range(self.offset + low, self.offset + high + 1)

    @property
    def repeats(self) -> bool:
        """Whether some element is seen more than once, as in a broadcast or sliding windows."""
        return self.size > len(self.span) or any(
            n > 1 and not stride for n, stride in zip(self.shape, self.strides, strict=True)
        )

    def covers(self, size: int) -> bool:
        """Whether this is all of an array of `size` elements, in order."""
        return self.size == size and self == dense(self.shape)

    def permute(self, order: Sequence[int]) -> "Layout":
        shape, strides = (tuple(side[axis] for axis in order) for side in self[:2])
        return Layout(shape, strides, self.offset)

    def broadcast(self, shape: Sequence[int]) -> "Layout":
        return strided(shape, (0,) * (len(shape) - len(self.shape)) + self.strides, self.offset)

    def index(self, items: Sequence[slice | int | None]) -> "Layout":  # type: ignore[override]
        """NumPy's basic indexing, with integers already in range."""
        shape, strides, offset = [], [], self.offset
        axes = zip(self.shape, self.strides, strict=True)
        for item in items:
            size, stride = (1, 0) if item is None else next(axes)
            if isinstance(item, int):
                offset += item % size * stride
                continue
            taken = range(size)[item or slice(None)]
            shape.append(len(taken))
            strides.append(taken.step * stride)
            offset += taken.start * stride
        for size, stride in axes:
            shape.append(size)
            strides.append(stride)
        return strided(shape, strides, offset)

    def through(self, inner: "Layout") -> "Layout | None":
        """This view of the view `inner`, as one view; None if that is not strided."""
        if inner == dense(inner.shape):
            return self
        sizes, (strides,) = coalesce(inner.shape, [inner.strides])
        low = _digits(self.offset, sizes)
        high, offset, composed = list(low), inner.offset + _dot(low, strides), []
        for extent, stride in zip(self.shape, self.strides, strict=True):
            step, sign = _digits(abs(stride), sizes), 1 if stride > 0 else -1
            bound = high if sign > 0 else low
            for axis, digit in enumerate(step):
                bound[axis] += sign * digit * (extent - 1)
            composed.append(sign * _dot(step, strides))
        # A step must never carry from one of the inner dimensions into the next.
        if all(a >= 0 and b < size for a, b, size in zip(low, high, sizes, strict=True)):
            return Layout(self.shape, tuple(composed), offset)
        return None


def strided(shape: Sequence[int], strides: Sequence[int], offset: int = 0) -> Layout:
    """A layout in normal form, in which a dimension of one element has stride 0."""
    normal = tuple(stride if n > 1 else 0 for n, stride in zip(shape, strides, strict=True))
    return Layout(tuple(shape), normal, offset)


@lru_cache(maxsize=1024)
def dense(shape: tuple[int, ...]) -> Layout:
    return strided(shape, [math.prod(shape[axis + 1 :]) for axis in range(len(shape))])


def coalesce(
    shape: Sequence[int], views: Sequence[Sequence[int]]
) -> tuple[tuple[int, ...], list[tuple[int, ...]]]:
    """The fewest dimensions, and each view's strides in them, that visit the same elements."""
    sizes: list[int] = []
    kept: list[int] = []
    for axis, size in enumerate(shape):
        if size == 1:
            continue
        if kept and all(view[kept[-1]] == view[axis] * size for view in views):
            sizes[-1] *= size
            kept[-1] = axis
        else:
            sizes.append(size)
            kept.append(axis)
    return tuple(sizes), [tuple(view[axis] for axis in kept) for view in views]


def _digits(number: int, sizes: Sequence[int]) -> list[int]:
    digits = []
    for size in reversed(sizes[1:]):
        number, digit = divmod(number, size)
        digits.append(digit)
    return [number, *reversed(digits)][: len(sizes)]


def _dot(a: Sequence[int], b: Sequence[int]) -> int:
    return sum(x * y for x, y in zip(a, b, strict=True))
