"""Which function of a TFRT program runs, what it reaches, and which TensorFlow op each op is."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute, Operation, Region

from tfir.dialects import attr_value, locations
from tfir.dialects.proto import op_defs
from tfir.dialects.proto.errors import (
    InvalidArgumentError,
    NotFoundError,
    UnimplementedError,
    suggestion,
)
from tfir.dialects.tf_type import FuncAttr
from tfir.dialects.tfg import signature
from tfir.dialects.tfrt import attr_kinds, corert, fallback, program, types
from tfir.dialects.tfrt.base import KernelOp, invalid, locate
from tfir.dialects.tfrt.carrier import NODE_NAME, AttrCarrierOp, OpCarrierOp
from tfir.dialects.tfrt.program import FALLBACK_INIT, RESOURCE_INIT


class TfOp(NamedTuple):
    """A TensorFlow op with its attributes: what a createop makes and an executeop runs."""

    source: OpCarrierOp
    """The op that carries the attributes."""
    signature: signature.Signature
    attrs: Mapping[str, Attribute]
    device: str

    def callees(self) -> dict[str, list[str]]:
        """The functions that each attribute names."""
        if not self.signature.calls:
            return {}
        return {name: _function_names(value) for name, value in self.attrs.items()}


class Linked:
    """The part of a verified program that its entry function needs."""

    def __init__(self, module: ModuleOp, entry: str = "") -> None:
        self.library = program.functions(module)
        self.entry = _find_entry(module, self.library, entry)
        self.resource_init = self.library.get(RESOURCE_INIT)
        if self.resource_init is self.entry:
            self.resource_init = None
        self.tf_ops: dict[Operation, TfOp] = {}
        """For each createop and executeop."""
        self.called: dict[Region, None] = {}
        """The functions and regions that something calls, which may include the entry."""
        self._created = self._index_kernels()
        pending = [self.entry.body]
        if self.resource_init is not None:
            pending.append(self.body(self.resource_init, RESOURCE_INIT))
            self.called[pending[-1]] = None
        while pending:
            for op in pending.pop().block.ops:
                for region in self._link(op):
                    if region not in self.called and region is not self.entry.body:
                        pending.append(region)
                    self.called[region] = None
        _check_resources([op for region in self.regions for op in region.block.ops])

    @property
    def regions(self) -> list[Region]:
        return [*{self.entry.body: None, **self.called}]

    def body(self, caller: Operation, callee: str | Region) -> Region:
        if isinstance(callee, Region):
            return callee
        if callee not in self.library:
            hint = suggestion(callee, self.library)
            raise locate(caller, NotFoundError(f"there is no function @{callee}{hint}"))
        if self.library[callee].is_declaration:
            raise locate(caller, UnimplementedError(f"@{callee} has no body to lower"))
        return self.library[callee].body

    def _link(self, op: Operation) -> list[Region]:
        """Resolve an op. Returns the bodies that it may run."""
        callees = [call.callee for call in op.calls()] if isinstance(op, KernelOp) else []
        if isinstance(op, OpCarrierOp):
            source = self._source(op) if isinstance(op, fallback.AnyExecuteOp) else op
            if source not in self.tf_ops:
                self.tf_ops[source] = _tf_op(source)
            self.tf_ops[op] = self.tf_ops[source]
            if not isinstance(op, fallback.CreateOp):
                callees += [name for names in self.tf_ops[op].callees().values() for name in names]
        return [self.body(op, callee) for callee in callees]

    def _index_kernels(self) -> dict[int, list[fallback.CreateOp]]:
        """The createops of each key. Those that are sure to run hide those in other functions."""
        roots = (self.entry.sym_name.data, FALLBACK_INIT, RESOURCE_INIT)
        running = {name: None for name in roots if name in self.library}
        pending = [*running]
        while pending:
            for name in _mentioned(self.library[pending.pop()]):
                if name in self.library and name not in running:
                    running[name] = None
                    pending.append(name)
        sure: dict[int, list[fallback.CreateOp]] = {}
        others: dict[int, list[fallback.CreateOp]] = {}
        for name, function in self.library.items():
            for op in function.walk():
                if isinstance(op, fallback.CreateOp):
                    table = sure if name in running else others
                    table.setdefault(op.op_key.value.data, []).append(op)
        for same_key in sure.values():
            _only(same_key)
        return others | sure

    def _source(self, op: fallback.AnyExecuteOp) -> OpCarrierOp:
        """In a fragment with no createop at all, an op's own attributes are all there is."""
        if not self._created:
            return op
        if (key := op.op_key.value.data) not in self._created:
            raise locate(op, NotFoundError(f"no createop makes a kernel with key {key}"))
        created = _only(self._created[key])
        if (expected := created.num_args.value.data) != len(op.inputs):
            raise invalid(op, f"kernel {key} takes {expected} inputs, got {len(op.inputs)}")
        return created


