"""A picture of a graph, in Graphviz's DOT, with a box for each name scope."""

import re
import shutil
import subprocess
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import attrs
from xdsl.context import Context
from xdsl.ir import OpResult, SSAValue

from tfir.compiler.builder.elements import node_of, tensor_name
from tfir.compiler.graph import Graph
from tfir.compiler.inspection import endpoints, scopes
from tfir.compiler.inspection.scopes import Group
from tfir.compiler.inspection.summary import parameter_count
from tfir.compiler.terminal import counted, listed, printable
from tfir.dialects import attr_value, tfg
from tfir.dialects.proto import errors, shapes
from tfir.dialects.proto.op_types import PLACEHOLDERS, VARIABLES
from tfir.dialects.tf_type import dtype_of, shape_of
from tfir.dialects.tfg import order
from tfir.dialects.tfg.names import node_names
from tfir.dialects.tfg.ops import ARG_NAME
from tfir.passes.inline_functions import InlineFunctions
from tfir.passes.shapes.analysis import Analysis

READABLE_BOXES = 60
"""Unless a depth is given, scopes are opened as long as there are no more boxes than this."""
MAX_LAID_OUT = 10_000
"""The most boxes and arrows that Graphviz is asked to lay out, as its time grows quadratically."""

_LONGEST_LABEL = 60
_MOST_OPS_IN_LABEL = 3
_WEIGHT_SOURCES = ("Const", "NoOp", *VARIABLES)
_INPUT_COLOUR, _OUTPUT_COLOUR, _PLAIN_COLOUR = "#d3f0d1", "#ffe2b8", "#f1f1f1"
# A box takes the colour of the first kind of op that it holds, and names the ops in this order.
_KINDS = (
    (re.compile(r"^(Stateless)?(While|If|Case)$|^(Switch|Merge|Enter|Exit)$|Call$"), "#f9dbe6"),
    (re.compile(r"Conv|MatMul|Einsum|LSTM|GRU"), "#cfe2fa"),
    (re.compile(r"Pool|Norm|Softmax|Resize|Gather"), "#e4dcf5"),
    (re.compile(r"Relu|Elu|Sigmoid|Tanh"), "#fcf5cf"),
)
_HEADER = """digraph model {
  graph [fontname=Helvetica, fontsize=11, labeljust=l, nodesep=0.3, ranksep=0.25, newrank=true]
  node [fontname=Helvetica, fontsize=11, shape=box, style="rounded,filled", color="#777777"]
  edge [fontname=Helvetica, fontsize=9, color="#555555", fontcolor="#555555", arrowsize=0.7]"""


@attrs.frozen
class Picture:
    """A notebook shows it by itself."""

    dot: str = attrs.field(repr=False)
    depth: int
    """How many levels of scopes are shown."""
    size: int
    """The number of boxes and arrows."""

    def render(self, format: str = "svg") -> bytes:
        """The picture as `svg`, `png` or `pdf`, laid out by Graphviz."""
        if (program := shutil.which("dot")) is None:
            raise errors.FailedPreconditionError(
                f"{format} needs Graphviz, whose `dot` is not on the PATH; install it, or write DOT"
            )
        if self.size > MAX_LAID_OUT:
            raise errors.ResourceExhaustedError(
                f"the picture has {self.size:,} boxes and arrows, and the limit is "
                f"{MAX_LAID_OUT:,}; choose a smaller depth, or write DOT"
            )
        command = [program, f"-T{format}"]
        done = subprocess.run(command, input=self.dot.encode(), capture_output=True, check=False)
        if done.returncode:
            complaint = done.stderr.decode(errors="replace").partition("\n")[0]
            raise errors.UnknownError(f"Graphviz failed: {complaint}")
        return done.stdout

    def _repr_svg_(self) -> str | None:
        """Without Graphviz, None tells a notebook to fall back on text."""
        return self.render().decode() if shutil.which("dot") else None


def draw(
    graph: Graph,
    *,
    depth: int | None = None,
    fetches: Iterable[Any] = (),
    function: str | None = None,
    everything: bool = False,
) -> Picture:
    """Draw what `fetches` need, by default the evident outputs, with calls opened up.

    Constants and variables are counted in the boxes that use them. `everything` draws every node
    as it stands instead, and `function` draws one function of the library.
    """
    if function is not None:
        view = _function_view(graph, function, everything)
    elif everything:
        view = _View(order.in_order(graph.body.block), {}, _labelled(graph, ()), everything)
    else:
        view = _needed_view(graph, fetches)
    root = scopes.tree([*view.names.values()])
    return _Canvas(view, root, depth or _readable_depth(root)).picture()


def _labelled(graph: Graph, fetches: Iterable[Any]) -> dict[OpResult, str]:
    """The outputs to draw, and what to call them."""
    found = [graph.find(each) for each in fetches]
    values = [
        v for each in found for v in (each.results[:1] if isinstance(each, tfg.NodeOp) else [each])
    ]
    values = values or [each.value for each in endpoints.outputs(graph) if each.is_evident]
    keys = {
        info.name: key for each in graph.signatures.values() for key, info in each.outputs.items()
    }
    return {value: keys.get(tensor_name(value)) or endpoints.short_name(value) for value in values}


