"""All that a model may do to the machine: read its own files, and those that it is given."""

import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from io import BufferedReader
from pathlib import Path
from typing import Any

from tfir.dialects.proto.errors import (
    FailedPreconditionError,
    NotFoundError,
    OpError,
    PermissionDeniedError,
)
from tfir.dialects.proto.tensors import Array
from tfir.runtime import git_lfs
from tfir.runtime.kernels.arguments import scalar
from tfir.runtime.kernels.context import CURRENT_RUN, Context
from tfir.runtime.kernels.registry import Kernel, kernel

_FORBIDDEN = {
    "write files": """
        CalibrationStatisticsSaver CloseSummaryWriter CreateSummaryDbWriter CreateSummaryFileWriter
        DatasetToTFRecord DistributedSave DumpTensor ExperimentalDatasetToTFRecord
        FlushSummaryWriter ImportEvent MergeV2Checkpoints Save SaveDataset SaveDatasetV2 SaveSlices
        SaveV2 SummaryWriter WriteAudioSummary WriteFile WriteGraphSummary WriteHistogramSummary
        WriteImageSummary WriteRawProtoSummary WriteScalarSummary WriteSummary""",
    "run Python": "EagerPyFunc PyFunc PyFuncStateless",
    "use the network": """
        DataServiceDataset DataServiceDatasetV2 DataServiceDatasetV3 DataServiceDatasetV4 Recv
        RegisterDataset RegisterDatasetV2 RpcCall RpcClient RpcServer RpcServerStart Send""",
    "control the process": "Abort FileSystemSetConfiguration",
}
FORBIDDEN_OPS = {op: action for action, ops in _FORBIDDEN.items() for op in ops.split()}


def refusal(op: str, action: str) -> OpError:
    return PermissionDeniedError(
        f"a model may not {action}; to allow it, give the op a kernel of your own with "
        f"tfir.register_kernel({op!r})"
    )


@kernel(*FORBIDDEN_OPS)
def forbidden(*, op: str) -> Kernel:
    """It fails only when it runs, since it may be in a branch that is never taken."""

    def run(*inputs: Any) -> None:
        raise refusal(op, FORBIDDEN_OPS[op])

    return run


def _was_fed(context: Context, name: bytes) -> bool:
    if context.is_starting or name in context.default_strings:
        return False
    return any(name in feed.flat for feed in CURRENT_RUN.get().feeds if feed.dtype.kind == "O")


def is_inside(path: str | Path, roots: Iterable[str | Path]) -> bool:
    """Whether a path, with its links and `..` resolved, is one of the roots or is under one."""
    return any(map(Path(os.path.realpath(path)).is_relative_to, map(os.path.realpath, roots)))


@contextmanager
def open_file(
    context: Context, name: bytes, given_as: bytes | None = None
) -> Iterator[BufferedReader]:
    """Open a file that the model may read. Every kernel that reads one comes through here.

    The files of a checkpoint are `given_as` their prefix: feeding that allows them.
    """
    shown = os.fsdecode(name)
    if b"\0" in name:
        raise NotFoundError(f"{shown!r} is not a file name")
    path = Path(os.path.realpath(shown))
    given = name if given_as is None else given_as
    if not is_inside(path, context.readable) and not _was_fed(context, given):
        where = repr(shown) if str(path) == shown else f"{shown!r}, which is {str(path)!r},"
        raise PermissionDeniedError(
            f"{where} is outside the model's folder and was not fed; "
            "Session(graph, readable=[...]) allows a file or a folder"
        )
    try:
        if not stat.S_ISREG(path.stat().st_mode):  # a pipe or a device might never end
            raise FailedPreconditionError(f"{str(path)!r} is not a regular file")
        with path.open("rb") as file:
            git_lfs.refuse_pointer(file.peek(), str(path))
            yield file
    except (FileNotFoundError, NotADirectoryError):
        raise NotFoundError(f"there is no file {str(path)!r}") from None
    except OSError as error:
        is_denied = isinstance(error, PermissionError)
        kind = PermissionDeniedError if is_denied else FailedPreconditionError
        raise kind(f"cannot read {str(path)!r}: {error.strerror}") from None


@kernel("ReadFile")
def read_file(*, context: Context) -> Kernel:
    def run(filename: Array) -> bytes:
        with open_file(context, scalar(filename, "the file name")) as file:
            return file.read()

    return run
