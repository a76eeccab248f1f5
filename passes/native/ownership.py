"""Cutting launches into equal parts so that each part has elements of its own in every buffer.

A buffer is dealt out in runs: with `parts` parts and runs of `run` elements, element `i` belongs to
part `i // run % parts`. For a batch that is the buffer's first dimension, that is one run each.
"""

from collections.abc import Iterator
from typing import NamedTuple

from tfir.dialects.prim.kernel import Kernel, Term
from tfir.dialects.prim.layout import Layout


class Cut(NamedTuple):
    """The parts take turns along one dimension of a kernel, `rows` at a time."""

    axis: int
    rows: int
    parts: int

    def of(self, kernel: Kernel) -> Kernel:
        """What one part computes. The dimension becomes two: the turns, and the rows of one."""
        axis, turn = self.axis, self.rows * self.parts

        def split(dims: tuple[int, ...], outer: int, inner: int) -> tuple[int, ...]:
            return *dims[:axis], outer, inner, *dims[axis + 1 :]

        terms = (
            term._replace(
                strides=split(term.strides, term.strides[axis] * turn, term.strides[axis])
            )
            if term.is_access
            else term
            for term in kernel.terms
        )
        shape = split(kernel.shape, kernel.shape[axis] // turn, self.rows)
        return Kernel(shape, kernel.reduced, tuple(terms))

    def shift(self, term: Term) -> int:
        """How far an access of one part is from that of the part before."""
        return term.strides[self.axis] * self.rows

    def run(self, kernel: Kernel, term: Term, offset: int) -> int | None:
        """The length of the runs in which the parts own what they access, if they do."""
        run = self.shift(term)
        if run <= 0:
            return None
        sizes = [*kernel.sizes[: self.axis], self.rows, *kernel.sizes[self.axis + 1 :]]
        moves = [*zip(sizes, term.strides, strict=True), *([term.rows] if term.rows else [])]
        period = run * self.parts
        inside = [(size, stride) for size, stride in moves if stride % period]
        shape, strides = (tuple(side) for side in zip(*inside, strict=True))
        span = Layout(shape, strides, offset % period).span
        return run if span.start >= 0 and span.stop <= run else None


def cuts(kernel: Kernel, term: Term, offset: int, run: int, parts: int) -> Iterator[Cut]:
    """The cuts under which an access keeps to runs of the given length."""
    for axis, (size, stride) in enumerate(zip(kernel.shape, term.strides, strict=False)):
        if stride > 0 and not run % stride and not size % (run // stride * parts):
            cut = Cut(axis, run // stride, parts)
            if cut.run(kernel, term, offset):
                yield cut


def compacted(elements: int, run: int, parts: int) -> int:
    """A stride or an offset, in a buffer that holds only the runs of one part."""
    turns, rest = divmod(abs(elements), run * parts)
    return (turns * run + rest) * (1 if elements > 0 else -1)
