"""The geometry of sliding windows, for kernels, shape inference and the native compiler alike.

Nothing here touches data. A `Window` covers the spatial dimensions only; `spatial`,
`spatial_padding` and `spatial_attribute` pick those out of the full lists that ops carry.
"""

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypeVar

import attrs

from tfir.dialects.proto.errors import InvalidArgumentError, OpError, UnimplementedError

T = TypeVar("T")


@attrs.frozen
class Window:
    """Output `o` reads the inputs `o * stride + k * dilation - before`, for `k` below `kernel`."""

    kernel: tuple[int, ...]
    strides: tuple[int, ...]
    dilations: tuple[int, ...]
    before: tuple[int, ...]
    after: tuple[int, ...]
    output: tuple[int, ...]


class Tap(NamedTuple):
    """One position of the kernel: the outputs for which it is not padding, and what they read."""

    offset: tuple[int, ...]
    outputs: tuple[slice, ...]
    inputs: tuple[slice, ...]


def window(
    sizes: Sequence[int],
    kernel: Sequence[int],
    strides: Sequence[int],
    dilations: Sequence[int] | None = None,
    padding: str = "VALID",
    explicit: Sequence[int] = (),
) -> Window:
    """Slide `kernel` over `sizes`. For EXPLICIT padding, `explicit` is before, after, before..."""
    rank = len(sizes)
    dilations = dilations or (1,) * rank
    if padding != "EXPLICIT":
        explicit = (0, 0) * rank
    if not rank == len(kernel) == len(strides) == len(dilations) == len(explicit) / 2:
        raise InvalidArgumentError(f"the window must have {rank} spatial dimensions")
    extents = [
        extent(sizes[i], kernel[i], strides[i], dilations[i], padding, explicit[2 * i : 2 * i + 2])
        for i in range(rank)
    ]
    before, after, output = zip(*extents, strict=True)
    return Window(tuple(kernel), tuple(strides), tuple(dilations), before, after, output)


def extent(
    size: int, kernel: int, stride: int, dilation: int, padding: str, explicit: Sequence[int] = ()
) -> tuple[int, int, int]:
    """The padding before, the padding after and the output size of one dimension."""
    if stride < 1 or dilation < 1:
        raise InvalidArgumentError(
            f"strides and dilations must be positive, got {stride} and {dilation}"
        )
    span = (kernel - 1) * dilation + 1
    if padding == "SAME":
        output = -(-size // stride)
        needed = max((output - 1) * stride + span - size, 0)
        return needed // 2, needed - needed // 2, output
    before, after = explicit if padding == "EXPLICIT" else (0, 0)
    if before < 0 or after < 0:
        raise InvalidArgumentError(f"padding must not be negative, got {before} and {after}")
    room = size + before + after - span + stride
    # TensorFlow divides toward zero, so a window that is a little too large gives no output.
    if room <= -stride:
        raise InvalidArgumentError(
            f"a window of {span} does not fit in a dimension of {size + before + after}"
        )
    return before, after, max(room, 0) // stride


def channels_first(data_format: str) -> bool:
    return data_format.startswith("NC") or data_format == "CHANNELS_FIRST"


def spatial(values: Sequence[T], data_format: str) -> tuple[T, ...]:
    """The spatial part of a shape, or of an attribute with a value for each dimension."""
    return tuple(values[2:] if channels_first(data_format) else values[1:-1])


def channel(values: Sequence[T], data_format: str) -> T:
    """The channel part of a shape, or of an attribute with a value for each dimension."""
    return values[1 if channels_first(data_format) else -1]


def full_shape(batch: T, sizes: Sequence[T], channels: T, data_format: str) -> tuple[T, ...]:
    """The inverse of `spatial` and `channel`."""
    return (batch, channels, *sizes) if channels_first(data_format) else (batch, *sizes, channels)


def spatial_attribute(
    name: str,
    values: Sequence[int],
    rank: int,
    data_format: str,
    refusal: type[OpError] = UnimplementedError,
) -> tuple[int, ...]:
    """`spatial`, for an attribute that must be 1 in the batch and channel dimensions.

    `rank` counts the spatial dimensions. Ops differ in the error class that they refuse with.
    """
    if len(values) != rank + 2:
        raise InvalidArgumentError(f"{name} must have {rank + 2} values, got {list(values)}")
    if values[0] != 1 or channel(values, data_format) != 1:
        raise refusal(f"{name} must be 1 for the batch and the channels, got {list(values)}")
    if min(values) < 1:
        raise InvalidArgumentError(f"{name} must be positive, got {list(values)}")
    return spatial(values, data_format)


def spatial_padding(explicit_paddings: Sequence[int], data_format: str) -> tuple[int, ...]:
    """The `explicit` argument of `window`, from an `explicit_paddings` attribute."""
    first = channels_first(data_format)
    inner = tuple(explicit_paddings[4:] if first else explicit_paddings[2:-2])
    if sum(map(abs, explicit_paddings)) != sum(map(abs, inner)):
        raise InvalidArgumentError("the batch and the channels cannot be padded")
    return inner


def axis_taps(window: Window, axis: int, size: int) -> list[tuple[int, slice, slice]]:
    """The `Tap`s of one dimension. Those that only ever meet padding are left out."""
    stride, dilation = window.strides[axis], window.dilations[axis]
    before, output = window.before[axis], window.output[axis]
    lowest = max(-(((output - 1) * stride - before) // dilation), 0)
    highest = min((size - 1 + before) // dilation, window.kernel[axis] - 1)
    offsets: Sequence[int] = range(lowest, highest + 1)
    if output * size < len(offsets):
        # Windows far apart, over little input: most of that range meets only padding.
        reached = (at + before - index * stride for index in range(output) for at in range(size))
        offsets = sorted({far // dilation for far in reached if far // dilation in offsets})
    found = []
    for offset in offsets:
        shift = offset * dilation - before
        first, last = max(-(shift // stride), 0), min((size - 1 - shift) // stride, output - 1)
        if first <= last:
            inputs = slice(first * stride + shift, last * stride + shift + 1, stride)
            found.append((offset, slice(first, last + 1), inputs))
    return found


def taps(window: Window, sizes: Sequence[int]) -> Iterator[Tap]:
    """The positions of the kernel that meet the input, in row-major order."""
    for parts in itertools.product(*(axis_taps(window, *axis) for axis in enumerate(sizes))):
        yield Tap(*zip(*parts, strict=True))
