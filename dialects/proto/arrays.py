"""From Python and NumPy values to arrays of a dtype, refusing a cast that changes a number."""

from typing import Any

import numpy as np

from tfir.dialects.proto import tensors
from tfir.dialects.proto.dtypes import DType, as_dtype
from tfir.dialects.proto.errors import ArgumentTypeError, ArgumentValueError, OpError
from tfir.dialects.proto.tensors import Array, TensorValue

# Python's numbers have no width, and TensorFlow gives them the narrow ones.
_PYTHON_DTYPES = {DType.float64: DType.float32, DType.int64: DType.int32}


def to_array(value: Any, dtype: DType) -> Array:
    """`value` as an array of `dtype`: the very same array, if it is one already.

    Floats are rounded to the dtype's precision. An integer that would wrap, a fraction or an
    imaginary part that would be dropped, and `None` are a `TypeError`.
    """
    if dtype is DType.string:
        return _to_strings(value)
    if type(value) is np.ndarray and value.dtype == dtype.numpy and not dtype.is_object:
        return value
    if dtype.is_object:
        raise ArgumentTypeError(f"a {dtype} cannot be made from a Python value")
    try:
        with np.errstate(all="ignore"):
            is_float = dtype.is_floating or dtype.is_complex
            return _to_floats(value, dtype) if is_float else _to_integers(value, dtype)
    except OpError:
        raise
    except (TypeError, OverflowError) as error:
        raise ArgumentTypeError(f"cannot convert the value to {dtype}: {error}") from None
    except ValueError as error:
        raise ArgumentValueError(f"cannot convert the value to {dtype}: {error}") from None


def natural_dtype(value: Any) -> DType:
    """An array's own dtype; for Python values float32, int32 (int64 if needed) and so on."""
    try:
        array = np.asarray(value)
    except ValueError as error:
        raise ArgumentValueError(f"cannot convert the value to a tensor: {error}") from None
    dtype = as_dtype(array.dtype)
    if hasattr(value, "dtype") or (dtype is DType.int64 and (array.astype("i4") != array).any()):
        return dtype
    return _PYTHON_DTYPES.get(dtype, dtype)


def to_tensor(value: Any, dtype: DType | None = None) -> TensorValue:
    """A constant with a copy of `value`, in `dtype` or else its natural one."""
    if isinstance(value, TensorValue):
        return value if dtype in (None, value.dtype) else to_tensor(value.array(), dtype)
    dtype = dtype or natural_dtype(value)
    return tensors.from_array(to_array(value, dtype), dtype)


def _to_strings(value: Any) -> Array:
    array = np.asarray(value, object)
    items = array.ravel().tolist()
    if set(map(type, items)) <= {bytes}:
        return array
    return tensors.string_array([*map(_to_bytes, items)]).reshape(array.shape)


def _to_bytes(item: Any) -> bytes:
    if isinstance(item, bytes | bytearray):
        return bytes(item)
    if isinstance(item, str):
        return item.encode("utf-8", "surrogateescape")
    if isinstance(item, list | tuple | np.ndarray):
        raise ArgumentValueError("cannot convert the value to string: its rows differ in length")
    raise ArgumentTypeError(f"expected str or bytes, got {type(item).__name__}")


def _to_floats(value: Any, dtype: DType) -> Array:
    source = np.asarray(value)
    if source.dtype.kind == "O" and any(item is None for item in source.flat):
        raise ArgumentTypeError(f"cannot convert None to {dtype}")  # NumPy would make it NaN
    return (source if dtype.is_complex else _real_part(source, dtype)).astype(dtype.numpy)


def _to_integers(value: Any, dtype: DType) -> Array:
    source = _real_part(np.asarray(value), dtype)
    if source.dtype.kind in "SUT" and dtype is not DType.bool:
        return source.astype(dtype.numpy)  # NumPy parses the text, and checks its range
    if source.dtype.kind == "f" and isinstance(value, list | tuple):
        source = np.asarray(value, object)  # One float among large integers would round them.
    elif source.dtype.kind == "V":  # the types of ml_dtypes
        source = source.astype(np.float32)
    cast = source.astype(dtype.numpy)
    changed = cast != source
    if source.dtype.kind == "f" and cast.itemsize == 8:
        # A saturating cast gives the largest integer, which rounds back to the float above it.
        changed |= source >= np.float64(np.iinfo(cast.dtype).max)
    _refuse(source, changed, dtype)
    return cast


def _real_part(source: Array, dtype: DType) -> Array:
    if source.dtype.kind != "c":
        return source
    _refuse(source, source.imag != 0, dtype)
    return source.real


def _refuse(source: Array, changed: Array, dtype: DType) -> None:
    if np.any(changed):
        culprit = source.flat[int(np.argmax(changed))]
        raise ArgumentTypeError(f"{dtype} cannot hold {culprit}; cast it yourself if you mean to")
