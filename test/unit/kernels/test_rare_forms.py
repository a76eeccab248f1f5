"""Grappler's fusions, old gradients, packed composites, and sparse tensors out of order."""

import numpy as np
import pytest
from google.protobuf.wrappers_pb2 import BytesValue

import tfir
from op_cases import case, cases, check, i64, ramp
from ops import assert_tensor, run_op
from tfir.dialects.proto import messages
from tfir.errors import InvalidArgumentError

A, B, TOTAL = i64([[2], [0]]), i64([[0], [1]]), i64([[0], [1], [2], [0]])


@cases(
    case("_UnaryOpsComposition", [[-4.0, 81.0]], [2.0, 6.0], op_names=["Abs", "Sqrt", "Relu6"]),
    case("_UnaryOpsComposition", [1.0], InvalidArgumentError, op_names=["ReadFile"]),
    case("_TensorToHashBucketFast", [[-1, 0, 42]], i64([30, 35, 36]), num_buckets=100),
    case(
        "SparseAdd",
        [A, [1.0, 2.0], i64([3]), B, [10.0, 20.0], i64([3]), 0.0],
        (TOTAL, [10.0, 20.0, 1.0, 2.0], i64([3])),
    ),
    case("SparseAddGrad", [[1.0, 2.0, 3.0, 4.0], A, B, TOTAL], ([3.0, 4.0], [1.0, 2.0])),
    case("SparseSliceGrad", [[1, 2], i64([[1], [0], [1]]), i64([1]), i64([[0], [0]])], [1, 0, 2]),
)
def test_cases(op_type, inputs, expected, attrs):
    check(op_type, inputs, expected, attrs)


@pytest.mark.parametrize("scales", [False, True])
def test_the_gradients_of_the_old_batch_norm_are_its_slopes(scales):
    attrs = {"variance_epsilon": 0.1, "scale_after_normalization": scales}
    x, grad = ramp(2, 1, 3, 2).astype(float), ramp(3, 2, 1, 2).reshape(2, 1, 3, 2)[::-1] + 0.5
    inputs = [x, *np.array([[1, -1], [2, 3], [0.5, 0], [1.5, -2]])]
    op = "BatchNormWithGlobalNormalization"
    gradients = run_op(f"{op}Grad", *inputs[:3], inputs[4], grad.astype(float), **attrs)
    for index, gradient in enumerate(gradients):
        moved = [each + 1e-6 * (i == index) for i, each in enumerate(inputs)]
        change = run_op(op, *moved, **attrs) - run_op(op, *inputs, **attrs)
        assert gradient.sum() == pytest.approx((change * grad).sum() / 1e-6, rel=1e-4)


def metadata(spec_class):
    spec = messages.TypeSpecProto(type_spec_class=spec_class)
    return BytesValue(value=spec.SerializeToString()).SerializeToString()


def test_a_composite_unpacks_only_as_what_was_packed():
    graph = tfir.Graph()
    packed = graph.op("CompositeTensorVariantFromComponents", [[1.5], 2], metadata=metadata(1))

    def unpack(spec_class, *dtypes):
        attrs = {"metadata": metadata(spec_class), "Tcomponents": dtypes}
        return tfir.Session(graph).run(
            graph.op("CompositeTensorVariantToComponents", packed, **attrs)
        )

    first, second = unpack(1, tfir.float32, tfir.int32)
    assert_tensor(first, [1.5])
    assert second == 2
    with pytest.raises(InvalidArgumentError, match="another class"):
        unpack(3, tfir.float32, tfir.int32)
    with pytest.raises(InvalidArgumentError, match="other types"):
        unpack(1, tfir.float32)
