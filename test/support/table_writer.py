"""Writing a checkpoint's table with right checksums, so that only its content can be at fault."""

from tfir.dialects.proto import messages
from tfir.runtime.checkpoint import table

_MAGIC = bytes.fromhex("57fb808b247547db")


def _varint(number):
    return messages.BundleEntryProto(offset=number).SerializeToString()[1:] or b"\0"


def _block(pairs, change=bytes, is_compressed=False):
    body = b"".join(b"\0" + _varint(len(k)) + _varint(len(v)) + k + v for k, v in pairs)
    body += bytes(4) + (1).to_bytes(4, "little")
    if is_compressed:  # as one Snappy literal
        body = _varint(len(body)) + b"\xfc" + (len(body) - 1).to_bytes(4, "little") + body
    body = change(body) + bytes([is_compressed])
    return body + table.checksum(body).to_bytes(4, "little")


def table_of(entries, change=bytes, is_compressed=False):
    """A table of one block, whose bytes pass through `change`."""
    data = _block(sorted(entries.items()), change, is_compressed)
    index = _block([(b"~", _varint(0) + _varint(len(data) - 5))])
    handles = _varint(0) * 2 + _varint(len(data)) + _varint(len(index) - 5)
    return data + index + handles.ljust(40, b"\0") + _MAGIC
