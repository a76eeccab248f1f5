"""Exp, Pow, Sin and Cos of constants, rounded as TensorFlow does on x86-64.

Its vector code is off by up to three units in the last place, and a table such as a window or a
position encoding keeps those errors. Evaluating the same approximations takes dozens of passes,
which only a result that is computed once can afford; other inputs go to NumPy.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from tfir.dialects.proto.tensors import Array
from tfir.runtime.kernels.arguments import frozen
from tfir.runtime.kernels.numeric import round_half_away
from tfir.runtime.kernels.registry import Kernel

_LARGEST_TABLE = 1 << 16
_VECTOR_BYTES = 32

# Coefficients start at the highest power. Constants in parts are subtracted part by part.
_HALF_PI_PARTS = (1.5703125, 4.8398971557617188e-4, -1.6286503523588181e-7, -5.564431554416771e-11)
_SINE = (-1.9592341140837029e-4, 8.332687365561685e-3, -0.16666662039822983)
_COSINE = (2.4372266125283204e-5, -1.388652017340064e-3, 4.166661947965622e-2, -0.5, 1)
_LN2_PARTS = {4: (0.693359375, -2.1219444e-4), 8: (0.693145751953125, 1.4286068203094173e-6)}
_EXP_EVEN = (1.374496379867196e-3, 4.166965186595917e-2, 0.49999988079071045)
_EXP_ODD = (8.368944749236107e-3, 0.166665181517601)
_EXP_NUMERATOR = (1.2617719307481059e-4, 3.0299440770744196e-2, 1)
_EXP_DENOMINATOR = (3.0019850513866446e-6, 2.524483403496841e-3, 0.22726554820815503, 2)
_LOG2_SINGLE = (
    *(0.09701082855463028, -0.16896486282348633, 0.17200836539268494, -0.1789227277040482),
    *(0.20505344867706299, -0.24046677350997925, 0.2885755300521851, -0.3606741428375244),
    0.4808979034423828,
)
_LOG2_SINGLE_LOW = (-0.7213475158826866, 1.4426950417421103)
_LOG2_DOUBLE = (
    *(2.87074255468000586e-9, 2.38957980901884082e-8, 2.31032094540014656e-7),
    *(2.27279857398537278e-6, 2.31271023278625638e-5, 2.47556738444535513e-4),
    2.88543873228900172e-3,
)
_LOG2_DOUBLE_LOW = "0.040037751159850115220"


def _polynomial(coefficients: Sequence[Any], x: Array) -> Any:
    total = coefficients[0]
    for coefficient in coefficients[1:]:
        total = total * x + coefficient
    return total


def _reduced(x: Array, multiple: Array, parts: Sequence[float]) -> Array:
    for part in parts:
        x = x - multiple * part
    return x


def _sine(x: Array, quarter_turns: int = 0) -> Any:
    quadrant = np.rint(x * (2 / math.pi))
    angle = _reduced(x, quadrant, _HALF_PI_PARTS)
    square = angle * angle
    sine = _polynomial(_SINE, square) * square * angle + angle
    quadrant = (quadrant + quarter_turns) % 4
    result = np.where(quadrant % 2, _polynomial(_COSINE, square), sine)
    return np.where(np.abs(x) < 2**14, np.where(quadrant < 2, result, -result), np.nan)


def _exp(x: Array) -> Any:
    twos = np.floor(x * math.log2(math.e) + 0.5)
    rest = _reduced(x, twos, _LN2_PARTS[x.itemsize])
    square = rest * rest
    if x.dtype == np.float32:
        higher = rest * _polynomial(_EXP_ODD, square) + _polynomial(_EXP_EVEN, square)
        result = square * higher + (rest + 1)
    else:
        odd = _polynomial(_EXP_NUMERATOR, square) * rest
        result = 2 * (odd / (_polynomial(_EXP_DENOMINATOR, square) - odd)) + 1
    return np.ldexp(result, twos.astype(np.int32))


def _log2_near_one(x: Array) -> Any:
    """The lowest terms, and the result, have more precision than `x`."""
    if x.dtype == np.float32:
        higher, offset = _polynomial(_LOG2_SINGLE, x - 1), x.astype(float) - 1
        return _polynomial((higher, *_LOG2_SINGLE_LOW), offset) * offset
    ratio = 2 / np.log(np.longdouble(2)) * (x - 1) / (x + 1)
    return _polynomial((*_LOG2_DOUBLE, np.longdouble(_LOG2_DOUBLE_LOW), 1), ratio * ratio) * ratio


def _power(x: Array, y: Array) -> Any:
    """`2 ** (y * log2(abs(x)))`, with the whole part of the exponent kept apart."""
    mantissa, twos = np.frexp(np.abs(x))
    is_low = mantissa < math.sqrt(0.5)
    logarithm = _log2_near_one(np.where(is_low, 2 * mantissa, mantissa))
    large, small = y * (twos - is_low).astype(logarithm.dtype), y * logarithm
    whole = round_half_away(large + small)
    fraction = (large - whole + small).astype(x.dtype)
    carry = round_half_away(fraction)
    result = np.ldexp(_exp((fraction - carry) * math.log(2)), (whole + carry).astype(np.int32))
    return np.where(y == 1, x, result)


# Where long double is only a double, as on Windows, it cannot hold the logarithm of one.
_HAS_LONG_DOUBLE = np.finfo(np.longdouble).nmant > np.finfo(float).nmant

_APPROXIMATIONS: dict[str, tuple[Callable[..., Any], str]] = {
    "Cos": (partial(_sine, quarter_turns=1), "f"),
    "Exp": (_exp, "fd"),
    "Pow": (_power, "fd" if _HAS_LONG_DOUBLE else "f"),
    "Sin": (_sine, "f"),
}
"""By op: the approximation, and the codes of the dtypes for which TensorFlow uses it."""


def table_kernel(op: str, accurate: Kernel) -> Kernel:
    """The kernel for a node of constants. They may yet be fed, so it checks before it reuses."""
    approximate, dtypes = _APPROXIMATIONS[op]
    last: tuple[object, Array] | None = None

    def run(*inputs: Array) -> Any:
        nonlocal last
        if inputs[0].dtype.char not in dtypes or np.broadcast(*inputs).size > _LARGEST_TABLE:
            return accurate(*inputs)
        key, known = [(x.shape, x.tobytes()) for x in inputs], last
        if known is None or known[0] != key:
            known = last = key, frozen(_table(approximate, accurate, inputs))
        return known[1]

    return run


def _table(approximate: Callable[..., Any], accurate: Kernel, inputs: Sequence[Array]) -> Array:
    """Special values, and the elements after the last whole vector, are as in C."""
    flat = [x.ravel() for x in np.broadcast_arrays(*inputs)]
    result: Array = accurate(*[x.astype(float) for x in flat]).astype(flat[0].dtype)
    if count := result.size - result.size % (_VECTOR_BYTES // result.itemsize):
        head, rough = result[:count], approximate(*[x[:count] for x in flat])
        is_ordinary = np.isfinite(rough) & np.isfinite(head) & (head != 0)
        np.copysign(rough, head, out=head, where=is_ordinary)
    return result.reshape(np.broadcast(*inputs).shape)
