"""Importing the nodes of a graph or of a function into a block."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from xdsl.dialects.builtin import UnitAttr
from xdsl.ir import Attribute, Block, SSAValue

from tfir.dialects import attr_value, collector, tfg
from tfir.dialects.proto.errors import (
    InvalidArgumentError,
    OpError,
    ResourceExhaustedError,
    suggestion,
)
from tfir.dialects.proto.messages import Message
from tfir.dialects.tf_type import CONTROL, OPAQUE_TENSOR, ShapeAttr, TensorAttr, tensor_type
from tfir.dialects.tfg import ops
from tfir.dialects.tfg.edit import append_nodes
from tfir.dialects.tfg.signature import MAX_PORTS, Signature
from tfir.dialects.tfg.verify import verify_node

NODE_PARTS = frozenset(
    (
        *(ops.NAME, ops.DEVICE, ops.FULL_TYPE, ops.DEBUG_INFO),
        *(ops.OUTPUT_NAMES, ops.INDEXED_INPUTS, ops.EMPTY_SHAPE),
    )
)
"""The attributes that stand for something other than an entry of `NodeDef.attr`."""

# Before this GraphDef version, a placeholder's `shape {}` meant an unknown shape, not a scalar.
SCALAR_PLACEHOLDER_VERSION = 22
_FEW_OUTPUTS = 64
_NO_WEIGHTS: Mapping[str, Attribute] = {}

Weights = Mapping[int, Mapping[str, TensorAttr]]
"""Attributes that were decoded apart from the message, by the index of their node."""


class _Form(NamedTuple):
    """What the nodes with one op and equal attributes have in common. It is worked out once."""

    node_class: type[tfg.NodeOp]
    attributes: dict[str, Attribute]
    input_types: list[Attribute] | None
    """Inputs of just these types need no further check."""
    result_types: list[Attribute] | None
    """None if no `OpDef` tells."""


class GraphBody:
    """Fills a block with checked nodes, producers first. An input is `node` or `node:index`."""

    def __init__(
        self,
        block: Block,
        node_defs: Sequence[Message],
        find_signature: Callable[[str], Signature | None],
        producer: int,
    ) -> None:
        self._block = block
        self._node_defs = node_defs
        self._find_signature = find_signature
        self._producer = producer
        self._nodes: dict[str, tfg.NodeOp] = {}
        self._values: dict[str, SSAValue] = {}
        self._forms: dict[tuple[object, ...], _Form] = {}
        self._interned: dict[str | bytes, Attribute] = {}
        self._spare_ports = MAX_PORTS + _FEW_OUTPUTS * len(node_defs)

    def fill(self, weights: Weights) -> None:
        unwired: list[tuple[Message, tfg.NodeOp]] = []
        unchecked: list[tfg.NodeOp] = []
        node_def = None
        with collector.paused():
            try:
                for index, node_def in enumerate(self._node_defs):
                    form, attributes = self._describe(node_def, weights.get(index, _NO_WEIGHTS))
                    operands = self._earlier_values(node_def.input[:])
                    node = self._create(node_def, form, attributes, operands or ())
                    if operands is None:
                        unwired.append((node_def, node))
                    if operands is None or [v.type for v in operands] != form.input_types:
                        unchecked.append(node)
                for node_def, node in unwired:
                    node.operands = [self.find(name) for name in node_def.input]
                    self._note_spelling(node, node_def.input)
            except OpError as error:
                assert node_def is not None
                raise error.at(None, node_def.name, node_def.op) from None
            for node in unchecked:
                if any(value.type is CONTROL for value in node.inputs):
                    cause = "control inputs must come after the data inputs"
                    raise node.locate(InvalidArgumentError(cause))
                self._verify(node)
            nodes = self._nodes.values()
            self._append(tfg.needed_nodes(nodes) if unwired else [*nodes])

    def _append(self, nodes: list[tfg.NodeOp]) -> None:
        append_nodes(self._block, nodes)

    def _verify(self, node: tfg.NodeOp) -> None:
        verify_node(node)

    def _describe(
        self, node_def: Message, weights: Mapping[str, Attribute]
    ) -> tuple[_Form, dict[str, Attribute]]:
        """A node's form, and its attributes. Tensors stay out of forms: few are shared."""
        key: list[object] = [node_def.op]
        tensors: dict[str, Attribute] = {}
        attrs = node_def.attr
        for name in attrs:
            value = attrs[name]
            if value.HasField("tensor"):
                tensors[name] = tensor = weights.get(name) or self._tensor(value)
                key += name, type(tensor)
            else:
                key += name, value.SerializeToString()
        form = self._forms.get(found := tuple(key))
        if form is None:
            if not node_def.op:
                raise InvalidArgumentError("the node has no op")
            for name in NODE_PARTS.intersection(attrs):
                raise InvalidArgumentError(f"the attribute name {name!r} is reserved")
            form = self._forms[found] = self._form(node_def, tensors)
        return form, form.attributes | tensors

    def _form(self, node_def: Message, tensors: Mapping[str, Attribute]) -> _Form:
        declared = self._find_signature(node_def.op)
        attributes = dict(declared.defaults) if declared else {}
        for name in sorted(attrs := node_def.attr):
            attributes[name] = tensors.get(name) or self._attribute(attrs[name])
        is_old = self._producer < SCALAR_PLACEHOLDER_VERSION
        if is_old and node_def.op == "Placeholder" and attributes["shape"] == ShapeAttr(()):
            attributes |= {"shape": ShapeAttr(None), ops.EMPTY_SHAPE: UnitAttr()}
        node_class = tfg.node_class(node_def.op)
        if declared is None:
            return _Form(node_class, attributes, None, None)
        inputs, outputs = (
            [tensor_type(port.dtype) for port in side] for side in declared.ports(attributes)
        )
        self._spend_ports(len(inputs))
        checked = None if declared.takes_references else inputs
        return _Form(node_class, attributes, checked, [*outputs, CONTROL])

    def _tensor(self, value: Message) -> Attribute:
        is_scalar = not value.tensor.tensor_shape.dim
        return self._attribute(value) if is_scalar else attr_value.from_proto(value)

    def _attribute(self, value: Message) -> Attribute:
        key = value.SerializeToString()
        if key not in self._interned:
            self._interned[key] = attr_value.from_proto(value)
        return self._interned[key]

    def _spend_ports(self, count: int) -> None:
        """A few bytes can declare a million outputs, and each one costs memory."""
        self._spare_ports -= count
        if self._spare_ports < 0:
            raise ResourceExhaustedError(f"the nodes declare over {MAX_PORTS} tensors in lists")

    def _create(
        self,
        node_def: Message,
        form: _Form,
        attributes: dict[str, Attribute],
        operands: Sequence[SSAValue],
    ) -> tfg.NodeOp:
        check_name(name := node_def.name)
        if name in self._nodes or f"^{name}" in self._values:
            raise InvalidArgumentError("another node has the same name")
        attributes[ops.NAME] = attr_value.string(name)
        if device := node_def.device:
            if device not in self._interned:
                self._interned[device] = attr_value.string(device)
            attributes[ops.DEVICE] = self._interned[device]
        if node_def.HasField("experimental_type"):
            from tfir.dialects import full_type_attr

            attributes[ops.FULL_TYPE] = full_type_attr.from_proto(node_def.experimental_type)
        if node_def.HasField("experimental_debug_info"):
            attributes[ops.DEBUG_INFO] = _origins(node_def.experimental_debug_info)
        types = form.result_types or self._custom_results(name, attributes)
        if len(types) > _FEW_OUTPUTS:
            self._spend_ports(len(types))
        self._nodes[name] = node = form.node_class.create(
            operands=operands, result_types=types, attributes=attributes
        )
        self._offer(name, node)
        return node

    def _offer(self, name: str, node: tfg.NodeOp) -> None:
        """Let later nodes find this one's commonest output without parsing its name."""
        first, *rest = node.results
        if rest:
            self._values[name] = first

    def _earlier_values(self, names: list[str]) -> list[SSAValue] | None:
        """The inputs, if they are all there already, as they are in a sorted graph."""
        try:
            return [self._values[name] for name in names]
        except KeyError:
            is_plain = all(self._is_earlier(name) for name in names)
            return [self.find(name) for name in names] if is_plain else None

    def _is_earlier(self, name: str) -> bool:
        return _split(name)[0] in self._nodes and not name.endswith(":0")

    def _note_spelling(self, node: tfg.NodeOp, names: Sequence[str]) -> None:
        if indexed := [i for i, name in enumerate(names) if name.endswith(":0")]:
            node.attributes[ops.INDEXED_INPUTS] = attr_value.from_python(indexed)

    def find(self, name: str) -> SSAValue:
        """The value that an input names."""
        if name in self._values:
            return self._values[name]
        source, output = _split(name)
        if source not in self._nodes and source not in self._values:
            hint = suggestion(source, self._nodes)
            raise InvalidArgumentError(f"input {name!r} is not in the graph{hint}")
        if name[0] == "^" and output is None:
            return self._nodes[source].control
        if name[0] == "^" or (value := self._output(source, output)) is None:
            raise InvalidArgumentError(f"input {name!r}: {source!r} has no such output")
        return value

    def _output(self, source: str, output: str | None) -> SSAValue | None:
        results = self._nodes[source].results
        index = 0 if output is None else _index(output)
        return results[index] if index is not None and index < len(results) - 1 else None

    def _references(self) -> list[str]:
        return [name for node_def in self._node_defs for name in node_def.input]

    @cached_property
    def _used_outputs(self) -> dict[str, set[str]]:
        used: dict[str, set[str]] = {}
        for source, output in map(_split, self._references()):
            if output is not None:
                used.setdefault(source, set()).add(output)
        return used

    def _custom_results(self, name: str, attributes: dict[str, Attribute]) -> list[Attribute]:
        """An op without an `OpDef` has as many outputs as its users show, and at least one."""
        last = max((_index(output) or 0 for output in self._used_outputs.get(name, ())), default=0)
        return [*[OPAQUE_TENSOR] * min(last + 1, self._spare_ports + 1), CONTROL]


