"""A session's graph with its variables as constants."""

from collections.abc import Iterable
from typing import Any

from tfir.compiler import formats
from tfir.compiler.graph import Graph
from tfir.compiler.session import Session
from tfir.compiler.transform import names_of
from tfir.dialects import tfg
from tfir.dialects.proto import arrays
from tfir.passes import freeze_variables
from tfir.passes.rewriting.scope import Scope


def freeze(session: Session, fetches: Iterable[Any], feeds: Iterable[Any] = ()) -> Graph:
    """A new graph for `fetches`, in which each variable is the constant that it now holds.

    If it has lookup tables, its sessions start by running the node that fills them.
    """
    graph = session.graph
    module = graph.to_module()
    interface = tfg.Interface(names_of(graph, feeds), names_of(graph, fetches))
    interface.attach(module)
    body = tfg.find_graph(module)
    assert body is not None
    scope = Scope(body, tfg.Effects(tfg.functions(module)), interface)
    # A SavedModel feeds the paths of its assets when it starts. They become constants too.
    by_name = {
        tfg.split_tensor_name(name)[0]: path
        for _, fed in graph.startup
        for name, path in fed.items()
    }
    for node in scope.nodes():
        if node.node_name in by_name and len(node.outputs) == 1:
            tensor = arrays.to_tensor(by_name[node.node_name])
            scope.become(node, "Const", (), {"dtype": tensor.dtype, "value": tensor})
    scope.close()
    initializer = freeze_variables.freeze(module, session.variables())
    formats.verify(module)
    tfg.Interface().attach(module)
    frozen = Graph.from_module(module)
    frozen.folder = graph.folder
    frozen.startup = [(initializer, {})] if initializer else ()
    return frozen
