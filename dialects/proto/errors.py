"""The errors that tfir raises for a bad model or input. They have TensorFlow's class names."""

from collections.abc import Iterable
from typing import Self


class OpError(Exception):
    """A failure with a cause that the user can mend.

    It reads `location: node 'name' (Op): message`. Code that knows only the cause raises it bare,
    and each caller on the way out adds what it knows with `at`.
    """

    def __init__(self, message: str) -> None:
        super().__init__(message)
        self.message = message
        self.location: str | None = None
        self.node_name: str | None = None
        self.op_type: str | None = None

    def at(
        self, location: str | None = None, node_name: str | None = None, op_type: str | None = None
    ) -> Self:
        """Say where it happened. The innermost caller wins, since it knows best."""
        if self.op_type is None:
            self.node_name, self.op_type = node_name, op_type
        self.location = self.location or location
        return self

    @property
    def detail(self) -> str:
        """The node and the cause, without the location."""
        if self.op_type is None:
            return self.message
        node = f"node {self.node_name!r} ({self.op_type})" if self.node_name else self.op_type
        return f"{node}: {self.message}"

    def __str__(self) -> str:
        return f"{self.location}: {self.detail}" if self.location else self.detail


class AbortedError(OpError):
    """The operation lost to a concurrent one."""


class AlreadyExistsError(OpError):
    """A resource or file of that name exists."""


class CancelledError(OpError):
    """The operation was called off, as when its queue is closed."""


class DataLossError(OpError):
    """A file is truncated, corrupt or of another format."""


class DeadlineExceededError(OpError):
    """The run outlasted its timeout."""


class FailedPreconditionError(OpError):
    """The state is wrong for the operation, as when a variable is not initialized."""


class InternalError(OpError):
    """An invariant of an op is broken."""


class InvalidArgumentError(OpError):
    """A graph, an attribute or an input is invalid."""


class NotFoundError(OpError):
    """A file, op, function or resource does not exist."""


class OutOfRangeError(OpError):
    """The operation went past the end of its input."""


class PermissionDeniedError(OpError):
    """The model asked for something outside its sandbox."""


class ResourceExhaustedError(OpError):
    """Memory ran out, or a stated limit was passed."""


class UnimplementedError(OpError):
    """The request is valid, but tfir cannot do it right."""


class UnknownError(OpError):
    """No other class fits."""


class ArgumentTypeError(InvalidArgumentError, TypeError):
    """A bad argument from Python, for which TensorFlow raises `TypeError`."""


class ArgumentValueError(InvalidArgumentError, ValueError):
    """A bad argument from Python, for which TensorFlow raises `ValueError`."""


class InaccessibleTensorError(ArgumentValueError):
    """The op is marked as not to be fetched."""


def suggestion(name: str, known: Iterable[str]) -> str:
    """`; did you mean 'x'?` for a misspelt name, or nothing."""
    import difflib

    close = difflib.get_close_matches(name, list(known), n=1, cutoff=0.75)
    return f"; did you mean {close[0]!r}?" if close else ""
