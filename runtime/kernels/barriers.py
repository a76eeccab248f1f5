"""Barriers: the components of a tuple come apart, by key, and whole tuples leave in batches."""

import threading
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from tfir.dialects.proto.dtypes import DType
from tfir.dialects.proto.errors import CancelledError, OutOfRangeError
from tfir.dialects.proto.tensors import Array
from tfir.runtime.kernels import elements, resources, variants
from tfir.runtime.kernels.arguments import box, require, scalar, vector
from tfir.runtime.kernels.context import Context
from tfir.runtime.kernels.queues import Element, PriorityQueue, batched
from tfir.runtime.kernels.registry import Kernel, kernel, plain_kernel
from tfir.runtime.kernels.resources import Handle, Resource, resource_of


class Barrier(Resource):
    """Whole tuples wait in a queue, in order of the insertion that began them."""

    kind = "barrier"

    def __init__(self, name: str, attrs: Mapping[str, Any], context: Context) -> None:
        super().__init__(name)
        self.dtypes, self.shapes = attrs["component_types"], attrs["shapes"]
        require(len(self.shapes) == len(self.dtypes), "each component needs one shape")
        require(attrs["capacity"] == -1, "a barrier cannot have a capacity")
        layout = {"component_types": (DType.string, *self.dtypes), "shapes": ((), *self.shapes)}
        self.ready = PriorityQueue(name, {**attrs, **layout}, context)
        self.incomplete: dict[bytes, tuple[int, dict[int, Array]]] = {}
        self._insertion = -(1 << 63)
        self._is_closed = self._is_cancelled = False
        self._lock = threading.Lock()

    def insert(self, component: int, keys: Sequence[bytes], values: Sequence[Array]) -> None:
        """After closing, only tuples that have begun can be added to."""
        with self._lock:
            is_new = not self.incomplete.keys() >= set(keys)
            if self._is_cancelled or (self._is_closed and is_new):
                raise CancelledError(f"barrier {self.name!r} is closed")
            insertion, self._insertion = self._insertion, self._insertion + is_new
            for key, value in zip(keys, values, strict=True):
                begun, parts = self.incomplete.setdefault(key, (insertion, {}))
                require(component not in parts, f"key {key!r} already has component {component}")
                parts[component] = value
                if len(parts) == len(self.dtypes):
                    del self.incomplete[key]
                    whole = [parts[index] for index in sorted(parts)]
                    self.ready.put([(np.array(begun), box(key), *whole)])
            self._close_if_drained()

    def take(self, count: int, *, allow_fewer: bool) -> list[Element]:
        with self._lock:
            if self._is_closed:
                left = len(self.ready) + (0 if allow_fewer else len(self.incomplete))
                count = min(count, left) if allow_fewer else count
                if left < max(count, 1):
                    raise OutOfRangeError(f"barrier {self.name!r} is closed, with {left} tuples")
        return self.ready.take(count, allow_fewer=allow_fewer) if count else []

    def close(self, *, cancel_pending: bool) -> None:
        with self._lock:
            if self._is_cancelled or (self._is_closed and not cancel_pending):
                raise CancelledError(f"barrier {self.name!r} is already closed")
            self._is_closed, self._is_cancelled = True, cancel_pending
            if cancel_pending:
                self.incomplete.clear()
            self._close_if_drained()

    def _close_if_drained(self) -> None:
        if self._is_closed and not self.incomplete:
            self.ready.close(cancel_pending=False)


@kernel("Barrier")
def barrier(*, node_name: str, attrs: Mapping[str, Any], context: Context) -> Kernel:
    key = resources.shared_key(Barrier, attrs)
    made = context.resource(key, lambda: Barrier(node_name, attrs, context))
    is_alike = (made.dtypes, made.shapes) == (attrs["component_types"], attrs["shapes"])
    require(is_alike, f"it shares a name with barrier {made.name!r}, but is unlike it")
    return lambda: made


@kernel("BarrierInsertMany")
def insert_many(*, T: DType, component_index: int) -> Kernel:
    def run(handle: Handle, keys: Array, values: Array) -> None:
        target, names = resource_of(handle, Barrier), vector(keys, "keys")
        fits = 0 <= component_index < len(target.dtypes) and target.dtypes[component_index] is T
        require(fits, f"the barrier has no {T} component at index {component_index}")
        require(values.shape[:1] == keys.shape, "there must be one value for each key")
        if names:
            require(values.size, "the values must not be empty")
            elements.require_fit(values.shape[1:], target.shapes[component_index])
        target.insert(component_index, names, elements.unstack(variants.kept(values)))

    return run


@kernel("BarrierTakeMany")
def take_many(*, component_types: Sequence[DType], allow_small_batch: bool) -> Kernel:
    def run(handle: Handle, num_elements: Array) -> list[Array]:
        source, count = resource_of(handle, Barrier), scalar(num_elements, "num_elements")
        source.ready.check((DType.int64, DType.string, *component_types))
        require(count >= 0, "num_elements must not be negative")
        return batched(source.take(count, allow_fewer=allow_small_batch), source.ready)

    return run


@kernel("BarrierClose")
def close(*, cancel_pending_enqueues: bool) -> Kernel:
    return lambda handle: resource_of(handle, Barrier).close(cancel_pending=cancel_pending_enqueues)


@plain_kernel("BarrierReadySize")
def ready_size(handle: Handle) -> np.int32:
    return np.int32(len(resource_of(handle, Barrier).ready))


@plain_kernel("BarrierIncompleteSize")
def incomplete_size(handle: Handle) -> np.int32:
    return np.int32(len(resource_of(handle, Barrier).incomplete))
