"""`tfir run`: feed a model from the command line, and print or save its results."""

import sys
from argparse import Namespace
from collections.abc import Mapping
from typing import Any

from xdsl.ir import OpResult

from tfir.compiler import files
from tfir.compiler.builder.elements import node_of, tensor_name
from tfir.compiler.cli import common, feed_text, results
from tfir.compiler.cli.common import Names
from tfir.compiler.graph import Graph
from tfir.compiler.inspection import endpoints
from tfir.compiler.session import Session
from tfir.compiler.terminal import Progress, listed
from tfir.dialects import tfg
from tfir.dialects.proto import shapes
from tfir.dialects.proto.dtypes import DType
from tfir.dialects.proto.errors import FailedPreconditionError, InvalidArgumentError
from tfir.dialects.tf_type import dtype_of


def main(options: Namespace, progress: Progress) -> int:
    if options.output is not None:
        common.refuse_overwriting(options.output, options.model)
    graph = common.load(options.model, options.tags, progress)
    names = Names(graph, options.signature, has_fetches=bool(options.fetch))
    fetches = names.fetches(options.fetch)
    feeds = _feeds(graph, names, fetches, options.feed)
    nodes = _needed(graph, fetches, feeds)
    _require_feeds(graph, names, [node for node in nodes if _is_unfed(node, feeds)])
    if not options.init:
        endpoints.start_tables(graph, nodes)
    readable = common.prepare_start(graph, options)

    progress.step("running")
    if options.profile:
        from tfir.compiler.inspection.profiling import ProfilingSession

        with ProfilingSession(graph, readable=readable, startup_timeout=options.timeout) as timed:
            values = _run(timed, fetches, feeds, options.timeout)
        progress.stop()
        print(timed.profile(), file=sys.stderr)
    else:
        with Session(graph, readable=readable, startup_timeout=options.timeout) as session:
            values = _run(session, fetches, feeds, options.timeout)

    if options.output is not None:
        progress.step(f"writing {options.output}")
        files.write_atomically(options.output, results.to_npz(values))
    elif options.json:
        common.say_json(results.to_json(values), progress, indent=None)
    else:
        common.say(results.to_lines(values), progress)
    return 0


def _feeds(
    graph: Graph, names: Names, fetches: Mapping[str, str], arguments: list[str]
) -> dict[OpResult, Any]:
    def required() -> list[str]:
        unfed = filter(endpoints.is_placeholder, _needed(graph, fetches, {}))
        return [names.input_name(node.outputs[0]) for node in unfed]

    def is_string(name: str) -> bool:
        return dtype_of(names.feed(name).type) is DType.string

    given = feed_text.read_feeds(arguments, is_string, required)
    return {names.feed(name): value for name, value in [*names.defaults.items(), *given.items()]}


def _needed(
    graph: Graph, fetches: Mapping[str, str], feeds: Mapping[OpResult, Any]
) -> list[tfg.NodeOp]:
    found = [each for each in map(graph.find, fetches.values()) if each not in feeds]
    return tfg.needed_nodes((e if isinstance(e, tfg.NodeOp) else node_of(e) for e in found), feeds)


def _is_unfed(node: tfg.NodeOp, feeds: Mapping[OpResult, Any]) -> bool:
    """A placeholder with a control input may be in a branch that is not taken."""
    return endpoints.is_placeholder(node) and not node.operands and node.outputs[0] not in feeds


def _require_feeds(graph: Graph, names: Names, unfed: list[tfg.NodeOp]) -> None:
    """One error for them all, in the names that `--feed` takes."""
    values = [node.outputs[0] for node in unfed]
    described = [
        f"{names.input_name(v)!r} ({dtype_of(v.type)} {shapes.describe(graph.static_shape(v))})"
        for v in values
    ]
    if described:
        raise InvalidArgumentError(
            f"the model needs a feed for {listed(described)}; add --feed NAME=VALUE"
        )


def _run(
    session: Session, fetches: dict[str, str], feeds: Mapping[OpResult, Any], timeout: float | None
) -> dict[str, Any]:
    named = {tensor_name(value): given for value, given in feeds.items()}
    try:
        found = session.run(fetches, named, timeout=timeout)
    except FailedPreconditionError as error:
        if "initialized" in error.message:
            error.message += "; give a --checkpoint, or name the initializer with --init"
        raise
    return {name: value for name, value in found.items() if value is not None}
