"""exp, log, tanh, sigmoid and erf of float32 vectors, to a few units in the last place.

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


def log(x: Value) -> Value:
    is_subnormal = x < _SMALLEST_NORMAL
    bits = x.where(is_subnormal, x * 2.0**23).bits_as(DType.int32)
    # x = 2**n m with m between sqrt(1/2) and sqrt(2), and log m = 2 atanh((m - 1) / (m + 1)).
    exponent = (bits - int(np.float32(math.sqrt(0.5)).view(np.int32))) >> 23
    m = (bits - (exponent << 23)).bits_as(DType.float32)
    n = exponent.where(is_subnormal, exponent - 23).convert(DType.float32)
    s = (m - 1) / (m + 1)
    log_m = (s * s * s).multiply_add(_polynomial(s * s, [2 / 3, 2 / 5, 2 / 7, 2 / 9]), s + s)
    result = n.multiply_add(_LN2_HIGH, n.multiply_add(_LN2_LOW, log_m))
    special = x.where(x < 0, math.nan).where(x.compare("==", 0), -math.inf)
    return special.where((x > 0) & (x < math.inf), result)


def log1p(x: Value) -> Value:
    # The second factor undoes the rounding of 1 + x.
    total = x + 1
    result = log(total) * (x / (total - 1))
    return result.where(total.compare("==", 1) | x.compare("==", math.inf), x)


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
