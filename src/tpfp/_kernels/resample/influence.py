"""Each row's *influence value*: its weight times the derivative of an area by that weight.

To first order, an area's error is the sum of independent influence values, so its variance is the
sum of their squares. One sweep from the highest score down serves all groups, since each has its
own totals.
"""

from typing import NamedTuple

import numpy as np

from tpfp._kernels.sort.ranks import visit_sorted_buckets
from tpfp._kernels.types import Rows
from tpfp._runtime import sizes, threads
from tpfp._runtime.arrays import Array, for_kernel
from tpfp._runtime.jit import helper, kernel


class SortedRows(NamedTuple):
    """Rows from the highest score down."""

    order: Array
    positive: Array
    weights: Array
    ends: Array  # whether a row is the last of its tie


class Influence(NamedTuple):
    values: Array  # of each group; NaN where the area is undefined
    positives: Array  # of each group, or their weight
    influence: Array  # of each row


def sort_descending(rows: Rows) -> SortedRows:
    size = len(rows.scores)
    weights = None if rows.weights is None else for_kernel(rows.weights)
    flags = np.empty((2, size), np.bool_)
    found = SortedRows(np.empty(size, np.int64), flags[0], np.empty(size), flags[1])

    def visit(words: Array, numbers: Array, tp: int, fp: int) -> None:
        at = slice(tp + fp, tp + fp + len(words))
        _unpack(words, numbers, weights, *(column[at] for column in found))

    visit_sorted_buckets(rows, visit)
    return found


@kernel
def _unpack(
    words: Array,
    numbers: Array,
    given: Array | None,
    order: Array,
    positive: Array,
    weights: Array,
    ends: Array,
) -> None:
    """Write one sorted bucket's part of `SortedRows`. No tie reaches past a bucket."""
    for i in range(len(words)):
        order[i] = np.int64(numbers[i])
        positive[i] = words[i] & 1
    for i in range(len(words)):
        weights[i] = 1.0 if given is None else given[np.uint64(order[i])]
    for i in range(len(words) - 1):
        ends[i] = words[i] >> 1 != words[i + 1] >> 1
    ends[len(words) - 1] = True


def of_roc_auc(rows: SortedRows, codes: Array | None, groups: int) -> Influence:
    influence = np.empty(len(rows.order))
    totals = np.zeros(2 * groups)
    values = np.zeros(groups)
    _roc_auc(_cells(rows, codes), rows.weights, rows.ends, totals, values, influence)
    return Influence(
        values, totals[1::2], _unsorted(influence, rows.order, np.empty_like(influence))
    )


def of_average_precision(rows: SortedRows, codes: Array | None, groups: int) -> Influence:
    influence = np.empty(len(rows.order))
    scratch = np.empty(len(rows.order))
    totals = np.zeros(2 * groups)
    values = np.zeros(groups)
    cells = _cells(rows, codes)
    _average_precision(
        cells, rows.weights, rows.ends, scratch, totals, 0 * totals, values, influence
    )
    return Influence(values, totals[1::2], _unsorted(influence, rows.order, scratch))


def _unsorted(values: Array, order: Array, out: Array) -> Array:
    """Put the values in the rows' order, on several threads so that their cache misses overlap."""
    blocks = threads.blocks(len(order), sizes.BLOCK_ROWS)
    threads.each(lambda at: _scatter(values[at], order[at], out), blocks, len(order))
    return out


@kernel
def _scatter(values: Array, places: Array, out: Array) -> None:
    for i in range(len(values)):
        out[np.uint64(places[i])] = values[i]


def power_sums(
    influence: Array, minus: Array | None, times: Array | None, codes: Array, groups: int
) -> Array:
    """Return each group's sums of the second, third and fourth powers, as three rows.

    They are those of `influence - minus`, each value counting so many `times`.
    """
    sums = np.zeros((groups, 3))
    repeats = None if times is None else times.astype(np.float64)
    _power_sums(influence, minus, repeats, for_kernel(codes.astype(np.int64, copy=False)), sums)
    return sums.T


@kernel
def _power_sums(
    influence: Array, minus: Array | None, times: Array | None, codes: Array, sums: Array
) -> None:
    for i in range(len(influence)):
        value = influence[i] if minus is None else influence[i] - minus[i]
        square = value * value
        repeated = square if times is None else square * times[i]
        group = np.uint64(codes[i] if len(sums) > 1 else 0)
        sums[group, 0] += repeated
        sums[group, 1] += repeated * value
        sums[group, 2] += repeated * square


def squared_shares(cells: Array, weights: Array, size: int) -> tuple[Array, Array, float]:
    """Return each cell's total weight and its sum of squared shares, and the largest share."""
    sums = np.zeros((2, size))
    cells = for_kernel(cells if cells.dtype == np.uint8 else cells.astype(np.int64, copy=False))
    largest = _squared_shares(cells, for_kernel(weights), sums[0], sums[1])
    return sums[0], sums[1], largest


