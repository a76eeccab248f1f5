"""The register tile of a kernel: which dimension is in vectors, and how much is done at once."""

import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

from tfir.dialects.prim.kernel import Kernel, Term
from tfir.runtime.native.functions import COSTS
from tfir.runtime.native.target import Target

# Cycles, on a core that starts two vector operations in each.
_LATENCY = 4
_TILE_OVERHEAD = 6
_HORIZONTAL_FOLD = 8
_ALIASING_BYTES = 4096  # rows this far apart compete for one set of the first-level cache
_WAYS = 8
_LINE_COST = 4  # in operations, for a cache line that a tile only partly uses
# What a load costs, in operations; measured, for a vector and a broadcast alike.
_ACCESS = 1.0
_WIDE_ACCESS = 2.2  # with vectors of a whole cache line
_FIRST_LEVEL = 24 << 10  # bytes
_SECOND_LEVEL_RATE = 32  # bytes in a cycle
_MAP_VECTORS = 4  # enough independent work to hide latency; more only takes longer to compile
_SWEEP_VECTORS = 4
_LONGEST_UNROLLED = 7
_LONG = 64  # steps of a reduction, from which partial sums are worth adding up


class Tile(NamedTuple):
    """`extents` has an entry for each dimension, the reduced ones included.

    The last tile of a dimension steps back to overlap the one before it, so no code is needed for
    remainders. That cannot be done in a reduced dimension, which gets a tail instead.
    """

    extents: tuple[int, ...]
    vector: int | None
    lanes: int
    cycles: float = 0
    """An estimate for the whole kernel, on one core."""
    has_partial_sums: bool = False
    """Whether each position in the reduced dimensions has its own sum, to be added at the end."""


def dependencies(kernel: Kernel) -> list[frozenset[int]]:
    """For each term, the dimensions along which it varies."""
    found: list[frozenset[int]] = []
    for index, term in enumerate(kernel.terms):
        own = {dim for dim, stride in enumerate(term.strides) if stride}
        dims = own.union(*(found[arg] for arg in term.args))
        found.append(frozenset(range(len(kernel.shape)) if index == kernel.reduction else dims))
    return found


def reduced_terms(kernel: Kernel) -> set[int]:
    """The terms that are evaluated inside the reduction's loops."""
    inside = set() if kernel.reduction is None else set(kernel.terms[kernel.reduction].args)
    for index in reversed(range(len(kernel.terms))):
        if index in inside:
            inside.update(kernel.terms[index].args)
    return inside


def choose_tile(kernel: Kernel, packable: frozenset[int], target: Target) -> Tile:
    """The cheapest tile. The `packable` loads are constants that will be laid out to suit it."""
    if kernel.is_sweep:
        return _sweep_tile(kernel, target)
    model = _Model(kernel, packable, target)
    return min(filter(None, map(model.priced, model.candidates())), key=lambda tile: tile.cycles)


