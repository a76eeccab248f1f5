"""Ops with which a model reports on itself: assertions, printing and the clock."""

import itertools
import re
import sys
import time
from typing import TextIO

import numpy as np

from tfir.dialects.proto.errors import InvalidArgumentError
from tfir.dialects.proto.tensors import Array
from tfir.runtime.kernels import sandbox
from tfir.runtime.kernels.arguments import require, scalar
from tfir.runtime.kernels.registry import Kernel, as_bytes, kernel, plain_kernel

_STREAMS = ("stdout", "stderr", "log(info)", "log(warning)", "log(error)")
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def _text(data: bytes) -> str:
    """A model's string, which must not be able to give commands to a terminal."""
    text = data.decode(errors="backslashreplace")
    return _CONTROLS.sub(lambda control: f"\\x{ord(control[0]):02x}", text)


def _summary(x: Array, limit: int) -> str:
    items = x.ravel() if limit < 0 else x.flat[: max(limit, not x.ndim)]
    shown = " ".join(_text(item) if isinstance(item, bytes) else str(item) for item in items)
    return f"[{shown}{'...' if items.size < x.size else ''}]"


def _write(stream: TextIO, data: bytes) -> None:
    print(_text(data), end="", file=stream, flush=True)


@kernel("Assert")
def assert_(*, summarize: int) -> Kernel:
    def run(condition: Array, *data: Array) -> None:
        if not scalar(condition, "the condition"):
            details = " ".join(_summary(x, summarize) for x in data)
            raise InvalidArgumentError(f"assertion failed: {details}")

    return run


@kernel("Print")
def print_v1(*, message: str, first_n: int, summarize: int) -> Kernel:
    calls = itertools.count()

    def run(value: Array, *data: Array) -> Array:
        if first_n < 0 or next(calls) < first_n:
            details = "".join(_summary(x, summarize) for x in data)
            _write(sys.stderr, as_bytes(f"{message}{details}\n"))
        return value

    return run


@kernel("PrintV2")
def print_v2(*, op: str, output_stream: str, end: str) -> Kernel:
    def run(text: Array) -> None:
        if output_stream.startswith("file://"):
            raise sandbox.refusal(op, "write files")
        require(output_stream in _STREAMS, f"unknown output stream {output_stream!r}")
        stream = sys.stdout if output_stream == "stdout" else sys.stderr
        _write(stream, scalar(text, "the input") + as_bytes(end))

    return run


@plain_kernel("Timestamp")
def timestamp() -> np.float64:
    return np.float64(time.time())
