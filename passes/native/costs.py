"""Rough prices, in cycles of one core, for the passes that arrange launches."""

import math

from tfir.dialects.prim.kernel import Kernel

MEMORY_BYTE = 1 / 5
STREAMED_BYTE = 1 / 12  # weights are fetched ahead, while there is other work to do
CACHED_BYTE = 1 / 40
LAUNCH = 200
BARRIER = 3000
_OPERATION = 1 / 32
_SLOW_TERM = 16


def work(kernel: Kernel) -> float:
    return (math.prod(kernel.sizes) + kernel.size * 2 * len(kernel.terms)) * _OPERATION


def most_work(kernel: Kernel) -> float:
    """What a launch could take if each term were a call or a cache miss, but for a product's."""
    points = kernel.size if kernel.is_product else math.prod(kernel.sizes)
    return LAUNCH + 4 * work(kernel) + points * len(kernel.terms) * _SLOW_TERM
