"""The methods for *collapsed* rows, each of which stands for a number of rows: its frequency.

Unweighted rows collapse without loss. Rows of unequal weight become their effective number of
equal rows (Kish, 1965). That keeps the sums of the weights and of their squares, and so the
variance.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from tpfp._inference.bootstrap import Bootstrap
from tpfp._inference.confidence import ErrorMoments, SamplingDistribution
from tpfp._inference.data import PairedData
from tpfp._inference.delong import DeLong
from tpfp._inference.design import Design, EffectiveSizes, Units, cross
from tpfp._inference.estimand import Estimand, Mean
from tpfp._inference.influence import Jackknife, moments_of
from tpfp._inference.options import default_resamples
from tpfp._inference.proportions import Wilson
from tpfp._inputs.grouping import Grouping
from tpfp._kernels.counts import points_from_steps, steps_of
from tpfp._kernels.resample.influence import SortedRows, power_sums
from tpfp._kernels.types import Points
from tpfp._runtime import sizes, threads
from tpfp._runtime.arrays import Array
from tpfp._summaries import Stack, Tables
from tpfp._table import Metric


class CollapsedRows(NamedTuple):
    """One row of each kind, and sums over the rows of that kind."""

    keys: list[Array]  # rows of a kind agree in these
    columns: dict[str, Array]
    rows: Array
    weights: Array
    squares: Array

    def collapsed(self) -> "CollapsedRows":
        """Return the kinds in the order of their keys."""
        kinds, chosen = cross(self.keys)
        return CollapsedRows(
            [key[chosen] for key in self.keys],
            {name: column[chosen] for name, column in self.columns.items()},
            *(np.bincount(kinds, sums) for sums in self[2:]),
        )

    @property
    def frequencies(self) -> Array:
        return _frequencies(self.weights, self.squares)


def _frequencies(weights: Array, squares: Array) -> Array:
    return np.asarray(weights * weights / squares)


class CollapsedDesign(Design):
    def __init__(self, plain: Design, table: CollapsedRows) -> None:
        super().__init__(plain.rows.codes, plain.rows.groups, None, plain.weights)
        self.table = table

    def by_class(self, classes: Array) -> EffectiveSizes:
        return self._effective(classes, max(2, int(classes.max()) + 1), 1)

    def counted(self, counts: Array) -> EffectiveSizes:
        return self._effective(0, 1, counts)

    def _effective(self, classes: Any, width: int, counts: Any) -> EffectiveSizes:
        codes, groups, _ = self.rows
        weights, squares = (
            np.bincount(codes * width + classes, sums, groups * width).reshape(groups, width)
            for sums in (self.table.weights * counts, self.table.squares * counts * counts)
        )
        rows = np.where(weights > 0, _frequencies(weights, squares), 0)
        return EffectiveSizes(rows, rows, None)


@dataclass(eq=False, repr=False)
class CollapsedData(PairedData):
    """Its `Estimand` knows how many rows a value rests on, but must be told the value."""

    table: CollapsedRows = field(kw_only=True)

    def design(self, groups: Grouping | None) -> CollapsedDesign:
        return CollapsedDesign(super().design(groups), self.table)

    def without_empty_bins(self, metric: Metric) -> Metric:
        return metric


def _table_of(estimand: Estimand) -> CollapsedRows:
    assert isinstance(estimand.data, CollapsedData)
    return estimand.data.table


class CollapsedWilson(Wilson):
    def _rows(self, model: int) -> Array:
        return self.estimand.denominators[model].rows[:, 0]


class SummedDelta(SamplingDistribution):
    """`Delta` for one model, from the powers of influence values that are added part by part."""

    method = "delta"

    def __init__(self, estimand: Estimand) -> None:
        super().__init__(estimand)
        self._groups = groups = estimand.design.rows
        table = _table_of(estimand)
        counts = 1 if estimand.means is None else estimand.means[0].counts
        self._count = groups.total(table.rows * counts)
        self._totals = groups.total(table.weights * counts)
        self._sums = np.zeros((3, groups.groups))

    def moments(self, model: int, minus: int | None = None) -> ErrorMoments:
        scale = (self._count - 1) / self._count
        return moments_of(self._sums, self._count, scale, self.degrees())

    def add_mean(
        self, mean: Mean, weights: Array | None, codes: Array, frequencies: Array | None = None
    ) -> None:
        each = Units(codes, self._groups.groups).each
        shares = (1 if weights is None else weights) / each(self._totals)
        influence = shares * (mean.totals - each(self.values[0]) * mean.counts)
        influence *= _inflation(shares * mean.counts)
        self._sums += power_sums(influence, None, frequencies, codes, self._groups.groups)

    def add_area(self, steps: "Steps") -> None:
        influence, leverage = steps.influence(self.estimand.metric)
        for at in threads.blocks(len(influence), sizes.BLOCK_ROWS):
            inflated = influence[at] * _inflation(leverage[at])
            found = power_sums(inflated, None, steps.frequencies[at], steps.codes[at], steps.groups)
            self._sums[:, steps.first : steps.first + steps.groups] += found

    def add_roc_auc(self, points: Points, squares: Stack) -> None:
        """Do as `add_area` for all weighted rows, in half the memory: placements need no sweep."""
        auc = self.values.item()
        sides = (
            (points.tp, points.fp, squares.positives, -1, 1 - auc),
            (points.fp, points.tp, squares.negatives, 1, auc),
        )
        for (own, other, squared, sign, mean), steps in zip(sides, steps_of(points), strict=True):
            for at in threads.blocks(len(steps), sizes.BLOCK_ROWS):
                used = at.start + np.flatnonzero(steps[at])
                frequencies = _frequencies(steps[used], squared[used])
                shares = steps[used] / frequencies / own[-1]
                placements = (other[used] + other[used + 1]) / (2 * other[-1])
                influence = sign * (placements - mean) * shares * _inflation(shares)
                self._sums += power_sums(influence, None, frequencies, 0 * used, 1)


def _inflation(leverage: Array) -> Array:
    return np.where(leverage < 1 - 1e-12, 1 / (1 - leverage), 0)


class Steps:
    """The collapsed rows of some groups' counts by threshold: one for each class at each step."""

    def __init__(self, counts: Points | Stack, squares: Stack | None, first: int) -> None:
        self.first = first  # the number of the first of the groups
        self.counts = counts
        self.groups = counts.groups if isinstance(counts, Stack) else 1
        positives, negatives = counts[3:] if isinstance(counts, Stack) else steps_of(counts)
        self._present = np.column_stack([negatives > 0, positives > 0])
        self.positive = np.broadcast_to([False, True], self._present.shape)[self._present]
        self.weights = self.frequencies = self._interleaved(negatives, positives)
        if squares is not None:
            self.frequencies = self._interleaved(squares.negatives, squares.positives)
            np.divide(self.weights * self.weights, self.frequencies, out=self.frequencies)
        self.codes: Array = np.broadcast_to(np.int64(0), len(self.weights))
        if isinstance(counts, Stack):
            self.codes = counts.codes.repeat(self._present.sum(axis=1))

    def _interleaved(self, negatives: Array, positives: Array) -> Array:
        both = np.empty(len(self.positive))
        both[~self.positive] = negatives[self._present[:, 0]]
        both[self.positive] = positives[self._present[:, 1]]
        return both

    def influence(self, metric: Metric) -> tuple[Array, Array]:
        """Return the influence value on an area of each row, and its share of its class."""
        assert metric.entry.area is not None
        last = np.column_stack([~self._present[:, 1], self._present[:, 1]])[self._present]
        rows = SortedRows(np.arange(len(last)), self.positive, self.weights, last)
        codes = self.codes if self.groups > 1 else None
        influence = metric.entry.area.influence(rows, codes, self.groups).influence
        del rows
        influence /= self.frequencies
        classes = 2 * self.codes + self.positive
        shares = np.bincount(classes, self.weights).take(classes)
        shares *= self.frequencies
        return influence, np.divide(self.weights, shares, out=shares)

    def resampled(self, rng: np.random.Generator) -> Points | Stack:
        """Draw each row a Poisson number of times (Hanley and MacGibbon, 2006)."""
        times = rng.poisson(self.frequencies)
        drawn = times if self.weights is self.frequencies else times * self._weight_of_each
        both = np.zeros(self._present.shape, drawn.dtype)
        both[self._present] = drawn
        kept = np.flatnonzero(both[:, 0] + both[:, 1])
        steps = self.counts.thresholds[kept], both[kept, 1], both[kept, 0]
        if isinstance(self.counts, Stack):
            return Stack(self.groups, self.counts.codes[kept], *steps)
        return points_from_steps(*steps)

    @property
    def _weight_of_each(self) -> Array:
        return np.asarray(self.weights / self.frequencies)


