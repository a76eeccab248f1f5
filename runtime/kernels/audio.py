"""WAV files, spectrograms and mel-frequency cepstral coefficients."""

import io
import struct
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from tfir.dialects.proto.errors import ResourceExhaustedError
from tfir.dialects.proto.tensors import Array
from tfir.runtime.kernels.arguments import require, require_rank, scalar
from tfir.runtime.kernels.numeric import round_half_away
from tfir.runtime.kernels.registry import Kernel, kernel, plain_kernel

_FULL_SCALE = 1 << 15
_FILTERBANK_FLOOR = 1e-12
_MAX_CHANNELS = 4096


def _read_wav(contents: bytes) -> tuple[Array, int]:
    """The 16-bit samples, a column for each channel, and their rate.

    The `wave` module trusts the size in the RIFF header, which streaming recorders leave wrong.
    """
    require(contents[:4] == b"RIFF" and contents[8:12] == b"WAVE", "the data is not a WAV file")
    chunks: dict[bytes, memoryview] = {}
    start = 12
    while start + 8 <= len(contents) and not chunks.keys() >= {b"fmt ", b"data"}:
        name, size = struct.unpack_from("<4sI", contents, start)
        chunks[name] = memoryview(contents)[start + 8 : start + 8 + size]
        require(len(chunks[name]) == size, "the WAV file is shorter than its header says")
        start += 8 + size + size % 2
    require(len(chunks.get(b"fmt ", b"")) >= 16, "the WAV file has no format chunk")
    require(b"data" in chunks, "the WAV file has no data chunk")
    encoding, channels, rate, *_, bits = struct.unpack_from("<HHiIHH", chunks[b"fmt "])
    require((encoding, bits) == (1, 16), "the WAV file must hold 16-bit PCM samples")
    require(channels, "the WAV file has no channels")
    length = len(chunks[b"data"]) // (2 * channels)
    return np.frombuffer(chunks[b"data"], "<i2", length * channels).reshape(length, channels), rate


@kernel("DecodeWav")
def decode_wav(*, desired_channels: int, desired_samples: int) -> Kernel:
    """Missing samples are silence, and missing channels repeat the last one."""
    require(min(desired_channels, desired_samples) >= -1, "a desired size must be -1 or more")

    def run(contents: Array) -> tuple[Array, np.int32]:
        samples, rate = _read_wav(scalar(contents, "contents"))
        length = len(samples) if desired_samples == -1 else desired_samples
        channels = samples.shape[1] if desired_channels == -1 else desired_channels
        audio = np.zeros((length, channels), np.float32)
        kept = samples[:length].take(np.arange(channels), 1, mode="clip")
        audio[: len(kept)] = kept / np.float32(_FULL_SCALE)
        return audio, np.int32(rate)

    return run


@plain_kernel("EncodeWav")
def encode_wav(audio: Array, sample_rate: Array) -> bytes:
    import wave

    require_rank(audio, 2, "audio")
    rate, channels = scalar(sample_rate, "sample_rate"), audio.shape[1]
    require(0 < channels < 1 << 15, f"a WAV file cannot have {channels} channels")
    require(0 < 2 * channels * rate < 1 << 32, f"a WAV file cannot have a sample rate of {rate}")
    require(audio.size < (1 << 31) - 22, "the audio is too long for a WAV file")
    samples = round_half_away(audio * _FULL_SCALE).clip(-_FULL_SCALE, _FULL_SCALE - 1)
    file = io.BytesIO()
    with wave.open(file, "wb") as writer:
        writer.setparams((channels, 2, rate, len(audio), "NONE", ""))
        writer.writeframes(samples.astype(np.int16).tobytes())
    return file.getvalue()


@kernel("AudioSpectrogram")
def audio_spectrogram(*, window_size: int, stride: int, magnitude_squared: bool) -> Kernel:
    require(window_size > 1, f"window_size must be at least 2, got {window_size}")
    require(stride > 0, f"stride must be positive, got {stride}")
    fft_length = 1 << (window_size - 1).bit_length()

    def run(audio: Array) -> Any:
        require_rank(audio, 2, "input")
        count = max((len(audio) - window_size) // stride + 1, 0)
        if not count or not audio.size:
            return np.zeros((audio.shape[1], count, fft_length // 2 + 1), np.float32)
        hann = 0.5 - 0.5 * np.cos(np.arange(window_size) * (2 * np.pi / window_size))
        frames = sliding_window_view(audio.T, window_size, axis=1)[:, ::stride]
        spectrum = np.fft.rfft(frames * hann, fft_length)
        power = (spectrum.real**2 + spectrum.imag**2).astype(np.float32)
        return power if magnitude_squared else np.sqrt(power)

    return run


def _mel(hertz: Any) -> Any:
    return 1127 * np.log1p(hertz / 700)


@lru_cache(maxsize=8)
def _mel_filterbank(bins: int, rate: int, channels: int, lower: float, upper: float) -> Array:
    """A matrix from frequency bins to triangular filters that are evenly spaced in mels."""
    hertz_per_bin = 0.5 * rate / (bins - 1)
    first, last = int(1.5 + lower / hertz_per_bin), int(upper / hertz_per_bin)
    spacing = (_mel(upper) - _mel(lower)) / (channels + 1)
    positions = (_mel(np.arange(first, last + 1) * hertz_per_bin) - _mel(lower)) / spacing
    distances = np.abs(positions[:, None] - np.arange(1, channels + 1))
    weights = np.zeros((bins, channels))
    weights[first : last + 1] = np.maximum(1 - distances, 0)
    return weights


@kernel("Mfcc")
def mfcc(
    *,
    lower_frequency_limit: float,
    upper_frequency_limit: float,
    filterbank_channel_count: int,
    dct_coefficient_count: int,
) -> Kernel:
    channels, limits = filterbank_channel_count, (lower_frequency_limit, upper_frequency_limit)
    require(0 <= limits[0] < limits[1], f"the frequency limits must rise from 0, got {limits}")
    require(
        0 < dct_coefficient_count <= channels,
        f"dct_coefficient_count must be in [1, {channels}], got {dct_coefficient_count}",
    )
    if channels > _MAX_CHANNELS:
        raise ResourceExhaustedError(f"a filterbank may have at most {_MAX_CHANNELS} channels")
    angles = np.outer(np.arange(channels) + 0.5, np.arange(dct_coefficient_count))
    dct = np.sqrt(2 / channels) * np.cos(angles * (np.pi / channels))

    def run(spectrogram: Array, sample_rate: Array) -> Any:
        require_rank(spectrogram, 3, "spectrogram")
        rate, bins = scalar(sample_rate, "sample_rate"), spectrogram.shape[2]
        require(rate > 0, f"sample_rate must be positive, got {rate}")
        require(bins > 1, f"the spectrogram needs at least 2 bins, got {bins}")
        past_last_bin = limits[1] / (0.5 * rate / (bins - 1)) >= bins
        if past_last_bin or not spectrogram.size:
            return np.zeros((*spectrogram.shape[:2], dct_coefficient_count), np.float32)
        filterbank = _mel_filterbank(bins, rate, channels, *limits)
        energies = np.sqrt(spectrogram, dtype=np.float64) @ filterbank
        return (np.log(np.maximum(energies, _FILTERBANK_FLOOR)) @ dct).astype(np.float32)

    return run
