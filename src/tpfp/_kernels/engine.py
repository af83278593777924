"""Choose how to count a column of scores. Every route gives the same answer.

The functions that take `Rows` raise `NanScoreError` if a score is NaN.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import TypeAlias

import numpy as np

from tpfp._kernels import areas
from tpfp._kernels.areas import from_buckets
from tpfp._kernels.areas.from_sorted import AreaSums, sums_in_cache
from tpfp._kernels.counts import (
    count_few_scores,
    gaps,
    points_from_steps,
    points_in_cache,
    points_of_partition,
    steps_of,
)
from tpfp._kernels.labels import flag_ones
from tpfp._kernels.sort import Partition, estimate_distinct, partition, sample_keys
from tpfp._kernels.types import NanScoreError, Points, Rows
from tpfp._runtime import sizes, threads
from tpfp._runtime.arrays import Array, for_kernel

_INT64 = np.dtype(np.int64)
_MAX_UNCHECKED_WEIGHT = 1e200
_PROBES = 1024
# Counting into gaps gains too little if more of the rows need a search, or one of several steps.
_MAX_SEARCHED = 0.4
_MAX_CROWDED = 0.125
_WEIGHTED_PIVOTS = 4  # weights slow a sort so much that this many times the pivots still gain

_Shortcut: TypeAlias = Callable[[Rows, Array], Points | None]


def count(rows: Rows) -> Points:
    """Return the positives and negatives at or above each distinct score."""
    routed = _route(rows)
    if isinstance(routed, Partition):
        routed = points_of_partition(routed, rows.scores.dtype)
    points = points_in_cache(rows) if routed is None else routed
    if rows.levels is None:
        return points
    return points._replace(thresholds=rows.levels[points.thresholds])


def roc_auc(rows: Rows) -> float:
    """Return what `areas.roc_auc(count(rows))` would, without keeping the counts."""
    result = _sum_or_count(rows, precision=False)
    return areas.roc_auc(result) if isinstance(result, Points) else result[0]


def average_precision(rows: Rows) -> float:
    """Return what `areas.average_precision(count(rows))` would, without keeping the counts."""
    result = _sum_or_count(rows, precision=True)
    if isinstance(result, Points):
        return areas.average_precision(result)
    return _mean_precision(result)


def unchecked_area(labels: Array, scores: Array, weights: Array | None, precision: bool) -> float:
    """Return an area of a few unchecked rows, or NaN if it is undefined or a value is invalid."""
    as_given = weights is None and labels.dtype is _INT64  # the kernel checks these itself
    if (flags := for_kernel(labels) if as_given else flag_ones(labels)) is None:
        return math.nan
    sums = sums_in_cache(flags, scores, weights, precision, _MAX_UNCHECKED_WEIGHT)
    return _mean_precision(sums) if precision else sums[0]


def _route(rows: Rows, shortcut: _Shortcut | None = None) -> Points | Partition | None:
    """Hash few distinct scores, or partition many rows. Return None to sort them all at once."""
    size = len(rows.scores)
    weighted = rows.weights is not None
    if size <= sizes.CACHE_ROWS:
        return None
    sample = sample_keys(rows.scores)
    distinct = size if weighted else estimate_distinct(sample)
    few = not weighted and distinct <= min(max(size // 64, 1024), sizes.MAX_SLOTS // 8)
    if few and (points := count_few_scores(rows, distinct)):
        highest = points.thresholds.item(0)
        lowest = points.thresholds.item(-1)
        if highest != highest or lowest != lowest:  # NaN sorts beyond the infinities
            raise NanScoreError
        return points
    if shortcut and (points := shortcut(rows, sample)):
        return points
    # A partition pays for itself only once it is shared among threads.
    return partition(rows, sample) if weighted or size > 3 * sizes.CACHE_ROWS else None


def _count_against_rarer(rows: Rows, sample: Array, precision: bool) -> Points | None:
    """Sort only a rare class, and count the other rows into its gaps; None if that is no quicker.

    The table has the full one's areas, but its thresholds are only ranks.
    """
    flags, scores, weights, _, weightless = rows
    size = len(scores)
    most = size // sizes.RARE_ONE_IN
    if weightless or not sizes.RARE_MIN_ROWS < size <= gaps.MAX_ROWS:
        return None
    probe = flags[:: size // _PROBES | 1]
    share = np.count_nonzero(probe) / len(probe)
    label = precision or share <= 0.5  # precision depends on the ties among the positives
    if (share if label else 1 - share) * size > 2 * most:
        return None
    most = min(most, sizes.MAX_PIVOTS * (1 if weights is None else _WEIGHTED_PIVOTS))

    def find_rare(at: slice) -> Array:
        return np.flatnonzero(flags[at] if label else ~flags[at])[: most + 1] + int(at.start)

    found = threads.stream(find_rare, size)
    if not 0 < sum(map(len, found)) <= most:
        return None
    rare = np.concatenate(found)
    own = count(
        Rows(flags[rare] == label, scores[rare], None if weights is None else weights[rare])
    )
    pivots = gaps.index_pivots(own.thresholds)
    searched, crowded = gaps.searched_shares(pivots, sample)
    if crowded > _MAX_CROWDED or (weights is None and searched > _MAX_SEARCHED):
        return None
    steps = np.zeros(pivots.slots, own.tp.dtype)
    steps[1::2] = steps_of(own)[0]
    if weights is None:
        others = gaps.count_slots(pivots, scores) - steps
    else:
        others = gaps.weigh_slots(pivots, scores, weights, rare)
    ranks = np.arange(pivots.slots)[::-1]
    return points_from_steps(ranks, *((steps, others) if label else (others, steps)))


def _sum_or_count(rows: Rows, precision: bool) -> AreaSums | Points:
    routed = _route(rows, partial(_count_against_rarer, precision=precision))
    if routed is None:
        sums = sums_in_cache(for_kernel(rows.positive), rows.scores, rows.weights, precision)
        if sums[1] < 0:
            raise NanScoreError
        return sums
    if isinstance(routed, Points):
        return routed
    if rows.weights is None and len(rows.scores) <= from_buckets.MAX_ROWS:
        return from_buckets.count_buckets(routed, precision)
    # Precision needs the totals before a bucket, which a partition knows only without weights.
    if rows.weights is not None and not precision:
        return from_buckets.weigh_buckets(routed), math.nan, 0, 0
    return points_of_partition(routed, rows.scores.dtype)


def _mean_precision(sums: AreaSums) -> float:
    _, positives, coarse, fine = sums
    return areas.average_precision_from(coarse, fine, positives) if positives > 0 else math.nan
