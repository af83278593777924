"""The counts of several columns of scores."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from functools import cached_property
from typing import Any, Literal, TypeAlias

import numpy as np

from tpfp._inputs.exact import read_scalar, shown
from tpfp._inputs.messages import listed
from tpfp._inputs.options import check_choice
from tpfp._results import curves
from tpfp._results.base import Frozen
from tpfp._results.threshold_counts import ThresholdCounts
from tpfp._runtime.arrays import Array, read_only
from tpfp._summaries import ClassValues
from tpfp._summaries.points import add_all
from tpfp._summaries.stored import require, stored_labels
from tpfp._table import find_metric
from tpfp._table.averages import Undefined
from tpfp._table.metric import AVERAGES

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
    _excluded: list[Any]  # the classes of no mean

    def __init__(
        self, labels: Array, columns: Sequence[ThresholdCounts], excluded: Sequence[Any] = ()
    ) -> None:
        excluded = [label for label in labels.tolist() if label in excluded]
        vars(self).update(_labels=labels, _columns=tuple(columns), _excluded=excluded)

    def _state(self) -> dict[str, Any]:
        state = {"labels": self._labels, "columns": self._columns}
        return state | {"excluded": self._excluded} if self._excluded else state

    def _restore(self, state: dict[str, Any]) -> None:
        labels, columns = stored_labels(state["labels"]), state["columns"]
        kinds = [*map(type, columns)]
        require(kinds == [ThresholdCounts] * len(labels), "its labels and counts do not match")
        ClassCounts.__init__(self, labels, columns, state.get("excluded", ()))

    @property
    def labels(self) -> Array:
        """The class of each column."""
        return read_only(self._labels)

    @cached_property
    def _by_label(self) -> dict[Any, ThresholdCounts]:
        return dict(zip(self._labels.tolist(), self._columns, strict=True))

    def __getitem__(self, label: Any) -> ThresholdCounts:
        if not isinstance(label := read_scalar(label), Hashable) or label not in self._by_label:
            raise KeyError(f"{shown(label)} is not among the labels {listed([*self._by_label])}.")
        counts = self._by_label[label]
        if not len(counts.thresholds):
            raise ValueError(f"Every row of the label {label!r} was ignored, so it has no counts.")
        return counts

    __iter__ = None  # or Python would count from 0 until a KeyError

    def roc_auc(self, *, average: _Average = "macro") -> Any:
        """Return the area under the ROC curve."""
        return self._average("roc_auc", average)

    def average_precision(self, *, average: _Average = "macro") -> Any:
        """Return the average precision."""
        return self._average("average_precision", average)

    def roc_auc_bounds(self, *, average: _Average = "macro") -> tuple[Any, ...]:
        """Return `(low, high)`, which are equal unless `max_thresholds` coarsened the counts."""
        return self._averages("roc_auc", average, curves.roc_auc_bounds)

    def average_precision_bounds(self, *, average: _Average = "macro") -> tuple[Any, ...]:
        """Return `(low, high)`, which are equal unless `max_thresholds` coarsened the counts."""
        return self._averages("average_precision", average, curves.average_precision_bounds)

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

    def _average(self, name: str, average: _Average) -> Any:
        return self._averages(name, average, lambda area, *_: (area,))[0]

    def _averages(
        self, name: str, average: _Average, ends: Callable[..., tuple[float, ...]]
    ) -> tuple[Any, ...]:
        """Average each of the values that `ends` makes of a class's area, counts and bins."""
        check_choice("average", average, (*AVERAGES, None))
        metric = find_metric(name)
        excluded = () if average is None else self._excluded
        labels = self._labels[[label not in excluded for label in self._labels.tolist()]]
        columns = [self._by_label[label] for label in labels.tolist()]
        columns = [_pooled(columns)] if average == "micro" else columns
        table = np.array([ends(metric.function(c._points), c._points, c._highs) for c in columns])
        support = _positives(columns)[None]
        return tuple(
            metric.averaged(
                ClassValues(values[None].copy(), support, labels, None, "classes"),
                average,
                Undefined(warns=place == 0),
            )
            for place, values in enumerate(table.T)
        )


def _pooled(columns: Sequence[ThresholdCounts]) -> ThresholdCounts:
    if any(counts._highs is not None for counts in columns):
        return sum(columns[1:], columns[0])  # which says why two cannot be added
    return ThresholdCounts(add_all([counts._points for counts in columns]))


def _positives(columns: Sequence[ThresholdCounts]) -> Array:
    return np.array([counts._points.tp[-1] for counts in columns])
