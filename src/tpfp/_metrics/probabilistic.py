"""scikit-learn's losses of probabilities, and the shares of them that a model saves."""

from __future__ import annotations

import math
from functools import partial
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from tpfp._inputs.alignment import headings_of
from tpfp._inputs.batch import Batch, Convention
from tpfp._inputs.classes import sorted_labels
from tpfp._inputs.columns import read_column, require_numbers
from tpfp._inputs.containers import shape_of, to_numpy
from tpfp._inputs.exact import as_floats
from tpfp._inputs.labels import (
    ask_for_pos_label,
    class_indices,
    is_plain_binary,
    read_label_list,
    require_present,
    require_two,
)
from tpfp._inputs.messages import ONE_CLASS, listed, spell, warn, warn_if_nan, warn_undefined
from tpfp._inputs.options import DEFAULTS, check_flag, read_options
from tpfp._inputs.reader import read
from tpfp._inputs.statistics import derive
from tpfp._kernels.labels import sum_by
from tpfp._kernels.rows import rowwise
from tpfp._runtime.arrays import Array
from tpfp._summaries import Terms
from tpfp._summaries.one_pass import column_sums, is_plain_column
from tpfp._summaries.sums import totals_of, weighted_mean

Loss: TypeAlias = Literal["log_loss", "squared_error"]


def _warn_of_sums(batch: Batch, total: float) -> None:
    if abs(total - 1) > 1e-8 + math.sqrt(batch.epsilon):
        warn(f"Each row of y_proba should add up to 1, but one gives {total}.", UserWarning)


def second_of_two(name: str, labels: Any, present: list[Any], _: Any) -> Any:
    """A single column of scores is for the greater of two classes, which must both be known."""
    classes = present if labels is None else sorted(read_label_list(labels).tolist())
    if len(classes) != 2:
        source = "y_true" if labels is None else "labels"
        lacking = labels is None and len(classes) < 2
        raise ValueError(
            f"{name} has one column, which suits 2 classes, but {source} has {len(classes)}: "
            f"{listed(classes)}. Pass a column per class."
            + " If y_true lacks some classes, name them all in labels."
            * lacking
        )
    class_indices(np.array(present, object), np.array(classes, object))
    return classes[1]


_PROBABILITIES = Convention(
    output="y_proba",
    tabular=True,
    keeps_weightless=True,
    offers_omit=False,
    positive_rule=partial(second_of_two, "y_proba", None),
    sum_rule=_warn_of_sums,
)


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
    batch = _read(y_true, _renamed(y_proba, y_pred), sample_weight, labels)
    return _mean_loss(batch, "log_loss", normalize)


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
    batch = _read_for_brier(y_true, y_proba, sample_weight, pos_label, labels)
    score = _mean_loss(batch, "squared_error")
    halved = batch.classes is None or len(batch.classes) == 2  # as `measure` has it
    return score if scale_by_half in ("auto", halved) else score / 2 if scale_by_half else score * 2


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
    if _is_one_row(y_true, y_proba, sample_weight):
        return warn_if_nan(math.nan, "D²", "there is only one row")
    batch = _read_for_brier(y_true, y_proba, sample_weight, pos_label, labels)
    return _share_saved(batch, "squared_error")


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
    y_proba = _renamed(y_proba, y_pred)
    if _is_one_row(y_true, y_proba, sample_weight):
        return warn_if_nan(math.nan, "D²", "there is only one row")
    return _share_saved(_read(y_true, y_proba, sample_weight, labels), "log_loss")


def _renamed(y_proba: Any, y_pred: Any) -> Any:
    if isinstance(y_pred, str):
        return y_proba
    if y_proba is not None:
        raise ValueError("y_pred is the former name of y_proba. Pass only y_proba.")
    warn("Pass the probabilities as y_proba; y_pred is its former name.", FutureWarning)
    return y_pred


def _read(y_true: Any, y_proba: Any, weights: Any, labels: Any) -> Batch:
    if shape_of(y_true)[1:] == (2,) and shape_of(y_proba)[1:] in ((), (1,)):  # y_true is one-hot
        second = read_column("y_proba", y_proba)
        require_numbers(second.name, second.values)
        both = np.column_stack([1 - as_floats(second.values), as_floats(second.values)])
        y_proba = (
            both if second.missing is None else np.where(second.missing[:, None], np.nan, both)
        )
    if labels is None:
        return read(y_true, y_proba, weights, None, DEFAULTS, _PROBABILITIES)
    classes = sorted_labels(labels, headings_of(y_proba), strict=False)
    convention = _PROBABILITIES._replace(positive_rule=partial(second_of_two, "y_proba", classes))
    return read(y_true, y_proba, weights, None, DEFAULTS | {"labels": classes}, convention)


