"""Operations and tensors: what Python code holds of a graph's nodes and their results."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from xdsl.ir import Attribute, OpResult, SSAValue

from tfir.compiler.builder.operators import Operators
from tfir.compiler.builder.typed_attrs import AttrGetters
from tfir.dialects import attr_value, tfg
from tfir.dialects.proto import shapes
from tfir.dialects.proto.dtypes import DType
from tfir.dialects.proto.errors import InvalidArgumentError, OpError, suggestion
from tfir.dialects.tf_type import dtype_of
from tfir.dialects.tfg.ops import DEVICE

if TYPE_CHECKING:
    from tfir.compiler.graph import Graph


class Operation(AttrGetters):
    """A node of a graph. The graph makes one for each node, so identity is equality."""

    def __init__(self, graph: Graph, node: tfg.NodeOp) -> None:
        self.graph = graph
        self.node = node
        self.outputs = tuple(Tensor(self, value) for value in node.outputs)

    @property
    def name(self) -> str:
        return self.node.node_name

    @property
    def type(self) -> str:
        return self.node.op_type

    @property
    def device(self) -> str:
        return attr_value.text(self.node.attributes.get(DEVICE))

    @property
    def inputs(self) -> tuple[Tensor, ...]:
        return tuple(map(self.graph.tensor_for, self.node.inputs))

    @property
    def control_inputs(self) -> tuple[Operation, ...]:
        return tuple(self.graph.operation_for(node_of(v)) for v in self.node.control_inputs)

    @property
    def attr_names(self) -> list[str]:
        return sorted(self.node.attrs)

    def _attribute(self, name: str) -> Attribute:
        attributes = self.node.attributes_with_defaults()
        if name not in attributes or name.startswith("_mlir_"):
            hint = suggestion(name, self.attr_names)
            raise self._locate(InvalidArgumentError(f"there is no attribute {name!r}{hint}"))
        return attributes[name]

    def _locate(self, error: OpError) -> OpError:
        return self.node.locate(error)

    def __repr__(self) -> str:
        return f"<tfir.Operation {self.name!r} type={self.type}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return self.graph.get_operation_by_name, (self.name,)


class Tensor(Operators):
    """One output of an operation."""

    __slots__ = ("__weakref__", "op", "value")

    def __init__(self, op: Operation, value: OpResult) -> None:
        self.op = op
        self.value = value

    @property
    def graph(self) -> Graph:
        return self.op.graph

    @property
    def name(self) -> str:
        return tensor_name(self.value)

    @property
    def value_index(self) -> int:
        return self.value.index

    @property
    def dtype(self) -> DType | None:
        """None only for the output of a custom op whose signature is not registered."""
        return dtype_of(self.value.type)

    @property
    def shape(self) -> shapes.Shape:
        """What is known without running: None for an unknown rank, or for an unknown size."""
        return self.graph.static_shape(self.value)

    def consumers(self) -> list[Operation]:
        return [*map(self.graph.operation_for, tfg.consumers([self.value]))]

    def __repr__(self) -> str:
        return f"<tfir.{type(self).__name__} {self.name!r} dtype={self.dtype}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return self.graph.get_tensor_by_name, (self.name,)


class Variable(Tensor):
    """A resource variable. As a tensor it is its value; each session has its own."""

    __slots__ = ("handle", "initializer")

    def __init__(self, read: Tensor, handle: Tensor, initializer: Operation) -> None:
        super().__init__(read.op, read.value)
        self.handle = handle
        self.initializer = initializer

    def assign(self, value: Any, name: str | None = None) -> Tensor:
        """A tensor that, when it is run, stores `value` and then reads the variable."""
        return self._update("AssignVariableOp", value, name)

    def assign_add(self, delta: Any, name: str | None = None) -> Tensor:
        return self._update("AssignAddVariableOp", delta, name)

    def _update(self, op_type: str, value: Any, name: str | None) -> Tensor:
        update = self.graph.op(op_type, self.handle, value, dtype=self.dtype)
        read: Tensor = self.graph.op(
            "ReadVariableOp", self.handle, dtype=self.dtype, name=name, control_inputs=[update]
        )
        return read

    def __reduce__(self) -> tuple[Any, ...]:
        return Variable, (self.op.outputs[0], self.handle, self.initializer)


def node_of(value: SSAValue) -> tfg.NodeOp:
    """The node behind a value of a graph's top level, where there are no arguments."""
    node = tfg.producer(value)
    assert node is not None
    return node


def tensor_name(value: OpResult) -> str:
    return f"{node_of(value).node_name}:{value.index}"
