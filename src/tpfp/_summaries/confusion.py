"""Summaries of predicted labels: each class's TP, FP, FN and TN, and the whole matrix."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from tpfp._inputs.batch import Batch, Form, Statistic
from tpfp._inputs.containers import is_sparse
from tpfp._inputs.exact import concatenate, is_text
from tpfp._inputs.grouping import Grouping
from tpfp._inputs.labels import encode, positions, require_listed
from tpfp._inputs.messages import listed, warn
from tpfp._inputs.options import DEFAULTS, Options
from tpfp._kernels.labels import sum_by, tally_columns, tally_rows
from tpfp._runtime.arrays import Array, read_only
from tpfp._summaries.aggregator import (
    Aggregator,
    ClassValues,
    Summary,
    count_groups,
    in_means,
    require_addable,
    require_alike,
    require_total,
    spread,
)
from tpfp._summaries.cells import (
    Cells,
    Outcomes,
    count_cells,
    from_square,
    join_cells,
    number_pairs,
    outcomes_in_groups,
)
from tpfp._summaries.one_pass import ColumnSums
from tpfp._summaries.stored import stored_array, stored_cells, stored_fields, stored_labels
from tpfp._summaries.sums import counted_cells

_MAX_GRADES = 2000
_FLAGS = read_only(np.array([False, True]))


class ByClass(NamedTuple):
    """Outcomes as `[group, class]`. Memory follows the number of classes, not its square."""

    labels: Array
    pos_label: Any
    form: Form
    outcomes: Outcomes  # unless multilabel, with a last column that stands for any absent class
    options: Options = DEFAULTS  # under which the rows were read; not saved


class _OfPredictions(Aggregator[Summary]):
    def needs(self) -> tuple[Statistic, ...]:
        return ("actual", "predicted")

    def cell_of(self, batch: Batch) -> tuple[Array, ...] | None:
        return None if batch.form == "labels" else (batch.actual, batch.predicted)

    def can_defer(self, batch: Batch, total: Summary | None) -> bool:
        """Only counting the rows shows whether their labels are all listed."""
        return not (batch.form == "column" and batch.holds_labels and batch.classes is not None)


class Confusion(_OfPredictions[ByClass]):
    name = "confusion"

    def of(self, batch: Batch, groups: Grouping | None) -> ByClass:
        if batch.form == "labels":
            assert batch.classes is not None
            return ByClass(batch.classes, None, batch.form, _by_label(batch, groups), batch.options)
        if groups is None:
            cells, codes = _cells_of(batch), None
            batch.least_label = cells.labels[0]
        else:
            cells, codes = _cells_in_groups(batch.actual, batch.predicted, batch.weights, groups)
        return self._of_cells(batch, cells, codes, groups)

    def bins_in_one_pass(self) -> int | None:
        return 0

    def of_sums(self, batch: Batch, sums: ColumnSums) -> ByClass:
        square = np.array((sums.below, sums.above), np.int64 if batch.weights is None else float).T
        return self._of_cells(batch, from_square(_FLAGS, square, square), None, None)

    def _of_cells(
        self, batch: Batch, cells: Cells, codes: Array | None, groups: Grouping | None
    ) -> ByClass:
        pos_label = batch.options["pos_label"]
        if batch.form == "column" and not batch.holds_labels:
            pos_label = True  # the labels have become flags
        elif (classes := batch.classes) is not None:
            places = cells.labels if batch.form == "classes" else _places(cells.labels, classes)
            cells = Cells(classes, places[cells.true], places[cells.predicted], cells.counts)
        outcomes = outcomes_in_groups(cells, codes, count_groups(groups, len(cells.labels)))
        return ByClass(cells.labels, pos_label, batch.form, outcomes, batch.options)

    def add(self, first: ByClass, second: ByClass) -> ByClass:
        require_alike(first, second, same_classes=first.form != "column")
        require_total(self.weight(first) + self.weight(second))
        if not np.array_equal(first.labels, second.labels):
            labels, places = encode(concatenate([first.labels, second.labels]))
            ours, theirs = np.split(places, [len(first.labels)])
            first, second = _widened(first, ours, labels), _widened(second, theirs, labels)
        return first._replace(outcomes=Outcomes(*map(np.add, first.outcomes, second.outcomes)))

    def by_class(
        self, summary: ByClass, function: Callable[[Any], Any], pooled: bool
    ) -> ClassValues:
        labels, pos_label, form, counts, options = summary
        support = counts.tp + counts.fn
        in_use: Any = form == "labels" or support + counts.fp > 0
        if pooled:
            if (counted := in_means(labels, pos_label, form, options)) is not None:
                in_use = in_use & np.append(counted, False)[: support.shape[1]]
            counts = pool_classes(counts, in_use)
        return ClassValues(function(counts), support, labels, pos_label, form, options, in_use)

    def as_sums(self, summary: ByClass) -> Array:
        return np.stack(summary.outcomes, axis=1)

    def with_sums(self, summary: ByClass, sums: Array) -> ByClass:
        return summary._replace(outcomes=Outcomes(*sums.swapaxes(0, 1)))

    def regrouped(self, summary: ByClass, places: Array, count: int) -> ByClass:
        outcomes = Outcomes(*(spread(counts, places, count) for counts in summary.outcomes))
        return summary._replace(outcomes=outcomes)

    def size(self, summary: ByClass) -> int:
        return 4 * summary.outcomes.tp.size

    def weight(self, summary: ByClass) -> float:
        return sum(counts.item(0) for counts in summary.outcomes)

    def encode(self, summary: ByClass) -> list[Any]:
        counts = summary.outcomes
        outcomes = [counts.tp, counts.fp, counts.fn, counts.tn]
        return [summary.labels, summary.pos_label, summary.form, outcomes]

    def decode(self, saved: Any, like: ByClass) -> ByClass:
        labels, pos_label, form, outcomes = stored_fields(saved, 4)
        shape = 1, len(labels := stored_labels(labels)) + (like.form != "labels")
        tp, fp, fn, tn = (stored_array(counts, shape) for counts in stored_fields(outcomes, 4))
        summary = ByClass(
            labels, pos_label, form, Outcomes(tp=tp, fp=fp, fn=fn, tn=tn), like.options
        )
        require_alike(summary, like, same_classes=like.form != "column")
        return summary


class Matrix(_OfPredictions[Cells]):
    """The whole confusion matrix of one group. Its labels are those present, sorted."""

    name = "matrix"

    def of(self, batch: Batch, groups: Grouping | None) -> Cells:
        assert groups is None
        cells = _cells_of(batch)
        if batch.classes is not None and batch.holds_labels:
            _places(cells.labels, batch.classes)
        return cells

    def add(self, first: Cells, second: Cells) -> Cells:
        require_addable(first.counts, second.counts)
        return join_cells([first, second])

    def size(self, summary: Cells) -> int:
        return len(summary.counts)

    def weight(self, summary: Cells) -> float:
        return float(summary.counts.sum())

    def encode(self, summary: Cells) -> list[Any]:
        return [summary.labels, summary.true, summary.predicted, summary.counts]

    def decode(self, saved: Any, like: Cells | None) -> Cells:
        labels, true, predicted, counts = stored_cells(*stored_fields(saved, 4))
        return Cells(labels=labels, true=true, predicted=predicted, counts=counts)


class Square(NamedTuple):
    labels: Array
    complete: bool  # the labels are all the classes there are, and not just those that occur
    counts: Array  # [group, true, predicted]


class DenseMatrix(_OfPredictions[Square]):
    """Each group's whole confusion matrix, for the few classes of an ordinal scale."""

    name = "matrix"

    def of(self, batch: Batch, groups: Grouping | None) -> Square:
        if groups is None:
            cells, codes = _cells_of(batch), 0
        else:
            cells, codes = _cells_in_groups(batch.actual, batch.predicted, batch.weights, groups)  # type: ignore[assignment]
        labels, true, predicted, amounts = cells
        classes = batch.classes if batch.holds_labels or batch.form == "classes" else None
        if classes is not None:
            places = labels if batch.form == "classes" else _places(labels, classes)
            labels, true, predicted = classes, places[true], places[predicted]
        size = _require_few(len(labels))
        if size > 2 and is_text(labels) and batch.options["labels"] is None:
            warn(
                f"The classes are taken in the order {listed(labels.tolist())}. Number them, or "
                "pass labels in their own order.",
                UserWarning,
            )
        count = count_groups(groups, size * size)
        counts = sum_by((codes * size + true) * size + predicted, amounts, count * size * size)
        return Square(labels, classes is not None, counts.reshape(count, size, size))

    def add(self, first: Square, second: Square) -> Square:
        require_addable(first.counts, second.counts)
        if first.complete:
            return first._replace(counts=first.counts + second.counts)
        labels, places = encode(concatenate([first.labels, second.labels]))
        dtype = np.result_type(first.counts, second.counts)
        counts = np.zeros((len(first.counts), len(labels), len(labels)), dtype)
        for own, part in zip(np.split(places, [len(first.labels)]), (first, second), strict=True):
            counts[:, own[:, None], own] += part.counts
        return Square(labels, False, counts)

    def can_defer(self, batch: Batch, total: Square | None) -> bool:
        """Only counting the rows shows whether their labels are too many."""
        return total is not None and not batch.holds_labels

    def require_addable(self, first: Square, second: Square) -> None:
        _require_few(len({*first.labels.tolist(), *second.labels.tolist()}))

    def as_sums(self, summary: Square) -> Array:
        return summary.counts

    def with_sums(self, summary: Square, sums: Array) -> Square:
        return summary._replace(counts=sums)

    def regrouped(self, summary: Square, places: Array, count: int) -> Square:
        return summary._replace(counts=spread(summary.counts, places, count))

    def size(self, summary: Square) -> int:
        return summary.counts.size

    def weight(self, summary: Square) -> float:
        return float(summary.counts.sum())

    def encode(self, summary: Square) -> list[Any]:
        return [summary.labels, summary.counts]

    def decode(self, saved: Any, like: Square) -> Square:
        labels, counts = stored_fields(saved, 2)
        labels = like.labels if like.complete else stored_labels(labels)
        return Square(labels, like.complete, stored_array(counts, (1, len(labels), len(labels))))


