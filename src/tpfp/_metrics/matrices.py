"""Confusion matrices as arrays, and the metrics that need the whole matrix."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from tpfp._counts.agreement import kappa, matthews, mean_recall
from tpfp._counts.cells import Cells, as_square, count_cells, outcomes, outcomes_in_groups, relabel
from tpfp._counts.undefined import NO_POSITIVES, ONE_CLASS, warn, warn_if_nan, warn_undefined
from tpfp._inputs.alignment import align
from tpfp._inputs.columns import read_column
from tpfp._inputs.encoding import distinct, positions
from tpfp._inputs.indicators import Multilabel, read_targets
from tpfp._inputs.labels import is_plain_binary, listed, read_label_list
from tpfp._inputs.options import check_choice, check_flag, read_number, read_scalar
from tpfp._inputs.predicted import read_predicted
from tpfp._inputs.table import Table
from tpfp._kernels.labels import sum_by
from tpfp._metrics.per_class import each_class, each_row
from tpfp._runtime.arrays import Array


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
        The classes to show, in order. Rows with any other label are left out. At most 25,000.
    normalize : {"true", "pred", "all"}, optional
        Divide by the sum of each row, of each column or of everything.

    Raises
    ------
    ValueError
        If the input is bad, has too many classes, or none of `labels`.

    Examples
    --------
    >>> confusion_matrix([0, 1, 1, 1], [0, 0, 1, 1]).tolist()
    [[1, 0], [1, 2]]
    """
    check_choice("normalize", normalize, ("true", "pred", "all", None))
    table = read_predicted(y_true, y_pred, sample_weight, keep_weightless=True)
    cells = _cells(table, labels)
    if labels is None and len(cells.labels) == 1:
        warn(
            "Only one label occurs, so the matrix is 1 x 1. Pass labels to fix its shape.",
            UserWarning,
        )
    counts = cells.counts
    if normalize is None:
        return as_square(cells._replace(counts=_as_weighed(counts, table)))
    groups = {"true": cells.true, "pred": cells.predicted, "all": 0 * cells.true}[normalize]
    totals = sum_by(groups, counts, len(cells.labels))
    return as_square(cells._replace(counts=counts / totals[groups]))


def multilabel_confusion_matrix(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    labels: ArrayLike | None = None,
    samplewise: bool = False,
) -> Array:
    """Return `[[TN, FP], [FN, TP]]` for each class against the rest, or `samplewise` for each row.

    Raises
    ------
    ValueError
        If the input is bad, or `samplewise` is asked of one label per row.

    Examples
    --------
    >>> multilabel_confusion_matrix(["a", "b", "c"], ["a", "b", "b"], labels=["b"]).tolist()
    [[[1, 1], [0, 1]]]
    """
    check_flag("samplewise", samplewise)
    targets = read_targets(y_true, y_pred, sample_weight, keep_weightless=True)
    chosen = (each_row if samplewise else each_class)(targets, labels)
    tp, fp, fn, tn = chosen.outcomes
    squares = np.stack([tn, fp, fn, tp], axis=1).reshape(-1, 2, 2)
    if chosen.row_weights is None:
        return squares
    return _as_weighed(squares * chosen.row_weights[:, None, None], targets)


def balanced_accuracy_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    adjusted: bool = False,
) -> float:
    """Return the mean recall of the classes in `y_true`; `adjusted` moves chance to 0.

    Raises
    ------
    ValueError
        If the input is bad, or holds scores in place of labels.

    Examples
    --------
    >>> balanced_accuracy_score([0, 0, 0, 1], [0, 0, 0, 0])
    0.5
    """
    check_flag("adjusted", adjusted)
    cells = count_cells(read_predicted(y_true, y_pred, sample_weight, keep_weightless=True))
    by_class = outcomes_in_groups(cells)
    occurs = (by_class.tp + by_class.fn)[0, :-1] > 0
    if not occurs.all():
        absent = listed(cells.labels[~occurs].tolist())
        warn(f"y_true lacks the labels {absent}, so the mean recall omits them.", UserWarning)
    score, count = float(mean_recall(by_class)[0]), int(occurs.sum())
    if not adjusted:
        return score
    score = (score * count - 1) / (count - 1) if count > 1 else math.nan
    return warn_if_nan(score, "Adjusted balanced accuracy", ONE_CLASS)


def matthews_corrcoef(
    y_true: ArrayLike, y_pred: ArrayLike, *, sample_weight: ArrayLike | None = None
) -> float:
    """Return the correlation of true and predicted labels; 0 if either is constant.

    Raises
    ------
    ValueError
        If the input is bad, or holds scores in place of labels.

    Examples
    --------
    >>> matthews_corrcoef([0, 0, 1, 1], [1, 1, 0, 0])
    -1.0
    """
    value: float = matthews(
        outcomes(count_cells(read_predicted(y_true, y_pred, sample_weight)))
    ).item()
    return 0.0 if math.isnan(value) else value


