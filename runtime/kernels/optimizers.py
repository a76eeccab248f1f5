"""The Apply ops of TensorFlow's optimizers.

Each rule takes its op's inputs in order and returns the new values of the variables among them.
One rule serves up to four ops: on references or resources, and on all rows or some.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from tfir.dialects.proto import op_defs
from tfir.dialects.proto.dtypes import DType
from tfir.dialects.proto.errors import InvalidArgumentError
from tfir.dialects.proto.tensors import Array
from tfir.runtime.kernels.arguments import require, require_indices, require_rank
from tfir.runtime.kernels.registry import Kernel, kernel
from tfir.runtime.kernels.resources import resource_of
from tfir.runtime.kernels.variables import Variable

Values: TypeAlias = tuple[Array, ...]
Rule: TypeAlias = Callable[..., Values]


def _gradient_descent(var: Array, alpha: Array, delta: Array) -> Values:
    return (var - alpha * delta,)


def _shrink(var: Array, rate: Array, l1: Array, l2: Array) -> Array:
    shrunk: Array = np.sign(var) * np.maximum(abs(var) - rate * l1, 0) / (1 + rate * l2)
    return shrunk


def _proximal_gradient_descent(
    var: Array, rate: Array, l1: Array, l2: Array, grad: Array
) -> Values:
    return (_shrink(var - rate * grad, rate, l1, l2),)


def _momentum(
    var: Array, accum: Array, lr: Array, grad: Array, momentum: Array, *, use_nesterov: bool
) -> Values:
    accum = accum * momentum + grad
    return var - (grad * lr + accum * momentum * lr if use_nesterov else accum * lr), accum


def _keras_momentum(
    var: Array, accum: Array, lr: Array, grad: Array, momentum: Array, *, use_nesterov: bool
) -> Values:
    accum = accum * momentum - grad * lr
    return var + (accum * momentum - grad * lr if use_nesterov else accum), accum


def _adagrad_v2(
    var: Array, accum: Array, lr: Array, epsilon: Array, grad: Array, *, update_slots: bool
) -> Values:
    accum = accum + grad * grad if update_slots else accum
    return var - lr * grad / (np.sqrt(accum) + epsilon), accum


def _adagrad(var: Array, accum: Array, lr: Array, grad: Array, *, update_slots: bool) -> Values:
    return _adagrad_v2(var, accum, lr, np.zeros_like(lr), grad, update_slots=update_slots)


def _proximal_adagrad(
    var: Array, accum: Array, lr: Array, l1: Array, l2: Array, grad: Array
) -> Values:
    accum = accum + grad * grad
    return *_proximal_gradient_descent(var, lr / np.sqrt(accum), l1, l2, grad), accum


def _adagrad_da(*inputs: Array) -> Values:
    var, total, squares, grad, lr, l1, l2, global_step = inputs
    total, squares, step = total + grad, squares + grad * grad, global_step.astype(var.dtype)
    excess = np.sign(total) * np.maximum(abs(total) - l1 * step, 0)
    return -lr * excess / (l2 * step * lr + np.sqrt(squares)), total, squares


def _adadelta(*inputs: Array) -> Values:
    var, accum, accum_update, lr, rho, epsilon, grad = inputs
    accum = accum * rho + grad * grad * (1 - rho)
    update = np.sqrt(accum_update + epsilon) / np.sqrt(accum + epsilon) * grad
    return var - update * lr, accum, accum_update * rho + update * update * (1 - rho)


def _adam(*inputs: Array, use_nesterov: bool) -> Values:
    var, m, v, beta1_power, beta2_power, lr, beta1, beta2, epsilon, grad = inputs
    m, v = m + (grad - m) * (1 - beta1), v + (grad * grad - v) * (1 - beta2)
    rate = lr * np.sqrt(1 - beta2_power) / (1 - beta1_power)
    direction = grad * (1 - beta1) + beta1 * m if use_nesterov else m
    return var - direction * rate / (np.sqrt(v) + epsilon), m, v


def _amsgrad(*inputs: Array) -> Values:
    var, m, v, peak, beta1_power, beta2_power, lr, beta1, beta2, epsilon, grad = inputs
    m, v = m + (grad - m) * (1 - beta1), v + (grad * grad - v) * (1 - beta2)
    rate, peak = lr * np.sqrt(1 - beta2_power) / (1 - beta1_power), np.maximum(peak, v)
    return var - m * rate / (np.sqrt(peak) + epsilon), m, v, peak


def _adamax(*inputs: Array) -> Values:
    var, m, v, beta1_power, lr, beta1, beta2, epsilon, grad = inputs
    m, v = m + (grad - m) * (1 - beta1), np.maximum(beta2 * v, abs(grad))
    return var - lr / (1 - beta1_power) * (m / (v + epsilon)), m, v


def _rms_prop(*inputs: Array) -> Values:
    var, ms, mom, lr, rho, momentum, epsilon, grad = inputs
    ms = ms + (grad * grad - ms) * (1 - rho)
    mom = mom * momentum + grad * lr / np.sqrt(ms + epsilon)
    return var - mom, ms, mom


def _centered_rms_prop(*inputs: Array) -> Values:
    var, mg, ms, mom, lr, rho, momentum, epsilon, grad = inputs
    mg, ms = mg + (grad - mg) * (1 - rho), ms + (grad * grad - ms) * (1 - rho)
    mom = mom * momentum + grad * lr / np.sqrt(ms - mg * mg + epsilon)
    return var - mom, mg, ms, mom


def _ftrl_v2(*inputs: Array, multiply_linear_by_lr: bool) -> Values:
    var, accum, linear, grad, lr, l1, l2, l2_shrinkage, lr_power = inputs
    require(lr > 0 or (multiply_linear_by_lr and lr == 0), "lr must be positive")
    require(min(l1, l2, l2_shrinkage) >= 0, "regularization strengths must not be negative")
    require(lr_power <= 0, "lr_power must not be positive")
    scale, divisor = (lr, 1) if multiply_linear_by_lr else (1, lr)
    new_accum = accum + grad * grad
    before, after = accum**-lr_power, new_accum**-lr_power
    linear = linear + (grad + 2 * l2_shrinkage * var) * scale - (after - before) / divisor * var
    moved = (l1 * scale * np.sign(linear) - linear) / (after / divisor + 2 * l2 * scale)
    return np.where(abs(linear) > l1 * scale, moved, 0), new_accum, linear


def _ftrl(*inputs: Array, multiply_linear_by_lr: bool) -> Values:
    *leading, lr_power = inputs
    no_shrinkage = np.zeros_like(lr_power)
    return _ftrl_v2(*leading, no_shrinkage, lr_power, multiply_linear_by_lr=multiply_linear_by_lr)


def _add_sign(*inputs: Array) -> Values:
    var, m, lr, alpha, sign_decay, beta, grad = inputs
    m = m * beta + grad * (1 - beta)
    return var - lr * (alpha + sign_decay * np.sign(grad) * np.sign(m)) * grad, m


def _power_sign(*inputs: Array) -> Values:
    var, m, lr, logbase, sign_decay, beta, grad = inputs
    m = m * beta + grad * (1 - beta)
    return var - lr * np.exp(logbase * sign_decay * np.sign(grad) * np.sign(m)) * grad, m


_RULES: dict[str, Rule] = {
    "AdaMax": _adamax,
    "Adadelta": _adadelta,
    "Adagrad": _adagrad,
    "AdagradDA": _adagrad_da,
    "AdagradV2": _adagrad_v2,
    "Adam": _adam,
    "AdamWithAmsgrad": _amsgrad,
    "AddSign": _add_sign,
    "CenteredRMSProp": _centered_rms_prop,
    "Ftrl": _ftrl,
    "FtrlV2": _ftrl_v2,
    "GradientDescent": _gradient_descent,
    "KerasMomentum": _keras_momentum,
    "Momentum": _momentum,
    "PowerSign": _power_sign,
    "ProximalAdagrad": _proximal_adagrad,
    "ProximalGradientDescent": _proximal_gradient_descent,
    "RMSProp": _rms_prop,
}
_OPTIONS = ("multiply_linear_by_lr", "update_slots", "use_nesterov")
_OPS = {
    op: rule
    for name, rule in _RULES.items()
    for prefix in ("", "Sparse", "Resource", "ResourceSparse")
    if op_defs.find(op := f"{prefix}Apply{name}")
}


@kernel(*_OPS)
def apply(*, op: str, T: DType, attrs: Mapping[str, Any]) -> Kernel:
    rule = partial(_OPS[op], **{name: attrs[name] for name in _OPTIONS if name in attrs})
    op_def = op_defs.find(op)
    assert op_def is not None
    count = sum(arg.is_ref or arg.type == DType.resource.value for arg in op_def.input_arg)
    names = [arg.name.replace("delta", "grad") for arg in op_def.input_arg[count:]]

    def run(*inputs: Any) -> Variable:
        variables = [resource_of(handle, Variable) for handle in inputs[:count]]
        given = dict(zip(names, inputs[count:], strict=True))
        indices = given.pop("indices", None)
        with ExitStack() as locks:
            for variable in sorted(variables, key=id):
                locks.enter_context(variable.lock)
            _check([variable.read().shape for variable in variables], given, indices)
            for rows, grad in _rounds(given["grad"], indices):
                old = [variable.inspect(partial(_load, rows), T) for variable in variables]
                new = rule(*old, *(given | {"grad": grad}).values())
                for variable, value in zip(variables, new, strict=True):
                    variable.update(partial(_store, rows, value), T.numpy)
        return variables[0]

    return run


def _load(rows: Any, source: Array) -> Array:
    return np.array(source[rows])


def _store(rows: Any, value: Array, target: Array) -> None:
    target[rows] = value


def _check(
    shapes: Sequence[tuple[int, ...]], given: Mapping[str, Array], indices: Array | None
) -> None:
    shape = shapes[0]
    require(len(set(shapes)) == 1, "the variable and its slots must have one shape")
    if indices is not None:
        require(shape, "the variable must have rank 1 or more")
        require_rank(indices, 1, "indices")
        require_indices(indices, shape[0])
        shape = indices.shape + shape[1:]
    for name, value in given.items():
        if name != "grad":
            require_rank(value, 0, name)
        elif value.shape != shape:
            raise InvalidArgumentError(
                f"the gradient must have shape {list(shape)}, got {list(value.shape)}"
            )


def _rounds(grad: Array, indices: Array | None) -> Iterator[tuple[Any, Array]]:
    """Rows to update together, with their gradient. A row named twice is updated twice, in turn."""
    if indices is None:
        yield ..., grad
        return
    order = np.argsort(indices, kind="stable")
    ascending = indices[order]
    turn = np.arange(len(order)) - np.searchsorted(ascending, ascending)
    by_turn = order[np.argsort(turn, kind="stable")]
    for chosen in np.split(by_turn, np.cumsum(np.bincount(turn))[:-1]):
        yield indices[chosen], grad[chosen]
