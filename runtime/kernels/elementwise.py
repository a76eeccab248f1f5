"""Arithmetic, comparisons, logic and casts, element by element."""

from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np

from tfir.dialects.proto.dtypes import DType
from tfir.dialects.proto.errors import InvalidArgumentError, UnimplementedError
from tfir.dialects.proto.tensors import Array
from tfir.runtime.kernels.arguments import require, widen
from tfir.runtime.kernels.halves import register_ordering, unary, unary_kernel
from tfir.runtime.kernels.numeric import is_integer, register_table, truncating_divide, widened
from tfir.runtime.kernels.registry import Kernel, kernel, plain_kernel
from tfir.runtime.kernels.unfused import from_parts

UFUNCS: dict[str, np.ufunc] = {
    "Abs": np.absolute,
    "Acos": np.arccos,
    "Acosh": np.arccosh,
    "Add": np.add,
    "AddV2": np.add,
    "Asin": np.arcsin,
    "Asinh": np.arcsinh,
    "Atan": np.arctan,
    "Atan2": np.arctan2,
    "Atanh": np.arctanh,
    "BitwiseAnd": np.bitwise_and,
    "BitwiseOr": np.bitwise_or,
    "BitwiseXor": np.bitwise_xor,
    "Ceil": np.ceil,
    "ComplexAbs": np.absolute,
    "Conj": np.conjugate,
    "Cosh": np.cosh,
    "Expm1": np.expm1,
    "Floor": np.floor,
    "Greater": np.greater,
    "GreaterEqual": np.greater_equal,
    "Inv": np.reciprocal,
    "Invert": np.invert,
    "IsFinite": np.isfinite,
    "IsInf": np.isinf,
    "IsNan": np.isnan,
    "Less": np.less,
    "LessEqual": np.less_equal,
    "Log": np.log,
    "Log1p": np.log1p,
    "LogicalAnd": np.logical_and,
    "LogicalNot": np.logical_not,
    "LogicalOr": np.logical_or,
    "Maximum": np.maximum,
    "Minimum": np.minimum,
    "Mul": np.multiply,
    "Neg": np.negative,
    "NextAfter": np.nextafter,
    "Reciprocal": np.reciprocal,
    "Rint": np.rint,
    "Sign": np.sign,
    "Sinh": np.sinh,
    "Sqrt": np.sqrt,
    "Square": np.square,
    "Sub": np.subtract,
    "Tan": np.tan,
    "Tanh": np.tanh,
}
_ORDERINGS = ("Greater", "GreaterEqual", "Less", "LessEqual", "Maximum", "Minimum")

for _op, _ufunc in UFUNCS.items():
    if _op in _ORDERINGS:
        register_ordering(_op, _ufunc)
    else:
        (unary_kernel if _ufunc.nin == 1 else plain_kernel)(_op)(_ufunc)


@unary_kernel("Round")
def round_half_to_even(x: Array) -> Any:
    return x if is_integer(x) else np.rint(x)


@unary_kernel("Rsqrt")
@widened
def rsqrt(x: Array) -> Any:
    root = np.asarray(np.sqrt(x))
    return np.divide(1, root, out=root)


@unary_kernel("Sigmoid")
@widened
def sigmoid(x: Array) -> Any:
    result = np.asarray(np.negative(x))
    np.exp(result, out=result)
    result += 1
    return np.divide(1, result, out=result)


@plain_kernel("SquaredDifference")
def squared_difference(x: Array, y: Array) -> Any:
    difference = np.asarray(x - y)
    other = difference.conj() if x.dtype.kind == "c" else difference
    return np.multiply(difference, other, out=difference)


@widened
def power(x: Array, y: Array) -> Any:
    if not y.ndim and y == 3:  # as in a GELU; np.power is very slow on negative numbers
        return x * x * x
    if not y.ndim and x.dtype.kind == "f" and y == 0.5:  # np.power does so only from NumPy 2.3
        return np.sqrt(x)
    return np.power(x, y)


_TABULATED: dict[str, Kernel] = {"Cos": np.cos, "Exp": np.exp, "Pow": power, "Sin": np.sin}


@kernel(*_TABULATED)
def tabulated(*, op: str, is_constant: Callable[[], bool], T: DType | None = None) -> Kernel:
    if not is_constant():
        return _TABULATED[op] if op == "Pow" else unary(_TABULATED[op], T)
    from tfir.runtime.kernels.constant_tables import table_kernel

    return table_kernel(op, _TABULATED[op])


def _require_divisor(x: Array, y: Array) -> None:
    require(y.all() or not x.size, "integer division by zero")


@kernel("Div", "RealDiv")
def divide(*, T: DType) -> Kernel:
    return truncate_div if T.is_integer else np.divide


@plain_kernel("TruncateDiv")
def truncate_div(x: Array, y: Array) -> Any:
    if not is_integer(x):
        return np.trunc(x / y)
    _require_divisor(x, y)
    return truncating_divide(x, y)


@plain_kernel("FloorDiv")
def floor_div(x: Array, y: Array) -> Any:
    if not is_integer(x):
        return np.floor(x / y)  # np.floor_divide does not round the quotient first
    _require_divisor(x, y)
    return np.floor_divide(x, y)


@kernel("FloorMod", "Mod", "TruncateMod")
def remainder(*, op: str, T: DType) -> Kernel:
    ufunc = np.remainder if op == "FloorMod" else np.fmod

    def run(x: Array, y: Array) -> Any:
        _require_divisor(x, y)
        return ufunc(x, y)

    return run if T.is_integer else ufunc


