"""How attribute values size up and decode the tensors that they hold."""

import math
from contextlib import suppress

from tfir.dialects.proto import tensors
from tfir.dialects.proto.dtypes import from_number
from tfir.dialects.proto.errors import OpError
from tfir.dialects.proto.messages import Message
from tfir.dialects.proto.tensors import TensorValue

LARGE_BYTES = 32 << 20
"""A tensor of more bytes is large: summaries and the fast comparisons leave it undecoded."""


def byte_size(tensor: Message) -> int | None:
    """The size that a `TensorProto` declares, if it does. Strings and handles count for nothing."""
    dims = [dim.size for dim in tensor.tensor_shape.dim]
    if tensor.tensor_shape.unknown_rank or min(dims, default=0) < 0:
        return None
    width = 0
    with suppress(OpError):
        dtype = from_number(tensor.dtype)
        width = 0 if dtype.is_object else dtype.numpy.itemsize
    count = math.prod(dims)
    return count * width if count * max(width, 1) < 1 << 63 else None


def is_large(tensor: Message) -> bool:
    return (byte_size(tensor) or 0) > LARGE_BYTES


def decode(tensor: Message) -> TensorValue | None:
    """The value of a `TensorProto`, or None if it is invalid. A splat is not expanded."""
    try:
        return tensors.from_proto(tensor)
    except OpError:
        return None
