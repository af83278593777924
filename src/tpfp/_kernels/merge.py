"""Add tables of counts in linear time."""

from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np

from tpfp._kernels import sizes
from tpfp._kernels.arrays import Array, for_kernel
from tpfp._kernels.jit import kernel
from tpfp._kernels.rows import Points
from tpfp._kernels.scan import compiles
from tpfp._kernels.steps import points_from_steps, pool_steps, steps_of

Item = TypeVar("Item")
_RUN = 16


def add_in_pairs(add: Callable[[Item, Item], Item], items: Sequence[Item]) -> Item:
    """Add neighbours, then their sums, so that each item is copied only log(n) times."""
    half = len(items) // 2
    if not half:
        return items[0]
    return add(add_in_pairs(add, items[:half]), add_in_pairs(add, items[half:]))


def merge(first: Points, second: Points) -> Points:
    """Return the counts of both sets of rows. The thresholds must share a dtype."""
    dtype, weighted = first.thresholds.dtype, (first.steps or second.steps) is not None
    if not compiles(dtype):
        steps = map(np.concatenate, zip(steps_of(first), steps_of(second), strict=True))
        return pool_steps(np.concatenate([first.thresholds, second.thresholds]), *steps)

    def columns(points: Points) -> list[Array]:
        counts = (np.asarray(s, np.float64) for s in steps_of(points)) if weighted else points[1:3]
        return [for_kernel(column) for column in (points.thresholds, *counts)]

    if len(first.thresholds) < len(second.thresholds):
        first, second = second, first
    inputs, size = columns(first) + columns(second), len(first.thresholds) + len(second.thresholds)
    scores = np.empty(size, dtype)
    tp, fp = (np.empty(size + 1, inputs[1].dtype) for _ in range(2))
    tp[0] = fp[0] = i = j = count = 0
    while i + j < size:
        stop = count + 4 * sizes.STREAM_ROWS
        i, j, count = _merge(*inputs, not weighted, scores, tp[1:], fp[1:], i, j, count, stop)
    outputs = scores[:count], tp[: count + 1], fp[: count + 1]
    scores, tp, fp = (column.copy() if 4 * count < 3 * size else column for column in outputs)
    return points_from_steps(scores, tp[1:], fp[1:]) if weighted else Points(scores, tp, fp)


@kernel
def _merge(
    a: Array, a_tp: Array, a_fp: Array, b: Array, b_tp: Array, b_fp: Array, cumulative: bool,
    scores: Array, tp: Array, fp: Array, i: int, j: int, count: int, stop: int,
) -> tuple[int, int, int]:  # fmt: skip
    """Write from `count` to about `stop`, with `a[i]` and `b[j]` next; return where that ends.

    The counts are `cumulative`, with their leading zero, or else each threshold's own.
    """
    while count < stop and i < len(a) and j < len(b):
        if cumulative and i + _RUN <= len(a) and a[i + _RUN - 1] > b[j]:
            # A batch added to a long table leaves runs, which copy five times as fast.
            run, run_tp, run_fp = a[i:], a_tp[i + 1 :], a_fp[i + 1 :]
            to_scores, to_tp, to_fp = scores[count:], tp[count:], fp[count:]
            tp_before, fp_before = b_tp[j], b_fp[j]
            for k in range(_RUN):
                to_scores[k] = run[k]
                to_tp[k], to_fp[k] = run_tp[k] + tp_before, run_fp[k] + fp_before
            i, count = i + _RUN, count + _RUN
            continue
        left, right, out = np.uint64(i), np.uint64(j), np.uint64(count)
        from_a, from_b = a[left] >= b[right], b[right] >= a[left]
        scores[out] = max(a[left], b[right])
        i, j, count = i + from_a, j + from_b, count + 1
        if cumulative:
            left, right = np.uint64(i), np.uint64(j)
            tp[out], fp[out] = a_tp[left] + b_tp[right], a_fp[left] + b_fp[right]
        else:
            tp[out] = a_tp[left] * from_a + b_tp[right] * from_b
            fp[out] = a_fp[left] * from_a + b_fp[right] * from_b
    while count < stop and i + j < len(a) + len(b):
        from_a = i < len(a)
        scores[count] = a[i] if from_a else b[j]
        if cumulative:
            tp[count] = a_tp[i + from_a] + b_tp[j + 1 - from_a]
            fp[count] = a_fp[i + from_a] + b_fp[j + 1 - from_a]
        else:
            tp[count], fp[count] = (a_tp[i], a_fp[i]) if from_a else (b_tp[j], b_fp[j])
        i, j, count = i + from_a, j + 1 - from_a, count + 1
    return i, j, count