@kernel
def _squared_shares(cells: Array, weights: Array, totals: Array, squares: Array) -> float:
    for i in range(len(cells)):
        totals[np.uint64(cells[i])] += weights[i]
    largest = 0.0
    for i in range(len(cells)):
        cell = np.uint64(cells[i])
        share = weights[i] / totals[cell] if totals[cell] > 0 else 0.0
        squares[cell] += share * share
        largest = max(largest, share)
    return largest


def totals_by_flag(units: Array, flags: Array, weights: Array | None, count: int) -> Array:
    """Return each unit's rows or weight, as `[unit, flag]`."""
    totals = np.zeros((count, 2))
    units = for_kernel(units.astype(np.int64, copy=False))
    weights = None if weights is None else for_kernel(weights)
    _totals_by_flag(units, for_kernel(flags), weights, totals)
    return totals


@kernel
def _totals_by_flag(units: Array, flags: Array, weights: Array | None, totals: Array) -> None:
    for i in range(len(units)):
        totals[np.uint64(units[i]), np.uint64(flags[i])] += 1.0 if weights is None else weights[i]


def _cells(rows: SortedRows, codes: Array | None) -> Array:
    """Return twice each row's group, plus 1 for a positive."""
    if codes is None:
        return rows.positive.view(np.uint8)
    cells: Array = (2 * codes).astype(np.min_scalar_type(2 * codes.max() + 1))[rows.order]
    return (cells + rows.positive).astype(np.int64)  # narrow codes make the gather fit in cache


@helper
def tie_end(ends: Array, start: int) -> int:
    while not ends[start]:
        start += 1
    return start + 1


@kernel
def _roc_auc(
    cells: Array, weights: Array, ends: Array, totals: Array, values: Array, influence: Array
) -> None:
    """Write each group's AUC to `values` and each row's influence value to `influence`.

    `totals` starts at zero, and ends as each class's weight by group. Until the last pass,
    `influence` holds the other class's weight above each row, a tie counting half.
    """
    placements = influence
    start = 0
    while start < len(cells):
        if ends[start]:  # three loops over one row would take twice as long
            cell = np.uint64(cells[start])
            placements[start] = totals[cell ^ np.uint64(1)]
            totals[cell] += weights[start]
            start += 1
            continue
        stop = tie_end(ends, start)
        for i in range(start, stop):
            placements[i] = totals[cells[i] ^ 1]
        for i in range(start, stop):
            totals[cells[i]] += weights[i]
        for i in range(start, stop):
            placements[i] = (placements[i] + totals[cells[i] ^ 1]) / 2
        start = stop
    for i in range(len(cells)):
        above = placements[i] / totals[np.uint64(cells[i] ^ 1)]
        positive = np.int64(cells[i] & 1)
        placements[i] = positive + (1 - 2 * positive) * above
        values[np.uint64(cells[i] >> 1)] += positive * weights[i] * placements[i]
    for group in range(len(values)):
        values[group] /= totals[2 * group + 1]
    for i in range(len(cells)):
        gap = placements[i] - values[np.uint64(cells[i] >> 1)]
        influence[i] = weights[i] / totals[np.uint64(cells[i])] * gap


@kernel
def _average_precision(
    cells: Array,
    weights: Array,
    ends: Array,
    share: Array,
    totals: Array,
    derivatives: Array,
    values: Array,
    influence: Array,
) -> None:
    """Write each group's average precision to `values` and each row's influence value.

    A row changes the precision of every positive at or below its own score. A second pass, from the
    lowest score up, accumulates those changes in `derivatives`. `share` is scratch.
    """
    precision = influence  # until the second pass
    start = 0
    for last in range(len(cells)):
        totals[np.uint64(cells[last])] += weights[last]
        if not ends[last]:
            continue
        while start <= last:  # unlike a range, it costs little for a tie of one row
            i = np.uint64(start)
            group = np.uint64(cells[i] >> 1)
            true_positives = totals[np.uint64(cells[i] | 1)]
            above = true_positives + totals[group + group]
            weight = np.int64(cells[i] & 1) * weights[i]
            precision[i] = true_positives / above
            share[i] = weight / above
            values[group] += weight * precision[i]
            start += 1
    for number in range(len(values)):
        values[number] /= totals[2 * number + 1]
    stop = len(cells)
    for first in range(stop - 1, -1, -1):
        i = np.uint64(first)
        if cells[i] & 1:
            derivatives[np.uint64(cells[i])] += share[i] * (1 - precision[i])
            derivatives[np.uint64(cells[i] - 1)] -= share[i] * precision[i]
        if first > 0 and not ends[np.uint64(first - 1)]:
            continue
        while stop > first:
            stop -= 1
            i = np.uint64(stop)
            own = np.int64(cells[i] & 1) * (precision[i] - values[np.uint64(cells[i] >> 1)])
            own += derivatives[np.uint64(cells[i])]
            influence[i] = weights[i] / totals[np.uint64(cells[i] | 1)] * own
