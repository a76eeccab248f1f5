"""Rules for ops whose indices are data. Each checks them before it reads."""

import math
import operator
from functools import reduce

import numpy as np

from tfir.dialects.proto.dtypes import DType
from tfir.passes.native.builder import NotConstant, Tensor, unless
from tfir.passes.native.rules.movement import kernel_views
from tfir.passes.native.rules.table import Site, rule
from tfir.runtime.kernels import resize, slicing, variables
from tfir.runtime.kernels.arguments import normalize_axis

_ALL = slice(None)


def gather(params: Tensor, indices: Tensor, axis: int = 0, batch_dims: int = 0) -> Tensor:
    params.builder.check_range(indices, params.shape[axis])
    if indices.known is not None and not indices.rank:
        return params[[*[_ALL] * axis, int(indices.known)]]
    picked, inner = indices.shape[batch_dims:], params.rank - axis - 1
    shape = (*params.shape[:axis], *picked, *params.shape[axis + 1 :])
    table = params.move_axis(axis, 0)[[*[_ALL] * (axis + 1), *[None] * len(picked)]]
    rows = indices[
        [
            *[_ALL] * batch_dims,
            *[None] * (axis - batch_dims),
            *[_ALL] * len(picked),
            *[None] * inner,
        ]
    ]
    return params.builder.take(table.broadcast((params.shape[axis], *shape)), rows)


@rule("Gather", "GatherV2", "ResourceGather")
def gather_op(site: Site, params: Tensor, indices: Tensor, axis: Tensor | None = None) -> Tensor:
    if variable := variables.variable_of(params.known):
        params = site.builder.constant(variable.read())
    batch_dims = site.node.attrs.get("batch_dims", 0)
    batch_dims += indices.rank if batch_dims < 0 else 0
    along = batch_dims if axis is None else normalize_axis(axis.static.item(), params.rank)
    return gather(params, indices, along, batch_dims)


def flat_rows(params: Tensor, indices: Tensor) -> tuple[Tensor, Tensor]:
    """`params` with the dimensions that are indexed made one, and the indices into that."""
    depth, terms = indices.shape[-1], []
    unless(0 < depth <= params.rank, "the indices select whole tensors")
    for axis in range(depth):
        index = indices[[*[_ALL] * (indices.rank - 1), axis]].cast(DType.int64)
        params.builder.check_range(index, params.shape[axis])
        terms.append(index * math.prod(params.shape[axis + 1 : depth]))
    rows = params.reshape((math.prod(params.shape[:depth]), *params.shape[depth:]))
    return rows, reduce(operator.add, terms)


@rule("GatherNd")
def gather_nd(site: Site, params: Tensor, indices: Tensor) -> Tensor:
    return gather(*flat_rows(params, indices))


@rule("ReverseSequence")
def reverse_sequence(site: Site, x: Tensor, lengths: Tensor) -> Tensor:
    first = [site["batch_dim"], site["seq_dim"]]
    order = [*first, *(axis for axis in range(x.rank) if axis not in first)]
    x, lengths = x.transpose(order), lengths[[_ALL, None]]
    site.builder.check_range(lengths, x.shape[1] + 1)
    step = site.builder.constant(np.arange(x.shape[1]), lengths.dtype)
    source = site.builder.select(step < lengths, lengths - step - 1, step)
    return gather(x, source, 1, batch_dims=1).transpose(np.argsort(order).tolist())


@rule("ResizeBilinear")
def resize_bilinear(site: Site, images: Tensor, size: Tensor) -> Tensor:
    x, shape = images.cast(DType.float32), site.shape
    for axis in (2, 1) if shape != x.shape else ():
        grid = resize.Grid(
            x.shape[axis], shape[axis], site["align_corners"], site["half_pixel_centers"]
        )
        indices, weights = resize.bilinear(grid)
        low, high = (gather(x, site.builder.constant(each, DType.int32), axis) for each in indices)
        x = low + (high - low) * site.builder.constant(
            weights[1].reshape(-1, *[1] * (3 - axis)), x.dtype
        )
    return x


@rule("OneHot")
def one_hot(site: Site, indices: Tensor, depth: Tensor, on: Tensor, off: Tensor) -> Tensor:
    axis = normalize_axis(site["axis"], indices.rank + 1)
    classes = np.arange(depth.static.item()).reshape(-1, *[1] * (indices.rank - axis))
    hot = indices.cast(DType.int64)[[*[_ALL] * axis, None]].apply(
        "equal", site.builder.constant(classes)
    )
    return site.builder.select(hot, on, off)


@rule("StridedSlice")
def strided_slice(site: Site, x: Tensor, begin: Tensor, end: Tensor, strides: Tensor) -> Tensor:
    """A single index may be computed at run time, as in `x[:, step]`."""
    masks = {name: site[name] for name in slicing.MASKS}
    computed = {n: e for n, e in enumerate(begin.elements) if e.known is None}
    is_single = masks["shrink_axis_mask"] & ~masks["new_axis_mask"] & ~masks["ellipsis_mask"]
    bounds = [_static_but_for(each, is_single) for each in (begin, end)]
    if not computed:
        return kernel_views(site, x, [None, begin.static, bounds[1], strides.static])[0]
    # Each computed index is marked by a number that no real index can be.
    for position in computed:
        bounds[0][position] = x.size + position
    index = slicing.strided_index(
        x.rank, *(each.tolist() for each in (*bounds, strides.static)), **masks
    )
    rest: list[slice | int | None] = []
    for item in index:
        axis = len(rest) - rest.count(None)
        if isinstance(item, int) and (row := computed.get(item - x.size)):
            x = gather(x, site.builder.select(row < 0, row + x.shape[axis], row), axis)
        else:
            unless(not isinstance(item, int) or -x.shape[axis] <= item < x.shape[axis], "bad index")
            rest.append(item)
    return x[rest]


def _static_but_for(vector: Tensor, single_indices: int) -> np.ndarray:
    """The vector, with 0 for what is computed at run time. Only single indices may be."""
    if not vector.elements:
        return vector.static.astype(np.int64)
    for position, element in enumerate(vector.elements):
        if element.known is None and not single_indices >> position & 1:
            raise NotConstant(element)
    return np.array([0 if e.known is None else e.known for e in vector.elements], np.int64)
