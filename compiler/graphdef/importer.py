"""GraphDef to `tfg`. Nothing is lost, so that `exporter` gives an equal GraphDef back."""

from collections.abc import Iterator, Mapping

from google.protobuf.message import DecodeError
from xdsl.dialects.builtin import ModuleOp, UnitAttr

from tfir.compiler.graphdef import bodies, signatures
from tfir.dialects import attr_value, locations, tfg
from tfir.dialects.proto import messages
from tfir.dialects.proto.attr_placeholders import has_placeholder
from tfir.dialects.proto.errors import (
    InvalidArgumentError,
    OpError,
    ResourceExhaustedError,
    UnimplementedError,
)
from tfir.dialects.proto.messages import Message
from tfir.dialects.proto.op_defs import GRAPH_DEF_VERSION
from tfir.dialects.tf_type import Version
from tfir.dialects.tfg import signature
from tfir.dialects.tfg.structure import verify_structure

EMPTY_LIBRARY = "tfir.empty_library"
"""Marks a graph whose GraphDef has `library {}`, which protobuf tells from no library."""


class Importer(Mapping[str, tfg.FuncOp]):
    """Imports one GraphDef. As a mapping it is the function library, imported on demand."""

    def __init__(
        self, graph_def: Message, path: str | None = None, weights: bodies.Weights | None = None
    ) -> None:
        self._path = path
        versions = graph_def.versions
        self._version = Version(
            versions.producer, versions.min_consumer, tuple(versions.bad_consumers)
        )
        self._definitions: dict[str, bytes] = {}
        self._gradients: dict[str, str] = {}
        self._functions: dict[str, tfg.FuncOp] = {}
        self._signatures: dict[str, signature.Signature] = {}
        self.graph = tfg.GraphOp(self._version)
        self._place(self.graph)
        try:
            _check_version(self._version)
            self._read_library(graph_def)
            body = bodies.GraphBody(
                self.graph.block, graph_def.node, self._signature, versions.producer
            )
            body.fill(weights or {})
        except OpError as error:
            raise error.at(path) from None

    def module(self) -> ModuleOp:
        """The graph and every function. They then belong to the module."""
        module = ModuleOp([self.graph, *self.values()])
        self._place(module)
        return module

    def __getitem__(self, name: str) -> tfg.FuncOp:
        if name not in self._functions:
            try:
                self._functions[name] = self._import_function(self._definition(name))
            except OpError as error:
                error.message += f" (in function {name!r})"
                raise error.at(self._path) from None
        return self._functions[name]

    def __contains__(self, name: object) -> bool:
        return name in self._definitions

    def __iter__(self) -> Iterator[str]:
        return iter(self._definitions)

    def __len__(self) -> int:
        return len(self._definitions)

    def _read_library(self, graph_def: Message) -> None:
        """Index the functions, and keep on the graph whatever else has no place in `tfg`."""
        library = graph_def.library
        for function in library.function:
            # Serialized, since a live part of a message keeps all of it, weights too, in memory.
            name, data = function.signature.name, function.SerializeToString(deterministic=True)
            if self._definitions.setdefault(name, data) != data:
                raise InvalidArgumentError(f"two different functions are called {name!r}")
        rest = messages.GraphDef(version=graph_def.version)
        for pair in library.gradient:
            if pair.function_name in self and pair.function_name not in self._gradients:
                self._gradients[pair.function_name] = pair.gradient_func
            else:
                rest.library.gradient.append(pair)
        if library.registered_gradients:
            rest.library.registered_gradients.extend(library.registered_gradients)
        if graph_def.HasField("debug_info"):
            rest.debug_info.CopyFrom(graph_def.debug_info)
        if graph_def.HasField("versions") and self._version == Version():
            rest.versions.SetInParent()
        if data := rest.SerializeToString(deterministic=True):
            self.graph.attributes[signatures.REST] = attr_value.string(data)
        if graph_def.HasField("library") and not library.ListFields():
            self.graph.attributes[EMPTY_LIBRARY] = UnitAttr()

    def _definition(self, name: str) -> Message:
        try:
            return messages.FunctionDef.FromString(self._definitions[name])
        except DecodeError:
            raise ResourceExhaustedError("the attributes are nested too deeply") from None

    def _place(self, op: tfg.GraphOp | tfg.FuncOp | ModuleOp) -> None:
        if self._path is not None:
            op.location = locations.in_file(self._path)

    def _signature(self, op_type: str) -> signature.Signature | None:
        """That of a registered op, or else of a function that is called by its name."""
        if (registered := signature.find(op_type)) is not None or op_type not in self:
            return registered
        if op_type not in self._signatures:
            op_def = self._definition(op_type).signature
            self._signatures[op_type] = signature.Signature(op_def)
        return self._signatures[op_type]

    def _import_function(self, definition: Message) -> tfg.FuncOp:
        op_def = definition.signature
        is_generic = _is_generic(definition)
        function = signatures.import_header(
            definition, is_generic, self._gradients.get(op_def.name)
        )
        self._place(function)
        body = (bodies.GenericBody if is_generic else bodies.FunctionBody)(
            function.block, definition.node_def, self._signature, self._version.producer
        )
        body.bind(function, definition)
        body.fill({})
        returned, run = dict(definition.ret), dict(definition.control_ret)
        names = [arg.name for arg in op_def.output_arg]
        for name in (set(names) - returned.keys()) | (set(op_def.control_output) - run.keys()):
            raise InvalidArgumentError(f"nothing is returned as {name!r}")
        values = [body.find(returned[name]) for name in names]
        controls = {n: body.find(f"^{run[n]}") for n in [*op_def.control_output, *sorted(run)]}
        function.block.add_op(end := tfg.ReturnOp(values, controls))
        verify_structure(end)
        return function


def _check_version(version: Version) -> None:
    if version.min_consumer > GRAPH_DEF_VERSION or GRAPH_DEF_VERSION in version.bad_consumers:
        raise UnimplementedError(
            f"the graph does not allow readers of GraphDef version {GRAPH_DEF_VERSION}; "
            "upgrade tfir"
        )


def _is_generic(definition: Message) -> bool:
    args = [*definition.signature.input_arg, *definition.signature.output_arg]
    return any(arg.type_attr or arg.number_attr or arg.type_list_attr for arg in args) or any(
        has_placeholder(value) for node in definition.node_def for value in node.attr.values()
    )
