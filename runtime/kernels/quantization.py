"""Conversions between floats and quantized integers, and their simulation in floats."""

from typing import Any

import numpy as np

from tfir.dialects.proto.dtypes import DType
from tfir.dialects.proto.tensors import Array
from tfir.runtime.kernels.arguments import require, scalar
from tfir.runtime.kernels.elementwise import zero_where
from tfir.runtime.kernels.numeric import BLOCK, finite_range, round_half_away
from tfir.runtime.kernels.quantized_ranges import Range
from tfir.runtime.kernels.registry import Kernel, kernel

_ROUNDINGS: dict[str, Kernel] = {
    "HALF_AWAY_FROM_ZERO": round_half_away,
    "HALF_TO_EVEN": np.rint,
    "HALF_UP": lambda x: np.floor(x + 0.5),
}


def _along(x: Array, axis: int, *bounds: Array) -> list[Array]:
    """Bounds for the whole tensor (axis -1) or for each slice, ready to broadcast against it."""
    require(-1 <= axis < x.ndim, f"axis {axis} is out of range for rank {x.ndim}")
    shape = () if axis == -1 else (x.shape[axis], *[1] * (x.ndim - axis - 1))
    for bound in bounds:
        fits = bound.size == 1 if axis == -1 else bound.shape == shape[:1]
        require(fits, f"a range must have shape {list(shape[:1])}, got {list(bound.shape)}")
    return [bound.reshape(shape) for bound in bounds]


def _other_axes(x: Array, axis: int) -> tuple[int, ...]:
    return tuple(other for other in range(x.ndim) if other != axis)


def _clamp(x: Any, low: Any, high: Any) -> Any:
    return np.maximum(np.minimum(x, high), low)


def _nudge(low: Array, high: Array, lowest: int, highest: int) -> tuple[Any, Any, Any]:
    """The range, moved so that zero is one of its steps, and the size of a step."""
    step = (high - low) / (highest - lowest)
    zero = round_half_away(_clamp(lowest - low / step, lowest, highest))
    return (lowest - zero) * step, (highest - zero) * step, step


_FAKE_QUANTS = [f"FakeQuantWithMinMax{form}" for form in ("Args", "Vars", "VarsPerChannel")]


@kernel(*_FAKE_QUANTS, *(f"{op}Gradient" for op in _FAKE_QUANTS))
def fake_quant(
    *, op: str, num_bits: int, narrow_range: bool, min: float = 0.0, max: float = 1.0
) -> Kernel:
    """A range from 0 to 0 is one that training has yet to set."""
    require(2 <= num_bits <= 16, f"num_bits must be in [2, 16], got {num_bits}")
    require(min < max, f"min must be less than max, got {min} and {max}")
    lowest, highest = int(narrow_range), (1 << num_bits) - 1
    fixed = np.array(min, np.float32), np.array(max, np.float32)

    def channel_axis(x: Array) -> int:
        require(x.ndim or "PerChannel" not in op, "the input must not be a scalar")
        return x.ndim - 1 if "PerChannel" in op else -1

    def forward(x: Array, *bounds: Array) -> Array:
        low, high = _along(x, channel_axis(x), *(bounds or fixed))
        start, stop, step = _nudge(low, high, lowest, highest)
        per_unit = (highest - lowest) / (high - low)
        zero = np.floor(0.5 - start * per_unit)
        result = np.empty(x.shape, x.dtype)
        rows, out = x.reshape(-1, low.size or 1), result.reshape(-1, low.size or 1)
        height = BLOCK // rows.shape[1] + 1
        for first in range(0, len(rows), height):  # in blocks that stay in the cache
            levels = rows[first : first + height].clip(start, stop, out[first : first + height])
            levels -= start
            if op == "FakeQuantWithMinMaxVars":  # a tie may fall otherwise than in its siblings
                levels /= step
            else:
                levels *= per_unit
            levels -= zero
            levels += 0.5
            np.floor(levels, out=levels)
            levels *= step
        return zero_where((low == 0) & (high == 0), result)

    def backward(grad: Array, x: Array, *bounds: Array) -> Any:
        require(grad.shape == x.shape, "the gradient and the input must have one shape")
        axis = channel_axis(x)
        low, high = _along(x, axis, *(bounds or fixed))
        start, stop, _ = _nudge(low, high, lowest, highest)
        inside = grad * (((x >= start) & (x <= stop)) | ((low == 0) & (high == 0)))
        if not bounds:
            return inside
        return inside, *[(grad * side).sum(_other_axes(x, axis)) for side in (x < start, x > stop)]

    return backward if op.endswith("Gradient") else forward


def _scales(low: Any, high: Any, lowest: Any, highest: Any) -> tuple[Any, Any]:
    """The largest factors that keep each end of a range within the integers."""
    unbounded = finite_range(low.dtype)[1]
    return (
        np.where(lowest * low > 0, lowest / low, unbounded),
        np.where(highest * high > 0, highest / high, unbounded),
    )


