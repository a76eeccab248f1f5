"""The signature of every op that TensorFlow registers."""

from collections.abc import KeysView
from functools import cache

from tfir.dialects.proto import messages
from tfir.dialects.proto.messages import Message

GRAPH_DEF_VERSION = 2474
"""The `producer` of the TensorFlow release that the signatures come from."""


@cache
def _registry() -> dict[str, Message]:
    ops = messages.OpList.FromString((messages.DATA / "ops.binpb").read_bytes())
    return {op.name: op for op in ops.op}


def find(op_type: str) -> Message | None:
    """The `OpDef` of a registered op. It is shared: do not change it."""
    return _registry().get(op_type)


def names() -> KeysView[str]:
    return _registry().keys()


def register(op_def: Message) -> Message:
    """Add a custom op, unless its name is taken. Gives the `OpDef` that is now in force."""
    return _registry().setdefault(op_def.name, op_def)
