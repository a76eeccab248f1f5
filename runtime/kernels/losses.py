"""Loss functions, and isotonic regression."""

from collections.abc import Sequence

import numpy as np

from tfir.dialects.proto.dtypes import DType
from tfir.dialects.proto.tensors import Array
from tfir.runtime.kernels.activation import log_softmax
from tfir.runtime.kernels.arguments import (
    require,
    require_indices,
    require_rank,
    require_shape,
    widen,
)
from tfir.runtime.kernels.registry import Kernel, kernel, plain_kernel


@plain_kernel("L2Loss")
def l2_loss(x: Array) -> Array:
    return np.asarray(np.square(widen(x)).sum() / 2).astype(x.dtype)


@plain_kernel("SoftmaxCrossEntropyWithLogits")
def softmax_cross_entropy(features: Array, labels: Array) -> Sequence[Array]:
    logits, targets = np.broadcast_arrays(widen(features), widen(labels))
    require_rank(logits, 2, "logits and labels, once broadcast,")
    logs = log_softmax(logits)
    loss, backprop = (targets * -logs).sum(1), np.exp(logs) - targets
    return loss.astype(features.dtype, copy=False), backprop.astype(features.dtype, copy=False)


@plain_kernel("SparseSoftmaxCrossEntropyWithLogits")
def sparse_softmax_cross_entropy(features: Array, labels: Array) -> Sequence[Array]:
    require_rank(features, 2, "logits")
    require_shape(labels, features.shape[:1], "labels")
    require(features.shape[1], "there must be at least one class")
    require_indices(labels, features.shape[1], "labels")
    logs, chosen = log_softmax(widen(features)), (np.arange(len(labels)), labels)
    loss = 0 - logs[chosen]
    backprop = np.exp(logs, out=logs)
    backprop[chosen] -= 1
    return loss.astype(features.dtype, copy=False), backprop.astype(features.dtype, copy=False)


@kernel("IsotonicRegression")
def isotonic_regression(*, output_dtype: DType) -> Kernel:
    from scipy import optimize

    def run(x: Array) -> Sequence[Array]:
        require(x.ndim, "the input must have at least one dimension")
        out, segments = np.empty(x.shape, output_dtype.numpy), np.zeros(x.shape, np.int32)
        for index in np.ndindex(x.shape[:-1]) if x.size else ():
            row = x[index].astype(np.float64)
            out[index] = fit = optimize.isotonic_regression(row, increasing=False).x
            # TensorFlow does not pool equal neighbours: a segment ends wherever its errors cancel.
            slack = 4 * np.finfo(np.float64).eps * abs(row).cumsum()
            ends = (abs((row - fit).cumsum()) <= slack)[:-1] | (fit[1:] != fit[:-1])
            segments[index][1:] = ends.cumsum()
        return out, segments

    return run
