"""Metrics of predicted labels."""

import math
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from tpfp._counts import rates
from tpfp._counts.cells import as_square, count_cells, count_matches, outcomes, relabel
from tpfp._counts.rates import Average
from tpfp._counts.undefined import warn
from tpfp._inputs.encoding import positions
from tpfp._inputs.labels import (
    listed,
    read_label_list,
    read_pos_label,
    require_present,
    same_kind,
)
from tpfp._inputs.options import check_choice, check_flag, read_scalar
from tpfp._inputs.predicted import read_predicted
from tpfp._kernels.arrays import Array

_ZeroDivision = Literal["warn"] | float


def accuracy_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    normalize: bool = True,
    sample_weight: ArrayLike | None = None,
) -> float:
    """Return the share of rows predicted right, or with `normalize=False` their number or weight.

    Examples
    --------
    >>> accuracy_score(["a", "b", "c", "c"], ["a", "b", "c", "a"])
    0.75
    """
    check_flag("normalize", normalize)
    right, wrong = count_matches(read_predicted(y_true, y_pred, sample_weight))
    return right / (right + wrong) if normalize else float(right)


def error_rate(
    y_true: ArrayLike, y_pred: ArrayLike, *, sample_weight: ArrayLike | None = None
) -> float:
    """Return the share of rows predicted wrong.

    Examples
    --------
    >>> error_rate(["a", "b", "c", "c"], ["a", "b", "c", "a"])
    0.25
    """
    right, wrong = count_matches(read_predicted(y_true, y_pred, sample_weight))
    return wrong / (right + wrong)


def confusion_matrix(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    labels: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    normalize: Literal["true", "pred", "all"] | None = None,
) -> Array:
    """Return the square table with a row per true class and a column per predicted class.

    Parameters
    ----------
    y_true, y_pred, sample_weight
        As in `confusion`.
    labels : array-like, optional
        The classes to show, in order. Rows with any other label are left out.
    normalize : {"true", "pred", "all"}, optional
        Divide by the sum of each row, of each column or of everything.

    Examples
    --------
    >>> confusion_matrix([0, 1, 1, 1], [0, 0, 1, 1]).tolist()
    [[1, 0], [1, 2]]
    """
    check_choice("normalize", normalize, ("true", "pred", "all", None))
    table = read_predicted(y_true, y_pred, sample_weight, keep_weightless=True)
    cells = count_cells(table)
    if labels is not None:
        wanted = read_label_list(labels)
        occurs = (positions(cells.labels, wanted) >= 0)[cells.true].any()
        if not (occurs or np.isin(table.first, wanted).any()):  # the latter sees weightless rows
            raise ValueError(f"None of labels={listed(wanted.tolist())} occurs in y_true.")
        cells = relabel(cells, wanted)
    elif len(cells.labels) == 1:
        warn(
            "Only one label occurs, so the matrix is 1 x 1. Pass labels to fix its shape.",
            UserWarning,
        )
    square = as_square(cells)
    if normalize is None:
        whole = table.integer_weights and square.sum() < 2.0**63
        return square.astype(np.int64) if whole else square
    totals = square.sum(axis={"true": 1, "pred": 0, "all": None}[normalize], keepdims=True)
    shares: Array = square / np.where(totals > 0, totals, 1)
    return shares


def precision_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    labels: ArrayLike | None = None,
    pos_label: Any = 1,
    average: Average | None = "binary",
    sample_weight: ArrayLike | None = None,
    zero_division: _ZeroDivision = "warn",
) -> Any:
    """Return TP / (TP + FP). The parameters are those of `fbeta_score`.

    Examples
    --------
    >>> precision_score([0, 1, 1, 0], [1, 1, 0, 0])
    0.5
    """
    options = labels, pos_label, average, sample_weight, zero_division
    return _score(rates.PRECISION, y_true, y_pred, *options)