def zero_where(mask: Any, values: Any) -> Array:
    """`values` must be a new array, with the shape that the inputs broadcast to."""
    result = np.asarray(values)
    if mask.any():
        np.copyto(result, np.zeros((), result.dtype), where=mask)
    return result


register_table(
    {
        "DivNoNan": lambda x, y: zero_where(y == 0, x / y),
        "MulNoNan": lambda x, y: zero_where(y == 0, x * y),
        "Xdivy": lambda x, y: zero_where(x == 0, x / y),
        "Xlog1py": lambda x, y: zero_where(x == 0, x * np.log1p(y)),
        "Xlogy": lambda x, y: zero_where(x == 0, x * np.log(y)),
    }
)


@kernel("Equal", "NotEqual")
def equality(*, op: str, incompatible_shape_error: bool = True) -> Kernel:
    ufunc = np.equal if op == "Equal" else np.not_equal

    def run(x: Array, y: Array) -> Any:
        sizes = zip(reversed(x.shape), reversed(y.shape), strict=False)
        if all(m == n or 1 in (m, n) for m, n in sizes):
            return ufunc(x, y)
        return np.bool_(op == "NotEqual")

    return ufunc if incompatible_shape_error else run


@kernel("ApproximateEqual")
def approximate_equal(*, tolerance: float) -> Kernel:
    def run(x: Array, y: Array) -> Any:
        require_same_shape(x, y)
        return np.abs(x - y) <= np.asarray(tolerance).astype(x.dtype)

    return run


def require_same_shape(first: Array, *others: Array) -> None:
    for other in others:
        if other.shape != first.shape:
            raise InvalidArgumentError(
                f"inputs must have one shape, got {list(first.shape)} and {list(other.shape)}"
            )


@plain_kernel("Select")
def select(condition: Array, x: Array, y: Array) -> Array:
    """The condition is a scalar, picks rows, or has the shape of the values."""
    require_same_shape(x, y)
    if not condition.ndim:
        return x if condition else y
    if condition.ndim == 1 and x.ndim > 1:
        require(len(condition) == len(x), f"got {len(condition)} conditions for {len(x)} rows")
        condition = condition.reshape(condition.shape + (1,) * (x.ndim - 1))
    else:
        require_same_shape(condition, x)
    return np.where(condition, x, y)


plain_kernel("SelectV2")(np.where)


@kernel("AddN", "AccumulateNV2")
def add_n(*, T: DType) -> Kernel:
    if T is not DType.variant:
        return _add_all
    from tfir.runtime.kernels import variants

    return lambda *values: reduce(variants.add, values)


def _add_all(first: Array, *others: Array) -> Array:
    require_same_shape(first, *others)
    if not others:
        return first
    total = np.asarray(first + others[0])
    for other in others[1:]:
        total += other
    return total


@plain_kernel("ClipByValue")
def clip_by_value(x: Array, low: Array, high: Array) -> Any:
    require_same_shape(x, *(bound for bound in (low, high) if bound.ndim))
    if x.dtype.kind == "c":
        parts = (clip_by_value(part(x), part(low), part(high)) for part in (np.real, np.imag))
        return from_parts(*parts, dtype=x.dtype)
    result = np.asarray(np.minimum(x, high))
    return np.maximum(result, low, out=result)


@kernel("Cast")
def cast(*, SrcT: DType, DstT: DType, Truncate: bool = False) -> Kernel:
    target = DstT.numpy
    if SrcT is DstT:
        return lambda x: x
    if SrcT.is_object or DstT.is_object:
        raise UnimplementedError(f"cannot cast {SrcT} to {DstT}")
    if SrcT.is_complex and not DstT.is_complex:
        return lambda x: x.real.astype(target)
    if Truncate and all(dtype.is_floating or dtype.is_complex for dtype in (SrcT, DstT)):
        return lambda x: _drop_low_bits(x, target).astype(target)
    if SrcT is DType.float16 and DstT is DType.float32:
        return widen
    return lambda x: x.astype(target)


def _drop_low_bits(x: Array, target: np.dtype[Any]) -> Array:
    """Clear the bits of the mantissa that `target` lacks, so that a cast need not round."""
    from ml_dtypes import finfo

    if x.dtype.kind == "c":
        parts = np.stack([x.real, x.imag], axis=-1)
        return _drop_low_bits(parts, target).view(x.dtype)[..., 0]
    dropped = finfo(x.dtype).nmant - finfo(target).nmant  # type: ignore[no-untyped-call]
    if dropped <= 0:
        return x
    bits = np.asarray(x.view(f"u{x.itemsize}") >> dropped << dropped)
    return np.where(np.isnan(x), x, bits.view(x.dtype))


@kernel("LeftShift", "RightShift")
def shift(*, op: str) -> Kernel:
    """The count is clamped to the width of the type, where C leaves the result undefined."""
    ufunc = np.left_shift if op == "LeftShift" else np.right_shift
    return lambda x, count: ufunc(x, np.minimum(np.maximum(count, 0), 8 * x.itemsize - 1))


@plain_kernel("PopulationCount")
def population_count(x: Array) -> Any:
    return np.bitwise_count(x.view(f"u{x.itemsize}"))


@kernel("Complex")
def make_complex(*, Tout: DType) -> Kernel:
    return partial(from_parts, dtype=Tout.numpy)


register_table({"Angle": np.angle, "Imag": np.imag, "Real": np.real})
