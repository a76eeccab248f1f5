"""What each TFRT op becomes in `tfg`.

A rule sees the op's tensors and scalars, which are all tensors now, and the tokens of its other
operands. It gives a tensor for each tensor or scalar result, and one token for all the others.
"""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from xdsl.ir import Operation, Region, SSAValue

from tfir.dialects import tfg
from tfir.dialects.proto.dtypes import DType
from tfir.dialects.proto.errors import InvalidArgumentError, UnimplementedError
from tfir.dialects.tfg.ops import DEVICE
from tfir.dialects.tfrt import constants, control_flow, core, corert, fallback, undeclared
from tfir.dialects.tfrt.base import KernelOp
from tfir.passes.tfrt.building import Body, Library, Token, dtypes_of, reference, result_dtypes
from tfir.passes.tfrt.inference import DTypes
from tfir.passes.tfrt.linking import Linked


class Lowering:
    """What the rules know of the whole program."""

    def __init__(self, linked: Linked) -> None:
        self.linked = linked
        self.dtypes = DTypes(linked)
        self.library = Library(linked.library)
        self.functions: dict[Region, tfg.FuncOp] = {}
        ops = [op for region in linked.regions for op in region.block.ops]
        self.kernel_users = Counter(
            linked.tf_ops[op].source for op in ops if isinstance(op, fallback.AnyExecuteOp)
        )

    def callees(self, op: KernelOp) -> list[tfg.FuncOp]:
        return [self.functions[self.linked.body(op, call.callee)] for call in op.calls()]


class Site(NamedTuple):
    """An op that is being lowered."""

    program: Lowering
    body: Body
    inputs: Sequence[SSAValue]
    after: Sequence[Token]
    output_dtypes: Sequence[DType]
    name: Callable[[str], str]
    """The name for the node that stands for the op, given that node's op type."""

    def node(
        self, op_type: str, inputs: Sequence[SSAValue], attrs: Mapping[str, Any] | None = None
    ) -> "Lowered":
        node = self.body.node(op_type, inputs, attrs, self.after, self.name(op_type))
        return node.outputs, node.control


Lowered: TypeAlias = tuple[Sequence[SSAValue], Token]
Rule: TypeAlias = Callable[[Any, Site], Lowered]


def find(op: Operation) -> Rule:
    for op_class in type(op).__mro__:
        if op_class in _RULES:
            return _RULES[op_class]
    known = undeclared.SIGNATURES.get(op.name)
    if known is None:
        raise UnimplementedError("the op has no counterpart in tfg")
    if (op.operand_types, op.result_types) != (known.inputs, known.outputs) or op.regions:
        inputs, outputs = (", ".join(map(str, side)) for side in (known.inputs, known.outputs))
        raise InvalidArgumentError(f"the op's type must be ({inputs}) -> ({outputs})")
    return {"cast": _cast, "handler": _nothing, "print": _print_tensor}.get(known.family, _binary)


# Ops that compute nothing


def forward(op: Operation, site: Site) -> Lowered:
    """The results are the operands."""
    return site.inputs, site.body.join(site.after)


def _nothing(op: Operation, site: Site) -> Lowered:
    return (), site.body.join(site.after)


def _merge(op: core.MergeChainsOp, site: Site) -> Lowered:
    producers = filter(None, map(tfg.producer, site.inputs))
    return (), site.body.join((*site.after, *(node.control for node in producers)))


def _copy(op: fallback.CopyIfSmallOp, site: Site) -> Lowered:
    return [*site.inputs] * len(op.results), None


# Tensors and scalars


def _tensor(op: constants.ConstTensorOp, site: Site) -> Lowered:
    tensor = op.tensor()
    return site.node("Const", (), {"dtype": tensor.dtype, "value": tensor})


def _scalar(op: core.ConstantOp, site: Site) -> Lowered:
    (dtype,), parts = site.output_dtypes, [part.value.data for part in op.parts()]
    value = np.array(complex(*parts) if dtype.is_complex else parts[0], dtype.numpy)
    return site.node("Const", (), {"dtype": dtype, "value": value})


_BINARY = {
    "add": "AddV2",
    "and": "LogicalAnd",
    "async_add": "AddV2",
    "div": "Div",  # it truncates integers, as C does
    "equal": "Equal",
    "lessequal": "LessEqual",
    "maximum": "Maximum",
    "minimum": "Minimum",
    "minus": "Sub",
    "mul": "Mul",
    "multiply": "Mul",
}


def _binary(op: Operation, site: Site) -> Lowered:
    outputs, _ = site.node(_BINARY[op.name.split(".")[1]], site.inputs)
    remainder = [site.body.value("TruncateMod", *site.inputs) for _ in op.results[1:]]
    return [*outputs, *remainder], None


