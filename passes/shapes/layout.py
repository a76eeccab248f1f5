"""Shape rules for the ops that report, rearrange, join or pad a tensor."""

from functools import reduce

import attrs
import numpy as np

from tfir.dialects.proto import shapes
from tfir.dialects.proto.dtypes import DType
from tfir.dialects.tfg import NodeOp, constant_value
from tfir.passes.shapes.facts import (
    MAX_ARRAY_RANK,
    Dims,
    Fact,
    Unknown,
    broadcast,
    known,
    product,
    quotient,
    replaced,
    total,
)
from tfir.passes.shapes.table import Outputs, rule
from tfir.runtime.kernels import windows
from tfir.runtime.kernels.arguments import normalize_axes, normalize_axis, require
from tfir.runtime.kernels.shape import reshaped, squeezed


@rule("Const HostConst")
def const(node: NodeOp) -> Outputs:
    if (tensor := constant_value(node)) is None:
        raise Unknown
    if len(tensor.shape) > MAX_ARRAY_RANK:
        return tensor.shape
    stored = tensor.stored()
    if stored.size == tensor.size or tensor.size <= 1 << 20:
        return Fact(tensor.dtype, tensor.shape, tensor.array())
    # A large constant that is stored short is never expanded just to be looked at.
    is_splat = stored.size == 1 and tensor.size < 1 << 48
    value = np.broadcast_to(stored, tensor.shape) if is_splat else None
    return Fact(tensor.dtype, tensor.shape, value)


@rule("Placeholder PlaceholderV2 PlaceholderWithDefault")
def placeholder(node: NodeOp, *default: Fact) -> Outputs:
    shape: shapes.Shape = node.attrs["shape"]
    return shape


@rule("DebugGradientIdentity GuaranteeConst Identity IdentityN PreventGradient StopGradient")
def identity(node: NodeOp, *inputs: Fact) -> Outputs:
    return list(inputs)


@rule("EnsureShape")
def ensure_shape(node: NodeOp, x: Fact) -> Outputs:
    return attrs.evolve(x, shape=shapes.merge(x.shape, node.attrs["shape"]))


@rule("Shape ShapeN")
def shape(node: NodeOp, *inputs: Fact) -> Outputs:
    dtype = node.attrs["out_type"]
    return [
        (None,) if x.shape is None else Fact.of_ints(dtype, (len(x.shape),), x.shape)
        for x in inputs
    ]


@rule("Size")
def size(node: NodeOp, x: Fact) -> Outputs:
    return () if x.shape is None else Fact.of_ints(node.attrs["out_type"], (), (product(x.shape),))


@rule("Rank")
def rank(node: NodeOp, x: Fact) -> Outputs:
    return () if x.shape is None else Fact.of_ints(DType.int32, (), (len(x.shape),))


@rule("BroadcastArgs BroadcastGradientArgs")
def vectors(node: NodeOp, *inputs: Fact) -> Outputs:
    return [(None,), (None,)]


@rule("Reshape")
def reshape(node: NodeOp, x: Fact, shape: Fact) -> Outputs:
    target = shape.partial_ints
    if x.is_static and None not in target:
        return reshaped(known(x.dims), known(target))
    return tuple(None if size is None or size < 0 else size for size in target)


@rule("ExpandDims")
def expand_dims(node: NodeOp, x: Fact, dim: Fact) -> Outputs:
    if dim.only_int is None:
        return (None,) * (len(x.dims) + 1)
    axis = normalize_axis(dim.only_int, len(x.dims) + 1)
    return (*x.dims[:axis], 1, *x.dims[axis:])


@rule("Squeeze")
def squeeze(node: NodeOp, x: Fact) -> Outputs:
    axes = node.attrs["squeeze_dims"]
    if not axes or x.is_static:
        return squeezed(known(x.dims), axes)
    dropped = {normalize_axis(axis, len(x.dims)) for axis in axes}
    return tuple(size for axis, size in enumerate(x.dims) if axis not in dropped)


@rule("ConjugateTranspose Transpose")
def transpose(node: NodeOp, x: Fact, perm: Fact) -> Outputs:
    if perm.value is None:
        return (None,) * len(x.dims)
    dims = x.ranked(len(perm.ints))
    return tuple(dims[axis] for axis in normalize_axes(perm.ints, len(dims)))


@rule("BroadcastTo")
def broadcast_to(node: NodeOp, x: Fact, shape: Fact) -> Outputs:
    target = shape.as_shape()
    return target if x.shape is None else shapes.merge(target, broadcast(x.shape, target))


