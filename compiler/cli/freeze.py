"""`tfir freeze`: a model as one file, with its variables as constants."""

import os
from argparse import Namespace
from collections.abc import Iterator, Mapping

from tfir.compiler.builder.elements import tensor_name
from tfir.compiler.cli import common
from tfir.compiler.cli.common import Names
from tfir.compiler.freezing import freeze
from tfir.compiler.graph import Graph
from tfir.compiler.inspection import endpoints
from tfir.compiler.inspection.summary import port
from tfir.compiler.session import Session
from tfir.compiler.terminal import Progress, columns
from tfir.dialects import tfg


def main(options: Namespace, progress: Progress) -> int:
    common.refuse_overwriting(options.output, options.model)
    graph = common.load(options.model, options.tags, progress)
    names = Names(graph, options.signature, has_fetches=bool(options.fetch))
    fetches = names.fetches(options.fetch)
    feeds = {name: tensor_name(names.feed(name)) for name in options.feed}
    if not options.fetch:
        feeds = names.inputs | feeds
    readable = common.prepare_start(graph, options)
    progress.step("freezing")
    with Session(graph, readable=readable) as session:
        frozen = freeze(session, fetches.values(), feeds.values())
    progress.step(f"writing {options.output}")
    frozen.save(options.output)
    common.say(columns(_usage(frozen, graph, names, feeds, fetches), "<<<<"), progress)
    return 0


def _usage(
    frozen: Graph, source: Graph, names: Names, feeds: Mapping[str, str], fetches: Mapping[str, str]
) -> Iterator[tuple[str, str, str, str]]:
    """How to run the result. A GraphDef has no signature, so its tensors go by their own names."""
    inputs = [*feeds.values(), *(tensor_name(each.value) for each in endpoints.inputs(frozen))]
    sides = ("input", inputs, names.inputs), ("output", fetches.values(), names.outputs)
    for side, listed, keys in sides:
        for name in dict.fromkeys(listed):
            node_name, index = tfg.split_tensor_name(name)
            if index is not None and node_name in frozen:
                type = port(frozen, endpoints.find_tensor(frozen, name)).type
                yield side, name, type, ", ".join(key for key in keys if keys[key] == name)
    for target, _ in frozen.startup:
        yield "run first", target, "", ""
    assets = {name: path for _, fed in source.startup for name, path in fed.items()}
    for name, path in assets.items():
        if tfg.split_tensor_name(name)[0] in frozen:
            yield "reads", os.fsdecode(path), "", ""
