"""Following a frozen variable's value wherever its handle or reference used to go."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from xdsl.dialects.builtin import ModuleOp, StringAttr
from xdsl.ir import Attribute, Operation, SSAValue

from tfir.dialects import attr_value, tfg
from tfir.dialects.proto.dtypes import DType
from tfir.dialects.proto.errors import OpError, UnimplementedError
from tfir.dialects.proto.op_types import CALLS, CHOICES, LOOPS
from tfir.dialects.tf_type import FuncAttr, ShapeAttr, dtype_of, tensor_type
from tfir.dialects.tfg import edit, signature
from tfir.dialects.tfg.names import NamePool
from tfir.dialects.tfg.ops import FULL_TYPE
from tfir.dialects.tfg.verify import is_reference
from tfir.passes.rewriting import library
from tfir.passes.rewriting.scope import Scope, scopes

MAX_COPIES = 10_000
"""How many functions may be specialized. Recursion is what reaches it."""

_FORWARDERS = ("Enter", "Exit", "Identity", "Merge", "NextIteration", "Switch")
_READERS = (
    "DisableCopyOnRead",
    "ReadVariableOp",
    "ResourceGather",
    "ResourceGatherNd",
    "VarIsInitializedOp",
    "VariableShape",
)
_STALE = (FULL_TYPE, "_output_shapes", "_read_only_resource_inputs")


def refusal(user: tfg.NodeOp) -> OpError:
    return user.locate(
        UnimplementedError("it is needed by the fetches, but cannot work on a frozen variable")
    )


def release_references(scope: Scope, values: list[SSAValue]) -> None:
    """Make plain the ops that handed on `values`, which are no longer references."""
    while values:
        for user in dict.fromkeys(use.operation for use in values.pop().uses):
            if not isinstance(user, tfg.NodeOp) or not _wants_reference(user):
                continue
            plain = user.op_type.removeprefix("Ref")
            if user.op_type == "IsVariableInitialized":
                scope.become(user, "Const", (), _TRUE, scope.context_of(user))
            elif plain in _FORWARDERS:
                values += scope.become(user, plain, user.inputs, user.attrs).outputs
                scope.flush()
            else:
                raise refusal(user)


_TRUE = {"dtype": DType.bool, "value": np.array(True)}


def _wants_reference(node: tfg.NodeOp) -> bool:
    declared = signature.find(node.op_type)
    if declared is None or not declared.takes_references:
        return False
    ports = zip(declared.ports(node.attributes).inputs, node.inputs, strict=True)
    return any(port.is_ref and not is_reference(value) for port, value in ports)


class Handles:
    """Gives each value that was a variable's handle the type of the variable's own value.

    A function that such a value enters is copied for its caller, since others may pass a handle.
    """

    def __init__(self, module: ModuleOp) -> None:
        self._module = module
        self._library = tfg.functions(module)
        self._names = NamePool(self._library)
        self._callers: dict[tfg.FuncOp, tfg.NodeOp] = {}
        self._copies: dict[tfg.NodeOp, dict[str, list[tfg.FuncOp]]] = {}
        self._forwarders: list[tfg.NodeOp] = []
        self._pending: list[SSAValue] = []

    def replace(self, values: Iterable[SSAValue]) -> None:
        """`values` have their new types already."""
        self._pending += values
        while self._pending:
            value = self._pending.pop()
            for use in list(value.uses):
                self._follow(value, use.operation, use.index)
        for node in self._forwarders:
            if node.op_type == "Merge" and len({dtype_of(v.type) for v in node.inputs}) > 1:
                raise refusal(node)
        for caller, copies in self._copies.items():
            _finish_call(caller, copies)
        for scope in scopes(self._module, *_READERS):
            for node in scope.sweep(_READERS):
                if dtype_of(node.inputs[0].type) is not DType.resource:
                    _read_directly(scope, node)

    def _retype(self, value: SSAValue, like: SSAValue) -> None:
        if dtype_of(value.type) is DType.resource:
            edit.set_type(value, tensor_type(dtype_of(like.type)))
            self._pending.append(value)

    def _follow(self, value: SSAValue, user: Operation, index: int) -> None:
        if not isinstance(user, tfg.NodeOp):
            function = user.parent_op()
            assert isinstance(function, tfg.FuncOp)
            if (caller := self._callers[function]).op_type not in LOOPS:
                self._retype(caller.results[index], value)
            return
        for name in _STALE:
            user.attributes.pop(name, None)
        if user.op_type in _FORWARDERS:
            user.attributes["T"] = attr_value.from_python(dtype_of(value.type))
            self._forwarders.append(user)
            for output in user.outputs:
                self._retype(output, value)
        elif user.op_type == "IdentityN":
            self._retype(user.results[index], value)
            user.attributes["T"] = _types(user.inputs)
        elif user.op_type in (*CALLS, *CHOICES, *LOOPS):
            for functions in self._specialize(user).values():
                for function in functions:
                    self._retype(function.arguments[index - (user.op_type in CHOICES)], value)
            if user.op_type in LOOPS:
                self._retype(user.results[index], value)
        elif user.op_type not in _READERS:
            raise refusal(user)

    def _specialize(self, caller: tfg.NodeOp) -> dict[str, list[tfg.FuncOp]]:
        if caller not in self._copies:
            copies = self._copies[caller] = {}
            for name in ("f", "then_branch", "else_branch", "branches", "cond", "body"):
                if name in caller.attributes:
                    given = caller.attrs[name]
                    listed = given if isinstance(given, tuple) else [given]
                    copies[name] = [self._copy(caller, callee) for callee in listed]
                    new = [attr_value.function(function.sym_name) for function in copies[name]]
                    caller.attributes[name] = attr_value.from_python(
                        new if listed is given else new[0]
                    )
        return self._copies[caller]

    def _copy(self, caller: tfg.NodeOp, callee: FuncAttr) -> tfg.FuncOp:
        original = self._library.get(callee.symbol.data)
        count = len(caller.inputs) - (caller.op_type in CHOICES)
        if original is None or original.is_generic or len(original.arguments) != count:
            raise refusal(caller)
        if len(self._callers) >= MAX_COPIES:
            raise refusal(caller)
        copy = original.clone()
        copy.attributes["sym_name"] = StringAttr(self._names.fresh(f"{original.sym_name}_frozen"))
        copy.attributes.pop("tf._input_shapes", None)
        library.forget_port_attrs(copy, "tf._output_shapes", "tfg.handle_data")
        self._module.body.block.add_op(copy)
        self._callers[copy] = caller
        return copy


def _types(values: Sequence[SSAValue]) -> Attribute:
    return attr_value.from_python([dtype_of(value.type) for value in values])


def _finish_call(caller: tfg.NodeOp, copies: Mapping[str, list[tfg.FuncOp]]) -> None:
    outputs = _types(caller.outputs)
    for name, functions in copies.items():
        for function in functions:
            edit.refresh_function_type(function)
            if name != "cond" and _types(function.terminator.inputs) != outputs:
                raise refusal(caller)
    if caller.op_type in LOOPS:
        caller.attributes["T"] = outputs
    else:
        caller.attributes["Tin"] = _types(caller.inputs[caller.op_type in CHOICES :])
        caller.attributes["Tout"] = outputs
    if caller.op_type not in CALLS:
        unknown = [ShapeAttr(None)] * len(caller.outputs)
        caller.attributes["output_shapes"] = attr_value.from_python(unknown)


def _read_directly(scope: Scope, node: tfg.NodeOp) -> None:
    match node.op_type:
        case "ReadVariableOp":
            scope.become(node, "Identity", node.inputs)
        case "ResourceGather":
            batch_dims = node.attrs["batch_dims"]
            if batch_dims < 0:
                raise refusal(node)
            axis = scope.add_constant(node, "axis", np.array(batch_dims, np.int32))
            scope.become(node, "GatherV2", [*node.inputs, axis], {"batch_dims": batch_dims})
        case "ResourceGatherNd":
            scope.become(node, "GatherNd", node.inputs)
        case "VariableShape":
            scope.become(node, "Shape", node.inputs, {"out_type": node.attrs["out_type"]})
        case "VarIsInitializedOp":
            scope.become(node, "Const", (), _TRUE, scope.context_of(node))
        case _:
            scope.become(node, "NoOp", controls=scope.context_of(node))
