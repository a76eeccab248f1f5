"""Shape rules against the kernels: exact when all is known, and never wrong when less is."""

import contextlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tfir
from tfir.dialects.proto import shapes
from tfir.passes.rewriting.evaluation import evaluate
from tfir.passes.shapes import rules
from tfir.passes.shapes.analysis import Analysis
from tfir.passes.shapes.facts import Fact


class Arguments:
    """Random arguments, which are often but not always valid."""

    def __init__(self, random):
        self.random, self.pick = random, random.choice

    def dims(self, rank=None, low=0):
        rank = self.random.randrange(4) if rank is None else rank
        return [self.pick((low, 1, 2, 2, 3, 4)) for _ in range(rank)]

    def tensor(self, rank=None):
        return floats(*self.dims(rank))

    def ints(self, low, high, *shape):
        numbers = [self.random.randint(low, high) for _ in range(int(np.prod(shape)))]
        return np.array(numbers, np.int32).reshape(shape)

    def image(self):
        return floats(self.pick((1, 2)), *self.ints(1, 8, 2), 4)

    def window(self):
        return [1, *[self.pick((1, 2, 3))] * 2, 1]

    def padding(self):
        return self.pick(("SAME", "VALID"))

    def flag(self):
        return self.pick((True, False))


def floats(*shape):
    return np.ones(shape, np.float32)


def strided_slice(a):
    count = a.pick((1, 2, 3))
    masks = {f"{name}_mask": a.pick((0, 0, 1, 2, 5)) for name in ("begin", "end", "shrink_axis")}
    masks |= {"ellipsis_mask": a.pick((0, 0, 1, 2)), "new_axis_mask": a.pick((0, 0, 2, 4))}
    return [a.tensor(3), a.ints(-3, 3, count), a.ints(-5, 5, count), a.ints(-2, 3, count)], masks


def convolution(a):
    attrs = {"strides": a.window(), "padding": a.padding(), "dilations": a.window()}
    return [a.image(), floats(*a.ints(1, 3, 2), 4, 2)], attrs


CASES = {
    "AddV2": lambda a: ([a.tensor(), a.tensor()], {}),
    "Equal": lambda a: ([a.tensor(), a.tensor()], {"incompatible_shape_error": a.flag()}),
    "Sum": lambda a: ([a.tensor(), a.ints(-2, 2, a.pick((0, 1, 2)))], {"keep_dims": a.flag()}),
    "ArgMax": lambda a: ([a.tensor(), a.ints(-2, 2)], {}),
    "MatMul": lambda a: ([a.tensor(2), a.tensor(2)], {"transpose_a": a.flag()}),
    "BatchMatMulV2": lambda a: ([a.tensor(3), a.tensor(a.pick((2, 3)))], {"adj_y": a.flag()}),
    "Einsum": lambda a: ([[a.tensor(3), a.tensor(2)]], {"equation": "...ab,bc->c...a"}),
    "Range": lambda a: ([a.ints(-4, 4), a.ints(-4, 9), a.ints(-3, 3)], {}),
    "Fill": lambda a: ([a.ints(-1, 3, 2), floats()], {}),
    "Reshape": lambda a: ([a.tensor(), a.ints(-1, 2, a.pick((1, 2, 3)))], {}),
    "ExpandDims": lambda a: ([a.tensor(), a.ints(-3, 3)], {}),
    "Squeeze": lambda a: ([a.tensor()], {"squeeze_dims": a.pick(([], [0], [-1]))}),
    "Transpose": lambda a: ([a.tensor(2), a.ints(-1, 1, 2)], {}),
    "BroadcastTo": lambda a: ([a.tensor(1), a.ints(1, 3, 2)], {}),
    "Pack": lambda a: ([[a.tensor(1), a.tensor(1)]], {"axis": a.pick((-2, -1, 0, 1))}),
    "ConcatV2": lambda a: ([[a.tensor(2), a.tensor(2)], a.ints(-2, 2)], {}),
    "Tile": lambda a: ([a.tensor(2), a.ints(0, 3, 2)], {}),
    "Pad": lambda a: ([a.tensor(2), a.ints(0, 2, 2, 2)], {}),
    "Slice": lambda a: ([a.tensor(2), a.ints(0, 1, 2), a.ints(-1, 1, 2)], {}),
    "StridedSlice": strided_slice,
    "Split": lambda a: ([a.ints(-2, 1), a.tensor(2)], {"num_split": 2}),
    "SplitV": lambda a: ([a.tensor(2), a.ints(-1, 2, 2), a.ints(0, 1)], {"num_split": 2}),
    "Unpack": lambda a: ([a.tensor(2)], {"num": 2, "axis": a.pick((-1, 0))}),
    "GatherV2": lambda a: (
        [a.tensor(3), a.ints(0, 0, *a.dims()), a.ints(-2, 2)],
        {"batch_dims": a.pick((0, 0, 1, -1))},
    ),
    "GatherNd": lambda a: ([a.tensor(3), a.ints(0, 0, *a.dims(2))], {}),
    "OneHot": lambda a: (
        [a.ints(0, 1, *a.dims()), a.ints(0, 3), floats(), floats()],
        {"axis": a.pick((-1, 0, 1))},
    ),
    "TopKV2": lambda a: ([a.tensor(2), a.ints(0, 3)], {}),
    "DepthToSpace": lambda a: ([a.image()], {"block_size": 2}),
    "SpaceToDepth": lambda a: ([a.image()], {"block_size": 2}),
    "SpaceToBatchND": lambda a: ([a.image(), a.ints(1, 2, 2), a.ints(0, 2, 2, 2)], {}),
    "BatchToSpaceND": lambda a: ([a.image(), a.ints(1, 2, 1), a.ints(0, 2, 1, 2)], {}),
    "Conv2D": convolution,
    "DepthwiseConv2dNative": convolution,
    "MaxPool": lambda a: (
        [a.image()],
        {"ksize": a.window(), "strides": a.window(), "padding": a.padding()},
    ),
    "ResizeBilinear": lambda a: ([a.image(), a.ints(1, 5, 2)], {}),
}


