"""Random graphs for testing that passes keep results.

Every value is a float32 matrix of shape [4, 4], so that any op can take any value. The variable is
touched only along one chain of control edges, so the order of its updates is fixed.
"""

import numpy as np
from hypothesis import strategies as st
from xdsl.dialects.builtin import ModuleOp

import tfir
from tfir.dialects import attr_value, tfg
from tfir.dialects.tf_type import ShapeAttr, Version, tensor_type

F32 = tfir.float32
SIDE = 4


class _Body:
    """Adds random nodes to a graph or a function."""

    def __init__(self, maker, block, handle):
        self.maker, self.random, self.block, self.handle = maker, maker.random, block, handle
        self.order = []  # the control of the last effect

    def node(self, op, *inputs, controls=(), name=None, **attrs):
        node = tfg.create_node(op, name or self.maker.name(op), inputs, attrs, controls)
        self.block.add_op(node)
        return node

    def op(self, op, *inputs, **attrs):
        return self.node(op, *inputs, **attrs).results[0]

    def const(self, value, dtype=np.float32, controls=()):
        value = np.asarray(value, dtype)
        return self.op("Const", value=value, dtype=tfir.as_dtype(dtype), controls=controls)

    def grow(self, values, count, depth, pivot=(), *, has_effects=True):
        """Each step may use any earlier value. Constants wait for `pivot`, as in TensorFlow."""
        values = list(values)
        steps = [self.arithmetic] * 3 + [self.layout] * 2 + [self.linear, self.edges, self.wide]
        steps += [self.effect] if has_effects else []
        if depth:
            steps += [self.conditional, self.loop, *([self.call] * 2 if has_effects else [])]
        for _ in range(count):
            x, y = (self.random.choice(values[-4:]) for _ in range(2))
            values.append(self.random.choice(steps)(x, y, pivot, depth))
        return values

    def arithmetic(self, x, y, pivot, depth):
        pick = self.random.choice
        if pick((True, False, False)):
            for op in pick((["Neg", "Neg"], ["Relu", "Relu"], ["Neg"], ["Tanh"], ["Identity"])):
                x = self.op(op, x)
            return x
        shape = pick(((), (SIDE,), (SIDE, SIDE)))
        number = self.const(np.full(shape, pick((0.0, -0.0, 1.0, 2.0, 0.5))), controls=pivot)
        folded = self.op("Mul", number, self.const(np.eye(SIDE), controls=pivot))
        operands = pick(((x, y), (x, number), (number, x), (x, folded)))
        return self.op(pick(("AddV2", "Sub", "Mul", "Maximum")), *operands)

    def layout(self, x, y, pivot, depth):
        def ints(*values):
            return self.const(values, np.int32, pivot)

        pick = self.random.choice
        match self.random.randrange(4):
            case 0:
                for _ in range(pick((1, 2))):
                    x = self.op("Transpose", x, ints(*pick(((0, 1), (1, 0)))))
                return x
            case 1:
                return self.op("Reshape", self.op("Reshape", x, ints(-1)), self.op("Shape", y))
            case 2:
                return self.op("Reshape", x, ints(*pick(((SIDE, SIDE), (-1, SIDE)))))
        return self.op("Fill", self.op("Shape", x), self.const(0.25, controls=pivot))

    def linear(self, x, y, pivot, depth):
        numbers = np.random.default_rng(self.random.randrange(3))
        weights = self.const(numbers.uniform(-0.5, 0.5, (SIDE, SIDE)), controls=pivot)
        x = self.op("MatMul", x, weights, transpose_b=self.random.random() < 0.5)
        for op in self.random.choices(("BiasAdd", "Mul", "Sub", "RealDiv"), k=2):
            x = self.op(op, x, self.const(numbers.uniform(0.5, 2, SIDE), controls=pivot))
        return x

    def edges(self, x, y, pivot, depth):
        waited = self.node("Identity", y)
        if self.random.random() < 0.5:
            waited = self.node("NoOp", controls=[waited.control])
        return self.op("Identity", x, controls=[waited.control])

    def wide(self, x, y, pivot, depth):
        total = self.op("AddN", *[self.op("Identity", x)] * 9, *[y] * 9)
        return self.op("Tanh", total)

    def effect(self, x, y, pivot, depth):
        """Halving and adding do not commute, so any change of order shows."""
        old = self.op("ReadVariableOp", self.handle, dtype=F32, controls=self.order)
        new = self.op("AddV2", self.op("Mul", old, self.const(0.5)), self.op("Tanh", x))
        self.order = [self.node("AssignVariableOp", self.handle, new).control]
        return old

    def call(self, x, y, pivot, depth):
        function = self.maker.function(depth - 1)
        call = self.node(
            "StatefulPartitionedCall",
            *(self.handle, x, y),
            f=attr_value.function(function),
            Tout=[F32, F32],
            controls=self.order,
        )
        self.order = [call.control]
        return self.random.choice(call.outputs)

    def conditional(self, x, y, pivot, depth):
        if self.random.random() < 0.3:
            test = self.const(self.random.random() < 0.5, bool, pivot)
        else:
            total = self.op("Sum", y, self.const([0, 1], np.int32, pivot))
            test = self.op("Greater", total, self.const(0.123, controls=pivot))
        sides = self.node("Switch", test, test).outputs
        inputs = self.node("Switch", x, self.op("Identity", test)).outputs
        results = []
        for side, value in zip(sides, inputs, strict=True):
            inner = [self.node("Identity", side).control]
            count = self.random.randrange(3)
            results.append(self.grow([value], count, depth - 1, inner, has_effects=False)[-1])
        return self.op("Merge", *results)

    def loop(self, x, y, pivot, depth):
        frame = self.maker.name("frame")
        invariant = self.op("Enter", y, frame_name=frame, is_constant=True)
        firsts = self.const(0, np.int32, pivot), x
        enters = [self.op("Enter", value, frame_name=frame) for value in firsts]
        merges = [self.node("Merge", enter, enter) for enter in enters]
        limit = self.const(self.random.randrange(3), np.int32, [merges[0].control])
        test = self.op("LoopCond", self.op("Less", merges[0].results[0], limit))
        counter, state = (self.node("Switch", merge.results[0], test) for merge in merges)
        step = self.node("Identity", counter.results[1])
        inner = [step.control]
        start = self.op("Maximum", state.results[1], invariant)
        following = (
            self.op("AddV2", step.results[0], self.const(1, np.int32, inner)),
            self.grow([start], self.random.randrange(3), depth - 1, inner, has_effects=False)[-1],
        )
        for merge, enter, value in zip(merges, enters, following, strict=True):
            merge.operands = [enter, self.op("NextIteration", value)]
        return self.op("Exit", state.results[0])


