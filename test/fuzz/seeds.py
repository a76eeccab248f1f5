"""Valid inputs to start from: the project's own files and test cases, and a node of every op."""

import base64
import json
import lzma
import re
import runpy
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from random import Random
from typing import NamedTuple

import mutate_data as data
import numpy as np

import native
import random_graphs
import tfir
from ops import as_tensor
from tfir.compiler import formats
from tfir.dialects import tfg
from tfir.dialects.proto import messages, op_defs, shapes, tensors
from tfir.dialects.proto.dtypes import DType, from_number
from tfir.dialects.syntax import Context, parse_module
from tfir.errors import OpError
from tfir.passes.registry import parse_pipeline
from tfir.runtime.kernels import registry

TEST = Path(__file__).resolve().parents[1]
_OWN_FOLDERS = (TEST / "lit", TEST / "data", TEST.parent / "examples")
_LARGEST_FILE = 20_000
_RANDOM_GRAPHS = 40


class Case(NamedTuple):
    graph_def: messages.Message
    feeds: dict[str, np.ndarray]
    steps: list[list[str]]
    """The fetches of each run, in one session."""

    def copy(self):
        graph_def = messages.GraphDef()
        graph_def.CopyFrom(self.graph_def)
        return Case(graph_def, dict(self.feeds), self.steps)


class Seeds:
    """`folders` hold more `.mlir`, `.bef` and `.pbtxt` files, or recorded `.jsonl.xz` cases."""

    def __init__(self, folders=()):
        self._folders = [*_OWN_FOLDERS, *folders]

    def gather(self):
        """Read them all now, so that workers inherit them."""
        return self.mlir, self.prim, self.bef, self.graph_defs, self.cases, self.op_defs

    def _files(self, pattern):
        return [path for folder in self._folders for path in sorted(folder.rglob(pattern))]

    def _contents(self, pattern):
        return [data for path in self._files(pattern) if len(data := path.read_bytes()) < 1 << 16]

    @cached_property
    def mlir(self):
        """Valid texts weigh more than the tests of errors."""
        valid = [*self._printed(""), *self._printed("lower-tfg-to-tfrt"), *self._generic()]
        return [*self._texts, *valid]

    def _generic(self):
        """The generic form can say what no op's own syntax would, such as a region too few."""
        for text in self._texts:
            with suppress(OpError):
                module = parse_module(text)
                formats.verify(formats.from_text(text))
                yield formats.to_text(module, print_generic_format=True)

    @cached_property
    def prim(self):
        lower = "lower-tfg-to-prim"
        return [*self._printed(lower) * 2, *self._printed(f"{lower},fuse-prim")]

    def _printed(self, pipeline):
        made = self._written(formats.Format.MLIR, pipeline)
        return [text.decode() for text in made if len(text) < _LARGEST_FILE]

    @cached_property
    def _texts(self):
        texts = (re.sub(rb"(?m)^\s*//(?! -----).*\n", b"", x) for x in self._contents("*.mlir"))
        pieces = [piece for text in texts for piece in text.decode().split("// -----")]
        return [piece for piece in pieces if 0 < len(piece.strip()) < _LARGEST_FILE]

    def _written(self, target, pipeline=""):
        """Each of the texts that the format can hold."""
        for text in self._texts:
            with suppress(OpError):
                formats.verify(module := formats.from_text(text))
                for each in parse_pipeline(pipeline) if pipeline else ():
                    each.apply(Context(), module)
                yield formats.to_bytes(module, target)

    @cached_property
    def bef(self):
        return [*self._written(formats.Format.BEF), *self._contents("*.bef")]

    @cached_property
    def graph_defs(self):
        found = [*self._written(formats.Format.GRAPH_DEF)]
        for path in self._files("*.pbtxt"):
            with suppress(OpError):
                found += [tfir.load(path).to_bytes()] * 3
        return [each for each in found if 0 < len(each) < _LARGEST_FILE]

    @cached_property
    def cases(self):
        """In groups, so that a large one does not crowd out the others."""
        recorded = [case for path in self._files("*.jsonl.xz") for case in _recorded(path)]
        groups = [[*_kernel_tests()]] * 2 + [[*_random_graphs()]] + [recorded] * 9
        return [group for group in groups if group]

    @cached_property
    def op_defs(self):
        found = filter(None, map(op_defs.find, sorted(registry.supported_ops())))
        return [each for each in found if all("func" not in attr.type for attr in each.attr)]


def _recorded(path):
    def array(tensor):
        if tensor["dtype"] == "string":
            flat = tensors.string_array([*map(base64.b64decode, tensor["items"])])
        else:
            flat = np.frombuffer(base64.b64decode(tensor["data"]), DType[tensor["dtype"]].numpy)
        return flat.reshape(tensor["shape"])

    with lzma.open(path) as lines:
        for case in map(json.loads, lines):
            graph_def = messages.GraphDef.FromString(base64.b64decode(case["graph"]))
            steps = case["steps"][:3]
            feeds = {name: array(each) for step in steps for name, each in step["feeds"].items()}
            yield Case(graph_def, feeds, [step["fetches"] for step in steps])


def _case(graph, feeds, *steps):
    return Case(messages.GraphDef.FromString(graph.to_bytes()), feeds, [*steps])


