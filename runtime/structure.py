"""Nested fetches and feeds: taking a structure apart into leaves, and making its like again."""

import dataclasses
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property, lru_cache, partial
from typing import Any, TypeAlias

from tfir.dialects.proto.errors import ArgumentTypeError, ArgumentValueError
from tfir.runtime import conversions

Rebuild: TypeAlias = Callable[[Iterator[Any]], Any]
"""Makes a structure, taking one value from the iterator for each of its leaves."""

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
    parts = None if type(fetch) in leaf_types else _fetch_parts(fetch)
    if parts is None:
        leaves.append(fetch)
        return next
    children, make = parts
    rebuilds = [_flatten(child, leaf_types, leaves) for child in children]
    return lambda results: make([rebuild(results) for rebuild in rebuilds])


def _fetch_parts(fetch: Any) -> tuple[Sequence[Any], Callable[[list[Any]], Any]] | None:
    """The children of a container, and how to make its like from their results."""
    kind = type(fetch)
    if isinstance(fetch, list):
        return fetch, list
    if isinstance(fetch, tuple):
        return fetch, partial(tuple.__new__, kind)
    if isinstance(fetch, Mapping):
        keys = [*fetch]
        make = partial(kind, fetch.default_factory) if isinstance(fetch, defaultdict) else kind
        return [*fetch.values()], lambda results: make(dict(zip(keys, results, strict=True)))
    if (names := _field_names(fetch)) is not None:
        return [getattr(fetch, name) for name in names], partial(_make_record, fetch, names)
    if (conversion := conversions.find(fetch)) is not None:
        tensors, contract = conversion.fetch(fetch)
        return tensors, lambda results: contract(results) if results else None
    return None


def _field_names(value: Any) -> list[str] | None:
    """The fields that an attrs or dataclass instance has set; None for any other value."""
    declared = _declared_fields(type(value))
    if declared is None:
        return None
    # As in TensorFlow, a conversion is consulted after attrs but does apply to a dataclass.
    if not hasattr(value, "__attrs_attrs__") and conversions.find(value) is not None:
        return None
    return [name for name in declared if hasattr(value, name)]


@lru_cache(maxsize=256)
def _declared_fields(kind: type) -> tuple[str, ...] | None:
    fields = getattr(kind, "__attrs_attrs__", None)
    if fields is None and dataclasses.is_dataclass(kind):
        fields = dataclasses.fields(kind)
    return None if fields is None else tuple(field.name for field in fields)


def _make_record(original: Any, names: Sequence[str], results: Sequence[Any]) -> Any:
    """The same class with other values. No `__init__`, converter, validator or hook runs."""
    kind = type(original)
    record = object.__new__(kind)
    for name, value in getattr(original, "__dict__", {}).items():
        if name not in names and not isinstance(getattr(kind, name, None), cached_property):
            vars(record)[name] = value
    for name, result in zip(names, results, strict=True):
        object.__setattr__(record, name, result)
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
    flat = []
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
    if isinstance(value, list | tuple):
        return value
    if isinstance(value, Mapping):
        return [value[key] for key in sorted(value)]
    names = _field_names(value)
    return None if names is None else [getattr(value, name) for name in names]
