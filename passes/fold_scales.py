import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import SSAValue
from xdsl.passes import ModulePass

from tfir.dialects import tfg
from tfir.dialects.proto.dtypes import DType
from tfir.dialects.proto.tensors import Array, TensorValue
from tfir.passes.rewriting.edges import users
from tfir.passes.rewriting.scope import Scope, scopes
from tfir.runtime.kernels.windows import channels_first

# The ops that are linear in their second input, and the rank that it must have.
_LINEAR = {"BatchMatMulV2": 2, "Conv2D": 4, "Conv3D": 5, "DepthwiseConv2dNative": 4, "MatMul": 2}
_BATCH_NORMS = ("FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3")
_AFFINE = ("Add", "AddV2", "BiasAdd", "Div", "Mul", "RealDiv", "Sub", *_BATCH_NORMS)
_SMALL = 1 << 14
"""Weights of up to this many elements may be copied, or expanded from a splat."""


@dataclass(frozen=True)
class FoldScales(ModulePass):
    """Fold batch norms, scales and offsets into the weights of convolutions and MatMul.

    A run of such per-channel steps with constant operands becomes new weights and at most one
    BiasAdd. Results change by rounding. It applies to float32 and float64, where all the new
    numbers are finite and nothing else reads the steps between or shares large weights.
    """

    name = "fold-scales"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for scope in scopes(op, *_LINEAR):
            for node in scope.sweep(_LINEAR):
                weights = scope.constant(node.inputs[1])
                if weights is not None and _is_foldable(scope, node, weights):
                    with np.errstate(all="ignore"):
                        _fold(scope, node, weights)


class _Layout(NamedTuple):
    """Where the channels are in a linear op's result."""

    rank: int
    is_first: bool
    channels: int


class _Affine(NamedTuple):
    """`x * scale + offset`, in float64 and per channel."""

    scale: Array | float = 1.0
    offset: Array | float = 0.0


def _is_foldable(scope: Scope, node: tfg.NodeOp, weights: TensorValue) -> bool:
    is_float = weights.dtype in (DType.float32, DType.float64)
    is_plain = node.attrs.get("data_format") != "NCHW_VECT_C"
    is_plain &= not scope.aliases_variable(node.inputs[0])
    is_stored = 0 < weights.size <= max(_SMALL, 2 * weights.stored().size)
    return is_float and is_plain and is_stored and len(weights.shape) == _LINEAR[node.op_type]


def _channel_shape(node: tfg.NodeOp, weights: TensorValue) -> tuple[int, ...]:
    """The shape in which a value for each output channel broadcasts against the weights."""
    if node.op_type == "DepthwiseConv2dNative":
        return weights.shape[2:]
    is_transposed = node.attrs.get("transpose_b") or node.attrs.get("adj_y")
    return (weights.shape[0], 1) if is_transposed else weights.shape[-1:]


def _fold(scope: Scope, node: tfg.NodeOp, weights: TensorValue) -> None:
    shape = _channel_shape(node, weights)
    is_first = channels_first(node.attrs.get("data_format", "NHWC"))
    layout = _Layout(len(weights.shape), is_first, math.prod(shape))
    last, steps, total = node, 0, _Affine(np.ones(layout.channels), np.zeros(layout.channels))
    while scope.is_private(last) and last.results[0].first_use:
        (user,) = users(last)
        if not isinstance(user, tfg.NodeOp) or user.op_type not in _AFFINE:
            break
        if user in scope.fed or user.control_inputs:
            break
        if (step := _as_affine(scope, user, last.results[0], layout)) is None:
            break
        total = _Affine(total.scale * step.scale, total.offset * step.scale + step.offset)
        last, steps = user, steps + 1
    scale, offset = (np.asarray(part).astype(weights.dtype.numpy) for part in total)
    is_scaled = (scale != 1).any()
    if not (steps > 1 or is_scaled or last.op_type in _BATCH_NORMS):
        return
    inputs = list(node.inputs)
    scaled = weights.array()
    if is_scaled:
        owner = tfg.producer(inputs[1])
        if weights.size > _SMALL and not (owner and scope.is_private(owner)):
            return
        scaled = scaled * scale.reshape(shape)
    # A scale of zero would turn an infinite result into NaN in one form only.
    if not (np.isfinite(scaled).all() and np.isfinite(offset).all() and scale.all()):
        return
    if is_scaled:
        inputs[1] = scope.add_constant(node, "weights", scaled)
    linear = tfg.copy_node(node, [*inputs, *node.control_inputs])
    if not offset.any():
        linear.node_name = last.node_name
        scope.substitute(last, linear)
        return
    bias = scope.add_constant(node, "bias", offset)
    scope.insert(linear, node)
    attrs = {"data_format": "NCHW" if is_first else "NHWC"}
    scope.become(last, "BiasAdd", [linear.results[0], bias], attrs)


def _as_affine(scope: Scope, node: tfg.NodeOp, x: SSAValue, layout: _Layout) -> _Affine | None:
    """What a node does to its input `x`, if that is to scale and shift each channel."""
    op_type, is_left = node.op_type, node.inputs[0] is x
    tensors = [scope.constant(value) for value in node.inputs if value is not x]
    operands = [t.array().astype(np.float64) for t in tensors if _is_small_float(t, layout) and t]
    if not operands or len(operands) < len(tensors):
        return None
    if op_type in ("BiasAdd", *_BATCH_NORMS):
        is_first = channels_first(node.attrs["data_format"])
        are_vectors = all(each.shape == (layout.channels,) for each in operands)
        if not (is_left and are_vectors and is_first == layout.is_first):
            return None
        return (
            _Affine(1.0, operands[0])
            if op_type == "BiasAdd"
            else _batch_norm(scope, node, operands, layout)
        )
    if (values := _per_channel(operands[0], layout)) is None:
        return None
    if op_type in ("Add", "AddV2"):
        return _Affine(1.0, values)
    if op_type == "Sub":
        return _Affine(1.0, -values) if is_left else _Affine(-1.0, values)
    if op_type in ("Div", "RealDiv") and is_left:
        return _Affine(1 / values)
    return _Affine(values) if op_type == "Mul" else None


def _is_small_float(tensor: TensorValue | None, layout: _Layout) -> bool:
    if tensor is None or len(tensor.shape) > layout.rank:
        return False
    return tensor.dtype.is_floating and tensor.size in (1, layout.channels)


def _per_channel(operand: Array, layout: _Layout) -> Array | None:
    dims = (1,) * (layout.rank - operand.ndim) + operand.shape
    is_aligned = len(dims) == layout.rank and dims[1 if layout.is_first else -1] == operand.size
    return operand.ravel() if is_aligned else None


def _batch_norm(
    scope: Scope, node: tfg.NodeOp, operands: list[Array], layout: _Layout
) -> _Affine | None:
    further = enumerate(node.outputs[1:], start=1)
    if any(v.first_use or f"{node.node_name}:{i}" in scope.fetches for i, v in further):
        return None
    if node.attrs["is_training"] or layout.rank < 4:
        return None
    scale, offset, mean, variance = operands
    gain = scale / np.sqrt(variance + node.attrs["epsilon"])
    return _Affine(gain, offset - mean * gain)
