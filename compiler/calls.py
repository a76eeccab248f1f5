"""One flat list of fetches and feed keys, resolved against a graph once and run many times."""

import math
import time
from collections.abc import Callable, Iterable, Sequence
from types import SimpleNamespace
from typing import Any, NamedTuple, TypeAlias

from xdsl.ir import OpResult

from tfir.compiler.builder.elements import node_of, tensor_name
from tfir.compiler.graph import Graph
from tfir.dialects import tfg
from tfir.dialects.proto import arrays, shapes
from tfir.dialects.proto.dtypes import DType
from tfir.dialects.proto.errors import (
    ArgumentTypeError,
    ArgumentValueError,
    InaccessibleTensorError,
    InvalidArgumentError,
    UnimplementedError,
)
from tfir.dialects.proto.tensors import Array
from tfir.dialects.tf_type import dtype_of

Prepare: TypeAlias = Callable[
    [tuple[OpResult, ...], tuple[OpResult, ...], tuple[tfg.NodeOp, ...]], Any
]
"""Gives the `Executable` for some feeds, fetches and targets."""

_NO_SHORTCUT = SimpleNamespace(shortcut=lambda *values: None)


class Feed(NamedTuple):
    """A fed tensor, and what a value for it must be."""

    value: OpResult
    dtype: DType | None
    shape: shapes.Shape

    def convert(self, given: Any) -> Array:
        try:
            array = arrays.to_array(given, self.dtype or arrays.natural_dtype(given))
            if array.shape != self.shape and not shapes.compatible(array.shape, self.shape):
                wanted, got = shapes.describe(self.shape), shapes.describe(array.shape)
                raise ArgumentValueError(f"expected shape {wanted}, got {got}")
        except InvalidArgumentError as error:
            raise type(error)(f"feed {tensor_name(self.value)!r}: {error}") from None
        return array


def resolve_feed(graph: Graph, key: Any) -> Feed:
    try:
        found = graph.find(key)
    except InvalidArgumentError as error:
        raise ArgumentTypeError(f"cannot feed: {error}") from None
    if isinstance(found, tfg.NodeOp):
        name = found.node_name
        raise ArgumentTypeError(f"cannot feed: {name!r} is an operation; its tensor is '{name}:0'")
    if found in graph.unfeedable:
        raise ArgumentValueError(f"{tensor_name(found)!r} is marked as not to be fed")
    return Feed(found, dtype_of(found.type), graph.static_shape(found))


def resolve_fetch(graph: Graph, leaf: Any) -> tfg.NodeOp | OpResult:
    try:
        found = graph.find(leaf)
    except InvalidArgumentError as error:
        raise type(error)(f"cannot fetch: {error}") from None
    node = found if isinstance(found, tfg.NodeOp) else node_of(found)
    if node in graph.unfetchable:
        raise InaccessibleTensorError(f"{node.node_name!r} is marked as not to be fetched")
    return found


def refuse_handles(fetches: Iterable[OpResult]) -> None:
    """A resource or a variant is the session's own state, and is never handed out."""
    for value in fetches:
        if _is_handle(value):
            raise UnimplementedError(
                f"cannot fetch: {tensor_name(value)!r} is a {dtype_of(value.type)}, which has no "
                "NumPy value; fetch an op that reads it, such as ReadVariableOp"
            )


def _is_handle(value: OpResult) -> bool:
    return dtype_of(value.type) in (DType.resource, DType.variant)


def deadline_after(timeout: float | None) -> float:
    if timeout is None:
        return math.inf
    if not timeout > 0:
        raise ArgumentValueError(f"the timeout must be a positive number of seconds, got {timeout}")
    return time.monotonic() + timeout


class Call:
    """Runs like this, which callers spell out to save a Python frame::

    results = call.quick.shortcut(*values)
    if results is None:
        results = call.run(values)
    elif call.order is not None:
        results = call.arrange(results)
    """

    __slots__ = ("_executable", "_feeds", "_fetches", "_has_handle", "_used", "order", "quick")

    def __init__(
        self, graph: Graph, prepare: Prepare, leaves: Iterable[Any], keys: Iterable[Any]
    ) -> None:
        self._feeds = [resolve_feed(graph, key) for key in keys]
        found = [resolve_fetch(graph, leaf) for leaf in leaves]
        # Where a tensor is fed both as itself and by name, the later wins.
        fed = {feed.value: position for position, feed in enumerate(self._feeds)}
        self._used = None if len(fed) == len(self._feeds) else [*fed.values()]
        distinct = dict.fromkeys(found)
        targets = tuple(each for each in distinct if isinstance(each, tfg.NodeOp))
        self._fetches = tuple(v for v in distinct if isinstance(v, OpResult) and v not in fed)
        self._executable = prepare(tuple(fed), self._fetches, targets)
        self._has_handle = any(map(_is_handle, self._fetches))

        place: dict[Any, int] = {value: i for i, value in enumerate((*self._fetches, *fed))}
        order = [place.get(each, -1) for each in found]
        self.order = None if order == [*range(len(self._fetches))] else order
        """Each leaf's place among the computed results, then the feeds, then a closing None."""
        needs_checks = self._used or self._has_handle or any(each in fed for each in found)
        self.quick: Any = _NO_SHORTCUT if needs_checks else self._executable
        """Its `shortcut` takes raw feed values. It is swapped in place, so is read every time."""

    def run(self, values: Iterable[Any], timeout: float | None = None) -> list[Any]:
        """Convert and check the feed values, and give the result of each leaf."""
        deadline = deadline_after(timeout)
        feeds = [*map(Feed.convert, self._feeds, values)]
        if self._used:
            feeds = [feeds[position] for position in self._used]
        results: list[Any] = self._executable.run(feeds, deadline)
        if self._has_handle:  # only now, so that an op's own error comes first
            refuse_handles(self._fetches)
        return results if self.order is None else self.arrange(results, feeds)

    def arrange(self, results: Sequence[Any], feeds: Sequence[Array] = ()) -> list[Any]:
        return [*map([*results, *feeds, None].__getitem__, self.order or ())]
