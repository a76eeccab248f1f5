"""The context that tfir's texts are read in, and the `tfg` dialect, in which any name is an op."""

from collections.abc import Sequence
from functools import partial

from xdsl import context
from xdsl.ir import Dialect, Operation

from tfir.dialects import catalog
from tfir.dialects.tfg import ops, regions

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


class Context(context.Context):
    """Knows tfir's dialects, in some of which any name is an op."""

    def __init__(self, allow_unregistered: bool = False) -> None:
        super().__init__(allow_unregistered)
        for name, path in (_STOCK_DIALECTS | catalog.DIALECTS).items():
            self.register_dialect(name, partial(catalog.load, path))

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
