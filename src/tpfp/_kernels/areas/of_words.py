"""Areas straight from sorted words, while they are in cache.

No curve is ever held in memory, which halves the time and saves 20 bytes a row.
"""

import math
from collections.abc import Iterator
from itertools import chain
from typing import TypeAlias

import numpy as np

from tpfp._kernels.areas.of_points import precision_sum, precision_unit, twice_roc_area
from tpfp._kernels.areas.weighted import pair_shares
from tpfp._kernels.counts import sweep_weights
from tpfp._kernels.forms import NanScoreError, Rows
from tpfp._kernels.sort import (
    Load,
    Partition,
    Source,
    bucket_ranges,
    load_for,
    room_for,
    sort_bucket,
    sort_rows,
    source_of,
)
from tpfp._kernels.sums import accumulate
from tpfp._runtime import threads
from tpfp._runtime.arrays import Array, for_kernel
from tpfp._runtime.intrinsics import sweep
from tpfp._runtime.jit import helper, kernel

MAX_ROWS = (1 << 32) - 1  # twice the pairs of more rows may not fit in an int64
_TILE = 1024  # points that are written and summed at a time

# The ROC AUC, the positives, and the two limbs of their precisions if those were asked for.
Sums: TypeAlias = tuple[float, float, int, int]


def tile_for(rows: int) -> Array:
    return np.empty((2, 1 + min(rows, _TILE)), np.int64)


def sums_in_cache(rows: Rows, precision: bool) -> Sums:
    source, size = source_of(rows.positive, rows.scores), len(rows.scores)
    room = room_for(size, source.bits.dtype)
    if rows.weights is None:
        sums = _count_rows.run(source, precision, room, tile_for(size))
    else:
        sums = _weigh_rows.run(source, for_kernel(rows.weights), precision, room, load_for(size))
    if sums[1] < 0:
        raise NanScoreError
    return sums


@helper
def count_rows(source: Source, precision: bool, room: Array, tile: Array) -> Sums:
    """The positives are -1 if a score is NaN."""
    size, positives = len(source.bits), np.int32(0)
    meet = sort_rows(source, None, room, None)
    if meet < 0:
        return math.nan, -1.0, 0, 0
    for i in range(size):
        positives = np.int32(positives + source.positive[i])
    unit = precision_unit(float(positives)) if precision else 0.0
    tile[0, 0] = tile[1, 0] = area = coarse = fine = 0
    for words in (room[0, :meet], room[0, meet:size]):
        sums = _count_words(words, unit, tile)
        area, coarse, fine = area + sums[0], coarse + sums[1], fine + sums[2]
    twice_pairs = 2 * tile[0, 0] * tile[1, 0]
    return area / twice_pairs if twice_pairs else math.nan, float(positives), coarse, fine


@helper
def weigh_rows(source: Source, weights: Array, precision: bool, room: Array, load: Load) -> Sums:
    """The positives are -1 if a score is NaN."""
    meet = sort_rows(source, weights, room, load)
    if meet < 0:
        return math.nan, -1.0, 0, 0
    up, across, count = load.spares[0], load.spares[1], 0
    for start, stop in ((0, meet), (meet, len(weights))):
        words = room[0, start:stop]
        count += sweep_weights(words, load.weights[start:], up[count:], across[count:])
    up, across = up[:count], across[:count]
    positives, negatives, right, _ = pair_shares(up, across)
    area = right if positives and negatives else math.nan
    if not precision:
        return area, positives, 0, 0
    tp, fp = load.weights[: count + 1], load.spares[2]
    tp[0] = fp[0] = 0
    accumulate(up, tp[1:])
    accumulate(across, fp[1:])
    coarse, fine = precision_sum(tp, fp, precision_unit(tp[count]))
    return area, tp[count], coarse, fine


_count_rows, _weigh_rows = kernel(count_rows), kernel(weigh_rows)


@helper
def _count_words(words: Array, unit: float, tile: Array) -> tuple[int, int, int]:
    """Return twice the ROC area and, given a `unit`, the precision sum.

    The counts go on from `tile[:, 0]`, and are left there.
    """
    tp, fp = tile[0], tile[1]
    area = coarse = fine = start = 0
    while start < len(words):
        stop = min(start + _TILE, len(words))
        while stop < len(words) and words[stop] >> 1 == words[stop - 1] >> 1:  # never cut a tie
            stop += 1
        count = sweep(words[start:stop], tp[0], fp[0], tp[1:], fp[1:])
        area += twice_roc_area(tp[: count + 1], fp)
        if unit:
            limbs = precision_sum(tp[: count + 1], fp, unit)
            coarse, fine = coarse + limbs[0], fine + limbs[1]
        tp[0], fp[0], start = tp[count], fp[count], stop
    return area, coarse, fine


def sums_of_partition(parts: Partition, precision: bool) -> Sums:
    """The rows have no weights."""
    positives, negatives = parts.tp.item(-1), parts.fp.item(-1)
    unit = precision_unit(positives) if precision else 0.0
    rows = np.diff(parts.tp + parts.fp)
    rows[:-1][parts.lows[:-1] + 1 == parts.lows[1:]] = 0  # one score needs only its totals
    most = int(rows.max())

    def work(ranges: Iterator[tuple[int, int]]) -> list[tuple[int, int, int]]:
        room, tile = np.empty((2, most), parts.words.dtype), tile_for(_TILE)
        return [_count_buckets(parts, rows, buckets, unit, room, tile) for buckets in ranges]

    scratch = 2 * most * parts.words.itemsize
    found = threads.share(work, bucket_ranges(rows), len(parts.words), scratch)
    area, coarse, fine = map(sum, zip(*chain(*found), strict=True))
    twice_pairs = 2 * positives * negatives
    return area / twice_pairs if twice_pairs else math.nan, positives, coarse, fine


@kernel
def _count_buckets(
    parts: Partition, rows: Array, buckets: tuple[int, int], unit: float, room: Array, tile: Array
) -> tuple[int, int, int]:
    area = coarse = fine = 0
    for bucket in range(buckets[0], buckets[1]):
        tp, fp = parts.tp[bucket : bucket + 2], parts.fp[bucket:]
        if rows[bucket]:
            tile[0, 0], tile[1, 0] = tp[0], fp[0]
            sums = _count_words(room[0, : sort_bucket(parts, bucket, room, None)], unit, tile)
        else:
            limbs = precision_sum(tp, fp, unit) if unit else (0, 0)
            sums = twice_roc_area(tp, fp), limbs[0], limbs[1]
        area, coarse, fine = area + sums[0], coarse + sums[1], fine + sums[2]
    return area, coarse, fine
