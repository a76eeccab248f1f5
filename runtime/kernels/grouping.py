"""Whole-array tools for finding equal values and for rows of uneven length."""

import math

import numpy as np

from tfir.dialects.proto.tensors import Array
from tfir.runtime.kernels.arguments import widen


def run_heads(values: Array) -> Array:
    """Which elements of a vector differ from the one before."""
    heads = np.empty(len(values), bool)
    heads[:1] = True
    np.not_equal(values[1:], values[:-1], out=heads[1:])
    return heads


def ranks(values: Array) -> Array:
    """For each element of a vector, how many distinct values are below it. No NaNs are equal."""
    if values.dtype.kind == "O":
        strings = values.tolist()
        rank_of = {string: rank for rank, string in enumerate(sorted(set(strings)))}
        return np.fromiter(map(rank_of.__getitem__, strings), np.int64, len(strings))
    values = widen(values)
    order = values.argsort()
    result = np.empty(len(values), np.int64)
    result[order] = run_heads(values[order]).cumsum() - 1
    return result


def row_keys(rows: Array) -> Array:
    """An int64 for each row of an integer matrix. They compare as the rows do, left to right."""
    keys = np.zeros(len(rows), np.int64)
    if not rows.size:
        return keys
    spans = [int(column.max()) + 1 for column in rows.T]
    if rows.min() >= 0 and not math.prod(spans) >> 63:
        for column, span in zip(rows.T, spans, strict=True):
            keys *= span
            keys += column
    else:
        for column in rows.T:
            keys = ranks(keys * len(rows) + ranks(column))
    return keys


def splits_of(lengths: Array) -> Array:
    """Where each of some consecutive rows starts, and then where the last one ends."""
    splits = np.zeros(len(lengths) + 1, np.int64)
    lengths.cumsum(out=splits[1:])
    return splits


def row_ids(lengths: Array) -> Array:
    """The row of each element: [2, 0, 1] gives [0, 0, 2]."""
    return np.arange(len(lengths)).repeat(lengths)


def ranges(starts: Array | int, lengths: Array) -> Array:
    """`range(start, start + length)` for each row, joined."""
    splits = splits_of(lengths)
    result: Array = np.arange(splits[-1]) + (starts - splits[:-1]).repeat(lengths)
    return result


def run_positions(values: Array) -> Array:
    """How far each element is into its run of equal ones: [7, 7, 9] gives [0, 1, 0]."""
    positions = np.arange(len(values))
    result: Array = positions - np.maximum.accumulate(positions * run_heads(values))
    return result
