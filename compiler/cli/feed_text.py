"""Feeds as a command line gives them: `NAME=LITERAL`, `NAME=FILE`, or a file of several."""

import ast
import json
import os
from collections.abc import Callable, Iterable, Sequence
from typing import IO, Any

import numpy as np

from tfir.compiler import files
from tfir.dialects.proto.errors import DataLossError, InvalidArgumentError, NotFoundError
from tfir.dialects.proto.tensors import Array, string_array
from tfir.runtime import git_lfs

JOINED, LENGTHS = "#bytes", "#lengths"
"""In a .npz, these suffixes mark the two arrays that hold a tensor of any strings exactly."""

_FILE_SUFFIXES = (".npy", ".npz", ".json")
_NUMPY_STARTS = (b"\x93NUMPY", b"PK")
_NOT_A_LITERAL = object()
_UNNAMED = "arr_0"
"""What `np.savez` calls the first array that it is given by position."""


def read_feeds(
    arguments: Iterable[str],
    is_string: Callable[[str], bool],
    required: Callable[[], Sequence[str]] = tuple,
) -> dict[str, Any]:
    """The values by name, as arrays or nested lists. Of two for one name, the later comes last.

    `is_string` tells the inputs for which `12` or a file's name is text. `required` names the
    inputs that must be fed: if there is just one, a file of one unnamed value is for it.
    """
    feeds: dict[str, Any] = {}
    for argument in arguments:
        name, equals, text = argument.partition("=")
        if equals and not os.path.isfile(argument):
            given = {name: _value(name, text, is_string(name))}
        else:
            given = _whole_file(argument, required)
        feeds = {key: value for key, value in feeds.items() if key not in given} | given
    return feeds


def _whole_file(path: str, required: Callable[[], Sequence[str]]) -> dict[str, Any]:
    if not _has_file_suffix(path) and not _exists(path):
        raise InvalidArgumentError(f"expected NAME=VALUE or a .npz file, got {path!r}")
    content = _read_file(path)
    if isinstance(content, dict):
        if _UNNAMED not in content:
            return content
        if len(content) > 1:
            cause = "its arrays have no names; save them as np.savez(file, NAME=array, ...)"
            raise InvalidArgumentError(cause).at(path)
        content = content[_UNNAMED]
    if len(names := required()) != 1:
        raise InvalidArgumentError(f"say which input it is for, as NAME={path}").at(path)
    return {names[0]: content}


def _value(name: str, text: str, is_string: bool) -> Any:
    if text.startswith("@"):
        with files.opened(text[1:]) as stream:
            return stream.read()
    literal = _literal(text)
    if is_string and isinstance(literal, str | bytes | list):
        return literal
    if not is_string and literal is not _NOT_A_LITERAL:
        return literal
    if _has_file_suffix(text) or (not is_string and _exists(text)):
        return _pick(_read_file(text), name, text)
    if is_string or _is_number(text):
        return text
    if text.lstrip().startswith(("[", "(")):
        example = "[[1, 2], [3, 4]]"
        raise InvalidArgumentError(f"feed {name!r}: {text[:60]!r} is not a list such as {example}")
    raise NotFoundError(f"feed {name!r}: {text[:200]!r} is neither a file nor a literal")


def _has_file_suffix(text: str) -> bool:
    return text.lower().endswith(_FILE_SUFFIXES)


def _exists(text: str) -> bool:
    return text == files.STANDARD_STREAM or os.path.exists(text)


def _is_number(text: str) -> bool:
    """As `nan` and `-inf` are, though they are no literals."""
    try:
        float(text)
    except ValueError:
        return False
    return True


def _literal(text: str) -> Any:
    """JSON, or else Python."""
    for parse in (json.loads, ast.literal_eval):
        try:
            return parse(text)
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            continue
    return _NOT_A_LITERAL


def _read_file(path: str) -> Any:
    with files.opened(path) as stream:
        git_lfs.refuse_pointer(head := stream.read(64), files.display_name(path))
        is_numpy = head.startswith(_NUMPY_STARTS)
        stream.seek(0)
        return _read_numpy(stream, path) if is_numpy else _read_json(stream.read(), path)


def _read_json(data: bytes, path: str) -> Any:
    name = files.display_name(path)
    try:
        return json.loads(data, object_pairs_hook=_without_duplicates)
    except json.JSONDecodeError as error:
        cause = f"not a .npy, .npz or JSON file: {error.msg}"
        raise DataLossError(cause).at(f"{name}:{error.lineno}:{error.colno}") from None
    except (ValueError, RecursionError) as error:
        raise DataLossError(f"not a .npy, .npz or JSON file: {error}").at(name) from None


def _without_duplicates(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in pairs:
        if key in found:
            raise ValueError(f"{key!r} is given twice")
        found[key] = value
    return found


def _read_numpy(stream: IO[bytes], path: str) -> Array | dict[str, Array]:
    import tokenize
    import zipfile
    import zlib

    # NumPy and `zipfile` let the errors of whatever parses a header or a member through.
    damage = (EOFError, RuntimeError, SyntaxError, TypeError, ValueError, MemoryError)
    try:
        loaded = np.load(stream, allow_pickle=False)
        return loaded if isinstance(loaded, np.ndarray) else _with_strings(dict(loaded))
    except (*damage, tokenize.TokenError, zipfile.BadZipFile, zlib.error) as error:
        cause = f"not a whole .npy or .npz file: {error}"
        if "allow_pickle" in cause:
            cause = "it holds pickled objects, which could run code; save numbers or dtype 'S'"
        raise DataLossError(cause).at(files.display_name(path)) from None


def _with_strings(arrays: dict[str, Any]) -> dict[str, Array]:
    for key, member in arrays.items():
        if not isinstance(member, np.ndarray):
            raise ValueError(f"its member {key!r} is not an array")
    for name in [key.removesuffix(JOINED) for key in arrays if key.endswith(JOINED)]:
        data, lengths = arrays.pop(name + JOINED).tobytes(), arrays.pop(name + LENGTHS, None)
        if lengths is None or lengths.min(initial=0) < 0 or lengths.sum() != len(data):
            raise ValueError(f"the lengths of the strings in {name!r} do not add up")
        pieces = zip(np.cumsum(lengths).tolist(), lengths.ravel().tolist(), strict=True)
        strings = string_array([data[end - length : end] for end, length in pieces])
        arrays[name] = strings.reshape(lengths.shape)
    return arrays


def _pick(content: Any, name: str, path: str) -> Any:
    if not isinstance(content, dict):
        return content
    for key in (name, name.removesuffix(":0"), f"{name}:0"):
        if key in content:
            return content[key]
    if len(content) != 1:
        held = ", ".join(map(repr, content)) or "nothing"
        raise InvalidArgumentError(f"it has no {name!r}; it holds {held}").at(path)
    return next(iter(content.values()))
