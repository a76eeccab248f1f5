"""Lookup tables, fixed and mutable, and their initializers."""

import math
import os
import threading
from collections.abc import Mapping, Sequence
from itertools import repeat
from typing import Any

import numpy as np

from tfir.dialects.proto.dtypes import DType
from tfir.dialects.proto.errors import (
    AbortedError,
    FailedPreconditionError,
    InvalidArgumentError,
    OutOfRangeError,
    UnimplementedError,
)
from tfir.dialects.proto.tensors import Array, string_array
from tfir.runtime.kernels import elements, resources, sandbox, variants
from tfir.runtime.kernels.arguments import box, require, require_rank, scalar, zeros
from tfir.runtime.kernels.context import Context
from tfir.runtime.kernels.registry import Kernel, as_bytes, kernel, plain_kernel
from tfir.runtime.kernels.resources import Handle, Resource, resource_of

_WHOLE_LINE, _LINE_NUMBER = -2, -1


class Table(Resource):
    """A mutable table. A dict gives each key's row in one array of values."""

    kind = "table"
    key_shape: tuple[int, ...] = ()

    def __init__(self, name: str, attrs: Mapping[str, Any]) -> None:
        super().__init__(name)
        self.key_dtype: DType = attrs["key_dtype"]
        self.value_dtype: DType = attrs["value_dtype"]
        self.value_shape = elements.known(attrs.get("value_shape", ()), "it is a table's")
        self._lock = threading.RLock()
        self._clear()

    def __len__(self) -> int:
        return len(self._rows)

    def find(self, keys: Array, default: Array) -> Array:
        shape, listed = self._value_shape(keys), self._listed(keys)
        self._require_values(default, self.value_shape if default.shape != shape else shape)
        with self._lock:
            rows = np.fromiter(map(self._rows.get, listed, repeat(-1)), np.intp, len(listed))
            found = self._values[rows]
        missing = rows < 0
        found[missing] = (
            default.reshape(found.shape)[missing] if default.shape == shape else default
        )
        return found.reshape(shape)

    def insert(self, keys: Array, values: Array) -> None:
        listed = self._listed(keys)
        self._require_values(values, self._value_shape(keys))
        with self._lock:
            new = [key for key in dict.fromkeys(listed) if key not in self._rows]
            self._rows.update(zip(new, self._allocate(len(new)), strict=True))
            rows = [*map(self._rows.__getitem__, listed)]
            self._values[rows] = variants.kept(values).reshape(len(rows), *self.value_shape)

    def remove(self, keys: Array) -> None:
        self._value_shape(keys)
        with self._lock:
            self._free += map(self._rows.pop, self._rows.keys() & self._listed(keys))

    def replace(self, keys: Array, values: Array) -> None:
        self._require_values(values, self._value_shape(keys))
        with self._lock:
            self._clear()
            self.insert(keys, values)

    def export(self) -> tuple[Array, Array]:
        with self._lock:
            keys = np.array([*self._rows], self.key_dtype.numpy)
            return keys, self._values[[*self._rows.values()]]

    def _clear(self) -> None:
        self._rows: dict[Any, int] = {}
        self._free = [0]  # There is always a row, for a missing key to point at.
        self._values = zeros((1, *self.value_shape), self.value_dtype.numpy)

    def _allocate(self, count: int) -> list[int]:
        if count > len(self._free):
            size = len(self._values)
            extra = zeros((max(size, count), *self.value_shape), self._values.dtype)
            self._values = np.concatenate([self._values, extra])
            self._free += range(size, len(self._values))
        keep = len(self._free) - count
        taken, self._free[keep:] = self._free[keep:], []
        return taken

    def _listed(self, keys: Array) -> Sequence[Any]:
        if keys.dtype != self.key_dtype.numpy:
            raise InvalidArgumentError(f"the table's keys are {self.key_dtype}, not {keys.dtype}")
        if not self.key_shape:
            return list(keys.ravel().tolist())
        return [*map(tuple, keys.reshape(-1, *self.key_shape).tolist())]

    def _value_shape(self, keys: Array) -> tuple[int, ...]:
        outer = keys.shape[: keys.ndim - len(self.key_shape)]
        if outer + self.key_shape != keys.shape:
            raise InvalidArgumentError(f"the keys' shape must end in {list(self.key_shape)}")
        return outer + self.value_shape

    def _require_values(self, values: Array, shape: tuple[int, ...]) -> None:
        if values.dtype != self.value_dtype.numpy or values.shape != shape:
            raise InvalidArgumentError(
                f"expected {self.value_dtype} values of shape {list(shape)}, "
                f"got {values.dtype} of shape {list(values.shape)}"
            )


