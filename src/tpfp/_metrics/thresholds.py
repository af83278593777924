"""Any metric of predicted labels, at every threshold."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tpfp._counts import agreement, rates
from tpfp._counts.cells import Outcomes
from tpfp._counts.criteria import CRITERIA
from tpfp._counts.cuts import outcomes_by_cut
from tpfp._inputs.alignment import align
from tpfp._inputs.columns import is_text, read_column
from tpfp._inputs.scored import rankable
from tpfp._inputs.table import Table, read_table
from tpfp._kernels import engine
from tpfp._kernels.labels import extremes, flag_one_of_two
from tpfp._kernels.types import Rows
from tpfp._metrics import classification, matches, matrices, probabilistic, ranking
from tpfp._runtime import sizes, threads
from tpfp._runtime.arrays import Array, compiles

Formula = Callable[[Outcomes], Any]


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
        raise TypeError(f"metric_func must be a function, such as f1_score; got {metric_func!r}.")
    if not isinstance(metric_params, Mapping | None):
        raise TypeError(f"metric_params must be a dict of keywords; got {metric_params!r}.")
    y_true, y_score, sample_weight = align(
        y_true=y_true, y_score=y_score, sample_weight=sample_weight
    )
    table = read_table(
        read_column("y_true", y_true), read_column("y_score", y_score), sample_weight
    )
    metric = partial(metric_func, **metric_params or {})  # unwraps a partial that it is given
    ours = any(metric.func is own for own in _OF_COUNTS) and not metric.args
    if ours and "sample_weight" not in metric.keywords and (found := _two_labels(table.first)):
        return _from_counts(metric, table, *found)
    return _from_rows(metric, table)


def _from_rows(metric: partial[Any], table: Table) -> tuple[Array, Array]:
    """The metric gets the rows from the highest score down, as it would from scikit-learn."""
    ranks = np.unique(rankable("y_score", table.second)[0], return_inverse=True)[1]
    order = np.argsort(-ranks, kind="stable")
    true, places = table.first[order], np.arange(len(order))
    weighted = {} if table.weights is None else {"sample_weight": table.weights[order]}
    lasts = np.bincount(ranks)[::-1].cumsum() - 1
    values = [metric(true, (places <= last).astype(np.int32), **weighted) for last in lasts]
    return np.asarray(values), table.second[order[lasts]]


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
    metric: partial[Any], table: Table, labels: Array, positive: Array
) -> tuple[Array, Array]:
    """The function itself checks its options and settles what a formula leaves undefined."""
    scores, levels = rankable("y_score", table.second)
    points = engine.count(Rows(positive, scores, table.weights, levels))
    size, outcomes_at = len(points.thresholds), outcomes_by_cut(points)
    true, called = labels[[1, 0, 1, 0]], np.array([1, 1, 0, 0], np.int32)

    def of_four_cells(at: int) -> Any:
        counts = np.concatenate(outcomes_at(slice(at + 1, at + 2)))
        value = metric(true[counts > 0], called[counts > 0], sample_weight=counts[counts > 0])
        are_counts = metric.func is matrices.multilabel_confusion_matrix
        return value.astype(counts.dtype) if are_counts else value

    formula = _formula(metric.func, **metric.keywords) if labels.tolist() == [0, 1] else None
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


def _formula(function: Callable[..., Any], /, **options: Any) -> Formula | None:
    """Return the function with these options as one of all thresholds, if there is such a form."""
    if function is classification.fbeta_score and "beta" in options:
        rate = rates.fbeta_rate(options.pop("beta"))
    elif function in _RATES:
        rate = _RATES[function]
    else:
        return None if options else _WITHOUT_OPTIONS.get(function)
    if not options.keys() <= {"average", "pos_label", "zero_division"}:
        return None

    def averaged(o: Outcomes) -> Any:
        average = options.get("average", "binary")
        if average == "binary":
            return rate(o if options.get("pos_label", 1) == 1 else _mirrored(o))
        if average == "micro":
            return rate(Outcomes(*map(np.add, o, _mirrored(o))))
        both = np.column_stack([rate(_mirrored(o)), rate(o)])
        weights = np.column_stack([o.tn + o.fp, o.tp + o.fn]) if average == "weighted" else None
        return both if average is None else np.average(both, axis=1, weights=weights)

    return averaged


def _mirrored(outcomes: Outcomes) -> Outcomes:
    """Return the outcomes of the negative class."""
    return Outcomes(*outcomes[::-1])


def _kappa(o: Outcomes) -> Array:
    return agreement.plain_kappa(Outcomes(*np.array([o, _mirrored(o)]).transpose(1, 2, 0)))


_RATES: dict[Callable[..., Any], rates.Rate] = {
    classification.precision_score: rates.PRECISION,
    classification.recall_score: rates.RECALL,
    classification.f1_score: rates.F1,
    classification.jaccard_score: rates.JACCARD,
}
_WITHOUT_OPTIONS: dict[Callable[..., Any], Formula] = {
    matches.accuracy_score: rates.ACCURACY,
    matches.error_rate: rates.ERROR_RATE,
    matches.zero_one_loss: rates.ERROR_RATE,
    matches.hamming_loss: rates.ERROR_RATE,
    matrices.balanced_accuracy_score: lambda o: (rates.RECALL(o) + rates.SPECIFICITY(o)) / 2,
    matrices.matthews_corrcoef: CRITERIA["mcc"].rounded,
    matrices.cohen_kappa_score: _kappa,
    matrices.confusion_matrix: lambda o: np.stack([o.tn, o.fp, o.fn, o.tp], 1).reshape(-1, 2, 2),
}
# These depend on the rows only through the confusion matrix.
_OF_COUNTS = [
    *_RATES,
    *_WITHOUT_OPTIONS,
    classification.fbeta_score,
    classification.precision_recall_fscore_support,
    matrices.class_likelihood_ratios,
    matrices.multilabel_confusion_matrix,
    ranking.roc_auc_score,
    ranking.average_precision_score,
    probabilistic.brier_score_loss,
    probabilistic.log_loss,
]
