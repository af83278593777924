"""Convert, add and bin tables of counts.

A table holds cumulative counts. Its *steps* are each threshold's own positives and negatives.
"""

import sys
from bisect import bisect_left
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any, NamedTuple, TypeVar

import numpy as np

from tpfp._kernels.sort import float_bits
from tpfp._kernels.sums import running_total
from tpfp._kernels.types import Points
from tpfp._runtime import sizes, threads
from tpfp._runtime.arrays import SCORES, Array, compiles, for_kernel
from tpfp._runtime.intrinsics import bit_length
from tpfp._runtime.jit import helper, kernel

T = TypeVar("T")
_RUN = 32  # rows of the longer table that `_merge` copies at once

EXACT = -1  # the shift of a table that has no bins
# Bit patterns of float64: the step that doubles a value, 0.5, and the largest finite value.
_BINADE = 1 << 52
_HALF = 1022 << 52
_LARGEST = (2047 << 52) - 1


def steps_of(points: Points, start: int = 0, stop: int | None = None) -> tuple[Array, Array]:
    """Return the positives and the negatives at each of `thresholds[start:stop]`."""
    at = slice(start, stop)
    if points.steps is not None:
        return points.steps[0][at], points.steps[1][at]
    return points.tp[1:][at] - points.tp[:-1][at], points.fp[1:][at] - points.fp[:-1][at]


def narrow_steps(points: Points) -> tuple[Array, Array]:
    """Return the steps in the narrowest dtype. Most counts of distinct scores fit in a byte."""
    positive, negative = (
        steps if points.steps else steps.astype(np.min_scalar_type(steps.max(initial=0)))
        for steps in steps_of(points)
    )
    return positive, negative


def remainders(points: Points) -> tuple[Array, Array]:
    """Return FN and TN, laid out as `tp` and `fp` are."""
    if points.steps is None:
        return points.tp[-1] - points.tp, points.fp[-1] - points.fp
    fn, tn = (running_total(steps[::-1].copy())[::-1] for steps in points.steps)
    return fn, tn


def points_from_steps(thresholds: Array, positive: Array, negative: Array) -> Points:
    """Accumulate steps into a table. Float steps are weights, and the table keeps them."""
    dtype = np.float64 if positive.dtype.kind == "f" else np.int64
    steps = np.asarray(positive, dtype), np.asarray(negative, dtype)
    tp, fp = threads.each(running_total, steps, len(thresholds))
    return Points(thresholds, tp, fp, steps if positive.dtype.kind == "f" else None)


def pool_steps(scores: Array, positive: Array, negative: Array) -> Points:
    """Count scores that come with their own positives and negatives and may repeat.

    NumPy's stable sort merges runs that are already in order in linear time, in any dtype.
    """
    order = np.argsort(scores, kind="stable")[::-1]
    scores = scores[order]
    firsts = np.flatnonzero(np.concatenate(([True], scores[1:] != scores[:-1])))
    thresholds = scores[firsts]
    if thresholds.dtype.kind == "f":
        thresholds[thresholds == 0] = 0  # -0.0 becomes 0.0, whichever came first
    pooled = (np.add.reduceat(steps[order], firsts) for steps in (positive, negative))
    return points_from_steps(thresholds, *pooled)


def roc_rates(tp: Array, fp: Array) -> tuple[Array, Array]:
    """Return FPR and TPR from the origin on; NaN throughout for an absent class."""
    fpr, tpr = np.empty(len(tp)), np.empty(len(tp))
    threads.stream(lambda at: _roc_rates(tp[at], fp[at], tp[-1], fp[-1], fpr[at], tpr[at]), len(tp))
    return fpr, tpr


@kernel
def _roc_rates(
    tp: Array, fp: Array, positives: float, negatives: float, fpr: Array, tpr: Array
) -> None:
    """Divide each count by its class's total."""
    for i in range(len(tp)):
        fpr[i], tpr[i] = fp[i] / negatives, tp[i] / positives


def pr_rates(tp: Array, fp: Array) -> tuple[Array, Array]:
    """Return precision and recall from the lowest threshold back to the origin's (1, 0)."""
    size = len(tp)
    precision, recall = np.empty(size), np.empty(size)

    def fill(at: slice) -> None:
        mirrored = slice(size - at.stop, size - at.start)
        _pr_rates(tp[at], fp[at], tp[-1], precision[mirrored], recall[mirrored])

    threads.stream(fill, size)
    precision[-1], recall[-1] = 1.0, 0.0
    return precision, recall


