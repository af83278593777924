"""A confusion matrix as a list of its non-empty cells, so any number of classes fits."""

from typing import NamedTuple

import numpy as np

from tpfp._inputs.labels import codes, distinct, positions
from tpfp._inputs.table import Table
from tpfp._kernels import sizes, threads
from tpfp._kernels.arrays import Array
from tpfp._kernels.scan import compiles, extremes
from tpfp._kernels.tally import sum_by, tally, tally_two


class Cells(NamedTuple):
    """Cells in row-major order. `true` and `predicted` are indices into `labels`."""

    labels: Array
    true: Array
    predicted: Array
    counts: Array


class Outcomes(NamedTuple):
    """Each class against the rest."""

    tp: Array
    fp: Array
    fn: Array
    tn: Array

    def of(self, classes: Array) -> "Outcomes":
        return Outcomes(*(counts[classes] for counts in self))


def count_cells(table: Table) -> Cells:
    """Count the rows; the labels are those of any row, sorted."""
    true, predicted, weights = table[:3]
    dtype = np.result_type(true, predicted)
    if compiles(true.dtype) and compiles(predicted.dtype):
        if weights is None and (square := tally_two(true, predicted)) is not None:
            return _from_square(np.array([0, 1], dtype), square, square)
        ends = [int(end) for values in (true, predicted) for end in extremes(values)]
        low, span = min(ends), max(ends) - min(ends) + 1
        if _fits_square(span, len(true)) and max(map(abs, ends)) < 1 << 62:
            labels = np.arange(low, low + span).astype(dtype)
            return _tally_square(labels, true, predicted, weights, low)
    labels = distinct(np.concatenate([distinct(true), distinct(predicted)]))
    true, predicted = codes(true, labels), codes(predicted, labels)
    if _fits_square(len(labels), len(true)):
        return _tally_square(labels, true, predicted, weights, 0)
    counts = np.ones(len(true), np.int64) if weights is None else weights
    return pool_cells(Cells(labels, true, predicted, counts))


def _fits_square(span: int, rows: int) -> bool:
    return span * span <= min(sizes.MAX_CELLS, 1024 + 16 * rows)


def _tally_square(
    labels: Array, true: Array, predicted: Array, weights: Array | None, low: int
) -> Cells:
    square = tally(true, predicted, weights, low, len(labels))
    weightless = weights is not None and extremes(weights)[0] == 0
    seen = tally(true, predicted, None, low, len(labels)) if weightless else square
    return _from_square(labels, square, seen)


def _from_square(labels: Array, square: Array, seen: Array) -> Cells:
    if not seen.diagonal().all():
        present = (seen + seen.T).any(axis=0)
        labels, square = labels[present], square[present][:, present]
    true, predicted = square.nonzero()
    return Cells(labels, true, predicted, square[true, predicted])


def pool_cells(cells: Cells) -> Cells:
    """Put cells in order, adding up those that repeat and dropping the empty."""
    size = len(cells.labels)
    places, group = np.unique(cells.true * size + cells.predicted, return_inverse=True)
    counts = sum_by(group, cells.counts, len(places))
    true, predicted = np.divmod(places[counts > 0], size)
    return Cells(cells.labels, true, predicted, counts[counts > 0])


def relabel(cells: Cells, labels: Array) -> Cells:
    """Number the cells by other `labels`, dropping those with a label that is not among them."""
    moved = positions(cells.labels, labels)
    true, predicted = moved[cells.true], moved[cells.predicted]
    kept = (true >= 0) & (predicted >= 0)
    return pool_cells(Cells(labels, true[kept], predicted[kept], cells.counts[kept]))


def as_square(cells: Cells) -> Array:
    square = np.zeros((len(cells.labels),) * 2, cells.counts.dtype)
    square[cells.true, cells.predicted] = cells.counts
    return square


def outcomes(cells: Cells) -> Outcomes:
    """Return the outcomes of each class, then of one more that stands for any absent class."""
    _, true, predicted, counts = cells
    size, total = len(cells.labels) + 1, counts.sum()
    hits = counts * (true == predicted)
    misses = counts - hits
    tp, fn, fp = (
        sum_by(true, hits, size),
        sum_by(true, misses, size),
        sum_by(predicted, misses, size),
    )
    tn = total - tp - fp - fn
    if counts.dtype.kind == "f":
        # Subtraction loses the light cells beside a heavy class, and at most three are that heavy.
        for heavy in np.flatnonzero(tn < total / 2):
            tn[heavy] = counts[(true != heavy) & (predicted != heavy)].sum()
    return Outcomes(tp, fp, fn, tn)


def count_matches(table: Table) -> tuple[float, float]:
    """Return the rows, or their weight, predicted right and wrong. No matrix is needed."""
    true, predicted, weights = table[:3]
    if weights is None:
        right = sum(
            threads.stream(lambda at: np.count_nonzero(true[at] == predicted[at]), len(true))
        )
        return int(right), len(true) - int(right)
    matches = true == predicted
    square = tally(matches, matches, weights, 0, 2)
    return square.item(1, 1), square.item(0, 0)
