"""The check of a node against its `OpDef`."""

from itertools import takewhile

from xdsl.ir import OpResult, SSAValue

from tfir.dialects.proto.errors import InvalidArgumentError, OpError
from tfir.dialects.tf_type import dtype_of, element_type
from tfir.dialects.tfg import signature
from tfir.dialects.tfg.ops import NodeOp


def verify_node(node: NodeOp) -> None:
    """Raise a located `InvalidArgumentError` if the node breaks its op's signature.

    Custom ops and attributes that the op does not declare pass unchecked.
    """
    declared = signature.find(node.op_type)
    if declared is None:
        return
    try:
        ports = declared.ports(node.attributes)
        _check_values("input", node.inputs, ports.inputs)
        _check_values("output", node.outputs, ports.outputs)
        if declared.takes_references:
            for value, port in zip(node.inputs, ports.inputs, strict=True):
                if port.is_ref and not is_reference(value):
                    raise InvalidArgumentError(
                        f"input {port.arg!r} must be a reference, such as a variable; "
                        "was the graph frozen with its training nodes left in?"
                    )
    except OpError as error:
        raise node.locate(error) from None


def verify_as_written(node: NodeOp) -> None:
    """As `verify_node`, but trusting the types in the text over the attributes that repeat them.

    The results may also be left out. TensorFlow's parser looks at neither.
    """
    declared = signature.find(node.op_type)
    assert declared is not None
    op_def, attributes = declared.op_def, dict(node.attributes)
    for args, values in ((op_def.output_arg, node.outputs), (op_def.input_arg, node.inputs)):
        singles = takewhile(lambda arg: not (arg.number_attr or arg.type_list_attr), args)
        for arg, value in zip(singles, values, strict=False):
            given = node.attributes.get(arg.type_attr)
            is_type = given is None or dtype_of(given) is not None
            if arg.type_attr and is_type and (dtype := dtype_of(value.type)):
                attributes[arg.type_attr] = element_type(dtype)
    ports = declared.ports(attributes)
    _check_values("input", node.inputs, ports.inputs)
    if node.outputs:
        _check_values("output", node.outputs, ports.outputs)


def is_reference(value: SSAValue) -> bool:
    """Whether a value is a TF1 reference. Types do not show it; the producer's `OpDef` does."""
    if not (isinstance(value, OpResult) and isinstance(node := value.op, NodeOp)):
        return False
    declared = signature.find(node.op_type)
    if declared is None or not declared.gives_references or value is node.control:
        return False
    return declared.ports(node.attributes).outputs[value.index].is_ref


def _check_values(
    what: str, values: tuple[SSAValue, ...], ports: tuple[signature.Port, ...]
) -> None:
    if len(values) != len(ports):
        plural = "" if len(ports) == 1 else "s"
        raise InvalidArgumentError(f"expected {len(ports)} {what}{plural}, got {len(values)}")
    for value, port in zip(values, ports, strict=True):
        dtype = dtype_of(value.type)
        if dtype is not port.dtype and dtype is not None:
            raise InvalidArgumentError(f"{what} {port.arg!r} must be {port.dtype}, got {dtype}")
