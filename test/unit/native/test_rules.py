"""Ops that the random graphs do not reach. Each must be native, and agree with its kernel."""

import numpy as np
import pytest

import tfir
from native import assert_like_numpy, check, compiled, function, graph_with, run_native
from tfir.dialects import attr_value
from tfir.runtime.kernels.tensor_list import TensorList

NUMBERS = np.random.default_rng(0)
IMAGE = NUMBERS.standard_normal((2, 6, 10, 8), np.float32)
VECTOR = NUMBERS.uniform(0.5, 2, 8).astype(np.float32)
INDICES = np.int32([[1, 5, 0], [0, 2, 2]])
F32, I32 = tfir.float32, tfir.int32


def weights(*shape):
    return NUMBERS.standard_normal(shape, np.float32)


CASES = {
    "einsum": lambda g, x, i: g.op("Einsum", [x, x], equation="bqhd,bkhd->bhqk"),
    "einsum of one": lambda g, x, i: g.op("Einsum", [x], equation="b...d->d..."),
    "grouped, dilated": lambda g, x, i: g.op(
        "Conv2D",
        x,
        weights(2, 3, 4, 6),
        strides=[1, 1, 2, 1],
        dilations=[1, 2, 1, 1],
        padding="SAME",
    ),
    "explicit padding": lambda g, x, i: g.op(
        "Conv2D",
        x,
        weights(3, 3, 8, 5),
        strides=[1] * 4,
        padding="EXPLICIT",
        explicit_paddings=[0, 0, 2, 0, 1, 3, 0, 0],
    ),
    "channels first": lambda g, x, i: g.op(
        "Conv2D", x, weights(3, 3, 6, 5), strides=[1] * 4, padding="VALID", data_format="NCHW"
    ),
    "three dimensions": lambda g, x, i: g.op(
        "Conv3D", x[None], weights(2, 2, 2, 8, 3), strides=[1] * 5, padding="SAME"
    ),
    "batch norm": lambda g, x, i: g.op("FusedBatchNormV3", x, *[VECTOR] * 4, is_training=False)[0],
    "batch statistics": lambda g, x, i: g.op("FusedBatchNormV3", x, *[VECTOR] * 4)[0],
    "range of a shape": lambda g, x, i: i + g.op("Range", 0, g.op("Shape", i)[1], 1),
    "last rows": lambda g, x, i: g.op("Softmax", g.op("Tanh", x) @ weights(8, 8))[:, -1, ::-4],
    "gradients": lambda g, x, i: [
        g.op(f"{name}Grad", 4 * x, 4 * x[::-1])
        for name in ("Relu", "Relu6", "Elu", "Tanh", "Sigmoid")
    ],
    "bias gradient": lambda g, x, i: [
        g.op("BiasAddGrad", x, data_format=f) for f in ("NHWC", "NCHW")
    ],
    "cross entropy": lambda g, x, i: [
        *g.op("SoftmaxCrossEntropyWithLogits", x[0, 0], x[1, 1]),
        *g.op("SparseSoftmaxCrossEntropyWithLogits", x[0, 0, :3], i[0]),
    ],
    "log softmax": lambda g, x, i: g.op("LogSoftmax", x),
    "arg max": lambda g, x, i: [g.op("ArgMax", x, 2), g.op("ArgMin", i, 1, output_type=I32)],
    "any and all": lambda g, x, i: [g.op("Any", x > 1, 3), g.op("All", x > -2, [0, 1])],
    "split": lambda g, x, i: [*g.op("Split", 3, x, num_split=2), *g.op("Unpack", x, num=2)],
    "reverse": lambda g, x, i: g.op("ReverseV2", x, [1, 3]),
    "depth to space": lambda g, x, i: g.op("DepthToSpace", x, block_size=2),
    "space to batch": lambda g, x, i: g.op("SpaceToBatchND", x, [2, 3], [[0, 0], [1, 1]]),
    "mirror": lambda g, x, i: g.op(
        "MirrorPad", x, [[0, 0], [2, 1], [0, 0], [1, 0]], mode="REFLECT"
    ),
    "nearest": lambda g, x, i: g.op("ResizeNearestNeighbor", x, [9, 4]),
    "bilinear": lambda g, x, i: g.op("ResizeBilinear", x, [9, 4], half_pixel_centers=True),
    "batched gather": lambda g, x, i: g.op("GatherV2", x, i, 2, batch_dims=1),
    "reverse sequence": lambda g, x, i: g.op("ReverseSequence", x, i[:, 1], seq_dim=2),
    "band": lambda g, x, i: g.op("MatrixBandPart", x, 1, 2),
    "local response": lambda g, x, i: g.op("LRN", x, depth_radius=2, alpha=0.3, beta=0.75),
    "segments": lambda g, x, i: [
        g.op(f"UnsortedSegment{name}", x[:, :3], i - 1, 6) for name in ("Sum", "Prod", "Max", "Min")
    ],
    "bags": lambda g, x, i: [
        g.op(f"SparseSegment{name}WithNumSegments", x[0], i[0], i[1], 4)
        for name in ("Sum", "Mean", "SqrtN")
    ],
    "scatters": lambda g, x, i: [
        g.op(f"TensorScatter{name}", x[0], i[1][:, None], x[1, :3])
        for name in ("Update", "Add", "Sub", "Max", "Min")
    ],
    "scatter of one": lambda g, x, i: g.op("TensorScatterSub", x, i[:1], x[0, 0, :1]),
    "scatter into zeros": lambda g, x, i: g.op("ScatterNd", i, x[0, 0, :2], [2, 6, 3, 8]),
    "running product": lambda g, x, i: g.op("Cumprod", x, 1, exclusive=True, reverse=True),
    "gather nd": lambda g, x, i: g.op("GatherNd", x, i),
    "one hot": lambda g, x, i: g.op("OneHot", i, 4, 1.0, -1.0, axis=1),
    "computed index": lambda g, x, i: g.op(
        "StridedSlice",
        x,
        g.op("Pack", [0, -i[0, 1]]),
        [0, 0],
        [1, 1],
        begin_mask=1,
        end_mask=1,
        shrink_axis_mask=2,
    ),
    "shape arithmetic": lambda g, x, i: g.op(
        "Reshape", x, g.op("Pack", [g.op("Shape", x)[1] * 2, -1])
    ),
    "fed shape": lambda g, x, i: g.op("Tile", x[0, 0, :2], i[0, :2]),
}


