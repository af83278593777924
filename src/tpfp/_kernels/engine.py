"""Choose how to count. Every path gives the same answer; each is the quickest somewhere."""

from tpfp._kernels import areas, bucket_areas, sizes
from tpfp._kernels.buckets import plan_buckets, sample_keys
from tpfp._kernels.few_scores import count_few_scores
from tpfp._kernels.partition import Partition, partition
from tpfp._kernels.points import points_in_cache, points_of_partition
from tpfp._kernels.rows import Points, Rows


def count(rows: Rows) -> Points:
    started = _count_or_partition(rows)
    if isinstance(started, Points):
        return started
    return points_of_partition(started, rows.scores.dtype)


def roc_auc(rows: Rows) -> float:
    """Return what `areas.roc_auc(count(rows))` would, without keeping the counts."""
    if len(rows.scores) >= 1 << 32:
        return areas.roc_auc(count(rows))
    started = _count_or_partition(rows)
    return areas.roc_auc(started) if isinstance(started, Points) else bucket_areas.roc_auc(started)


def average_precision(rows: Rows) -> float:
    """Return what `areas.average_precision(count(rows))` would, without keeping the counts."""
    started = _count_or_partition(rows) if rows.weights is None else count(rows)
    if isinstance(started, Points):
        return areas.average_precision(started)
    return bucket_areas.average_precision(started)


def _count_or_partition(rows: Rows) -> Points | Partition:
    if len(rows.scores) <= sizes.CACHE_ROWS:
        return points_in_cache(rows)
    sample = sample_keys(rows.scores)
    # Hashing earns its place on the "rounded" and "float16" benchmark rows.
    counted = count_few_scores(rows, sample) if rows.weights is None else None
    return counted or partition(rows, plan_buckets(sample))
