"""The summaries that TF1 training graphs fetch: serialized `Summary` messages, for TensorBoard."""

import sys
from collections.abc import Iterable
from functools import cache

import numpy as np
from google.protobuf.message import DecodeError

from tfir.dialects.proto import messages
from tfir.dialects.proto.errors import InvalidArgumentError
from tfir.dialects.proto.messages import Message
from tfir.dialects.proto.tensors import Array
from tfir.runtime.kernels.arguments import require, scalar
from tfir.runtime.kernels.registry import plain_kernel


def _summary(values: Iterable[Message]) -> bytes:
    return bytes(messages.Summary(value=values).SerializeToString())


@plain_kernel("ScalarSummary")
def scalar_summary(tags: Array, values: Array) -> bytes:
    require(tags.shape == values.shape, "tags and values must have one shape")
    pairs = zip(tags.flat, values.astype(np.float32).flat, strict=True)
    return _summary({"tag": tag, "simple_value": value} for tag, value in pairs)


@cache
def _bucket_limits() -> Array:
    """Each is a tenth larger than the last, from 1e-12 to 1e20, on both sides of zero."""
    rising = np.cumprod([1e-12, *[1.1] * 1000])
    limits = np.append(rising[rising < 1e20], sys.float_info.max)
    return np.concatenate([-limits[::-1], [0], limits])


@plain_kernel("HistogramSummary")
def histogram_summary(tag: Array, values: Array) -> bytes:
    x, limits = values.astype(np.float64).ravel(), _bucket_limits()
    require(np.isfinite(x).all(), "a histogram cannot count NaN or infinity")
    counts = np.bincount(limits[:-1].searchsorted(x, "right"), minlength=len(limits))
    # A run of empty buckets is written as its last.
    written = (counts > 0) | np.append(counts[1:] > 0, True)
    histogram = {
        "min": x.min(initial=limits[-1]),
        "max": x.max(initial=limits[0]),
        "num": len(x),
        "sum": np.append(0, x).cumsum()[-1],  # in order, so that it rounds as TensorFlow's
        "sum_squares": np.append(0, x * x).cumsum()[-1],
        "bucket_limit": limits[written],
        "bucket": counts[written],
    }
    return _summary([{"tag": scalar(tag, "tag"), "histo": histogram}])


@plain_kernel("MergeSummary")
def merge_summary(*inputs: Array) -> bytes:
    try:
        summaries = [messages.Summary.FromString(data) for x in inputs for data in x.flat]
    except DecodeError:
        raise InvalidArgumentError("an input is not a serialized Summary") from None
    values = [value for summary in summaries for value in summary.value]
    tags = [value.tag for value in values if value.tag]
    require(len(set(tags)) == len(tags), "two of the summaries have the same tag")
    return _summary(values)
