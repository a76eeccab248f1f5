"""The command line of `tfir-opt`."""

import argparse
import dataclasses
import importlib
import inspect
import runpy
import textwrap
from collections.abc import Sequence
from typing import Any

from xdsl.passes import ModulePass

from tfir.compiler import formats
from tfir.compiler.cli.arguments import Version, declare_readable, not_negative, repeatable
from tfir.compiler.files import STANDARD_STREAM
from tfir.passes import registry

DESCRIPTION = "Read a TensorFlow model in any format, run passes on it, and write it in any format."


def declare(parser: argparse.ArgumentParser) -> None:
    parser.prog = "tfir-opt"
    parser.usage = "tfir-opt [IN] [-p PASSES] [-o OUT] [--feed NAME]... [--fetch NAME]... [options]"
    parser.allow_abbrev = False
    parser.formatter_class = _Help
    # xDSL's driver reads these. Our own target is in `named_target`, since it may be unset.
    parser.set_defaults(target="mlir", frontend=None, syntax_highlight=False)
    add = parser.add_argument
    add(
        "input_file",
        metavar="IN",
        nargs="?",
        default=STANDARD_STREAM,
        help="a GraphDef, MetaGraph, SavedModel, MLIR or BEF file (default: standard input)",
    )
    add("-v", "--version", action=Version, nargs=0, help="show the version and exit")
    add(
        "-o",
        "--output-file",
        metavar="OUT",
        default=STANDARD_STREAM,
        help="where to write, whole or not at all (default: standard output)",
    )
    add(
        "-t",
        "--target",
        dest="named_target",
        choices=[each.value for each in formats.WRITABLE],
        help="the format to write (default: by OUT's extension, or else mlir)",
    )
    repeatable(parser, "-p", "--passes", metavar="PASSES", help="a pipeline: 'a,b{option=1}'")
    repeatable(parser, "--feed", metavar="NAME", help="a tensor that will be fed")
    repeatable(parser, "--fetch", metavar="NAME", help="a tensor or node that will be fetched")
    add(
        "--load",
        metavar="FILE_OR_MODULE",
        action=_Load,
        help="make the passes that a Python file or module defines available",
    )
    _declare_checking(parser.add_argument_group("checking"))
    _declare_inspecting(parser.add_argument_group("inspecting"))


def _flag(group: Any, *names: str, help: str) -> None:
    group.add_argument(*names, action="store_true", help=help)


def _declare_checking(group: Any) -> None:
    _flag(group, "--check", help="run the graph after each pass, and fail if a result changes")
    repeatable(
        group,
        "--input",
        metavar="NAME=VALUE",
        help="an input for --check: a literal or a file, or a whole .npz (default: random)",
    )
    group.add_argument("--seed", type=_count, default=0, help="the seed of the random inputs")
    group.add_argument(
        "--tolerance",
        type=not_negative,
        metavar="X",
        help="the relative change in a float that --check allows (default: by dtype)",
    )
    declare_readable(group)
    _flag(group, "--strict", help="refuse incomplete nodes even if the text is only reprinted")
    _flag(group, "--disable-verify", help="do not verify text that is printed as text")
    _flag(group, "--verify-diagnostics", help="compare the errors with `expected-error` comments")
    _flag(group, "--split-input-file", help="treat each piece between `// -----` lines apart")
    _flag(group, "--allow-unregistered-dialect", help="accept generic ops of unknown dialects")


def _declare_inspecting(group: Any) -> None:
    _flag(
        group,
        *("--print-after-all", "--mlir-print-ir-after-all", "--print-between-passes"),
        help="print the IR to standard error after each pass",
    )
    _flag(group, "--timing", "--mlir-timing", "--time-passes", help="report each pass's time")
    _flag(
        group,
        *("--statistics", "--mlir-pass-statistics"),
        help="report the ops that each pass added and removed",
    )
    group.add_argument(
        *("--elide-constants", "--mlir-elide-elementsattrs-if-larger"),
        dest="elide_above",
        metavar="N",
        type=_count,
        help="leave out constants of over N elements; such text cannot be run or exported",
    )
    _flag(group, "--print-op-generic", "--mlir-print-op-generic", help="use MLIR's generic form")
    _flag(group, "--print-debuginfo", "--mlir-print-debuginfo", help="print each op's location")


def _count(text: str) -> int:
    if not (text.isascii() and text.isdigit()):
        raise argparse.ArgumentTypeError(f"expected a whole number, got {text!r}")
    return int(text)


class _Load(argparse.Action):
    """Loads at once, so that a later `--help` lists the passes."""

    def __call__(
        self,
        parser: argparse.ArgumentParser,
        namespace: argparse.Namespace,
        source: Any,
        option_string: str | None = None,
    ) -> None:
        try:
            if source.endswith(".py"):
                defined = runpy.run_path(source, run_name="tfir_user_passes")
            else:
                defined = vars(importlib.import_module(source))
            for each in defined.values():
                is_pass = inspect.isclass(each) and issubclass(each, ModulePass)
                if is_pass and each.__module__ == defined["__name__"] and hasattr(each, "name"):
                    registry.register_pass(each)
        except (OSError, ImportError, SyntaxError, ValueError) as error:
            parser.error(f"cannot load {source}: {error}")


class _Help(argparse.HelpFormatter):
    """Ends the full help with the passes. Only then are they all imported."""

    _is_full = False

    def start_section(self, heading: str | None) -> None:
        self._is_full = True
        super().start_section(heading)

    def format_help(self) -> str:
        text = super().format_help()
        return f"{text}\npasses:\n{describe_passes(registry.names())}" if self._is_full else text


def describe_passes(names: Sequence[str]) -> str:
    lines = []
    for definition in map(registry.find, names):
        options = [_option(field) for field in dataclasses.fields(definition) if field.init]
        lines.append(f"  {definition.name}" + (f"{{{' '.join(options)}}}" if options else ""))
        summary = (inspect.getdoc(definition) or "").partition("\n")[0]
        lines += textwrap.wrap(summary, 100, initial_indent=" " * 6, subsequent_indent=" " * 6)
    return "\n".join(lines) + "\n"


def _option(field: "dataclasses.Field[Any]") -> str:
    name, default = field.name.replace("_", "-"), field.default
    if default in (dataclasses.MISSING, None, (), ""):
        return f"{name}=..."
    if isinstance(default, tuple):
        return f"{name}={','.join(map(str, default))}"
    return f"{name}={str(default).lower() if isinstance(default, bool) else default}"
