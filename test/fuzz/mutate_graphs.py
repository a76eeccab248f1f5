"""Damage to any protobuf message, and changes that keep a graph well formed but make it wrong."""

from collections import defaultdict
from contextlib import suppress
from functools import cache

import mutate_data as data

from tfir.dialects.proto import messages, op_defs, shapes, tensors
from tfir.dialects.proto.dtypes import DType
from tfir.errors import OpError
from tfir.runtime.kernels import registry

NUMBERS = [dtype for dtype in DType if not dtype.is_object]
COMMON = [DType[name] for name in ("float32", "float64", "int32", "int64", "bool", "uint8")]
_HINTS = ("_class", "_output_shapes", "_input_shapes", "_handle_dtypes", "_handle_shapes")
_HINTS += ("_noinline", "_lower_using_switch_merge", "_read_only_resource_inputs")
_HINTS += ("_mlir_name", "_mlir_device", "_mlir_fulltype", "_mlir_debug_info", "_mlir_outputs")
_HINTS += ("_mlir_indexed_inputs", "_mlir_empty_shape", "_tfrt_cost", "_tfir_original")
_ITEMS = {"i": 3, "f": 0.5, "b": True, "s": b"loc:@", "type": 1, "func": {"name": "f"}}
_ITEMS |= {"shape": {"dim": [{"size": 7}]}, "tensor": {"dtype": 1}}
_VALUES = [{}, {"placeholder": "T"}, {"list": {}}, *({field: x} for field, x in _ITEMS.items())]
_VALUES += [{"list": {field: [x] * count}} for field, x in _ITEMS.items() for count in (1, 3)]


def message(random, root):
    """Set, clear or resize one field, anywhere in a message."""
    holder = random.choice([*_parts(root)])
    used = [field for field, _ in holder.ListFields()]
    field = random.choice(used if used and random.random() < 0.8 else holder.DESCRIPTOR.fields)
    old = getattr(holder, field.name)
    if random.random() < 0.1:
        holder.ClearField(field.name)
    elif hasattr(old, "keys"):
        for key in random.sample(sorted(old), min(len(old), 1)):
            del old[key]
    elif hasattr(old, "SetInParent"):
        old.SetInParent()
    elif field.message_type:
        _assign(old, data.resized(random, [type(x).FromString(_wire(x)) for x in old], old.add()))
    elif hasattr(old, "extend"):
        items, at = list(old), random.randrange(len(old) or 1)
        fresh = _scalar(random, field, items[at] if items else None)
        changed = [*items[:at], fresh, *items[at + 1 :]]
        _assign(old, changed if random.random() < 0.7 else data.resized(random, items, fresh))
    else:
        setattr(holder, field.name, _scalar(random, field, old))


def _wire(proto):
    return proto.SerializeToString(deterministic=True)


def _assign(repeated, items):
    del repeated[:]
    repeated.extend(items)


def _parts(root):
    """The message and all those inside it, in an order that does not depend on hashing."""
    if root.DESCRIPTOR.fields:
        yield root
    for field, value in root.ListFields():
        if hasattr(value, "keys"):
            value = [value[key] for key in sorted(value)]
        for each in _listed(value) if field.message_type else ():
            if hasattr(each, "ListFields"):
                yield from _parts(each)


def _listed(value):
    return [value] if hasattr(value, "ListFields") else value


def _scalar(random, field, old):
    if field.enum_type:
        return random.choice([*field.enum_type.values_by_number, 99, -1])
    if field.type == field.TYPE_BOOL:
        return not old
    if field.type == field.TYPE_BYTES:
        return data.string(random, old or b"")
    if field.type == field.TYPE_STRING:
        return data.string(random, (old or "").encode()).decode(errors="replace")
    if field.type in (field.TYPE_FLOAT, field.TYPE_DOUBLE):
        return data.real(random)
    span = 2**64 if field.cpp_type in (field.CPPTYPE_INT64, field.CPPTYPE_UINT64) else 2**32
    low = 0 if field.cpp_type in (field.CPPTYPE_UINT32, field.CPPTYPE_UINT64) else -span // 2
    return (data.integer(random, old or 0) - low) % span + low


def case(random, subject):
    """Change a `seeds.Case` in place."""
    changes = [_tensor] * 8 + [_attribute] * 5 + [_edge, _edge, _op, _op, _dtype, _dtype, _field]
    for _ in data.rounds(random):
        with suppress(OpError):  # An earlier change has left a constant that does not decode.
            random.choice(changes)(random, subject)


def _bodies(graph_def):
    bodies = [graph_def.node, *(function.node_def for function in graph_def.library.function)]
    return [body for body in bodies if body]


def _nodes(graph_def):
    return [node for body in _bodies(graph_def) for node in body]


def constants(nodes):
    return [n for n in nodes if n.op == "Const" and "value" in n.attr and _is_small(n)]


def _is_small(constant):
    return sum(abs(d.size).bit_length() for d in _tensor_of(constant).tensor_shape.dim) < 24


def _tensor_of(constant):
    return constant.attr["value"].tensor


