"""Shape rules for convolution, pooling, normalization, losses and images."""

from collections.abc import Sequence

from tfir.dialects.proto import shapes
from tfir.dialects.tfg import NodeOp
from tfir.passes.shapes.facts import Dims, Fact, Unknown, broadcast, known, product, replaced, same
from tfir.passes.shapes.table import Outputs, rule
from tfir.runtime.kernels import windows
from tfir.runtime.kernels.arguments import require
from tfir.runtime.kernels.convolution import Convolution
from tfir.runtime.kernels.pooling import Pooling


def _slide(sizes: Dims, kernel: Dims, dilations: Sequence[int], op: Convolution | Pooling) -> Dims:
    return tuple(
        None
        if size is None or span is None
        else windows.extent(size, span, stride, dilation, op.padding, op.explicit[2 * i :][:2])[2]
        for i, (size, span, stride, dilation) in enumerate(
            zip(sizes, kernel, op.strides, dilations, strict=True)
        )
    )


@rule("Conv2D Conv3D DepthwiseConv2dNative _FusedConv2D _FusedDepthwiseConv2dNative")
def convolution(node: NodeOp, x: Fact, filters: Fact, *fused: Fact) -> Outputs:
    op = Convolution.of(node.op_type.removeprefix("_Fused"), node.attrs)
    rank, layout = len(op.strides) + 2, op.data_format
    dims, weights = x.ranked(rank), filters.ranked(rank, "the filter")
    sizes, channels = windows.spatial(dims, layout), windows.channel(dims, layout)
    if None not in (*sizes, channels, *weights):
        sizes = op.window(known((1, *sizes, channels)), known(weights)).output
    else:
        sizes = _slide(sizes, weights[:-2], op.dilations, op)
    outputs = product(weights[-2:]) if op.depthwise else weights[-1]
    return windows.full_shape(dims[0], sizes, outputs, layout)


@rule("Conv")
def any_convolution(node: NodeOp, x: Fact, filters: Fact) -> Outputs:
    if node.attrs["batch_dims"] != 1:
        raise Unknown
    return convolution(node, x, filters)


@rule("Conv2DBackpropInput")
def transposed_convolution(node: NodeOp, sizes: Fact, filters: Fact, x: Fact) -> Outputs:
    given = sizes.as_shape()
    if len(given) != 2:
        return given
    # Only the height and the width are given.
    channels = filters.ranked(4, "the filter")[2]
    return windows.full_shape(x.ranked(4)[0], given, channels, node.attrs["data_format"])


@rule("AvgPool3DGrad AvgPoolGrad Conv3DBackpropInputV2 DepthwiseConv2dNativeBackpropInput")
def input_gradient(node: NodeOp, sizes: Fact, *rest: Fact) -> Outputs:
    return sizes.as_shape()


@rule("Conv2DBackpropFilter Conv3DBackpropFilterV2 DepthwiseConv2dNativeBackpropFilter")
def filter_gradient(node: NodeOp, x: Fact, sizes: Fact, gradient: Fact) -> Outputs:
    return sizes.as_shape()


@rule("AvgPool AvgPool3D MaxPool MaxPool3D MaxPoolV2 MaxPoolWithArgmax")
def pooling(node: NodeOp, x: Fact, *given: Fact) -> Outputs:
    values = [each.value for each in given if each.value is not None]
    if len(values) < len(given):
        return (None,) * 4
    op = Pooling.of(node.op_type, node.attrs, *values)
    dims, layout = x.ranked(len(op.kernel) + 2), op.data_format
    sizes, channels = windows.spatial(dims, layout), windows.channel(dims, layout)
    if op.depth != 1:
        raise Unknown
    require(len(op.explicit) == 2 * len(sizes) or op.padding != "EXPLICIT", "paddings are missing")
    sizes = _slide(sizes, op.kernel, (1,) * len(sizes), op)
    return [windows.full_shape(dims[0], sizes, channels, layout)] * 2


@rule("MaxPool3DGrad MaxPoolGrad MaxPoolGradV2 BatchNormWithGlobalNormalization")
def like_input(node: NodeOp, x: Fact, *rest: Fact) -> Outputs:
    return x.shape


