"""Choose how to count a column of scores. Every route gives the same answer.

The functions that take `Rows` raise `NanScoreError` if a score is NaN.
"""

import math
from contextlib import suppress

import numpy as np

from tpfp._kernels import areas
from tpfp._kernels.areas import from_buckets, from_gaps
from tpfp._kernels.areas.from_sorted import AreaSums, sums_in_cache
from tpfp._kernels.counts import count_few_scores, points_in_cache, points_of_partition
from tpfp._kernels.labels import flag_ones
from tpfp._kernels.sort import Partition, estimate_distinct, partition, sample_keys
from tpfp._kernels.types import NanScoreError, Points, Rows
from tpfp._runtime import sizes
from tpfp._runtime.arrays import Array, for_kernel

_INT64 = np.dtype(np.int64)
_MAX_UNCHECKED_WEIGHT = 1e200


def count(rows: Rows) -> Points:
    """Return the positives and negatives at or above each distinct score."""
    routed = _route(rows)
    if isinstance(routed, Partition):
        routed = points_of_partition(routed, rows.scores.dtype)
    points = points_in_cache(rows) if routed is None else routed
    if rows.levels is None:
        return points
    return points._replace(thresholds=rows.levels[points.thresholds])


def count_order(rows: Rows, precision: bool) -> Points:
    """Return as much of `count` as the metrics of the order need; the scores may be absent.

    Only with `precision` does that include average precision.
    """
    routed = _route(rows, precision)
    if isinstance(routed, Points):
        return routed
    if routed is None:
        return points_in_cache(rows)
    if rows.weights is None:  # 1.5 times as fast for three metrics with 10% positives
        return from_buckets.points_around_positives(routed)
    return points_of_partition(routed, rows.scores.dtype)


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
    if len(scores) > sizes.CACHE_ROWS:
        return _unchecked_area_of_block(labels, scores, precision) if weights is None else math.nan
    as_given = weights is None and labels.dtype is _INT64  # the kernel checks these itself
    if (flags := np.ascontiguousarray(labels) if as_given else flag_ones(labels)) is None:
        return math.nan
    sums = sums_in_cache(flags, scores, weights, precision, _MAX_UNCHECKED_WEIGHT)
    return _mean_precision(sums) if precision else sums[0]


def _unchecked_area_of_block(labels: Array, scores: Array, precision: bool) -> float:
    if scores.flags.aligned and (flags := flag_ones(labels)) is not None:
        with suppress(NanScoreError):
            return (average_precision if precision else roc_auc)(Rows(flags, scores, None))
    return math.nan


def _route(rows: Rows, precision: bool | None = None) -> Points | Partition | None:
    """Hash few distinct scores, or partition many rows. Return None to sort them all at once.

    With `precision`, as in `count_against_rarer`, the table may be one of gaps.
    """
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
    # A partition pays for itself only among threads, and sooner for the slower sort of 64 bits.
    if not weighted and size <= (3 if sample.itemsize == 8 else 5) * sizes.CACHE_ROWS:
        return None
    if precision is not None and size >= sizes.RARE_MIN_ROWS:
        # With 0.1% positives this is twice as fast as a partition.
        return from_gaps.count_against_rarer(rows, precision) or partition(rows, sample)
    return partition(rows, sample)


def _sum_in_cache(rows: Rows, precision: bool) -> AreaSums:
    # For one class among a thousand, counting is 1.3 times as fast, and 2.5 times in 64 bits.
    may_gain = rows.weights is None and len(rows.scores) >= sizes.RARE_MIN_ROWS
    if may_gain and (sums := from_gaps.sums_of_rare_positives(rows)):
        return sums
    sums = sums_in_cache(for_kernel(rows.positive), rows.scores, rows.weights, precision)
    if sums[1] < 0:
        raise NanScoreError
    return sums


def _sum_or_count(rows: Rows, precision: bool) -> AreaSums | Points:
    routed = _route(rows, precision)
    if routed is None:
        return _sum_in_cache(rows, precision)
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
