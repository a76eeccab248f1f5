"""The custom forms of the `tfg` ops. Values are named after their ops, as TensorFlow names them."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any

from xdsl.dialects.builtin import ArrayAttr
from xdsl.ir import Attribute, Operation, Region, SSAValue

from tfir.dialects import attr_value
from tfir.dialects.syntax.context import ESCAPE, RESERVED_NAMES
from tfir.dialects.syntax.lexer import quote
from tfir.dialects.syntax.tfg_parser import KEYWORDS
from tfir.dialects.tfg import ops
from tfir.dialects.tfg.regions import ConditionOp, RegionOp, YieldOp

if TYPE_CHECKING:
    from tfir.dialects.syntax.printer import Printer

_NOT_IN_NODE_DICTIONARY = frozenset((*KEYWORDS.values(), ops.DEBUG_INFO))
_IN_FUNCTION_HEADER = (
    *("sym_name", "sym_visibility", "generic"),
    *("function_type", "arg_attrs", "res_attrs"),
)


def print_op(printer: "Printer", op: ops.TfgOp) -> None:
    is_outer = isinstance(op, ops.GraphOp | ops.FuncOp)
    if is_outer:
        printer.enter_scope()
    name, is_bare = _spelling(type(op))
    results = _results(printer, op)
    says_more = isinstance(op, ops.GetResultOp) and len(op.attributes) > 2  # than its form can
    if printer.print_generic_format or not is_bare or says_more:
        printer.print_string(results + quote(name))
        _name_values(printer, op)
        printer.print_op_with_default_format(op)
    else:
        is_inside = not is_outer and op.parent is not None and name.count(".") == 1
        printer.print_string(results + (name.removeprefix("tfg.") if is_inside else name))
        print_form(printer, op)
    if is_outer:
        printer.exit_scope()


def print_form(printer: "Printer", op: ops.TfgOp) -> None:
    """Everything after the op's name."""
    if isinstance(op, ops.GraphOp | ops.FuncOp):
        _name_values(printer, op)
    _form(type(op))(printer, op)
    origins = op.attributes.get(ops.DEBUG_INFO)
    if isinstance(origins, ArrayAttr):
        printer.print_string(f" loc(fused{printer.text_of(origins)})")
    elif printer.print_debuginfo:
        printer.print_string(f" {op.location}")


@cache
def _form(op_type: type[Operation]) -> Callable[["Printer", Any], None]:
    return next(_FORMS[base] for base in op_type.__mro__ if base in _FORMS)


@cache
def _spelling(op_type: type[Operation]) -> tuple[str, bool]:
    """An op's name in the text, and whether it can stand without quotes."""
    name = op_type.name
    is_taken = name in RESERVED_NAMES or name.startswith(f"tfg.{ESCAPE}")
    if is_taken and _form(op_type) is _node:
        name = name.replace(".", f".{ESCAPE}", 1)
    is_bare = name.isascii() and name.replace(".", "_").isidentifier() and not name[4].isdigit()
    return name, is_bare


def _name_values(printer: "Printer", op: Operation) -> None:
    """Name everything in a graph or function, since a value may be used before it is defined."""
    if isinstance(op, ops.FuncOp):
        for data, control, attrs in zip(
            op.arguments, op.argument_controls, op.argument_attrs, strict=True
        ):
            hint = attr_value.text(attrs.get(ops.ARG_NAME)) or f"arg{data.index // 2}"
            printer._ssa_values[data] = name = printer.fresh_name(hint, ".ctl")
            printer._ssa_values[control] = f"{name}.ctl"
    if isinstance(op, ops.GraphOp | ops.FuncOp):
        for inner in op.walk():
            if isinstance(inner, ops.NodeOp):
                _name_results(printer, inner)


def _name_results(printer: "Printer", node: ops.NodeOp) -> None:
    *outputs, control = node.results
    names = printer._ssa_values
    if len(outputs) == 1:
        names[outputs[0]] = printer.fresh_name(node.op_type)
    elif outputs:
        group = printer.fresh_name(node.op_type)
        names.update((value, f"{group}#{value.index}") for value in outputs)
    names[control] = printer.fresh_name("ctl")


def _results(printer: "Printer", op: Operation) -> str:
    if not isinstance(op, ops.NodeOp):
        return f"{_names(printer, op.results)} = " if op.results else ""
    *outputs, control = op.results
    if control not in printer._ssa_values:
        _name_results(printer, op)
    if not outputs:
        return f"{printer.name_of(control)} = "
    group = printer.name_of(outputs[0]).replace("#0", f":{len(outputs)}")
    return f"{group}, {printer.name_of(control)} = "


def _names(printer: "Printer", values: Iterable[SSAValue]) -> str:
    return ", ".join(map(printer.name_of, values))


def _types(printer: "Printer", values: Iterable[SSAValue]) -> str:
    return printer.list_text([value.type for value in values])


def _operands(printer: "Printer", data: Sequence[SSAValue], controls: Sequence[SSAValue]) -> str:
    text = f"({_names(printer, data)})" if data else ""
    return f"{text} [{_names(printer, controls)}]" if controls else text


