"""Areas straight from a partition: each bucket is sorted, swept and summed while in cache.

No curve is ever held in memory, which halves the time and saves 20 bytes a row.
"""

import math
from collections.abc import Iterator

import numpy as np

from tpfp._kernels import areas, threads
from tpfp._kernels.areas import precision_sum, twice_roc_area, weighted_pairs
from tpfp._kernels.arrays import Array
from tpfp._kernels.jit import kernel
from tpfp._kernels.order import sort_tables, sort_words
from tpfp._kernels.partition import Partition, bucket_ranges, gather
from tpfp._kernels.sweep import running_total, sweep_counts, sweep_weights


def roc_auc(parts: Partition) -> float:
    """Unweighted, it needs fewer than 2^32 rows so that the pairs fit int64."""
    positives, negatives = parts.tp.item(-1), parts.fp.item(-1)
    if not (positives and negatives):
        return math.nan
    if parts.weights is not None:
        return _weighted_roc_auc(parts, parts.weights)
    twice_pairs: int = 2 * positives * negatives
    return _sum_buckets(parts, unit=0.0)[0] / twice_pairs


def average_precision(parts: Partition) -> float:
    """Unweighted only: precision needs the totals before a bucket, known only for counts."""
    positives = parts.tp.item(-1)
    if not positives:
        return math.nan
    coarse, fine = _sum_buckets(parts, areas.precision_unit(positives))
    return areas.average_precision_from(coarse, fine, positives)


def _sum_buckets(parts: Partition, unit: float) -> tuple[int, int]:
    tied = np.append(parts.lows[:-1] + 1 == parts.lows[1:], parts.lows[-1] == (1 << 63) - 1)
    to_sort = np.where(tied, 0, np.diff(parts.tp + parts.fp))
    most = int(to_sort.max())
    sums = np.zeros((len(to_sort), 2), np.int64)

    def work(ranges: Iterator[tuple[int, int]]) -> None:
        words, spare = np.empty((2, most), parts.words.dtype)
        tp, fp = np.empty((2, most + 2), np.int64)
        tables = sort_tables(most)
        for first, last in ranges:
            _sum_counts(
                parts.words, parts.block_starts, parts.pieces, parts.tp, parts.fp, to_sort,
                first, last, unit, words, spare, tables, tp, fp, sums,
            )  # fmt: skip

    threads.share(work, bucket_ranges(to_sort), len(parts.words))
    coarse, fine = sums.sum(axis=0).tolist()
    return coarse, fine


@kernel
def _sum_counts(
    source: Array, block_starts: Array, pieces: Array, tp_before: Array, fp_before: Array,
    to_sort: Array, first: int, last: int, unit: float,
    words: Array, spare: Array, tables: Array, tp: Array, fp: Array, sums: Array,
) -> None:  # fmt: skip
    """Set `sums[bucket]` to the bucket's precision sum, or without a `unit` to its ROC area."""
    for bucket in range(first, last):
        tp[0], fp[0] = tp_before[bucket], fp_before[bucket]
        if to_sort[bucket]:
            run = words[: to_sort[bucket]]
            gather(source, block_starts, pieces, bucket, run)
            sort_words(run, spare, None, None, tables)
            points = sweep_counts(run, tp[0], fp[0], tp[1:], fp[1:])
        else:  # one score, or no rows
            tp[1], fp[1] = tp_before[bucket + 1], fp_before[bucket + 1]
            points = 1 if tp[1] + fp[1] > tp[0] + fp[0] else 0
        if unit:
            sums[bucket, 0], sums[bucket, 1] = precision_sum(tp[: points + 1], fp, unit)
        else:
            sums[bucket, 0] = twice_roc_area(tp[: points + 1], fp)


def _weighted_roc_auc(parts: Partition, source_weights: Array) -> float:
    to_sort = np.diff(parts.tp + parts.fp)
    sums = np.zeros((4, len(to_sort)))

    def work(ranges: Iterator[tuple[int, int]]) -> None:
        most = -1
        for first, last in ranges:
            if (needed := int(to_sort[first:last].max())) > most:  # a tie can be of any size
                most = needed * 3 // 2
                words, spare = np.empty((2, most), parts.words.dtype)
                weights, positive, negative = np.empty((3, most))
                tables = sort_tables(most)
            _sum_weights(
                parts.words, source_weights, parts.block_starts, parts.pieces, to_sort,
                first, last, words, spare, tables, weights, positive, negative, sums,
            )  # fmt: skip

    threads.share(work, bucket_ranges(to_sort), len(parts.words))
    tp, fp = running_total(sums[0]), running_total(sums[1])
    up, across = sums[0] / tp[-1], sums[1] / fp[-1]
    right = (across * (tp[:-1] / tp[-1] + up * sums[2])).sum()
    wrong = (up * (fp[:-1] / fp[-1] + across * sums[3])).sum()
    return float(right / (right + wrong))


@kernel
def _sum_weights(
    source: Array, source_weights: Array, block_starts: Array, pieces: Array, to_sort: Array,
    first: int, last: int, words: Array, spare: Array, tables: Array,
    weights: Array, positive: Array, negative: Array, sums: Array,
) -> None:  # fmt: skip
    """Set `sums[:, bucket]` to the bucket's own `weighted_pairs`."""
    for bucket in range(first, last):
        run = words[: to_sort[bucket]]
        gather(source, block_starts, pieces, bucket, run)
        gather(source_weights, block_starts, pieces, bucket, weights)
        sort_words(run, spare, weights, positive, tables)
        points = sweep_weights(run, weights, positive, negative)
        pairs = weighted_pairs(positive[:points], negative[:points])
        for i in range(len(pairs)):
            sums[i, bucket] = pairs[i]
