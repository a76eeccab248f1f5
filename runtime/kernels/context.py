"""What a kernel can reach besides its inputs: the session's state, functions and files."""

import math
import threading
import time
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextvars import ContextVar
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias, TypeVar

from tfir.dialects.proto.errors import CancelledError, DeadlineExceededError, ResourceExhaustedError
from tfir.dialects.proto.tensors import Array

T = TypeVar("T")
Function: TypeAlias = Callable[..., Sequence[Array]]

MAX_CALL_DEPTH = 128
"""How deeply functions may call one another. Each call takes a few of Python's 1,000 frames."""
_POLL_SECONDS = 0.05


class FunctionRef(NamedTuple):
    """A func attribute. `attrs` instantiates a generic function, and is opaque to kernels."""

    name: str
    attrs: Hashable = None
    wanted: frozenset[int] | None = None
    """If given, only these results are computed, and only the control results have effects."""


class Run:
    """What lives for one call of `Session.run`."""

    def __init__(self, feeds: Sequence[Array] = (), deadline: float = math.inf) -> None:
        self.feeds = feeds
        """What the caller fed. A string among them is a path that the model may read."""
        self.deadline = deadline
        """In seconds of `time.monotonic`."""
        self.call_depth = 0
        self.resources: dict[Hashable, Any] = {}
        """Named state that ends with the run, such as temporary variables."""
        self.cleanups: list[Callable[[], None]] = []
        """What to call when the run ends, however it ends."""

    def check_deadline(self) -> None:
        """Loops and waits call this, so that a timeout can stop them."""
        if time.monotonic() > self.deadline:
            raise DeadlineExceededError("the run did not finish within its timeout")

    def enter_call(self) -> None:
        """Every loop and recursion comes through here. The caller lowers `call_depth` again."""
        if self.deadline != math.inf:
            self.check_deadline()
        if self.call_depth == MAX_CALL_DEPTH:
            raise ResourceExhaustedError(
                f"function calls are nested too deeply; the limit is {MAX_CALL_DEPTH}"
            )
        self.call_depth += 1

    def within_deadline(self, steps: Sequence[T]) -> Iterator[T]:
        """The steps, for as long as there is time to start another."""
        yield from steps[:1]
        for step in steps[1:]:
            self.check_deadline()
            yield step


CURRENT_RUN: ContextVar[Run] = ContextVar("tfir run")


class Context:
    """One session's state. It is shared by every thread that runs the session."""

    def __init__(
        self, function: Callable[[FunctionRef], Function], readable: Sequence[Path] = ()
    ) -> None:
        self.function = function
        """Gives a library function as a callable from arguments to a sequence of results."""
        self.readable = tuple(readable)
        """The files and folders that ops may read, besides paths that the caller feeds."""
        self.is_starting = False
        """The restore and init ops are fed by the model itself, so their feeds allow nothing."""
        self.default_strings: frozenset[bytes] = frozenset()
        """The model chose its signatures' defaults too, so to feed one of them allows nothing."""
        self.resources: dict[Hashable, Any] = {}
        self.version = 0
        """Goes up after each change to any variable."""
        self._closed = False
        self._lock = threading.RLock()

    def resource(self, key: Hashable, create: Callable[[], T]) -> T:
        """The resource filed under `key`, created by the first to ask."""
        with self._lock:
            if key not in self.resources:
                self._require_open()
                self.resources[key] = create()
            found: T = self.resources[key]
            return found

    def note_change(self) -> None:
        with self._lock:
            self.version += 1

    def wait(self, condition: threading.Condition, ready: Callable[[], object]) -> None:
        """Wait on a held condition until `ready`, the run's deadline or the session's end."""
        while not ready():
            self._require_open()
            CURRENT_RUN.get().check_deadline()
            condition.wait(_POLL_SECONDS)

    def close(self) -> None:
        """Cancel the ops that are waiting, and those that would."""
        self._closed = True

    def release(self) -> None:
        """Close, and drop the resources."""
        with self._lock:
            self.close()
            self.resources.clear()

    def _require_open(self) -> None:
        if self._closed:
            raise CancelledError("the session was closed")
