"""Ops that fail on an infinity or a NaN."""

import numpy as np

from tfir.dialects.proto.errors import InvalidArgumentError
from tfir.dialects.proto.tensors import Array
from tfir.runtime.kernels.registry import Kernel, kernel


@kernel("CheckNumerics", "CheckNumericsV2")
def check_numerics(*, message: str) -> Kernel:
    def run(x: Array) -> Array:
        if np.isfinite(x).all():
            return x
        kinds = {"-Inf": x == -np.inf, "+Inf": x == np.inf, "NaN": np.isnan(x)}
        found = " and ".join(name for name, where in kinds.items() if where.any())
        raise InvalidArgumentError(f"{message}: the tensor has {found} values")

    return run
