"""Errors as a command prints them, and their comparison with a test's `expected-error` comments."""

import re
from collections.abc import Iterator, Sequence

import attrs

from tfir.compiler.terminal import printable
from tfir.dialects.proto.errors import InvalidArgumentError, OpError

_EXPECTATION = re.compile(
    r"expected-error(?P<is_regex>-re)?\s*"
    r"(?:@(?P<place>[+-][0-9]{1,9}|above|below|unknown))?\s*\{\{(?P<text>.*)\}\}"
)
_LINE = re.compile(r":([0-9]+):[0-9]+$")


def describe(error: OpError, fallback: str, severity: str = "error") -> str:
    """`place: error: cause`. A model's own text cannot send escape codes to the terminal."""
    # The runtime's advice is for callers in Python.
    detail = error.detail.replace("Session(graph, readable=[...])", "--allow-read")
    text = f"{error.location or fallback}: {severity}: {detail}"
    return "\n".join(map(printable, text.split("\n")))


@attrs.frozen
class _Expectation:
    written_at: str
    line: int | None
    """Where the error must be; None if it must have no line."""
    text: str
    pattern: re.Pattern[str]


def mismatches(text: str, name: str, first_line: int, errors: Sequence[OpError]) -> list[OpError]:
    """The errors that a text does not expect, and the expectations that no error met."""
    waiting = list(_expectations(text, name, first_line))
    found: list[OpError] = []
    for error in errors:
        line = int(match[1]) if (match := _LINE.search(error.location or "")) else None
        met = next((e for e in waiting if e.line == line and e.pattern.search(error.detail)), None)
        if met is None:
            found.append(
                InvalidArgumentError(f"unexpected error: {error.detail}").at(error.location)
            )
        else:
            waiting.remove(met)
    for each in waiting:
        cause = f'expected error "{each.text}" was not produced'
        found.append(InvalidArgumentError(cause).at(each.written_at))
    return found


def _expectations(text: str, name: str, first_line: int) -> Iterator[_Expectation]:
    matches = [_EXPECTATION.search(line) for line in text.split("\n")]
    for index, match in enumerate(matches):
        if match is None:
            continue
        written_at = f"{name}:{first_line + index}:{match.start() + 1}"
        target, place = index, match["place"]
        if place in ("above", "below"):  # the nearest line that is not an expectation itself
            while target in range(len(matches)) and matches[target]:
                target += 1 if place == "below" else -1
        elif place not in (None, "unknown"):
            target += int(place)
        line = None if place == "unknown" else first_line + target
        yield _Expectation(written_at, line, match["text"], _pattern(match, written_at))


def _pattern(match: re.Match[str], written_at: str) -> re.Pattern[str]:
    """The text is literal, but for what stands in further `{{...}}` of an `expected-error-re`."""
    parts = re.split(r"\{\{(.*?)\}\}", match["text"]) if match["is_regex"] else [match["text"]]
    try:
        return re.compile(
            "".join(f"(?:{p})" if i % 2 else re.escape(p) for i, p in enumerate(parts))
        )
    except re.error as error:
        raise InvalidArgumentError(f"bad regular expression: {error}").at(written_at) from None
