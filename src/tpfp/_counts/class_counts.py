"""The counts of several columns of scores."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from functools import cached_property
from typing import Any, Literal, TypeAlias

import numpy as np

from tpfp._counts import bounds
from tpfp._counts.averages import mean_of
from tpfp._counts.class_areas import AVERAGE_PRECISION, ROC_AUC, Area
from tpfp._counts.consistency import require, stored_labels
from tpfp._counts.frozen import Frozen
from tpfp._counts.sums import add_all
from tpfp._counts.threshold_counts import ThresholdCounts
from tpfp._counts.undefined import warn_undefined
from tpfp._inputs.labels import listed
from tpfp._inputs.options import check_choice, read_scalar
from tpfp._runtime.arrays import Array, read_only

_Average: TypeAlias = Literal["macro", "weighted", "micro"] | None


class ClassCounts(Frozen):
    """Each class against the rest: the result of a multiclass or multilabel accumulator.

    `counts[label]` is that class's `ThresholdCounts`. The areas take `average`: "macro",
    "weighted" (by each class's positives), "micro" (all columns pooled), or None for an array by
    class. A class whose area is undefined is NaN, warns, and is left out of means.
    """

    __module__ = "tpfp"
    _labels: Array
    _columns: tuple[ThresholdCounts, ...]

    def __init__(self, labels: Array, columns: Sequence[ThresholdCounts]) -> None:
        vars(self).update(_labels=labels, _columns=tuple(columns))

    def _state(self) -> dict[str, Any]:
        return {"labels": self._labels, "columns": self._columns}

    def _restore(self, state: dict[str, Any]) -> None:
        labels, columns = stored_labels(state["labels"]), state["columns"]
        kinds = [*map(type, columns)]
        require(kinds == [ThresholdCounts] * len(labels), "its labels and counts do not match")
        ClassCounts.__init__(self, labels, columns)

    @property
    def labels(self) -> Array:
        """The class of each column."""
        return read_only(self._labels)

    @cached_property
    def _by_label(self) -> dict[Any, ThresholdCounts]:
        return dict(zip(self._labels.tolist(), self._columns, strict=True))

    def __getitem__(self, label: Any) -> ThresholdCounts:
        if not isinstance(label := read_scalar(label), Hashable) or label not in self._by_label:
            raise KeyError(f"{label!r} is not among the labels {listed([*self._by_label])}.")
        counts = self._by_label[label]
        if not len(counts.thresholds):
            raise ValueError(f"Every row of the label {label!r} was ignored, so it has no counts.")
        return counts

    __iter__ = None  # or Python would count from 0 until a KeyError

    def roc_auc(self, *, average: _Average = "macro") -> Any:
        """Return the area under the ROC curve."""
        return self._average(ROC_AUC, lambda area, *_: (area,), average)[0]

    def average_precision(self, *, average: _Average = "macro") -> Any:
        """Return the average precision."""
        return self._average(AVERAGE_PRECISION, lambda area, *_: (area,), average)[0]

    def roc_auc_bounds(self, *, average: _Average = "macro") -> tuple[Any, ...]:
        """Return `(low, high)`, which are equal unless `max_thresholds` coarsened the counts."""
        return self._average(ROC_AUC, bounds.roc_auc_bounds, average)

    def average_precision_bounds(self, *, average: _Average = "macro") -> tuple[Any, ...]:
        """Return `(low, high)`, which are equal unless `max_thresholds` coarsened the counts."""
        return self._average(AVERAGE_PRECISION, bounds.average_precision_bounds, average)

    def to_dict(self) -> dict[str, Array]:
        """Return the columns "label", "positives", "roc_auc" and "average_precision"."""
        return {
            "label": self.labels,
            "positives": _positives(self._columns),
            "roc_auc": self.roc_auc(average=None),
            "average_precision": self.average_precision(average=None),
        }

    def __repr__(self) -> str:
        return f"ClassCounts(labels={listed(self._labels.tolist())})"

    def _average(
        self, area: Area, measure: Callable[..., tuple[float, ...]], average: _Average
    ) -> tuple[Any, ...]:
        check_choice("average", average, ("macro", "weighted", "micro", None))
        columns = [_pooled(self._columns)] if average == "micro" else self._columns
        table = np.array([measure(area.of_points(c._points), c._points, c._highs) for c in columns])
        defined = ~np.isnan(table[:, 0])
        if not defined.all():
            labels = self._labels if average == "micro" else self._labels[~defined]
            outcome = "left out of the mean" if average and defined.any() else "NaN"
            warn_undefined(
                f"{area.name} is undefined for {listed(labels.tolist())}, so it is {outcome}: "
                f"{area.undefined_when}."
            )
        if average is None:
            return tuple(table.T.copy())
        weights = _positives(columns)[defined] if average == "weighted" else None
        return tuple(mean_of(values[defined], weights) for values in table.T)


def _pooled(columns: Sequence[ThresholdCounts]) -> ThresholdCounts:
    if any(counts._highs is not None for counts in columns):
        return sum(columns[1:], columns[0])  # which says why two cannot be added
    return ThresholdCounts(add_all([counts._points for counts in columns]))


def _positives(columns: Sequence[ThresholdCounts]) -> Array:
    return np.array([counts._points.tp[-1] for counts in columns])
