"""Aligned memory, and the packing of buffers into one arena."""

import bisect
import contextlib
import heapq
import mmap
import sys
from collections.abc import Hashable, Mapping
from typing import NamedTuple, TypeVar

import numpy as np

from tfir.dialects.proto.tensors import Array

K = TypeVar("K", bound=Hashable)

ALIGNMENT = 64
_HUGE_PAGE = 2 << 20
_WORTH_A_HUGE_PAGE = 256 << 10


def aligned(size: int, alignment: int = ALIGNMENT) -> int:
    return -(-size // alignment) * alignment


def allocate(size: int) -> Array:
    """Zeroed bytes that start on a cache line, and on a huge page if they are many."""
    alignment = 2 * ALIGNMENT
    if size >= _WORTH_A_HUGE_PAGE and hasattr(mmap, "MADV_HUGEPAGE"):
        alignment = _HUGE_PAGE
        try:
            pages = mmap.mmap(-1, aligned(size, alignment) + alignment, mmap.MAP_PRIVATE)
        except OSError:
            raise MemoryError(f"cannot allocate {size} bytes") from None
        with contextlib.suppress(OSError):  # the kernel may be built without huge pages
            pages.madvise(mmap.MADV_HUGEPAGE)
        block = np.frombuffer(pages, np.uint8)
    else:
        block = np.zeros(size + alignment, np.uint8)
    start = -block.ctypes.data % alignment
    return block[start : start + size]


class Lifetime(NamedTuple):
    first: int
    last: int
    size: int


def plan_arena(lifetimes: Mapping[K, Lifetime]) -> tuple[dict[K, int], int]:
    """An offset for each buffer, and the arena's size.

    Each takes the lowest gap that fits, which is also the memory most likely to be in the cache.
    """
    offsets: dict[K, int] = {}
    gaps = [(0, sys.maxsize)]  # start and end, in order
    live: list[tuple[int, int, int]] = []  # a heap of last use, start and end
    total = 0
    for buffer, (first, last, size) in sorted(lifetimes.items(), key=lambda item: item[1].first):
        while live and live[0][0] < first:
            _give_back(gaps, *heapq.heappop(live)[1:])
        offsets[buffer] = start = _take(gaps, size := aligned(size))
        heapq.heappush(live, (last, start, start + size))
        total = max(total, start + size)
    return offsets, total


def _take(gaps: list[tuple[int, int]], size: int) -> int:
    index = next(i for i, (start, end) in enumerate(gaps) if start + size <= end)
    start, end = gaps[index]
    gaps[index : index + 1] = [(start + size, end)] if start + size < end else []
    return start


def _give_back(gaps: list[tuple[int, int]], start: int, end: int) -> None:
    if start == end:
        return
    index = bisect.bisect(gaps, (start, end))
    if gaps[index][0] == end:
        end = gaps.pop(index)[1]
    if index and gaps[index - 1][1] == start:
        index -= 1
        start = gaps.pop(index)[0]
    gaps.insert(index, (start, end))
