"""Activation functions and biases, and their gradients."""

from collections.abc import Callable
from typing import Any

import numpy as np

from tfir.dialects.proto.errors import InvalidArgumentError
from tfir.dialects.proto.tensors import Array
from tfir.runtime.kernels.arguments import require, require_rank, widen
from tfir.runtime.kernels.channels import per_channel
from tfir.runtime.kernels.halves import unary_kernel
from tfir.runtime.kernels.numeric import in_blocks
from tfir.runtime.kernels.registry import Kernel, kernel, plain_kernel
from tfir.runtime.kernels.windows import channels_first

SELU_SCALE = 1.0507009873554804934193349852946
SELU_SCALE_ALPHA = 1.7580993408473768599402175208123


@unary_kernel("Relu")
def relu(x: Array) -> Array:
    # Against a scalar, `clip` starts more slowly than `maximum` but runs twice as fast.
    large = x.size > 8192 and x.dtype == np.float32
    out: Array = x.clip(0, np.inf) if large else np.maximum(x, x.dtype.type(0))
    return out


@unary_kernel("Relu6")
def relu6(x: Array) -> Array:
    out: Array = widen(x).clip(0, 6)
    return out.astype(x.dtype, copy=False)


@kernel("LeakyRelu")
def leaky_relu(*, alpha: float) -> Kernel:
    def run(x: Array) -> Array:
        leaked = x * x.dtype.type(alpha)
        # Selecting is several times slower than comparing, which gives the same for these slopes.
        out: Array = np.maximum(x, leaked) if 0 < alpha <= 1 else np.where(x > 0, x, leaked)
        return out

    return run


def _exponential_linear(x: Array, scale: float, negative_scale: float) -> Array:
    """TensorFlow, too, subtracts from `exp`. NumPy's `expm1` is far slower without AVX-512."""

    def apply(part: Array) -> Any:
        return (np.exp(np.minimum(part, 0)) - 1) * negative_scale + np.maximum(part, 0) * scale

    return in_blocks(apply, widen(x)).astype(x.dtype, copy=False)


@unary_kernel("Elu")
def elu(x: Array) -> Array:
    return _exponential_linear(x, 1, 1)


@unary_kernel("Selu")
def selu(x: Array) -> Array:
    return _exponential_linear(x, SELU_SCALE, SELU_SCALE_ALPHA)


@unary_kernel("Softplus")
def softplus(x: Array) -> Array:
    def apply(part: Array) -> Any:
        tail = np.exp(-np.abs(part))
        total = tail + 1
        # `log1p`, but quicker: the second term restores what the sum rounded away.
        return np.log(total) + (tail - (total - 1)) / total + np.maximum(part, 0)

    return in_blocks(apply, widen(x)).astype(x.dtype, copy=False)


@unary_kernel("Softsign")
def softsign(x: Array) -> Array:
    out: Array = x / (np.abs(x) + x.dtype.type(1))
    return out


def _shifted(logits: Array) -> Array:
    """A new array whose rows peak at zero, so that `exp` cannot overflow."""
    require(logits.ndim >= 1, "logits must have at least one dimension, got a scalar")
    wide = widen(logits)
    out: Array = wide - wide.max(-1, keepdims=True, initial=-np.inf)
    return out


@plain_kernel("Softmax")
def softmax(logits: Array) -> Array:
    out = _shifted(logits)
    np.exp(out, out=out)
    out /= out.sum(-1, keepdims=True)
    return out.astype(logits.dtype, copy=False)


@plain_kernel("LogSoftmax")
def log_softmax(logits: Array) -> Array:
    out = _shifted(logits)
    out -= np.log(np.exp(out).sum(-1, keepdims=True))
    return out.astype(logits.dtype, copy=False)


def _channel_axis(x: Array, data_format: str) -> int:
    if x.ndim < 2:
        raise InvalidArgumentError(f"the input must have rank 2 or more, got {list(x.shape)}")
    return 1 if channels_first(data_format) else x.ndim - 1


@kernel("BiasAdd", "BiasAddV1")
def bias_add(*, data_format: str = "NHWC") -> Kernel:
    def run(x: Array, bias: Array) -> Array:
        axis = _channel_axis(x, data_format)
        require_rank(bias, 1, "the bias")
        if len(bias) != x.shape[axis]:
            raise InvalidArgumentError(
                f"an input of shape {list(x.shape)} needs {x.shape[axis]} biases, got {len(bias)}"
            )
        return per_channel(x, axis, [(np.add, bias)])

    return run


@kernel("BiasAddGrad")
def bias_add_grad(*, data_format: str) -> Kernel:
    def run(gradients: Array) -> Array:
        axis, wide = _channel_axis(gradients, data_format), widen(gradients)
        others = tuple(other for other in range(wide.ndim) if other != axis)
        # NumPy sums outer axes one row after another, which loses too much in float32.
        out: Array = wide.sum(others, np.float64 if wide.dtype.kind == "f" else wide.dtype)
        return out.astype(gradients.dtype)

    return run


# Each takes the gradients and the features; those of Elu and Selu take the outputs instead.
GRADIENTS: dict[str, Callable[[Array, Array], Array]] = {
    "ReluGrad": lambda g, x: g * (x > 0),
    "Relu6Grad": lambda g, x: g * ((x > 0) & (x < 6)),
    "EluGrad": lambda g, y: np.where(y < 0, (y + 1) * g, g),
    "SeluGrad": lambda g, y: np.where(y >= 0, g * SELU_SCALE, (y + SELU_SCALE_ALPHA) * g),
    "SoftplusGrad": lambda g, x: g / (np.exp(-x) + 1),
    "SoftsignGrad": lambda g, x: g / np.square(np.abs(x) + 1),
}


@kernel(*GRADIENTS, "LeakyReluGrad")
def gradient(*, op: str, alpha: float = 0.0) -> Kernel:
    function = GRADIENTS.get(op, lambda g, x: np.where(x > 0, g, g * alpha))

    def run(gradients: Array, features: Array) -> Array:
        if gradients.shape != features.shape:
            raise InvalidArgumentError(
                "gradients and features must have one shape, "
                f"got {list(gradients.shape)} and {list(features.shape)}"
            )
        return function(widen(gradients), widen(features)).astype(gradients.dtype, copy=False)

    return run
