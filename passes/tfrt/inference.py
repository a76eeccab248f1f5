"""The dtype of every value of a TFRT program.

TFRT's tensor types do not say, so values that must agree are joined into classes, each of which
takes the dtype that any constant or attribute gives to one of its members. That works backwards to
arguments and through recursion. A function has one signature, whoever calls it.
"""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

from xdsl.ir import Attribute, BlockArgument, Operation, Region, SSAValue

from tfir.dialects import attr_value, tf_type
from tfir.dialects.proto.dtypes import DType, from_number
from tfir.dialects.proto.errors import InvalidArgumentError, OpError, UnimplementedError
from tfir.dialects.proto.messages import Message
from tfir.dialects.proto.op_types import CALLS, LOOPS
from tfir.dialects.tfg.signature import is_list
from tfir.dialects.tfrt import attr_kinds, constants, control_flow, corert, dtypes, fallback
from tfir.dialects.tfrt.base import KernelOp, locate
from tfir.dialects.tfrt.carrier import OpCarrierOp
from tfir.dialects.tfrt.program import data, returned
from tfir.dialects.tfrt.types import TENSOR_HANDLE, TF_TENSOR
from tfir.passes.tfrt.linking import Linked, TfOp

_TENSORS = (type(TENSOR_HANDLE), type(TF_TENSOR))
_LOOPS = (control_flow.WhileOp, control_flow.RepeatOp, corert.WhileOp)

# The TensorFlow ops that call functions: the first of their inputs that the functions take, and
# the attributes whose functions return the op's outputs.
_CALLERS = {
    **dict.fromkeys(CALLS, (0, ("f",))),
    **dict.fromkeys(("If", "StatelessIf"), (1, ("then_branch", "else_branch"))),
    **dict.fromkeys(("Case", "StatelessCase"), (1, ("branches",))),
    **dict.fromkeys(LOOPS, (0, ("body",))),
    "For": (2, ("body",)),  # the index has the type of the delta
}


class DTypes:
    def __init__(self, linked: Linked) -> None:
        self._linked = linked
        # A term is a value, a slot of the resource table, an op's attribute or, at a root, a dtype.
        self._parents: dict[Hashable, Hashable] = {}
        self._open_attrs: dict[Operation, dict[str, Any]] = {}
        self._defaults: list[tuple[Hashable, Hashable]] = []
        for region in linked.regions:
            for op in region.block.ops:
                try:
                    self._constrain(op)
                except OpError as error:
                    raise locate(op, error) from None
        for term, default in self._defaults:
            if not isinstance(self._find(term), DType):
                self._join(term, default, "")

    def of(self, value: SSAValue) -> DType:
        if isinstance(found := self._find(self._term(value)), DType):
            return found
        if not isinstance(value, BlockArgument):
            raise InvalidArgumentError("nothing tells the dtype of its result")
        if value.first_use is None:
            return DType.float32
        raise InvalidArgumentError(
            f"nothing tells the dtype of argument {value.index}; declare it by passing "
            'the argument through "tf.PlaceholderWithDefault" with `dtype` and `shape`'
        )

    def missing_attrs(self, op: Operation) -> dict[str, Any]:
        """The types and lengths that an executeop leaves out, as far as its values tell them."""
        found: dict[str, Any] = {}
        for name, term in self._open_attrs.get(op, {}).items():
            if isinstance(term, list):
                found[name] = [*map(self.of, term)]
            elif isinstance(root := self._find(term), DType | int):
                found[name] = root
        return found

    def _term(self, value: SSAValue) -> Hashable:
        if isinstance(value.type, _TENSORS):
            return value
        if (row := dtypes.of_type(value.type)) is None:
            raise UnimplementedError(f"values of type {value.type} have no form in tfg")
        return row.dtype

    def _find(self, term: Hashable) -> Hashable:
        path = []
        while term in self._parents:
            path.append(term)
            term = self._parents[term]
        self._parents.update(dict.fromkeys(path, term))
        return term

    def _join(self, found: Hashable, expected: Hashable, what: str) -> None:
        found, expected = self._find(found), self._find(expected)
        if found == expected:
            return
        if not isinstance(found, DType):
            self._parents[found] = expected
        elif not isinstance(expected, DType):
            self._parents[expected] = found
        else:
            raise InvalidArgumentError(f"{what} must be {expected}, got {found}")

    def _join_all(self, values: Sequence[SSAValue], others: Sequence[SSAValue], what: str) -> None:
        values, others = data(values), data(others)
        if len(values) != len(others):
            raise InvalidArgumentError(f"expected {len(values)} {what}s, got {len(others)}")
        for index, (value, other) in enumerate(zip(values, others, strict=True)):
            self._join(self._term(other), self._term(value), f"{what} {index}")

    def _constrain(self, op: Operation) -> None:
        for call in op.calls() if isinstance(op, KernelOp) else ():
            self._constrain_call(self._linked.body(op, call.callee), call.arguments, call.results)
        if isinstance(op, _LOOPS):
            self._join_all(op.inputs, op.outputs, "loop value")
        match op:
            case corert.AnyExecuteOp() | fallback.AnyExecuteOp():
                self._constrain_tf_op(op, op.inputs, op.outputs)
            case fallback.BatchFunctionOp():
                self._constrain_batch(op)
            case constants.ConstTensorOp():
                self._join(op.results[0], op.tensor().dtype, "the result")
            case fallback.ConversionOp() | corert.TransferOp() | corert.ToInt32Op():
                self._join_all(op.operands, op.results, "operand")
            case fallback.CopyIfSmallOp():
                self._join_all([op.input] * len(op.results), op.results, "result")
            case fallback.SetResourceOp():
                slot = f"resource {op.index.value.data}"
                self._join(op.input, slot, slot)
            case fallback.GetResourceOp():
                for index, output in zip(op.slots(), op.outputs, strict=True):
                    self._join(output, f"resource {index}", f"resource {index}")

    def _constrain_call(
        self, callee: Region, arguments: Sequence[SSAValue], results: Sequence[SSAValue] | None
    ) -> None:
        self._join_all(callee.block.args, arguments, "function argument")
        if results is not None:
            self._join_all(returned(callee), results, "function result")

    def _constrain_batch(self, op: fallback.BatchFunctionOp) -> None:
        """Its other attributes only tune the batching."""
        attrs = op.lowered_attrs()
        for names, values in ((("Tin", "Tcaptured"), op.inputs), (("Tout",), op.outputs)):
            listed = [(n, t) for n in names if n in attrs for t in attr_kinds.elements(attrs[n])]
            if len(listed) == len(values):
                for value, (name, each) in zip(values, listed, strict=True):
                    self._join(value, _dtype(name, each), f"a tensor of {name!r}")

    def _constrain_tf_op(
        self, op: OpCarrierOp, inputs: Sequence[SSAValue], outputs: Sequence[SSAValue]
    ) -> None:
        tf_op = self._linked.tf_ops[op]
        op_type, op_def = tf_op.source.op_type, tf_op.signature.op_def
        for what, args, values in (
            ("input", op_def.input_arg, inputs),
            ("output", op_def.output_arg, outputs),
        ):
            for arg, group in _groups(tf_op, what, args, values):
                for value, term in zip(group, self._port_terms(op, tf_op, arg, group), strict=True):
                    self._join(value, term, f"{what} {arg.name!r} of {op_type}")
        if op_type == "Const" and isinstance(held := tf_op.attrs.get("value"), tf_type.TensorAttr):
            self._join(outputs[0], held.data.dtype, "the value")
        if op_type in _CALLERS:
            first, returning = _CALLERS[op_type]
            for attr, names in tf_op.callees().items():
                for name in names:
                    results = outputs if attr in returning else None
                    self._constrain_call(self._linked.body(op, name), inputs[first:], results)

    def _port_terms(
        self, op: Operation, tf_op: TfOp, arg: Message, group: Sequence[SSAValue]
    ) -> Sequence[Hashable]:
        """What each tensor of an op's argument must agree with."""
        if arg.number_attr and arg.number_attr not in tf_op.attrs:
            self._open_attrs.setdefault(op, {})[arg.number_attr] = len(group)
        if not (name := arg.type_attr or arg.type_list_attr):
            return [from_number(arg.type)] * len(group)
        if (given := tf_op.attrs.get(name)) is not None:
            listed = attr_kinds.elements(given) if arg.type_list_attr else [given] * len(group)
            return [_dtype(name, each) for each in listed]
        open_attrs = self._open_attrs.setdefault(op, {})
        if arg.type_list_attr:
            shared: list[SSAValue] = open_attrs.setdefault(name, [*group])
            if len(shared) != len(group):
                raise InvalidArgumentError(f"{arg.name!r} needs {len(shared)} tensors")
            return shared
        if name not in open_attrs:
            open_attrs[name] = op, name
            if (default := tf_op.signature.defaults.get(name)) is not None:
                # Only an input may overrule a default. What uses a result may not.
                if any(each.type_attr == name for each in tf_op.signature.op_def.input_arg):
                    self._defaults.append(((op, name), _dtype(name, default)))
                else:
                    self._join((op, name), _dtype(name, default), name)
        return [(op, name)] * len(group)


