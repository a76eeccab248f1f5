"""The dialects of TFRT programs: `tfrt`, `corert` and `tfrt_fallback_async`.

They are read, lowered to `tfg` and written, but never run as they are.
"""

from xdsl.ir import Operation

from tfir.dialects.tfrt.base import OpenDialect, undeclared_op
from tfir.dialects.tfrt.core import TFRT
from tfir.dialects.tfrt.corert import CoreRT
from tfir.dialects.tfrt.fallback import Fallback, FallbackAsync
from tfir.dialects.tfrt.program import is_program as is_program
from tfir.dialects.tfrt.program import verify_program as verify_program

DIALECTS = {dialect.name: dialect for dialect in (TFRT, CoreRT, Fallback, FallbackAsync)}
_DECLARED = {op.name: op for dialect in DIALECTS.values() for op in dialect.operations}


def op_class(name: str) -> type[Operation] | None:
    """The op of that name, declared or not. None if the name is of another dialect."""
    if name in _DECLARED:
        return _DECLARED[name]
    dialect, dot, _ = name.partition(".")
    return undeclared_op(name) if dot and isinstance(DIALECTS.get(dialect), OpenDialect) else None
