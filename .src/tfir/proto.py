"""TensorFlow's protobuf message classes: `GraphDef`, `AttrValue`, `TensorProto` and the rest."""

from typing import Any

from tfir.dialects.proto import messages


def __getattr__(name: str) -> Any:
    return getattr(messages, name)
