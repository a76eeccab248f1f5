"""Names for what a text left unnamed. A GraphDef and a session find everything by name."""

from collections.abc import Iterable

from tfir.dialects.tfg.ops import NodeOp


class NamePool:
    """Hands out names that are not taken, in constant time each."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self._taken = set(taken)
        self._next_suffix: dict[str, int] = {}

    def fresh(self, hint: str) -> str:
        """`hint` if it is free, and else `hint_1`, `hint_2` and so on."""
        name = hint
        while name in self._taken:
            self._next_suffix[hint] = suffix = self._next_suffix.get(hint, 0) + 1
            name = f"{hint}_{suffix}"
        self._taken.add(name)
        return name


def stem_for(op_type: str) -> str:
    """TensorFlow refuses a node whose name starts with an underscore, as some ops' names do."""
    return op_type.lstrip("_") or "node"


def node_names(nodes: Iterable[NodeOp], taken: Iterable[str] = ()) -> dict[NodeOp, str]:
    """Each node's own name, or a new one after its op."""
    names = {node: node.node_name for node in nodes}
    if not all(names.values()):
        pool = NamePool([*taken, *names.values()])
        names = {node: name or pool.fresh(stem_for(node.op_type)) for node, name in names.items()}
    return names