class _Maker:
    def __init__(self, random):
        self.random, self.functions, self.count = random, {}, 0

    def name(self, stem):
        self.count += 1
        return f"{stem}_{self.count}"

    def function(self, depth):
        earlier = [name for name, (_, level) in self.functions.items() if level <= depth]
        if earlier and self.random.random() < 0.4:
            return self.random.choice(earlier)
        matrix = tensor_type(F32)
        arguments = {"v": tensor_type(tfir.resource), "x": matrix, "y": matrix}
        function = tfg.FuncOp(self.name("f"), arguments, {"a": matrix, "b": matrix})
        handle, *values = function.arguments
        body = _Body(self, function.block, handle)
        values = body.grow(values, self.random.randrange(5), depth)
        results = [values[-1], self.random.choice(values)]
        function.block.add_op(tfg.ReturnOp(results, dict(zip(["done"], body.order, strict=False))))
        self.functions[function.sym_name] = function, depth
        return function.sym_name

    def module(self):
        graph = tfg.GraphOp(Version(2000))
        body = _Body(self, graph.block, None)
        square = ShapeAttr((SIDE, SIDE))
        body.handle = body.op("VarHandleOp", dtype=F32, shape=square, shared_name="v")
        body.node("AssignVariableOp", body.handle, body.const(np.eye(SIDE)), name="init")
        x = body.op("Placeholder", name="x", dtype=F32, shape=square)
        y = body.op("Placeholder", name="y", dtype=F32, shape=ShapeAttr((None, SIDE)))
        values = body.grow([x, y], self.random.randrange(1, 12), 2)
        state = body.op("ReadVariableOp", body.handle, dtype=F32, controls=body.order)
        body.node("IdentityN", values[-1], self.random.choice(values), state, name="out")
        module = ModuleOp([graph, *(function for function, _ in self.functions.values())])
        tfg.Interface(FEEDS, ["init", *FETCHES]).attach(module)
        return module


def random_module(random):
    return _Maker(random).module()


FEEDS = ["x:0", "y:0"]
FETCHES = ["out:0", "out:1", "out:2"]
modules = st.randoms(use_true_random=True).map(random_module)


def results(graph):
    """The fetches of two runs in one session. The second sees the first one's effects."""
    session = tfir.Session(graph, jit="never")
    session.run("init")
    inputs = np.random.default_rng(0).uniform(-1, 1, (2, 2, SIDE, SIDE)).astype(np.float32)
    return np.array([session.run(FETCHES, dict(zip(FEEDS, each, strict=True))) for each in inputs])
