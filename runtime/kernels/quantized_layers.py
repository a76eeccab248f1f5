"""The eight-bit layers that the Graph Transform Tool's `quantize_nodes` writes.

Each tensor comes with the two ends of its `Range`, and so does each result.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from tfir.dialects.proto.dtypes import DType
from tfir.dialects.proto.tensors import Array
from tfir.runtime.kernels.activation import bias_add
from tfir.runtime.kernels.arguments import require, require_rank, require_shape
from tfir.runtime.kernels.convolution import Convolution
from tfir.runtime.kernels.joining import concat
from tfir.runtime.kernels.matmul import mat_mul
from tfir.runtime.kernels.numeric import finite_range, truncating_divide
from tfir.runtime.kernels.pooling import avg_pool, max_pool
from tfir.runtime.kernels.quantized_ranges import BYTE, WORD, Range, require_dtype
from tfir.runtime.kernels.registry import Kernel, kernel, plain_kernel
from tfir.runtime.kernels.resize import bilinear, grids, output_size
from tfir.runtime.kernels.shape import reshape

_LERP_UNIT = 1 << 7
"""A resize's weights are whole multiples of one over this."""


def _ranges(x: Array, y: Array, bounds: tuple[Array, ...]) -> tuple[Range, Range]:
    ranges = Range.of(x, *bounds[:2]), Range.of(y, *bounds[2:])
    for low, high, _ in ranges:
        require(low < high, f"a range must rise, got {low} to {high}")
    return ranges


def _product(multiply: Kernel, result: DType) -> Kernel:
    """Doubles hold the sums exactly, and unlike integers have BLAS."""
    require_dtype(result.numpy, WORD)

    def run(x: Array, y: Array, *bounds: Array) -> Any:
        require_dtype(x.dtype, BYTE)
        require_dtype(y.dtype, BYTE)
        left, right = _ranges(x, y, bounds)
        sums = multiply(x - np.float64(left.zero), y - np.float64(right.zero))
        ends = np.float32(left.step) * np.float32(right.step) * np.array(finite_range(WORD), "f")
        return Range(ends[0], ends[1], WORD).outputs(sums.astype(np.int64))

    return run


@kernel("QuantizedMul")
def quantized_multiply(*, Toutput: DType) -> Kernel:
    return _product(np.multiply, Toutput)


@kernel("QuantizedMatMul")
def quantized_mat_mul(*, transpose_a: bool, transpose_b: bool, Toutput: DType) -> Kernel:
    return _product(mat_mul(transpose_a=transpose_a, transpose_b=transpose_b), Toutput)


@kernel("QuantizedConv2D")
def quantized_convolution(*, op: str, attrs: Mapping[str, Any], out_type: DType) -> Kernel:
    return _product(Convolution.of(op, attrs), out_type)


@kernel("QuantizedAdd")
def quantized_add(*, Toutput: DType) -> Kernel:
    require_dtype(Toutput.numpy, WORD)

    def run(x: Array, y: Array, *bounds: Array) -> Any:
        left, right = _ranges(x, y, bounds)
        total = Range.around_zero([*left[:2], *right[:2]], 1 << 14)

        def converted(term: Array, source: Range, is_single: bool) -> Array:
            require_dtype(term.dtype, BYTE)
            if is_single:
                return total.clamped(total.precise_levels(source.precise_floats(term)))
            first, second = total.precise_levels(source.precise_floats([0, 1]))
            return total.clamped(first + term * (second - first))

        return total.outputs(
            converted(x, left, x.size == 1) + converted(y, right, y.size == 1 != x.size)
        )

    return run


@kernel("QuantizedBiasAdd")
def quantized_bias_add(*, out_type: DType) -> Kernel:
    require_dtype(out_type.numpy, WORD)

    def run(x: Array, bias: Array, *bounds: Array) -> Any:
        left, right = Range.of(x, *bounds[:2]), Range.of(bias, *bounds[2:])
        total = Range.around_zero([*left[:2], *right[:2]], 1 << 17)
        offsets = total.integers(right.floats(bias)) + total.zero
        return total.outputs(bias_add()(total.integers(left.floats(x)), offsets))

    return run


@kernel("QuantizedRelu", "QuantizedRelu6")
def quantized_relu(*, op: str, Tinput: DType, out_type: DType) -> Kernel:
    require_dtype(out_type.numpy, Tinput.numpy)

    def run(x: Array, low: Array, high: Array) -> Any:
        own = Range.of(x, low, high)
        zero, six = own.clamped(own.precise_levels(np.array([0, 6], "f")))
        return own.outputs(x.clip(zero, six if op == "QuantizedRelu6" else None))

    return run


