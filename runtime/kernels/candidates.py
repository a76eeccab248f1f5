"""Candidate samplers, behind sampled softmax and NCE. A seed gives TensorFlow's classes."""

import math
import threading
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from tfir.dialects.proto.errors import InvalidArgumentError, UnimplementedError
from tfir.dialects.proto.tensors import Array
from tfir.runtime.kernels import distributions
from tfir.runtime.kernels.arguments import require, require_indices, require_rank
from tfir.runtime.kernels.context import CURRENT_RUN, Context
from tfir.runtime.kernels.philox import Philox, SeededStream
from tfir.runtime.kernels.registry import Kernel, as_bytes, kernel
from tfir.runtime.kernels.sandbox import open_file

_BLOCKS_PER_SAMPLE = 512
_MOST_TRIES = 1 << 24


class _Classes(NamedTuple):
    """A distribution over the classes from 0 to `size`."""

    size: int
    draw: Callable[[Philox, int], Array]
    """The first so many draws of a stream."""
    probability: Callable[[Array], Array]


def _uniform(size: int) -> _Classes:
    def draw(stream: Philox, count: int) -> Array:
        return (distributions.integers(stream, count, np.dtype(np.uint64)) % size).astype(np.int64)

    return _Classes(size, draw, lambda ids: np.full(ids.shape, 1 / size))


def _log_uniform(size: int) -> _Classes:
    span = math.log1p(size)

    def draw(stream: Philox, count: int) -> Array:
        fractions = distributions.uniform(stream, count, np.dtype(np.float64))
        return np.asarray((np.exp(fractions * span).astype(np.int64) - 1) % size)

    return _Classes(size, draw, lambda ids: np.log((ids + 2.0) / (ids + 1.0)) / span)


def _counted(counts: Array) -> _Classes:
    ends = counts.cumsum()
    total = int(ends[-1])

    def draw(stream: Philox, count: int) -> Array:
        # The lowest words are passed over, so that every remainder is as likely.
        unfair = (2**32 - 1) % total + 1 if total & (total - 1) else 0
        words = np.empty(0, np.uint32)
        length = count
        while len(words) < count:
            words = stream.words(length)
            words, length = words[words >= unfair], 2 * length
        return np.asarray(ends.searchsorted(words[:count] % total, "right"), np.int64)

    return _Classes(len(counts), draw, lambda ids: counts[ids] / total)


def _alias_table(weights: Array) -> tuple[Array, Array]:
    """Walker's method: for each class, the chance to keep it and the class to take otherwise."""
    shares = (weights.astype(float) * len(weights) / weights.cumsum(dtype=float)[-1]).tolist()
    chances, aliases = np.ones(len(weights), np.float32), np.arange(len(weights))
    poor = [i for i, share in enumerate(shares) if share < 1]
    rich = [i for i, share in enumerate(shares) if share >= 1]
    while poor and rich:
        taker, giver = poor.pop(), rich.pop()
        chances[taker], aliases[taker] = shares[taker], giver
        shares[giver] -= 1 - shares[taker]
        (poor if shares[giver] < 1 else rich).append(giver)
    return chances, aliases


def _weighted(weights: Array) -> _Classes:
    total = weights.cumsum()[-1]
    require(weights.min() >= 0 and 0 < total < np.inf, "the weights must have a positive sum")
    chances, aliases = _alias_table(weights)

    def draw(stream: Philox, count: int) -> Array:
        fractions = distributions.uniform(stream, 2 * count, np.dtype(np.float32))[0::2]
        ids = stream.words(2 * count)[1::2] % len(weights)
        return np.where(fractions < chances[ids], ids, aliases[ids])

    return _Classes(len(weights), draw, lambda ids: weights[ids] / total)


def _distinct(classes: _Classes, stream: Philox, count: int) -> tuple[Array, int]:
    """The first distinct draws, and how many tries they took."""
    require(count <= classes.size, f"cannot pick {count} distinct classes out of {classes.size}")
    length = 2 * count
    while True:
        draws = classes.draw(stream, length)
        firsts = np.sort(np.unique(draws, return_index=True)[1])[:count]
        if len(firsts) == count:
            return draws[firsts], int(firsts[-1]) + 1
        if length > _MOST_TRIES:
            raise UnimplementedError(f"{length} draws did not give {count} distinct classes")
        CURRENT_RUN.get().check_deadline()
        length *= 4


def _require_true_classes(true_classes: Array, num_true: int) -> None:
    require_rank(true_classes, 2, "true_classes")
    require(true_classes.shape[1] == num_true, f"true_classes must have {num_true} columns")


