"""The passes between lowering and code generation, in order."""

from tfir.dialects.prim import ops
from tfir.passes.native.band import BandKernels
from tfir.passes.native.elide_copies import elide_copies
from tfir.passes.native.fuse import fuse
from tfir.passes.native.hoist import hoist
from tfir.passes.native.partition import PartitionPrim
from tfir.passes.native.postpone import postpone_checks
from tfir.passes.native.simplify import simplify


def to_kernels(function: ops.FuncOp, threads: int, cache_bytes: int) -> None:
    simplify(function)
    hoist(function)
    fuse(function)
    elide_copies(function)
    postpone_checks(function)
    PartitionPrim(threads, cache_bytes).rewrite(function)
    BandKernels(threads, cache_bytes).rewrite(function)
