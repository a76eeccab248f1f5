"""Special functions. Most come from SciPy, which is imported at the first call."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tfir.dialects.proto.errors import ResourceExhaustedError
from tfir.dialects.proto.tensors import Array
from tfir.runtime.kernels.elementwise import require_same_shape
from tfir.runtime.kernels.halves import unary_kernel
from tfir.runtime.kernels.numeric import in_blocks, widened
from tfir.runtime.kernels.registry import Kernel, kernel

# Minimax fits for float32, highest power first. Their relative error is below 1e-7.
ERF_POLYNOMIAL = (
    1.41855004e-07,
    -5.6685168e-06,
    8.76375257e-05,
    -0.000619785021,
    -0.000191830602,
    0.102769056,
    1.12837927,
)
"""erf(x) = tanh(x P(x^2))."""
ERFC_POLYNOMIAL = (
    -30.2710857,
    72.9193355,
    -62.4325326,
    17.8371077,
    -0.866156585,
    3.24599715,
    1.94444792,
    1.12952765,
    0.564172078,
)
"""erfc(x) = t P(t) exp(-x^2) for x >= 0, where t = 1 / (x + 2)."""

_MAX_TERMS = 2000
_MAX_ZETA_TERMS = 100_000


def _scipy() -> Any:
    import scipy.special

    return scipy.special


def _polynomial(coefficients: Sequence[float], x: Array) -> Array:
    result = x * coefficients[0]
    for coefficient in coefficients[1:-1]:
        result += coefficient
        result *= x
    result += coefficients[-1]
    return result


def _erf_float32(x: Array) -> Array:
    result = _polynomial(ERF_POLYNOMIAL, x * x)
    result *= x
    return np.tanh(result, out=result)


def _erfc_float32(x: Array) -> Any:
    t = 1 / (np.abs(x) + 2)
    tail = _polynomial(ERFC_POLYNOMIAL, t)
    tail *= t
    tail *= np.exp(-x * x)
    return np.abs((x < 0) * np.float32(2) - tail)  # erfc(-x) = 2 - erfc(x), without a branch


@unary_kernel("Erf")
@widened
def erf(x: Array) -> Any:
    """Every GELU needs it, and a fit is faster than SciPy both to start and to run."""
    return in_blocks(_erf_float32, x) if x.dtype == np.float32 else _scipy().erf(x)


@unary_kernel("Erfc")
@widened
def erfc(x: Array) -> Any:
    return in_blocks(_erfc_float32, x) if x.dtype == np.float32 else _scipy().erfc(x)


def _polygamma(order: Array, x: Array) -> Array:
    digamma = np.where(x == 0, np.nan, _scipy().psi(x))
    higher = (-1.0) ** (order + 1) * _scipy().gamma(order + 1) * _zeta(order + 1, x)
    return np.where(order == 0, digamma, np.where(order == np.floor(order), higher, np.nan))


def _zeta(x: Array, q: Array) -> Array:
    """At a pole the limit is infinite only for an even exponent; otherwise its sign is unknown."""
    at_pole = (q <= 0) & (q == np.floor(q)) & (x > 1)
    if ((q < -_MAX_ZETA_TERMS) & (q != np.floor(q))).any():
        raise ResourceExhaustedError(
            f"the series is too long for arguments below -{_MAX_ZETA_TERMS}"
        )
    return np.where(at_pole & (x % 2 != 0), np.nan, _scipy().zeta(x, q))


def _betainc(a: Array, b: Array, x: Array) -> Any:
    require_same_shape(*[value for value in (a, b, x) if value.ndim] or [x])
    # If just one of a and b is 0, all the mass is at one end, and the result is the same for any x.
    at_one_end = (np.minimum(a, b) == 0) & (a != b) & (x >= 0) & (x <= 1)
    return np.where(at_one_end, a == 0, _scipy().betainc(a, b, x))


def _lower_series(a: Array, x: Array) -> Array:
    """P(a, x) divided by x^a exp(-x) / Gamma(a)."""
    term = 1 / a
    total = term.copy()
    for n in range(1, _MAX_TERMS):
        term = term * x / (a + n)
        total += term
        if not (term.real > 1e-17 * total.real).any():
            break
    return total


def _upper_fraction(a: Array, x: Array) -> Array:
    """Q(a, x) divided by x^a exp(-x) / Gamma(a): Legendre's continued fraction, from its tail."""
    depth = int(min(120 + 4 * np.sqrt(a.real.max(initial=0)), _MAX_TERMS))
    tail = np.zeros_like(a)
    for n in range(depth, 0, -1):
        tail = n * (a - n) / (x + 2 * n + 1 - a + tail)
    return np.asarray(1 / (x + 1 - a + tail))