def _sampler(attrs: Mapping[str, Any]) -> Callable[[_Classes, Array], list[Array]]:
    """Gives the samples, and the expected counts of the true classes and of the samples."""
    num_true, count, unique = attrs["num_true"], attrs["num_sampled"], attrs["unique"]
    source = SeededStream(attrs["seed"], attrs["seed2"])

    def sample(classes: _Classes, true_classes: Array) -> list[Array]:
        _require_true_classes(true_classes, num_true)
        require_indices(true_classes, classes.size, "true_classes")
        stream = source.reserve(count * _BLOCKS_PER_SAMPLE)
        ids, tries = (
            _distinct(classes, stream, count) if unique else (classes.draw(stream, count), count)
        )

        def expected(wanted: Array) -> Any:
            chance = classes.probability(wanted).astype(np.float32)
            return chance * count if tries == count else -np.expm1(tries * np.log1p(-chance))

        return [ids, expected(true_classes), expected(ids)]

    return sample


@kernel("UniformCandidateSampler", "LogUniformCandidateSampler")
def by_formula(*, op: str, range_max: int, attrs: Mapping[str, Any]) -> Kernel:
    classes = _log_uniform(range_max) if op.startswith("Log") else _uniform(range_max)
    sample = _sampler(attrs)
    return lambda true_classes: sample(classes, true_classes)


@kernel("LearnedUnigramCandidateSampler", "ThreadUnsafeUnigramCandidateSampler")
def by_counts(*, range_max: int, attrs: Mapping[str, Any]) -> Kernel:
    """Each class starts with a count of 1, and gains 1 whenever it is a true class."""
    require(range_max <= 1 << 30, f"range_max must be at most 2**30, got {range_max}")
    counts, sample, lock = np.ones(range_max, np.int64), _sampler(attrs), threading.Lock()

    def run(true_classes: Array) -> list[Array]:
        with lock:
            results = sample(_counted(counts), true_classes)
            np.add.at(counts, true_classes, 1)
        return results

    return run


def _read_weights(context: Context, name: str) -> list[float]:
    """The last column of a file of comma-separated values."""
    with open_file(context, as_bytes(name)) as file:
        lines = file.read().splitlines()
    try:
        return [float(line.rpartition(b",")[2]) for line in lines if line]
    except ValueError:
        raise InvalidArgumentError(f"each line of {name!r} must end with a number") from None


@kernel("FixedUnigramCandidateSampler")
def by_weights(*, context: Context, attrs: Mapping[str, Any]) -> Kernel:
    path, unigrams, size = attrs["vocab_file"], attrs["unigrams"], attrs["range_max"]
    require(bool(path) != bool(unigrams), "needs either vocab_file or unigrams")
    sample, classes = _sampler(attrs), None

    def load() -> _Classes:
        given = np.array(unigrams or _read_weights(context, path), np.float32)
        shard, shards = attrs["shard"], attrs["num_shards"]
        # TensorFlow numbers the words on from the count of this shard's reserved ids.
        reserved = len(range(shard, attrs["num_reserved_ids"], shards))
        own = given[(np.arange(len(given)) + reserved) % shards == shard]
        weights = np.pad(own ** attrs["distortion"], (reserved, 0))
        require(len(weights) == size, f"range_max is {size}, but got {len(weights)} weights")
        if attrs["unique"]:
            require(attrs["num_sampled"] <= np.count_nonzero(weights), "too few classes can occur")
        return _weighted(weights)

    def run(true_classes: Array) -> list[Array]:
        nonlocal classes
        classes = classes or load()
        return sample(classes, true_classes)

    return run


@kernel("AllCandidateSampler")
def every_class(*, num_true: int, num_sampled: int) -> Kernel:
    def run(true_classes: Array) -> list[Array]:
        _require_true_classes(true_classes, num_true)
        require_indices(true_classes, num_sampled, "true_classes")
        ids = np.arange(num_sampled, dtype=np.int64)
        return [ids, np.ones(true_classes.shape, np.float32), np.ones(num_sampled, np.float32)]

    return run


@kernel("ComputeAccidentalHits")
def accidental_hits(*, num_true: int) -> Kernel:
    """A class that was sampled twice is hit at its last position."""

    def run(true_classes: Array, sampled: Array) -> list[Array]:
        _require_true_classes(true_classes, num_true)
        require_rank(sampled, 1, "sampled_candidates")
        hits, order = np.isin(true_classes, sampled), sampled.argsort(kind="stable")
        positions = order[sampled[order].searchsorted(true_classes[hits], "right") - 1]
        weights = np.full(len(positions), np.finfo(np.float32).min)
        return [hits.nonzero()[0].astype(np.int32), positions.astype(np.int64), weights]

    return run