class FixedTable(Table):
    """A table that is filled once."""

    kind = "fixed table"
    is_initialized = False

    def find(self, keys: Array, default: Array) -> Array:
        if not self.is_initialized:
            raise FailedPreconditionError(
                f"table {self.name!r} is not initialized; run its initializer first"
            )
        return super().find(keys, default)

    def insert(self, keys: Array, values: Array) -> None:
        raise UnimplementedError(f"table {self.name!r} cannot be changed")

    def remove(self, keys: Array) -> None:
        self.insert(keys, keys)

    def replace(self, keys: Array, values: Array) -> None:
        require(keys.size, "a fixed table cannot be empty")
        with self._lock:
            if self.is_initialized:  # TensorFlow takes contents of the same size to be the same.
                if len(self) != keys.size:
                    raise FailedPreconditionError("the table is already initialized, differently")
                return
            super().insert(keys, values)
            if len(self) < keys.size:
                differs = super().find(keys, values) != values
                if differs.any():
                    self._clear()
                    raise FailedPreconditionError(f"key {keys[differs].item(0)!r} has two values")
            self.is_initialized = True

    def export(self) -> tuple[Array, Array]:
        if not self.is_initialized:
            raise AbortedError(f"table {self.name!r} is not initialized")
        return super().export()


class DenseTable(Table):
    """A mutable table whose keys may be vectors. It is saved as its buckets, used or not."""

    def __init__(self, name: str, attrs: Mapping[str, Any], *reserved: Array) -> None:
        super().__init__(name, attrs)
        self._buckets: int = attrs["initial_num_buckets"]
        self._load: float = attrs["max_load_factor"]
        self.key_shape = reserved[0].shape
        require(0 < self._load < 1, "max_load_factor must be between 0 and 1")
        require(self._buckets >= 4 and self._buckets.bit_count() == 1, "bad initial_num_buckets")
        require(max(len(self.key_shape), len(self.value_shape)) <= 1, "keys and values need rank 1")
        self._reserved = elements.stack(reserved, self.key_dtype.numpy)
        self._forbidden = set(super()._listed(self._reserved))
        require(len(self._forbidden) == len(reserved), "the empty and deleted keys must differ")

    def replace(self, keys: Array, values: Array) -> None:
        keys, values = keys.reshape(-1, *self.key_shape), values.reshape(-1, *self.value_shape)
        used = np.array([key not in self._forbidden for key in super()._listed(keys)], bool)
        super().replace(keys[used], values[used])

    def export(self) -> tuple[Array, Array]:
        keys, values = super().export()
        buckets = self._buckets
        while len(keys) > buckets * self._load:
            buckets *= 2
        all_keys = np.tile(self._reserved[0, ...].ravel(), (buckets, 1))
        all_values = zeros((buckets, math.prod(self.value_shape)), values.dtype)
        all_keys.flat[: keys.size], all_values.flat[: values.size] = keys, values
        return all_keys, all_values

    def _listed(self, keys: Array) -> Sequence[Any]:
        listed = super()._listed(keys)
        require(self._forbidden.isdisjoint(listed), "the empty or deleted key cannot be used")
        return listed


_KINDS: dict[str, type[Table]] = {
    "HashTable": FixedTable,
    "MutableHashTable": Table,
    "MutableHashTableOfTensors": Table,
    "MutableDenseHashTable": DenseTable,
}
_TABLES = {
    op: kind for name, kind in _KINDS.items() for op in (name, f"{name}V2", f"Anonymous{name}")
}


