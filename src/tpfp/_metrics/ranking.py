"""The areas under the ROC and precision-recall curves."""

from __future__ import annotations

from typing import Any, Literal, TypeAlias, TypedDict, Unpack, overload

from numpy.typing import ArrayLike

from tpfp._counts.class_areas import AVERAGE_PRECISION, AVERAGES, Average, partial_roc_auc
from tpfp._inputs.alignment import align
from tpfp._inputs.class_scores import read_class_scores, read_sorted_labels
from tpfp._inputs.columns import read_matrix
from tpfp._inputs.indicators import read_labels
from tpfp._inputs.labels import named_or_evident, one_of_two
from tpfp._inputs.options import check_choice, read_number
from tpfp._inputs.scored import run_engine, try_plain
from tpfp._metrics import by_column
from tpfp._runtime.arrays import Array

_Mean: TypeAlias = Literal["micro", "macro", "samples", "weighted"]


class _Options(TypedDict, total=False):
    pos_label: Any
    sample_weight: ArrayLike | None


class _RocOptions(_Options, total=False):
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
    average: Average = "macro",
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
        check_choice("average", average, AVERAGES)
        check_choice("multi_class", multi_class, ("raise", "ovr", "ovo"))
    plain = max_fpr is None and pos_label is None
    if plain and (value := try_plain(y_true, y_score, sample_weight, precision=False)) >= 0:
        return value
    limit = 1.0 if max_fpr is None else float(read_number("max_fpr", max_fpr, 0, 1))
    if limit == 0:
        raise ValueError("max_fpr must be above 0, or there is no area to measure.")
    area = partial_roc_auc(limit)
    y_true, y_score, sample_weight = align(
        y_true=y_true, y_score=y_score, sample_weight=sample_weight
    )
    true, scores = read_labels("y_true", y_true), read_matrix("y_score", y_score, find_nan=False)
    if true.values.ndim == scores.values.ndim == 1:
        rows = true, scores, sample_weight, pos_label, one_of_two
        return area.settle(run_engine(area.of_rows, *rows))
    _refuse_pos_label(pos_label, None)
    if true.values.ndim == 2:
        return by_column.each_column(area, read_class_scores(true, scores, sample_weight), average)
    by_column.check_multiclass(scores.values, multi_class, average, limit, sample_weight)
    table = read_class_scores(true, scores, sample_weight, read_sorted_labels(labels, scores))
    by_column.require_probabilities(table.scores)
    if multi_class == "ovo":
        return by_column.each_pair(table, average)
    return by_column.each_column(area, table, average)


@overload
def average_precision_score(
    y_true: ArrayLike, y_score: ArrayLike, *, average: None, **options: Unpack[_Options]
) -> Array: ...
@overload
def average_precision_score(
    y_true: ArrayLike, y_score: ArrayLike, *, average: _Mean = ..., **options: Unpack[_Options]
) -> float: ...
def average_precision_score(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    average: Average = "macro",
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
    check_choice("average", average, AVERAGES)
    plain = type(pos_label) is int and pos_label == 1
    if plain and (value := try_plain(y_true, y_score, sample_weight, precision=True)) >= 0:
        return value
    area = AVERAGE_PRECISION._replace(fallback=0.0)
    y_true, y_score, sample_weight = align(
        y_true=y_true, y_score=y_score, sample_weight=sample_weight
    )
    true, scores = read_labels("y_true", y_true), read_matrix("y_score", y_score, find_nan=False)
    if true.values.ndim == scores.values.ndim == 1:
        rule = one_of_two if pos_label is not None else named_or_evident
        return area.settle(run_engine(area.of_rows, true, scores, sample_weight, pos_label, rule))
    _refuse_pos_label(pos_label, 1)
    if true.values.ndim == 1:
        by_column.refuse_two_columns(scores.values)
    return by_column.each_column(area, read_class_scores(true, scores, sample_weight), average)


def _refuse_pos_label(pos_label: Any, default: Any) -> None:
    if pos_label not in (default, None):
        raise ValueError(
            f"pos_label={pos_label!r} cannot apply: with several columns of scores, each column's "
            "own class is the positive one. Leave it out."
        )
