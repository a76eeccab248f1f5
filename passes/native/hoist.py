"""Moving work out of loops."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Operation, SSAValue
from xdsl.passes import ModulePass

from tfir.dialects.prim import ops
from tfir.dialects.prim.attributes import LayoutsAttr, array_type, type_of
from tfir.dialects.prim.layout import Layout, dense, strided

_MOST_BATCHED_BYTES = 16 << 20


@dataclass(frozen=True)
class HoistFromLoops(ModulePass):
    """Compute before a loop what each iteration would compute alike.

    Where an iteration multiplies one row of a table by fixed weights, as a recurrent cell does with
    its input, all rows are multiplied at once and the iteration takes one of the products.
    """

    name = "hoist-prim"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        hoist(op)


def hoist(within: Operation) -> None:
    for loop in [op for op in within.walk(region_first=True) if isinstance(op, ops.WhileOp)]:
        body, outer = loop.body.block, loop.parent
        assert outer is not None
        for op in list(body.ops):
            if isinstance(op, ops.PURE) and all(_is_outside(value, body) for value in op.operands):
                outer.insert_op_before(body.detach_op(op), loop)
            elif isinstance(op, ops.ReduceOp) and (batched := _batch(op, body)):
                outer.insert_op_before(batched, loop)


def _is_outside(value: SSAValue, body: Block) -> bool:
    return value.owner is not body and (
        isinstance(value.owner, Block) or value.owner.parent is not body
    )


def _batch(product: ops.ReduceOp, body: Block) -> ops.ReduceOp | None:
    """Replace a product by a row of the batched one, which is returned."""
    if len(product.operands) != 2:
        return None
    (row, row_layout), (weights, weights_layout) = product.views
    take, result = row.owner, type_of(product.result)
    if not isinstance(take, ops.TakeOp) or not _is_outside(weights, body):
        return None
    (table, table_layout), (index, index_layout) = take.views
    count = table_layout.shape[0]
    if (
        any(index_layout.strides)
        or not _is_outside(table, body)
        or count * result.nbytes > _MOST_BATCHED_BYTES
    ):
        return None
    every_row = _with_rows(row_layout, count, type_of(row).size).through(table_layout)
    if every_row is None:
        return None
    layouts = LayoutsAttr((every_row, _with_rows(weights_layout, count, 0)))
    batched = ops.ReduceOp.create(
        operands=[table, weights],
        result_types=[array_type(result.dtype, (count, *result.shape))],
        properties={**product.properties, "layouts": layouts},
    )
    one = Layout(result.shape, (0,) * len(result.shape), index_layout.offset)
    pick = ops.TakeOp.create(
        operands=[batched.result, index],
        result_types=[result],
        properties={"layouts": LayoutsAttr((dense((count, *result.shape)), one))},
    )
    body.insert_op_before(pick, product)
    product.result.replace_all_uses_with(pick.result)
    body.erase_op(product)
    return batched


def _with_rows(layout: Layout, count: int, stride: int) -> Layout:
    return strided((count, *layout.shape), (stride, *layout.strides), layout.offset)
