"""Reading tensors out of strings: numbers, raw bytes, CSV records and serialized tensors."""

import itertools
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from google.protobuf.message import DecodeError

from tfir.dialects.proto import messages, shapes, tensors
from tfir.dialects.proto.dtypes import DType
from tfir.dialects.proto.errors import (
    DataLossError,
    InvalidArgumentError,
    ResourceExhaustedError,
    UnimplementedError,
)
from tfir.dialects.proto.tensors import MAX_EXPANDED_BYTES, Array, string_array
from tfir.runtime.kernels.arguments import require, scalar
from tfir.runtime.kernels.registry import Kernel, as_bytes, kernel, plain_kernel
from tfir.runtime.kernels.strings import map_strings


def _read_float(text: bytes) -> float:
    try:
        return float(text)
    except ValueError:
        if re.fullmatch(rb"(?i)\s*[+-]?nan\(\w*\)\s*", text):
            return np.nan
        if not re.fullmatch(rb"\s*[+-]?0[xX]\S+\s*", text):
            raise
        return float.fromhex(text.decode())


def parse_numbers(strings: Array, dtype: DType) -> Array:
    read: Callable[[bytes], Any] = _read_float if dtype.is_floating else int

    def parse(text: bytes) -> Any:
        try:
            # Python alone allows underscores between digits.
            return read(text.replace(b"_", b"?"))
        except (ValueError, OverflowError):
            shown = text[:80].decode(errors="replace")
            raise InvalidArgumentError(f"{shown!r} is not a valid {dtype}") from None

    if b"_" not in b"".join(strings.flat):
        with suppress(ValueError, OverflowError):  # most text is in a form that Python reads
            return map_strings(float if dtype.is_floating else int, strings, dtype.numpy)
    try:
        return map_strings(parse, strings, dtype.numpy)
    except OverflowError:
        raise InvalidArgumentError(f"a number is out of the range of {dtype}") from None


@kernel("StringToNumber")
def string_to_number(*, out_type: DType) -> Kernel:
    return lambda x: parse_numbers(x, out_type)


