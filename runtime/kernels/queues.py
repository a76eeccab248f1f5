"""Queues and mutexes: the ops through which threads that share a session wait for each other."""

import heapq
import itertools
import math
import random
import threading
from collections import deque
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from tfir.dialects.proto.dtypes import DType
from tfir.dialects.proto.errors import CancelledError, InvalidArgumentError, OutOfRangeError
from tfir.dialects.proto.shapes import Shape
from tfir.dialects.proto.tensors import Array
from tfir.runtime.kernels import elements, resources, variants
from tfir.runtime.kernels.arguments import require, scalar, zeros
from tfir.runtime.kernels.context import CURRENT_RUN, Context, Run
from tfir.runtime.kernels.registry import Kernel, kernel, plain_kernel
from tfir.runtime.kernels.resources import Handle, Resource, resource_of

Element: TypeAlias = Sequence[Array]


class Queue(Resource):
    """First in, first out. If its shapes are partial, a batch is padded with zeros."""

    kind = "queue"
    reserve = 0
    """How many elements must stay behind while the queue is open."""

    def __init__(self, name: str, attrs: Mapping[str, Any], context: Context) -> None:
        super().__init__(name)
        self.dtypes: Sequence[DType] = attrs["component_types"]
        self.shapes: Sequence[Shape] = attrs["shapes"]
        self.capacity = math.inf if attrs["capacity"] < 0 else attrs["capacity"]
        self.settings = _settings(attrs)
        self.is_closed = False
        self._context = context
        self._items: Any = deque()
        self._changed = threading.Condition()
        self._is_cancelled = False
        self._writers = 0
        self._wanted: list[int] = []
        require(len(self.shapes) in (0, len(self.dtypes)), "each component needs one shape")

    def __len__(self) -> int:
        return len(self._items)

    def check(self, dtypes: Sequence[DType], shapes: Sequence[tuple[int, ...]] = ()) -> None:
        if tuple(dtypes) != tuple(self.dtypes):
            raise InvalidArgumentError(f"the queue holds {', '.join(map(str, self.dtypes))}")
        for shape, declared in zip(shapes, self.shapes, strict=False):
            elements.require_fit(shape, declared)

    def put(self, batch: Sequence[Element]) -> None:
        with self._changed:
            if self.is_closed:
                raise CancelledError(f"queue {self.name!r} is closed")
            self._writers += 1
            try:
                for element in batch:
                    self._context.wait(
                        self._changed, lambda: self._is_cancelled or self._has_room()
                    )
                    if self._is_cancelled:
                        raise CancelledError(f"queue {self.name!r} was closed")
                    self._push([*map(variants.kept, element)])
                    self._changed.notify_all()
            finally:
                self._writers -= 1
                self._changed.notify_all()

    def take(self, count: int, *, allow_fewer: bool = False) -> list[Element]:
        """A batch leaves all at once, so a wait that is cut short loses nothing."""
        with self._changed:
            self._wanted.append(count)
            self._changed.notify_all()
            try:
                self._context.wait(
                    self._changed, lambda: len(self) >= count + self.reserve or self._is_finished()
                )
            finally:
                self._wanted.remove(count)
            if len(self) < (1 if allow_fewer else count):
                raise OutOfRangeError(
                    f"queue {self.name!r} is closed and has {len(self)} of {count} elements"
                )
            self._changed.notify_all()
            return [self._pop() for _ in range(min(count, len(self)))]

    def close(self, *, cancel_pending: bool) -> None:
        with self._changed:
            self.is_closed = True
            self._is_cancelled |= cancel_pending
            self._changed.notify_all()

    def _has_room(self) -> bool:
        """A batch that is being waited for may be larger than the capacity."""
        return len(self) < max(self.capacity, max(self._wanted, default=0) + self.reserve)

    def _is_finished(self) -> bool:
        return self.is_closed and not self._writers

    def _push(self, element: Element) -> None:
        self._items.append(element)

    def _pop(self) -> Element:
        element: Element = self._items.popleft()
        return element


class ShuffleQueue(Queue):
    def __init__(self, name: str, attrs: Mapping[str, Any], context: Context) -> None:
        super().__init__(name, attrs, context)
        self.reserve = attrs["min_after_dequeue"]
        require(0 <= self.reserve < self.capacity, "min_after_dequeue must be in [0, capacity)")
        seeds = attrs["seed"], attrs["seed2"]
        self._random = random.Random(str(seeds) if any(seeds) else None)
        self._items = []

    def _pop(self) -> Element:
        items, index = self._items, self._random.randrange(len(self))
        items[index], items[-1] = items[-1], items[index]
        element: Element = items.pop()
        return element


class PriorityQueue(Queue):
    """Its first component, which the attributes leave out, is the priority. Lowest goes first."""

    def __init__(self, name: str, attrs: Mapping[str, Any], context: Context) -> None:
        super().__init__(name, attrs, context)
        self.dtypes, self.shapes = (DType.int64, *self.dtypes), self.shapes and ((), *self.shapes)
        self._arrivals = itertools.count()
        self._items = []

    def _push(self, element: Element) -> None:
        entry = scalar(element[0], "the priority"), next(self._arrivals), element
        heapq.heappush(self._items, entry)

    def _pop(self) -> Element:
        element: Element = heapq.heappop(self._items)[-1]
        return element


_QUEUES: dict[str, type[Queue]] = {
    "FIFOQueue": Queue,
    "PaddingFIFOQueue": Queue,
    "PriorityQueue": PriorityQueue,
    "RandomShuffleQueue": ShuffleQueue,
}