@kernel
def _pr_rates(tp: Array, fp: Array, positives: float, precision: Array, recall: Array) -> None:
    """Write precision and recall in the reverse order of the counts."""
    for i in range(len(tp)):
        mirrored = np.uint64(len(tp) - 1 - i)
        precision[mirrored], recall[mirrored] = tp[i] / (tp[i] + fp[i]), tp[i] / positives


def copy_into(target: Array, source: Array) -> Array:
    """Copy on several threads, which share the page faults of a new `target`."""
    threads.stream(lambda at: np.copyto(target[at], source[at]), len(source))
    return target


def add_in_pairs(add: Callable[[T, T], T], items: Sequence[T]) -> T:
    """Add neighbours, then their sums, so that each item is copied only log(n) times."""
    half = len(items) // 2
    if not half:
        return items[0]
    return add(add_in_pairs(add, items[:half]), add_in_pairs(add, items[half:]))


def merge(first: Points, second: Points) -> Points:
    """Return the counts of both sets of rows. The thresholds must share a dtype."""
    dtype = first.thresholds.dtype
    weighted = (first.steps or second.steps) is not None
    if not compiles(dtype):
        steps = map(np.concatenate, zip(steps_of(first), steps_of(second), strict=True))
        return pool_steps(np.concatenate([first.thresholds, second.thresholds]), *steps)

    if len(first.thresholds) < len(second.thresholds):
        first, second = second, first
    a, a_tp, a_fp = _columns(first, weighted)
    b, b_tp, b_fp = _columns(second, weighted)
    size = len(a) + len(b)
    scores = np.empty(size, a.dtype)
    tp = np.empty(size + 1, a_tp.dtype)
    fp = np.empty(size + 1, a_tp.dtype)
    tp[0] = fp[0] = 0

    def merge_piece(piece: tuple[tuple[int, int], tuple[int, int]]) -> slice:
        (i, j), (a_stop, b_stop) = piece
        count = _merge(
            a[i:a_stop], a_tp[i:], a_fp[i:], b[j:b_stop], b_tp[j:], b_fp[j:], not weighted,
            scores[i + j :], tp[i + j + 1 :], fp[i + j + 1 :],
        )  # fmt: skip
        return slice(i + j, i + j + count)

    cuts = [block.start for block in threads.blocks(len(a), sizes.BLOCK_ROWS // 2 + 1)[1:]]
    edges = [(0, 0), *[(i, bisect_left(b, True, key=a[i].__ge__)) for i in cuts], (len(a), len(b))]
    count = 0
    for written in threads.each(merge_piece, pairwise(edges), size):
        if written.start > count:  # close the gap that shared scores left
            for column in (scores, tp[1:], fp[1:]):
                column[count : count + written.stop - written.start] = column[written]
        count += written.stop - written.start
    scores, tp, fp = scores[:count], tp[: count + 1], fp[: count + 1]
    if 4 * count < 3 * size:
        scores, tp, fp = scores.copy(), tp.copy(), fp.copy()
    scores = scores.astype(dtype, copy=False)
    return points_from_steps(scores, tp[1:], fp[1:]) if weighted else Points(scores, tp, fp)


def _columns(points: Points, weighted: bool) -> list[Array]:
    tp, fp = (np.asarray(s, np.float64) for s in steps_of(points)) if weighted else points[1:3]
    return [for_kernel(points.thresholds, SCORES), for_kernel(tp), for_kernel(fp)]


@kernel
def _merge(
    a: Array, a_tp: Array, a_fp: Array, b: Array, b_tp: Array, b_fp: Array, cumulative: bool,
    scores: Array, tp: Array, fp: Array,
) -> int:  # fmt: skip
    """Merge two descending tables, joining equal scores; return the length of the result.

    `cumulative` counts start with those before the first score. Otherwise they are steps.
    """
    i = j = count = 0
    has_runs = len(a) > _RUN // 2 * len(b)
    while i < len(a) and j < len(b):
        if cumulative and (has_runs or a[min(i + _RUN, len(a)) - 1] > b[j]):
            # A batch added to a long table leaves runs, which copy five times as fast.
            run = a[i : i + _RUN]
            run_tp = a_tp[i + 1 :]
            run_fp = a_fp[i + 1 :]
            to_scores = scores[count:]
            to_tp = tp[count:]
            to_fp = fp[count:]
            bound, tp_before, fp_before = b[j], b_tp[j], b_fp[j]
            above = 0
            for k in range(len(run)):  # rows past the run's end are overwritten later
                above += run[k] > bound
                to_scores[k] = run[k]
                to_tp[k], to_fp[k] = run_tp[k] + tp_before, run_fp[k] + fp_before
            i += above
            count += above
            if above == len(run):
                continue
        left = np.uint64(i)
        right = np.uint64(j)
        out = np.uint64(count)
        from_a = a[left] >= b[right]
        from_b = b[right] >= a[left]
        scores[out] = max(a[left], b[right])
        i += from_a
        j += from_b
        count += 1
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
        i += from_a
        j = j + 1 - from_a
        count += 1
    return count


class Binned(NamedTuple):
    """A table whose neighbouring scores may be pooled into bins, in a way that still adds.

    Every score has a fixed position on an integer scale, and a bin is the scores whose positions
    agree above `shift` bits. A bin's counts sit at its lowest score. If it holds several scores, an
    entry without counts marks the highest.
    """

    points: Points
    shift: int = EXACT


def coarsen(table: Binned, max_bins: int) -> Binned:
    """Pool scores with the least shift that leaves at most `max_bins` bins.

    More rows can only raise the shift, and wider bins are unions of narrower ones, so the order of
    the rows cannot matter.
    """
    points = table.points
    size = len(points.thresholds)
    if not size or (table.shift == EXACT and size <= max_bins):
        return table
    positions = np.empty(size, np.int64)
    scores = points.thresholds
    if scores.dtype.char in "Og":
        scores = scores.clip(-sys.float_info.max, sys.float_info.max)
    scores = np.asarray(scores, np.float64)  # rounding may join scores, but cannot swap them
    threads.stream(lambda at: _find_positions(for_kernel(scores[at]), positions[at]), size)
    merges = np.zeros(65, np.int64)
    _count_merges(positions, merges)
    bins_by_shift = size - merges.cumsum()
    shift = max(table.shift, int(np.argmax(bins_by_shift <= max_bins)))

    positions >>= shift
    firsts = np.append(0, np.flatnonzero(positions[1:] != positions[:-1]) + 1)
    ends = np.column_stack([firsts, np.append(firsts[1:], size) - 1])
    kept = np.column_stack([ends[:, 0] < ends[:, 1], np.ones(len(ends), np.bool_)])
    if points.steps is None:
        sums = [np.diff(counts[np.append(firsts, size)]) for counts in (points.tp, points.fp)]
    else:
        sums = [np.add.reduceat(steps, firsts) for steps in points.steps]
    positive, negative = (np.column_stack([0 * steps, steps])[kept] for steps in sums)
    return Binned(points_from_steps(points.thresholds[ends[kept]], positive, negative), shift)


def bins_of(table: Binned) -> tuple[Points, Array | None]:
    """Return a point at each bin's lowest score, and the highest scores if any of them differ."""
    if table.shift == EXACT:
        return table.points, None
    scores = table.points.thresholds
    positive, negative = steps_of(table.points)
    counted = (positive > 0) | (negative > 0)
    lows = np.flatnonzero(counted)
    highs = scores[np.append(0, lows[:-1] + 1)]
    points = points_from_steps(scores[lows], positive[lows], negative[lows])
    return points, None if counted.all() else highs


@helper
def _from_half(value: float) -> Any:
    """Roughly the log of the number of doublings from 0.5 to `abs(value)`, with their sign."""
    doublings = min(float_bits(abs(value)), _LARGEST) - _HALF
    size = float_bits(abs(doublings) + _BINADE) - float_bits(_BINADE)
    return size if doublings >= 0 else -size


@kernel
def _find_positions(scores: Array, positions: Array) -> None:
    """Map scores to integers that rise with them. Saved states depend on this: never change it.

    The scale is as fine just below 1 as just above 0, since models pile up at both ends. Dropping a
    float's low bits would put all probabilities over 0.998 into one bin.
    """
    unit = -_from_half(0.0)
    for i in range(len(scores)):
        score = scores[i]
        if score < 0:
            position = -2 * unit - _from_half(score)
        elif score > 1:
            position = unit + _from_half(score)
        else:
            position = _from_half(min(score, 1 - score))
            position = position if score <= 0.5 else -position
        positions[i] = position + (1 << 58)


@kernel
def _count_merges(positions: Array, merges: Array) -> None:
    """Count the pairs of neighbours by the least shift that puts both into one bin."""
    for i in range(len(positions) - 1):
        merges[np.uint64(bit_length(positions[i] ^ positions[i + 1]))] += 1
