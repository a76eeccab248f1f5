"""Connectionist temporal classification: the loss and the two decoders."""

import heapq
import itertools
import math
from collections.abc import Sequence

import attrs
import numpy as np

from tfir.dialects.proto.errors import FailedPreconditionError
from tfir.dialects.proto.tensors import Array
from tfir.runtime.kernels.activation import log_softmax
from tfir.runtime.kernels.arguments import (
    require,
    require_indices,
    require_rank,
    require_shape,
    vector,
)
from tfir.runtime.kernels.registry import Kernel, kernel
from tfir.runtime.kernels.strings import lengths_of, sparse_rows


def _sequences(inputs: Array, sequence_length: Array) -> list[Array]:
    """The [time, classes] logits of each member of the batch."""
    require_rank(inputs, 3, "inputs")
    require(inputs.size, "inputs must not be empty")
    lengths = vector(sequence_length, "sequence_length")
    if len(lengths) != inputs.shape[1] or max(lengths) > len(inputs):
        raise FailedPreconditionError(
            f"sequence_length must be {inputs.shape[1]} values of at most {len(inputs)}"
        )
    return [inputs[: max(length, 0), index] for index, length in enumerate(lengths)]


def _without_repeats(labels: Array) -> Array:
    kept: Array = labels[np.diff(labels, prepend=-1) != 0]
    return kept


def _sparse_labels(rows: Sequence[Array]) -> tuple[Array, Array, Array]:
    indices, shape = sparse_rows(lengths_of(rows))
    return indices, np.concatenate(rows).astype(np.int64), shape


def _forward(logs: Array, states: Array, blank: int, merge_repeated: bool) -> Array:
    """The log probability of arriving in each state at each time, before it emits."""
    stays = np.where((states == blank) | merge_repeated, 0, -np.inf)
    repeats = (states[2:] == states[:-2]) & merge_repeated
    skips = np.where((states[2:] == blank) | repeats, -np.inf, 0)
    arrivals = np.full(logs.shape, -np.inf)
    arrivals[0, :2] = 0
    for time, now in enumerate(arrivals[1:]):
        before = arrivals[time] + logs[time]
        now[:] = before + stays
        np.logaddexp(now[1:], before[:-1], out=now[1:])
        np.logaddexp(now[2:], before[:-2] + skips, out=now[2:])
    return arrivals


def _loss(logits: Array, labels: Array, blank: int, merge_repeated: bool) -> tuple[float, Array]:
    states = np.full(2 * len(labels) + 1, blank)
    states[1::2] = labels
    logs = log_softmax(logits.astype(np.float64))
    emitted, gradient = logs[:, states], np.exp(logs)
    backward = _forward(emitted[::-1, ::-1], states[::-1], blank, merge_repeated)[::-1, ::-1]
    through = _forward(emitted, states, blank, merge_repeated) + emitted + backward
    total = np.logaddexp.reduce(through[0])
    if total > -np.inf:
        np.subtract.at(gradient.T, states, np.exp(through - total).T)
    return -total, gradient


@kernel("CTCLoss", "CTCLossV2")
def ctc_loss(
    *,
    op: str,
    preprocess_collapse_repeated: bool,
    ctc_merge_repeated: bool,
    ignore_longer_outputs_than_inputs: bool,
) -> Kernel:
    def run(inputs: Array, indices: Array, values: Array, lengths: Array) -> Sequence[Array]:
        require_rank(inputs, 3, "inputs")
        require_rank(values, 1, "labels_values")
        require_shape(indices, (len(values), 2), "labels_indices")
        require_shape(lengths, inputs.shape[1:2], "sequence_length")
        require_indices(lengths, len(inputs) + 1, "sequence_length")
        require_indices(indices[:, 0], len(lengths), "labels_indices")
        rises = np.diff(indices, axis=0)
        in_order = (rises[:, 0] > 0) | ((rises[:, 0] == 0) & (rises[:, 1] > 0))
        require(in_order.all(), "labels_indices must be in order, without repeats")
        sequences, classes = _sequences(inputs, lengths), inputs.shape[2]
        blank = classes - 1 if op == "CTCLoss" else 0
        rows = np.split(values, indices[:, 0].searchsorted(np.arange(1, len(lengths))))
        loss, gradient = np.zeros(len(lengths), inputs.dtype), np.zeros_like(inputs)
        for index, (logits, row) in enumerate(zip(sequences, rows, strict=True)):
            require(len(row), f"sequence {index} has no labels")
            labels = _without_repeats(row) if preprocess_collapse_repeated else row
            if blank:
                # Labels from the blank upward end the sequence.
                ends = labels >= blank
                require((ends[1:] >= ends[:-1]).all(), f"labels must be less than {blank}")
                labels = labels[~ends]
            require_indices(labels, classes, "labels")
            if ignore_longer_outputs_than_inputs and len(row) > len(logits):
                continue
            require(len(labels) <= len(logits), f"sequence {index} has more labels than steps")
            if not len(logits):
                continue
            loss[index], gradient[: len(logits), index] = _loss(
                logits, labels, blank, ctc_merge_repeated
            )
        return loss, gradient

    return run


