"""Progress, and text that is safe to show."""

import io
import sys

import pytest

from tfir.compiler import terminal


class Terminal(io.StringIO):
    def isatty(self):
        return True


def shown_on(stream, monkeypatch):
    monkeypatch.setattr(sys, "stderr", stream)
    monkeypatch.setattr(terminal, "_PATIENCE", 0)
    monkeypatch.setenv("TERM", "xterm")
    with terminal.Progress() as progress:
        progress.step("reading [red]a\x1b]0;b")
        if progress._timer is not None:
            progress._timer.join()
        progress.step("running")
    return stream.getvalue()


def test_long_work_shows_on_a_terminal_and_is_erased(monkeypatch):
    shown = shown_on(Terminal(), monkeypatch)
    assert r"reading [red]a\x1b]0;b" in shown
    assert "running" in shown
    assert shown.endswith("\x1b[2K")


def test_a_pipe_gets_nothing(monkeypatch):
    assert shown_on(io.StringIO(), monkeypatch) == ""


def test_quick_work_shows_nothing(monkeypatch):
    monkeypatch.setattr(sys, "stderr", Terminal())
    monkeypatch.setattr(terminal, "_PATIENCE", 3600)
    with terminal.Progress() as progress:
        progress.step("reading")
    assert sys.stderr.getvalue() == ""


@pytest.mark.parametrize(
    ("text", "shown"),
    [("naïve 模型", "naïve 模型"), ("a\nb\x9b", r"a\nb\x9b"), ("\u202e\udcff", r"\u202e\udcff")],
)
def test_printable(text, shown):
    assert terminal.printable(text) == shown
