"""How far two sets of labels agree beyond chance."""

import math
from typing import Literal

import numpy as np

from tpfp._counts.averages import mean_by_row
from tpfp._counts.cells import Cells, Outcomes
from tpfp._counts.rates import RECALL
from tpfp._kernels.labels import sum_by
from tpfp._kernels.sums import running_total
from tpfp._runtime.arrays import Array

ALL_ONE_CLASS = "the true or the predicted labels are all one class"


def matthews(outcomes: Outcomes) -> Array:
    """Return the MCC over the last axis, or NaN. Its products overflow and cancel, so are exact."""
    counts = _as_integers(np.array(outcomes))
    tp, fp, fn, tn = counts
    terms = (tp * tn - fp * fn), (tp + fp) * (fn + tn), (tp + fn) * (fp + tn)
    sums = np.array(terms).sum(axis=-1).reshape(3, -1).tolist()
    return np.array([*map(_correlation, *sums)]).reshape(counts.shape[1:-1] or 1)


def _correlation(covariance: int, called: int, actual: int) -> float:
    if not called * actual > 0:
        return math.nan
    size = min(1.0, math.sqrt(covariance * covariance / (called * actual)))
    return -size if covariance < 0 else size


def _as_integers(counts: Array) -> Array:
    """Return integers in proportion to the counts; Python's own, if products could overflow."""
    if counts.dtype.kind != "f":
        return counts if counts.max(initial=0) < 1 << 29 else counts.astype(object)
    mantissas, exponents = np.frexp(counts)
    digits = np.ldexp(mantissas, 53).astype(np.int64).astype(object)
    whole: Array = digits << (exponents - exponents.min()).astype(object)
    return whole


def mean_recall(outcomes: Outcomes) -> Array:
    """Return the mean over the classes in `y_true`, for outcomes by group and class."""
    with np.errstate(invalid="ignore"):
        return mean_by_row(RECALL(outcomes), outcomes.tp + outcomes.fn > 0)


def plain_kappa(outcomes: Outcomes) -> Array:
    """Return 1 - the disagreement over that by chance, along the last axis; NaN if that is 0."""
    counts = np.array(outcomes)
    with np.errstate(invalid="ignore"):
        tp, _, fn, tn = counts / counts.sum(axis=0)
        chance = ((tp + fn) * (fn + tn)).sum(axis=-1)
        return np.asarray(np.maximum(-1.0, 1 - fn.sum(axis=-1) / chance))


def kappa(cells: Cells, weights: Literal["linear", "quadratic"] | None) -> float:
    """Return 1 - the mean cost of a disagreement over its mean by chance, or NaN if that is 0.

    The chance term comes from running sums, so it needs no square table and nothing cancels.
    """
    labels, first, second, counts = cells
    if not len(counts):
        return math.nan
    total, distances = counts.sum(), np.abs(first - second).astype(np.float64)
    one, other = (sum_by(codes, counts, len(labels)) / total for codes in (first, second))
    if weights is None:  # `plain_kappa` rounds differently, and these bits are released
        costs, chance = distances > 0, one @ (_below(other) + _above(other))
    elif weights == "linear":  # a pair pays 1 for each boundary between its classes
        costs = distances
        chance = _below(one)[1:] @ _above(other)[:-1] + _below(other)[1:] @ _above(one)[:-1]
    else:
        places = np.arange(len(labels), dtype=np.float64) - one.argmax()
        means = one @ places, other @ places
        spread = one @ (places - means[0]) ** 2 + other @ (places - means[1]) ** 2
        costs, chance = distances**2, spread + (means[0] - means[1]) ** 2
    return float(max(-1.0, 1 - (costs * (counts / total)).sum() / chance)) if chance else math.nan


def _below(shares: Array) -> Array:
    return running_total(shares)[:-1]


def _above(shares: Array) -> Array:
    return _below(shares[::-1].copy())[::-1]