def _needed_view(graph: Graph, fetches: Iterable[Any]) -> "_View":
    outputs = _labelled(graph, fetches)
    keys = {i.name: key for each in graph.signatures.values() for key, i in each.inputs.items()}
    if graph.library and outputs and not any(map(tfg.is_control, outputs)):
        module = graph.to_module()
        tfg.Interface((), [*map(tensor_name, outputs)]).attach(module)
        InlineFunctions(force=True).apply(Context(), module)
        graph = Graph.from_module(module)
        outputs = {endpoints.find_tensor(graph, tensor_name(v)): key for v, key in outputs.items()}
    nodes = tfg.needed_nodes(map(node_of, outputs)) or order.in_order(graph.body.block)
    view = _View(nodes, {}, outputs, everything=False)
    for node in filter(endpoints.is_placeholder, nodes):
        if (value := node.outputs[0]) in view.inputs:
            view.inputs[value] = keys.get(tensor_name(value), node.node_name)
    return view


def _function_view(graph: Graph, name: str, everything: bool) -> "_View":
    if name not in graph.library:
        hint = (
            errors.suggestion(name, graph.library) or f"; it has {listed(map(repr, graph.library))}"
        )
        raise errors.NotFoundError(f"function {name!r} is not in the library{hint}")
    function = graph.library[name]
    if function.is_generic:
        raise errors.UnimplementedError(f"{name!r} is generic; run instantiate-functions first")

    def named(values: Sequence[SSAValue], described: list[Any]) -> dict[SSAValue, str]:
        pairs = zip(values, described, strict=True)
        return {value: attr_value.text(each.get(ARG_NAME)) for value, each in pairs}

    arguments = named(function.arguments, function.argument_attrs)
    results = named(function.terminator.inputs, function.result_attrs)
    return _View(order.in_order(function.block), arguments, results, everything)


class _View:
    """The nodes that get a place in the picture. The others only supply them with weights."""

    def __init__(
        self,
        nodes: list[tfg.NodeOp],
        arguments: Mapping[SSAValue, str],
        outputs: Mapping[Any, str],
        everything: bool,
    ) -> None:
        self.inputs, self.outputs = dict(arguments), outputs
        self.shows_controls = everything
        self.facts = Analysis(declared=True).visit_all(nodes)
        hidden = set() if everything else _suppliers(nodes, outputs)
        self.names = {
            node: name
            for node, name in node_names(nodes).items()
            if node not in hidden and (everything or node.op_type != "IdentityN")
        }
        # Inputs stand outside the scopes, unless they alone would crowd the picture.
        placeholders = [node for node in self.names if endpoints.is_placeholder(node)]
        if len(placeholders) <= READABLE_BOXES:
            self.inputs |= {node.outputs[0]: self.names.pop(node) for node in placeholders}
        self.parameters: Counter[tfg.NodeOp] = Counter()
        """Shared weights count for the first node that uses them."""
        for node in self.names:
            pending = [node]
            for each in pending:
                self.parameters[node] += parameter_count(each)
                sources = hidden.intersection(map(tfg.producer, each.inputs))
                hidden -= sources
                pending += filter(None, sources)

    def shape(self, value: SSAValue) -> shapes.Shape:
        inferred = self.facts[value].shape
        return shape_of(value.type) if inferred is None else inferred


def _suppliers(nodes: list[tfg.NodeOp], outputs: Mapping[Any, str]) -> set[tfg.NodeOp | None]:
    """Constants, variables and what is computed from them alone, if an input's data meets them."""
    fixed: set[tfg.NodeOp | None] = set()
    for node in nodes:
        is_derived = node.inputs and fixed.issuperset(map(tfg.producer, node.inputs))
        if node.op_type in _WEIGHT_SOURCES or (is_derived and node.op_type not in PLACEHOLDERS):
            fixed.add(node)
    # An output that no input reaches has nothing else to show than how it is computed.
    constant = [node for node in map(tfg.producer, outputs) if node and node in fixed]
    shown = [n for n in tfg.needed_nodes(constant) if n.op_type not in _WEIGHT_SOURCES]
    return fixed.difference(shown, constant)


def _readable_depth(root: Group) -> int:
    depth, count = 1, len(root.at_depth(1))
    while count < (more := len(root.at_depth(depth + 1))) <= READABLE_BOXES:
        depth, count = depth + 1, more
    return depth


