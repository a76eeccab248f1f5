"""What the commands write: text that is safe to show, standard output, progress, a status."""

import os
import sys
import threading
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Self

if TYPE_CHECKING:
    import rich.progress

_PATIENCE = 1.0
"""Work that takes fewer seconds than this shows no progress."""
_MOST_LISTED = 10
_INTERRUPTED = 130


def printable(text: str) -> str:
    """One line in which control and invisible characters are spelled out, as in `\\x1b`."""
    if text.isprintable():
        return text
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(items: Iterable[str]) -> str:
    """`a, b, c`, cut short if there are many."""
    every = [*items]
    more = f" and {len(every) - _MOST_LISTED:,} more" if every[_MOST_LISTED:] else ""
    return f"{', '.join(every[:_MOST_LISTED]) or 'none'}{more}"


def columns(rows: Iterable[Sequence[str]], alignments: str) -> list[str]:
    """Lines of cells, padded to the left or right as `alignments` such as `"<<>"` says."""
    table = [[*map(printable, row)] for row in rows]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    formats = [f"{alignment}{width}" for alignment, width in zip(alignments, widths, strict=False)]
    return ["  ".join(map(format, row, formats)).rstrip() for row in table]


def write_output(data: bytes) -> None:
    """Write to standard output. A reader that has gone, as `| head` does, is no failure."""
    try:
        sys.stdout.buffer.write(data)
        sys.stdout.buffer.flush()
    except OSError as error:
        from tfir.compiler.files import system_errors

        # What is still buffered must not be tried again when Python exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if not isinstance(error, BrokenPipeError):
            with system_errors("<stdout>", "write"):
                raise


def exit_status(program: str, command: Callable[[], int]) -> int:
    """Run a command, and give the status with which the process should end."""
    try:
        return command()
    except SystemExit as stop:
        return int(stop.code or 0)
    except MemoryError:
        print(f"{program}: error: out of memory", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return _INTERRUPTED


class Progress:
    """A line on standard error that says what is under way, if that is a terminal.

    It appears once the work has taken a while, and is erased on leaving the `with` block.
    """

    def __init__(self) -> None:
        self._step = ""
        self._lock = threading.Lock()
        self._timer: threading.Timer | None = None
        self._display: rich.progress.Progress | None = None

    def step(self, description: str) -> None:
        with self._lock:
            self._step = printable(description)
            if self._display is not None:
                self._display.update(self._display.task_ids[0], description=self._step)
            elif self._timer is None and sys.stderr.isatty():
                self._timer = threading.Timer(_PATIENCE, self._show)
                self._timer.start()

    def reading(self, path: str) -> None:
        """A step, unless the model is standard input, where someone may be typing it."""
        if path != "-":
            self.step(f"reading {path}")

    def stop(self) -> None:
        """Erase the line, so that something else can be written. A later step brings it back."""
        if self._timer is not None:
            self._timer.cancel()
            self._timer.join()
        if self._display is not None:
            self._display.stop()
        self._timer = self._display = None

    def _show(self) -> None:
        from rich.console import Console
        from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

        display = Progress(
            SpinnerColumn(),
            TimeElapsedColumn(),
            TextColumn("{task.description}", markup=False),
            console=Console(
                stderr=True, soft_wrap=True, markup=False, highlight=False, emoji=False
            ),
            transient=True,
            redirect_stdout=False,
        )
        with self._lock:
            display.add_task(self._step, total=None)
            display.start()
            self._display = display

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()
