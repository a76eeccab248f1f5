"""Running a pipeline for `tfir-opt`, with the checks and reports that its flags ask for."""

import argparse
import os
import sys
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass
from xdsl.utils.exceptions import DiagnosticException

from tfir.compiler import formats
from tfir.compiler.graph import Graph
from tfir.compiler.terminal import Progress, printable
from tfir.dialects import verifier
from tfir.dialects.proto.errors import OpError
from tfir.passes.region_to_functional import outline_regions


class PassRunner:
    def __init__(
        self,
        passes: Sequence[ModulePass],
        args: argparse.Namespace,
        print_options: Mapping[str, Any],
        progress: Progress,
    ) -> None:
        is_watched = args.check or args.print_after_all or args.statistics or args.timing
        self._passes = [*_members(passes)] if is_watched else passes
        self._args = args
        self._print_options = print_options
        self._progress = progress

    def run(self, ctx: Context, module: ModuleOp, source: Graph | None) -> None:
        """`source` is the model that the module was made from, if it has state to restore."""
        args = self._args
        if self._passes:
            outline_regions(module)
        checker = None
        if args.check:
            from tfir.compiler.opt.check import Checker

            self._progress.step("running the original graph")
            is_file = os.path.isfile(args.input_file)
            folder = [os.path.dirname(os.path.abspath(args.input_file))] if is_file else []
            checker = Checker(
                module,
                source,
                inputs=args.input,
                seed=args.seed,
                tolerance=args.tolerance,
                readable=[*folder, *args.allow_read],
            )
        seconds = []
        for number, each in enumerate(self._passes, 1):
            self._progress.step(f"pass {number} of {len(self._passes)}: {each.name}")
            before = _count_ops(module) if args.statistics else Counter()
            start = time.perf_counter()
            try:
                each.apply(ctx, module)
            except DiagnosticException as error:
                raise verifier.located(error, module) from None
            seconds.append(time.perf_counter() - start)
            if not args.disable_verify:
                _verify_after(each, module)
            if args.print_after_all:
                self._progress.stop()
                _say(f"// ----- IR after {each.name}\n")
                _say(formats.to_text(module, **self._print_options))
            if args.statistics:
                _say(_statistics(each.name, before, _count_ops(module)))
            if checker is not None:
                checker.compare(module, each.name)
        if args.timing:
            rows = [*zip((p.name for p in self._passes), seconds, strict=True)]
            _say("".join(f"{s:9.4f} s  {name}\n" for name, s in [*rows, ("total", sum(seconds))]))
        if checker is not None:
            _say(checker.summary())


def _members(passes: Iterable[ModulePass]) -> Iterator[ModulePass]:
    """A pass with a method `passes` is a pipeline, and stands for the passes that it gives."""
    for each in passes:
        listed = getattr(each, "passes", None)
        yield from _members(listed()) if callable(listed) else [each]


def _say(text: str) -> None:
    sys.stderr.write(text)


def _verify_after(done: ModulePass, module: ModuleOp) -> None:
    try:
        formats.verify(module)
    except OpError as error:
        error.message += f" (after pass {done.name!r})"
        raise


def _count_ops(module: ModuleOp) -> Counter[str]:
    return Counter(op.name.removeprefix("tfg.") for op in module.walk() if not op.regions)


def _statistics(name: str, before: Counter[str], after: Counter[str]) -> str:
    changes = {op: after[op] - before[op] for op in sorted(before | after)}
    lines = [f"{change:+9}  {printable(op)}\n" for op, change in changes.items() if change]
    return f"{name}: {before.total()} -> {after.total()} ops\n{''.join(lines)}"
