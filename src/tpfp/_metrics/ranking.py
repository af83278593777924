"""Metrics of scores."""

import math
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from tpfp._counts import curves
from tpfp._counts.curves import PrCurve, RocCurve
from tpfp._counts.interpolated import standardized_partial_auc
from tpfp._counts.undefined import NO_POSITIVES, ONE_CLASS, warn_if_nan, warn_undefined
from tpfp._inputs.columns import read_column
from tpfp._inputs.labels import listed, named_or_evident, require_present
from tpfp._inputs.options import check_choice, check_flag, read_number
from tpfp._inputs.scored import run_engine
from tpfp._inputs.table import read_table, require_numbers
from tpfp._kernels import engine, small_batch

_Average = Literal["micro", "macro", "samples", "weighted"] | None
_AVERAGES = ("micro", "macro", "samples", "weighted", None)


def roc_auc_score(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    average: _Average = "macro",
    sample_weight: ArrayLike | None = None,
    max_fpr: float | None = None,
    multi_class: Literal["raise", "ovr", "ovo"] = "raise",
    labels: ArrayLike | None = None,
    pos_label: Any = None,
) -> float:
    """Return the area under the ROC curve of two classes; NaN, with a warning, for one.

    Parameters
    ----------
    y_true, y_score, sample_weight
        As in `evaluate`.
    max_fpr : float in (0, 1], optional
        Stop at this false positive rate, and rescale so that chance is 0.5 and perfect is 1.
    pos_label : label, optional
        The positive class. By default the greater of the two labels.
    average, multi_class, labels
        Without effect on two classes, as in scikit-learn.

    Examples
    --------
    >>> roc_auc_score([0, 0, 1, 1], [0.2, 0.6, 0.6, 0.9])
    0.875
    """
    if average != "macro" or multi_class != "raise":
        check_choice("average", average, _AVERAGES)
        check_choice("multi_class", multi_class, ("raise", "ovr", "ovo"))
    plain = max_fpr is None and pos_label is None
    if plain and (area := small_batch.roc_auc(y_true, y_score, sample_weight)) is not None:
        return area
    limit = 1.0 if max_fpr is None else float(read_number("max_fpr", max_fpr, 0, 1))
    if limit == 0:
        raise ValueError("max_fpr must be above 0, or there is no area to measure.")
    arguments = y_true, y_score, sample_weight, pos_label, _one_of_two
    if limit == 1:
        area = run_engine(engine.roc_auc, *arguments)
    else:
        area = standardized_partial_auc(run_engine(engine.count, *arguments), limit)
    return warn_if_nan(area, "ROC AUC", ONE_CLASS)


def average_precision_score(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    average: _Average = "macro",
    pos_label: Any = 1,
    sample_weight: ArrayLike | None = None,
) -> float:
    """Return the mean of the precisions at the positives' scores; 0, with a warning, for none.

    Parameters
    ----------
    y_true, y_score, sample_weight
        As in `evaluate`, with at most two classes.
    pos_label : label
        The positive class.
    average
        Without effect on two classes, as in scikit-learn.

    Examples
    --------
    >>> average_precision_score([1, 0, 0, 1], [0.9, 0.6, 0.4, 0.2])
    0.75
    """
    check_choice("average", average, _AVERAGES)
    plain = type(pos_label) is int and pos_label == 1
    if (
        plain
        and (value := small_batch.average_precision(y_true, y_score, sample_weight)) is not None
    ):
        return value
    rule = _one_of_two if pos_label is not None else named_or_evident
    value = run_engine(engine.average_precision, y_true, y_score, sample_weight, pos_label, rule)
    if math.isnan(value):
        warn_undefined(f"Average precision is undefined and counts as 0: {NO_POSITIVES}.")
        return 0.0
    return value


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


def auc(x: ArrayLike, y: ArrayLike) -> float:
    """Return the area under a curve by the trapezoid rule; `x` may rise or fall, but not both.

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


def _one_of_two(present: list[Any], pos_label: Any) -> Any:
    if len(present) > 2:
        raise ValueError(
            f"y_true is multiclass, with the labels {listed(present)}, and this metric takes two "
            "classes. For one class against the rest, pass y_true == label."
        )
    if pos_label is None:
        return present[-1]
    require_present(pos_label, present)
    return pos_label
