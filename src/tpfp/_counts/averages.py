"""How values by class, or by row, become a mean."""

import math

import numpy as np

from tpfp._kernels.labels import sum_by
from tpfp._kernels.sums import exact_sum
from tpfp._runtime.arrays import Array


def mean_of(values: Array, weights: Array | None = None) -> float:
    """Return the mean of shares, whatever their order. It is NaN if one that has weight is."""
    if weights is not None and weights.any():
        scale = -math.frexp(weights.max())[1]  # a power of two, which rounds nothing
        values, weights = values[weights > 0], np.ldexp(weights[weights > 0], scale, dtype=float)
    else:
        weights = None
    if not len(values) or np.isnan(values).any():
        return math.nan
    if weights is None:
        return float(exact_sum(values)) / len(values)
    return float(exact_sum(values * weights)) / float(exact_sum(weights))


def mean_by_row(values: Array, weights: Array) -> Array:
    """Return the weighted mean of each row of a matrix; NaN for one without weight."""
    rows, columns = np.nonzero(weights)
    amounts = weights[rows, columns].astype(np.float64)
    total, weight = (
        sum_by(rows, x, len(values)) for x in (values[rows, columns] * amounts, amounts)
    )
    means: Array = total / weight
    return means
