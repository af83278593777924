"""Precision, recall and their relatives, by class or averaged."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any, TypedDict, Unpack, overload

from numpy.typing import ArrayLike

from tpfp._inputs.exact import shown
from tpfp._metrics.per_class import AverageName, Averaging, ZeroDivision, choose
from tpfp._runtime.arrays import Array
from tpfp._table import find_metric
from tpfp._table.registry import fbeta_metric


class _ScoreOptions(TypedDict, total=False):
    labels: ArrayLike | None
    pos_label: Any
    sample_weight: ArrayLike | None
    zero_division: ZeroDivision


@overload
def precision_score(
    y_true: ArrayLike, y_pred: ArrayLike, *, average: None, **options: Unpack[_ScoreOptions]
) -> Array: ...


@overload
def precision_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    average: AverageName = ...,
    **options: Unpack[_ScoreOptions],
) -> float: ...


def precision_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    labels: ArrayLike | None = None,
    pos_label: Any = 1,
    average: Averaging = "binary",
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
    return chosen.score(find_metric("precision"), average, zero_division)


@overload
def recall_score(
    y_true: ArrayLike, y_pred: ArrayLike, *, average: None, **options: Unpack[_ScoreOptions]
) -> Array: ...


@overload
def recall_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    average: AverageName = ...,
    **options: Unpack[_ScoreOptions],
) -> float: ...


def recall_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    labels: ArrayLike | None = None,
    pos_label: Any = 1,
    average: Averaging = "binary",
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
    return chosen.score(find_metric("recall"), average, zero_division)


@overload
def f1_score(
    y_true: ArrayLike, y_pred: ArrayLike, *, average: None, **options: Unpack[_ScoreOptions]
) -> Array: ...


@overload
def f1_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    average: AverageName = ...,
    **options: Unpack[_ScoreOptions],
) -> float: ...


def f1_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    labels: ArrayLike | None = None,
    pos_label: Any = 1,
    average: Averaging = "binary",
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
    return chosen.score(find_metric("f1"), average, zero_division)


@overload
def fbeta_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    average: None,
    beta: float,
    **options: Unpack[_ScoreOptions],
) -> Array: ...


@overload
def fbeta_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    average: AverageName = ...,
    beta: float,
    **options: Unpack[_ScoreOptions],
) -> float: ...


def fbeta_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    beta: float,
    labels: ArrayLike | None = None,
    pos_label: Any = 1,
    average: Averaging = "binary",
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
    return chosen.score(fbeta_metric(beta), average, zero_division)


@overload
def jaccard_score(
    y_true: ArrayLike, y_pred: ArrayLike, *, average: None, **options: Unpack[_ScoreOptions]
) -> Array: ...


@overload
def jaccard_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    average: AverageName = ...,
    **options: Unpack[_ScoreOptions],
) -> float: ...


def jaccard_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    labels: ArrayLike | None = None,
    pos_label: Any = 1,
    average: Averaging = "binary",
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
    return chosen.score(find_metric("iou"), average, zero_division)


def precision_recall_fscore_support(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    beta: float = 1.0,
    labels: ArrayLike | None = None,
    pos_label: Any = 1,
    average: Averaging = None,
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
    if not isinstance(warn_for, Collection):
        raise TypeError(f"warn_for must be a tuple or a set of names; got {shown(warn_for)}.")
    wanted = {
        "precision": find_metric("precision"),
        "recall": find_metric("recall"),
        "f-score": fbeta_metric(beta),
    }
    chosen = choose(y_true, y_pred, labels, pos_label, average, sample_weight)
    precision, recall, fbeta = (
        chosen.score(metric, average, zero_division, quiet=name not in warn_for)
        for name, metric in wanted.items()
    )
    support = chosen.outcomes.tp + chosen.outcomes.fn if average is None else None
    return precision, recall, fbeta, support
