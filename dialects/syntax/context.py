"""The dialects that tfir reads, each imported when a text first names it."""

import pkgutil
from collections.abc import Callable, Sequence
from functools import partial

from xdsl import context
from xdsl.ir import Dialect, Operation

from tfir.dialects.tfg import ops, regions

# A dialect's name, and `module:name` of its `Dialect` or of a function that makes it. A dialect
# with a method `undeclared_op(name)` is asked for the class of each op that it does not list.
DIALECTS = {
    "corert": "tfir.dialects.tfrt.corert:CoreRT",
    "prim": "tfir.dialects.prim:Prim",
    "tf_type": "tfir.dialects.tf_type:dialect",
    "tfg": "tfir.dialects.syntax.context:TFG",
    "tfrt": "tfir.dialects.tfrt.tfrt:TFRT",
    "tfrt_fallback": "tfir.dialects.tfrt.fallback:TFRTFallback",
    "tfrt_fallback_async": "tfir.dialects.tfrt.fallback:TFRTFallbackAsync",
}
_STOCK_DIALECTS = {
    "builtin": "xdsl.dialects.builtin:Builtin",
    "func": "xdsl.dialects.func:Func",
}

ESCAPE = "@"
"""Stands before an op type that would else be read as one of the dialect's own ops."""
_OWN_OPS: list[type[Operation]] = [
    ops.GraphOp,
    ops.FuncOp,
    ops.ReturnOp,
    ops.GetResultOp,
    regions.YieldOp,
    regions.ConditionOp,
    *regions.REGION_OPS,
]
RESERVED_NAMES = frozenset(op.name for op in _OWN_OPS)


class _Tfg(Dialect):
    def undeclared_op(self, name: str) -> type[Operation]:
        return ops.node_class(name.removeprefix("tfg.").removeprefix(ESCAPE))


TFG = _Tfg("tfg", _OWN_OPS, [regions.RegionAttrs])


def _load(path: str) -> Dialect:
    found = pkgutil.resolve_name(path)
    dialect: Dialect = found if isinstance(found, Dialect) else found()
    return dialect


def factories() -> dict[str, Callable[[], Dialect]]:
    """tfir's dialects in the form that xDSL's tools take."""
    return {name: partial(_load, path) for name, path in DIALECTS.items()}


class Context(context.Context):
    """Knows tfir's dialects, in some of which any name is an op."""

    def __init__(self, allow_unregistered: bool = False) -> None:
        super().__init__(allow_unregistered)
        for name, path in (_STOCK_DIALECTS | DIALECTS).items():
            self.register_dialect(name, partial(_load, path))

    def clone(self) -> "Context":
        clone = Context()
        vars(clone).update(vars(super().clone()))
        return clone

    def get_optional_op(
        self, name: str, *, dialect_stack: Sequence[str] = ()
    ) -> type[Operation] | None:
        if "." not in name and dialect_stack and dialect_stack[-1] == "tfg":
            name = f"tfg.{name}"
        if (known := self._get_known_op(name)) is not None:
            return known
        prefix, _, mnemonic = name.partition(".")
        undeclared = getattr(self._loaded_dialects.get(prefix), "undeclared_op", None)
        if mnemonic and undeclared is not None:
            self._loaded_ops[name] = undeclared(name)
        return super().get_optional_op(name, dialect_stack=dialect_stack)
