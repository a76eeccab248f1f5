"""`tfg` to GraphDef. The IR must have been verified, and hold no region forms."""

from collections.abc import Iterator, Mapping
from io import BytesIO

from google.protobuf.message import DecodeError, EncodeError
from xdsl.dialects.builtin import ArrayAttr, ModuleOp, SymbolRefAttr
from xdsl.ir import Attribute, OpResult, SSAValue

from tfir.compiler.graphdef import bodies, signatures
from tfir.compiler.graphdef.importer import EMPTY_LIBRARY
from tfir.dialects import attr_value, locations, tfg
from tfir.dialects.proto import messages, tensors
from tfir.dialects.proto.errors import (
    InvalidArgumentError,
    OpError,
    ResourceExhaustedError,
    UnimplementedError,
)
from tfir.dialects.proto.messages import Message
from tfir.dialects.proto.op_defs import GRAPH_DEF_VERSION
from tfir.dialects.tf_type import CONTROL, ShapeAttr, TensorAttr, Version
from tfir.dialects.tfg import ops, signature
from tfir.dialects.tfg.names import node_names

# What protobuf raises for a value that its field cannot hold.
_REFUSALS = (ValueError, TypeError, DecodeError)
_TOO_MUCH = "a GraphDef cannot be over 2 GiB, or nest this deeply"


def export(module: ModuleOp) -> Message:
    """The GraphDef. Nodes keep their order, and those without a name are given one."""
    try:
        return messages.GraphDef.FromString(serialize(module))
    except DecodeError:
        raise ResourceExhaustedError(_TOO_MUCH) from None


def serialize(module: ModuleOp) -> bytes:
    """The same bytes for the same graph, in every process."""
    for op in module.ops:
        if not isinstance(op, tfg.GraphOp | tfg.FuncOp):
            error = InvalidArgumentError(f"a GraphDef cannot hold a {op.name}")
            raise error.at(locations.where(op))
    return serialize_graph(tfg.find_graph(module), tfg.functions(module))


def serialize_graph(graph: tfg.GraphOp | None, library: Mapping[str, tfg.FuncOp]) -> bytes:
    """Messages merge when they are joined, so protobuf never holds more than one node's weights."""
    stream = BytesIO()
    for part in _parts(graph, library):
        try:
            stream.write(part.SerializeToString(deterministic=True))
        except EncodeError:
            raise ResourceExhaustedError(_TOO_MUCH) from None
        if stream.tell() >= 1 << 31:
            raise ResourceExhaustedError(_TOO_MUCH)
    return stream.getvalue()


def _parts(graph: tfg.GraphOp | None, library: Mapping[str, tfg.FuncOp]) -> Iterator[Message]:
    """A GraphDef for each node, and then one for all the rest."""
    rest = messages.GraphDef()
    exporter = _Exporter(library)
    version = Version(GRAPH_DEF_VERSION) if graph is None else graph.version
    if version != Version():
        rest.versions.CopyFrom(messages.VersionDef(**version._asdict()))
    members: list[tfg.FuncOp | tfg.GraphOp | None] = [*library.values(), graph]
    for body in filter(None, members):
        try:
            if isinstance(body, tfg.FuncOp):
                exporter.add_function(rest.library, body)
            else:
                signatures.merge_rest(rest, body.attributes)
                if EMPTY_LIBRARY in body.attributes:
                    rest.library.SetInParent()
                yield from exporter.nodes(body)
        except OpError as error:
            raise error.at(locations.where(body)) from None
        except _REFUSALS as error:
            raise InvalidArgumentError(str(error)).at(locations.where(body)) from None
    yield rest


