"""Elementary functions of float32 vectors, to a few units in the last place.

NaN, infinities and signed zeros come out as in C. Results too small to be normal are zero, as they
are in TensorFlow. Every coefficient is a Taylor term or is fitted to `math`.
"""

import math
from collections.abc import Iterator, Sequence
from fractions import Fraction

import numpy as np

from tfir.dialects.proto.dtypes import DType
from tfir.runtime.native import fit
from tfir.runtime.native.code import Value

_LN2_HIGH = 355 / 512  # few enough bits that its multiples are exact
_LN2_LOW = math.log(2) - _LN2_HIGH
_ROUNDER = 1.5 * 2**23  # adding it leaves the nearest integer in the low bits
_BIASED_ROUNDER = _ROUNDER + 127  # and this one leaves it as a float's exponent is stored
_SMALLEST_NORMAL = 2.0**-126
_UNDERFLOW = -87.33654  # the least x whose exp is normal
_OVERFLOW = 89.0
_REDUCED = 0.347  # half of ln 2, and a little more
_ERFC_UNDERFLOW = 9.1945  # the greatest x whose erfc is normal
_ERF_SATURATION = 4.0


def _polynomial(x: Value, coefficients: Sequence[float]) -> Value:
    total = x.lift(coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        total = total.multiply_add(x, coefficient)
    return total


def _expm1_tail(r: float) -> float:
    return sum(r**k / math.factorial(k + 2) for k in range(12))


def _expm1_over_argument() -> list[float]:
    """The coefficients of (exp(r) - 1) / r, for a reduced argument."""
    return [1, *fit.polynomial(_expm1_tail, -_REDUCED, _REDUCED, 4)]


def _exponent(x: Value, factor: float = 1) -> tuple[Value, Value]:
    """The integer n nearest to `factor` x / ln 2, and the bits of 2**n: 0 at -127, inf at 128."""
    rounded = x.multiply_add(factor / math.log(2), _BIASED_ROUNDER)
    return rounded - _BIASED_ROUNDER, rounded.bits_as(DType.int32) << 23


def _remainder(x: Value, n: Value, sign: int = 1) -> Value:
    """x - `sign` n ln 2."""
    return n.multiply_add(-sign * _LN2_LOW, n.multiply_add(-sign * _LN2_HIGH, x))


def _float(bits: Value) -> Value:
    return bits.bits_as(DType.float32)


def exp(x: Value) -> Value:
    bounded = x.at_least(_UNDERFLOW).at_most(_OVERFLOW)
    n, power = _exponent(bounded)
    fraction = _polynomial(_remainder(bounded, n), [1, *_expm1_over_argument()])
    # 2**128 is no float, so the top of the range is scaled in two steps.
    most = power.at_most(254 << 23)
    return fraction * _float(most).where(x < _UNDERFLOW, 0) * _float(power - most + (127 << 23))


def _expm1_of_moderate(r: Value, power: Value, factor: int = 1) -> Value:
    """2**n exp(`factor` r) - 1, with the sign of a zero kept."""
    coefficients = [c * factor ** (k + 1) for k, c in enumerate(_expm1_over_argument())]
    scale = _float(power)
    return (scale * r).multiply_add(_polynomial(r, coefficients), -(scale.lift(1) - scale))


def expm1(x: Value) -> Value:
    bounded = x.at_least(-20).at_most(20)
    n, power = _exponent(bounded)
    moderate = _expm1_of_moderate(_remainder(bounded, n), power)
    return moderate.where(x > 20, exp(x)).call("copysign", x)


def tanh(x: Value) -> Value:
    x = x.at_least(-10).at_most(10)
    n, power = _exponent(x, 2)
    grown = _expm1_of_moderate(n.multiply_add(-math.log(2) / 2, x), power, 2)
    return grown / (grown + 2)


def _falling_slope(r: float) -> float:
    return -1 + r * _expm1_tail(-r)


def sigmoid(x: Value) -> Value:
    """4 / (4 + 4 exp(-x)): the divisor overflows just where the result would not be normal."""
    x = x.at_least(-88).at_most(20)
    n, power = _exponent(x, -1)
    slope = fit.polynomial(_falling_slope, -_REDUCED, _REDUCED, 4)
    fraction = _polynomial(_remainder(x, n, -1), [4 * c for c in (1, *slope)])
    return x.lift(4) / fraction.multiply_add(_float(power), 4)


def _reduce_log(x: Value, dtype: DType, terms: int) -> tuple[Value, Value]:
    """For x = 2**n m with m between sqrt(1/2) and sqrt(2): n, and log m by the series of atanh."""
    is_subnormal = x < _SMALLEST_NORMAL
    bits = x.where(is_subnormal, x * 2.0**23).bits_as(DType.int32)
    exponent = (bits - int(np.float32(math.sqrt(0.5)).view(np.int32))) >> 23
    m = _float(bits - (exponent << 23)).convert(dtype)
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


def _parts_of_pi() -> Iterator[float]:
    """Three positive floats whose sum is pi, to 72 bits."""
    rest = Fraction(math.pi) + Fraction(math.sin(math.pi))  # the sine is what `math.pi` lacks
    for _ in range(3):
        unit = Fraction(2) ** (math.frexp(rest)[1] - 24)
        yield float(rest - rest % unit)
        rest %= unit


def _shifted_sine(x: Value, shift: float) -> Value:
    """sin(x + shift pi). The caller keeps x below 2**20, where turns are counted exactly."""
    turns = x.multiply_add(1 / math.pi, shift) + _ROUNDER
    r, n = x, turns - _ROUNDER - shift
    for part in _parts_of_pi():
        r = n.call("fma", -part, r)
    result = r * _polynomial(r * r, fit.polynomial(_sine_over_root, 0, 1.65**2, 5))
    result = result.at_least(-1).at_most(1)
    return _float(result.bits_as(DType.int32) ^ turns.bits_as(DType.int32) << 31)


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
    angle = slope * _polynomial(slope * slope, fit.polynomial(_arctangent_over_root, 0, 1, 9))
    angle = angle.where(is_steep, angle.lift(math.pi / 2) - angle)
    angle = angle.where(x.bits_as(DType.int32) < 0, angle.lift(math.pi) - angle)
    return angle.call("copysign", y)


def _erf_over_root(square: float) -> float:
    return math.erf(math.sqrt(square)) / math.sqrt(square)


def _scaled_erfc(x: float) -> float:
    return math.erfc(x) * math.exp(x * x)


def erfc(x: Value) -> Value:
    size = x.call("fabs")
    bounded = size.at_most(_ERFC_UNDERFLOW)
    n, power = _exponent(bounded * bounded, -1)
    # The square is never rounded, since exp would magnify its error.
    r = n.multiply_add(-_LN2_LOW, (-bounded).call("fma", bounded, n * -_LN2_HIGH))
    above, below = fit.ratio(_scaled_erfc, _ERFC_UNDERFLOW, 4, 5)
    scaled = _polynomial(bounded, above) / _polynomial(bounded, below)
    scale = _float(power).where(size > _ERFC_UNDERFLOW, 0)
    tail = _polynomial(r, [1, *_expm1_over_argument()]) * scaled * scale
    return tail.where(x.bits_as(DType.int32) < 0, tail.lift(2) - tail)


def _log2_erfc(x: float) -> float:
    return math.log2(math.erfc(x + 2))


def erf(x: Value) -> Value:
    size = x.call("fabs").at_most(_ERF_SATURATION)
    near = x * _polynomial(x * x, fit.polynomial(_erf_over_root, 0, 1, 6))
    exponent = _polynomial(size - 2, fit.polynomial(_log2_erfc, -1, _ERF_SATURATION - 2, 8))
    n, power = _exponent(exponent, math.log(2))
    fraction = _polynomial(exponent - n, fit.polynomial(math.exp2, -0.5, 0.5, 5))
    far = (-fraction).multiply_add(_float(power), 1).call("copysign", x)
    return far.where(size < 1, near)
