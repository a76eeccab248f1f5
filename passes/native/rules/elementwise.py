"""Rules for elementwise math and activations."""

import math
import operator
from collections.abc import Callable
from functools import partial, reduce

import numpy as np

from tfir.dialects.proto.dtypes import DType
from tfir.passes.native.builder import NATIVE_DTYPES, Tensor, unless
from tfir.passes.native.rules.complex_numbers import Complex
from tfir.passes.native.rules.table import RULES, Site, rule
from tfir.runtime.kernels import windows
from tfir.runtime.kernels.activation import SELU_SCALE, SELU_SCALE_ALPHA

_LARGEST_POWER = 8
_LARGEST_ANGLE = 1 << 20

_PRIMITIVES = {
    "add": ("Add", "AddV2"),
    "subtract": ("Sub",),
    "multiply": ("Mul",),
    "negate": ("Neg",),
    "absolute": ("Abs",),
    "maximum": ("Maximum",),
    "minimum": ("Minimum",),
    "and": ("LogicalAnd", "BitwiseAnd"),
    "or": ("LogicalOr", "BitwiseOr"),
    "xor": ("BitwiseXor",),
    "equal": ("Equal",),
    "unequal": ("NotEqual",),
    "less": ("Less",),
    "at_most": ("LessEqual",),
    **{name.lower(): (name,) for name in ("Sqrt", "Floor", "Ceil", "Rint", "Exp", "Expm1", "Log")},
    **{name.lower(): (name,) for name in ("Log1p", "Tanh", "Sigmoid", "Erf", "Erfc", "Atan2")},
}


def _select(condition: Tensor, a: Tensor | float, b: Tensor | float) -> Tensor:
    return condition.builder.select(condition, a, b)


def _divide(a: Tensor, b: Tensor) -> Tensor:
    if b.dtype.is_integer and (b.known is None or not b.known.all()):
        b.builder.check(b.apply("unequal", 0))
    return a / b


def _floor_divide(a: Tensor, b: Tensor) -> Tensor:
    quotient = _divide(a, b)
    if a.dtype.is_floating:
        return quotient.apply("floor")
    is_rounded_up = (quotient * b).apply("unequal", a) & ((a < 0) ^ (b < 0))
    return quotient - is_rounded_up.cast(a.dtype)


def _remainder(a: Tensor, b: Tensor) -> Tensor:
    return a.apply("fmod", b) if a.dtype.is_floating else a - _divide(a, b) * b


def _floor_remainder(a: Tensor, b: Tensor) -> Tensor:
    rest = _remainder(a, b)
    return _select(rest.apply("unequal", 0) & ((rest < 0) ^ (b < 0)), rest + b, rest)


def _reciprocal(x: Tensor) -> Tensor:
    unless(x.dtype.is_floating, "the reciprocal of integers has no native code")
    return 1 / x


def _power(x: Tensor, y: Tensor) -> Tensor:
    exponents = np.unique([] if y.known is None else y.known)
    exponent = float(exponents[0]) if len(exponents) == 1 else math.nan
    x = x.broadcast(np.broadcast_shapes(x.shape, y.shape))
    if exponent == 0.5:
        return x.apply("sqrt")
    if exponent in range(1, _LARGEST_POWER + 1):
        return reduce(operator.mul, [x] * int(exponent))
    if not x.dtype.is_floating or abs(2 * exponent) not in range(1, _LARGEST_POWER):
        return x.apply("pow", y)
    whole, half = divmod(int(abs(2 * exponent)), 2)
    if half:  # As in C, -0 and -inf count as positive, and any other negative number has no root.
        x = _select((x < 0) & (x > -math.inf), math.nan, x.apply("absolute"))
    power = reduce(operator.mul, [x] * whole + ([x.apply("sqrt")] if half else []))
    return power if exponent > 0 else 1 / power


def _periodic(function: str, x: Tensor) -> Tensor:
    if x.dtype is DType.float32:
        x.builder.check(x.apply("absolute") < _LARGEST_ANGLE)
    return x.apply(function)


def _square(x: Tensor) -> Tensor:
    return x * x


def _elu(x: Tensor) -> Tensor:
    return _select(x < 0, x.apply("exp") - 1, x)


