"""Aligned memory, and the packing of buffers into one arena."""

import bisect
import contextlib
import mmap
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
    live: list[tuple[int, int, int]] = []  # start, end and last use, by start
    total = 0
    for buffer, (first, last, size) in sorted(lifetimes.items(), key=lambda item: item[1].first):
        live = [entry for entry in live if entry[2] >= first]
        offset, size = 0, aligned(size)
        for start, end, _ in live:
            if offset + size <= start:
                break
            offset = end
        bisect.insort(live, (offset, offset + size, last))
        offsets[buffer], total = offset, max(total, offset + size)
    return offsets, total
