"""Reading a large GraphDef so that each weight is copied once, from the file to its attribute.

Protobuf would hold the file, its own copy of every tensor, and then ours.
"""

import math
import os
from collections.abc import Iterator
from typing import IO

from tfir.compiler.graphdef.bodies import Weights
from tfir.dialects.proto import messages, shapes, tensors
from tfir.dialects.proto.dtypes import DType, from_number
from tfir.dialects.proto.errors import OpError
from tfir.dialects.proto.messages import Message
from tfir.dialects.tf_type import TensorAttr

LARGE = 1 << 14
"""From this many bytes on, a field is worth looking into."""

# The field numbers that lead from a GraphDef to a weight: node, attr, value, tensor, content.
_PATH = (1, 5, 2, 8, 4)
_VARINT, _FIXED64, _DELIMITED, _FIXED32 = 0, 1, 2, 5


def fields(stream: IO[bytes], start: int, end: int) -> Iterator[tuple[int, int, int, int]]:
    """Each field of a serialized message: its tag, and where it, its content and the next start.

    It raises `ValueError` on reaching a malformed one.
    """
    while start < end:
        stream.seek(start)
        head = stream.read(15)
        try:
            tag, after_tag = tensors.read_varint(head, 0)
            if tag & 7 in (_FIXED64, _FIXED32):
                content, size = after_tag, 8 if tag & 7 == _FIXED64 else 4
            else:
                value, content = tensors.read_varint(head, after_tag)
                size = value if tag & 7 == _DELIMITED else 0
        except OpError:
            raise ValueError("truncated") from None
        stop = start + content + size
        if stop > end or tag >> 3 == 0 or tag & 7 not in (_VARINT, _FIXED64, _DELIMITED, _FIXED32):
            raise ValueError("malformed")
        yield tag, start, start + content, stop
        start = stop


def read(stream: IO[bytes]) -> tuple[Message, Weights]:
    """A GraphDef whose large tensors are left empty, and those tensors.

    It raises `ValueError` or `DecodeError` for a malformed one.
    """
    contents: list[bytes] = []
    graph_def = messages.GraphDef.FromString(
        _without_contents(stream, 0, stream.seek(0, os.SEEK_END), 0, contents)
    )
    weights: dict[int, dict[str, TensorAttr]] = {}
    for index, node in enumerate(graph_def.node if contents else ()):
        for name in (attrs := node.attr):
            if (number := _stand_in(tensor := attrs[name].tensor)) is not None:
                if (weight := _decode(tensor, contents[number])) is None:
                    tensor.tensor_content = contents[number]
                else:
                    weights.setdefault(index, {})[name] = weight
    return graph_def, weights


# What stands in for a tensor's content: a mark that no file can foresee, and the content's number.
_MARK = os.urandom(16)


def _stand_in(tensor: Message) -> int | None:
    content = tensor.tensor_content
    return int.from_bytes(content[len(_MARK) :]) if content.startswith(_MARK) else None


def _without_contents(
    stream: IO[bytes], start: int, end: int, depth: int, contents: list[bytes]
) -> bytes:
    def piece(first: int, stop: int) -> bytes:
        stream.seek(first)
        return stream.read(stop - first)

    if depth == len(_PATH):
        contents.append(piece(start, end))
        return _MARK + (len(contents) - 1).to_bytes(4)
    parts, copied = list[bytes](), start
    for tag, first, content, stop in fields(stream, start, end):
        if stop - content >= LARGE and tag == _PATH[depth] << 3 | _DELIMITED:
            inner = _without_contents(stream, content, stop, depth + 1, contents)
            # A varint length and then the bytes is also how one string is joined.
            parts += piece(copied, first), bytes([tag]), tensors.join_strings([inner])
            copied = stop
    return b"".join([*parts, piece(copied, end)])


def _decode(tensor: Message, content: bytes) -> TensorAttr | None:
    """The tensor if it is plain numbers of the right size. The importer judges all others."""
    try:
        dtype, shape = from_number(tensor.dtype), shapes.from_proto(tensor.tensor_shape)
    except OpError:
        return None
    sizes = [size for size in shape or () if size is not None]
    is_plain = dtype.value == tensor.dtype and not dtype.is_object and dtype is not DType.bool
    if not is_plain or tuple(sizes) != shape:
        return None
    fits = math.prod(sizes) * dtype.numpy.itemsize == len(content)
    return TensorAttr(tensors.make(dtype, sizes, content)) if fits else None
