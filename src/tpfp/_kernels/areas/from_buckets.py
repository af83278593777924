"""The areas of partitioned rows, summed a bucket at a time while the bucket is in cache.

No curve is held in memory, which halves the time and saves 20 bytes a row. A *dense* bucket has
about as many rows as possible keys, as with millions of float32 probabilities. Its AUC comes from a
histogram with a slot for every word, and needs no sort.
"""

import math
from collections.abc import Iterator
from itertools import chain

import numpy as np

from tpfp._kernels.areas.from_counts import (
    NO_PAIRS,
    Concordance,
    as_concordance,
    corrected,
    precision_sum,
    precision_unit,
    scales_for,
    twice_roc_area,
    with_step,
    with_tile,
)
from tpfp._kernels.areas.from_sorted import (
    AreaSums,
    allocate_tile,
    count_pairs,
    count_precisions,
    end_of_chunk,
    merge_concordance,
    weigh_pairs,
)
from tpfp._kernels.sort import (
    Partition,
    bucket_ranges,
    gather_bucket,
    sort_or_rank,
    sort_with_payload,
    with_scratch,
    word_of,
)
from tpfp._kernels.sums import TILE
from tpfp._kernels.types import Points, no_scores
from tpfp._runtime import sizes, threads
from tpfp._runtime.arrays import Array
from tpfp._runtime.intrinsics import sweep
from tpfp._runtime.jit import helper, kernel

MAX_ROWS = (1 << 32) - 1  # twice the pairs of more rows may not fit in an int64

SLOTS_PER_ROW = 5  # a sparser table takes longer to read than its rows take to sort
_SLOTS_PER_WEIGHT = 10  # the same with weights, which are slower to sort
_TILE_BITS = 8
_TILE_SLOTS = 1 << _TILE_BITS
_SPARE_SLOTS = 8 * (_TILE_SLOTS + 4)
NO_CONCORDANCE: Concordance = -1.0, 0.0, 0.0, 0.0


def _rows_to_sort(parts: Partition) -> Array:
    rows = np.diff(parts.tp + parts.fp)
    rows[:-1][parts.lows[:-1] + 1 == parts.lows[1:]] = 0  # one score needs only its totals
    return rows


