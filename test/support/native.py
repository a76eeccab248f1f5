"""Running a graph as native code, with proof that NumPy did not stand in, and graphs to try."""

import math

import numpy as np
from xdsl.dialects.builtin import ModuleOp

import tfir
from tfir.compiler.jit import Executable, Settings
from tfir.dialects import tfg
from tfir.dialects.tf_type import tensor_type
from tfir.runtime.planner import Planner

SIZES = (1, 1, 2, 3, 4, 5, 7, 13, 16, 17, 31, 48, 67)
_MOST_ELEMENTS = 60_000


def compiled(graph, fetches, feeds, threads=2):
    """The native function for the whole call. It gives None where it would hand over to NumPy."""
    ends = [graph.find(key) for key in feeds], [graph.find(fetch) for fetch in fetches], []
    executable = Executable(Planner(graph.function), Settings("always", threads), *ends)
    executable.run(list(feeds.values()))
    return lambda *values: executable.shortcut(*values)  # the code goes with the executable


def run_native(graph, fetches, feeds, threads=2):
    results = compiled(graph, fetches, feeds, threads)(*feeds.values())
    assert results is not None, "the call is not native"
    return results


def assert_like_numpy(graph, fetches, feeds, results, tolerance=1e-4):
    expected = tfir.Session(graph, jit="never").run(fetches, feeds)
    for result, wanted in zip(results, expected, strict=True):
        scale = np.abs(wanted[np.isfinite(wanted)].astype(float)).max(initial=1)
        np.testing.assert_allclose(result, wanted, tolerance, tolerance * scale, strict=True)


def check(build, *inputs, tolerance=1e-4):
    """`build(graph, *placeholders)` gives a tensor or several. Returns their native values."""
    graph = tfir.Graph()
    feeds = {graph.placeholder(x.dtype, x.shape): x for x in map(np.asarray, inputs)}
    built = build(graph, *feeds)
    fetches = list(built) if isinstance(built, tuple | list) else [built]
    results = run_native(graph, fetches, feeds)
    assert_like_numpy(graph, fetches, feeds, results, tolerance)
    return results


def function(name, build, *dtypes):
    """A library function, from `build(graph, *arguments)`, which gives a list of tensors."""
    from tfir.passes.native.extract import extract

    graph = tfir.Graph()
    arguments = [graph.placeholder(dtype) for dtype in dtypes]
    results = [tensor.value for tensor in build(graph, *arguments)]
    named = {x.value: (f"a{n}", tensor_type(x.dtype)) for n, x in enumerate(arguments)}
    return extract(name, named, results, [])


def graph_with(*functions):
    return tfir.Graph.from_module(ModuleOp([tfg.GraphOp(tfir.Graph().body.version), *functions]))


