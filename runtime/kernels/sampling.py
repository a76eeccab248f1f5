"""Random ops. Each pairs a sampler with a source of Philox streams.

The source is the node's own seeded stream, a seed tensor, a key and a counter, or a variable.
"""

import math
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from tfir.dialects.proto.dtypes import DType
from tfir.dialects.proto.errors import InvalidArgumentError, UnimplementedError
from tfir.dialects.proto.tensors import Array
from tfir.runtime.kernels import distributions
from tfir.runtime.kernels.arguments import require, require_rank, scalar, vector
from tfir.runtime.kernels.distributions import STRIDE
from tfir.runtime.kernels.philox import Philox, SeededStream
from tfir.runtime.kernels.registry import Kernel, kernel, plain_kernel
from tfir.runtime.kernels.resources import resource_of
from tfir.runtime.kernels.searching import bisect_rows
from tfir.runtime.kernels.shape import dimensions
from tfir.runtime.kernels.variables import Variable

Source: TypeAlias = Callable[[int], Philox]
"""Reserves a number of blocks, and gives the first."""
Sampler: TypeAlias = Callable[..., Array]
"""Takes a source, the result's dtype, and those inputs of the op that are not the source's."""

_PHILOX, _THREEFRY, _AUTO_SELECT = 1, 2, 3


def _filling(distribution: Callable[[Philox, int, np.dtype[Any]], Array]) -> Sampler:
    def sample(source: Source, dtype: np.dtype[Any], shape: Array) -> Array:
        sizes = dimensions(shape)
        count = math.prod(sizes)
        return distribution(source(count * STRIDE), count, dtype).reshape(sizes)

    return sample


_uniform = _filling(distributions.uniform)
_normal = _filling(distributions.normal)
_truncated_normal = _filling(distributions.truncated_normal)
_full_integers = _filling(distributions.integers)


def _integers(source: Source, dtype: np.dtype[Any], shape: Array, low: Array, high: Array) -> Array:
    span = scalar(high, "maxval") - scalar(low, "minval")
    bits = _full_integers(source, np.dtype(f"u{dtype.itemsize}"), shape)
    require(span > 0 or not bits.size, f"needs minval < maxval, got {low} and {high}")
    return np.asarray((bits % max(span, 1)).astype(dtype) + low)


def _sample_each(
    distribution: Callable[..., Array], source: Source, sizes: tuple[int, ...], *parameters: Array
) -> Array:
    """Samples whose shape ends with the parameters'. The stream goes parameter by parameter."""
    parameters = np.broadcast_arrays(*parameters)
    batch = parameters[0].shape
    if sizes[max(len(sizes) - len(batch), 0) :] != batch:
        raise InvalidArgumentError(f"shape {list(sizes)} must end with {list(batch)}")
    repeats = math.prod(sizes[: len(sizes) - len(batch)])
    stream = source(math.prod(sizes) * STRIDE)
    samples = distribution(stream, *[values.repeat(repeats) for values in parameters])
    return samples.reshape(math.prod(batch), repeats).T.reshape(sizes)


def _gamma(source: Source, dtype: np.dtype[Any], shape: Array, alpha: Array) -> Array:
    return _sample_each(distributions.gamma, source, dimensions(shape), alpha).astype(dtype)


def _poisson(source: Source, dtype: np.dtype[Any], shape: Array, rate: Array) -> Array:
    return _sample_each(distributions.poisson, source, dimensions(shape), rate).astype(dtype)


def _binomial(source: Source, dtype: np.dtype[Any], shape: Array, *parameters: Array) -> Array:
    sizes, batches = dimensions(shape), np.broadcast(*parameters).size
    reserved = 50 * (math.prod(sizes) + 3 * batches) * STRIDE
    samples = _sample_each(distributions.binomial, lambda _: source(reserved), sizes, *parameters)
    return samples.astype(dtype)


def _per_parameter(sampler: Sampler) -> Sampler:
    """For the ops whose `shape` leaves out the shape of the parameter."""

    def sample(source: Source, dtype: np.dtype[Any], shape: Array, parameter: Array) -> Array:
        return sampler(source, dtype, np.array(dimensions(shape) + parameter.shape, int), parameter)

    return sample