@kernel("QuantizeAndDequantize", *(f"QuantizeAndDequantizeV{n}" for n in (2, 3, 4)))
def quantize_and_dequantize(
    *,
    signed_input: bool,
    range_given: bool,
    num_bits: int = 8,
    round_mode: str = "HALF_TO_EVEN",
    narrow_range: bool = False,
    axis: int = -1,
    input_min: float = 0.0,
    input_max: float = 0.0,
) -> Kernel:
    rounded = _ROUNDINGS[round_mode]

    def run(x: Array, *given: Array) -> Array:
        bits = scalar(given[2], "num_bits") if len(given) == 3 else num_bits
        require(0 < bits < 63 - signed_input, f"num_bits is out of range: {bits}")
        bounds = given[:2] or [np.asarray(bound, x.dtype) for bound in (input_min, input_max)]
        if not range_given:
            axes = _other_axes(x, axis)
            bounds = [x.min(axes, initial=np.inf), x.max(axes, initial=-np.inf)]
        low, high = _along(x, axis, *bounds)
        require(not range_given or axis >= 0 or low <= high, f"the range {low} to {high} is empty")
        levels = 1 << (bits - signed_input)
        lowest, highest = np.array([(narrow_range - levels) * signed_input, levels - 1], x.dtype)
        from_low, from_high = _scales(low, high, lowest, highest)
        low_decides = from_low < from_high
        step = np.where(low_decides, low / lowest, high / highest)
        if range_given:
            low = np.where(low_decides, low, lowest * step)
            x = _clamp(x, low, np.where(low_decides, highest * step, high))
        return np.asarray(rounded(x * np.minimum(from_low, from_high)) * step, x.dtype)

    return run


@kernel("QuantizeAndDequantizeV4Grad")
def quantize_and_dequantize_grad(*, axis: int) -> Kernel:
    def run(grad: Array, x: Array, low: Array, high: Array) -> tuple[Any, Array, Array]:
        require(grad.shape == x.shape, "the gradient and the input must have one shape")
        start, stop = _along(x, axis, low, high)
        return grad * ((x >= start) & (x <= stop)), np.zeros_like(low), np.zeros_like(high)

    return run


def _integer_range(dtype: DType, narrow: bool) -> tuple[np.float32, np.float32]:
    lowest, highest = finite_range(dtype.numpy)
    return np.float32(lowest + narrow), np.float32(highest)


@kernel("QuantizeV2")
def quantize(
    *,
    T: DType,
    mode: str,
    round_mode: str,
    narrow_range: bool,
    axis: int,
    ensure_minimum_range: float,
) -> Kernel:
    require(mode == "SCALED" or round_mode != "HALF_TO_EVEN", "HALF_TO_EVEN needs mode SCALED")
    lowest, highest = _integer_range(T, narrow_range and mode == "SCALED")

    def run(x: Array, *bounds: Array) -> tuple[Any, Any, Any]:
        given_low, given_high = _along(x, axis, *bounds)
        require(not (given_high < given_low).any(), "max_range must not be less than min_range")
        magnitude = np.maximum(np.maximum(np.abs(given_low), np.abs(given_high)), 1)
        low = np.minimum(given_low, 0)
        high = np.maximum(np.maximum(given_high, low + magnitude * ensure_minimum_range), 0)
        span = np.float64(highest - lowest)
        if mode == "SCALED":
            scale = np.minimum(*_scales(low, high, lowest, highest))
            low, high = lowest / scale, highest / scale
            levels = _ROUNDINGS[round_mode](_clamp(x, low, high) * scale)
        elif mode == "MIN_FIRST":
            levels = Range(low, high, T.numpy).levels(x)
        else:
            offsets = (_clamp(x, low, high) - low) * (span / (high - low)).astype(np.float32)
            levels = round_half_away(offsets + lowest)
        integers = Range(low, high, T.numpy).clamped(levels)
        return integers, low.reshape(low.shape[:1]), high.reshape(high.shape[:1])

    return run


@kernel("Dequantize")
def dequantize(*, T: DType, mode: str, narrow_range: bool, axis: int, dtype: DType) -> Kernel:
    lowest, highest = _integer_range(T, narrow_range and mode == "SCALED")

    def run(integers: Array, *bounds: Array) -> Any:
        low, high = _along(integers, axis, *bounds)
        x, step = integers.astype(np.float32), (high - low) / (highest - lowest)
        if mode == "SCALED":
            result = x * (
                np.maximum(low / lowest, high / highest) if lowest < 0 else high / highest
            )
        elif mode == "MIN_FIRST":
            result = Range(low, high, T.numpy).floats(x)
        else:
            result = (x - lowest) * step + low
        return result.astype(dtype.numpy, copy=False)

    return run