def _versions(*names: str) -> list[str]:
    return [op for name in names for op in (name, f"{name}V2")]


@kernel(*_versions(*_QUEUES))
def queue(*, op: str, node_name: str, attrs: Mapping[str, Any], context: Context) -> Kernel:
    kind = _QUEUES[op.removesuffix("V2")]
    made = context.resource(
        resources.shared_key(Queue, attrs), lambda: kind(node_name, attrs, context)
    )
    if type(made) is not kind or not _settings(attrs).items() <= made.settings.items():
        raise InvalidArgumentError(f"it shares a name with queue {made.name!r}, but is unlike it")
    handle = made.handle(not op.endswith("V2"))
    return lambda: handle


def _settings(attrs: Mapping[str, Any]) -> dict[str, Any]:
    """What nodes that share a queue must agree on. One with no seeds takes any."""
    seeds = ("seed", "seed2") if attrs.get("seed") or attrs.get("seed2") else ()
    names = ("capacity", "component_types", "min_after_dequeue", "shapes", *seeds)
    return {name: attrs.get(name) for name in names}


@kernel(*_versions("QueueEnqueue"))
def enqueue(*, Tcomponents: Sequence[DType]) -> Kernel:
    def run(handle: Handle, *components: Array) -> None:
        target = resource_of(handle, Queue)
        target.check(Tcomponents, [component.shape for component in components])
        target.put([components])

    return run


@kernel(*_versions("QueueEnqueueMany"))
def enqueue_many(*, Tcomponents: Sequence[DType]) -> Kernel:
    def run(handle: Handle, *components: Array) -> None:
        target, columns = resource_of(handle, Queue), [*map(elements.unstack, components)]
        target.check(Tcomponents, [component.shape[1:] for component in components])
        require(len(set(map(len, columns))) == 1, "the components must have one length")
        target.put([*zip(*columns, strict=True)])

    return run


@kernel(*_versions("QueueDequeue"))
def dequeue(*, component_types: Sequence[DType]) -> Kernel:
    def run(handle: Handle) -> Element:
        source = resource_of(handle, Queue)
        source.check(component_types)
        return source.take(1)[0]

    return run


@kernel(*_versions("QueueDequeueMany", "QueueDequeueUpTo"))
def dequeue_many(*, op: str, component_types: Sequence[DType]) -> Kernel:
    def run(handle: Handle, n: Array) -> list[Array]:
        source, count = resource_of(handle, Queue), scalar(n, "n")
        source.check(component_types)
        require(count >= 0, "n must not be negative")
        require(source.shapes, "a batch can be taken only from a queue that has shapes")
        return batched(source.take(count, allow_fewer="UpTo" in op) if count else [], source)

    return run


def batched(batch: Sequence[Element], source: Queue) -> list[Array]:
    """One tensor for each component of the elements that a queue gave."""
    return [
        _padded([element[index] for element in batch], shape, dtype)
        for index, (shape, dtype) in enumerate(zip(source.shapes, source.dtypes, strict=True))
    ]


def _padded(items: Sequence[Array], declared: Shape, dtype: DType) -> Array:
    least = [size or 0 for size in declared or ()]
    shape = map(max, zip(least, *(item.shape for item in items), strict=True))
    result = zeros((len(items), *shape), dtype.numpy)
    for index, item in enumerate(items):
        corner: Any = (index, *map(slice, item.shape), ...)
        result[corner] = item
    return result


@kernel(*_versions("QueueClose"))
def close(*, cancel_pending_enqueues: bool) -> Kernel:
    return lambda handle: resource_of(handle, Queue).close(cancel_pending=cancel_pending_enqueues)


@plain_kernel(*_versions("QueueSize"))
def size(handle: Handle) -> np.int32:
    return np.int32(len(resource_of(handle, Queue)))


@plain_kernel(*_versions("QueueIsClosed"))
def is_closed(handle: Handle) -> np.bool_:
    return np.bool_(resource_of(handle, Queue).is_closed)


class Mutex(Resource):
    """It belongs to a run, whose ops take turns anyway, until the run has given up every lock."""

    kind = "mutex"

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._owner: Run | None = None
        self._locks = 0
        self._changed = threading.Condition()

    def lock(self, context: Context) -> None:
        run = CURRENT_RUN.get()
        if self not in run.resources:
            run.resources[self] = None
            run.cleanups.append(lambda: self.unlock(run, everything=True))
        with self._changed:
            context.wait(self._changed, lambda: self._owner in (None, run))
            self._owner = run
            self._locks += 1

    def unlock(self, run: Run, *, everything: bool = False) -> None:
        with self._changed:
            if self._owner is run:
                self._locks = 0 if everything else self._locks - 1
                if not self._locks:
                    self._owner = None
                    self._changed.notify_all()


@kernel("MutexV2")
def mutex(*, node_name: str, attrs: Mapping[str, Any], context: Context) -> Kernel:
    key = resources.shared_key(Mutex, attrs)
    return resources.shared(context, key, lambda: Mutex(node_name), as_reference=False)


@kernel("MutexLock")
def mutex_lock(*, context: Context) -> Kernel:
    def run(handle: Array) -> Array:
        resource_of(handle, Mutex).lock(context)
        return handle

    return run


@plain_kernel("ConsumeMutexLock")
def consume_mutex_lock(lock: Array) -> None:
    resource_of(lock, Mutex).unlock(CURRENT_RUN.get())
