"""The bootstrap (Efron, 1979): draw the units with replacement, and measure again.

Each back end fills `[model, group, resample]`, with NaN where a value is undefined.
"""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from tpfp._inference.confidence import (
    ConfidenceInterval,
    Difference,
    ErrorMoments,
    SamplingDistribution,
    ScoreTest,
    without_rounding,
)
from tpfp._inference.estimand import Estimand
from tpfp._inference.options import default_resamples
from tpfp._inputs.batch import Batch
from tpfp._inputs.grouping import Grouping
from tpfp._inputs.messages import warn_undefined
from tpfp._inputs.options import read_rng
from tpfp._kernels import engine
from tpfp._kernels.resample import bootstrap, rank_models
from tpfp._kernels.sort import descending_order
from tpfp._kernels.types import Rows
from tpfp._runtime import threads
from tpfp._runtime.arrays import Array
from tpfp._summaries import Stack, Sums, Tables, Thresholds
from tpfp._summaries.thresholds import classes_of
from tpfp._table.search import read_limits

_BATCH_NUMBERS = 1 << 17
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
            self.resampled[:, groups] = _resample(estimand, groups, count)
        lost = np.isnan(self.resampled).any(axis=0).sum()
        if lost and estimand.groups is None and not np.isnan(estimand.values).any():
            cause = estimand.metric.cause
            warn_undefined(
                f"{lost:,} of {count:,} resamples are left out, as {estimand.metric.name} is "
                f"undefined where {cause}."
            )

    def draws(self, model: int, minus: int | None = None) -> Array:
        own = self.resampled[model]
        return (
            without_rounding(own - self.resampled[minus]) if minus is not None else np.asarray(own)
        )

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


class PercentileBootstrap(Bootstrap):
    """Percentiles of many resamples. Those of few units are too near, and are widened."""

    def interval(self, model: int) -> ConfidenceInterval:
        """Move the percentiles back by the resamples' bias, as the value has that once already."""
        draws = self.draws(model)
        low, high, std_error = _percentiles(draws, self.estimand.settings.level)
        if not is_compiled(self.estimand):
            gains = draws - self.values[model][:, None]
            bias = without_rounding(np.nansum(gains, axis=1) / (~np.isnan(gains)).sum(axis=1))
            low, high = np.clip([low - bias, high - bias], *self.estimand.metric.entry.range)
        return self.widened(ConfidenceInterval(low, high, std_error), super().interval(model))

    def difference(self, a: int, b: int) -> Difference:
        return _PercentileTest(self, a, b)

    @property
    def has_few_units(self) -> Array:
        return np.asarray(self.estimand.size.rarest < _ENOUGH_FOR_PERCENTILES)

    def widened(self, own: ConfidenceInterval, score: ConfidenceInterval) -> ConfidenceInterval:
        low = np.where(self.has_few_units, np.minimum(own.low, score.low), own.low)
        high = np.where(self.has_few_units, np.maximum(own.high, score.high), own.high)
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
        return np.where(self.distribution.has_few_units, np.maximum(own, super().p_value()), own)


def _percentiles(draws: Array, level: float) -> ConfidenceInterval:
    def of_group(values: Array) -> tuple[Any, ...]:
        if len(values := values[~np.isnan(values)]) < 2:
            return math.nan, math.nan, math.nan
        ends = np.quantile(values, [(1 - level) / 2, (1 + level) / 2])
        return *ends, (values - values[0]).std(ddof=1)  # 0 if all are equal

    return ConfidenceInterval(*np.array([*map(of_group, draws)]).T)


def is_compiled(estimand: Estimand) -> bool:
    """Whether a kernel resamples the metric, which is ten times as quick. It needs two classes."""
    if estimand.metric.entry.compiled is None or estimand.groups is not None:
        return False
    models = estimand.binary_rows
    return models is not None and bool(models[0].positive.any() and not models[0].positive.all())


def _resample(estimand: Estimand, groups: Array, count: int) -> Array:
    if is_compiled(estimand):
        return _by_kernel(estimand, count)[:, None]
    if estimand.groups is None and estimand.distinct_rows is not None:
        return np.hstack([*_by_distinct_rows(estimand, count)])[:, None]
    design = estimand.design
    places = np.full(design.rows.groups, -1)
    places[groups] = np.arange(len(groups))
    rows = np.flatnonzero(places[design.rows.codes] >= 0)
    codes = places[design.rows.codes[rows]]
    units = None
    if design.units.of_rows is not None:
        units = (np.cumsum(places[design.units.codes] >= 0) - 1)[design.units.of_rows[rows]]
    sorts_once = estimand.columns is not None and estimand.metric.entry.area is None
    measure = (_by_steps if sorts_once else _by_rows)(estimand, rows, codes, len(groups))
    tiles = bootstrap.tiles_of(len(rows) if units is None else int(units.max()) + 1)
    rng = estimand.settings.generator()
    found = []
    for size in _batches(estimand, len(rows), len(groups), count):
        times = np.empty((size, tiles.sum()), np.uint8)
        bootstrap.draw(tiles, *bootstrap.plan_draws([tiles], size, rng), times)
        values = measure(times if units is None else times[:, units])
        found.append(values.reshape(len(values), size, len(groups)).swapaxes(1, 2))
    return np.dstack(found)


