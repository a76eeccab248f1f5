"""Pausing the cycle collector, which costs a third of the time spent building large IR."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def paused() -> Iterator[None]:
    # Only who will resume it may pause it, or two threads could leave it off for good.
    if not gc.isenabled():
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        gc.enable()
