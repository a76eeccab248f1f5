"""TensorFlow's protobuf message classes, by name: `messages.GraphDef`, `messages.AttrValue`, ...

They live in a private descriptor pool, so tfir and TensorFlow can share a process. Neither accepts
the other's message objects: cross over with `SerializeToString` and `FromString`.
"""

from functools import cache
from pathlib import Path
from typing import Any, TypeAlias

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

Message: TypeAlias = Any
"""An instance of one of the classes. They are made at run time, so their fields are untyped."""

DATA = Path(__file__).with_name("data")


@cache
def _pool() -> descriptor_pool.DescriptorPool:
    pool = descriptor_pool.DescriptorPool()
    schemas = descriptor_pb2.FileDescriptorSet.FromString((DATA / "schemas.binpb").read_bytes())
    for file in schemas.file:
        pool.Add(file)
    return pool


def __getattr__(name: str) -> Any:
    try:
        descriptor = _pool().FindMessageTypeByName(f"tensorflow.{name}")
    except KeyError:
        raise AttributeError(f"TensorFlow has no message called {name!r}") from None
    globals()[name] = message_factory.GetMessageClass(descriptor)
    return globals()[name]
