"""Philox4x32-10 (Salmon et al., 2011), the counter-based generator behind TensorFlow's random ops.

Each value of the counter gives a block of four 32-bit words, so any part of a stream is computed
without the parts before it.
"""

import os
import threading
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from tfir.dialects.proto.tensors import Array
from tfir.runtime.kernels.numeric import BLOCK

_MASK_32, _MASK_64 = (1 << 32) - 1, (1 << 64) - 1
_MULTIPLIERS = np.array([[0xD2511F53], [0xCD9E8D57]], np.uint64)
_KEY_OFFSETS = np.arange(10, dtype=np.uint64)[:, None, None] * np.array(
    [[0x9E3779B9], [0xBB67AE85]], np.uint64
)
_SEED_MIXING_KEY = 0x02461E29_3EC8F720
_READ_AHEAD = 4096  # blocks


class Philox(NamedTuple):
    """A position in a stream. Only the low 64 bits of the key count, and 128 of the counter."""

    key: int
    counter: int
    period: int = 0
    """If not 0, later requests are likely to come at multiples of this many blocks from here."""

    @classmethod
    def from_words(cls, key: int, low: int, high: int) -> "Philox":
        """From 64-bit integers, signed or not."""
        return cls(key & _MASK_64, (low & _MASK_64) | (high & _MASK_64) << 64)

    @classmethod
    def from_stateless_seed(cls, first: int, second: int) -> "Philox":
        """The seed is scrambled, so that similar seeds give unrelated streams."""
        a, b, c, d = cls.from_words(_SEED_MIXING_KEY, first, second).words(4).tolist()
        return cls.from_words(a | b << 32, 0, c | d << 32)

    @property
    def counter_words(self) -> tuple[int, int]:
        return self.counter & _MASK_64, self.counter >> 64 & _MASK_64

    def skip(self, blocks: int) -> "Philox":
        return Philox(self.key, self.counter + blocks)

    def words(self, count: int) -> Array:
        """The next `count` words."""
        blocks = (count + 3) // 4
        if self.period and 0 < blocks <= _READ_AHEAD // 4:
            turn = self.counter // self.period % (_READ_AHEAD // blocks)
            first = self._replace(counter=self.counter - turn * self.period)
            return np.array(_read_ahead(first, blocks)[turn, :count])
        result = np.empty((blocks, 4), np.uint32)
        for start in range(0, len(result), BLOCK // 4):
            stop = min(start + BLOCK // 4, len(result))
            result[start:stop] = self.blocks(np.arange(start, stop))
        return result.reshape(-1)[:count]

    def blocks(self, offsets: Array) -> Array:
        """A row of four words for each offset from the counter."""
        low, high = map(np.uint64, self.counter_words)
        counters = np.empty((2, len(offsets)), np.uint64)
        counters[0] = offsets.astype(np.uint64) + low
        counters[1] = (counters[0] < low) + high
        even, odd = counters & _MASK_32, counters >> 32  # words 0 and 2, words 1 and 3
        key = np.array([[self.key & _MASK_32], [self.key >> 32]], np.uint64)
        for round_key in (key + _KEY_OFFSETS) & _MASK_32:
            products = (even * _MULTIPLIERS)[::-1]
            even = products >> 32
            even ^= odd
            even ^= round_key
            odd = np.bitwise_and(products, _MASK_32, out=odd)
        result = np.empty((len(offsets), 4), np.uint32)
        result.T[0::2], result.T[1::2] = even, odd
        return result


@lru_cache(maxsize=64)
def _read_ahead(first: Philox, blocks: int) -> Array:
    """The words of many periods, a row for each. A few words take nearly as long as all these."""
    starts = np.arange(_READ_AHEAD // blocks)[:, None] * first.period
    return first.blocks((starts + np.arange(blocks)).ravel()).reshape(len(starts), -1)


class SeededStream:
    """The stream of one stateful node. If both seeds are 0, it is different every time."""

    def __init__(self, seed: int, seed2: int) -> None:
        if not seed and not seed2:
            seed, seed2 = (int.from_bytes(os.urandom(8)) for _ in range(2))
        self._next = Philox.from_words(seed, 0, seed2)
        self._last_size = 0
        self._lock = threading.Lock()

    def reserve(self, blocks: int) -> Philox:
        """The start of a stretch that no other caller gets."""
        with self._lock:
            start, self._next = self._next, self._next.skip(blocks)
            is_periodic, self._last_size = blocks == self._last_size, blocks
        return start._replace(period=blocks) if is_periodic else start
