"""The methods that split an estimate's error into independent *influence values*.

Their powers add up to its moments. Two models' influence values subtract, which pairs them.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np

from tpfp._inference.confidence import ErrorMoments, SamplingDistribution
from tpfp._inference.design import Units, cross
from tpfp._inference.estimand import Estimand
from tpfp._inputs.grouping import Grouping
from tpfp._kernels.resample.influence import power_sums, sort_descending
from tpfp._runtime.arrays import Array
from tpfp._summaries import Thresholds

FEWEST_BLOCKS = 30
_MOST_BLOCKS = 1000
_BLOCK_NUMBERS = 1 << 20  # in the summaries of all blocks together


class FromInfluence(SamplingDistribution):
    """`influence[model]` has a value for each of the `parts`, which may occur several `times`."""

    influence: list[Array]
    parts: Units
    times: Array | None = None
    count: Array  # of each group's parts
    scale: Array  # of each group's squared influence values

    def moments(self, model: int, minus: int | None = None) -> ErrorMoments:
        other = None if minus is None else self.influence[minus]
        codes, groups, _ = self.parts
        sums = power_sums(self.influence[model], other, self.times, codes, groups)
        return moments_of(sums, self.count, self.scale, self.degrees())


def moments_of(sums: Array, count: Array, scale: Array, most_degrees: Array) -> ErrorMoments:
    """Where a few parts make most of the variance, it has few degrees (Satterthwaite, 1946).

    A few parts are skewed by chance, even if they are normal. That much is taken off.
    """
    second, third, fourth = sums
    excess = fourth / second**2 - 1 / count
    degrees = np.minimum(np.where(excess > 0, 2 / excess, np.inf), count - 1)
    degrees = np.minimum(np.where(degrees > 0, degrees, np.nan), most_degrees)
    by_chance = 6 * (count - 2) / ((count + 1) * (count + 3))
    squared_skewness = count * (third / second**1.5) ** 2
    third = np.where(squared_skewness > by_chance, third * (1 - by_chance / squared_skewness), 0)
    return ErrorMoments(second * scale, third * scale**1.5, degrees)


class Delta(FromInfluence):
    """The infinitesimal jackknife (Jaeckel, 1972), for metrics whose derivatives are known.

    A heavy unit pulls the estimate toward itself, and so hides its own error. Dividing by one minus
    its leverage undoes that (HC3: MacKinnon and White, 1985). For a plain mean, the result is the
    usual standard error.
    """

    method = "delta"

    def __init__(self, estimand: Estimand) -> None:
        super().__init__(estimand)
        self.parts = units = estimand.design.units
        self.count = units.sizes()
        if estimand.means is not None and estimand.is_proportion | estimand.by_query:
            counted = np.logical_or.reduce([mean.counts for mean in estimand.means])
            self.count = units.total(units.gather(counted) > 0)
        usual = self.count / (self.count - 1)
        self.influence = []
        for model in range(len(estimand.batches)):
            if estimand.means is None:
                by_row, sizes = influence_on_area(estimand, model), estimand.class_sizes
            else:
                by_row, sizes = _influence_on_mean(estimand, model), estimand.denominators[model]
            by_row *= inflation(sizes and sizes.leverage, estimand.design.rows, usual)
            self.influence.append(units.gather(by_row))
        self.scale = 1 / usual


def inflation(leverage: Array | None, rows: Units, usual: Array) -> Array:
    if leverage is None:
        return rows.each(usual)
    rest = 1 - leverage
    return np.asarray(np.divide(1, rest, out=np.zeros(len(rest)), where=rest > 1e-12))


def _influence_on_mean(estimand: Estimand, model: int) -> Array:
    assert estimand.means is not None
    totals, counts = estimand.means[model]
    design, rows = estimand.design, estimand.design.rows
    residuals = design.weighed(totals - rows.each(estimand.values[model]) * counts)
    residuals /= rows.each(rows.total(design.weighed(counts)))
    return residuals


def influence_on_area(estimand: Estimand, model: int) -> Array:
    """Return each row's influence value."""
    metric, batch, means = estimand.metric, estimand.batches[model], estimand.values[model]
    kind, area = metric.summary, metric.entry.area
    assert area is not None
    assert isinstance(kind, Thresholds)
    assert estimand.columns is not None
    if batch.form == "column":
        own = estimand.groups and estimand.groups.codes
        return area.influence(estimand.data.sorted(model), own, len(means)).influence

    codes = estimand.design.rows.codes
    total = np.zeros(len(batch))
    shares = np.zeros(len(means))
    for column in estimand.columns:
        rows, numbers = kind.column(batch, column)
        if not len(rows.scores):
            continue
        own = codes if numbers is None else codes[numbers]
        values, positives, influence = area.influence(sort_descending(rows), own, len(means))
        if metric.average == "weighted":  # a positive also adds to its class's share of the mean
            weights = rows.positive if rows.weights is None else rows.positive * rows.weights
            influence = influence * positives[own] + weights * (values - means)[own]
        influence[np.isnan(values)[own]] = 0
        shares += ~np.isnan(values) * (positives if metric.average == "weighted" else 1)
        total += influence if numbers is None else np.bincount(numbers, influence, len(batch))
    total /= shares[codes]
    return total


