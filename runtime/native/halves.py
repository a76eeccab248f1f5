"""float16 and bfloat16, to and from float32. Integer operations do it alike on every processor."""

from tfir.dialects.proto.dtypes import DType
from tfir.runtime.native.code import Value

# As the bits of a float32.
_INFINITY = 0xFF << 23
_REBIAS = (127 - 15) << 23
_LEAST_NORMAL = _REBIAS + (1 << 23)
_TOO_LARGE = _REBIAS + (31 << 23)
_ONE_HALF = 126 << 23

_DROPPED = 13  # the bits of the fraction that float16 lacks


def widen(x: Value) -> Value:
    bits = x.bits_as(DType.uint16).convert(DType.int32)
    if x.dtype is DType.bfloat16:
        return (bits << 16).bits_as(DType.float32)
    size = ((bits & 0x7FFF) << _DROPPED) + _REBIAS
    # A subnormal number is given the least exponent's leading 1, which is then subtracted.
    subnormal = (size + (1 << 23)).bits_as(DType.float32) - 2.0**-14
    size = size.where(size.compare(">=", _TOO_LARGE), size | _INFINITY)
    size = size.where(size < _LEAST_NORMAL, subnormal.bits_as(DType.int32))
    return (size | (bits & 0x8000) << 16).bits_as(DType.float32)


def narrow(x: Value, dtype: DType) -> Value:
    """Rounds to the nearest, and a tie to even."""
    bits = x.bits_as(DType.int32)
    size = bits & 0x7FFFFFFF
    if dtype is DType.bfloat16:
        result = _rounded(size, 16).where(size > _INFINITY, 0x7FC0)
    else:
        # The last place of 0.5 is the least float16, so adding it rounds a subnormal number.
        subnormal = (size.bits_as(DType.float32) + 0.5).bits_as(DType.int32) - _ONE_HALF
        result = _rounded(size.at_most(_TOO_LARGE) - _REBIAS, _DROPPED)
        result = result.where(size < _LEAST_NORMAL, subnormal).where(size > _INFINITY, 0x7E00)
    return (result | (bits >> 16) & 0x8000).convert(DType.uint16).bits_as(dtype)


def _rounded(bits: Value, dropped: int) -> Value:
    return (bits + ((1 << dropped - 1) - 1) + (bits >> dropped & 1)) >> dropped
