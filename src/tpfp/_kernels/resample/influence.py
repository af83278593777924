"""Each row's *influence value*: its weight times the derivative of an area by that weight.

To first order, an area's error is the sum of independent influence values, so its variance is the
sum of their squares. One sweep from the highest score down serves all groups, since each has its
own totals.
"""

from typing import NamedTuple

import numpy as np

from tpfp._kernels.sort import descending_order
from tpfp._kernels.types import Rows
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
    order = descending_order(rows).astype(np.int64, copy=False)
    scores = rows.scores[order]
    weights = np.ones(len(order)) if rows.weights is None else rows.weights[order]
    return SortedRows(
        order, rows.positive[order], weights, np.append(scores[1:] != scores[:-1], True)
    )


def of_roc_auc(rows: SortedRows, codes: Array | None, groups: int) -> Influence:
    influence = np.empty(len(rows.order))
    totals = np.zeros(2 * groups)
    values = np.zeros(groups)
    cells = _cells(rows, codes)
    placements = np.empty(len(influence))
    _roc_auc(rows.order, cells, rows.weights, rows.ends, placements, totals, values, influence)
    return Influence(values, totals[1::2], influence)


def of_average_precision(rows: SortedRows, codes: Array | None, groups: int) -> Influence:
    influence = np.empty(len(rows.order))
    totals = np.zeros(2 * groups)
    values = np.zeros(groups)
    cells = _cells(rows, codes)
    scratch = np.empty((2, len(influence)))
    _average_precision(
        rows.order, cells, rows.weights, rows.ends, scratch, totals, 0 * totals, values, influence
    )
    return Influence(values, totals[1::2], influence)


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
        group = np.uint64(codes[i])
        sums[group, 0] += repeated
        sums[group, 1] += repeated * value
        sums[group, 2] += repeated * square


def _cells(rows: SortedRows, codes: Array | None) -> Array:
    """Return twice each row's group, plus 1 for a positive."""
    if codes is None:
        return rows.positive.astype(np.int64)
    cells: Array = (2 * codes).astype(np.min_scalar_type(2 * codes.max() + 1))[rows.order]
    return (cells + rows.positive).astype(np.int64)  # narrow codes make the gather fit in cache


@helper
def tie_end(ends: Array, start: int) -> int:
    while not ends[start]:
        start += 1
    return start + 1


@kernel
def _roc_auc(
    order: Array,
    cells: Array,
    weights: Array,
    ends: Array,
    placements: Array,
    totals: Array,
    values: Array,
    influence: Array,
) -> None:
    """Write each group's AUC to `values` and each row's influence value to `influence`.

    `totals` starts at zero, and ends as each class's weight by group. `placements` is scratch for
    the other class's weight above each row, a tie counting half.
    """
    start = 0
    while start < len(order):
        stop = tie_end(ends, start)
        for i in range(start, stop):
            placements[i] = totals[cells[i] ^ 1]
        for i in range(start, stop):
            totals[cells[i]] += weights[i]
        for i in range(start, stop):
            placements[i] = (placements[i] + totals[cells[i] ^ 1]) / 2
        start = stop
    for i in range(len(order)):
        above = placements[i] / totals[cells[i] ^ 1]
        positive = cells[i] & 1
        placements[i] = positive + (1 - 2 * positive) * above
        values[cells[i] >> 1] += positive * weights[i] * placements[i]
    for group in range(len(values)):
        values[group] /= totals[2 * group + 1]
    for i in range(len(order)):
        influence[order[i]] = (
            weights[i] / totals[cells[i]] * (placements[i] - values[cells[i] >> 1])
        )


@kernel
def _average_precision(
    order: Array,
    cells: Array,
    weights: Array,
    ends: Array,
    scratch: Array,
    totals: Array,
    derivatives: Array,
    values: Array,
    influence: Array,
) -> None:
    """Write each group's average precision to `values` and each row's influence value.

    A row changes the precision of every positive at or below its own score. A second pass, from the
    lowest score up, accumulates those changes in `derivatives`.
    """
    precision = scratch[0]
    share = scratch[1]
    start = 0
    while start < len(order):
        stop = tie_end(ends, start)
        for i in range(start, stop):
            totals[cells[i]] += weights[i]
        for i in range(start, stop):
            true_positives = totals[cells[i] | 1]
            weight = (cells[i] & 1) * weights[i]
            above = true_positives + totals[cells[i] & -2]
            precision[i] = true_positives / above
            share[i] = weight / above
            values[cells[i] >> 1] += weight * precision[i]
        start = stop
    for group in range(len(values)):
        values[group] /= totals[2 * group + 1]
    stop = len(order)
    for start in range(stop - 1, -1, -1):
        derivatives[cells[start] | 1] += share[start] * (1 - precision[start])
        derivatives[cells[start] & -2] -= share[start] * precision[start]
        if start == 0 or ends[start - 1]:
            for i in range(start, stop):
                own = (cells[i] & 1) * (precision[i] - values[cells[i] >> 1])
                influence[order[i]] = (
                    weights[i] / totals[cells[i] | 1] * (own + derivatives[cells[i]])
                )
            stop = start