def _selu(x: Tensor) -> Tensor:
    return _select(x < 0, (x.apply("exp") - 1) * SELU_SCALE_ALPHA, x * SELU_SCALE)


def _softplus(x: Tensor) -> Tensor:
    return x.apply("maximum", 0) + x.apply("absolute").apply("negate").apply("exp").apply("log1p")


_FORMULAS: dict[str, Callable[..., Tensor]] = {
    "AddN": lambda *xs: reduce(operator.add, xs),
    "Atan": lambda x: x.apply("atan2", 1),
    "ClipByValue": lambda x, low, high: x.apply("minimum", high).apply("maximum", low),
    "Cos": partial(_periodic, "cos"),
    "Div": _divide,
    "DivNoNan": lambda a, b: _select(b.apply("equal", 0), 0, a / b),
    "Elu": _elu,
    "FloorDiv": _floor_divide,
    "FloorMod": _floor_remainder,
    "Greater": operator.gt,
    "GreaterEqual": operator.ge,
    "Inv": _reciprocal,
    "IsFinite": lambda x: x.apply("absolute") < math.inf,
    "IsInf": lambda x: x.apply("absolute").apply("equal", math.inf),
    "IsNan": lambda x: x.apply("unequal", x),
    "LogicalNot": lambda x: x ^ True,
    "Mod": _remainder,
    "MulNoNan": lambda a, b: _select(b.apply("equal", 0), 0, a * b),
    "Pow": _power,
    "RealDiv": _divide,
    "Reciprocal": _reciprocal,
    "Relu": lambda x: x.apply("maximum", 0),
    "Relu6": lambda x: x.apply("maximum", 0).apply("minimum", 6),
    "Round": lambda x: x.apply("rint") if x.dtype.is_floating else x,
    "Rsqrt": lambda x: 1 / x.apply("sqrt"),
    "SelectV2": _select,
    "Selu": _selu,
    "Sign": lambda x: _select(
        x.apply("unequal", x), x, (x > 0).cast(x.dtype) - (x < 0).cast(x.dtype)
    ),
    "Sin": partial(_periodic, "sin"),
    "Softplus": _softplus,
    "Softsign": lambda x: x / (x.apply("absolute") + 1),
    "Square": _square,
    "SquaredDifference": lambda a, b: _square(a - b),
    "TruncateMod": _remainder,
}


def _primitive(name: str) -> Callable[..., Tensor]:
    return lambda site, *inputs: site.builder.map(name, *inputs)


def _formula(formula: Callable[..., Tensor]) -> Callable[..., Tensor]:
    return lambda site, *inputs: formula(*inputs)


RULES.update({op: _primitive(name) for name, op_types in _PRIMITIVES.items() for op in op_types})
RULES.update({op: _formula(formula) for op, formula in _FORMULAS.items()})


@rule("Cast")
def cast(site: Site, x: Tensor) -> Tensor | Complex:
    dtype = site.dtype
    if dtype is DType.complex64 and x.dtype is DType.float32:
        return Complex.of(x, site.builder.full((), 0, x.dtype))
    unless(dtype in NATIVE_DTYPES and not site["Truncate"], "the cast has no native code")
    is_exotic = x.dtype.is_floating and dtype in (DType.uint32, DType.uint64)
    unless(not is_exotic, "the cast has no native code")
    return x.cast(dtype)


@rule("Select")
def select(site: Site, condition: Tensor, a: Tensor, b: Tensor) -> Tensor:
    # A vector chooses whole rows.
    return _select(condition.reshape(condition.shape + (1,) * (a.rank - condition.rank)), a, b)


@rule("LeakyRelu")
def leaky_relu(site: Site, x: Tensor) -> Tensor:
    return _select(x > 0, x, x * site["alpha"])


def per_channel(site: Site, vector: Tensor, rank: int) -> Tensor:
    trailing = rank - 2 if windows.channels_first(site.node.attrs.get("data_format", "NHWC")) else 0
    return vector.reshape(vector.shape + (1,) * trailing)


@rule("BiasAdd", "BiasAddV1")
def bias_add(site: Site, x: Tensor, bias: Tensor) -> Tensor:
    return x + per_channel(site, bias, x.rank)
