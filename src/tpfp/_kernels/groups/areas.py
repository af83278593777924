"""The counts and both areas of every group, of any size, with the same sums as for one alone."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from tpfp._kernels import areas, engine
from tpfp._kernels.areas import (
    pair_shares,
    precision_sum,
    precision_term,
    precision_unit,
    twice_roc_area,
)
from tpfp._kernels.counts import sweep_counts, sweep_weights
from tpfp._kernels.forms import Rows
from tpfp._kernels.groups.regroup import regroup
from tpfp._kernels.sort import SHORT_RUN, bucket_ranges, sort_rows, sort_tables
from tpfp._kernels.sums import accumulate, total_of
from tpfp._runtime import sizes, threads
from tpfp._runtime.arrays import Array
from tpfp._runtime.intrinsics import LANES, count_below
from tpfp._runtime.jit import helper, kernel

_COARSE_UNIT, _FINE_UNIT = 2.0**-areas.COARSE_BITS, 2.0**-areas.FINE_BITS


class GroupAreas(NamedTuple):
    """By group. The areas of a group with one class are NaN."""

    positives: Array
    negatives: Array
    roc_auc: Array
    average_precision: Array


def areas_by_group(rows: Rows, codes: Array, groups: int) -> GroupAreas:
    scores, weights, starts = regroup(rows, codes, groups)
    size, lengths = len(scores), np.diff(starts[::2])
    totals = np.empty((2, groups), np.int64 if weights is None else np.float64)
    found = np.empty((2, groups))
    most = min(int(lengths.max()), sizes.CACHE_ROWS)
    pair_rows = sizes.PAIR_ROWS // 2  # comparing is 1.5 times as fast on groups of 50 rows
    flags = np.arange(2 * most) < most  # any group's labels are a slice of these

    def in_cache(ranges: Iterator[tuple[int, int]]) -> None:
        words, tables = np.empty(2 * most + SHORT_RUN, scores.dtype), sort_tables(most)
        columns = np.empty((2 if weights is None else 5, most + 1), totals.dtype)
        for first, last in ranges:
            _measure_groups(
                scores, weights, starts, first, last, pair_rows,
                flags, words, tables, columns, totals, found,
            )  # fmt: skip

    def by_engine(group: int) -> None:
        start, split, stop = starts[2 * group : 2 * group + 3]
        positive = np.repeat([True, False], [split - start, stop - split])
        own_weights = None if weights is None else weights[start:stop]
        points = engine.count(Rows(positive, scores[start:stop], own_weights))
        totals[:, group] = points.tp[-1], points.fp[-1]
        found[:, group] = math.nan
        if start < split < stop:
            found[:, group] = areas.roc_auc(points), areas.average_precision(points)

    threads.share(in_cache, bucket_ranges(lengths), size)
    threads.each(by_engine, np.flatnonzero(lengths > most).tolist(), size)
    return GroupAreas(totals[0], totals[1], found[0], found[1])


@kernel
def _measure_groups(
    scores: Array, weights: Array | None, starts: Array, first: int, last: int, pair_rows: int,
    flags: Array, words: Array, tables: Array, columns: Array, totals: Array, found: Array,
) -> None:  # fmt: skip
    """Measure the groups from `first` to `last`, but for those too large for the scratch arrays."""
    most = len(flags) // 2
    for group in range(first, last):
        start, split, stop = starts[2 * group], starts[2 * group + 1], starts[2 * group + 2]
        if stop - start > most:
            continue
        own, positives = scores[start:stop], split - start
        labels, both = flags[most - positives :], (math.nan, math.nan)
        if weights is not None:
            totals[0, group] = total_of(weights[start:split])
            totals[1, group] = total_of(weights[split:stop])
            if start < split < stop:
                both = _by_weighing(own, labels, weights[start:stop], words, tables, columns)
        else:
            totals[0, group], totals[1, group] = positives, stop - split
            if start < split < stop and len(own) <= pair_rows:
                both = _by_comparing(own, positives, words, columns)
            elif start < split < stop:
                both = _by_sorting(own, labels, words, tables, columns)
        found[0, group], found[1, group] = both


@helper
def _by_sorting(
    scores: Array, labels: Array, words: Array, tables: Array, columns: Array
) -> tuple[float, float]:
    tp, fp, count = columns[0], columns[1], 0
    tp[0] = fp[0] = 0
    split = sort_rows(scores, labels, None, 0, 0, words, None, None, tables)
    for run in (words[:split], words[split : len(scores)]):
        count += sweep_counts(run, tp[count], fp[count], tp[count + 1 :], fp[count + 1 :])
    tp = tp[: count + 1]
    coarse, fine = precision_sum(tp, fp, precision_unit(float(tp[-1])))
    return twice_roc_area(tp, fp) / (2 * tp[-1] * fp[count]), _mean_precision(coarse, fine, tp[-1])


@helper
def _by_weighing(
    scores: Array, labels: Array, weights: Array, words: Array, tables: Array, columns: Array
) -> tuple[float, float]:
    tp, fp, moved, up, across = columns[0], columns[1], columns[2], columns[3], columns[4]
    split, count = sort_rows(scores, labels, weights, 0, 0, words, moved, up, tables), 0
    for start, stop in ((0, split), (split, len(scores))):
        count += sweep_weights(words[start:stop], moved[start:], up[count:], across[count:])
    tp[0] = fp[0] = 0
    accumulate(up[:count], tp[1:])
    accumulate(across[:count], fp[1:])
    unit = precision_unit(tp[count])
    coarse, fine = precision_sum(tp[: count + 1], fp, unit)
    precision = (coarse + fine * _FINE_UNIT) * _COARSE_UNIT / (tp[count] / unit)
    return pair_shares(up[:count], across[:count])[2], min(1.0, precision)


@helper
def _by_comparing(scores: Array, positives: int, spare: Array, limbs: Array) -> tuple[float, float]:
    """Compare each positive with every row, a vector at a time, instead of sorting."""
    negatives, unit = len(scores) - positives, precision_unit(float(positives))
    ups = spare[: _pad(scores[:positives], spare)]
    downs = spare[len(ups) : len(ups) + _pad(scores[positives:], spare[len(ups) :])]
    for i in range(positives):
        limbs[0, i] = limbs[1, i] = 0
    wrong = 0
    for i in range(positives):
        tp_below, tp_up_to = _count_lower(ups, positives, scores[i])
        fp_below, fp_up_to = _count_lower(downs, negatives, scores[i])
        wrong += 2 * negatives - fp_below - fp_up_to
        slot = np.uint64(tp_below)  # tied positives share a slot, as they make one term
        limbs[0, slot], limbs[1, slot] = precision_term(
            positives - tp_up_to, positives - tp_below, negatives - fp_below, unit
        )
    coarse = fine = 0
    for i in range(positives):
        coarse, fine = coarse + limbs[0, i], fine + limbs[1, i]
    pairs = 2 * positives * negatives
    return (pairs - wrong) / pairs, _mean_precision(coarse, fine, positives)


@helper
def _pad(scores: Array, spare: Array) -> int:
    """Copy the scores, filling up the last vector with the highest; return the length."""
    padded = spare[: (len(scores) + LANES - 1) // LANES * LANES]
    last = padded[len(padded) - LANES :]
    for i in range(LANES):
        last[i] = np.iinfo(spare.dtype).max
    for i in range(len(scores)):
        padded[i] = scores[i]
    return len(padded)


@helper
def _count_lower(padded: Array, size: int, score: Any) -> tuple[int, int]:
    """Count the scores below this one, and those not above it."""
    highest = score == np.iinfo(padded.dtype).max
    below, up_to, next_score = 0, 0, score if highest else score + 1
    for start in range(0, len(padded), LANES):
        below += count_below(padded, start, score)
        up_to += count_below(padded, start, next_score)
    return below, size if highest else up_to


@helper
def _mean_precision(coarse: int, fine: int, positives: int) -> float:
    """Divide the limbs in two steps, so that the result rounds as `average_precision_from`'s."""
    whole, rest = divmod(coarse, positives)
    mean = whole + (rest + fine * _FINE_UNIT) / positives
    return min(1.0, mean * _COARSE_UNIT * precision_unit(float(positives)))
