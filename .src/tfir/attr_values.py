"""Making, checking, printing, parsing and comparing `tfir.proto.AttrValue` messages."""

from tfir.dialects.proto.attr_equality import equal, fast_equal, fast_hash_of, hash_of
from tfir.dialects.proto.attr_kinds import check_type
from tfir.dialects.proto.attr_make import make
from tfir.dialects.proto.attr_parser import parse
from tfir.dialects.proto.attr_placeholders import has_placeholder, substitute_placeholders
from tfir.dialects.proto.attr_summary import summarize

__all__ = [
    "check_type",
    "equal",
    "fast_equal",
    "fast_hash_of",
    "has_placeholder",
    "hash_of",
    "make",
    "parse",
    "substitute_placeholders",
    "summarize",
]
