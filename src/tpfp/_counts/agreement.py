"""How far two sets of labels agree beyond chance."""

import math
from fractions import Fraction
from typing import Literal

import numpy as np

from tpfp._counts.cells import Cells, Outcomes
from tpfp._kernels.labels import sum_by
from tpfp._kernels.sums import running_total
from tpfp._runtime.arrays import Array


def matthews(outcomes: Outcomes) -> float:
    """Return the MCC, or NaN. The arithmetic is exact, as its products overflow and cancel."""
    exact = Fraction if outcomes.tp.dtype.kind == "f" else int
    tp, fp, fn, tn = (np.array([*map(exact, counts.tolist())], object) for counts in outcomes)
    covariance = (tp * tn - fp * fn).sum()
    variances = ((tp + fp) * (fn + tn)).sum() * ((tp + fn) * (fp + tn)).sum()
    if not variances:
        return math.nan
    size = min(1.0, math.sqrt(covariance * covariance / variances))
    return size if covariance >= 0 else -size


def kappa(cells: Cells, weights: Literal["linear", "quadratic"] | None) -> float:
    """Return 1 - the mean cost of a disagreement over its mean by chance, or NaN if that is 0.

    The chance term comes from running sums, so it needs no square table and nothing cancels.
    """
    labels, first, second, counts = cells
    if not len(counts):
        return math.nan
    total, distances = counts.sum(), np.abs(first - second).astype(np.float64)
    one, other = (sum_by(codes, counts, len(labels)) / total for codes in (first, second))
    if weights is None:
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
