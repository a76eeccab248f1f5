"""Fourier transforms and audio."""

import numpy as np
import pytest

from ops import assert_tensor, run_op
from tfir.dialects.proto.errors import InvalidArgumentError

AUDIO = [[0.5, -1.0], [0.25, 0.0]]


def test_complex_transforms_are_inverses():
    x = np.complex64([[1, 2j, 3], [4, 5, 6j]])
    spectrum = run_op("FFT2D", x)
    assert_tensor(spectrum, np.fft.fft2(x), atol=1e-5)
    assert_tensor(run_op("IFFT2D", spectrum), x, atol=1e-5)


def test_real_transforms_crop_but_do_not_pad():
    spectrum = run_op("RFFT", [1.0, 2.0, 3.0, 4.0, 9.0], [4])
    assert_tensor(spectrum, [10, -2 + 2j, -2])
    assert_tensor(run_op("IRFFT", spectrum, [4]), [1.0, 2.0, 3.0, 4.0])
    with pytest.raises(InvalidArgumentError, match="at least"):
        run_op("RFFT", [1.0, 2.0], [4])


def test_decoding_pads_samples_and_repeats_channels():
    wav = run_op("EncodeWav", AUDIO, 8000)
    audio, rate = run_op("DecodeWav", wav, desired_channels=3, desired_samples=3)
    assert_tensor(audio, [[0.5, -1.0, -1.0], [0.25, 0.0, 0.0], [0.0, 0.0, 0.0]])
    assert_tensor(rate, 8000)


def test_decoding_skips_other_chunks_and_ignores_the_riff_size():
    wav = run_op("EncodeWav", AUDIO, 8000)
    streamed = b"RIFF\0\0\0\0" + wav[8:36] + b"LIST\2\0\0\0ab" + wav[36:]
    assert_tensor(run_op("DecodeWav", streamed)[0], AUDIO)


@pytest.mark.parametrize("length", [0, 20, 36, 47])
def test_a_truncated_wav_is_refused(length):
    with pytest.raises(InvalidArgumentError):
        run_op("DecodeWav", run_op("EncodeWav", AUDIO, 8000)[:length])


def test_spectrogram():
    audio = np.sin(np.arange(8, dtype=np.float32))[:, None]
    assert_tensor(
        run_op("AudioSpectrogram", audio, window_size=3, stride=4),
        [[[1.313076, 0.9291817, 0.05086979], [0.9287548, 0.7491028, 0.5096316]]],
    )


def test_mfcc():
    spectrogram = np.arange(9, dtype=np.float32).reshape(1, 1, 9)
    assert_tensor(
        run_op("Mfcc", spectrogram, 8000, filterbank_channel_count=4, dct_coefficient_count=3),
        [[[1.942188, -1.631223, -0.1024]]],
    )