class _Canvas:
    """Boxes are named by number, so that a model's own names appear only inside quoted labels."""

    def __init__(self, view: _View, root: Group, depth: int) -> None:
        self._view, self._root, self._depth = view, root, depth
        self._nodes = [*view.names]
        groups = root.at_depth(depth) if root.children else []
        self._boxes = {group: f"n{i}" for i, group in enumerate(groups)}
        self._box_of: dict[object, str] = {
            self._nodes[item]: box for group, box in self._boxes.items() for item in group.items()
        }
        self._box_of |= {value: f"in{i}" for i, value in enumerate(view.inputs)}

    def picture(self) -> Picture:
        lines = [line for child in self._root.children for line in self._group(child, 1)]
        lines += (*self._ends(), *self._arrows())
        return Picture("\n".join([_HEADER, *lines, "}\n"]), self._depth, len(lines))

    def _group(self, group: Group, level: int) -> Iterator[str]:
        indent = "  " * level
        if group in self._boxes:
            yield f"{indent}{self._boxes[group]} [{self._box(group)}]"
            return
        yield f"{indent}subgraph cluster_{level}_{next(group.items())} {{"
        yield f'{indent}  graph [label={_quoted(group.label)}, style=rounded, color="#bbbbbb"]'
        for child in group.children:
            yield from self._group(child, level + 1)
        yield f"{indent}}}"

    def _box(self, group: Group) -> str:
        nodes = [self._nodes[item] for item in group.items()]
        if len(nodes) == 1 and nodes[0].op_type in PLACEHOLDERS:
            return self._end(group.label, nodes[0].outputs[0], _INPUT_COLOUR)
        counts = Counter(node.op_type for node in nodes)
        ops = sorted(counts, key=lambda op: (_kind(op), -counts[op]))
        shown = [op if counts[op] == 1 else f"{counts[op]} {op}" for op in ops]
        if len(shown) > _MOST_OPS_IN_LABEL:
            shown[_MOST_OPS_IN_LABEL:] = ["…"]
        is_named_after_op = shown == [group.label.rpartition("/")[2]]
        lines = [group.label] if is_named_after_op else [group.label, ", ".join(shown)]
        if len(nodes) == 1:
            callees = (callee.symbol.data for callee in tfg.callees(nodes[0]))
            lines += (f"@{name}" for name in callees if name != nodes[0].op_type)
        if parameters := sum(self._view.parameters[node] for node in nodes):
            lines.append(counted(parameters, "parameter"))
        colour = [*(colour for _, colour in _KINDS), _PLAIN_COLOUR][_kind(ops[0])]
        border = ", penwidth=2" if len(nodes) > 1 else ""
        return f'label={_quoted(*lines)}, fillcolor="{colour}"{border}'

    def _end(self, name: str, value: SSAValue, colour: str) -> str:
        type = f"{dtype_of(value.type) or '?'} {shapes.describe(self._view.shape(value))}"
        return f'label={_quoted(name, type)}, fillcolor="{colour}", style=filled'

    def _ends(self) -> Iterator[str]:
        for value, name in self._view.inputs.items():
            yield f"  {self._box_of[value]} [{self._end(name, value, _INPUT_COLOUR)}]"
        for i, (value, name) in enumerate(self._view.outputs.items()):
            if not tfg.is_control(value):
                yield f"  out{i} [{self._end(name, value, _OUTPUT_COLOUR)}]"
                if (source := self._source(value)) is not None:
                    yield f"  {source} -> out{i}"

    def _source(self, value: SSAValue) -> str | None:
        """Looks through an inlined call's IdentityN, which would seem to mix its tensors."""
        while (node := tfg.producer(value, "IdentityN")) and node not in self._box_of:
            assert isinstance(value, OpResult)
            value = node.inputs[value.index]
        return self._box_of.get(value) or self._box_of.get(tfg.producer(value))

    def _arrows(self) -> Iterator[str]:
        carried: dict[tuple[str, str], dict[SSAValue, None]] = {}
        for node in self._nodes:
            for value in node.operands if self._view.shows_controls else node.inputs:
                source, target = self._source(value), self._box_of[node]
                if source is not None and source != target:
                    carried.setdefault((source, target), {})[value] = None
        for (source, target), values in carried.items():
            data = [value for value in values if not tfg.is_control(value)]
            if len(data) > 1:
                style = f" [label={_quoted(f' {len(data)} tensors')}]"
            elif not data:
                style = " [style=dashed]"
            elif (shape := self._view.shape(data[0])) is not None:
                style = f" [label={_quoted(f' {shapes.describe(shape)}')}]"
            else:
                style = ""
            yield f"  {source} -> {target}{style}"


def _kind(op: str) -> int:
    return next((i for i, (pattern, _) in enumerate(_KINDS) if pattern.search(op)), len(_KINDS))


def _quoted(*lines: str) -> str:
    """A DOT label. Graphviz reads backslash escapes and `&name;` entities even inside quotes."""
    half = _LONGEST_LABEL // 2
    cut = (f"{s[:half]}…{s[-half:]}" if len(s) > _LONGEST_LABEL else s for s in lines)
    escapes = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})
    return '"{}"'.format("\\n".join(printable(each).translate(escapes) for each in cut))
