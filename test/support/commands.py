"""Running the `tfir` command in this process."""

import contextlib
import io
from pathlib import Path
from typing import NamedTuple

from tfir.compiler.cli import main

ROOT = Path(__file__).resolve().parents[2]
EXAMPLES = ROOT / "examples"


class Outcome(NamedTuple):
    status: int
    out: str
    error: str


def tfir_command(*args):
    out, error = io.TextIOWrapper(io.BytesIO(), "utf-8"), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(error):
        status = main([*map(str, args)])
    out.seek(0)
    return Outcome(status, out.read(), error.getvalue())


def output_of(*args):
    """What a command prints, given that it succeeds and has nothing to report."""
    status, out, error = tfir_command(*args)
    assert (status, error) == (0, "")
    return out


def error_of(*args):
    """The one line with which a command refuses a bad model or input."""
    status, out, error = tfir_command(*args)
    assert (status, out, error.count("\n")) == (1, "", 1), error
    return error


def saved(graph, folder, name="model.pb"):
    graph.save(folder / name)
    return folder / name
