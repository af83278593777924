"""From the moments of an estimate's error to its confidence interval and its p-values.

Every method but the proportions' ends here, in a score interval (Wilson, 1927): a value is refuted
by the variance that the estimate would have if that value were true. A skewed error has more of it
toward its long tail, by the third moment over the second for each step (Bartlett, 1953). The sample
may lack the rare row that makes a tail, so one *pseudo-observation* of it joins both moments
(Agresti and Coull, 1998). Many rows outweigh it, and the interval is then Student's.
"""

import math
from abc import ABC, abstractmethod
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from tpfp._inference.estimand import Estimand
from tpfp._runtime.arrays import Array

UP = 1
DOWN = -1


class ConfidenceInterval(NamedTuple):
    """An array for each field, by group."""

    low: Any
    high: Any
    std_error: Any

    def of(self, group: int) -> tuple[float, float, float]:
        return self.low.item(group), self.high.item(group), self.std_error.item(group)


class ErrorMoments(NamedTuple):
    """Those of an estimate's error, by group."""

    variance: Array
    third: Array
    degrees: Array  # of freedom, of the variance; NaN if the units cannot show one


class Difference(ABC):
    """One model's value minus another's, in each group."""

    method: str

    @abstractmethod
    def interval(self) -> ConfidenceInterval: ...

    @abstractmethod
    def p_beyond(self, bound: Any, side: int) -> Array:
        """Return a p-value that is small if the truth lies on this side of `bound`.

        It holds far into the tail, as the correction for many tests needs.
        """

    @abstractmethod
    def least_p_value(self) -> Array:
        """Return the least that `p_beyond` could be, whatever the models had predicted."""

    def p_value(self) -> Array:
        """Return the two-sided p-value for no difference."""
        return np.asarray(2 * np.minimum(self.p_beyond(0, UP), self.p_beyond(0, DOWN))).clip(max=1)


class SamplingDistribution(ABC):
    """How the models' values vary between samples. Each method is a subclass."""

    method: str

    def __init__(self, estimand: Estimand) -> None:
        self.estimand = estimand
        self.z = critical(estimand.settings.level)

    @property
    def values(self) -> Array:
        return self.estimand.values

    @abstractmethod
    def moments(self, model: int, minus: int | None = None) -> ErrorMoments:
        """Return those of one model's value or, with `minus`, of its difference from another's."""

    def interval(self, model: int) -> ConfidenceInterval:
        """A bounded mean may lack a row at either bound. Other bounded values vary as shares do."""
        estimand, values = self.estimand, self.values[model]
        least, most = estimand.metric.entry.range
        moments = self.moments(model)
        ends = []
        for side, room in ((DOWN, values - least), (UP, most - values)):
            step = side * estimand.pseudo_observations[model]
            if estimand.means is not None and math.isfinite(most - least):
                rows = np.maximum(estimand.denominators[model].rows[:, 0], estimand.size.rows)
                step = np.maximum(step, room / rows)
            tail = _Tail.of(moments, step, side, self.degrees())
            if estimand.means is None and math.isfinite(most - least):
                as_share = moments.variance * (1 / (most - least - room) - 1 / room)
                as_share[~np.isfinite(as_share)] = 0
                tail = tail._replace(slope=np.maximum(tail.slope, as_share))
            ends.append(values + side * estimand.without_rounding(tail.reach(self.z)))
        low, high = np.clip(ends, least, most)
        return ConfidenceInterval(low, high, _std_error(estimand, moments))

    def difference(self, a: int, b: int) -> Difference:
        return ScoreTest(self, a, b)

    def degrees(self) -> Array:
        """Return the most degrees of freedom that the units can give.

        A loss varies among the rows of one class, but other metrics need units of the rarer one.
        """
        estimand = self.estimand
        units = estimand.size.units
        if estimand.is_sum and estimand.class_sizes is not None:
            units = np.maximum(units, estimand.class_sizes.units.max(axis=1))
        return np.where(units > 1 + 1e-9, np.maximum(units - 1, 1), math.nan)


