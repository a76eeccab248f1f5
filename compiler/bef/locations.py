"""The two sections of a BEF file that say where in a text each op came from."""

from functools import cache
from pathlib import PurePath

from xdsl.dialects.builtin import FileLineColLoc, LocationAttr, StringAttr, UnknownLoc

from tfir.compiler.bef.layout import MAX_NESTING, Cursor, StringTable, corrupt, varints
from tfir.dialects import locations

_UNKNOWN, _FILE, _NAME, _CALL_SITE, _FUSED = range(5)
_NOWHERE = UnknownLoc()


class LocationWriter:
    def __init__(self) -> None:
        self.strings = bytearray()
        self.locations = bytearray()
        self._files: dict[str, int] = {}

    def add(self, location: LocationAttr) -> int:
        """Returns its offset. Only a file's own name is kept: its folder is nobody's business."""
        offset = len(self.locations)
        if isinstance(location, FileLineColLoc):
            file = self._file(location.filename.data)
            self.locations += varints((_FILE, file, location.line.data, location.column.data))
        else:
            self.locations.append(_UNKNOWN)
        return offset

    def _file(self, path: str) -> int:
        if path not in self._files:
            self._files[path] = len(self.strings)
            self.strings += PurePath(path).name.encode(errors="replace") + b"\0"
        return self._files[path]


class LocationReader:
    """Reduces each location to the first place in a file that it mentions."""

    def __init__(self, strings: Cursor, section: Cursor) -> None:
        self._strings = StringTable(strings)
        self._section = section
        self._found: dict[int, LocationAttr] = {}
        self._file = cache(StringAttr)

    def at(self, offset: int, source: int) -> LocationAttr:
        if offset not in self._found:
            cursor = self._section.at(offset, source)
            self._found[offset] = self._read(cursor, 0) or _NOWHERE
            self._section.charge(cursor)
        return self._found[offset]

    def _read(self, cursor: Cursor, depth: int) -> LocationAttr | None:
        start, tag = cursor.position, cursor.byte()
        if tag > _FUSED:
            raise corrupt(start, f"{tag} is not a kind of location")
        if depth > MAX_NESTING:
            raise corrupt(start, f"locations are nested more than {MAX_NESTING} deep")
        if tag == _FILE:
            file = self._file(self._strings.read(cursor))
            return locations.at(file, cursor.varint(), cursor.varint())
        if tag == _NAME:
            self._strings.read(cursor)
        count = cursor.count() if tag == _FUSED else {_UNKNOWN: 0, _NAME: 1, _CALL_SITE: 2}[tag]
        children = [self._read(cursor, depth + 1) for _ in range(count)]
        return next(filter(None, children), None)
