"""An immutable sequence whose changed copies share most of their memory."""

from collections.abc import Iterator, Sequence
from itertools import chain, islice, repeat
from typing import Any, Generic, TypeAlias, TypeVar

T = TypeVar("T")
_Node: TypeAlias = Sequence[Any] | None

_BITS = 5
_WIDTH = 1 << _BITS
_MASK = _WIDTH - 1
_BLANK = (None,) * _WIDTH


class Vector(Generic[T]):
    """Items that may be missing, in a tree with 32 branches to a node.

    A change copies one path, which is four nodes for a million items. A subtree with no items is
    None, so a long blank vector costs nothing. Indices are trusted.
    """

    __slots__ = ("_root", "_shift", "_size")

    def __init__(self, size: int = 0, root: _Node = None, shift: int = 0) -> None:
        while size > _WIDTH << shift:
            root, shift = root and (root, *_BLANK[1:]), shift + _BITS
        self._size, self._root, self._shift = size, root, shift

    @classmethod
    def of(cls, items: Sequence[T | None]) -> "Vector[T]":
        nodes, shift = _grouped(items), 0
        while len(nodes) > 1:
            nodes, shift = _grouped(nodes), shift + _BITS
        return cls(len(items), nodes[0] if nodes else None, shift)

    def __len__(self) -> int:
        return self._size

    def __getitem__(self, index: int) -> T | None:
        node: Any = self._root
        for shift in range(self._shift, -1, -_BITS):
            if node is None:
                break
            node = node[index >> shift & _MASK]
        item: T | None = node
        return item

    def __iter__(self) -> Iterator[T | None]:
        level: Iterator[Any] = repeat(self._root, 1)
        for _ in range(self._shift, -1, -_BITS):
            level = chain.from_iterable(node or _BLANK for node in level)
        return islice(level, self._size)

    def present(self) -> list[T]:
        """The items that are not missing, in time that follows their number and not the length."""
        level: list[Any] = [self._root] if self._root else []
        for _ in range(self._shift, -1, -_BITS):
            level = [child for node in level for child in node if child is not None]
        return level

    def set(self, index: int, item: T | None) -> "Vector[T]":
        """A copy with one item changed, and longer if the index is past the end."""
        grown = self if index < self._size else self.resize(index + 1)
        root = node = list(grown._root or _BLANK)
        for shift in range(grown._shift, 0, -_BITS):
            child = node[index >> shift & _MASK] = list(node[index >> shift & _MASK] or _BLANK)
            node = child
        node[index & _MASK] = item
        return Vector(grown._size, root, grown._shift)

    def resize(self, size: int) -> "Vector[T]":
        if size < self._size - 1:
            return Vector.of(list(islice(self, size)))
        cleared = self.set(size, None) if size < self._size else self
        return Vector(size, cleared._root, self._shift)


def _grouped(items: Sequence[Any]) -> list[_Node]:
    padded = [*items, *_BLANK[: -len(items) % _WIDTH]]
    return [padded[start : start + _WIDTH] for start in range(0, len(padded), _WIDTH)]
