"""`evaluate` and its result."""

from __future__ import annotations

import math
from bisect import bisect_left
from typing import Any, Literal

from numpy.typing import ArrayLike

from tpfp._inputs.batch import Convention
from tpfp._inputs.exact import python_number, read_scalar
from tpfp._inputs.messages import NO_POSITIVES, ONE_CLASS, warn, warn_if_nan
from tpfp._inputs.options import (
    NanPolicy,
    check_choice,
    check_flag,
    read_number,
    read_options,
    read_range,
)
from tpfp._inputs.reader import read
from tpfp._kernels.counts import steps_of
from tpfp._kernels.types import Points
from tpfp._results import curves, decisions
from tpfp._results.base import Frozen
from tpfp._results.calibration import Calibration, Strategy, calibration, shares_of
from tpfp._results.confusion_matrix import ConfusionMatrix, matrix_of
from tpfp._results.curves import PrCurve, RocCurve
from tpfp._results.decisions import Gains, OperatingPoint
from tpfp._runtime.arrays import Array, read_only
from tpfp._summaries.points import add_points, counts_at
from tpfp._summaries.stored import stored_highs, stored_points
from tpfp._summaries.thresholds import count_scores
from tpfp._table import find_metric, ranking
from tpfp._table.search import read_limits

SCORES = Convention(forms=("column",), tabular=True, sorts=True)