def recall_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    labels: ArrayLike | None = None,
    pos_label: Any = 1,
    average: Average | None = "binary",
    sample_weight: ArrayLike | None = None,
    zero_division: _ZeroDivision = "warn",
) -> Any:
    """Return TP / (TP + FN). The parameters are those of `fbeta_score`.

    Examples
    --------
    >>> recall_score([1, 1, 1, 1], [1, 1, 1, 0])
    0.75
    """
    options = labels, pos_label, average, sample_weight, zero_division
    return _score(rates.RECALL, y_true, y_pred, *options)


def f1_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    labels: ArrayLike | None = None,
    pos_label: Any = 1,
    average: Average | None = "binary",
    sample_weight: ArrayLike | None = None,
    zero_division: _ZeroDivision = "warn",
) -> Any:
    """Return the harmonic mean of precision and recall. The parameters are those of `fbeta_score`.

    Examples
    --------
    >>> f1_score([0, 1, 1, 1], [0, 0, 1, 1])
    0.8
    """
    options = labels, pos_label, average, sample_weight, zero_division
    return _score(rates.F1, y_true, y_pred, *options)


def fbeta_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    beta: float,
    labels: ArrayLike | None = None,
    pos_label: Any = 1,
    average: Average | None = "binary",
    sample_weight: ArrayLike | None = None,
    zero_division: _ZeroDivision = "warn",
) -> Any:
    """Return (1 + beta²) P R / (beta² P + R): a float, or with `average=None` an array by class.

    Parameters
    ----------
    y_true, y_pred, sample_weight
        As in `confusion`.
    beta : float
        How many times as much recall R counts as precision P.
    labels : array-like, optional
        The classes to score, unless `average` is "binary". By default those present, sorted.
    pos_label : label
        The class to score if `average` is "binary".
    average : {"binary", "micro", "macro", "weighted", None}
        One class, the pooled counts, the mean over classes, that mean weighted by each class's
        rows, or no average.
    zero_division : {"warn", 0, 1, nan}
        The value of 0 / 0. "warn" is 0 with a warning; NaN is left out of means.

    Examples
    --------
    >>> fbeta_score([0, 1, 1, 1], [1, 0, 0, 1], beta=0)
    0.5
    """
    options = labels, pos_label, average, sample_weight, zero_division
    return _score(rates.fbeta_rate(beta), y_true, y_pred, *options)


def _score(
    rate: rates.Rate,
    y_true: ArrayLike,
    y_pred: ArrayLike,
    labels: ArrayLike | None,
    pos_label: Any,
    average: Average | None,
    sample_weight: ArrayLike | None,
    zero_division: _ZeroDivision,
) -> Any:
    check_choice("average", average, rates.AVERAGES)
    fallback, pos_label = _read_zero_division(zero_division), read_pos_label(pos_label)
    binary = average == "binary"
    cells = count_cells(read_predicted(y_true, y_pred, sample_weight, keep_weightless=not binary))
    wanted = cells.labels
    if binary:
        if len(wanted) > 2:
            raise ValueError(
                f"The labels are {listed(wanted.tolist())}, which is multiclass, but average is "
                "'binary'. Pass average='micro', 'macro', 'weighted' or None."
            )
        require_present(pos_label, wanted.tolist())
        wanted = np.array([pos_label], object)
    else:
        if pos_label not in (None, 1):
            warn(f"pos_label has no effect with average={average!r}; use labels.", UserWarning)
        if labels is not None:
            wanted, _ = same_kind("labels", read_label_list(labels), "y_true", cells.labels)
    chosen = outcomes(cells).of(positions(wanted, cells.labels))
    return rates.apply_rate(
        rate, chosen, wanted.tolist(), average, fallback, zero_division == "warn"
    )


def _read_zero_division(given: object) -> float:
    value = read_scalar(given)
    if isinstance(value, str) and value == "warn":
        return 0.0
    if isinstance(value, int | float) and (value in (0, 1) or math.isnan(value)):
        return float(value)
    raise ValueError(f"zero_division must be 'warn', 0, 1 or nan; got {given!r}.")
