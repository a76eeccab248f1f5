"""GraphDef to `tfg`."""

from collections.abc import Callable, Iterator, Mapping, Sequence

from xdsl.dialects.builtin import UnitAttr
from xdsl.ir import Attribute, Block, SSAValue

from tfir.dialects import attr_value, collector, locations, tfg
from tfir.dialects.proto import messages
from tfir.dialects.proto.errors import InvalidArgumentError, OpError, suggestion
from tfir.dialects.proto.messages import Message
from tfir.dialects.tf_type import CONTROL, OPAQUE_TENSOR, ShapeAttr, Version, tensor_type
from tfir.dialects.tfg import signature
from tfir.dialects.tfg.ops import DEVICE, NAME
from tfir.dialects.tfg.verify import verify_node

# Before this GraphDef version, a placeholder's `shape {}` meant an unknown shape, not a scalar.
_SCALAR_PLACEHOLDER_VERSION = 22


class Importer(Mapping[str, tfg.FuncOp]):
    """Imports one GraphDef. As a mapping it is the function library, imported on demand."""

    def __init__(self, graph_def: Message, path: str | None = None) -> None:
        self._path = path
        versions = graph_def.versions
        self._version = Version(
            versions.producer, versions.min_consumer, tuple(versions.bad_consumers)
        )
        # Serialized, because a live part of a message keeps the whole, weights and all, in memory.
        self._definitions = {
            f.signature.name: f.SerializeToString() for f in graph_def.library.function
        }
        self._functions: dict[str, tfg.FuncOp] = {}
        self._interned: dict[bytes, Attribute] = {}
        self.graph = tfg.GraphOp(self._version)
        self._place(self.graph)
        self._add_nodes(self.graph.block, graph_def.node, {}, _graph_output)

    def __getitem__(self, name: str) -> tfg.FuncOp:
        if name not in self._functions:
            self._functions[name] = self._import_function(self._definition(name))
        return self._functions[name]

    def __contains__(self, name: object) -> bool:
        return name in self._definitions

    def __iter__(self) -> Iterator[str]:
        return iter(self._definitions)

    def __len__(self) -> int:
        return len(self._definitions)

    def _definition(self, name: str) -> Message:
        return messages.FunctionDef.FromString(self._definitions[name])

    def _place(self, op: tfg.GraphOp | tfg.FuncOp) -> None:
        if self._path is not None:
            op.location = locations.in_file(self._path)

    def _signature(self, op_type: str) -> signature.Signature | None:
        if op_type in self and signature.find(op_type) is None:
            return signature.Signature(self._definition(op_type).signature)
        return signature.find(op_type)

    def _import_function(self, definition: Message) -> tfg.FuncOp:
        op_def = definition.signature
        ports = signature.Signature(op_def).ports({})
        arguments, results = ({p.arg: tensor_type(p.dtype) for p in side} for side in ports)
        function = tfg.FuncOp(op_def.name, arguments, results)
        self._place(function)
        if op_def.is_stateful:
            function.attributes["is_stateful"] = UnitAttr()
        values: dict[str, SSAValue] = {}
        for index, name in enumerate(arguments):
            values[name], values[f"^{name}"] = function.block.args[2 * index : 2 * index + 2]
        find = self._add_nodes(function.block, definition.node_def, values, self._function_output)
        controls = {n: find(f"^{definition.control_ret[n]}") for n in op_def.control_output}
        function.block.add_op(tfg.ReturnOp([find(definition.ret[n]) for n in results], controls))
        return function

    def _function_output(self, node: tfg.NodeOp, suffix: str) -> int:
        """The index of the output that a function's body calls `node:arg:index`."""
        arg, _, index = suffix.partition(":")
        declared = self._signature(node.op_type)
        if declared is None:
            return int(index or 0)
        outputs = declared.ports(node.attributes).outputs
        return [i for i, port in enumerate(outputs) if port.arg == arg][int(index or 0)]

    def _add_nodes(
        self,
        block: Block,
        node_defs: Sequence[Message],
        values: dict[str, SSAValue],
        output_index: Callable[[tfg.NodeOp, str], int],
    ) -> Callable[[str], SSAValue]:
        """Fill a block with checked and sorted nodes. Returns the lookup of an input's name."""
        nodes: dict[str, tfg.NodeOp] = {}

        def find(name: str) -> SSAValue:
            if name in values:
                return values[name]
            source, _, suffix = name.removeprefix("^").partition(":")
            if source not in nodes:
                hint = suggestion(source, nodes)
                raise InvalidArgumentError(f"input {name!r} is not in the graph{hint}")
            try:
                node = nodes[source]
                return node.control if name[0] == "^" else node.outputs[output_index(node, suffix)]
            except (IndexError, ValueError):
                raise InvalidArgumentError(f"input {name!r}: the node has no such output") from None

        with collector.paused():
            node_def = None
            try:
                for node_def in node_defs:
                    if node_def.name in nodes:
                        raise InvalidArgumentError("another node has the same name")
                    nodes[node_def.name] = self._create_node(node_def, node_defs)
                for node_def, node in zip(node_defs, nodes.values(), strict=True):
                    if node_def.input:
                        node.operands = [find(name) for name in node_def.input]
            except OpError as error:
                assert node_def is not None
                raise error.at(self._path, node_def.name, node_def.op) from None
            try:
                for node in tfg.needed_nodes(nodes.values()):
                    verify_node(node)
                    block.add_op(node)
            except OpError as error:
                raise error.at(self._path) from None
        return find

    def _create_node(self, node_def: Message, siblings: Sequence[Message]) -> tfg.NodeOp:
        op_type = node_def.op
        declared = self._signature(op_type)
        attributes = dict(declared.defaults) if declared else {}
        for key in sorted(attrs := node_def.attr):
            attributes[key] = self._attribute(attrs[key])
        attributes[NAME] = attr_value.string(node_def.name)
        if node_def.device:
            attributes[DEVICE] = attr_value.string(node_def.device)
        is_old = self._version.producer < _SCALAR_PLACEHOLDER_VERSION
        if is_old and op_type == "Placeholder" and attributes["shape"] == ShapeAttr(()):
            attributes["shape"] = ShapeAttr(None)
        if declared is None:
            types = [OPAQUE_TENSOR] * _count_used_outputs(node_def.name, siblings)
        else:
            types = [tensor_type(port.dtype) for port in declared.ports(attributes).outputs]
        return tfg.node_class(op_type).create(result_types=[*types, CONTROL], attributes=attributes)

    def _attribute(self, value: Message) -> Attribute:
        if value.HasField("tensor"):
            return attr_value.from_proto(value)
        key = value.SerializeToString()
        if key not in self._interned:
            self._interned[key] = attr_value.from_proto(value)
        return self._interned[key]


def _graph_output(node: tfg.NodeOp, suffix: str) -> int:
    return int(suffix or 0)


def _count_used_outputs(name: str, node_defs: Sequence[Message]) -> int:
    used = (tfg.split_tensor_name(source) for node in node_defs for source in node.input)
    return 1 + max(
        (index or 0 for source, index in used if source.split(":")[0] == name), default=0
    )
