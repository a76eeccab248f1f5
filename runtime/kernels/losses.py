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
        require_rank(x, 2, "the input")
        out, segments = np.empty(x.shape, output_dtype.numpy), np.empty(x.shape, np.int32)
        for index, row in enumerate(x.astype(np.float64) if x.size else ()):
            fit = optimize.isotonic_regression(row, increasing=False)
            out[index] = fit.x
            segments[index] = np.arange(len(fit.blocks) - 1).repeat(np.diff(fit.blocks))
        return out, segments

    return run
