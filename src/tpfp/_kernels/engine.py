"""Choose how to count. Every path gives the same answer; each is the quickest somewhere.

The functions here raise `NanScoreError` if a score is NaN.
"""

import math

from tpfp._kernels import areas
from tpfp._kernels.areas import of_words, weighted
from tpfp._kernels.counts import count_few_scores, points_in_cache, points_of_partition
from tpfp._kernels.forms import NanScoreError, Points, Rows
from tpfp._kernels.sort import Partition, partition, sample_keys
from tpfp._runtime import sizes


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
    _, positives, coarse, fine = found
    return areas.average_precision_from(coarse, fine, positives) if positives else math.nan


def _sum_or_count(rows: Rows, precision: bool) -> of_words.Sums | Points:
    if _fit_in_cache(rows):
        return of_words.sums_in_cache(rows, precision)
    # Precision needs the totals before a bucket, which a partition knows only without weights.
    if len(rows.scores) > of_words.MAX_ROWS or (precision and rows.weights is not None):
        return count(rows)
    if isinstance(parts := _hash_or_partition(rows), Points):
        return parts
    if rows.weights is None:
        return of_words.sums_of_partition(parts, precision)
    return weighted.of_partition(parts), math.nan, 0, 0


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
