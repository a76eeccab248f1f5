"""Batch and local response normalization, and their gradients."""

from collections.abc import Sequence

import numpy as np

from tfir.dialects.proto.errors import InvalidArgumentError
from tfir.dialects.proto.tensors import Array
from tfir.runtime.kernels import windows
from tfir.runtime.kernels.arguments import require, require_rank, widen
from tfir.runtime.kernels.channels import per_channel
from tfir.runtime.kernels.pooling import pool
from tfir.runtime.kernels.registry import Kernel, kernel

_BAND_LIMIT = 384
"""Up to this many channels, LRN sums neighbours by a matrix product, as TensorFlow does."""


def _channel_axis(x: Array, data_format: str, **vectors: Array) -> int:
    """The axis of the channels, each of which must have one value in each of `vectors`."""
    if x.ndim not in (4, 5):
        raise InvalidArgumentError(f"x must have rank 4 or 5, got shape {list(x.shape)}")
    axis = 1 if windows.channels_first(data_format) else x.ndim - 1
    for name, values in vectors.items():
        if values.shape != (x.shape[axis],):
            raise InvalidArgumentError(
                f"{name} must have shape [{x.shape[axis]}], got {list(values.shape)}"
            )
    return axis


def _channel_sum(x: Array, axis: int) -> Array:
    # NumPy sums outer axes one row after another, which loses too much in float32.
    total: Array = x.sum(tuple(other for other in range(x.ndim) if other != axis), np.float64)
    return total.astype(x.dtype)


@kernel("FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3")
def fused_batch_norm(
    *, op: str, epsilon: float, exponential_avg_factor: float, data_format: str, is_training: bool
) -> Kernel:
    reserved = (np.zeros((), np.float32),) if op.endswith("V3") else ()
    factor = exponential_avg_factor

    def run(x: Array, scale: Array, offset: Array, mean: Array, variance: Array) -> Sequence[Array]:
        axis = _channel_axis(x, data_format, scale=scale, offset=offset)
        if not is_training or factor != 1:
            _channel_axis(x, data_format, mean=mean, variance=variance)
        if not x.size:
            return x, *[np.full_like(scale, np.nan)] * 4, *reserved
        wide, used_mean, used_variance = widen(x), mean, variance
        if is_training:
            count = x.size // len(scale)
            used_mean = _channel_sum(wide, axis) / count
            centered = per_channel(wide, axis, [(np.subtract, used_mean)])
            used_variance = _channel_sum(np.square(centered, out=centered), axis) / count
            unbiased = used_variance * (count / max(count - 1, 1))
            mean = used_mean if factor == 1 else (1 - factor) * mean + factor * used_mean
            variance = unbiased if factor == 1 else (1 - factor) * variance + factor * unbiased
        gain = scale / np.sqrt(used_variance + epsilon)
        steps = [(np.subtract, used_mean), (np.multiply, gain), (np.add, offset)]
        y = per_channel(wide, axis, steps).astype(x.dtype, copy=False)
        return y, mean, variance, used_mean, used_variance, *reserved

    return run


@kernel("FusedBatchNormGrad", "FusedBatchNormGradV2", "FusedBatchNormGradV3")
def fused_batch_norm_grad(*, epsilon: float, data_format: str, is_training: bool) -> Kernel:
    def run(
        y_backprop: Array, x: Array, scale: Array, mean: Array, variance: Array, *_: Array
    ) -> Sequence[Array]:
        axis = _channel_axis(
            x, data_format, scale=scale, reserve_space_1=mean, reserve_space_2=variance
        )
        require(x.shape == y_backprop.shape, "x and y_backprop must have one shape")
        unused = np.zeros(0, scale.dtype)
        if not x.size:
            return x, np.zeros_like(scale), np.zeros_like(scale), unused, unused
        gradients, count = widen(y_backprop), x.size // len(scale)
        inverse = 1 / np.sqrt(variance + epsilon)
        normal = per_channel(widen(x), axis, [(np.subtract, mean), (np.multiply, inverse)])
        scale_backprop = _channel_sum(gradients * normal, axis)
        offset_backprop = _channel_sum(gradients, axis)
        if is_training:
            steps = [(np.multiply, scale_backprop / count), (np.add, offset_backprop / count)]
            gradients = gradients - per_channel(normal, axis, steps)
        x_backprop = per_channel(gradients, axis, [(np.multiply, scale * inverse)])
        return x_backprop.astype(x.dtype), scale_backprop, offset_backprop, unused, unused

    return run


