"""Python's operators on tensors. Each adds to the graph the op that TensorFlow would."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NoReturn

from tfir.dialects.proto.dtypes import DType
from tfir.dialects.proto.errors import ArgumentTypeError

if TYPE_CHECKING:
    from tfir.compiler.builder.elements import Tensor

_FOR_DTYPE = {
    ("AddV2", DType.string): "Add",
    ("BitwiseAnd", DType.bool): "LogicalAnd",
    ("BitwiseOr", DType.bool): "LogicalOr",
    ("BitwiseXor", DType.bool): "NotEqual",
    ("Invert", DType.bool): "LogicalNot",
}


def _apply(op_type: str, *operands: Any) -> Tensor:
    tensor: Any = next(each for each in operands if isinstance(each, Operators))
    result: Tensor = tensor.graph.op(_FOR_DTYPE.get((op_type, tensor.dtype), op_type), *operands)
    return result


def _alike(a: Any, b: Any) -> tuple[Tensor, Tensor]:
    tensor: Any = a if isinstance(a, Operators) else b
    x, y = (
        v if isinstance(v, Operators) else tensor.graph.constant(v, tensor.dtype) for v in (a, b)
    )
    return x, y  # type: ignore[return-value]


def _divide(a: Any, b: Any) -> Tensor:
    """True division: integers become floats that are wide enough for them."""
    a, b = _alike(a, b)
    if a.dtype is b.dtype and a.dtype is not None and a.dtype.is_integer:
        wide = DType.float32 if a.dtype.numpy.itemsize <= 2 else DType.float64
        a, b = (x.graph.op("Cast", x, DstT=wide) for x in (a, b))
    return _apply("RealDiv", a, b)


def _matmul(a: Any, b: Any) -> Tensor:
    a, b = _alike(a, b)
    are_matrices = all(x.shape is not None and len(x.shape) == 2 for x in (a, b))
    return _apply("MatMul" if are_matrices else "BatchMatMulV2", a, b)


def _unary(op_type: str) -> Callable[[Any], Tensor]:
    return lambda self: _apply(op_type, self)


def _binary(op_type: str) -> Callable[[Any, Any], Tensor]:
    return lambda self, other: _apply(op_type, self, other)


def _reflected(method: Callable[[Any, Any], Tensor]) -> Callable[[Any, Any], Tensor]:
    return lambda self, other: method(other, self)


def _slice(tensor: Any, index: Any) -> Tensor:
    """NumPy's basic indexing, where a scalar tensor may stand for any integer."""
    bounds = []
    masks = dict.fromkeys(("begin", "end", "ellipsis", "new_axis", "shrink_axis"), 0)
    for axis, item in enumerate(index if isinstance(index, tuple) else (index,)):
        if isinstance(item, slice):
            masks["begin"] |= (item.start is None) << axis
            masks["end"] |= (item.stop is None) << axis
            bounds.append((_bound(item.start, 0), _bound(item.stop, 0), _bound(item.step, 1)))
        elif item is None or item is Ellipsis:
            masks["new_axis" if item is None else "ellipsis"] |= 1 << axis
            bounds.append((0, 0, 1))
        else:
            masks["shrink_axis"] |= 1 << axis
            start = _bound(item, 0)
            bounds.append((start, start + 1, 1))
    if not bounds:
        return _apply("Identity", tensor)
    attrs = {f"{name}_mask": mask for name, mask in masks.items()}
    result: Tensor = tensor.graph.op("StridedSlice", tensor, *zip(*bounds, strict=True), **attrs)
    return result


def _bound(item: Any, default: int) -> Any:
    if item is None or isinstance(item, Operators):
        return default if item is None else item
    if isinstance(item, bool) or not hasattr(item, "__index__"):
        raise ArgumentTypeError(f"a tensor cannot be indexed by a {type(item).__name__}")
    return operator.index(item)


class Operators:
    """`==` is left alone: it tells whether two are the same tensor, so that they work as keys."""

    __slots__ = ()
    __array_ufunc__ = None  # `array + tensor` comes here, and not element by element to NumPy

    __neg__ = _unary("Neg")
    __abs__ = _unary("Abs")
    __invert__ = _unary("Invert")
    __lt__ = _binary("Less")
    __le__ = _binary("LessEqual")
    __gt__ = _binary("Greater")
    __ge__ = _binary("GreaterEqual")
    __add__ = _binary("AddV2")
    __sub__ = _binary("Sub")
    __mul__ = _binary("Mul")
    __truediv__ = _divide
    __floordiv__ = _binary("FloorDiv")
    __mod__ = _binary("FloorMod")
    __pow__ = _binary("Pow")
    __matmul__ = _matmul
    __and__ = _binary("BitwiseAnd")
    __or__ = _binary("BitwiseOr")
    __xor__ = _binary("BitwiseXor")
    __radd__ = _reflected(__add__)
    __rsub__ = _reflected(__sub__)
    __rmul__ = _reflected(__mul__)
    __rtruediv__ = _reflected(__truediv__)
    __rfloordiv__ = _reflected(__floordiv__)
    __rmod__ = _reflected(__mod__)
    __rpow__ = _reflected(__pow__)
    __rmatmul__ = _reflected(__matmul__)
    __rand__ = _reflected(__and__)
    __ror__ = _reflected(__or__)
    __rxor__ = _reflected(__xor__)
    __getitem__ = _slice

    def _has_no_value(self, *args: object, **keywords: object) -> NoReturn:
        raise ArgumentTypeError(f"{self!r} has no value until a session runs it")

    __bool__ = __iter__ = __array__ = _has_no_value
