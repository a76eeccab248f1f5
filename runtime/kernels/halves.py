"""Large half and bfloat16 tensors. NumPy's own loops take their elements one at a time."""

from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar

import numpy as np

from tfir.dialects.proto.dtypes import DType
from tfir.dialects.proto.tensors import Array
from tfir.runtime.kernels.arguments import every_half
from tfir.runtime.kernels.numeric import BLOCK, widened
from tfir.runtime.kernels.registry import Kernel, kernel

F = TypeVar("F", bound=Kernel)

_HALVES = (DType.float16, DType.bfloat16)


@cache
def _table(function: Kernel, dtype: np.dtype[Any]) -> Array:
    return np.asarray(function(every_half(dtype)))


def unary(function: Kernel, dtype: DType | None) -> Kernel:
    """A function that treats each element alone. Of 65,536 possible halves, it sees each once."""
    if dtype not in _HALVES:
        return function
    return lambda x: function(x) if x.size < BLOCK else _table(function, x.dtype).take(x.view("u2"))


def unary_kernel(op_type: str) -> Callable[[F], F]:
    """`plain_kernel`, for a `unary` function."""

    def register(function: F) -> F:
        kernel(op_type)(lambda *, T=None: unary(function, T))
        return function

    return register


def register_ordering(op_type: str, ufunc: np.ufunc) -> None:
    """A comparison or an extreme, which loses nothing in float32 and is quicker there."""
    kernel(op_type)(lambda *, T: widened(ufunc) if T in _HALVES else ufunc)
