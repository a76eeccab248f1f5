"""From Philox words to samples, using the same words as TensorFlow and so giving its numbers."""

from collections.abc import Callable
from typing import Any

import numpy as np

from tfir.dialects.proto.tensors import Array
from tfir.runtime.kernels.philox import Philox

STRIDE = 256
"""The blocks that are set aside for each sample, since rejection may use any number of them."""

_MANTISSA_BITS = {"bfloat16": 7, "float16": 10, "float32": 23, "float64": 52}


def _words_per_sample(dtype: np.dtype[Any]) -> int:
    return 2 if dtype.itemsize == 8 else 1


def _to_uniform(words: Array, dtype: np.dtype[Any]) -> Array:
    """Random bits as the mantissa of a number in [1, 2), less one."""
    bits = words
    if dtype.itemsize == 8:
        bits = words[..., 0::2].astype(np.uint64) << 32 | words[..., 1::2]
    width = _MANTISSA_BITS[dtype.type.__name__]  # `dtype.name` takes microseconds
    mantissas = (bits & ((1 << width) - 1)).view(f"i{bits.itemsize}").astype(f"f{bits.itemsize}")
    mantissas *= 2.0**-width
    return mantissas.astype(dtype, copy=False)


def _to_normal(words: Array, dtype: np.dtype[Any]) -> Array:
    """The Box-Muller transform, in float32 or float64."""
    result = _to_uniform(words, np.dtype(f"f{4 * _words_per_sample(dtype)}"))
    radius = np.sqrt(-2 * np.log(np.maximum(result[..., 0::2], 1e-7)))
    angle = (result[..., 1::2] * np.float64(2 * np.pi)).astype(result.dtype)
    result[..., 0::2], result[..., 1::2] = np.sin(angle) * radius, np.cos(angle) * radius
    return result


def uniform(stream: Philox, count: int, dtype: np.dtype[Any]) -> Array:
    return _to_uniform(stream.words(count * _words_per_sample(dtype)), dtype)


def integers(stream: Philox, count: int, dtype: np.dtype[Any]) -> Array:
    """Uniform over all the values of the dtype."""
    return stream.words(count * _words_per_sample(dtype)).view(dtype)


def normal(stream: Philox, count: int, dtype: np.dtype[Any]) -> Array:
    words = stream.words((count + count % 2) * _words_per_sample(dtype))
    return _to_normal(words, dtype)[:count].astype(dtype, copy=False)


