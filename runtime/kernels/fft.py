"""Discrete Fourier transforms."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tfir.dialects.proto.dtypes import DType
from tfir.dialects.proto.tensors import Array
from tfir.runtime.kernels.arguments import normalize_axes, require, vector
from tfir.runtime.kernels.registry import Kernel, kernel

_RANKS = {"": 1, "2D": 2, "3D": 3}


def _ops(*names: str) -> list[str]:
    return [name + suffix for name in names for suffix in _RANKS]


def _inner_axes(op: str, x: Array) -> list[int]:
    rank = _RANKS[op.partition("FFT")[2]]
    require(x.ndim >= rank, f"the input needs rank {rank} or more, got shape {list(x.shape)}")
    return list(range(x.ndim - rank, x.ndim))


def _lengths(fft_length: Array, rank: int) -> list[int]:
    lengths = vector(fft_length, "fft_length")
    require(len(lengths) == rank, f"fft_length must have {rank} elements, got {len(lengths)}")
    require(min(lengths, default=0) >= 0, f"fft_length must not be negative, got {lengths}")
    return lengths


def _unscaled(
    transform: Callable[..., Array], x: Array, lengths: Sequence[int], axes: Sequence[int]
) -> Array:
    """NumPy stays in single precision, which is four times faster, only if it has to scale."""
    if x.real.itemsize == 8:
        return transform(x, lengths, axes)
    spectrum = transform(x, lengths, axes, "forward")
    spectrum *= math.prod(lengths)
    return spectrum


@kernel(*_ops("FFT", "IFFT", "BatchFFT", "BatchIFFT"))
def complex_fft(*, op: str) -> Kernel:
    def run(x: Array) -> Array:
        axes = _inner_axes(op, x)
        if not x.size:
            return x
        if "IFFT" in op:
            return np.fft.ifftn(x, axes=axes)
        return _unscaled(np.fft.fftn, x, x.shape[axes[0] :], axes)

    return run


@kernel(*_ops("RFFT", "IRFFT"))
def real_fft(*, op: str, Treal: DType, Tcomplex: DType) -> Kernel:
    """The input is cropped to `fft_length`. Padding it is left to the graph."""
    forward = op.startswith("RFFT")
    dtype = (Tcomplex if forward else Treal).numpy
    require(2 * Treal.numpy.itemsize == Tcomplex.numpy.itemsize, f"{Treal} is not half {Tcomplex}")

    def run(x: Array, fft_length: Array) -> Any:
        axes = _inner_axes(op, x)
        signal = _lengths(fft_length, len(axes))
        spectrum = [*signal[:-1], signal[-1] // 2 + 1]
        needed, produced = (signal, spectrum) if forward else (spectrum, signal)
        inner = x.shape[axes[0] :]
        require(
            all(size == 0 or size >= least for size, least in zip(inner, needed, strict=True)),
            f"the inner dimensions must be at least {needed}, got {list(inner)}",
        )
        if not x.size or 0 in signal:
            sizes = [size if length else 0 for size, length in zip(produced, signal, strict=True)]
            return np.zeros([*x.shape[: axes[0]], *sizes], dtype)
        if forward:
            return _unscaled(np.fft.rfftn, x, signal, axes)
        return np.fft.irfftn(x, signal, axes)

    return run


@kernel("FFTND", "IFFTND", "RFFTND", "IRFFTND")
def fft_along_axes(*, op: str) -> Kernel:
    def run(x: Array, fft_length: Array, axes: Array) -> Any:
        along = normalize_axes(vector(axes, "axes"), x.ndim)
        transform = getattr(np.fft, op.lower().removesuffix("d"))
        return transform(x, _lengths(fft_length, len(along)), along)

    return run