def _cast(op: Operation, site: Site) -> Lowered:
    return site.node("Cast", site.inputs, {"DstT": site.output_dtypes[0]})


def _predicate(op: fallback.PredicateOp, site: Site) -> Lowered:
    return site.node("ToBool", site.inputs)


_PRINTED_AS = {"i1": "int1", "i32": "int32", "i64": "int64"}


def _print_scalar(op: core.PrintOp, site: Site) -> Lowered:
    """As TFRT does: `int32 = 7`, `int1 = 1`, `f32 = 0.500000`."""
    body, (value,), suffix = site.body, site.inputs, op.name.rpartition(".")[2]
    if suffix == "i1":
        value = body.value("Cast", value, DstT=DType.int32)
    label = body.constant(f"{_PRINTED_AS.get(suffix, suffix)} = ".encode(), DType.string)
    digits = body.value("AsString", value, precision=6 if suffix.startswith("f") else -1)
    return _print(site, body.value("StringJoin", label, digits))


def _print_tensor(op: Operation, site: Site) -> Lowered:
    return _print(site, site.body.value("StringFormat", *site.inputs, summarize=-1))


def _print(site: Site, text: SSAValue) -> Lowered:
    return site.node("PrintV2", [text], {"output_stream": "stdout"})


def _execute(op: corert.AnyExecuteOp | fallback.AnyExecuteOp, site: Site) -> Lowered:
    tf_op = site.program.linked.tf_ops[op]
    op_type = tf_op.source.op_type
    attrs = {**site.program.dtypes.missing_attrs(op), **tf_op.attrs}
    if tf_op.device:
        attrs[DEVICE] = tf_op.device
    # Ops that share a kernel share its random stream, or the resource that it makes.
    has_own_state = tf_op.signature.is_stateful and ("seed" in attrs or not site.inputs)
    if not has_own_state or site.program.kernel_users[tf_op.source] < 2:
        return site.node(op_type, site.inputs, attrs)
    shared = site.program.library.helper(
        site.body,
        (op_type.lower(), tf_op.source),
        dtypes_of(site.inputs),
        site.output_dtypes,
        lambda body, arguments: body.node(op_type, arguments, attrs).outputs,
    )
    return _call_function(site, shared)


# State


def _slot(body: Body, index: int, dtype: DType) -> SSAValue:
    return body.variable(f"tfrt_resource_{index}", dtype)


def _set_resource(op: fallback.SetResourceOp, site: Site) -> Lowered:
    handle = _slot(site.body, op.index.value.data, *dtypes_of(site.inputs))
    return site.node("AssignVariableOp", [handle, *site.inputs])


def _get_resource(op: fallback.GetResourceOp, site: Site) -> Lowered:
    body, reads = site.body, []
    for index, dtype in zip(op.slots(), site.output_dtypes, strict=True):
        handle = _slot(body, index, dtype)
        reads.append(body.node("ReadVariableOp", [handle], {"dtype": dtype}, site.after))
    token = body.join([read.control for read in reads] or site.after)
    return [read.results[0] for read in reads], token


def once(library: Library, owner: Body, callee: tfg.FuncOp) -> tfg.FuncOp:
    """A function that calls `callee` the first time, and keeps its results in variables."""
    name, inputs, outputs = callee.sym_name, dtypes_of(callee.arguments), result_dtypes(callee)

    def flag(body: Body) -> SSAValue:
        return body.variable(f"tfrt_once_{name}/done", DType.bool)

    def kept(body: Body) -> list[SSAValue]:
        return [body.variable(f"tfrt_once_{name}/{n}", dtype) for n, dtype in enumerate(outputs)]

    def first(body: Body, arguments: Sequence[SSAValue]) -> Sequence[SSAValue]:
        call = body.call(callee, arguments)
        stores = [
            body.node("AssignVariableOp", pair)
            for pair in zip(kept(body), call.outputs, strict=True)
        ]
        after = [node.control for node in (call, *stores)]
        body.node("AssignVariableOp", [flag(body), body.constant(True, DType.bool)], after=after)
        return call.outputs

    def again(body: Body, arguments: Sequence[SSAValue]) -> Sequence[SSAValue]:
        pairs = zip(kept(body), outputs, strict=True)
        return [body.value("ReadVariableOp", handle, dtype=dtype) for handle, dtype in pairs]

    def choose(body: Body, arguments: Sequence[SSAValue]) -> Sequence[SSAValue]:
        branches = [
            library.helper(body, (f"{name}_{build.__name__}", callee), inputs, outputs, build)
            for build in (again, first)
        ]
        done = body.value("VarIsInitializedOp", flag(body))
        return body.node("If", [done, *arguments], _if_attrs(branches)).outputs

    return library.helper(owner, (f"{name}_once", callee), inputs, outputs, choose)


