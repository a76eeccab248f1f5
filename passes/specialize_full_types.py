"""Giving nodes the full types that their ops' templates call for."""

from collections.abc import Hashable
from dataclasses import dataclass, field

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation
from xdsl.passes import ModulePass
from xdsl.pattern_rewriter import PatternRewriter, PatternRewriteWalker, RewritePattern

from tfir.dialects import attr_value, tfg
from tfir.dialects.full_type_attr import FullTypeAttr
from tfir.dialects.proto import full_type_templates
from tfir.dialects.proto.errors import InvalidArgumentError, OpError
from tfir.dialects.tfg import signature
from tfir.dialects.tfg.ops import FULL_TYPE


@dataclass(frozen=True)
class SpecializeFullTypes(ModulePass):
    """Expand each op's full-type template with its node's attributes.

    A node that has a full type keeps it, and generic functions are left alone.
    """

    name = "specialize-full-types"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        pattern = _Specialize()
        for body in tfg.bodies(op):
            PatternRewriteWalker(pattern, apply_recursively=False).rewrite_region(body.regions[0])
            if pattern.failures:
                raise pattern.failures[0]


@dataclass
class _Specialize(RewritePattern):
    failures: list[OpError] = field(default_factory=list)
    """Kept for later, since xDSL prints the whole module into an error that a pattern raises."""
    _types: dict[Hashable, FullTypeAttr] = field(default_factory=dict)

    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter, /) -> None:
        if not isinstance(op, tfg.NodeOp) or FULL_TYPE in op.attributes:
            return
        declared = signature.find(op.op_type)
        if declared is None or not full_type_templates.has_template(declared.op_def):
            return
        names = (a.name for a in declared.op_def.attr if a.type in ("type", "list(type)"))
        given = {name: op.attributes[name] for name in names if name in op.attributes}
        key = op.op_type, *((name, attr_value.key(value)) for name, value in given.items())
        try:
            if key not in self._types:
                attrs = {name: attr_value.to_proto(value) for name, value in given.items()}
                self._types[key] = FullTypeAttr(
                    full_type_templates.specialize(declared.op_def, attrs)
                )
        except OpError as error:
            self.failures.append(op.locate(InvalidArgumentError(error.message)))
            return
        op.attributes[FULL_TYPE] = self._types[key]
        rewriter.notify_op_modified(op)