def _batches(estimand: Estimand, rows: int, groups: int, count: int) -> list[int]:
    """Return the sizes of batches of resamples, which are measured together as groups."""
    first, kind = estimand.batches[0], estimand.compact.summary
    numbers = rows if first.classes is None or estimand.means else rows * len(first.classes)
    if isinstance(kind, Sums) and estimand.means is None:
        numbers = max(numbers, groups * kind.terms_of(first).n_bins)
    return [at.stop - at.start for at in threads.blocks(count, _BATCH_NUMBERS // numbers + 1)]


def _by_kernel(estimand: Estimand, count: int) -> Array:
    """Draw the classes separately, unless their shares matter or they lie in clusters."""
    models, clusters, metric = estimand.binary_rows, estimand.data.clusters, estimand.metric
    assert models is not None
    assert metric.entry.compiled is not None
    rows = len(models[0].positive)
    positives = int(np.count_nonzero(models[0].positive))
    strata = [positives, rows - positives]
    if clusters is not None or metric.entry.compiled == bootstrap.AVERAGE_PRECISION:
        strata = [len(estimand.design.units.codes)]
    limits = read_limits(metric.number)
    return bootstrap.resample(
        rank_models(models, [*map(engine.count, models)], clusters),
        rows,
        strata,
        metric.entry.compiled,
        limits[0].bound_for(models[0].weights is not None) if limits else 1.0,
        count,
        read_rng(estimand.settings.rng),
    )


def _by_distinct_rows(estimand: Estimand, count: int) -> Iterator[Array]:
    """Draw how often each kind of row occurs, so that the cost does not grow with the rows."""
    assert estimand.distinct_rows is not None
    rows, sizes = estimand.distinct_rows
    rng = estimand.settings.generator()
    for size in _batches(estimand, len(rows), 1, count):
        times = rng.multinomial(sizes.sum(), sizes / sizes.sum(), size)
        numbers = np.arange(size, dtype=np.int64)
        by_resample = Grouping(numbers, numbers.repeat(len(rows)))
        yield estimand.measure(np.tile(rows, size), times.ravel().astype(float), by_resample)


def _by_rows(
    estimand: Estimand, rows: Array, codes: Array, groups: int
) -> Callable[[Array], Array]:
    """Return a function from `times[resample, row]` to `[model, resample and group]`."""

    def measure(times: Array) -> Array:
        resamples, places = np.divmod(np.arange(times.size).repeat(times.ravel()), len(rows))
        by_resample = Grouping(np.arange(len(times) * groups), resamples * groups + codes[places])
        return estimand.measure(rows[places], None, by_resample)

    return measure


def _by_steps(
    estimand: Estimand, rows: Array, codes: Array, groups: int
) -> Callable[[Array], Array]:
    """The same for a metric of the scores' order, five times as quickly: no row changes rank."""
    metric = estimand.metric
    kind = metric.summary
    assert isinstance(kind, Thresholds)
    reads_scores = "probabilities" in metric.statistics

    def steps_of(batch: Batch) -> list[_Steps]:
        def of_column(column: Rows, numbers: Array) -> _Steps:
            return _Steps(column, numbers, codes[numbers], groups, not reads_scores)

        numbers = np.arange(len(rows))
        part = batch if len(rows) == len(batch) else batch.take(rows)
        return kind.each_column(of_column, part, Grouping(numbers, numbers))

    models = [(batch, steps_of(batch)) for batch in estimand.batches]

    def measure(times: Array) -> Array:
        found = []
        for batch, columns in models:
            stacks = [[steps.stack(times)] for steps in columns]
            tables = Tables(*classes_of(batch), stacks)
            found.append(metric.values(tables, False))
        return np.array(found)

    return measure


class _Steps:
    """One column's rows, each assigned to its step of the ROC curve of its group."""

    def __init__(
        self, rows: Rows, numbers: Array, codes: Array, groups: int, joins_negatives: bool
    ) -> None:
        """Negatives that no positive separates lie on one straight line, and may be one step."""
        order = descending_order(rows) if len(numbers) else numbers
        order = order[np.argsort(codes[order].astype(np.min_scalar_type(groups)), kind="stable")]
        scores, positive, codes = rows.scores[order], rows.positive[order], codes[order]
        new_group = np.diff(codes, prepend=-1) != 0
        first = new_group | (scores != np.roll(scores, 1))
        if joins_negatives:
            has_positive = np.bincount(first.cumsum() - 1, positive) > 0
            first[first] = new_group[first] | has_positive | np.roll(has_positive, 1)
        self.groups = groups
        self.codes = codes[first]
        self.thresholds = scores[first] if rows.levels is None else rows.levels[scores[first]]
        self.numbers = None if np.array_equal(numbers, np.arange(len(numbers))) else numbers
        self.weights = rows.weights
        self.cells = np.empty(len(order), np.int64)
        self.cells[order] = first.cumsum() - 1 + len(self.codes) * positive

    def stack(self, times: Array) -> Stack:
        """Return the counts of each resample's groups, without the steps that it did not draw."""
        resamples, size = len(times), len(self.codes)
        amounts = times[:, slice(len(self.cells)) if self.numbers is None else self.numbers]
        if self.weights is not None:
            amounts = amounts * self.weights
        counts = np.array([np.bincount(self.cells, own, 2 * size) for own in amounts])
        if self.weights is None:
            counts = counts.astype(np.int64)
        negatives, positives = counts[:, :size].ravel(), counts[:, size:].ravel()
        drawn = np.flatnonzero(negatives + positives > 0)
        codes = (self.groups * np.arange(resamples)[:, None] + self.codes).ravel()[drawn]
        thresholds = np.tile(self.thresholds, resamples)[drawn]
        return Stack(resamples * self.groups, codes, thresholds, positives[drawn], negatives[drawn])