def steps_in(tables: Tables, squares: Sequence[Stack] | None) -> Iterator[Steps]:
    """Take the tables of one column, and any squared weights beside them."""
    first = 0
    for place, counts in enumerate(tables.points[0]):
        yield Steps(counts, None if squares is None else squares[place], first)
        first += counts.groups if isinstance(counts, Stack) else 1


class CollapsedDeLong(DeLong):
    def __init__(self, estimand: Estimand, parts: Iterator[Steps]) -> None:
        SamplingDistribution.__init__(self, estimand)
        variances = []
        for steps in parts:
            influence, shares = steps.influence(estimand.metric)
            squares = steps.frequencies * influence**2 / (1 - shares)
            variances.append(np.bincount(steps.codes, squares, steps.groups))
        self.variances = [np.concatenate(variances)]


class CollapsedBootstrap(Bootstrap):
    def __init__(self, estimand: Estimand, tables: Tables, parts: Iterator[Steps]) -> None:
        SamplingDistribution.__init__(self, estimand)
        count = default_resamples(int(_table_of(estimand).rows.sum()))
        rng = estimand.settings.generator()
        self.resampled = np.full((*self.values.shape, count), math.nan)
        for steps in parts:
            own = self.resampled[0, steps.first : steps.first + steps.groups]
            for resample in range(count):
                if len((drawn := steps.resampled(rng)).thresholds):
                    own[:, resample] = estimand.metric.values(
                        tables._replace(points=[[drawn]]), False
                    )


class CollapsedJackknife(Jackknife):
    def __init__(self, estimand: Estimand, summary: Any, parts: Units, times: Array) -> None:
        """`summary` has an entry for each of the `parts`, which occur so many `times`."""
        SamplingDistribution.__init__(self, estimand)
        self.leave_out([summary], parts, times)
