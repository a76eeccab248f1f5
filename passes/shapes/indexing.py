"""Shape rules for the ops that slice, split, gather, scatter or search."""

from tfir.dialects.tfg import NodeOp
from tfir.passes.shapes.facts import Dims, Fact, Unknown, known, quotient, replaced, same
from tfir.passes.shapes.table import Outputs, rule
from tfir.runtime.kernels.arguments import normalize_axis, require
from tfir.runtime.kernels.slicing import MASKS, slice_index, split_sizes, strided_index


@rule("StridedSlice")
def strided_slice(node: NodeOp, x: Fact, *bounds: Fact) -> Outputs:
    begin, end, strides = (each.partial_ints for each in bounds)
    masks = {name: node.attrs[name] for name in MASKS}
    # Unknown bounds are filled in two ways. Where that changes the index, they matter.
    index, other = (
        strided_index(len(x.dims), *(_filled(v, n) for v in (begin, end, strides)), **masks)
        for n in (1, 2)
    )
    dims = iter(x.dims)
    result: list[int | None] = []
    for part, alternative in zip(index, other, strict=True):
        size = 1 if part is None else next(dims)
        if not isinstance(part, int):
            is_known = size is not None and part == alternative
            result.append(len(range(size or 0)[part or slice(None)]) if is_known else None)
        elif size is not None and part == alternative:
            require(-size <= part < size, f"index {part} is outside a dimension of {size}")
    return tuple(result)


def _filled(values: Dims, filler: int) -> list[int]:
    return [filler if value is None else value for value in values]


@rule("Slice")
def slice_(node: NodeOp, x: Fact, begin: Fact, size: Fact) -> Outputs:
    starts, lengths = begin.partial_ints, size.partial_ints
    require(len(starts) == len(lengths), "begin and size must have one length")
    dims = x.ranked(len(lengths))
    if None not in dims + starts + lengths:
        slice_index(known(dims), known(starts), known(lengths))
    return tuple(map(_slice_length, dims, starts, lengths))


def _slice_length(limit: int | None, start: int | None, length: int | None) -> int | None:
    if length == -1:
        length = None if limit is None or start is None else limit - start
    require(length is None or length >= 0, "the slice is outside the input")
    return length


@rule("Split")
def split(node: NodeOp, dim: Fact, x: Fact) -> Outputs:
    count = node.attrs["num_split"]
    if dim.only_int is None:
        return [(None,) * len(x.dims)] * count
    axis = normalize_axis(dim.only_int, len(x.dims))
    return [replaced(x.dims, axis, quotient(x.dims[axis], count))] * count


@rule("SplitV")
def split_v(node: NodeOp, x: Fact, size_splits: Fact, dim: Fact) -> Outputs:
    if dim.only_int is None:
        return [(None,) * len(x.dims)] * node.attrs["num_split"]
    axis, sizes = normalize_axis(dim.only_int, len(x.dims)), size_splits.partial_ints
    if (whole := x.dims[axis]) is not None and None not in sizes:
        sizes = tuple(split_sizes(whole, known(sizes)))
    return [replaced(x.dims, axis, None if n is None or n < 0 else n) for n in sizes]


@rule("Unpack")
def unpack(node: NodeOp, x: Fact) -> Outputs:
    axis, count = normalize_axis(node.attrs["axis"], len(x.dims)), node.attrs["num"]
    same([x.dims[axis], count], "the unpacked dimension and num")
    return [replaced(x.dims, axis)] * count


def _gathered(params: Dims, indices: Dims, axis: int, batch_dims: int) -> Dims:
    batch_dims += len(indices) if batch_dims < 0 else 0
    axis = normalize_axis(axis, len(params))
    require(0 <= batch_dims <= min(axis, len(indices)), f"batch_dims {batch_dims} is out of range")
    return replaced(params, axis, *indices[batch_dims:])


@rule("Gather")
def gather(node: NodeOp, params: Fact, indices: Fact) -> Outputs:
    return _gathered(params.dims, indices.dims, 0, 0)


@rule("GatherV2")
def gather_v2(node: NodeOp, params: Fact, indices: Fact, axis: Fact) -> Outputs:
    if axis.only_int is None:
        raise Unknown
    return _gathered(params.dims, indices.dims, axis.only_int, node.attrs["batch_dims"])


@rule("ResourceGather")
def resource_gather(node: NodeOp, variable: Fact, indices: Fact) -> Outputs:
    if variable.held is None or node.attrs["batch_dims"] < 0:
        raise Unknown
    batch_dims = node.attrs["batch_dims"]
    return _gathered(variable.held, indices.dims, batch_dims, batch_dims)


@rule("GatherNd")
def gather_nd(node: NodeOp, params: Fact, indices: Fact) -> Outputs:
    require(indices.dims, "the indices must have rank 1 or more")
    (depth,) = known(indices.dims[-1:])
    require(depth <= len(params.dims), f"cannot index {depth} dimensions of the params")
    return indices.dims[:-1] + params.dims[depth:]


@rule("ScatterNd")
def scatter_nd(node: NodeOp, indices: Fact, updates: Fact, shape: Fact) -> Outputs:
    return shape.as_shape()


@rule("SparseToDense")
def sparse_to_dense(node: NodeOp, indices: Fact, shape: Fact, *values: Fact) -> Outputs:
    return shape.as_shape()


@rule("OneHot")
def one_hot(node: NodeOp, indices: Fact, depth: Fact, *values: Fact) -> Outputs:
    axis = normalize_axis(node.attrs["axis"], len(indices.dims) + 1)
    return (*indices.dims[:axis], *depth.as_shape(), *indices.dims[axis:])


@rule("TopK TopKV2")
def top_k(node: NodeOp, x: Fact, *k: Fact) -> Outputs:
    count = k[0].only_int if k else node.attrs["k"]
    require(x.dims, "the input must have rank 1 or more")
    last = x.dims[-1]
    fits = count is None or (count >= 0 and (last is None or count <= last))
    require(fits, f"cannot take {count} of {last} values")
    return [(*x.dims[:-1], count)] * 2


@rule("InTopK InTopKV2 LowerBound UpperBound")
def like_second(node: NodeOp, first: Fact, second: Fact, *rest: Fact) -> Outputs:
    return second.shape


@rule("Where")
def where(node: NodeOp, x: Fact) -> Outputs:
    return (None, None if x.shape is None else len(x.shape))


@rule("Unique UniqueWithCounts")
def unique(node: NodeOp, x: Fact) -> Outputs:
    return [(None,), x.ranked(1), (None,)]


@rule("NonMaxSuppression NonMaxSuppressionV2 NonMaxSuppressionV3")
def selection(node: NodeOp, *inputs: Fact) -> Outputs:
    return (None,)


@rule("StringSplit StringSplitV2")
def string_split(node: NodeOp, *inputs: Fact) -> Outputs:
    return [(None, 2), (None,), (2,)]
