"""Lookup tables, whose initializers no output depends on but every session must run."""

from collections.abc import Collection, Hashable, Mapping

from tfir.dialects import tfg
from tfir.passes.rewriting import library
from tfir.passes.rewriting.edges import sources
from tfir.passes.rewriting.scope import Scope

_TABLES = ("HashTable", "HashTableV2")
_INITIALIZERS = frozenset(
    f"{stem}{version}"
    for stem in ("InitializeTable", "InitializeTableFromTextFile", "LookupTableImport")
    for version in ("", "V2")
) | {"InitializeTableFromDataset"}


def initializers(
    scope: Scope, needed: Collection[tfg.NodeOp], functions: Mapping[str, tfg.FuncOp]
) -> list[tfg.NodeOp]:
    """The nodes that fill the immutable tables among `needed`."""
    wanted = {_identity(node) for node in needed if node.op_type in _TABLES}
    if not wanted:
        return []
    tables = {table for table in scope.nodes(*_TABLES) if _identity(table) in wanted}
    return [
        node
        for node in scope.nodes()
        if not tables.isdisjoint(sources(node)) and library.runs(node, _INITIALIZERS, functions)
    ]


def groups(scope: Scope, members: Collection[tfg.NodeOp]) -> list[tfg.NodeOp]:
    """The NoOps, such as `init_all_tables`, that run some of `members` and only their like."""
    like = {*members, *scope.nodes(*_INITIALIZERS)}
    found = dict.fromkeys(members)
    for node in tfg.order.in_order(scope.body.block) if members else ():
        if node.op_type == "NoOp" and like.issuperset(sources(node)):
            like.add(node)
            if any(source in found for source in sources(node)):
                found[node] = None
    return [node for node in found if node.op_type == "NoOp"]


def _identity(table: tfg.NodeOp) -> Hashable:
    name = table.attrs["shared_name"]
    return (table.attrs["container"], name) if name else table
