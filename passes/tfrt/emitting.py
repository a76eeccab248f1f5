"""The TFRT functions that a graph turns into, while they are being filled."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, TypeAlias

from xdsl.dialects.builtin import LocationAttr, StringAttr, SymbolRefAttr, UnknownLoc, i1, i32
from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue

from tfir.dialects import attr_value
from tfir.dialects.proto import tensors
from tfir.dialects.proto.dtypes import DType
from tfir.dialects.proto.errors import InvalidArgumentError, UnimplementedError
from tfir.dialects.tf_type import FuncAttr, TensorAttr
from tfir.dialects.tfg import signature
from tfir.dialects.tfrt import (
    attr_kinds,
    attr_lowering,
    control_flow,
    core,
    corert,
    dtypes,
    fallback,
)
from tfir.dialects.tfrt.carrier import NO_PAIRS, NODE_NAME, make_pairs
from tfir.dialects.tfrt.program import FALLBACK_INIT
from tfir.dialects.tfrt.types import CHAIN, TENSOR_HANDLE, TF_TENSOR

Results: TypeAlias = tuple[SSAValue | None, Sequence[SSAValue]]
"""An op's chain, if it has one, and its tensors."""

_CPU = StringAttr("/device:CPU:0")
_SMALL = 256
"""A dense attribute spells out a splat. One of more elements than this stays a `TensorProto`."""


class Emitter:
    """Appends ops to a function that takes a chain and some tensors."""

    def __init__(self, kernels: "Kernels", name: str, arity: int, location: LocationAttr) -> None:
        self._kernels, self._name, self._home = kernels, name, location
        self._block = Block(arg_types=[CHAIN, *[TF_TENSOR] * arity])
        self.chain, self.arguments = self._block.args[0], self._block.args[1:]
        self.location = location
        """Given to each new op."""

    def add(
        self,
        op_class: type[Operation],
        operands: Sequence[SSAValue],
        result_types: Sequence[Attribute],
        attributes: Mapping[str, Attribute] | None = None,
    ) -> Sequence[SSAValue]:
        op = op_class.create(
            operands=operands,
            result_types=result_types,
            attributes=attributes or {},
            location=self.location,
        )
        self._block.add_op(op)
        return op.results

    def chained(
        self,
        op_class: type[Operation],
        operands: Sequence[SSAValue],
        count: int,
        attributes: Mapping[str, Attribute],
    ) -> tuple[SSAValue, Sequence[SSAValue]]:
        """An op that gives a chain and `count` tensors."""
        chain, *outputs = self.add(op_class, operands, [CHAIN, *[TF_TENSOR] * count], attributes)
        return chain, outputs

    def join(self, values: Sequence[SSAValue]) -> SSAValue:
        """A chain that waits for the values and, like every chain here, for the function's own."""
        if all(value.type is not CHAIN for value in values):
            values = [self.chain, *values]
        distinct = [*dict.fromkeys(values)]
        return (
            distinct[0]
            if len(distinct) == 1
            else self.add(core.MergeChainsOp, distinct, [CHAIN])[0]
        )

    def call(
        self, callee: str, chain: SSAValue, inputs: Sequence[SSAValue], count: int
    ) -> tuple[SSAValue, Sequence[SSAValue]]:
        attributes = {"callee": SymbolRefAttr(callee)}
        return self.chained(control_flow.CallOp, [chain, *inputs], count, attributes)

    def predicate(self, tensor: SSAValue) -> SSAValue:
        return self.add(fallback.PredicateOp, [tensor], [i1], {"device": _CPU})[0]

    def to_int32(self, tensor: SSAValue) -> SSAValue:
        handles = self.add(fallback.ToHandleOp, [tensor], [TENSOR_HANDLE], {"device": _CPU})
        return self.add(corert.ToInt32Op, handles, [i32])[0]

    def constant(self, value: TensorAttr) -> SSAValue:
        op_class, attributes = _constant(value)
        return self.add(op_class, (), [TF_TENSOR], attributes)[0]

    def execute(
        self,
        op_type: str,
        attrs: Mapping[str, Any],
        chain: SSAValue | None,
        inputs: Sequence[SSAValue],
        count: int,
        name: str,
        device: str = "",
    ) -> Results:
        """Run a TensorFlow op. The node's name goes in the attributes that TFRT ignores."""
        values = {key: attr_value.from_python(value) for key, value in attrs.items()}
        attributes = self._kernels.create(op_type, values, len(inputs), device) | {
            "op_attrs": make_pairs([(NODE_NAME, attr_value.string(name))] if name else ()),
            "op_func_attrs": NO_PAIRS,
        }
        if chain is None:
            return None, self.add(fallback.ExecuteOp, inputs, [TF_TENSOR] * count, attributes)
        return self.chained(fallback.ExecuteSeqOp, [chain, *inputs], count, attributes)

    def finish(self, results: Sequence[SSAValue]) -> FuncOp:
        self.location = self._home
        self.add(control_flow.ReturnOp, results, ())
        signature_types = self._block.arg_types, [value.type for value in results]
        function = FuncOp(self._name, signature_types, Region(self._block))
        function.location = self._home
        return function


