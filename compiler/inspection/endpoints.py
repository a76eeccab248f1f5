"""A graph's inputs, and the tensors that are most likely its outputs.

A GraphDef does not say what its outputs are, so they are told from its form: where the
computation from the inputs ends, once what only trains, saves or reports is set aside.
"""

import re
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

from xdsl.ir import OpResult

from tfir.compiler.builder.elements import node_of, tensor_name
from tfir.compiler.graph import Graph
from tfir.compiler.signature_defs import tensor_names
from tfir.dialects import tfg
from tfir.dialects.proto.dtypes import DType
from tfir.dialects.proto.op_types import (
    BARE_PLACEHOLDERS,
    ENTERS,
    EXITS,
    INIT_TABLES,
    PLACEHOLDERS,
    SWITCHES,
)
from tfir.dialects.tf_type import dtype_of
from tfir.dialects.tfg import order, signature

_GRADIENT_SCOPE = re.compile(r"(^|/)(gradients|gradient_tape)(_\d+)?/")
_UPKEEP_SCOPE = re.compile(r"(^|/)(save|report_uninitialized_\w+|Initializer)(_\d+)?/")
_UPKEEP_OP = re.compile(r"Summary|Apply[A-Z]|^(Resource)?Assign|^(Save|Restore|MergeV2|Print)")
_RESULT_NAME = re.compile(
    r"output|(?<![a-z])out(?![a-z])|prob|pred|logit|softmax|score|result|class|detect|embed", re.I
)
_LOSS_NAME = re.compile(r"loss|cost\b|entropy|accuracy|metrics|regularizer", re.I)
_KNOB_NAME = re.compile(r"keep|drop|rate|training|phase|len|mask|state", re.I)
_PIVOTS = ("/switch_t", "/switch_f", "/pred_id")
_RESULT_OPS = frozenset(("ArgMax", "Identity", "LogSoftmax", "Sigmoid", "Softmax", "TopKV2"))
_BY_PRODUCT_OPS = frozenset(("Const", "Rank", "Shape", "Size", *EXITS, *SWITCHES))
# The other outputs of these are for their gradients, or for control flow.
_FIRST_OUTPUT_ONLY = re.compile(r"FusedBatchNorm|Merge$|CrossEntropyWithLogits$")


class Input(NamedTuple):
    value: OpResult
    is_required: bool
    """Whether the graph has no value of its own for it."""


class Output(NamedTuple):
    value: OpResult
    is_evident: bool
    """Whether it is a result beyond reasonable doubt, and no leftover."""


def find_tensor(graph: Graph, name: str) -> OpResult:
    """A tensor by its name, in which `:0` may be left out."""
    found = graph.find(name)
    found = graph.find(f"{name}:0") if isinstance(found, tfg.NodeOp) else found
    assert isinstance(found, OpResult)
    return found


def is_placeholder(node: tfg.NodeOp) -> bool:
    """Whether the node fails unless it is fed."""
    return node.op_type in BARE_PLACEHOLDERS


def inputs(graph: Graph) -> list[Input]:
    """The declared feeds and the placeholders, short of those that only load or save the model."""
    internal = {find_tensor(graph, name) for _, feeds in graph.startup for name in feeds}
    placeholders = (
        node.outputs[0] for node in tfg.nodes(graph.body, *PLACEHOLDERS) if not is_upkeep(node)
    )
    declared = (find_tensor(graph, name) for name in graph.interface.feeds)
    values = [each for each in dict.fromkeys((*declared, *placeholders)) if each not in internal]
    return [Input(value, is_placeholder(node_of(value))) for value in values]


def outputs(graph: Graph) -> list[Output]:
    """The outputs that the model declares, or else the likely ones, the likeliest first."""
    if declared := _declared(graph):
        return [Output(value, True) for value in declared]
    nodes = order.in_order(graph.body.block)
    flow = _Flow(nodes, {node_of(each.value) for each in inputs(graph)})
    ends = flow.ends(nodes)
    # What no input reaches is a result only in a graph that computes nothing else.
    ends = [node for node in ends if flow.depth[node]] or ends
    evident = {node for node in ends if not flow.is_doubtful(node)} or set(ends)
    inner = [n for n in nodes if flow.depth[n] and _is_called_a_result(n) and flow.can_be_result(n)]
    ranked = sorted(
        dict.fromkeys([*ends, *inner]), key=lambda node: (node not in evident, -flow.score(node))
    )
    return [Output(value, node in evident) for node in ranked for value in _results(node)]


def _declared(graph: Graph) -> list[OpResult]:
    names = [*graph.interface.fetches]
    for each in graph.signatures.values():
        names += tensor_names(each.outputs)
    values: list[OpResult] = []
    for found in map(graph.find, names):
        if not isinstance(found, tfg.NodeOp):
            values.append(found)
        elif not is_upkeep(found):
            values += _results(found)
    return [*dict.fromkeys(values)]


def start_tables(graph: Graph, needed: Iterable[tfg.NodeOp]) -> None:
    """A frozen graph cannot say how it starts, but its table initializer has a customary name."""
    has_tables = INIT_TABLES in graph and any("Table" in node.op_type for node in needed)
    if has_tables and not graph.startup:
        graph.startup = [(INIT_TABLES, {})]


def short_name(value: OpResult) -> str:
    """A tensor's name as a command line takes it."""
    return tensor_name(value).removesuffix(":0")


def _results(node: tfg.NodeOp) -> list[OpResult]:
    values = node.outputs[:1] if _FIRST_OUTPUT_ONLY.search(node.op_type) else node.outputs
    return [each for each in values if dtype_of(each.type) not in (DType.resource, DType.variant)]