def _require_few(classes: int) -> int:
    if classes > _MAX_GRADES:
        raise ValueError(
            f"An ordinal scale is limited to {_MAX_GRADES:,} classes, and there are {classes:,}."
        )
    return classes


def pool_classes(outcomes: Outcomes, in_use: Array | bool = True) -> Outcomes:
    """Add up the classes along the last axis, for a micro average."""
    parts = ((counts * in_use).sum(axis=-1, keepdims=True, dtype=float) for counts in outcomes)
    return Outcomes(*parts)


def outcomes_by_row(batch: Batch, columns: Array | None = None) -> Outcomes:
    """Count the labels of each multilabel row, or only those in `columns`. Weights play no part."""
    both: Any = batch.actual, batch.predicted
    true, predicted = both if columns is None else (matrix[:, columns] for matrix in both)
    if not is_sparse(true):
        tn, fp, fn, tp = tally_rows(true, predicted)
        return Outcomes(tp, fp, fn, tn)
    tp, fp, fn = (np.diff(m.indptr).astype(np.int64) for m in _sparse_cells(true, predicted))
    return Outcomes(tp, fp, fn, true.shape[1] - tp - fp - fn)


def _places(present: Array, classes: Array) -> Array:
    require_listed(present.tolist(), dict.fromkeys(classes.tolist()))
    return positions(present, classes)


