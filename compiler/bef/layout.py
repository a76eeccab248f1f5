"""The framing of a BEF file: its sections, its integers, and reading them within bounds."""

import enum
import re
import struct
from collections.abc import Iterable, Mapping, Sequence

from tfir.dialects.proto.errors import DataLossError, OpError

MAGIC, VERSION = b"\x0b\xef", 0
PADDING = b"\xcc"
MAX_NESTING = 32
"""How deep aggregates, regions and locations may each be nested."""

ENTRY_KERNEL, ENTRY_LOCATION = 0xABABABAB, 0xCDCDCDCD
"""They mark a function's first kernel, which stands for its arguments."""

is_kernel_name = re.compile(
    r"(?!(builtin|func|tfg)\.|tfrt\.return$)\w+\.[\w$.-]+", re.ASCII
).fullmatch
"""Any op can be a kernel, unless it is part of the structure of a module."""


class Section(enum.IntEnum):
    STRINGS = 0
    ATTRIBUTES = 1
    KERNELS = 2
    TYPES = 3
    FUNCTION_INDEX = 4
    FUNCTIONS = 5
    LOCATION_STRINGS = 6
    LOCATIONS = 7
    # Only tools need these, so a file may lack them.
    ATTRIBUTE_KINDS = 8
    ATTRIBUTE_NAMES = 9
    REGISTER_TYPES = 10

    def __str__(self) -> str:
        return f"the {self.name.lower().replace('_', ' ')} section"


OPTIONAL_SECTIONS = (Section.ATTRIBUTE_KINDS, Section.ATTRIBUTE_NAMES, Section.REGISTER_TYPES)


class FunctionKind(enum.IntEnum):
    ASYNC = 0
    NATIVE = 1
    """The runtime supplies it, so it has no body."""
    SYNC = 2


SYNC_ATTRIBUTE, NATIVE_ATTRIBUTE = "tfrt.sync", "tfrt.native"


def varint(value: int) -> bytes:
    """Seven bits to a byte. Unlike in protobuf, the most significant come first."""
    groups = [value & 0x7F]
    while value := value >> 7:
        groups.append(value & 0x7F | 0x80)
    return bytes(reversed(groups))


def varints(values: Iterable[int]) -> bytes:
    return b"".join(map(varint, values))


def counted(values: Sequence[int]) -> bytes:
    return varint(len(values)) + varints(values)


def padding(position: int, alignment: int) -> bytes:
    return PADDING * (-position % alignment)


def join_sections(
    payloads: Mapping[Section, bytes | bytearray], alignments: Mapping[Section, int]
) -> bytes:
    """A whole file. A section says how it is aligned only if it needs padding."""
    out = bytearray([*MAGIC, VERSION])
    for section, payload in sorted(payloads.items()):
        out += bytes([section]) + varint(2 * len(payload))
        if len(out) % (alignment := alignments.get(section, 1)):
            out[-1] |= 1
            out.append(alignment)
            out += padding(len(out), alignment)
        out += payload
    return bytes(out)


def corrupt(offset: int, message: str) -> OpError:
    return DataLossError(f"at offset {offset}: {message}")


class Cursor:
    """Reads forward through a part of a file. Positions count from the start of the file."""

    def __init__(self, data: bytes, start: int, end: int, name: str) -> None:
        self.data, self.start, self.end, self.name = data, start, end, name
        self.position = start
        # Offsets may point anywhere. Were parts allowed to overlap freely, a small file could
        # make its reader go over the same bytes without end.
        self._allowance = 2 * (end - start)

    def at(self, offset: int, source: int) -> "Cursor":
        """A cursor at an offset into this part, which the bytes at `source` gave."""
        if offset >= self.end - self.start:
            raise corrupt(source, f"{offset} points past the end of {self.name}")
        return Cursor(self.data, self.start + offset, self.end, self.name)

    def charge(self, part: "Cursor") -> None:
        """Account for what a cursor from `at` has read."""
        self._allowance -= part.position - part.start
        if self._allowance < 0:
            raise corrupt(part.start, f"the entries of {self.name} overlap")

    def skip(self, size: int) -> int:
        """Move past some bytes. Returns where they start."""
        start = self.position
        if size > self.end - start:
            left = self.end - start
            raise corrupt(start, f"{self.name} is cut short: {size} bytes needed, {left} left")
        self.position += size
        return start

    def take(self, size: int) -> bytes:
        return self.data[self.skip(size) : self.position]

    def byte(self) -> int:
        return self.data[self.skip(1)]

    def words(self, count: int) -> tuple[int, ...]:
        """Unsigned 32-bit integers."""
        return struct.unpack_from(f"<{count}I", self.data, self.skip(4 * count))

    def varint(self) -> int:
        value = 0
        for _ in range(10):
            byte = self.byte()
            value = value << 7 | byte & 0x7F
            if byte < 0x80:
                return value
        raise corrupt(self.position - 10, "an integer is longer than ten bytes")

    def count(self) -> int:
        """The length of a list whose items take at least a byte each."""
        start, count = self.position, self.varint()
        if count > self.end - self.position:
            raise corrupt(start, f"{self.name} is too short for a list of {count}")
        return count

    def counted(self) -> list[int]:
        return [self.varint() for _ in range(self.count())]

    def expect_end(self) -> None:
        if self.position != self.end:
            raise corrupt(self.position, f"{self.name} has bytes left over")


def split_sections(data: bytes) -> dict[Section, Cursor]:
    """A cursor for each section of a file. Sections of unknown kinds are skipped."""
    file = Cursor(data, 0, len(data), "the file")
    if not MAGIC.startswith(data[:2]):
        raise corrupt(0, "not a BEF file, which starts with the bytes 0B EF")
    if (version := file.take(3)[2]) != VERSION:
        raise corrupt(2, f"the file is of BEF version {version}, not {VERSION}")
    sections: dict[Section, Cursor] = {}
    while (header := file.position) < file.end:
        number = file.byte()
        size, is_aligned = divmod(file.varint(), 2)
        if is_aligned:
            if (alignment := file.byte()).bit_count() != 1:
                raise corrupt(file.position - 1, f"alignment {alignment} is not a power of two")
            file.skip(-file.position % alignment)
        start = file.skip(size)
        if number <= max(Section):
            if (section := Section(number)) in sections:
                raise corrupt(header, f"{section} appears twice")
            sections[section] = Cursor(data, start, start + size, str(section))
    for section in Section:
        if section not in sections and section not in OPTIONAL_SECTIONS:
            raise corrupt(file.end, f"the file ends without {section}")
    return sections


class StringTable:
    """A section of NUL-terminated strings, each known by its offset."""

    def __init__(self, section: Cursor) -> None:
        self._name = section.name
        self._strings: dict[int, str] = {}
        offset = 0
        *strings, rest = section.take(section.end - section.start).split(b"\0")
        for string in strings:
            try:
                self._strings[offset] = string.decode()
            except UnicodeDecodeError:
                raise corrupt(section.start + offset, "a name is not UTF-8") from None
            offset += len(string) + 1
        if rest:
            raise corrupt(section.start + offset, f"the last string of {self._name} has no end")

    def read(self, cursor: Cursor) -> str:
        """The string whose offset the cursor is at."""
        source, offset = cursor.position, cursor.varint()
        if offset not in self._strings:
            raise corrupt(source, f"no string starts at {offset} in {self._name}")
        return self._strings[offset]