@kernel(*_TABLES)
def table(*, op: str, node_name: str, attrs: Mapping[str, Any], context: Context) -> Kernel:
    def create(*reserved: Array) -> Table:
        return _TABLES[op](node_name, attrs, *reserved)

    if op.startswith("Anonymous"):
        return lambda *reserved: box(create(*reserved))
    key = resources.shared_key(Table, attrs, node_name if attrs["use_node_name_sharing"] else "")
    as_reference = not op.endswith("V2")
    return lambda *reserved: context.resource(key, lambda: create(*reserved)).handle(as_reference)


@plain_kernel("LookupTableFind", "LookupTableFindV2")
def find(handle: Handle, keys: Array, default: Array) -> Array:
    return resource_of(handle, Table).find(keys, default)


@plain_kernel("LookupTableInsert", "LookupTableInsertV2")
def insert(handle: Handle, keys: Array, values: Array) -> None:
    resource_of(handle, Table).insert(keys, values)


@plain_kernel("LookupTableRemoveV2")
def remove(handle: Handle, keys: Array) -> None:
    resource_of(handle, Table).remove(keys)


@plain_kernel("LookupTableSize", "LookupTableSizeV2")
def size(handle: Handle) -> np.int64:
    return np.int64(len(resource_of(handle, Table)))


@plain_kernel("LookupTableExport", "LookupTableExportV2")
def export(handle: Handle) -> tuple[Array, Array]:
    return resource_of(handle, Table).export()


@plain_kernel("LookupTableImport", "LookupTableImportV2")
def import_(handle: Handle, keys: Array, values: Array) -> None:
    resource_of(handle, Table).replace(keys, values)


@plain_kernel("InitializeTable", "InitializeTableV2")
def initialize(handle: Handle, keys: Array, values: Array) -> None:
    require_rank(keys, 1, "keys")
    resource_of(handle, FixedTable).replace(keys, values)


@kernel("InitializeTableFromTextFile", "InitializeTableFromTextFileV2")
def initialize_from_text(
    *,
    key_index: int,
    value_index: int,
    vocab_size: int,
    delimiter: str,
    offset: int,
    context: Context,
) -> Kernel:
    separator = as_bytes(delimiter)
    require(len(separator) == 1, "the delimiter must be one character")

    def run(handle: Handle, filename: Array) -> None:
        target, name = resource_of(handle, FixedTable), scalar(filename, "the file name")
        if target.is_initialized:
            return
        with sandbox.open_file(context, name) as file:
            text = file.read()
        if not text:
            raise OutOfRangeError(f"{os.fsdecode(name)} is empty")
        try:
            lines = _lines(text, vocab_size)
            keys = _column(lines, key_index, target.key_dtype, separator, offset)
            values = _column(lines, value_index, target.value_dtype, separator, offset)
        except (InvalidArgumentError, OverflowError, ValueError) as error:
            raise InvalidArgumentError(f"{os.fsdecode(name)}: {error}") from None
        target.replace(keys, values)

    return run


def _lines(text: bytes, count: int) -> list[bytes]:
    """The first `count` lines, or all for -1."""
    lines = text.replace(b"\r\n", b"\n").removesuffix(b"\r").split(b"\n")
    if not lines[-1]:
        lines.pop()
    require(len(lines) >= count, f"expected {count} lines, got {len(lines)}")
    lines = lines if count < 0 else lines[:count]
    if b"" in lines:
        raise InvalidArgumentError(f"line {lines.index(b'') + 1} is empty")
    return lines


def _column(lines: list[bytes], index: int, dtype: DType, separator: bytes, offset: int) -> Array:
    if index == _LINE_NUMBER:
        require(dtype is DType.int64, f"line numbers are int64, not {dtype}")
        return np.arange(offset, offset + len(lines), dtype=np.int64)
    fields = lines
    if index != _WHOLE_LINE:
        rows = [line.split(separator) for line in lines]
        short = next((number for number, row in enumerate(rows, 1) if len(row) <= index), None)
        require(short is None, f"line {short} has no column {index}")
        fields = [row[index] for row in rows]
    if dtype is DType.string:
        return string_array(fields)
    require(dtype.is_integer or dtype.is_floating, f"cannot read {dtype} from text")
    numbers = np.array([*map(int if dtype.is_integer else float, fields)], dtype.numpy)
    return numbers + offset if dtype is DType.int32 else numbers  # TensorFlow shifts only these
