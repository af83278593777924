"""The cells of a confusion matrix, kept as each class's TP, FP, FN and TN."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from tpfp._counts.cells import Cells, Outcomes, count_cells, number_pairs, outcomes_in_groups
from tpfp._counts.samples import ColumnSample, LabelSample, Sample
from tpfp._counts.summaries.kind import ClassValues, Kind, count_groups, require_alike
from tpfp._inputs.encoding import encode, positions
from tpfp._inputs.exact import concatenate
from tpfp._inputs.grouping import Grouping
from tpfp._inputs.labels import require_listed, same_kind
from tpfp._inputs.shapes import Form
from tpfp._inputs.table import Table
from tpfp._kernels.labels import sum_by, tally_columns
from tpfp._runtime.arrays import Array


class ByClass(NamedTuple):
    """Outcomes as `[group, class]`. Memory follows the number of classes, not its square."""

    labels: Array
    pos_label: Any
    form: Form
    outcomes: Outcomes  # unless multilabel, with a last column that stands for any absent class


@dataclass(frozen=True)
class Confusion(Kind[ByClass]):
    name = "confusion"

    def facts(self) -> tuple[str, ...]:
        return ("predicted",)

    def of(self, sample: Sample, groups: Grouping | None) -> ByClass:
        if isinstance(sample, LabelSample):
            assert sample.classes is not None
            return ByClass(sample.classes, None, sample.form, _of_labels(sample, groups))
        predicted, true, pos_label = sample.predicted, sample.actual, sample.reading.pos_label
        if groups is None:
            cells, codes = count_cells(Table(true, predicted, sample.weights, False)), None
        else:
            cells, codes = _cells_in_groups(true, predicted, sample.weights, groups)
        if isinstance(sample, ColumnSample) and not sample.holds_labels:
            pos_label = True  # the labels have become flags
        elif (classes := sample.classes) is not None:
            places = cells.labels if sample.form == "classes" else _places(cells.labels, classes)
            cells = Cells(classes, places[cells.true], places[cells.predicted], cells.counts)
        outcomes = outcomes_in_groups(cells, codes, count_groups(groups, len(cells.labels)))
        return ByClass(cells.labels, pos_label, sample.form, outcomes)

    def add(self, first: ByClass, second: ByClass) -> ByClass:
        require_alike(first, second, same_classes=first.form != "column")
        if not np.array_equal(first.labels, second.labels):
            same_kind("this batch", second.labels[:1], "an earlier one", first.labels[:1])
            labels, places = encode(concatenate([first.labels, second.labels]))
            ours, theirs = np.split(places, [len(first.labels)])
            first, second = _spread(first, ours, labels), _spread(second, theirs, labels)
        return first._replace(outcomes=Outcomes(*map(np.add, first.outcomes, second.outcomes)))

    def as_sums(self, summary: ByClass) -> Array:
        return np.stack(summary.outcomes, axis=1)

    def with_sums(self, summary: ByClass, sums: Array) -> ByClass:
        return summary._replace(outcomes=Outcomes(*sums.swapaxes(0, 1)))

    def cell_of(self, sample: Sample) -> tuple[Array, ...] | None:
        return None if sample.form == "labels" else (sample.actual, sample.predicted)

    def by_class(
        self, summary: ByClass, function: Callable[[Any], Any], pooled: bool
    ) -> ClassValues:
        labels, pos_label, form, counts = summary
        support = counts.tp + counts.fn
        in_use: Any = form == "labels" or support + counts.fp > 0
        if pooled:
            counts = Outcomes(*((part * in_use).sum(axis=1, keepdims=True) for part in counts))
        return ClassValues(function(counts), support, labels, pos_label, form, in_use)


def _places(present: Array, classes: Array) -> Array:
    require_listed(present.tolist(), dict.fromkeys(classes.tolist()))
    return positions(present, classes)


def _spread(summary: ByClass, places: Array, labels: Array) -> ByClass:
    """Lay the outcomes out by more `labels`, among which the summary's have these `places`."""
    columns = np.full(len(labels) + 1, -1)
    columns[places] = np.arange(len(places))
    outcomes = Outcomes(*(counts[:, columns] for counts in summary.outcomes))
    return summary._replace(labels=labels, outcomes=outcomes)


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


def _of_labels(sample: LabelSample, groups: Grouping | None) -> Outcomes:
    if groups is None and sample.true.dtype.kind == "b":
        tn, fp, fn, tp = tally_columns(sample.true, sample.predicted, sample.weights)[:, None]
        return Outcomes(tp, fp, fn, tn)
    cells, width = sample.cells, sample.true.shape[1]
    places = cells.columns if groups is None else groups.codes[cells.rows] * width + cells.columns
    places = 4 * places + 2 * cells.positive + sample.predicted.ravel()[cells.kept]
    counts = _add_up(places, cells.weights, 4 * width * count_groups(groups, width))
    tn, fp, fn, tp = np.moveaxis(counts.reshape(-1, width, 4), -1, 0)
    return Outcomes(tp, fp, fn, tn)


def _add_up(places: Array, weights: Array | None, size: int) -> Array:
    return np.bincount(places, minlength=size) if weights is None else sum_by(places, weights, size)