class ScoreTest(Difference):
    """The pseudo-observation is a row of another class, or one in which the models change places.

    The second makes a few rows that all favour one model as weak as they are in a sign test. It is
    a row and not a cluster, as the totals of large clusters are nearly normal, so that Student's t
    holds for only a few of them (Ibragimov and Müller, 2010).
    """

    def __init__(self, distribution: SamplingDistribution, a: int, b: int) -> None:
        estimand, values = distribution.estimand, distribution.values
        self.method = distribution.method
        self.z = distribution.z
        self.width = np.ptp(estimand.metric.entry.range)
        self.estimand = estimand
        self.value = estimand.without_rounding(values[a] - values[b])
        self.rows = estimand.size.rows
        if estimand.is_sum and estimand.class_sizes is not None:
            self.rows = estimand.class_sizes.rows.sum(axis=1)
        self.most_degrees = distribution.degrees()
        pseudo = estimand.without_rounding(estimand.pseudo_difference(a, b))
        moments = distribution.moments(a, b)
        alike = (self.value == 0) & (pseudo == 0) & ~(_std_error(estimand, moments) > 0)
        self.moments = ErrorMoments(*np.where(alike, [[0], [0], [1]], moments))
        swapped = np.where(self.value == 0, 0, -self.value / self.rows)
        most = np.where(alike, 1, self.most_degrees)
        self.tails = {
            side: _Tail.of(self.moments, np.maximum(side * pseudo, side * swapped), side, most)
            for side in (DOWN, UP)
        }

    def interval(self) -> ConfidenceInterval:
        reaches = np.array([side * self.tails[side].reach(self.z) for side in (DOWN, UP)])
        ends = self.value + self.estimand.without_rounding(reaches)
        low, high = np.clip(ends, -self.width, self.width)
        return ConfidenceInterval(low, high, _std_error(self.estimand, self.moments))

    def p_beyond(self, bound: Any, side: int) -> Array:
        gap = side * (self.value - bound)
        z = np.where(gap > 0, self.tails[-side].score(gap), -self.tails[side].score(-gap))
        return normal_below(-z)

    def least_p_value(self) -> Array:
        t = self.rows / np.sqrt(2 * np.sqrt(self.rows) - 1)  # the most that the swapped row allows
        return np.nan_to_num(normal_below(-t_as_normal(t, self.most_degrees)), nan=1)


class _Tail(NamedTuple):
    """The variance that an estimate would have if the truth lay further to one side."""

    variance: Array
    slope: Array  # by how much it grows with the distance; it never shrinks
    degrees: Array

    @classmethod
    def of(cls, moments: ErrorMoments, step: Array, side: int, most_degrees: Array) -> "_Tail":
        """`step` is the pseudo-observation's influence. As it is known, it adds degrees."""
        variance, third, degrees = moments
        step = np.maximum(step, 0)
        second = variance + step**2
        slope = np.where(second > 0, np.maximum(side * third + step**3, 0) / second, 0)
        gain = np.where(step > 0, (second / variance) ** 2, 1)
        return cls(variance, slope, np.minimum(degrees * gain, most_degrees))

    def score(self, distance: Array) -> Array:
        """Return how far off such a truth is, as a normal score."""
        t = standardized(distance, np.sqrt(self.variance + self.slope * distance))
        return t_as_normal(t, self.degrees)

    def reach(self, z: float) -> Array:
        """Return the distance whose `score` is `z`."""
        squared = normal_as_t(z, self.degrees) ** 2
        half = squared * self.slope / 2
        return np.asarray(half + np.sqrt(half**2 + squared * self.variance))


def _std_error(estimand: Estimand, moments: ErrorMoments) -> Array:
    std_error = estimand.without_rounding(moments.variance**0.5)
    return np.where(np.isnan(moments.degrees), math.nan, std_error)


def critical(level: float) -> float:
    return -NormalDist().inv_cdf((1 - level) / 2)


def normal_below(z: Any) -> Array:
    return np.array([math.erfc(-one / math.sqrt(2)) / 2 for one in np.ravel(z).tolist()])


def t_as_normal(t: Array, degrees: Array) -> Array:
    """Return the normal score with the tail of Student's `t`, by Wallace's (1959) formula."""
    scale = (8 * degrees + 1) / (8 * degrees + 3)
    return np.asarray(np.sign(t) * scale * np.sqrt(degrees * np.log1p(t * t / degrees)))


def normal_as_t(z: Any, degrees: Array) -> Array:
    scale = (8 * degrees + 1) / (8 * degrees + 3)
    return np.asarray(np.sqrt(degrees * np.expm1((z / scale) ** 2 / degrees)))


def standardized(gaps: Array, std_error: Array) -> Array:
    """Return the gaps in standard errors; 0 where there is neither."""
    return np.where((gaps == 0) & (std_error == 0), 0, gaps / std_error)


def two_sided(gaps: Array, std_error: Array) -> Array:
    """Return the p-value of the normal test."""
    return 2 * normal_below(-np.abs(standardized(gaps, std_error)))


def holm(p_values: Array) -> Array:
    """Correct for testing many at once (Holm, 1979). A NaN is no test, and stays NaN."""
    order = np.argsort(p_values)[: np.count_nonzero(~np.isnan(p_values))]
    corrected = p_values.copy()
    corrected[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.asarray(np.minimum(corrected, 1))
