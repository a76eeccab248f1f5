"""Stateful objects, and the handles by which ops name them."""

from collections.abc import Callable, Hashable, Mapping
from typing import Any, ClassVar, TypeAlias, TypeVar

from tfir.dialects.proto.errors import InvalidArgumentError, UnimplementedError
from tfir.dialects.proto.tensors import Array, string_array
from tfir.runtime.kernels.arguments import box
from tfir.runtime.kernels.context import Context
from tfir.runtime.kernels.registry import Reference, as_bytes

ANONYMOUS = "cd2c89b7-88b7-44c8-ad83-06c2a9158347"
"""The `shared_name` with which TensorFlow asks for a new resource each time that the op runs."""

Handle: TypeAlias = Array | Reference
"""A resource tensor, or the reference that the first version of an op takes in its place."""


class Resource(Reference):
    """As a reference it is its own handle, and reads as a container and a name."""

    kind: ClassVar[str]

    def __init__(self, name: str) -> None:
        self.name = name

    def read(self) -> Array:
        return string_array([b"localhost", as_bytes(self.name)])

    def handle(self, as_reference: bool) -> Handle:
        if as_reference:
            return self
        boxed = box(self)
        boxed.flags.writeable = False
        return boxed

    def destroy(self, *, must_exist: bool) -> None:
        raise UnimplementedError(f"a {self.kind} cannot be destroyed before its session is")

    def __repr__(self) -> str:
        return f"<{self.kind} {self.name!r}>"


R = TypeVar("R", bound=Resource)


def resource_of(handle: Handle, kind: type[R]) -> R:
    found = handle if isinstance(handle, Reference) else handle.size and handle.item(0)
    if not isinstance(found, kind):
        raise InvalidArgumentError(f"expected the handle of a {kind.kind}, got {found!r:.60}")
    return found


def shared_key(kind: type[Resource], attrs: Mapping[str, Any], default_name: str = "") -> Hashable:
    """What a node's resource is filed under. With no name, it is the node's alone."""
    name = attrs["shared_name"] or default_name
    return (kind, attrs["container"], name) if name else object()


def shared(
    context: Context, key: Hashable, create: Callable[[], Resource], as_reference: bool
) -> Callable[[], Handle]:
    """The kernel of a node that gives the same resource each time that it runs."""
    handle = context.resource(key, create).handle(as_reference)
    return lambda: handle