def _from_bytes(strings: Sequence[bytes], length: int, dtype: DType, little_endian: bool) -> Array:
    width = dtype.numpy.itemsize
    require(length % width == 0, f"{length} bytes are not a whole number of {dtype} values")
    values = np.frombuffer(b"".join(strings), dtype.numpy).reshape(len(strings), length // width)
    if dtype is DType.bool:
        return values.view(np.uint8).astype(bool)
    return values if little_endian else values.byteswap()


@kernel("DecodeRaw")
def decode_raw(*, out_type: DType, little_endian: bool) -> Kernel:
    def run(x: Array) -> Array:
        strings = x.ravel().tolist()
        lengths = set(map(len, strings)) or {0}
        require(len(lengths) == 1, "the strings must all have one length")
        values = _from_bytes(strings, lengths.pop(), out_type, little_endian)
        return values.reshape(*x.shape, values.shape[1])

    return run


@kernel("DecodePaddedRaw")
def decode_padded_raw(*, out_type: DType, little_endian: bool) -> Kernel:
    def run(x: Array, fixed_length: Array) -> Array:
        length = scalar(fixed_length, "fixed_length")
        require(length > 0, f"fixed_length must be positive, got {length}")
        strings = [string[:length].ljust(length, b"\0") for string in x.ravel().tolist()]
        values = _from_bytes(strings, length, out_type, little_endian)
        return values.reshape(*x.shape, values.shape[1])

    return run


@kernel("DecodeCompressed")
def decode_compressed(*, compression_type: str) -> Kernel:
    import zlib

    window_bits = {"": None, "ZLIB": zlib.MAX_WBITS, "GZIP": zlib.MAX_WBITS + 16}
    require(compression_type in window_bits, f"{compression_type!r} is not ZLIB, GZIP or empty")
    bits = window_bits[compression_type]
    if bits is None:
        return lambda x: x

    def inflate(data: bytes) -> bytes:
        pieces, room = [], MAX_EXPANDED_BYTES
        while data:
            stream = zlib.decompressobj(bits)
            try:
                pieces.append(stream.decompress(data, room))
            except zlib.error as error:
                raise DataLossError(f"the {compression_type} data is corrupt: {error}") from None
            data, room = stream.unused_data, room - len(pieces[-1])
            if compression_type == "ZLIB":
                data = b""  # Only gzip streams may follow one another.
            if not room:
                raise ResourceExhaustedError(
                    f"the data expands past the limit of {MAX_EXPANDED_BYTES >> 30} GiB"
                )
        return b"".join(pieces)

    return lambda x: map_strings(inflate, x)


def _csv_fields(record: bytes, delimiter: bytes, quoting: bool) -> Iterator[bytes]:
    """The fields of a record that has quotes or line breaks."""
    position = 0
    while position < len(record):
        if record[position] in b"\r\n":
            position += 1
            continue
        if quoting and record.startswith(b'"', position):
            quoted = re.compile(rb'"((?:[^"]|"")*+)"').match(record, position)
            if quoted is None or record[quoted.end() : quoted.end() + 1] not in (b"", delimiter):
                raise InvalidArgumentError("a quote must be doubled, or end its field")
            field, end = quoted[1].replace(b'""', b'"'), quoted.end()
        else:
            end = record.find(delimiter, position) % (len(record) + 1)
            field = record[position:end]
            special = re.search(rb'["\r\n]' if quoting else rb"[\r\n]", field)
            require(not special, "a field with quotes or line breaks must be quoted")
        yield field
        position = end + 1
    if record.endswith(delimiter):
        yield b""


@kernel("DecodeCSV")
def decode_csv(
    *,
    OUT_TYPE: Sequence[DType],
    field_delim: str,
    use_quote_delim: bool,
    na_value: str,
    select_cols: Sequence[int],
) -> Kernel:
    delimiter, absent = as_bytes(field_delim), {b"", as_bytes(na_value)}
    require(len(delimiter) == 1, "field_delim must be one byte")
    require(
        not select_cols
        or (list(select_cols) == sorted(set(select_cols)) and len(select_cols) == len(OUT_TYPE)),
        "select_cols must name one column for each output, in rising order",
    )
    require(min(select_cols, default=0) >= 0, "select_cols must not be negative")
    is_special = re.compile(rb'["\r\n]').search

    def split(record: bytes) -> list[bytes]:
        if record and not is_special(record):
            fields = record.split(delimiter)
        else:
            found = _csv_fields(record, delimiter, use_quote_delim)
            fields = list(itertools.islice(found, select_cols[-1] + 1 if select_cols else None))
        if select_cols:
            fields = [fields[index] for index in select_cols if index < len(fields)]
        if len(fields) != len(OUT_TYPE):
            raise InvalidArgumentError(f"a record needs {len(OUT_TYPE)} fields, got {len(fields)}")
        return fields

    def run(records: Array, *defaults: Array) -> Sequence[Array]:
        rows, outputs = list(map(split, records.ravel().tolist())), []
        for index, (dtype, default) in enumerate(zip(OUT_TYPE, defaults, strict=True)):
            require(default.ndim <= 1 >= default.size, f"field {index} has more than one default")
            fields = string_array([row[index] for row in rows])
            missing = map_strings(absent.__contains__, fields, bool)
            out = np.empty(len(rows), dtype.numpy)
            if missing.any():
                require(default.size, f"field {index} is missing in record {missing.argmax()}")
                out[missing] = default
            given = fields[~missing]
            out[~missing] = given if dtype is DType.string else parse_numbers(given, dtype)
            outputs.append(out.reshape(records.shape))
        return outputs

    return run


@kernel("ParseTensor")
def parse_tensor(*, out_type: DType) -> Kernel:
    def run(serialized: Array) -> Array:
        try:
            proto = messages.TensorProto.FromString(scalar(serialized, "serialized"))
        except DecodeError:
            raise InvalidArgumentError("the input is not a serialized TensorProto") from None
        value = tensors.from_proto(proto)
        require(value.dtype is out_type, f"the tensor is of type {value.dtype}, not {out_type}")
        return value.array()

    return run


@kernel("SerializeTensor")
def serialize_tensor(*, T: DType) -> Kernel:
    if T.is_object and T is not DType.string:
        raise UnimplementedError(f"a {T} tensor cannot be serialized")

    def run(x: Array) -> bytes:
        proto = messages.TensorProto(dtype=T.value, tensor_shape=shapes.to_proto(x.shape))
        if T is DType.string:
            proto.string_val.extend(x.ravel().tolist())
        else:
            proto.tensor_content = x.tobytes()
        serialized: bytes = proto.SerializeToString()
        return serialized

    return run


def _example_from_json(text: bytes) -> bytes:
    from google.protobuf import json_format

    try:
        example = json_format.Parse(text, messages.Example())
    except (json_format.ParseError, UnicodeError) as error:
        raise InvalidArgumentError(f"the input is not an Example in JSON: {error}") from None
    serialized: bytes = example.SerializeToString(deterministic=True)
    return serialized


@plain_kernel("DecodeJSONExample")
def decode_json_example(x: Array) -> Array:
    return map_strings(_example_from_json, x)
