"""A private copy of what one hot call runs, rewritten so that most of it is native regions."""

from collections.abc import Callable, Collection, Sequence
from typing import Any

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import SSAValue

from tfir.compiler.jit.region import Region
from tfir.compiler.jit.settings import Settings
from tfir.dialects import attr_value, collector, tfg
from tfir.dialects.proto.dtypes import DType
from tfir.dialects.tf_type import FuncAttr, dtype_of
from tfir.dialects.tfg import signature
from tfir.passes.functionalize_control_flow import FunctionalizeControlFlow
from tfir.passes.inline_functions import InlineFunctions
from tfir.passes.native.extract import copy_function, extract
from tfir.passes.native.lower import VARIABLE_READS
from tfir.passes.native.outline import Outliner
from tfir.passes.native.pad_stacks import pad_stacks
from tfir.passes.native.sink_constants import sink_constants
from tfir.runtime.executor import Plan
from tfir.runtime.kernels import variables
from tfir.runtime.kernels.context import Function
from tfir.runtime.kernels.registry import Kernel
from tfir.runtime.planner import Library, Planner, control_results

_ORIGINAL = "_tfir_original"
# Ops that take a handle or a reference, but cannot change a variable through it.
_HARMLESS = ("Identity", "InitializeTable", "LookupTable", "Stack", "TensorArray", "VarIsInit")


def _has_state(node: tfg.NodeOp) -> bool:
    declared = signature.find(node.op_type)
    return declared is not None and declared.is_stateful and not declared.calls


class _CopyPlanner(Planner):
    """Plans copies of a session's nodes, on that session's state."""

    def __init__(
        self,
        session: Planner,
        library: Library,
        kernel: Callable[[tfg.NodeOp], Kernel | None],
        body: Callable[..., Plan | None] | None = None,
    ) -> None:
        super().__init__(library)
        self._special_kernel, self._special_body = kernel, body
        self._on_session = Planner(library)
        self._on_session.context = session.context

    def kernel(self, node: tfg.NodeOp) -> Kernel:
        """Only calls use this planner's own context, which finds the copied functions."""
        bind = super().kernel if any(tfg.callees(node)) else self._on_session.kernel
        return self._special_kernel(node) or bind(node)

    def plan_body(
        self, function: tfg.FuncOp, fetches: Sequence[SSAValue], targets: Sequence[tfg.NodeOp]
    ) -> Plan:
        special = self._special_body(function, fetches, targets) if self._special_body else None
        return special or super().plan_body(function, fetches, targets)


