"""Carrying full types along the edges of a graph."""

from collections import Counter, deque
from collections.abc import Iterator
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import OpResult, SSAValue
from xdsl.passes import ModulePass

from tfir.dialects import tfg
from tfir.dialects.full_type_attr import MAX_DEPTH, FullTypeAttr
from tfir.dialects.proto.errors import OpError, ResourceExhaustedError
from tfir.dialects.proto.full_type import UNSET, FullType
from tfir.dialects.proto.full_type_inference import FORWARD, REVERSE, narrower
from tfir.dialects.tfg.ops import FULL_TYPE
from tfir.dialects.tfg.order import in_order
from tfir.passes.specialize_full_types import SpecializeFullTypes

_MAX_VISITS = 3
"""TensorFlow's bound, which ends the growth of a type around a loop."""
MAX_PARTS = 10_000
"""The most ids in one inferred type. Each node in a chain can double them."""


@dataclass(frozen=True)
class InferFullTypes(ModulePass):
    """Specialize full types, then pass them through identities, control flow and containers.

    A type only ever narrows, and a contradiction is an error. Calls are not looked into.
    """

    name = "infer-full-types"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        SpecializeFullTypes().apply(ctx, op)
        for body in tfg.bodies(op):
            _infer(in_order(body.block))


def _infer(nodes: list[tfg.NodeOp]) -> None:
    pending = deque(filter(_has_rule, nodes))
    queued = set(pending)
    visits: Counter[tfg.NodeOp] = Counter()
    while pending:
        node = pending.popleft()
        queued.remove(node)
        visits[node] += 1
        try:
            changed = [target for target, found in _conclusions(node) if _narrow(target, found)]
        except OpError as error:
            raise node.locate(error) from None
        for user in (user for target in changed for user in tfg.consumers(target.outputs)):
            if _has_rule(user) and user not in queued and visits[user] < _MAX_VISITS:
                queued.add(user)
                pending.append(user)


def _has_rule(node: tfg.NodeOp) -> bool:
    return node.op_type in FORWARD or node.op_type in REVERSE


def _conclusions(node: tfg.NodeOp) -> Iterator[tuple[tfg.NodeOp, FullType]]:
    inputs = [*map(_type_of_value, node.inputs)]
    if node.op_type in FORWARD:
        yield node, FORWARD[node.op_type](inputs)
    if node.op_type in REVERSE:
        index, rule = REVERSE[node.op_type]
        if (source := tfg.producer(node.inputs[index])) is not None:
            yield source, rule(inputs)


def _narrow(node: tfg.NodeOp, found: FullType) -> bool:
    """Let what was found meet the node's type, and tell whether that changed."""
    _check_size(found)
    known = _type_of_node(node)
    if not found.is_set or (known.is_set and narrower(known, found) is known):
        return False
    node.attributes[FULL_TYPE] = FullTypeAttr(found)
    return True


def _check_size(full_type: FullType) -> None:
    level, parts = [full_type], 0
    for _ in range(MAX_DEPTH):
        parts += sum(len(each.args) for each in level)
        if parts > MAX_PARTS:
            break
        if not (level := [arg for each in level for arg in each.args]):
            return
    raise ResourceExhaustedError(f"a full type has over {MAX_DEPTH} levels or {MAX_PARTS} parts")


def _type_of_node(node: tfg.NodeOp) -> FullType:
    attribute = node.attributes.get(FULL_TYPE)
    return attribute.data if isinstance(attribute, FullTypeAttr) else UNSET


def _type_of_value(value: SSAValue) -> FullType:
    if isinstance(value, OpResult) and isinstance(value.op, tfg.NodeOp):
        return _type_of_node(value.op).arg_or_unset(value.index)
    return UNSET
