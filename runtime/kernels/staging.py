"""Staging areas: buffers of tuples between threads, in order of arrival or by key."""

import math
import threading
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from tfir.dialects.proto.errors import ResourceExhaustedError
from tfir.dialects.proto.tensors import Array
from tfir.runtime.kernels import resources, variants
from tfir.runtime.kernels.arguments import require, require_indices, scalar, vector
from tfir.runtime.kernels.context import Context
from tfir.runtime.kernels.registry import Kernel, kernel
from tfir.runtime.kernels.resources import Resource

Parts: TypeAlias = dict[int, Array]
"""Some of a tuple's components, by index."""


class StagingArea(Resource):
    """A tuple can be read once all its components have come, and goes when all are taken."""

    kind = "staging area"

    def __init__(self, name: str, attrs: Mapping[str, Any], context: Context) -> None:
        super().__init__(name)
        self.dtypes = attrs["dtypes"]
        self.complete: dict[int, Parts] = {}
        self.incomplete: dict[int, Parts] = {}
        self._capacity = attrs["capacity"] or math.inf
        self._memory_limit = attrs["memory_limit"] or math.inf
        self._bytes = self._arrivals = 0
        self._context, self._changed = context, threading.Condition()

    def put(self, key: int | None, parts: Parts) -> None:
        """With no key, the tuple goes after all the others."""
        size, is_whole = _bytes_of(parts), len(parts) == len(self.dtypes)
        if size > self._memory_limit:
            raise ResourceExhaustedError(f"{size} bytes exceed the limit of {self._memory_limit}")
        with self._changed:
            self._context.wait(self._changed, lambda: self._has_room(size, is_whole))
            self._arrivals += 1
            key = self._arrivals if key is None else key
            present = {} if is_whole else self.incomplete.setdefault(key, {})
            require(present.keys().isdisjoint(parts), f"key {key} already has such a component")
            present.update({index: variants.kept(part) for index, part in parts.items()})
            self._bytes += size
            if len(present) == len(self.dtypes):
                if not is_whole:
                    del self.incomplete[key]
                if self.complete.setdefault(key, present) is not present:  # the first one stays
                    self._bytes -= _bytes_of(present)
                self._changed.notify_all()

    def by_key(self, key: int, indices: Sequence[int], *, remove: bool) -> list[Array]:
        with self._changed:
            self._context.wait(self._changed, lambda: key in self.complete)
            parts = self.complete[key]
            require(parts.keys() >= set(indices), f"a component of key {key} is already taken")
            found = {index: parts.pop(index) if remove else parts[index] for index in indices}
            if not parts:
                del self.complete[key]
            if remove:
                self._bytes -= _bytes_of(found)
                self._changed.notify_all()
            return list(found.values())

    def by_rank(self, rank: int, indices: Sequence[int], *, remove: bool) -> list[Any]:
        """The key that has `rank` others below it, and then its components."""
        with self._changed:
            self._context.wait(self._changed, lambda: rank < len(self.complete))
            key = sorted(self.complete)[rank]
            return [np.int64(key), *self.by_key(key, indices, remove=remove)]

    def clear(self) -> None:
        with self._changed:
            self.complete, self.incomplete, self._bytes = {}, {}, 0
            self._changed.notify_all()

    def _has_room(self, size: int, is_whole: bool) -> bool:
        is_full = is_whole and len(self.complete) >= self._capacity
        return not is_full and self._bytes + size <= self._memory_limit


def _bytes_of(parts: Parts) -> int:
    return sum(part.nbytes for part in parts.values())


def _area(op: str, node_name: str, attrs: Mapping[str, Any], context: Context) -> StagingArea:
    """There is no handle: each op names its area, and the first makes it."""
    family = "Map" in op, "Ordered" in op
    key = family, resources.shared_key(StagingArea, attrs, node_name)
    return context.resource(key, lambda: StagingArea(node_name, attrs, context))


def _components(area: StagingArea, indices: Sequence[int], dtypes: Sequence[Any]) -> Sequence[int]:
    require(
        indices and sorted(set(indices)) == list(indices), "indices must rise, and not be empty"
    )
    require_indices(np.array(indices), len(area.dtypes))
    held = [area.dtypes[index] for index in indices]
    require(held == list(dtypes), f"those components are {', '.join(map(str, held))}")
    return indices


def _maps(*names: str) -> list[str]:
    return [f"{order}Map{name}" for order in ("", "Ordered") for name in names]


@kernel("Stage", "StagePeek", "Unstage")
def in_order(*, op: str, node_name: str, attrs: Mapping[str, Any], context: Context) -> Kernel:
    area = _area(op, node_name, attrs, context)
    indices = _components(area, range(len(area.dtypes)), attrs["dtypes"])

    def peek(index: Array) -> list[Array]:
        require(scalar(index, "index") >= 0, f"index must not be negative, got {index}")
        return area.by_rank(index.item(), indices, remove=False)[1:]

    if op == "Stage":
        return lambda *values: area.put(None, dict(enumerate(values)))
    return peek if op == "StagePeek" else lambda: area.by_rank(0, indices, remove=True)[1:]


@kernel(*_maps("Stage", "Peek", "Unstage", "UnstageNoKey"))
def keyed(*, op: str, node_name: str, attrs: Mapping[str, Any], context: Context) -> Kernel:
    area, dtypes = _area(op, node_name, attrs, context), attrs.get("fake_dtypes", attrs["dtypes"])

    def chosen(indices: Array) -> Sequence[int]:
        return _components(area, vector(indices, "indices"), dtypes)

    def put(key: Array, indices: Array, *values: Array) -> None:
        area.put(key.item(), dict(zip(chosen(indices), values, strict=True)))

    def get(key: Array, indices: Array) -> list[Array]:
        return area.by_key(key.item(), chosen(indices), remove=op.endswith("Unstage"))

    if op.endswith("NoKey"):
        return lambda indices: area.by_rank(0, chosen(indices), remove=True)
    return put if op.endswith("MapStage") else get


@kernel("StageSize", *_maps("Size", "IncompleteSize"))
def size(*, op: str, node_name: str, attrs: Mapping[str, Any], context: Context) -> Kernel:
    area = _area(op, node_name, attrs, context)
    return lambda: np.int32(len(area.incomplete if "Incomplete" in op else area.complete))


@kernel("StageClear", *_maps("Clear"))
def clear(*, op: str, node_name: str, attrs: Mapping[str, Any], context: Context) -> Kernel:
    return _area(op, node_name, attrs, context).clear
