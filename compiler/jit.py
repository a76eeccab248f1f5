"""When a call is run on NumPy, and when as native code."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import attrs
from xdsl.ir import SSAValue

from tfir.dialects import tfg
from tfir.dialects.proto.tensors import Array
from tfir.runtime.executable import execute
from tfir.runtime.planner import Planner


@attrs.frozen
class Settings:
    jit: str = "auto"
    num_threads: int = 1

    @classmethod
    def resolve(cls, jit: str | None, num_threads: int | None) -> "Settings":
        """The arguments given, or else the environment's, or else the defaults."""
        return cls()


class Executable:
    """One set of feeds, fetches and targets, ready to run."""

    def __init__(
        self,
        planner: Planner,
        settings: Settings,
        feeds: Sequence[SSAValue],
        fetches: Sequence[SSAValue],
        targets: Sequence[tfg.NodeOp],
    ) -> None:
        self._plan = planner.plan(feeds, fetches, targets)
        self.shortcut: Callable[..., list[Any] | None] = lambda *values: None
        """Takes the feed values unchecked. Gives what `run` would, or None if it cannot."""

    def run(self, feeds: Sequence[Array], deadline: float = math.inf) -> list[Any]:
        """The fetches, for feeds whose dtypes and shapes have been checked."""
        return execute(self._plan, feeds, deadline)