def _multinomial(source: Source, dtype: np.dtype[Any], logits: Array, num_samples: Array) -> Array:
    require_rank(logits, 2, "logits")
    count = scalar(num_samples, "num_samples")
    require(count >= 0, f"num_samples must not be negative, got {count}")
    require(logits.shape[1], "logits must have at least one class")
    reserved = 2 * len(logits) * (count + -count % 4) * STRIDE
    draws = distributions.uniform(source(reserved), len(logits) * count, np.dtype(np.float64))
    finite, wide = np.isfinite(logits), logits.astype(np.float64)
    highest = wide.max(1, keepdims=True, initial=-np.inf, where=finite)
    cumulative = np.where(finite, np.exp(wide - highest), 0).cumsum(1)
    draws = draws.reshape(len(logits), count) * cumulative[:, -1:]
    return bisect_rows(cumulative, draws, "right").astype(dtype)


def _shuffle(source: Source, dtype: np.dtype[Any], value: Array) -> Array:
    if value.size <= 1 or len(value) <= 1:
        return value
    return value.take(distributions.permutation(source((len(value) + 2) // 4), len(value)), 0)


def _bounded_normal_rows(
    source: Source, dtype: np.dtype[Any], shape: Array, *parameters: Array
) -> Array:
    """Each parameter has one value, or one for each row."""
    sizes = dimensions(shape)
    require(sizes, "shape must not be empty")
    for values in parameters:
        require(values.shape in ((), (1,), sizes[:1]), "a parameter does not fit the shape")
    columns = (values.reshape(-1, *[1] * (len(sizes) - 1)) for values in parameters)
    return _bounded_normal(source, dtype, shape, *columns)


def _bounded_normal(
    source: Source, dtype: np.dtype[Any], shape: Array, *parameters: Array
) -> Array:
    """By the inverse distribution function. TensorFlow's samples vary with its thread count."""
    from scipy.special import log_ndtr, ndtri_exp

    draws = _uniform(source, np.dtype(np.float64), shape)
    require(np.broadcast(draws, *parameters).shape == draws.shape, "a parameter exceeds the shape")
    mean, deviation, low, high = (values.astype(np.float64) for values in parameters)
    require((deviation > 0).all() and (low < high).all(), "needs stdevs > 0 and minvals < maxvals")
    scale = np.where(low > mean, -deviation, deviation)  # the lower tail is the precise one
    ends = log_ndtr((low - mean) / scale), log_ndtr((high - mean) / scale)
    quantiles = np.logaddexp(ends[0] + np.log1p(-draws), ends[1] + np.log(draws))
    return np.asarray((mean + scale * ndtri_exp(quantiles)).clip(low, high), dtype)


_SEEDED: dict[str, Sampler] = {
    "Multinomial": _multinomial,
    "NonDeterministicInts": _full_integers,
    "ParameterizedTruncatedNormal": _bounded_normal_rows,
    "RandomGamma": _per_parameter(_gamma),
    "RandomPoisson": _per_parameter(_poisson),
    "RandomPoissonV2": _per_parameter(_poisson),
    "RandomShuffle": _shuffle,
    "RandomStandardNormal": _normal,
    "RandomUniform": _uniform,
    "RandomUniformInt": _integers,
    "TruncatedNormal": _truncated_normal,
}
_FROM_SEED: dict[str, Sampler] = {
    "StatelessMultinomial": _multinomial,
    "StatelessParameterizedTruncatedNormal": _bounded_normal,
    "StatelessRandomBinomial": _binomial,
    "StatelessRandomGammaV2": _gamma,
    "StatelessRandomNormal": _normal,
    "StatelessRandomPoisson": _poisson,
    "StatelessRandomUniform": _uniform,
    "StatelessRandomUniformFullInt": _full_integers,
    "StatelessRandomUniformInt": _integers,
    "StatelessTruncatedNormal": _truncated_normal,
}
_FROM_KEY: dict[str, Sampler] = {
    "StatelessRandomGammaV3": _gamma,
    "StatelessRandomNormalV2": _normal,
    "StatelessRandomUniformFullIntV2": _full_integers,
    "StatelessRandomUniformIntV2": _integers,
    "StatelessRandomUniformV2": _uniform,
    "StatelessShuffle": _shuffle,
    "StatelessTruncatedNormalV2": _truncated_normal,
}
_FROM_VARIABLE: dict[str, Sampler] = {
    "StatefulRandomBinomial": _binomial,
    "StatefulStandardNormalV2": _normal,
    "StatefulTruncatedNormal": _truncated_normal,
    "StatefulUniform": _uniform,
    "StatefulUniformFullInt": _full_integers,
    "StatefulUniformInt": _integers,
}


def _result_dtype(attrs: Mapping[str, Any]) -> np.dtype[Any]:
    dtype: DType = next(
        attrs[key] for key in ("dtype", "output_dtype", "Tout", "T") if key in attrs
    )
    return dtype.numpy


def _require_philox(algorithm: Array) -> None:
    number = scalar(algorithm, "the algorithm")
    if number == _THREEFRY:
        raise UnimplementedError("the ThreeFry algorithm is not supported; use Philox")
    require(number in (_PHILOX, _AUTO_SELECT), f"{number} is not the number of an algorithm")


def scramble(seed: Array) -> Philox:
    require(seed.shape == (2,), f"seed must have shape [2], got {list(seed.shape)}")
    return Philox.from_stateless_seed(*seed.tolist())


@kernel(*_SEEDED)
def seeded(*, op: str, attrs: Mapping[str, Any], seed: int = 0, seed2: int = 0) -> Kernel:
    return partial(_SEEDED[op], SeededStream(seed, seed2).reserve, _result_dtype(attrs))


@kernel(*_FROM_SEED)
def from_seed(*, op: str, attrs: Mapping[str, Any]) -> Kernel:
    sampler, dtype, at = _FROM_SEED[op], _result_dtype(attrs), 2 if "Multinomial" in op else 1

    def run(*inputs: Array) -> Array:
        stream = scramble(inputs[at])
        return sampler(lambda _: stream, dtype, *inputs[:at], *inputs[at + 1 :])

    return run


@kernel(*_FROM_KEY)
def from_key(*, op: str, attrs: Mapping[str, Any]) -> Kernel:
    sampler, dtype = _FROM_KEY[op], _result_dtype(attrs)

    def run(first: Array, key: Array, counter: Array, algorithm: Array, *others: Array) -> Array:
        _require_philox(algorithm)
        words = vector(key, "key") + vector(counter, "counter")
        require(len(key) == 1 and len(counter) >= 2, "needs a key of 1 word and a counter of 2")
        return sampler(lambda _: Philox.from_words(*words[:3]), dtype, first, *others)

    return run


def _advance(resource: Array, algorithm: Array, blocks: int) -> Array:
    """Move on a generator's variable, and return its state before: a counter, then a key."""

    def update(state: Array) -> Array:
        require(
            state.ndim == 1 and len(state) >= 3, "the state must be a vector of 3 or more words"
        )
        before = state[:3].copy()
        state.view(np.uint64)[:2] = _from_state(before).skip(blocks).counter_words
        return before

    _require_philox(algorithm)
    return resource_of(resource, Variable).update(update, np.dtype(np.int64))


def _from_state(state: Array) -> Philox:
    low, high, key = state.tolist()
    return Philox.from_words(key, low, high)


@kernel(*_FROM_VARIABLE)
def from_variable(*, op: str, dtype: DType) -> Kernel:
    def run(resource: Array, algorithm: Array, *inputs: Array) -> Array:
        def source(blocks: int) -> Philox:
            return _from_state(_advance(resource, algorithm, blocks))

        return _FROM_VARIABLE[op](source, dtype.numpy, *inputs)

    return run


@kernel("StatefulStandardNormal")
def normal_from_variable(*, dtype: DType) -> Kernel:
    run = from_variable(op="StatefulStandardNormalV2", dtype=dtype)
    return lambda resource, shape: run(resource, np.array(_PHILOX), shape)


@plain_kernel("RngReadAndSkip", "RngSkip")
def read_and_skip(resource: Array, algorithm: Array, delta: Array) -> Array:
    return _advance(resource, algorithm, scalar(delta, "delta") * STRIDE % (1 << 64))


@kernel("SobolSample")
def sobol_sample(*, dtype: DType) -> Kernel:
    """SciPy has the same direction numbers, Joe and Kuo's. TensorFlow leaves out the origin."""
    from scipy.stats import qmc

    def run(dim: Array, num_results: Array, skip: Array) -> Array:
        width, count, start = (scalar(x, "each input") for x in (dim, num_results, skip))
        require(min(width, count) > 0 <= start, "needs dim > 0, num_results > 0 and skip >= 0")
        require(start + count < (1 << 31) - 1, "skip + num_results must be below 2**31 - 1")
        points = qmc.Sobol(width, scramble=False, bits=32).fast_forward(start + 1).random(count)
        return points.astype(dtype.numpy)

    return run


@plain_kernel("StatelessRandomGetAlg")
def get_algorithm() -> np.int32:
    return np.int32(_PHILOX)


@plain_kernel("StatelessRandomGetKeyCounter")
def get_key_counter(seed: Array) -> tuple[Array, Array]:
    stream = scramble(seed)
    return np.array([stream.key], np.uint64), np.array(stream.counter_words, np.uint64)


@plain_kernel("StatelessRandomGetKeyCounterAlg")
def get_key_counter_algorithm(seed: Array) -> tuple[Any, ...]:
    return *get_key_counter(seed), get_algorithm()
