"""A node's neighbours."""

from xdsl.ir import Operation

from tfir.dialects import tfg
from tfir.dialects.proto.op_types import MERGES


def sources(op: Operation) -> list[tfg.NodeOp]:
    """The nodes that make an op's operands."""
    return [owner for value in op._operands if isinstance(owner := value.owner, tfg.NodeOp)]


def users(node: tfg.NodeOp) -> list[Operation]:
    return list(dict.fromkeys(use.operation for result in node.results for use in result.uses))


def needs_all(node: tfg.NodeOp) -> bool:
    """Whether a node runs only if all its operands are live, as all but two kinds do."""
    return node.op_type not in (*MERGES, "ControlTrigger")


def is_used(node: tfg.NodeOp) -> bool:
    return any(result.first_use for result in node.results)


def is_used_once(node: tfg.NodeOp) -> bool:
    used = [result for result in node.results if result.first_use]
    return len(used) == 1 and used[0].has_one_use()
