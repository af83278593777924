"""scikit-learn's metrics of a matrix in which each row is a ranked list."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tpfp._inputs.batch import Convention
from tpfp._inputs.columns import require_numbers
from tpfp._inputs.exact import rankable, shown
from tpfp._inputs.labels import flag_indicators, read_grades
from tpfp._inputs.options import DEFAULTS, check_flag, read_count, read_number
from tpfp._inputs.reader import read
from tpfp._inputs.statistics import derive
from tpfp._kernels.groups import areas_by_group
from tpfp._kernels.lists import coverages, misordered_shares
from tpfp._kernels.types import Rows
from tpfp._runtime.arrays import Array
from tpfp._summaries import Lists
from tpfp._summaries.lists import top_of
from tpfp._summaries.sums import weighted_mean
from tpfp._table import find_metric
from tpfp._table.lists import dcg

_LISTS = Convention(forms=("labels",), tabular=True, offers_omit=False)


def dcg_score(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    k: int | None = None,
    log_base: float = 2,
    sample_weight: ArrayLike | None = None,
    ignore_ties: bool = False,
) -> float:
    """Add up each list's relevance, each divided by the logarithm of its rank plus one.

    Parameters
    ----------
    y_true, y_score, k, sample_weight, ignore_ties
        As in `ndcg_score`, but relevance may be negative.
    log_base : float
        The base of that logarithm.

    Returns
    -------
    float
        The mean over the lists.

    Raises
    ------
    ValueError
        If the arguments are not two matrices of one shape, or a value is missing.

    Examples
    --------
    >>> dcg_score([[3, 0, 2]], [[0.9, 0.5, 0.1]])
    4.0
    """
    check_flag("ignore_ties", ignore_ties)
    if not 0 < read_number("log_base", log_base) < math.inf:
        raise ValueError(f"log_base must be finite and above 0; got {shown(log_base)}.")
    depth = None if k is None else read_count("k", k, least=1)
    true, scores, starts, weights = _read_lists(y_true, y_score, sample_weight)
    top = top_of(starts, scores, read_grades(true, signed=True), depth)
    return weighted_mean(dcg(*top, depth), weights) * math.log2(log_base)


def ndcg_score(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    k: int | None = None,
    sample_weight: ArrayLike | None = None,
    ignore_ties: bool = False,
) -> float:
    """Measure each list's discounted relevance against that of its best order.

    Parameters
    ----------
    y_true, y_score : array-like of shape (lists, items)
        The relevance of each item, which is not negative, and its score.
    k : int, optional
        Count only this many top places.
    sample_weight : array-like of shape (lists,), optional
    ignore_ties : bool
        Has no effect. Ties cost no time, and count as the mean over every order.

    Returns
    -------
    float
        The mean over the lists. One without a relevant item counts as 0, where `measure` leaves it
        out.

    Raises
    ------
    ValueError
        If the arguments are not two matrices of one shape, a value is missing, or a relevance is
        negative.

    Examples
    --------
    >>> ndcg_score([[1, 0, 0], [0, 0, 1]], [[0.9, 0.5, 0.1], [0.9, 0.5, 0.1]])
    0.75
    """
    check_flag("ignore_ties", ignore_ties)
    depth = None if k is None else read_count("k", k, least=1)
    true, scores, starts, weights = _read_lists(y_true, y_score, sample_weight)
    lists = Lists(depth).rank(starts, scores, read_grades(true), np.ones(len(starts) - 1))
    by_list = find_metric("ndcg" if depth is None else f"ndcg@{depth}").values(lists, warn=False)
    return weighted_mean(np.nan_to_num(by_list), weights)


def coverage_error(
    y_true: ArrayLike, y_score: ArrayLike, *, sample_weight: ArrayLike | None = None
) -> float:
    """Count how many of a row's best labels it takes to include all its true ones.

    Parameters
    ----------
    y_true, y_score : array-like of shape (n, labels)
        Indicators of the true labels, and a score for each label.
    sample_weight : array-like of shape (n,), optional

    Returns
    -------
    float
        The mean over the rows. A tie counts whole, and a row without true labels as 0.

    Raises
    ------
    ValueError
        If the arguments are not two matrices of one shape, a value is missing, or `y_true` holds
        no indicators.

    Examples
    --------
    >>> coverage_error([[1, 0, 0], [0, 1, 0]], [[0.9, 0.5, 0.1], [0.9, 0.5, 0.1]])
    1.5
    """
    flags, scores, starts, weights = _read_labels(y_true, y_score, sample_weight)
    return weighted_mean(coverages(flags, scores, int(starts[1])), weights)


def label_ranking_average_precision_score(
    y_true: ArrayLike, y_score: ArrayLike, *, sample_weight: ArrayLike | None = None
) -> float:
    """Measure the average precision of the labels within each row.

    The parameters and the errors are those of `coverage_error`.

    Returns
    -------
    float
        The mean over the rows. One whose labels are all true or all false counts as 1.

    Examples
    --------
    >>> label_ranking_average_precision_score([[1, 0], [0, 1]], [[0.9, 0.5], [0.9, 0.5]])
    0.75
    """
    flags, scores, starts, weights = _read_labels(y_true, y_score, sample_weight, fewest=1)
    codes = np.arange(len(starts) - 1, dtype=np.int64).repeat(starts[1])
    found = areas_by_group(Rows(flags, scores, None), codes, len(starts) - 1).average_precision
    return weighted_mean(np.nan_to_num(found, nan=1), weights)


def label_ranking_loss(
    y_true: ArrayLike, y_score: ArrayLike, *, sample_weight: ArrayLike | None = None
) -> float:
    """Measure how often a row's true label fails to outscore a false one.

    The parameters and the errors are those of `coverage_error`.

    Returns
    -------
    float
        The mean share of such pairs. A row whose labels are all true or all false counts as 0.

    Examples
    --------
    >>> label_ranking_loss([[1, 0, 0], [0, 1, 0]], [[0.9, 0.5, 0.1], [0.9, 0.5, 0.1]])
    0.25
    """
    flags, scores, starts, weights = _read_labels(y_true, y_score, sample_weight)
    return weighted_mean(misordered_shares(*top_of(starts, scores, flags, None)), weights)


def _read_labels(
    y_true: Any, y_score: Any, sample_weight: Any, fewest: int = 2
) -> tuple[Array, Array, Array, Array | None]:
    true, scores, starts, weights = _read_lists(y_true, y_score, sample_weight, fewest)
    return flag_indicators("y_true", true), scores, starts, weights


def _read_lists(
    y_true: Any, y_score: Any, sample_weight: Any, fewest: int = 2
) -> tuple[Array, Array, Array, Array | None]:
    """Return both matrices flat, where each row starts, and the rows' weights."""
    batch = derive(read(y_true, y_score, sample_weight, None, DEFAULTS, _LISTS), ["order"])
    if batch.target.shape[1] < fewest:
        raise ValueError(
            "y_true must be a matrix with a row per list and a column per item, but its shape is "
            f"{batch.target.shape}. One item has no order."
        )
    require_numbers("y_true", batch.target)
    starts = np.arange(0, batch.target.size + 1, batch.target.shape[1], dtype=np.int64)
    return batch.target.ravel(), rankable(batch.order.ravel())[0], starts, batch.weights
