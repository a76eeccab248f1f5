"""Gradients of elementwise functions, from the function's result `y` and the gradient `dy`."""

from collections.abc import Callable
from typing import Any

import numpy as np

from tfir.dialects.proto.tensors import Array
from tfir.runtime.kernels.arguments import require
from tfir.runtime.kernels.elementwise import zero_where
from tfir.runtime.kernels.registry import Kernel, kernel


def _reciprocal(y: Array, dy: Array) -> Array:
    return zero_where(dy == 0, -dy * np.square(y.conj()))


# Where `y` can be infinite or zero, a gradient of zero stays zero rather than become NaN.
_GRADIENTS: dict[str, Callable[[Array, Array], Any]] = {
    "InvGrad": _reciprocal,
    "ReciprocalGrad": _reciprocal,
    "RsqrtGrad": lambda y, dy: zero_where(dy == 0, -0.5 * (dy * y.conj()) * np.square(y.conj())),
    "SigmoidGrad": lambda y, dy: dy * ((1 - y) * y),
    "SqrtGrad": lambda y, dy: zero_where(dy == 0, 0.5 * dy / y.conj()),
    "TanhGrad": lambda y, dy: dy * (1 - y * y),
}


@kernel(*_GRADIENTS)
def gradient(*, op: str) -> Kernel:
    formula = _GRADIENTS[op]

    def run(y: Array, dy: Array) -> Array:
        require(y.size == dy.size, "the result and its gradient must have one size")
        return np.asarray(formula(y, dy.reshape(y.shape)), y.dtype)

    return run
