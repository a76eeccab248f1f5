"""The sorted string table that holds a checkpoint's index. It is LevelDB's format."""

from collections.abc import Iterator

import google_crc32c

from tfir.dialects.proto.errors import DataLossError, InvalidArgumentError
from tfir.dialects.proto.tensors import read_varint, read_varints

_MAGIC = (0xDB4775248B80FB57).to_bytes(8, "little")
_FOOTER_SIZE = 48
_TRAILER_SIZE = 5
_PLAIN, _SNAPPY = 0, 1
_MAX_KEY_GROWTH = 64
"""Keys share prefixes, but a writer spells out every 16th, so they grow far less than this."""


def checksum(*parts: bytes) -> int:
    """The CRC32C of the parts, masked as it is wherever it is stored."""
    crc = 0
    for part in parts:
        crc = google_crc32c.extend(crc, part)
    return ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF


def read(data: bytes) -> dict[bytes, bytes]:
    if len(data) < _FOOTER_SIZE or not data.endswith(_MAGIC):
        raise DataLossError("it is truncated, or is not a checkpoint")
    entries: dict[bytes, bytes] = {}
    try:
        # A block's handle is its offset and its size. The metaindex's precedes the index's.
        (_, _, offset, size), _ = read_varints(data[-_FOOTER_SIZE:], 0, 4)
        end = 0
        for _, handle in _entries(_block(data, offset, size)):
            (offset, size), _ = read_varints(handle, 0, 2)
            if offset < end:
                raise DataLossError(f"the block at byte {offset} overlaps another")
            entries.update(_entries(_block(data, offset, size)))
            end = offset + size + _TRAILER_SIZE
    except InvalidArgumentError as error:
        raise DataLossError(error.message) from None
    return entries


def _block(data: bytes, offset: int, size: int) -> bytes:
    end = offset + size
    if end + _TRAILER_SIZE > len(data):
        raise DataLossError(f"the block at byte {offset} runs past the end of the file")
    block, compression = data[offset:end], data[end]
    if checksum(block, data[end : end + 1]) != _little(data[end + 1 : end + _TRAILER_SIZE]):
        raise DataLossError(f"the block at byte {offset} does not match its checksum")
    if compression not in (_PLAIN, _SNAPPY):
        raise DataLossError(f"the block at byte {offset} has unknown compression {compression}")
    return unsnappy(block) if compression == _SNAPPY else block


def _entries(block: bytes) -> Iterator[tuple[bytes, bytes]]:
    """A block ends with the offsets of its restart points and their count, four bytes each."""
    end = len(block) - 4 * (_little(block[-4:]) + 1)
    position, key, budget = 0, b"", _MAX_KEY_GROWTH * len(block)
    while position < end:
        (shared, unshared, value_size), position = read_varints(block, position, 3)
        budget -= shared
        if shared > len(key) or position + unshared + value_size > end or budget < 0:
            raise DataLossError("a block has a malformed entry")
        key = key[:shared] + block[position : position + unshared]
        position += unshared + value_size
        yield key, block[position - value_size : position]
    if position != end:
        raise DataLossError("a block has a malformed list of restart points")


def unsnappy(data: bytes) -> bytes:
    """Undo Snappy's raw format, with which TensorFlow 1.1 compressed its tables."""
    size, position = read_varint(data, 0)
    out = bytearray()
    while position < len(data):
        upper, kind = divmod(data[position], 4)
        width = (max(upper - 59, 0), 1, 2, 4)[kind]
        operand = _little(data[position + 1 : position + 1 + width])
        position += 1 + width
        if kind == 0:
            length = (operand if width else upper) + 1
            out += data[position : position + length]
            position += length
            continue
        length, distance = (
            (upper % 8 + 4, upper // 8 << 8 | operand) if kind == 1 else (upper + 1, operand)
        )
        if not 0 < distance <= len(out):
            raise DataLossError("a compressed block copies from before its start")
        # A copy that is longer than its distance repeats itself.
        start = len(out) - distance
        out += (out[start : start + length] * (length // distance + 1))[:length]
    if len(out) != size or position != len(data):
        raise DataLossError("a compressed block has the wrong size")
    return bytes(out)


def _little(data: bytes) -> int:
    return int.from_bytes(data, "little")
