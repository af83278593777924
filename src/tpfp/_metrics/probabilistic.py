"""Metrics that judge each row's class scores on their own."""

from __future__ import annotations

import math
from collections.abc import Callable
from fractions import Fraction
from functools import partial
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from tpfp._counts.cells import weigh_hits
from tpfp._counts.undefined import warn, warn_undefined
from tpfp._inputs.alignment import align
from tpfp._inputs.class_scores import (
    ClassScores,
    is_out_of_order,
    read_class_scores,
    read_sorted_labels,
)
from tpfp._inputs.columns import Column, read_column, read_matrix
from tpfp._inputs.indicators import read_labels
from tpfp._inputs.labels import (
    ask_for_pos_label,
    is_plain_binary,
    listed,
    read_label_list,
    require_present,
)
from tpfp._inputs.options import check_flag, read_count
from tpfp._inputs.scored import flag_positives, rankable
from tpfp._inputs.table import read_table, require_numbers
from tpfp._kernels.labels import extremes
from tpfp._kernels.rows import rowwise
from tpfp._kernels.sums import exact_sum
from tpfp._runtime import threads
from tpfp._runtime.arrays import Array


def log_loss(
    y_true: ArrayLike,
    y_proba: ArrayLike | None = None,
    *,
    normalize: bool = True,
    sample_weight: ArrayLike | None = None,
    labels: ArrayLike | None = None,
    y_pred: ArrayLike = "deprecated",
) -> float:
    """Return the mean of minus the log of the true class's probability.

    Parameters
    ----------
    y_true : array-like
        Class labels, or one-hot rows.
    y_proba : array-like
        A column per class in sorted order, or the probability of the greater of two classes.
        Values are kept one machine epsilon of their dtype away from 0 and 1.
    normalize : bool
        False gives the sum instead of the mean.
    labels : array-like, optional
        The classes, if `y_true` lacks some.
    y_pred
        The former name of `y_proba`.

    Raises
    ------
    ValueError
        If the input is bad, holds no probabilities, or lacks a column for a class.

    Examples
    --------
    >>> round(log_loss(["no", "yes"], [0.5, 0.5]), 4)
    0.6931
    """
    check_flag("normalize", normalize)
    y_true, y_proba, sample_weight = align(
        y_true=y_true, y_proba=renamed(y_proba, y_pred), sample_weight=sample_weight
    )
    table = read_probabilities(y_true, read_matrix("y_proba", y_proba), sample_weight, labels)
    losses = partial(rowwise.log_losses, least=float(np.finfo(table.scores.dtype).eps))
    return mean_loss(losses, table) if normalize else float(rowwise.total_loss(losses, *table))


def brier_score_loss(
    y_true: ArrayLike,
    y_proba: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    pos_label: Any = None,
    labels: ArrayLike | None = None,
    scale_by_half: bool | Literal["auto"] = "auto",
) -> float:
    """Return the mean squared distance of the probabilities from the truth.

    Parameters
    ----------
    y_true, y_proba, labels
        As in `log_loss`.
    pos_label : label, optional
        The class that a single column of probabilities is for. Numbers default to the greater.
    scale_by_half : bool or "auto"
        Halve the range from [0, 2] to [0, 1]; "auto" does so for two classes.

    Raises
    ------
    ValueError
        If the input is bad, holds no probabilities, or lacks a column for a class.

    Examples
    --------
    >>> brier_score_loss([0, 1], [0.5, 1.0])
    0.125
    """
    if not (isinstance(scale_by_half, str) and scale_by_half == "auto"):
        check_flag("scale_by_half", scale_by_half)
    y_true, y_proba, sample_weight = align(
        y_true=y_true, y_proba=y_proba, sample_weight=sample_weight
    )
    scores = read_matrix("y_proba", y_proba)
    table = read_for_brier(y_true, scores, sample_weight, pos_label, labels)
    halve = scores.values.shape[1:] in ((), (2,)) if scale_by_half == "auto" else scale_by_half
    return mean_loss(rowwise.squared_errors, table) / (2 if halve else 1)


