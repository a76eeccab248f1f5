"""Coefficients that approximate a function on an interval, lowest power first."""

from collections.abc import Callable
from functools import cache

import numpy as np

_SAMPLES = 200
_REFINEMENTS = 6


@cache
def polynomial(f: Callable[[float], float], low: float, high: float, degree: int) -> list[float]:
    """Through Chebyshev's points, which is near the best of that degree."""
    series = np.polynomial.Chebyshev.interpolate(np.vectorize(f), degree, (low, high))
    return [float(c) for c in series.convert(kind=np.polynomial.Polynomial).coef]


@cache
def ratio(
    f: Callable[[float], float], high: float, above: int, below: int
) -> tuple[list[float], list[float]]:
    """P and Q of those degrees, for which P / Q has a small relative error from 0 to `high`.

    Both start with 1, as `f` must. P - f Q is linear in the coefficients, and weighing it by the
    previous Q turns it into the error of the ratio.
    """
    x = high * np.sin(np.linspace(0, np.pi / 2, _SAMPLES)) ** 3
    y, powers = np.vectorize(f)(x), np.vander(x, max(above, below) + 1, increasing=True)[:, 1:]
    system = np.hstack([powers[:, :above], -y[:, None] * powers[:, :below]])
    divisor = np.ones_like(x)
    for _ in range(_REFINEMENTS):
        weights = 1 / (y * divisor)
        found = np.linalg.lstsq(system * weights[:, None], (y - 1) * weights, rcond=None)[0]
        divisor = 1 + powers[:, :below] @ found[above:]
    return [1, *found[:above].tolist()], [1, *found[above:].tolist()]
