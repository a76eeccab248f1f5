"""Name scopes as a tree, with levels added wherever a scope holds too much to take in."""

import math
from collections.abc import Iterator, Sequence
from itertools import groupby

import attrs

_MOST_CHILDREN = 40
_MOST_LEVELS = 32
"""The rest of a name with more parts than this counts as one part."""


@attrs.define(eq=False)
class Group:
    """A name scope, a run of similar names, or one named item."""

    label: str
    children: list["Group"] = attrs.Factory(list)
    item: int | None = None
    """If it is a leaf, the position of its name."""

    def items(self) -> Iterator[int]:
        if self.item is not None:
            yield self.item
        for child in self.children:
            yield from child.items()

    def at_depth(self, depth: int) -> list["Group"]:
        """The groups that are seen whole when `depth` levels are open."""
        if not depth or not self.children:
            return [self]
        return [each for child in self.children for each in child.at_depth(depth - 1)]


def tree(names: Sequence[str]) -> Group:
    """The tree of names that are given in the order of computation. Children keep that order."""
    paths = [(item, name.split("/", _MOST_LEVELS)) for item, name in enumerate(names)]
    return Group("", _children(paths, 0))


def _children(paths: list[tuple[int, list[str]]], level: int) -> list[Group]:
    scopes: dict[str | int, list[tuple[int, list[str]]]] = {}
    for item, parts in paths:
        scopes.setdefault(parts[level] if level < len(parts) else item, []).append((item, parts))
    children = []
    for members in scopes.values():
        item, parts = members[0]
        if len(members) == 1:
            children.append(Group("/".join(parts[level:]) or parts[-1], item=item))
        elif len(inner := _children(members, level + 1)) == 1:
            children.append(attrs.evolve(inner[0], label=f"{parts[level]}/{inner[0].label}"))
        else:
            children.append(Group(parts[level], inner))
    return children if len(children) <= _MOST_CHILDREN else _chunked(_runs(children, 1))


def _runs(siblings: list[Group], words: int) -> list[Group]:
    """Group the neighbours whose first `words` words agree, and then within those likewise.

    Keras has no scope for a block, but names its layers alike: `block1_conv`, `block1_bn`.
    """
    runs = [
        (stem, [*run])
        for stem, run in groupby(siblings, lambda each: each.label.split("_")[:words])
    ]
    grouped = []
    for stem, run in runs:
        if len(run) == 1 or len(stem) < words or words > _MOST_LEVELS:
            grouped += run
        elif len(inner := _runs(run, words + 1)) == 1:
            grouped += inner
        else:
            grouped.append(Group(f"{'_'.join(stem)}_*", _chunked(inner)))
    return grouped


def _chunked(siblings: list[Group]) -> list[Group]:
    """As a last resort, stretches of neighbours."""
    if len(siblings) <= _MOST_CHILDREN:
        return siblings
    size = math.ceil(len(siblings) / (_MOST_CHILDREN // 2))
    chunks = (siblings[start : start + size] for start in range(0, len(siblings), size))
    return [
        Group(f"{chunk[0].label} … {chunk[-1].label}", _chunked(chunk)) if chunk[1:] else chunk[0]
        for chunk in chunks
    ]