def _sweep_tile(kernel: Kernel, target: Target) -> Tile:
    """A sweep reads what it writes, so its tiles must not overlap: they divide the last row."""
    extents, vector, lanes = [1] * len(kernel.sizes), None, 1
    if kernel.shape:
        vector, size = len(kernel.shape) - 1, kernel.shape[-1]
        lanes = target.vector_bytes // max(kernel.terms[-1].dtype.numpy.itemsize, 4)
        extents[vector] = max(n for n in range(1, _SWEEP_VECTORS * lanes + 1) if not size % n)
        lanes = min(lanes, extents[vector])
    each = len(kernel.terms) * -(-max(extents) // lanes) + 2 * _LATENCY
    return Tile(tuple(extents), vector, lanes, math.prod(kernel.sizes) / max(extents) * each)


class _Model:
    def __init__(self, kernel: Kernel, packable: frozenset[int], target: Target) -> None:
        self.kernel, self.packable, self.target = kernel, packable, target
        self.sizes, self.rank = kernel.sizes, len(kernel.shape)
        self.access = _WIDE_ACCESS if target.vector_bytes > 32 else _ACCESS
        self.varies = dependencies(kernel)
        self.inside = reduced_terms(kernel)
        self.is_product = kernel.is_product

    def candidates(self) -> Iterator[Tile]:
        if not self.sizes:
            yield Tile((), None, 1)
        is_heavy = any(COSTS.get(self.kernel.terms[i].function, 1) > 1 for i in self.inside)
        most = self.target.registers - 3 if self.kernel.reduced and not is_heavy else _MAP_VECTORS
        for vector in self._vector_dims():
            size = self.sizes[vector]
            varying = (
                t for t, dims in zip(self.kernel.terms, self.varies, strict=True) if vector in dims
            )
            widest = max((term.dtype.numpy.itemsize for term in varying), default=4)
            lanes = min(self.target.vector_bytes // max(widest, 4), size)
            for vectors in range(1, min(most, 8, -(-size // lanes)) + 1):
                for rows in self._rows(vector, most // vectors):
                    extents = {**self._window(vector), **rows, vector: min(vectors * lanes, size)}
                    yield self._tile(extents, vector, lanes)
                    ways = min(most // vectors // math.prod(rows.values()), _LATENCY)
                    if ways > 1 and self._is_long(vector):
                        extents[len(self.sizes) - 1] = ways
                        yield self._tile(extents, vector, lanes)._replace(has_partial_sums=True)

    def _vector_dims(self) -> list[int]:
        """Those with strided accesses are not worth pricing if a long one has none."""
        accesses = [(i, term) for i, term in enumerate(self.kernel.terms) if term.is_access]
        dims = range(len(self.sizes))
        plain = [
            dim
            for dim in dims
            if all(
                not term.rows and (term.strides[dim] in (0, 1) or i in self.packable)
                for i, term in accesses
            )
        ]
        longest = max((self.sizes[dim] for dim in plain if dim < self.rank), default=0)
        return plain if longest >= 2 * self.target.vector_bytes // 4 else list(dims)

    def _tile(self, extents: dict[int, int], vector: int, lanes: int) -> Tile:
        every = tuple(extents.get(dim, 1) for dim in range(len(self.sizes)))
        return Tile(every, vector, lanes, has_partial_sums=vector >= self.rank)

    def _is_long(self, vector: int) -> bool:
        """Whether few results wait for a long reduction, so that they need several sums each."""
        is_few = self.kernel.size < 2 * _LATENCY * self.target.vector_bytes // 4
        return is_few and vector < self.rank < len(self.sizes) and self.sizes[-1] >= _LONG

    def _rows(self, vector: int, most: int) -> Iterator[dict[int, int]]:
        """Extents in up to two other dimensions."""
        yield {}
        others = [dim for dim in range(self.rank) if dim != vector][-3:]
        for dim in others:
            yield from ({dim: n} for n in range(2, min(most, self.sizes[dim]) + 1))
        for first, dim in itertools.permutations(others, 2):
            for part in {2, self.sizes[first]}:
                counts = range(2, min(most // part, self.sizes[dim]) + 1)
                yield from ({first: part, dim: n} for n in counts if not self.sizes[first] % part)

    def _window(self, vector: int) -> dict[int, int]:
        """A short window over vectors is unrolled, so that neighbouring rows share their loads."""
        loads = [i for i in self.inside if self.kernel.terms[i].is_access]
        is_short = vector < self.rank < len(self.sizes) and self.sizes[-1] <= _LONGEST_UNROLLED
        if is_short and all(vector in self.varies[index] for index in loads):
            return {len(self.sizes) - 1: self.sizes[-1]}
        return {}

    def priced(self, tile: Tile) -> Tile | None:
        """The tile with its cost, or None if it does not fit the registers."""
        counts = [
            -(-n // tile.lanes) if d == tile.vector else n for d, n in enumerate(tile.extents)
        ]
        trips = [-(-size // n) for size, n in zip(self.sizes, tile.extents, strict=True)]
        is_dot = tile.vector is not None and tile.vector >= self.rank
        outputs, unrolled = math.prod(counts[: self.rank]), math.prod(counts[self.rank :])
        loads, work, outside, operands = 0.0, float(outputs * unrolled), 0.0, []
        for index, term in enumerate(self.kernel.terms):
            copies = math.prod(counts[dim] for dim in self.varies[index])
            cost = self._access(index, tile) if term.is_access else COSTS.get(term.function, 1)
            if index not in self.inside:
                outside += copies * cost / 2
            elif term.is_access:
                operands.append(copies)
                loads += self._partial_lines(index, tile, counts)
                loads += self._distinct(term, counts, copies) * cost * self._conflicts(term, tile)
            else:
                work += copies * cost
        step = 0.0
        if self.kernel.reduced:
            sums = outputs * unrolled if tile.has_partial_sums else outputs
            is_window = unrolled > 1 and not tile.has_partial_sums
            held = 2 * unrolled if is_window else self._held(counts, tile, operands)
            if sums + held + 1 + (len(self.inside) > 2) > self.target.registers:
                return None
            streamed = self._streaming(tile, counts) * (1 if is_window else unrolled)
            chain = _LATENCY * (unrolled if is_window else 1)
            step = max(loads / 2, work / 2, chain, streamed) + loads / 8 + 0.5
            outside += _HORIZONTAL_FOLD * outputs + sums if is_dot else 0
        each = step * math.prod(trips[self.rank :]) + outside + _TILE_OVERHEAD
        return tile._replace(cycles=each * math.prod(trips[: self.rank]))

    def _streaming(self, tile: Tile, counts: list[int]) -> float:
        """What one step of a product waits for its panel of columns."""
        if tile.vector is None or tile.vector >= self.rank or not self.is_product:
            return 0
        panel = math.prod(self.kernel.reduced) * tile.extents[tile.vector] * 4
        if panel * math.ceil(self.sizes[tile.vector] / tile.extents[tile.vector]) < _FIRST_LEVEL:
            return 0
        # A panel must stay in the second level while the next is fetched beside it.
        overflow = max(2 * panel / self.target.cache_bytes, 1) ** 2
        return counts[tile.vector] * tile.lanes * 4 / _SECOND_LEVEL_RATE * overflow

    def _held(self, counts: list[int], tile: Tile, operands: list[int]) -> int:
        """Registers that keep one factor while the rows of the other go by."""
        if tile.vector is not None and tile.vector < self.rank:
            return counts[tile.vector] if math.prod(counts) > counts[tile.vector] else 1
        return min(operands, default=0) + 1

    def _access(self, index: int, tile: Tile) -> float:
        term = self.kernel.terms[index]
        if tile.vector is None or tile.vector not in self.varies[index]:
            return self.access
        if term.rows and tile.vector in self.varies[term.args[-1]]:
            return 3 * tile.lanes
        stride = term.strides[tile.vector]
        if stride == 1 or (index in self.packable and tile.vector < self.rank):
            return self.access
        return 2.5 * min(abs(stride), tile.lanes) if term.function == "load" else 4 * tile.lanes

    def _partial_lines(self, index: int, tile: Tile, counts: list[int]) -> float:
        """Each row that a tile takes down the columns of a large array starts a new cache line."""
        term = self.kernel.terms[index]
        is_large = math.prod(self.sizes) * term.dtype.numpy.itemsize > _FIRST_LEVEL
        is_streamed = is_large and all(term.strides) and index not in self.packable
        if not is_streamed or self.is_product or (tile.vector or 0) >= self.rank:
            return 0
        return _LINE_COST * math.prod(n for dim, n in enumerate(counts) if dim != tile.vector)

    def _distinct(self, term: Term, counts: list[int], copies: int) -> float:
        """How many of a load's copies remain once overlapping windows share theirs."""
        window, step = counts[-1], term.strides[-1]
        for rows, stride in zip(counts[: self.rank], term.strides, strict=False):
            if step and stride % step == 0 and 0 < stride // step < window:
                return copies * ((rows - 1) * (stride // step) + window) / (rows * window)
        return copies

    def _conflicts(self, term: Term, tile: Tile) -> float:
        width = term.dtype.numpy.itemsize
        aliased = math.prod(
            extent
            for extent, stride in zip(tile.extents, term.strides, strict=True)
            if stride and stride * width % _ALIASING_BYTES == 0
        )
        return 4 if aliased > _WAYS else 1
