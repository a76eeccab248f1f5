"""Convolutions and batch norms that graph optimizers have fused with their neighbours."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from tfir.dialects.proto.errors import UnimplementedError
from tfir.dialects.proto.tensors import Array
from tfir.runtime.kernels import activation
from tfir.runtime.kernels.arguments import require, require_rank, widen
from tfir.runtime.kernels.convolution import Convolution
from tfir.runtime.kernels.joining import mirror_pad
from tfir.runtime.kernels.normalization import fused_batch_norm
from tfir.runtime.kernels.registry import Kernel, kernel
from tfir.runtime.kernels.resize import resize


def _stage(name: str, attributes: Mapping[str, Any]) -> tuple[int, Kernel]:
    """One of `fused_ops`: how many arguments it takes after the running value, and its kernel."""
    data_format = attributes["data_format"]
    match name:
        case "BiasAdd":
            return 1, activation.bias_add(data_format=data_format)
        case "Add":
            return 1, np.add
        case "FusedBatchNorm":
            normalize = fused_batch_norm(
                op=name,
                epsilon=attributes["epsilon"],
                exponential_avg_factor=1.0,
                data_format=data_format,
                is_training=False,
            )
            return 4, lambda *inputs: normalize(*inputs)[0]
        case "LeakyRelu":
            return 0, activation.leaky_relu(alpha=attributes["leakyrelu_alpha"])
        case "Relu" | "Relu6" | "Elu":
            return 0, getattr(activation, name.lower())
    raise UnimplementedError(f"{name!r} cannot be fused with a convolution")


@kernel("_FusedConv2D", "_FusedConv3D", "_FusedDepthwiseConv2dNative")
def fused_convolution(*, op: str, attrs: Mapping[str, Any], fused_ops: Sequence[str]) -> Kernel:
    require(fused_ops, "fused_ops must not be empty")
    if attrs.get("filter_format", "HWIO") != "HWIO" or attrs.get("padding_list"):
        raise UnimplementedError("only HWIO filters, without a padding_list, are supported")
    convolve, stages = Convolution.of(op, attrs), [_stage(name, attrs) for name in fused_ops]
    wanted = sum(count for count, _ in stages)

    def run(x: Array, filters: Array, *arguments: Array) -> Array:
        require(len(arguments) == wanted, f"the fused ops take {wanted} arguments")
        out, rest = convolve(widen(x), filters), map(widen, arguments)
        for count, stage in stages:
            out = stage(out, *(next(rest) for _ in range(count)))
        return out.astype(x.dtype, copy=False)

    return run


@kernel("FusedPadConv2D", "FusedResizeAndPadConv2D")
def fused_pad_convolution(
    *, attrs: Mapping[str, Any], mode: str, resize_align_corners: bool = False
) -> Kernel:
    convolve, pad = Convolution.of("FusedPadConv2D", attrs), mirror_pad(mode=mode)
    stretch = resize(op="ResizeBilinear", align_corners=resize_align_corners)

    def run(x: Array, *rest: Array) -> Array:
        *size, paddings, filters = rest
        require_rank(x, 4, "the input")
        padded = pad(stretch(x, *size).astype(x.dtype, copy=False) if size else x, paddings)
        require(not paddings[[0, 3]].any(), "the batch and the channels cannot be padded")
        return convolve(padded, filters)

    return run


@kernel("_FusedBatchNormEx")
def fused_batch_norm_ex(*, attrs: Mapping[str, Any], activation_mode: str) -> Kernel:
    require(activation_mode in ("Identity", "Relu"), f"cannot activate by {activation_mode!r}")
    names = ("epsilon", "exponential_avg_factor", "data_format", "is_training")
    normalize = fused_batch_norm(op="FusedBatchNormV3", **{name: attrs[name] for name in names})

    def run(*inputs: Array) -> Sequence[Array]:
        y, *statistics = normalize(*inputs[:5])
        y = sum(inputs[5:], y)
        return activation.relu(y) if activation_mode == "Relu" else y, *statistics

    return run
