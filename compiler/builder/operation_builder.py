"""Building one node step by step: inputs, attributes, and then the checks."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Self

from xdsl.ir import Attribute, OpResult

from tfir.compiler.builder.elements import Operation, Tensor, node_of
from tfir.compiler.builder.typed_attrs import AttrSetters
from tfir.dialects import attr_value, tfg
from tfir.dialects.proto import op_defs
from tfir.dialects.proto.errors import InvalidArgumentError, OpError, suggestion
from tfir.dialects.tfg import signature
from tfir.dialects.tfg.edit import implied_attrs
from tfir.dialects.tfg.ops import DEVICE
from tfir.dialects.tfg.verify import verify_node

if TYPE_CHECKING:
    from tfir.compiler.graph import Graph

_NODE_NAME = re.compile(r"[\w.][\w./>-]*", re.ASCII)


def signature_of(op_type: str) -> signature.Signature:
    declared = signature.find(op_type)
    if declared is None:
        hint = suggestion(op_type, op_defs.names())
        raise InvalidArgumentError(f"{op_type!r} is not a registered op{hint}")
    return declared


class OperationBuilder(AttrSetters):
    """A node in the making. The graph is unchanged until `finish` succeeds."""

    def __init__(self, graph: Graph, op_type: str, name: str) -> None:
        self._graph = graph
        self._op_type = op_type
        self._name = name
        self._inputs: list[OpResult | list[OpResult]] = []
        self._controls: list[OpResult] = []
        self._attributes: dict[str, Attribute] = {}
        self._set_twice: list[tuple[str, Attribute]] = []

    def add_input(self, tensor: Tensor | Operation | str) -> Self:
        """Add the op's next input. An operation stands for its first output."""
        self._inputs.append(self._value(tensor))
        return self

    def add_input_list(self, tensors: Iterable[Tensor | Operation | str]) -> Self:
        """Add the op's next input, where that is a list."""
        self._inputs.append([*map(self._value, tensors)])
        return self

    def add_control_input(self, operation: Operation | Tensor | str) -> Self:
        found = self._graph.find(operation)
        self._controls.append((found if isinstance(found, tfg.NodeOp) else node_of(found)).control)
        return self

    def set_device(self, device: str) -> Self:
        """Record a device. It is saved with the graph, and has no effect on a run."""
        self._attributes[DEVICE] = attr_value.string(device)
        return self

    def finish(self) -> Operation:
        """Infer the attributes that follow from the inputs, fill in defaults, check and add."""
        try:
            if not _NODE_NAME.fullmatch(self._name):
                raise InvalidArgumentError("a name holds only letters, digits and _ . / > -")
            if self._name in self._graph:
                raise InvalidArgumentError("another node has the same name")
            node = self._create()
        except OpError as error:
            raise self._locate(error) from None
        try:
            verify_node(node)
        except OpError:
            tfg.erase_nodes([node])
            raise
        return self._graph.add_node(node)

    def _create(self) -> tfg.NodeOp:
        args = signature_of(self._op_type).op_def.input_arg
        if len(self._inputs) != len(args):
            wanted = f"the inputs ({', '.join(arg.name for arg in args)})" if args else "no input"
            raise InvalidArgumentError(f"expected {wanted}, got {len(self._inputs)}")
        for arg, given in zip(args, self._inputs, strict=True):
            if isinstance(given, list) != signature.is_list(arg):
                wanted = "a list of tensors" if signature.is_list(arg) else "one tensor"
                raise InvalidArgumentError(f"input {arg.name!r} must be {wanted}")
        groups = [given if isinstance(given, list) else [given] for given in self._inputs]
        implied = [(name, attr_value.from_python(v)) for name, v in implied_attrs(args, groups)]
        attributes = dict(self._attributes)
        for name, attribute in (*self._set_twice, *implied):
            first = attributes.setdefault(name, attribute)
            if first is not attribute and attr_value.key(first) != attr_value.key(attribute):
                both = " and ".join(map(attr_value.summarize, (first, attribute)))
                raise InvalidArgumentError(f"attribute {name!r} cannot be both {both}")
        inputs = [value for group in groups for value in group]
        return tfg.create_node(self._op_type, self._name, inputs, attributes, self._controls)

    def _value(self, tensor: Tensor | Operation | str) -> OpResult:
        found = self._graph.find(tensor)
        if not isinstance(found, tfg.NodeOp):
            return found
        if not found.outputs:
            raise self._locate(InvalidArgumentError(f"input {found.node_name!r} has no output"))
        return found.outputs[0]

    def _set(self, name: str, convert: Callable[[], Attribute]) -> Self:
        try:
            if name.startswith("_mlir_"):
                raise InvalidArgumentError("the name is reserved")
            attribute = convert()
        except OpError as error:
            raise self._locate(type(error)(f"attribute {name!r}: {error}")) from None
        if self._attributes.setdefault(name, attribute) is not attribute:
            self._set_twice.append((name, attribute))
        return self

    def _locate(self, error: OpError) -> OpError:
        return error.at(None, self._name, self._op_type)
