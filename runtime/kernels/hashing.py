"""Hashing strings into buckets, and fingerprints.

TensorFlow's legacy hash and its keyed hash are in no maintained Python library. They are computed
here a word at a time across all the strings of one length.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from tfir.dialects.proto.tensors import Array, string_array
from tfir.runtime.kernels.arguments import require, scalar
from tfir.runtime.kernels.registry import Kernel, kernel, plain_kernel
from tfir.runtime.kernels.strings import map_strings

_MURMUR_SEED = 0xDECAFCAFFE
_MURMUR_MULTIPLIER = 0xC6A4A7935BD1E995
_SIP_STATE = np.frombuffer(b"somepseudorandomlygeneratedbytes", ">u8").astype(np.uint64)


def fingerprint64(strings: Array) -> Array:
    """FarmHash's Fingerprint64 of each string."""
    import farmhash

    return map_strings(farmhash.Fingerprint64, strings, np.uint64)


def _hash_words(function: Callable[[Array, Array], Array], strings: Array) -> Array:
    """Call `function(words, lengths)` on each group of strings with the same number of words.

    `words` is [words, strings], little-endian. Its last row has the 0 to 7 bytes left over.
    """
    flat = strings.ravel()
    lengths = map_strings(len, flat, np.uint64)
    counts, out = lengths // 8 + 1, np.empty(len(flat), np.uint64)
    for count in set(counts.tolist()):
        group = counts == count
        words = flat[group].astype(f"S{8 * count}").view("<u8").reshape(-1, count).T
        out[group] = function(words, lengths[group])
    return out.reshape(strings.shape)


def _murmur(words: Array, lengths: Array) -> Array:
    """MurmurHash64A."""
    mixed = words[:-1] * _MURMUR_MULTIPLIER
    state: Array = lengths * _MURMUR_MULTIPLIER ^ _MURMUR_SEED
    for word in (mixed ^ mixed >> 47) * _MURMUR_MULTIPLIER:
        state = (state ^ word) * _MURMUR_MULTIPLIER
    state = np.where(lengths % 8, (state ^ words[-1]) * _MURMUR_MULTIPLIER, state)
    state = (state ^ state >> 47) * _MURMUR_MULTIPLIER
    out: Array = state ^ state >> 47
    return out


def _sip_rounds(v: list[Array], count: int) -> None:
    def rotated(x: Array, bits: int) -> Array:
        return x << bits | x >> 64 - bits

    for _ in range(count):
        for total, term, bits in ((0, 1, 13), (2, 3, 16), (0, 3, 21), (2, 1, 17)):
            v[total] = v[total] + v[term]
            v[term] = rotated(v[term], bits) ^ v[total]
            if term == 1:
                v[total] = rotated(v[total], 32)


def _sip(key: Array, words: Array, lengths: Array) -> Array:
    """SipHash-2-4."""
    v = list((_SIP_STATE ^ np.tile(key, 2))[:, None])
    for word in (*words[:-1], words[-1] | lengths << 56):
        v[3] = v[3] ^ word
        _sip_rounds(v, 2)
        v[0] = v[0] ^ word
    v[2] = v[2] ^ 0xFF
    _sip_rounds(v, 4)
    out: Array = v[0] ^ v[1] ^ v[2] ^ v[3]
    return out


def keyed_hash(key: Sequence[int], strings: Array) -> Array:
    """SipHash-2-4 of each string, under a key of two int64s."""
    return _hash_words(partial(_sip, np.array(key, np.int64).view(np.uint64)), strings)


@kernel("StringToHashBucket", "StringToHashBucketFast", "StringToHashBucketStrong")
def string_to_hash_bucket(*, op: str, num_buckets: int, key: Sequence[int] = ()) -> Kernel:
    hashes: Callable[[Array], Array] = fingerprint64
    if op == "StringToHashBucket":
        hashes = partial(_hash_words, _murmur)
    elif op == "StringToHashBucketStrong":
        require(len(key) == 2, f"the key must have 2 values, got {len(key)}")
        hashes = partial(keyed_hash, key)
    return lambda x: (hashes(x) % np.uint64(num_buckets)).astype(np.int64)


@kernel("_TensorToHashBucketFast")
def integers_to_hash_bucket(*, num_buckets: int) -> Kernel:
    """Grappler's fusion of AsString and StringToHashBucketFast."""
    buckets = string_to_hash_bucket(op="StringToHashBucketFast", num_buckets=num_buckets)
    return lambda x: buckets(map_strings(b"%d".__mod__, x))


@plain_kernel("Fingerprint")
def fingerprint(data: Array, method: Array) -> Array:
    require(scalar(method, "method") == b"farmhash64", "the only method is 'farmhash64'")
    require(data.ndim, "data must have at least one dimension")
    rows = data.reshape(len(data), math.prod(data.shape[1:]))
    if data.dtype == object:
        rows = fingerprint64(rows)
    if data.dtype != object or rows.shape[1] != 1:
        rows = fingerprint64(string_array([row.tobytes() for row in rows]))
    return rows.astype("<u8").view(np.uint8).reshape(len(data), 8)