def _scaled_igamma_derivative(a: Array, x: Array) -> Array:
    """dP(a, x)/da divided by x^a exp(-x) / Gamma(a). A complex step differentiates the sums."""
    step = 1e-30
    a, x = np.broadcast_arrays(a, x)
    sums = np.full(a.shape, np.nan, complex)
    valid = (a > 0) & (x > 0)
    upper = valid & (x > 1) & (x > a)
    lower = valid & ~upper
    sums[upper] = -_upper_fraction(a[upper] + 1j * step, x[upper])
    sums[lower] = _lower_series(a[lower] + 1j * step, x[lower])
    return np.asarray((np.log(x) - _scipy().psi(a)) * sums.real + sums.imag / step)


def _igamma_grad_a(a: Array, x: Array) -> Array:
    scale = np.exp(a * np.log(x) - x - _scipy().gammaln(a))
    return np.where((x == 0) | (x == np.inf), 0, scale * _scaled_igamma_derivative(a, x))


_SCIPY_NAMES = {
    "BesselI0": "i0",
    "BesselI0e": "i0e",
    "BesselI1": "i1",
    "BesselI1e": "i1e",
    "BesselJ0": "j0",
    "BesselJ1": "j1",
    "Dawsn": "dawsn",
    "Erfinv": "erfinv",
    "Ndtri": "ndtri",
    "Spence": "spence",
}

# Those that SciPy lacks, or defines otherwise at the edge of their domain.
_FORMULAS: dict[str, Callable[..., Any]] = {
    "BesselK0": lambda x: _scipy().k0(np.maximum(x, 0)),
    "BesselK0e": lambda x: _scipy().k0e(np.maximum(x, 0)),
    "BesselK1": lambda x: _scipy().k1(np.maximum(x, 0)),
    "BesselK1e": lambda x: _scipy().k1e(np.maximum(x, 0)),
    "BesselY0": lambda x: _scipy().y0(np.maximum(x, 0)),
    "BesselY1": lambda x: _scipy().y1(np.maximum(x, 0)),
    "Betainc": _betainc,
    "Digamma": lambda x: np.where(x == 0, -np.inf, _scipy().psi(x)),
    "Expint": lambda x: np.where(x < 0, np.nan, _scipy().expi(x)),
    "FresnelCos": lambda x: _scipy().fresnel(x)[1],
    "FresnelSin": lambda x: _scipy().fresnel(x)[0],
    "Igamma": lambda a, x: np.where(x == 0, 0, np.where(a > 0, _scipy().gammainc(a, x), np.nan)),
    "IgammaGradA": _igamma_grad_a,
    "Igammac": lambda a, x: np.where(a > 0, _scipy().gammaincc(a, x), np.nan),
    "Lgamma": lambda x: np.where(np.isinf(x), np.inf, _scipy().gammaln(x)),
    "Polygamma": _polygamma,
    "RandomGammaGrad": lambda a, x: np.where(x == 0, 0, -x * _scaled_igamma_derivative(a, x)),
    "Zeta": _zeta,
}


@kernel(*_SCIPY_NAMES, *_FORMULAS)
def special_function(*, op: str) -> Kernel:
    def run(*inputs: Array) -> Any:
        function = _FORMULAS.get(op) or getattr(_scipy(), _SCIPY_NAMES[op])
        return function(*[x.astype(np.float64) for x in inputs]).astype(inputs[0].dtype)

    return run
