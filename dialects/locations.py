"""Where an op came from, for error messages."""

from functools import lru_cache

from xdsl.dialects.builtin import FileLineColLoc, IntAttr, StringAttr
from xdsl.ir import Operation

_number = lru_cache(maxsize=256)(IntAttr)


def at(file: StringAttr, line: int, column: int) -> FileLineColLoc:
    """The location of an op in a text."""
    # The constructor's checks would cost a fifth of the time that parsing a node takes.
    location = object.__new__(FileLineColLoc)
    vars(location).update(filename=file, line=IntAttr(line), column=_number(column))
    return location


def in_file(path: str) -> FileLineColLoc:
    """The location of a module that was read from a file without lines."""
    return at(StringAttr(path), 0, 0)


def where(op: Operation | None) -> str | None:
    """`file:line:column`, or just `file`, for the op or the nearest op around it that has one."""
    while op is not None:
        if isinstance(loc := op.location, FileLineColLoc):
            position = f":{loc.line.data}:{loc.column.data}" if loc.line.data else ""
            return f"{loc.filename.data}{position}"
        op = op.parent_op()
    return None
