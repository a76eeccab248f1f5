"""The loops around a kernel's tile, and how its constant factor is packed to suit them."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from tfir.dialects.prim.kernel import Kernel
from tfir.dialects.prim.layout import dense
from tfir.dialects.proto.tensors import Array
from tfir.runtime.native.target import Target
from tfir.runtime.native.tiling import Tile, choose_tile, dependencies, reduced_terms

_ENOUGH_TASKS = 64
_BYTES_PER_CYCLE = 32


class Loop(NamedTuple):
    """`count` steps of `step` tiles each, along one dimension."""

    dim: int
    trips: int
    step: int = 1


class Schedule(NamedTuple):
    """Everything that a kernel's machine code depends on."""

    kernel: Kernel
    tile: Tile
    loops: tuple[Loop, ...]
    packed: int | None
    """The load whose constant is laid out as `pack` does it."""
    target: Target

    @property
    def shared_loops(self) -> tuple[Loop, ...]:
        """The outer loops, whose iterations are the tasks that threads share."""
        for depth in range(len(self.loops)):
            if math.prod(loop.trips for loop in self.loops[:depth]) >= _ENOUGH_TASKS:
                return self.loops[:depth]
        return self.loops

    @property
    def tasks(self) -> int:
        return math.prod(loop.trips for loop in self.shared_loops)

    @property
    def cycles(self) -> float:
        """An estimate for one core, whose second-level cache holds the operands."""
        moved = sum(map(self.kernel.bytes, self.kernel.accesses))
        return self.tile.cycles + moved / _BYTES_PER_CYCLE

    def tiles(self, dim: int) -> int:
        return -(-self.kernel.sizes[dim] // self.tile.extents[dim])

    def packed_axes(self) -> list[tuple[int, int]]:
        """The packed constant's dimensions and sizes, but for its last: the lanes of one tile."""
        assert self.packed is not None
        assert self.tile.vector is not None
        sizes, rank, vector = self.kernel.sizes, len(self.kernel.shape), self.tile.vector
        dims = [dim for dim, stride in enumerate(self.kernel.terms[self.packed].strides) if stride]
        dims.sort(key=lambda dim: (dim >= rank, dim == vector))
        return [(dim, self.tiles(dim) if dim == vector else sizes[dim]) for dim in dims]

    def packed_shape(self) -> tuple[int, ...]:
        assert self.tile.vector is not None
        whole = 1 << (self.tile.lanes - 1).bit_length()
        width = -(-self.tile.extents[self.tile.vector] // whole) * whole
        return (*(size for _, size in self.packed_axes()), width)

    def packed_strides(self) -> dict[int, int]:
        """By dimension. That of the vector dimension is from one tile to the next."""
        dims = (dim for dim, _ in self.packed_axes())
        return dict(zip(dims, dense(self.packed_shape()).strides, strict=False))

    def pack(self, flat: Array, offset: int, out: Array) -> None:
        """Write a constant in the order that the tiles read it."""
        assert self.packed is not None
        assert self.tile.vector is not None
        vector, term, sizes = self.tile.vector, self.kernel.terms[self.packed], self.kernel.sizes
        dims = [dim for dim, _ in self.packed_axes()]
        order = [*(dim for dim in dims if dim != vector), vector]
        strides = [term.strides[dim] * flat.itemsize for dim in order]
        shape = [sizes[dim] for dim in order]
        source: Array = np.ndarray(shape, flat.dtype, flat, offset * flat.itemsize, strides)
        extent = self.tile.extents[vector]
        for index, panel in enumerate(np.moveaxis(out, dims.index(vector), 0)):
            start = min(index * extent, sizes[vector] - extent)
            panel[..., :extent] = source[..., start : start + extent]


@lru_cache(maxsize=1024)
def schedule(kernel: Kernel, constants: frozenset[int], target: Target) -> Schedule:
    """`constants` are the positions of the loads that read a constant."""
    matrices = [i for i in sorted(constants & reduced_terms(kernel)) if _is_matrix(kernel, i)]
    packable = frozenset(matrices[-2:])
    tile = choose_tile(kernel, packable, target)
    along_vectors = [i for i in packable if tile.vector in dependencies(kernel)[i]]
    is_outer_product = tile.vector is not None and tile.vector < len(kernel.shape)
    packed = along_vectors[0] if along_vectors and is_outer_product else None
    return Schedule(
        kernel, tile, _order_loops(kernel, tile, target.cache_bytes // 2), packed, target
    )


def _is_matrix(kernel: Kernel, index: int) -> bool:
    """Whether packing a load would not multiply its size, as it would for sliding windows."""
    term = kernel.terms[index]
    seen = math.prod(n for n, stride in zip(kernel.sizes, term.strides, strict=True) if stride)
    is_reused = seen < math.prod(kernel.sizes) or kernel.is_product
    return is_reused and not term.rows and seen * term.dtype.numpy.itemsize <= kernel.bytes(term)


def _order_loops(kernel: Kernel, tile: Tile, room: int) -> tuple[Loop, ...]:
    """Row-major, unless that would sweep a factor too large for the cache once for each row."""
    tiles = [-(-size // n) for size, n in zip(kernel.shape, tile.extents, strict=False)]
    loops = [Loop(dim, count) for dim, count in enumerate(tiles) if count > 1]
    factors = [kernel.terms[i] for i in sorted(reduced_terms(kernel)) if kernel.terms[i].is_access]
    if len(factors) != 2 or not loops:
        return tuple(loops)
    left, right = sorted(factors, key=lambda term: bool(term.strides[loops[-1].dim]))
    batch = [loop for loop in loops if left.strides[loop.dim] and right.strides[loop.dim]]
    rows = [loop for loop in loops if not right.strides[loop.dim]]
    columns = [loop for loop in loops if loop not in batch and loop not in rows]
    if not rows or not columns:
        return tuple(loops)
    fixed = frozenset(loop.dim for loop in batch)
    left_bytes, right_bytes = kernel.bytes(left, fixed), kernel.bytes(right, fixed)
    if right_bytes <= min(room, 2 * left_bytes):
        return (*batch, *rows, *columns)
    # A block of rows stays in the cache while each panel of columns passes over it.
    outside: list[Loop] = []
    while len(rows) > 1 and left_bytes > room * rows[0].trips:
        left_bytes //= rows[0].trips
        outside.append(rows.pop(0))
    dim, count, _ = rows[0]
    fewest = min(-(-left_bytes // (3 * room // 2)), count)
    blocks = min(range(fewest, min(2 * fewest, count + 1)), key=lambda n: -count % n)
    step = -(-count // blocks)
    ordered = (
        *batch,
        *outside,
        Loop(dim, -(-count // step), step),
        *columns,
        Loop(dim, step),
        *rows[1:],
    )
    return tuple(loop for loop in ordered if loop.trips > 1)
