"""A graph, as the Python API shows it."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Attribute, OpResult, SSAValue

from tfir.compiler.builder import short
from tfir.compiler.builder.elements import Operation, Tensor, Variable, node_of, tensor_name
from tfir.compiler.builder.operation_builder import OperationBuilder, signature_of
from tfir.dialects import collector, tfg
from tfir.dialects.proto import arrays, dtypes, messages, shapes
from tfir.dialects.proto.errors import (
    ArgumentTypeError,
    ArgumentValueError,
    DataLossError,
    suggestion,
)
from tfir.dialects.proto.messages import Message
from tfir.dialects.proto.op_defs import GRAPH_DEF_VERSION
from tfir.dialects.proto.op_types import PLACEHOLDERS
from tfir.dialects.tf_type import FuncAttr, Version, shape_of

if TYPE_CHECKING:
    from tfir.passes.shapes.analysis import Analysis


class Graph:
    """A TensorFlow graph and its function library. Nodes can be added, but never changed."""

    def __init__(
        self, body: tfg.GraphOp | None = None, library: Mapping[str, tfg.FuncOp] | None = None
    ) -> None:
        self.body = tfg.GraphOp(Version(GRAPH_DEF_VERSION)) if body is None else body
        self.library = {} if library is None else library
        self.folder: Path | None = None
        """Where the model was read from. Its ops may read files there."""
        self.startup: Sequence[tuple[str, Mapping[str, Any]]] = ()
        """What each new session runs first, with which feeds: a SavedModel's restore and init."""
        self.signatures: Mapping[str, Message] = {}
        """The `SignatureDef`s of the model that the graph came from."""
        self.unfeedable: set[OpResult] = set()
        self.unfetchable: set[tfg.NodeOp] = set()
        self._module_attributes: dict[str, Attribute] = {}
        self._nodes = {op.node_name: op for op in self.body.block.ops if isinstance(op, tfg.NodeOp)}
        self._operations: dict[tfg.NodeOp, Operation] = {}
        self._instances: dict[FuncAttr, tfg.FuncOp] = {}
        self._name_counts: dict[str, int] = {}
        self._facts: Analysis | None = None

    # Reading and writing

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        """The graph in a serialized `GraphDef`."""
        from google.protobuf.message import DecodeError

        from tfir.compiler.graphdef.importer import Importer

        try:
            graph_def = messages.GraphDef.FromString(data)
        except DecodeError:
            raise DataLossError("not a GraphDef") from None
        importer = Importer(graph_def)
        return cls(importer.graph, importer)

    @classmethod
    def from_module(cls, module: ModuleOp) -> Self:
        """The graph in a `tfg` module. It takes the module over: change that no more."""
        graph = cls(tfg.find_graph(module), tfg.functions(module))
        graph._module_attributes = dict(module.attributes)
        return graph

    @property
    def interface(self) -> tfg.Interface:
        """The feeds and fetches that the graph's text declared, such as a TFRT program's."""
        return tfg.Interface.of(ModuleOp([], dict(self._module_attributes)))

    def to_module(self) -> ModuleOp:
        """A copy of the graph and its functions as IR. The weights are shared, being immutable."""
        with collector.paused():
            ops = [op.clone() for op in (self.body, *self.library.values())]
        return ModuleOp(ops, dict(self._module_attributes))

    def to_bytes(self) -> bytes:
        """The graph as a serialized `GraphDef`."""
        from tfir.compiler.graphdef import exporter

        return exporter.serialize_graph(self.body, self.library)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the format that the extension names: .pb, .pbtxt, .bef, or else MLIR text."""
        from tfir.compiler import formats

        formats.save(self, path)

    def transform(
        self, pipeline: str, *, feeds: Iterable[Any] = (), fetches: Iterable[Any] = ()
    ) -> "Graph":
        """A new graph: this one after passes such as `"optimize"` or `"prune,fold-constants"`.

        `feeds` and `fetches` are the tensors or nodes that must survive by name. Without
        `fetches`, those are the signatures' tensors and the nodes that nothing uses.
        """
        from tfir.compiler.transform import transform

        return transform(self, pipeline, feeds, fetches)

    def __str__(self) -> str:
        from tfir.compiler import formats

        return formats.to_text(self.to_module())

    def _repr_svg_(self) -> str | None:
        """What a notebook shows: the picture that `tfir draw` makes."""
        from tfir.compiler.inspection.drawing import draw

        return draw(self)._repr_svg_()

    def __reduce__(self) -> tuple[Any, ...]:
        state = {
            "folder": self.folder,
            "startup": self.startup,
            "interface": self.interface,
            "signatures": {key: each.SerializeToString() for key, each in self.signatures.items()},
            "unfeedable": [*map(tensor_name, self.unfeedable)],
            "unfetchable": [node.node_name for node in self.unfetchable],
        }
        return type(self).from_bytes, (self.to_bytes(),), state

    def __setstate__(self, state: Mapping[str, Any]) -> None:
        self.folder, self.startup = state["folder"], state["startup"]
        state["interface"].attach(module := ModuleOp([]))
        self._module_attributes = module.attributes
        signatures = state["signatures"].items()
        self.signatures = {key: messages.SignatureDef.FromString(data) for key, data in signatures}
        for name in state["unfeedable"]:
            self.prevent_feeding(name)
        for name in state["unfetchable"]:
            self.prevent_fetching(name)

    # Finding nodes

    def find(self, element: Any) -> tfg.NodeOp | OpResult:
        """The IR behind an operation, a tensor, or a name such as `"y"` or `"y:0"`."""
        if isinstance(element, Tensor | Operation):
            if element.graph is not self:
                raise ArgumentValueError(f"{element.name!r} belongs to another graph")
            return element.value if isinstance(element, Tensor) else element.node
        if not isinstance(element, str | bytes):
            got = "None" if element is None else type(element).__name__
            raise ArgumentTypeError(f"expected a tensor, an operation or a name, got {got}")
        name = element if isinstance(element, str) else element.decode("utf-8", "surrogateescape")
        node_name, index = tfg.split_tensor_name(name)
        node = self._nodes.get(node_name) if node_name else None
        if node is None:
            hint = suggestion(node_name, self._nodes)
            raise ArgumentValueError(f"{name!r} is not in the graph{hint}")
        if index is not None and index >= (count := len(node.outputs)):
            plural = "" if count == 1 else "s"
            raise ArgumentValueError(
                f"{name!r} does not exist: the node has {count} output{plural}"
            )
        return node if index is None else node.outputs[index]

    def __contains__(self, node_name: object) -> bool:
        return node_name in self._nodes

    def __getitem__(self, name: str) -> Tensor | Operation:
        """The tensor `"y:0"`, or the operation `"y"`."""
        found = self.find(name)
        return (
            self.operation_for(found) if isinstance(found, tfg.NodeOp) else self.tensor_for(found)
        )

    def get_tensor_by_name(self, name: Any) -> Tensor:
        if not isinstance(found := self[name], Tensor):
            raise ArgumentValueError(f"{name!r} is an operation; its tensor is '{name}:0'")
        return found

    def get_operation_by_name(self, name: str) -> Operation:
        if not isinstance(found := self[name], Operation):
            raise ArgumentValueError(f"{name!r} is a tensor; its operation is {found.op.name!r}")
        return found

    def get_operations(self) -> list[Operation]:
        return [*map(self.operation_for, self._nodes.values())]

    def operation_for(self, node: tfg.NodeOp) -> Operation:
        found = self._operations.get(node)
        return found or self._operations.setdefault(node, Operation(self, node))

    def tensor_for(self, value: SSAValue) -> Tensor:
        assert isinstance(value, OpResult)
        return self.operation_for(node_of(value)).outputs[value.index]

    def function(self, callee: FuncAttr) -> tfg.FuncOp | None:
        """A library function; a generic one is instantiated with the callee's attributes."""
        function = self.library.get(callee.symbol.data)
        if function is None or not function.is_generic:
            return function
        if callee not in self._instances:
            from tfir.passes.rewriting.generic_functions import instantiate

            self._instances.setdefault(callee, instantiate(function, callee, self.library))
        return self._instances[callee]

    def static_shape(self, value: OpResult) -> shapes.Shape:
        """What is known of a value's shape without running anything."""
        node = node_of(value)
        if node.op_type in PLACEHOLDERS:
            declared: shapes.Shape = node.attrs["shape"]
            return shape_of(value.type) if declared is None else declared
        if self._facts is None:
            from tfir.passes.shapes.analysis import Analysis

            self._facts = Analysis(declared=True)
        inferred = self._facts.of(value).shape
        return shape_of(value.type) if inferred is None else inferred

    def prevent_feeding(self, tensor: Tensor | str) -> None:
        """Make it an error to feed a tensor, in requests that a session has not yet seen."""
        self.unfeedable.add(self.get_tensor_by_name(tensor).value)

    def prevent_fetching(self, operation: Operation | str) -> None:
        """Make it an error to fetch an operation or its outputs, likewise."""
        found = self.find(operation)
        self.unfetchable.add(found if isinstance(found, tfg.NodeOp) else node_of(found))

    # Adding nodes

    def new_operation(self, op_type: str, name: str | None = None) -> OperationBuilder:
        """Begin a node: add its inputs, set its attributes, and then `finish` it."""
        return OperationBuilder(self, op_type, self.unique_name(op_type) if name is None else name)

    def op(
        self,
        op_type: str,
        /,
        *inputs: Any,
        name: str | None = None,
        control_inputs: Iterable[Operation | Tensor | str] = (),
        device: str = "",
        **attrs: Any,
    ) -> Any:
        """Add a node of any op, as in `graph.op("ConcatV2", [a, b], 0, name="joined")`.

        Inputs that are not tensors become constants. Gives the output if the op has exactly
        one, the operation if it has none, and else a tuple of the outputs.
        """
        name = self.unique_name(op_type) if name is None else name
        operation = short.add_operation(self, op_type, name, inputs, attrs, control_inputs, device)
        declared = signature_of(op_type)
        if declared.has_lone_output:
            return operation.outputs[0]
        return operation.outputs or operation

    def constant(self, value: Any, dtype: Any = None, name: str | None = None) -> Tensor:
        """A copy of an array. Python's floats and integers become float32 and int32."""
        tensor = arrays.to_tensor(value, None if dtype is None else dtypes.as_dtype(dtype))
        constant: Tensor = self.op("Const", value=tensor, dtype=tensor.dtype, name=name)
        return constant

    def placeholder(
        self, dtype: Any, shape: Sequence[int | None] | None = None, name: str | None = None
    ) -> Tensor:
        placeholder: Tensor = self.op("Placeholder", dtype=dtype, shape=shape, name=name)
        return placeholder

    def variable(self, initial: Any, dtype: Any = None, name: str | None = None) -> Variable:
        """A resource variable. Run its `initializer` in each session, before anything reads it."""
        name = self.unique_name("Variable") if name is None else name
        if not isinstance(initial, Tensor):
            initial = self.constant(initial, dtype, self.unique_name(f"{name}/initial_value"))
        dtype = initial.dtype if dtype is None else dtype
        handle = self.op(
            "VarHandleOp", dtype=dtype, shape=initial.shape, shared_name=name, name=name
        )
        assign = self.op("AssignVariableOp", handle, initial, dtype=dtype, name=f"{name}/Assign")
        read = self.op("ReadVariableOp", handle, dtype=dtype, name=f"{name}/Read")
        return Variable(read, handle, assign)

    def add_node(self, node: tfg.NodeOp) -> Operation:
        """Append a detached node that has been verified and whose name is free."""
        self.body.block.add_op(node)
        self._nodes[node.node_name] = node
        return self.operation_for(node)

    def unique_name(self, stem: str) -> str:
        """`stem`, or else the next of `stem_1`, `stem_2`, ... that no node has."""
        name = stem
        while name in self._nodes:
            self._name_counts[stem] = self._name_counts.get(stem, 0) + 1
            name = f"{stem}_{self._name_counts[stem]}"
        return name

    def __repr__(self) -> str:
        return f"<tfir.Graph with {len(self._nodes)} nodes and {len(self.library)} functions>"