class ThresholdCounts(Frozen):
    """True and false positives at every distinct score. Get one from `evaluate`.

    A metric that is undefined on these rows is NaN and warns.

    Counts that `max_thresholds` coarsened are exact at each threshold, but treat the scores
    between two thresholds as tied.
    """

    __module__ = "tpfp"
    _points: Points
    _highs: Array | None  # if coarsened, the highest score that each threshold stands for
    _logits: bool  # whether the thresholds are known to be log-odds; equality ignores it

    def __init__(self, points: Points, highs: Array | None = None, logits: bool = False) -> None:
        vars(self).update(_points=points, _highs=highs, _logits=logits)

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | ({"logits": True} if self._logits else {})

    def _state(self) -> dict[str, Any]:
        positive, negative = steps_of(self._points)
        state = {"thresholds": self._points.thresholds, "positive": positive, "negative": negative}
        return state if self._highs is None else state | {"highs": self._highs}

    def _restore(self, state: dict[str, Any]) -> None:
        points = stored_points(state["thresholds"], state["positive"], state["negative"])
        highs = stored_highs(state.get("highs"), points.thresholds)
        ThresholdCounts.__init__(self, points, highs, state.get("logits") is True)

    @property
    def thresholds(self) -> Array:
        """The distinct scores, descending, in the scores' own dtype."""
        return read_only(self._points.thresholds)

    @property
    def tp(self) -> Array:
        """Positive rows, or their weight, with `score >= threshold`."""
        return read_only(self._points.tp[1:])

    @property
    def fp(self) -> Array:
        """Negative rows, or their weight, with `score >= threshold`."""
        return read_only(self._points.fp[1:])

    def roc_curve(self) -> RocCurve:
        """Return `(fpr, tpr, thresholds)`: the origin, then a point per distinct score."""
        return curves.roc_curve(self._points)

    def pr_curve(self) -> PrCurve:
        """Return `(precision, recall, thresholds)`, laid out as `precision_recall_curve`'s."""
        curve = curves.pr_curve(self._points)
        warn_if_nan(curve.recall[0], "Recall", NO_POSITIVES)
        return curve

    def roc_auc(self) -> float:
        """Return the chance that a positive outscores a negative, a tie counting half."""
        return self._measure("roc_auc")

    def average_precision(self) -> float:
        """Return the mean of the precisions at the positives' scores, without interpolation."""
        return self._measure("average_precision")

    def roc_auc_bounds(self) -> tuple[float, float]:
        """Return `(low, high)` around the exact AUC; equal unless the counts were coarsened."""
        return curves.roc_auc_bounds(self.roc_auc(), self._points, self._highs)

    def average_precision_bounds(self) -> tuple[float, float]:
        """Return `(low, high)` around the exact average precision, as `roc_auc_bounds` does."""
        return curves.average_precision_bounds(self.average_precision(), self._points, self._highs)

    def pr_auc(self) -> float:
        """Return the exact area under the PR curve, TP and FP growing linearly between points."""
        return self._measure("pr_auc")

    def break_even(self) -> float:
        """Return the value at which precision equals recall."""
        value = ranking.break_even(self._points)
        return warn_if_nan(value, "The break-even point", NO_POSITIVES)

    def dominates(self, other: ThresholdCounts, *, curve: Literal["pr", "roc"] = "pr") -> bool:
        """Tell whether this curve is nowhere below the other's, and somewhere above it."""
        check_choice("curve", curve, ("pr", "roc"))
        if not isinstance(other, ThresholdCounts):
            raise TypeError(f"other must be a result of evaluate, not a {type(other).__name__}.")
        return curves.dominates(self._points, other._points, curve)

    def partial_auc(
        self,
        *,
        fpr: tuple[float, float] | None = None,
        tpr: tuple[float, float] | None = None,
        standardized: bool = False,
    ) -> float:
        """Return the part of the ROC AUC within a range of either FPR or TPR.

        Parameters
        ----------
        fpr, tpr : (low, high)
            Give one. Over FPR the area is that under recall; over TPR, that under specificity.
        standardized : bool
            Rescale as McClish does, so that chance is 0.5 and perfection is 1.

        Examples
        --------
        >>> counts = evaluate([1, 0, 1, 0], [4, 3, 2, 1])
        >>> counts.partial_auc(fpr=(0, 0.5)), counts.partial_auc(tpr=(0, 0.5), standardized=True)
        (0.25, 1.0)
        """
        check_flag("standardized", standardized)
        if (fpr is None) == (tpr is None):
            raise ValueError("Give one range, such as fpr=(0, 0.1) or tpr=(0.9, 1).")
        axis: Literal["fpr", "tpr"] = "fpr" if tpr is None else "tpr"
        low, high = read_range(axis, fpr if tpr is None else tpr)
        area = ranking.partial_auc(self._points, axis, low, high, standardized)
        return warn_if_nan(area, "The partial AUC", ONE_CLASS)

    def ks(self) -> float:
        """Return the Kolmogorov-Smirnov statistic: the widest gap between TPR and FPR."""
        return self._measure("ks")

    def at(self, threshold: float) -> ConfusionMatrix:
        """Return the confusion matrix of `score >= threshold`, compared without rounding."""
        points, value = self._points, read_scalar(threshold)
        if isinstance(value, float) and math.isnan(value) and points.thresholds[0] == math.inf:
            return matrix_of(*counts_at(points, 0))  # how `best` predicts nothing on such scores
        value = read_number("threshold", threshold, any_size=True)
        cut = bisect_left(points.thresholds, True, key=lambda score: python_number(score) < value)
        if self._highs is not None and cut < len(self._highs):
            low, high = (python_number(ends[cut]) for ends in (points.thresholds, self._highs))
            if value <= high:
                pooled = f"max_thresholds pooled the scores from {low} to {high}"
                warn(f"{pooled}, so they all count as below {value}.", UserWarning)
        return matrix_of(*counts_at(points, cut))

    def best(
        self,
        metric: str,
        *,
        beta: float | None = None,
        max_fpr: float | None = None,
        min_precision: float | None = None,
        min_recall: float | None = None,
    ) -> OperatingPoint:
        """Return the threshold that is best by a metric; of equals, the highest.

        Parameters
        ----------
        metric : str
            Any metric of predicted labels from `list_metrics`, such as "f1", "youden" or "mcc".
            Predicting nothing is a candidate too. It has an MCC of 0 and no precision.
        beta : float
            For "fbeta": how many times as much recall counts as precision.
        max_fpr, min_precision, min_recall : float, optional
            Limits that must all be met. If no threshold meets them, that is a ValueError.

        Examples
        --------
        >>> counts = evaluate([1, 1, 0, 1, 0, 0], [0.9, 0.8, 0.7, 0.6, 0.3, 0.2])
        >>> counts.best("f1").threshold
        0.6
        >>> counts.best("recall", min_precision=0.9).confusion
        ConfusionMatrix(tp=2, fp=0, fn=1, tn=3)
        """
        limits = read_limits(max_fpr, min_precision, min_recall)
        return decisions.best(self._points, metric, beta, limits)

    def cheapest(self, *, cost_fp: float = 1, cost_fn: float = 1) -> OperatingPoint:
        """Return the threshold with least `cost_fp * FP + cost_fn * FN`; of equals, the highest.

        Examples
        --------
        >>> point = evaluate([1, 0, 0, 1], [0.9, 0.7, 0.5, 0.3]).cheapest(cost_fp=1, cost_fn=20)
        >>> point.threshold, point.value
        (0.3, 2.0)
        """
        return decisions.cheapest(self._points, cost_fp, cost_fn)

    def top(self, k: float) -> ConfusionMatrix:
        """Return the confusion matrix of calling the `k` highest-scoring rows positive.

        A tie across the cut is shared in proportion, so counts can be fractions. With weights,
        `k` is an amount of weight. Asking for more than there is takes every row.

        Examples
        --------
        >>> evaluate([1, 1, 0, 0], [0.9, 0.5, 0.5, 0.1]).top(2)
        ConfusionMatrix(tp=1.5, fp=0.5, fn=0.5, tn=1.5)
        """
        return decisions.top(self._points, k)

    def gains(self, n: int = 10) -> Gains:
        """Return the cumulative capture and lift in `n` equal steps, sharing ties as `top` does.

        Examples
        --------
        >>> evaluate([1, 0, 1, 0], [0.9, 0.7, 0.5, 0.1]).gains(4).capture
        array([0.5, 0.5, 1. , 1. ])
        """
        return decisions.gains(self._points, n)

    def calibration(self, *, n_bins: int = 10, strategy: Strategy = "uniform") -> Calibration:
        """Return the mean probability and the share of positives in each bin of the scores.

        Parameters
        ----------
        n_bins : int
            Bins are closed on the right, and empty ones are left out.
        strategy : {"uniform", "quantile", "isotonic"}
            Bins of equal width, or of about equal rows, or those of the best fit that never falls.
            The last needs no `n_bins`, and splits the Brier score into its three parts.

        Raises
        ------
        ValueError
            If a score lies outside [0, 1].

        Examples
        --------
        >>> counts = evaluate([0, 1, 0, 1], [0.125, 0.25, 0.75, 0.875])
        >>> counts.calibration(n_bins=2).predicted
        array([0.1875, 0.8125])
        >>> counts.calibration(strategy="isotonic").observed
        array([0. , 0.5, 1. ])
        """
        return calibration(
            self._points, shares_of(self._points, self._highs, self._logits), n_bins, strategy
        )

    def table(self) -> dict[str, Array]:
        """Return a column per metric and a row per threshold; NaN where a metric is undefined.

        The columns are "thresholds", "tp", "fp", "fn", "tn", "precision", "recall", "specificity",
        "fpr", "accuracy", "error_rate", "f1", "youden" and "mcc".
        """
        return decisions.tabulate(self._points)

    def to_dict(self) -> dict[str, Array]:
        """Return the columns "thresholds", "tp" and "fp"."""
        return {"thresholds": self.thresholds, "tp": self.tp, "fp": self.fp}

    def __add__(self, other: ThresholdCounts) -> ThresholdCounts:
        """Return the counts of both sets of rows together."""
        if not isinstance(other, ThresholdCounts):
            return NotImplemented
        if self._highs is not None or other._highs is not None:
            raise ValueError(
                "Counts that max_thresholds coarsened cannot be added, as their thresholds do not "
                "line up. Merge the accumulators instead."
            )
        return ThresholdCounts(
            add_points(self._points, other._points), None, self._logits or other._logits
        )

    def __radd__(self, other: int) -> ThresholdCounts:
        return self if isinstance(other, int) and other == 0 else NotImplemented  # for sum()

    def _measure(self, name: str) -> float:
        metric = find_metric(name)
        return metric.settled(metric.function(self._points))

    def __repr__(self) -> str:
        return (
            f"ThresholdCounts(positives={self.tp.item(-1)}, negatives={self.fp.item(-1)}, "
            f"thresholds={len(self.thresholds)}{'' if self._highs is None else ', coarsened'})"
        )


