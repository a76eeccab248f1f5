import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import SSAValue
from xdsl.passes import ModulePass

from tfir.dialects import tfg
from tfir.dialects.proto.dtypes import DType
from tfir.dialects.proto.errors import InvalidArgumentError, NotFoundError, suggestion
from tfir.dialects.proto.op_types import PLACEHOLDERS
from tfir.dialects.tfg.order import needed_nodes
from tfir.passes.fold_branches import FoldBranches
from tfir.passes.functionalize_control_flow import FunctionalizeControlFlow
from tfir.passes.inline_functions import InlineFunctions
from tfir.passes.prune import Prune
from tfir.passes.rewriting import library
from tfir.passes.rewriting.dropout import dropout_input
from tfir.passes.rewriting.edges import is_used, sources, users
from tfir.passes.rewriting.scope import Scope, scopes

_FLAG = re.compile(r"(is_)?train(ing)?|phase_train|train_phase|(keras_)?learning_phase")
_SAVERS = frozenset(
    ("MergeV2Checkpoints", "Restore", "RestoreSlice", "RestoreV2", "Save", "SaveSlices", "SaveV2")
)
_UPDATE_OR_SUMMARY = re.compile(r"(Resource)?(Sparse)?Apply[A-Z]\w+|\w+Summary(V2)?")


@dataclass(frozen=True)
class StripTraining(ModulePass):
    """Remove dropout, training switches, asserts, savers, optimizers and summaries.

    A switch is a bool placeholder named like `is_training` or `keras_learning_phase`, or listed in
    `flags`, that is not a declared feed; it becomes false. A saver or optimizer stays if a declared
    fetch needs it. Unlike other passes, this one changes results, to those meant for inference.
    On the way it inlines calls and functionalizes control flow.
    """

    name = "strip-training"
    flags: tuple[str, ...] = ()

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        interface, functions = tfg.Interface.of(op), tfg.functions(op)
        reached = library.reachable(op)
        if (graph := tfg.find_graph(op)) is not None:
            scope = Scope(graph, tfg.Effects(functions), interface)
            _remove_training_ops(scope, functions)
            self._turn_flags_off(scope, interface)
            scope.close()
        library.erase_abandoned(op, reached)
        # TF1 puts each Assert in a conditional, which is told apart best as an If.
        for step in (FoldBranches(), InlineFunctions(), FoldBranches(), FunctionalizeControlFlow()):
            step.apply(ctx, op)
        reached = library.reachable(op)
        guards = {name for name, function in tfg.functions(op).items() if _only_asserts(function)}
        for scope in scopes(op):
            _remove_checks(scope, guards)
            _remove_dropout(scope, interface)
        library.erase_abandoned(op, reached)
        if interface.fetches:
            Prune(cut=False).apply(ctx, op)

    def _turn_flags_off(self, scope: Scope, interface: tfg.Interface) -> None:
        placeholders = {node.node_name: node for node in scope.nodes(*PLACEHOLDERS)}
        listed, fed = tfg.named_nodes(self.flags), tfg.named_nodes(interface.feeds)
        for name in sorted(listed):
            if name not in placeholders:
                raise NotFoundError(
                    f"there is no placeholder {name!r}{suggestion(name, placeholders)}"
                )
            if placeholders[name].attrs["dtype"] is not DType.bool:
                raise placeholders[name].locate(InvalidArgumentError("a flag must be a bool"))
        for name, node in placeholders.items():
            is_flag = name in listed or _FLAG.fullmatch(name.rpartition("/")[2])
            is_bool = node.attrs["dtype"] is DType.bool and not node.attrs["shape"]
            if is_flag and is_bool and name not in fed:
                scope.become(node, "Const", (), {"dtype": DType.bool, "value": np.array(False)})


def _remove_training_ops(scope: Scope, functions: dict[str, tfg.FuncOp]) -> None:
    """They go with all that follows them. What they read stays: it may be the model's output."""
    needed = set(needed_nodes(scope.pinned)) if scope.fetches else set()
    pending = [
        node
        for node in scope.nodes()
        if _UPDATE_OR_SUMMARY.fullmatch(node.op_type) or library.runs(node, _SAVERS, functions)
    ]
    doomed = dict.fromkeys(node for node in pending if node not in needed)
    for node in (pending := list(doomed)):
        for user in users(node):
            if isinstance(user, tfg.NodeOp) and user not in doomed:
                doomed[user] = None
                pending.append(user)
    read = {source for node in doomed for source in sources(node)}
    scope.pinned |= {node for node in read if node.op_type != "Const" and not scope.fetches}
    scope.erase(list(doomed))


def _only_asserts(function: tfg.FuncOp) -> bool:
    """Whether this is a branch of the conditional that TensorFlow puts around an Assert."""
    return {node.op_type for node in tfg.nodes(function)} <= {"Assert", "Const", "Identity", "NoOp"}


def _is_guard(node: tfg.NodeOp, guards: set[str]) -> bool:
    if node.op_type != "If" or not all(f.symbol.data in guards for f in tfg.callees(node)):
        return False
    readers = [use.operation for value in node.outputs for use in value.uses]
    return all(each.name == "tfg.Identity" and not each.results[0].first_use for each in readers)


def _remove_checks(scope: Scope, guards: set[str]) -> None:
    for node in scope.sweep(("Assert", "CheckNumerics", "CheckNumericsV2", "If")):
        if node.op_type.startswith("CheckNumerics"):
            scope.bypass(node, node.inputs)
        elif node.op_type == "Assert":
            _drop(scope, node)
        elif _is_guard(node, guards):
            readers = [u for u in users(node) if isinstance(u, tfg.NodeOp) and node in _read_by(u)]
            if scope.pinned.isdisjoint(readers):
                for reader in readers:
                    _drop(scope, reader, [node.control])
                _drop(scope, node)


def _read_by(node: tfg.NodeOp) -> list[object]:
    return [value.owner for value in node.inputs]


def _drop(scope: Scope, node: tfg.NodeOp, waits: Sequence[SSAValue] = ()) -> None:
    """A NoOp takes the place of a node that is used only for its control, and keeps the order."""
    if any(value.first_use for value in node.outputs) or (node.outputs and node in scope.pinned):
        return
    new = scope.become(node, "NoOp", controls=[*node.control_inputs, *waits])
    if not scope.is_wanted(new):
        scope.erase([new])


def _remove_dropout(scope: Scope, interface: tfg.Interface) -> None:
    named = tfg.named_nodes((*interface.feeds, *interface.fetches))
    candidates = [n for n in scope.nodes("RandomUniform", *PLACEHOLDERS) if is_used(n)]
    for node in scope.sweep(("Mul", "SelectV2")):
        if (x := dropout_input(node)) is not None:
            scope.bypass(node, [x])
    scope.flush()
    # The noise and the keep_prob that only dropout used.
    for node in candidates:
        if node.parent and not is_used(node) and node.node_name not in named:
            scope.erase([node])
