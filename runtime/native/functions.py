"""The code for each scalar function of `prim.map`, and for each reduction."""

import math
import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from tfir.dialects.proto.dtypes import DType
from tfir.runtime.native import elementary, halves
from tfir.runtime.native.code import Value, is_signed


def _extreme(clamp: Callable[[Value, Value], Value], a: Value, b: Value) -> Value:
    """A maximum or minimum that is NaN if either side is."""
    if a.is_number:
        a, b = b, a
    result = clamp(a, b)
    return result if b.is_number or not b.dtype.is_floating else result.where(b.compare("!=", b), b)


def _absolute(x: Value) -> Value:
    return x.call("fabs") if x.dtype.is_floating else x.where(x < 0, -x)


def _divide(a: Value, b: Value) -> Value:
    """Integers never trap: a zero divisor is for a `prim.check` to report, and overflow wraps."""
    if a.dtype.is_floating:
        return a / b
    b = b.where(b.compare("==", 0), 1)
    negates = b.compare("==", -1) if is_signed(b.dtype) else b < 0
    return (a / b.where(negates, 1)).where(negates, -a)


def cast(x: Value, dtype: DType) -> Value:
    if x.dtype.is_half:
        x = halves.widen(x)
    if dtype.is_half:
        return halves.narrow(cast(x, DType.float32), dtype)
    if dtype is DType.bool:
        return x.compare("!=", 0)
    if not x.dtype.is_floating or dtype.is_floating:
        return x.convert(dtype)
    # LLVM leaves a float out of range undefined. On x86 TensorFlow gives the least integer.
    wide = DType.int64 if dtype.numpy.itemsize == 8 else DType.int32
    least = int(np.iinfo(wide.numpy).min)
    return x.lift(least).where(x.call("fabs") < -least, x).convert(wide).convert(dtype)


def _comparison(relation: str) -> Callable[[Value, Value], Value]:
    return lambda a, b: a.compare(relation, b)


def _intrinsic(name: str) -> Callable[[Value], Value]:
    return lambda x: x.call(name)


def _from_c_library(name: str, *args: Value) -> Value:
    code, scalar = args[0].code, args[0].lane(0)
    name += "f" if scalar.dtype is DType.float32 else ""
    lanes = ([arg.lane(lane).raw for arg in args] for lane in range(args[0].lanes))
    return code.gather([scalar.like(code.external(name, scalar.raw.type, each)) for each in lanes])


def _elementary(name: str, *args: Value) -> Value:
    in_vectors: Callable[..., Value] = getattr(elementary, name)
    return in_vectors(*args) if args[0].dtype is DType.float32 else _from_c_library(name, *args)


def _sigmoid(x: Value) -> Value:
    if x.dtype is DType.float32:
        return elementary.sigmoid(x)
    return x.lift(1) / (_from_c_library("exp", -x) + 1)


MAPS: dict[str, Callable[..., Any]] = {
    "copy": lambda x: x,
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": _divide,
    "negate": operator.neg,
    "absolute": _absolute,
    "maximum": partial(_extreme, Value.at_least),
    "minimum": partial(_extreme, Value.at_most),
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "equal": _comparison("=="),
    "unequal": _comparison("!="),
    "less": _comparison("<"),
    "at_most": _comparison("<="),
    "select": lambda condition, a, b: b.where(condition, a),
    "sqrt": _intrinsic("sqrt"),
    "floor": _intrinsic("floor"),
    "ceil": _intrinsic("ceil"),
    "rint": _intrinsic("rint"),
    "sigmoid": _sigmoid,
    **{name: partial(_elementary, name) for name in ("exp", "expm1", "log", "log1p", "tanh")},
    **{name: partial(_elementary, name) for name in ("erf", "erfc", "sin", "cos", "pow", "atan2")},
    "fmod": partial(_from_c_library, "fmod"),
}

COSTS = {
    **dict.fromkeys(("divide", "sqrt"), 8),
    **dict.fromkeys(("exp", "tanh", "sigmoid", "sin", "cos"), 20),
    **dict.fromkeys(("expm1", "log", "log1p", "erf", "erfc", "atan2"), 40),
    "pow": 120,
    "fmod": 500,
    **dict.fromkeys(("copy", "literal"), 0),
}
"""In simple instructions, where that is not 1."""

FOLDS = {
    "sum": MAPS["add"],
    "product": MAPS["multiply"],
    "greatest": MAPS["maximum"],
    "least": MAPS["minimum"],
    "greatest_number": Value.at_least,
}


def identity(reduction: str, dtype: DType) -> float:
    """What a reduction starts from."""
    if reduction in ("sum", "product"):
        return int(reduction == "product")
    if dtype.is_floating:
        return math.inf if reduction == "least" else -math.inf
    if dtype is DType.bool:
        return int(reduction == "least")
    limits = np.iinfo(dtype.numpy)
    return int(limits.max if reduction == "least" else limits.min)
