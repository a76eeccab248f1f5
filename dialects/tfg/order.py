"""Which nodes a set of values needs, and an order to run them in."""

from collections.abc import Callable, Container, Hashable, Iterable, Iterator
from typing import TypeVar

from xdsl.ir import Block, OpResult, SSAValue

from tfir.dialects.proto.errors import InvalidArgumentError
from tfir.dialects.proto.op_types import MERGES, NEXT_ITERATIONS, PLACEHOLDERS
from tfir.dialects.tfg.ops import NodeOp

T = TypeVar("T", bound=Hashable)


def post_order(
    roots: Iterable[T], needs: Callable[[T], Iterable[T]], on_cycle: Callable[[list[T]], Exception]
) -> list[T]:
    """Everything that `roots` reach, each item after those that it `needs`. It does not recurse."""
    order: list[T] = []
    finished: dict[T, bool] = {}
    path: list[T] = []
    pending: list[Iterator[T]] = [iter(roots)]
    while pending:
        for item in pending[-1]:
            if item not in finished:
                finished[item] = False
                path.append(item)
                pending.append(iter(needs(item)))
                break
            if not finished[item]:
                raise on_cycle(path[path.index(item) :])
        else:
            pending.pop()
            if path:
                finished[path[-1]] = True
                order.append(path.pop())
    return order


def is_back_edge(value: SSAValue, user: NodeOp) -> bool:
    """Whether this is the edge that closes a TF1 loop, the only kind of cycle allowed."""
    source = value.owner
    return (
        user.op_type in MERGES and isinstance(source, NodeOp) and source.op_type in NEXT_ITERATIONS
    )


def needed_nodes(roots: Iterable[NodeOp], fed: Container[SSAValue] = ()) -> list[NodeOp]:
    """The roots and all that they depend on, short of `fed` values, producers first."""
    queue = list(roots)

    def needs(node: NodeOp) -> Iterator[NodeOp]:
        for value in node._operands:
            if isinstance(value, OpResult) and isinstance(source := value.op, NodeOp):
                if value in fed or (source.op_type in PLACEHOLDERS and source.results[0] in fed):
                    continue
                if source.op_type in NEXT_ITERATIONS and is_back_edge(value, node):
                    queue.append(source)
                else:
                    yield source

    return post_order(queue, needs, cycle_error)


def in_order(block: Block) -> list[NodeOp]:
    """All the nodes of a block, producers first. Nodes that already stand so keep their order."""
    nodes = [op for op in block.ops if isinstance(op, NodeOp)]
    defined: set[SSAValue] = set(block.args)
    for node in nodes:
        if not defined.issuperset(node._operands):
            return needed_nodes(nodes)
        defined.update(node.results)
    return nodes


def sort_block(block: Block) -> None:
    """Move the nodes of a block so that producers stand first."""
    ordered = in_order(block)
    rest = [op for op in block.ops if not isinstance(op, NodeOp)]
    for op in (*ordered, *rest):
        block.add_op(block.detach_op(op))


def cycle_error(cycle: list[NodeOp]) -> Exception:
    names = " <- ".join(repr(node.node_name) for node in [*cycle, cycle[0]][:6])
    return cycle[0].locate(InvalidArgumentError(f"the node depends on itself: {names}"))
