"""Max and average pooling."""

from collections.abc import Mapping, Sequence
from typing import Any

import attrs
import numpy as np

from tfir.dialects.proto.errors import InvalidArgumentError, UnimplementedError
from tfir.dialects.proto.tensors import Array
from tfir.runtime.kernels import windows
from tfir.runtime.kernels.arguments import require, require_rank, vector, widen
from tfir.runtime.kernels.channels import ALL, from_channels_last, to_channels_last
from tfir.runtime.kernels.numeric import finite_range, full_range
from tfir.runtime.kernels.registry import Kernel, kernel
from tfir.runtime.kernels.windows import Window


@attrs.frozen
class Pooling:
    """The attributes of a pooling op, for its spatial dimensions."""

    kernel: tuple[int, ...]
    strides: tuple[int, ...]
    padding: str
    explicit: tuple[int, ...]
    data_format: str
    depth: int
    """How many channels MaxPool pools into one, if nothing else. MaxPoolWithArgmax ignores it."""

    @classmethod
    def of(cls, op: str, attributes: Mapping[str, Any], *given: Array) -> "Pooling":
        """`given` is `ksize` and `strides`, for the ops that take them as inputs."""
        ksize = vector(given[0], "ksize") if given else attributes["ksize"]
        strides = vector(given[1], "strides") if given else attributes["strides"]
        rank, data_format = 5 if "3D" in op else 4, attributes.get("data_format", "NHWC")
        if data_format == "NCHW_VECT_C":
            raise UnimplementedError("the NCHW_VECT_C format is not supported")
        for name, values in (("ksize", ksize), ("strides", strides)):
            if len(values) != rank or min(values) < 1:
                raise InvalidArgumentError(
                    f"{name} must be {rank} positive values, got {list(values)}"
                )
        if ksize[0] != 1 or strides[0] != 1:
            raise UnimplementedError("pooling across the batch is not supported")
        size, depth = windows.spatial(ksize, data_format), windows.channel(ksize, data_format)
        if depth != 1 and (
            op not in ("MaxPool", "MaxPoolV2", "MaxPoolWithArgmax")
            or max(size) != 1
            or windows.channel(strides, data_format) != depth
        ):
            raise UnimplementedError(
                "only max pooling can cross channels: without overlap, and across nothing else"
            )
        explicit = windows.spatial_padding(attributes.get("explicit_paddings", ()), data_format)
        strides = windows.spatial(strides, data_format)
        return cls(size, strides, attributes["padding"], explicit, data_format, depth)

    def arrange(self, x: Array, what: str = "the input") -> Array:
        """`x` as it is computed with: channels last, and no narrower than float32."""
        require_rank(x, len(self.kernel) + 2, what)
        return to_channels_last(widen(x), self.data_format)

    def restore(self, x: Array, like: Array) -> Array:
        return from_channels_last(x, self.data_format).astype(like.dtype, copy=False)

    def window(self, sizes: Sequence[int]) -> Window:
        found = windows.window(sizes, self.kernel, self.strides, None, self.padding, self.explicit)
        if self.explicit:
            fits = all(pad < self.kernel[i // 2] for i, pad in enumerate(self.explicit))
            require(fits, "the padding must be smaller than the window")
        return found


def start_of_maximum(dtype: np.dtype[Any], rank: int) -> Any:
    """TensorFlow passes over NaN, and in two dimensions starts from the lowest finite value."""
    return (finite_range if rank == 4 else full_range)(dtype)[0]


def pool(function: np.ufunc, x: Array, window: Window, initial: Any) -> Array:
    """Reduce each window of `x` into a new array. Padding takes no part.

    A box is reduced one dimension after another, so its cost is the sum of its sides.
    """
    for axis, count in enumerate(window.output):
        lead, size = (ALL,) * (axis + 1), x.shape[axis + 1]
        out = np.full((*x.shape[: axis + 1], count, *x.shape[axis + 2 :]), initial, x.dtype)
        if count < min(window.kernel[axis], size):
            for index in range(count):
                start = index * window.strides[axis] - window.before[axis]
                part = x[*lead, max(start, 0) : start + window.kernel[axis]]
                function.reduce(
                    part,
                    axis + 1,
                    out=out[*lead, index : index + 1],
                    keepdims=True,
                    initial=initial,
                )
        elif out.size:
            for _, outputs, inputs in windows.axis_taps(window, axis, size):
                target = out[*lead, outputs]
                function(target, x[*lead, inputs], out=target)
        x = out
    return x


def window_counts(window: Window, sizes: Sequence[int], dtype: np.dtype[Any]) -> Array:
    """How many inputs each window covers, as [*output, 1]."""
    counts = np.ones((), dtype)
    for axis, size in enumerate(sizes):
        starts = np.arange(window.output[axis]) * window.strides[axis] - window.before[axis]
        covered = np.minimum(starts + window.kernel[axis], size) - np.maximum(starts, 0)
        counts = counts[..., None] * covered.astype(dtype)
    return counts[..., None]


def _max_pool(pooling: Pooling, x: Array) -> Array:
    maps = pooling.arrange(x)
    if pooling.depth == 1:
        window = pooling.window(maps.shape[1:-1])
        start = start_of_maximum(x.dtype, x.ndim)
        return pooling.restore(pool(np.fmax, maps, window, start), x)
    groups, rest = divmod(maps.shape[-1], pooling.depth)
    if rest:
        raise UnimplementedError("a window across channels must divide their number")
    return pooling.restore(maps.reshape(*maps.shape[:-1], groups, pooling.depth).max(-1), x)


@kernel("MaxPool", "MaxPool3D")
def max_pool(*, op: str, attrs: Mapping[str, Any]) -> Kernel:
    pooling = Pooling.of(op, attrs)
    return lambda x: _max_pool(pooling, x)


@kernel("MaxPoolV2")
def max_pool_v2(*, op: str, attrs: Mapping[str, Any]) -> Kernel:
    return lambda x, ksize, strides: _max_pool(Pooling.of(op, attrs, ksize, strides), x)


@kernel("AvgPool", "AvgPool3D")
def avg_pool(*, op: str, attrs: Mapping[str, Any]) -> Kernel:
    pooling = Pooling.of(op, attrs)

    def run(x: Array) -> Array:
        maps = pooling.arrange(x)
        window = pooling.window(maps.shape[1:-1])
        out = pool(np.add, maps, window, 0)
        out /= window_counts(window, maps.shape[1:-1], out.dtype)
        return pooling.restore(out, x)

    return run
