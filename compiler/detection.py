"""Which format a file is in. The content decides, since names and extensions are often wrong."""

import enum
import os
import re
from contextlib import suppress
from itertools import islice
from typing import IO

from google.protobuf.message import DecodeError

from tfir.compiler import foreign
from tfir.compiler.graphdef.weights import fields
from tfir.dialects.proto import messages
from tfir.dialects.proto.errors import DataLossError


class Format(enum.Enum):
    MLIR = "mlir"
    BEF = "bef"
    GRAPH_DEF = "pb"
    GRAPH_DEF_TEXT = "pbtxt"
    META_GRAPH = "meta"
    META_GRAPH_TEXT = "metatxt"
    SAVED_MODEL = "saved-model"
    SAVED_MODEL_TEXT = "saved-model-txt"


_BEF_MAGIC = b"\x0b\xef"
_CHECKPOINT_MAGIC = bytes.fromhex("57fb808b247547db")
_NOT_IN_TEXT = rb"[\x00-\x08\x0e-\x1f]"
_FIRST_FIELD = rb"(?:\xef\xbb\xbf)?(?:\s++|#[^\n]*+)*+(\w++)(?:\s++|#[^\n]*+)*+[:{<]"
_TEXT_MESSAGES = {
    "GraphDef": Format.GRAPH_DEF_TEXT,
    "MetaGraphDef": Format.META_GRAPH_TEXT,
    "SavedModel": Format.SAVED_MODEL_TEXT,
}
# Tags of top-level fields: a number and a wire type.
_FIRST_INTEGER, _FIRST_MESSAGE, _SECOND_MESSAGE, _ONNX_GRAPH = 0x08, 0x0A, 0x12, 0x3A


def detect(stream: IO[bytes], name: str) -> Format:
    """The format of a stream, which is left at its start. A foreign file is a `DataLossError`."""
    head = stream.read(foreign.HEAD)
    foreign.refuse_foreign(head, name)
    if head.startswith(_BEF_MAGIC):
        found = Format.BEF
    elif re.search(_NOT_IN_TEXT, head):
        found = _binary_format(stream, name)
    else:
        found = _text_format(head + stream.read(1 << 20), name)
    stream.seek(0)
    return found


def _text_format(start: bytes, name: str) -> Format:
    field = match[1].decode() if (match := re.match(_FIRST_FIELD, start)) else None
    for message, found in _TEXT_MESSAGES.items():
        if field in getattr(messages, message).DESCRIPTOR.fields_by_name:
            return found
    # A text that is neither gets the error of the format that its name promises.
    is_mlir = not name.endswith(".pbtxt") or re.search(rb"\b(?:tfg|func)\.[a-z]", start)
    return Format.MLIR if is_mlir else Format.GRAPH_DEF_TEXT


def _binary_format(stream: IO[bytes], name: str) -> Format:
    size = stream.seek(0, os.SEEK_END)
    stream.seek(max(size - len(_CHECKPOINT_MAGIC), 0))
    is_shard = re.search(r"\.data-[0-9]{5}-of-[0-9]{5}$", name)  # raw bytes, with no mark
    if is_shard or stream.read() == _CHECKPOINT_MAGIC:
        what = "a checkpoint, which has weights but no graph"
        raise foreign.refusal(what, "give tfir the SavedModel folder or the .meta file", name)
    leading = []
    with suppress(ValueError):
        for field in islice(fields(stream, 0, size), 8):
            leading.append(field)
    tags = [tag for tag, *_ in leading]
    stream.seek(0)
    first = stream.read(1)[0]
    if first == _FIRST_INTEGER:
        if _ONNX_GRAPH in tags:
            raise foreign.refusal(*foreign.ONNX, name)
        return Format.SAVED_MODEL
    if first >> 3 not in messages.GraphDef.DESCRIPTOR.fields_by_number:
        raise DataLossError("this is not a GraphDef, SavedModel, MLIR or BEF file").at(name)
    if _SECOND_MESSAGE in tags[:2]:
        _, _, content, stop = leading[tags.index(_SECOND_MESSAGE)]
        if _starts_with_node(stream, content, stop):
            return Format.META_GRAPH
    return Format.GRAPH_DEF


def _starts_with_node(stream: IO[bytes], start: int, end: int) -> bool:
    """Field 2 of a MetaGraphDef is a graph. That of a GraphDef is a library, and holds no op."""
    with suppress(ValueError, DecodeError):
        for tag, _, content, stop in islice(fields(stream, start, end), 1):
            stream.seek(content)
            node = messages.NodeDef.FromString(stream.read(stop - content))
            return tag == _FIRST_MESSAGE and bool(node.op)
    return False