@kernel("CTCGreedyDecoder")
def ctc_greedy_decoder(*, merge_repeated: bool, blank_index: int) -> Kernel:
    def run(inputs: Array, sequence_length: Array) -> Sequence[Array]:
        sequences, classes = _sequences(inputs, sequence_length), inputs.shape[2]
        require(-classes <= blank_index < classes, f"blank_index {blank_index} is not a class")
        paths = [logits.argmax(1) for logits in sequences]
        if merge_repeated:
            paths = list(map(_without_repeats, paths))
        costs = np.array([[0 - logits.max(1).sum()] for logits in sequences], inputs.dtype)
        return *_sparse_labels([path[path != blank_index % classes] for path in paths]), costs

    return run


@attrs.define(eq=False)
class Prefix:
    """A node in the tree of label sequences, with the log probabilities of how it may end."""

    parent: "Prefix | None"
    label: int
    on_label: float = -math.inf
    on_blank: float = -math.inf
    total: float = -math.inf
    """Minus infinity while it is out of the beam."""
    children: dict[int, "Prefix"] = attrs.Factory(dict)

    def labels(self) -> Array:
        found, prefix = [], self
        while prefix.parent is not None:
            found.append(prefix.label)
            prefix = prefix.parent
        return np.array(found[::-1], np.int64)


def _advance(beam: Sequence[Prefix], logs: Array, width: int) -> list[Prefix]:
    """One time step of the search, best first.

    Candidates are offered in TensorFlow's order, since an eviction affects the later ones.
    """
    before = {prefix: (prefix.total, prefix.on_blank) for prefix in beam}
    for prefix in beam:
        if (parent := prefix.parent) is not None:
            if parent in before:
                arriving = before[parent][prefix.label == parent.label]
                prefix.on_label = np.logaddexp(prefix.on_label, arriving)
            prefix.on_label += logs[prefix.label]
        prefix.on_blank = before[prefix][0] + logs[-1]
        prefix.total = np.logaddexp(prefix.on_blank, prefix.on_label)
    ticket = itertools.count(0, -1)
    heap = sorted((prefix.total, next(ticket), prefix) for prefix in beam)

    def floor() -> float:
        return heap[0][0] if len(heap) == width else -math.inf

    for prefix in beam:
        if prefix not in before or not before[prefix][0] > floor():
            continue
        scores = logs[:-1] + before[prefix][0]
        if prefix.parent is not None:
            scores[prefix.label] = logs[prefix.label] + before[prefix][1]
        for label in sorted({*np.flatnonzero(scores > floor()).tolist(), *prefix.children}):
            child = prefix.children.get(label) or Prefix(prefix, label)
            if child.total > -math.inf:
                continue
            if scores[label] > floor():
                prefix.children[label] = child
                child.on_blank, child.on_label, child.total = -math.inf, *[scores[label]] * 2
                if len(heap) == width:
                    heapq.heappop(heap)[2].total = -math.inf
                heapq.heappush(heap, (child.total, next(ticket), child))
            else:
                before.pop(child, None)
    return [prefix for _, _, prefix in sorted(heap, reverse=True)]


@kernel("CTCBeamSearchDecoder")
def ctc_beam_search_decoder(*, beam_width: int, top_paths: int, merge_repeated: bool) -> Kernel:
    def search(logits: Array) -> list[Prefix]:
        beam = [Prefix(None, -1, on_blank=0.0, total=0.0)]
        for logs in log_softmax(logits.astype(np.float64)):
            beam = _advance(beam, logs, beam_width)
        require(top_paths <= len(beam), f"the search found fewer than {top_paths} paths")
        return beam[:top_paths]

    def run(inputs: Array, sequence_length: Array) -> Sequence[Array]:
        beams = list(map(search, _sequences(inputs, sequence_length)))
        decoded = []
        for prefixes in zip(*beams, strict=True):
            paths = [prefix.labels() for prefix in prefixes]
            decoded.append(
                _sparse_labels(list(map(_without_repeats, paths)) if merge_repeated else paths)
            )
        totals = np.array([[prefix.total for prefix in beam] for beam in beams], inputs.dtype)
        return *itertools.chain(*zip(*decoded, strict=True)), totals

    return run
