"""Areas of unweighted rows straight from a partition, a bucket at a time while it is in cache.

No curve is ever held in memory, which halves the time and saves 20 bytes a row. A *point* here is
one int64 with TP in its high half and FP in its low half, so one addition advances both.
"""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from tpfp._kernels.areas import of_points as areas
from tpfp._kernels.areas.of_points import precision_term
from tpfp._kernels.sort import (
    SHORT_RUN,
    Partition,
    bucket_ranges,
    gather,
    piece_of,
    sort_tables,
    sort_words,
    word_of,
)
from tpfp._runtime import sizes, threads
from tpfp._runtime.arrays import Array
from tpfp._runtime.jit import helper, kernel

MAX_ROWS = _HALF = (1 << 32) - 1


def roc_auc(parts: Partition) -> float:
    twice_pairs: int = 2 * parts.tp.item(-1) * parts.fp.item(-1)
    return _sum_buckets(parts, unit=0.0)[0] / twice_pairs if twice_pairs else math.nan


def average_precision(parts: Partition) -> float:
    if not (positives := parts.tp.item(-1)):
        return math.nan
    coarse, fine = _sum_buckets(parts, areas.precision_unit(positives))
    return areas.average_precision_from(coarse, fine, positives)


def _sum_buckets(parts: Partition, unit: float) -> tuple[int, int]:
    size = len(parts.words)
    keys = np.diff(
        parts.lows.view(np.uint64), append=np.uint64(np.iinfo(parts.words.dtype).max + 1)
    )
    keys = np.minimum(keys, np.uint64(1 << 62)).astype(np.int64)
    rows = np.where(keys == 1, 0, np.diff(parts.tp + parts.fp))  # one score needs only its totals
    # Counting every possible key beats sorting twice over where the keys are nearly all in use,
    # as they are for millions of float32 probabilities.
    most_keys = np.minimum(sizes.SLOTS_PER_ROW * rows, size // sizes.ROWS_PER_SLOT)
    slots = np.where(keys <= most_keys, keys, 0)
    most_rows = int(rows.max(where=slots == 0, initial=0))
    most_points = max(most_rows, int(slots.max()), SHORT_RUN) + 2
    before, sums = parts.tp << 32 | parts.fp, np.zeros((len(rows), 2), np.int64)

    def work(ranges: Iterator[tuple[int, int]]) -> None:
        words, tables = np.empty(most_rows, parts.words.dtype), sort_tables(most_rows)
        points = np.empty(most_points, np.int64)
        spare, halves = points.view(words.dtype), points.view(np.uint32)
        for first, last in ranges:
            _sum_range(
                parts.words, parts.block_starts, parts.pieces, parts.lows, before, rows, slots,
                first, last, unit, words, spare, tables, points, halves, sums,
            )  # fmt: skip

    scratch = most_rows * parts.words.itemsize + most_points * 8
    threads.share(work, bucket_ranges(rows), size, scratch)
    coarse, fine = sums.sum(axis=0).tolist()
    return coarse, fine


@kernel
def _sum_range(
    source: Array, block_starts: Array, pieces: Array, lows: Array, before: Array,
    rows: Array, slots: Array, first: int, last: int, unit: float,
    words: Array, spare: Array, tables: Array, points: Array, halves: Array, sums: Array,
) -> None:  # fmt: skip
    """Set `sums[bucket]` to the bucket's precision sum, or without a `unit` to its ROC area.

    `spare` and `halves` are views of `points`.
    """
    for bucket in range(first, last):
        if slots[bucket]:
            count = slots[bucket]
            first_word = word_of(lows[bucket], False, source)
            _count_keys(
                source, block_starts, pieces, bucket, first_word, points[: count + 1], halves
            )
            _accumulate(points[: count + 1], before[bucket])
        elif rows[bucket]:
            run = words[: rows[bucket]]
            gather(source, block_starts, pieces, bucket, run)
            sort_words(run, spare, None, None, tables)
            count = _sweep(run, points, before[bucket])
        else:
            count, points[0], points[1] = 1, before[bucket], before[bucket + 1]
        if unit:
            sums[bucket, 0], sums[bucket, 1] = _precision_sum(points[: count + 1], unit)
        else:
            sums[bucket, 0] = _twice_roc_area(points[: count + 1])


@helper
def _count_keys(
    source: Array, block_starts: Array, pieces: Array, bucket: int, first_word: int,
    points: Array, halves: Array,
) -> None:  # fmt: skip
    """Set `points[1 + k]` to the rows with the bucket's k-th possible key.

    A word's label bit picks the half, as every platform that Numba runs on is little-endian.
    """
    for i in range(len(points)):
        points[i] = 0
    for block in range(len(block_starts)):
        piece = source[piece_of(source, block_starts, pieces, block, bucket)]
        for i in range(len(piece)):
            halves[np.uint64(piece[i] - first_word + 2)] += 1


@helper
def _accumulate(points: Array, total: Any) -> None:
    for i in range(len(points)):
        total += points[i]
        points[i] = total


@helper
def _sweep(words: Array, points: Array, total: Any) -> int:
    """Write the point before the sorted `words`, then one per distinct key; return how many."""
    points[0], count, previous = total, 1, words[0]
    for i in range(len(words)):
        word = words[i]
        count += np.uint64(word ^ previous) > np.uint64(1)  # type: ignore[assignment]
        previous = word
        total += 1 << 32 if word & 1 else 1
        points[np.uint64(count)] = total
    return count


@helper
def _twice_roc_area(points: Array) -> int:
    area = 0
    for i in range(len(points) - 1):
        start, end = points[i], points[i + 1]
        across = (end - start) & _HALF
        area += across * ((start >> 32) & _HALF) + across * ((end >> 32) & _HALF)
    return area


@helper
def _precision_sum(points: Array, unit: float) -> tuple[int, int]:
    coarse = fine = 0
    for i in range(len(points) - 1):
        start, end = points[i], points[i + 1]
        tp_before, tp = float(start >> 32 & _HALF), float(end >> 32 & _HALF)
        limbs = precision_term(tp_before, tp, float(end & _HALF), unit)
        coarse, fine = coarse + limbs[0], fine + limbs[1]
    return coarse, fine