class FunctionBody(GraphBody):
    """An input is an argument's name, or `node:output_arg:index`."""

    def bind(self, function: tfg.FuncOp, definition: Message) -> None:
        self._returned = list(definition.ret.values())
        self._outputs: dict[str, dict[str, SSAValue]] = {}
        for arg, value, control in zip(
            definition.signature.input_arg,
            function.arguments,
            function.argument_controls,
            strict=True,
        ):
            self._values[arg.name], self._values[f"^{arg.name}"] = value, control

    def _references(self) -> list[str]:
        return super()._references() + self._returned

    def _offer(self, name: str, node: tfg.NodeOp) -> None:
        pass

    def _is_earlier(self, name: str) -> bool:
        return name in self._values or _split(name)[0] in self._nodes

    def _note_spelling(self, node: tfg.NodeOp, names: Sequence[str]) -> None:
        pass

    def _output(self, source: str, output: str | None) -> SSAValue | None:
        if source not in self._nodes:
            return self._values[source] if output == "0" else None
        if source not in self._outputs:
            node = self._nodes[source]
            names = output_names(node, self._find_signature(node.op_type))
            self._outputs[source] = dict(zip(names, node.outputs, strict=False))
        outputs = self._outputs[source]
        if output is not None and ":" not in output and f"{output}:1" not in outputs:
            return outputs.get(output) or outputs.get(f"{output}:0")
        return outputs.get(output or "")

    def _custom_results(self, name: str, attributes: dict[str, Attribute]) -> list[Attribute]:
        used = sorted(self._used_outputs.get(name, ()), key=_output_order)
        if used:
            attributes[ops.OUTPUT_NAMES] = attr_value.from_python(used)
        return [*[OPAQUE_TENSOR] * len(used), CONTROL]


