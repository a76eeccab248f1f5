"""The gradients of pooling, and pooling that says where each maximum is."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from tfir.dialects.proto.dtypes import DType
from tfir.dialects.proto.tensors import Array
from tfir.runtime.kernels import windows
from tfir.runtime.kernels.arguments import require, require_indices, require_shape, vector, widen
from tfir.runtime.kernels.channels import ALL
from tfir.runtime.kernels.pooling import Pooling, window_counts
from tfir.runtime.kernels.registry import Kernel, kernel
from tfir.runtime.kernels.windows import Window

_NOWHERE = -1


def _pooled_shape(shape: Sequence[int], window: Window) -> tuple[int, ...]:
    return (shape[0], *window.output, shape[-1])


def _search(x: Array, window: Window, prefer: Callable[..., Array], held: Array) -> Array:
    """Visit each window in order, moving into `held` what `prefer(value, held, unset)` picks.

    The result has the flat position in `x` of what each window holds in the end.
    """
    places = np.arange(x.size).reshape(x.shape)
    chosen = np.full(held.shape, _NOWHERE)
    for tap in windows.taps(window, x.shape[1:-1]) if x.size else ():
        outputs, inputs = (ALL, *tap.outputs), (ALL, *tap.inputs)
        better = prefer(x[inputs], held[outputs], chosen[outputs] == _NOWHERE)
        np.copyto(held[outputs], x[inputs], where=better)
        np.copyto(chosen[outputs], places[inputs], where=better)
    return chosen


def _first_maxima(x: Array, window: Window) -> tuple[Array, Array]:
    maxima = np.zeros(_pooled_shape(x.shape, window), x.dtype)
    return maxima, _search(x, window, lambda value, held, unset: (value > held) | unset, maxima)


def route_gradients(gradients: Array, places: Array, shape: Sequence[int]) -> Array:
    """Add each gradient at its flat position in a new array of zeros."""
    out = np.zeros(math.prod(shape), gradients.dtype)
    if out.size:
        np.add.at(out, places.ravel(), gradients.ravel())
    return out.reshape(shape)


def _batch_offsets(x: Array, include_batch_in_index: bool) -> Array:
    step = 0 if include_batch_in_index else math.prod(x.shape[1:])
    return (np.arange(len(x)) * step).reshape(-1, 1, 1, 1)


@kernel("MaxPoolWithArgmax")
def max_pool_with_argmax(
    *, op: str, attrs: Mapping[str, Any], Targmax: DType, include_batch_in_index: bool
) -> Kernel:
    pooling = Pooling.of(op, attrs)

    def run(x: Array) -> Sequence[Array]:
        maps = pooling.arrange(x)
        require(x.size, "the input must not be empty")
        maxima, places = _first_maxima(maps, pooling.window(maps.shape[1:-1]))
        places -= _batch_offsets(x, include_batch_in_index)
        return pooling.restore(maxima, x), places.astype(Targmax.numpy, copy=False)

    return run


@kernel("MaxPoolGradWithArgmax", "MaxPoolGradGradWithArgmax")
def max_pool_grad_with_argmax(
    *, op: str, attrs: Mapping[str, Any], include_batch_in_index: bool
) -> Kernel:
    pooling = Pooling.of(op, attrs)

    def run(x: Array, gradients: Array, argmax: Array) -> Array:
        pooled = _pooled_shape(x.shape, pooling.window(pooling.arrange(x).shape[1:-1]))
        require_shape(argmax, pooled, "argmax")
        places = argmax + _batch_offsets(x, include_batch_in_index)
        require_indices(places, x.size, "argmax")
        if op == "MaxPoolGradGradWithArgmax":
            require_shape(gradients, x.shape, "grad")
            return gradients.take(places)
        require_shape(gradients, pooled, "grad")
        return route_gradients(widen(gradients), places, x.shape).astype(x.dtype, copy=False)

    return run


def _max_pool_grad(x: Array, _: Array, gradients: Array, window: Window) -> Array:
    return route_gradients(gradients, _first_maxima(x, window)[1], x.shape)


def _max_pool_3d_grad(x: Array, maxima: Array, gradients: Array, window: Window) -> Array:
    out = np.zeros(x.shape, gradients.dtype)
    for tap in windows.taps(window, x.shape[1:-1]) if x.size else ():
        outputs, inputs = (ALL, *tap.outputs), (ALL, *tap.inputs)
        # In three dimensions, everything close to the maximum gets the whole gradient.
        out[inputs] += np.where(abs(x[inputs] - maxima[outputs]) < 1e-5, gradients[outputs], 0)
    return out


def _max_pool_grad_grad(x: Array, maxima: Array, gradients: Array, window: Window) -> Array:
    places = _search(x, window, lambda value, held, unset: (value == held) & unset, maxima.copy())
    return np.append(gradients, gradients.dtype.type(0)).take(places)


_MAX_GRADIENTS = {
    "MaxPoolGrad": _max_pool_grad,
    "MaxPoolGradV2": _max_pool_grad,
    "MaxPool3DGrad": _max_pool_3d_grad,
    "MaxPoolGradGrad": _max_pool_grad_grad,
    "MaxPoolGradGradV2": _max_pool_grad_grad,
    "MaxPool3DGradGrad": _max_pool_grad_grad,
}


@kernel(*_MAX_GRADIENTS)
def max_pool_grad(*, op: str, attrs: Mapping[str, Any]) -> Kernel:
    def run(orig_input: Array, orig_output: Array, grad: Array, *given: Array) -> Array:
        pooling = Pooling.of(op, attrs, *given)
        x, gradients = pooling.arrange(orig_input), pooling.arrange(grad, "grad")
        maxima = pooling.arrange(orig_output, "orig_output")
        window = pooling.window(x.shape[1:-1])
        require_shape(maxima, _pooled_shape(x.shape, window), "orig_output")
        require_shape(gradients, x.shape if "GradGrad" in op else maxima.shape, "grad")
        return pooling.restore(_MAX_GRADIENTS[op](x, maxima, gradients, window), grad)

    return run


@kernel("AvgPoolGrad", "AvgPool3DGrad")
def avg_pool_grad(*, op: str, attrs: Mapping[str, Any]) -> Kernel:
    pooling = Pooling.of(op, attrs)

    def run(orig_input_shape: Array, grad: Array) -> Array:
        gradients, given = pooling.arrange(grad, "grad"), vector(orig_input_shape, "the shape")
        require(len(given) == grad.ndim, f"orig_input_shape must have {grad.ndim} values")
        sizes = windows.spatial(given, pooling.data_format)
        out = np.zeros(
            (given[0], *sizes, windows.channel(given, pooling.data_format)), gradients.dtype
        )
        if out.size:
            window = pooling.window(sizes)
            require_shape(gradients, _pooled_shape(out.shape, window), "grad")
            shares = gradients / window_counts(window, sizes, out.dtype)
            for tap in windows.taps(window, sizes):
                out[ALL, *tap.inputs] += shares[ALL, *tap.outputs]
        return pooling.restore(out, grad)

    return run
