"""Rules for ops that only move elements.

Most ask the op's NumPy kernel where the elements go, so that this is written once: a kernel that
gives a view shows its strides, and any other is run on the elements' positions.
"""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import attrs
import numpy as np

from tfir.dialects.prim.layout import Layout, dense, strided
from tfir.dialects.proto.dtypes import DType
from tfir.passes.native.builder import Operand, Tensor, unless
from tfir.passes.native.rules.table import Site, rule, stand_in
from tfir.runtime.kernels import graph, joining
from tfir.runtime.kernels.arguments import normalize_axis

_ALL = slice(None)
_MOST_POSITIONS = 1 << 24


@rule(*graph.IDENTITIES, "DeepCopy", "Snapshot")
def identity(site: Site, x: Any) -> Any:
    return x


@rule("IdentityN", "NoOp", lenient=True)
def identities(site: Site, *inputs: Any) -> Sequence[Any]:
    return inputs


@rule("Shape", "ShapeN", "Size", "Rank", "ZerosLike", "OnesLike")
def of_shape(site: Site, *inputs: Tensor) -> Sequence[Tensor]:
    return [site.builder.constant(result) for result in site.run(*map(stand_in, inputs))]


@rule("Reshape", "ExpandDims", "Squeeze", "EnsureShape")
def reshape(site: Site, x: Tensor, *arguments: Tensor) -> Tensor:
    return x.reshape(site.run(stand_in(x), *(each.static for each in arguments))[0].shape)


@rule("Fill", "BroadcastTo")
def broadcast(site: Site, *inputs: Tensor) -> Tensor:
    x, shape = reversed(inputs) if site.op == "Fill" else inputs
    return x.broadcast(shape.static.ravel().tolist())


@rule("Transpose", "Slice", "ReverseV2", "Split", "SplitV", "Unpack")
def views(site: Site, *inputs: Tensor) -> list[Tensor]:
    data = 1 if site.op == "Split" else 0
    arguments = [None if n == data else each.static for n, each in enumerate(inputs)]
    return kernel_views(site, inputs[data], arguments)


def kernel_views(site: Site, x: Tensor, arguments: Sequence[Any]) -> list[Tensor]:
    """The views of `x` that the kernel gives. None stands for it among the arguments."""
    memory = np.empty(x.shape, np.uint8)  # its pages are never touched
    found = []
    for view in site.run(*(memory if each is None else each for each in arguments)):
        if not np.size(view):
            found.append(site.builder.constant(np.empty(view.shape), x.dtype))
            continue
        unless(isinstance(view, np.ndarray) and np.may_share_memory(view, memory), "it is no view")
        found.append(
            x.view(strided(view.shape, view.strides, view.ctypes.data - memory.ctypes.data))
        )
    return found


@rule("Tile")
def tile(site: Site, x: Tensor, multiples: Tensor) -> Tensor:
    pairs = zip(multiples.static.tolist(), x.shape, strict=True)
    spread = x[[item for _ in x.shape for item in (None, _ALL)]]
    return spread.broadcast([size for pair in pairs for size in pair]).reshape(site.shape)


@rule(
    "BatchToSpace",
    "BatchToSpaceND",
    "DepthToSpace",
    "ExtractImagePatches",
    "MirrorPad",
    "ResizeNearestNeighbor",
    "Roll",
    "SpaceToBatch",
    "SpaceToBatchND",
    "SpaceToDepth",
)
def rearrange(site: Site, x: Tensor, *arguments: Tensor) -> Tensor:
    unless(0 < x.size < _MOST_POSITIONS, "the table of positions would be too large")
    numbered = np.arange(1, x.size + 1, dtype=np.int32).reshape(x.shape)  # padding comes out as 0
    positions = np.asarray(site.run(numbered, *(each.static for each in arguments))[0]) - 1
    unless(0 < positions.size < _MOST_POSITIONS and positions.ndim, "there are too many positions")
    # Where channels stay together, they move as one row.
    first, width = positions[..., :1], positions.shape[-1]
    if x.size % width or not np.all(
        np.where(first < 0, -1, first - first % width + np.arange(width)) == positions
    ):
        first, width = positions[..., None], 1
    shape = (*first.shape[:-1], width)
    table = x.reshape((x.size // width, *[1] * (len(shape) - 1), width)).broadcast(
        (x.size // width, *shape)
    )
    result = site.builder.take(table, site.builder.constant(first // width, DType.int32))
    if first.min() < 0:
        result = site.builder.select(site.builder.constant(first < 0), 0, result)
    return result.reshape(positions.shape)


@rule("MatrixBandPart")
def band_part(site: Site, x: Tensor, below: Tensor, above: Tensor) -> Tensor:
    (kept,) = site.run(np.ones(x.shape[-2:], bool), below.static, above.static)
    return site.builder.select(site.builder.constant(kept), x, 0)


def concatenate(pieces: Sequence[Tensor], axis: int) -> Tensor:
    first, ends = pieces[0], list(accumulate(piece.shape[axis] for piece in pieces))
    shape = (*first.shape[:axis], ends[-1], *first.shape[axis + 1 :])
    places = [
        dense(shape).index([*[_ALL] * axis, slice(end - piece.shape[axis], end)])
        for piece, end in zip(pieces, ends, strict=True)
    ]
    return first.builder.assemble(shape, list(zip(pieces, places, strict=True)), first.dtype)


@rule("Concat", "ConcatV2")
def concat(site: Site, *inputs: Tensor) -> Tensor:
    axis, pieces = (inputs[0], inputs[1:]) if site.op == "Concat" else (inputs[-1], inputs[:-1])
    return concatenate(pieces, normalize_axis(axis.static.item(), len(site.shape)))


@rule("Pack")
def pack(site: Site, *pieces: Tensor) -> Tensor:
    axis = normalize_axis(site["axis"], len(site.shape))
    packed = concatenate([piece[[*[_ALL] * axis, None]] for piece in pieces], axis)
    return attrs.evolve(packed, elements=pieces) if packed.rank == 1 else packed


def padded(x: Tensor, pairs: Sequence[Sequence[int]], fill: Operand) -> Tensor:
    if not any(map(any, pairs)):
        return x
    shape = tuple(
        before + size + after for size, (before, after) in zip(x.shape, pairs, strict=True)
    )
    inner: list[slice] = []
    borders: list[tuple[Operand, Layout]] = []
    for size, (before, _) in zip(x.shape, pairs, strict=True):
        for side in (slice(before), slice(before + size, None)):
            borders.append((fill, dense(shape).index([*inner, side])))
        inner.append(slice(before, before + size))
    return x.builder.assemble(shape, [(x, dense(shape).index(inner)), *borders], x.dtype)


@rule("Pad", "PadV2")
def pad(site: Site, x: Tensor, paddings: Tensor, fill: Operand = 0) -> Tensor:
    return padded(x, joining.padding_pairs(paddings.static, x.rank), fill)
