"""scikit-learn's calibration curve, and its shares of a loss explained."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from tpfp._counts import calibration
from tpfp._counts.undefined import ONE_CLASS, warn_if_nan, warn_undefined
from tpfp._inputs.alignment import align
from tpfp._inputs.class_scores import ClassScores
from tpfp._inputs.columns import read_column, read_matrix
from tpfp._inputs.labels import listed, named_and_present
from tpfp._inputs.options import check_choice
from tpfp._inputs.scored import flag_positives
from tpfp._inputs.table import read_table, require_numbers
from tpfp._kernels.counts import tally_bins
from tpfp._kernels.labels import extremes, sum_by
from tpfp._kernels.rows import rowwise
from tpfp._metrics.probabilistic import mean_loss, read_for_brier, read_probabilities, renamed
from tpfp._runtime.arrays import Array


def calibration_curve(
    y_true: ArrayLike,
    y_prob: ArrayLike,
    *,
    pos_label: Any = None,
    n_bins: int = 5,
    strategy: Literal["uniform", "quantile"] = "uniform",
) -> tuple[Array, Array]:
    """Compare the share of positives with the mean probability, in bins of the probabilities.

    Parameters
    ----------
    y_true, pos_label
        As in `evaluate`, with at most two classes.
    y_prob : array-like of shape (n,)
        The probability of the positive class.
    n_bins : int
    strategy : {"uniform", "quantile"}
        Bins of equal width, or of about equal rows. They are closed on the right.

    Returns
    -------
    prob_true, prob_pred : array
        The share of positives and the mean probability, for each bin that has rows.

    Raises
    ------
    ValueError
        If a probability is missing or lies outside [0, 1], or the positive class is not evident.

    Examples
    --------
    >>> calibration_curve([0, 1, 1, 1], [0.1, 0.3, 0.7, 0.9], n_bins=2)
    (array([0.5, 1. ]), array([0.2, 0.8]))
    """
    check_choice("strategy", strategy, ("uniform", "quantile"))
    bins = calibration.read_bins("n_bins", n_bins)
    y_true, y_prob = align(y_true=y_true, y_prob=y_prob)
    labels = read_column("y_true", y_true)
    true, shares = read_table(labels, read_column("y_prob", y_prob, find_nan=False))[:2]
    positive = flag_positives(true, pos_label, _of_two)
    require_numbers("y_prob", shares)
    shares = shares if shares.dtype.char in "efd" else shares.astype(np.float64)
    tally = tally_bins if strategy == "uniform" else calibration.quantile_sums
    if (sums := tally(positive, shares, bins)) is None:
        least, most = extremes(read_table(labels, read_column("y_prob", y_prob)).second)
        raise ValueError(
            f"y_prob must hold probabilities from 0 to 1, but holds {least if least < 0 else most}"
            ". Logits need a sigmoid first."
        )
    curve = calibration.curve_of(sums)
    return curve.observed.copy(), curve.predicted.copy()


def _of_two(present: list[Any], pos_label: Any) -> Any:
    if len(present) > 2:
        raise ValueError(
            f"A calibration curve is of two classes, but the labels are {listed(present)}. For one "
            "class against the rest, pass y_true == label."
        )
    return named_and_present(present, pos_label)


def d2_brier_score(
    y_true: ArrayLike,
    y_proba: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    pos_label: Any = None,
    labels: ArrayLike | None = None,
) -> float:
    """Measure the share of the base rate's Brier score that the model saves.

    The parameters are those of `brier_score_loss`.

    Returns
    -------
    float
        1 for a perfect model, 0 for the base rate, and less for a worse one. A single row gives
        NaN, and a single class minus infinity or NaN, each with a warning.

    Raises
    ------
    ValueError
        If the probabilities lie outside [0, 1], or their columns do not suit the classes.

    Examples
    --------
    >>> d2_brier_score([0, 1], [0.25, 0.75])
    0.75
    """
    y_true, y_proba, sample_weight = align(
        y_true=y_true, y_proba=y_proba, sample_weight=sample_weight
    )
    scores = read_matrix("y_proba", y_proba)
    if len(scores.values) == 1:
        return _of_one_row(y_true, scores, sample_weight)
    table = read_for_brier(y_true, scores, sample_weight, pos_label, labels)
    return _share_saved(rowwise.squared_errors, table)


def d2_log_loss_score(
    y_true: ArrayLike,
    y_proba: ArrayLike | None = None,
    *,
    sample_weight: ArrayLike | None = None,
    labels: ArrayLike | None = None,
    y_pred: ArrayLike = "deprecated",
) -> float:
    """Measure the share of the base rate's log loss that the model saves.

    The parameters are those of `log_loss`.

    Returns
    -------
    float
        One minus the normalized entropy: 1 for a perfect model, 0 for the base rate, and less for
        a worse one. A single row gives NaN, with a warning.

    Raises
    ------
    ValueError
        If the probabilities lie outside [0, 1], or their columns do not suit the classes.

    Examples
    --------
    >>> round(d2_log_loss_score([0, 1], [0.25, 0.75]), 4)
    0.585
    """
    y_true, y_proba, sample_weight = align(
        y_true=y_true, y_proba=renamed(y_proba, y_pred), sample_weight=sample_weight
    )
    scores = read_matrix("y_proba", y_proba)
    if len(scores.values) == 1:
        return _of_one_row(y_true, scores, sample_weight)
    table = read_probabilities(y_true, scores, sample_weight, labels)
    least = float(np.finfo(table.scores.dtype).eps)
    return _share_saved(partial(rowwise.log_losses, least=least), table)


def _share_saved(losses: Callable[[Array, Array], Array], table: ClassScores) -> float:
    """The base rate goes through the same sums as the model, so that it scores exactly 0."""
    shares = _base_rates(table)

    def of_guessing(truth: Array, _: Any = None) -> Array:
        guess = shares if table.scores.ndim == 2 else shares[1]
        return losses(truth, np.full((len(truth), *guess.shape), guess))

    if table.truth.ndim == 2:
        base = mean_loss(of_guessing, table)
    else:  # the rows of a class all lose alike
        each, present = np.zeros(len(shares)), np.flatnonzero(shares).astype(np.int64)
        each[present] = of_guessing(present)
        base = mean_loss(lambda truth, _: each.take(truth), table)
    loss = mean_loss(losses, table)
    if base:
        return 1 - loss / base
    value = -math.inf if loss else math.nan
    warn_undefined(f"D² is undefined, so it is {value}: {ONE_CLASS}.")
    return value


def _of_one_row(y_true: Any, scores: Any, sample_weight: Any) -> float:
    read_table(read_matrix("y_true", y_true), scores, sample_weight)
    return warn_if_nan(math.nan, "D²", "there is only one row")


def _base_rates(table: ClassScores) -> Array:
    truth, scores, weights = table
    if truth.ndim == 2:
        return np.asarray(np.average(truth, axis=0, weights=weights))
    classes = scores.shape[1] if scores.ndim == 2 else 2
    if weights is not None:
        counts = sum_by(truth.astype(np.int64, copy=False), weights, classes)
    elif classes == 2:
        counts = np.array([len(truth) - (positives := np.count_nonzero(truth)), positives])
    else:
        counts = np.bincount(truth, minlength=classes)
    shares: Array = counts / counts.sum()
    return shares
