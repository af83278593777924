"""Confusion matrices as arrays, and the metrics that need the whole matrix."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from tpfp._inputs.batch import Batch
from tpfp._inputs.exact import read_scalar, shown
from tpfp._inputs.labels import distinct, is_plain_binary, positions, read_label_list
from tpfp._inputs.messages import NO_POSITIVES, ONE_CLASS, listed, warn, warn_if_nan, warn_undefined
from tpfp._inputs.options import DEFAULTS, check_choice, check_flag, read_number
from tpfp._inputs.reader import read
from tpfp._inputs.statistics import derive
from tpfp._kernels.labels import sum_by
from tpfp._metrics.per_class import each_class, each_row, read_predictions
from tpfp._results.confusion_matrix import PREDICTIONS
from tpfp._runtime.arrays import Array
from tpfp._summaries import ByClass, Cells, Confusion, Matrix
from tpfp._summaries.cells import as_square, outcomes_in_groups, relabel
from tpfp._table import find_metric
from tpfp._table.confusion import weighted_kappa

_RATERS = PREDICTIONS._replace(target="y1", output="y2", keeps_weightless=True, offers_omit=False)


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
    batch = read_predictions(y_true, y_pred, sample_weight, multilabel=False, weightless=True)
    cells = _cells(batch, labels)
    if labels is None and len(cells.labels) == 1:
        warn(
            "Only one label occurs, so the matrix is 1 x 1. Pass labels to fix its shape.",
            UserWarning,
        )
    counts = cells.counts
    if normalize is None:
        return as_square(cells._replace(counts=_as_weighed(counts, batch)))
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
    batch = read_predictions(y_true, y_pred, sample_weight, multilabel=True, weightless=True)
    chosen = (each_row if samplewise else each_class)(batch, labels)
    tp, fp, fn, tn = chosen.outcomes
    squares = np.stack([tn, fp, fn, tp], axis=1).reshape(-1, 2, 2)
    if chosen.row_weights is None:
        return squares
    return _as_weighed(squares * chosen.row_weights[:, None, None], batch)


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
    batch = read_predictions(y_true, y_pred, sample_weight, multilabel=False, weightless=True)
    summary = Confusion().of(batch, None)
    occurs = (summary.outcomes.tp + summary.outcomes.fn)[0, :-1] > 0
    if not occurs.all():
        absent = listed(summary.labels[~occurs].tolist())
        warn(f"y_true lacks the labels {absent}, so the mean recall omits them.", UserWarning)
    score: float = find_metric("balanced_accuracy").values(summary, warn=False).item()
    count = int(occurs.sum())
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
    batch = read_predictions(y_true, y_pred, sample_weight, multilabel=False)
    value: float = find_metric("mcc").function(Confusion().of(batch, None)).item()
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
    batch = derive(read(y1, y2, sample_weight, None, DEFAULTS, _RATERS), ["predicted"])
    cells = _cells(batch, labels)
    if weights is None:
        summary = ByClass(cells.labels, None, "column", outcomes_in_groups(cells))
        value: float = find_metric("kappa").function(summary).item()
    else:
        value = weighted_kappa(cells, weights)
    if math.isnan(value):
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
        raise ValueError(
            f"replace_undefined_by needs the keys 'LR+' and 'LR-'; got {shown(fallbacks)}."
        )
    on_plus = _read_fallback(fallbacks["LR+"], 1, math.inf)
    on_minus = _read_fallback(fallbacks["LR-"], 0, 1)
    batch = read_predictions(y_true, y_pred, sample_weight, multilabel=False, weightless=True)
    cells = Matrix().of(batch, None)
    present = cells.labels.tolist()
    if labels is not None:
        cells = _select(cells, batch, labels)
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


def _cells(batch: Batch, labels: Any) -> Cells:
    cells = Matrix().of(batch, None)
    return cells if labels is None else _select(cells, batch, labels)


def _select(cells: Cells, batch: Batch, labels: Any) -> Cells:
    wanted = read_label_list(labels)
    occurs = (positions(cells.labels, wanted) >= 0)[cells.true].any()
    if not (occurs or positions(distinct(batch.actual), wanted).max() >= 0):  # in weightless rows
        raise ValueError(
            f"None of labels={listed(wanted.tolist())} occurs in {batch.convention.target}."
        )
    return relabel(cells, wanted)


def _as_weighed(counts: Array, batch: Batch) -> Array:
    """Whole weights give whole counts."""
    return counts.astype(np.int64) if batch.integer_weights and counts.sum() < 2.0**63 else counts


def _read_fallback(given: Any, low: float, high: float) -> float:
    if isinstance(value := read_scalar(given), float) and math.isnan(value):
        return value
    try:
        return float(read_number("replace_undefined_by", given, low, high))
    except TypeError as error:
        raise ValueError(*error.args) from None  # what callers of scikit-learn catch
