"""`by_group` and its result."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from tpfp._counts.averages import mean_of
from tpfp._counts.record import Record
from tpfp._counts.undefined import warn_undefined
from tpfp._inputs.grouping import read_models
from tpfp._inputs.options import check_choice
from tpfp._inputs.table import NanPolicy
from tpfp._kernels.groups import areas_by_group
from tpfp._runtime.arrays import Array


@dataclass(frozen=True, eq=False, repr=False)
class Groups(Record):
    """Metrics within each group. Get one from `by_group`.

    A group with only one class has metrics of NaN, and asking for them warns once.

    Attributes
    ----------
    labels : array
        The groups, sorted. Every other array is in this order.
    rows, positives : array
        Each group's rows and positive rows, or their weight.
    """

    __module__ = "tpfp"
    labels: Array
    rows: Array
    positives: Array
    _roc_auc: Array
    _average_precision: Array

    @property
    def n_undefined(self) -> int:
        """How many groups have only one class."""
        return int(np.count_nonzero(np.isnan(self._roc_auc)))

    def roc_auc(self) -> Array:
        """Return each group's ROC AUC."""
        self._warn_of_undefined("their ROC AUC is NaN")
        return self._roc_auc

    def average_precision(self) -> Array:
        """Return each group's average precision."""
        self._warn_of_undefined("their average precision is NaN")
        return self._average_precision

    def mean(
        self,
        metric: Literal["roc_auc", "average_precision"] = "roc_auc",
        *,
        weight: Literal["rows", "positives", "equal"] = "rows",
    ) -> float:
        """Return the mean over the groups that have both classes; NaN if none has."""
        check_choice("metric", metric, ("roc_auc", "average_precision"))
        check_choice("weight", weight, ("rows", "positives", "equal"))
        self._warn_of_undefined("they are left out of the mean")
        columns = self.to_dict()
        defined = np.flatnonzero(~np.isnan(columns[metric]))
        weights = None if weight == "equal" else columns[weight][defined]
        return mean_of(columns[metric][defined], weights)

    def to_dict(self) -> dict[str, Array]:
        """Return the columns "labels", "rows", "positives", "roc_auc" and "average_precision"."""
        return {name.lstrip("_"): column for name, column in self._state().items()}

    def __len__(self) -> int:
        return len(self.labels)

    def __repr__(self) -> str:
        return f"Groups(groups={len(self)}, n_undefined={self.n_undefined})"

    def _warn_of_undefined(self, outcome: str) -> None:
        if count := self.n_undefined:
            warn_undefined(f"{count:,} of {len(self):,} groups have only one class, so {outcome}.")


def by_group(
    y_true: ArrayLike,
    y_score: ArrayLike,
    group: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    pos_label: Any = None,
    nan_policy: NanPolicy = "raise",
) -> Groups:
    """Measure the scores within each group, be they a few segments or a million users.

    Parameters
    ----------
    y_true, y_score : array-like of shape (n,)
        As for `evaluate`.
    group : array-like of shape (n,)
        Each row's group: numbers, text, dates or any other labels that can be sorted.
    sample_weight, pos_label, nan_policy
        As for `evaluate`.

    Examples
    --------
    >>> groups = by_group([1, 0, 0, 1, 0], [0.9, 0.2, 0.7, 0.6, 0.1], ["b", "b", "a", "a", "a"])
    >>> groups.labels.tolist(), groups.roc_auc().tolist()
    (['a', 'b'], [0.5, 1.0])
    >>> groups.mean("roc_auc", weight="equal")
    0.75
    """
    (rows,), ((labels, codes),) = read_models(
        y_true, {"y_score": y_score}, {"group": group}, sample_weight, pos_label, nan_policy
    )
    positives, negatives, *metrics = areas_by_group(rows, codes, len(labels))
    return Groups(labels, positives + negatives, positives, *metrics)
