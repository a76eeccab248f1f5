"""Where an op came from, for error messages."""

from xdsl.dialects.builtin import FileLineColLoc, IntAttr, StringAttr
from xdsl.ir import Operation


def in_file(path: str) -> FileLineColLoc:
    """The location of a module that was read from a file without lines."""
    return FileLineColLoc(StringAttr(path), IntAttr(0), IntAttr(0))


def where(op: Operation | None) -> str | None:
    """`file:line:column`, or just `file`, for the op or the nearest op around it that has one."""
    while op is not None:
        if isinstance(loc := op.location, FileLineColLoc):
            position = f":{loc.line.data}:{loc.column.data}" if loc.line.data else ""
            return f"{loc.filename.data}{position}"
        op = op.parent_op()
    return None