def blurred(fact, random):
    """A fact that says less."""

    def some(values):
        return tuple(None if random.random() < 0.4 else value for value in values)

    choices = [fact, Fact(fact.dtype, None), Fact(fact.dtype, some(fact.shape))]
    if fact.dtype.is_integer:
        choices.append(Fact(fact.dtype, fact.shape, elements=some(fact.value.ravel().tolist())))
    return random.choice(choices)


@pytest.mark.parametrize("op", CASES)
@settings(max_examples=15, derandomize=True, deadline=None, database=None)
@given(st.randoms(use_true_random=True))
def test_rule_agrees_with_kernel(op, random):
    inputs, attrs = CASES[op](Arguments(random))
    graph = tfir.Graph()
    graph.op(op, *inputs, name="node", **attrs)
    node = graph.find("node")
    arrays = [value.owner.attrs["value"] for value in node.inputs]
    facts = [*map(Fact.of, arrays)]
    outputs = evaluate(node, arrays)
    if outputs is None:
        # A rule need not see each failure, but has no other way to fail.
        with contextlib.suppress(tfir.errors.InvalidArgumentError):
            rules.infer(node, facts)
        return
    assert [fact.shape for fact in rules.infer(node, facts)] == [x.shape for x in outputs]
    for _ in range(4):
        found = rules.infer(node, [blurred(fact, random) for fact in facts])
        assert all(map(shapes.compatible, (f.shape for f in found), (x.shape for x in outputs)))


def test_contradiction_names_the_node():
    graph = tfir.Graph()
    graph.op("MatMul", floats(8, 128), floats(64, 10), name="dense")
    message = r"'dense'.*inner dimensions must match, got \[8, 128\] and \[64, 10\]"
    with pytest.raises(tfir.errors.InvalidArgumentError, match=message):
        Analysis(strict=True).of(graph.find("dense:0"))


def test_partly_known_shape_vector_reaches_reshape():
    graph = tfir.Graph()
    x = graph.placeholder(tfir.float32, [None, 6, 4])
    batch, rows, _ = graph.op("Unpack", graph.op("Shape", x), num=3)
    y = graph.op("Reshape", x, graph.op("Pack", [batch, rows * 2, graph.constant(2)]))
    assert Analysis().of(y.value).shape == (None, 12, 2)


def test_list_keeps_its_element_shape_and_length():
    graph = tfir.Graph()
    items = graph.op("TensorListReserve", [-1, 3], 5, element_dtype=tfir.float32)
    items = graph.op("TensorListSetItem", items, 0, floats(2, 3))
    stacked = graph.op("TensorListStack", items, -1, element_dtype=tfir.float32)
    assert Analysis().of(stacked.value).shape == (5, None, 3)


def test_a_rank_that_doubles_at_each_node_is_given_up():
    graph = tfir.Graph()
    x = graph.placeholder(tfir.float32, [1])
    for _ in range(80):
        x = graph.op("Diag", x)
    assert Analysis().of(x.value).shape is None


def test_a_small_index_of_a_rank_beyond_numpys_has_a_shape():
    graph, ones = tfir.Graph(), [1] * 74
    index = graph.placeholder(tfir.int32, ones)
    assert graph.op("Reshape", index, [-1]).shape == (1,)
    assert graph.op("Fill", ones, 3).shape == tuple(ones)
