"""Rules for calls, conditionals and loops."""

from collections.abc import Iterator, Sequence
from typing import Any

import attrs
import numpy as np
from xdsl.ir import Block

from tfir.dialects import tfg
from tfir.dialects.prim import ops
from tfir.dialects.proto.dtypes import DType
from tfir.dialects.proto.op_types import CALLS, LOOPS
from tfir.dialects.tf_type import FuncAttr
from tfir.passes.native.builder import Dims, Tensor, Unsupported, unless
from tfir.passes.native.rules.complex_numbers import Complex
from tfir.passes.native.rules.lists import Rows
from tfir.passes.native.rules.table import Refused, Site, rule
from tfir.runtime.kernels.control_flow import is_true


def _parts(value: Any) -> Sequence[Tensor]:
    """The tensors that stand for a value where it crosses the border of a region."""
    if isinstance(value, Rows | Complex):
        return value.parts
    return [value] if isinstance(value, Tensor) else []


def _flatten(values: Sequence[Any]) -> list[Tensor]:
    return [part for value in values for part in _parts(value)]


def _rebuilt(value: Any, parts: Iterator[Tensor]) -> Any:
    if isinstance(value, Rows | Complex):
        return attrs.evolve(value, parts=tuple(next(parts) for _ in value.parts))
    return next(parts) if isinstance(value, Tensor) else value


def _types(tensors: Sequence[Tensor]) -> list[tuple[DType, Dims]]:
    return [(tensor.dtype, tensor.shape) for tensor in tensors]


def _common(site: Site, value: Any, other: Any) -> Any:
    """`value`, in a form that can also stand for `other`."""
    if isinstance(value, Refused):
        return value
    if isinstance(other, Refused):
        return other
    if isinstance(value, Rows) and isinstance(other, Rows) and len(other.parts) > len(value.parts):
        widen = value.growing if other.grows and value.length <= 1 else value.shaped
        value = widen(site.builder, other.parts[0].shape[1:])
    if type(value) is type(other) and _types(_parts(value)) == _types(_parts(other)):
        return value
    return Refused(site.node, Unsupported("a value's shape depends on the path taken"))


def _truth(value: Any) -> Tensor:
    if isinstance(value, Refused):
        raise value.reason
    unless(isinstance(value, Tensor), "the condition is a list")
    if value.known is not None or value.rank:
        is_met = value.size > 0 if value.known is None else is_true(value.known)
        return value.builder.constant(np.bool_(is_met))  # type: ignore[no-any-return]
    return value.cast(DType.bool)  # type: ignore[no-any-return]


@rule("ToBool")
def to_bool(site: Site, x: Tensor) -> Tensor:
    return _truth(x)


@rule("Assert", lenient=True)
def assertion(site: Site, condition: Any, *data: Any) -> Sequence[Any]:
    if (met := _truth(condition)).known is None or not met.known:
        site.builder.check(met)
    return ()


@rule("CheckNumerics")
def check_numerics(site: Site, x: Tensor) -> Tensor:
    site.builder.check(x.apply("absolute") < np.inf)
    return x


@rule(*CALLS, lenient=True)
def call(site: Site, *inputs: Any) -> Sequence[Any]:
    return site.lowering.call(site["f"], inputs)


@rule("If", "StatelessIf", lenient=True)
def conditional(site: Site, condition: Any, *inputs: Any) -> Sequence[Any]:
    return _choose(site, [_truth(condition)], [site["then_branch"], site["else_branch"]], inputs)


@rule("Case", "StatelessCase", lenient=True)
def case(site: Site, index: Any, *inputs: Any) -> Sequence[Any]:
    unless(isinstance(index, Tensor), "the index has no native code")
    branches = site["branches"]
    return _choose(
        site, [index.apply("equal", n) for n in range(len(branches) - 1)], branches, inputs
    )


def _choose(
    site: Site, conditions: Sequence[Tensor], branches: Sequence[FuncAttr], inputs: Sequence[Any]
) -> Sequence[Any]:
    """The first branch whose condition holds, or else the last."""
    builder, then_block, else_block = site.builder, Block(), Block()
    if not conditions or conditions[0].known:
        return site.lowering.call(branches[0], inputs)
    if conditions[0].known is not None:
        return _choose(site, conditions[1:], branches[1:], inputs)
    with builder.inside(then_block):
        first = site.lowering.call(branches[0], inputs)
    with builder.inside(else_block):
        second = _choose(site, conditions[1:], branches[1:], inputs)
    results = [_common(site, a, b) for a, b in zip(first, second, strict=True)]
    varying = [
        n
        for n, result in enumerate(results)
        if not isinstance(result, Refused) and not _is_same(first[n], second[n])
    ]
    for block, values in ((then_block, first), (else_block, second)):
        with builder.inside(block):
            builder.emit(
                ops.YieldOp, _flatten([_common(site, values[n], results[n]) for n in varying])
            )
    types = _types(_flatten([results[n] for n in varying]))
    outputs = iter(builder.emit(ops.IfOp, conditions[:1], types, blocks=[then_block, else_block]))
    return [
        _rebuilt(result, outputs) if n in varying else result for n, result in enumerate(results)
    ]


def _is_same(a: Any, b: Any) -> bool:
    if not (isinstance(a, Tensor) and isinstance(b, Tensor)) or a.known is None or b.known is None:
        return a is b
    return a is b or a.known.tobytes() == b.known.tobytes()


def passes_through(body: tfg.FuncOp, position: int) -> bool:
    """Whether a loop's body leaves one of its values as it is."""
    following = body.terminator.inputs[position : position + 1]
    return any(tfg.identities(value)[-1] is body.arguments[position] for value in following)


@rule(*LOOPS, lenient=True)
def loop(site: Site, *inputs: Any) -> Sequence[Any]:
    """The body is lowered again until it leaves each value in the form that it found it in."""
    builder, lowering, state = site.builder, site.lowering, list(inputs)
    first = _truth(*lowering.call(site["cond"], state))
    if first.known is not None and not first.known:
        return inputs
    body = lowering.function(site["body"])
    carried = [n for n in range(len(state)) if not passes_through(body, n)]
    while True:
        block = Block()
        types = _types([first, *_flatten([state[n] for n in carried])])
        _, *arguments = [builder.argument(block, *each) for each in types]
        with builder.inside(block):
            following = lowering.call(site["body"], _replaced(state, carried, arguments))
        settled = [_common(site, a, b) for a, b in zip(state, following, strict=True)]
        if all(a is b for a, b in zip(state, settled, strict=True)):
            break
        state = settled
    following = [a if isinstance(a, Refused) else b for a, b in zip(state, following, strict=True)]
    with builder.inside(block):
        again = _truth(*lowering.call(site["cond"], following))
        builder.emit(ops.YieldOp, [again, *_flatten([following[n] for n in carried])])
    initial = [first, *_flatten([state[n] for n in carried])]
    _, *outputs = builder.emit(ops.WhileOp, initial, types, blocks=[block])
    return _replaced(state, carried, outputs)


def _replaced(state: Sequence[Any], carried: Sequence[int], parts: Sequence[Tensor]) -> list[Any]:
    remaining, positions = iter(parts), set(carried)
    return [
        _rebuilt(value, remaining) if n in positions else value for n, value in enumerate(state)
    ]
