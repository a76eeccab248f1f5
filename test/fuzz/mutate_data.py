"""Damage to bytes, text and arrays. Each function takes its choices from a `random.Random`."""

import math
import re

import numpy as np

from tfir.dialects.proto import tensors
from tfir.dialects.proto.dtypes import DType

_SMALL = (-3, -2, -1, -1, 0, 0, 0, 1, 1, 2, 2, 3, 4, 5, 7, 8, 33, 64, 255, 256, -129, 1000)
# Sizes between these and the small ones would be honest work, and so only slow.
_HUGE = (2**31 - 1, -(2**31), 2**31, 2**32, 2**32 + 1, 2**40, 2**62, 2**63 - 1, -(2**63))
_FLOATS = (0.0, -0.0, 0.5, 1.0, -1.0, 2.5, 1e-30, 1e-45, 3e38, -3e38, 1e20, math.inf, math.nan)
_STRINGS = (b"", b" ", b"a", b"0", b"-1", b"1e999", b"\0", b"\xff\xfe", "é𝄞".encode(), b"a:b:c")
_STRINGS += (b"%s", b"{}", b"(", b"^", b"a,b", b"NCHW", b"SAME", b"EXPLICIT", b"9" * 5000)
_TOKEN = re.compile(r'"[^"\n]*"|[%@#!^]?[\w.$]+|->|\s+|.', re.DOTALL)
_BRACKET = re.compile(r"[()\[\]{}<]|(?<!-)>")
_NUMBER = re.compile(r"[0-9]+")
_WORDS = ("?", "*", "-", "x", "0x", "1e999", "0xFFFFFFFFF", '"\\', '"\\FF"', "\0", "é", "²", "\r")
_WORDS += ("i0", "i999999999", "f80", "index", "none", "unit", "()", "[]", "{}", "<>", "9" * 5000)


def rounds(random):
    """Most inputs get one change, so that they get far before they are refused."""
    return range(random.choice((1, 1, 1, 1, 2, 2, 3, 5)))


def integer(random, near=0):
    return random.choice(
        (random.choice(_SMALL), random.choice(_SMALL), random.choice(_HUGE), near + 1, near - 1)
    )


def real(random):
    return random.choice(_FLOATS)


def string(random, near=b""):
    return random.choice((random.choice(_STRINGS), blob(random, near)))


def resized(random, items, fresh):
    """A list with one item more, fewer or moved, or with none."""
    items, at = list(items), random.randrange(len(items) + 1)
    return random.choice(
        (items[:at] + items[at + 1 :], [*items[:at], fresh, *items[at:]], items[:-1],
         items[at:] + items[:at], items * 2, items[:at])
    )  # fmt: skip


def blob(random, data):
    data = bytearray(data)
    for _ in rounds(random):
        at, length = random.randrange(len(data) + 1), random.choice((1, 1, 2, 4, 8, 40))
        number = integer(random, sum(data[at : at + 1])) % 2**64
        match random.randrange(10):
            case 0:
                del data[at : at + length]
            case 1:
                data[at:at] = random.choice((random.randbytes(length), data[at : at + length]))
            case 2:
                data[at : at + 1] = random.choice((b"\xff" * length + b"\x7f", b"\x80" * length))
            case 3:
                piece = data[(source := random.randrange(len(data) + 1)) : source + length]
                data[at : at + len(piece)] = piece
            case 4:
                data[at : at + length] = number.to_bytes(40, "little")[:length]
            case 5 if random.random() < 0.3:
                del data[at:]
            case _:
                data[at : at + 1] = [random.choice((number % 256, random.randrange(256)))]
    return bytes(data)


def text(random, source, donor):
    """Changes whole tokens and lines, for others of the text's own or of `donor`."""
    for _ in rounds(random):
        how = random.random()
        if how < 0.2:
            source = _with_other_group(random, source, donor)
        elif how < 0.4:
            lines = source.splitlines(keepends=True)
            fresh = random.choice([*lines, *donor.splitlines(keepends=True), "\n"])
            at = random.randrange(len(lines) + 1)
            lines[at : at + random.randrange(2)] = random.choice(([], [fresh]))
            source = "".join(lines)
        else:
            source = _with_other_token(random, _TOKEN.findall(source), _TOKEN.findall(donor))
    return source