class Jackknife(FromInfluence):
    """Take each unit out of the summary in turn (Tukey, 1958), or random blocks of many units."""

    method = "jackknife"

    def __init__(self, estimand: Estimand) -> None:
        super().__init__(estimand)
        metric, batches = estimand.metric, estimand.batches
        kind, distinct = metric.summary, estimand.distinct_rows
        owners, groups, _ = estimand.design.rows
        probe = batches[0] if distinct is None else batches[0].take(distinct.rows)
        width = np.size(kind.as_sums(kind.of(probe, None)))  # type: ignore[arg-type]
        blocks, most_distinct = count_blocks(width, groups)
        if distinct and len(distinct.rows) <= most_distinct:
            batches = [batch.take(distinct.rows) for batch in batches]
            times = distinct.sizes
            codes = np.arange(len(times))
            parts = Units(owners[distinct.rows], groups)
        else:
            codes, parts = _deal(estimand, np.full(groups, blocks))
            times = np.ones(len(parts.codes), np.int64)
        self.leave_out(
            (kind.of(one, Grouping(parts.codes, codes)) for one in batches), parts, times
        )

    def leave_out(self, summaries: Iterable[Any], parts: Units, times: Array) -> None:
        """Take each model's summary by part."""
        metric = self.estimand.metric
        kind = metric.summary
        starts = np.searchsorted(parts.codes, np.arange(parts.groups))
        self.influence = []
        for summary in summaries:
            sums = kind.as_sums(summary)
            assert sums is not None
            rest = np.add.reduceat(sums * times[:, None, None], starts)[parts.codes]
            rest -= sums
            without = metric.values(kind.with_sums(summary, rest), False)
            self.influence.append(-_centred(without, parts, times))
        self.parts = parts
        self.times = times
        self.count = parts.total(times)
        self.scale = (self.count - 1) / self.count


def count_blocks(width: int, groups: int) -> tuple[int, int]:
    """Return a group's blocks for summaries this wide, and how many distinct rows cost no more."""
    blocks = min(max(_BLOCK_NUMBERS // (width * groups), FEWEST_BLOCKS), _MOST_BLOCKS)
    return blocks, max(blocks * groups, _BLOCK_NUMBERS // width)


class Sections(FromInfluence):
    """Measure random sections of each group alone: the whole varies as their mean would.

    This is sectioning (Asmussen and Glynn, 2007), which needs sections that are large.
    """

    method = "sections"

    def __init__(self, estimand: Estimand, sections: Array) -> None:
        super().__init__(estimand)
        codes, self.parts = _deal(estimand, sections)
        values = estimand.measure(None, None, Grouping(self.parts.codes, codes))
        self.influence = [_centred(own, self.parts, np.ones(len(own))) for own in values]
        self.count = self.parts.sizes()
        self.scale = 1 / (self.count * (self.count - 1))


def _deal(estimand: Estimand, blocks: Array) -> tuple[Array, Units]:
    """Put each group's units into so many blocks; return each row's, and the blocks by group."""
    units, rng = estimand.design.units, estimand.settings.generator()
    places = (rng.random(len(units.codes)) * units.each(blocks)).astype(np.int64)
    if (few := units.sizes() <= blocks).any():  # these are a block each
        alone = np.flatnonzero(few[units.codes])
        alone = alone[np.argsort(units.codes[alone], kind="stable")]
        places[alone] = np.arange(len(alone)) % blocks[units.codes[alone]]
    codes, firsts = cross([places] if units.groups == 1 else [units.codes, places])
    parts = Units(units.codes[firsts], units.groups)
    return codes if units.of_rows is None else codes[units.of_rows], parts


def _centred(values: Array, parts: Units, times: Array) -> Array:
    centred: Array = values - parts.each(parts.total(values * times) / parts.total(times))
    return centred
