"""Ops that build a larger tensor from whole ones: concatenation, tiling and padding."""

from collections.abc import Sequence

import numpy as np

from tfir.dialects.proto import shapes
from tfir.dialects.proto.errors import InvalidArgumentError
from tfir.dialects.proto.tensors import Array
from tfir.runtime.kernels.arguments import (
    normalize_axis,
    require,
    require_rank,
    scalar,
    vector,
    widen,
    zeros,
)
from tfir.runtime.kernels.registry import Kernel, kernel, plain_kernel
from tfir.runtime.kernels.shape import dimensions, only_element
from tfir.runtime.kernels.slicing import along

# Whether each mode of MirrorPad leaves the border element out of the mirror image.
MIRROR_OFFSETS = {"REFLECT": 1, "SYMMETRIC": 0}


def padding_pairs(paddings: Array, rank: int, what: str = "paddings") -> list[list[int]]:
    """How much goes before and after each of `rank` dimensions."""
    if paddings.shape != (rank, 2):
        raise InvalidArgumentError(
            f"{what} must have shape [{rank}, 2], got {list(paddings.shape)}"
        )
    pairs: list[list[int]] = paddings.tolist()
    for before, after in pairs:
        if before < 0 or after < 0:
            raise InvalidArgumentError(f"{what} must not be negative, got {pairs}")
    return pairs


def padded(x: Array, pairs: Sequence[Sequence[int]], value: Array | None = None) -> Array:
    """`x` with a border of `value`, or of zeros. It is several times quicker than `np.pad`."""
    shape, inside = [], []
    for size, (before, after) in zip(x.shape, pairs, strict=True):
        shape.append(before + size + after)
        inside.append(slice(before, before + size))
    if tuple(shape) == x.shape:
        return x
    result = zeros(shape, x.dtype) if value is None else np.full(shape, value, x.dtype)
    result[tuple(inside)] = x
    return result


def _concatenate(values: Sequence[Array], axis: Array) -> Array:
    return np.concatenate(values, only_element(axis, "axis"))


@plain_kernel("Concat")
def concat(axis: Array, *values: Array) -> Array:
    return _concatenate(values, axis)


@plain_kernel("ConcatV2")
def concat_v2(*inputs: Array) -> Array:
    return _concatenate(inputs[:-1], inputs[-1])


@plain_kernel("ConcatOffset")
def concat_offset(concat_dim: Array, *inputs: Array) -> list[Array]:
    sizes = [vector(shape, "each shape") for shape in inputs]
    require(len(set(map(len, sizes))) == 1, f"shapes {sizes} must have one rank")
    table = np.array(inputs)
    axis = normalize_axis(scalar(concat_dim, "concat_dim"), table.shape[1])
    others = np.delete(table, axis, 1)
    require((others == others[0]).all(), f"shapes {sizes} may differ only in dimension {axis}")
    offsets = np.zeros_like(table)
    offsets[1:, axis] = table[:-1, axis].cumsum()
    return list(offsets)


@kernel("Pack")
def pack(*, axis: int) -> Kernel:
    def run(*values: Array) -> Array:
        first = values[0]
        dim = normalize_axis(axis, first.ndim + 1)
        if dim == 0 and first.dtype.kind != "O":
            return np.array(values)  # much the quickest way to make a shape from its sizes
        return np.stack(values, dim)

    return run


@kernel("ParallelConcat")
def parallel_concat(*, shape: shapes.Shape) -> Kernel:
    def run(*values: Array) -> Array:
        result = np.concatenate(values)
        require(
            result.shape == shape and all(len(value) == 1 for value in values),
            f"each value must be one row of shape {shapes.describe(shape)}",
        )
        return result

    return run


def _multiples(x: Array, multiples: Array) -> tuple[int, ...]:
    counts = dimensions(multiples, "multiples")
    if len(counts) != x.ndim:
        raise InvalidArgumentError(f"multiples must have length {x.ndim}, got {len(counts)}")
    return counts


@plain_kernel("Tile")
def tile(x: Array, multiples: Array) -> Array:
    counts = _multiples(x, multiples)
    shape = [count * size for count, size in zip(counts, x.shape, strict=True)]
    if 0 in shape:
        return np.empty(shape, x.dtype)
    # Innermost first, so that each step copies the longest runs that it can.
    for axis in reversed(range(x.ndim)):
        if counts[axis] != 1:
            outer = x.shape[:axis]
            x = x.reshape(*outer, 1, -1).repeat(counts[axis], axis).reshape(*outer, *shape[axis:])
    return x


@plain_kernel("TileGrad")
def tile_grad(x: Array, multiples: Array) -> Array:
    split: list[int] = []
    for count, size in zip(_multiples(x, multiples), x.shape, strict=True):
        require(count and size % count == 0, f"{count} tiles cannot make a dimension of {size}")
        split += count, size // count
    return np.asarray(widen(x).reshape(split).sum(tuple(range(0, len(split), 2))), x.dtype)


@plain_kernel("Pad", "PadV2")
def pad(x: Array, paddings: Array, value: Array | None = None) -> Array:
    if value is not None:
        require_rank(value, 0, "constant_values")
    return padded(x, padding_pairs(paddings, x.ndim), value)


def _check_mirror(before: int, after: int, size: int, mode: str) -> None:
    if max(before, after) > size - MIRROR_OFFSETS[mode]:
        raise InvalidArgumentError(
            f"paddings [{before}, {after}] are too large to {mode} a dimension of {size}"
        )


def mirror_padded(x: Array, pairs: Sequence[Sequence[int]], mode: str) -> Array:
    """`x` with a border that mirrors it, in mode REFLECT or SYMMETRIC."""
    for size, (before, after) in zip(x.shape, pairs, strict=True):
        _check_mirror(before, after, size, mode)
    result, skip = padded(x, pairs), MIRROR_OFFSETS[mode]
    for axis, (before, after) in enumerate(pairs):
        lines, end = result.swapaxes(0, axis), before + x.shape[axis]
        if before:
            lines[:before] = lines[before + skip : 2 * before + skip][::-1]
        if after:
            lines[end:] = lines[end - skip - after : end - skip][::-1]
    return result


@kernel("MirrorPad")
def mirror_pad(*, mode: str) -> Kernel:
    return lambda x, paddings: mirror_padded(x, padding_pairs(paddings, x.ndim), mode)


@kernel("MirrorPadGrad")
def mirror_pad_grad(*, mode: str) -> Kernel:
    skip = MIRROR_OFFSETS[mode]

    def run(x: Array, paddings: Array) -> Array:
        result = x.copy()
        for axis, (before, after) in enumerate(padding_pairs(paddings, x.ndim)):
            lines, end = result.swapaxes(0, axis), x.shape[axis] - after
            _check_mirror(before, after, end - before, mode)
            lines[before + skip : 2 * before + skip] += lines[:before][::-1]
            lines[end - skip - after : end - skip] += lines[end:][::-1]
            result = result[along(axis, slice(before, end))]
        return result

    return run
