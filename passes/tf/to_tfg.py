"""The `tf` and `tf_executor` forms to `tfg`.

The entry function becomes the graph, with a placeholder for each argument and a named node for each
result. Those forms drop the attributes that follow from types, and keep names only as locations.
"""

from collections.abc import Iterable, Mapping, Sequence

from xdsl.dialects import func
from xdsl.dialects.builtin import (
    ArrayAttr,
    IntegerAttr,
    ModuleOp,
    SymbolRefAttr,
)
from xdsl.ir import Attribute, Block, Operation, SSAValue

from tfir.dialects import attr_value, locations, tf_executor, tf_type, tfg
from tfir.dialects.proto.errors import InvalidArgumentError, OpError, UnimplementedError
from tfir.dialects.proto.op_defs import GRAPH_DEF_VERSION
from tfir.dialects.tf_executor import ImportedOp
from tfir.dialects.tf_type import CONTROL, Version
from tfir.dialects.tfg import ops, signature
from tfir.dialects.tfg.names import NamePool, stem_for
from tfir.passes.rewriting.colocations import forget_lost_colocations
from tfir.passes.tf.attributes import SEGMENT_SIZES, restored_attrs

_VERSIONS, _ENTRY = "tf.versions", "tf.entry_function"
_NOT_ATTRS = ("device", "is_stateless", "shape_invariant", ops.DEBUG_INFO, *SEGMENT_SIZES)
_CALLS = ("If", "While", "Case", "PartitionedCall", "StatefulPartitionedCall", "LegacyCall")
_FORWARDERS = ("Switch", "Merge", "Enter", "Exit", "NextIteration", "Identity")


def is_tf_form(module: ModuleOp) -> bool:
    functions = [op for op in module.ops if isinstance(op, func.FuncOp)]
    return bool(functions) and (
        _VERSIONS in module.attributes
        or any(isinstance(op, ImportedOp) for function in functions for op in function.walk())
    )


def lower_to_tfg(module: ModuleOp) -> ModuleOp:
    """A new module, not yet verified."""
    functions = []
    for op in module.ops:
        if not isinstance(op, func.FuncOp) or len(op.body.blocks) != 1:
            cause = "only functions of one block can be read from the tf dialect"
            raise UnimplementedError(cause).at(locations.where(op))
        functions.append(op)
    entry = next((f for f in functions if _ENTRY in f.attributes or _name(f) == "main"), None)
    entry = entry or next((f for f in functions if not _is_private(f)), None)
    result = ModuleOp([])
    result.location = module.location
    for function in functions:
        try:
            if function is entry:
                _add_graph(result, function, _version(module))
            else:
                result.body.block.add_op(_function(function))
        except OpError as error:
            raise error.at(locations.where(function)) from None
    return result


def _name(function: func.FuncOp) -> str:
    return function.sym_name.data


def _is_private(function: func.FuncOp) -> bool:
    return attr_value.text(function.sym_visibility) == "private"


def _version(module: ModuleOp) -> Version:
    given = attr_value.entries_of(module.attributes.get(_VERSIONS))
    numbers = {key: a.value.data for key, a in given.items() if isinstance(a, IntegerAttr)}
    bad = attr_value.items_of(given.get("bad_consumers"))
    return Version(
        numbers.get("producer", GRAPH_DEF_VERSION),
        numbers.get("min_consumer", 0),
        tuple(a.value.data for a in bad if isinstance(a, IntegerAttr)),
    )


def _add_graph(module: ModuleOp, function: func.FuncOp, version: Version) -> None:
    def listed(key: str, stem: str, count: int) -> list[str]:
        names = attr_value.text(
            attr_value.entries_of(function.attributes.get(_ENTRY)).get(key)
        ).split(",")
        names = [name.removesuffix(":0").replace(":", "_") for name in names if name]
        return names if len(names) == count else [f"{stem}{i}" for i in range(count)]

    graph = tfg.GraphOp(version)
    graph.location = function.location
    module.body.block.add_op(graph)
    body, source = _Body(graph.block, NamePool()), function.body.block
    feeds, fetches = [], []
    for name, argument in zip(listed("inputs", "arg", len(source.args)), source.args, strict=True):
        node = body.add("Placeholder", [], [], [argument], {}, name, function)
        body.values[argument] = node.results[0]
        feeds.append(node.node_name)
    returned, effects = body.convert(source, [])
    for name, value in zip(listed("outputs", "result", len(returned)), returned, strict=True):
        end = tfg.producer(value)
        waits = [token for token in effects if end is None or token is not end.control]
        if end is None or end.node_name != name or end.results[0] is not value or waits:
            end = body.add("Identity", [value], effects, [value], {}, name, function)
        fetches.append(end.node_name)
    forget_lost_colocations(tfg.nodes(graph))  # without locations, the names are lost
    tfg.Interface(feeds, fetches).attach(module)


