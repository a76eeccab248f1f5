"""Fused LSTM and GRU cells, and their gradients."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from tfir.dialects.proto.tensors import Array
from tfir.runtime.kernels.arguments import require, require_rank, require_shape, scalar, widen
from tfir.runtime.kernels.elementwise import sigmoid
from tfir.runtime.kernels.registry import Kernel, kernel, plain_kernel


class Weights(NamedTuple):
    w: Array
    wci: Array
    wcf: Array
    wco: Array
    b: Array


class Gates(NamedTuple):
    """What an LSTM step computes, in the order of the ops' outputs."""

    i: Array
    cs: Array
    f: Array
    o: Array
    ci: Array
    co: Array
    h: Array


def _in_float32(function: Callable[..., Sequence[Array]]) -> Kernel:
    def run(*inputs: Array) -> Sequence[Array]:
        return [out.astype(inputs[-1].dtype, copy=False) for out in function(*map(widen, inputs))]

    return run


def _gate_order(op: str) -> list[int]:
    """Where the input, cell, forget and output gates are among the columns of the weights."""
    return [0, 2, 1, 3] if op.endswith("V2") else [0, 1, 2, 3]


def _check_lstm(
    x_shape: Sequence[int], cs_prev: Array, h_prev: Array, weights: Weights, use_peephole: bool
) -> None:
    require_rank(cs_prev, 2, "cs_prev")
    (batch, inputs), cells = x_shape, cs_prev.shape[1]
    require_shape(cs_prev, (batch, cells), "cs_prev")
    require_shape(h_prev, (batch, cells), "h_prev")
    require_shape(weights.w, (inputs + cells, 4 * cells), "w")
    require_shape(weights.b, (4 * cells,), "b")
    for name, peephole in zip(Weights._fields[1:4], weights[1:4], strict=True):
        require_rank(peephole, 1, name)
        if use_peephole:
            require_shape(peephole, (cells,), name)


@kernel("LSTMBlockCell", "BlockLSTM", "BlockLSTMV2")
def lstm(*, op: str, cell_clip: float, use_peephole: bool, forget_bias: float = 0.0) -> Kernel:
    order = _gate_order(op)

    def step(sums: Array, cs_prev: Array, weights: Weights) -> Gates:
        i, ci, f, o = sums.reshape(len(sums), 4, cs_prev.shape[1]).swapaxes(0, 1)[order]
        if use_peephole:
            i += cs_prev * weights.wci
            f += cs_prev * weights.wcf
        i, ci, f = sigmoid(i), np.tanh(ci), sigmoid(f + forget_bias)
        cs = i * ci + f * cs_prev
        if cell_clip > 0:
            cs = cs.clip(-cell_clip, cell_clip)
        o, co = sigmoid(o + cs * weights.wco if use_peephole else o), np.tanh(cs)
        return Gates(i, cs, f, o, ci, co, o * co)

    def cell(x: Array, cs_prev: Array, h_prev: Array, *rest: Array) -> Gates:
        weights = Weights(*rest)
        require_rank(x, 2, "x")
        _check_lstm(x.shape, cs_prev, h_prev, weights, use_peephole)
        require(cs_prev.size, "cs_prev must not be empty")
        return step(np.hstack([x, h_prev]) @ weights.w + weights.b, cs_prev, weights)

    def block(seq_len_max: Array, x: Array, cs: Array, h: Array, *rest: Array) -> Sequence[Array]:
        weights, steps = Weights(*rest), _step_count(seq_len_max, x)
        _check_lstm(x.shape[1:], cs, h, weights, use_peephole)
        out = np.zeros((len(Gates._fields), len(x), *cs.shape), x.dtype)
        # The input's share of every step is one large product.
        driven = np.tensordot(x[:steps], weights.w[: x.shape[2]], 1) + weights.b
        for time in range(steps if cs.size else 0):
            out[:, time] = gates = step(driven[time] + h @ weights.w[x.shape[2] :], cs, weights)
            cs, h = gates.cs, gates.h
        return list(out)

    return _in_float32(cell if op == "LSTMBlockCell" else block)


def _step_count(seq_len_max: Array, x: Array) -> int:
    require_rank(x, 3, "x")
    steps: int = scalar(seq_len_max, "seq_len_max")
    require(0 <= steps <= len(x), f"seq_len_max must be in [0, {len(x)}], got {steps}")
    return steps


