"""Everything of a `FunctionDef` but its body, to and from the attributes of a `tfg.func`."""

from collections.abc import Mapping

import numpy as np
from xdsl.dialects.builtin import (
    ArrayAttr,
    DictionaryAttr,
    IntegerAttr,
    SymbolRefAttr,
    UnitAttr,
    i32,
    i64,
)
from xdsl.ir import Attribute

from tfir.dialects import attr_value, tf_type, tfg
from tfir.dialects.proto import messages, shapes
from tfir.dialects.proto.errors import InvalidArgumentError
from tfir.dialects.proto.messages import Message
from tfir.dialects.tfg.names import NamePool
from tfir.dialects.tfg.ops import ARG_NAME, FUNC_ATTR_ORDER, FUNC_ATTRS
from tfir.dialects.tfg.signature import attr_def

REST = "tfir.rest"
"""The fields of a message that TensorFlow's dialect has no place for, serialized."""
_ID_KEYS, _ID_VALUES = "resource_arg_unique_ids_keys", "resource_arg_unique_ids_values"
_FULL_TYPE = "tfg.experimental_full_type"
_NO_ATTRS = "tfir.empty_attrs"
_PREFIX = "tf."
_ARG_STRINGS = ("description", "type_attr", "number_attr", "type_list_attr")
_MAPPED_FIELDS = (
    *("name", "description", "is_stateful"),
    *("input_arg", "output_arg", "control_output", "attr"),
)
_OWN_ATTRIBUTES = (
    *("sym_name", "sym_visibility", "function_type", "arg_attrs", "res_attrs", "generic"),
    *("description", "is_stateful", "gradient", _ID_KEYS, _ID_VALUES),
)


def import_header(definition: Message, is_generic: bool, gradient: str | None) -> tfg.FuncOp:
    """The function with an empty body."""
    op_def = definition.signature
    arguments, results = (
        {arg.name: _arg_type(arg, is_generic) for arg in args}
        for args in (op_def.input_arg, op_def.output_arg)
    )
    if (len(arguments), len(results)) != (len(op_def.input_arg), len(op_def.output_arg)):
        raise InvalidArgumentError("two arguments or two results have the same name")
    function = tfg.FuncOp(op_def.name, arguments, results)
    arg_attrs = [_import_arg(arg, is_generic) for arg in op_def.input_arg]
    for index in definition.arg_attr:
        if index >= len(arg_attrs):
            raise InvalidArgumentError(f"there is no argument {index} to have attributes")
        arg_attrs[index] |= _import_attrs(definition.arg_attr[index].attr) or {
            _NO_ATTRS: UnitAttr()
        }
    attributes = function.attributes
    attributes["arg_attrs"] = ArrayAttr(DictionaryAttr(d) for a in arg_attrs for d in (a, {}))
    attributes["res_attrs"] = ArrayAttr(
        DictionaryAttr(_import_arg(arg, is_generic)) for arg in op_def.output_arg
    )
    attributes |= _import_attrs(definition.attr) | _import_attr_defs(op_def.attr)
    if is_generic:
        attributes["generic"] = UnitAttr()
    if op_def.is_stateful:
        attributes["is_stateful"] = UnitAttr()
    if op_def.description:
        attributes["description"] = attr_value.string(op_def.description)
    if gradient is not None:
        attributes["gradient"] = SymbolRefAttr(gradient)
    if ids := sorted(definition.resource_arg_unique_id.items()):
        columns = np.array(ids, np.uint32).view(np.int32).T
        attributes[_ID_KEYS], attributes[_ID_VALUES] = map(attr_value.from_python, columns)
    rest = messages.OpDef()
    rest.CopyFrom(op_def)
    for field in _MAPPED_FIELDS:
        rest.ClearField(field)
    if data := rest.SerializeToString():
        attributes[REST] = attr_value.string(data)
    return function


def _arg_type(arg: Message, is_generic: bool) -> Attribute:
    if is_generic:
        return tf_type.OPAQUE_TENSOR
    element = tf_type.from_number(arg.type)
    if (dtype := tf_type.dtype_of(element)) is None:
        raise InvalidArgumentError(f"argument {arg.name!r} has no type")
    return tf_type.tensor_type(dtype) if dtype.value == arg.type else tf_type.tensor_of(element)


def _import_attrs(attrs: Mapping[str, Message]) -> dict[str, Attribute]:
    return {_PREFIX + name: value for name, value in attr_value.from_proto_map(attrs).items()}


def _import_arg(arg: Message, is_generic: bool) -> dict[str, Attribute]:
    attributes: dict[str, Attribute] = {ARG_NAME: attr_value.string(arg.name)}
    for field in _ARG_STRINGS:
        if value := getattr(arg, field):
            attributes[f"tfg.{field}"] = attr_value.string(value)
    if is_generic and arg.type:
        attributes["tfg.type"] = tf_type.from_number(arg.type)
    if arg.is_ref:
        attributes["tfg.is_ref"] = UnitAttr()
    if arg.handle_data:
        attributes["tfg.handle_data"] = ArrayAttr(
            tf_type.tensor_of(tf_type.from_number(each.dtype), shapes.from_proto(each.shape))
            for each in arg.handle_data
        )
    if arg.HasField("experimental_full_type"):
        from tfir.dialects import full_type_attr

        attributes[_FULL_TYPE] = full_type_attr.from_proto(arg.experimental_full_type)
    return attributes


