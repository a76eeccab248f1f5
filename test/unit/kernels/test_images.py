"""Image kernels. The results and error classes are TensorFlow's."""

import base64
import zlib

import numpy as np
import pytest

from op_cases import case, cases, check, ramp, shaped
from ops import assert_tensor, run_op
from tfir import errors

BOXES = np.float32([[0, 0, 1, 1], [0, 0.1, 1, 1.1], [3, 3, 2, 2]])


@cases(
    case(
        "ResizeBilinear",
        [ramp(1, 2, 3, 1), [3, 2]],
        shaped([-4.0, -1.0, 1.0, -1.5, 6.0, -2.0], (1, 3, 2, 1)),
        align_corners=True,
    ),
    case(
        "ResizeBilinear",
        [ramp(1, 2, 3, 1), [3, 2]],
        shaped([-2.25, 0.0, 1.375, -0.5, 5.0, -1.0], (1, 3, 2, 1)),
        half_pixel_centers=True,
    ),
    case(
        "ResizeBicubic",
        [ramp(1, 2, 3, 1), [3, 2]],
        shaped([-4.0, -1.0, 1.0, -1.5, 6.0, -2.0], (1, 3, 2, 1)),
        align_corners=True,
    ),
    case(
        "ResizeBicubic",
        [ramp(1, 2, 3, 1), [3, 2]],
        shaped([-3.105281, -0.00583148, 1.372263, -0.7080292, 5.849806, -1.410227], (1, 3, 2, 1)),
        half_pixel_centers=True,
    ),
    case(
        "ResizeNearestNeighbor",
        [ramp(1, 2, 3, 1), [3, 2]],
        shaped([-4.0, -1.0, 6.0, -2.0, 6.0, -2.0], (1, 3, 2, 1)),
        align_corners=True,
    ),
    case(
        "ResizeNearestNeighbor",
        [ramp(1, 2, 3, 1), [3, 2]],
        shaped([-4.0, -1.0, 6.0, -2.0, 6.0, -2.0], (1, 3, 2, 1)),
        half_pixel_centers=True,
    ),
    case(
        "ResizeBilinear",
        [ramp(1, 7, 2, 1), [2, 3]],
        shaped([-4.0, 0.666667, 3.0, 1.0, 2.0, 2.5], (1, 2, 3, 1)),
    ),
    case(
        "ResizeArea",
        [ramp(1, 3, 1, 1), [2, 2]],
        shaped([-0.5, -0.5, -1.0, -1.0], (1, 2, 2, 1)),
        align_corners=True,
    ),
    case(
        "ResizeBilinearGrad",
        [ramp(1, 3, 3, 1), ramp(1, 2, 2, 1)],
        shaped([-0.7777779, 0.7777778, 9.777778, -2.777778], (1, 2, 2, 1)),
    ),
    case(
        "ScaleAndTranslate",
        [ramp(1, 4, 4, 1), [2, 3], [0.5, 0.5], [0.0, 0.25]],
        shaped([-0.8392876, 1.650122, 0.0, 0.8625795, 1.523744, 0.0], (1, 2, 3, 1)),
    ),
    case(
        "CropAndResize",
        [ramp(1, 3, 3, 1), [[0.1, 0.2, 0.9, 1.5]], [0], [2, 3]],
        shaped([-0.07999992, 2.831221e-07, 9.0, 3.6, -1.6, 9.0], (1, 2, 3, 1)),
        extrapolation_value=9.0,
    ),
    case(
        "ExtractGlimpseV2",
        [ramp(1, 3, 3, 1), [2, 2], [[1.0, 0.0]]],
        shaped([5.0, 1.0, 0.0, 0.0], (1, 2, 2, 1)),
        uniform_noise=False,
        noise="zero",
    ),
    case(
        "ImageProjectiveTransformV3",
        [ramp(1, 3, 3, 1), [[1.0, 0.5, -2, 0, 1, 1.5, 0, 0.1]], [2, 3], 0.0],
        shaped([1.5, 5.5, 5.5, 3.545455, 5.0, 3.181818], (1, 2, 3, 1)),
        interpolation="BILINEAR",
        fill_mode="REFLECT",
    ),
    case(
        "RGBToHSV",
        [[[0.2, 0.9, 0.4], [0.5, 0.5, 0.5]]],
        [[0.3809524, 0.7777778, 0.9], [0.0, 0.0, 0.5]],
    ),
    case("HSVToRGB", [[[0.7, 0.5, 0.8]]], [[0.4799999, 0.4, 0.8]]),
    case(
        "AdjustHue",
        [ramp(1, 2, 3) + 4, -0.3],
        shaped([7.0, 4.4, 0.0, 7.599998, 2.0, 10.0], (1, 2, 3)),
    ),
    case(
        "AdjustSaturation",
        [ramp(1, 2, 3) + 4, 0.5],
        shaped([3.5, 7.0, 5.0, 10.0, 8.0, 6.0], (1, 2, 3)),
    ),
    case(
        "AdjustContrastv2",
        [ramp(1, 3, 2), 2.0],
        shaped([-7.0, 3.666667, -1.0, 9.666666, 5.0, -6.333333], (1, 3, 2)),
    ),
    case(
        "NonMaxSuppressionV4",
        [BOXES, [0.5, 0.9, 0.5], 3, 0.5, 0.0],
        ([1, 2, 0], 2),
        pad_to_max_output_size=True,
    ),
    case(
        "NonMaxSuppressionV5",
        [BOXES, [0.5, 0.9, 0.5], 3, 0.5, 0.0, 0.5],
        ([1, 2, 0], [0.9, 0.5, 0.2560024], 3),
    ),
    case(
        "CombinedNonMaxSuppression",
        [BOXES[None, :, None], ramp(1, 3, 2), 2, 3, 0.5, -3.0],
        (
            shaped([0.0, 0.1, 1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 0.0, 0.1, 1.0, 1.0], (1, 3, 4)),
            [[6.0, 2.0, -1.0]],
            [[1.0, 0.0, 0.0]],
            [3],
        ),
    ),
    case("ResizeBilinear", [ramp(1, 2, 2, 1), [0, 2]], errors.InvalidArgumentError),
    case("ResizeBilinear", [ramp(1, 2, 2, 1), [2**31 - 1] * 2], errors.ResourceExhaustedError),
    case("CropAndResize", [ramp(1, 2, 2, 1), BOXES, [0, 0, 1], [2, 2]], errors.OutOfRangeError),
    case("NonMaxSuppressionV2", [BOXES, ramp(3), 3, 1.5], errors.InvalidArgumentError),
    case("DecodeImage", [b"II*, the start of a TIFF file"], errors.InvalidArgumentError),
)
def test_images(op_type, inputs, expected, attrs):
    check(op_type, inputs, expected, attrs)


