"""Ops that move blocks between space, batch and depth, and ops that convert data formats."""

import math
from collections.abc import Sequence

import numpy as np

from tfir.dialects.proto.errors import UnimplementedError
from tfir.dialects.proto.tensors import Array
from tfir.runtime.kernels.arguments import require, require_rank, vector
from tfir.runtime.kernels.joining import padded, padding_pairs
from tfir.runtime.kernels.registry import Kernel, kernel, plain_kernel


def _check_block(x: Array, block: Sequence[int]) -> None:
    require(x.ndim > len(block), f"the input must have rank above {len(block)}, got {x.ndim}")
    require(min(block, default=1) >= 1, f"block_shape {list(block)} must be positive")


def _space_to_batch(x: Array, block: Sequence[int], paddings: Array) -> Array:
    _check_block(x, block)
    count = len(block)
    rest = x.shape[1 + count :]
    x = padded(x, [(0, 0), *padding_pairs(paddings, count), *[(0, 0)] * len(rest)])
    split: list[int] = []
    for size, step in zip(x.shape[1:], block, strict=False):
        require(size % step == 0, f"a padded size of {size} is not a multiple of {step}")
        split += size // step, step
    order = (*range(2, 2 * count + 1, 2), 0, *range(1, 2 * count + 2, 2))
    blocks = x.reshape(len(x), *split, math.prod(rest)).transpose(order)
    return blocks.reshape(len(x) * math.prod(block), *split[::2], *rest)


def _batch_to_space(x: Array, block: Sequence[int], crops: Array) -> Array:
    _check_block(x, block)
    count = len(block)
    batch, extra = divmod(len(x), math.prod(block))
    require(not extra, f"a batch of {len(x)} is not a multiple of block_shape {list(block)}")
    spatial, rest = x.shape[1 : 1 + count], x.shape[1 + count :]
    sizes = [size * step for size, step in zip(spatial, block, strict=True)]
    kept = [slice(None)]
    for size, (start, end) in zip(sizes, padding_pairs(crops, count, "crops"), strict=True):
        require(start + end <= size, f"cannot crop [{start}, {end}] from a size of {size}")
        kept.append(slice(start, size - end))
    order = (count, *(axis for i in range(count) for axis in (count + 1 + i, i)), -1)
    blocks = x.reshape(*block, batch, *spatial, math.prod(rest)).transpose(order)
    return blocks.reshape(batch, *sizes, *rest)[tuple(kept)]


@plain_kernel("SpaceToBatchND")
def space_to_batch_nd(x: Array, block_shape: Array, paddings: Array) -> Array:
    return _space_to_batch(x, vector(block_shape, "block_shape"), paddings)


@plain_kernel("BatchToSpaceND")
def batch_to_space_nd(x: Array, block_shape: Array, crops: Array) -> Array:
    return _batch_to_space(x, vector(block_shape, "block_shape"), crops)


@kernel("SpaceToBatch", "BatchToSpace")
def square_blocks(*, op: str, block_size: int) -> Kernel:
    move = _space_to_batch if op == "SpaceToBatch" else _batch_to_space

    def run(x: Array, borders: Array) -> Array:
        require_rank(x, 4, "the input")
        return move(x, (block_size, block_size), borders)

    return run


def _space_to_depth(x: Array, size: int) -> Array:
    batch, height, width, depth = x.shape
    require(
        height % size == width % size == 0,
        f"height {height} and width {width} must be multiples of block_size {size}",
    )
    blocks = x.reshape(batch, height // size, size, width // size, size * depth)
    return blocks.swapaxes(2, 3).reshape(batch, height // size, width // size, size**2 * depth)


def _depth_to_space(x: Array, size: int) -> Array:
    batch, height, width, depth = x.shape
    require(depth % size**2 == 0, f"depth {depth} must be a multiple of {size**2}")
    blocks = x.reshape(batch, height, width, size, depth // size)
    return blocks.swapaxes(2, 3).reshape(batch, height * size, width * size, depth // size**2)


@kernel("SpaceToDepth", "DepthToSpace")
def depth_blocks(*, op: str, block_size: int, data_format: str = "NHWC") -> Kernel:
    if data_format not in ("NHWC", "NCHW"):
        raise UnimplementedError(f"data_format {data_format} is not supported")
    move = _space_to_depth if op == "SpaceToDepth" else _depth_to_space

    def run(x: Array) -> Array:
        require_rank(x, 4, "the input")
        if data_format == "NHWC":
            return move(x, block_size)
        return move(x.transpose(0, 2, 3, 1), block_size).transpose(0, 3, 1, 2)

    return run


def _positions(letters: str, within: str) -> list[int]:
    """Where each letter of one data format is in another."""
    require(
        len(letters) in (4, 5) and sorted(set(letters)) == sorted(letters) == sorted(within),
        f"formats {letters!r} and {within!r} must be orders of the same 4 or 5 letters",
    )
    return [within.index(letter) for letter in letters]


@kernel("DataFormatDimMap")
def data_format_dim_map(*, src_format: str, dst_format: str) -> Kernel:
    table = np.array(_positions(src_format, dst_format))
    return lambda x: table.astype(x.dtype)[x % len(table)]


@kernel("DataFormatVecPermute")
def data_format_vec_permute(*, src_format: str, dst_format: str) -> Kernel:
    full = _positions(dst_format, src_format)
    spatial = [letter for letter in src_format if letter in "DHW"]
    short = [spatial.index(letter) for letter in dst_format if letter in spatial]

    def run(x: Array) -> Array:
        order = full if x.shape[:1] == (len(full),) else short
        require(
            x.shape in ((len(order),), (len(order), 2)) and len(full) - len(order) in (0, 2),
            f"shape {list(x.shape)} is not a value or a pair for each of {src_format!r}, "
            "or for each of its spatial dimensions",
        )
        return x[order]

    return run
