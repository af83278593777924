"""`evaluate` and its result."""

from bisect import bisect_left
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from tpfp._counts import curves, dominance, interpolated
from tpfp._counts.cells import Cells
from tpfp._counts.confusion_matrix import ConfusionMatrix
from tpfp._counts.curves import PrCurve, RocCurve
from tpfp._counts.frozen import Frozen, require_addable
from tpfp._counts.undefined import NO_POSITIVES, ONE_CLASS, warn_if_nan
from tpfp._inputs.exact import comparable, python_number
from tpfp._inputs.labels import named_and_present
from tpfp._inputs.options import check_choice, read_number
from tpfp._inputs.scored import run_engine
from tpfp._inputs.table import NanPolicy
from tpfp._kernels import areas, engine
from tpfp._kernels.arrays import Array, read_only
from tpfp._kernels.rows import Points
from tpfp._kernels.steps import points_from_steps, pool_steps, steps_of


class ThresholdCounts(Frozen):
    """True and false positives at every distinct score. Get one from `evaluate`.

    A metric that is undefined on these rows is NaN and warns.
    """

    __module__ = "tpfp"
    _points: Points

    def __init__(self, points: Points) -> None:
        vars(self).update(_points=points)

    def _state(self) -> dict[str, Any]:
        positive, negative = steps_of(self._points)
        return {"thresholds": self._points.thresholds, "positive": positive, "negative": negative}

    def _restore(self, state: dict[str, Any]) -> None:
        points = points_from_steps(state["thresholds"], state["positive"], state["negative"])
        ThresholdCounts.__init__(self, points)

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
        return warn_if_nan(areas.roc_auc(self._points), "ROC AUC", ONE_CLASS)

    def average_precision(self) -> float:
        """Return the mean of the precisions at the positives' scores, without interpolation."""
        return warn_if_nan(areas.average_precision(self._points), "Average precision", NO_POSITIVES)

    def pr_auc(self) -> float:
        """Return the exact area under the PR curve, TP and FP growing linearly between points."""
        return warn_if_nan(interpolated.pr_auc(self._points), "PR AUC", NO_POSITIVES)

    def break_even(self) -> float:
        """Return the value at which precision equals recall."""
        value = interpolated.break_even(self._points)
        return warn_if_nan(value, "The break-even point", NO_POSITIVES)

    def dominates(self, other: "ThresholdCounts", *, curve: Literal["pr", "roc"] = "pr") -> bool:
        """Tell whether this curve is nowhere below the other's, and somewhere above it."""
        check_choice("curve", curve, ("pr", "roc"))
        if not isinstance(other, ThresholdCounts):
            raise TypeError(f"other must be a result of evaluate, not a {type(other).__name__}.")
        return dominance.dominates(self._points, other._points, curve)

    def at(self, threshold: float) -> ConfusionMatrix:
        """Return the confusion matrix of `score >= threshold`, compared without rounding."""
        cut = read_number("threshold", threshold)
        scores, tp, fp, steps = self._points
        called = bisect_left(scores, True, key=lambda score: python_number(score) < cut)
        if steps is None:
            fn, tn = tp[-1] - tp[called], fp[-1] - fp[called]
        else:
            fn, tn = (weights[called:].sum() for weights in steps)
        square = np.array([[tn, fp[called]], [fn, tp[called]]])
        true, predicted = square.nonzero()
        return ConfusionMatrix(Cells(np.arange(2), true, predicted, square[true, predicted]), None)

    def to_dict(self) -> dict[str, Array]:
        """Return the columns "thresholds", "tp" and "fp"."""
        return {"thresholds": self.thresholds, "tp": self.tp, "fp": self.fp}

    def __add__(self, other: "ThresholdCounts") -> "ThresholdCounts":
        """Return the counts of both sets of rows together."""
        if not isinstance(other, ThresholdCounts):
            return NotImplemented
        require_addable(self.tp[-1:] + self.fp[-1:], other.tp[-1:] + other.fp[-1:])
        scores = np.concatenate(comparable(self.thresholds, other.thresholds))
        steps = zip(steps_of(self._points), steps_of(other._points), strict=True)
        return ThresholdCounts(pool_steps(scores, *map(np.concatenate, steps)))

    def __radd__(self, other: int) -> "ThresholdCounts":
        return self if isinstance(other, int) and other == 0 else NotImplemented  # for sum()

    def __repr__(self) -> str:
        return (
            f"ThresholdCounts(positives={self.tp.item(-1)}, negatives={self.fp.item(-1)}, "
            f"thresholds={len(self.thresholds)})"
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

    Examples
    --------
    >>> counts = evaluate([1, 1, 0, 1, 0, 0], [0.5, 0.8, 0.3, 0.7, 0.6, 0.2])
    >>> counts.roc_auc() == 8 / 9
    True
    >>> counts.at(0.5)
    ConfusionMatrix(tp=3, fp=1, fn=0, tn=2)
    """
    check_choice("nan_policy", nan_policy, ("raise", "omit"))
    options = sample_weight, pos_label, named_and_present, nan_policy
    return ThresholdCounts(run_engine(engine.count, y_true, y_score, *options))
