"""Which names of a graph are fed or fetched, and so must survive every pass."""

from collections.abc import Iterable, Sequence

import attrs
from xdsl.dialects.builtin import ModuleOp

from tfir.dialects import attr_value
from tfir.dialects.proto.op_types import PLACEHOLDERS
from tfir.dialects.tfg.ops import GraphOp, NodeOp

FEEDS, FETCHES = "tfir.feeds", "tfir.fetches"


def split_tensor_name(name: str) -> tuple[str, int | None]:
    """`"x:1"` as `("x", 1)`, and a node's name `"x"` as `("x", None)`."""
    node, colon, index = name.rpartition(":")
    is_index = colon and index.isascii() and index.isdigit() and len(index) < 10
    return (node, int(index)) if is_index else (name, None)


def named_nodes(names: Iterable[str]) -> set[str]:
    """The names of the nodes, given theirs or their tensors'."""
    return {split_tensor_name(name)[0] for name in names}


@attrs.frozen
class Interface:
    """The tensors (`x:0`) or nodes (`x`) that a module's user will feed and fetch."""

    feeds: Sequence[str] = ()
    fetches: Sequence[str] = ()

    @classmethod
    def of(cls, module: ModuleOp) -> "Interface":
        found = (module.attributes.get(key) for key in (FEEDS, FETCHES))
        return cls(*(() if names is None else attr_value.to_python(names) for names in found))

    def attach(self, module: ModuleOp) -> None:
        for key, names in ((FEEDS, self.feeds), (FETCHES, self.fetches)):
            module.attributes.pop(key, None)
            if names:
                module.attributes[key] = attr_value.from_python(list(names))

    def find(self, graph: GraphOp) -> tuple[set[NodeOp], set[NodeOp]]:
        """The fed nodes, every placeholder among them, and the fetched ones.

        With no fetch declared, the nodes that nothing uses count as fetched.
        """
        feeds, fetches = named_nodes(self.feeds), named_nodes(self.fetches)
        fed, fetched = set(), set()
        for node in graph.block.ops:
            if isinstance(node, NodeOp):
                name = node.node_name
                if name in feeds or node.op_type in PLACEHOLDERS:
                    fed.add(node)
                if name in fetches if fetches else not any(r.first_use for r in node.results):
                    fetched.add(node)
        return fed, fetched

    def fetched_nodes(self, graph: GraphOp) -> set[str]:
        """The names of the nodes that are fetched, or that count as fetched."""
        return named_nodes(self.fetches) or {node.node_name for node in self.find(graph)[1]}
