"""Bounding boxes: non-maximum suppression, and drawing."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from tfir.dialects.proto.tensors import Array
from tfir.runtime.kernels.arguments import require, require_rank, require_shape, scalar, widen
from tfir.runtime.kernels.registry import Kernel, kernel, plain_kernel
from tfir.runtime.kernels.strings import lengths_of

Similarity: TypeAlias = Callable[[Array, Array], Array]
"""The matrix of overlaps between some chosen boxes and some candidates, all given by index."""

_BLOCK = 128
"""How many candidates are compared with one another at a time."""


def _intersection_over_union(boxes: Array) -> Similarity:
    corners = boxes.astype(np.float32, copy=False).T
    low, high = np.minimum(corners[:2], corners[2:]), np.maximum(corners[:2], corners[2:])
    table = np.vstack([low, high, (high - low).prod(0)])

    def similarity(chosen: Array, candidates: Array) -> Array:
        a, b = table[:, chosen, None], table[:, None, candidates]
        sides = np.maximum(np.minimum(a[2:4], b[2:4]) - np.maximum(a[:2], b[:2]), 0)
        shared = sides[0] * sides[1]
        return np.where(shared > 0, shared / (a[4] + b[4] - shared), 0)

    return similarity


def _suppress(
    scores: Array, similarity: Similarity, limit: int, overlap: float, score_threshold: float
) -> Array:
    """The indices of the best boxes that overlap no better one by more than `overlap`."""
    order = np.flatnonzero(scores > score_threshold)
    order = order[np.argsort(-scores[order], kind="stable")]
    chosen: list[int] = []
    for start in range(0, len(order), _BLOCK):
        block = order[start : start + _BLOCK]
        if chosen:
            block = block[~(similarity(np.array(chosen), block) > overlap).any(0)]
        clashes, beaten = similarity(block, block) > overlap, np.zeros(len(block), bool)
        for position, index in enumerate(block.tolist()):
            if len(chosen) == limit:
                return np.array(chosen, np.int32)
            if not beaten[position]:
                chosen.append(index)
                beaten |= clashes[position]
    return np.array(chosen, np.int32)


def _suppress_softly(
    scores: Array, similarity: Similarity, limit: int, sigma: float, score_threshold: float
) -> tuple[Array, Array]:
    """Each chosen box lowers the scores of those that it overlaps. Gives indices and scores."""
    candidates = np.flatnonzero(scores > score_threshold)
    remaining, final = scores[candidates], []
    chosen: list[int] = []
    while len(chosen) < limit and len(candidates):
        best = remaining.argmax()
        chosen.append(candidates[best])
        final.append(remaining[best])
        overlaps = similarity(candidates[best : best + 1], candidates)[0]
        remaining = remaining * np.exp(-0.5 / sigma * overlaps * overlaps)
        alive = remaining > score_threshold
        alive[best] = False
        candidates, remaining = candidates[alive], remaining[alive]
    return np.array(chosen, np.int32), np.array(final, scores.dtype)


def _limit(size: Array, what: str = "max_output_size") -> int:
    limit: int = scalar(size, what)
    require(limit >= 0, f"{what} must not be negative, got {limit}")
    return limit


def _fraction(threshold: Any) -> float:
    value: float = scalar(np.asarray(threshold), "iou_threshold")
    require(0 <= value <= 1, f"iou_threshold must be in [0, 1], got {value}")
    return value


def _extended(x: Array, length: int) -> Array:
    out = np.zeros((length, *x.shape[1:]), x.dtype)
    out[: len(x)] = x
    return out


@kernel("NonMaxSuppression", *(f"NonMaxSuppressionV{version}" for version in range(2, 6)))
def non_max_suppression(
    *, op: str, iou_threshold: float = 0.0, pad_to_max_output_size: bool = False
) -> Kernel:
    def run(boxes: Array, scores: Array, max_output_size: Array, *thresholds: Array) -> Any:
        require_rank(scores, 1, "scores")
        require_shape(boxes, (len(scores), 4), "boxes")
        given = [scalar(widen(value), "a threshold") for value in thresholds]
        overlap, floor, sigma = given + [iou_threshold, -np.inf, 0.0][len(given) :]
        require(sigma >= 0, f"soft_nms_sigma must not be negative, got {sigma}")
        limit, overlap = _limit(max_output_size), _fraction(overlap)
        similarity = _intersection_over_union(boxes)
        if sigma:
            chosen, final = _suppress_softly(widen(scores), similarity, limit, sigma, floor)
        else:
            chosen = _suppress(widen(scores), similarity, limit, overlap, floor)
            final = scores[chosen]
        count = np.int32(len(chosen))
        if pad_to_max_output_size:
            chosen, final = _extended(chosen, limit), _extended(final, limit)
        if op.endswith("V5"):
            return chosen, final.astype(scores.dtype, copy=False), count
        return (chosen, count) if op.endswith("V4") else chosen

    return run


@plain_kernel("NonMaxSuppressionWithOverlaps")
def non_max_suppression_with_overlaps(
    overlaps: Array, scores: Array, max_output_size: Array, overlap: Array, floor: Array
) -> Array:
    require_rank(scores, 1, "scores")
    require_shape(overlaps, scores.shape * 2, "overlaps")
    return _suppress(
        scores,
        lambda chosen, candidates: overlaps[candidates, chosen[:, None]],
        _limit(max_output_size),
        scalar(overlap, "overlap_threshold"),
        scalar(floor, "score_threshold"),
    )


def _suppress_by_class(
    boxes: Array, scores: Array, per_class: int, total: int, overlap: float, floor: float
) -> tuple[Array, Array]:
    """The indices and classes of survivors, among which are the best `total`.

    A box is only ever suppressed by better ones, so the bar is lowered until enough survive.
    """
    overlaps = list(map(_intersection_over_union, boxes.swapaxes(0, 1)))
    passing, wanted = scores[scores > floor], 4 * total
    while True:
        bar = np.partition(passing, -wanted)[-wanted] if wanted < len(passing) else floor
        classes = np.flatnonzero((scores > bar).any(0))
        picks = [
            _suppress(scores[:, label], overlaps[label % len(overlaps)], per_class, overlap, bar)
            for label in classes
        ]
        labels = classes.repeat(lengths_of(picks))
        if len(labels) >= total or wanted >= len(passing):
            return np.concatenate([labels[:0], *picks]), labels
        wanted *= 8


@kernel("CombinedNonMaxSuppression")
def combined_non_max_suppression(*, pad_per_class: bool, clip_boxes: bool) -> Kernel:
    def run(
        boxes: Array,
        scores: Array,
        max_per_class: Array,
        max_total: Array,
        iou_threshold: Array,
        score_threshold: Array,
    ) -> Sequence[Array]:
        require_rank(scores, 3, "scores")
        require_rank(boxes, 4, "boxes")
        batch, count, classes = scores.shape
        shared = boxes.shape[2] == 1
        require_shape(boxes, (batch, count, 1 if shared else classes, 4), "boxes")
        per_class, total = _limit(max_per_class), _limit(max_total, "max_total_size")
        require(
            per_class and total, "max_output_size_per_class and max_total_size must be positive"
        )
        overlap, floor = _fraction(iou_threshold), scalar(score_threshold, "score_threshold")
        total = min(total, per_class * classes) if pad_per_class else total
        out_boxes = np.zeros((batch, total, 4), np.float32)
        out_scores, out_classes = np.zeros((2, batch, total), np.float32)
        valid = np.zeros(batch, np.int32)
        for image in range(batch if scores.size else 0):
            chosen, labels = _suppress_by_class(
                boxes[image], scores[image], per_class, total, overlap, floor
            )
            best = np.argsort(-scores[image, chosen, labels], kind="stable")[:total]
            chosen, labels, valid[image] = chosen[best], labels[best], len(best)
            out_boxes[image, : len(best)] = boxes[image, chosen, 0 if shared else labels]
            out_scores[image, : len(best)] = scores[image, chosen, labels]
            out_classes[image, : len(best)] = labels
        return out_boxes.clip(0, 1) if clip_boxes else out_boxes, out_scores, out_classes, valid

    return run


_PALETTE = [
    (1, 1, 0, 1),
    (0, 0, 1, 1),
    (1, 0, 0, 1),
    (0, 1, 0, 1),
    (0.5, 0, 0.5, 1),
    (0.5, 0.5, 0, 1),
    (0.5, 0, 0, 1),
    (0, 0, 0.5, 1),
    (0, 1, 1, 1),
    (1, 0, 1, 1),
]


@plain_kernel("DrawBoundingBoxes", "DrawBoundingBoxesV2")
def draw_bounding_boxes(images: Array, boxes: Array, colors: Array | None = None) -> Array:
    require_rank(images, 4, "images")
    require_rank(boxes, 3, "boxes")
    require_shape(boxes, (len(images), boxes.shape[1], 4), "boxes")
    _, height, width, depth = images.shape
    require(depth in (1, 3, 4), f"images must have 1, 3 or 4 channels, got {depth}")
    if colors is not None:
        require(colors.ndim == 2 and colors.shape[1] >= depth, f"colors need {depth} channels")
    if colors is None or not colors.size:
        colors = np.ones((1, 1)) if depth == 1 else np.array(_PALETTE)
    palette = colors[:, :depth]
    out = images.copy()
    corners = (boxes * np.array([height - 1, width - 1] * 2, np.float32)).astype(np.int64)
    for image, its_corners in zip(out, corners.tolist(), strict=True):
        for number, (top, left, bottom, right) in enumerate(its_corners):
            rows = slice(max(top, 0), min(bottom, height - 1) + 1)
            columns = slice(max(left, 0), min(right, width - 1) + 1)
            if rows.start < rows.stop and columns.start < columns.stop:
                color = palette[number % len(palette)]
                image[[row for row in (top, bottom) if 0 <= row < height], columns] = color
                image[rows, [column for column in (left, right) if 0 <= column < width]] = color
    return out
