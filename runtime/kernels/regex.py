"""Regular expressions, by RE2 as in TensorFlow, so that matching takes linear time."""

import re
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

from tfir.dialects.proto.errors import InvalidArgumentError
from tfir.dialects.proto.tensors import Array
from tfir.runtime.kernels.arguments import scalar
from tfir.runtime.kernels.registry import Kernel, as_bytes, kernel, plain_kernel
from tfir.runtime.kernels.strings import map_strings

_ONE_CLASS = re.compile(rb"(?:\[(?:\\.|\[:\w+:\]|[^]\\[])+\]|\\[dswDSW]|\\p\{\w+\}|[\w ])(\+?)")
_CHARACTER = re.compile(
    rb"(?s)[\xc2-\xdf][\x80-\xbf]|[\xe0-\xef][\x80-\xbf]{2}|[\xf0-\xf4][\x80-\xbf]{3}|."
)


@lru_cache(maxsize=64)
def compile_pattern(pattern: bytes) -> Any:
    import re2

    options = re2.Options()
    options.log_errors = False
    try:
        return re2.compile(pattern, options)
    except re2.error as error:
        cause = error.args[0].decode(errors="replace")
        raise InvalidArgumentError(f"the pattern is invalid: {cause}") from None


def _map_distinct(function: Callable[[bytes], Any], x: Array, dtype: Any = object) -> Array:
    """`map_strings`. A call of RE2 costs as much as a hundred look-ups, and tokens repeat."""
    results = {string: function(string) for string in set(x.flat)}
    return map_strings(results.__getitem__, x, dtype)


def _full_match(x: Array, pattern: bytes) -> Array:
    match = compile_pattern(pattern).fullmatch
    return _map_distinct(lambda string: match(string) is not None, x, bool)


@plain_kernel("RegexFullMatch")
def regex_full_match(x: Array, pattern: Array) -> Array:
    return _full_match(x, scalar(pattern, "pattern"))


@kernel("StaticRegexFullMatch")
def static_regex_full_match(*, pattern: str) -> Kernel:
    return lambda x: _full_match(x, as_bytes(pattern))


def _template(rewrite: bytes) -> tuple[list[bytes | int], bool]:
    """Literal text and group numbers up to the first bad escape, and whether there is none."""
    parts: list[bytes | int] = []
    for token in re.findall(rb"(?s)\\.?|[^\\]+", rewrite):
        if not token.startswith(b"\\"):
            parts.append(token)
        elif token == b"\\\\":
            parts.append(b"\\")
        elif token[1:].isdigit():
            parts.append(int(token[1:]))
        else:
            return parts, False
    return parts, True


def _character_end(string: bytes, start: int) -> int:
    """The end of the UTF-8 character at `start`. A byte that begins none is one by itself."""
    found = _CHARACTER.match(string, start)
    return found.end() if found else start + 1


def _ascii_class(pattern: bytes) -> re.Pattern[bytes] | None:
    """Python's equivalent on ASCII text, if the pattern is one class of characters or a run of it.

    Such patterns are the commonest, cannot backtrack, and cost far less for each match this way.
    """
    form = _ONE_CLASS.fullmatch(pattern)
    if form is None:
        return None
    matches = compile_pattern(pattern).fullmatch
    members = bytes(code for code in range(128) if matches(bytes([code])))
    return re.compile(b"[%b]%b" % (re.escape(members), form[1])) if members else None


@lru_cache(maxsize=64)
def _replacer(pattern: bytes, rewrite: bytes, everywhere: bool) -> Callable[[bytes], bytes]:
    """RE2's `Replace` and `GlobalReplace`, whose escapes and empty matches are not Python's."""
    compiled, (parts, valid) = compile_pattern(pattern), _template(rewrite)
    groups = [part for part in parts if isinstance(part, int)]
    if max(groups, default=0) > compiled.groups or not (valid or everywhere):
        return lambda string: string

    def replace(string: bytes) -> bytes:
        pieces, position, last_end = [], 0, -1
        while position <= len(string) and (match := compiled.search(string, position)):
            start, end = match.span()
            if end == last_end:
                # An empty match may not touch the previous match.
                skip = _character_end(string, position)
                pieces.append(string[position:skip])
                position = skip
                continue
            pieces.append(string[position:start])
            pieces += [part if isinstance(part, bytes) else match[part] or b"" for part in parts]
            position = last_end = end
            if not everywhere:
                break
        return b"".join([*pieces, string[position:]])

    characters = None if groups else _ascii_class(pattern)
    if characters is None:
        return replace
    literal = b"".join(part for part in parts if isinstance(part, bytes)).replace(b"\\", b"\\\\")
    count = 0 if everywhere else 1
    if compiled.possiblematchrange(1)[1].isascii():  # no other character is in the class
        return partial(characters.sub, literal, count=count)
    return lambda s: characters.sub(literal, s, count=count) if s.isascii() else replace(s)


@kernel("RegexReplace")
def regex_replace(*, replace_global: bool) -> Kernel:
    def run(x: Array, pattern: Array, rewrite: Array) -> Array:
        replace = _replacer(scalar(pattern, "pattern"), scalar(rewrite, "rewrite"), replace_global)
        return _map_distinct(replace, x)

    return run


@kernel("StaticRegexReplace")
def static_regex_replace(*, pattern: str, rewrite: str, replace_global: bool) -> Kernel:
    replace = _replacer(as_bytes(pattern), as_bytes(rewrite), replace_global)
    return lambda x: _map_distinct(replace, x)
