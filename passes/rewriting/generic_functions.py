"""An ordinary function from a generic one, for the attributes of one call."""

from collections.abc import Mapping, Sequence
from itertools import starmap

from xdsl.dialects.builtin import ArrayAttr, DictionaryAttr, SymbolRefAttr
from xdsl.ir import Attribute, SSAValue

from tfir.dialects import attr_value, locations, tf_type, tfg
from tfir.dialects.proto import messages
from tfir.dialects.proto.attr_placeholders import has_placeholder, substitute_placeholders
from tfir.dialects.proto.errors import (
    InvalidArgumentError,
    NotFoundError,
    OpError,
    ResourceExhaustedError,
)
from tfir.dialects.proto.messages import Message
from tfir.dialects.tf_type import CONTROL, FuncAttr, PlaceholderAttr, tensor_type
from tfir.dialects.tfg import signature
from tfir.dialects.tfg.names import NamePool
from tfir.dialects.tfg.ops import ARG_NAME, FUNC_ATTR_ORDER, FUNC_ATTRS
from tfir.dialects.tfg.order import sort_block
from tfir.dialects.tfg.signature import Port, Signature
from tfir.dialects.tfg.verify import verify_node

_MAX_FUNC_BYTES = 1 << 20

_NOT_INHERITED = ("generic", "gradient", FUNC_ATTRS, FUNC_ATTR_ORDER)
_TYPE_FIELDS = ("type_attr", "number_attr", "type_list_attr")


def instantiate(
    function: tfg.FuncOp,
    callee: FuncAttr,
    library: Mapping[str, tfg.FuncOp],
    name: str | None = None,
) -> tfg.FuncOp:
    """A detached, verified copy of a generic function. Each list becomes its separate tensors."""
    try:
        return _Instantiation(function, callee, library).build(name or function.sym_name)
    except OpError as error:
        error.message += f" (in function {function.sym_name!r})"
        raise error.at(locations.where(function) if error.op_type else None) from None


