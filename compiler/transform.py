"""Running passes on a `Graph`."""

from collections.abc import Iterable
from typing import Any

from tfir.compiler import formats
from tfir.compiler.builder.elements import Operation, Tensor, tensor_name
from tfir.compiler.graph import Graph
from tfir.compiler.signature_defs import tensor_names
from tfir.dialects import collector, tfg
from tfir.dialects.syntax import Context
from tfir.passes import registry


@collector.paused()
def transform(graph: Graph, pipeline: str, feeds: Iterable[Any], fetches: Iterable[Any]) -> Graph:
    passes = registry.parse_pipeline(pipeline)
    module = graph.to_module()
    declared = tfg.Interface.of(module)
    fed = names_of(graph, feeds) or [*declared.feeds]
    fetched = names_of(graph, fetches) or [*declared.fetches]
    signatures = {} if fetched else graph.signatures
    if not fetched and (signatures or graph.startup):
        fetched = sorted(declared.fetched_nodes(graph.body))
    for each in signatures.values():
        fed += tensor_names(each.inputs)
        fetched += tensor_names(each.outputs)
    # What starts a session must survive the passes, but is no part of the result's interface.
    starting_feeds = [name for _, given in graph.startup for name in given]
    targets = [target for target, _ in graph.startup]
    tfg.Interface([*fed, *starting_feeds], [*fetched, *targets]).attach(module)
    context = Context()
    for step in passes:
        step.apply(context, module)
    formats.verify(module)
    formats.lower(module)
    declared.attach(module)
    result = Graph.from_module(module)
    result.folder, result.startup, result.signatures = graph.folder, graph.startup, signatures
    return result


def names_of(graph: Graph, elements: Any) -> list[str]:
    listed = [elements] if isinstance(elements, str | Tensor | Operation) else elements
    found = map(graph.find, listed)
    return [each.node_name if isinstance(each, tfg.NodeOp) else tensor_name(each) for each in found]
