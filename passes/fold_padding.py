from contextlib import suppress
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from tfir.dialects import tfg
from tfir.dialects.proto.errors import OpError
from tfir.dialects.proto.shapes import Shape
from tfir.passes.rewriting.scope import Scope, scopes
from tfir.passes.shapes.analysis import Analysis
from tfir.runtime.kernels import windows
from tfir.runtime.kernels.convolution import Convolution

_CONVOLUTIONS = ("Conv2D", "DepthwiseConv2dNative")


@dataclass(frozen=True)
class FoldPadding(ModulePass):
    """Fold a Pad of the height and width into the VALID convolution that reads it.

    The padding becomes SAME where static shapes show that to be equal, and otherwise EXPLICIT.
    Turn `explicit` off for the consumers that know only SAME and VALID.
    """

    name = "fold-padding"
    explicit: bool = True

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for scope in scopes(op, "Pad"):
            facts = Analysis(scope.fed)
            for node in scope.sweep(_CONVOLUTIONS):
                pad = scope.absorbable(node.inputs[0], "Pad")
                if pad is not None and node.attrs["padding"] == "VALID":
                    # An invalid node is left to fail when it runs.
                    with suppress(OpError):
                        self._fold(scope, facts, node, pad)

    def _fold(self, scope: Scope, facts: Analysis, node: tfg.NodeOp, pad: tfg.NodeOp) -> None:
        tensor = scope.constant(pad.inputs[1])
        if tensor is None or tensor.shape != (4, 2) or tensor.array().min() < 0:
            return
        convolution = Convolution.of(node.op_type, node.attrs)
        paddings = tensor.array().ravel().tolist()
        amounts = windows.spatial_padding(paddings, convolution.data_format)
        inputs = pad.inputs[0], node.inputs[1]
        if amounts == _same_padding(convolution, *(facts.of(value).shape for value in inputs)):
            attrs: dict[str, object] = {"padding": "SAME"}
        elif self.explicit:
            attrs = {"padding": "EXPLICIT", "explicit_paddings": paddings}
        else:
            return
        scope.become(node, node.op_type, inputs, {**node.attrs, **attrs})


def _same_padding(op: Convolution, shape: Shape, filters: Shape) -> tuple[int, ...] | None:
    if shape is None or filters is None or not len(shape) == len(filters) == 4:
        return None
    amounts: list[int] = []
    sizes = windows.spatial(shape, op.data_format)
    for size, span, stride, dilation in zip(sizes, filters, op.strides, op.dilations, strict=False):
        # With a stride of 1, the padding does not depend on the size.
        if span is None or size == 0 or (size is None and stride > 1):
            return None
        amounts += windows.extent(size or 1, span, stride, dilation, "SAME")[:2]
    return tuple(amounts)