def test_suppression_reaches_across_blocks_of_candidates():
    corners = np.arange(600, dtype=np.float32)[:, None] % 200
    chosen = run_op(
        "NonMaxSuppressionV2", corners + np.float32([0, 0, 1, 1]), np.ones(600, "f"), 600, 0.5
    )
    assert_tensor(chosen, np.arange(200, dtype=np.int32))


JPEG = base64.b64decode(
    "/9j/4AAQSkZJRgABAQAAAQABAAD/2wBDABQODxIPDRQSEBIXFRQYHjIhHhwcHj0sLiQySUBMS0dARkVQWnNiUFVtVkVG"
    "ZIhlbXd7gYKBTmCNl4x9lnN+gXz/2wBDARUXFx4aHjshITt8U0ZTfHx8fHx8fHx8fHx8fHx8fHx8fHx8fHx8fHx8fHx8"
    "fHx8fHx8fHx8fHx8fHx8fHx8fHz/wAARCAAKABUDASIAAhEBAxEB/8QAFwABAQEBAAAAAAAAAAAAAAAAAAMEBf/EACEQ"
    "AAEEAQMFAAAAAAAAAAAAAAABAgMEEgURcRMxMjM0/8QAFgEBAQEAAAAAAAAAAAAAAAAAAwAB/8QAIREAAQMBCQAAAAAA"
    "AAAAAAAAAQADERMCBAUUITEzQVH/2gAMAwEAAhEDEQA/AIaTVbWlylXZC9+uj5utGuSILngVg+J3ApBLm+niqIy9buVl"
    "brbokw27A40/tdyADh7JMwtF6sRxhf/Z"
)
PNG = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAABUAAAAKAgMAAAAm+f1LAAAADFBMVEWOwHlxi5yqQmMbR3cEBkuYAAAAAnRSTlP/AOW3"
    "MEoAAABCSURBVHicJcgxDYAwEADA64cJFYzIwAShYhjQgwhcFB0V0FCGTpecXo5GIBH6g8lZ0/2G2jLxgcjz1QnLat/C"
    "yMEPcIIN55MYkKsAAAAASUVORK5CYII="
)
BMP = base64.b64decode(
    "Qk1OAAAAAAAAADYAAAAoAAAAAwAAAAIAAAABABgAAAAAABgAAADEDgAAxA4AAAAAAAAAAAAAi32EhYmsg0pbAAAAfm9A"
    "lpllNneRAAAA"
)
GIF = base64.b64decode(
    "R0lGODdhFQAKAIEAAI7AeXGLnKpCYxtHdywAAAAAFQAKAAAITAAHCBQYoKDBgQMAKFyIcIDBgwMDLFTYsKBCiA4nAkBo"
    "cWHBgQJCiuSoEcBDkSMJStR4EqWAhxJFXmwpEqbLlw8r0qyZk+POkDAbBgQAIfkEAQAABAAsAAAAABUACgCBjsB5cYuc"
    "qkJjG0d3CFQACQgcSFCAwYMBEiYkyJDAQYQKAzQksPChwYgBLFJUCADAQQAYLQqISKCjyYQDUookabJjgJQqLcJM2JIi"
    "zAEtQc6U2HFizpczJw7MCeCmRKEEAgIAOw=="
)


