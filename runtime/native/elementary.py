"""Elementary functions of float32 vectors, to a few units in the last place.

NaN, infinities and signed zeros come out as in C. Results too small to be normal are zero, as they
are in TensorFlow. Every coefficient is a Taylor term or is interpolated from `math`.
"""

import math
from collections.abc import Callable, Sequence
from functools import cache

import numpy as np

from tfir.dialects.proto.dtypes import DType
from tfir.runtime.native.code import Value

_LN2_HIGH = 355 / 512  # few enough bits that its multiples are exact
_LN2_LOW = math.log(2) - _LN2_HIGH
_ROUNDER = 1.5 * 2**23  # adding it leaves the nearest integer in the low bits
_SMALLEST_NORMAL = 2.0**-126
_UNDERFLOW = -87.33654  # the least x whose exp is normal
_OVERFLOW = 89.0
_ERFC_UNDERFLOW = 9.5
_PI_HIGH = round(math.pi * 2**30) / 2**30  # its multiples are exact in double precision
_PI_LOW = math.pi - _PI_HIGH + math.sin(math.pi)  # the sine is what `math.pi` lacks


def _polynomial(x: Value, coefficients: Sequence[float]) -> Value:
    total = x.lift(coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        total = total.multiply_add(x, coefficient)
    return total


@cache
def _interpolate(f: Callable[[float], float], low: float, high: float, degree: int) -> list[float]:
    series = np.polynomial.Chebyshev.interpolate(np.vectorize(f), degree, (low, high))
    return [float(c) for c in series.convert(kind=np.polynomial.Polynomial).coef]


def _expm1_tail(r: float) -> float:
    return sum(r**k / math.factorial(k + 2) for k in range(12))


def _reduce_exp(x: Value) -> tuple[Value, Value]:
    """For x = n ln 2 + r: n in the position of a float's exponent, and exp(r) - 1."""
    rounded = x.multiply_add(1 / math.log(2), _ROUNDER)
    n = rounded - _ROUNDER
    r = n.multiply_add(-_LN2_LOW, n.multiply_add(-_LN2_HIGH, x))
    tail = _polynomial(r, _interpolate(_expm1_tail, -0.347, 0.347, 4))
    return rounded.bits_as(DType.int32) << 23, (r * r).multiply_add(tail, r)


def _power_of_two(exponent: Value) -> Value:
    return (exponent + (127 << 23)).bits_as(DType.float32)


def _exp_of_negative(x: Value) -> Value:
    exponent, fraction = _reduce_exp(x.at_least(_UNDERFLOW))
    scale = _power_of_two(exponent).where(x < _UNDERFLOW, 0)
    return scale.multiply_add(fraction, scale)


def exp(x: Value) -> Value:
    exponent, fraction = _reduce_exp(x.at_least(_UNDERFLOW).at_most(_OVERFLOW))
    # 2**128 is no float, so the top of the range is scaled in two steps.
    top = exponent.at_most(127 << 23)
    scale = _power_of_two(top).where(x < _UNDERFLOW, 0)
    return scale.multiply_add(fraction, scale) * _power_of_two(exponent - top)


def _expm1_of_moderate(x: Value) -> Value:
    exponent, fraction = _reduce_exp(x)
    scale = _power_of_two(exponent)
    return scale.multiply_add(fraction, scale - 1)


def expm1(x: Value) -> Value:
    moderate = _expm1_of_moderate(x.at_least(-20).at_most(20))
    return moderate.where(x > 20, exp(x)).call("copysign", x)


def tanh(x: Value) -> Value:
    size = x.call("fabs").at_most(10)
    grown = _expm1_of_moderate(size + size)
    result = grown / (grown + 2)
    return result.call("copysign", x)


def sigmoid(x: Value) -> Value:
    small = _exp_of_negative(x.call("copysign", -1))
    return small.where(x > 0, 1) / (small + 1)


def _reduce_log(x: Value, dtype: DType, terms: int) -> tuple[Value, Value]:
    """For x = 2**n m with m between sqrt(1/2) and sqrt(2): n, and log m by the series of atanh."""
    is_subnormal = x < _SMALLEST_NORMAL
    bits = x.where(is_subnormal, x * 2.0**23).bits_as(DType.int32)
    exponent = (bits - int(np.float32(math.sqrt(0.5)).view(np.int32))) >> 23
    m = (bits - (exponent << 23)).bits_as(DType.float32).convert(dtype)
    n = exponent.where(is_subnormal, exponent - 23).convert(dtype)
    s = (m - 1) / (m + 1)
    series = _polynomial(s * s, [2 / (2 * k + 3) for k in range(terms)])
    return n, (s * s * s).multiply_add(series, s + s)


def _with_ends_of_log(x: Value, logarithm: Value) -> Value:
    special = x.where(x < 0, math.nan).where(x.compare("==", 0), -math.inf)
    return special.convert(logarithm.dtype).where((x > 0) & (x < math.inf), logarithm)


def log(x: Value) -> Value:
    n, log_m = _reduce_log(x, DType.float32, 4)
    return _with_ends_of_log(x, n.multiply_add(_LN2_HIGH, n.multiply_add(_LN2_LOW, log_m)))


def pow(x: Value, y: Value) -> Value:
    """The exponent is found in double precision, since exp magnifies its error."""
    size = x.call("fabs")
    n, log_m = _reduce_log(size, DType.float64, 6)
    logarithm = _with_ends_of_log(size, n.multiply_add(math.log(2), log_m))
    exponent = (logarithm * y.convert(DType.float64)).at_least(-100).at_most(100)
    high = exponent.convert(DType.float32)
    low = (exponent - high.convert(DType.float64)).convert(DType.float32)
    result = (exp(high) * (low + 1)).where(size.compare("==", 1), 1)
    is_whole, is_even = (each.call("floor").compare("==", each) for each in (y, y * 0.5))
    result = result.where(is_whole & ~is_even, result.call("copysign", x))
    result = result.where(~is_whole & (x < 0) & (size < math.inf), math.nan)
    return result.where(y.compare("==", 0), 1)


def log1p(x: Value) -> Value:
    # The second factor undoes the rounding of 1 + x.
    total = x + 1
    result = log(total) * (x / (total - 1))
    return result.where(total.compare("==", 1) | x.compare("==", math.inf), x)


def _sine_over_root(square: float) -> float:
    return math.sin(math.sqrt(square)) / math.sqrt(square)


def _shifted_sine(x: Value, shift: float) -> Value:
    """sin(x + shift pi). The caller keeps x below 2**20, where turns are taken off exactly."""
    wide = x.convert(DType.float64)
    turns = wide.multiply_add(1 / math.pi, shift).call("rint") + 0.0  # never -0.0
    n = turns - shift
    r = n.multiply_add(-_PI_LOW, n.multiply_add(-_PI_HIGH, wide)).convert(DType.float32)
    result = r * _polynomial(r * r, _interpolate(_sine_over_root, 0, math.pi**2 / 4, 5))
    is_odd = (turns.convert(DType.float32) + _ROUNDER).bits_as(DType.int32) << 31
    return (result.bits_as(DType.int32) ^ is_odd).bits_as(DType.float32)


def sin(x: Value) -> Value:
    return _shifted_sine(x, 0)


def cos(x: Value) -> Value:
    return _shifted_sine(x, 0.5)


def _arctangent_over_root(square: float) -> float:
    return math.atan(math.sqrt(square)) / math.sqrt(square)


def atan2(y: Value, x: Value) -> Value:
    rise, run = y.call("fabs"), x.call("fabs")
    is_steep = rise > run
    slope = rise.where(is_steep, run) / run.where(is_steep, rise)
    slope = slope.where(rise.compare("==", run), rise.where(rise > 0, 1))  # 0 / 0 and inf / inf
    angle = slope * _polynomial(slope * slope, _interpolate(_arctangent_over_root, 0, 1, 9))
    angle = angle.where(is_steep, angle.lift(math.pi / 2) - angle)
    angle = angle.where(x.bits_as(DType.int32) < 0, angle.lift(math.pi) - angle)
    return angle.call("copysign", y)


def _erf_over_root(square: float) -> float:
    return math.erf(math.sqrt(square)) / math.sqrt(square)


def _scaled_erfc(u: float) -> float:
    x = 2 / (u + 0.5) - 2
    return math.erfc(x) * math.exp(x * x) / (u + 0.5)


def _erfc_of_size(x: Value) -> Value:
    size = x.call("fabs").at_most(_ERFC_UNDERFLOW)
    t = size.lift(2) / (size + 2)
    scaled = t * _polynomial(t - 0.5, _interpolate(_scaled_erfc, 2 / 11.5 - 0.5, 0.5, 10))
    # The square is split into an exact part and a small one, since exp would magnify its error.
    high = (size.bits_as(DType.int32) & -(1 << 12)).bits_as(DType.float32)
    rest = (high - size) * (high + size)
    correction = _polynomial(rest, [1 / math.factorial(k) for k in range(5)])
    return _exp_of_negative(-(high * high)) * (scaled * correction)


def erfc(x: Value) -> Value:
    tail = _erfc_of_size(x)
    return tail.where(x < 0, tail.lift(2) - tail)


def erf(x: Value) -> Value:
    near = x * _polynomial(x * x, _interpolate(_erf_over_root, 0, 1, 6))
    far = (x.lift(1) - _erfc_of_size(x)).call("copysign", x)
    return far.where(x.call("fabs") < 1, near)
