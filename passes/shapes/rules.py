"""One node's output facts from its input facts."""

from collections.abc import Sequence

from tfir.dialects import tfg
from tfir.dialects.proto.errors import OpError
from tfir.dialects.proto.shapes import MAX_RANK
from tfir.dialects.tf_type import dtype_of
from tfir.passes.shapes import arithmetic, indexing, layout, lists, neural  # noqa: F401
from tfir.passes.shapes.facts import Dims, Fact, Unknown
from tfir.passes.shapes.table import RULES


def infer(node: tfg.NodeOp, inputs: Sequence[Fact]) -> list[Fact]:
    """What holds of each output if the node succeeds; a located error if it cannot.

    Nothing is computed: only constants, identities and ops such as Shape give a `value`.
    """
    found = None
    if (rule := RULES.get(node.op_type)) is not None:
        try:
            found = rule(node, *inputs)
        except Unknown:
            pass
        except OpError as error:
            raise node.locate(error) from None
    leading = found if isinstance(found, list) else [found]
    facts = []
    for index, output in enumerate(node.outputs):
        each = leading[index] if index < len(leading) else None
        if not isinstance(each, Fact):
            each = Fact(dtype_of(output.type), each if each is None or _can_exist(each) else None)
        facts.append(each)
    return facts


def _can_exist(dims: Dims) -> bool:
    """Without this limit, a chain of nodes could double the size of a fact at each step."""
    return len(dims) <= MAX_RANK and max(filter(None, dims), default=0) < 1 << 63
