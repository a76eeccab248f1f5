"""Quantized tensors that travel with their range, and the ops that change the range.

The range is that of QuantizeV2's mode MIN_FIRST. TensorFlow converts whole tensors in float32 and
single values in float64, and a graph's integers depend on which.
"""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from tfir.dialects.proto.dtypes import DType
from tfir.dialects.proto.errors import UnimplementedError
from tfir.dialects.proto.tensors import Array
from tfir.runtime.kernels.arguments import require
from tfir.runtime.kernels.numeric import finite_range, round_half_away
from tfir.runtime.kernels.registry import Kernel, kernel, plain_kernel

BYTE, WORD = np.dtype(np.uint8), np.dtype(np.int32)

_FRACTION_BITS = 16


class Range(NamedTuple):
    """The floats that the lowest and the highest integer of a dtype stand for."""

    low: Any
    high: Any
    dtype: np.dtype[Any]

    @classmethod
    def of(cls, x: Array, low: Array, high: Array) -> "Range":
        require(low.size == high.size == 1, "each end of a range must be a single value")
        return cls(low.flat[0], high.flat[0], x.dtype)

    @classmethod
    def around_zero(cls, bounds: Iterable[Any], headroom: int) -> "Range":
        """A range of words that is `headroom` times as wide as the bounds need."""
        limit = np.float32(max(map(abs, bounds)) * headroom)
        return cls(-limit, limit, WORD)

    @property
    def step(self) -> Any:
        """The distance between neighbouring integers, in float64."""
        return (self.high - self.low) / np.float64(256**self.dtype.itemsize - 1)

    @property
    def zero(self) -> int:
        """The integer that stands for 0, even if the dtype cannot hold it."""
        return int(self.precise_levels(np.float32(0)))

    def floats(self, integers: Array) -> Any:
        step, lowest = self.step.astype(np.float32), finite_range(self.dtype)[0]
        return (self._start() - lowest * step) + integers.astype(np.float32) * step

    def precise_floats(self, integers: Any) -> Any:
        steps = np.subtract(integers, finite_range(self.dtype)[0], dtype=np.float64)
        return (self._start() + steps * self.step).astype(np.float32)

    def integers(self, x: Array) -> Array:
        return self.clamped(self.levels(x))

    def levels(self, x: Array) -> Any:
        """Whole numbers in float32, which are not yet clamped to the dtype."""
        return self._levels(x, self._scale().astype(np.float32))

    def precise_levels(self, x: Any) -> Any:
        return self._levels(x, self._scale())

    def clamped(self, levels: Any) -> Array:
        exact = np.asarray(levels, np.promote_types(levels.dtype, self.dtype))
        return np.asarray(exact.clip(*finite_range(self.dtype)), self.dtype)

    def outputs(self, integers: Any) -> tuple[Any, Any, Any]:
        """The three results of a quantized op."""
        return integers.astype(self.dtype, copy=False), self.low, self.high

    def _start(self) -> Any:
        """The low end, moved so that zero is one of the steps."""
        step = self.step.astype(np.float32)
        return np.where(step == 0, self.low, round_half_away(self.low / step) * step)

    def _scale(self) -> Any:
        return np.where(self.step == 0, 0, 1 / self.step)

    def _levels(self, x: Any, scale: Any) -> Any:
        start = round_half_away(self.low * scale) - finite_range(self.dtype)[0]
        return round_half_away(x * scale) - start


def require_dtype(dtype: np.dtype[Any], supported: np.dtype[Any]) -> None:
    if dtype != supported:
        raise UnimplementedError(f"q{dtype} is not supported here, only q{supported}")


def _to_bytes(words: Array, source: Range, low: Any, high: Any) -> tuple[Any, Any, Any]:
    """In fixed point, as TensorFlow rounds it."""
    require_dtype(words.dtype, WORD)
    one, span = np.float64(1 << _FRACTION_BITS), high - low
    factor = offset = 0
    if span:
        middle = (source.low + source.high) / 2
        factor = int(255 * one * (source.high - source.low) / span)
        offset = int(middle * (255 / span) * one) - int(round_half_away(one * 255 * low / span))
    fixed = (words.astype(np.int64) * factor >> 32) + offset + (1 << _FRACTION_BITS - 1)
    return Range(low, high, BYTE).outputs((fixed >> _FRACTION_BITS).clip(0, 255))


@plain_kernel("RequantizationRange")
def used_range(x: Array, low: Array, high: Array) -> tuple[Any, Any]:
    require(x.size, "the input must not be empty")
    least, most = Range.of(x, low, high).precise_floats([x.min(), x.max()])
    return np.minimum(least, 0), most


@kernel("Requantize")
def requantize(*, out_type: DType) -> Kernel:
    require_dtype(out_type.numpy, BYTE)

    def run(x: Array, low: Array, high: Array, new_low: Array, new_high: Array) -> Any:
        start, stop, _ = Range.of(x, new_low, new_high)
        require(
            start <= min(stop, 0), f"the new range, {start} to {stop}, must rise from 0 or less"
        )
        return _to_bytes(x, Range.of(x, low, high), start, stop)

    return run


@kernel("QuantizeDownAndShrinkRange")
def shrink_range(*, out_type: DType) -> Kernel:
    narrow = requantize(out_type=out_type)
    return lambda *inputs: narrow(*inputs, *used_range(*inputs))