def _widened(summary: ByClass, places: Array, labels: Array) -> ByClass:
    """Lay the outcomes out by more `labels`, among which the summary's have these `places`."""
    columns = np.full(len(labels) + 1, -1)
    columns[places] = np.arange(len(places))
    outcomes = Outcomes(*(counts[:, columns] for counts in summary.outcomes))
    return summary._replace(labels=labels, outcomes=outcomes)


def _cells_of(batch: Batch) -> Cells:
    classes = batch.classes if batch.form == "classes" else None
    known = 0 if classes is None else len(classes)
    return count_cells(batch.actual, batch.predicted, batch.weights, known)


def _cells_in_groups(
    true: Array, predicted: Array, weights: Array | None, groups: Grouping
) -> tuple[Cells, Array]:
    """Return cells, which may repeat, and the group of each."""
    labels, true, predicted = number_pairs(true, predicted)
    shape = count_groups(groups, len(labels)), len(labels), len(labels)
    if (size := shape[0] * shape[1] * shape[2]) > 1024 + 4 * len(true):
        amounts = np.ones(len(true), np.int64) if weights is None else weights
        return Cells(labels, true, predicted, amounts), groups.codes
    counts = _add_up((groups.codes * len(labels) + true) * len(labels) + predicted, weights, size)
    codes, true, predicted = np.unravel_index(filled := np.flatnonzero(counts), shape)
    return Cells(labels, true, predicted, counts[filled]), codes


def _by_label(batch: Batch, groups: Grouping | None) -> Outcomes:
    true, predicted, weights = batch.actual, batch.predicted, batch.weights
    if is_sparse(true):
        return Outcomes(*(counts[None] for counts in _by_sparse_label(true, predicted, weights)))
    if groups is None and true.dtype.kind == "b":
        tn, fp, fn, tp = tally_columns(true, predicted, weights)[:, None]
        return Outcomes(tp, fp, fn, tn)
    width, (kept, rows) = true.shape[1], counted_cells(true)
    places = 4 * np.arange(width) + 2 * true + predicted
    if groups is not None:
        places += 4 * width * groups.codes[:, None]
    size = 4 * width * count_groups(groups, width)
    counts = _add_up(places.ravel()[kept], None if weights is None else weights[rows], size)
    tn, fp, fn, tp = np.moveaxis(counts.reshape(-1, width, 4), -1, 0)
    return Outcomes(tp, fp, fn, tn)


def _by_sparse_label(true: Any, predicted: Any, weights: Array | None) -> Outcomes:
    rows, labels = true.shape
    amounts = np.ones(rows, np.int64) if weights is None else weights
    tp, fp, fn = (
        sum_by(cells.indices.astype(np.int64), amounts.repeat(np.diff(cells.indptr)), labels)
        for cells in _sparse_cells(true, predicted)
    )
    tn = amounts.sum() - tp - fp - fn
    if weights is not None:  # subtraction loses the light rows beside heavy ones
        for heavy in np.flatnonzero(tn < weights.sum() / 1024).tolist():
            tn[heavy] = weights[
                (true[:, [heavy]] + predicted[:, [heavy]]).toarray()[:, 0] == 0
            ].sum()
    return Outcomes(tp, fp, fn, tn)


def _sparse_cells(true: Any, predicted: Any) -> tuple[Any, Any, Any]:
    return true.multiply(predicted), predicted > true, true > predicted


def _add_up(places: Array, weights: Array | None, size: int) -> Array:
    return np.bincount(places, minlength=size) if weights is None else sum_by(places, weights, size)
