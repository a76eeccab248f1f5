"""Lowering a `tfg` function to `prim`, for arguments of given shapes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import BlockArgument, SSAValue
from xdsl.passes import ModulePass

from tfir.dialects import attr_value, collector, locations, tfg
from tfir.dialects.prim import ops
from tfir.dialects.prim.attributes import type_of
from tfir.dialects.proto.dtypes import DType
from tfir.dialects.proto.errors import InvalidArgumentError, UnimplementedError
from tfir.dialects.proto.op_types import MERGES, VARIABLES
from tfir.dialects.proto.tensors import Array
from tfir.dialects.tf_type import FuncAttr, dtype_of, shape_of
from tfir.dialects.tfg import signature
from tfir.dialects.tfg.effects import is_stateful
from tfir.dialects.tfg.ops import ARG_NAME
from tfir.passes.native import rules as _rules  # noqa: F401 - fills the table
from tfir.passes.native.builder import (
    NATIVE_DTYPES,
    Builder,
    Dims,
    NeedsFloat32,
    NotConstant,
    Tensor,
    Unsupported,
    unless,
)
from tfir.passes.native.extract import graph_to_function
from tfir.passes.native.rules.complex_numbers import is_complex
from tfir.passes.native.rules.lists import Rows
from tfir.passes.native.rules.table import LENIENT, ON_COMPLEX, RULES, Refused, Site, has_rule
from tfir.runtime.executor import KERNEL_FAILURES, as_op_error, as_value, dereference
from tfir.runtime.kernels.registry import Kernel
from tfir.runtime.planner import Planner, boundary, needed

VARIABLE_READS = frozenset([*VARIABLES, "ReadVariableOp", "ResourceGather", "VariableShape"])
"""Lowering takes a variable's present value as a constant. Its caller must watch for changes."""

DEEPEST_CALL = 24
_MOST_NODES = 500_000
_LARGEST_STATIC = 16
_NOT_RETURNED = "is empty, or has a type without native code"


@dataclass(frozen=True)
class LowerToPrim(ModulePass):
    """Turn the graph into a function of primitives, for the shapes of its placeholders.

    Shape arithmetic and all else that is constant is folded. Every shape must be known, and every
    node that is needed must have native code.
    """

    name = "lower-tfg-to-prim"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        main, library = graph_to_function(op), tfg.functions(op)
        arguments = []
        for argument, attrs in zip(main.arguments, main.argument_attrs, strict=True):
            dtype, shape = dtype_of(argument.type), shape_of(argument.type)
            if dtype is None or shape is None or None in shape:
                message = f"the shape of {attr_value.text(attrs[ARG_NAME])!r} is not fully known"
                raise InvalidArgumentError(message).at(locations.where(main))
            arguments.append((dtype, tuple(size or 0 for size in shape)))
        try:
            lowered = lower(
                main, arguments, Planner(lambda callee: library.get(callee.symbol.data))
            )
        except NoNativeCode as refusal:
            if not refusal.causes:
                raise UnimplementedError(f"a fetched placeholder {_NOT_RETURNED}") from None
            first = refusal.causes[0]
            raise first.node.locate(UnimplementedError(str(first.reason))) from None
        tfg.erase_nodes(op.ops)
        op.body.block.add_op(lowered)


class NoNativeCode(Exception):
    """Some nodes of the function stand in the way."""

    def __init__(self, causes: Sequence[Refused], static: frozenset[int]) -> None:
        self.causes = causes
        self.static = static
        """The arguments whose values, if they were given, would help."""


def lower(
    function: tfg.FuncOp,
    arguments: Sequence[tuple[DType, Dims] | Array],
    planner: Planner,
) -> ops.FuncOp:
    """An argument that is given as an array is still taken, but known to have that value."""
    lowering = _Lowering(Builder(function.sym_name), planner)
    builder, inputs = lowering.builder, []
    for given in arguments:
        known = builder.constant(np.array(given)) if isinstance(given, np.ndarray) else None
        dtype, shape = given if known is None else (known.dtype, known.shape)
        parameter = builder.argument(builder.block, dtype, shape)
        inputs.append(
            known or (parameter if parameter.size else builder.constant(np.empty(shape), dtype))
        )
    with collector.paused(), np.errstate(all="ignore"):
        results, causes = lowering.body(function, inputs)
    for value, result in zip(function.terminator.inputs, results, strict=True):
        node = tfg.producer(value)
        if isinstance(result, Refused):
            causes.append(result)
        elif node is not None and not _can_be_returned(result):
            causes.append(Refused(node, Unsupported(f"the result {_NOT_RETURNED}")))
    if causes or not all(map(_can_be_returned, results)):
        reasons = (cause.reason for cause in causes)
        static = (_small_sources(r.tensor, builder) for r in reasons if isinstance(r, NotConstant))
        raise NoNativeCode(causes, frozenset().union(*static))
    builder.emit(ops.YieldOp, results)
    return builder.function


def _can_be_returned(result: object) -> bool:
    return isinstance(result, Tensor) and result.size > 0 and result.dtype in NATIVE_DTYPES


