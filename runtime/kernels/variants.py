"""What the elements of variant tensors have in common, and the small kinds: optionals and maps."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, Self, TypeVar

import attrs
import numpy as np

from tfir.dialects.proto.dtypes import DType
from tfir.dialects.proto.errors import InvalidArgumentError
from tfir.dialects.proto.tensors import Array, backing_bytes
from tfir.runtime.kernels.arguments import frozen, require, scalar
from tfir.runtime.kernels.registry import Kernel, kernel, plain_kernel


class Variant(ABC):
    """An immutable value that is made of tensors."""

    __slots__ = ()
    kind: ClassVar[str]

    @abstractmethod
    def map(self, function: Callable[[Array], Array]) -> Self:
        """The same structure, with each tensor replaced."""

    @abstractmethod
    def add(self, other: Self) -> Self: ...

    def zeros_like(self) -> Self:
        return self.map(zeros_like)


V = TypeVar("V", bound=Variant)


def variant_of(handle: Array, kind: type[V]) -> V:
    found = handle.item() if handle.size == 1 else None
    if not isinstance(found, kind):
        raise InvalidArgumentError(f"expected one {kind.kind}, got {handle!r:.60}")
    return found


def zeros_like(x: Array) -> Array:
    """Zeros for a tensor of any dtype. An empty string also serves as the empty variant."""
    if x.dtype.kind != "O":
        return np.zeros(x.shape, x.dtype)
    return _each(lambda item: item.zeros_like() if hasattr(item, "zeros_like") else b"", x)


def add(a: Array, b: Array) -> Array:
    """The sum of two tensors of one shape and any dtype, as gradients are summed."""
    if a.shape != b.shape or a.dtype != b.dtype:
        raise InvalidArgumentError(
            f"cannot add {a.dtype} {list(a.shape)} and {b.dtype} {list(b.shape)}"
        )
    return _each(_add_items, a, b) if a.dtype.kind == "O" else np.asarray(a + b)


def _add_items(a: Any, b: Any) -> Any:
    if isinstance(a, bytes) and not a:
        return b
    if isinstance(b, bytes) and not b:
        return a
    if type(a) is not type(b) or not hasattr(a, "add"):
        raise InvalidArgumentError(f"cannot add a {type(a).__name__} and a {type(b).__name__}")
    return a.add(b)


def kept(x: Array) -> Array:
    """A read-only tensor that no feed or result shares memory with, down through its variants."""
    if x.flags.c_contiguous and backing_bytes(x) is not None:  # a constant, or a restored tensor
        return x
    if x.dtype.kind == "O" and any(hasattr(kind, "map") for kind in set(map(type, x.flat))):
        x = _each(lambda item: item.map(kept) if hasattr(item, "map") else item, x)
    return frozen(x)


def _each(function: Callable[..., Any], *arrays: Array) -> Array:
    items = map(function, *(array.flat for array in arrays))
    return np.fromiter(items, object, arrays[0].size).reshape(arrays[0].shape)


@attrs.frozen(eq=False)
class Optional(Variant):
    kind = "optional"
    values: tuple[Array, ...] | None

    def map(self, function: Callable[[Array], Array]) -> "Optional":
        return self if self.values is None else Optional(tuple(map(function, self.values)))

    def add(self, other: "Optional") -> "Optional":
        if self.values is None and other.values is None:
            return self
        if self.values is None or other.values is None or len(self.values) != len(other.values):
            raise InvalidArgumentError("cannot add optionals that hold different components")
        return Optional(tuple(map(add, self.values, other.values)))


@plain_kernel("OptionalNone")
def optional_none() -> Optional:
    return Optional(None)


@plain_kernel("OptionalFromValue")
def optional_from_value(*components: Array) -> Optional:
    return Optional(components)


@plain_kernel("OptionalHasValue")
def optional_has_value(handle: Array) -> np.bool_:
    return np.bool_(variant_of(handle, Optional).values is not None)


@kernel("OptionalGetValue")
def optional_get_value(*, output_types: Sequence[DType]) -> Kernel:
    wanted = [dtype.numpy for dtype in output_types]

    def run(handle: Array) -> Sequence[Array]:
        values = variant_of(handle, Optional).values
        if values is None:
            raise InvalidArgumentError("the optional has no value")
        require([v.dtype for v in values] == wanted, "the optional holds values of other types")
        return values

    return run


@attrs.frozen(eq=False)
class TensorMap(Variant):
    kind = "tensor map"
    items: Mapping[Any, Array]

    def map(self, function: Callable[[Array], Array]) -> "TensorMap":
        return TensorMap({key: function(value) for key, value in self.items.items()})

    def add(self, other: "TensorMap") -> "TensorMap":
        both = {
            key: add(self.items[key], other.items[key]) for key in self.items.keys() & other.items
        }
        return TensorMap({**self.items, **other.items, **both})

    def zeros_like(self) -> "TensorMap":
        return TensorMap({})

    def known(self, key: Array) -> Any:
        found = scalar(key, "the key")
        require(found in self.items, f"key {found!r} is not in the map")
        return found


@plain_kernel("EmptyTensorMap")
def empty_map() -> TensorMap:
    return TensorMap({})


@plain_kernel("TensorMapSize")
def map_size(handle: Array) -> np.int32:
    return np.int32(len(variant_of(handle, TensorMap).items))


@plain_kernel("TensorMapHasKey")
def map_has_key(handle: Array, key: Array) -> np.bool_:
    return np.bool_(scalar(key, "the key") in variant_of(handle, TensorMap).items)


@plain_kernel("TensorMapInsert")
def map_insert(handle: Array, key: Array, value: Array) -> TensorMap:
    return TensorMap({**variant_of(handle, TensorMap).items, scalar(key, "the key"): value})


@plain_kernel("TensorMapErase")
def map_erase(handle: Array, key: Array) -> TensorMap:
    tensors = variant_of(handle, TensorMap)
    rest = dict(tensors.items)
    del rest[tensors.known(key)]
    return TensorMap(rest)


@kernel("TensorMapLookup")
def map_lookup(*, value_dtype: DType) -> Kernel:
    def run(handle: Array, key: Array) -> Array:
        tensors = variant_of(handle, TensorMap)
        value = tensors.items[tensors.known(key)]
        require(value.dtype == value_dtype.numpy, f"the value is not of type {value_dtype}")
        return value

    return run


@kernel("TensorMapStackKeys")
def map_stack_keys(*, key_dtype: DType) -> Kernel:
    def run(handle: Array) -> Array:
        keys = variant_of(handle, TensorMap).items
        require(keys, "the map is empty")
        return np.fromiter(keys, key_dtype.numpy, len(keys))

    return run