def _random_graphs():
    for random in map(Random, range(_RANDOM_GRAPHS)):
        made = native.RandomGraph(random, 2, native.SIZES[:7])
        feeds = {tensor.name: array for tensor, array in made.feeds.items()}
        yield _case(made.graph, feeds, [tensor.name for tensor in made.fetches])
        if random.random() < 0.3:
            graph = tfir.Graph.from_module(random_graphs.random_module(random))
            feeds = dict.fromkeys(random_graphs.FEEDS, np.eye(random_graphs.SIDE, dtype="f4"))
            yield _case(graph, feeds, ["init"], random_graphs.FETCHES)


def _kernel_tests():
    """The rows of the tables that `op_cases.cases` makes."""
    for path in sorted((TEST / "unit" / "kernels").glob("test_*.py")):
        tests = [each for name, each in runpy.run_path(path).items() if name.startswith("test_")]
        for mark in (mark for test in tests for mark in getattr(test, "pytestmark", ())):
            if mark.args[:1] == (("op_type", "inputs", "expected", "attrs"),):
                for op_type, inputs, _, attrs in (row.values for row in mark.args[1]):
                    with suppress(OpError):
                        yield _single_node(op_type, inputs, attrs)


def _single_node(op_type, inputs, attrs):
    graph = tfir.Graph()
    operands = [graph.constant(as_tensor(value)).value for value in inputs]
    node = graph.add_node(tfg.create_node(op_type, "node", operands, attrs))
    return _case(graph, {}, [tensor.name for tensor in node.outputs] or ["node"])


def from_signature(random, op_def):
    """A node whose types are right, and whose shapes and attributes are left to chance."""
    graph_def = messages.GraphDef(versions={"producer": op_defs.GRAPH_DEF_VERSION})
    node = graph_def.node.add(name="node", op=op_def.name)
    for declared in op_def.attr:
        if declared.HasField("default_value") and random.random() < 0.7:
            node.attr[declared.name].CopyFrom(declared.default_value)
        else:
            _choose_attribute(random, declared, node.attr[declared.name])
    common = data.shape(random)
    for argument in op_def.input_arg:
        for dtype in _dtypes_of(argument, node):
            dims = random.choice((common, common, [], [], common[:1], [len(common)]))
            node.input.append(_add_source(random, graph_def, argument, dtype, dims, common))
    count = sum(len(_dtypes_of(argument, node)) for argument in op_def.output_arg)
    starts = [each.name for each in graph_def.node if each.op.startswith("Assign") and each != node]
    return Case(graph_def, {}, [starts, [f"node:{i}" for i in range(count)] or ["node"]])


def _dtypes_of(argument, node):
    if argument.type_list_attr:
        return [*map(from_number, node.attr[argument.type_list_attr].list.type)]
    dtype = from_number(argument.type or node.attr[argument.type_attr].type or 1)
    return [dtype] * (node.attr[argument.number_attr].i if argument.number_attr else 1)


def _choose_attribute(random, declared, value):
    allowed, least = declared.allowed_values.list, max(declared.minimum, 0)
    kinds = [DType.float32, DType.float32, DType.int32, DType.int64, DType.string]
    usual = [dtype.value for dtype in kinds if dtype.value in allowed.type or not allowed.type]
    dtype = random.choice([*usual * 8, *allowed.type])
    shape = shapes.to_proto(random.choice((None, tuple(data.shape(random)))))
    field, choices = {
        "type": ("type", [dtype]),
        "int": ("i", [least, least + 1, least + 1, least + 2]),
        "float": ("f", [0.0, 0.5, 1.0]),
        "bool": ("b", [False, True]),
        "string": ("s", allowed.s or [b"", b"a"]),
        "shape": ("shape", [shape]),
        "tensor": ("tensor", [messages.TensorProto(dtype=DType.float32.value)]),
    }[declared.type.removeprefix("list(").removesuffix(")")]
    if declared.type.startswith("list"):
        length = least or random.choice((1, 2, 4) if field == "i" else (0, 1, 1, 2))
        items = random.choices([1, 1, 1, 2] if field == "i" else choices, k=length)
        value.MergeFrom(messages.AttrValue(list={field: items}))
    else:
        value.MergeFrom(messages.AttrValue(**{field: random.choice(choices)}))


def _add_source(random, graph_def, argument, dtype, dims, common):
    """A constant, or a variable or a list that holds one. Gives the node's name."""

    def add(op, *inputs, **attrs):
        name = f"n{len(graph_def.node)}"
        graph_def.node.add(name=name, op=op, input=inputs, attr=attrs)
        return name

    def constant(dtype, array):
        proto = tensors.to_proto(tensors.from_array(array, dtype))
        return add("Const", dtype={"type": dtype.value}, value={"tensor": proto})

    is_holder = argument.is_ref or dtype in (DType.resource, DType.variant)
    held = DType.float32 if dtype in (DType.resource, DType.variant) else dtype
    value = constant(held, data.filled(random, held, common if is_holder else dims))
    kind, unknown = {"type": held.value}, {"shape": {"unknown_rank": True}}
    if dtype is DType.variant:
        any_shape, index = constant(DType.int32, np.array(-1)), {"type": DType.int32.value}
        return add("TensorListFromTensor", value, any_shape, element_dtype=kind, shape_type=index)
    if dtype is DType.resource:
        handle = add("VarHandleOp", dtype=kind, shape=unknown, shared_name={"s": value.encode()})
        add("AssignVariableOp", handle, value, dtype=kind)
        return handle
    if argument.is_ref:
        variable = add("VariableV2", dtype=kind, shape=unknown)
        add("Assign", variable, value, T=kind, validate_shape={"b": False})
        return variable
    return value
