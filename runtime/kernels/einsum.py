"""Einstein summation, as sums and one batched matrix product."""

import math
import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np

from tfir.dialects.proto.errors import InvalidArgumentError
from tfir.dialects.proto.tensors import Array
from tfir.runtime.kernels.arguments import require
from tfir.runtime.kernels.matmul import product
from tfir.runtime.kernels.numeric import widened
from tfir.runtime.kernels.registry import Kernel, kernel

Label: TypeAlias = str | int
"""A letter, or the position from the right of a dimension that an ellipsis stands for."""
Shape: TypeAlias = tuple[int, ...]

_ELLIPSIS = "..."


@kernel("Einsum")
def einsum(*, equation: str) -> Kernel:
    @lru_cache(maxsize=16)
    def prepare(*shapes: Shape) -> Kernel:
        return widened(_contraction(*label_dimensions(equation, shapes)))

    return lambda *inputs: prepare(*[x.shape for x in inputs])(*inputs)


def label_dimensions(
    equation: str, shapes: Sequence[Shape]
) -> tuple[list[list[Label]], list[Label], dict[Label, int]]:
    """The labels of each input and of the output, and the size of each label."""
    sides = equation.split("->")
    require(len(sides) == 2, f"the equation {equation!r} must have exactly one '->'")
    *terms, result = [re.findall(r"\.\.\.|.", term) for term in (*sides[0].split(","), sides[1])]
    require(len(terms) <= 2, f"the equation {equation!r} must have one or two inputs")
    require(len(terms) == len(shapes), f"the equation needs {len(terms)} inputs")
    inputs, sizes = [], dict[Label, int]()
    for term, shape in zip(terms, shapes, strict=True):
        labels = _expand(term, len(shape) - len(term) + 1)
        require(len(labels) == len(shape), f"{''.join(term)!r} does not fit shape {list(shape)}")
        for label, size in zip(labels, shape, strict=True):
            known = sizes.setdefault(label, size)
            if size != known and (isinstance(label, str) or 1 not in (size, known)):
                raise InvalidArgumentError(f"a dimension has both size {known} and size {size}")
            sizes[label] = size if known == 1 else known
        inputs.append(labels)
    output = _expand(result, sum(isinstance(label, int) for label in sizes))
    require(sizes.keys() >= set(output), "the output has a label that no input has")
    require(_ELLIPSIS in result or 0 not in sizes, "the output needs an ellipsis")
    return inputs, output, sizes


def _expand(term: list[str], rank: int) -> list[Label]:
    """Replace the ellipsis by the labels of `rank` dimensions."""
    if _ELLIPSIS not in term:
        return [*term]
    require(term.count(_ELLIPSIS) == 1, f"{''.join(term)!r} has more than one ellipsis")
    at = term.index(_ELLIPSIS)
    return [*term[:at], *reversed(range(rank)), *term[at + 1 :]]


def _contraction(inputs: list[list[Label]], output: list[Label], sizes: dict[Label, int]) -> Kernel:
    kept = list(dict.fromkeys(output))
    if len(inputs) == 1:
        arrange = _arrangement(inputs[0], kept)
        return lambda x: _inflate(arrange(x), kept, output)

    left, right = inputs
    shared = [label for label in dict.fromkeys(left) if label in right]
    batch = [label for label in kept if label in shared]
    inner = [label for label in shared if label not in kept]
    rows = [label for label in kept if label not in right]
    columns = [label for label in kept if label not in left]
    arrange_left = _arrangement(left, batch + rows + inner)
    arrange_right = _arrangement(right, batch + inner + columns)
    m, k, n = (math.prod(sizes[label] for label in group) for group in (rows, inner, columns))
    produced = batch + rows + columns
    shape = [sizes[label] for label in produced]
    order = [produced.index(label) for label in kept]

    def run(x: Array, y: Array) -> Any:
        x, y = arrange_left(x), arrange_right(y)
        x, y = x.reshape(*x.shape[: len(batch)], m, k), y.reshape(*y.shape[: len(batch)], k, n)
        return _inflate(product(x, y).reshape(shape).transpose(order), kept, output)

    return run


def _arrangement(labels: list[Label], wanted: list[Label]) -> Kernel:
    """Take diagonals, sum over the labels that are not wanted, and put the rest in order."""
    have, want = _numbers(labels, labels), _numbers(wanted, labels)
    if len(have) == len(want):
        return lambda x: x.transpose(want)
    return lambda x: np.asarray(np.einsum(x, have, want))


def _inflate(x: Array, labels: list[Label], output: list[Label]) -> Any:
    """A label that the output repeats puts the values on a diagonal."""
    if len(labels) == len(output):
        return x
    axes = _numbers(output, labels)
    result = np.zeros([x.shape[axis] for axis in axes], x.dtype)
    np.einsum(result, axes, list(range(x.ndim)))[...] = x
    return result


def _numbers(labels: list[Label], among: list[Label]) -> list[int]:
    return [among.index(label) for label in labels]
