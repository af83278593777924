"""From a standard error or from resampled values to an interval and a p-value, for each group."""

import math
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np

from tpfp._runtime.arrays import Array
from tpfp._table.search import ROUNDING

Range: TypeAlias = tuple[float, float]


class Spread(NamedTuple):
    low: Any
    high: Any
    std_error: Any

    def of(self, group: int) -> tuple[float, float, float]:
        return self.low.item(group), self.high.item(group), self.std_error.item(group)


class Errors(Protocol):
    """How far some models' values may be off. Each method of inference is a class of these."""

    values: Array  # [model, group]
    method: str
    test: str  # the method of `between`

    def of(self, model: int) -> Spread: ...

    def between(self, a: int, b: int, margin: float | None = None) -> tuple[Spread, Array]:
        """Return the spread of `a` minus `b`, and a p-value.

        That is two-sided or, given a `margin`, small only if `a` is lower by more than that.
        """


def critical(level: float) -> float:
    from statistics import NormalDist  # too slow to import for every user

    return -NormalDist().inv_cdf((1 - level) / 2)


def normal_below(z: Any) -> Array:
    return np.array([math.erfc(-one / math.sqrt(2)) / 2 for one in np.ravel(z).tolist()])


def t_as_normal(t: Array, degrees: Array) -> Array:
    """Return the normal score with the tail of Student's `t`, by Wallace's (1959) formula."""
    scale = (8 * degrees + 1) / (8 * degrees + 3)
    return np.asarray(np.sign(t) * scale * np.sqrt(degrees * np.log1p(t * t / degrees)))


def normal_as_t(z: float, degrees: Array) -> Array:
    scale = (8 * degrees + 1) / (8 * degrees + 3)
    return np.asarray(np.sqrt(degrees * np.expm1((z / scale) ** 2 / degrees)))


def around(values: Any, std_error: Any, times: Any, within: Range) -> Spread:
    """Reach so many standard errors either way, but not out of the range."""
    low, high = np.clip([values - times * std_error, values + times * std_error], *within)
    return Spread(low, high, std_error)


def around_in_odds(values: Array, std_error: Array, times: Array, within: Range) -> Spread:
    """The same on the scale of log-odds, as a value near an end of its range errs away from it."""
    plain, (least, most) = around(values, std_error, times, within), within
    if math.isinf(most - least):
        return plain
    above, below = values - least, most - values
    growth = np.exp(times * std_error * (most - least) / (above * below))
    low, high = (least + (most - least) / (1 + below / above * g) for g in (growth, 1 / growth))
    inside = (above * below > 0) & (std_error > 0)
    return Spread(np.where(inside, low, plain.low), np.where(inside, high, plain.high), std_error)


def of_differences(within: Range) -> Range:
    return within[0] - within[1], within[1] - within[0]


def standardized(differences: Array, std_error: Array, margin: float | None) -> Array:
    """Return the differences, plus any margin, in standard errors; 0 where there is none."""
    gaps = differences + (margin or 0)
    return np.where((gaps == 0) & (std_error == 0), 0, gaps / std_error)


def p_value_of(z: Array, margin: float | None) -> Array:
    return 2 * normal_below(-np.abs(z)) if margin is None else normal_below(z)


def percentiles(resampled: Array, level: float) -> Spread:
    """Take values by group and resample, and leave out those that are NaN."""

    def of_group(values: Array) -> tuple[Any, ...]:
        if len(values := values[~np.isnan(values)]) < 2:
            return math.nan, math.nan, math.nan
        ends = np.quantile(values, [(1 - level) / 2, (1 + level) / 2])
        return *ends, (values - values[0]).std(ddof=1)  # 0 if all are equal

    return Spread(*np.array([*map(of_group, resampled)]).T)


def without_rounding(differences: Array) -> Array:
    return np.where(np.abs(differences) < ROUNDING, 0, differences)


def holm(p_values: Array) -> Array:
    """Correct for testing many at once. A NaN is no test, and stays NaN."""
    order = np.argsort(p_values)[: np.count_nonzero(~np.isnan(p_values))]
    corrected = p_values.copy()
    corrected[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.asarray(np.minimum(corrected, 1))
