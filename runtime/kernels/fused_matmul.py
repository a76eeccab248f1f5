"""The fused product that Grappler leaves in the graphs that it has optimized."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from tfir.dialects.proto.errors import UnimplementedError
from tfir.dialects.proto.tensors import Array
from tfir.runtime.kernels import activation, elementwise, special
from tfir.runtime.kernels.arguments import require
from tfir.runtime.kernels.matmul import mat_mul
from tfir.runtime.kernels.numeric import widened
from tfir.runtime.kernels.registry import Kernel, kernel


def _approximate_gelu(x: Array) -> Any:
    return 0.5 * x * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x)))


_ACTIVATIONS: dict[str, Kernel] = {
    "Elu": activation.elu,
    "GeluApproximate": _approximate_gelu,
    "GeluExact": lambda x: 0.5 * x * special.erfc(x * -math.sqrt(0.5)),
    "Relu": activation.relu,
    "Relu6": activation.relu6,
    "Sigmoid": elementwise.sigmoid,
    "Tanh": np.tanh,
}


@kernel("_FusedMatMul")
def fused_mat_mul(
    *, transpose_a: bool, transpose_b: bool, fused_ops: Sequence[str], leakyrelu_alpha: float
) -> Kernel:
    known = _ACTIVATIONS | {"LeakyRelu": activation.leaky_relu(alpha=leakyrelu_alpha)}
    if list(fused_ops[:1]) != ["BiasAdd"] or not known.keys() >= set(fused_ops[1:]):
        raise UnimplementedError(f"cannot fuse {list(fused_ops)} into a product")
    multiply = mat_mul(transpose_a=transpose_a, transpose_b=transpose_b)
    add_bias = activation.bias_add()

    def run(a: Array, b: Array, *arguments: Array) -> Any:
        require(len(arguments) == 1, f"needs one bias, got {len(arguments)} arguments")
        result = add_bias(multiply(a, b), arguments[0].reshape(-1))
        for name in fused_ops[1:]:
            result = known[name](result)
        return result

    return widened(run)
