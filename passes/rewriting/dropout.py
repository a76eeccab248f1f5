"""Recognizing the nodes that each generation of `tf.nn.dropout` builds."""

import math

from xdsl.ir import SSAValue

from tfir.dialects import tfg

_ADDS = ("Add", "AddV2")
_DIVIDES = ("Div", "RealDiv")


def dropout_input(node: tfg.NodeOp) -> SSAValue | None:
    """If the node is the last of a dropout, the value that went in."""
    if node.op_type == "SelectV2":
        mask, scaled, otherwise = node.inputs
        return _unscaled(scaled, _rate_of(mask)) if _number(otherwise) == 0 else None
    if node.op_type != "Mul":
        return None
    scaled, mask = node.inputs
    if cast := tfg.producer(mask, "Cast"):
        return _unscaled(scaled, _rate_of(cast.inputs[0]))
    # The oldest is x / keep_prob * floor(keep_prob + uniform).
    floor, quotient = tfg.producer(mask, "Floor"), tfg.producer(scaled, *_DIVIDES)
    total = floor and tfg.producer(floor.inputs[0], *_ADDS)
    if total and quotient and _is_uniform(total.inputs[1]):
        return quotient.inputs[0] if _are_equal(total.inputs[0], quotient.inputs[1]) else None
    return None


def _rate_of(mask: SSAValue) -> SSAValue | None:
    test = tfg.producer(mask, "GreaterEqual")
    return test.inputs[1] if test and _is_uniform(test.inputs[0]) else None


def _is_uniform(value: SSAValue) -> bool:
    """In [0, 1). TF1 spells that as `uniform * (1 - 0) + 0`."""
    if (shifted := tfg.producer(value, *_ADDS)) and _number(shifted.inputs[1]) == 0:
        value = shifted.inputs[0]
    if (stretched := tfg.producer(value, "Mul")) and _number(stretched.inputs[1]) == 1:
        value = stretched.inputs[0]
    return bool(tfg.producer(value, "RandomUniform", "StatelessRandomUniformV2"))


def _unscaled(scaled: SSAValue, rate: SSAValue | None) -> SSAValue | None:
    """The `x` of `x / (1 - rate)`, or of `x * (1 / (1 - rate))`."""
    node = tfg.producer(scaled, "Mul", *_DIVIDES)
    if node is None or rate is None:
        return None
    x, factor = node.inputs
    if (known := _number(rate)) is not None and (scale := _number(factor)) is not None:
        product = scale * (1 - known) if node.op_type == "Mul" else scale + known
        return x if math.isclose(product, 1, rel_tol=1e-3) else None
    if node.op_type == "Mul":
        inverse = tfg.producer(factor, *_DIVIDES)
        if inverse is None or _number(inverse.inputs[0]) != 1:
            return None
        factor = inverse.inputs[1]
    keep = tfg.producer(factor, "Sub")
    return x if keep and _number(keep.inputs[0]) == 1 and keep.inputs[1] is rate else None


def _are_equal(a: SSAValue, b: SSAValue) -> bool:
    return a is b or (_number(a) is not None and _number(a) == _number(b))


def _number(value: SSAValue, depth: int = 3) -> float | None:
    """The value of a scalar float constant, or of a little arithmetic on such."""
    node = tfg.producer(value)
    if node is None or not depth:
        return None
    if node.op_type == "Const":
        tensor = tfg.constant_value(node)
        is_number = tensor is not None and tensor.dtype.is_floating and not tensor.shape
        return float(tensor.array()) if tensor and is_number else None
    if node.op_type not in ("Sub", *_DIVIDES):
        return None
    a, b = (_number(each, depth - 1) for each in node.inputs)
    if a is None or b is None:
        return None
    return a - b if node.op_type == "Sub" else a / b if b else None
