"""Accumulators, in which synchronous replicas gather their gradients. Stale ones are dropped."""

import threading
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from tfir.dialects.proto import shapes
from tfir.dialects.proto.dtypes import DType
from tfir.dialects.proto.tensors import Array
from tfir.runtime.kernels import elements, resources
from tfir.runtime.kernels.arguments import frozen, require, require_rank, scalar, vector
from tfir.runtime.kernels.context import Context
from tfir.runtime.kernels.registry import Kernel, kernel, plain_kernel
from tfir.runtime.kernels.resources import Handle, Resource, resource_of
from tfir.runtime.kernels.segment import sum_rows


class Rows(NamedTuple):
    """The sum for each index, and how many terms it has. A dense gradient is a single row."""

    indices: Array
    sums: Array
    counts: Array

    @classmethod
    def of(cls, indices: Array, values: Array) -> "Rows":
        return cls(frozen(indices), frozen(values), np.ones(len(indices), np.int64))

    def plus(self, other: "Rows") -> "Rows":
        require(self.sums.shape[1:] == other.sums.shape[1:], "the gradients must have one shape")
        indices, *terms = map(np.concatenate, zip(self, other, strict=True))
        distinct, slots = np.unique(indices, return_inverse=True)
        return Rows(distinct, *(sum_rows(each, slots, len(distinct)) for each in terms))


class Accumulator(Resource):
    kind = "dense accumulator"

    def __init__(self, name: str, attrs: Mapping[str, Any], context: Context) -> None:
        super().__init__(name)
        self.dtype: DType = attrs["dtype"]
        self.shape: shapes.Shape = attrs["shape"]
        self.step = self.count = 0
        self._averages = attrs["reduction_type"] == "MEAN"
        self._total: Rows | None = None
        self._context, self._changed = context, threading.Condition()

    def add(self, gradient: Rows) -> None:
        with self._changed:
            self._total = gradient if self._total is None else self._total.plus(gradient)
            self.count += 1
            self._changed.notify_all()

    def take(self, required: int) -> tuple[Array, Array]:
        """The indices and their gradients. This ends the step."""
        require(required > 0, f"num_required must be positive, got {required}")
        with self._changed:
            self._context.wait(self._changed, lambda: self.count >= required)
            assert self._total is not None
            indices, sums, counts = self._total
            self._total, self.count, self.step = None, 0, self.step + 1
        return indices, (sums.T / counts.astype(sums.dtype)).T if self._averages else sums


class SparseAccumulator(Accumulator):
    kind = "sparse accumulator"


def _accumulator(handle: Handle, kind: type[Accumulator], dtype: DType) -> Accumulator:
    found = resource_of(handle, kind)
    require(type(found) is kind and found.dtype is dtype, f"it is a {found.dtype} {found.kind}")
    return found


def _versions(name: str) -> tuple[str, str]:
    return name, f"Resource{name}"


@kernel(*_versions("ConditionalAccumulator"), "SparseConditionalAccumulator")
def accumulator(*, op: str, node_name: str, attrs: Mapping[str, Any], context: Context) -> Kernel:
    kind = SparseAccumulator if op.startswith("Sparse") else Accumulator
    key, as_reference = resources.shared_key(kind, attrs), not op.startswith("Resource")
    return resources.shared(context, key, lambda: kind(node_name, attrs, context), as_reference)


@kernel(*_versions("AccumulatorApplyGradient"))
def apply_dense(*, dtype: DType) -> Kernel:
    def run(handle: Handle, local_step: Array, gradient: Array) -> None:
        target = _accumulator(handle, Accumulator, dtype)
        if scalar(local_step, "local_step") >= target.step:
            elements.require_fit(gradient.shape, target.shape)
            target.add(Rows.of(np.zeros(1, np.int64), gradient[None]))

    return run


@kernel("SparseAccumulatorApplyGradient")
def apply_sparse(*, dtype: DType, has_known_shape: bool) -> Kernel:
    def run(handle: Handle, local_step: Array, indices: Array, values: Array, shape: Array) -> None:
        target = _accumulator(handle, SparseAccumulator, dtype)
        if scalar(local_step, "local_step") < target.step:
            return
        require_rank(indices, 1, "gradient_indices")
        require(values.shape[:1] == indices.shape, "there must be one row for each index")
        if target.shape:
            rank, height = len(target.shape), target.shape[0]
            if has_known_shape:
                elements.require_fit(tuple(vector(shape, "gradient_shape")[:rank]), target.shape)
            require(values.ndim >= rank, f"the gradient must have rank {rank} or more")
            elements.require_fit(values.shape[1:rank], target.shape[1:])
            require(height is None or (indices < height).all(), f"an index is past row {height}")
        target.add(Rows.of(indices, values))

    return run


@kernel(*_versions("AccumulatorTakeGradient"))
def take_dense(*, dtype: DType) -> Kernel:
    def run(handle: Handle, num_required: Array) -> Array:
        source = _accumulator(handle, Accumulator, dtype)
        return source.take(scalar(num_required, "num_required"))[1][0, ...]

    return run


@kernel("SparseAccumulatorTakeGradient")
def take_sparse(*, dtype: DType) -> Kernel:
    def run(handle: Handle, num_required: Array) -> tuple[Array, Array, Array]:
        source = _accumulator(handle, SparseAccumulator, dtype)
        indices, values = source.take(scalar(num_required, "num_required"))
        height = source.shape[0] if source.shape else None
        shape = (-1 if height is None else height, *values.shape[1:])
        return indices, values, np.array(shape, np.int64)

    return run


@plain_kernel(*_versions("AccumulatorSetGlobalStep"))
def set_global_step(handle: Handle, step: Array) -> None:
    resource_of(handle, Accumulator).step = scalar(step, "new_global_step")


@plain_kernel(*_versions("AccumulatorNumAccumulated"))
def num_accumulated(handle: Handle) -> np.int32:
    return np.int32(resource_of(handle, Accumulator).count)
