"""The short text of an `AttrValue`, as TensorFlow writes it in its messages."""

import math
import struct
from collections.abc import Callable, Sequence
from typing import Any

from tfir.dialects.proto import messages
from tfir.dialects.proto.attr_kinds import FIELDS
from tfir.dialects.proto.attr_tensors import LARGE_BYTES, byte_size, decode
from tfir.dialects.proto.dtypes import DType
from tfir.dialects.proto.messages import Message
from tfir.dialects.proto.tensors import TensorValue

_LONG_STRING, _LONG_LIST, _SHOWN_ELEMENTS = 80, 30, 3
_FLOAT32 = struct.Struct("f")
_ASCII_ESCAPES = {
    **{byte: f"\\{byte:03o}" for byte in (*range(0x20), 0x7F)},
    **{ord(raw): f"\\{letter}" for raw, letter in zip("\n\r\t\"'\\", "nrt\"'\\", strict=True)},
}
_ESCAPES = _ASCII_ESCAPES | {byte: f"\\{byte:03o}" for byte in range(0x80, 0x100)}


def summarize(value: Message) -> str:
    """One line for any value, with long strings, lists and tensors cut short."""
    case = value.WhichOneof("value")
    if case is None:
        return "<Unknown AttrValue type>"
    return _SUMMARIES[case](getattr(value, case))


def summarize_tensor(tensor: TensorValue) -> str:
    """The dtype, the shape and the first three elements."""
    name = _dtype(tensor.dtype.value).removeprefix("DT_").lower()
    shape = ",".join(map(str, tensor.shape))
    return f"Tensor<type: {name} shape: [{shape}] values: {_values(tensor)}>"


def _string(data: bytes) -> str:
    if len(data) > 2 * _LONG_STRING:
        data = data[:_LONG_STRING] + data[-_LONG_STRING:]
    text = data.decode("latin-1").translate(_ESCAPES)
    return f'"{text}"' if len(text) < _LONG_STRING else f'"{text[:10]}...{text[-10:]}"'


def _float(value: float) -> str:
    short = f"{value:.6g}"
    return short if _FLOAT32.pack(float(short)) == _FLOAT32.pack(value) else f"{value:.9g}"


def _double(value: float) -> str:
    short = f"{value:.15g}"
    return short if float(short) == value else f"{value:.17g}"


def _dtype(number: int) -> str:
    found = messages.AttrValue.DESCRIPTOR.fields_by_name["type"].enum_type.values_by_number
    return str(found[number].name if number in found else number)


def _shape(shape: Message) -> str:
    dims = ",".join("?" if dim.size == -1 else str(dim.size) for dim in shape.dim)
    if shape.unknown_rank:
        return f"<unknown>[{dims}]" if dims else "<unknown>"
    return f"[{dims}]"


def _func(func: Message) -> str:
    entries = sorted(f"{name}={summarize(value)}" for name, value in func.attr.items())
    return f"{func.name}[{', '.join(entries)}]"


def _list(lists: Message) -> str:
    field = next((field for field in FIELDS.values() if getattr(lists, field)), "i")
    items = [*map(_SUMMARIES[field], getattr(lists, field))]
    if len(items) < _LONG_LIST:
        return f"[{', '.join(items)}]"
    import farmhash

    fingerprint = farmhash.Fingerprint64(",".join(items).encode())
    return f"[{', '.join([*items[:5], '...', *items[-5:]])}]{{attr_hash={fingerprint}}}"


def _tensor(proto: Message) -> str:
    size = byte_size(proto)
    if size is None or size > LARGE_BYTES:
        return f"<TensorProto: {_header(proto)}>"
    tensor = decode(proto)
    return (
        f"<Invalid TensorProto: {_header(proto)}>" if tensor is None else summarize_tensor(tensor)
    )


def _header(proto: Message) -> str:
    """TensorFlow prints the whole message here, which may be gigabytes."""
    return f"dtype: {_dtype(proto.dtype)} shape: {_shape(proto.tensor_shape)}"


def _values(tensor: TensorValue) -> str:
    stored = tensor.stored()
    count = min(tensor.size, _SHOWN_ELEMENTS)
    shown = [_element(stored[min(i, stored.size - 1)], tensor.dtype) for i in range(count)]
    is_flat = len(tensor.shape) < 2 or not shown or _is_opaque(tensor.dtype)
    text = " ".join(shown) if is_flat else _nested(shown, tensor.shape)
    return text + "..." if tensor.size > count else text


def _nested(shown: Sequence[str], shape: Sequence[int]) -> str:
    """Put brackets around each sub-array that holds a shown element."""
    sizes = [math.prod(shape[axis:]) for axis in range(1, len(shape))]
    text = ""
    for index, element in enumerate(shown):
        starting = sum(index % size == 0 for size in sizes)
        text += ("]" * starting if index else "") + ("[" * starting or " ") + element
    return text + ("..." if len(shown) % shape[-1] else "") + "]" * len(sizes)


def _is_opaque(dtype: DType) -> bool:
    return dtype.is_complex or dtype is DType.qint32


def _element(value: Any, dtype: DType) -> str:
    if _is_opaque(dtype):
        return "?"
    if dtype is DType.string:
        return str(value, "utf-8", "replace").translate(_ASCII_ESCAPES)
    if dtype.is_floating:
        return _double(float(value)) if dtype is DType.float64 else _float(float(value))
    return str(int(value))


_SUMMARIES: dict[str, Callable[[Any], str]] = {
    "s": _string,
    "i": str,
    "f": _float,
    "b": lambda value: "true" if value else "false",
    "type": _dtype,
    "shape": _shape,
    "tensor": _tensor,
    "func": _func,
    "list": _list,
    "placeholder": "${}".format,
}