def _small_sources(tensor: Tensor, builder: Builder) -> frozenset[int]:
    """The arguments that a tensor is computed from, if they all look like shapes or counts."""
    pending = [tensor.source] if isinstance(tensor.source, SSAValue) else []
    seen, found = set(pending), set()
    for value in pending:
        if isinstance(value, BlockArgument):
            held = type_of(value)
            is_small = held.size <= _LARGEST_STATIC and not held.dtype.is_floating
            if value.block is not builder.function.block or not is_small:
                return frozenset()
            found.add(value.index)
        elif isinstance(value.owner, ops.ReadingOp):
            if value.owner.regions:
                return frozenset()
            pending += set(value.owner.operands) - seen
            seen.update(value.owner.operands)
    return frozenset(found)


def can_fold(node: tfg.NodeOp) -> bool:
    """Whether a node with constant inputs has constant outputs, and computing them is bounded."""
    declared = signature.find(node.op_type)
    if declared is None or declared.calls or not node.outputs:
        return False
    makes_list = any(dtype_of(output.type) is DType.variant for output in node.outputs)
    return node.op_type in VARIABLE_READS or not (is_stateful(node) or makes_list)


class _Lowering:
    def __init__(self, builder: Builder, planner: Planner) -> None:
        self.builder = builder
        self._planner = planner
        self._depth = self._nodes = 0

    def kernel(self, node: tfg.NodeOp) -> Kernel:
        return self._planner.kernel(node)

    def function(self, callee: FuncAttr) -> tfg.FuncOp:
        function = self._planner.library(callee)
        if function is None:
            raise Unsupported("the function is not in the library")
        return function

    def call(self, callee: FuncAttr, arguments: Sequence[Any]) -> list[Any]:
        unless(self._depth < DEEPEST_CALL and self._nodes < _MOST_NODES, "calls nest too deeply")
        self._depth += 1
        try:
            results, causes = self.body(self.function(callee), arguments)
        finally:
            self._depth -= 1
        if causes:
            raise causes[0].reason
        return results

    def body(
        self, function: tfg.FuncOp, arguments: Sequence[Any]
    ) -> tuple[list[Any], list[Refused]]:
        """The function's results, and why any of the nodes that must run cannot."""
        feeds, fetches, targets = boundary(function)
        values: dict[SSAValue, Any] = dict(zip(feeds, arguments, strict=True))
        for node in needed(feeds, fetches, targets):
            self._nodes += 1
            if node.op_type in MERGES:  # One of its inputs may come from later in a loop.
                refusal = Refused(node, Unsupported("TF1 control flow has no native code"))
                values.update(dict.fromkeys(node.results, refusal))
                continue
            inputs = [values[value] for value in node.inputs]
            blockers = [values.get(value) for value in node.control_inputs]
            blockers += () if node.op_type in LENIENT else inputs
            refused = next((each for each in blockers if isinstance(each, Refused)), None)
            outputs = refused or self._node(node, inputs)
            if isinstance(outputs, Refused):
                values.update(dict.fromkeys(node.results, outputs))
            else:
                values.update(zip(node.outputs, outputs, strict=True))
        causes = [values[node.control] for node in targets if node.control in values]
        return [values[value] for value in fetches], causes

    def _node(self, node: tfg.NodeOp, inputs: list[Any]) -> list[Any] | Refused:
        try:
            outputs = self._outputs(Site(self, node, inputs))
        except Unsupported as reason:
            return Refused(node, reason)
        except KERNEL_FAILURES as error:  # a branch that NumPy did not take
            return Refused(node, Unsupported(as_op_error(error).message))
        own = Unsupported("this output has no native code")
        outputs += [Refused(node, own)] * (len(node.results) - 1 - len(outputs))
        # A refusal from inside a called function is, to the caller's function, the call's.
        return [
            Refused(node, each.reason)
            if isinstance(each, Refused)
            and each.node.parent is not node.parent
            and each not in inputs
            else each
            for each in outputs
        ]

    def _outputs(self, site: Site) -> list[Any]:
        node, inputs = site.node, site.inputs
        if all(isinstance(x, Tensor) and x.known is not None for x in inputs) and can_fold(node):
            arrays = site.run(*(x.known for x in inputs))
            return [
                self.builder.constant(dereference(as_value(array)), dtype_of(output.type))
                for array, output in zip(arrays, node.outputs, strict=True)
            ]
        unless(has_rule(node.op_type), "the op has no native code")
        if site.op in ON_COMPLEX and any(map(is_complex, inputs)):
            return [ON_COMPLEX[site.op](site, *inputs)]
        if site.op not in LENIENT and site.op != "Identity":
            kinds = (Tensor, Rows) if site.op.startswith("TensorArray") else Tensor
            unless(all(isinstance(x, kinds) for x in inputs), "an input is a list, or complex")
        try:
            return _apply_rule(site)
        except NeedsFloat32:
            # As in the NumPy kernels, the whole op is computed in float32 and rounded once.
            outputs = _apply_rule(Site(self, node, [*map(self.builder.widened, inputs)]))
            declared = (dtype_of(output.type) for output in node.outputs)
            return [y.cast(dtype) for y, dtype in zip(outputs, declared, strict=False)]


def _apply_rule(site: Site) -> list[Any]:
    outputs = RULES[site.op](site, *site.inputs)
    return list(outputs) if isinstance(outputs, list | tuple) else [outputs]
