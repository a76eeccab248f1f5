"""Making ordinary functions out of generic ones, for the attributes that they are called with."""

import re
from collections import deque
from collections.abc import Hashable, Mapping
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ArrayAttr, ModuleOp, SymbolRefAttr
from xdsl.ir import Attribute
from xdsl.passes import ModulePass

from tfir.dialects import attr_value, tfg
from tfir.dialects.proto.errors import (
    OpError,
    ResourceExhaustedError,
)
from tfir.dialects.tf_type import FuncAttr
from tfir.dialects.tfg import signature
from tfir.dialects.tfg.names import NamePool
from tfir.passes.rewriting import library as libraries
from tfir.passes.rewriting.generic_functions import bindings, instantiate, may_hold_func

# A function that calls itself with ever larger attributes would have no end of instances.
MAX_DEPTH = 24
MAX_INSTANCES = 10_000


@dataclass(frozen=True)
class InstantiateFunctions(ModulePass):
    """Point each call of a generic function at a copy with its placeholders filled in.

    Calls with equal attributes share a copy. A generic function that is no longer called goes.
    """

    name = "instantiate-functions"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        if any(function.is_generic for function in tfg.functions(op).values()):
            reached = libraries.reachable(op)
            _Instances(op).rewrite_all()
            if tfg.find_graph(op) is not None:
                libraries.erase_abandoned(op, reached)


class _Instances:
    def __init__(self, module: ModuleOp) -> None:
        self._module = module
        self._library = tfg.functions(module)
        self._generic = {name for name, function in self._library.items() if function.is_generic}
        self._pool = NamePool(self._library)
        self._names: dict[Hashable, str] = {}
        self._pending = deque((body, 0) for body in tfg.bodies(module))
        self._depth = 0

    def rewrite_all(self) -> None:
        while self._pending:
            body, self._depth = self._pending.popleft()
            for node in tfg.nodes(body):
                try:
                    self._rewrite(node)
                except OpError as error:
                    raise node.locate(error) from None

    def _rewrite(self, node: tfg.NodeOp) -> None:
        for name, attribute in node.attributes.items():
            if not name.startswith("_"):
                node.attributes[name] = self._redirected(attribute)
        if node.op_type in self._generic and signature.find(node.op_type) is None:
            call = tfg.node_class(self._instance(next(tfg.callees(node)))).create(
                operands=node.operands,
                result_types=node.result_types,
                attributes={k: v for k, v in node.attributes.items() if k.startswith("_")},
                location=node.location,
            )
            assert node.parent is not None
            node.parent.insert_op_before(call, node)
            tfg.replace_values(dict(zip(node.results, call.results, strict=True)))
            tfg.erase_nodes([node])

    def _redirected(self, attribute: Attribute) -> Attribute:
        if isinstance(attribute, ArrayAttr) and may_hold_func(attribute):
            return ArrayAttr(map(self._redirected, attribute.data))
        if isinstance(attribute, FuncAttr | SymbolRefAttr):
            callee = attr_value.to_python(attribute)
            if callee.symbol.data in self._generic:
                return attr_value.function(self._instance(callee))
        return attribute

    def _instance(self, callee: FuncAttr) -> str:
        function = self._library[callee.symbol.data]
        bound = bindings(function, callee)
        key = attr_value.key(attr_value.function(function.sym_name, bound))
        if key not in self._names:
            if self._depth >= MAX_DEPTH or len(self._names) >= MAX_INSTANCES:
                raise ResourceExhaustedError(f"{function.sym_name!r} has no end of instances")
            self._names[key] = name = self._pool.fresh(_stem(function, bound))
            instance = instantiate(function, callee, self._library, name)
            self._module.body.block.add_op(instance)
            self._pending.append((instance, self._depth + 1))
            if isinstance(gradient := function.attributes.get("gradient"), SymbolRefAttr):
                if (symbol := gradient.root_reference.data) in self._generic:
                    gradient = SymbolRefAttr(self._instance(attr_value.function(symbol, bound)))
                instance.attributes["gradient"] = gradient
        return self._names[key]


def _stem(function: tfg.FuncOp, bound: Mapping[str, Attribute]) -> str:
    """Such as `square_float`."""
    values = " ".join(attr_value.summarize(bound[name]) for name in sorted(bound))
    words = re.findall("[a-z0-9]+", values.replace("DT_", "").lower()[:40])
    return "_".join([function.sym_name, *words])
