"""Rules for losses, and for the gradients of activations."""

from collections.abc import Callable

from tfir.passes.native.builder import Tensor, unless
from tfir.passes.native.rules.indexing import gather
from tfir.passes.native.rules.reduction import fold, log_softmax
from tfir.passes.native.rules.table import Site, rule
from tfir.runtime.kernels import windows

_GRADIENTS: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "EluGrad": lambda dy, y: dy.builder.select(y < 0, (y + 1) * dy, dy),
    "ReluGrad": lambda dy, x: dy * (x > 0).cast(dy.dtype),
    "Relu6Grad": lambda dy, x: dy * ((x > 0) & (x < 6)).cast(dy.dtype),
    "SigmoidGrad": lambda y, dy: dy * ((1 - y) * y),
    "TanhGrad": lambda y, dy: dy * (1 - y * y),
}


@rule(*_GRADIENTS)
def gradient(site: Site, a: Tensor, b: Tensor) -> Tensor:
    unless(a.shape == b.shape, "the shapes differ")
    return _GRADIENTS[site.op](a, b)


@rule("BiasAddGrad")
def bias_gradient(site: Site, dy: Tensor) -> Tensor:
    unless(dy.rank > 1, "there are no channels")
    channel = windows.channel(range(dy.rank), site["data_format"])
    return fold("sum", dy, {*range(dy.rank)} - {channel}).reshape((dy.shape[channel],))


@rule("SoftmaxCrossEntropyWithLogits")
def cross_entropy(site: Site, logits: Tensor, labels: Tensor) -> list[Tensor]:
    unless(logits.rank == 2 and logits.shape == labels.shape, "the shapes differ")
    logs = log_softmax(logits)
    losses = fold("sum", labels * logs.apply("negate"), [1]).reshape(logits.shape[:1])
    return [losses, logs.apply("exp") - labels]


@rule("SparseSoftmaxCrossEntropyWithLogits")
def sparse_cross_entropy(site: Site, logits: Tensor, labels: Tensor) -> list[Tensor]:
    unless(logits.rank == 2 and logits.shape[:1] == labels.shape, "the shapes differ")
    builder, logs = site.builder, log_softmax(logits)
    classes = builder.constant(range(logits.shape[1]), labels.dtype)
    hot = labels[[slice(None), None]].apply("equal", classes).cast(logits.dtype)
    losses = 0 - gather(logs, labels, 1, batch_dims=1)
    return [losses, logs.apply("exp") - hot]
