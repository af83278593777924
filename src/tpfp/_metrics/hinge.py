"""The loss of a margin."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from tpfp._counts.summaries.sums import weighted_mean
from tpfp._counts.undefined import warn
from tpfp._inputs.alignment import align
from tpfp._inputs.class_scores import read_class_scores
from tpfp._inputs.columns import read_column, read_matrix
from tpfp._inputs.labels import listed, read_label_list
from tpfp._inputs.scored import flag_positives
from tpfp._inputs.table import read_table, require_numbers
from tpfp._kernels.rows import hinge_losses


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
    y_true, pred_decision, sample_weight = align(
        y_true=y_true, pred_decision=pred_decision, sample_weight=sample_weight
    )
    true, matrix = read_column("y_true", y_true), read_matrix("pred_decision", pred_decision)
    if labels is not None or matrix.values.ndim == 2:
        classes = None if labels is None else np.sort(read_label_list(labels))
        truth, scores, weights = read_class_scores(true, matrix, sample_weight, classes)
    else:
        values, scores, weights = read_table(true, matrix, sample_weight, keep_weightless=True)[:3]
        require_numbers(matrix.name, scores)
        truth = flag_positives(values, None, _greater_of_two)
    return weighted_mean(hinge_losses(truth, scores), weights)


def _greater_of_two(present: list[object], _: object) -> object:
    if len(present) > 2:
        raise ValueError(
            f"y_true is multiclass, with the labels {listed(present)}, but pred_decision has one "
            "column. Pass a column per class."
        )
    if len(present) == 2:
        return present[1]
    if present[0] not in (0, -1):
        warn(
            f"y_true holds only {present[0]!r}, which then counts as the negative class. Name both "
            "classes in labels.",
            UserWarning,
        )
    return None