def _groups(source):
    """Each span from an opening bracket to the one that closes it."""
    starts = []
    for bracket in _BRACKET.finditer(source):
        if bracket[0] in "([{<":
            starts.append(bracket.start())
        elif starts:
            yield slice(starts.pop(), bracket.end())


def _with_other_group(random, source, donor):
    at = random.choice([*_groups(source)] or [slice(0, 0)])
    old, pool = source[at], random.choice((source, donor))
    alike = [pool[each] for each in _groups(pool) if pool[each.start] == old[:1]]
    doubled = f"{old[:-1]}{random.choice((', ', ' '))}{old[1:]}"
    new = random.choice(("", old[:1] + old[-1:], doubled, *random.choices(alike or [""], k=3)))
    return source[: at.start] + new + source[at.stop :]


def _with_other_token(random, tokens, foreign):
    places = [i for i, token in enumerate(tokens) if not token.isspace()]
    if not places:
        return random.choice(_WORDS)
    kind = random.randrange(12)
    if kind < 8:
        places = [i for i in places if len(tokens[i]) > 1 or tokens[i].isalnum()] or places
    at = random.choice(places)
    old, span = tokens[at], random.randrange(1, 12)
    if kind < 3 and (numbers := [*_NUMBER.finditer(old)]):
        found = random.choice(numbers)
        tokens[at] = f"{old[: found.start()]}{integer(random)}{old[found.end() :]}"
    elif kind < 8:
        pool = random.choice((tokens, tokens, foreign))
        alike = [token for token in pool if _class_of(token) == _class_of(old) and token != old]
        tokens[at] = random.choice(alike or _WORDS)
    elif kind == 8:
        tokens[at] = random.choice(_WORDS)
    elif kind == 9:
        tokens[at : at + span] *= random.choice((0, 2, 2, 1200))  # which may nest deeply
    elif kind == 10:
        start = random.randrange(len(foreign) + 1)
        tokens[at : at + random.choice((0, 1, span))] = foreign[start : start + span]
    else:
        del tokens[at]
    return "".join(tokens)


def _class_of(token):
    if token[0].isalpha():
        return "." in token, token[0].isupper(), token[-1].isdigit()
    return token[0].isdigit() or token[0]


def shape(random):
    return [random.choice((0, 1, 1, 2, 2, 2, 3, 3, 4)) for _ in range(random.randrange(5))]


def filled(random, dtype, dims):
    """Small values, which are likely to be valid as indices, sizes and axes."""
    count = math.prod(dims)
    if dtype is DType.string:
        return tensors.string_array(random.choices(_STRINGS[:-1], k=count)).reshape(dims)
    return np.array(random.choices((0, 1, 1, 2, 3), k=count)).astype(dtype.numpy).reshape(dims)


def values(random, array):
    """The same shape and dtype, with a few elements changed, or all."""
    flat = array.flatten()
    if not flat.size:
        return array
    for _ in rounds(random):
        at = random.randrange(flat.size)
        where = slice(None) if random.random() < 0.15 else slice(at, at + 1)
        if flat.dtype == object:
            flat[where] = tensors.string_array([string(random, flat[at])])
        elif flat.dtype.kind in "iub":
            number = integer(random, int(flat[at])) % 2**64
            flat[where] = np.array(number, np.uint64).astype(flat.dtype)
        else:
            flat[where] = np.array(real(random)).astype(flat.dtype)
    return flat.reshape(array.shape)


def reshaped(random, array):
    """The same dtype in another shape."""
    dims = list(array.shape)
    if dims and random.random() < 0.5:
        at = random.randrange(len(dims))
        dims[at] = random.choice((0, 0, 1, dims[at] + 1, max(dims[at] - 1, 0)))
    else:
        dims = random.choice((resized(random, dims, random.randrange(3)), shape(random), []))
    if math.prod(dims) > 4 * array.size + 256 or len(dims) > 32:
        dims = [array.size]
    if not array.size:
        array = np.array([b""] if array.dtype == object else [0], array.dtype)
    return np.resize(array, dims)
