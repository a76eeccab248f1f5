"""Grappler's fusion of a chain of unary ops."""

from collections.abc import Sequence
from functools import reduce

import numpy as np

from tfir.dialects.proto.errors import InvalidArgumentError
from tfir.runtime.kernels import registry
from tfir.runtime.kernels.registry import Kernel, kernel

_FUSIBLE = """Abs Acos Acosh Asin Asinh Atan Atanh Ceil Cos Cosh Elu Exp Expm1 Floor Inv Log Log1p
Neg Reciprocal Relu Relu6 Rint Round Rsqrt Selu Sigmoid Sin Sinh Sqrt Square Tan Tanh"""


def _unary(op: str) -> Kernel:
    factory = registry.find(op) if op in _FUSIBLE.split() else None
    if factory is None:
        raise InvalidArgumentError(f"{op!r} cannot be part of a composition")
    return registry.instantiate(factory, {"op": op, "is_constant": lambda: False})


@kernel("_UnaryOpsComposition")
def composition(*, op_names: Sequence[str]) -> Kernel:
    steps = [*map(_unary, op_names)]
    return lambda x: reduce(lambda value, step: np.asarray(step(value)), steps, x)