def _function(function: func.FuncOp) -> tfg.FuncOp:
    source, names = function.body.block, NamePool()
    result = tfg.FuncOp(
        _name(function),
        {names.fresh(f"arg{arg.index}"): arg.type for arg in source.args},
        {names.fresh(f"result{i}"): t for i, t in enumerate(function.function_type.outputs)},
    )
    result.location = function.location
    for key, value in function.attributes.items():
        if key == "tf.signature.is_stateful":
            result.attributes["is_stateful"] = value
        elif key == "tf.gradient":
            result.attributes["gradient"] = value
        elif key.startswith("tf.") and key not in (_ENTRY, "tf._input_shapes"):
            result.attributes[key] = value
    body = _Body(result.block, names)
    body.values.update(zip(source.args, result.arguments, strict=True))
    returned, effects = body.convert(source, [])
    forget_lost_colocations(tfg.nodes(result))
    controls = {f"control{index}": token for index, token in enumerate(effects)}
    result.block.add_op(tfg.ReturnOp(returned, controls))
    return result


class _Body:
    """The nodes of one function."""

    def __init__(self, block: Block, names: NamePool) -> None:
        self._block = block
        self._names = names
        self.values: dict[SSAValue, SSAValue] = {}

    def convert(
        self, source: Block, waits: Sequence[SSAValue]
    ) -> tuple[list[SSAValue], list[SSAValue]]:
        """The data that a block hands out, and the tokens of its effects.

        Outside a `tf_executor.graph`, effects happen in the order of the text.
        """
        effects: list[SSAValue] = []
        for op in source.ops:
            try:
                data, controls = self._operands(op)
                if op.name in ("func.return", "tf_executor.fetch", "tf_executor.yield"):
                    return data, [*effects, *controls]
                is_ordered = _has_effect(op)
                after = [*controls, *waits, *(effects if is_ordered else ())]
                done = self._convert_op(op, data, after)
            except OpError as error:
                raise error.at(locations.where(op), None, op.name) from None
            if is_ordered:
                effects = done
        return [], effects

    def _operands(self, op: Operation) -> tuple[list[SSAValue], list[SSAValue]]:
        if not all(value in self.values for value in op.operands):
            raise InvalidArgumentError("a value is used before it is defined")
        values = [self.values[value] for value in op.operands]
        is_token = [old.type == tf_executor.CONTROL for old in op.operands]
        pairs = list(zip(values, is_token, strict=True))
        return [v for v, token in pairs if not token], [v for v, token in pairs if token]

    def _convert_op(
        self, op: Operation, data: list[SSAValue], controls: list[SSAValue]
    ) -> list[SSAValue]:
        """Returns the tokens that tell when the op is done."""
        if op.name in ("tf_executor.graph", "tf_executor.island"):
            if [len(region.blocks) for region in op.regions] != [1]:
                raise InvalidArgumentError("expected one region of one block")
            return self._container(op, controls)
        if op.name == "tf_executor.NextIteration.Sink":
            if len(data) != 2 or (node := tfg.producer(data[0])) is None:
                raise InvalidArgumentError("expected the token of a Source and one value")
            node.operands = [data[1], *controls]
            return []
        if op.regions or not isinstance(op, ImportedOp | func.CallOp):
            raise UnimplementedError("the op cannot be read into tfg")
        op_type, attributes = _as_node(op)
        outputs = [r for r in op.results if r.type not in (tf_executor.CONTROL, tf_executor.TOKEN)]
        if op_type in _FORWARDERS and any(map(_is_reference, outputs)):
            op_type = f"Ref{op_type}"
        node = self.add(op_type, data, controls, outputs, attributes, _source_name(op), op)
        self.values.update(dict.fromkeys(op.results, node.control))
        self.values.update(zip(outputs, node.outputs, strict=True))
        return [node.control]

    def _container(self, op: Operation, controls: list[SSAValue]) -> list[SSAValue]:
        before = self._block.last_op
        outputs, done = self.convert(op.regions[0].block, controls)
        if op.name == "tf_executor.island":
            inner: list[SSAValue] = []
            last = self._block.last_op
            while isinstance(last, tfg.NodeOp) and last is not before:
                inner.append(last.control)
                last = last.prev_op
            if len(inner) != 1:
                inner = [self.add("NoOp", [], [*inner[::-1], *controls], [], {}, "", op).control]
            outputs, done = [*outputs, *inner], inner
        if len(outputs) != len(op.results):
            raise InvalidArgumentError(f"expected {len(op.results)} results, got {len(outputs)}")
        self.values.update(zip(op.results, outputs, strict=True))
        return done

    def add(
        self,
        op_type: str,
        inputs: Sequence[SSAValue],
        controls: Iterable[SSAValue],
        outputs: Sequence[SSAValue],
        given: Mapping[str, Attribute],
        name: str,
        source: Operation,
    ) -> tfg.NodeOp:
        """Append a node whose results have the types of `outputs`."""
        attributes = {key: value for key, value in given.items() if key not in _NOT_ATTRS}
        if declared := signature.find(op_type):
            restored = restored_attrs(declared.op_def, inputs, outputs, given)
            attributes = {k: attr_value.from_python(v) for k, v in restored.items()} | attributes
        if attr_value.text(given.get("device")):
            attributes[ops.DEVICE] = given["device"]
        node = tfg.node_class(op_type).create(
            operands=[*inputs, *dict.fromkeys(controls)],
            result_types=[*(value.type for value in outputs), CONTROL],
            attributes=attributes,
            location=source.location,
        )
        node.node_name = self._names.fresh(name or stem_for(op_type))
        self._block.add_op(node)
        return node


