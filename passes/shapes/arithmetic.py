"""Shape rules for elementwise ops, reductions and products."""

from functools import reduce

import numpy as np

from tfir.dialects.proto import shapes
from tfir.dialects.proto.errors import InvalidArgumentError
from tfir.dialects.proto.shapes import Shape
from tfir.dialects.tfg import NodeOp
from tfir.passes.shapes.facts import Dims, Fact, Unknown, broadcast, known, replaced, same
from tfir.passes.shapes.table import Outputs, rule
from tfir.runtime.kernels.arguments import normalize_axis, require
from tfir.runtime.kernels.ranges import range_length


@rule(
    """
    Abs Acos Acosh Angle Asin Asinh Atan Atanh BesselI0 BesselI0e BesselI1 BesselI1e Cast Ceil
    CheckNumerics CheckNumericsV2 ComplexAbs Conj Cos Cosh Digamma Erf Erfc Erfinv Exp Expm1 Floor
    Imag Inv Invert IsFinite IsInf IsNan Lgamma Log Log1p LogicalNot Ndtri Neg PopulationCount Real
    Reciprocal Rint Round Rsqrt Sigmoid Sign Sin Sinh Sqrt Square Tan Tanh
    Elu LeakyRelu LogSoftmax Relu Relu6 Selu Softmax Softplus Softsign LRN
    EluGrad LeakyReluGrad ReluGrad Relu6Grad SeluGrad SoftplusGrad SoftsignGrad
    Bucketize ClipByValue Cumprod Cumsum CumulativeLogsumexp OnesLike ZerosLike
    Cholesky MatrixBandPart MatrixInverse MatrixSetDiag MatrixSetDiagV2 MatrixSetDiagV3
    FFT FFT2D FFT3D IFFT IFFT2D IFFT3D
    AdjustContrastv2 AdjustHue AdjustSaturation HSVToRGB RGBToHSV
    FakeQuantWithMinMaxArgs FakeQuantWithMinMaxVars FakeQuantWithMinMaxVarsPerChannel
    Dequantize QuantizeAndDequantizeV2 QuantizeAndDequantizeV3 QuantizeAndDequantizeV4 QuantizeV2
    AsString DecodeBase64 EncodeBase64 RegexFullMatch RegexReplace StaticRegexFullMatch
    StaticRegexReplace StringLength StringLower StringStrip StringToHashBucket
    StringToHashBucketFast StringToHashBucketStrong StringToNumber StringUpper
    DeepCopy InvertPermutation Print RandomShuffle Reverse ReverseSequence ReverseV2 Roll Snapshot
    TensorScatterAdd TensorScatterMax TensorScatterMin TensorScatterSub TensorScatterUpdate
    TensorStridedSliceUpdate
    """
)
def like_first(node: NodeOp, x: Fact, *rest: Fact) -> Outputs:
    return x.shape


@rule(
    """
    Add AddV2 Atan2 BitwiseAnd BitwiseOr BitwiseXor Complex Div DivNoNan FloorDiv FloorMod Greater
    GreaterEqual Igamma Igammac LeftShift Less LessEqual LogicalAnd LogicalOr Maximum Minimum Mod
    Mul MulNoNan NextAfter Polygamma Pow RealDiv RightShift SelectV2 SquaredDifference Sub
    TruncateDiv TruncateMod Xdivy Xlog1py Xlogy Zeta
    """
)
def broadcasting(node: NodeOp, *operands: Fact) -> Outputs:
    return reduce(broadcast, [x.dims for x in operands])


@rule("Equal NotEqual")
def equality(node: NodeOp, x: Fact, y: Fact) -> Outputs:
    if node.attrs["incompatible_shape_error"] or not x.dims or not y.dims:
        return broadcast(x.dims, y.dims)
    try:
        return broadcast(known(x.dims), known(y.dims))
    except InvalidArgumentError:
        return ()


@rule(
    """
    AccumulateNV2 AddN ApproximateEqual InvGrad ReciprocalGrad RsqrtGrad SigmoidGrad SqrtGrad
    TanhGrad
    """
)
def all_alike(node: NodeOp, *operands: Fact) -> Shape:
    return reduce(shapes.merge, [x.shape for x in operands])


@rule("Select")
def select(node: NodeOp, condition: Fact, x: Fact, y: Fact) -> Outputs:
    return shapes.merge(x.shape, y.shape)


@rule("All Any EuclideanNorm Max Mean Min Prod Sum")
def reduction(node: NodeOp, x: Fact, indices: Fact) -> Outputs:
    dims, keep = x.dims, node.attrs["keep_dims"]
    if keep and indices.value is None:
        return (None,) * len(dims)
    axes = {normalize_axis(axis, len(dims)) for axis in indices.ints}
    return tuple(1 if i in axes else n for i, n in enumerate(dims) if keep or i not in axes)