class Kernels:
    """The function that makes all the kernels. Nodes that are alike and stateless share one."""

    def __init__(self) -> None:
        self._out = Emitter(self, FALLBACK_INIT, 0, UnknownLoc())
        self._chain: SSAValue = self._out.chain
        self._created: dict[Hashable, dict[str, Attribute]] = {}

    def create(
        self, op_type: str, attrs: Mapping[str, Attribute], arity: int, device: str
    ) -> dict[str, Attribute]:
        """The attributes by which an executeop refers to the kernel."""
        declared = signature.find(op_type)
        key: Hashable = len(self._created)
        if declared is not None and not declared.is_stateful:
            key = op_type, arity, device, *((n, attr_value.key(v)) for n, v in attrs.items())
        if key not in self._created:
            shared: dict[str, Attribute] = {
                "op_key": attr_value.integer(len(self._created)),
                "op_name": StringAttr(f"tf.{op_type}"),
                "device": attr_value.string(device) if device else _CPU,
            }
            own = {"num_args": attr_value.integer(arity), **_dictionaries(attrs)}
            (self._chain,) = self._out.add(fallback.CreateOp, [self._chain], [CHAIN], shared | own)
            self._created[key] = shared
        return self._created[key]

    def finish(self) -> FuncOp:
        return self._out.finish([self._chain])


def _dictionaries(attrs: Mapping[str, Attribute]) -> dict[str, Attribute]:
    """An op's attributes as BEF-style pairs. Private ones that BEF cannot hold are dropped."""
    ordinary, functions = [], []
    for name, value in sorted(attrs.items()):
        if isinstance(value, FuncAttr) and not name.startswith("_"):
            functions.append((name, attr_value.string(value.symbol.data)))
            continue
        try:
            ordinary.append((name, attr_lowering.from_attr_value(value)))
        except InvalidArgumentError as error:
            if not name.startswith("_"):
                raise UnimplementedError(f"attribute {name!r}: {error.message}") from None
    return {"op_attrs": make_pairs(ordinary), "op_func_attrs": make_pairs(functions)}


def _constant(value: TensorAttr) -> tuple[type[Operation], dict[str, Attribute]]:
    """The most readable op that holds a tensor without blowing it up."""
    tensor = value.data
    stored, row = tensor.stored().size, dtypes.BY_DTYPE.get(tensor.dtype)
    if tensor.dtype is DType.string and stored in (1, tensor.size):
        parts = {"shape": tensor.shape, "value": tensor.data}
        return fallback.ConstStringTensorOp, {
            k: attr_value.from_python(v) for k, v in parts.items()
        }
    if row and row.code in attr_kinds.DENSE_ELEMENTS and tensor.size <= max(2 * stored, _SMALL):
        return fallback.ConstDenseTensorOp, {"value": value}
    serialized = attr_value.string(tensors.to_proto(tensor).SerializeToString())
    return fallback.ConstTensorProtoOp, {"serialized_tensor_proto": serialized}
