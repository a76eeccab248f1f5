"""Evenly spaced numbers."""

import numpy as np

from tfir.dialects.proto.errors import InvalidArgumentError
from tfir.dialects.proto.tensors import Array
from tfir.runtime.kernels.arguments import require, scalar
from tfir.runtime.kernels.numeric import is_integer, widened
from tfir.runtime.kernels.registry import plain_kernel


def range_length(start: Array, limit: Array, delta: Array) -> int:
    # Old graphs give vectors of one element.
    require(start.ndim < 2 and limit.ndim < 2 and delta.ndim < 2, "the inputs must be scalars")
    first, end, step = start.item(), limit.item(), delta.item()
    if not (first <= end if step > 0 else step < 0 and first >= end):
        raise InvalidArgumentError(f"steps of {step} do not lead from {first} to {end}")
    if is_integer(start):
        return int(-((first - end) // step))
    count = np.ceil(np.abs((limit - start) / delta)).item()
    require(np.isfinite(count), f"steps of {step} never lead from {first} to {end}")
    return int(count)


@plain_kernel("Range")
def arithmetic_range(start: Array, limit: Array, delta: Array) -> Array:
    count, first, end = range_length(start, limit, delta), start.item(), limit.item()
    if is_integer(start) and abs(end - first) < 2**53:  # np.arange counts in floating point
        return np.asarray(np.arange(first, end, delta.item(), dtype=start.dtype))
    return np.asarray(start + np.arange(count).astype(start.dtype) * delta)


@plain_kernel("LinSpace")
@widened
def lin_space(start: Array, stop: Array, num: Array) -> Array:
    require(start.ndim == stop.ndim == 0, "start and stop must be scalars")
    count = scalar(num, "num")
    require(count > 0, f"num must be positive, got {count}")
    result = np.asarray(
        start + np.arange(count, dtype=start.dtype) * ((stop - start) / (count - 1))
    )
    result[-1] = stop
    result[0] = start
    return result
