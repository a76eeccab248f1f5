"""Gradients of elementwise functions, from the function's result `y` and the gradient `dy`."""

from collections.abc import Callable
from typing import Any

import numpy as np

from tfir.dialects.proto.tensors import Array
from tfir.runtime.kernels.arguments import require
from tfir.runtime.kernels.registry import Kernel, kernel

_GRADIENTS: dict[str, Callable[[Array, Array], Any]] = {
    "InvGrad": lambda y, dy: -dy * (y * y),
    "ReciprocalGrad": lambda y, dy: -dy * (y * y),
    "RsqrtGrad": lambda y, dy: -0.5 * (dy * y) * (y * y),
    "SigmoidGrad": lambda y, dy: dy * ((1 - y) * y),
    "SqrtGrad": lambda y, dy: 0.5 * dy / y,
    "TanhGrad": lambda y, dy: dy * (1 - y * y),
}


@kernel(*_GRADIENTS)
def gradient(*, op: str) -> Kernel:
    formula = _GRADIENTS[op]

    def run(y: Array, dy: Array) -> Array:
        require(y.size == dy.size, "the result and its gradient must have one size")
        result = formula(y.conj() if y.dtype.kind == "c" else y, dy.reshape(y.shape))
        return np.asarray(result, y.dtype)

    return run
