"""The command line of `tfir`."""

import argparse
import math
from pathlib import Path
from typing import Any

PICTURE_FORMATS = ("dot", "svg", "png", "pdf")
_MODEL = "a GraphDef, MetaGraph, SavedModel, MLIR or BEF file, or - for standard input"


def parser() -> argparse.ArgumentParser:
    top = argparse.ArgumentParser(
        prog="tfir",
        description="Run and inspect TensorFlow models, without TensorFlow.",
        epilog="To convert or optimize a model, use tfir-opt.",
        allow_abbrev=False,
    )
    top.add_argument("--version", action=Version, nargs=0, help="show the version and exit")
    commands = top.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, summary, declare in (
        ("run", "run a model, and print or save the results", _declare_run),
        ("show", "list a model's inputs, outputs, ops and parameters", _declare_show),
        ("diff", "list what differs between two models", _declare_diff),
        ("draw", "draw a model, with a box for each name scope", _declare_draw),
        ("freeze", "write a model with its variables as constants", _declare_freeze),
    ):
        description = f"{summary.capitalize()}."
        declare(
            commands.add_parser(name, help=summary, description=description, allow_abbrev=False)
        )
    return top


def _declare_run(command: argparse.ArgumentParser) -> None:
    _declare_model(command)
    repeatable(
        command,
        "--feed",
        metavar="NAME=VALUE",
        help="a literal, a .npy, .npz or JSON file, or @FILE for a file's bytes as a string; "
        "without NAME=, a file that holds every input",
    )
    _declare_fetches(command)
    results = command.add_mutually_exclusive_group()
    results.add_argument(
        "-o", "--output", metavar="FILE.npz", type=_npz, help="save the results, and print nothing"
    )
    results.add_argument("--json", action="store_true", help="print the results in full, as JSON")
    command.add_argument("--timeout", metavar="SECONDS", type=_positive, help="stop a long run")
    command.add_argument("--profile", action="store_true", help="report the time of each node")
    _declare_starting(command)


def _declare_show(command: argparse.ArgumentParser) -> None:
    _declare_model(command)
    command.add_argument("--json", action="store_true", help="print JSON")


def _declare_diff(command: argparse.ArgumentParser) -> None:
    command.add_argument("old", metavar="OLD", help=_MODEL)
    command.add_argument("new", metavar="NEW", help="another, in any of those formats")
    _declare_tags(command)
    command.add_argument(
        "--tolerance",
        metavar="X",
        type=not_negative,
        default=0.0,
        help="how far apart float weights may be (default: every bit counts)",
    )
    command.add_argument("--json", action="store_true", help="print JSON")
    declare_readable(command)


def _declare_draw(command: argparse.ArgumentParser) -> None:
    _declare_model(command)
    command.add_argument(
        "-o",
        "--output",
        metavar="FILE",
        type=_picture,
        help="a .svg, .png, .pdf or .dot file (default: DOT on standard output)",
    )
    command.add_argument(
        "--depth",
        metavar="N",
        type=_depth,
        help="how many levels of scopes to show (default: as many as stay readable)",
    )
    part = command.add_mutually_exclusive_group()
    repeatable(part, "--fetch", metavar="NAME", help="draw only what this tensor or node needs")
    part.add_argument("--function", metavar="NAME", help="draw a function of the library")
    part.add_argument("--all", action="store_true", help="draw every node and control edge")


def _declare_freeze(command: argparse.ArgumentParser) -> None:
    _declare_model(command)
    command.add_argument(
        "-o", "--output", metavar="FILE", required=True, help="a .pb, .pbtxt, .mlir or .bef file"
    )
    repeatable(command, "--feed", metavar="NAME", help="a tensor at which to cut the graph")
    _declare_fetches(command)
    _declare_starting(command)


def _declare_model(command: argparse.ArgumentParser) -> None:
    command.add_argument("model", metavar="MODEL", help=_MODEL)
    _declare_tags(command)


def _declare_tags(command: argparse.ArgumentParser) -> None:
    command.add_argument(
        "--tags",
        metavar="A,B",
        type=lambda text: [tag for tag in map(str.strip, text.split(",")) if tag],
        help="which graph of a SavedModel (default: the only one, or else `serve`)",
    )


def _declare_fetches(command: argparse.ArgumentParser) -> None:
    repeatable(
        command,
        "--fetch",
        metavar="NAME",
        help="a tensor, a node or a signature's output (default: the model's outputs)",
    )
    command.add_argument(
        "--signature",
        metavar="KEY",
        help="which signature (default: the only one, or else serving_default)",
    )


def _declare_starting(command: argparse.ArgumentParser) -> None:
    group = command.add_argument_group("starting the model")
    group.add_argument(
        "--checkpoint",
        metavar="PATH",
        type=Path,
        help="a checkpoint's prefix, file or folder (default: the model's own)",
    )
    repeatable(group, "--init", metavar="NODE", help="a node to run first, such as `init`")
    declare_readable(group)


def declare_readable(group: Any) -> None:
    repeatable(
        group,
        "--allow-read",
        metavar="PATH",
        help="a file or folder that the model may read, besides its own folder",
    )


def repeatable(group: Any, *names: str, metavar: str, help: str) -> None:
    group.add_argument(*names, metavar=metavar, action="append", default=[], help=help)


def not_negative(text: str) -> float:
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    if not number >= 0:
        raise argparse.ArgumentTypeError(f"expected a number that is not negative, got {text!r}")
    return number


def _positive(text: str) -> float:
    if not (number := not_negative(text)):
        raise argparse.ArgumentTypeError("expected a number above 0")
    return number


def _depth(text: str) -> int:
    if not (text.isdecimal() and int(text)):
        raise argparse.ArgumentTypeError(f"expected a whole number from 1 up, got {text!r}")
    return int(text)


def _npz(path: str) -> str:
    """Any other extension would mislead, and may well be the model or an input."""
    if Path(path).suffix.lower() not in (".npz", ""):
        raise argparse.ArgumentTypeError(f"expected a .npz file, got {path!r}")
    return path


def picture_format(path: str) -> str:
    suffix = Path(path).suffix.lower().removeprefix(".")
    return "dot" if suffix == "gv" else suffix


def _picture(path: str) -> str:
    if picture_format(path) not in PICTURE_FORMATS:
        raise argparse.ArgumentTypeError(f"expected a .svg, .png, .pdf or .dot file, got {path!r}")
    return path


class Version(argparse.Action):
    """Looks the version up only when it is asked for, since that is slow."""

    def __call__(self, parser: argparse.ArgumentParser, *unused: Any) -> None:
        from importlib.metadata import version

        print(f"{parser.prog} {version('tfir')}")
        parser.exit()
