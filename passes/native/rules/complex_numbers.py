"""Rules for complex64, which native code keeps as two real tensors and never returns."""

from typing import Any

import attrs
import numpy as np

from tfir.dialects.proto.dtypes import DType
from tfir.passes.native.builder import Tensor, Unsupported, unless
from tfir.passes.native.rules.table import ON_COMPLEX, RULES, Site, rule

# These treat the real and the imaginary parts alike, and give one result.
_LINEAR = (
    *("Add", "AddV2", "AddN", "Sub", "Neg", "Sum"),
    *("Reshape", "ExpandDims", "Squeeze", "EnsureShape", "Transpose", "ReverseV2"),
    *("Slice", "StridedSlice", "Pad", "ConcatV2", "Pack"),
)


@attrs.frozen(eq=False)
class Complex:
    parts: tuple[Tensor, ...]
    """The real and the imaginary."""

    @classmethod
    def of(cls, *parts: Tensor) -> "Complex":
        unless(parts[0].dtype is DType.float32, "there is no native code for complex128")
        shape = np.broadcast_shapes(*(part.shape for part in parts))
        return cls(tuple(part.broadcast(shape) for part in parts))


def is_complex(x: Any) -> bool:
    return isinstance(x, Complex) or (isinstance(x, Tensor) and x.dtype.numpy.kind == "c")


def parts(x: Tensor | Complex) -> tuple[Tensor, ...]:
    if isinstance(x, Complex):
        return x.parts
    if (known := x.known) is None:
        raise Unsupported("the complex numbers are not made in native code")
    return Complex.of(*(x.builder.constant(each.copy()) for each in (known.real, known.imag))).parts


def _on_part(site: Site, index: int) -> Tensor:
    inputs = [parts(x)[index] if is_complex(x) else x for x in site.inputs]
    result = RULES[site.op](attrs.evolve(site, inputs=inputs), *inputs)
    return result if isinstance(result, Tensor) else result[0]


def linear(site: Site, *inputs: Any) -> Complex:
    return Complex.of(_on_part(site, 0), _on_part(site, 1))


def of_shape(site: Site, x: Any) -> Tensor:
    return _on_part(site, 0)


def multiply(site: Site, x: Any, y: Any) -> Complex:
    (a, b), (c, d) = parts(x), parts(y)
    return Complex.of(a * c - b * d, a * d + b * c)


ON_COMPLEX.update(dict.fromkeys(_LINEAR, linear))
ON_COMPLEX.update(Shape=of_shape, Size=of_shape, Rank=of_shape, Mul=multiply)


@rule("Complex")
def from_parts(site: Site, real: Tensor, imaginary: Tensor) -> Complex:
    return Complex.of(real, imaginary)


@rule("Real", "Imag", takes_complex=True)
def part(site: Site, x: Any) -> Tensor:
    return parts(x)[site.op == "Imag"]


@rule("Conj", takes_complex=True)
def conjugate(site: Site, x: Any) -> Complex:
    real, imaginary = parts(x)
    return Complex.of(real, imaginary.apply("negate"))


@rule("ComplexAbs", takes_complex=True)
def magnitude(site: Site, x: Any) -> Tensor:
    """In double precision, where no square overflows. As in C, an infinity outweighs a NaN."""
    a, b = (each.cast(DType.float64) for each in parts(x))
    size = (a * a + b * b).apply("sqrt").cast(DType.float32)
    is_a_huge, is_b_huge = (each.apply("absolute").apply("equal", np.inf) for each in parts(x))
    return site.builder.select(is_a_huge | is_b_huge, np.inf, size)
