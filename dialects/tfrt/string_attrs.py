"""Attributes written as strings, `tag$payload`, which TFRT's older delegate kernel takes."""

import re
from collections.abc import Callable
from typing import Any

from xdsl.ir import Attribute

from tfir.dialects import attr_value, tf_type
from tfir.dialects.proto import messages, shapes, tensors
from tfir.dialects.proto.dtypes import DType
from tfir.dialects.proto.errors import InvalidArgumentError, OpError

# Python's `int` alone would also take underscores, other scripts' digits and any length.
_INT = re.compile(r"\s*([+-]?)(?=\d)0*+(\d{0,19})\s*", re.ASCII)
_DATA_TYPES = {
    "DT_INT8": DType.int8,
    "DT_INT32": DType.int32,
    "DT_INT64": DType.int64,
    "DT_HALF": DType.float16,
    "DT_FLOAT": DType.float32,
    "DT_DOUBLE": DType.float64,
}


def parse_bool(text: str) -> bool:
    if text not in ("true", "false"):
        raise _refusal(text, "a bool", "write true or false")
    return text == "true"


def parse_int(text: str) -> int:
    """A decimal int64, with an optional sign, leading zeros and white space around it."""
    if match := _INT.fullmatch(text):
        value = int(f"{match[1]}0{match[2]}")
        if -(1 << 63) <= value < 1 << 63:
            return value
    raise _refusal(text, "an int", "write a decimal that fits in 64 bits")


def parse_dtype(text: str) -> DType:
    if text not in _DATA_TYPES:
        raise _refusal(text, "a dtype", f"write one of {', '.join(_DATA_TYPES)}")
    return _DATA_TYPES[text]


def parse_shape(text: str) -> tuple[int, ...]:
    """The dimensions in `[1, -1, 3]`, as written. `[]` is a scalar."""
    try:
        if text.startswith("[") and text.endswith("]"):
            return tuple(map(parse_int, text[1:-1].split(","))) if text != "[]" else ()
    except InvalidArgumentError:
        pass
    raise _refusal(text, "a shape", "write integers in brackets, as in [2, -1]")


def parse_tensor(text: str) -> tensors.TensorValue:
    """A `TensorProto` in protobuf's text format, without outer braces."""
    from google.protobuf import text_format

    try:
        return tensors.from_proto(text_format.Parse(text, messages.TensorProto()))
    except (text_format.ParseError, RecursionError, OpError) as error:
        raise _refusal(text, "a tensor", str(error)[:200]) from None


_PARSERS: dict[str, Callable[[str], Any]] = {
    "bool": parse_bool,
    "int": parse_int,
    "string": str,
    "tfdtype": parse_dtype,
    "tfshape": lambda text: tf_type.ShapeAttr(shapes.from_dims(parse_shape(text))),
    "tftensor": parse_tensor,
}


def parse(text: str) -> Attribute:
    """The AttrValue form of `tag$payload`, which is split at its first `$`."""
    tag, dollar, payload = text.partition("$")
    if not dollar or tag not in _PARSERS:
        raise _refusal(text, "an attribute", f"start it with one of {'$, '.join(_PARSERS)}$")
    return attr_value.from_python(_PARSERS[tag](payload))


def _refusal(text: str, what: str, reason: str) -> OpError:
    shown = text if len(text) <= 200 else f"{text[:200]}..."
    return InvalidArgumentError(f"cannot parse {shown!r} as {what}: {reason}")
