"""The function library as a whole: who calls whom, and what is no longer called."""

from collections.abc import Iterable, Iterator, Mapping, Set

from xdsl.dialects.builtin import ArrayAttr, DictionaryAttr, ModuleOp, SymbolRefAttr
from xdsl.ir import Attribute, Operation

from tfir.dialects import tfg
from tfir.dialects.tf_type import FuncAttr


def mentioned(body: Operation) -> set[str]:
    """Every name in a graph or function that may be a function's: op types and func attributes."""
    names = set(_symbols(body.attributes.values()))
    for node in body.regions[0].block.ops:
        if isinstance(node, tfg.NodeOp):
            names.add(node.op_type)
            names.update(_symbols(node.attributes.values()))
    return names


def _symbols(attributes: Iterable[Attribute]) -> Iterator[str]:
    pending = list(attributes)
    while pending:
        attribute = pending.pop()
        if type(attribute) is FuncAttr:
            yield attribute.symbol.data
            pending += attribute.attrs.data.values()
        elif type(attribute) is SymbolRefAttr:
            yield attribute.root_reference.data
        elif type(attribute) is ArrayAttr:
            pending += attribute.data


def reachable(module: ModuleOp) -> set[str]:
    """The functions that the graph reaches. Without a graph, each may be an entry point."""
    library, graph = tfg.functions(module), tfg.find_graph(module)
    if graph is None or not library:
        return set(library)
    found: set[str] = set()
    pending: list[Operation] = [graph]
    while pending:
        new = [name for name in mentioned(pending.pop()) if name in library and name not in found]
        found.update(new)
        pending += [library[name] for name in new]
    return found


def erase_functions(module: ModuleOp, names: Iterable[str]) -> None:
    library = tfg.functions(module)
    for name in names:
        module.body.block.detach_op(library[name])


def erase_abandoned(module: ModuleOp, reached_before: set[str]) -> None:
    """Erase the functions that a pass cut off from the graph, unless another one mentions them."""
    library = tfg.functions(module)
    abandoned = reached_before - reachable(module)
    pending = [library[name] for name in library.keys() - reached_before] if abandoned else []
    while pending:
        kept = mentioned(pending.pop()) & abandoned
        abandoned -= kept
        pending += [library[name] for name in kept]
    erase_functions(module, abandoned)


def runs(node: tfg.NodeOp, op_types: Set[str], functions: Mapping[str, tfg.FuncOp]) -> bool:
    """Whether a node is of one of `op_types`, or reaches such a node through its functions."""
    seen = {node.op_type, *_symbols(node.attributes.values())}
    pending = [name for name in seen if name in functions]
    while pending and seen.isdisjoint(op_types):
        new = mentioned(functions[pending.pop()]) - seen
        seen |= new
        pending += [name for name in new if name in functions]
    return not seen.isdisjoint(op_types)


def forget_port_attrs(function: tfg.FuncOp, *names: str) -> None:
    """Remove some attributes from all of a function's arguments and results."""
    for side in ("arg_attrs", "res_attrs"):
        if isinstance(ports := function.attributes.get(side), ArrayAttr):
            function.attributes[side] = ArrayAttr(
                DictionaryAttr({key: a for key, a in port.data.items() if key not in names})
                for port in ports.data
            )
