"""Ops that read checkpoints."""

import os
import re
from collections.abc import Sequence
from functools import partial

from tfir.dialects.proto.dtypes import DType
from tfir.dialects.proto.errors import InvalidArgumentError, NotFoundError
from tfir.dialects.proto.tensors import Array
from tfir.runtime.checkpoint import slices
from tfir.runtime.checkpoint.readers import Bundle, SliceTables, reading
from tfir.runtime.kernels import sandbox
from tfir.runtime.kernels.arguments import require, scalar, vector
from tfir.runtime.kernels.context import CURRENT_RUN, Context
from tfir.runtime.kernels.registry import Kernel, kernel, plain_kernel

_ANY_SHARD = re.compile(rb"(.*)-\?{5}-of-(\d{5})", re.DOTALL)


def _open(context: Context, prefix: bytes) -> Bundle | SliceTables:
    """A prefix with no index names a file of the first format, or is the pattern of its shards."""
    open_file = partial(sandbox.open_file, context, given_as=prefix)
    if sharded := _ANY_SHARD.fullmatch(prefix):
        count = int(sharded[2])
        names = (_shard_name(sharded[1], shard, count) for shard in range(count))
        return SliceTables(map(open_file, names))
    try:
        return Bundle(lambda suffix: open_file(prefix + suffix.encode()))
    except NotFoundError:
        if not os.path.isfile(prefix):
            raise
    return SliceTables([open_file(prefix)])


def _restore(context: Context, prefix: bytes, name: bytes, spec: bytes, dtype: DType) -> Array:
    # An old graph has a node for each variable. They share one reading of the index.
    opened = CURRENT_RUN.get().resources
    if (Bundle, prefix) not in opened:
        opened[Bundle, prefix] = _open(context, prefix)
    what = f"tensor {os.fsdecode(name)!r} of checkpoint {os.fsdecode(prefix)}"
    with reading(what):
        saved = opened[Bundle, prefix].find(name)
    try:
        require(saved.dtype is dtype, f"expected {dtype}, but {saved.dtype} was saved")
        region = slices.parse(spec, saved.shape)
    except InvalidArgumentError as error:
        raise InvalidArgumentError(f"{what}: {error.message}") from None
    with reading(what):
        return slices.assemble(region, saved.pieces, dtype.numpy)


@kernel("RestoreV2")
def restore_v2(*, dtypes: Sequence[DType], context: Context) -> Kernel:
    def run(prefix: Array, tensor_names: Array, shape_and_slices: Array) -> list[Array]:
        names, specs = vector(tensor_names, "tensor_names"), vector(shape_and_slices, "the slices")
        require(len(names) == len(specs) == len(dtypes), "each tensor needs a name and a slice")
        return [
            *map(partial(_restore, context, scalar(prefix, "the prefix")), names, specs, dtypes)
        ]

    return run


@kernel("Restore", "RestoreSlice")
def restore(*, dt: DType, context: Context) -> Kernel:
    def run(pattern: Array, name: Array, spec: Array | None = None) -> Array:
        return _restore(
            context, pattern.item(), name.item(), b"" if spec is None else spec.item(), dt
        )

    return run


def _shard_name(base: bytes, shard: int, count: int) -> bytes:
    return b"%s-%05d-of-%05d" % (base, shard, count)


@plain_kernel("ShardedFilename")
def sharded_filename(base: Array, shard: Array, count: Array) -> bytes:
    return _shard_name(
        scalar(base, "basename"), scalar(shard, "shard"), scalar(count, "num_shards")
    )


@plain_kernel("ShardedFilespec")
def sharded_filespec(base: Array, count: Array) -> bytes:
    return b"%s-?????-of-%05d" % (scalar(base, "basename"), scalar(count, "num_shards"))