def _import_attr_defs(attr_defs: list[Message]) -> dict[str, Attribute]:
    declared = {}
    for attr in attr_defs:
        fields: dict[str, Attribute] = {"function_type": attr_value.string(attr.type)}
        for field in ("default_value", "allowed_values"):
            if attr.HasField(field):
                fields[field] = attr_value.from_proto(getattr(attr, field))
        if attr.description:
            fields["description"] = attr_value.string(attr.description)
        if attr.has_minimum:
            fields["minimum"] = IntegerAttr(attr.minimum, i64 if abs(attr.minimum) >> 31 else i32)
        declared[attr.name] = DictionaryAttr(fields)
    attributes: dict[str, Attribute] = {FUNC_ATTRS: DictionaryAttr(declared)} if declared else {}
    if list(declared) != sorted(declared):  # MLIR sorts dictionaries
        attributes[FUNC_ATTR_ORDER] = attr_value.from_python(list(declared))
    return attributes


def export_header(function: tfg.FuncOp) -> Message:
    """The `FunctionDef` without nodes and returns. What has no name is given one."""
    attributes = function.attributes
    definition = messages.FunctionDef()
    op_def = definition.signature
    merge_rest(op_def, attributes)
    op_def.name = function.sym_name
    op_def.description = attr_value.text(attributes.get("description"))
    op_def.is_stateful = "is_stateful" in attributes
    arg_names = [attr_value.text(attrs.get(ARG_NAME)) for attrs in function.argument_attrs]
    taken = [*arg_names, *(node.node_name for node in tfg.nodes(function))]
    for index, (name, value, attrs) in enumerate(
        zip(
            complete_names(function.argument_attrs, "arg", taken),
            function.arguments,
            function.argument_attrs,
            strict=True,
        )
    ):
        _export_arg(op_def.input_arg.add(name=name), value.type, attrs)
        if _NO_ATTRS in attrs:
            definition.arg_attr[index].SetInParent()
        for key, attr in _export_attrs(attrs).items():
            definition.arg_attr[index].attr[key].CopyFrom(attr)
    for name, type, attrs in zip(
        complete_names(function.result_attrs, "result", taken),
        function.declared_results,
        function.result_attrs,
        strict=True,
    ):
        _export_arg(op_def.output_arg.add(name=name), type, attrs)
    plain = {key: value for key, value in attributes.items() if key not in _OWN_ATTRIBUTES}
    for key, attr in _export_attrs(plain).items():
        definition.attr[key].CopyFrom(attr)
    _export_attr_defs(op_def, attributes)
    if _ID_KEYS in attributes and _ID_VALUES in attributes:
        keys, values = (
            np.ravel(attr_value.to_python(attributes[key])).astype(np.uint32).tolist()
            for key in (_ID_KEYS, _ID_VALUES)
        )
        definition.resource_arg_unique_id.update(dict(zip(keys, values, strict=False)))
    return definition


def merge_rest(message: Message, attributes: Mapping[str, Attribute]) -> None:
    if REST in attributes:
        message.MergeFromString(attr_value.to_proto(attributes[REST]).s)


def complete_names(
    all_attrs: list[Mapping[str, Attribute]], stem: str, taken: list[str]
) -> list[str]:
    given = [attr_value.text(attrs.get(ARG_NAME)) for attrs in all_attrs]
    if len(set(filter(None, given))) < len(list(filter(None, given))):
        raise InvalidArgumentError(f"two {stem}s of the function have the same name")
    pool = NamePool([] if all(given) else taken + given)
    return [name or pool.fresh(f"{stem}{index}") for index, name in enumerate(given)]


def is_exported(key: str) -> bool:
    """Whether an attribute belongs in a GraphDef, unlike the notes of the dialect's own passes."""
    return not key.startswith(("tfg.", "tfir."))


def _export_attrs(attributes: Mapping[str, Attribute]) -> dict[str, Message]:
    return {
        key.removeprefix(_PREFIX): attr_value.to_proto(value)
        for key, value in attributes.items()
        if is_exported(key)
    }


def _export_arg(arg: Message, type: Attribute, attrs: Mapping[str, Attribute]) -> None:
    for field in _ARG_STRINGS:
        setattr(arg, field, attr_value.text(attrs.get(f"tfg.{field}")))
    arg.type = tf_type.to_number(attrs.get("tfg.type", type)) or 0
    if not (arg.type or arg.type_attr or arg.type_list_attr):
        raise InvalidArgumentError(f"argument {arg.name!r} has no dtype")
    arg.is_ref = "tfg.is_ref" in attrs
    for held in attr_value.items_of(attrs.get("tfg.handle_data")):
        shape = shapes.to_proto(tf_type.shape_of(held))
        arg.handle_data.add(dtype=tf_type.to_number(held), shape=shape)
    if _FULL_TYPE in attrs:
        arg.experimental_full_type.CopyFrom(export_full_type(attrs[_FULL_TYPE]))


def export_full_type(attribute: Attribute) -> Message:
    from tfir.dialects import full_type_attr

    if not isinstance(attribute, full_type_attr.FullTypeAttr):
        raise InvalidArgumentError("expected a #tf_type.full_type")
    return full_type_attr.to_proto(attribute)


def _export_attr_defs(op_def: Message, attributes: Mapping[str, Attribute]) -> None:
    declared = attr_value.entries_of(attributes.get(FUNC_ATTRS))
    order = [attr_value.text(name) for name in attr_value.items_of(attributes.get(FUNC_ATTR_ORDER))]
    for name in dict.fromkeys([*filter(declared.__contains__, order), *sorted(declared)]):
        op_def.attr.append(attr_def(name, attr_value.entries_of(declared[name])))
