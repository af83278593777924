"""Sort only a rare class, and count the other rows into its gaps and ties.

That gives the table of counts without the thresholds inside a gap, which no area depends on. Each
function returns None where a sort of all rows would be about as quick.
"""

import math

import numpy as np

from tpfp._kernels.areas.from_counts import precision_sum, precision_unit, twice_roc_area
from tpfp._kernels.areas.from_sorted import AreaSums
from tpfp._kernels.counts import gaps, points_from_steps
from tpfp._kernels.counts.gaps import (
    PADDING,
    TILE,
    Pivots,
    build_index,
    cells_in,
    count_block,
    finish_counting,
    most_runs,
    searched_shares,
    start_counting,
)
from tpfp._kernels.sort import RawRows, raw_rows_of
from tpfp._kernels.types import Points, Rows, no_scores
from tpfp._runtime import sizes, threads
from tpfp._runtime.arrays import Array, for_kernel
from tpfp._runtime.jit import helper, kernel

_PROBES = 1024
_CHUNK = 64
# The counting gains too little if more of the rows need a search, or one of several steps.
MAX_SEARCHED = 0.4
MAX_CROWDED = 0.125
_SLOW_SORT = 3  # weights or 64 bits slow a sort, so this many times the pivots still gain
_NO_SUMS: AreaSums = math.nan, 0.0, 0, 0


def count_against_rarer(rows: Rows, precision: bool) -> Points | None:
    """Return the table, without scores, counted on all threads.

    `precision` depends on the ties among the positives, and so needs them to be the rare class.
    """
    flags, scores, weights, _, weightless = rows
    size = len(scores)
    if weightless or size > gaps.MAX_ROWS:
        return None
    most = _most_pivots(rows)
    probe = flags[:: size // _PROBES | 1]
    share = np.count_nonzero(probe) / len(probe)
    label = bool(precision or share <= 0.5)
    if (share if label else 1 - share) * size > 2 * most + size / _PROBES:
        return None

    rare = rows_with(flags, label, most + 1)
    if not 0 < len(rare) <= most:
        return None
    own = scores[rare]
    pivots = gaps.index_pivots(own)
    sample = gaps.score_bits(scores[:: size // _PROBES | 1])
    searched, crowded = _searched_shares(pivots, sample, np.empty((2, TILE), sample.dtype))
    if crowded > MAX_CROWDED or (weights is None and searched > MAX_SEARCHED):
        return None
    if weights is None:
        steps = np.bincount(gaps.find_slots(pivots, own), None, pivots.slots)
        others = gaps.count_slots(pivots, scores) - steps
    else:
        steps = gaps.weigh_slots(pivots, own, weights[rare], rare[:0])
        others = gaps.weigh_slots(pivots, scores, weights, rare)
    used = np.flatnonzero(steps + others)
    sides = (steps, others) if label else (others, steps)
    return points_from_steps(no_scores(len(used)), *(side[used] for side in sides))


_searched_shares = kernel(searched_shares)


def rows_with(values: Array, truth: bool, most: int) -> Array:
    """Return the few rows whose value has this truth: all of them, or at least `most`."""

    def find(at: slice) -> Array:
        flags = for_kernel(values[at].astype(np.bool_, copy=False))
        rows = np.empty(min(most, len(flags)), np.int64)
        return rows[: _find_rare(flags, truth, rows)] + int(at.start)

    return np.concatenate(threads.stream(find, len(values)))


def _most_pivots(rows: Rows) -> int:
    most = min(len(rows.scores) // sizes.RARE_ONE_IN, sizes.MAX_PIVOTS)
    return most * (1 if rows.weights is None and rows.scores.itemsize <= 4 else _SLOW_SORT)


def sums_of_rare_positives(rows: Rows) -> AreaSums | None:
    """Return the areas of one block of unweighted rows, such as a class's column, in one call."""
    most = _most_pivots(rows)
    raw = raw_rows_of(rows.positive, rows.scores)
    runs = most_runs(most)
    words = np.empty((6, max(most + PADDING, TILE)), raw.bits.dtype)
    tables = np.empty(runs + 1 + cells_in(runs), np.int32), np.empty((2, 2 * most + 2), np.int64)
    limits = MAX_SEARCHED, MAX_CROWDED
    sums = _sum_rare.run(raw, most, limits, words, tables, np.empty(2 * most + 1, np.int32))
    return sums if sums[1] else None


@kernel
def _sum_rare(
    raw: RawRows,
    most: int,
    limits: tuple[float, float],
    words: Array,
    tables: tuple[Array, Array],
    counts: Array,
) -> AreaSums:
    """Return both areas, or no positives if they are not rare, counting is slow or a score NaN."""
    bits = raw.bits
    cells, totals = tables
    positives = find_rare(raw.positive, True, words[3, : most + 1])
    if not 0 < positives <= min(most, len(bits) - 1):
        return _NO_SUMS
    own = words[3, :positives]
    for i in range(positives):
        own[i] = bits[own[i]]
    encoding = raw.flip, raw.magnitude, raw.infinity
    count, runs = build_index(own, Pivots(words[4], words[5], cells, encoding), words[0])
    if not count:
        return _NO_SUMS
    pivots = Pivots(words[4], words[5], cells[: runs + 1], encoding)
    searched, crowded = searched_shares(pivots, bits, words)
    if searched > limits[0] or crowded > limits[1]:
        return _NO_SUMS
    histogram = cells[runs + 1 :][: cells_in(runs)]
    counts = counts[: 2 * count + 1]
    tp = totals[0, : len(counts) + 1]
    fp = totals[1, : len(counts) + 1]
    for scores, total in ((own, tp), (bits, fp)):
        start_counting(pivots, histogram, counts)
        if not count_block(pivots, scores, words, histogram, counts):
            return _NO_SUMS
        finish_counting(pivots, histogram, counts)
        total[0] = 0
        for i in range(len(counts)):
            total[i + 1] = total[i] + counts[i]
    for i in range(len(fp)):
        fp[i] -= tp[i]
    coarse, fine = precision_sum(tp, fp, precision_unit(float(positives)))
    return twice_roc_area(tp, fp) / (2 * tp[-1] * fp[-1]), float(positives), coarse, fine


@helper
def find_rare(flags: Array, label: bool, rows: Array) -> int:
    """Write the rows with this label, until `rows` is full; return how many were written."""
    count = 0
    for start in range(0, len(flags), _CHUNK):
        seen = start + _CHUNK > len(flags)
        if not seen:
            for i in range(_CHUNK):
                seen |= bool(flags[np.uint64(start + i)]) == label
        for row in range(start, min(start + _CHUNK, len(flags)) if seen else 0):
            if bool(flags[np.uint64(row)]) == label:
                rows[count] = row
                count += 1
                if count == len(rows):
                    return count
    return count


_find_rare = kernel(find_rare)