@kernel("BatchNormWithGlobalNormalization")
def global_batch_norm(*, variance_epsilon: float, scale_after_normalization: bool) -> Kernel:
    def run(x: Array, mean: Array, variance: Array, beta: Array, gamma: Array) -> Array:
        axis = _channel_axis(x, "NHWC", m=mean, v=variance, beta=beta, gamma=gamma)
        gain = (gamma if scale_after_normalization else 1) / np.sqrt(variance + variance_epsilon)
        return per_channel(x, axis, [(np.subtract, mean), (np.multiply, gain), (np.add, beta)])

    return run


@kernel("BatchNormWithGlobalNormalizationGrad")
def global_batch_norm_grad(*, variance_epsilon: float, scale_after_normalization: bool) -> Kernel:
    def run(x: Array, mean: Array, variance: Array, gamma: Array, grad: Array) -> Sequence[Array]:
        others = tuple(range(_channel_axis(x, "NHWC", m=mean, v=variance, gamma=gamma)))
        require(grad.shape == x.shape, "the gradient and the input must have one shape")
        inverse = 1 / np.sqrt(variance + variance_epsilon)
        gain = inverse * gamma if scale_after_normalization else inverse
        d_beta, moment = grad.sum(others), (grad * (x - mean)).sum(others)
        d_gamma = moment * inverse if scale_after_normalization else np.zeros_like(gamma)
        return grad * gain, -d_beta * gain, -0.5 * moment * gain * inverse**2, d_beta, d_gamma

    return run


def _neighbour_sums(x: Array, radius: int) -> Array:
    """The sum over the channels within `radius` of each."""
    require(0 <= radius < 1 << 31, f"depth_radius must be in [0, 2**31), got {radius}")
    if not x.size:
        return x
    if (depth := x.shape[-1]) <= _BAND_LIMIT:
        band = abs(np.arange(depth) - np.arange(depth)[:, None]) <= radius
        sums: Array = x.reshape(-1, depth) @ band.astype(x.dtype)
        return sums.reshape(x.shape)
    window = windows.window(x.shape[-1:], [2 * radius + 1], [1], padding="SAME")
    return pool(np.add, x.reshape(-1, x.shape[-1], 1), window, 0).reshape(x.shape)


@kernel("LRN")
def local_response_norm(*, depth_radius: int, bias: float, alpha: float, beta: float) -> Kernel:
    def run(x: Array) -> Array:
        require_rank(x, 4, "the input")
        wide = widen(x)
        norm = bias + alpha * _neighbour_sums(np.square(wide), depth_radius)
        # `power` is several times slower, but alone takes a norm that is not positive.
        out: Array = np.exp(np.log(norm) * -beta) if bias > 0 <= alpha else norm**-beta
        out *= wide
        return out.astype(x.dtype, copy=False)

    return run


@kernel("LRNGrad")
def local_response_norm_grad(
    *, depth_radius: int, bias: float, alpha: float, beta: float
) -> Kernel:
    def run(gradients: Array, image: Array, output: Array) -> Array:
        require_rank(gradients, 4, "input_grads")
        require(gradients.shape == image.shape == output.shape, "the inputs must have one shape")
        dy, x, y = widen(gradients), widen(image), widen(output)
        norm = bias + alpha * _neighbour_sums(np.square(x), depth_radius)
        shared = _neighbour_sums(dy * y / norm, depth_radius)
        out: Array = dy * norm**-beta - 2 * alpha * beta * x * shared
        return out.astype(image.dtype, copy=False)

    return run