def _dtype(name: str, attribute: Attribute) -> DType:
    if (dtype := tf_type.dtype_of(attribute)) is None:
        shown = attr_value.summarize(attribute)
        raise InvalidArgumentError(f"attribute {name!r}: expected a type, got {shown}")
    return dtype


def _groups(
    tf_op: TfOp, what: str, args: Sequence[Message], values: Sequence[SSAValue]
) -> list[tuple[Message, Sequence[SSAValue]]]:
    """Share an op's inputs or outputs among its arguments. One list may be of unstated length."""
    sizes = [_size(arg, tf_op.attrs) for arg in args]
    if sizes.count(None) > 1:
        sizes = [_size(arg, {**tf_op.signature.defaults, **tf_op.attrs}) for arg in args]
    unsized = [arg for arg, size in zip(args, sizes, strict=True) if size is None]
    if len({arg.number_attr or arg.type_list_attr for arg in unsized}) > 1:
        name = unsized[0].number_attr or unsized[0].type_list_attr
        raise InvalidArgumentError(f"attribute {name!r} is missing")
    known = sum(filter(None, sizes))
    share = max(len(values) - known, 0) // (len(unsized) or 1)
    if (expected := known + share * len(unsized)) != len(values):
        plural = "" if expected == 1 else "s"
        cause = f"{tf_op.source.op_type} has {expected} {what}{plural}, got {len(values)}"
        raise InvalidArgumentError(cause)
    groups, end = [], 0
    for arg, size in zip(args, sizes, strict=True):
        start, end = end, end + (share if size is None else size)
        groups.append((arg, values[start:end]))
    return groups


def _size(arg: Message, attrs: Mapping[str, Attribute]) -> int | None:
    if not is_list(arg):
        return 1
    if (given := attrs.get(name := arg.number_attr or arg.type_list_attr)) is None:
        return None
    value = attr_value.to_python(given)
    if arg.type_list_attr and isinstance(value, tuple):
        return len(value)
    if arg.number_attr and type(value) is int and value >= 0:
        return value
    expected = "a length" if arg.number_attr else "a list of types"
    raise InvalidArgumentError(
        f"attribute {name!r}: expected {expected}, got {attr_value.summarize(given)}"
    )
