"""What the passes on `prim` rely on, beyond each op's declaration. Text may break any of it."""

from collections.abc import Sequence

from xdsl.ir import Block, Operation, SSAValue
from xdsl.utils.exceptions import VerifyException

from tfir.dialects.prim import ops
from tfir.dialects.prim.attributes import ArrayType, type_of
from tfir.dialects.prim.kernel import Kernel
from tfir.dialects.prim.layout import Layout
from tfir.dialects.proto.dtypes import DType

Shapes = list[tuple[int, ...]]

_ARITIES = {
    **dict.fromkeys(("add", "subtract", "multiply", "divide", "fmod", "pow", "atan2"), 2),
    **dict.fromkeys(("maximum", "minimum", "and", "or", "xor"), 2),
    **dict.fromkeys(("equal", "unequal", "less", "at_most"), 2),
    "select": 3,
}


def verify_op(op: Operation) -> None:
    """Raise a `VerifyException` if an op of a `prim.func`, or the function itself, is unsound."""
    arguments = [value for region in op.regions for value in region.block.args]
    for value in (*op.operands, *op.results, *arguments):
        _require(isinstance(value.type, ArrayType), f"expected an array, got {value.type}")
        _require(0 <= type_of(value).size < 1 << 63, "an array is too large")
        _require(min(type_of(value).shape, default=0) >= 0, "a dimension is negative")
    match op:
        case ops.FuncOp():
            _yielded(op.block)
            _verify_order(op.block, set())
        case ops.ConstantOp():
            held = op.value.data
            _require(type_of(op.result).data == held[:2], "the value has another type")
        case ops.LaunchOp():
            _verify_kernel(op.kernel.data)
            counts = {len(op.operands), len(op.offsets.data), len(op.kernel.data.accesses)}
            _require(len(counts) == 1, "each load and store needs a buffer and an offset")
        case ops.ReadingOp():
            _require(len(op.layouts.data) == len(op.operands), "each input needs a layout")
            for value, layout in op.views:
                _verify_layout(layout, value)
            _require(_fits(op, _shapes(op)), "its views do not have the shapes that it needs")
    match op:
        case ops.CheckOp() | ops.IfOp() | ops.WhileOp() | ops.RepeatOp():
            _require(type_of(op.operands[0]).dtype is DType.bool, "its condition must be a bool")
        case ops.MapOp():
            arity = _ARITIES.get(op.function.data, 1)
            _require(len(op.operands) == arity, f"the number of its inputs must be {arity}")


def _require(condition: object, cause: str) -> None:
    if not condition:
        raise VerifyException(cause)


def _verify_order(block: Block, outer: set[SSAValue]) -> None:
    defined = outer | set(block.args)
    for op in block.ops:
        is_inner = op.dialect_name() == "prim" and not isinstance(op, ops.FuncOp)
        _require(is_inner, f"it cannot hold {op.name}")
        _require(defined.issuperset(op.operands), f"a {op.name} uses a value before it is defined")
        for inner in (each for region in op.regions for each in region.blocks):
            _verify_order(inner, defined)
        defined.update(op.results)


def _verify_layout(layout: Layout, value: SSAValue) -> None:
    shape, strides, _ = layout
    _require(len(shape) == len(strides), "a layout needs a stride for each dimension")
    _require(min(shape, default=1) > 0 and layout.size < 1 << 63, "a view is empty or too large")
    span = layout.span
    _require(span.start >= 0 and span.stop <= type_of(value).size, "a view leaves its array")


def _verify_kernel(kernel: Kernel) -> None:
    _require(min(kernel.sizes, default=1) > 0, "a kernel's dimension is empty")
    _require(kernel.terms and kernel.terms[-1].function == "store", "it must end with a store")
    for term in kernel.accesses:
        fits = len(term.strides) == len(kernel.sizes) and len(term.rows) in (0, 2)
        _require(fits, "a load or store needs a stride for each dimension")


def _shapes(op: ops.ReadingOp) -> Shapes:
    return [layout.shape for layout in op.layouts.data]


def _declared(values: Sequence[SSAValue]) -> Shapes:
    return [type_of(value).shape for value in values]


def _yielded(block: Block) -> Shapes:
    if not isinstance(end := block.last_op, ops.YieldOp):
        raise VerifyException("a region must end with prim.yield")
    return _shapes(end)


def _fits(op: ops.ReadingOp, views: Shapes) -> bool:
    results = _declared(op.results)
    match op, views:
        case ops.YieldOp(), _:
            return True
        case ops.CheckOp(), [()]:
            return True
        case ops.IfOp(), [()]:  # Once fused, it has no results and yields nothing.
            blocks = [region.block for region in op.regions]
            ends = [_yielded(b) for b in blocks if results or isinstance(b.last_op, ops.YieldOp)]
            return all(end == results for end in ends) and not any(b.args for b in blocks)
        case ops.WhileOp() as loop, [(), *_]:
            return views == results == _declared(loop.body.block.args) == _yielded(loop.body.block)
        case ops.MapOp(), _:
            return set(views) == set(results)
        case ops.ReduceOp(), [first] | [first, _]:
            return views[-1] == first and [first[: len(results[0])]] == results
        case ops.TakeOp(), [(_, *row), rows]:
            return [tuple(row)] == [rows] == results
        case ops.AssembleOp() as whole, [_, *_]:
            for place in whole.places.data:
                _verify_layout(place, whole.result)
            return views == [place.shape for place in whole.places.data]
        case ops.UpdateOp(), [(_, *row) as table, item, rows]:
            return [table] == results and tuple(row) == item == rows
        case ops.SweepOp(), [(_, *row) as table, (*each, _) as items, sources, rows]:
            return [table] == results and row == each and items == sources == rows
    return False