class RandomGraph:
    """Ops of every family on awkward shapes.

    Values are clipped and every op is continuous, so rounding cannot grow into a real difference.
    """

    def __init__(self, random, steps, sizes=SIZES):
        self.random, self.sizes = random, sizes
        self.graph, self.feeds = tfir.Graph(), {}
        self.numbers = np.random.default_rng(random.randrange(1 << 16))
        self.dtype = random.choice([np.float32] * 4 + [np.float64, np.int32, np.int64])
        shape = [self.size() for _ in range(random.choice((1, 2, 2, 3, 4, 4, 4)))]
        while math.prod(shape) > _MOST_ELEMENTS:
            shape[shape.index(max(shape))] //= 3
        values = [self.fresh(shape, fed=True)]
        makers = [self.unary, self.binary, self.view, self.reshape, self.join, self.reduce]
        makers += [self.gather, self.matmul, self.convolve, self.convolve, self.pool]
        makers += [self.scan, self.scatter]
        for _ in range(steps):
            x = random.choice(values[-2:])
            y = random.choice(makers)(x, list(x.shape), values)
            if y is not None and math.prod(y.shape) <= 4 * _MOST_ELEMENTS:
                values.append(y)
        self.fetches = [values[-1], random.choice(values)]

    def size(self):
        return self.random.choice(self.sizes)

    def fresh(self, shape, fed=None):
        array = self.numbers.integers(-3, 4, shape).astype(self.dtype)
        if not (self.random.random() < 0.4 if fed is None else fed):
            return self.graph.constant(array)
        self.feeds[tensor := self.graph.placeholder(self.dtype, shape)] = array
        return tensor

    def op(self, op_type, *inputs, **attrs):
        return self.graph.op(op_type, *inputs, **attrs)

    def clip(self, x):
        return self.op("Minimum", self.op("Maximum", x, self.dtype(-3)), self.dtype(3))

    def unary(self, x, shape, values):
        smooth = ["Tanh", "Sigmoid", "Elu", "Softmax"] if self.dtype is np.float32 and shape else []
        return self.op(self.random.choice(["Neg", "Abs", "Relu", "Relu6", *smooth]), x)

    def binary(self, x, shape, values):
        thin = [self.random.choice((size, size, 1)) for size in shape]
        twins = [value for value in values if list(value.shape) == shape]
        y = self.random.choice([*twins, self.fresh(thin[self.random.randrange(len(shape) + 1) :])])
        if self.random.random() < 0.2:
            return self.op("SelectV2", self.op("Less", x, y), x, y)
        return self.clip(self.op(self.random.choice(("AddV2", "Sub", "Mul", "Maximum")), x, y))

    def view(self, x, shape, values):
        if self.random.random() < 0.5:
            return self.op(
                "Transpose", x, np.int32(self.random.sample(range(len(shape)), len(shape)))
            )
        begin = np.int32([self.random.randrange(size // 2 + 1) if size else 0 for size in shape])
        strides = np.int32([self.random.choice((1, 1, 1, 2, 5, -1)) for _ in shape])
        return self.op("StridedSlice", x, begin, begin, strides, end_mask=(1 << len(shape)) - 1)

    def reshape(self, x, shape, values):
        axis = self.random.randrange(len(shape) + 1)
        size, rest = math.prod(shape[axis : axis + 2]), shape[axis + 2 :]
        factor = self.random.choice([n for n in range(1, 20) if not size % n])
        target = [*shape[:axis], *([factor, size // factor] if len(shape) < 5 else [size]), *rest]
        return self.op(
            "Reshape", x, np.int32(self.random.choice([target, [*shape[:axis], size, *rest]]))
        )

    def join(self, x, shape, values):
        if not shape:
            return self.op("Pack", [x, x])
        axis, kind = self.random.randrange(len(shape)), self.random.randrange(3)
        if kind == 0:
            return self.op("Pad", x, self.numbers.integers(3, size=(len(shape), 2)))
        if kind == 1:
            return self.op("Tile", x, self.numbers.integers(1, 3, size=len(shape)))
        other = self.fresh([*shape[:axis], self.random.choice((0, 1, 5)), *shape[axis + 1 :]])
        return self.op("ConcatV2", [x, other, -x], axis)

    def reduce(self, x, shape, values):
        axes = np.int32([axis for axis in range(len(shape)) if self.random.random() < 0.4])
        op = self.random.choice(("Sum", "Max", "Min"))
        return self.clip(self.op(op, x, axes, keep_dims=self.random.random() < 0.6))

    def gather(self, x, shape, values):
        if not 0 < len(shape) < 5 or 0 in shape:
            return None
        axis = self.random.randrange(len(shape))
        indices = self.graph.placeholder(tfir.int32, self.random.choice(([], [3], [2, 17])))
        self.feeds[indices] = np.asarray(
            self.numbers.integers(shape[axis], size=tuple(indices.shape)), np.int32
        )
        return self.op("GatherV2", x, indices, axis)

    def scan(self, x, shape, values):
        if not shape:
            return None
        flags = {name: self.random.random() < 0.5 for name in ("exclusive", "reverse")}
        return self.clip(self.op("Cumsum", x, self.random.randrange(len(shape)), **flags))

    def scatter(self, x, shape, values):
        if not shape or 0 in shape:
            return None
        ids = self.graph.placeholder(tfir.int32, [shape[0], 1])
        self.feeds[ids] = self.numbers.integers(shape[0], size=(shape[0], 1), dtype=np.int32)
        op = self.random.choice(("Add", "Update", "Max"))
        table = self.random.choice([value for value in values if list(value.shape) == shape])
        return self.clip(self.op(f"TensorScatter{op}", table, ids, x))

    def matmul(self, x, shape, values):
        if len(shape) < 2:
            return None
        adj_x, adj_y = self.random.random() < 0.3, self.random.random() < 0.3
        matrix = [shape[-1 - adj_x], self.size()][:: -1 if adj_y else 1]
        y = self.fresh(self.random.choice(([], shape[:-2])) + matrix)
        return self.clip(self.op("BatchMatMulV2", x, y, adj_x=adj_x, adj_y=adj_y))

    def window(self, shape):
        size = [self.random.choice((1, 2, 3, 3, 3, 5))] * 2
        fits = min(shape[1:3]) >= size[0]
        stride = self.random.choice((1, 1, 2, 3))
        padding = self.random.choice(("SAME", "VALID")) if fits else "SAME"
        return size, {"strides": [1, stride, stride, 1], "padding": padding}

    def convolve(self, x, shape, values):
        if len(shape) != 4 or 0 in shape or self.dtype not in (np.float32, np.float64):
            return None
        (size, attrs), kind = self.window(shape), self.random.randrange(4)
        if kind == 0:
            filters = self.fresh([*size, shape[3], self.random.choice((1, 2))])
            return self.clip(self.op("DepthwiseConv2dNative", x, filters, **attrs) / 8)
        filters = self.fresh([*size, shape[3], outputs := max(self.size(), 1)])
        y = self.clip(self.op("Conv2D", x, filters, **attrs) / 16 + self.fresh([outputs]))
        return self.op("Conv2DBackpropInput", shape, filters, y, **attrs) / 64 if kind == 1 else y

    def pool(self, x, shape, values):
        if len(shape) != 4 or 0 in shape or self.dtype is not np.float32:
            return None
        size, attrs = self.window(shape)
        return self.op(self.random.choice(("MaxPool", "AvgPool")), x, ksize=[1, *size, 1], **attrs)
