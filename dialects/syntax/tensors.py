"""The text of constant tensors. Every bit of every value survives it.

xDSL's own `dense<...>` does not: it reads a float's hexadecimal bits as an integer, takes 0.0 and
-0.0 for a splat, and knows no strings.
"""

import math
import re
from collections.abc import Sequence
from functools import cache, lru_cache

import numpy as np
from xdsl.ir import Attribute

from tfir.dialects import tf_type
from tfir.dialects.proto import messages, shapes, tensors
from tfir.dialects.proto.dtypes import DType
from tfir.dialects.proto.errors import InvalidArgumentError
from tfir.dialects.proto.tensors import Array, TensorValue
from tfir.dialects.syntax.lexer import STRING, quote, unquote
from tfir.dialects.tf_type import OpaqueTensor, OpaqueTensorAttr, TensorAttr

ELIDED = "dense_resource<__elided__>"
_PROTO_PREFIX = b"tftensor$"
_MOST_LISTED = 100
"""As in MLIR, a tensor with more elements is written as the hexadecimal of its bytes."""
_ELEMENT = re.compile(rf"//[^\n]*+|({STRING}|[\w.+-]++)", re.ASCII)
_NUMBER = re.compile(r"-?[0-9]+(\.[0-9]*)?([eE][+-]?[0-9]+)?")
_PARTS = {DType.complex64: DType.float32, DType.complex128: DType.float64}


def tensor_text(attribute: TensorAttr | OpaqueTensorAttr) -> str:
    if attribute.spelling is not None:
        return attribute.spelling
    if isinstance(attribute, OpaqueTensorAttr):
        type, proto = attribute.data
        form = ELIDED if proto is None else _proto_text(messages.TensorProto.FromString(proto))
        return f"{form} : {type}"
    tensor = attribute.data
    type_name = type_text(tensor.dtype, tensor.shape)
    if tensor.dtype.is_quantized or _is_mostly_padding(tensor):
        return f"{_proto_text(tensors.to_proto(tensor))} : {type_name}"
    return f"dense<{_dense_text(tensor)}> : {type_name}"


@lru_cache(maxsize=1024)
def type_text(dtype: DType, shape: tuple[int, ...]) -> str:
    return str(tf_type.tensor_type(dtype, shape))


def _is_mostly_padding(tensor: TensorValue) -> bool:
    """`dense` cannot say that a last element repeats, and the text must not outgrow the model."""
    stored = tensor.stored().size
    return stored > 1 and tensor.size > max(1 << 16, 256 * stored)


def _proto_text(proto: messages.Message) -> str:
    from google.protobuf import text_format

    payload = _PROTO_PREFIX + text_format.MessageToString(proto, as_one_line=True).encode()
    return f'#tf_type<tensor_proto : "0x{payload.hex().upper()}">'


def _dense_text(tensor: TensorValue) -> str:
    if not tensor.size:
        return ""
    if tensor.is_splat:
        return _element_texts(tensor.dtype, tensor.stored())[0]
    if tensor.size > _MOST_LISTED and tensor.dtype is not DType.string:
        return f'"0x{tensor.array().reshape(-1).view(np.uint8).data.hex().upper()}"'
    return _nested(_element_texts(tensor.dtype, tensor.array().reshape(-1)), tensor.shape, ", ")


def _nested(items: list[str], shape: Sequence[int], comma: str) -> str:
    for size in reversed(shape):
        items = [f"[{comma.join(items[i : i + size])}]" for i in range(0, len(items), size)]
    return items[0]


def _element_texts(dtype: DType, values: Array) -> list[str]:
    if dtype is DType.string:
        return [quote(value) for value in values]
    if dtype is DType.bool:
        return ["true" if value else "false" for value in values.tolist()]
    if dtype.is_complex:
        parts = _element_texts(_PARTS[dtype], values.view(_PARTS[dtype].numpy))
        return [f"({real},{imag})" for real, imag in zip(parts[::2], parts[1::2], strict=True)]
    if not dtype.is_floating:
        return [str(int(value)) for value in values]
    return _float_texts(values)


def _float_texts(values: Array) -> list[str]:
    """Seven digits where they give the value back, else all that it needs, or else its bits."""
    with np.errstate(all="ignore"):
        numbers = values.astype(np.float64).tolist()
        texts = [f"{number:.6e}" for number in numbers]
        is_exact = np.array([*map(float, texts)]).astype(values.dtype) == values
    width = values.itemsize
    for index, (number, fits) in enumerate(zip(numbers, is_exact.tolist(), strict=True)):
        if not math.isfinite(number):
            texts[index] = f"0x{int(values.view(f'u{width}')[index]):0{2 * width}X}"
        elif not fits:
            texts[index] = _long_float_text(number, 17 if width == 8 else 9)
    return texts


