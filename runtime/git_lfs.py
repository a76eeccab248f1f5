"""A clone without Git LFS has a short pointer in place of each large file."""

import re

from tfir.dialects.proto.errors import DataLossError


def refuse_pointer(head: bytes, name: str) -> None:
    """Raise a `DataLossError` if a file that starts with `head` is such a pointer."""
    if re.match(rb"(?:\xef\xbb\xbf)?\s*+version https://git-lfs", head):
        cause = "this is a Git LFS pointer, not the file itself; fetch it with `git lfs pull`"
        raise DataLossError(cause).at(name)
