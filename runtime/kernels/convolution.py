"""Convolutions: dense, grouped and depthwise, in one to three dimensions, and their gradients."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import attrs
import numpy as np

from tfir.dialects.proto.errors import InvalidArgumentError, OpError, UnimplementedError
from tfir.dialects.proto.tensors import Array
from tfir.runtime.kernels import windows
from tfir.runtime.kernels.arguments import require, require_rank, vector, widen
from tfir.runtime.kernels.channels import ALL, from_channels_last, patches, to_channels_last
from tfir.runtime.kernels.registry import Kernel, kernel
from tfir.runtime.kernels.windows import Window

_BLOCK_BYTES = 1 << 20
"""How much of the matrix of patches exists at a time, unless the filter is larger."""
_LONG_ROW = 256
"""From this many channels, an inner loop over the channels alone is long enough."""


@attrs.frozen
class Convolution:
    """The attributes of a convolution, for its spatial dimensions."""

    strides: tuple[int, ...]
    dilations: tuple[int, ...]
    padding: str
    explicit: tuple[int, ...]
    data_format: str
    depthwise: bool

    @classmethod
    def of(cls, op: str, attributes: Mapping[str, Any]) -> "Convolution":
        strides, padding = attributes["strides"], attributes["padding"]
        rank = len(strides) - 2 if op == "Conv" else 3 if "3D" in op else 2
        require(1 <= rank <= 3, f"strides must have 3 to 5 values, got {list(strides)}")
        data_format = attributes.get("data_format", "NHWC")
        if data_format == "NCHW_VECT_C":
            raise UnimplementedError("the NCHW_VECT_C format is not supported")
        explicit = attributes.get("explicit_paddings", ())
        count = 2 * len(strides) if padding == "EXPLICIT" else 0
        require(len(explicit) == count, f"{padding} padding takes {count} explicit_paddings")
        dilations = attributes.get("dilations") or (1,) * len(strides)
        refusal: type[OpError] = InvalidArgumentError
        if op in ("Conv", "Conv2D", "_FusedConv2D"):
            refusal = UnimplementedError
        return cls(
            windows.spatial_attribute("strides", strides, rank, data_format, refusal),
            windows.spatial_attribute("dilations", dilations, rank, data_format, refusal),
            padding,
            windows.spatial_padding(explicit, data_format),
            data_format,
            depthwise="Depthwise" in op,
        )

    def arrange(self, x: Array, what: str) -> Array:
        """`x` as it is computed with: channels last, and no narrower than float32."""
        require_rank(x, len(self.strides) + 2, what)
        return to_channels_last(widen(x), self.data_format)

    def grouped(self, shape: Sequence[int]) -> tuple[int, ...]:
        """A filter's shape as [*kernel, channels of a group, outputs of all groups]."""
        if len(shape) != len(self.strides) + 2 or min(shape) < 0:
            raise InvalidArgumentError(
                f"the filter must have rank {len(self.strides) + 2}, got shape {list(shape)}"
            )
        return (*shape[:-2], 1, shape[-2] * shape[-1]) if self.depthwise else tuple(shape)

    def window(self, shape: Sequence[int], filter_shape: Sequence[int]) -> Window:
        """The window of a filter over an input whose channels are last."""
        channels, (*size, depth, outputs) = shape[-1], filter_shape
        if self.depthwise:
            fits = channels == depth
        else:
            groups, rest = divmod(channels, max(depth, 1))
            fits = depth > 0 and rest == 0 and outputs % max(groups, 1) == 0
        if not fits:
            raise InvalidArgumentError(
                f"a filter of shape {list(filter_shape)} does not fit {channels} input channels"
            )
        return windows.window(
            shape[1:-1], size, self.strides, self.dilations, self.padding, self.explicit
        )

    def __call__(self, x: Array, filters: Array) -> Array:
        maps, shape = self.arrange(x, "the input"), self.grouped(filters.shape)
        require(self.depthwise or 0 not in shape[:-1], "the filter must not be empty")
        window = self.window(maps.shape, filters.shape)
        out = convolve(maps, widen(filters).reshape(shape), window)
        return from_channels_last(out, self.data_format).astype(x.dtype, copy=False)


