"""A confusion matrix as a list of its non-empty cells, so any number of classes fits."""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from tpfp._inputs.exact import concatenate
from tpfp._inputs.labels import encode, positions
from tpfp._kernels import engine
from tpfp._kernels.counts import steps_of
from tpfp._kernels.labels import LabelRangeError, extremes, sum_by, tally, tally_two
from tpfp._kernels.types import Rows
from tpfp._runtime import sizes, threads
from tpfp._runtime.arrays import Array, compiles

MAX_DENSE_CLASSES = 25_000  # 5 GB
_SAMPLE_ROWS = 4096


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

    def of(self, classes: Array | slice) -> "Outcomes":
        return Outcomes(*(counts[..., classes] for counts in self))

    def mirrored(self) -> "Outcomes":
        """Of two classes, return the other one's outcomes."""
        return Outcomes(self.tn, self.fn, self.fp, self.tp)


def count_cells(true: Array, predicted: Array, weights: Array | None, classes: int = 0) -> Cells:
    """Count the rows; the labels are those of any row, sorted. They may be indices of `classes`."""
    if classes > 2 and _fits_square(classes, len(true)):
        return _tally_square(np.arange(classes), true, predicted, weights, 0)
    dtype = np.result_type(true, predicted)
    if compiles(true.dtype) and compiles(predicted.dtype):
        if weights is None and (square := tally_two(true, predicted)) is not None:
            return from_square(np.array([0, 1], dtype), square, square)
        # Guessing the range from a sample saves a pass, which is half the time.
        guesses = weights is None and len(true) > sizes.CACHE_ROWS and dtype.kind == "i"
        for stride in (len(true) // _SAMPLE_ROWS + 1, 1) if guesses else (1,):
            ends = [int(end) for values in (true, predicted) for end in extremes(values[::stride])]
            low, span = min(ends), max(ends) - min(ends) + 1
            if not (_fits_square(span, len(true)) and max(map(abs, ends)) < 1 << 62):
                break
            with suppress(LabelRangeError):
                labels = np.arange(low, low + span).astype(dtype)
                return _tally_square(labels, true, predicted, weights, low)
    labels, true, predicted = number_pairs(true, predicted)
    if _fits_square(len(labels), len(true)):
        return _tally_square(labels, true, predicted, weights, 0)
    return _sort_into_cells(labels, true * len(labels) + predicted, weights)


def number_pairs(true: Array, predicted: Array) -> tuple[Array, Array, Array]:
    """Return the labels of either column, sorted, and both columns as indices into them."""
    (own, true), (others, predicted) = threads.each(encode, (true, predicted), len(true))
    labels, moved = encode(np.concatenate([own, others]))
    if not len(own) == len(others) == len(labels):
        true, predicted = moved[true], moved[len(own) :][predicted]
    return labels, true, predicted


def _sort_into_cells(labels: Array, places: Array, weights: Array | None) -> Cells:
    """Count each row's place in the square as if it were a score."""
    if weights is not None and not weights.all():
        places, weights = places[weights > 0], weights[weights > 0]
    points = engine.count(Rows(np.ones(len(places), np.bool_), places, weights))
    true, predicted = np.divmod(points.thresholds[::-1], len(labels))
    return Cells(labels, true, predicted, steps_of(points)[0][::-1].copy())


def _fits_square(span: int, rows: int) -> bool:
    return span * span <= min(sizes.MAX_CELLS, 1024 + 16 * rows)


def _tally_square(
    labels: Array, true: Array, predicted: Array, weights: Array | None, low: int
) -> Cells:
    square = tally(true, predicted, weights, low, len(labels))
    weightless = weights is not None and extremes(weights)[0] == 0
    seen = tally(true, predicted, None, low, len(labels)) if weightless else square
    return from_square(labels, square, seen)


def from_square(labels: Array, square: Array, seen: Array) -> Cells:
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


def join_cells(parts: Sequence[Cells]) -> Cells:
    """Add up matrices whose labels are of one kind; the labels of the sum are sorted."""
    labels, moved = encode(concatenate([cells.labels for cells in parts]))
    starts = np.cumsum([0, *(len(cells.labels) for cells in parts[:-1])])
    offsets = starts.repeat([len(cells.counts) for cells in parts])
    true, predicted, counts = map(np.concatenate, zip(*(c[1:] for c in parts), strict=True))
    return pool_cells(Cells(labels, moved[true + offsets], moved[predicted + offsets], counts))


def relabel(cells: Cells, labels: Array) -> Cells:
    """Number the cells by other `labels`, dropping those with a label that is not among them."""
    moved = positions(cells.labels, labels)
    true, predicted = moved[cells.true], moved[cells.predicted]
    kept = (true >= 0) & (predicted >= 0)
    return pool_cells(Cells(labels, true[kept], predicted[kept], cells.counts[kept]))


def as_square(cells: Cells) -> Array:
    if len(cells.labels) > MAX_DENSE_CLASSES:
        raise ValueError(
            f"A dense confusion matrix is limited to {MAX_DENSE_CLASSES:,} classes, and there are "
            f"{len(cells.labels):,}. Use confusion(...).to_dict() for its non-empty cells, or "
            "multilabel_confusion_matrix for the counts of each class."
        )
    square = np.zeros((len(cells.labels),) * 2, cells.counts.dtype)
    square[cells.true, cells.predicted] = cells.counts
    return square


def outcomes(cells: Cells) -> Outcomes:
    """Return the outcomes of each class, then of one more that stands for any absent class."""
    tp, fp, fn, tn = outcomes_in_groups(cells)
    return Outcomes(tp[0], fp[0], fn[0], tn[0])


def outcomes_in_groups(cells: Cells, groups: Array | None = None, count: int = 1) -> Outcomes:
    """Return `outcomes` as `[group, class]`, given the group of each cell. Cells may repeat."""
    _, true, predicted, counts = cells
    width = len(cells.labels) + 1
    rows, columns = true, predicted
    if groups is not None:
        rows, columns = groups * width + true, groups * width + predicted
    hits = counts * (true == predicted)
    misses = counts - hits
    tp = sum_by(rows, hits, count * width).reshape(count, width)
    fn = sum_by(rows, misses, count * width).reshape(count, width)
    fp = sum_by(columns, misses, count * width).reshape(count, width)
    total = counts.sum() if groups is None else sum_by(groups, counts, count)[:, None]
    tn = total - tp - fp - fn
    if counts.dtype.kind == "f":
        # Subtraction loses the light cells beside a heavy class, and at most three are that heavy.
        groups, pending = 0 * true if groups is None else groups, tn < total / 2
        while len(found := np.flatnonzero(pending.any(axis=1))):
            heavy = pending.argmax(axis=1)
            others = sum_by(
                groups, counts * ((true != heavy[groups]) & (predicted != heavy[groups])), count
            )
            tn[found, heavy[found]], pending[found, heavy[found]] = others[found], False
    return Outcomes(tp, fp, fn, tn)