def _once(op: control_flow.OnceOp, site: Site) -> Lowered:
    return _call_function(site, once(site.program.library, site.body, *site.program.callees(op)))


# Control flow


def _call(op: KernelOp, site: Site) -> Lowered:
    return _call_function(site, *site.program.callees(op))


def _call_function(site: Site, callee: tfg.FuncOp) -> Lowered:
    attrs = {"f": reference(callee), "Tout": site.output_dtypes}
    return site.node("StatefulPartitionedCall", site.inputs, attrs)


def _if_attrs(branches: Sequence[tfg.FuncOp]) -> dict[str, Any]:
    then, otherwise = map(reference, branches)
    return {"then_branch": then, "else_branch": otherwise, "Tout": result_dtypes(branches[0])}


def _if(op: KernelOp, site: Site) -> Lowered:
    return site.node("If", site.inputs, _if_attrs(site.program.callees(op)))


def _case(op: control_flow.CaseOp, site: Site) -> Lowered:
    branches = [*map(reference, site.program.callees(op))]
    return site.node("Case", site.inputs, {"branches": branches, "Tout": site.output_dtypes})


def _tensor_while(op: corert.WhileOp, site: Site) -> Lowered:
    cond, body = site.program.callees(op)
    if len(result_dtypes(cond)) != 1:
        raise InvalidArgumentError(f"@{cond.sym_name} must return a chain and one tensor")
    return site.node("While", site.inputs, {"cond": reference(cond), "body": reference(body)})


Step: TypeAlias = Callable[[Body, SSAValue, Sequence[SSAValue]], Sequence[SSAValue]]


def _loop(
    op: KernelOp, site: Site, test: Callable[[Body, SSAValue], SSAValue], step: Step, **attrs: Any
) -> Lowered:
    """A While whose first value says whether to go on. `step` also gets the body's results."""
    (callee,), dtypes = site.program.callees(op), dtypes_of(site.inputs)

    def cond(body: Body, arguments: Sequence[SSAValue]) -> Sequence[SSAValue]:
        return [test(body, arguments[0])]

    def advance(body: Body, arguments: Sequence[SSAValue]) -> Sequence[SSAValue]:
        return step(body, arguments[0], body.call(callee, arguments[1:]).outputs)

    library, stem, key = site.program.library, callee.sym_name, (callee, op.name)
    functions = {
        "cond": library.helper(site.body, (f"{stem}_cond", key), dtypes, [DType.bool], cond),
        "body": library.helper(site.body, (f"{stem}_step", key), dtypes, dtypes, advance),
    }
    attrs |= {name: reference(function) for name, function in functions.items()}
    outputs, token = site.node("While", site.inputs, attrs)
    return outputs[1:], token


def _while(op: control_flow.WhileOp, site: Site) -> Lowered:
    return _loop(
        op,
        site,
        lambda body, going: body.value("Identity", going),
        lambda body, going, results: [results[-1], *results[:-1]],
        parallel_iterations=max(op.parallel_iterations.value.data, 1),
    )


def _repeat(op: control_flow.RepeatOp, site: Site) -> Lowered:
    return _loop(
        op,
        site,
        lambda body, left: body.value("Greater", left, body.constant(0, DType.int32)),
        lambda body, left, results: [
            body.value("Sub", left, body.constant(1, DType.int32)),
            *results,
        ],
    )


_RULES: dict[type, Rule] = {
    core.NewChainOp: _nothing,
    core.MergeChainsOp: _merge,
    core.GetDeviceOp: _nothing,
    core.ConstantOp: _scalar,
    core.BinaryOp: _binary,
    core.PrintOp: _print_scalar,
    control_flow.CallOp: _call,
    control_flow.OnceOp: _once,
    control_flow.CondOp: _if,
    control_flow.IfOp: _if,
    control_flow.CaseOp: _case,
    control_flow.WhileOp: _while,
    control_flow.RepeatOp: _repeat,
    constants.ConstTensorOp: _tensor,
    corert.AnyExecuteOp: _execute,
    corert.GetOpHandlerOp: _nothing,
    corert.RegisterOpHandlerOp: _nothing,
    corert.GetDstTensorTypeOp: _nothing,
    corert.TransferOp: forward,
    corert.ToInt32Op: forward,
    corert.CondOp: _if,
    corert.WhileOp: _tensor_while,
    fallback.CreateOp: _nothing,
    fallback.AnyExecuteOp: _execute,
    fallback.BatchFunctionOp: _call,
    fallback.PredicateOp: _predicate,
    fallback.ConversionOp: forward,
    fallback.CopyIfSmallOp: _copy,
    fallback.SetResourceOp: _set_resource,
    fallback.GetResourceOp: _get_resource,
}
