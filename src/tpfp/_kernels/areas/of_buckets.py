"""The areas of a partition, a bucket at a time while it is in cache.

No curve is ever held in memory, which halves the time and saves 20 bytes a row.
"""

import math
from collections.abc import Iterator
from itertools import chain

import numpy as np

from tpfp._kernels.areas.dense import PLACES_PER_ROW, count_dense, weigh_dense
from tpfp._kernels.areas.in_cache import Sums
from tpfp._kernels.areas.of_points import precision_sum, precision_unit, twice_roc_area
from tpfp._kernels.areas.of_words import (
    count_pairs,
    count_precisions,
    join_shares,
    tile_for,
    weigh_pairs,
)
from tpfp._kernels.areas.weighted import Shares
from tpfp._kernels.sort import Partition, bucket_ranges, gather_bucket, rank, sort_loaded, with_room
from tpfp._runtime import sizes, threads
from tpfp._runtime.arrays import Array
from tpfp._runtime.jit import kernel

MAX_ROWS = (1 << 32) - 1  # twice the pairs of more rows may not fit in an int64


def count_buckets(parts: Partition, precision: bool) -> Sums:
    positives, negatives = parts.tp.item(-1), parts.fp.item(-1)
    unit = precision_unit(positives) if precision else 0.0
    rows = np.diff(parts.tp + parts.fp)
    rows[:-1][parts.lows[:-1] + 1 == parts.lows[1:]] = 0  # one score needs only its totals
    most = int(rows.max())
    spare_words = max(
        most, min(PLACES_PER_ROW * most, sizes.BLOCK_ROWS) * 4 // parts.words.itemsize
    )

    def work(ranges: Iterator[tuple[int, int]]) -> list[tuple[int, int, int]]:
        words, spare = (np.empty(size, parts.words.dtype) for size in (most, spare_words))
        room = words, spare, tile_for(sizes.BUCKET_ROWS)
        return [_count_buckets(parts, rows, buckets, unit, room) for buckets in ranges]

    scratch = (most + spare_words) * parts.words.itemsize
    found = threads.share(work, bucket_ranges(rows), len(parts.words), scratch)
    area, coarse, fine = map(sum, zip(*chain(*found), strict=True))
    twice_pairs = 2 * positives * negatives
    return area / twice_pairs if twice_pairs else math.nan, positives, coarse, fine


@kernel
def _count_buckets(
    parts: Partition,
    rows: Array,
    buckets: tuple[int, int],
    unit: float,
    room: tuple[Array, Array, Array],
) -> tuple[int, int, int]:
    """Return twice the ROC area or, given a `unit`, the precision sum."""
    area = coarse = fine = 0
    (gathered, spare, tile), hopeful = room, True
    table = spare.view(np.int32)
    for bucket in range(buckets[0], buckets[1]):
        tp, fp, words = parts.tp[bucket : bucket + 2], parts.fp[bucket:], gathered[: rows[bucket]]
        if len(words) == 0:
            limbs = precision_sum(tp, fp, unit) if unit else (0, 0)
            area, coarse, fine = area + twice_roc_area(tp, fp), coarse + limbs[0], fine + limbs[1]
            continue
        gather_bucket(parts, bucket, gathered, None)
        tallied = -1 if unit else count_dense(parts, bucket, words, table)
        if tallied >= 0:
            area += tallied
            continue
        hopeful = rank(words, spare, hopeful)
        if unit:
            tile[0, 0], tile[1, 0] = tp[0], fp[0]
            limbs = count_precisions(words, unit, tile)
            coarse, fine = coarse + limbs[0], fine + limbs[1]
        else:
            area += count_pairs(words, tp[0])[1]
    return area, coarse, fine


def weigh_buckets(parts: Partition) -> float:
    """Return the ROC AUC. Buckets are joined in their order, whatever the number of threads."""
    shares = np.empty((len(parts.lows), 4))
    table_size = PLACES_PER_ROW * 2 * len(parts.words) // len(parts.lows)

    def work(ranges: Iterator[tuple[int, int]]) -> None:
        table = np.empty(table_size)
        for buckets, room, load in with_room(parts, ranges):
            _weigh_buckets(parts, buckets, room, load, table, shares)  # type: ignore[arg-type]

    threads.share(work, bucket_ranges(np.diff(parts.tp + parts.fp)), len(parts.words))
    positives, negatives, right, _ = _join_all(shares)
    return right if positives and negatives else math.nan


@kernel
def _weigh_buckets(
    parts: Partition,
    buckets: tuple[int, int],
    room: Array,
    load: Array,
    spare: Array,
    shares: Array,
) -> None:
    for bucket in range(buckets[0], buckets[1]):
        words, own = room[0, : gather_bucket(parts, bucket, room[0], load)], shares[bucket]
        found = weigh_dense(parts, bucket, words, load[0], spare)
        if found[0] < 0:
            sort_loaded(words, load[0], load)
            found = weigh_pairs(words, load, 0)
        own[0], own[1], own[2], own[3] = found


@kernel
def _join_all(shares: Array) -> Shares:
    joined = 0.0, 0.0, 0.0, 0.0
    for own in shares:
        joined = join_shares(joined, (own[0], own[1], own[2], own[3]))
    return joined
