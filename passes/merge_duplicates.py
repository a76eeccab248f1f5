from collections.abc import Hashable
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from tfir.dialects import attr_value, tfg
from tfir.dialects.proto.dtypes import DType
from tfir.dialects.proto.op_types import V1_CONTROL_FLOW
from tfir.dialects.tfg.ops import DEVICE
from tfir.passes.rewriting.colocations import COLOCATION
from tfir.passes.rewriting.edges import is_used
from tfir.passes.rewriting.scope import scopes

_COMMUTATIVE = frozenset(
    (
        "Add",
        "AddV2",
        "BitwiseAnd",
        "BitwiseOr",
        "BitwiseXor",
        "Equal",
        "LogicalAnd",
        "LogicalOr",
        "Mul",
        "NotEqual",
    )
)
_REMARKS = (COLOCATION, "_output_shapes")


@dataclass(frozen=True)
class MergeDuplicates(ModulePass):
    """Eliminate common subexpressions: keep one of the nodes that must give the same result.

    They have the same op, attributes, device, inputs and control inputs. A node stays if it is fed
    or fetched, has effects, or is TF1 control flow.
    """

    name = "merge-duplicates"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for scope in scopes(op):
            # Attributes are compared only among the nodes that are otherwise alike.
            first: dict[Hashable, tfg.NodeOp | None] = {}
            seen: dict[Hashable, tfg.NodeOp] = {}
            for node in scope.sweep():
                if node.op_type in V1_CONTROL_FLOW:
                    continue
                wiring = _wiring(node)
                if (alone := first.setdefault(wiring, node)) is node or scope.effects(node):
                    continue
                if alone is not None:
                    seen[wiring, _attributes(alone)], first[wiring] = alone, None
                twin = seen.setdefault((wiring, _attributes(node)), node)
                is_free = node not in scope.pinned and is_used(node)
                if twin is not node and twin.parent is not None and is_free:
                    scope.forward(node, twin.outputs, twin.control)


def _wiring(node: tfg.NodeOp) -> Hashable:
    inputs = node.inputs
    is_commutative = node.op_type in _COMMUTATIVE and node.attrs.get("T") is not DType.string
    return (
        node.op_type,
        frozenset(inputs) if is_commutative else inputs,
        frozenset(node.control_inputs),
    )


def _attributes(node: tfg.NodeOp) -> Hashable:
    attributes = node.attributes_with_defaults()
    return frozenset(
        (name, attr_value.key(attribute))
        for name, attribute in attributes.items()
        if name == DEVICE or not (name.startswith("_mlir_") or name in _REMARKS)
    )
