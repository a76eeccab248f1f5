"""Ops that read, write or keep the diagonals of matrices."""

import math
from typing import NamedTuple

import numpy as np

from tfir.dialects.proto.tensors import Array
from tfir.runtime.kernels.arguments import require, require_rank, scalar, zeros
from tfir.runtime.kernels.registry import Kernel, kernel, plain_kernel


class Band(NamedTuple):
    """Diagonals `lower` to `upper` of a matrix. Packed, they are rows, the highest first."""

    rows: int
    columns: int
    lower: int
    upper: int

    @property
    def packed_shape(self) -> tuple[int, ...]:
        longest = min(self.rows + min(self.upper, 0), self.columns - max(self.lower, 0))
        return (longest,) if self.lower == self.upper else (self.upper - self.lower + 1, longest)

    def cells(self, align: str) -> tuple[Array, Array, Array]:
        """Which packed cells are not padding, and the row and the column of each of those.

        `align` names the side that short superdiagonals keep to, then that of subdiagonals.
        """
        longest = self.packed_shape[-1]
        k = np.arange(self.upper, self.lower - 1, -1)[:, None]
        top, left = np.maximum(-k, 0), np.maximum(k, 0)
        length = np.minimum(self.rows - top, self.columns - left)
        to_right = np.where(k > 0, align.startswith("RIGHT"), align.endswith("RIGHT"))
        step = np.arange(longest) - to_right * (longest - length)
        used = (step >= 0) & (step < length)
        return used.reshape(self.packed_shape), (top + step)[used], (left + step)[used]


def _limits(k: Array | None) -> tuple[int, int]:
    if k is None:
        return 0, 0
    require(k.ndim <= 1 and k.size in (1, 2), "k must be one diagonal or a pair of them")
    lower, upper = k.item(0), k.item(-1)
    require(lower <= upper, f"k = [{lower}, {upper}] must not decrease")
    return lower, upper


def _matrix_shape(x: Array) -> tuple[int, int]:
    require(x.ndim >= 2, f"the input must have rank 2 or more, got shape {list(x.shape)}")
    return x.shape[-2], x.shape[-1]


def _band_of(x: Array, k: Array | None) -> Band:
    band = Band(*_matrix_shape(x), *_limits(k))
    for limit in (band.lower, band.upper):
        require(
            limit == 0 or -band.rows < limit < band.columns,
            f"a matrix of shape [{band.rows}, {band.columns}] has no diagonal {limit}",
        )
    return band


def _filled(shape: tuple[int, ...], like: Array, padding: Array | None) -> Array:
    if padding is None:
        return zeros(shape, like.dtype)
    require_rank(padding, 0, "padding_value")
    return np.full(shape, padding, like.dtype)


def _write(matrices: Array, band: Band, packed: Array, align: str) -> Array:
    expected = matrices.shape[:-2] + band.packed_shape
    require(
        packed.shape == expected,
        f"the diagonals must have shape {list(expected)}, got {list(packed.shape)}",
    )
    if matrices.size:
        used, row, column = band.cells(align)
        matrices[..., row, column] = packed if used.shape == row.shape else packed[..., used]
    return matrices


@kernel("MatrixDiag", "MatrixDiagV2", "MatrixDiagV3", "BatchMatrixDiag")
def matrix_diag(*, align: str = "LEFT_LEFT") -> Kernel:
    def run(
        packed: Array,
        k: Array | None = None,
        num_rows: Array | None = None,
        num_cols: Array | None = None,
        padding: Array | None = None,
    ) -> Array:
        lower, upper = _limits(k)
        packed_rank = 1 if lower == upper else 2
        require(packed.ndim >= packed_rank, f"the diagonals must have rank {packed_rank} or more")
        least_rows = packed.shape[-1] - min(upper, 0)
        least_columns = packed.shape[-1] + max(lower, 0)
        rows = -1 if num_rows is None else scalar(num_rows, "num_rows")
        columns = -1 if num_cols is None else scalar(num_cols, "num_cols")
        if rows == columns == -1:
            rows = columns = max(least_rows, least_columns)
        rows = least_rows if rows == -1 else rows
        columns = least_columns if columns == -1 else columns
        require(
            min(rows - least_rows, columns - least_columns) == 0,
            f"diagonals of length {packed.shape[-1]} do not fit shape [{rows}, {columns}]",
        )
        result = _filled((*packed.shape[:-packed_rank], rows, columns), packed, padding)
        return _write(result, Band(rows, columns, lower, upper), packed, align)

    return run


@kernel("MatrixSetDiag", "MatrixSetDiagV2", "MatrixSetDiagV3", "BatchMatrixSetDiag")
def matrix_set_diag(*, align: str = "LEFT_LEFT") -> Kernel:
    return lambda x, packed, k=None: _write(x.copy(), _band_of(x, k), packed, align)


@kernel("MatrixDiagPart", "MatrixDiagPartV2", "MatrixDiagPartV3", "BatchMatrixDiagPart")
def matrix_diag_part(*, align: str = "LEFT_LEFT") -> Kernel:
    def run(x: Array, k: Array | None = None, padding: Array | None = None) -> Array:
        band = _band_of(x, k)
        if band.lower == band.upper:
            return x.diagonal(band.lower, -2, -1)
        result = _filled(x.shape[:-2] + band.packed_shape, x, padding)
        if result.size:
            used, row, column = band.cells(align)
            result[..., used] = x[..., row, column]
        return result

    return run


@plain_kernel("MatrixBandPart", "BatchMatrixBandPart")
def matrix_band_part(x: Array, num_lower: Array, num_upper: Array) -> Array:
    rows, columns = _matrix_shape(x)
    below, above = scalar(num_lower, "num_lower"), scalar(num_upper, "num_upper")
    require(below <= rows, f"num_lower must be at most {rows}, got {below}")
    require(above <= columns, f"num_upper must be at most {columns}, got {above}")
    if not x.size or (below < 0 and above < 0):
        return x
    keep = np.tri(rows, columns, columns if above < 0 else above, bool)
    if below >= 0:
        keep &= ~np.tri(rows, columns, -below - 1, bool)
    result = zeros(x.shape, x.dtype)
    np.copyto(result, x, where=keep)
    return result


@plain_kernel("Diag")
def diag(diagonal: Array) -> Array:
    require(diagonal.ndim, "the diagonal must have rank 1 or more")
    return np.diagflat(diagonal).reshape(diagonal.shape * 2)


@plain_kernel("DiagPart")
def diag_part(x: Array) -> Array:
    shape = x.shape[: x.ndim // 2]
    require(x.shape == shape * 2, f"shape {list(x.shape)} must be two equal halves")
    return x.reshape(math.prod(shape), math.prod(shape)).diagonal().reshape(shape)
