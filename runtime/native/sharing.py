"""Which launches the threads share.

What sharing costs depends on how far apart the cores are, and differs tenfold between machines.
An estimate therefore only proposes launches, and timing the program settles the small ones.
"""

import math
import time
from collections.abc import Callable, Mapping

from tfir.dialects.proto.tensors import Array
from tfir.runtime.native.driver import CHUNKS
from tfir.runtime.native.schedule import Schedule

# In estimated cycles.
_WORTH_SHARING = 6_000  # on cores that are close, a few times the cost of dealing out a launch
_IN_DOUBT = (24_000, 100_000)
_CHUNK = 12_000
_CHUNKS_PER_THREAD = 16

_TRIAL_SECONDS = 0.003
_LONGEST_RUN = 0.05  # seconds: a slower program is not run again just to time it
_ROUNDS = 3


def chunks(plan: Schedule, threads: int) -> int:
    """In how many parts a launch is dealt out."""
    if threads == 1 or plan.cycles < _WORTH_SHARING:
        return 1
    each = min(max(int(plan.cycles / threads / _CHUNK), 1), _CHUNKS_PER_THREAD)
    return min(each * threads, plan.tasks)


def settle(words: Array, shared: Mapping[int, float], run: Callable[[], object]) -> None:
    """Leave to one thread the launches that prove too small. No result depends on the choice.

    `shared` has the estimated cycles of each shared launch, by its position in `words`.
    """
    options = {
        tuple(position + CHUNKS for position, cycles in shared.items() if cycles < least): math.inf
        for least in (0, *_IN_DOUBT)
    }
    if len(options) == 1 or _seconds(run) > _LONGEST_RUN:
        return
    proposed = words.copy()
    for alone in [*options] * _ROUNDS:
        words[[*alone]] = 1
        options[alone] = min(options[alone], _seconds(run))
        words[:] = proposed
    words[[*min(options, key=options.__getitem__)]] = 1


def _seconds(run: Callable[[], object]) -> float:
    """The median of a few runs. The fastest would flatter sharing, whose cost varies."""
    times: list[float] = []
    while sum(times) < _TRIAL_SECONDS:
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return sorted(times)[len(times) // 2]
