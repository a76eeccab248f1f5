"""Single-op cases for time_kernels.py. Each family is a function of `n`, the side of a matrix.

Arrays are fed, and Python values become constants. A tuple is a list input.
"""

from typing import NamedTuple

import numpy as np

import tfir

RANDOM = np.random.default_rng(0)
STEMS = "the Quick, brown fox2 jumps over a LAZY dog! café at 10:45"
ONES, HALVING = [1, 1, 1, 1], [1, 2, 2, 1]
SAME = {"strides": ONES, "padding": "SAME"}
POOL = {"ksize": [1, 3, 3, 1], "strides": HALVING, "padding": "SAME"}


class Case(NamedTuple):
    name: str
    """The op, and after a space whatever tells this case from the op's others."""
    inputs: tuple
    attrs: dict


def case(name, *inputs, **attrs):
    return Case(name, inputs, attrs)


def normal(*shape):
    return RANDOM.standard_normal(shape, np.float32)


def unit(*shape):
    return RANDOM.random(shape, np.float32)


def ids(limit, *shape):
    return RANDOM.integers(0, limit, shape, np.int32)


def words(count, length=1):
    """Lines of made-up words, which repeat by Zipf's law."""
    stems = STEMS.split()
    ranks = RANDOM.zipf(1.2, (count, length)).tolist()
    lines = (" ".join(f"{stems[rank % 12]}{rank // 12 or ''}" for rank in row) for row in ranks)
    return np.array([line.encode() for line in lines], object)


def elementwise(n):
    x, y, p = normal(n, n), normal(n, n), unit(n, n)
    for op in ("Exp", "Tanh", "Sigmoid", "Erf", "Sin", "Relu", "Relu6", "Elu", "Selu", "Softplus"):
        yield case(op, x)
    for op in ("LeakyRelu", "Softmax", "LogSoftmax", "Round", "Sign"):
        yield case(op, x)
    for op in ("Rsqrt", "Lgamma", "Digamma", "Erfinv"):
        yield case(op, p)
    for op in ("AddV2", "Maximum", "Less", "DivNoNan", "FloorMod", "ReluGrad", "TanhGrad", "Atan2"):
        yield case(op, x, y)
    yield case("Pow", p, y)
    yield case("Pow square", x, 2.0)
    yield case("Mul narrow", x.reshape(-1, 4), normal(4))
    yield case("FloorDiv int", ids(1000, n, n), 7)
    yield case("SelectV2", x > 0, x, y)
    yield case("AddN", (x, y, p))
    yield case("BiasAdd", x, y[0])
    yield case("ClipByValue", x, -1.0, 1.0)
    yield case("Cast", x, DstT=tfir.int32)
    yield case("FakeQuantWithMinMaxVars", x, -1.0, 1.0)
    yield case("QuantizeV2", x, -1.0, 1.0, T=tfir.quint8, mode="MIN_FIRST")
    yield case("QuantizeAndDequantizeV2", x, -1.0, 1.0)


def halves(n):
    for dtype in (tfir.float16, tfir.bfloat16):
        x, y = (normal(n, n).astype(dtype.numpy) for _ in range(2))
        for op in ("AddV2", "Mul", "Maximum", "Less", "MatMul"):
            yield case(f"{op} {dtype}", x, y)
        for op in ("Tanh", "Sigmoid", "Relu", "Softmax"):
            yield case(f"{op} {dtype}", x)
        yield case(f"BiasAdd {dtype}", x, y[0])
        yield case(f"Mean {dtype}", x, 1)
        yield case(f"Cast from {dtype}", x, DstT=tfir.float32)
        yield case(f"Cast to {dtype}", normal(n, n), DstT=dtype)