@pytest.mark.parametrize("name", CASES)
def test_op(name):
    check(CASES[name], IMAGE, INDICES)


@pytest.mark.parametrize(
    "shapes", [[(5, 3000), (3000, 7)], [(1, 1601), (1601, 10)]], ids=["in parts", "prime"]
)
def test_long_sums_for_few_results(shapes):
    a, b = (weights(*shape) for shape in shapes)
    check(lambda g, x, y: [x @ y, x @ b], a, b)


def test_an_index_that_wraps_around_is_still_checked():
    graph = tfir.Graph()
    x = graph.placeholder(F32)
    index = graph.op("Cast", x > 0, DstT=tfir.int8) * np.int8(100) + np.int8(100)
    picked = graph.op("GatherV2", weights(300), graph.op("Cast", index, DstT=I32), 0)
    call = compiled(graph, [picked], {x: -VECTOR})
    assert call(-VECTOR) is not None
    assert call(VECTOR) is None


def test_a_recurrent_loop_over_lists():
    into, across = weights(5, 7), weights(7, 7) / 3
    item = {"element_dtype": F32}

    def body(g, step, state, inputs, outputs):
        x = g.op("TensorListGetItem", inputs, step, [-1, 5], **item)
        state = g.op("Tanh", x @ into + state @ across)
        return [step + 1, state, inputs, g.op("TensorListSetItem", outputs, step, state)]

    types = I32, F32, tfir.variant, tfir.variant
    graph = graph_with(
        function("body", body, *types), function("cond", lambda g, n, *_: [n < 9], *types)
    )
    x = graph.placeholder(F32)
    lists = (
        graph.op("TensorListFromTensor", x, [-1, 5]),
        graph.op("TensorListReserve", [-1, 7], 9, **item),
    )
    callees = {name: attr_value.function(name) for name in ("cond", "body")}
    *_, outputs = graph.op(
        "While", [graph.constant(0), np.zeros((3, 7), np.float32), *lists], **callees
    )
    states, feeds = graph.op("TensorListStack", outputs, [-1, 7], **item), {x: weights(9, 3, 5)}
    expected, state = [], np.zeros((3, 7), np.float32)
    for row in feeds[x]:
        expected.append(state := np.tanh(row @ into + state @ across))
    np.testing.assert_allclose(run_native(graph, [states], feeds)[0], expected, 1e-4, 1e-5)


