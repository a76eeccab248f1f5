"""The `tfir` command. Each subcommand is a module with a `main`, imported only when it is used."""

import importlib
import sys
from collections.abc import Sequence

from tfir.compiler.cli import arguments
from tfir.compiler.terminal import Progress, exit_status
from tfir.dialects.proto.errors import OpError


def main(args: Sequence[str] | None = None) -> int:
    """The exit status: 0 for success, 1 for a bad model or a difference, 2 for bad usage."""
    return exit_status("tfir", lambda: _dispatch(args))


def _dispatch(args: Sequence[str] | None) -> int:
    options = arguments.parser().parse_args(args)
    try:
        with Progress() as progress:
            command = importlib.import_module(f"{__name__}.{options.command}")
            status: int = command.main(options, progress)
            return status
    except OpError as error:
        from tfir.compiler import files
        from tfir.compiler.cli import diagnostics

        place = files.display_name(getattr(options, "model", "tfir"))
        print(diagnostics.describe(error, place), file=sys.stderr)
        return 1
