"""From a variance or from resampled values to an interval, and when not to trust it."""

import math
from typing import NamedTuple

import numpy as np

from tpfp._counts.undefined import warn_undefined
from tpfp._runtime.arrays import Array

_FEW = 2


class Spread(NamedTuple):
    low: float
    high: float
    std_error: float


UNKNOWN = Spread(math.nan, math.nan, math.nan)


def normal_spread(value: float, variance: float, level: float, least: float) -> Spread:
    """Return the normal interval, cut off at `least` and 1."""
    from statistics import NormalDist  # too slow to import for every user

    if math.isnan(variance):
        return UNKNOWN
    std_error = math.sqrt(variance)
    reach = -NormalDist().inv_cdf((1 - level) / 2) * std_error
    return Spread(max(least, value - reach), min(1.0, value + reach), std_error)


def percentile_spread(values: Array, level: float) -> Spread:
    if len(values) < 2:
        return UNKNOWN
    low, high = np.quantile(values, [(1 - level) / 2, (1 + level) / 2]).tolist()
    return Spread(low, high, float((values - values[0]).std(ddof=1)))  # 0 if all are equal


def warn_if_degenerate(
    spread: Spread, class_sizes: tuple[int, int], clustered: bool, symptom: str | None
) -> None:
    """Warn once: of a class too small to show how it varies, or else of the `symptom`."""
    fewest, unit = min(class_sizes), "cluster" if clustered else "row"
    if fewest <= _FEW:
        scarce = "positives" if fewest == class_sizes[0] else "negatives"
        symptom = f"the {scarce} are in only {fewest} {unit}{'s' * (fewest > 1)}"
    if symptom:
        verdict = "undefined, so it is NaN" if math.isnan(spread.low) else "not to be trusted"
        warn_undefined(f"The confidence interval is {verdict}: {symptom}.")