def _with_channels(node: NodeOp, x: Fact, vector: Fact) -> Dims:
    require(len(x.dims) >= 2, f"the input must have rank 2 or more, got {shapes.describe(x.dims)}")
    first = windows.channels_first(node.attrs.get("data_format", "NHWC"))
    axis = 1 if first else len(x.dims) - 1
    count = same([x.dims[axis], *vector.ranked(1, "a per-channel input")], "the channels")
    return replaced(x.dims, axis, count)


@rule("BiasAdd BiasAddV1")
def bias_add(node: NodeOp, x: Fact, bias: Fact) -> Outputs:
    return _with_channels(node, x, bias)


@rule("BiasAddGrad")
def bias_add_grad(node: NodeOp, x: Fact) -> Outputs:
    if len(x.dims) < 2:
        raise Unknown
    return (windows.channel(x.dims, node.attrs["data_format"]),)


@rule("FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3")
def batch_norm(node: NodeOp, x: Fact, scale: Fact, *rest: Fact) -> Outputs:
    return [_with_channels(node, x, scale), scale.ranked(1), scale.ranked(1)]


@rule("SoftmaxCrossEntropyWithLogits")
def cross_entropy(node: NodeOp, logits: Fact, labels: Fact) -> Outputs:
    dims = broadcast(logits.dims, labels.dims)
    return [dims[:1], dims]


@rule("SparseSoftmaxCrossEntropyWithLogits")
def sparse_cross_entropy(node: NodeOp, logits: Fact, labels: Fact) -> Outputs:
    dims = logits.ranked(2, "the logits")
    return [dims[:1], dims]


@rule("ResizeArea ResizeBicubic ResizeBilinear ResizeNearestNeighbor ScaleAndTranslate")
def resize(node: NodeOp, images: Fact, size: Fact, *rest: Fact) -> Outputs:
    batch, _, _, channels = images.ranked(4, "the images")
    return (batch, *_height_and_width(size), channels)


@rule("CropAndResize")
def crop_and_resize(node: NodeOp, images: Fact, boxes: Fact, indices: Fact, size: Fact) -> Outputs:
    count = boxes.shape[0] if boxes.shape and len(boxes.shape) == 2 and boxes.shape[1] else None
    return (count, *_height_and_width(size), images.ranked(4, "the images")[3])


def _height_and_width(size: Fact) -> Dims:
    sizes = size.as_shape() if size.is_static else (None, None)
    require(len(sizes) == 2, f"the size must have 2 elements, got {len(sizes)}")
    return sizes


@rule("ExtractImagePatches")
def image_patches(node: NodeOp, images: Fact) -> Outputs:
    batch, *sizes, channels = images.ranked(4, "the images")
    kernel, strides, rates = (node.attrs[name][1:3] for name in ("ksizes", "strides", "rates"))
    op = Pooling(kernel, strides, node.attrs["padding"], (), "NHWC", 1)
    return (batch, *_slide(tuple(sizes), kernel, rates, op), product([channels, *kernel]))


@rule("DecodeWav")
def decode_wav(node: NodeOp, contents: Fact) -> Outputs:
    desired = (node.attrs[name] for name in ("desired_samples", "desired_channels"))
    return [tuple(count if count > 0 else None for count in desired), ()]


@rule("AudioSpectrogram")
def spectrogram(node: NodeOp, audio: Fact) -> Outputs:
    samples, channels = audio.ranked(2)
    window, stride = node.attrs["window_size"], node.attrs["stride"]
    require(window > 1 and stride > 0, "the window must be above 1, and the stride above 0")
    frames = None if samples is None else max((samples - window) // stride + 1, 0)
    return (channels, frames, (1 << (window - 1).bit_length()) // 2 + 1)


@rule("Mfcc")
def mfcc(node: NodeOp, spectrogram: Fact, sample_rate: Fact) -> Outputs:
    return (*spectrogram.ranked(3)[:2], max(node.attrs["dct_coefficient_count"], 0))
