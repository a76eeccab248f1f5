"""Between a tensor and a sequence of its parts, as lists, tensor arrays and queues need."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from tfir.dialects.proto import shapes
from tfir.dialects.proto.errors import InvalidArgumentError
from tfir.dialects.proto.shapes import Shape
from tfir.dialects.proto.tensors import Array
from tfir.runtime.kernels.arguments import require, vector


def is_known(shape: Shape) -> bool:
    return shape is not None and None not in shape


def known(shape: Shape, why: str) -> tuple[int, ...]:
    """The dimensions of a shape that must be fully known."""
    if shape is None or None in shape:
        raise InvalidArgumentError(
            f"{why}, so the element shape must be fully known, not {shapes.describe(shape)}"
        )
    return tuple(size or 0 for size in shape)


def shape_from_tensor(dims: Array) -> Shape:
    """A partial shape, in which -1 is an unknown dimension or, alone, an unknown rank."""
    if not dims.ndim and dims.item() == -1:
        return None
    return shapes.from_dims(vector(dims, "a shape"))


def require_fit(item: tuple[int, ...], shape: Shape) -> None:
    if item != shape and not shapes.compatible(item, shape):
        raise InvalidArgumentError(
            f"an element of shape {list(item)} does not fit shape {shapes.describe(shape)}"
        )


def unstack(x: Array) -> list[Array]:
    require(x.ndim, "the tensor must have rank 1 or more")
    return [x[index, ...] for index in range(len(x))]


def split(x: Array, lengths: Array) -> list[Array]:
    require(x.ndim, "the tensor must have rank 1 or more")
    sizes = vector(lengths, "lengths")
    if sum(sizes) != len(x) or min(sizes, default=0) < 0:
        raise InvalidArgumentError(f"lengths must not be negative and must add up to {len(x)}")
    return [x[start:end] for start, end in pairwise(accumulate(sizes, initial=0))]


def stack(items: Sequence[Array], dtype: np.dtype[Any]) -> Array:
    """One or more tensors of one shape, along a new first axis."""
    require(len({item.shape for item in items}) == 1, "the elements must all have one shape")
    # `np.array` is the quicker, but would take an object array of rank 0 for an object.
    return np.stack(items) if dtype.kind == "O" else np.array(items, dtype)


def concatenate(items: Sequence[Array]) -> tuple[Array, Array]:
    """One or more tensors joined along their first axis, and the length of each."""
    require(all(item.ndim for item in items), "the elements must have rank 1 or more")
    return np.concatenate(items), np.array([len(item) for item in items], np.int64)