class _Exporter:
    def __init__(self, library: Mapping[str, tfg.FuncOp]) -> None:
        self._library = library
        self._signatures: dict[str, signature.Signature] = {}
        self._entries: dict[tuple[str, int], tuple[bytes, Attribute]] = {}

    def nodes(self, graph: tfg.GraphOp) -> Iterator[Message]:
        names = node_names(tfg.nodes(graph))
        for node, name in names.items():
            inputs = [_graph_input(value, names) for value in node._operands]
            indexed = node.attributes.get(ops.INDEXED_INPUTS)
            for position in attr_value.to_python(indexed) if isinstance(indexed, ArrayAttr) else ():
                if position in range(len(node.inputs)) and ":" not in inputs[position]:
                    inputs[position] += ":0"
            part = messages.GraphDef()
            self._add_node(part.node, node, name, inputs)
            yield part

    def add_function(self, library: Message, function: tfg.FuncOp) -> None:
        definition = library.function.add()
        definition.CopyFrom(signatures.export_header(function))
        op_def = definition.signature
        arg_names = [arg.name for arg in op_def.input_arg]
        names = node_names(tfg.nodes(function), arg_names)
        spelled = self._spell_values(function, arg_names, names)

        def spell(value: SSAValue) -> str:
            if value not in spelled:
                assert isinstance(value.owner, tfg.NodeOp)
                cause = "a function can use this output only by its name, which no OpDef gives"
                raise value.owner.locate(UnimplementedError(cause))
            return spelled[value]

        for node, name in names.items():
            self._add_node(definition.node_def, node, name, [*map(spell, node._operands)])
        end = function.terminator
        for arg, value in zip(op_def.output_arg, end.inputs, strict=True):
            definition.ret[arg.name] = spell(value)
        control_names = signatures.complete_names(end.control_attrs, "control", [])
        for name, token in zip(control_names, end.control_inputs, strict=True):
            op_def.control_output.append(name)
            definition.control_ret[name] = spell(token).removeprefix("^")
        if isinstance(gradient := function.attributes.get("gradient"), SymbolRefAttr):
            library.gradient.add(
                function_name=function.sym_name, gradient_func=gradient.root_reference.data
            )

    def _spell_values(
        self, function: tfg.FuncOp, arg_names: list[str], names: Mapping[tfg.NodeOp, str]
    ) -> dict[SSAValue, str]:
        """What the body calls each of its values."""
        spelled: dict[SSAValue, str] = dict(zip(function.arguments, arg_names, strict=True))
        spelled.update(zip(function.argument_controls, (f"^{n}" for n in arg_names), strict=True))
        for node, name in names.items():
            spelled[node.control] = f"^{name}"
            if not function.is_generic:
                try:
                    outputs = bodies.output_names(node, self._signature(node.op_type))
                except OpError as error:
                    raise node.locate(error) from None
                spelled.update(zip(node.outputs, (f"{name}:{o}" for o in outputs), strict=False))
        for pick in function.block.ops:
            if isinstance(pick, tfg.GetResultOp):
                source = pick.operands[0]
                base = names[owner] if (owner := tfg.producer(source)) else spelled.get(source, "")
                index = "" if pick.index is None else str(pick.index)
                spelled[pick.results[0]] = ":".join(filter(None, (base, pick.arg_name, index)))
        return spelled

    def _signature(self, op_type: str) -> signature.Signature | None:
        if (registered := signature.find(op_type)) is not None or op_type not in self._library:
            return registered
        if op_type not in self._signatures:
            op_def = signatures.export_header(self._library[op_type]).signature
            self._signatures[op_type] = signature.Signature(op_def)
        return self._signatures[op_type]

    def _add_node(self, nodes: Message, node: tfg.NodeOp, name: str, inputs: list[str]) -> None:
        try:
            if node.regions:
                raise InvalidArgumentError("run tfg-region-to-functional before exporting")
            bodies.check_name(name)
            node_def = nodes.add(name=name, op=node.op_type, input=inputs)
            entries = []
            for key, value in node.attributes.items():
                if key in bodies.NODE_PARTS:
                    _set_part(node_def, key, value)
                elif isinstance(value, TensorAttr):
                    node_def.attr[key].tensor.CopyFrom(tensors.to_proto(value.data))
                else:
                    entries.append(self._entry(key, value))
            node_def.MergeFromString(b"".join(entries))
            if ops.EMPTY_SHAPE in node.attributes and node.attrs.get("shape") is None:
                node_def.attr["shape"].CopyFrom(attr_value.to_proto(ShapeAttr(())))
        except OpError as error:
            raise node.locate(error) from None
        except _REFUSALS as error:
            raise node.locate(InvalidArgumentError(f"a NodeDef cannot hold it: {error}")) from None

    def _entry(self, key: str, value: Attribute) -> bytes:
        """One entry of `NodeDef.attr`, serialized. Most nodes share theirs with many others."""
        entry = self._entries.get((key, id(value)))
        if entry is None:
            attrs = {key: attr_value.to_proto(value)} if signatures.is_exported(key) else {}
            data = messages.NodeDef(attr=attrs).SerializeToString()
            entry = self._entries[key, id(value)] = data, value
        return entry[0]


def _graph_input(value: SSAValue, names: Mapping[tfg.NodeOp, str]) -> str:
    assert isinstance(value, OpResult) and isinstance(value.op, tfg.NodeOp)
    name = names[value.op]
    if type(value.type) is type(CONTROL):
        return f"^{name}"
    if ops.OUTPUT_NAMES in value.op.attributes:
        cause = "the op came from a function, and without its OpDef its outputs have no numbers"
        raise value.op.locate(UnimplementedError(cause))
    return f"{name}:{value.index}" if value.index else name


def _set_part(node_def: Message, key: str, value: Attribute) -> None:
    if key == ops.DEVICE:
        node_def.device = attr_value.text(value)
    elif key == ops.FULL_TYPE:
        node_def.experimental_type.CopyFrom(signatures.export_full_type(value))
    elif key == ops.DEBUG_INFO and isinstance(value, ArrayAttr):
        debug_info = node_def.experimental_debug_info
        debug_info.SetInParent()
        for origin in value:
            node, has_function, function = attr_value.text(origin).partition("@")
            if node or not has_function:
                debug_info.original_node_names.append(node)
            if has_function:
                debug_info.original_func_names.append(function)
