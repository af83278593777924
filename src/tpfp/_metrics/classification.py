"""Precision, recall and their relatives, by class or averaged."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any, TypedDict, Unpack, overload

from numpy.typing import ArrayLike

from tpfp._counts import rates
from tpfp._metrics.per_class import Average, Mean, ZeroDivision, choose
from tpfp._runtime.arrays import Array


class _Options(TypedDict, total=False):
    labels: ArrayLike | None
    pos_label: Any
    sample_weight: ArrayLike | None
    zero_division: ZeroDivision


@overload
def precision_score(
    y_true: ArrayLike, y_pred: ArrayLike, *, average: None, **options: Unpack[_Options]
) -> Array: ...
@overload
def precision_score(
    y_true: ArrayLike, y_pred: ArrayLike, *, average: Mean = ..., **options: Unpack[_Options]
) -> float: ...
def precision_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    labels: ArrayLike | None = None,
    pos_label: Any = 1,
    average: Average = "binary",
    sample_weight: ArrayLike | None = None,
    zero_division: ZeroDivision = "warn",
) -> float | Array:
    """Return TP / (TP + FP).

    It takes, returns and raises what `fbeta_score` does.

    Examples
    --------
    >>> precision_score([0, 1, 1, 0], [1, 1, 0, 0])
    0.5
    """
    chosen = choose(y_true, y_pred, labels, pos_label, average, sample_weight)
    return chosen.score(rates.PRECISION, average, zero_division)


@overload
def recall_score(
    y_true: ArrayLike, y_pred: ArrayLike, *, average: None, **options: Unpack[_Options]
) -> Array: ...
@overload
def recall_score(
    y_true: ArrayLike, y_pred: ArrayLike, *, average: Mean = ..., **options: Unpack[_Options]
) -> float: ...
def recall_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    labels: ArrayLike | None = None,
    pos_label: Any = 1,
    average: Average = "binary",
    sample_weight: ArrayLike | None = None,
    zero_division: ZeroDivision = "warn",
) -> float | Array:
    """Return TP / (TP + FN).

    It takes, returns and raises what `fbeta_score` does.

    Examples
    --------
    >>> recall_score([1, 1, 1, 1], [1, 1, 1, 0])
    0.75
    """
    chosen = choose(y_true, y_pred, labels, pos_label, average, sample_weight)
    return chosen.score(rates.RECALL, average, zero_division)


@overload
def f1_score(
    y_true: ArrayLike, y_pred: ArrayLike, *, average: None, **options: Unpack[_Options]
) -> Array: ...
@overload
def f1_score(
    y_true: ArrayLike, y_pred: ArrayLike, *, average: Mean = ..., **options: Unpack[_Options]
) -> float: ...
def f1_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    labels: ArrayLike | None = None,
    pos_label: Any = 1,
    average: Average = "binary",
    sample_weight: ArrayLike | None = None,
    zero_division: ZeroDivision = "warn",
) -> float | Array:
    """Return the harmonic mean of precision and recall.

    It takes, returns and raises what `fbeta_score` does.

    Examples
    --------
    >>> f1_score([0, 1, 1, 1], [0, 0, 1, 1])
    0.8
    """
    chosen = choose(y_true, y_pred, labels, pos_label, average, sample_weight)
    return chosen.score(rates.F1, average, zero_division)


@overload
def fbeta_score(
    y_true: ArrayLike, y_pred: ArrayLike, *, average: None, beta: float, **options: Unpack[_Options]
) -> Array: ...
@overload
def fbeta_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    average: Mean = ...,
    beta: float,
    **options: Unpack[_Options],
) -> float: ...
def fbeta_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    beta: float,
    labels: ArrayLike | None = None,
    pos_label: Any = 1,
    average: Average = "binary",
    sample_weight: ArrayLike | None = None,
    zero_division: ZeroDivision = "warn",
) -> float | Array:
    """Return (1 + beta²) P R / (beta² P + R).

    Parameters
    ----------
    y_true, y_pred, sample_weight
        As in `confusion`, or multilabel indicator matrices, dense or sparse.
    beta : float
        How many times as much recall R counts as precision P.
    labels : array-like, optional
        The classes to score, unless `average` is "binary". By default those present, sorted.
    pos_label : label
        The class to score if `average` is "binary".
    average : {"binary", "micro", "macro", "weighted", "samples", None}
        One class, the pooled counts, the mean over classes, that mean weighted by each class's
        rows, the mean over the rows of multilabel input, or no average.
    zero_division : {"warn", 0, 1, nan}
        The value of 0 / 0. "warn" is 0 with a warning; NaN is left out of means.

    Returns
    -------
    float or array
        From 0 to 1. With `average=None`, an array in the order of the classes.

    Raises
    ------
    ValueError
        If the input is bad, or has over two classes while `average` is "binary".

    Examples
    --------
    >>> fbeta_score([0, 1, 1, 1], [1, 0, 0, 1], beta=0)
    0.5
    """
    chosen = choose(y_true, y_pred, labels, pos_label, average, sample_weight)
    return chosen.score(rates.fbeta_rate(beta), average, zero_division)


@overload
def jaccard_score(
    y_true: ArrayLike, y_pred: ArrayLike, *, average: None, **options: Unpack[_Options]
) -> Array: ...
@overload
def jaccard_score(
    y_true: ArrayLike, y_pred: ArrayLike, *, average: Mean = ..., **options: Unpack[_Options]
) -> float: ...
def jaccard_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    labels: ArrayLike | None = None,
    pos_label: Any = 1,
    average: Average = "binary",
    sample_weight: ArrayLike | None = None,
    zero_division: ZeroDivision = "warn",
) -> float | Array:
    """Return TP / (TP + FP + FN).

    It takes, returns and raises what `fbeta_score` does.

    Examples
    --------
    >>> jaccard_score([0, 1, 1, 0], [0, 1, 0, 0])
    0.5
    """
    chosen = choose(y_true, y_pred, labels, pos_label, average, sample_weight)
    return chosen.score(rates.JACCARD, average, zero_division)


def precision_recall_fscore_support(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    beta: float = 1.0,
    labels: ArrayLike | None = None,
    pos_label: Any = 1,
    average: Average = None,
    warn_for: Collection[str] = ("precision", "recall", "f-score"),
    sample_weight: ArrayLike | None = None,
    zero_division: ZeroDivision = "warn",
) -> tuple[Any, Any, Any, Any]:
    """Return precision, recall, F-beta and the true rows of each class, which an average omits.

    The parameters are those of `fbeta_score`; only the metrics in `warn_for` warn of 0 / 0.

    Raises
    ------
    ValueError
        If the input is bad, or has over two classes while `average` is "binary".

    Examples
    --------
    >>> precision_recall_fscore_support([0, 1, 1, 1], [0, 0, 1, 1], average="micro")
    (0.75, 0.75, 0.75, None)
    """
    wanted = {
        "precision": rates.PRECISION,
        "recall": rates.RECALL,
        "f-score": rates.fbeta_rate(beta),
    }
    chosen = choose(y_true, y_pred, labels, pos_label, average, sample_weight)
    precision, recall, fbeta = (
        chosen.score(rate, average, zero_division, quiet=name not in warn_for)
        for name, rate in wanted.items()
    )
    support = chosen.outcomes.tp + chosen.outcomes.fn if average is None else None
    return precision, recall, fbeta, support