@kernel("LSTMBlockCellGrad", "BlockLSTMGrad", "BlockLSTMGradV2")
def lstm_grad(*, op: str, use_peephole: bool) -> Kernel:
    order = _gate_order(op)

    def step(
        cs_prev: Array, weights: Weights, gates: Sequence[Array], cs_grad: Array, h_grad: Array
    ) -> Sequence[Array]:
        """The gradients of the previous cell state, the gates' sums and the three peepholes."""
        i, cs, f, o, ci, co = gates
        do = o * (1 - o) * h_grad * co
        dcs = (1 - co * co) * h_grad * o + cs_grad
        if use_peephole:
            dcs += do * weights.wco
        di, dci, df = i * (1 - i) * dcs * ci, (1 - ci * ci) * dcs * i, f * (1 - f) * dcs * cs_prev
        sums = np.hstack([(di, dci, df, do)[index] for index in order])
        if not use_peephole:
            return dcs * f, sums, *map(np.zeros_like, weights[1:4])
        peepholes = (di * cs_prev).sum(0), (df * cs_prev).sum(0), (do * cs).sum(0)
        return dcs * f + di * weights.wci + df * weights.wcf, sums, *peepholes

    def cell(x: Array, cs_prev: Array, h_prev: Array, *rest: Array) -> Sequence[Array]:
        weights = Weights(*rest[:5])
        require_rank(x, 2, "x")
        _check_lstm(x.shape, cs_prev, h_prev, weights, use_peephole)
        for value in rest[5:]:
            require_shape(value, cs_prev.shape, "each gate and gradient")
        return step(cs_prev, weights, rest[5:11], *rest[11:])

    def block(
        seq_len_max: Array, x: Array, cs_prev: Array, h_prev: Array, *rest: Array
    ) -> Sequence[Array]:
        weights, gates, (cs_grad, h_grad) = Weights(*rest[:5]), Gates(*rest[5:12]), rest[12:]
        steps = _step_count(seq_len_max, x)
        _check_lstm(x.shape[1:], cs_prev, h_prev, weights, use_peephole)
        for value in rest[5:]:
            require_shape(value, (len(x), *cs_prev.shape), "each gate and gradient")
        x_grad, dcs, dh = np.zeros_like(x), np.zeros_like(cs_prev), np.zeros_like(h_prev)
        totals = [np.zeros_like(weight) for weight in weights]
        for time in reversed(range(steps if cs_prev.size else 0)):
            cs, h = (gates.cs[time - 1], gates.h[time - 1]) if time else (cs_prev, h_prev)
            now = [gate[time] for gate in gates[:6]]
            dcs, sums, *peepholes = step(cs, weights, now, dcs + cs_grad[time], dh + h_grad[time])
            x_grad[time], dh = np.hsplit(sums @ weights.w.T, [x.shape[2]])
            parts = np.hstack([x[time], h]).T @ sums, *peepholes, sums.sum(0)
            for total, part in zip(totals, parts, strict=True):
                total += part
        return x_grad, dcs, dh, *totals

    return _in_float32(cell if op == "LSTMBlockCellGrad" else block)


def _check_gru(x: Array, h_prev: Array, w_ru: Array, w_c: Array, b_ru: Array, b_c: Array) -> None:
    require_rank(x, 2, "x")
    require_rank(h_prev, 2, "h_prev")
    (batch, inputs), cells = x.shape, h_prev.shape[1]
    require_shape(h_prev, (batch, cells), "h_prev")
    require_shape(w_ru, (inputs + cells, 2 * cells), "w_ru")
    require_shape(w_c, (inputs + cells, cells), "w_c")
    require_shape(b_ru, (2 * cells,), "b_ru")
    require_shape(b_c, (cells,), "b_c")


@plain_kernel("GRUBlockCell")
def gru(
    x: Array, h_prev: Array, w_ru: Array, w_c: Array, b_ru: Array, b_c: Array
) -> Sequence[Array]:
    _check_gru(x, h_prev, w_ru, w_c, b_ru, b_c)
    r, u = np.hsplit(sigmoid(np.hstack([x, h_prev]) @ w_ru + b_ru), 2)
    c = np.tanh(np.hstack([x, h_prev * r]) @ w_c + b_c)
    return r, u, c, u * (h_prev - c) + c


@plain_kernel("GRUBlockCellGrad")
def gru_grad(x: Array, h_prev: Array, w_ru: Array, w_c: Array, *rest: Array) -> Sequence[Array]:
    b_ru, b_c, r, u, c, d_h = rest
    _check_gru(x, h_prev, w_ru, w_c, b_ru, b_c)
    for value in (r, u, c, d_h):
        require_shape(value, h_prev.shape, "each gate and gradient")
    d_c = d_h * (1 - u) * (1 - c * c)
    x_through_c, d_reset_h = np.hsplit(d_c @ w_c.T, [x.shape[1]])
    d_ru = np.hstack([d_reset_h * h_prev * r * (1 - r), d_h * (h_prev - c) * u * (1 - u)])
    x_through_ru, h_through_ru = np.hsplit(d_ru @ w_ru.T, [x.shape[1]])
    return x_through_c + x_through_ru, h_through_ru + d_reset_h * r + d_h * u, d_c, d_ru
