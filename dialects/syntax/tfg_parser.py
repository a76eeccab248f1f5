"""The custom forms of the `tfg` ops, from just after the op's name."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from xdsl.dialects.builtin import ArrayAttr, DictionaryAttr, FunctionType, UnitAttr
from xdsl.ir import Attribute, Operation, Region, SSAValue
from xdsl.parser import UnresolvedOperand
from xdsl.utils.lexer import Input, Span
from xdsl.utils.mlir_lexer import MLIRTokenKind as Kind

from tfir.dialects import attr_value
from tfir.dialects.tf_type import CONTROL, OPAQUE_TENSOR, VersionAttr
from tfir.dialects.tfg import ops
from tfir.dialects.tfg.regions import ConditionOp, RegionOp, YieldOp

if TYPE_CHECKING:
    from tfir.dialects.syntax.parser import Parser

KEYWORDS = {"device": ops.DEVICE, "assigned_device": ops.ASSIGNED_DEVICE, "name": ops.NAME}
"""The attributes of a node that stand before its dictionary, in their order."""

Operands = list[UnresolvedOperand]


class Tail(NamedTuple):
    """The end of a node: `{attributes} : (input types) -> (output types)`."""

    attributes: dict[str, Attribute]
    input_types: list[Attribute]
    output_types: list[Attribute]


def parse(parser: "Parser", op_type: type[ops.TfgOp]) -> Operation:
    form = next(_FORMS[base] for base in op_type.__mro__ if base in _FORMS)
    return form(parser, op_type)


def parse_tail(parser: "Parser") -> Tail:
    attributes = parser.parse_optional_attr_dict()
    if not parser.parse_optional_punctuation(":"):
        return Tail(attributes, [], [])
    inputs = parser.parse_optional_comma_separated_list(parser.Delimiter.PAREN, parser.parse_type)
    if inputs is None:
        return Tail(attributes, _types(parser), [])
    if not parser.parse_optional_punctuation("->"):
        return Tail(attributes, [*inputs], [])
    outputs = parser.parse_optional_comma_separated_list(parser.Delimiter.PAREN, parser.parse_type)
    return Tail(attributes, [*inputs], _types(parser) if outputs is None else [*outputs])


def _types(parser: "Parser") -> list[Attribute]:
    return parser.parse_comma_separated_list(parser.Delimiter.NONE, parser.parse_type)


def _optional_types(parser: "Parser") -> list[Attribute]:
    return _types(parser) if parser.parse_optional_punctuation(":") else []


def _data(parser: "Parser") -> Operands:
    parens = parser.Delimiter.PAREN
    return parser.parse_optional_comma_separated_list(parens, parser.parse_unresolved_operand) or []


def _controls(parser: "Parser") -> Operands:
    square = parser.Delimiter.SQUARE
    return parser.parse_optional_comma_separated_list(square, parser.parse_unresolved_operand) or []


def _resolve(
    parser: "Parser", data: Operands, types: Sequence[Attribute], controls: Operands, start: int
) -> list[SSAValue]:
    if len(data) != len(types):
        parser.raise_error(f"there are {len(data)} inputs but {len(types)} input types", start)
    all_types = [*types, *[CONTROL] * len(controls)]
    return [*parser.resolve_operands(data + controls, all_types, start)]


def _node(parser: "Parser", op_type: type[ops.NodeOp]) -> Operation:
    start = parser.pos
    data, controls = _data(parser), _controls(parser)
    named = {}
    for keyword, key in KEYWORDS.items():
        if parser.parse_optional_keyword(keyword):
            with parser.in_parens():
                named[key] = parser.parse_string_attribute()
    tail = parse_tail(parser)
    for key in named.keys() & tail.attributes.keys():
        parser.raise_error(f"{key} is given twice", start)
    return op_type.create(
        operands=_resolve(parser, data, tail.input_types, controls, start),
        result_types=[*tail.output_types, CONTROL],
        attributes=tail.attributes | named,
    )


def _keyword_attributes(parser: "Parser", reserved: Sequence[str]) -> dict[str, Attribute]:
    found = parser.parse_optional_attr_dict_with_keyword(reserved)
    return dict(found.data) if found else {}


def _graph(parser: "Parser", op_type: type[ops.GraphOp]) -> Operation:
    start = parser.pos
    version = None if parser._current_token.kind is Kind.L_BRACE else parser.parse_attribute()
    if not isinstance(version, VersionAttr):
        parser.raise_error("expected #tf_type.version<producer = N, min_consumer = N>", start)
    attributes = {"version": version, **_keyword_attributes(parser, ["version"])}
    return op_type.create(attributes=attributes, regions=[parser.parse_isolated_region([])])


def _function(parser: "Parser", op_type: type[ops.FuncOp]) -> Operation:
    attributes: dict[str, Attribute] = {}
    if visibility := parser.parse_optional_visibility_keyword():
        attributes["sym_visibility"] = visibility
    if parser.parse_optional_keyword("generic"):
        attributes["generic"] = UnitAttr()
    attributes["sym_name"] = parser.parse_symbol_name()
    arguments: list[Parser.Argument] = []
    arg_attrs: list[Attribute] = []
    result_types, res_attrs = [], []

    def argument() -> None:
        data = parser.parse_argument()
        name = f"{data.name.text}.ctl"
        control = parser.Argument(Span(0, len(name), Input(name, name)), CONTROL)
        arguments.extend((data, control))
        arg_attrs.extend(map(DictionaryAttr, (parser.parse_optional_attr_dict(), {})))
        parser.parse_optional_location()

    def result() -> None:
        result_types.append(parser.parse_type())
        res_attrs.append(DictionaryAttr(parser.parse_optional_attr_dict()))

    parser.parse_comma_separated_list(parser.Delimiter.PAREN, argument)
    if parser.parse_optional_punctuation("->"):
        parser.parse_comma_separated_list(parser.Delimiter.PAREN, result)
    attributes |= {
        "function_type": FunctionType.from_lists([arg.type for arg in arguments], result_types),
        "arg_attrs": ArrayAttr(arg_attrs),
        "res_attrs": ArrayAttr(res_attrs),
    }
    attributes |= _keyword_attributes(parser, list(attributes))
    return op_type.create(attributes=attributes, regions=[parser.parse_isolated_region(arguments)])


def _return(parser: "Parser", op_type: type[ops.ReturnOp]) -> Operation:
    def control() -> tuple[UnresolvedOperand, Attribute]:
        return parser.parse_unresolved_operand(), DictionaryAttr(parser.parse_optional_attr_dict())

    start = parser.pos
    data = _data(parser)
    controls = parser.parse_optional_comma_separated_list(parser.Delimiter.SQUARE, control) or []
    attributes = parser.parse_optional_attr_dict()
    attributes["control_ret_attrs"] = ArrayAttr(attrs for _, attrs in controls)
    tokens = [token for token, _ in controls]
    operands = _resolve(parser, data, _optional_types(parser), tokens, start)
    return op_type.create(operands=operands, attributes=attributes)


def _get_result(parser: "Parser", op_type: type[ops.GetResultOp]) -> Operation:
    with parser.in_parens():
        source = parser.parse_operand(OPAQUE_TENSOR)
    arg_name = attr_value.text(parser.parse_string_attribute())
    parser.parse_punctuation(":")
    return op_type(source, arg_name, parser.parse_integer(False, False))


def _yield(parser: "Parser", op_type: type[YieldOp | ConditionOp]) -> Operation:
    start = parser.pos
    condition = []
    if op_type is ConditionOp:
        operand = parser.parse_unresolved_operand()
        parser.parse_punctuation(":")
        condition.append(parser.resolve_operand(operand, parser.parse_type()))
    data, controls = _data(parser), _controls(parser)
    attributes = parser.parse_optional_attr_dict()
    operands = _resolve(parser, data, _optional_types(parser), controls, start)
    attributes |= parser.parse_optional_attr_dict()
    return op_type.create(operands=condition + operands, attributes=attributes)


def _region_op(parser: "Parser", op_type: type[RegionOp]) -> Operation:
    def region_after(keyword: str) -> Region:
        parser.parse_keyword(keyword)
        return parser.parse_region()

    def operand_after(keyword: str) -> UnresolvedOperand:
        parser.parse_keyword(keyword)
        return parser.parse_unresolved_operand()

    start = parser.pos
    is_loop = op_type.kind in ("While", "For")
    data = _data(parser) if is_loop else [parser.parse_unresolved_operand()]
    controls = _controls(parser)
    match op_type.kind:
        case "If":
            regions = [region_after("then"), region_after("else")]
        case "Case":
            regions = parser.parse_comma_separated_list(parser.Delimiter.NONE, parser.parse_region)
        case "While":
            regions = [parser.parse_region(), region_after("do")]
        case _:
            data = [*map(operand_after, ("from", "to", "by")), *data]
            regions = [parser.parse_region()]
    tail = parse_tail(parser)
    return op_type.create(
        operands=_resolve(parser, data, tail.input_types, controls, start),
        result_types=[*tail.output_types, CONTROL],
        attributes=tail.attributes,
        regions=regions,
    )


_FORMS: dict[type, Callable[["Parser", Any], Operation]] = {
    ops.NodeOp: _node,
    ops.GraphOp: _graph,
    ops.FuncOp: _function,
    ops.ReturnOp: _return,
    ops.GetResultOp: _get_result,
    YieldOp: _yield,
    ConditionOp: _yield,
    RegionOp: _region_op,
}
