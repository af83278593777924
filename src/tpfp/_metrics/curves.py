"""Curves over the thresholds of one column of scores."""

from __future__ import annotations

import math
from functools import wraps
from typing import Any, Literal, cast

import numpy as np
from numpy.typing import ArrayLike

from tpfp._inputs.batch import Convention
from tpfp._inputs.columns import read_column, require_numbers
from tpfp._inputs.exact import as_floats, shown
from tpfp._inputs.labels import named_and_present, named_or_evident
from tpfp._inputs.messages import (
    NO_POSITIVES,
    ONE_CLASS,
    listed,
    spell,
    warn,
    warn_if_nan,
    warn_undefined,
)
from tpfp._inputs.options import DEFAULTS, Function, check_choice, check_flag, read_options
from tpfp._inputs.reader import read
from tpfp._inputs.statistics import derive
from tpfp._kernels.counts import remainders, tally_bins
from tpfp._kernels.types import Points
from tpfp._results import curves
from tpfp._results.calibration import curve_of, quantile_sums
from tpfp._results.curves import PrCurve, RocCurve
from tpfp._results.threshold_counts import SCORES
from tpfp._runtime.arrays import Array
from tpfp._summaries.thresholds import count_scores
from tpfp._table.probabilities import read_bins

_SCORES = SCORES._replace(offers_omit=False, positive_rule=named_or_evident)
_POINTS = Convention("x", "y", ("column",), tabular=True, offers_omit=False)


def roc_curve(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    pos_label: Any = None,
    sample_weight: ArrayLike | None = None,
    drop_intermediate: bool = True,
) -> RocCurve:
    """Return `(fpr, tpr, thresholds)`, from (0, 0) at infinity down to the lowest score.

    Parameters
    ----------
    y_true, y_score, pos_label, sample_weight
        As in `evaluate`.
    drop_intermediate : bool
        Leave out points that lie midway between their neighbours. The curve's shape is the same.

    Raises
    ------
    ValueError
        If the input is bad, or the positive class is not evident.

    Examples
    --------
    >>> fpr, tpr, thresholds = roc_curve([0, 0, 1, 1], [0.2, 0.6, 0.6, 0.9])
    >>> fpr.tolist(), tpr.tolist(), thresholds.tolist()
    ([0.0, 0.0, 0.5, 1.0], [0.0, 0.5, 1.0, 1.0], [inf, 0.9, 0.6, 0.2])
    """
    check_flag("drop_intermediate", drop_intermediate)
    points = _count(y_true, y_score, sample_weight, pos_label)
    return curves.roc_curve(points, drop_intermediate)


def precision_recall_curve(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    pos_label: Any = None,
    sample_weight: ArrayLike | None = None,
    drop_intermediate: bool = False,
) -> PrCurve:
    """Return `(precision, recall, thresholds)`, from the lowest score up, then the point (1, 0).

    Parameters
    ----------
    y_true, y_score, pos_label, sample_weight
        As in `evaluate`.
    drop_intermediate : bool
        Leave out points whose recall equals that of both neighbours.

    Raises
    ------
    ValueError
        If the input is bad, or the positive class is not evident.

    Examples
    --------
    >>> precision, recall, thresholds = precision_recall_curve([0, 1], [0.2, 0.6])
    >>> precision.tolist(), recall.tolist(), thresholds.tolist()
    ([0.5, 1.0, 1.0], [1.0, 1.0, 0.0], [0.2, 0.6])
    """
    check_flag("drop_intermediate", drop_intermediate)
    points = _count(y_true, y_score, sample_weight, pos_label)
    curve = curves.pr_curve(points, drop_intermediate)
    if not points.tp[-1]:
        warn_undefined(
            f"Recall is undefined and counts as 1 at every threshold: {spell(NO_POSITIVES)}."
        )
        curve.recall[:-1] = 1.0
    return curve


def det_curve(
    y_true: ArrayLike,
    y_score: ArrayLike,
    pos_label: Any = None,
    sample_weight: ArrayLike | None = None,
    drop_intermediate: bool = False,
) -> tuple[Array, Array, Array]:
    """Return `(fpr, fnr, thresholds)`, from no false negatives up to no false positives.

    The parameters are those of `precision_recall_curve`. Both classes must be present.

    Raises
    ------
    ValueError
        If the input is bad, or has only one class.

    Examples
    --------
    >>> fpr, fnr, thresholds = det_curve([0, 1, 0, 1], [0.2, 0.4, 0.6, 0.9])
    >>> fpr.tolist(), fnr.tolist(), thresholds.tolist()
    ([0.5, 0.5, 0.0], [0.0, 0.5, 0.5], [0.4, 0.6, 0.9])
    """
    check_flag("drop_intermediate", drop_intermediate)
    points = _count(y_true, y_score, sample_weight, pos_label)
    if not (points.tp[-1] and points.fp[-1]):
        given = "" if pos_label is None else f" under pos_label={shown(pos_label)}"
        raise ValueError(
            f"A DET curve needs positive and negative rows, but {spell(ONE_CLASS)}{given}."
        )
    return curves.det_curve(points, drop_intermediate)


