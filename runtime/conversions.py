"""The process-wide registry of classes that can be fetched and fed as a group of tensors."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, TypeAlias

from tfir.dialects.proto.errors import ArgumentTypeError, ArgumentValueError

FetchFunction: TypeAlias = Callable[[Any], tuple[Sequence[Any], Callable[[list[Any]], Any]]]
FeedFunction: TypeAlias = Callable[[Any, Any], Iterable[tuple[Any, Any]]]


class Conversion(NamedTuple):
    fetch: FetchFunction
    feed: FeedFunction | None
    feed_keys: Callable[[Any], Iterable[Any]] | None


_CONVERSIONS: dict[type, Conversion] = {}


def register_session_run_conversion_functions(
    tensor_type: type,
    fetch_function: FetchFunction,
    feed_function: FeedFunction | None = None,
    feed_function_for_partial_run: Callable[[Any], Iterable[Any]] | None = None,
) -> None:
    """Let sessions fetch, and perhaps feed, the instances of a class.

    `fetch_function(obj)` gives a flat list of tensors or operations, and a function that makes
    the result from the list of their values. `feed_function(key, value)` gives pairs of a tensor
    and its value, and `feed_function_for_partial_run(key)` just the tensors.

    A base class must be registered before its subclasses, or it would hide them.
    """
    if not isinstance(tensor_type, type):
        raise ArgumentTypeError(f"expected a class, got {tensor_type!r}")
    if any(issubclass(known, tensor_type) for known in (object, *_CONVERSIONS)):
        raise ArgumentValueError(f"{tensor_type} has already been registered so ignore it.")
    _CONVERSIONS[tensor_type] = Conversion(
        fetch_function, feed_function, feed_function_for_partial_run
    )


def find(value: object) -> Conversion | None:
    """The newest conversion that applies to a value."""
    for known in reversed([*_CONVERSIONS]):
        if isinstance(value, known):
            return _CONVERSIONS[known]
    return None