def evaluate(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    pos_label: Any = None,
    nan_policy: NanPolicy = "raise",
) -> ThresholdCounts:
    """Order the scores once and count true and false positives at each distinct one.

    Parameters
    ----------
    y_true : array-like of shape (n,)
        Class labels: whole numbers, booleans or text.
    y_score : array-like of shape (n,)
        Real numbers of any dtype; higher means positive. They are never transformed.
    sample_weight : array-like of shape (n,), optional
        Finite and not negative. A row of weight zero is absent.
    pos_label : label, optional
        The positive class; all others are negative. Booleans, {0, 1} and {-1, 1} need none.
    nan_policy : {"raise", "omit"}
        Whether a row with a missing value is an error or is dropped.

    Returns
    -------
    ThresholdCounts
        The curves, the areas and the choice of a threshold all come from it.

    Raises
    ------
    ValueError
        If the input is bad, or the positive class is not evident.

    Examples
    --------
    >>> counts = evaluate([1, 1, 0, 1, 0, 0], [0.5, 0.8, 0.3, 0.7, 0.6, 0.2])
    >>> counts.roc_auc() == 8 / 9
    True
    >>> counts.at(0.5)
    ConfusionMatrix(tp=3, fp=1, fn=0, tn=2)
    """
    options = read_options({"pos_label": pos_label, "nan_policy": nan_policy})
    return ThresholdCounts(
        count_scores(read(y_true, y_score, sample_weight, None, options, SCORES))
    )
