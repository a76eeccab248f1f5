"""MLIR's tokens, by one regular expression, and its string literals.

xDSL's lexer is slower, and takes exponential time over a string that is not closed.
"""

import re

from xdsl.utils.exceptions import ParseError
from xdsl.utils.lexer import Span, Token
from xdsl.utils.mlir_lexer import KIND_BY_PUNCTUATION_SPELLING, MLIRLexer, MLIRToken
from xdsl.utils.mlir_lexer import MLIRTokenKind as Kind

SPACE = r"(?:\s++|//[^\n]*+)*+"
STRING = r'"(?:[^"\\\n]++|\\(?:["nt\\]|[0-9A-Fa-f]{2}))*+"'
IDENTIFIER = r"[A-Za-z_][\w$.]*+"
SUFFIX = r"(?:[0-9]++|[A-Za-z$._-][\w$.-]*+)"
"""What follows `%`, `#`, `!` or `^`."""

_PUNCTUATION = "|".join(map(re.escape, sorted(KIND_BY_PUNCTUATION_SPELLING, key=len, reverse=True)))
_PATTERNS = (
    (None, _PUNCTUATION),
    (Kind.BARE_IDENT, IDENTIFIER),
    (Kind.PERCENT_IDENT, f"%{SUFFIX}"),
    (Kind.STRING_LIT, STRING),
    (Kind.FLOAT_LIT, r"[0-9]++\.[0-9]*+(?:[eE][+-]?[0-9]++)?"),
    (Kind.INTEGER_LIT, r"0x[0-9A-Fa-f]++|[0-9]++"),
    (Kind.HASH_IDENT, f"#{SUFFIX}"),
    (Kind.EXCLAMATION_IDENT, f"!{SUFFIX}"),
    (Kind.CARET_IDENT, rf"\^{SUFFIX}"),
    (Kind.AT_IDENT, f"@(?:{IDENTIFIER}|{STRING})"),
    (Kind.EOF, r"\Z"),
)
_TOKEN = re.compile(f"{SPACE}(?:{'|'.join(f'({each})' for _, each in _PATTERNS)})?", re.ASCII)

_UNESCAPED = {b'"': b'"', b"\\": b"\\", b"n": b"\n", b"t": b"\t"}
_ESCAPE = re.compile(rb'\\(["nt\\]|[0-9A-Fa-f]{2})')
_ESCAPED = {byte: f"\\{byte:02X}" for byte in range(256) if not 32 <= byte < 127 or byte == 34}
_ESCAPED[ord("\\")] = "\\\\"


class Lexer(MLIRLexer):
    """Every string is a `STRING_LIT`, whatever bytes it holds."""

    def lex(self) -> MLIRToken:
        match = _TOKEN.match(self.input.content, self.pos)
        assert match is not None
        self.pos = end = match.end()
        if (group := match.lastindex) is None:
            character = self.input.content[end]
            message = f"unexpected character {character!r}"
            if character == '"':
                message = "the string is not closed on its line, or has an unknown escape"
            raise ParseError(Span(end, end + 1, self.input), message)
        kind = _PATTERNS[group - 1][0] or KIND_BY_PUNCTUATION_SPELLING[match[group]]
        return Token(kind, Span(match.start(group), end, self.input))


def unquote(literal: str) -> bytes:
    data = literal[1:-1].encode("utf-8", "surrogateescape")
    return _ESCAPE.sub(_unescape, data) if b"\\" in data else data


def _unescape(match: re.Match[bytes]) -> bytes:
    return _UNESCAPED.get(match[1]) or bytes([int(match[1], 16)])


def quote(value: str | bytes) -> str:
    data = value if isinstance(value, bytes) else value.encode("utf-8", "surrogateescape")
    return f'"{data.decode("latin-1").translate(_ESCAPED)}"'
