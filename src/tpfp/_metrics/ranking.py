"""The areas under the ROC and precision-recall curves."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from itertools import pairwise, permutations
from typing import Any, Literal, TypeAlias, TypedDict, Unpack, get_args, overload

import numpy as np
from numpy.typing import ArrayLike

from tpfp._inputs.batch import Batch, Convention
from tpfp._inputs.classes import sorted_labels
from tpfp._inputs.exact import rankable, shown
from tpfp._inputs.labels import named_or_evident, one_of_two
from tpfp._inputs.options import check_choice, read_number, read_options
from tpfp._inputs.reader import plain_area_of, read
from tpfp._inputs.statistics import derive
from tpfp._kernels import engine
from tpfp._kernels.rows import map_columns, rowwise
from tpfp._kernels.types import Rows
from tpfp._metrics.per_class import average_rows
from tpfp._runtime import threads
from tpfp._runtime.arrays import Array
from tpfp._summaries import Thresholds
from tpfp._table import Metric, find_metric
from tpfp._table.averages import Undefined, mean_of

_Mean: TypeAlias = Literal["micro", "macro", "samples", "weighted"]


_AVERAGES = (*get_args(_Mean), None)
NO_POSITIVES_IS_ZERO = Undefined(0.0, macro_if_weightless=True)
_SUM_TOLERANCE = 0.01  # bfloat16 probabilities miss 1 by up to 0.004
_MAX_PAIR_COLUMNS = 1024  # beyond, sorting each row beats comparing its pairs


def _require_unit_sums(batch: Batch, total: float) -> None:
    if abs(total - 1) > _SUM_TOLERANCE:
        raise ValueError(
            f"Multiclass scores must be probabilities, but a row of y_score adds up to "
            f"{total:.4g}. Apply a softmax or, to rank each column as it is, pass y_true one-hot."
        )


_AREA = Convention(
    tabular=True,
    keeps_weightless=True,
    sorts=True,
    offers_omit=False,
    positive_rule=one_of_two,
    sum_rule=lambda *_: None,
)
_ROC = _AREA._replace(sum_rule=_require_unit_sums)


class _AreaOptions(TypedDict, total=False):
    pos_label: Any
    sample_weight: ArrayLike | None


class _RocOptions(_AreaOptions, total=False):
    max_fpr: float | None
    multi_class: Literal["raise", "ovr", "ovo"]
    labels: ArrayLike | None


@overload
def roc_auc_score(
    y_true: ArrayLike, y_score: ArrayLike, *, average: None, **options: Unpack[_RocOptions]
) -> Array: ...


@overload
def roc_auc_score(
    y_true: ArrayLike, y_score: ArrayLike, *, average: _Mean = ..., **options: Unpack[_RocOptions]
) -> float: ...


def roc_auc_score(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    average: _Mean | None = "macro",
    sample_weight: ArrayLike | None = None,
    max_fpr: float | None = None,
    multi_class: Literal["raise", "ovr", "ovo"] = "raise",
    labels: ArrayLike | None = None,
    pos_label: Any = None,
) -> float | Array:
    """Return the area under the ROC curve; NaN, with a warning, where a class is absent.

    Parameters
    ----------
    y_true, y_score, sample_weight
        As in `evaluate`; or labels with a column of probabilities per class; or a multilabel
        indicator matrix with scores of the same shape.
    average : {"macro", "weighted", "micro", "samples", None}
        With several columns: their mean, that mean weighted by each one's positives, the area of
        all cells pooled, the mean area of the rows, or an array by column.
    max_fpr : float in (0, 1], optional
        Stop at this false positive rate, and rescale so that chance is 0.5 and perfect is 1.
    multi_class : {"raise", "ovr", "ovo"}
        Multiclass input needs one: each class against the rest, or against each other class.
    labels : array-like, optional
        The classes of multiclass columns, sorted. By default those in `y_true`.
    pos_label : label, optional
        The positive one of two classes. By default the greater.

    Returns
    -------
    float or array
        An array only for several columns of scores and `average=None`.

    Raises
    ------
    ValueError
        If the input is bad, or is multiclass without `multi_class` or without probabilities.

    Examples
    --------
    >>> roc_auc_score([0, 0, 1, 1], [0.2, 0.6, 0.6, 0.9])
    0.875
    >>> proba = [[0.6, 0.3, 0.1], [0.2, 0.3, 0.5], [0.1, 0.1, 0.8]]
    >>> roc_auc_score(["a", "b", "c"], proba, multi_class="ovr", average=None).tolist()
    [1.0, 0.75, 1.0]
    """
    if average != "macro" or multi_class != "raise":
        check_choice("average", average, _AVERAGES)
        check_choice("multi_class", multi_class, ("raise", "ovr", "ovo"))
    plain = max_fpr is None and pos_label is None
    if plain and (value := plain_area_of(False, y_true, y_score, sample_weight)) >= 0:
        return value
    limit = 1.0 if max_fpr is None else float(read_number("max_fpr", max_fpr, 0, 1))
    if limit == 0:
        raise ValueError("max_fpr must be above 0, or there is no area to measure.")
    metric = find_metric("roc_auc" if limit == 1 else f"partial_auc@{limit!r}")
    convention = _ROC
    if labels is not None:
        convention = convention._replace(class_rule=partial(sorted_labels, labels))
    batch = _read(y_true, y_score, sample_weight, pos_label, None, convention)
    if batch.form == "classes":
        _check_multiclass(batch, multi_class, average, limit, sample_weight)
        if multi_class == "ovo":
            return metric.settled(_one_vs_one(derive(batch, ["order"]), average))
    return _area(metric, batch, average, Undefined(skipped=False))


@overload
def average_precision_score(
    y_true: ArrayLike, y_score: ArrayLike, *, average: None, **options: Unpack[_AreaOptions]
) -> Array: ...


@overload
def average_precision_score(
    y_true: ArrayLike, y_score: ArrayLike, *, average: _Mean = ..., **options: Unpack[_AreaOptions]
) -> float: ...


def average_precision_score(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    average: _Mean | None = "macro",
    pos_label: Any = 1,
    sample_weight: ArrayLike | None = None,
) -> float | Array:
    """Return the mean of the precisions at the positives' scores; 0, with a warning, for none.

    Parameters
    ----------
    y_true, y_score, average, sample_weight
        As in `roc_auc_score`. Multiclass input is scored one class against the rest.
    pos_label : label
        The positive one of two classes.

    Returns
    -------
    float or array
        An array only for several columns of scores and `average=None`.

    Raises
    ------
    ValueError
        If the input is bad, or `pos_label` is not among its labels.

    Examples
    --------
    >>> average_precision_score([1, 0, 0, 1], [0.9, 0.6, 0.4, 0.2])
    0.75
    """
    check_choice("average", average, _AVERAGES)
    plain = type(pos_label) is int and pos_label == 1
    if plain and (value := plain_area_of(True, y_true, y_score, sample_weight)) >= 0:
        return value
    convention = _AREA if pos_label is not None else _AREA._replace(positive_rule=named_or_evident)
    batch = _read(y_true, y_score, sample_weight, pos_label, 1, convention)
    return _area(find_metric("average_precision"), batch, average, NO_POSITIVES_IS_ZERO)


def _read(
    y_true: Any, y_score: Any, weights: Any, pos_label: Any, default: Any, convention: Convention
) -> Batch:
    options = read_options({"pos_label": pos_label})
    batch = read(y_true, y_score, weights, None, options, convention)
    if batch.form == "column":
        return batch
    if options["pos_label"] not in (default, None):
        raise ValueError(
            f"pos_label={shown(pos_label)} cannot apply: with several columns of scores, each "
            "column's own class is the positive one. Leave it out."
        )
    if batch.form == "classes" and batch.class_scores.classes == 2:
        raise ValueError(
            f"Two classes take one score per row, but y_score's shape is {(len(batch), 2)}. "
            "For the output of predict_proba, pass the positive class's column."
        )
    return batch.take(np.flatnonzero(batch.weights)) if batch.weightless else batch  # type: ignore[arg-type]


def _area(metric: Metric, batch: Batch, average: _Mean | None, policy: Undefined) -> float | Array:
    def of_rows(rows: Rows) -> float:
        area = metric.entry.area
        return area.of_rows(rows) if area else float(metric.function(engine.count(rows)))

    summary = Thresholds(pooled=average == "micro")
    derive(batch, summary.needs())
    if batch.form == "column" or summary.pooled:
        return metric.settled(
            summary.each_column(lambda rows, _: of_rows(rows), batch, None)[0], policy
        )
    if average == "samples":
        return average_rows(metric, _by_row(metric, of_rows, batch), batch.weights, policy)
    by_class = summary.values_of_rows(of_rows, batch, with_support=average == "weighted")
    by_class = by_class._replace(
        values=by_class.values.copy(), labels=np.arange(len(by_class.labels))
    )
    found: float | Array = metric.averaged(by_class, average, policy)
    return found


def _by_row(metric: Metric, of_rows: Callable[[Rows], float], batch: Batch) -> Array:
    scores, flags = rankable(batch.order)[0], batch.positive
    if batch.form == "classes":
        flags = flags[:, None] == np.arange(scores.shape[1])
    if metric.entry.area and scores.shape[1] <= _MAX_PAIR_COLUMNS:
        roc_auc, average_precision = rowwise.row_areas(flags, scores)
        return np.array(roc_auc if metric.name == "roc_auc" else average_precision)
    return np.array(map_columns(lambda y, row: of_rows(Rows(y, row, None)), flags.T, scores.T))


def _one_vs_one(batch: Batch, average: _Mean | None) -> float:
    """Return Hand and Till's AUC: the mean over ordered pairs of the classes present."""
    scores = rankable(batch.order)[0]
    sizes = np.bincount(batch.target)
    narrow = batch.target.astype(np.min_scalar_type(len(sizes)))  # which NumPy sorts by radix
    order = np.argsort(narrow, kind="stable")
    rows = [order[start:stop] for start, stop in pairwise([0, *sizes.cumsum()])]
    present = np.flatnonzero(sizes).tolist()
    by_class = threads.each(lambda own: scores.take(own, axis=0).T.copy(), rows, scores.size)

    def measure(pair: tuple[int, int]) -> float:
        column = np.concatenate([by_class[label][pair[0]] for label in pair])
        return engine.roc_auc(Rows(np.repeat([True, False], sizes[list(pair)]), column, None))

    pairs = list(permutations(present, 2))
    values = np.array(threads.each(measure, pairs, 2 * len(scores) // len(present)))
    weights = np.array([sizes[a] + sizes[b] for a, b in pairs]) if average == "weighted" else None
    return mean_of(values, weights)


def _check_multiclass(
    batch: Batch, multi_class: str, average: _Mean | None, max_fpr: float, sample_weight: Any
) -> None:
    if max_fpr != 1:
        raise ValueError("max_fpr applies to two classes or multilabel input, not to multiclass.")
    if multi_class == "raise":
        raise ValueError(
            f"y_score has {batch.class_scores.classes} columns, so say how to compare the classes: "
            "multi_class='ovr' (each against the rest) or 'ovo' (each pair)."
        )
    choices = ("macro", "weighted", None) + ("micro",) * (multi_class == "ovr")
    check_choice(f"With multi_class={multi_class!r}, average", average, choices)
    if multi_class == "ovo" and average is None:
        raise NotImplementedError("Pairs of classes give no value by class. Use multi_class='ovr'.")
    if multi_class == "ovo" and sample_weight is not None:
        raise ValueError("multi_class='ovo' takes no sample_weight. Use multi_class='ovr'.")
