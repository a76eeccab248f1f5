"""What each op means in primitives, one file to a family. `table` explains how to write a rule."""

from tfir.passes.native.rules import (  # noqa: F401 - importing a family registers its rules
    contraction,
    control_flow,
    elementwise,
    indexing,
    lists,
    movement,
    ranking,
    reduction,
    sweeps,
    windowed,
)
