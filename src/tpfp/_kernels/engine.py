"""Choose how to count. Every path gives the same answer; each is the quickest somewhere.

The functions here raise `NanScoreError` if a score is NaN.
"""

from tpfp._kernels import areas
from tpfp._kernels.areas import of_buckets as bucket_areas
from tpfp._kernels.areas import weighted as weighted_auc
from tpfp._kernels.counts import count_few_scores, points_in_cache, points_of_partition
from tpfp._kernels.forms import NanScoreError, Points, Rows
from tpfp._kernels.sort import Partition, partition, plan_buckets, sample_keys
from tpfp._runtime import sizes


def count(rows: Rows) -> Points:
    points = _count_or_partition(rows)
    if not isinstance(points, Points):
        points = points_of_partition(points, rows.scores.dtype)
    if rows.levels is None:
        return points
    return points._replace(thresholds=rows.levels[points.thresholds])


def roc_auc(rows: Rows) -> float:
    """Return what `areas.roc_auc(count(rows))` would, without keeping the counts."""
    started = (
        _count_or_partition(rows) if len(rows.scores) <= bucket_areas.MAX_ROWS else count(rows)
    )
    if isinstance(started, Points):
        return areas.roc_auc(started)
    if started.weights is None:
        return bucket_areas.roc_auc(started)
    return weighted_auc.of_partition(started, started.weights)


def average_precision(rows: Rows) -> float:
    """Return what `areas.average_precision(count(rows))` would.

    Precision needs the totals before a bucket, which a partition knows only without weights.
    """
    by_bucket = rows.weights is None and len(rows.scores) <= bucket_areas.MAX_ROWS
    started = _count_or_partition(rows) if by_bucket else count(rows)
    if isinstance(started, Points):
        return areas.average_precision(started)
    return bucket_areas.average_precision(started)


def _count_or_partition(rows: Rows) -> Points | Partition:
    if len(rows.scores) <= sizes.CACHE_ROWS:
        points = points_in_cache(rows)
    else:
        sample = sample_keys(rows.scores)
        # Hashing is over twice as fast as partitioning on the "rounded" benchmark row.
        if rows.weights is not None or (hashed := count_few_scores(rows, sample)) is None:
            return partition(rows, plan_buckets(sample))
        points = hashed
    highest, lowest = points.thresholds.item(0), points.thresholds.item(-1)
    if highest != highest or lowest != lowest:  # NaN sorts beyond the infinities
        raise NanScoreError
    return points