def _read_for_brier(y_true: Any, y_proba: Any, weights: Any, pos_label: Any, labels: Any) -> Batch:
    if shape_of(y_proba)[1:] not in ((), (1,)):
        return _read(y_true, y_proba, weights, labels)
    convention = _PROBABILITIES._replace(forms=("column",), positive_rule=_greater_number)
    return read(y_true, y_proba, weights, None, read_options({"pos_label": pos_label}), convention)


def _greater_number(present: list[Any], pos_label: Any) -> Any:
    require_two(present, "y_proba")
    if pos_label is not None:
        require_present(pos_label, present)
        return pos_label
    if isinstance(present[0], str | bytes):
        raise ask_for_pos_label(present)
    return 1 if is_plain_binary(present) else present[-1]


def _is_one_row(y_true: Any, y_proba: Any, weights: Any) -> bool:
    """One row cannot show the classes, so it is checked only for its length and its gaps."""
    if shape_of(y_proba)[:1] != (1,):
        return False
    labels = y_true if len(shape_of(y_true)) < 2 else np.zeros(shape_of(y_true)[0])
    score = to_numpy("y_proba", y_proba)[0].ravel()[:1]
    read(labels, score, weights, None, DEFAULTS, _PROBABILITIES)
    return True


def _losses(batch: Batch, loss: Loss) -> Array:
    """An indicator matrix holds one-hot classes here, so its cells are not rows of their own."""
    if batch.form != "labels":
        values: Array = getattr(derive(batch, [loss]), loss)
        return values
    scores = as_floats(derive(batch, ["positive", "order", "probabilities"]).order)
    _warn_of_sums(batch, rowwise.furthest_sum(scores))
    if loss == "log_loss":
        return rowwise.log_losses(batch.positive, scores, batch.epsilon)
    return rowwise.squared_errors(batch.positive, scores) / (2 if scores.shape[1] == 2 else 1)


def _mean_loss(batch: Batch, loss: Loss, normalize: bool = True) -> float:
    sums = column_sums(batch, [loss]) if is_plain_column(batch) and batch.weights is None else None
    if sums is None:
        return _mean(_losses(batch, loss), batch.weights, normalize)
    return float(getattr(sums, loss).sum() / (len(batch) if normalize else 1))


def _mean(losses: Array, weights: Array | None, normalize: bool = True) -> float:
    if normalize:
        return weighted_mean(losses, weights)
    return float(totals_of(Terms(losses), weights, None).total.item())


def _share_saved(batch: Batch, loss: Loss) -> float:
    """The base rate goes through the same sums as the model, so that it scores exactly 0."""
    own = _mean(_losses(batch, loss), batch.weights)
    if base := _mean(_losses_of_base_rate(batch, loss), batch.weights):
        return 1 - own / base
    value = -math.inf if own else math.nan
    warn_undefined(f"D² is undefined, so it is {value}: {spell(ONE_CLASS)}.")
    return value


def _losses_of_base_rate(batch: Batch, loss: Loss) -> Array:
    true, weights = batch.positive, batch.weights
    of_rows = partial(rowwise.log_losses, least=batch.epsilon)
    width = 2 if batch.form == "column" or batch.classes is None else len(batch.classes)

    def losses(rows: Array, guess: Array) -> Array:
        scores = np.full((len(rows), *guess.shape), guess)
        if loss == "log_loss":
            return of_rows(rows, scores)
        return rowwise.squared_errors(rows, scores) / (2 if width == 2 else 1)

    if batch.form == "labels":
        return losses(true, np.average(true, axis=0, weights=weights))
    true = true.astype(np.int64, copy=False)
    counts = np.bincount(true, minlength=width) if weights is None else sum_by(true, weights, width)
    shares = counts / counts.sum()
    each, present = np.zeros(width), np.flatnonzero(shares).astype(np.int64)
    each[present] = losses(present, shares[1] if batch.form == "column" else shares)
    return each.take(true)  # the rows of a class all lose alike
