"""The `tfg` graph and functions that a TFRT program turns into, while they are being filled."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from xdsl.dialects.builtin import FunctionType, LocationAttr, UnitAttr, UnknownLoc
from xdsl.ir import Block, SSAValue

from tfir.dialects import attr_value, tfg
from tfir.dialects.proto.dtypes import DType
from tfir.dialects.tf_type import FuncAttr, ShapeAttr, dtype_of, tensor_type
from tfir.dialects.tfg import signature
from tfir.dialects.tfg.names import NamePool

Token: TypeAlias = SSAValue | None
"""What a chain becomes: the control token to wait for, if there is anything to wait for."""


class Body:
    """Appends nodes to a graph or a function."""

    def __init__(self, block: Block, taken: Iterable[str] = ()) -> None:
        self.block = block
        self.names = NamePool(taken)
        self.location: LocationAttr = UnknownLoc()
        """Given to each new node."""
        self.setup: Token = None
        """What every stateful node waits for."""

    def node(
        self,
        op_type: str,
        inputs: Sequence[SSAValue] = (),
        attrs: Mapping[str, Any] | None = None,
        after: Iterable[Token] = (),
        name: str = "",
    ) -> tfg.NodeOp:
        """`name` is used as it is, so it must be reserved or come from `names`."""
        declared = signature.find(op_type)
        if declared is not None and (declared.is_stateful or declared.calls):
            after = (*after, self.setup)
        controls = [token for token in dict.fromkeys(after) if token is not None]
        node = tfg.create_node(op_type, name or self.names.fresh(op_type), inputs, attrs, controls)
        node.location = self.location
        self.block.add_op(node)
        return node

    def value(self, op_type: str, *inputs: SSAValue, **attrs: Any) -> SSAValue:
        return self.node(op_type, inputs, attrs).results[0]

    def constant(self, value: object, dtype: DType) -> SSAValue:
        return self.value("Const", dtype=dtype, value=np.array(value, dtype.numpy))

    def join(self, tokens: Iterable[Token]) -> Token:
        """One token for many, so that a chain stays one edge however much it has merged."""
        distinct = [token for token in dict.fromkeys(tokens) if token is not None]
        if len(distinct) > 1:
            return self.node("NoOp", after=distinct).control
        return distinct[0] if distinct else None

    def call(
        self, callee: tfg.FuncOp, inputs: Sequence[SSAValue], after: Iterable[Token] = ()
    ) -> tfg.NodeOp:
        attrs = {"f": reference(callee), "Tout": result_dtypes(callee)}
        return self.node("StatefulPartitionedCall", inputs, attrs, after)

    def variable(self, shared_name: str, dtype: DType) -> SSAValue:
        """A handle to a variable of any shape, which all bodies share by its name."""
        return self.value(
            "VarHandleOp", dtype=dtype, shape=ShapeAttr(None), shared_name=shared_name
        )


class Library:
    """The functions of the new module."""

    def __init__(self, taken: Iterable[str]) -> None:
        self.names = NamePool(taken)
        self.functions: dict[str, tfg.FuncOp] = {}
        self._results: dict[str, Sequence[SSAValue]] = {}
        self._helpers: dict[Hashable, tfg.FuncOp] = {}

    def declare(self, name: str, inputs: Sequence[DType], outputs: Sequence[DType]) -> tfg.FuncOp:
        arguments = {f"arg{n}": tensor_type(dtype) for n, dtype in enumerate(inputs)}
        results = {f"result{n}": tensor_type(dtype) for n, dtype in enumerate(outputs)}
        self.functions[name] = tfg.FuncOp(name, arguments, results)
        return self.functions[name]

    def body(self, function: tfg.FuncOp, taken: Iterable[str] = ()) -> Body:
        body = Body(function.block, (*taken, *(f"arg{n}" for n in range(len(function.arguments)))))
        body.location = function.location
        return body

    def returns(self, function: tfg.FuncOp, results: Sequence[SSAValue]) -> None:
        self._results[function.sym_name] = results

    def helper(
        self,
        owner: Body,
        key: tuple[str, Hashable],
        inputs: Sequence[DType],
        outputs: Sequence[DType],
        build: Callable[[Body, Sequence[SSAValue]], Sequence[SSAValue]],
    ) -> tfg.FuncOp:
        """A function that the program has no counterpart of, made once for each key.

        The key starts with the stem of its name. `build` gets the arguments and gives the results.
        """
        if key not in self._helpers:
            function = self._helpers[key] = self.declare(self.names.fresh(key[0]), inputs, outputs)
            function.location = owner.location
            self.returns(function, build(self.body(function), function.arguments))
        return self._helpers[key]

    def close(self) -> tfg.Effects:
        """End each function. TFRT runs every op, so those with effects become control results."""
        effects = tfg.Effects(self.functions)
        for name, function in self.functions.items():
            controls = {
                node.node_name: node.control for node in last_effects(function.block, effects)
            }
            if controls:
                function.attributes["is_stateful"] = UnitAttr()
            function.block.add_op(tfg.ReturnOp(self._results[name], controls))
        return effects


def last_effects(block: Block, effects: tfg.Effects) -> list[tfg.NodeOp]:
    """The nodes with effects that no other such node waits for. The block must be in order."""
    last = []
    awaited: set[object] = set()
    for node in reversed(block.ops):
        if isinstance(node, tfg.NodeOp) and (node in awaited or effects(node)):
            if node not in awaited:
                last.append(node)
            awaited.update(value.owner for value in node.operands)
    return last[::-1]


def reference(function: tfg.FuncOp) -> FuncAttr:
    return attr_value.function(function.sym_name)


def dtypes_of(values: Iterable[SSAValue]) -> list[DType]:
    return [dtype for value in values if (dtype := dtype_of(value.type))]


def result_dtypes(function: tfg.FuncOp) -> list[DType]:
    signature_type = function.attributes["function_type"]
    assert isinstance(signature_type, FunctionType)
    return [dtype for each in signature_type.outputs if (dtype := dtype_of(each))]
