"""The least and greatest that an array of integers or booleans can hold."""

import itertools
import operator
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from xdsl.ir import Operation, SSAValue

from tfir.dialects.prim import ops
from tfir.dialects.prim.attributes import type_of
from tfir.dialects.proto.dtypes import DType


class Interval(NamedTuple):
    low: int
    high: int


def _hull(*intervals: Interval) -> Interval:
    return Interval(min(each.low for each in intervals), max(each.high for each in intervals))


def _monotone(function: Callable[[int, int], int]) -> Callable[[Interval, Interval], Interval]:
    """For a function whose extremes are at the corners."""

    def apply(a: Interval, b: Interval) -> Interval:
        corners = [int(function(x, y)) for x, y in itertools.product(a, b)]
        return Interval(min(corners), max(corners))

    return apply


_ON_NUMBERS: dict[str, Callable[..., Interval]] = {
    "copy": _hull,
    "cast": _hull,
    "select": lambda _, a, b: _hull(a, b),
    "add": _monotone(operator.add),
    "subtract": _monotone(operator.sub),
    "multiply": _monotone(operator.mul),
    "minimum": _monotone(min),
    "maximum": _monotone(max),
    "less": _monotone(operator.lt),
    "at_most": _monotone(operator.le),
}
_ON_BOOLEANS = {**_ON_NUMBERS, "and": _monotone(min), "or": _monotone(max)}


class Bounds:
    """Learns from ops in the order that they run. Of any other value, only its type is known."""

    def __init__(self) -> None:
        self._known: dict[SSAValue, Interval] = {}

    def __getitem__(self, value: SSAValue) -> Interval:
        return self._known.get(value) or _limits(type_of(value).dtype)

    def learn(self, op: Operation) -> None:
        values = (*op.results, *op.operands)
        if len(op.results) != 1 or any(type_of(x).dtype.numpy.kind not in "biu" for x in values):
            return
        found, limits = _infer(op, [self[x] for x in op.operands]), self[op.results[0]]
        if found and _hull(found, limits) == limits:  # else it may wrap around
            self._known[op.results[0]] = found


def _limits(dtype: DType) -> Interval:
    if dtype is DType.bool:
        return Interval(0, 1)
    limits = np.iinfo(dtype.numpy)
    return Interval(int(limits.min), int(limits.max))


def _infer(op: Operation, inputs: Sequence[Interval]) -> Interval | None:
    match op:
        case ops.ConstantOp():
            stored = op.value.data.stored()
            return Interval(int(stored.min()), int(stored.max())) if stored.size else None
        case ops.MapOp():
            rules = _ON_BOOLEANS if type_of(op.result).dtype is DType.bool else _ON_NUMBERS
            return rules[op.function.data](*inputs) if op.function.data in rules else None
        case ops.ReduceOp() if op.function.data in ("least", "greatest") and len(inputs) == 1:
            return inputs[0]
        case ops.TakeOp():
            return inputs[0]
        case ops.AssembleOp():
            return _hull(*inputs)
    return None
