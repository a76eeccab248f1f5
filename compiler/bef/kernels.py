"""What a BEF file leaves unsaid about a kernel, and its op's definition can supply.

The names of function attributes are never stored. The names and kinds of the other attributes, and
the types of results, are only in the optional sections.
"""

from collections.abc import Sequence
from functools import cache

from xdsl.dialects.builtin import ArrayAttr, SymbolRefAttr
from xdsl.ir import Attribute, Operation
from xdsl.irdl import IRDLOperation, OptionalDef

from tfir.dialects.tfrt import attr_kinds as kinds
from tfir.dialects.tfrt import constants, control_flow, core, dtypes, undeclared
from tfir.dialects.tfrt.base import layouts
from tfir.dialects.tfrt.fallback import COST

_FUNCTIONS = (
    "a_cond_fn",
    "a_true_fn",
    "b_body_fn",
    "b_false_fn",
    "body_fn",
    "callee",
    "f",
    "function",
)
_FUNCTION_LIST = "branches"
_NOT_STORED = (*_FUNCTIONS, _FUNCTION_LIST, COST, "attr_values")

_KINDS = {
    **dict.fromkeys(("index", "num_args", "op_key", "parallel_iterations"), kinds.I64),
    **dict.fromkeys(("indices", "shape"), kinds.ARRAY + kinds.I64),
    **dict.fromkeys(("op_attrs", "op_func_attrs"), kinds.AGGREGATE),
    **dict.fromkeys(
        ("device", "device_name", "op_handler_name", "op_name", "serialized_tensor_proto"),
        kinds.STRING,
    ),
}


@cache
def _declared_attributes(op_class: type[Operation]) -> dict[str, bool]:
    """Whether each is optional, sorted by name."""
    if not issubclass(op_class, IRDLOperation):
        return {}
    declared = op_class.get_irdl_definition().attributes
    return {name: isinstance(declared[name], OptionalDef) for name in sorted(declared)}


def function_attributes(op_class: type[Operation], callees: Sequence[str]) -> dict[str, Attribute]:
    """Name the functions that a kernel refers to: as its op declares, or else `callees`."""
    declared = _declared_attributes(op_class)
    symbols = [*map(SymbolRefAttr, callees)]
    if _FUNCTION_LIST in declared:
        return {_FUNCTION_LIST: ArrayAttr(symbols)}
    names = [name for name in declared if name in _FUNCTIONS]
    if len(names) == len(symbols):
        return dict(zip(names, symbols, strict=True))
    return {"callees": ArrayAttr(symbols)}


@cache
def stored_attributes(op_class: type[Operation], count: int) -> dict[str, int]:
    """The name and kind of each attribute of a kernel that has `count`; empty if unknown."""
    if signature := undeclared.SIGNATURES.get(op_class.name):
        names = signature.string_attrs
        if len(names) == count:
            return dict.fromkeys(names, kinds.STRING)
    declared = _declared_attributes(op_class)
    stored = [name for name in declared if name not in _NOT_STORED]
    for candidate in (stored, [name for name in stored if not declared[name]]):
        if len(candidate) == count:
            return {name: _KINDS.get(name) or _value_kind(op_class) for name in candidate}
    return {}


def _value_kind(op_class: type[Operation]) -> int:
    """The kind of the attribute that holds a constant's value."""
    if issubclass(op_class, core.ConstantOp):
        row = dtypes.of_type(op_class.part_type())
        assert row is not None
        return row.code
    if issubclass(op_class, constants.CreateDenseTensorOp):
        return kinds.ARRAY + op_class.part().code
    return kinds.AGGREGATE if issubclass(op_class, constants.ConstStringTensorOp) else kinds.DENSE


def result_types(
    op_class: type[Operation], count: int, returned: Sequence[Attribute]
) -> list[Attribute] | None:
    """The types of a kernel's results, given those that its last function, if any, returns."""
    types: Sequence[Attribute | None] = ()
    if issubclass(op_class, IRDLOperation):
        types = layouts(op_class)[1].types(count)
        if None in types:
            types = returned[:-1] if op_class is control_flow.WhileOp else returned
    elif signature := undeclared.SIGNATURES.get(op_class.name):
        types = signature.outputs
    return [each for each in types if each] if len(types) == count else None
