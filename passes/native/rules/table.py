"""The table of lowering rules.

A rule takes a `Site` and the node's inputs, and returns its outputs::

    @rule("Square")
    def square(site: Site, x: Tensor) -> Tensor:
        return x * x

It may return fewer outputs than the op has, and raises `Unsupported` for what it does not cover.
It need not report bad arguments: native code is only made for shapes that the NumPy kernels have
accepted, and `Builder.check` hands a call with bad data back to them.
"""

from collections.abc import Callable, Sequence
from typing import Any, Protocol, TypeVar

import attrs
import numpy as np

from tfir.dialects import tfg
from tfir.dialects.proto.dtypes import DType
from tfir.dialects.tf_type import FuncAttr, dtype_of
from tfir.passes.native.builder import Builder, Dims, Tensor, Unsupported, unless
from tfir.passes.shapes.facts import Fact
from tfir.passes.shapes.rules import infer
from tfir.runtime.kernels.registry import REPLACED, Kernel

Rule = Callable[..., Any]
F = TypeVar("F", bound=Rule)

RULES: dict[str, Rule] = {}
LENIENT: set[str] = set()
"""Ops whose rules are also given the inputs that could not be lowered."""
ON_COMPLEX: dict[str, Rule] = {}
"""The rules to use instead when an input is complex."""


def rule(*op_types: str, lenient: bool = False, takes_complex: bool = False) -> Callable[[F], F]:
    def register(function: F) -> F:
        ON_COMPLEX.update(dict.fromkeys(op_types if takes_complex else (), function))
        RULES.update(dict.fromkeys(op_types, function))
        LENIENT.update(op_types if lenient else ())
        return function

    return register


def has_rule(op_type: str) -> bool:
    """A rule imitates tfir's own kernel, so it does not hold for a user's."""
    return op_type in RULES and op_type not in REPLACED


@attrs.frozen(eq=False)
class Refused:
    """Stands for a value that has no native code. That matters only if something needs it."""

    node: tfg.NodeOp
    reason: Unsupported


class Lowering(Protocol):
    builder: Builder

    def kernel(self, node: tfg.NodeOp) -> Kernel: ...

    def function(self, callee: FuncAttr) -> tfg.FuncOp: ...

    def call(self, callee: FuncAttr, arguments: Sequence[Any]) -> list[Any]: ...


@attrs.frozen
class Site:
    """One node that is being lowered."""

    lowering: Lowering
    node: tfg.NodeOp
    inputs: Sequence[Any]

    @property
    def builder(self) -> Builder:
        return self.lowering.builder

    @property
    def op(self) -> str:
        return self.node.op_type

    def __getitem__(self, attribute: str) -> Any:
        return self.node.attrs[attribute]

    @property
    def dtype(self) -> DType:
        dtype = dtype_of(self.node.outputs[0].type)
        assert dtype is not None
        return dtype

    @property
    def shape(self) -> Dims:
        """The first output's shape, by the rules of shape inference."""
        shape = infer(self.node, [Fact(x.dtype, x.shape, x.known) for x in self.inputs])[0].shape
        unless(shape is not None and None not in shape, "the result's shape is not known")
        return tuple(size or 0 for size in shape or ())

    def run(self, *arrays: Any) -> list[Any]:
        """The outputs of the node's NumPy kernel."""
        result = self.lowering.kernel(self.node)(*arrays)
        return list(result) if isinstance(result, list | tuple) else [result]


def stand_in(x: Tensor) -> Any:
    """An array of the tensor's type that takes no memory, for a kernel that reads no element."""
    return np.broadcast_to(np.zeros((), x.dtype.numpy), x.shape)
