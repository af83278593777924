"""Any metric of predicted labels, at every threshold."""

from __future__ import annotations

import sys
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tpfp._inputs.batch import Batch, Convention
from tpfp._inputs.exact import is_text, rankable, shown
from tpfp._inputs.options import DEFAULTS
from tpfp._inputs.reader import read
from tpfp._inputs.statistics import derive
from tpfp._kernels.labels import extremes, flag_one_of_two
from tpfp._runtime import sizes, threads
from tpfp._runtime.arrays import Array, compiles
from tpfp._summaries import Outcomes
from tpfp._summaries.points import outcomes_by_cut
from tpfp._summaries.thresholds import count_scores
from tpfp._table import find_metric
from tpfp._table.averages import Undefined
from tpfp._table.registry import fbeta_metric
from tpfp._table.search import criterion_of

Formula = Callable[[Outcomes], Any]
_COLUMNS = Convention(forms=("column",), tabular=True, offers_omit=False)


def metric_at_thresholds(
    y_true: ArrayLike,
    y_score: ArrayLike,
    metric_func: Callable[..., Any],
    *,
    sample_weight: ArrayLike | None = None,
    metric_params: Mapping[str, Any] | None = None,
) -> tuple[Array, Array]:
    """Apply a metric to the predictions `score >= threshold`, for each distinct score.

    Parameters
    ----------
    y_true, y_score, sample_weight
        As in `evaluate`.
    metric_func : callable
        Takes `y_true`, predictions of 0 and 1, and `sample_weight` if that is given. tpfp's own
        functions need one pass over the rows. Any other is called with all rows at each threshold.
    metric_params : dict, optional
        More keywords for `metric_func`.

    Returns
    -------
    metric_values, thresholds : array
        The metric's result at each threshold, along the first axis; and the thresholds, descending.

    Raises
    ------
    ValueError, TypeError
        If the input is bad, or `metric_func` is no function. Its own errors pass through.

    Examples
    --------
    >>> from tpfp import recall_score
    >>> metric_at_thresholds([0, 1, 1], [0.2, 0.5, 0.9], recall_score)
    (array([0.5, 1. , 1. ]), array([0.9, 0.5, 0.2]))
    """
    if not callable(metric_func):
        raise TypeError(
            f"metric_func must be a function, such as f1_score; got {shown(metric_func)}."
        )
    if not isinstance(metric_params, Mapping | None):
        raise TypeError(f"metric_params must be a dict of keywords; got {shown(metric_params)}.")
    batch = derive(read(y_true, y_score, sample_weight, None, DEFAULTS, _COLUMNS), ["order"])
    metric = partial(metric_func, **metric_params or {})  # unwraps a partial that it is given
    ours = _public_name(metric.func) in _OF_COUNTS and not metric.args
    if ours and "sample_weight" not in metric.keywords and (found := _two_labels(batch.target)):
        return _from_counts(metric, batch, *found)
    return _from_rows(metric, batch)


def _public_name(function: Callable[..., Any]) -> str | None:
    """Return the name of one of our own functions. Another's, or a wrapper of ours, has none."""
    name = getattr(function, "__name__", "")
    return name if getattr(sys.modules["tpfp"], name, None) is function else None


def _from_rows(metric: partial[Any], batch: Batch) -> tuple[Array, Array]:
    """The metric gets the rows from the highest score down, as it would from scikit-learn."""
    ranks = np.unique(rankable(batch.order)[0], return_inverse=True)[1]
    order = np.argsort(-ranks, kind="stable")
    true = batch.target[order]
    places = np.arange(len(order))
    weighted = {} if batch.weights is None else {"sample_weight": batch.weights[order]}
    lasts = np.bincount(ranks)[::-1].cumsum() - 1
    values = [metric(true, (places <= last).astype(np.int32), **weighted) for last in lasts]
    return np.asarray(values), batch.order[order[lasts]]


