"""`tfir-opt`: read a model in any format, run passes on it, and write it in any format."""

import argparse
import gc
import os
import re
import sys
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from xdsl.dialects.builtin import ModuleOp
from xdsl.xdsl_opt_main import xDSLOptMain

from tfir.compiler import files, formats, terminal
from tfir.compiler.cli import diagnostics
from tfir.compiler.detection import Format, detect
from tfir.compiler.formats import Model
from tfir.compiler.graph import Graph
from tfir.compiler.opt import arguments
from tfir.compiler.opt.pass_runner import PassRunner
from tfir.dialects import collector, tfg, verifier
from tfir.dialects.proto.errors import InvalidArgumentError, NotFoundError, OpError, suggestion
from tfir.dialects.proto.op_types import VARIABLES
from tfir.dialects.syntax import Context
from tfir.passes import registry

_SPLIT_MARKER = "// -----"
_MOST_ERRORS = 20


class _Chunk(NamedTuple):
    text: str
    first_line: int


class TfirOptMain(xDSLOptMain):
    """xDSL's driver, with TensorFlow's formats, located errors, and whole output or none."""

    def register_all_dialects(self) -> None:
        self.ctx = Context()

    def register_all_frontends(self) -> None:
        """None: the content of the input tells its format."""

    def register_all_passes(self) -> None:
        self.available_passes = registry.factories()

    def register_all_targets(self) -> None:
        self.available_targets = dict.fromkeys(each.value for each in formats.WRITABLE)  # type: ignore[assignment]

    def register_all_arguments(self, arg_parser: argparse.ArgumentParser) -> None:
        self._usage = arg_parser
        arguments.declare(arg_parser)

    def setup_pipeline(self) -> None:
        args = self.args
        self._name = files.display_name(args.input_file)
        self._target = Format(args.named_target or formats.format_for(args.output_file))
        if args.split_input_file and self._target is not Format.MLIR:
            self._usage.error("--split-input-file writes only MLIR text")
        if args.elide_above is not None and self._target is not Format.MLIR:
            self._usage.error("--elide-constants applies only to MLIR text")
        try:
            passes = registry.parse_pipeline(",".join(filter(None, args.passes)))
        except OpError as error:
            self._usage.error(error.message)
        self._print_options = {
            "elide_above": args.elide_above,
            "print_generic_format": args.print_op_generic,
            "print_debuginfo": args.print_debuginfo,
        }
        self._progress = terminal.Progress()
        self._runner = PassRunner(passes, args, self._print_options, self._progress)
        is_reprint = not passes and self._target is Format.MLIR
        self._is_strict = not is_reprint or args.strict or args.check or args.verify_diagnostics

    def run(self) -> None:
        """Exits with status 1 if anything is wrong."""
        outputs, has_failed = [], False
        try:
            for source in self._sources():
                output, errors = self._process(source)
                if self.args.verify_diagnostics:
                    text, first_line = source if isinstance(source, _Chunk) else ("", 1)
                    errors = diagnostics.mismatches(text, self._name, first_line, errors)
                self._report(errors)
                outputs.append(output)
                has_failed |= bool(errors)
            self._write(f"{_SPLIT_MARKER}\n".encode().join(outputs), has_failed)
        except OpError as error:
            self._report([error])
            has_failed = True
        finally:
            self._progress.stop()
        if has_failed:
            raise SystemExit(1)

    def _sources(self) -> Iterator[_Chunk | Model]:
        """The pieces of a text, or else the one model that the input holds."""
        path = self.args.input_file
        self._progress.reading(path)
        if os.path.isdir(path):
            yield formats.read(path)
            return
        with files.opened(path) as stream:
            if detect(stream, self._name) is not Format.MLIR:
                yield formats.read_stream(stream, path)
                return
            text = files.decode_text(stream.read(), path)
        first_line = 1
        marker = rf"(?m)^[ \t]*{_SPLIT_MARKER}[ \t\r]*$"
        for piece in re.split(marker, text) if self.args.split_input_file else [text]:
            yield _Chunk(piece, first_line)
            first_line += piece.count("\n")

    def _process(self, source: _Chunk | Model) -> tuple[bytes, list[OpError]]:
        try:
            model = self._parse(source) if isinstance(source, _Chunk) else source
            # What was not read as IR has been checked by the importer.
            if isinstance(model, ModuleOp) and (errors := self._verify(model)):
                return b"", errors
            module = formats.as_module(model, self.args.input_file)
            self._attach_interface(module)
            self._runner.run(self.ctx, module, model if isinstance(model, Graph) else None)
            if isinstance(model, Graph) and self._target is not Format.MLIR:
                self._warn_of_variables(module)
            self._progress.step("writing")
            return formats.to_bytes(module, self._target, **self._print_options), []
        except OpError as error:
            return b"", [error]

    def _parse(self, chunk: _Chunk) -> ModuleOp:
        return formats.from_text(chunk.text, self._name, first_line=chunk.first_line, ctx=self.ctx)

    def _verify(self, module: ModuleOp) -> list[OpError]:
        """The errors. In text that is only reprinted, what TensorFlow lets pass is a warning."""
        if self.args.disable_verify and self._target is Format.MLIR:
            return []
        errors, warnings = list[OpError](), list[OpError]()
        for error, is_tolerable in verifier.faults(module):
            (warnings if is_tolerable and not self._is_strict else errors).append(error)
        self._report(warnings, "warning")
        return errors

    def _attach_interface(self, module: ModuleOp) -> None:
        feeds, fetches = self.args.feed, self.args.fetch
        if (graph := tfg.find_graph(module)) is not None and (feeds or fetches):
            _check_names(graph, [*feeds, *fetches])
        declared = tfg.Interface.of(module)
        tfg.Interface(feeds or declared.feeds, fetches or declared.fetches).attach(module)

    def _warn_of_variables(self, module: ModuleOp) -> None:
        """Whoever converts a SavedModel to one file expects its weights to be in it."""
        if tfg.nodes(module, *VARIABLES):
            cause = "the output will not hold the variables' values; to keep them, use tfir freeze"
            self._report([InvalidArgumentError(cause)], "warning")

    def _report(self, errors: Sequence[OpError], severity: str = "error") -> None:
        for error in errors[:_MOST_ERRORS]:
            print(diagnostics.describe(error, self._name, severity), file=sys.stderr)
        if len(errors) > _MOST_ERRORS:
            print(f"{self._name}: {len(errors) - _MOST_ERRORS} more {severity}s", file=sys.stderr)

    def _write(self, output: bytes, has_failed: bool) -> None:
        self._progress.stop()
        if self.args.output_file == files.STANDARD_STREAM:
            terminal.write_output(output)
        elif not has_failed:
            files.write_atomically(self.args.output_file, output)


def _check_names(graph: tfg.GraphOp, names: Sequence[str]) -> None:
    nodes = {node.node_name: node for node in tfg.nodes(graph)}
    for name in names:
        node_name, index = tfg.split_tensor_name(name)
        if node_name not in nodes:
            raise NotFoundError(f"{name!r} is not in the graph{suggestion(node_name, nodes)}")
        if index is not None and index >= len(nodes[node_name].outputs):
            raise nodes[node_name].locate(InvalidArgumentError(f"there is no output {index}"))


def main(args: Sequence[str] | None = None) -> int:
    """The exit status: 0 for success, 1 for a bad model or a changed result, 2 for bad usage."""
    return terminal.exit_status("tfir-opt", lambda: _run(args))


@collector.paused()
def _run(args: Sequence[str] | None) -> int:
    TfirOptMain(arguments.DESCRIPTION, args).run()
    if args is None:  # the process is about to end, so collecting the IR would be a waste
        gc.freeze()
    return 0
