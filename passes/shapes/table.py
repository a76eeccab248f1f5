"""The table of shape rules.

A rule takes the node and a `Fact` for each input. It returns a `Shape` or a `Fact` for the first
output, or a list of them for the leading outputs; the others are unknown. It may assume that the
op succeeds, and raises `InvalidArgumentError` where it sees that the op cannot.
"""

from collections.abc import Callable
from typing import TypeAlias, TypeVar

from tfir.dialects.proto.shapes import Shape
from tfir.passes.shapes.facts import Fact

Outputs: TypeAlias = Shape | Fact | list[Shape | Fact]
Rule: TypeAlias = Callable[..., Outputs]
R = TypeVar("R", bound=Rule)

RULES: dict[str, Rule] = {}


def rule(op_types: str) -> Callable[[R], R]:
    """Register the rule for some ops, named with spaces between them."""

    def register(function: R) -> R:
        for op_type in op_types.split():
            assert op_type not in RULES, f"{op_type} has two shape rules"
            RULES[op_type] = function
        return function

    return register
