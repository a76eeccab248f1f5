"""Nested fetches and feeds: taking a structure apart into leaves, and making its like again."""

import dataclasses
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property, lru_cache, partial
from itertools import islice, repeat
from typing import Any, TypeAlias

from tfir.dialects.proto.errors import ArgumentTypeError, ArgumentValueError
from tfir.runtime import conversions

Rebuild: TypeAlias = Callable[[Iterator[Any]], Any]
"""Makes a structure, taking one value from the iterator for each of its leaves."""
_Parts: TypeAlias = tuple[Sequence[Any], Callable[[list[Any]], Any]]
"""The children of a container, and how to make its like from their results."""

_ATTRS_HASH = "_attrs_cached_hash"
_TOO_DEEP = "the structure is nested too deeply, or holds itself"


def flatten_fetches(fetches: Any, leaf_types: frozenset[type]) -> tuple[list[Any], Rebuild]:
    """The leaves in order. Values of `leaf_types` are known to be leaves, which saves time."""
    leaves: list[Any] = []
    try:
        return leaves, _flatten(fetches, leaf_types, leaves)
    except RecursionError:
        raise ArgumentValueError(_TOO_DEEP) from None


def _flatten(fetch: Any, leaf_types: frozenset[type], leaves: list[Any]) -> Rebuild:
    kind: type = type(fetch)
    parts = None if kind in leaf_types else _splitter(kind)(fetch)
    if parts is None:
        leaves.append(fetch)
        return next
    children, make = parts
    if leaf_types.issuperset(map(type, children)):
        leaves += children
        count = len(children)
        return lambda results: make([*islice(results, count)])
    rebuilds = [_flatten(child, leaf_types, leaves) for child in children]
    return lambda results: make([rebuild(results) for rebuild in rebuilds])


@lru_cache(maxsize=256)
def _splitter(kind: Any) -> Callable[[Any], _Parts | None]:
    """How to take a class's instances apart. The order of the cases is TensorFlow's."""
    if issubclass(kind, list):
        return lambda fetch: (fetch, list)
    if issubclass(kind, tuple):
        make = partial(tuple.__new__, kind)
        return lambda fetch: (fetch, make)
    if issubclass(kind, Mapping):
        return _split_mapping
    if (fields := getattr(kind, "__attrs_attrs__", None)) is not None:
        return partial(_split_record, tuple(field.name for field in fields))
    if dataclasses.is_dataclass(kind):
        names = tuple(field.name for field in dataclasses.fields(kind))
        return lambda fetch: _split_registered(fetch) or _split_record(names, fetch)
    return _split_registered


def _split_mapping(fetch: Any) -> _Parts:
    kind, keys = type(fetch), [*fetch]
    leading = [fetch.default_factory] if isinstance(fetch, defaultdict) else []
    return [*fetch.values()], lambda results: kind(*leading, dict(zip(keys, results, strict=True)))


def _split_registered(fetch: Any) -> _Parts | None:
    if (conversion := conversions.find(fetch)) is None:
        return None
    tensors, contract = conversion.fetch(fetch)
    return [*tensors], lambda results: contract(results) if results else None


def _split_record(names: Sequence[str], record: Any) -> _Parts:
    try:
        values = [*map(getattr, repeat(record), names)]
    except AttributeError:  # A field with `init=False` may never have been set.
        names = [name for name in names if hasattr(record, name)]
        values = [getattr(record, name) for name in names]
    return values, partial(_make_record, record, names)


def _make_record(original: Any, names: Sequence[str], results: Sequence[Any]) -> Any:
    """The same class with other values. No `__init__`, converter, validator or hook runs."""
    kind = type(original)
    record = object.__new__(kind)
    for name in getattr(original, "__dict__", ()):
        if name not in names and not isinstance(getattr(kind, name, None), cached_property):
            vars(record)[name] = vars(original)[name]
    for index, name in enumerate(names):
        object.__setattr__(record, name, results[index])
    if hasattr(original, _ATTRS_HASH):
        object.__setattr__(record, _ATTRS_HASH, None)
    return record


def flatten_feeds(feed_dict: Mapping[Any, Any]) -> dict[Any, Any]:
    """The same feeds, with each nested or registered key replaced by its tensors."""
    paired: dict[Any, Any] = {}
    for key, value in feed_dict.items():
        if _feed_children(key) is None:
            keys, values = [key], [value]
        else:
            keys, values = _feed_leaves(key), _feed_leaves(value)
        if len(keys) != len(values):
            raise ArgumentValueError(
                f"the feed key {key!r} has {len(keys)} parts, but its value has {len(values)}"
            )
        for leaf, leaf_value in zip(keys, values, strict=True):
            if leaf in paired:
                raise ArgumentValueError(f"{leaf!r} is fed twice")
            paired[leaf] = leaf_value
    flat = {}
    for key, value in paired.items():
        if (conversion := conversions.find(key)) is None:
            flat[key] = value
        else:
            flat.update(_required(conversion.feed, key)(key, value))
    return flat


def flatten_feed_keys(keys: Any) -> list[Any]:
    """The tensors that one feed key, or a structure of them, stands for."""
    flat: list[Any] = []
    for key in _feed_leaves(keys):
        conversion = conversions.find(key)
        flat += [key] if conversion is None else _required(conversion.feed_keys, key)(key)
    return flat


def _required(function: Callable[..., Any] | None, key: Any) -> Callable[..., Any]:
    if function is None:
        raise ArgumentTypeError(f"{type(key).__name__} was registered without a feed function")
    return function


def _feed_leaves(structure: Any) -> list[Any]:
    def visit(value: Any) -> list[Any]:
        children = _feed_children(value)
        return [value] if children is None else [leaf for c in children for leaf in visit(c)]

    try:
        return visit(structure)
    except RecursionError:
        raise ArgumentValueError(_TOO_DEEP) from None


def _feed_children(value: Any) -> Sequence[Any] | None:
    if isinstance(value, Mapping):
        return [value[key] for key in sorted(value)]
    if not isinstance(value, list | tuple) and conversions.find(value) is not None:
        return None
    kind: type = type(value)
    parts = _splitter(kind)(value)
    return None if parts is None else parts[0]
