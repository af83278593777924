"""Wilson's interval for a proportion, and McNemar's exact test of two on the same rows."""

import math

import numpy as np

from tpfp._inference.deviations import by_delta
from tpfp._inference.spread import Spread, critical, p_value_of, standardized
from tpfp._inference.subject import Subject
from tpfp._runtime.arrays import Array


class Proportions:
    method = "wilson"

    def __init__(self, subject: Subject) -> None:
        assert subject.means is not None
        self.values, self.means, self.total = subject.values, subject.means, subject.rows.total
        self.z = critical(subject.plan.level)
        # Two models' precisions are shares of different rows, which McNemar cannot pair.
        alike = all(np.array_equal(mean.counts, self.means[0].counts) for mean in self.means[1:])
        self.unpaired = None if alike else by_delta(subject)
        self.test = "mcnemar" if alike else "delta"

    def of(self, model: int) -> Spread:
        share, rows = self.values[model], self.total(self.means[model].counts)
        variance, pull = share * (1 - share) / rows, self.z**2 / (2 * rows)
        reach = pull + np.sqrt(self.z**2 * variance + pull**2)
        low, high = (part**2 / (part + reach) for part in (share, 1 - share))  # nothing cancels
        return Spread(low, 1 - high, np.sqrt(variance))

    def between(self, a: int, b: int, margin: float | None = None) -> tuple[Spread, Array]:
        if self.unpaired is not None:
            return self.unpaired.between(a, b, margin)
        (first, counts), (second, _) = self.means[a], self.means[b]
        won, lost, rows = map(self.total, (first & ~second, second & ~first, counts))
        low, high = self._least(won, lost, rows), -self._least(lost, won, rows)
        spread = Spread(low, high, np.sqrt(won + lost - (won - lost) ** 2 / rows) / rows)
        if margin:
            return spread, p_value_of(_score(won, lost, rows, -min(margin, 1)), margin)
        rarer, sides = (np.minimum(won, lost), 2) if margin is None else (won, 1)
        tails = np.array([*map(_at_most, rarer.astype(int), (won + lost).astype(int))])
        return spread, np.where(rows > 0, np.minimum(1, sides * tails), math.nan)

    def _least(self, won: Array, lost: Array, rows: Array) -> Array:
        """Bisect for the least difference that the score test allows."""
        high = (won - lost) / rows
        low = 0 * high - 1
        for _ in range(45):
            middle = (low + high) / 2
            refused = _score(won, lost, rows, middle) > self.z
            low, high = np.where(refused, middle, low), np.where(refused, high, middle)
        return np.asarray(low)


def _score(won: Array, lost: Array, rows: Array, difference: Array | float) -> Array:
    """Return Tango's (1998) normal score for the hypothesis of this difference."""
    slope = won + lost - (2 * rows - won + lost) * difference
    root = np.sqrt(np.maximum(0, slope**2 + 8 * rows * lost * difference * (1 - difference)))
    variance = np.maximum(0, (slope + root) / 2 + rows * difference * (1 - difference))
    return standardized(won - lost - rows * difference, np.sqrt(variance), None)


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
