"""The bootstrap (Efron, 1979): draw the units with replacement, and measure again."""

import math
from typing import Any

import numpy as np

from tpfp._inference.confidence import (
    ConfidenceInterval,
    Difference,
    ErrorMoments,
    SamplingDistribution,
    ScoreTest,
)
from tpfp._inference.estimand import Estimand
from tpfp._inference.options import default_resamples
from tpfp._inference.resampling import is_compiled, resample
from tpfp._inputs.messages import warn_undefined
from tpfp._runtime.arrays import Array

_MOST_VALUES = 100_000_000
_SHOW_SKEW = 200  # resamples
_ENOUGH_FOR_PERCENTILES = 100  # effective units


class Bootstrap(SamplingDistribution):
    """The score interval from the resamples' moments, of which a few dozen are enough."""

    method = "bootstrap"

    def __init__(self, estimand: Estimand, chosen: Array | None = None) -> None:
        """Resample the `chosen` groups, or all. The others have NaN."""
        super().__init__(estimand)
        settings, rows = estimand.settings, len(estimand.batches[0])
        count = settings.n_resamples or default_resamples(rows, settings.rows_drawn)
        shape = *estimand.values.shape, count
        if math.prod(shape) > _MOST_VALUES:
            raise ValueError(
                f"{count:,} resamples of {shape[0] * shape[1]:,} values are too many; the limit "
                f"is {_MOST_VALUES:,} in all. Pass a lower n_resamples, or fewer groups."
            )
        defined = ~np.isnan(estimand.values).all(axis=0)
        groups = np.flatnonzero(defined if chosen is None else defined & chosen)
        self.resampled = np.full(shape, math.nan)
        if len(groups):
            self.resampled[:, groups] = resample(estimand, groups, count)
        lost = np.isnan(self.resampled).any(axis=0).sum()
        if lost and estimand.groups is None and not np.isnan(estimand.values).any():
            cause = estimand.metric.cause
            warn_undefined(
                f"{lost:,} of {count:,} resamples are left out, as {estimand.metric.name} is "
                f"undefined where {cause}."
            )

    def draws(self, model: int, minus: int | None = None) -> Array:
        own: Array = self.resampled[model]
        if minus is None:
            return own
        return self.estimand.without_rounding((own - self.resampled[minus]).T).T

    def moments(self, model: int, minus: int | None = None) -> ErrorMoments:
        """Few resamples leave the variance uncertain, as few units do (Lam, 2022)."""
        draws = self.draws(model, minus)
        count = np.count_nonzero(~np.isnan(draws), axis=1)
        centred = draws - (np.nansum(draws, axis=1) / count)[:, None]
        squares = centred * centred
        of_units = self.degrees()
        variance = np.nansum(squares, axis=1) / (count - 1) * (1 + 1 / of_units)
        third = np.where(count < _SHOW_SKEW, 0, np.nansum(squares * centred, axis=1) / count)
        degrees = np.where(count > 1, 1 / (1 / of_units + 1 / (count - 1)), math.nan)
        return ErrorMoments(variance, third, degrees)

    def interval(self, model: int) -> ConfidenceInterval:
        """Reach further by the bias, which a metric such as KS has from picking its threshold."""
        low, high, std_error = super().interval(model)
        bias = self.bias(model)
        ends = low - np.maximum(bias, 0), high - np.minimum(bias, 0)
        low, high = np.clip(ends, *self.estimand.metric.entry.range)
        return ConfidenceInterval(low, high, std_error)

    def bias(self, model: int) -> Array:
        gains = self.draws(model) - self.values[model][:, None]
        means = np.nansum(gains, axis=1) / (~np.isnan(gains)).sum(axis=1)
        return self.estimand.without_rounding(means)


class PercentileBootstrap(Bootstrap):
    """Percentiles of many resamples. Those of few units are too near, and are widened."""

    def interval(self, model: int) -> ConfidenceInterval:
        """Move the percentiles back by the resamples' bias, as the value has that once already."""
        low, high, std_error = _percentiles(self.draws(model), self.estimand.settings.level)
        if not is_compiled(self.estimand):
            bias = self.bias(model)
            low, high = np.clip([low - bias, high - bias], *self.estimand.metric.entry.range)
        return self.widened(ConfidenceInterval(low, high, std_error), super().interval(model))

    def difference(self, a: int, b: int) -> Difference:
        return _PercentileTest(self, a, b)

    @property
    def is_widened(self) -> Array:
        """A plain AUC's percentiles stay as they are, since users hold them against pROC's."""
        has_few_units = self.estimand.size.rarest < _ENOUGH_FOR_PERCENTILES
        return np.asarray(has_few_units & (not self.estimand.is_plain_auc))

    def widened(self, own: ConfidenceInterval, score: ConfidenceInterval) -> ConfidenceInterval:
        low = np.where(self.is_widened, np.minimum(own.low, score.low), own.low)
        high = np.where(self.is_widened, np.maximum(own.high, score.high), own.high)
        return ConfidenceInterval(low, high, own.std_error)


class _PercentileTest(ScoreTest):
    """A count of resamples cannot reach the far tail, so one-sided tests stay the score's."""

    def __init__(self, distribution: PercentileBootstrap, a: int, b: int) -> None:
        super().__init__(distribution, a, b)
        self.distribution = distribution
        self.draws = distribution.draws(a, b)

    def interval(self) -> ConfidenceInterval:
        own = _percentiles(self.draws, self.distribution.estimand.settings.level)
        return self.distribution.widened(own, super().interval())

    def p_value(self) -> Array:
        """Count the resamples on the rarer side of 0, the rows being one more.

        A difference of zero counts half. Recall moves in steps, and would reject too rarely.
        """
        count = np.count_nonzero(~np.isnan(self.draws), axis=1)
        twice_rarer = count - np.abs(np.nansum(np.sign(self.draws), axis=1))
        own: Array = np.minimum(1.0, (twice_rarer + 2) / (count + 1))
        return np.where(self.distribution.is_widened, np.maximum(own, super().p_value()), own)


def _percentiles(draws: Array, level: float) -> ConfidenceInterval:
    def of_group(values: Array) -> tuple[Any, ...]:
        if len(values := values[~np.isnan(values)]) < 2:
            return math.nan, math.nan, math.nan
        ends = np.quantile(values, [(1 - level) / 2, (1 + level) / 2])
        return *ends, (values - values[0]).std(ddof=1)  # 0 if all are equal

    return ConfidenceInterval(*np.array([*map(of_group, draws)]).T)
