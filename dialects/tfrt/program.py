"""A TFRT program as a whole: its functions, and the checks that span more than one op."""

from collections.abc import Iterable, Mapping, Sequence

from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue

from tfir.dialects.proto.errors import suggestion
from tfir.dialects.tfrt.base import Call, KernelOp, invalid
from tfir.dialects.tfrt.control_flow import ReturnOp
from tfir.dialects.tfrt.fallback import BatchFunctionOp
from tfir.dialects.tfrt.types import is_token

FALLBACK_INIT, RESOURCE_INIT = "_tfrt_fallback_init", "_tfrt_resource_init"
"""The functions that TFRT runs once, when it loads a program."""


def functions(module: ModuleOp) -> dict[str, FuncOp]:
    return {op.sym_name.data: op for op in module.ops if isinstance(op, FuncOp)}


def is_program(module: ModuleOp) -> bool:
    """Whether a module has a function that ends in `tfrt.return`."""
    blocks = (block for function in functions(module).values() for block in function.body.blocks)
    return any(isinstance(block.last_op, ReturnOp) for block in blocks)


def returned(region: Region) -> Sequence[SSAValue]:
    """What a verified function or region returns."""
    assert region.block.last_op is not None
    return tuple(region.block.last_op.operands)


def data(values: Iterable[SSAValue]) -> list[SSAValue]:
    return [value for value in values if not is_token(value.type)]


def verify_program(module: ModuleOp) -> None:
    """Check that values are defined before use and that calls fit their callees.

    It expects each op to be valid by itself.
    """
    library = functions(module)
    for function in module.ops:
        if not isinstance(function, FuncOp):
            raise invalid(function, "a TFRT program holds only functions")
        if library[function.sym_name.data] is not function:
            raise invalid(function, f"@{function.sym_name.data} is defined more than once")
        if function.is_declaration:
            continue
        for op in function.walk():
            for region in op.regions:
                _verify_body(op, region)
        _match(function, "returned values", returned(function.body), function.function_type.outputs)
        for op in function.walk():
            for call in op.calls() if isinstance(op, KernelOp) else ():
                _verify_call(op, call, library)


def _verify_body(owner: Operation, region: Region) -> None:
    block: Block | None = region.first_block
    if block is None or block.next_block is not None:
        raise invalid(owner, "a body must have exactly one block")
    if not isinstance(block.last_op, ReturnOp):
        raise invalid(owner, "a body must end in tfrt.return")
    defined: set[SSAValue] = set(block.args)
    for op in block.ops:
        if not defined.issuperset(op.operands):
            raise invalid(op, "an operand must be defined earlier in the same function or region")
        if isinstance(op, ReturnOp) and op is not block.last_op:
            raise invalid(op, "it must be the last op of its body")
        defined.update(op.results)


def _verify_call(op: Operation, call: Call, library: Mapping[str, FuncOp]) -> None:
    takes: Sequence[Attribute]
    gives: Sequence[Attribute]
    if isinstance(call.callee, Region):
        name = "its region"
        takes, gives = call.callee.block.arg_types, [v.type for v in returned(call.callee)]
    elif call.callee in library:
        name, signature = f"@{call.callee}", library[call.callee].function_type
        takes, gives = signature.inputs.data, signature.outputs.data
    else:
        raise invalid(op, f"there is no function @{call.callee}{suggestion(call.callee, library)}")
    if isinstance(op, BatchFunctionOp):  # the runtime supplies the callee's chain
        takes, gives = ([t for t in side if not is_token(t)] for side in (takes, gives))
    _match(op, f"arguments for {name}", call.arguments, takes)
    if call.results is not None:
        _match(op, f"results from {name}", call.results, gives)


def _match(
    op: Operation, what: str, values: Sequence[SSAValue], types: Iterable[Attribute]
) -> None:
    found, expected = [value.type for value in values], list(types)
    if found != expected:
        raise invalid(op, f"the {what} must be ({_listed(expected)}), got ({_listed(found)})")


def _listed(types: Sequence[Attribute]) -> str:
    return ", ".join([*map(str, types[:8]), *([f"... {len(types)} in all"] if types[8:] else [])])