@pytest.mark.parametrize("reserved", [0, 1])
def test_a_list_that_grows(reserved, monkeypatch):
    def body(g, step, limit, x, items):
        items = g.op("TensorListSetItem", items, step * 2, x, resize_if_index_out_of_bounds=True)
        items = g.op("TensorListSetItem", items, step, x, resize_if_index_out_of_bounds=False)
        return [step + 1, limit, x + 1, items]

    def dense_body(g, step, limit, x, items):
        items = g.op("TensorListSetItem", items, step, x, resize_if_index_out_of_bounds=True)
        return [step + 1, limit, x + 1, items]

    types = I32, I32, F32, tfir.variant
    graph = graph_with(
        function("gaps", body, *types),
        function("dense", dense_body, *types),
        function("cond", lambda g, step, limit, *_: [step < limit], *types),
    )
    limit, x = graph.placeholder(I32, []), graph.placeholder(F32, [3])
    empty = graph.op("TensorListReserve", [3], reserved, element_dtype=F32)

    def stacked(name):
        callees = {"cond": attr_value.function("cond"), "body": attr_value.function(name)}
        *_, items = graph.op("While", [graph.constant(0), limit, x, empty], **callees)
        return graph.op("TensorListStack", items, [3], element_dtype=F32)

    dense, gaps = stacked("dense"), stacked("gaps")
    native, plain = (tfir.Session(graph, jit=mode) for mode in ("always", "never"))
    for steps in (5, 1, 0, 40, 1024, 1025, 3000, 2):
        feeds = {limit: steps, x: np.float32([1, 2, 3])}
        for fetch in (dense, gaps):
            np.testing.assert_equal(native.run(fetch, feeds), plain.run(fetch, feeds), strict=True)

    monkeypatch.setattr(TensorList, "holding", None)  # NumPy's lists must no longer be needed
    result = native.run(dense, {limit: 7, x: np.zeros(3, np.float32)})
    assert result.tolist() == [[n] * 3 for n in range(7)]


@pytest.mark.parametrize("steps", [0, 1, 2, 11])
def test_a_loop_that_swaps_its_values_and_branches(steps):
    branches = {
        "then_branch": attr_value.function("odd"),
        "else_branch": attr_value.function("even"),
    }

    def body(g, n, a, b):
        (mixed,) = g.op("If", g.op("FloorMod", n, 2), [a, b], Tout=[F32], **branches)
        return [n - 1, mixed, a]

    graph = graph_with(
        function("odd", lambda g, a, b: [a + b], F32, F32),
        function("even", lambda g, a, b: [g.op("ReverseV2", b, [0])], F32, F32),
        function("body", body, I32, F32, F32),
        function("cond", lambda g, n, *_: [n > 0], I32, F32, F32),
    )
    feeds = {graph.placeholder(I32): np.array(steps, np.int32)}
    feeds |= {graph.placeholder(F32): weights(37) for _ in range(2)}
    fetches = list(
        graph.op("While", list(feeds), **{n: attr_value.function(n) for n in ("cond", "body")})
    )
    assert_like_numpy(graph, fetches, feeds, run_native(graph, fetches, feeds))


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int32, np.uint8, np.int64])
@pytest.mark.parametrize(
    ("shape", "k"), [([1], 1), ([3, 7], 7), ([2, 3, 67], 1), ([1009], 5), ([2, 20011], 33)]
)
def test_top_k_keeps_ties_in_order(shape, k, dtype):
    x = np.random.default_rng(k).integers(200, size=shape).astype(dtype)
    x[..., 1::3] = -np.inf if x.dtype.kind == "f" else np.iinfo(dtype).min
    for each in (x, np.full_like(x, x.min())):
        _, positions = check(lambda graph, x: graph.op("TopKV2", x, k), each, tolerance=0)
        order = np.argsort(-each.astype(float), kind="stable")
        np.testing.assert_array_equal(positions, order[..., :k])


def test_top_k_leaves_nan_to_numpy():
    graph = tfir.Graph()
    feed, x = graph.placeholder(tfir.float32), np.arange(500, dtype=np.float32)
    native = compiled(graph, list(graph.op("TopKV2", feed, 2)), {feed: x})
    assert native(x)[1].tolist() == [499, 498]
    x[7] = np.nan
    assert native(x) is None


@pytest.mark.parametrize("jit", ["never", "always"])
@pytest.mark.parametrize("first_op", ["Identity", "Digamma"], ids=["native", "mixed"])
def test_an_inlined_conditional_skips_a_result_that_nothing_reads(jit, first_op):
    def branch(g, x, index):
        return [-x + 0 * g.op(first_op, x), g.op("GatherV2", x, index, 0)]

    graph, callee = graph_with(function("f", branch, F32, I32)), attr_value.function("f")
    x, index = graph.placeholder(F32), graph.placeholder(I32)
    attrs = {"then_branch": callee, "else_branch": callee, "_lower_using_switch_merge": True}
    negated, _ = graph.op("StatelessIf", index > 0, [x, index], Tout=[F32, F32], **attrs)
    distinct, _ = graph.op("Unique", negated)
    session = tfir.Session(graph, jit=jit)
    for position in (0, 7, 7):
        assert session.run(distinct, {x: [1, 1, 2], index: position}).tolist() == [-1, -2]
