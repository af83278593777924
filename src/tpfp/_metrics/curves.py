"""Curves over the thresholds of one column of scores."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import ArrayLike

from tpfp._counts import curves
from tpfp._counts.curves import PrCurve, RocCurve
from tpfp._counts.undefined import NO_POSITIVES, ONE_CLASS, warn, warn_if_nan, warn_undefined
from tpfp._inputs.columns import read_column
from tpfp._inputs.labels import named_or_evident
from tpfp._inputs.options import check_flag
from tpfp._inputs.scored import run_engine
from tpfp._inputs.table import read_table, require_numbers
from tpfp._kernels import engine
from tpfp._kernels.counts import remainders
from tpfp._runtime.arrays import Array

F = TypeVar("F", bound=Callable[..., Any])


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
    points = run_engine(engine.count, y_true, y_score, sample_weight, pos_label, named_or_evident)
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
    points = run_engine(engine.count, y_true, y_score, sample_weight, pos_label, named_or_evident)
    curve = curves.pr_curve(points, drop_intermediate)
    if not points.tp[-1]:
        warn_undefined(f"Recall is undefined and counts as 1 at every threshold: {NO_POSITIVES}.")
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
    points = run_engine(engine.count, y_true, y_score, sample_weight, pos_label, named_or_evident)
    if not (points.tp[-1] and points.fp[-1]):
        raise ValueError(f"A DET curve needs positive and negative rows, but {ONE_CLASS}.")
    return curves.det_curve(points, drop_intermediate)


def _with_positional_options(function: F) -> F:
    """scikit-learn 1.9 still takes these keywords by position, with a warning."""

    @wraps(function)
    def call(*args: Any, **options: Any) -> Any:
        late = dict(zip(("pos_label", "sample_weight"), args[2:], strict=False))
        if late:
            warn(f"Name these arguments in the call: {', '.join(late)}.", FutureWarning)
        return function(*args[:2], *args[4:], **late, **options)

    return cast(F, call)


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
    points = run_engine(engine.count, y_true, y_score, sample_weight, pos_label, named_or_evident)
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
    table = read_table(*columns)
    require_numbers("x", table.first)
    require_numbers("y", table.second)
    if len(table.first) < 2:
        raise ValueError("An area needs at least 2 points, but x and y have only 1.")
    widths, heights = np.diff(table.first.astype(np.float64)), table.second.astype(np.float64)
    if widths.min() < 0 < widths.max():
        row = max((widths < 0).argmax(), (widths > 0).argmax())
        raise ValueError(f"x must be increasing or decreasing, but it turns at row {row}. Sort it.")
    return float((np.abs(widths) * (heights[:-1] + heights[1:])).sum() / 2)
