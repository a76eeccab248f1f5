"""A permutation that is never stored: the Simon cipher (Beaulieu et al., 2013) of an index.

An index is enciphered again and again, until the result is in range.
"""

from typing import Any

import numpy as np

from tfir.dialects.proto.tensors import Array
from tfir.runtime.kernels.arguments import require
from tfir.runtime.kernels.context import CURRENT_RUN
from tfir.runtime.kernels.registry import Kernel, kernel

_KEY_CONSTANT, _KEY_SEQUENCE = 0xFFFFFFFC, 0x7369F885192C0EF5
_LEAST_BITS = 16
_SHORT_RANGE = 1 << 10


class _Cipher:
    """For a key of three words, or an array of such keys, and blocks of two words."""

    def __init__(self, key: Array, word_bits: int, rounds: int) -> None:
        self._bits, self._mask = word_bits, (1 << word_bits) - 1
        keys = self._keys = list(key.T & self._mask)
        for i in range(rounds - 3):
            constant = (_KEY_CONSTANT ^ ((_KEY_SEQUENCE & self._mask) >> i & 1)) & self._mask
            keys.append(
                keys[i] ^ self._turned(keys[-1], -3) ^ self._turned(keys[-1], -4) ^ constant
            )

    def _turned(self, x: Array, left: int) -> Any:
        left %= self._bits
        return (x << left | x >> (self._bits - left)) & self._mask

    def __call__(self, x: Array) -> Any:
        high, low = x >> self._bits & self._mask, x & self._mask
        for key in self._keys:
            mixed = (self._turned(low, 1) & self._turned(low, 8)) ^ self._turned(low, 2)
            high, low = low, high ^ mixed ^ key
        return high << self._bits | low


def _walk(index: Array, keys: Array, last: Array, word_bits: int, rounds: int) -> Array:
    result, pending = index.copy(), np.arange(len(index))
    while pending.size:
        CURRENT_RUN.get().check_deadline()
        result[pending] = _Cipher(keys[pending], word_bits, rounds)(result[pending])
        pending = pending[result[pending] > last[pending]]
    return result


def _leap(index: Array, key: Array, last: int, rounds: int) -> Array:
    """In a short range a walk has thousands of steps, so the stride doubles at each turn."""
    CURRENT_RUN.get().check_deadline()
    blocks = np.arange(1 << _LEAST_BITS, dtype=np.uint64)
    following = _Cipher(key, _LEAST_BITS // 2, rounds)(blocks).astype(np.intp)
    while (following[index] > last).any():
        following = np.where(following > last, following[following], following)
    return np.asarray(following[index])


def _shuffle(index: Array, keys: Array, last: Array, rounds: int) -> Array:
    result, is_short = np.empty_like(index), last < _SHORT_RANGE
    groups = np.unique(np.column_stack([keys, last]), return_inverse=True, axis=0)[1]
    for group in np.unique(groups[is_short]):
        members = np.flatnonzero(groups == group)
        result[members] = _leap(index[members], keys[members[0]], last.item(members[0]), rounds)
    widths = np.ceil(np.log2(np.maximum(last, 1 << _LEAST_BITS)) / 2).astype(int)
    for width in set(widths.tolist()):
        chosen = (widths == width) & ~is_short
        result[chosen] = _walk(index[chosen], keys[chosen], last[chosen], width, rounds)
    return result


@kernel("RandomIndexShuffle")
def random_index_shuffle(*, rounds: int) -> Kernel:
    require(4 <= rounds <= 1000 and not rounds % 2, "rounds must be even, and from 4 to 1000")

    def run(index: Array, seed: Array, last: Array) -> Array:
        require(seed.shape[-1:] == (3,), f"a seed must have 3 words, got shape {list(seed.shape)}")
        shapes = {index.shape, seed.shape[:-1], last.shape} - {()}
        shape = max(shapes, default=())
        require(max(len(shapes), len(shape)) <= 1, "the inputs must be single or of one length")
        require(((index >= 0) & (index <= last)).all(), "index must be in [0, max_index]")
        indices, limits = (np.broadcast_to(x, shape).astype(np.uint64) for x in (index, last))
        keys = np.broadcast_to(seed, (indices.size, 3)).astype(np.uint64)
        result = _shuffle(indices.ravel(), keys, limits.ravel(), rounds)
        return result.astype(index.dtype).reshape(shape)

    return run