def _check_resources(ops: Sequence[Operation]) -> None:
    stored = {op.index.value.data for op in ops if isinstance(op, fallback.SetResourceOp)}
    for op in ops:
        if isinstance(op, fallback.GetResourceOp) and (missing := set(op.slots()) - stored):
            raise locate(
                op, NotFoundError(f"no set_resource that runs stores index {min(missing)}")
            )


def _only(same_key: list[fallback.CreateOp]) -> fallback.CreateOp:
    first, *others = same_key
    for other in others:
        where = locations.where(first)
        raise invalid(other, f"key {first.op_key.value.data} is already taken, at {where}")
    return first


def _tf_op(op: OpCarrierOp) -> TfOp:
    declared = signature.find(op.op_type)
    if declared is None:
        hint = suggestion(op.op_type, op_defs.names())
        raise locate(op, NotFoundError(f"{op.op_name.data!r} is not a TensorFlow op{hint}"))
    if declared.takes_references or declared.gives_references:
        raise invalid(op, f"{op.op_type} has reference inputs or outputs, which TFRT cannot hold")
    attrs = op.lowered_attrs()
    attrs.pop(NODE_NAME, None)
    device = op.attributes.get("device")
    if "device" in attrs and all(attr.name != "device" for attr in declared.op_def.attr):
        device = attrs.pop("device")
    # TFRT's short names, such as "cpu", are not ones that TensorFlow would take.
    name = attr_value.text(device)
    return TfOp(op, declared, attrs, name if name.startswith("/") else "")


def _function_names(value: Attribute) -> list[str]:
    """The functions that an attribute names, in either form."""
    items = attr_kinds.elements(value) or [value]
    names = (item.symbol.data for item in items if isinstance(item, FuncAttr | types.FuncAttr))
    return [name for name in names if name]


def _mentioned(function: FuncOp) -> Iterator[str]:
    for op in function.walk():
        for call in op.calls() if isinstance(op, KernelOp) else ():
            if isinstance(call.callee, str):
                yield call.callee
        if isinstance(op, AttrCarrierOp):
            yield from (attr_value.text(name) for _, name in op.pairs("op_func_attrs"))
            lowered = () if op.attr_values is None else op.attr_values.data.values()
            for value in (*lowered, *(value for _, value in op.pairs("op_attrs"))):
                yield from _function_names(value)


def _find_entry(module: ModuleOp, library: Mapping[str, FuncOp], name: str) -> FuncOp:
    defined = {key: function for key, function in library.items() if not function.is_declaration}
    if name or "main" in defined:
        candidates = [name or "main"]
    else:
        called = {m for key, f in defined.items() for m in _mentioned(f) if m != key}
        roots = [key for key in defined if key not in called]
        candidates = [key for key in roots if not _only_sets_up(defined[key])] or roots
    if len(candidates) != 1:
        listed = ", ".join(f"@{key}" for key in (candidates or [*defined])[:8]) or "no function"
        raise InvalidArgumentError(
            f"the program has no @main and no other evident entry; it has {listed}. "
            "Choose one with the pass 'lower-tfrt-to-tfg{entry=NAME}'"
        ).at(locations.where(module))
    if candidates[0] not in defined:
        cause = f"there is no function @{name} to run{suggestion(name, defined)}"
        raise NotFoundError(cause).at(locations.where(module))
    return defined[candidates[0]]


def _only_sets_up(function: FuncOp) -> bool:
    """Whether a function makes kernels or op handlers for others, and computes nothing."""
    if function.sym_name.data in (FALLBACK_INIT, RESOURCE_INIT):
        return True
    ops = [*function.body.walk()]
    sets_up = any(isinstance(op, fallback.CreateOp | corert.RegisterOpHandlerOp) for op in ops)
    return sets_up and not any(map(_computes, ops))


def _computes(op: Operation) -> bool:
    executes = isinstance(op, corert.AnyExecuteOp | fallback.AnyExecuteOp)
    return executes or bool(program.data((*op.operands, *op.results)))
