"""A fused loop nest, as a value. Equal kernels share their machine code."""

import math
from typing import NamedTuple

from tfir.dialects.prim.layout import coalesce
from tfir.dialects.proto.dtypes import DType

REDUCTIONS = ("sum", "product", "greatest", "least", "greatest_number")
"""The last passes over NaN; the two before it do not."""


class Term(NamedTuple):
    """One scalar operation. `args` are the positions of earlier terms.

    `load` and `store` go through the kernel's next operand, with a stride for every dimension.
    With `rows`, a count and a stride, their last argument picks a row, clamped into range.
    A reduction folds its argument, or the product of two, over the reduced dimensions.
    Any other `function` is `literal` or that of a `prim.map`.
    """

    function: str
    dtype: DType
    args: tuple[int, ...] = ()
    strides: tuple[int, ...] = ()
    rows: tuple[int, ...] = ()
    literal: str = ""

    @property
    def is_access(self) -> bool:
        return self.function in ("load", "store")


class Kernel(NamedTuple):
    """Evaluates `terms` at every point of `shape`. At most one of them is a reduction.

    With `reduced` dimensions but no reduction it is a sweep: all terms are evaluated at each step
    along those, in order, so a step may read what an earlier one has stored.
    """

    shape: tuple[int, ...]
    reduced: tuple[int, ...]
    terms: tuple[Term, ...]

    @property
    def sizes(self) -> tuple[int, ...]:
        return self.shape + self.reduced

    @property
    def accesses(self) -> list[Term]:
        """One for each operand."""
        return [term for term in self.terms if term.is_access]

    @property
    def reduction(self) -> int | None:
        return next((i for i, term in enumerate(self.terms) if term.function in REDUCTIONS), None)

    @property
    def is_product(self) -> bool:
        return self.reduction is not None and len(self.terms[self.reduction].args) > 1

    @property
    def is_sweep(self) -> bool:
        return bool(self.reduced) and self.reduction is None

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def bytes(self, term: Term, without: frozenset[int] = frozenset()) -> int:
        """About how much memory an access touches, at one index of the dimensions `without`."""
        moves = [
            (n, abs(stride))
            for dim, (n, stride) in enumerate(zip(self.sizes, term.strides, strict=True))
            if stride and dim not in without
        ]
        span = 1 + sum((n - 1) * stride for n, stride in moves)
        return min(span, math.prod(n for n, _ in moves)) * term.dtype.numpy.itemsize

    def coalesced(self) -> "Kernel":
        """The same work in the fewest dimensions."""
        rank, views = len(self.shape), [term.strides for term in self.accesses]
        shape, outer = coalesce(self.shape, [view[:rank] for view in views])
        reduced, inner = coalesce(self.reduced, [view[rank:] for view in views])
        strides = (a + b for a, b in zip(outer, inner, strict=True))
        terms = (t._replace(strides=next(strides)) if t.is_access else t for t in self.terms)
        return Kernel(shape, reduced, tuple(terms))
