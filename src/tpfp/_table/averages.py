"""How values by class become one value, and what becomes of those that are undefined."""

import math
from typing import NamedTuple

import numpy as np

from tpfp._inputs.messages import listed, spell, warn_undefined
from tpfp._kernels.labels import sum_by
from tpfp._kernels.sums import exact_sum
from tpfp._runtime.arrays import Array
from tpfp._summaries import ClassValues


class Undefined(NamedTuple):
    """A policy for undefined values. By default they are NaN, warn, and are left out of means."""

    value: float = math.nan  # that takes their place
    skipped: bool = True  # or else a NaN makes the mean NaN
    warns: bool = True
    warns_of_nan: bool = True  # or else a NaN that is returned is the caller's to report
    hint: str = ""
    macro_if_weightless: bool = False  # a weighted mean without any weight is the plain mean

    def replace(self, values: Array, title: str, where: str, cause: str) -> Array:
        """Put `value` in the place of NaN, with a warning."""
        if self.warns and (self.warns_of_nan or not math.isnan(self.value)):
            outcome = "is NaN" if math.isnan(self.value) else f"counts as {self.value}{self.hint}"
            warn_undefined(f"{title} is undefined{where}, so it {outcome}: {spell(cause)}.")
        return np.where(np.isnan(values), self.value, values)


SKIP = Undefined()


def average_classes(
    by_class: ClassValues, average: str | None, title: str, cause: str, policy: Undefined = SKIP
) -> Array:
    """Return each group's mean over the classes, or with no `average` the values themselves.

    A single column, such as the positive class's or a micro average's, is its own mean.
    """
    values, support, labels, _, _, _, in_use = by_class
    is_mean = average is not None and values.shape[1] > 1
    skips = is_mean and policy.skipped and math.isnan(policy.value)
    undefined = np.isnan(values)
    if not skips and undefined.any():
        lost = labels if len(labels) > values.shape[1] else labels[undefined.any(axis=0)]
        values = policy.replace(values, title, f" for {listed(lost.tolist())}", cause)
    if not is_mean:
        return values if average is None else values[:, 0]
    counted = ~undefined & in_use if skips else np.broadcast_to(in_use, values.shape)
    weights = counted * support if average == "weighted" else counted
    means = mean_by_row(
        values, counted if policy.macro_if_weightless and not weights.any() else weights
    )
    if skips and policy.warns and undefined.any():
        if len(left_out := np.flatnonzero((undefined & in_use)[~np.isnan(means)].any(axis=0))):
            warn_undefined(
                f"{title} leaves {listed(labels[left_out].tolist())} out of its mean, as the value "
                f"is undefined where {spell(cause)}."
            )
        elif np.isnan(means).any():
            policy.replace(
                means, title, f" for {listed(labels[undefined[0, : len(labels)]].tolist())}", cause
            )
    return means


def mean_by_row(values: Array, weights: Array) -> Array:
    """Return the weighted mean of each row of a matrix; NaN for one without weight."""
    rows, columns = np.nonzero(weights)
    amounts = weights[rows, columns].astype(np.float64)
    if weights.dtype.kind == "f":  # a power of two rounds nothing, and keeps products in range
        amounts = np.ldexp(amounts, -np.frexp(weights.max(axis=1))[1][rows])
    total = sum_by(rows, values[rows, columns] * amounts, len(values))
    with np.errstate(invalid="ignore"):
        means: Array = total / sum_by(rows, amounts, len(values))
    return means


def mean_of(values: Array, weights: Array | None = None) -> float:
    """Return the mean of many rows' shares, to the same bit in any order; NaN if one is NaN."""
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
