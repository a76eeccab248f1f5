"""What is known of a value before it is computed."""

import math
from collections.abc import Iterable, Sequence
from typing import TypeAlias

import attrs
import numpy as np

from tfir.dialects.proto import shapes
from tfir.dialects.proto.dtypes import DType, as_dtype
from tfir.dialects.proto.errors import InvalidArgumentError
from tfir.dialects.proto.shapes import MAX_RANK, Shape
from tfir.dialects.proto.tensors import Array

Dims: TypeAlias = tuple[int | None, ...]

MAX_ARRAY_RANK = 32
"""The highest rank that all of NumPy handles. Constants beyond it are not looked into."""


class Unknown(Exception):
    """A rule asked for more than is known. Its outputs then have unknown shapes."""


@attrs.frozen(eq=False)
class Fact:
    """Holds for a value in every run that computes it."""

    dtype: DType | None
    shape: Shape
    value: Array | None = None
    elements: Dims | None = None
    """Flat, of a small integer tensor that is known only in part, such as a shape."""
    held: Shape = None
    """The shape of each element of a tensor list, or of a resource variable's value."""
    length: int | None = None
    """Of a tensor list."""

    @classmethod
    def of(cls, value: Array, dtype: DType | None = None) -> "Fact":
        return cls(dtype or as_dtype(value.dtype), value.shape, value)

    @classmethod
    def of_ints(cls, dtype: DType | None, shape: Dims, elements: Dims) -> "Fact":
        """A scalar or vector of integers, of which any may be unknown."""
        if dtype is None or None in elements:
            return cls(dtype, shape, elements=elements)
        # A size too large for its type is an error at run time.
        if max(map(abs, filter(None, elements)), default=0) > np.iinfo(dtype.numpy).max:
            return cls(dtype, shape)
        value = np.array(elements if shape else elements[0], dtype.numpy)
        value.flags.writeable = False
        return cls(dtype, shape, value)

    @property
    def is_static(self) -> bool:
        """Whether the whole shape is known."""
        return self.shape is not None and None not in self.shape

    @property
    def dims(self) -> Dims:
        if self.shape is None:
            raise Unknown
        return self.shape

    def ranked(self, rank: int, what: str = "the input") -> Dims:
        """The dimensions of a value that must have this rank."""
        if self.shape is None:
            return (None,) * rank
        if len(self.shape) != rank:
            raise InvalidArgumentError(
                f"{what} must have rank {rank}, got shape {shapes.describe(self.shape)}"
            )
        return self.shape

    @property
    def partial_ints(self) -> Dims:
        """The elements, flat, of a small tensor of integers."""
        size = product(self.dims)
        if size is None or size > 2 * MAX_RANK:
            raise Unknown
        if self.value is not None:
            return tuple(self.value.ravel().tolist())
        return self.elements or (None,) * size

    @property
    def ints(self) -> tuple[int, ...]:
        return known(self.partial_ints)

    @property
    def only_int(self) -> int | None:
        """The one element of a scalar, or of the vector that older graphs give for one."""
        if self.value is None or self.value.size != 1:
            return None
        found: int = self.value.item()
        return found

    def as_shape(self) -> Dims:
        """The shape that this vector of sizes stands for."""
        sizes = self.partial_ints
        if any(size is not None and size < 0 for size in sizes):
            raise InvalidArgumentError(f"shape {shapes.describe(sizes)} has a negative dimension")
        return sizes


def known(dims: Sequence[int | None]) -> tuple[int, ...]:
    if None in dims:
        raise Unknown
    return tuple(dims)  # type: ignore[arg-type]


def product(dims: Sequence[int | None]) -> int | None:
    return 0 if 0 in dims else None if None in dims else math.prod(known(dims))


def total(dims: Sequence[int | None]) -> int | None:
    return None if None in dims else sum(known(dims))


def quotient(size: int | None, divisor: int | None) -> int | None:
    if size is None or divisor is None:
        return None
    if divisor < 1 or size % divisor:
        raise InvalidArgumentError(f"a dimension of {size} cannot be divided by {divisor}")
    return size // divisor


def same(sizes: Iterable[int | None], what: str) -> int | None:
    """The one size that several dimensions must have."""
    found = list(dict.fromkeys(size for size in sizes if size is not None))
    if len(found) > 1:
        raise InvalidArgumentError(f"{what} must match, got {found[0]} and {found[1]}")
    return found[0] if found else None


def replaced(dims: Dims, axis: int, *sizes: int | None) -> Dims:
    return (*dims[:axis], *sizes, *dims[axis + 1 :])


def broadcast(a: Dims, b: Dims) -> Dims:
    if a == b or not b:
        return a
    extra = len(a) - len(b)
    result = []
    for m, n in zip((1,) * -extra + a, (1,) * extra + b, strict=True):
        if m != n and m not in (1, None) and n not in (1, None):
            raise InvalidArgumentError(
                f"shapes {shapes.describe(a)} and {shapes.describe(b)} do not broadcast"
            )
        result.append(n if m == 1 or (m is None and n != 1) else m)
    return tuple(result)


def either_shape(a: Shape, b: Shape) -> Shape:
    """What is known of a tensor that has one shape or the other."""
    if a is None or b is None or len(a) != len(b):
        return None
    return tuple(m if m == n else None for m, n in zip(a, b, strict=True))


def either(a: Fact, b: Fact) -> Fact:
    """What is known of a value that is one or the other: `a` itself, if that is all of it."""
    if a is b:
        return a
    shape, held = either_shape(a.shape, b.shape), either_shape(a.held, b.held)
    length = a.length if a.length == b.length else None
    knows_elements = a.value is not None or a.elements is not None
    if (shape, held, length) == (a.shape, a.held, a.length) and not knows_elements:
        return a
    return Fact(a.dtype, shape, held=held, length=length)