class GenericBody(FunctionBody):
    """Nothing is known of the nodes until the function is instantiated."""

    def bind(self, function: tfg.FuncOp, definition: Message) -> None:
        super().bind(function, definition)
        self._picks: dict[SSAValue, dict[str, tfg.GetResultOp]] = {}

    def _form(self, node_def: Message, tensors: Mapping[str, Attribute]) -> _Form:
        attributes = attr_value.from_proto_map(node_def.attr)
        return _Form(tfg.node_class(node_def.op), attributes, None, [OPAQUE_TENSOR, CONTROL])

    def _earlier_values(self, names: list[str]) -> list[SSAValue] | None:
        return None

    def _verify(self, node: tfg.NodeOp) -> None:
        pass

    def _output(self, source: str, output: str | None) -> SSAValue | None:
        if output is None:
            return None
        if source in self._nodes:
            value: SSAValue = self._nodes[source].results[0]
            arg, has_index, index = output.partition(":")
        else:
            value, arg, has_index, index = self._values[source], "", ":", output
        if has_index and _index(index) is None:
            return None
        picks = self._picks.setdefault(value, {})
        if output not in picks:
            picks[output] = tfg.GetResultOp(value, arg, _index(index))
        return picks[output].results[0]

    def _append(self, nodes: list[tfg.NodeOp]) -> None:
        for name in self._returned:
            self.find(name)
        for argument in self._block.args:
            self._block.add_ops(self._picks.get(argument, {}).values())
        for node in nodes:
            self._block.add_ops([node, *self._picks.get(node.results[0], {}).values()])


def check_name(name: str) -> None:
    """Refuse a name that an input could not refer to. TensorFlow allows still fewer."""
    if not name or name[0] == "^" or ":" in name:
        raise InvalidArgumentError("a name must not be empty, start with '^' or contain ':'")


def output_names(node: tfg.NodeOp, declared: Signature | None) -> Sequence[str]:
    """What a function's body calls each output of a node, as `output_arg:index`."""
    if declared is None:
        return [*map(attr_value.text, attr_value.items_of(node.attributes.get(ops.OUTPUT_NAMES)))]
    names, counts = [], dict[str, int]()
    for port in declared.ports(node.attributes).outputs:
        counts[port.arg] = index = counts.get(port.arg, -1) + 1
        names.append(f"{port.arg}:{index}")
    return names


def _split(name: str) -> tuple[str, str | None]:
    source, colon, output = name.removeprefix("^").partition(":")
    return source, output if colon else None


def _index(text: str) -> int | None:
    return tfg.split_tensor_name(f":{text}")[1] if ":" not in text else None


def _output_order(output: str) -> tuple[str, int]:
    arg, index = tfg.split_tensor_name(output)
    return arg, -1 if index is None else index


def _origins(debug_info: Message) -> Attribute:
    nodes, functions = debug_info.original_node_names[:], debug_info.original_func_names[:]
    nodes += [""] * (len(functions) - len(nodes))
    paired = [f"{node}@{function}" for node, function in zip(nodes, functions, strict=False)]
    return attr_value.from_python(paired + nodes[len(paired) :])