def _has_effect(op: Operation) -> bool:
    if op.name == "tf_executor.graph" or isinstance(op, func.CallOp):
        return True
    if not isinstance(op, ImportedOp) or not op.name.startswith("tf."):
        return False
    declared = signature.find(op.mnemonic)
    if declared is None or op.mnemonic in _CALLS:
        return not op.get_attr_or_prop("is_stateless") and op.mnemonic != "PartitionedCall"
    return declared.is_stateful or declared.takes_references


def _is_reference(value: SSAValue) -> bool:
    dtype = tf_type.dtype_of(value.type)
    return dtype is not None and tf_type.to_number(value.type) != dtype.value


def _source_name(op: Operation) -> str:
    """A location names the op's type, as `Add:`, and then the node, as `node@function`."""
    names = map(attr_value.text, attr_value.items_of(op.attributes.get(ops.DEBUG_INFO)))
    return next((name.partition("@")[0] for name in names if ":" not in name), "")


def _as_node(op: ImportedOp | func.CallOp) -> tuple[str, dict[str, Attribute]]:
    if isinstance(op, func.CallOp):
        return "StatefulPartitionedCall", {"f": _as_attr_value(op.callee)}
    op_type = op.mnemonic.removesuffix(".Source")
    attributes = {k: _as_attr_value(v) for k, v in (op.attributes | op.properties).items()}
    for key in [key for key in attributes if "." in key]:  # `f.T` is `T` of the function `f`
        owner, _, inner = key.partition(".")
        if isinstance(callee := attributes.get(owner), tf_type.FuncAttr):
            attrs = {**callee.attrs.data, inner: attributes.pop(key)}
            attributes[owner] = attr_value.function(callee.symbol.data, attrs)
    if op_type == "LegacyCall" and isinstance(callee := attributes.get("f"), tf_type.FuncAttr):
        del attributes["f"]
        return callee.symbol.data, attributes | dict(callee.attrs.data)
    is_stateless = op_type in _CALLS and attributes.get("is_stateless")
    return f"Stateless{op_type}" if is_stateless else op_type, attributes


def _as_attr_value(attribute: Attribute) -> Attribute:
    if isinstance(attribute, SymbolRefAttr):
        return attr_value.function(attribute.root_reference.data)
    if isinstance(attribute, ArrayAttr):
        return ArrayAttr(map(_as_attr_value, attribute.data))
    return attribute