def truncated_normal(stream: Philox, count: int, dtype: np.dtype[Any]) -> Array:
    """Normal samples within two deviations. Each block's worth of them has a stretch of its own."""
    width = 4 // _words_per_sample(dtype)
    result = np.empty((-(-count // width), width), dtype)
    pending, filled = np.arange(len(result)), np.zeros(len(result), np.intp)
    attempt = 0
    while pending.size:
        samples = _to_normal(stream.blocks(pending * (STRIDE * width // 4) + attempt), dtype)
        for column in samples.T:
            kept = (np.abs(column) < 2) & (filled < width)
            result[pending[kept], filled[kept]] = column[kept]
            filled += kept
        pending, filled = pending[filled < width], filled[filled < width]
        attempt += 1
    return result.reshape(-1)[:count]


def permutation(stream: Philox, count: int) -> Array:
    """The order after a Fisher-Yates shuffle, found without making its swaps one by one."""
    steps = np.arange(count)
    targets = steps + stream.words(count) % (count - steps)
    # Step i takes what is at targets[i]: its first occupant, or what the last visitor left there.
    order = np.argsort(targets, kind="stable")
    follows = targets[order[1:]] == targets[order[:-1]]
    visitor = np.full(count, -1)
    visitor[order[1:][follows]] = order[:-1][follows]
    # A visitor leaves what was in its own place, which may be from a chain of earlier visitors.
    left = steps.copy()
    last = order[np.append(~follows, True)]
    left[targets[last]] = last
    for _ in range(count.bit_length()):
        left = left[left]
    return np.where(visitor < 0, targets, left[visitor])


class _Draws:
    """Doubles for many rejection samplers, each of which reads at its own pace.

    A sampler takes a block when it has used up the last, and reads it from the end.
    """

    def __init__(
        self,
        stream: Philox,
        offsets: Array,
        convert: Callable[[Array, np.dtype[Any]], Array] = _to_uniform,
    ) -> None:
        self._stream, self._offsets, self._convert = stream, offsets, convert
        self._values = np.empty((len(offsets), 2))
        self._remaining = np.zeros(len(offsets), np.intp)

    def __call__(self, samplers: Array) -> Array:
        empty = samplers[self._remaining[samplers] == 0]
        if empty.size:
            words = self._stream.blocks(self._offsets[empty])
            self._values[empty] = self._convert(words, self._values.dtype)
            self._offsets[empty] += 1
            self._remaining[empty] = self._values.shape[1]
        self._remaining[samplers] -= 1
        return np.asarray(self._values[samplers, self._remaining[samplers]])


def gamma(stream: Philox, alpha: Array) -> Array:
    """Marsaglia and Tsang's method (2000), with a sample for each `alpha`."""
    alpha = alpha.astype(np.float64)
    offsets = np.arange(len(alpha)) * STRIDE
    uniforms, normals = _Draws(stream, offsets), _Draws(stream, offsets, convert=_to_normal)
    result = np.empty_like(alpha)
    done = np.abs(alpha - 1) < np.finfo(np.float64).eps
    result[done] = -np.log1p(-uniforms(np.flatnonzero(done)))
    while (pending := np.flatnonzero(~done)).size:
        x = normals(pending)
        d = alpha[pending] + np.where(alpha[pending] < 1, 2 / 3, -1 / 3)
        v = (1 + x / (3 * np.sqrt(d))) ** 3
        pending, x, d, v = (values[~(v <= 0)] for values in (pending, x, d, v))
        u = uniforms(pending)
        result[pending] = d * v
        done[pending] = (u < 1 - 0.0331 * x**4) | (np.log(u) < x * x / 2 + d * (1 - v + np.log(v)))
    small = np.flatnonzero(alpha < 1 - np.finfo(np.float64).eps / 2)
    result[small] *= uniforms(small) ** (1 / alpha[small])
    return result


def poisson(stream: Philox, rate: Array) -> Array:
    """Knuth's method for a small rate, and otherwise Hörmann's transformed rejection (1993)."""
    from scipy.special import gammaln

    rate = rate.astype(np.float64)
    uniforms = _Draws(stream, np.arange(len(rate)) * STRIDE)
    result = np.where(rate < 10, 0, rate)
    pending = np.flatnonzero(rate < 10)
    product = np.ones(len(pending))
    while pending.size:
        product *= uniforms(pending)
        going = product > np.exp(-rate[pending])
        pending, product = pending[going], product[going]
        result[pending] += 1
    pending = np.flatnonzero((rate >= 10) & np.isfinite(rate))
    while pending.size:
        mean = rate[pending]
        b = 0.931 + 2.53 * np.sqrt(mean)
        a = -0.059 + 0.02483 * b
        u, v = uniforms(pending) - 0.5, uniforms(pending)
        margin = 0.5 - np.abs(u)
        result[pending] = k = np.floor((2 * a / margin + b) * u + mean + 0.43)
        in_box = (margin >= 0.07) & (v <= 0.9277 - 3.6224 / (b - 2))
        plausible = (k >= 0) & ((margin >= 0.013) | (v <= margin))
        height = np.log(v * (1.1239 + 1.1328 / (b - 3.4)) / (a / (margin * margin) + b))
        under_curve = height <= -mean + k * np.log(mean) - gammaln(k + 1)
        pending = pending[~(in_box | (plausible & under_curve))]
    return result


def binomial(stream: Philox, counts: Array, probabilities: Array) -> Array:
    """A sum of geometric waits for a small mean, and otherwise Hörmann's rejection (1993)."""
    from scipy.special import gammaln

    rarer = np.minimum(probabilities, 1 - probabilities)
    large = (rarer > 0) & (counts * rarer >= 10)
    counts, rarer = np.maximum(counts.astype(np.float64), 0), rarer.astype(np.float64)
    uniforms = _Draws(stream, np.arange(len(counts)) * np.where(large, STRIDE, 42))
    result = np.where(np.isnan(rarer) & (counts > 0), np.nan, 0)
    pending = np.flatnonzero(~large & (rarer > 0))
    trials = np.zeros(len(pending))
    while pending.size:
        trials += np.ceil(np.log(uniforms(pending)) / np.log1p(-rarer[pending]))
        going = trials <= counts[pending]
        pending, trials = pending[going], trials[going]
        result[pending] += 1
    pending = np.flatnonzero(large)
    while pending.size:
        n, p = counts[pending], rarer[pending]
        deviation, mode = np.sqrt(n * p * (1 - p)), np.floor((n + 1) * p)
        b = 1.15 + 2.53 * deviation
        a = -0.0873 + 0.0248 * b + 0.01 * p
        u, v = uniforms(pending) - 0.5, uniforms(pending)
        margin = 0.5 - np.abs(u)
        result[pending] = k = np.floor((2 * a / margin + b) * u + n * p + 0.5)
        in_box = (margin >= 0.07) & (v <= 0.92 - 4.2 / b)
        height = np.log(v * (2.83 + 5.1 / b) * deviation / (a / (margin * margin) + b))
        curve = gammaln(mode + 1) + gammaln(n - mode + 1) - gammaln(k + 1) - gammaln(n - k + 1)
        under_curve = height <= curve + (k - mode) * np.log(p / (1 - p))
        pending = pending[~(in_box | ((k >= 0) & (k <= n) & under_curve))]
    return np.where(probabilities > 0.5, counts - result, result)
