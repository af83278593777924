"""Precision, recall and their relatives, by class or averaged."""

from collections.abc import Collection
from typing import Any

from numpy.typing import ArrayLike

from tpfp._counts import rates

# Pickles, such as those of scorers, may name these three in this module.
from tpfp._metrics.matches import accuracy_score, error_rate  # noqa: F401
from tpfp._metrics.matrices import confusion_matrix  # noqa: F401
from tpfp._metrics.per_class import Average, ZeroDivision, choose


def precision_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    labels: ArrayLike | None = None,
    pos_label: Any = 1,
    average: Average = "binary",
    sample_weight: ArrayLike | None = None,
    zero_division: ZeroDivision = "warn",
) -> Any:
    """Return TP / (TP + FP). The parameters are those of `fbeta_score`.

    Examples
    --------
    >>> precision_score([0, 1, 1, 0], [1, 1, 0, 0])
    0.5
    """
    chosen = choose(y_true, y_pred, labels, pos_label, average, sample_weight)
    return chosen.score(rates.PRECISION, average, zero_division)


def recall_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    labels: ArrayLike | None = None,
    pos_label: Any = 1,
    average: Average = "binary",
    sample_weight: ArrayLike | None = None,
    zero_division: ZeroDivision = "warn",
) -> Any:
    """Return TP / (TP + FN). The parameters are those of `fbeta_score`.

    Examples
    --------
    >>> recall_score([1, 1, 1, 1], [1, 1, 1, 0])
    0.75
    """
    chosen = choose(y_true, y_pred, labels, pos_label, average, sample_weight)
    return chosen.score(rates.RECALL, average, zero_division)


def f1_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    labels: ArrayLike | None = None,
    pos_label: Any = 1,
    average: Average = "binary",
    sample_weight: ArrayLike | None = None,
    zero_division: ZeroDivision = "warn",
) -> Any:
    """Return the harmonic mean of precision and recall. The parameters are those of `fbeta_score`.

    Examples
    --------
    >>> f1_score([0, 1, 1, 1], [0, 0, 1, 1])
    0.8
    """
    chosen = choose(y_true, y_pred, labels, pos_label, average, sample_weight)
    return chosen.score(rates.F1, average, zero_division)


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
) -> Any:
    """Return (1 + beta²) P R / (beta² P + R): a float, or with `average=None` an array by class.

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

    Examples
    --------
    >>> fbeta_score([0, 1, 1, 1], [1, 0, 0, 1], beta=0)
    0.5
    """
    chosen = choose(y_true, y_pred, labels, pos_label, average, sample_weight)
    return chosen.score(rates.fbeta_rate(beta), average, zero_division)


def jaccard_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    labels: ArrayLike | None = None,
    pos_label: Any = 1,
    average: Average = "binary",
    sample_weight: ArrayLike | None = None,
    zero_division: ZeroDivision = "warn",
) -> Any:
    """Return TP / (TP + FP + FN). The parameters are those of `fbeta_score`.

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
