"""Choose how to count. Every path gives the same answer; each is the quickest somewhere.

The functions here raise `NanScoreError` if a score is NaN.
"""

import math

import numpy as np

from tpfp._kernels import areas
from tpfp._kernels.areas import of_buckets
from tpfp._kernels.areas.in_cache import Sums, sums_in_cache
from tpfp._kernels.counts import count_few_scores, points_in_cache, points_of_partition
from tpfp._kernels.forms import NanScoreError, Points, Rows
from tpfp._kernels.labels import flag_ones
from tpfp._kernels.sort import Partition, partition, sample_keys
from tpfp._runtime import sizes
from tpfp._runtime.arrays import Array, for_kernel

_INT64 = np.dtype(np.int64)
_ORDINARY_WEIGHT = 1e200


def count(rows: Rows) -> Points:
    points = points_in_cache(rows) if _fit_in_cache(rows) else _hash_or_partition(rows)
    if isinstance(points, Partition):
        points = points_of_partition(points, rows.scores.dtype)
    if rows.levels is None:
        return points
    return points._replace(thresholds=rows.levels[points.thresholds])


def roc_auc(rows: Rows) -> float:
    """Return what `areas.roc_auc(count(rows))` would, without keeping the counts."""
    found = _sum_or_count(rows, precision=False)
    return areas.roc_auc(found) if isinstance(found, Points) else found[0]


def average_precision(rows: Rows) -> float:
    """Return what `areas.average_precision(count(rows))` would, without keeping the counts."""
    found = _sum_or_count(rows, precision=True)
    if isinstance(found, Points):
        return areas.average_precision(found)
    return _mean_precision(found)


def plain_area(labels: Array, scores: Array, weights: Array | None, precision: bool) -> float:
    """Return an area of a few unchecked rows, or NaN if it is undefined or a value is unusual.

    The kernel checks the values, which halves the time of 256 rows.
    """
    if weights is None and labels.dtype is _INT64:
        labels = for_kernel(labels)
    elif (labels := flag_ones(labels)) is None:  # type: ignore[assignment]
        return math.nan
    sums = sums_in_cache(labels, scores, weights, precision, _ORDINARY_WEIGHT)
    return _mean_precision(sums) if precision else sums[0]


def _mean_precision(sums: Sums) -> float:
    _, positives, coarse, fine = sums
    return areas.average_precision_from(coarse, fine, positives) if positives > 0 else math.nan


def _sum_or_count(rows: Rows, precision: bool) -> Sums | Points:
    if _fit_in_cache(rows):
        sums = sums_in_cache(for_kernel(rows.positive), rows.scores, rows.weights, precision)
        if sums[1] < 0:
            raise NanScoreError
        return sums
    # Precision needs the totals before a bucket, which a partition knows only without weights.
    if len(rows.scores) > of_buckets.MAX_ROWS or (precision and rows.weights is not None):
        return count(rows)
    if isinstance(parts := _hash_or_partition(rows), Points):
        return parts
    if rows.weights is None:
        return of_buckets.count_buckets(parts, precision)
    return of_buckets.weigh_buckets(parts), math.nan, 0, 0


def _fit_in_cache(rows: Rows) -> bool:
    return len(rows.scores) <= sizes.CACHE_ROWS * (4 if rows.weights is None else 1)


def _hash_or_partition(rows: Rows) -> Points | Partition:
    sample = sample_keys(rows.scores)
    if rows.weights is not None or (points := count_few_scores(rows, sample)) is None:
        return partition(rows, sample)
    highest, lowest = points.thresholds.item(0), points.thresholds.item(-1)
    if highest != highest or lowest != lowest:  # NaN sorts beyond the infinities
        raise NanScoreError
    return points
