import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import OpResult, SSAValue
from xdsl.passes import ModulePass

from tfir.dialects import tfg
from tfir.dialects.proto import tensors
from tfir.dialects.proto.dtypes import DType
from tfir.dialects.proto.errors import (
    FailedPreconditionError,
    InvalidArgumentError,
    UnimplementedError,
)
from tfir.dialects.proto.op_types import INIT_TABLES, VARIABLES
from tfir.dialects.proto.tensors import Array
from tfir.passes.inline_functions import InlineFunctions
from tfir.passes.prune import Prune
from tfir.passes.rewriting import library, retyping, tables
from tfir.passes.rewriting.scope import Scope, scopes
from tfir.runtime.executor import as_value
from tfir.runtime.handover import execute
from tfir.runtime.kernels.arguments import box
from tfir.runtime.kernels.registry import as_bytes
from tfir.runtime.planner import Planner

Key: TypeAlias = tuple[bytes, bytes]
"""A tensor's name in a checkpoint, and the slice of it."""

_ASSIGNS = ("Assign", "AssignVariableOp")


@dataclass(frozen=True)
class FreezeVariables(ModulePass):
    """Turn the variables that the fetches need into constants, with the values in `checkpoint`.

    The graph is inlined and pruned. What fills its lookup tables stays, under a NoOp named
    `init_all_tables`. A saver's restore op does nothing any more; it is an error if the fetches
    write to a variable in any other way.
    """

    name = "freeze-variables"
    checkpoint: str

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        InlineFunctions(force=True).apply(ctx, op)
        keys = _retire_restorers(op)
        _freeze(op, lambda variables: _restore(self.checkpoint, variables, keys))


def freeze(module: ModuleOp, values: Mapping[str, Array]) -> str | None:
    """Run `freeze-variables` with the values given, by the name of each variable's node.

    Returns the name of the node that fills the lookup tables, if there are any.
    """

    def value_of(node: tfg.NodeOp) -> Array:
        if node.node_name not in values:
            raise node.locate(FailedPreconditionError("the variable has no value to freeze"))
        return values[node.node_name]

    InlineFunctions(force=True).apply(Context(), module)
    return _freeze(module, lambda variables: [*map(value_of, variables)])


def _freeze(
    module: ModuleOp, read: Callable[[Sequence[tfg.NodeOp]], Sequence[Array]]
) -> str | None:
    graph, interface = tfg.find_graph(module), tfg.Interface.of(module)
    if graph is None or not interface.fetches:
        raise InvalidArgumentError("freezing needs a graph and its fetches; name them with --fetch")
    Prune(cut=False).apply(Context(), module)
    functions = tfg.functions(module)
    scope = Scope(graph, tfg.Effects(functions), interface)
    initializer = _group_initializers(scope, functions)
    for node in tfg.nodes(module):
        is_local = node.op_type in VARIABLES and node.parent is not graph.block
        if is_local or (node.op_type.startswith("Mutable") and "HashTable" in node.op_type):
            raise node.locate(UnimplementedError("its contents cannot be frozen"))
    variables = scope.nodes(*VARIABLES)
    references: list[SSAValue] = []
    handles: list[SSAValue] = []
    for node, value in zip(variables, read(variables), strict=True):
        is_handle = node.op_type == "VarHandleOp"
        if is_handle and node in scope.pinned:
            raise retyping.refusal(node)
        (handles if is_handle else references).append(_make_constant(scope, node, value))
    scope.flush()
    retyping.release_references(scope, references)
    scope.close()
    reached = library.reachable(module)
    retyping.Handles(module).replace(handles)
    library.erase_abandoned(module, reached)
    Prune(cut=False).apply(Context(), module)
    return initializer


def _group_initializers(scope: Scope, functions: Mapping[str, tfg.FuncOp]) -> str | None:
    """One node that fills the tables, without the assignments that the values stand in for."""
    named = tfg.named_nodes(scope.fetches)
    needed = set(tfg.needed_nodes(node for node in scope.pinned if node.node_name in named))
    for node in scope.nodes("AssignVariableOp"):
        if node not in needed:
            scope.become(node, "NoOp", controls=())
    found = tables.initializers(scope, needed, functions)
    if not found:
        return None
    controls = [node.control for node in found]
    for node in scope.nodes("NoOp"):
        if node.node_name == INIT_TABLES and node not in needed:
            scope.rewire(node, controls)
            return INIT_TABLES
    group = tfg.create_node("NoOp", scope.names.fresh(INIT_TABLES), controls=controls)
    scope.body.block.add_op(group)
    return group.node_name


def _make_constant(scope: Scope, variable: tfg.NodeOp, value: Array) -> SSAValue:
    dtype = variable.attrs["dtype"]
    if dtype.is_object and dtype is not DType.string:
        raise variable.locate(UnimplementedError(f"a variable of {dtype} cannot be frozen"))
    if value.dtype != dtype.numpy:
        raise variable.locate(
            InvalidArgumentError(f"expected a value of {dtype}, got {value.dtype}")
        )
    attrs = {"dtype": dtype, "value": tensors.from_array(value, dtype)}
    return scope.become(variable, "Const", (), attrs).results[0]


def _retire_restorers(module: ModuleOp) -> dict[tfg.NodeOp, Key]:
    """Make the graph's own restore op do nothing, and tell where it found each variable."""
    keys = {}
    for scope in scopes(module, *_ASSIGNS):
        for assign in scope.nodes(*_ASSIGNS):
            variable = tfg.producer(assign.inputs[0], *VARIABLES)
            if variable is not None and (key := _key_of(tfg.identities(assign.inputs[1])[-1])):
                keys[variable] = key
                if not any(value.first_use for value in assign.outputs):
                    scope.become(assign, "NoOp", controls=())
        for restore in scope.nodes("RestoreV2") if keys else ():
            if restore not in scope.pinned and not any(v.first_use for v in restore.outputs):
                scope.become(restore, "NoOp", controls=())
    return keys


def _key_of(value: SSAValue) -> Key | None:
    restore = tfg.producer(value, "RestoreV2")
    if restore is None or not isinstance(value, OpResult):
        return None
    lists = [tfg.producer(tfg.identities(each)[-1], "Const") for each in restore.inputs[1:]]
    arrays = [const.attrs["value"] for const in lists if const]
    if [array.shape for array in arrays] != [(len(restore.outputs),)] * 2:
        return None
    return arrays[0][value.index], arrays[1][value.index]


def _restore(
    prefix: str, variables: Sequence[tfg.NodeOp], keys: Mapping[tfg.NodeOp, Key]
) -> list[Array]:
    """Without a saver in the graph, a variable is saved whole and under its own name."""
    if not variables:
        return []
    found = [keys.get(node, (as_bytes(node.node_name), b"")) for node in variables]
    arrays = [box(os.fsencode(prefix)), *map(tensors.string_array, zip(*found, strict=True))]
    inputs = [tfg.constant("", array).results[0] for array in arrays]
    dtypes = [node.attrs["dtype"] for node in variables]
    restore = tfg.create_node("RestoreV2", "", inputs, {"dtypes": dtypes})
    plan = Planner(lambda callee: None).plan(inputs, restore.outputs)
    return [*map(as_value, execute(plan, arrays))]