def _with_positional_options(function: Function) -> Function:
    """scikit-learn 1.9 still takes these keywords by position, with a warning."""

    @wraps(function)
    def call(*args: Any, **options: Any) -> Any:
        late = dict(zip(("pos_label", "sample_weight"), args[2:], strict=False))
        if late:
            warn(f"Name these arguments in the call: {', '.join(late)}.", FutureWarning)
        return function(*args[:2], *args[4:], **late, **options)

    return cast(Function, call)


@_with_positional_options
def confusion_matrix_at_thresholds(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    pos_label: Any = None,
    sample_weight: ArrayLike | None = None,
) -> tuple[Array, Array, Array, Array, Array]:
    """Return `(tn, fp, fn, tp, thresholds)` for each distinct score, descending.

    The parameters are those of `evaluate`.

    Raises
    ------
    ValueError
        If the input is bad, or the positive class is not evident.

    Examples
    --------
    >>> tn, fp, fn, tp, thresholds = confusion_matrix_at_thresholds([0, 1], [0.2, 0.6])
    >>> tn.tolist(), tp.tolist(), thresholds.tolist()
    ([1.0, 0.0], [1.0, 1.0], [0.6, 0.2])
    """
    points = _count(y_true, y_score, sample_weight, pos_label)
    fn, tn = remainders(points)
    tn, fp, fn, tp = (
        np.asarray(counts[1:], np.float64) for counts in (tn, points.fp, fn, points.tp)
    )
    return tn, fp, fn, tp, points.thresholds


def auc(x: ArrayLike, y: ArrayLike) -> float:
    """Return the area under a curve by the trapezoid rule; `x` may rise or fall, but not both.

    Raises
    ------
    ValueError
        If there are under two points, a value is missing, or `x` turns.

    Examples
    --------
    >>> auc([0, 0.5, 1], [0, 1, 1])
    0.75
    """
    columns = read_column("x", x), read_column("y", y)
    if any(column.missing is not None and column.missing.all() for column in columns):
        return warn_if_nan(math.nan, "The area", "so is the whole curve")
    points = read(x, y, None, None, DEFAULTS, _POINTS)
    require_numbers("x", points.target)
    require_numbers("y", points.scores)
    if len(points) < 2:
        raise ValueError("An area needs at least 2 points, but x and y have only 1.")
    widths = np.diff(points.target.astype(np.float64))
    heights = points.scores.astype(np.float64)
    if widths.min() < 0 < widths.max():
        row = max((widths < 0).argmax(), (widths > 0).argmax())
        raise ValueError(f"x must be increasing or decreasing, but it turns at row {row}. Sort it.")
    return float((np.abs(widths) * (heights[:-1] + heights[1:])).sum() / 2)


def calibration_curve(
    y_true: ArrayLike,
    y_prob: ArrayLike,
    *,
    pos_label: Any = None,
    n_bins: int = 5,
    strategy: Literal["uniform", "quantile"] = "uniform",
) -> tuple[Array, Array]:
    """Compare the share of positives with the mean probability, in bins of the probabilities.

    Parameters
    ----------
    y_true, pos_label
        As in `evaluate`, with at most two classes.
    y_prob : array-like of shape (n,)
        The probability of the positive class.
    n_bins : int
    strategy : {"uniform", "quantile"}
        Bins of equal width, or of about equal rows. They are closed on the right.

    Returns
    -------
    prob_true, prob_pred : array
        The share of positives and the mean probability, for each bin that has rows.

    Raises
    ------
    ValueError
        If a probability is missing or lies outside [0, 1], or the positive class is not evident.

    Examples
    --------
    >>> calibration_curve([0, 1, 1, 1], [0.1, 0.3, 0.7, 0.9], n_bins=2)
    (array([0.5, 1. ]), array([0.2, 0.8]))
    """
    check_choice("strategy", strategy, ("uniform", "quantile"))
    bins = read_bins("n_bins", n_bins)
    convention = SCORES._replace(output="y_prob", offers_omit=False, positive_rule=_of_two)
    batch = read(y_true, y_prob, None, None, read_options({"pos_label": pos_label}), convention)
    shares = as_floats(derive(batch, ["positive", "order"]).order)
    tally = tally_bins if strategy == "uniform" else quantile_sums
    if (sums := tally(batch.positive, shares, bins)) is None:  # the kernel met a bad score
        derive(batch, ["probabilities"])
        raise batch.missing_scores(np.flatnonzero(np.isnan(shares)))
    curve = curve_of(sums)
    return curve.observed.copy(), curve.predicted.copy()


def _of_two(present: list[Any], pos_label: Any) -> Any:
    if len(present) > 2:
        raise ValueError(
            f"A calibration curve is of two classes, but the labels are {listed(present)}. For one "
            "class against the rest, pass y_true == label."
        )
    return named_and_present(present, pos_label)


def _count(y_true: Any, y_score: Any, sample_weight: Any, pos_label: Any) -> Points:
    options = read_options({"pos_label": pos_label})
    return count_scores(read(y_true, y_score, sample_weight, None, options, _SCORES))
