"""One kind of call: it starts on NumPy, and moves to native regions once it is hot."""

import importlib.util
import math
import time
from collections.abc import Callable, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any

from xdsl.ir import SSAValue

from tfir.compiler.jit.settings import Settings
from tfir.dialects import tfg
from tfir.dialects.proto.errors import UnimplementedError
from tfir.dialects.proto.tensors import Array
from tfir.runtime.handover import execute
from tfir.runtime.planner import Planner

if TYPE_CHECKING:
    from tfir.compiler.jit.hot_call import HotCall

_PRICE_OF_OUTLINING = 0.03  # seconds, most of them for imports


def _no_shortcut(*values: Any) -> None:
    return None


@cache
def _has_llvm() -> bool:
    return importlib.util.find_spec("llvmlite") is not None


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
        self._planner, self._settings, self._ends = planner, settings, (feeds, fetches, targets)
        self._hot: HotCall | None = None
        self._plan = planner.plan(feeds, fetches, targets)
        self._calls, self._seconds = 0, 0.0
        self.shortcut: Callable[..., list[Any] | None] = _no_shortcut
        """Takes the feed values unchecked. Gives what `run` would, or None if it cannot."""

    def __del__(self) -> None:
        if self._hot is not None:
            self._hot.release()

    def run(self, feeds: Sequence[Array], deadline: float = math.inf) -> list[Any]:
        """The fetches, for feeds whose dtypes and shapes have been checked."""
        if deadline == math.inf and (results := self.shortcut(*feeds)) is not None:
            return results
        hot = self._hot
        if hot is not None and hot.is_stale():
            hot = self._warm_up(may_freeze=False)
        elif hot is None and self._is_hot():
            hot = self._warm_up(may_freeze=True)
        if hot is None:
            start = time.perf_counter()
            results = execute(self._plan, feeds, deadline)
            self._calls, self._seconds = (
                self._calls + 1,
                self._seconds + time.perf_counter() - start,
            )
            return results
        results = execute(hot.plan, feeds, deadline)
        self.shortcut = hot.shortcut() or _no_shortcut
        return results

    def _is_hot(self) -> bool:
        is_hot = self._settings.is_hot(self._calls, self._seconds, _PRICE_OF_OUTLINING)
        if is_hot and self._settings.jit == "always" and not _has_llvm():
            raise UnimplementedError("jit='always' needs llvmlite, which is not installed")
        return is_hot and _has_llvm()

    def _warm_up(self, *, may_freeze: bool) -> "HotCall":
        from tfir.compiler.jit.hot_call import HotCall

        self.shortcut = _no_shortcut
        self._hot = HotCall(self._planner, self._settings, *self._ends, may_freeze=may_freeze)
        return self._hot