@rule("ArgMax ArgMin")
def arg_extreme(node: NodeOp, x: Fact, dimension: Fact) -> Outputs:
    if dimension.only_int is None:
        return (None,) * len(x.dims[1:])
    return replaced(x.dims, normalize_axis(dimension.only_int, len(x.dims)))


@rule("L2Loss Assert ToBool VarIsInitializedOp IsVariableInitialized LookupTableSizeV2 ReadFile")
def scalar(node: NodeOp, *operands: Fact) -> Outputs:
    return ()


@rule("SegmentMax SegmentMean SegmentMin SegmentProd SegmentSum")
@rule("SparseSegmentMean SparseSegmentSqrtN SparseSegmentSum")
def segments(node: NodeOp, data: Fact, *rest: Fact) -> Outputs:
    return (None, *data.dims[1:])


@rule("UnsortedSegmentMax UnsortedSegmentMin UnsortedSegmentProd UnsortedSegmentSum")
def unsorted_segments(node: NodeOp, data: Fact, ids: Fact, count: Fact) -> Outputs:
    return (*count.as_shape(), *data.dims[len(ids.dims) :])


def _matrix_product(a: Dims, b: Dims, flip_a: bool, flip_b: bool) -> Dims:
    given = f"got {shapes.describe(a)} and {shapes.describe(b)}"
    require(len(a) >= 2 and len(b) >= 2, f"the inputs must be matrices, {given}")
    rows, inner = a[:-3:-1] if flip_a else a[-2:]
    other, columns = b[:-3:-1] if flip_b else b[-2:]
    require(shapes.compatible((inner,), (other,)), f"inner dimensions must match, {given}")
    return (*broadcast(a[:-2], b[:-2]), rows, columns)


@rule("MatMul SparseMatMul")
def mat_mul(node: NodeOp, a: Fact, b: Fact) -> Outputs:
    flips = node.attrs["transpose_a"], node.attrs["transpose_b"]
    return _matrix_product(a.ranked(2, "a"), b.ranked(2, "b"), *flips)


@rule("BatchMatMul BatchMatMulV2 BatchMatMulV3")
def batch_mat_mul(node: NodeOp, a: Fact, b: Fact) -> Outputs:
    return _matrix_product(a.dims, b.dims, node.attrs["adj_x"], node.attrs["adj_y"])


@rule("Einsum")
def einsum(node: NodeOp, *operands: Fact) -> Outputs:
    inputs, arrow, output = node.attrs["equation"].replace("...", ".").partition("->")
    terms = inputs.split(",")
    if not arrow or len(terms) != len(operands) or " " in inputs + output:
        raise Unknown
    sizes: dict[str, int | None] = {}
    batch: Dims = ()
    for term, operand in zip(terms, operands, strict=True):
        head, ellipsis, tail = term.partition(".")
        dims = operand.dims if ellipsis else operand.ranked(len(term), f"operand {term!r}")
        end = len(dims) - len(tail)
        require(len(head) <= end, f"operand {term!r} has only rank {len(dims)}")
        batch = broadcast(batch, dims[len(head) : end])
        for label, size in zip(head + tail, dims[: len(head)] + dims[end:], strict=True):
            sizes[label] = same([sizes.get(label), size], f"the dimensions labelled {label!r}")
    return tuple(n for label in output for n in (batch if label == "." else [sizes.get(label)]))


@rule("RFFT RFFT2D RFFT3D IRFFT IRFFT2D IRFFT3D")
def real_fft(node: NodeOp, x: Fact, fft_length: Fact) -> Outputs:
    lengths = fft_length.as_shape()
    if not lengths or 0 in x.dims:
        raise Unknown
    last = lengths[-1]
    if last and node.op_type.startswith("R"):
        last = last // 2 + 1
    return (*x.dims[: -len(lengths)], *lengths[:-1], last)


@rule(
    """
    Empty Fill RandomStandardNormal RandomUniform RandomUniformInt StatelessRandomNormal
    StatelessRandomNormalV2 StatelessRandomUniform StatelessRandomUniformInt
    StatelessRandomUniformIntV2 StatelessRandomUniformV2 StatelessTruncatedNormal
    StatelessTruncatedNormalV2 StridedSliceGrad TruncatedNormal
    """
)
def shaped_by_first(node: NodeOp, shape: Fact, *rest: Fact) -> Outputs:
    return shape.as_shape()


@rule("Range")
def range_(node: NodeOp, *bounds: Fact) -> Outputs:
    values = [x.value for x in bounds if x.value is not None and x.shape == ()]
    with np.errstate(all="ignore"):
        return (range_length(*values) if len(values) == 3 else None,)


@rule("LinSpace")
def lin_space(node: NodeOp, start: Fact, stop: Fact, num: Fact) -> Outputs:
    return num.as_shape()
