"""Files as bytes, text and messages: read with errors that name the cause, and written whole."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from io import BytesIO
from pathlib import Path
from typing import IO, Any, TypeAlias

from google.protobuf.message import DecodeError

from tfir.compiler.foreign import refuse_foreign
from tfir.dialects.proto import errors
from tfir.dialects.proto.messages import Message

PathLike: TypeAlias = str | os.PathLike[str]
STANDARD_STREAM = "-"
"""As a path, standard input or standard output."""


def display_name(path: PathLike) -> str:
    return "<stdin>" if path == STANDARD_STREAM else os.fspath(path)


@contextmanager
def system_errors(path: PathLike, doing: str) -> Iterator[None]:
    """Turn the system's refusal into an `OpError` about `path`."""
    try:
        yield
    except OSError as error:
        kinds: dict[type, type[errors.OpError]] = {
            FileNotFoundError: errors.NotFoundError,
            NotADirectoryError: errors.NotFoundError,
            PermissionError: errors.PermissionDeniedError,
        }
        kind = kinds.get(type(error), errors.FailedPreconditionError)
        cause = (error.strerror or str(error)).lower()
        raise kind(f"cannot {doing} the file: {cause}").at(display_name(path)) from None


@contextmanager
def opened(path: PathLike) -> Iterator[IO[bytes]]:
    """A file, a pipe or standard input, as a stream that can seek."""
    with system_errors(path, "read"):
        if path == STANDARD_STREAM:
            yield BytesIO(sys.stdin.buffer.read())
        else:
            with open(path, "rb") as stream:
                yield stream if stream.seekable() else BytesIO(stream.read())


def decode_text(data: bytes, path: PathLike) -> str:
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        cause = "the text is not UTF-8; save it as UTF-8"
        raise errors.DataLossError(cause).at(f"{display_name(path)}:{line}") from None


def corrupt(what: str, path: PathLike | None) -> errors.OpError:
    cause = f"not a whole {what}: the data is truncated, corrupt or nested too deeply"
    return errors.DataLossError(cause).at(None if path is None else display_name(path))


def parse_message(data: bytes, message_class: Any, path: PathLike, *, text: bool) -> Message:
    """The message in a file's bytes, in protobuf's text or binary format."""
    refuse_foreign(data, display_name(path))
    try:
        if text:
            # Going through the binary form gives both formats the same limit on nesting.
            data = _parse_text(decode_text(data, path), message_class, path).SerializeToString()
        return message_class.FromString(data)
    except (DecodeError, RecursionError):
        raise corrupt(message_class.DESCRIPTOR.name, path) from None


def _parse_text(text: str, message_class: Any, path: PathLike) -> Message:
    from google.protobuf import text_format

    try:
        return text_format.Merge(text, message_class())
    except (text_format.ParseError, ValueError) as error:
        where, cause = display_name(path), str(error)
        if isinstance(error, text_format.ParseError) and error.GetLine() is not None:
            where += f":{error.GetLine()}:{error.GetColumn()}"
            cause = cause.partition(" : ")[2].rpartition("': ")[2]
        what = message_class.DESCRIPTOR.name
        raise errors.DataLossError(f"not a {what} in text format: {cause[:200]}").at(
            where
        ) from None


def write_atomically(path: PathLike, data: bytes) -> None:
    """Replace a file with `data`. If that fails or is killed, the old file stays whole."""
    with system_errors(path, "write"):
        if os.path.exists(path) and not os.path.isfile(path):  # a pipe or a device
            Path(path).write_bytes(data)
            return
        target = Path(os.path.realpath(path))
        draft = target.with_name(f".tfir-{os.urandom(8).hex()}.tmp")
        try:
            with open(draft, "xb") as stream:
                with suppress(FileNotFoundError):
                    draft.chmod(target.stat().st_mode)
                stream.write(data)
                stream.flush()
                os.fsync(stream.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