class HotCall:
    """If the call changes no variable and `may_freeze` is set, variables count as constants."""

    def __init__(
        self,
        session: Planner,
        settings: Settings,
        feeds: Sequence[SSAValue],
        fetches: Sequence[SSAValue],
        targets: Sequence[tfg.NodeOp],
        *,
        may_freeze: bool,
    ) -> None:
        self._session, self._settings = session, settings
        self._originals: list[tfg.NodeOp] = []
        self._regions: dict[tfg.NodeOp, Region] = {}
        self._numpy = _CopyPlanner(session, self._function, self._original_kernel)
        self._mixed = _CopyPlanner(session, self._function, self._region_kernel, self._split_body)
        with collector.paused():
            main = extract("tfir.main", feeds, fetches, targets, on_copy=self._link)
            if ends := [*filter(None, map(tfg.producer, fetches)), *targets]:
                main.location = (ends[0].parent_op() or main).location
            module = self._with_callees(main)
            FunctionalizeControlFlow().apply(Context(), module)
            InlineFunctions(force=True).apply(Context(), module)
            pad_stacks(module)
            sink_constants(module)
            self._library = tfg.functions(module)
            self._versions = self._freeze(module) if may_freeze else None
            self._checked_version = -1
            self._outliner = Outliner(
                self._library, variables_are_constant=self._versions is not None
            )
            self._whole = self._region(main) if self._outliner.is_all_native(main) else None
            self.plan: Function = self._whole or self._split(main)

    def is_stale(self) -> bool:
        """Whether a variable that counts as a constant has changed."""
        version = self._session.context.version
        if self._versions and version != self._checked_version:
            if any(variable.version != seen for variable, seen in self._versions.items()):
                return True
            self._checked_version = version
        return False

    def shortcut(self) -> Callable[..., list[Any] | None] | None:
        """Native code for the whole call, if there is any."""
        entry, context = self._whole.shortcut if self._whole else None, self._session.context
        if entry is None or not self._versions:
            return entry
        version = self._checked_version
        return lambda *values: entry(*values) if context.version == version else None

    def release(self) -> None:
        """End its use, and break the cycles that would keep code, arenas and variables alive."""
        for region in filter(None, (self._whole, *self._regions.values())):
            region.drop_code()
        self._numpy.release()
        self._mixed.release()
        vars(self).clear()

    # Copying

    def _link(self, node: tfg.NodeOp, copy: tfg.NodeOp) -> None:
        """A kernel with state, such as a random stream, serves every copy of its node."""
        if _has_state(node):
            copy.attributes[_ORIGINAL] = attr_value.integer(len(self._originals))
            self._originals.append(node)

    def _original_kernel(self, node: tfg.NodeOp) -> Kernel | None:
        if not _has_state(node):
            return None
        is_copy = _ORIGINAL in node.attributes
        return self._session.kernel(self._originals[node.attrs[_ORIGINAL]] if is_copy else node)

    def _with_callees(self, main: tfg.FuncOp) -> ModuleOp:
        copies = {main.sym_name: main}
        pending = [main]
        for function in pending:
            for callee in (c for node in tfg.nodes(function) for c in tfg.callees(node)):
                name = callee.symbol.data
                is_new = name not in copies and not callee.attrs.data
                if is_new and (found := self._session.library(callee)) is not None:
                    copies[name] = copy_function(found, self._link)
                    pending.append(copies[name])
        return ModuleOp(pending)

    def _function(self, callee: FuncAttr) -> tfg.FuncOp | None:
        found = None if callee.attrs.data else self._library.get(callee.symbol.data)
        return found or self._session.library(callee)

    def _freeze(self, module: ModuleOp) -> dict[variables.Variable, int] | None:
        """The version of each variable that is read, or None if one might be written."""
        versions = {}
        for node in tfg.nodes(module):
            if self._might_write(node):
                return None
            if node.op_type in VARIABLE_READS and not node.inputs:
                variable = variables.variable_of(self._numpy.kernel(node)())
                if variable is None:
                    return None
                versions[variable] = variable.version
        return versions

    def _might_write(self, node: tfg.NodeOp) -> bool:
        declared = signature.find(node.op_type)
        if declared is None or declared.calls:
            return any(callee.symbol.data not in self._library for callee in tfg.callees(node))
        has_handle = any(dtype_of(value.type) is DType.resource for value in node.inputs)
        is_harmless = node.op_type in VARIABLE_READS or node.op_type.startswith(_HARMLESS)
        return (has_handle or declared.takes_references) and not is_harmless

    # Regions

    def _region(self, function: tfg.FuncOp) -> Region:
        return Region(function, self._numpy, self._settings, self._split)

    def _split(self, function: tfg.FuncOp, excluded: Sequence[tfg.NodeOp] = ()) -> Plan:
        """A plan in which all but the excluded nodes are native, where they can be."""
        copies: dict[tfg.NodeOp, tfg.NodeOp] = {}
        copy = copy_function(function, copies.__setitem__)
        return self._outline(copy, {copies[node] for node in excluded})

    def _split_body(
        self, function: tfg.FuncOp, fetches: Sequence[SSAValue], targets: Sequence[tfg.NodeOp]
    ) -> Plan | None:
        """A called function is pruned first, since a region computes all its results."""
        if function is not self._library.get(function.sym_name):
            return None
        copy = extract(function.sym_name, function.arguments, fetches, targets)
        copy.location = function.location
        return self._outline(copy, ())

    def _outline(self, copy: tfg.FuncOp, excluded: Collection[tfg.NodeOp]) -> Plan:
        for call, region in self._outliner.outline(copy, excluded).items():
            self._regions[call] = self._region(region)
        return self._mixed.plan(copy.arguments, copy.terminator.inputs, control_results(copy))

    def _region_kernel(self, node: tfg.NodeOp) -> Kernel | None:
        return self._regions.get(node) or self._original_kernel(node)