def convolve(x: Array, filters: Array, window: Window) -> Array:
    """Correlate [batch, *sizes, channels] with [*kernel, channels of a group, outputs]."""
    depth, outputs = filters.shape[-2:]
    out = np.empty((len(x), *window.output, outputs), x.dtype)
    if not (out.size and x.size and filters.size):
        out.fill(0)
        return out
    view, groups = patches(x, window), x.shape[-1] // depth
    if groups == 1:
        _multiply_patches(view, filters, out)
    elif depth == 1:
        _multiply_channels(view, filters, out)
    else:
        width = outputs // groups
        for group in range(groups):
            mine = slice(group * width, (group + 1) * width)
            channels = view[..., group * depth : (group + 1) * depth]
            # Slicing the last axis leaves the others mergeable, so the product lands in `out`.
            _multiply_patches(channels, filters[..., mine], out[..., mine])
    return out


def _multiply_patches(view: Array, filters: Array, out: Array) -> None:
    """Copy patches into the rows of a matrix, a block at a time, and multiply by the filter."""
    matrix = filters.reshape(-1, filters.shape[-1])
    depth, width = matrix.shape
    if view.flags.c_contiguous:
        blocks: Iterator[tuple[Any, ...]] = iter([()])
    else:
        # BLAS repacks the filter for every block, so a block is never much smaller than it.
        rows = max(_BLOCK_BYTES // (depth * view.itemsize), width)
        blocks = _blocks(out.shape[:-1], rows)
    for block in blocks:
        np.matmul(view[block].reshape(-1, depth), matrix, out=out[block].reshape(-1, width))


def _blocks(shape: Sequence[int], limit: int) -> Iterator[tuple[Any, ...]]:
    """Indices that cut `shape` into contiguous pieces of about `limit` elements."""
    axis = next(axis for axis in range(len(shape)) if math.prod(shape[axis + 1 :]) <= limit)
    pieces = -(-shape[axis] // (limit // math.prod(shape[axis + 1 :])))
    step = -(-shape[axis] // pieces)
    for outer in np.ndindex(*shape[:axis]):
        for start in range(0, shape[axis], step):
            yield (*outer, slice(start, start + step))


def _multiply_channels(view: Array, filters: Array, out: Array) -> None:
    """A depthwise convolution, in which each channel has filters of its own."""
    rank, channels = filters.ndim - 2, view.shape[-1]
    size, offsets = filters.shape[:rank], "ijk"[:rank]
    multiplier, subscripts = out.shape[-1] // channels, f"...{offsets}c,{offsets}c->...c"
    if multiplier > 1:
        for index in range(multiplier):
            mine = np.ascontiguousarray(filters[..., 0, index::multiplier])
            out[..., index::multiplier] = np.einsum(subscripts, view, mine)
    elif channels < _LONG_ROW and view.strides[rank] == channels * view.itemsize:
        # At stride 1, a filter repeated along the row makes a whole row one inner loop.
        rows = np.moveaxis(view, rank, -2).reshape(*out.shape[:rank], *size, -1)
        repeated = np.tile(filters[..., 0, :], out.shape[-2])
        np.einsum(subscripts, rows, repeated, out=out.reshape(*out.shape[:rank], -1))
    else:
        np.einsum(subscripts, view, filters[..., 0, :], out=out)


@kernel("Conv2D", "Conv3D", "DepthwiseConv2dNative")
def convolution(*, op: str, attrs: Mapping[str, Any]) -> Kernel:
    return Convolution.of(op, attrs)


@kernel("Conv")
def batched_convolution(*, attrs: Mapping[str, Any], batch_dims: int, groups: int) -> Kernel:
    plain = Convolution.of("Conv", attrs)
    if groups != 1:
        raise UnimplementedError("Conv takes its groups from the filter; `groups` must be 1")

    def run(x: Array, filters: Array) -> Array:
        require(batch_dims >= 0, f"batch_dims must not be negative, got {batch_dims}")
        require_rank(x, batch_dims + len(plain.strides) + 1, "the input")
        batch = x.shape[:batch_dims]
        out = plain(x.reshape(math.prod(batch), *x.shape[batch_dims:]), filters)
        return out.reshape(batch + out.shape[1:])

    return run


def _sizes(x: Array, is_shape: bool, what: str) -> list[int]:
    return vector(x, what) if is_shape else list(x.shape)


def _require_gradients(gradients: Array, batch: int, window: Window, outputs: int) -> None:
    expected = (batch, *window.output, outputs)
    if gradients.shape != expected:
        raise InvalidArgumentError(
            f"out_backprop must have the output's shape {list(expected)} (channels last), "
            f"got {list(gradients.shape)}"
        )


def _by_group(x: Array, groups: int) -> Array:
    """[..., channels] as [groups, the rest, channels of a group]."""
    return x.reshape(-1, groups, x.shape[-1] // groups).swapaxes(0, 1)


@kernel(
    "Conv2DBackpropInput",
    "Conv2DBackpropInputV2",
    "Conv3DBackpropInput",
    "Conv3DBackpropInputV2",
    "DepthwiseConv2dNativeBackpropInput",
)
def backprop_input(*, op: str, attrs: Mapping[str, Any]) -> Kernel:
    """Also known as transposed convolution."""
    forward = Convolution.of(op, attrs)
    takes_shape = op not in ("Conv2DBackpropInputV2", "Conv3DBackpropInput")
    data_format = forward.data_format

    def run(like: Array, filters: Array, out_backprop: Array) -> Array:
        gradients = forward.arrange(out_backprop, "out_backprop")
        weights = widen(filters).reshape(forward.grouped(filters.shape))
        sizes = _sizes(like, takes_shape, "input_sizes")
        if len(sizes) == 2 and op == "Conv2DBackpropInput":
            sizes = list(windows.full_shape(len(gradients), sizes, filters.shape[-2], data_format))
        require(len(sizes) == gradients.ndim, f"the input must have rank {gradients.ndim}")
        shape = (
            sizes[0],
            *windows.spatial(sizes, data_format),
            windows.channel(sizes, data_format),
        )
        window = forward.window(shape, filters.shape)
        _require_gradients(gradients, shape[0], window, weights.shape[-1])
        out = np.zeros(shape, gradients.dtype)
        if out.size and gradients.size:
            groups = shape[-1] // weights.shape[-2]
            for tap in windows.taps(window, shape[1:-1]):
                part, target = gradients[ALL, *tap.outputs], out[ALL, *tap.inputs]
                if groups == shape[-1] == part.shape[-1]:
                    target += part * weights[tap.offset][0]
                else:
                    matrices = _by_group(weights[tap.offset], groups).swapaxes(1, 2)
                    product = _by_group(part, groups) @ matrices
                    target += product.swapaxes(0, 1).reshape(target.shape)
        return from_channels_last(out, data_format).astype(filters.dtype, copy=False)

    return run


@kernel(
    "Conv2DBackpropFilter",
    "Conv2DBackpropFilterV2",
    "Conv3DBackpropFilter",
    "Conv3DBackpropFilterV2",
    "DepthwiseConv2dNativeBackpropFilter",
)
def backprop_filter(*, op: str, attrs: Mapping[str, Any]) -> Kernel:
    forward = Convolution.of(op, attrs)
    takes_shape = op not in ("Conv2DBackpropFilterV2", "Conv3DBackpropFilter")

    def run(x: Array, like: Array, out_backprop: Array) -> Array:
        maps = forward.arrange(x, "the input")
        gradients = forward.arrange(out_backprop, "out_backprop")
        shape = _sizes(like, takes_shape, "filter_sizes")
        out = np.zeros(forward.grouped(shape), maps.dtype)
        window = forward.window(maps.shape, shape)
        _require_gradients(gradients, len(maps), window, out.shape[-1])
        if out.size and maps.size:
            groups = maps.shape[-1] // out.shape[-2]
            for tap in windows.taps(window, maps.shape[1:-1]):
                inputs = _by_group(maps[ALL, *tap.inputs], groups).swapaxes(1, 2)
                product = inputs @ _by_group(gradients[ALL, *tap.outputs], groups)
                out[tap.offset] = product.swapaxes(0, 1).reshape(out.shape[-2:])
        return out.reshape(shape).astype(x.dtype, copy=False)

    return run
