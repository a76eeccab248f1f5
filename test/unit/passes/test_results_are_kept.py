"""On random graphs, each pass keeps the results and the order of effects."""

import numpy as np
import pytest
from hypothesis import given, settings

import random_graphs
import tfir
from tfir.dialects import tfg
from tfir.dialects.proto import shapes
from tfir.dialects.proto.op_types import V1_CONTROL_FLOW
from tfir.dialects.tf_type import shape_of

EXACT = (
    "prune",
    "inline-functions",
    "functionalize-control-flow",
    "fold-branches",
    "fold-constants",
    "merge-duplicates",
    "remove-identities",
    "remove-control-edges",
    "simplify",
    "strip-default-attrs",
    "optimize{fold_scales=false}",
)
quick = settings(max_examples=12, derandomize=True, deadline=None, database=None)


def reloaded(graph):
    return tfir.Graph.from_bytes(graph.to_bytes())


@quick
@given(random_graphs.modules)
def test_exact_passes_keep_every_bit(module):
    graph = tfir.Graph.from_module(module)
    expected = random_graphs.results(graph)
    for pipeline in EXACT:
        found = random_graphs.results(reloaded(graph.transform(pipeline)))
        assert found.tobytes() == expected.tobytes(), pipeline


@pytest.mark.parametrize("pipeline", ["fold-scales", "optimize"])
@quick
@given(random_graphs.modules)
def test_folding_scales_changes_only_rounding(pipeline, module):
    graph = tfir.Graph.from_module(module)
    found = random_graphs.results(reloaded(graph.transform(pipeline)))
    np.testing.assert_allclose(found, random_graphs.results(graph), rtol=1e-3, atol=1e-4)


@quick
@given(random_graphs.modules)
def test_optimize_leaves_no_call_and_no_v1_control_flow(module):
    optimized = tfir.Graph.from_module(module).transform("optimize").to_module()
    assert not tfg.nodes(optimized, "StatefulPartitionedCall", *V1_CONTROL_FLOW)


@quick
@given(random_graphs.modules)
def test_inferred_shapes_are_true(module):
    graph = tfir.Graph.from_module(module).transform("functionalize-control-flow,infer-shapes")
    inferred = [shape_of(value.type) for value in graph.find("out").outputs]
    assert all(shapes.compatible(shape, (4, 4)) for shape in inferred)
    assert inferred[2] == (4, 4)