@kernel("QuantizedAvgPool", "QuantizedMaxPool")
def quantized_pool(*, op: str, attrs: Mapping[str, Any]) -> Kernel:
    """An average is rounded towards zero."""
    pool = (avg_pool if op == "QuantizedAvgPool" else max_pool)(op=op, attrs=attrs)
    return lambda x, low, high: Range.of(x, low, high).outputs(pool(x.astype(np.float64)))


@plain_kernel("QuantizedReshape")
def quantized_reshape(x: Array, shape: Array, low: Array, high: Array) -> Any:
    return Range.of(x, low, high).outputs(reshape(x, shape))


@kernel("QuantizedConcat")
def quantized_concat(*, N: int) -> Kernel:
    def run(axis: Array, *inputs: Array) -> Any:
        values, ranges = inputs[:N], [Range.of(*inputs[i::N]) for i in range(N)]
        low, high = min(each.low for each in ranges), max(each.high for each in ranges)
        total = Range(np.minimum(low, 0), high, values[0].dtype)
        if total.dtype == WORD:
            total = Range.around_zero(total[:2], 1)
        parts = [
            x if own == total else total.integers(own.floats(x))
            for x, own in zip(values, ranges, strict=True)
        ]
        return total.outputs(concat(axis, *parts))

    return run


@kernel("QuantizedResizeBilinear")
def quantized_resize(*, align_corners: bool, half_pixel_centers: bool) -> Kernel:
    def run(x: Array, size: Array, low: Array, high: Array) -> Any:
        require_dtype(x.dtype, BYTE)
        require_rank(x, 4, "the images")
        layouts = grids(x.shape, output_size(size), align_corners, half_pixel_centers)
        rows, columns = map(bilinear, layouts)
        down, across = ((spans.weights[1] * _LERP_UNIT).astype(WORD) for spans in (rows, columns))
        left, right = (x.take(indices, 2).astype(WORD) for indices in columns.indices)
        lines = left * _LERP_UNIT + (right - left) * across[:, None]
        top, bottom = (lines.take(indices, 1) for indices in rows.indices)
        fixed = top + truncating_divide(bottom - top, _LERP_UNIT) * down[:, None, None]
        return Range.of(x, low, high).outputs((fixed + _LERP_UNIT // 2) // _LERP_UNIT)

    return run


@kernel("QuantizedBatchNormWithGlobalNormalization")
def quantized_batch_norm(
    *, variance_epsilon: float, scale_after_normalization: bool, out_type: DType
) -> Kernel:
    require_dtype(out_type.numpy, WORD)
    total = Range.around_zero([1], 1 << 20)

    def fixed(x: Any) -> Array:
        return total.clamped(total.precise_levels(x))

    def run(*inputs: Array) -> Any:
        x, mean, variance, beta, gamma = (
            Range.of(*inputs[i : i + 3]).precise_floats(inputs[i]) for i in range(0, 15, 3)
        )
        require_rank(x, 4, "the input")
        for parameter in (mean, variance, beta, gamma):
            require_shape(parameter, x.shape[-1:], "each parameter")
        gain = 1 / np.sqrt(variance + variance_epsilon)
        gain *= gamma if scale_after_normalization else 1
        scaled = truncating_divide(fixed(x) * fixed(gain), fixed(1))
        return total.outputs(scaled + fixed(beta - mean * gain))

    return run


@kernel("QuantizedInstanceNorm")
def quantized_instance_norm(*, attrs: Mapping[str, Any], min_separation: float) -> Kernel:
    def run(x: Array, low: Array, high: Array) -> Any:
        require_dtype(x.dtype, BYTE)
        require_rank(x, 4, "the input")
        require(low < high, f"a range must rise, got {low} to {high}")
        maps = x * np.float32(Range.of(x, low, high).step)
        deviation = np.sqrt(maps.var((1, 2), keepdims=True) + attrs["variance_epsilon"])
        maps = (maps - maps.mean((1, 2), keepdims=True)) / deviation
        ends = (attrs["given_y_min"], attrs["given_y_max"])
        start, stop = np.array(
            ends if attrs["output_range_given"] else (maps.min(), maps.max()), "f"
        )
        result = Range(start, max(stop, start + min_separation), BYTE)
        return result.outputs(result.integers(maps))

    return run
