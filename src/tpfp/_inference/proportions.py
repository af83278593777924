"""Wilson's (1927) interval for a proportion, and McNemar's (1947) exact test of two."""

import math
from typing import Any

import numpy as np

from tpfp._inference.confidence import (
    UP,
    ConfidenceInterval,
    Difference,
    ErrorMoments,
    SamplingDistribution,
    normal_below,
    standardized,
)
from tpfp._inference.estimand import Estimand
from tpfp._inference.influence import Delta
from tpfp._runtime.arrays import Array


class Wilson(SamplingDistribution):
    method = "wilson"

    def moments(self, model: int, minus: int | None = None) -> ErrorMoments:
        if minus is not None:
            return Delta(self.estimand).moments(model, minus)
        share, rows = self.values[model], self._rows(model)
        variance = share * (1 - share) / rows
        return ErrorMoments(variance, variance * (1 - 2 * share) / rows, np.full(len(rows), np.inf))

    def interval(self, model: int) -> ConfidenceInterval:
        share, variance = self.values[model], self.moments(model).variance
        pull = self.z**2 / (2 * self._rows(model))
        reach = pull + np.sqrt(self.z**2 * variance + pull**2)
        low, high = (part**2 / (part + reach) for part in (share, 1 - share))  # nothing cancels
        return ConfidenceInterval(low, 1 - high, np.sqrt(variance))

    def difference(self, a: int, b: int) -> Difference:
        """Two models' precisions are shares of different rows, which McNemar cannot pair."""
        if self.estimand.same_counts:
            return _McNemar(self.estimand, a, b, self.z)
        return Delta(self.estimand).difference(a, b)

    def _rows(self, model: int) -> Array:
        assert self.estimand.means is not None
        return self.estimand.design.rows.total(self.estimand.means[model].counts)


class _McNemar(Difference):
    """The interval, and the test of any difference but 0, are Tango's (1998)."""

    method = "mcnemar"

    def __init__(self, estimand: Estimand, a: int, b: int, z: float) -> None:
        assert estimand.means is not None
        (first, counts), (second, _) = estimand.means[a], estimand.means[b]
        total = estimand.design.rows.total
        self.won = total(first & ~second)
        self.lost = total(second & ~first)
        self.rows = total(counts)
        self.z = z

    def interval(self) -> ConfidenceInterval:
        won, lost, rows = self.won, self.lost, self.rows
        std_error = np.sqrt(won + lost - (won - lost) ** 2 / rows) / rows
        return ConfidenceInterval(self._least(won, lost), -self._least(lost, won), std_error)

    def p_beyond(self, bound: Any, side: int) -> Array:
        bounds = np.clip(np.broadcast_to(bound, self.rows.shape), -1, 1)
        p_values = normal_below(-side * _score(self.won, self.lost, self.rows, bounds))
        against = (self.lost if side == UP else self.won).astype(int)
        discordant = (self.won + self.lost).astype(int)
        for group in np.flatnonzero(bounds == 0):
            p_values[group] = _at_most(against[group], discordant[group])
        return np.where(self.rows > 0, p_values, math.nan)

    def least_p_value(self) -> Array:
        return np.asarray(0.5**self.rows)

    def _least(self, won: Array, lost: Array) -> Array:
        """Bisect for the least difference that the score test allows."""
        high = (won - lost) / self.rows
        low = 0 * high - 1
        for _ in range(45):
            middle = (low + high) / 2
            refused = _score(won, lost, self.rows, middle) > self.z
            low = np.where(refused, middle, low)
            high = np.where(refused, high, middle)
        return np.asarray(low)


def _score(won: Array, lost: Array, rows: Array, difference: Array | float) -> Array:
    """Return the normal score for the hypothesis of this difference."""
    slope = won + lost - (2 * rows - won + lost) * difference
    root = np.sqrt(np.maximum(0, slope**2 + 8 * rows * lost * difference * (1 - difference)))
    variance = np.maximum(0, (slope + root) / 2 + rows * difference * (1 - difference))
    return standardized(won - lost - rows * difference, np.sqrt(variance))


def _at_most(heads: int, tosses: int) -> float:
    """Return the chance of at most so many heads from a fair coin."""
    if heads >= tosses:
        return 1.0
    if 2 * heads > tosses:
        return 1 - _at_most(tosses - heads - 1, tosses)
    ways = math.lgamma(tosses + 1) - math.lgamma(heads + 1) - math.lgamma(tosses - heads + 1)
    fewer = np.arange(heads, 0, -1)
    others = float(np.cumprod(fewer / (tosses + 1 - fewer)).sum())
    return math.exp(ways - tosses * math.log(2)) * (1 + others)