def top_k_accuracy_score(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    k: int = 2,
    normalize: bool = True,
    sample_weight: ArrayLike | None = None,
    labels: ArrayLike | None = None,
) -> float:
    """Return the share of rows whose class is among the `k` that score highest.

    Parameters
    ----------
    y_true, y_score, labels
        As in `log_loss`, but any scores will do. Of tied classes the later ranks higher. A single
        column predicts the greater class above 0.5 if it lies within [0, 1], otherwise above 0.
    normalize : bool
        False gives the number or weight of those rows.

    Raises
    ------
    ValueError
        If the input is bad, or lacks a column for a class.

    Examples
    --------
    >>> top_k_accuracy_score([0, 1, 2], [[5, 3, 2], [3, 1, 6], [1, 6, 3]], normalize=False)
    2.0
    """
    k = read_count("k", k, least=1)
    check_flag("normalize", normalize)
    y_true, y_score, sample_weight = align(
        y_true=y_true, y_score=y_score, sample_weight=sample_weight
    )
    true, matrix = read_column("y_true", y_true), read_matrix("y_score", y_score)
    named = read_sorted_labels(labels, matrix)
    truth, scores, weights = read_class_scores(true, matrix, sample_weight, named)
    classes = scores.shape[1] if scores.ndim == 2 else 2
    if k >= classes:
        warn_undefined(f"With {classes} classes, every row is in the top {k}, whatever its scores.")
        hits = np.ones(len(truth), np.bool_)
    elif scores.ndim == 2:
        hits = rowwise.in_top(truth, rankable("y_score", scores)[0], k)
    else:
        least, most = extremes(scores)
        hits = (scores > (0.5 if least >= 0 and most <= 1 else 0)) == truth
    right, wrong = weigh_hits(hits, weights)
    return right / (right + wrong) if normalize else float(right)


def renamed(y_proba: Any, y_pred: Any) -> Any:
    if isinstance(y_pred, str):
        return y_proba
    if y_proba is not None:
        raise ValueError("y_pred is the former name of y_proba. Pass only y_proba.")
    warn("Pass the probabilities as y_proba; y_pred is its former name.", FutureWarning)
    return y_pred


def read_for_brier(
    y_true: Any, scores: Column, weight: Any, pos_label: Any, labels: Any
) -> ClassScores:
    if scores.values.ndim == 2:
        return read_probabilities(y_true, scores, weight, labels)
    table = read_table(read_column("y_true", y_true), scores, weight, keep_weightless=True)
    positive = flag_positives(table.first, pos_label, _greater_number)
    return ClassScores(positive, _as_probabilities(table.second), table.weights)


def mean_loss(losses: Callable[[Array, Array], Array], table: ClassScores) -> float:
    weights, total = table.weights, Fraction(len(table.truth))
    if weights is not None:
        weights = weights / extremes(weights)[1]  # so that no product with a loss underflows
        total = sum(threads.stream(lambda at: exact_sum(weights[at]), len(weights)), Fraction(0))
    return float(rowwise.total_loss(losses, table.truth, table.scores, weights) / total)


def read_probabilities(y_true: Any, scores: Column, weight: Any, labels: Any) -> ClassScores:
    classes = None if labels is None else read_label_list(labels)
    if classes is not None and is_out_of_order(classes, scores):
        classes = np.sort(classes)
        order = listed(classes.tolist())
        warn(f"labels is not sorted, but the columns are taken as {order}.", UserWarning)
    true = read_labels("y_true", y_true)
    if true.values.shape[1:] == (2,) and scores.values.ndim == 1:
        second = _as_floats(scores.values)
        scores = scores._replace(values=np.column_stack([1 - second, second]))
    table = read_class_scores(true, scores, weight, classes)
    return table._replace(scores=_as_probabilities(table.scores))


def _as_floats(values: Array) -> Array:
    require_numbers("y_proba", values)
    return values if values.dtype.char in "efd" else values.astype(np.float64)


def _as_probabilities(values: Array) -> Array:
    values = _as_floats(values)
    least, most, total = (
        rowwise.range_and_sum(values) if values.ndim == 2 else (*extremes(values), 1)
    )
    if least < 0 or most > 1:
        raise ValueError(
            f"y_proba must hold probabilities from 0 to 1, but holds {least if least < 0 else most}"
            ". Logits need a sigmoid or a softmax first."
        )
    if abs(total - 1) > 1e-8 + math.sqrt(np.finfo(values.dtype).eps):
        warn(f"Each row of y_proba should add up to 1, but one gives {total}.", UserWarning)
    return values


def _greater_number(present: list[Any], pos_label: Any) -> Any:
    if len(present) > 2:
        raise ValueError(
            f"y_true is multiclass, with the labels {listed(present)}, but y_proba has one column. "
            "Pass a column per class."
        )
    if pos_label is not None:
        require_present(pos_label, present)
        return pos_label
    if isinstance(present[0], str | bytes):
        raise ask_for_pos_label(present)
    return 1 if is_plain_binary(present) else present[-1]