def cohen_kappa_score(
    y1: ArrayLike,
    y2: ArrayLike,
    *,
    labels: ArrayLike | None = None,
    weights: Literal["linear", "quadratic"] | None = None,
    sample_weight: ArrayLike | None = None,
    replace_undefined_by: float = np.nan,
) -> float:
    """Return the agreement of two raters beyond chance, from -1 to 1.

    Parameters
    ----------
    y1, y2, labels, sample_weight
        As in `confusion_matrix`.
    weights : {"linear", "quadratic"}, optional
        Let a disagreement cost the distance between its labels' positions, or the square of that.
    replace_undefined_by : float
        The result, with a warning, where chance alone gives full agreement.

    Raises
    ------
    ValueError
        If the input is bad, or has none of `labels`.

    Examples
    --------
    >>> cohen_kappa_score([0, 0, 1, 1], [0, 1, 1, 1])
    0.5
    """
    check_choice("weights", weights, ("linear", "quadratic", None))
    fallback = _read_fallback(replace_undefined_by, -1, 1)
    y1, y2, sample_weight = align(y1=y1, y2=y2, sample_weight=sample_weight)
    columns = read_column("y1", y1), read_column("y2", y2)
    table = read_predicted(*columns, sample_weight, keep_weightless=True)
    if math.isnan(value := kappa(_cells(table, labels, "y1"), weights)):
        warn_undefined(f"Kappa is undefined with under two labels in use, so it is {fallback}.")
        return fallback
    return value


def class_likelihood_ratios(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    labels: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    replace_undefined_by: float | Mapping[str, float] = np.nan,
) -> tuple[float, float]:
    """Return LR+ and LR-: how many times a positive and a negative prediction multiply the odds.

    Parameters
    ----------
    y_true, y_pred, sample_weight
        As in `confusion`, with two classes.
    labels : array-like, optional
        The negative label, then the positive. By default the greater label is positive.
    replace_undefined_by : nan, 1.0 or a dict with the keys "LR+" and "LR-"
        The result, with a warning, of dividing by zero.

    Raises
    ------
    ValueError
        If the input is bad, or does not have two classes.

    Examples
    --------
    >>> class_likelihood_ratios([0, 0, 0, 0, 1, 1], [0, 0, 0, 1, 1, 1])
    (4.0, 0.0)
    """
    fallbacks = replace_undefined_by
    if not isinstance(fallbacks, Mapping):
        fallbacks = {"LR+": fallbacks, "LR-": fallbacks}
    if not {"LR+", "LR-"} <= fallbacks.keys():
        raise ValueError(f"replace_undefined_by needs the keys 'LR+' and 'LR-'; got {fallbacks!r}.")
    on_plus = _read_fallback(fallbacks["LR+"], 1, math.inf)
    on_minus = _read_fallback(fallbacks["LR-"], 0, 1)
    table = read_predicted(y_true, y_pred, sample_weight, keep_weightless=True)
    cells = count_cells(table)
    present = cells.labels.tolist()
    if labels is not None:
        cells = _select(cells, table, labels, "y_true")
    elif len(present) == 1 and is_plain_binary(present):
        cells = relabel(cells, np.array([min(*present, 0), 1]))
    if len(present) > 2 or len(cells.labels) != 2:
        seen = listed(present if len(present) > 2 else cells.labels.tolist())
        raise ValueError(f"Likelihood ratios need two classes, but the labels are {seen}.")
    (tn, fp), (fn, tp) = as_square(cells).tolist()

    def ratio(name: str, true: float, false: float, fallback: float, cause: str) -> float:
        if not false:
            warn_undefined(f"{name} is undefined without {cause}, so it is {fallback}.")
            return fallback
        value = true / (tp + fn) / (false / (tn + fp)) if tp + fn else math.nan
        return warn_if_nan(value, name, NO_POSITIVES)

    return (
        ratio("LR+", tp, fp, on_plus, "false positives"),
        ratio("LR-", fn, tn, on_minus, "true negatives"),
    )


def _cells(table: Table, labels: Any, name: str = "y_true") -> Cells:
    cells = count_cells(table)
    return cells if labels is None else _select(cells, table, labels, name)


def _select(cells: Cells, table: Table, labels: Any, name: str) -> Cells:
    wanted = read_label_list(labels)
    occurs = (positions(cells.labels, wanted) >= 0)[cells.true].any()
    if not (occurs or positions(distinct(table.first), wanted).max() >= 0):  # in weightless rows
        raise ValueError(f"None of labels={listed(wanted.tolist())} occurs in {name}.")
    return relabel(cells, wanted)


def _as_weighed(counts: Array, targets: Table | Multilabel) -> Array:
    """Whole weights give whole counts."""
    return counts.astype(np.int64) if targets.integer_weights and counts.sum() < 2.0**63 else counts


def _read_fallback(given: Any, low: float, high: float) -> float:
    if isinstance(value := read_scalar(given), float) and math.isnan(value):
        return value
    try:
        return float(read_number("replace_undefined_by", given, low, high))
    except TypeError as error:
        raise ValueError(*error.args) from None  # what callers of scikit-learn catch
