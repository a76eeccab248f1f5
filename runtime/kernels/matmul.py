"""Products of matrices."""

from typing import Any

import numpy as np

from tfir.dialects.proto.dtypes import DType
from tfir.dialects.proto.errors import InvalidArgumentError
from tfir.dialects.proto.tensors import Array
from tfir.runtime.kernels import unfused
from tfir.runtime.kernels.arguments import require, widen
from tfir.runtime.kernels.numeric import BLOCK, adjoint, is_half, is_integer
from tfir.runtime.kernels.registry import Kernel, kernel

_FEW_TERMS = 512


def rounds_each_term(dtype: np.dtype[Any], terms: int) -> bool:
    """A small product in double precision can round as TensorFlow's does, at little cost."""
    return dtype.char in "dD" and terms <= _FEW_TERMS


def product(a: Array, b: Array) -> Any:
    """The products of two batches of matrices, which broadcast."""
    if a.shape[-1] != b.shape[-2]:
        raise InvalidArgumentError(
            f"inner dimensions must match, got {list(a.shape)} and {list(b.shape)}"
        )
    if not a.size or not b.size:  # NumPy would still visit each matrix of the batch
        batch = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
        return np.zeros((*batch, a.shape[-2], b.shape[-1]), a.dtype)
    if is_half(a):
        return product(widen(a), widen(b)).astype(a.dtype)
    if is_integer(a) and a.size * b.shape[-1] > BLOCK and _exact_in_doubles(a, b):
        return product(a.astype(float), b.astype(float)).astype(np.int64).astype(a.dtype)
    if rounds_each_term(a.dtype, max(a.size * b.shape[-1], b.size * a.shape[-2])):
        return unfused.product(a, b)
    if b.ndim == 2 < a.ndim:  # one large product is faster than many small ones
        return (a.reshape(-1, len(b)) @ b).reshape(*a.shape[:-1], b.shape[1])
    return a @ b


def _exact_in_doubles(a: Array, b: Array) -> bool:
    """BLAS has no integer routines, but doubles hold small integers exactly."""
    left, right = (max(int(x.max()), -int(x.min())) for x in (a, b))
    return bool(left * right * a.shape[-1] < 2**53)


@kernel("MatMul")
def mat_mul(*, transpose_a: bool, transpose_b: bool) -> Kernel:
    def run(a: Array, b: Array) -> Any:
        if a.ndim != 2 or b.ndim != 2:
            raise InvalidArgumentError(f"needs matrices, got {list(a.shape)} and {list(b.shape)}")
        return product(a.T if transpose_a else a, b.T if transpose_b else b)

    return run


@kernel("SparseMatMul")
def sparse_mat_mul(*, transpose_a: bool, transpose_b: bool) -> Kernel:
    """Its inputs are dense: their sparsity is only a hint."""
    multiply = mat_mul(transpose_a=transpose_a, transpose_b=transpose_b)
    return lambda a, b: multiply(widen(a), widen(b))


@kernel("BatchMatMul", "BatchMatMulV2", "BatchMatMulV3")
def batch_mat_mul(*, op: str, adj_x: bool, adj_y: bool, Tout: DType | None = None) -> Kernel:
    def run(a: Array, b: Array) -> Any:
        if a.ndim < 2 or b.ndim < 2:
            raise InvalidArgumentError(f"needs matrices, got {list(a.shape)} and {list(b.shape)}")
        if op == "BatchMatMul":
            require(a.shape[:-2] == b.shape[:-2], "the batch dimensions must be equal")
        if Tout is not None:
            a, b = a.astype(Tout.numpy, copy=False), b.astype(Tout.numpy, copy=False)
        return product(adjoint(a) if adj_x else a, adjoint(b) if adj_y else b)

    return run
