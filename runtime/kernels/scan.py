"""Running totals along an axis."""

import numpy as np

from tfir.dialects.proto.tensors import Array
from tfir.runtime.kernels.arguments import normalize_axis, scalar, widen
from tfir.runtime.kernels.registry import Kernel, kernel

_SCANS: dict[str, np.ufunc] = {
    "Cumprod": np.multiply,
    "Cumsum": np.add,
    "CumulativeLogsumexp": np.logaddexp,
}


@kernel(*_SCANS)
def scan(*, op: str, exclusive: bool, reverse: bool) -> Kernel:
    ufunc = _SCANS[op]
    direction = slice(None, None, -1 if reverse else 1)

    def run(x: Array, axis: Array) -> Array:
        along = normalize_axis(scalar(axis, "axis"), x.ndim)
        wide = widen(x)
        result = np.empty(x.shape, wide.dtype)
        source, target = (array.swapaxes(0, along)[direction] for array in (wide, result))
        if exclusive:
            target[:1] = ufunc.identity
            source, target = source[:-1], target[1:]
        ufunc.accumulate(source, 0, wide.dtype, target)
        return result.astype(x.dtype, copy=False)

    return run