def _dictionary(
    printer: "Printer",
    attributes: Mapping[str, Attribute],
    without: Collection[str] = (),
    prefix: str = " ",
) -> str:
    rest = {key: value for key, value in attributes.items() if key not in without}
    return prefix + printer.dictionary_text(rest) if rest else ""


def _node(printer: "Printer", node: ops.NodeOp) -> None:
    inputs, outputs, attributes = node.inputs, node.outputs, node.attributes
    parts = [_operands(printer, inputs, node.control_inputs)]
    for keyword, key in KEYWORDS.items():
        if key in attributes:
            parts.append(f" {keyword}({printer.text_of(attributes[key])})")
    parts.append(_dictionary(printer, attributes, _NOT_IN_NODE_DICTIONARY))
    if outputs:
        parts.append(f" : ({_types(printer, inputs)}) -> ({_types(printer, outputs)})")
    elif inputs:
        parts.append(f" : {_types(printer, inputs)}")
    printer.print_string("".join(parts))


def _region(printer: "Printer", before: str, region: Region, has_label: bool = True) -> None:
    printer.print_string(f"{before} ")
    printer.print_region(region, print_entry_block_args=has_label, print_empty_block=False)


def _graph(printer: "Printer", graph: ops.GraphOp) -> None:
    attributes = _dictionary(printer, graph.attributes, ["version"], " attributes ")
    header = f" {printer.text_of(graph.attributes['version'])}{attributes}"
    _region(printer, header, graph.regions[0])


def _function(printer: "Printer", function: ops.FuncOp) -> None:
    if visibility := attr_value.text(function.attributes.get("sym_visibility")):
        printer.print_string(f" {visibility}")
    printer.print_string(" generic " if function.is_generic else " ")
    printer.print_symbol_name(function.sym_name)
    arguments = [
        f"{printer.name_of(value)}: {printer.text_of(value.type)}{_dictionary(printer, attrs)}"
        for value, attrs in zip(function.arguments, function.argument_attrs, strict=True)
    ]
    results = [
        printer.text_of(type) + _dictionary(printer, attrs)
        for type, attrs in zip(function.declared_results, function.result_attrs, strict=True)
    ]
    header = f"({', '.join(arguments)})" + (f" -> ({', '.join(results)})" if results else "")
    header += _dictionary(printer, function.attributes, _IN_FUNCTION_HEADER, " attributes ")
    _region(printer, header, function.regions[0], has_label=False)


def _optional_types(printer: "Printer", values: Sequence[SSAValue]) -> str:
    return f" : {_types(printer, values)}" if values else ""


def _return(printer: "Printer", op: ops.ReturnOp) -> None:
    controls = [
        printer.name_of(token) + _dictionary(printer, attrs)
        for token, attrs in zip(op.control_inputs, op.control_attrs, strict=True)
    ]
    printer.print_string(
        _operands(printer, op.inputs, ())
        + (f" [{', '.join(controls)}]" if controls else "")
        + _dictionary(printer, op.attributes, ["control_ret_attrs"])
        + _optional_types(printer, op.inputs)
    )


def _get_result(printer: "Printer", op: ops.GetResultOp) -> None:
    source = _names(printer, op.operands)
    printer.print_string(f"({source}) {quote(op.arg_name)} : {op.index}")


def _yield(printer: "Printer", op: YieldOp | ConditionOp) -> None:
    data = op.inputs
    if isinstance(op, ConditionOp):
        condition, data = data[:1], data[1:]
        space = " " if data else ""
        printer.print_string(f" {_names(printer, condition)} : {_types(printer, condition)}{space}")
    printer.print_string(_operands(printer, data, op.control_inputs))
    printer.print_string(_optional_types(printer, data) + _dictionary(printer, op.attributes))


def _region_op(printer: "Printer", op: RegionOp) -> None:
    data, controls = op.inputs, op.control_inputs
    if op.kind == "While":
        leads = [_operands(printer, data, controls), " do"]
    elif op.kind == "For":
        start, limit, delta = map(printer.name_of, data[:3])
        leads = [f"{_operands(printer, data[3:], controls)} from {start} to {limit} by {delta}"]
    else:
        head = f" {_names(printer, data)}{_operands(printer, (), controls)}"
        rest = [","] * (len(op.regions) - 1)
        leads = [f"{head} then", " else"] if op.kind == "If" else [head, *rest]
    for lead, region in zip(leads, op.regions, strict=True):
        _region(printer, lead, region)
    printer.print_string(_dictionary(printer, op.attributes, [ops.DEBUG_INFO]))
    if op.kind == "For" and not op.outputs:
        printer.print_string(f" : ({_types(printer, data)})")
    elif data or op.outputs:
        printer.print_string(f" : ({_types(printer, data)}) -> ({_types(printer, op.outputs)})")


_FORMS: dict[type, Callable[["Printer", Any], None]] = {
    ops.NodeOp: _node,
    ops.GraphOp: _graph,
    ops.FuncOp: _function,
    ops.ReturnOp: _return,
    ops.GetResultOp: _get_result,
    YieldOp: _yield,
    ConditionOp: _yield,
    RegionOp: _region_op,
}