def _long_float_text(number: float, digits: int) -> str:
    # MLIR takes a literal without a point for an integer.
    return text if "." in (text := f"{number:.{digits}g}") else f"{number:.{digits - 1}e}"


def read_dense(body: str, dtype: DType, shape: tuple[int, ...]) -> TensorValue:
    """The tensor whose text, between the brackets of `dense<...>`, is `body`."""
    size = math.prod(shape)
    if size >> 63:
        raise InvalidArgumentError(f"shape {list(shape)} has too many elements")
    if body.startswith('"') and dtype is not DType.string:
        return tensors.make(dtype, shape, _raw_elements(read_hex(body.rstrip()), dtype, size))
    items = [item for item in _ELEMENT.findall(body) if item]
    layout = "".join(_ELEMENT.sub(lambda match: "x" if match[1] else "", body).split())
    one = "(x,x)" if dtype.is_complex else "x"
    if not size:
        fits = layout == one or not layout.strip("[],")
    else:
        is_listed = len(items) == size * one.count("x")
        fits = layout == one or (is_listed and layout == _nested([one] * size, shape, ","))
    if not fits:
        raise InvalidArgumentError(f"the elements do not form a {dtype} {shapes.describe(shape)}")
    if dtype is not DType.string:
        return tensors.make(dtype, shape, _listed_elements(items, _PARTS.get(dtype, dtype)))
    if not all(item.startswith('"') for item in items):
        raise InvalidArgumentError("expected strings")
    return tensors.make(dtype, shape, [unquote(item) for item in items])


def read_hex(literal: str) -> bytes:
    try:
        if literal.startswith('"0x') and literal.endswith('"'):
            return bytes.fromhex(literal[3:-1])
    except ValueError:
        pass
    raise InvalidArgumentError('expected pairs of hexadecimal digits, as in "0x01FF"')


@cache
def _bit_width(dtype: DType) -> int:
    digits = re.search("[0-9]+", dtype.name)
    return int(digits[0]) if digits else 1


def _raw_elements(data: bytes, dtype: DType, size: int) -> bytes:
    width = dtype.numpy.itemsize
    raw = np.frombuffer(data, np.uint8)
    if len(data) not in (width, size * width):
        if dtype is DType.bool and len(data) == (size + 7) // 8:  # older releases packed bits
            return np.unpackbits(raw, count=size, bitorder="little").tobytes()
        raise InvalidArgumentError(f"expected {size * width} bytes, got {len(data)}")
    if dtype is DType.bool:
        return raw.astype(bool).tobytes()
    return (raw & (1 << bits) - 1).tobytes() if (bits := _bit_width(dtype)) < 8 else data


def _listed_elements(items: list[str], dtype: DType) -> bytes:
    bits = _bit_width(dtype)
    unsigned = f"u{dtype.numpy.itemsize}"
    if not dtype.is_floating:
        return np.array([_integer(item, dtype, bits) for item in items], unsigned).tobytes()
    patterns = {i: _integer(x, dtype, bits) for i, x in enumerate(items) if x.startswith("0x")}
    with np.errstate(over="ignore"):
        numbers = [0.0 if item.startswith("0x") else _float(item) for item in items]
        values = np.array(numbers, np.float64).astype(dtype.numpy)
    for index, pattern in patterns.items():
        values.view(unsigned)[index] = pattern
    return values.tobytes()


def _float(item: str) -> float:
    if not _NUMBER.fullmatch(item):
        raise InvalidArgumentError(f"expected a number, got {item[:40]}")
    return float(item)


def _integer(item: str, dtype: DType, bits: int) -> int:
    """The bits of an integer. As in MLIR, a signless type takes both signed and unsigned values."""
    if dtype is DType.bool and item in ("true", "false"):
        return item == "true"
    try:
        value = int(item, 16 if "0x" in item else 10)
    except ValueError:
        raise InvalidArgumentError(f"expected an integer, got {item[:40]}") from None
    low = 0 if "uint" in dtype.name else -(1 << bits - 1)
    if not low <= value < 1 << bits - (dtype in (DType.int2, DType.int4)):
        raise InvalidArgumentError(f"{item[:40]} is out of range for {dtype}")
    return value & (1 << bits) - 1


def read_proto(payload: bytes, type: Attribute) -> TensorAttr | OpaqueTensorAttr:
    """The tensor in a `#tf_type<tensor_proto : ...>`."""
    from google.protobuf import text_format

    if not payload.startswith(_PROTO_PREFIX):  # TensorFlow's tests hold such dummies
        return OpaqueTensorAttr(OpaqueTensor(type, None))
    try:
        proto = text_format.Parse(payload.removeprefix(_PROTO_PREFIX), messages.TensorProto())
    except (text_format.ParseError, RecursionError, UnicodeDecodeError) as error:
        raise InvalidArgumentError(f"the payload is not a TensorProto: {error}"[:200]) from None
    return tf_type.tensor_attr(proto)
