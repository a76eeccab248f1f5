"""What each op means in primitives, one file to a family. `table` explains how to write a rule."""

from tfir.passes.native.rules import (  # noqa: F401 - importing a family registers its rules
    complex_numbers,
    contraction,
    control_flow,
    elementwise,
    fourier,
    gradients,
    indexing,
    lists,
    movement,
    ranking,
    reduction,
    sweeps,
    windowed,
)