class _Instantiation:
    def __init__(
        self, function: tfg.FuncOp, callee: FuncAttr, library: Mapping[str, tfg.FuncOp]
    ) -> None:
        self._function = function
        self._library = library
        self._bound = bindings(function, callee)
        self._mapping = {name: attr_value.to_proto(value) for name, value in self._bound.items()}
        # Each value of the generic body stands for a list, whose items belong to named arguments.
        self._values: dict[SSAValue, list[tuple[str, SSAValue]]] = {}

    def build(self, name: str) -> tfg.FuncOp:
        generic = self._function
        op_def = _op_def_of(generic)
        ports = Signature(op_def).ports(self._bound)
        pool = NamePool(node.node_name for node in tfg.nodes(generic))
        arguments = _expand(op_def.input_arg, generic.argument_attrs, ports.inputs, pool)
        results = _expand(op_def.output_arg, generic.result_attrs, ports.outputs, NamePool(()))
        instance = self._header(name, arguments, results)
        for old in generic.block.args:
            self._values[old] = []
        position = {arg.name: 2 * index for index, arg in enumerate(op_def.input_arg)}
        for index, new in enumerate(instance.block.args):
            old = generic.block.args[position[ports.inputs[index // 2].arg] + index % 2]
            self._values[old].append(("", new))
        copies = {node: self._copy(node) for node in tfg.nodes(generic)}
        for node, copy in copies.items():
            copy.operands = self._lookup(node.operands)
            instance.block.add_op(copy)
        end = generic.terminator
        returned = self._lookup(end.inputs)
        if (found := [tf_type.dtype_of(v.type) for v in returned]) != [
            p.dtype for p in ports.outputs
        ]:
            wanted, got = (
                ", ".join(map(str, ds)) for ds in ((p.dtype for p in ports.outputs), found)
            )
            raise InvalidArgumentError(f"the results must be ({wanted}), got ({got})")
        operands = [*returned, *self._lookup(end.control_inputs)]
        instance.block.add_op(
            tfg.ReturnOp.create(operands=operands, attributes=dict(end.attributes))
        )
        sort_block(instance.block)
        for copy in copies.values():
            verify_node(copy)
        return instance

    def _header(self, name: str, arguments: "_Args", results: "_Args") -> tfg.FuncOp:
        types = ({n: tensor_type(p.dtype) for n, p, _ in side} for side in (arguments, results))
        instance = tfg.FuncOp(name, *types)
        instance.location = self._function.location
        inherited = self._function.attributes.items()
        instance.attributes = {
            **{key: self._substituted(v) for key, v in inherited if key not in _NOT_INHERITED},
            **instance.attributes,
            "arg_attrs": ArrayAttr(DictionaryAttr(d) for *_, a in arguments for d in (a, {})),
            "res_attrs": ArrayAttr(DictionaryAttr(attrs) for *_, attrs in results),
        }
        return instance

    def _copy(self, node: tfg.NodeOp) -> tfg.NodeOp:
        """The node without its operands."""
        try:
            declared = signature.find(node.op_type)
            if declared is None and node.op_type in self._library:
                declared = Signature(_op_def_of(self._library[node.op_type]))
            if declared is None:
                raise NotFoundError("the op is not registered, so its outputs are unknown")
            given = {name: self._substituted(value) for name, value in node.attributes.items()}
            outputs = declared.ports(attributes := declared.defaults | given).outputs
        except OpError as error:
            raise node.locate(error) from None
        copy = tfg.node_class(node.op_type).create(
            result_types=[*(tensor_type(port.dtype) for port in outputs), CONTROL],
            attributes=attributes,
            location=node.location,
        )
        for opaque in node.outputs:
            self._values[opaque] = [(p.arg, v) for p, v in zip(outputs, copy.outputs, strict=True)]
        self._values[node.control] = [("", copy.control)]
        return copy

    def _substituted(self, attribute: Attribute) -> Attribute:
        if not isinstance(attribute, PlaceholderAttr) and not may_hold_func(attribute):
            return attribute
        if not has_placeholder(value := attr_value.to_proto(attribute)):
            return attribute
        result = substitute_placeholders(value, self._mapping)
        if not value.HasField("placeholder") and result.ByteSize() > _MAX_FUNC_BYTES:
            raise ResourceExhaustedError(f"a func attribute grows past {_MAX_FUNC_BYTES} bytes")
        return attr_value.from_proto(result)

    def _lookup(self, values: Sequence[SSAValue]) -> list[SSAValue]:
        found = []
        for value in values:
            pick = value.owner
            if not isinstance(pick, tfg.GetResultOp):
                found += [item for _, item in self._values[value]]
                continue
            listed = self._values.get(pick.operands[0], ())
            items = [item for arg, item in listed if arg == pick.arg_name]
            if pick.index is not None and not 0 <= pick.index < len(items):
                error = InvalidArgumentError(f"there is no output '{pick.arg_name}:{pick.index}'")
                source = tfg.producer(pick.operands[0])
                raise source.locate(error) if source else error
            found += items if pick.index is None else [items[pick.index]]
        return found


_Args = list[tuple[str, Port, dict[str, Attribute]]]


def _expand(
    args: Sequence[Message],
    all_attrs: Sequence[Mapping[str, Attribute]],
    ports: Sequence[Port],
    pool: NamePool,
) -> _Args:
    """The name, port and attributes of each tensor that a side of a signature stands for."""
    typing = ("tfg.type", *(f"tfg.{field}" for field in _TYPE_FIELDS))
    expanded = []
    for arg, attrs in zip(args, all_attrs, strict=True):
        kept = {key: value for key, value in attrs.items() if key not in typing}
        for index, port in enumerate(port for port in ports if port.arg == arg.name):
            name = pool.fresh(f"{arg.name}_{index}" if signature.is_list(arg) else arg.name)
            expanded.append((name, port, kept | {ARG_NAME: attr_value.string(name)}))
    return expanded


def may_hold_func(attribute: Attribute) -> bool:
    items = attribute.data[:1] if isinstance(attribute, ArrayAttr) else [attribute]
    return any(isinstance(item, FuncAttr | SymbolRefAttr) for item in items)


def _declared(function: tfg.FuncOp) -> dict[str, Mapping[str, Attribute]]:
    entries = attr_value.entries_of(function.attributes.get(FUNC_ATTRS)).items()
    return {name: each.data for name, each in entries if isinstance(each, DictionaryAttr)}


def bindings(function: tfg.FuncOp, callee: FuncAttr) -> dict[str, Attribute]:
    declared = _declared(function).items()
    defaults = {name: a["default_value"] for name, a in declared if "default_value" in a}
    return defaults | dict(callee.attrs.data)


def _op_def_of(function: tfg.FuncOp) -> Message:
    """As much of a function's `OpDef` as checks its attributes and lays out its tensors."""
    op_def = messages.OpDef(attr=starmap(signature.attr_def, _declared(function).items()))
    known = {attr.name for attr in op_def.attr} | {""}
    for args, types, all_attrs in (
        (op_def.input_arg, [value.type for value in function.arguments], function.argument_attrs),
        (op_def.output_arg, function.declared_results, function.result_attrs),
    ):
        for index, (type, attrs) in enumerate(zip(types, all_attrs, strict=True)):
            typing = {field: attr_value.text(attrs.get(f"tfg.{field}")) for field in _TYPE_FIELDS}
            name = attr_value.text(attrs.get(ARG_NAME)) or f"arg{index}"
            if missing := set(typing.values()) - known:
                raise InvalidArgumentError(
                    f"{name!r} needs the undeclared attribute {min(missing)!r}"
                )
            args.add(name=name, type=tf_type.to_number(attrs.get("tfg.type", type)) or 0, **typing)
    return op_def
