"""The attribute by which a node asks to be placed with others."""

from collections.abc import Sequence

from tfir.dialects import attr_value, tfg

COLOCATION = "_class"
_COLOCATED_WITH = "loc:@"


def forget_lost_colocations(nodes: Sequence[tfg.NodeOp]) -> None:
    """TensorFlow refuses a node that asks to be placed with one that is not there."""
    colocated = [node for node in nodes if COLOCATION in node.attributes]
    present = {_COLOCATED_WITH + node.node_name for node in nodes} if colocated else set()
    for node in colocated:
        groups = node.attrs[COLOCATION]
        if type(groups) is not tuple or not all(isinstance(g, str) for g in groups):
            continue  # Nothing checks the type of an attribute that no op declares.
        kept = [g for g in groups if g in present or not g.startswith(_COLOCATED_WITH)]
        if not kept:
            del node.attributes[COLOCATION]
        elif len(kept) < len(groups):
            node.attributes[COLOCATION] = attr_value.from_python(kept)
