"""TensorFlow's element types, and their NumPy counterparts."""

import builtins
import enum
from functools import cached_property
from typing import Any

import numpy as np

from tfir.dialects.proto.errors import InvalidArgumentError

REFERENCE_OFFSET = 100
"""`DataType` n + 100 is a reference to a tensor of `DataType` n."""


class DType(enum.Enum):
    """An element type. The value is its `DataType` number and the name is TensorFlow's."""

    float32 = 1
    float64 = 2
    int32 = 3
    uint8 = 4
    int16 = 5
    int8 = 6
    string = 7
    complex64 = 8
    int64 = 9
    bool = 10
    qint8 = 11
    quint8 = 12
    qint32 = 13
    bfloat16 = 14
    qint16 = 15
    quint16 = 16
    uint16 = 17
    complex128 = 18
    float16 = 19
    resource = 20
    variant = 21
    uint32 = 22
    uint64 = 23
    float8_e5m2 = 24
    float8_e4m3fn = 25
    float8_e4m3fnuz = 26
    float8_e4m3b11fnuz = 27
    float8_e5m2fnuz = 28
    int4 = 29
    uint4 = 30
    int2 = 31
    uint2 = 32
    float4_e2m1fn = 33

    __hash__ = object.__hash__  # Enum's own hashes the name, in Python

    @cached_property
    def numpy(self) -> np.dtype[Any]:
        """How arrays hold it. Quantized types are plain integers; strings are `bytes` objects."""
        if self.is_object:
            return np.dtype(object)
        name = self.name.removeprefix("q")
        if not hasattr(np, name):
            import ml_dtypes

            scalar: type[np.generic] = getattr(ml_dtypes, name)
            return np.dtype(scalar)
        return np.dtype(name)

    @cached_property
    def is_object(self) -> builtins.bool:
        return self.name in ("string", "resource", "variant")

    @cached_property
    def is_floating(self) -> builtins.bool:
        return "float" in self.name

    @cached_property
    def is_half(self) -> builtins.bool:
        return self.name in ("float16", "bfloat16")

    @cached_property
    def is_complex(self) -> builtins.bool:
        return self.name.startswith("complex")

    @cached_property
    def is_integer(self) -> builtins.bool:
        return self.name.startswith(("int", "uint"))

    @cached_property
    def is_quantized(self) -> builtins.bool:
        return self.name.startswith("q")

    def __str__(self) -> str:
        return self.name

    def __repr__(self) -> str:
        return f"tfir.{self.name}"


_BY_NUMBER = {dtype.value: dtype for dtype in DType}
_ALIASES = {"float": "float32", "double": "float64", "half": "float16", "object": "string"}


def from_number(number: int) -> DType:
    """The dtype with this `DataType` number; a reference gives the type that it refers to."""
    dtype = _BY_NUMBER.get(number) or _BY_NUMBER.get(number - REFERENCE_OFFSET)
    if dtype is None:
        raise InvalidArgumentError(f"{number} is not a valid dtype")
    return dtype


def as_dtype(value: Any) -> DType:
    """The dtype that a `DType`, a name, a `DataType` number or a NumPy type stands for."""
    if isinstance(value, DType):
        return value
    if isinstance(value, int):
        return from_number(value)
    if isinstance(value, str):
        name = value
    else:
        held = np.dtype(value)
        name = "string" if held.kind in "SUT" else held.name
    dtype = DType.__members__.get(_ALIASES.get(name, name))
    if dtype is None:
        raise InvalidArgumentError(f"{name!r} is not a TensorFlow dtype")
    return dtype
