"""The table of kernels.

A kernel is made by a factory, once for each node. The factory's keyword-only parameters name what
it wants: any of the op's attributes, and `op` (the op type), `node_name`, `context`, `attrs`
(all the attributes, for a family whose members differ) or `is_constant` (a function that tells
whether the node depends on Const nodes alone, which a caller may still feed)::

    @kernel("Sum")
    def reduce_sum(*, keep_dims: bool) -> Kernel:
        def run(x: Array, axes: Array) -> Array: ...
        return run

A parameter with a default may be absent from the node. Attributes arrive as Python values:

======  ==========================================================================
string  `str`; bytes that are not UTF-8 are surrogate-escaped, and `as_bytes` undoes that
type    `DType`
shape   `Shape`
tensor  a read-only array
func    `FunctionRef`, for `Context.function`
list    a tuple of those
======  ==========================================================================

The kernel takes the node's inputs by position, lists flattened. Each is an `ndarray`, also at rank
0, of the dtype that the op declares. Strings are object arrays of `bytes`; resources and variants
are object arrays of whatever stands for them. An input that the op declares as a reference is the
`Reference` itself.

If the op declares exactly one output and that is not a list, the kernel returns it; otherwise it
returns a flat sequence, which is ignored if there is no output. NumPy scalars and bare Python
objects are wrapped as arrays of rank 0. The dtype must already be right.

A kernel never writes to an input, but may return it or a view of it. Whatever it keeps beyond the
run it copies first, and hands out read-only. It raises TensorFlow's `OpError` class for a bad
argument; the executor adds the node's name, silences floating-point warnings, and reports NumPy's
own complaints (ValueError, IndexError and the like) as `InvalidArgumentError`.
"""

import importlib
import json
import pkgutil
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

from tfir.dialects.proto import op_defs
from tfir.dialects.proto.errors import InvalidArgumentError
from tfir.dialects.proto.tensors import Array

Kernel: TypeAlias = Callable[..., Any]
Factory: TypeAlias = Callable[..., Kernel]
F = TypeVar("F", bound=Callable[..., Any])

INDEX = Path(__file__).with_name("families.json")
"""Each family's ops, from test/scripts/list_ops.py. It only spares importing the other families."""

_FACTORIES: dict[str, Factory] = {}
REPLACED: set[str] = set()
"""The ops whose kernels are a user's."""


class Reference(ABC):
    """A TF1 reference output. An op that wants a plain tensor gets `read()` when it runs."""

    @abstractmethod
    def read(self) -> Array: ...

    def alias(self) -> "Reference":
        """A tensor that shares this one's memory, and so sees what is later written to it."""
        return self


def kernel(*op_types: str) -> Callable[[F], F]:
    """Register a kernel factory for some ops."""

    def register(factory: F) -> F:
        for op_type in op_types:
            assert op_type not in _FACTORIES, f"{op_type} has two kernels"
            _FACTORIES[op_type] = factory
        return factory

    return register


def plain_kernel(*op_types: str) -> Callable[[F], F]:
    """Register a kernel that needs no attributes, and so no factory."""

    def register(function: F) -> F:
        kernel(*op_types)(lambda: function)
        return function

    return register


def replace_kernel(op_type: str, factory: Factory) -> None:
    """Register a user's factory, in place of tfir's own if there is one."""
    find(op_type)
    _FACTORIES[op_type] = factory
    REPLACED.add(op_type)


def find(op_type: str) -> Factory | None:
    if op_type not in _FACTORIES and op_type in _family_of():
        importlib.import_module(f"{__package__}.{_family_of()[op_type]}")
    if op_type not in _FACTORIES and op_defs.find(op_type) is not None:
        _import_all_families()
    return _FACTORIES.get(op_type)


def supported_ops() -> dict[str, Factory]:
    _import_all_families()
    return dict(_FACTORIES)


def instantiate(factory: Factory, available: Mapping[str, Any]) -> Kernel:
    """Call a factory with those of the `available` values that it names."""
    arguments = {}
    for name in _parameters(factory):
        if name in available:
            arguments[name] = available[name]
        elif name not in (factory.__kwdefaults__ or ()):
            raise InvalidArgumentError(f"attribute {name!r} is missing")
    return factory(**arguments)


def as_bytes(attribute: str) -> bytes:
    """The exact bytes of a string attribute."""
    return attribute.encode("utf-8", "surrogateescape")


@cache
def _parameters(factory: Factory) -> tuple[str, ...]:
    code = factory.__code__
    return code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]


@cache
def _family_of() -> dict[str, str]:
    families = json.loads(INDEX.read_bytes())
    return {op: family for family, op_types in families.items() for op in op_types.split()}


@cache
def _import_all_families() -> None:
    for module in pkgutil.iter_modules([str(INDEX.parent)]):
        importlib.import_module(f"{__package__}.{module.name}")