def count_buckets(parts: Partition, precision: bool) -> AreaSums:
    """Return the sums of unweighted rows: the AUC or, with `precision`, the precision limbs."""
    positives, negatives = parts.tp.item(-1), parts.fp.item(-1)
    unit = precision_unit(positives) if precision else 0.0
    rows = _rows_to_sort(parts)
    most = int(rows.max())
    spare_words = max(most, min(SLOTS_PER_ROW * most, sizes.BLOCK_ROWS) * 4 // parts.words.itemsize)

    def work(ranges: Iterator[tuple[int, int]]) -> list[tuple[int, int, int]]:
        words, spare = (np.empty(size, parts.words.dtype) for size in (most, spare_words))
        buffers = words, spare, allocate_tile(sizes.BUCKET_ROWS)
        return [_count_buckets(parts, rows, buckets, unit, buffers) for buckets in ranges]

    scratch_bytes = (most + spare_words) * parts.words.itemsize
    sums = threads.share(work, bucket_ranges(rows), len(parts.words), scratch_bytes)
    area, coarse, fine = map(sum, zip(*chain(*sums), strict=True))
    twice_pairs = 2 * positives * negatives
    return area / twice_pairs if twice_pairs else math.nan, positives, coarse, fine


@kernel
def _count_buckets(
    parts: Partition,
    rows: Array,
    buckets: tuple[int, int],
    unit: float,
    buffers: tuple[Array, Array, Array],
) -> tuple[int, int, int]:
    """Return twice the ROC area and the precision limbs of a range of buckets.

    Only the area is complete if `unit` is 0, and only the limbs otherwise. A bucket whose `rows` is
    0 is empty or holds one score, so its totals are enough.
    """
    area = coarse = fine = 0
    gathered, spare, tile = buffers
    try_narrow = True
    table = spare.view(np.int32)
    for bucket in range(buckets[0], buckets[1]):
        tp = parts.tp[bucket : bucket + 2]
        fp = parts.fp[bucket:]
        words = gathered[: rows[bucket]]
        if len(words) == 0:
            limbs = precision_sum(tp, fp, unit) if unit else (0, 0)
            area += twice_roc_area(tp, fp)
            coarse += limbs[0]
            fine += limbs[1]
            continue
        gather_bucket(parts, bucket, gathered, None)
        tallied = -1 if unit else count_dense(parts, bucket, words, table)
        if tallied >= 0:
            area += tallied
            continue
        try_narrow = sort_or_rank(words, spare, try_narrow)
        if unit:
            tile[0, 0] = tp[0]
            tile[1, 0] = fp[0]
            limbs = count_precisions(words, unit, tile)
            coarse, fine = coarse + limbs[0], fine + limbs[1]
        else:
            area += count_pairs(words, tp[0])[1]
    return area, coarse, fine


def points_around_positives(parts: Partition) -> Points:
    """Return the unweighted table without most cuts between two negatives, and without scores."""
    rows = _rows_to_sort(parts)

    def count(buckets: tuple[int, int]) -> Array:
        own = rows[buckets[0] : buckets[1]]
        scratch = np.empty((2, int(own.max())), parts.words.dtype)
        table = np.empty((2, int(own.sum()) + len(own)), np.int64)
        tile = allocate_tile(sizes.BUCKET_ROWS)
        return table[
            :, : _count_around_positives(parts, rows, buckets, scratch, tile, table)
        ].copy()

    tables = threads.each(count, bucket_ranges(rows), len(parts.words))
    tp, fp = np.concatenate([np.zeros((2, 1), np.int64), *tables], axis=1)
    return Points(no_scores(len(tp) - 1), tp, fp)


@kernel
def _count_around_positives(
    parts: Partition,
    rows: Array,
    buckets: tuple[int, int],
    scratch: Array,
    tile: Array,
    table: Array,
) -> int:
    """Write TP and FP at each cut beside a positive or at the end of a chunk; return how many."""
    tp, fp = tile[0], tile[1]
    kept_tp, kept_fp = table[0], table[1]
    kept = np.uint64(0)
    try_narrow = True
    for bucket in range(buckets[0], buckets[1]):
        words = scratch[0, : rows[bucket]]
        tp[0] = parts.tp[bucket]
        fp[0] = parts.fp[bucket]
        if len(words):
            gather_bucket(parts, bucket, words, None)
            try_narrow = sort_or_rank(words, scratch[1], try_narrow)
        elif parts.tp[bucket + 1] + parts.fp[bucket + 1] > tp[0] + fp[0]:
            kept_tp[kept] = parts.tp[bucket + 1]
            kept_fp[kept] = parts.fp[bucket + 1]
            kept += np.uint64(1)
        start = 0
        while start < len(words):
            stop = end_of_chunk(words, start)
            count = sweep(words[start:stop], tp[0], fp[0], tp[1:], fp[1:])
            for i in range(count - 1):
                kept_tp[kept] = tp[i + 1]
                kept_fp[kept] = fp[i + 1]
                kept += np.uint64(tp[i] != tp[i + 2])
            kept_tp[kept] = tp[0] = tp[count]
            kept_fp[kept] = fp[0] = fp[count]
            kept += np.uint64(1)
            start = stop
    return int(np.int64(kept))


def weigh_buckets(parts: Partition) -> float:
    """Return the ROC AUC. Buckets are joined in their order, whatever the number of threads."""
    concordance = np.empty((len(parts.lows), 4))
    table_size = _SLOTS_PER_WEIGHT * 2 * len(parts.words) // len(parts.lows) + _SPARE_SLOTS

    def work(ranges: Iterator[tuple[int, int]]) -> None:
        table = np.empty(table_size)
        for buckets, scratch, payload in with_scratch(parts, ranges):
            _weigh_buckets(parts, buckets, scratch, payload, table, concordance)  # type: ignore[arg-type]

    threads.share(work, bucket_ranges(np.diff(parts.tp + parts.fp)), len(parts.words))
    positives, negatives, concordant, _ = _merge_all(concordance)
    return concordant if positives and negatives else math.nan


@kernel
def _weigh_buckets(
    parts: Partition,
    buckets: tuple[int, int],
    scratch: Array,
    payload: Array,
    spare: Array,
    concordance: Array,
) -> None:
    """Write each bucket's own `Concordance` to its row of `concordance`."""
    for bucket in range(buckets[0], buckets[1]):
        words = scratch[0, : gather_bucket(parts, bucket, scratch[0], payload)]
        row = concordance[bucket]
        sums = weigh_dense(parts, bucket, words, payload[0], spare)
        if sums[0] < 0:
            sort_with_payload(words, payload[0], payload)
            sums = weigh_pairs(words, payload, 0)
        row[0], row[1], row[2], row[3] = sums


@kernel
def _merge_all(concordance: Array) -> Concordance:
    """Merge the buckets in order, so that the thread count cannot change the rounding."""
    merged = NO_PAIRS
    for row in concordance:
        merged = merge_concordance(merged, (row[0], row[1], row[2], row[3]))
    return merged


@helper
def _slots(parts: Partition, bucket: int, most: int) -> int:
    """Return how many words a bucket can hold, or 0 if that is near `most` or above it."""
    low, high = parts.lows[bucket], parts.lows[min(bucket + 1, len(parts.lows) - 1)]
    return int(2 * (high - low)) if (high >> 2) - (low >> 2) < most >> 3 else 0


@helper
def count_dense(parts: Partition, bucket: int, words: Array, scratch: Array) -> int:
    """Return twice the concordant pairs whose negative is in this bucket, or -1 if it is sparse."""
    table = scratch[: _slots(parts, bucket, min(SLOTS_PER_ROW * len(words), len(scratch)))]
    if not len(table):
        return -1
    for i in range(len(table)):
        table[i] = 0
    first = word_of(parts.lows[bucket], False, parts.words)
    for i in range(len(words)):
        table[np.uint64(words[i] - first)] += 1
    tp = parts.tp[bucket]
    twice_concordant = 0
    for i in range(len(table) >> 1):
        before = tp
        tp = tp + table[2 * i + 1]
        twice_concordant += table[2 * i] * (before + tp)
    return twice_concordant


@helper
def weigh_dense(
    parts: Partition, bucket: int, words: Array, weights: Array, scratch: Array
) -> Concordance:
    """Return `NO_CONCORDANCE` if the bucket is sparse, or its sums need compensating or scaling.

    The histogram has a column for each tile of slots, so that vectors sum many tiles at once. Its
    last four rows take those sums.
    """
    slots = _slots(parts, bucket, _SLOTS_PER_WEIGHT * len(words))
    tiles = (slots >> _TILE_BITS | 7) + 1
    if not 0 < len(words) < TILE * slots or (_TILE_SLOTS + 4) * tiles > len(scratch):
        return NO_CONCORDANCE
    for i in range((_TILE_SLOTS + 4) * tiles):
        scratch[i] = 0
    first = word_of(parts.lows[bucket], False, parts.words)
    positive_sums = negative_sums = 0.0  # the sums of partial sums bound the rounding error
    for i in range(len(words)):
        slot = np.int64(words[i] - first)
        cell = np.uint64((slot & (_TILE_SLOTS - 1)) * tiles + (slot >> _TILE_BITS))
        scratch[cell] = total = scratch[cell] + weights[i]
        positive = total * (slot & 1)
        positive_sums += positive
        negative_sums += total - positive
    sums = _sum_tiles(scratch, tiles)
    accurate = positive_sums <= TILE * sums[0] and negative_sums <= TILE * sums[1]
    scales = scales_for(sums)
    return (
        as_concordance(sums, sums) if accurate and scales[0] == scales[1] == 1 else NO_CONCORDANCE
    )


@helper
def _sum_tiles(table: Array, tiles: int) -> Concordance:
    """Return both classes' weights, and those of the concordant and the discordant pairs."""
    tp = table[_TILE_SLOTS * tiles :]
    fp = tp[tiles:]
    concordant = fp[tiles:]
    discordant = concordant[tiles:]
    for slot in range(0, _TILE_SLOTS, 2):
        negatives = table[slot * tiles :]
        positives = negatives[tiles:]
        for i in range(tiles):
            tile = tp[i], fp[i], concordant[i], discordant[i]
            tp[i], fp[i], concordant[i], discordant[i] = with_step(tile, positives[i], negatives[i])
    sums = errors = NO_PAIRS
    for i in range(tiles):
        sums, errors = with_tile(sums, errors, (tp[i], fp[i], concordant[i], discordant[i]))
    return corrected(sums, errors)
