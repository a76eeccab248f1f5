import numpy as np
import pytest

import tfir
from ops import run_op
from tfir.dialects.proto import messages
from tfir.errors import InvalidArgumentError


def values_of(summary):
    return messages.Summary.FromString(summary).value


def test_scalars_merge_in_order():
    parts = run_op("ScalarSummary", "a", 1), run_op("ScalarSummary", ["b", "c"], [0.5, 2.0])
    merged = values_of(run_op("MergeSummary", *parts))
    assert [(each.tag, each.simple_value) for each in merged] == [("a", 1), ("b", 0.5), ("c", 2)]
    with pytest.raises(InvalidArgumentError, match="same tag"):
        run_op("MergeSummary", parts[0], parts[0])
    with pytest.raises(InvalidArgumentError, match="not a serialized"):
        run_op("MergeSummary", b"\xff")


def test_a_summary_is_a_scalar_string():
    graph = tfir.Graph()
    merged = graph.op("MergeSummary", [graph.op("ScalarSummary", "a", 1.0)])
    assert tfir.Session(graph).run(merged) == b"\n\x08\n\x01a\x15\x00\x00\x80?"


def test_a_histogram_joins_its_empty_buckets():
    histogram = values_of(run_op("HistogramSummary", "h", [0.0, 2.0, 2.0]))[0].histo
    assert (histogram.min, histogram.max, histogram.sum, histogram.sum_squares) == (0, 2, 4, 8)
    assert histogram.bucket == [0, 1, 0, 2, 0]
    assert histogram.bucket_limit[:2] == [0, 1e-12]
    assert histogram.bucket_limit[2] <= 2 < histogram.bucket_limit[3]
    with pytest.raises(InvalidArgumentError, match="NaN"):
        run_op("HistogramSummary", "h", [np.nan])
