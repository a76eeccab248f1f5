"""Batches of feature maps: their layouts, windows over them, and arithmetic along channels."""

import math
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from tfir.dialects.proto.tensors import Array
from tfir.runtime.kernels.numeric import BLOCK
from tfir.runtime.kernels.windows import Window, channels_first, taps

ALL = slice(None)

_ROW_LENGTH = 8192
"""How many elements a NumPy inner loop needs for its set-up not to count."""


def to_channels_last(x: Array, data_format: str) -> Array:
    return x.transpose(0, *range(2, x.ndim), 1) if channels_first(data_format) else x


def from_channels_last(x: Array, data_format: str) -> Array:
    return x.transpose(0, x.ndim - 1, *range(1, x.ndim - 1)) if channels_first(data_format) else x


def _padded(x: Array, window: Window) -> Array:
    """`x`, which has its channels last, with the window's padding around it."""
    if not any(window.before) and not any(window.after):
        return x
    edges = list(zip(window.before, x.shape[1:-1], window.after, strict=True))
    padded = np.empty((len(x), *map(sum, edges), x.shape[-1]), x.dtype)
    for axis, (before, size, _) in enumerate(edges, 1):
        padded[(ALL,) * axis + (slice(before),)] = 0
        padded[(ALL,) * axis + (slice(before + size, None),)] = 0
    padded[(ALL, *(slice(before, before + size) for before, size, _ in edges))] = x
    return padded


def patches(x: Array, window: Window) -> Array:
    """Every window of `x`, as a view of shape [batch, *output, *kernel, channels]."""
    shape, sizes = (len(x), *window.output, *window.kernel, x.shape[-1]), x.shape[1:-1]
    if 0 in shape:
        return np.empty(shape, x.dtype)
    if any(map(operator.gt, window.before + window.after, sizes * 2)):
        # The padding would dwarf the input, so the windows are copied out instead.
        copied = np.zeros(shape, x.dtype)
        for tap in taps(window, sizes):
            place: tuple[Any, ...] = (ALL, *tap.outputs, *tap.offset)
            copied[place] = x[ALL, *tap.inputs]
        return copied
    x = np.ascontiguousarray(_padded(x, window))
    batch, *steps, _ = x.strides
    moves = zip(steps * 2, window.strides + window.dilations, shape[1:-1], strict=True)
    strides = (batch, *(step * by if count > 1 else 0 for step, by, count in moves), x.itemsize)
    return np.ndarray(shape, x.dtype, x, 0, strides)


def per_channel(x: Array, axis: int, steps: Sequence[tuple[np.ufunc, Array]]) -> Array:
    """Apply each ufunc in turn, with its vector broadcast along `axis`, into one new array."""
    shape, channels = x.shape, x.shape[axis]
    repeats = 1
    if axis % x.ndim < x.ndim - 1:
        vector_shape: tuple[int, ...] = (channels,) + (1,) * (x.ndim - 1 - axis % x.ndim)
    else:
        if x.size > 4 * _ROW_LENGTH and x.flags.c_contiguous:
            repeats = _largest_divisor(math.prod(shape[:-1]), _ROW_LENGTH // channels)
            x = x.reshape(-1, repeats * channels)
        vector_shape = (repeats * channels,)
    out = None
    for function, vector in steps:
        row = vector if repeats == 1 else vector[None].repeat(repeats, 0)
        x = out = function(x, row.reshape(vector_shape), out=out)
    return x.reshape(shape)


def row_blocks(x: Array) -> list[slice]:
    """Cuts of the first axis that are small enough for their temporaries to stay in the cache."""
    step = max(BLOCK * len(x) // max(x.size, 1), 1)
    return [slice(start, start + step) for start in range(0, len(x) if x.size else 0, step)]


def _largest_divisor(number: int, limit: int) -> int:
    return next((n for n in range(limit, 1, -1) if number % n == 0), 1)
