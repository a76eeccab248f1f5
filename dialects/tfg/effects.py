"""Which nodes do more than compute outputs from inputs."""

from collections.abc import Iterator, Mapping

from xdsl.dialects.builtin import ArrayAttr, SymbolRefAttr

from tfir.dialects import attr_value
from tfir.dialects.tf_type import FuncAttr
from tfir.dialects.tfg import signature
from tfir.dialects.tfg.ops import FuncOp, NodeOp, nodes

# These are marked stateful only because the functions that they call might be.
_CALLERS = ("Case", "If", "StatefulPartitionedCall", "While")


def callees(node: NodeOp) -> Iterator[FuncAttr]:
    """The functions that a node's own attributes name, and its op if that is not registered."""
    if signature.find(node.op_type) is None:
        attrs = {name: a for name, a in node.attributes.items() if not name.startswith("_")}
        yield attr_value.function(node.op_type, attrs)
    for name, attribute in node.attributes.items():
        for item in attribute.data if type(attribute) is ArrayAttr else (attribute,):
            if type(item) in (FuncAttr, SymbolRefAttr) and not name.startswith("_"):
                yield attr_value.to_python(item)


class Effects:
    """Tells whether a node reads or changes state, itself or through the functions it calls.

    Such a node may not be folded, merged with its twin or moved past a control edge. Custom ops
    count, since nothing is known of them.
    """

    def __init__(self, library: Mapping[str, FuncOp]) -> None:
        self._library = library
        self._functions: dict[str, bool] = {}

    def __call__(self, node: NodeOp) -> bool:
        if is_stateful(node):
            return True
        declared = signature.find(node.op_type)
        if declared is not None and not declared.calls:
            return False
        return any(self.of_function(callee.symbol.data) for callee in callees(node))

    def of_function(self, name: str) -> bool:
        if name not in self._functions:
            self._search(name)
        return self._functions[name]

    def _search(self, start: str) -> None:
        """Settle every function that `start` reaches, so that each is looked at only once."""
        callers: dict[str, list[str]] = {start: []}
        pending, stateful = [start], []
        while pending:
            name = pending.pop()
            function = self._library.get(name)
            body = [] if function is None or name in self._functions else nodes(function)
            if function is None or self._functions.get(name) or any(map(is_stateful, body)):
                stateful.append(name)
                continue
            for called in {callee.symbol.data for node in body for callee in callees(node)}:
                if called not in callers:
                    pending.append(called)
                callers.setdefault(called, []).append(name)
        self._functions.update(dict.fromkeys(callers, False))
        while stateful:
            if not self._functions[name := stateful.pop()]:
                self._functions[name] = True
                stateful += callers[name]


def is_stateful(node: NodeOp) -> bool:
    """Whether a registered op reads or changes state, apart from any function that it calls."""
    declared = signature.find(node.op_type)
    if declared is None or node.op_type in _CALLERS:
        return False
    if node.op_type == "ReadFile":  # not marked, but what it gives is the machine's state
        return True
    return declared.is_stateful or declared.takes_references or declared.gives_references