def reductions(n):
    x, rows, groups = normal(n, n), normal(n * n // 16, 16), ids(n, n * n // 16)
    yield case("Sum rows", x, 1)
    yield case("Mean columns", x, 0)
    yield case("Max narrow", rows, 1)
    yield case("Sum apart", x.reshape(4, n // 4, -1, 4), [0, 2])
    yield case("ArgMax rows", x, 1)
    yield case("ArgMax columns", x, 0)
    yield case("Cumsum", x, 0)
    yield case("TopKV2 few", x, 5)
    yield case("TopKV2 all", x, n)
    yield case("TopKV2 long", x.ravel(), n)
    yield case("InTopKV2", x, ids(n, n), 3)
    yield case("UpperBound", np.sort(x), x)
    yield case("Bucketize", x, boundaries=[-1.0, -0.5, 0.0, 0.5, 1.0])
    yield case("Unique", groups)
    yield case("DenseBincount", groups, n, np.float32([]))
    yield case("SegmentSum", rows, np.sort(groups))
    yield case("SegmentMax", rows, np.sort(groups))
    yield case("UnsortedSegmentSum", rows, groups, n)
    yield case("UnsortedSegmentMax", rows, groups, n)
    yield case("SparseSegmentMean", rows, ids(len(rows), len(rows)), np.sort(groups))


def arrays(n):
    x, rows, maps = normal(n, n), normal(n * n // 16, 16), normal(1, n // 4, n // 4, 16)
    picks, pairs = ids(len(rows), len(rows)), ids(n, n * n // 16, 2)
    yield case("Transpose", x, [1, 0])
    yield case("Transpose maps", maps, [0, 3, 1, 2])
    yield case("ConcatV2", (rows, rows), 1)
    yield case("Pack", (x, x), axis=2)
    yield case("Split", 1, rows, num_split=4)
    yield case("StridedSlice", x, [0, 1], [n, n], [1, 2])
    yield case("Tile", rows, [1, 2])
    yield case("Pad", maps, [[0, 0], [1, 1], [1, 1], [0, 0]])
    yield case("MirrorPad", maps, [[0, 0], [1, 1], [1, 1], [0, 0]], mode="REFLECT")
    yield case("ReverseSequence", x, ids(n, n), seq_dim=1)
    yield case("DepthToSpace", maps, block_size=2)
    yield case("SpaceToBatchND", maps, [2, 2], [[0, 0], [0, 0]])
    yield case("GatherV2", rows, picks, 0)
    yield case("GatherV2 batched", x, ids(n, n, n), 1, batch_dims=1)
    yield case("GatherNd", x, pairs)
    yield case("ScatterNd", picks[:, None], rows, list(rows.shape))
    yield case("TensorScatterAdd", x, pairs, rows[:, 0].copy())
    yield case("OneHot", ids(n, n), n, 1.0, 0.0)
    yield case("Where", x > 0)
    yield case("DynamicPartition", rows, picks % 3, num_partitions=3)
    yield case("MatrixBandPart", x, -1, 0)


def layers(n):
    x, maps = normal(n, n), normal(1, n // 8 + 2, n // 8 + 2, 32)
    filters, scale = normal(3, 3, 32, 32), unit(32)
    yield case("MatMul", x, x)
    yield case("BatchMatMulV2", *[x.reshape(-1, 8, 8)] * 2, adj_y=True)
    yield case("Einsum", (x.reshape(2, -1, 4, n // 4),) * 2, equation="bqhd,bkhd->bhqk")
    yield case("Conv2D", maps, filters, **SAME)
    yield case("Conv2DBackpropInput", list(maps.shape), filters, maps, **SAME)
    yield case("Conv2DBackpropFilter", maps, list(filters.shape), maps, **SAME)
    yield case("DepthwiseConv2dNative", maps, normal(3, 3, 32, 1), **SAME)
    yield case("MaxPool", maps, **POOL)
    yield case("AvgPool", maps, **POOL)
    yield case("MaxPoolWithArgmax", maps, **POOL)
    yield case("FusedBatchNormV3", maps, scale, scale, scale, scale, is_training=False)
    yield case("LRN", maps)
    yield case("SparseSoftmaxCrossEntropyWithLogits", x, ids(n, n))
    yield case("CTCGreedyDecoder", normal(n // 4, 8, 30), np.full(8, n // 4, np.int32))


def algebra(n):
    x, side = normal(n, n), n // 4
    square = x[:side, :side] @ x[:side, :side].T + side * np.eye(side, dtype=np.float32)
    small = normal(n * 4, 3, 3) + 9 * np.eye(3, dtype=np.float32)
    yield case("Cholesky", square)
    yield case("MatrixInverse batch", small)
    yield case("MatrixTriangularSolve", square, square)
    yield case("Svd", square, compute_uv=False)
    yield case("RFFT", x, [n])
    yield case("FFT2D", x.astype(np.complex64))
    yield case("ComplexAbs", x + 1j * x)
    yield case("AudioSpectrogram", x.reshape(-1, 1)[: 64 * n], window_size=64, stride=32)
    yield case("StatelessRandomUniform", [n, n], np.int32([1, 2]))
    yield case("StatelessRandomNormal", [n, n], np.int32([1, 2]))


def images(n):
    x, size = unit(1, n // 2, n // 2, 3), [n // 3, n // 3]
    corners = unit(n * 2, 2)
    boxes = np.hstack([corners, corners + 0.2])
    for op in ("ResizeBilinear", "ResizeNearestNeighbor", "ResizeBicubic", "ResizeArea"):
        yield case(op, x, size)
    yield case("ScaleAndTranslate", x, size, [0.6, 0.6], [0.0, 0.0])
    yield case("CropAndResize", x, boxes[: n // 4], np.zeros(n // 4, np.int32), [14, 14])
    yield case(
        "ImageProjectiveTransformV2",
        *(x, [[0.9, 0.1, 0.0, -0.1, 0.9, 0.0, 0.0, 0.0]], size),
        interpolation="BILINEAR",
    )
    yield case("RGBToHSV", x)
    yield case("AdjustHue", x, 0.1)
    yield case("AdjustContrastv2", x, 1.5)
    yield case("NonMaxSuppressionV3", boxes, unit(len(boxes)), 100, 0.5, 0.1)
    yield case(
        "CombinedNonMaxSuppression",
        *(boxes[None, :, None], unit(1, len(boxes), 20), 20, 50, 0.5, 0.3),
    )


def strings(n):
    tokens, lines = words(n * 16), words(n, 16)
    yield case("StringToHashBucketFast", tokens, num_buckets=1000)
    yield case("StringToHashBucketStrong", tokens, num_buckets=1000, key=[1, 2])
    yield case("StringLower", lines)
    yield case("StringSplitV2", lines, " ")
    yield case("StringJoin", (tokens, tokens), separator="_")
    yield case("Substr", tokens, 0, 2)
    yield case("Unique strings", tokens)
    yield case("AsString", ids(10**6, n * 16))
    yield case("StringToNumber", np.array([b"%.3f" % x for x in normal(n * 16)], object))
    yield case("UnicodeDecode", lines, input_encoding="UTF-8")
    yield case("StaticRegexFullMatch", tokens, pattern=r"[a-z]+\d?")
    yield case("StaticRegexReplace class", lines, pattern="[[:punct:]]", rewrite="")
    yield case("StaticRegexReplace groups", lines, pattern=r"(\d+):(\d+)|o(\w)", rewrite=r"\2 \3")


def sparse(n):
    indices = np.argwhere(unit(n, n) < 0.06)
    values, shape = normal(len(indices)), np.int64([n, n])
    splits = indices[:, 0].searchsorted(np.arange(n + 1))
    yield case("SparseToDense", indices, shape, values, 0.0)
    yield case("SparseTensorDenseMatMul", indices, values, shape, normal(n, 64))
    yield case("SparseReorder", RANDOM.permutation(indices), values, shape)
    yield case("SparseFillEmptyRows", indices, values, shape, 0.0)
    yield case("SparseReshape", indices, shape, [-1, 4])
    yield case("SparseAdd", indices, values, shape, indices[::2], values[::2], shape, 0.0)
    yield case("RaggedRange", 0, ids(n // 4, n), 1)
    yield case("RaggedGather", (splits,), values, ids(n, n), OUTPUT_RAGGED_RANK=1)
    yield case(
        "RaggedTensorToTensor", -1, values, 0.0, (splits,), row_partition_types=["ROW_SPLITS"]
    )


FAMILIES = (elementwise, halves, reductions, arrays, layers, algebra, images, strings, sparse)
