"""Checks and conversions that many kernel families apply to their inputs."""

from collections.abc import Iterable
from functools import cache
from typing import Any

import numpy as np

from tfir.dialects.proto.errors import InvalidArgumentError
from tfir.dialects.proto.tensors import Array

_HALF_COUNT = 1 << 16


def require(condition: object, message: str) -> None:
    if not condition:
        raise InvalidArgumentError(message)


def require_rank(x: Array, rank: int, what: str) -> None:
    if x.ndim != rank:
        raise InvalidArgumentError(f"{what} must have rank {rank}, got shape {list(x.shape)}")


def require_shape(x: Array, shape: Iterable[int], what: str) -> None:
    if x.shape != (wanted := tuple(shape)):
        raise InvalidArgumentError(f"{what} must have shape {list(wanted)}, got {list(x.shape)}")


def scalar(x: Array, what: str) -> Any:
    """The Python value of a tensor of rank 0: a number, `bytes`, a resource or a variant."""
    require_rank(x, 0, what)
    return x.item()


def vector(x: Array, what: str) -> list[Any]:
    """The Python values of a tensor of rank 1."""
    require_rank(x, 1, what)
    values: list[Any] = x.tolist()
    return values


def normalize_axis(axis: int, rank: int) -> int:
    if not -rank <= axis < rank:
        raise InvalidArgumentError(f"axis {axis} is out of range for rank {rank}")
    return axis % rank


def normalize_axes(axes: Iterable[int], rank: int) -> tuple[int, ...]:
    """Distinct, non-negative axes, in the order given."""
    found = tuple(normalize_axis(axis, rank) for axis in axes)
    if len(set(found)) != len(found):
        raise InvalidArgumentError(f"axes {list(found)} name a dimension twice")
    return found


def require_indices(indices: Array, limit: int, what: str = "indices") -> None:
    """Every index must be in [0, limit): NumPy would wrap the negative ones."""
    if indices.size and not 0 <= indices.min() <= indices.max() < limit:
        bad = np.argwhere((indices < 0) | (indices >= limit))[0]
        raise InvalidArgumentError(
            f"{what}{bad.tolist() or ''} = {indices[tuple(bad)]} is not in [0, {limit})"
        )


def box(value: object) -> Array:
    """A tensor of rank 0 that holds a string, a resource or a variant."""
    boxed = np.empty((), object)
    boxed[()] = value
    return boxed


def zeros(shape: Iterable[int], dtype: np.dtype[Any]) -> Array:
    """Zeros, or empty strings."""
    shape = tuple(shape)
    return np.full(shape, b"", object) if dtype.kind == "O" else np.zeros(shape, dtype)


def every_half(dtype: np.dtype[Any]) -> Array:
    """All the values of half or bfloat16, each at the index that its bits spell."""
    return np.arange(_HALF_COUNT, dtype=np.uint16).view(dtype)


@cache
def _wide_halves() -> Array:
    return every_half(np.dtype(np.float16)).astype(np.float32)


def widen(x: Array) -> Array:
    """half and bfloat16 as float32, in which TensorFlow computes them. Others are unchanged."""
    if x.itemsize != 2 or x.dtype.kind not in "fV":  # ml_dtypes' bfloat16 has kind V
        return x
    if x.size >= _HALF_COUNT and x.dtype.kind == "f" and x.flags.c_contiguous:
        return _wide_halves().take(x.view(np.uint16))  # twice as fast as NumPy's cast
    return x.astype(np.float32)


def frozen(x: Array) -> Array:
    """A read-only copy, safe to keep beyond the run and to hand out."""
    copy = np.array(x, order="C")
    copy.flags.writeable = False
    return copy
