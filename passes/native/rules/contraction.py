"""Rules for MatMul and Einsum: sums of products of two views."""

import math
from collections.abc import Hashable, Sequence

from tfir.dialects.prim.layout import strided
from tfir.passes.native.builder import Tensor, unless
from tfir.passes.native.rules.table import Site, rule
from tfir.runtime.kernels import einsum as equations
from tfir.runtime.kernels.matmul import rounds_each_term

Labels = Sequence[Hashable]

_REUSED = 8  # a factor that this many rows read is worth copying into a better order
_PANEL = 64
_PART = 128  # the fewest terms in one part of a long sum
_FAR_APART = 512  # in elements: rows this far apart fall into few sets of the cache


def contract(a: Tensor, a_labels: Labels, b: Tensor, b_labels: Labels, result: Labels) -> Tensor:
    """Einstein summation. A dimension of size 1 is broadcast."""
    sizes: dict[Hashable, int] = {}
    for label, size in zip([*a_labels, *b_labels], a.shape + b.shape, strict=True):
        unless((size and sizes.get(label, 1) in (1, size)) or size == 1, "the shapes do not match")
        sizes[label] = max(size, sizes.get(label, 1))
    unless(len(set(result)) == len(result), "the result repeats a label")
    space = {label: sizes[label] for label in (*result, *sizes)}
    a, b = _spread(a, a_labels, space), _spread(b, b_labels, space)
    rank, shape = len(result), a.shape[: len(result)]
    if rounds_each_term(a.dtype.numpy, math.prod(a.shape)):
        return a.builder.reduce("sum", rank, a * b)
    columns = max((axis for axis in range(rank) if shape[axis] > 1), default=None)
    if columns is not None:
        a, b = _with_rows_in_order(
            *((b, a) if not b.layout.strides[columns] else (a, b)), rank, columns
        )
        rank = a.rank - (len(space) - rank)
    return _sum_of_products(a, b, rank).reshape(shape)


def _sum_of_products(a: Tensor, b: Tensor, rank: int) -> Tensor:
    """A long sum for few results goes in parts, each of which stays in the cache of one core."""
    length = a.shape[rank] if a.rank == rank + 1 else 0
    is_deep = length >= max(8 * _PART, math.prod(a.shape[:rank]))
    parts = next((n for n in range(length // _PART, 3, -1) if not length % n), 0) if is_deep else 0
    if not parts or a.is_constant or b.is_constant:
        return a.builder.reduce("sum", rank, a, b)
    a, b = (x.reshape((*x.shape[:rank], parts, length // parts)).move_axis(rank, 0) for x in (a, b))
    return a.builder.reduce("sum", rank, a.builder.reduce("sum", rank + 1, a, b).move_axis(0, -1))


def _spread(x: Tensor, labels: Labels, space: dict[Hashable, int]) -> Tensor:
    """A view with a dimension for every label."""
    strides = dict.fromkeys(space, 0)
    for label, stride in zip(labels, x.layout.strides, strict=True):
        strides[label] += stride
    return x.with_layout(strided([*space.values()], [*strides.values()], x.layout.offset))


def _with_rows_in_order(a: Tensor, b: Tensor, rank: int, columns: int) -> tuple[Tensor, Tensor]:
    """Copy a `b` that is computed at run time into panels that read as consecutive vectors.

    The code generator does the same for constants, once.
    """
    strides = b.layout.strides
    reuse = math.prod(b.shape[axis] for axis in range(rank) if not strides[axis])
    is_scattered = max(strides[rank:], default=0) >= _FAR_APART and reuse >= _PANEL
    if b.is_constant or reuse < _REUSED or (strides[columns] == 1 and not is_scattered):
        return a, b
    if b.shape[columns] > _PANEL and not b.shape[columns] % _PANEL:
        shape = (*b.shape[:columns], b.shape[columns] // _PANEL, _PANEL, *b.shape[columns + 1 :])
        a, b, columns = a.reshape(shape), b.reshape(shape), columns + 1
    order = [*(axis for axis in range(b.rank) if axis != columns), columns]
    distinct = b[[slice(None if stride else 1) for stride in b.layout.strides]]
    copy = distinct.transpose(order).apply("copy")
    return a, copy.transpose([order.index(axis) for axis in range(b.rank)]).broadcast(b.shape)


@rule("MatMul", "BatchMatMul", "BatchMatMulV2", "BatchMatMulV3")
def matmul(site: Site, a: Tensor, b: Tensor) -> Tensor:
    unless(a.dtype is b.dtype and (a.dtype is site.dtype or site.dtype.is_half), "dtypes differ")
    flags = ("transpose_a", "transpose_b") if site.op == "MatMul" else ("adj_x", "adj_y")
    left, right = "km" if site[flags[0]] else "mk", "nk" if site[flags[1]] else "kn"
    a_batch, b_batch, batch = (range(2 - n, 0) for n in (a.rank, b.rank, len(site.shape)))
    return contract(a, [*a_batch, *left], b, [*b_batch, *right], [*batch, *"mn"])


@rule("Einsum")
def einsum(site: Site, *inputs: Tensor) -> Tensor:
    labels, result, _ = equations.label_dimensions(site["equation"], [x.shape for x in inputs])
    if len(inputs) == 1:
        return contract(inputs[0], labels[0], site.builder.full((), 1, inputs[0].dtype), [], result)
    return contract(inputs[0], labels[0], inputs[1], labels[1], result)
