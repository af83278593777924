"""Metrics that ask only whether each prediction is right."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tpfp._inputs.options import check_flag
from tpfp._metrics.per_class import read_predictions
from tpfp._summaries import Confusion
from tpfp._table import find_metric
from tpfp._table.confusion import share


def accuracy_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    normalize: bool = True,
    sample_weight: ArrayLike | None = None,
) -> float:
    """Return the share of rows predicted right, or with `normalize=False` their number or weight.

    A multilabel row is right only if all its labels are.

    Raises
    ------
    ValueError
        If the input is bad, or holds scores in place of labels.

    Examples
    --------
    >>> accuracy_score(["a", "b", "c", "c"], ["a", "b", "c", "a"])
    0.75
    """
    return _share_of_rows("accuracy", y_true, y_pred, sample_weight, normalize)


def error_rate(
    y_true: ArrayLike, y_pred: ArrayLike, *, sample_weight: ArrayLike | None = None
) -> float:
    """Return the share of rows predicted wrong.

    Raises
    ------
    ValueError
        If the input is bad, or holds scores in place of labels.

    Examples
    --------
    >>> error_rate(["a", "b", "c", "c"], ["a", "b", "c", "a"])
    0.25
    """
    return zero_one_loss(y_true, y_pred, sample_weight=sample_weight)


def zero_one_loss(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    normalize: bool = True,
    sample_weight: ArrayLike | None = None,
) -> float:
    """Return the share of rows predicted wrong, or with `normalize=False` their number or weight.

    Raises
    ------
    ValueError
        If the input is bad, or holds scores in place of labels.

    Examples
    --------
    >>> zero_one_loss([[1, 0], [1, 1]], [[1, 0], [0, 1]])
    0.5
    """
    return _share_of_rows("error_rate", y_true, y_pred, sample_weight, normalize)


def hamming_loss(
    y_true: ArrayLike, y_pred: ArrayLike, *, sample_weight: ArrayLike | None = None
) -> float:
    """Return the share of labels predicted wrong; each label of a multilabel row counts alone.

    Raises
    ------
    ValueError
        If the input is bad, or holds scores in place of labels.

    Examples
    --------
    >>> hamming_loss([[1, 0], [1, 1]], [[1, 0], [0, 1]])
    0.25
    """
    batch = read_predictions(y_true, y_pred, sample_weight, multilabel=True)
    if batch.form == "column":
        return float(find_metric("error_rate").summary.of(batch, None).mean().item())
    tp, fp, fn, tn = np.sum(Confusion().of(batch, None).outcomes, axis=(1, 2)).tolist()
    return float(share(fp + fn, tp + tn))


def _share_of_rows(name: str, y_true: Any, y_pred: Any, weights: Any, normalize: bool) -> float:
    check_flag("normalize", normalize)
    batch = read_predictions(y_true, y_pred, weights, multilabel=True)
    total, weight = find_metric(name).summary.of(batch, None).sums.ravel().tolist()
    return float(total / weight if normalize else total)
