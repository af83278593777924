"""Each row's *slope*: its weight times the derivative of an area by that weight.

To first order, an area's error is the sum of independent slopes, so its variance is the sum of
their squares. One sweep from the highest score down serves all groups, as each has its own totals.
"""

from typing import NamedTuple

import numpy as np

from tpfp._kernels.forms import Rows
from tpfp._kernels.resample.ranks import descending_order
from tpfp._runtime.arrays import Array
from tpfp._runtime.jit import helper, kernel


class Line(NamedTuple):
    """Rows from the highest score down."""

    order: Array
    positive: Array
    weights: Array
    ends: Array  # whether a row is the last of its tie


class Slopes(NamedTuple):
    values: Array  # of each group; NaN where the area is undefined
    positives: Array  # of each group, or their weight
    slopes: Array  # of each row


def line_up(rows: Rows) -> Line:
    order = descending_order(rows).astype(np.int64, copy=False)
    scores = rows.scores[order]
    weights = np.ones(len(order)) if rows.weights is None else rows.weights[order]
    return Line(order, rows.positive[order], weights, np.append(scores[1:] != scores[:-1], True))


def of_roc_auc(line: Line, codes: Array | None, groups: int) -> Slopes:
    slopes, totals, values = np.empty(len(line.order)), np.zeros(2 * groups), np.zeros(groups)
    cells, placed = _cells(line, codes), np.empty(len(slopes))
    _roc_auc(line.order, cells, line.weights, line.ends, placed, totals, values, slopes)
    return Slopes(values, totals[1::2], slopes)


def of_average_precision(line: Line, codes: Array | None, groups: int) -> Slopes:
    slopes, totals, values = np.empty(len(line.order)), np.zeros(2 * groups), np.zeros(groups)
    cells, called = _cells(line, codes), np.empty((2, len(slopes)))
    _average_precision(
        line.order, cells, line.weights, line.ends, called, totals, 0 * totals, values, slopes
    )
    return Slopes(values, totals[1::2], slopes)


def _cells(line: Line, codes: Array | None) -> Array:
    """Return twice each row's group, plus 1 for a positive."""
    if codes is None:
        return line.positive.astype(np.int64)
    cells: Array = (2 * codes).astype(np.min_scalar_type(2 * codes.max() + 1))[line.order]
    return (cells + line.positive).astype(np.int64)  # narrow numbers are gathered from cache


@helper
def _tie_end(ends: Array, start: int) -> int:
    while not ends[start]:
        start += 1
    return start + 1


@kernel
def _roc_auc(
    order: Array,
    cells: Array,
    weights: Array,
    ends: Array,
    placed: Array,
    totals: Array,
    values: Array,
    slopes: Array,
) -> None:
    """`placed` takes the weight of the other class above each row, a tie counting half."""
    start = 0
    while start < len(order):
        stop = _tie_end(ends, start)
        for i in range(start, stop):
            placed[i] = totals[cells[i] ^ 1]
        for i in range(start, stop):
            totals[cells[i]] += weights[i]
        for i in range(start, stop):
            placed[i] = (placed[i] + totals[cells[i] ^ 1]) / 2
        start = stop
    for i in range(len(order)):
        above, positive = placed[i] / totals[cells[i] ^ 1], cells[i] & 1
        placed[i] = positive + (1 - 2 * positive) * above
        values[cells[i] >> 1] += positive * weights[i] * placed[i]
    for group in range(len(values)):
        values[group] /= totals[2 * group + 1]
    for i in range(len(order)):
        slopes[order[i]] = weights[i] / totals[cells[i]] * (placed[i] - values[cells[i] >> 1])


@kernel
def _average_precision(
    order: Array,
    cells: Array,
    weights: Array,
    ends: Array,
    called: Array,
    totals: Array,
    pulls: Array,
    values: Array,
    slopes: Array,
) -> None:
    """A row moves the precision of each positive from its own score down; `pulls` add that up."""
    precision, share, start = called[0], called[1], 0
    while start < len(order):
        stop = _tie_end(ends, start)
        for i in range(start, stop):
            totals[cells[i]] += weights[i]
        for i in range(start, stop):
            found, weight = totals[cells[i] | 1], (cells[i] & 1) * weights[i]
            above = found + totals[cells[i] & -2]
            precision[i], share[i] = found / above, weight / above
            values[cells[i] >> 1] += weight * precision[i]
        start = stop
    for group in range(len(values)):
        values[group] /= totals[2 * group + 1]
    stop = len(order)
    for start in range(stop - 1, -1, -1):
        pulls[cells[start] | 1] += share[start] * (1 - precision[start])
        pulls[cells[start] & -2] -= share[start] * precision[start]
        if start == 0 or ends[start - 1]:
            for i in range(start, stop):
                own = (cells[i] & 1) * (precision[i] - values[cells[i] >> 1])
                slopes[order[i]] = weights[i] / totals[cells[i] | 1] * (own + pulls[cells[i]])
            stop = start