@rule("Bitcast")
def bitcast(node: NodeOp, x: Fact) -> Outputs:
    source, target = (node.attrs[name].numpy.itemsize for name in ("T", "type"))
    if source == target:
        return x.shape
    return (*x.dims, source // target) if source > target else x.dims[:-1]


@rule("Pack")
def pack(node: NodeOp, *inputs: Fact) -> Outputs:
    dims = reduce(shapes.merge, [x.shape for x in inputs])
    if dims is None:
        return None
    axis = normalize_axis(node.attrs["axis"], len(dims) + 1)
    return (*dims[:axis], len(inputs), *dims[axis:])


@rule("Concat ConcatV2")
def concat(node: NodeOp, *inputs: Fact) -> Outputs:
    dim, parts = (inputs[0], inputs[1:]) if node.op_type == "Concat" else (inputs[-1], inputs[:-1])
    rank = max((len(x.shape) for x in parts if x.shape is not None), default=0)
    if not rank:
        return None
    if dim.only_int is None:
        return (None,) * rank
    axis = normalize_axis(dim.only_int, rank)
    each = [x.ranked(rank, "each input") for x in parts]
    others = reduce(shapes.merge, [replaced(dims, axis, None) for dims in each], None)
    assert others is not None
    return replaced(others, axis, total([dims[axis] for dims in each]))


@rule("Tile")
def tile(node: NodeOp, x: Fact, multiples: Fact) -> Outputs:
    counts = multiples.as_shape()
    return tuple(map(product, zip(x.ranked(len(counts)), counts, strict=True)))


def _padded(dims: Dims, amounts: Dims, sign: int = 1) -> Dims:
    require(len(amounts) == 2 * len(dims), f"expected {len(dims)} pairs of paddings or crops")
    require(min(filter(None, amounts), default=0) >= 0, "paddings and crops must not be negative")
    signed = [None if amount is None else sign * amount for amount in amounts]
    result = tuple(total([size, *signed[2 * i : 2 * i + 2]]) for i, size in enumerate(dims))
    require(min(filter(None, result), default=0) >= 0, "the crops are larger than the input")
    return result


@rule("MirrorPad Pad PadV2")
def pad(node: NodeOp, x: Fact, paddings: Fact, *value: Fact) -> Outputs:
    if not paddings.is_static:
        return (None,) * len(x.dims)
    amounts = paddings.partial_ints
    return _padded(x.ranked(len(amounts) // 2), amounts)


@rule("DepthToSpace SpaceToDepth")
def move_blocks(node: NodeOp, x: Fact) -> Outputs:
    block, layout = node.attrs["block_size"], node.attrs["data_format"]
    if layout == "NCHW_VECT_C":
        raise Unknown
    dims = x.ranked(4)
    sizes, depth = windows.spatial(dims, layout), windows.channel(dims, layout)
    if node.op_type == "DepthToSpace":
        sizes, depth = tuple(product([n, block]) for n in sizes), quotient(depth, block * block)
    else:
        sizes, depth = tuple(quotient(n, block) for n in sizes), product([depth, block * block])
    return windows.full_shape(dims[0], sizes, depth, layout)


def _blocks(node: NodeOp, x: Fact, given: tuple[Fact, ...]) -> tuple[Dims, Dims]:
    """The input's dimensions and the block's, for both the old ops and the ND ones."""
    if len(given) == 1:
        return x.ranked(4), (node.attrs["block_size"],) * 2
    block = given[0].as_shape()
    require(len(x.dims) > len(block), f"the input must have a rank above {len(block)}")
    return x.dims, block


@rule("SpaceToBatch SpaceToBatchND")
def space_to_batch(node: NodeOp, x: Fact, *given: Fact) -> Outputs:
    (batch, *dims), block = _blocks(node, x, given)
    sizes = _padded(tuple(dims[: len(block)]), given[-1].partial_ints)
    return (product([batch, *block]), *map(quotient, sizes, block), *dims[len(block) :])


@rule("BatchToSpace BatchToSpaceND")
def batch_to_space(node: NodeOp, x: Fact, *given: Fact) -> Outputs:
    (batch, *dims), block = _blocks(node, x, given)
    sizes = _padded(tuple(map(product, zip(dims, block, strict=False))), given[-1].partial_ints, -1)
    return (quotient(batch, product(block)), *sizes, *dims[len(block) :])


@rule("Diag")
def diag(node: NodeOp, x: Fact) -> Outputs:
    return x.dims * 2


@rule("MatrixDiag")
def matrix_diag(node: NodeOp, x: Fact) -> Outputs:
    return x.dims + x.dims[-1:]
