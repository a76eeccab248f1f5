"""Region forms of control flow to the functional ones that a GraphDef holds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from xdsl.context import Context
from xdsl.dialects.builtin import ArrayAttr, ModuleOp
from xdsl.ir import Attribute, Block, Region, SSAValue
from xdsl.passes import ModulePass

from tfir.dialects import attr_value, tfg
from tfir.dialects.proto.errors import InvalidArgumentError, OpError
from tfir.dialects.tf_type import CONTROL, ShapeAttr, dtype_of, shape_of
from tfir.dialects.tfg.names import NamePool
from tfir.dialects.tfg.ops import TakesControls
from tfir.dialects.tfg.regions import RegionAttrs, RegionOp

_REGION_NAMES = {"If": ("then", "else"), "While": ("cond", "body"), "For": ("body",)}
_REGION_ONLY = (
    "region_attrs",
    "branch_attrs",
    "then_attrs",
    "else_attrs",
    "cond_attrs",
    "body_attrs",
)
# A function's own attributes are rebuilt, or would be wrong once it takes more arguments.
_NOT_INHERITED = ("sym_name", "function_type", "arg_attrs", "res_attrs", "tf._input_shapes")


@dataclass(frozen=True)
class RegionToFunctional(ModulePass):
    """Turn IfRegion, CaseRegion, WhileRegion and ForRegion into nodes that call functions.

    The outer values that a region uses become arguments. An outer control token becomes a control
    input of the whole node.
    """

    name = "tfg-region-to-functional"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        outline_regions(op)


def outline_regions(module: ModuleOp) -> None:
    outermost = [op for body in tfg.bodies(module) for op in body.block.ops if op.regions]
    names = NamePool(tfg.functions(module))
    for op in [inner for outer in outermost for inner in outer.walk(region_first=True)]:
        if isinstance(op, RegionOp):
            try:
                _outline(op, module, names)
            except OpError as error:
                raise op.locate(error) from None


def _outline(op: RegionOp, module: ModuleOp, names: NamePool) -> None:
    outer = list(dict.fromkeys(value for region in op.regions for value in _captured(region)))
    captures = [value for value in outer if value.type != CONTROL]
    waits = [value for value in outer if value.type == CONTROL]
    is_loop = op.kind in ("While", "For")
    if op.kind == "While":
        _forward_condition(op)
    callees = []
    for index, region in enumerate(op.regions):
        role = _REGION_NAMES[op.kind][index] if op.kind != "Case" else f"branch{index}"
        inherited = _inherited(op, role, index)
        hint = attr_value.text(inherited.get("sym_name")) or f"{op.kind.lower()}_{role}"
        passes_on = captures if is_loop and role == "body" else []
        function = _function(names.fresh(hint), region.block, captures, passes_on, role == "cond")
        function.attributes |= {k: v for k, v in inherited.items() if k not in _NOT_INHERITED}
        function.location = op.location
        module.body.block.add_op(function)
        callees.append(attr_value.function(function.sym_name))
    results = [*op.outputs, *captures] if is_loop else [*op.outputs]
    attributes = {k: v for k, v in op.attributes.items() if not k.endswith(_REGION_ONLY)}
    for key, value in _functional_attrs(op, callees, captures, results).items():
        attributes[key] = attr_value.from_python(value)
    op_type = op.op_type.removesuffix("Region").removeprefix("Stateful")
    node = tfg.node_class(op_type).create(
        operands=[*op.inputs, *captures, *dict.fromkeys((*op.control_inputs, *waits))],
        result_types=[*(value.type for value in results), CONTROL],
        attributes=attributes,
        location=op.location,
    )
    assert op.parent is not None
    op.parent.insert_op_before(node, op)
    tfg.replace_values(
        {**dict(zip(op.outputs, node.outputs, strict=False)), op.control: node.control}
    )
    tfg.erase_nodes([op])


def _captured(region: Region) -> list[SSAValue]:
    block = region.block
    return [
        value
        for op in block.ops
        for value in op.operands
        if value.owner is not block and getattr(value.owner, "parent", None) is not block
    ]


def _forward_condition(loop: RegionOp) -> None:
    """A functional loop gives its body the values that its condition was given."""
    block = loop.regions[0].block
    assert isinstance(block.last_op, TakesControls)
    if block.last_op.inputs[1:] != block.args[: len(loop.inputs)]:
        raise InvalidArgumentError("the condition must pass on its arguments as they are")


def _inherited(op: RegionOp, role: str, index: int) -> Mapping[str, Attribute]:
    kept = op.attributes.get(f"{role}_region_attrs", op.attributes.get("region_attrs"))
    if isinstance(kept, ArrayAttr):
        kept = kept.data[index] if index < len(kept) else None
    return kept.attrs.data if isinstance(kept, RegionAttrs) else {}


def _function(
    name: str,
    block: Block,
    captures: Sequence[SSAValue],
    passes_on: Sequence[SSAValue],
    is_condition: bool,
) -> tfg.FuncOp:
    """A function with the block's ops, which are moved into it."""
    *nodes, end = block.ops
    assert isinstance(end, TakesControls)
    count = len(block.args) // 2
    arguments = [*block.args[:count], *captures]
    results = [*end.inputs[: 1 if is_condition else None], *passes_on]
    pool = NamePool(node.node_name for node in nodes if isinstance(node, tfg.NodeOp))
    function = tfg.FuncOp(
        name,
        {pool.fresh(f"arg{i}"): value.type for i, value in enumerate(arguments)},
        {pool.fresh(f"result{i}"): value.type for i, value in enumerate(results)},
    )
    inside: dict[SSAValue, SSAValue] = dict(zip(arguments, function.arguments, strict=True))
    inside.update(zip(block.args[count:], function.argument_controls, strict=False))
    inside.update((result, result) for node in nodes for result in node.results)
    controls = [inside[token] for token in end.control_inputs if token in inside]
    for node in nodes:
        block.detach_op(node)
        node.operands = [inside[value] for value in node.operands if value in inside]
        function.block.add_op(node)
    named = {pool.fresh(f"control{i}"): token for i, token in enumerate(controls)}
    function.block.add_op(tfg.ReturnOp([inside[value] for value in results], named))
    return function


def _functional_attrs(
    op: RegionOp,
    callees: Sequence[Attribute],
    captures: Sequence[SSAValue],
    results: Sequence[SSAValue],
) -> dict[str, Any]:
    def dtypes(values: Sequence[SSAValue]) -> list[Any]:
        found = [dtype_of(value.type) for value in values]
        if None in found:
            raise InvalidArgumentError("a value that crosses the region's border has no dtype")
        return found

    shapes = {"output_shapes": [ShapeAttr(shape_of(value.type)) for value in results]}
    branching = {"Tin": dtypes(captures), "Tout": dtypes(results), **shapes}
    match op.kind:
        case "If":
            branches = dict(zip(("then_branch", "else_branch"), callees, strict=True))
            return {**branching, **branches, "Tcond": dtypes(op.inputs)[0]}
        case "Case":
            return {**branching, "branches": callees}
        case "While":
            iterations = op.attributes.get("parallel_iterations", 10)
            functions = {"cond": callees[0], "body": callees[1]}
            return {**functions, **shapes, "T": dtypes(results), "parallel_iterations": iterations}
    return {"body": callees[0], "T": dtypes(results)}