def is_upkeep(node: tfg.NodeOp) -> bool:
    """Whether the node initializes, updates, saves or reports on the model."""
    declared = signature.find(node.op_type)
    if declared is not None and declared.takes_references and declared.gives_references:
        return not node.op_type.startswith("Ref")
    return bool(_UPKEEP_OP.search(node.op_type) or _UPKEEP_SCOPE.search(node.node_name))


class _Flow:
    """How the data of a graph's inputs flows through its nodes, which come producers first."""

    def __init__(self, nodes: list[tfg.NodeOp], fed: set[tfg.NodeOp]) -> None:
        self.depth: dict[tfg.NodeOp, int] = {}
        """The number of nodes on the longest path from an input; 0 if there is no such path."""
        self._loops: dict[tfg.NodeOp, int] = {}  # how many TF1 loops a node is inside
        for node in nodes:
            depth = _greatest(self.depth, _sources(node))
            self.depth[node] = depth + (depth > 0 or node in fed)
            step = (node.op_type in ENTERS) - (node.op_type in EXITS)
            self._loops[node] = _greatest(self._loops, map(node_of, node.operands)) + step
        self._gradients = _downstream(nodes, lambda node: _GRADIENT_SCOPE.search(node.node_name))
        forward = [node for node in nodes if node not in self._gradients]
        self._deepest = _greatest(self.depth, forward) or 1
        self._judging: set[tfg.NodeOp] = set()  # the losses and metrics of a graph that trains
        if self._gradients:
            labels = self._labels(forward, fed)
            self._judging = _downstream(
                forward, lambda node: node in labels or _LOSS_NAME.search(node.node_name)
            )

    def _labels(self, nodes: list[tfg.NodeOp], fed: set[tfg.NodeOp]) -> set[tfg.NodeOp]:
        """The inputs that gradients need and no layer takes."""
        learned = _downstream(nodes, lambda node: node.op_type.startswith("Var"))
        features: list[tfg.NodeOp] = []
        for node in nodes:
            sources = _sources(node)
            if any(each in learned and not self.depth.get(each) for each in sources):
                features += (each for each in sources if each not in learned)
        training = fed.intersection(tfg.needed_nodes(self._gradients))
        unused = training.difference(tfg.needed_nodes(features))
        return {n for n in unused if is_placeholder(n) and not _KNOB_NAME.search(n.node_name)}

    def ends(self, nodes: list[tfg.NodeOp]) -> list[tfg.NodeOp]:
        """Where the computation stops, or goes on only into losses, gradients and summaries."""
        found = []
        for node in filter(self.can_be_result, nodes):
            users = [user for user in tfg.consumers(node.outputs) if "Summary" not in user.op_type]
            if node in self._gradients:
                if not users and not _GRADIENT_SCOPE.search(node.node_name):
                    found.append(node)
            elif node in self._judging:
                if self._gradients.issuperset(users) and _is_named(node):
                    found.append(node)
            elif all(user in self._gradients or user in self._judging for user in users):
                is_for_accuracy = users and node.op_type == "ArgMax" and not _is_named(node)
                found.append(_sources(node)[0] if is_for_accuracy else node)
        return found

    def can_be_result(self, node: tfg.NodeOp) -> bool:
        is_plumbing = self._loops[node] > 0 or node.node_name.endswith(_PIVOTS)
        is_excluded = is_plumbing or node.op_type in PLACEHOLDERS or is_upkeep(node)
        return not is_excluded and bool(_results(node))

    def is_doubtful(self, node: tfg.NodeOp) -> bool:
        """Whether it is a loss, or what TensorFlow leaves unused when it builds something else."""
        if node in self._judging:
            return True
        is_by_product = node.control.first_use is not None or node.op_type in _BY_PRODUCT_OPS
        return is_by_product and not _is_named(node)

    def score(self, node: tfg.NodeOp) -> float:
        """Late nodes count most, and then those whose name or op suggests a result."""
        name = node.node_name
        return (
            min(self.depth[node] / self._deepest, 1)
            + 0.5 * bool(_RESULT_NAME.search(name))
            + 0.25 * (_is_named(node) + (node.op_type in _RESULT_OPS) + ("/" not in name))
            - (node in self._judging or bool(_LOSS_NAME.search(name)))
        )


def _sources(node: tfg.NodeOp) -> list[tfg.NodeOp]:
    return [*map(node_of, node.inputs)]


def _downstream(
    nodes: list[tfg.NodeOp], is_start: Callable[[tfg.NodeOp], object]
) -> set[tfg.NodeOp]:
    """The starting nodes, and all that is computed from them."""
    found: set[tfg.NodeOp] = set()
    for node in nodes:
        if is_start(node) or (found and not found.isdisjoint(_sources(node))):
            found.add(node)
    return found


def _greatest(numbers: Mapping[tfg.NodeOp, int], nodes: Iterable[tfg.NodeOp]) -> int:
    """The source of a loop's back edge has no number yet."""
    return max((numbers.get(node, 0) for node in nodes), default=0)


def _is_named(node: tfg.NodeOp) -> bool:
    """Whether someone chose the node's name. By default it is named after its op."""
    stem = node.node_name.rpartition("/")[2].rstrip("0123456789").replace("_", "").lower()
    return not node.op_type.lower().startswith(stem)


def _is_called_a_result(node: tfg.NodeOp) -> bool:
    return _is_named(node) and bool(_RESULT_NAME.search(node.node_name.rpartition("/")[2]))