def _tensor(random, subject):
    """Other values or another shape for a constant or a feed."""
    choices = [*constants(_nodes(subject.graph_def)), *subject.feeds]
    if not choices:
        return
    chosen, change = random.choice(choices), random.choice((data.values, data.reshaped))
    if isinstance(chosen, str):
        subject.feeds[chosen] = change(random, subject.feeds[chosen])
        for node in subject.graph_def.node:
            if f"{node.name}:0" == chosen and node.op == "Placeholder":
                node.attr["shape"].shape.CopyFrom(shapes.to_proto(None))
        return
    old = tensors.from_proto(_tensor_of(chosen))
    if random.random() < 0.08:  # A few bytes stand for a huge tensor, or for a huge empty one.
        dims = data.resized(random, old.shape, random.choice((2**31, 2**40, 2**61)))
        dims += random.choice(([], [], [0], [1] * 40, [1] * 70))
        _tensor_of(chosen).CopyFrom(tensors.to_proto(old, packed=False))
        _tensor_of(chosen).tensor_shape.CopyFrom(shapes.to_proto(tuple(dims)))
    elif len(old.shape) <= 32:
        new = tensors.from_array(change(random, old.array()), old.dtype)
        _tensor_of(chosen).CopyFrom(tensors.to_proto(new))


def _attribute(random, subject):
    """Any attribute that an op declares, whether or not its node spells it out."""
    choices = [
        (node, declared)
        for node in _nodes(subject.graph_def)
        if node.op != "Const" and (op_def := op_defs.find(node.op))
        for declared in op_def.attr
        if declared.type != "type"
    ]
    if not choices:
        return _tensor(random, subject)
    node, declared = random.choice(choices)
    if declared.name not in node.attr:
        node.attr[declared.name].CopyFrom(declared.default_value)
    if declared.allowed_values.list.s and declared.type == "string":
        node.attr[declared.name].s = random.choice(declared.allowed_values.list.s)
    elif declared.type == "func" and (functions := subject.graph_def.library.function):
        node.attr[declared.name].func.name = random.choice(functions).signature.name
    else:
        value = node.attr[declared.name]
        message(random, value.list if declared.type.startswith("list") else value)


def _edge(random, subject):
    for body in random.sample(bodies := _bodies(subject.graph_def), min(len(bodies), 1)):
        node = random.choice([node for node in body if node.input] or body)
        other = random.choice(body).name
        sources = [name for each in body for name in each.input]
        fresh = random.choice([*sources, other, f"^{other}", f"{other}:{data.integer(random)}"])
        if node.input and random.random() < 0.7:
            node.input[random.randrange(len(node.input))] = fresh
        else:
            _assign(node.input, data.resized(random, node.input, fresh))


@cache
def _ops_by_arity():
    table = defaultdict(list)
    for op_def in filter(None, map(op_defs.find, sorted(registry.supported_ops()))):
        table[_arity(op_def)].append(op_def.name)
    return table


def _arity(op_def):
    required = (attr.name for attr in op_def.attr if not attr.HasField("default_value"))
    return len(op_def.input_arg), len(op_def.output_arg), *sorted(required)


def _op(random, subject):
    """Another op that takes the same inputs and attributes."""
    nodes = [node for node in _nodes(subject.graph_def) if node.input and op_defs.find(node.op)]
    for node in random.sample(nodes, min(len(nodes), 1)):
        node.op = random.choice(_ops_by_arity()[_arity(op_defs.find(node.op))] or [node.op])


def _dtype(random, subject):
    """One numeric dtype becomes another throughout, so that the types still agree."""
    nodes = _nodes(subject.graph_def)
    values = [node.attr[key] for node in nodes for key in sorted(node.attr)]
    present = [dtype for dtype in NUMBERS if any(value.type == dtype.value for value in values)]
    old, new = random.choice(present or COMMON), random.choice(random.choice((COMMON, NUMBERS)))

    def cast(array):
        return array.real.astype("f8").astype(new.numpy)

    for value in values:
        if value.type == old.value:
            value.type = new.value
    for proto in map(_tensor_of, constants(nodes)):
        if proto.dtype == old.value and len(proto.tensor_shape.dim) <= 32:
            array = cast(tensors.from_proto(proto).array())
            proto.CopyFrom(tensors.to_proto(tensors.from_array(array, new)))
    subject.feeds.update({k: cast(v) for k, v in subject.feeds.items() if v.dtype == old.numpy})


def hint(random, graph_def):
    """Any value for an attribute that tfir reads but no op declares, and that is so unchecked."""
    for holder in random.sample(holders := _holders(graph_def), min(len(holders), 3)):
        holder.attr[random.choice(_HINTS)].CopyFrom(messages.AttrValue(**random.choice(_VALUES)))


def _holders(graph_def):
    functions = graph_def.library.function
    arguments = (each.arg_attr[key] for each in functions for key in sorted(each.arg_attr))
    return [*_nodes(graph_def), *functions, *arguments]


def _field(random, subject):
    random.choice((message, hint))(random, subject.graph_def)


def feed_constants(random, subject):
    """Make placeholders of some constants, so that native code meets their values as it runs."""
    for node in constants(subject.graph_def.node):
        if random.random() < 0.6 and len(_tensor_of(node).tensor_shape.dim) <= 32:
            with suppress(OpError):
                subject.feeds[f"{node.name}:0"] = tensors.from_proto(_tensor_of(node)).array()
                node.op = "Placeholder"
                del node.attr["value"]