def _two_labels(true: Array) -> tuple[Array, Array] | None:
    """If there are at most two, return the lower and the higher label, and who has the higher."""
    if is_text(true):
        return None
    labels = np.array(extremes(true), true.dtype)
    if true.dtype.kind == "b" or not compiles(true.dtype):
        higher = true == labels[1]
        return (labels, higher) if (higher | (true == labels[0])).all() else None
    found = flag_one_of_two(true, labels[1], labels[0])
    return found and (labels, found[0])


def _from_counts(
    metric: partial[Any], batch: Batch, labels: Array, positive: Array
) -> tuple[Array, Array]:
    """The function itself checks its options and settles what a formula leaves undefined."""
    batch.positive = positive
    points = count_scores(batch)
    size = len(points.thresholds)
    outcomes_at = outcomes_by_cut(points)
    true = labels[[1, 0, 1, 0]]
    called = np.array([1, 1, 0, 0], np.int32)

    def of_four_cells(at: int) -> Any:
        counts = np.concatenate(outcomes_at(slice(at + 1, at + 2)))
        value = metric(true[counts > 0], called[counts > 0], sample_weight=counts[counts > 0])
        are_counts = metric.func.__name__ == "multilabel_confusion_matrix"
        return value.astype(counts.dtype) if are_counts else value

    formula = (
        _formula(metric.func.__name__, **metric.keywords) if labels.tolist() == [0, 1] else None
    )
    if formula is None:
        return np.asarray([*map(of_four_cells, range(size))]), points.thresholds
    first = np.asarray(of_four_cells(0))
    values = np.empty((size, *first.shape), first.dtype)

    def fill(at: slice) -> Array:
        with np.errstate(all="ignore"):
            values[at] = formula(outcomes_at(slice(at.start + 1, at.stop + 1)))
        return np.unique(at.start + np.isnan(values[at]).nonzero()[0])

    for at in np.concatenate(threads.each(fill, threads.blocks(size, sizes.BUCKET_ROWS), size)):
        values[at] = of_four_cells(at)
    return values, points.thresholds


def _formula(function: str, /, **options: Any) -> Formula | None:
    """Return the function with these options as one of all thresholds, if there is such a form."""
    if function == "confusion_matrix" and not options:
        return lambda o: np.stack([o.tn, o.fp, o.fn, o.tp], 1).reshape(-1, 2, 2)
    if function == "fbeta_score" and "beta" in options:
        metric = fbeta_metric(options.pop("beta"))
    elif function in _NAMES:
        metric = find_metric(_NAMES[function])
    else:
        return None
    known = {"average", "pos_label", "zero_division"} if metric.entry.takes_average else set()
    if not options.keys() <= known:
        return None
    average = options.get("average", "binary")
    if average not in (None, "binary"):
        return criterion_of(metric._replace(average=average), Undefined(skipped=False)).rounded
    of_ones = criterion_of(metric).rounded
    if average is None:
        return lambda o: np.column_stack([of_ones(o.mirrored()), of_ones(o)])
    return of_ones if options.get("pos_label", 1) == 1 else lambda o: of_ones(o.mirrored())


_NAMES = {
    "precision_score": "precision",
    "recall_score": "recall",
    "f1_score": "f1",
    "jaccard_score": "iou",
    "accuracy_score": "accuracy",
    "error_rate": "error_rate",
    "zero_one_loss": "error_rate",
    "hamming_loss": "error_rate",
    "balanced_accuracy_score": "balanced_accuracy",
    "matthews_corrcoef": "mcc",
    "cohen_kappa_score": "kappa",
}

# These depend on the rows only through the confusion matrix.
_OF_COUNTS = [
    *_NAMES,
    "confusion_matrix",
    "fbeta_score",
    "precision_recall_fscore_support",
    "class_likelihood_ratios",
    "multilabel_confusion_matrix",
    "roc_auc_score",
    "average_precision_score",
    "brier_score_loss",
    "log_loss",
]
