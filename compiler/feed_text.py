"""Feeds as a command line gives them: `NAME=LITERAL`, `NAME=FILE`, or a file of several."""

import ast
import json
import os
import zipfile
from collections.abc import Iterable
from typing import Any

import numpy as np

from tfir.compiler import files
from tfir.dialects.proto.errors import DataLossError, InvalidArgumentError

_FILE_SUFFIXES = (".npy", ".npz", ".json")
_NUMPY_STARTS = (b"\x93NUMPY", b"PK")


def read_feeds(arguments: Iterable[str]) -> dict[str, Any]:
    """The values by name, as arrays or nested lists. A .npz or a JSON object may stand alone."""
    feeds: dict[str, Any] = {}
    for argument in arguments:
        name, equals, text = argument.partition("=")
        if not equals or os.path.isfile(argument):
            if not _is_file(argument) or not isinstance(several := _read_file(argument), dict):
                raise InvalidArgumentError(f"expected NAME=VALUE or a .npz file, got {argument!r}")
            feeds |= several
        else:
            feeds[name] = _pick(_read_file(text), name, text) if _is_file(text) else _literal(text)
    return feeds


def _is_file(text: str) -> bool:
    return text.lower().endswith(_FILE_SUFFIXES) or os.path.isfile(text)


def _literal(text: str) -> Any:
    """JSON or Python; anything else is a bare string."""
    for parse in (json.loads, ast.literal_eval):
        try:
            return parse(text)
        except (ValueError, SyntaxError, TypeError, RecursionError):
            continue
    return text


def _read_file(path: str) -> Any:
    with files.opened(path) as stream:
        is_numpy = stream.read(6).startswith(_NUMPY_STARTS)
        stream.seek(0)
        try:
            if not is_numpy:
                return json.loads(stream.read())
            loaded = np.load(stream, allow_pickle=False)
            return loaded if isinstance(loaded, np.ndarray) else dict(loaded)
        except (ValueError, EOFError, RecursionError, zipfile.BadZipFile) as error:
            raise DataLossError(f"not a .npy, .npz or JSON file: {error}").at(path) from None


def _pick(content: Any, name: str, path: str) -> Any:
    if not isinstance(content, dict):
        return content
    for key in (name, name.removesuffix(":0"), f"{name}:0"):
        if key in content:
            return content[key]
    if len(content) != 1:
        raise InvalidArgumentError(f"it has no {name!r}, only {', '.join(content)}").at(path)
    return next(iter(content.values()))
