"""The rules of `tfg` that hold whatever the ops are: what stands where, made of what."""

from collections.abc import Callable, Sequence
from typing import Any

from xdsl.dialects.builtin import ArrayAttr, BytesAttr, FunctionType, IntegerAttr, StringAttr
from xdsl.ir import Attribute, Block, Operation, SSAValue

from tfir.dialects.proto import shapes
from tfir.dialects.proto.errors import InvalidArgumentError
from tfir.dialects.tf_type import CONTROL, OPAQUE_TENSOR, VersionAttr, dtype_of, shape_of
from tfir.dialects.tfg import ops
from tfir.dialects.tfg.regions import ConditionOp, RegionOp, YieldOp

_Control = type(CONTROL)
_VISIBILITIES = tuple(map(StringAttr, ("public", "private", "nested")))
_REGION_COUNTS = {"If": 2, "While": 2, "For": 1}


def verify_structure(op: ops.TfgOp) -> None:
    """Raise a bare `InvalidArgumentError` if the op is malformed."""
    for value in op._operands:
        owner = value.owner
        block = owner if isinstance(owner, Block) else owner.parent
        if block is not op.parent:
            _require(block is not None and block.is_ancestor(op), "an input is out of scope")
    _CHECKS.get(type(op), _node)(op)


def _require(condition: object, message: str) -> None:
    if not condition:
        raise InvalidArgumentError(message)


def _require_attribute(op: Operation, name: str, kind: Any, what: str) -> None:
    _require(isinstance(op.attributes.get(name), kind), f"attribute {name!r} must be {what}")


def _has_no_control(values: Sequence[SSAValue]) -> bool:
    return _Control not in [type(value.type) for value in values]


def _node(node: ops.NodeOp) -> None:
    results = node.results
    _require(
        results and type(node.control.type) is _Control and _has_no_control(node.outputs),
        "the results must be the data and then one control token",
    )
    _require(_has_no_control(node.inputs), "control inputs must come after the data inputs")
    for key in node.attributes.keys() & (ops.NAME, ops.DEVICE, ops.ASSIGNED_DEVICE):
        _require_attribute(node, key, StringAttr | BytesAttr, "a string")
    if isinstance(node, RegionOp):
        _region_op(node)
    else:
        _require(not node.regions, "a node has no regions")


def _only_block(op: Operation) -> Block:
    _require(not op.operands and not op.results, f"{op.name} has no operands and no results")
    _require(len(op.regions) == 1 and len(op.regions[0].blocks) == 1, "expected one block")
    block = op.regions[0].block
    for inner in block.ops:
        is_allowed = isinstance(inner, ops.TakesControls | ops.GetResultOp)
        _require(is_allowed, f"{inner.name} cannot stand in a {op.name}")
    return block


def _graph(graph: ops.GraphOp) -> None:
    _require(not _only_block(graph).args, "a graph has no arguments")
    _require_attribute(graph, "version", VersionAttr, "a #tf_type.version")


def _function(function: ops.FuncOp) -> None:
    block = _only_block(function)
    _require_attribute(function, "sym_name", StringAttr | BytesAttr, "a string")
    _require_attribute(function, "function_type", FunctionType, "a function type")
    visibility = function.attributes.get("sym_visibility", _VISIBILITIES[0])
    _require(visibility in _VISIBILITIES, "a function must be public, private or nested")
    controls = function.argument_controls
    _require(
        len(block.args) == 2 * len(controls)
        and _has_no_control(function.arguments)
        and all(type(token.type) is _Control for token in controls),
        "each argument must be followed by its control token",
    )
    _require(isinstance(block.last_op, ops.ReturnOp), "a function must end with return")


def _require_last_in(op: ops.TakesControls, parent_kind: type, what: str) -> None:
    is_placed = isinstance(op.parent_op(), parent_kind) and op.next_op is None
    _require(is_placed and not op.results and not op.regions, f"{op.name} must end {what}")
    _require(_has_no_control(op.inputs), "control inputs must come after the data inputs")


def _return(op: ops.ReturnOp) -> None:
    _require_last_in(op, ops.FuncOp, "a function")
    _require_attribute(op, "control_ret_attrs", ArrayAttr, "a list")
    function = op.parent_op()
    assert isinstance(function, ops.FuncOp)
    _require_compatible("results", op.inputs, function.declared_results)


def _require_compatible(what: str, values: Sequence[SSAValue], types: Sequence[Attribute]) -> None:
    _require(len(values) == len(types), f"expected {len(types)} {what}, got {len(values)}")
    for value, expected in zip(values, types, strict=True):
        dtypes = {dtype_of(value.type), dtype_of(expected)} - {None}
        if len(dtypes) > 1 or not shapes.compatible(shape_of(value.type), shape_of(expected)):
            raise InvalidArgumentError(f"expected {expected} among the {what}, got {value.type}")


def _get_result(op: ops.GetResultOp) -> None:
    is_opaque = [*op.operand_types, *op.result_types] == [OPAQUE_TENSOR] * 2
    _require(is_opaque and op.results and op.operands, f"expected one {OPAQUE_TENSOR} in and out")
    _require_attribute(op, "name", StringAttr | BytesAttr, "a string")
    _require_attribute(op, "number", IntegerAttr, "an integer")
    function = op.parent_op()
    is_placed = isinstance(function, ops.FuncOp) and function.is_generic
    _require(is_placed, "get_result belongs in a generic function")


def _region_op(op: RegionOp) -> None:
    count = _REGION_COUNTS.get(op.kind, max(len(op.regions), 1))
    _require(len(op.regions) == count, f"expected {count} regions, got {len(op.regions)}")
    carried = {"While": op.inputs, "For": op.inputs[2:]}.get(op.kind, ())
    least = {"While": 0, "For": 3}.get(op.kind, 1)
    is_loop = op.kind in ("While", "For")
    _require(len(op.inputs) == least + is_loop * len(op.outputs), "wrong number of inputs")
    for index, region in enumerate(op.regions):
        _require(len(region.blocks) == 1, "expected one block in each region")
        block = region.block
        end = ConditionOp if (op.kind, index) == ("While", 0) else YieldOp
        last = block.last_op
        if not isinstance(last, end):
            raise InvalidArgumentError(f"region {index} must end with {end.name}")
        _require(
            [type(arg.type) is _Control for arg in block.args]
            == [False] * len(carried) + [True] * len(carried),
            f"region {index} must take {len(carried)} values and then as many control tokens",
        )
        _require(end is YieldOp or last.inputs, "the condition is missing")
        results = last.inputs[end is ConditionOp :]
        _require_compatible("results", results, [value.type for value in op.outputs])


def _yield(op: YieldOp | ConditionOp) -> None:
    _require_last_in(op, RegionOp, "a region")


_CHECKS: dict[type, Callable[[Any], None]] = {
    ops.GraphOp: _graph,
    ops.FuncOp: _function,
    ops.ReturnOp: _return,
    ops.GetResultOp: _get_result,
    YieldOp: _yield,
    ConditionOp: _yield,
}
