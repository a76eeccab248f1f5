"""Sparse, ragged and sliced tensors: groups of tensors that are fetched and fed as one.

Their parts are tensors or the names of tensors.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from tfir.dialects.proto.errors import ArgumentTypeError, ArgumentValueError
from tfir.runtime.conversions import register_session_run_conversion_functions


class SparseTensorValue(NamedTuple):
    indices: Any
    values: Any
    dense_shape: Any


class IndexedSlicesValue(NamedTuple):
    values: Any
    indices: Any
    dense_shape: Any = None


class RaggedTensorValue(NamedTuple):
    values: Any
    """An array, or another `RaggedTensorValue` for a further ragged dimension."""
    row_splits: Any

    def to_list(self) -> list[Any]:
        """The rows as nested lists."""
        is_nested = isinstance(self.values, RaggedTensorValue)
        items = self.values.to_list() if is_nested else self.values.tolist()
        starts, ends = self.row_splits[:-1], self.row_splits[1:]
        return [items[start:end] for start, end in zip(starts, ends, strict=True)]


class SparseTensor:
    """The `values` at `indices`, in a tensor of `dense_shape` that is otherwise empty."""

    def __init__(self, indices: Any, values: Any, dense_shape: Any) -> None:
        self.indices, self.values, self.dense_shape = indices, values, dense_shape

    def _parts(self) -> list[Any]:
        return [self.indices, self.values, self.dense_shape]


class IndexedSlices:
    """The rows `values` at `indices`, in a tensor that is otherwise zero."""

    def __init__(self, values: Any, indices: Any, dense_shape: Any = None) -> None:
        self.values, self.indices, self.dense_shape = values, indices, dense_shape

    def _parts(self) -> list[Any]:
        return [
            self.values,
            self.indices,
            *([] if self.dense_shape is None else [self.dense_shape]),
        ]


class RaggedTensor:
    """`values`, a tensor or a `RaggedTensor`, cut into rows at `row_splits`."""

    def __init__(self, values: Any, row_splits: Any) -> None:
        self.values, self.row_splits = values, row_splits

    def _parts(self) -> list[Any]:
        """The flat values, then the splits from the innermost outwards."""
        inner = self.values._parts() if isinstance(self.values, RaggedTensor) else [self.values]
        return [*inner, self.row_splits]


def _ragged_value(parts: Sequence[Any]) -> Any:
    value, *all_splits = parts
    for row_splits in all_splits:
        value = RaggedTensorValue(value, row_splits)
    return value


def _ragged_parts(value: Any) -> list[Any]:
    """Any object with these two attributes will do, so TensorFlow's own values do."""
    if not hasattr(value, "row_splits"):
        return [value]
    return [*_ragged_parts(value.values), value.row_splits]


def _listed_parts(value: Any) -> list[Any]:
    if not isinstance(value, Sequence):
        raise ArgumentTypeError(f"expected a tuple of the parts, got {type(value).__name__}")
    return [part for part in value if part is not None]


def _register(
    kind: type, make: Callable[[list[Any]], Any], parts_of: Callable[[Any], list[Any]]
) -> None:
    def feed(key: Any, value: Any) -> list[tuple[Any, Any]]:
        tensors, parts = key._parts(), parts_of(value)
        if kind is IndexedSlices and len(parts) in (2, 3):  # Either may lack the dense shape.
            return list(zip(tensors, parts, strict=False))
        if len(parts) != len(tensors):
            raise ArgumentValueError(
                f"a {kind.__name__} of {len(tensors)} parts was fed a value of {len(parts)}"
            )
        return list(zip(tensors, parts, strict=True))

    register_session_run_conversion_functions(
        kind, lambda fetch: (fetch._parts(), make), feed, lambda key: key._parts()
    )


_register(SparseTensor, SparseTensorValue._make, _listed_parts)
_register(IndexedSlices, lambda parts: IndexedSlicesValue(*parts), _listed_parts)
_register(RaggedTensor, _ragged_value, _ragged_parts)
