"""The worker threads. They spin in native code while there is work about, and otherwise sleep."""

import os
import threading

import numpy as np

from tfir.runtime.native import driver, memory

_PATIENCE = 10_000  # spins, about half a millisecond: enough to bridge back-to-back calls


class Team:
    """The caller and `size - 1` workers."""

    def __init__(self, size: int) -> None:
        self.size = size
        self._words = memory.allocate(8 * (driver.RUNS + size * driver.SPACING)).view(np.int64)
        self.address: int = self._words.ctypes.data
        self.sleepers: list[threading.Lock | None] = []
        """What to release to wake each worker that is asleep; None for one not yet started."""
        self._reset()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._reset)

    def _reset(self) -> None:
        self._words[:] = 0
        self._words[driver.SIZE] = self.size
        self._unstarted = list(range(1, self.size))
        self.sleepers[:] = [None] * (self.size - 1)

    def wake(self) -> None:
        while True:
            try:
                sleeper = self.sleepers.pop()
            except IndexError:
                return
            if sleeper is None:
                member = self._unstarted.pop()
                threading.Thread(
                    target=self._work, args=(member,), name="tfir", daemon=True
                ).start()
            else:
                sleeper.release()

    def _work(self, member: int) -> None:
        serve, alarm = driver.driver().serve, threading.Lock()
        alarm.acquire()
        while True:
            serve(self.address, member, _PATIENCE)
            self.sleepers.append(alarm)
            alarm.acquire()


_TEAMS: dict[int, Team] = {}


def team(size: int) -> Team:
    """The process's one team of that size."""
    return _TEAMS.get(size) or _TEAMS.setdefault(size, Team(size))