@pytest.mark.parametrize(
    ("op", "inputs", "attrs", "shape", "checksum"),
    [
        ("DecodeJpeg", [JPEG], {}, (10, 21, 3), 0xF2E5CC4E),
        ("DecodeJpeg", [JPEG], {"dct_method": "INTEGER_ACCURATE"}, (10, 21, 3), 0x787215F8),
        ("DecodeJpeg", [JPEG], {"fancy_upscaling": False}, (10, 21, 3), 0x4D848D51),
        ("DecodeJpeg", [JPEG], {"ratio": 2, "channels": 1}, (5, 11, 1), 0x11A79D32),
        ("DecodeAndCropJpeg", [JPEG, [1, 16, 5, 4]], {}, (5, 4, 3), 0x1DC11F0E),
        ("DecodePng", [PNG], {}, (10, 21, 4), 0xF0FFA2E0),
        ("DecodePng", [PNG], {"channels": 1}, (10, 21, 1), 0xE5390D96),
        ("DecodeBmp", [BMP], {"channels": 4}, (2, 3, 4), 0x994D6565),
        ("DecodeImage", [GIF], {}, (2, 10, 21, 3), 0xA77A95E2),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_files_decode_to_exact_pixels(op, inputs, attrs, shape, checksum):
    pixels = run_op(op, *inputs, **attrs)
    assert (pixels.shape, zlib.crc32(pixels.tobytes())) == (shape, checksum)


@pytest.mark.parametrize("file", [JPEG, PNG, BMP, GIF], ids=["jpeg", "png", "bmp", "gif"])
def test_a_file_cut_short_is_refused(file):
    with pytest.raises(errors.InvalidArgumentError):
        run_op("DecodeImage", file[:-20])


def test_a_png_decodes_to_what_was_encoded():
    pixels = run_op("DecodeJpeg", JPEG)
    assert_tensor(run_op("DecodePng", run_op("EncodePng", pixels)), pixels)


def test_a_jpeg_is_encoded_to_exact_bytes():
    file = run_op("EncodeJpeg", run_op("DecodeJpeg", JPEG), quality=80)
    assert zlib.crc32(file) == 0xBBF78367
