"""Metrics of how the true class's score stands against the other classes' scores."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tpfp._inputs.alignment import headings_of
from tpfp._inputs.batch import Batch, Convention, Statistic, outside_unit_range
from tpfp._inputs.classes import sorted_labels
from tpfp._inputs.exact import rankable
from tpfp._inputs.labels import PositiveRule, read_label_list, require_two
from tpfp._inputs.messages import warn, warn_undefined
from tpfp._inputs.options import DEFAULTS, check_flag, read_count
from tpfp._inputs.reader import read
from tpfp._inputs.statistics import derive
from tpfp._kernels.labels import extremes, has_nan
from tpfp._kernels.rows import hinge_losses, rowwise
from tpfp._metrics.probabilistic import second_of_two
from tpfp._runtime.arrays import Array
from tpfp._summaries import Terms
from tpfp._summaries.sums import totals_of, weighted_mean

_NEEDS: tuple[Statistic, ...] = ("positive", "order")


def top_k_accuracy_score(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    k: int = 2,
    normalize: bool = True,
    sample_weight: ArrayLike | None = None,
    labels: ArrayLike | None = None,
) -> float:
    """Return the share of rows whose class is among the `k` that score highest.

    Parameters
    ----------
    y_true, y_score, labels
        As in `log_loss`, but any scores will do. Of tied classes the later ranks higher. A single
        column predicts the greater class above 0.5 if it lies within [0, 1], otherwise above 0.
    normalize : bool
        False gives the number or weight of those rows.

    Raises
    ------
    ValueError
        If the input is bad, or lacks a column for a class.

    Examples
    --------
    >>> top_k_accuracy_score([0, 1, 2], [[5, 3, 2], [3, 1, 6], [1, 6, 3]], normalize=False)
    2.0
    """
    k = read_count("k", k, least=1)
    check_flag("normalize", normalize)
    classes = None if labels is None else sorted_labels(labels, headings_of(y_score))
    batch = derive(_read("y_score", y_true, y_score, sample_weight, classes), _NEEDS)
    count = batch.class_scores.classes if batch.form == "classes" else 2
    if k >= count:
        warn_undefined(f"With {count} classes, every row is in the top {k}, whatever its scores.")
        hits = np.ones(len(batch), np.bool_)
    elif batch.form == "classes":
        hits = rowwise.in_top(batch.positive, rankable(batch.order)[0], k)
    else:
        are_probabilities = outside_unit_range(*extremes(batch.order)) is None
        hits = (batch.order > (0.5 if are_probabilities else 0)) == batch.positive
    totals = totals_of(Terms(hits), batch.weights, None)
    return float((totals.mean() if normalize else totals.total).item())


def hinge_loss(
    y_true: ArrayLike,
    pred_decision: ArrayLike,
    *,
    labels: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
) -> float:
    """Measure by how much the true class's lead over the best other class falls short of 1.

    Parameters
    ----------
    y_true : array-like of shape (n,)
        Class labels.
    pred_decision : array-like
        A column per class in sorted order, or one whose sign speaks for the greater of two classes.
    labels : array-like, optional
        The classes, if `y_true` lacks some.
    sample_weight : array-like of shape (n,), optional

    Returns
    -------
    float
        The mean shortfall; 0 if every row leads by 1 or more.

    Raises
    ------
    ValueError
        If a value is missing, or the columns do not suit the classes.

    Examples
    --------
    >>> hinge_loss([-1, 1, 1, 1], [-2.0, 1.5, 0.5, -0.5])
    0.5
    """
    classes = None if labels is None else np.sort(read_label_list(labels))
    rule = _greater_of_two if labels is None else None
    batch = _read("pred_decision", y_true, pred_decision, sample_weight, classes, rule)
    if batch.form == "classes" and batch.row_numbers is None:  # the kernel finds any NaN itself
        losses = hinge_losses(batch.positive, batch.class_scores.matrix(slice(0, len(batch))))
        if has_nan(losses):
            raise batch.missing_scores(np.flatnonzero(np.isnan(losses)))
    else:
        losses = hinge_losses(derive(batch, _NEEDS).positive, batch.order)
    return weighted_mean(losses, batch.weights)


def _read(
    name: str,
    y_true: Any,
    scores: Any,
    weights: Any,
    classes: Array | None,
    positive_rule: PositiveRule | None = None,
) -> Batch:
    convention = Convention(
        output=name,
        forms=("column", "classes"),
        tabular=True,
        keeps_weightless=True,
        offers_omit=False,
        positive_rule=positive_rule or partial(second_of_two, name, classes),
        sum_rule=lambda *_: None,
    )
    return read(y_true, scores, weights, None, DEFAULTS | {"labels": classes}, convention)


def _greater_of_two(present: list[object], _: object) -> object:
    require_two(present, "pred_decision")
    if len(present) == 2:
        return present[1]
    if present[0] not in (0, -1):
        warn(
            f"y_true holds only {present[0]!r}, which then counts as the negative class. Name both "
            "classes in labels.",
            UserWarning,
        )
    return None
