"""A session's choices about native code."""

import os
from typing import Self

import attrs

from tfir.dialects.proto.errors import InvalidArgumentError

_MODES = ("auto", "always", "never")
_MOST_THREADS = 1024


@attrs.frozen
class Settings:
    jit: str
    num_threads: int

    @classmethod
    def resolve(cls, jit: str | None, num_threads: int | None) -> Self:
        """The arguments given, or else the environment's, or else the defaults."""
        jit = jit or os.environ.get("TFIR_JIT") or "auto"
        if jit not in _MODES:
            raise InvalidArgumentError(f"jit (TFIR_JIT) must be auto, always or never, got {jit!r}")
        threads = str(
            os.environ.get("TFIR_NUM_THREADS") or _cores() if num_threads is None else num_threads
        )
        if not (threads.isdecimal() and 1 <= int(threads) <= _MOST_THREADS):
            raise InvalidArgumentError(
                f"num_threads (TFIR_NUM_THREADS) must be from 1 to {_MOST_THREADS}, got {threads!r}"
            )
        return cls(jit, int(threads))

    def is_hot(self, calls: int, seconds: float, price: float) -> bool:
        """Whether the time that calls have taken justifies spending `price` seconds on them."""
        return self.jit == "always" or (self.jit == "auto" and calls > 1 and seconds >= price)


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
