"""Add tables of counts in linear time."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import TypeVar

import numpy as np

from tpfp._kernels.counts.steps import points_from_steps, pool_steps, steps_of
from tpfp._kernels.forms import Points
from tpfp._runtime import sizes, threads
from tpfp._runtime.arrays import SCORES, Array, compiles, for_kernel
from tpfp._runtime.jit import kernel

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

    if len(first.thresholds) < len(second.thresholds):
        first, second = second, first
    (a, a_tp, a_fp), (b, b_tp, b_fp) = _columns(first, weighted), _columns(second, weighted)
    size = len(a) + len(b)
    scores, tp, fp = (
        np.empty(size, a.dtype),
        np.empty(size + 1, a_tp.dtype),
        np.empty(size + 1, a_tp.dtype),
    )
    tp[0] = fp[0] = 0

    def merge_piece(piece: tuple[tuple[int, int], tuple[int, int]]) -> slice:
        (i, j), (a_stop, b_stop) = piece
        count = _merge(
            a[i:a_stop], a_tp[i:], a_fp[i:], b[j:b_stop], b_tp[j:], b_fp[j:], not weighted,
            scores[i + j :], tp[i + j + 1 :], fp[i + j + 1 :],
        )  # fmt: skip
        return slice(i + j, i + j + count)

    cuts = [block.start for block in threads.blocks(len(a), sizes.BLOCK_ROWS // 2 + 1)[1:]]
    edges = [(0, 0), *((i, bisect_left(b, True, key=a[i].__ge__)) for i in cuts), (len(a), len(b))]
    count = 0
    for written in threads.each(merge_piece, pairwise(edges), size):
        if written.start > count:  # close the gap that shared scores left
            for column in (scores, tp[1:], fp[1:]):
                column[count : count + written.stop - written.start] = column[written]
        count += written.stop - written.start
    outputs = scores[:count], tp[: count + 1], fp[: count + 1]
    scores, tp, fp = (column.copy() if 4 * count < 3 * size else column for column in outputs)
    scores = scores.astype(dtype, copy=False)
    return points_from_steps(scores, tp[1:], fp[1:]) if weighted else Points(scores, tp, fp)


def _columns(points: Points, weighted: bool) -> list[Array]:
    counts = (np.asarray(s, np.float64) for s in steps_of(points)) if weighted else points[1:3]
    return [for_kernel(points.thresholds, SCORES), *map(for_kernel, counts)]


@kernel
def _merge(
    a: Array, a_tp: Array, a_fp: Array, b: Array, b_tp: Array, b_fp: Array, cumulative: bool,
    scores: Array, tp: Array, fp: Array,
) -> int:  # fmt: skip
    """Write the distinct scores of both, descending; return how many there are.

    The counts are `cumulative`, led by those before the first score, or else each score's own.
    """
    i = j = count = 0
    while i < len(a) and j < len(b):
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
    while i + j < len(a) + len(b):
        from_a = i < len(a)
        scores[count] = a[i] if from_a else b[j]
        if cumulative:
            tp[count] = a_tp[i + from_a] + b_tp[j + 1 - from_a]
            fp[count] = a_fp[i + from_a] + b_fp[j + 1 - from_a]
        else:
            tp[count], fp[count] = (a_tp[i], a_fp[i]) if from_a else (b_tp[j], b_fp[j])
        i, j, count = i + from_a, j + 1 - from_a, count + 1
    return count
