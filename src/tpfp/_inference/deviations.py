"""The methods that split a value's error into independent *deviations*, whose squares add up.

Two models' deviations subtract, which pairs them.
"""

from typing import Any

import numpy as np

from tpfp._inference.by_row import lone_column, slopes_of
from tpfp._inference.spread import (
    Spread,
    around,
    around_in_odds,
    critical,
    normal_as_t,
    of_differences,
    p_value_of,
    standardized,
    t_as_normal,
    without_rounding,
)
from tpfp._inference.subject import Subject
from tpfp._inference.units import Units, cross
from tpfp._inputs.grouping import Grouping
from tpfp._runtime.arrays import Array

_FEWEST_BLOCKS, _MOST_BLOCKS = 30, 1000
_BLOCK_NUMBERS = 1 << 20  # in the summaries of all blocks together


class Deviations:
    """`each[model]` has one for each of the `parts`; a part may stand for several `times`."""

    def __init__(
        self, subject: Subject, method: str, each: list[Array], parts: Units, times: Array | None
    ) -> None:
        self.values, self.method, self.test = subject.values, method, method
        self.each, self.parts, self.times = each, parts, times
        self.z, self.range = critical(subject.plan.level), subject.metric.entry.range
        self.size = parts.sizes() if times is None else parts.total(times)
        # A class that is too small to vary leaves no trace of that in the deviations.
        self.scarce = self.size if subject.means else subject.evidence.outside_largest
        self.scale: Any = 1  # of the variance

    def of(self, model: int) -> Spread:
        std_error, degrees = self._std_error(self.each[model])
        if self.method == "delong":
            return around(self.values[model], std_error, self.z, self.range)
        times = normal_as_t(self.z, degrees)
        return around_in_odds(self.values[model], std_error, times, self.range)

    def between(self, a: int, b: int, margin: float | None = None) -> tuple[Spread, Array]:
        std_error, degrees = self._std_error(self.each[a] - self.each[b])
        gaps, times = (
            without_rounding(self.values[a] - self.values[b]),
            normal_as_t(self.z, degrees),
        )
        p_values = p_value_of(t_as_normal(standardized(gaps, std_error, margin), degrees), margin)
        all_one_way = 0.5 ** (self.scarce - (margin is None))  # no evidence can be stronger
        spread = around(gaps, std_error, times, of_differences(self.range))
        return spread, np.maximum(p_values, np.minimum(all_one_way, 1))

    def _std_error(self, deviations: Array) -> tuple[Array, Array]:
        """Also return Satterthwaite's degrees of freedom: few if a few parts make most of it."""
        squares = deviations * deviations
        weighed = squares if self.times is None else squares * self.times
        total = self.parts.total(weighed)
        excess = self.parts.total(weighed * squares) / total**2 - 1 / self.size
        most = np.minimum(self.size, self.scarce) - 1
        known = (most > 0) & ~np.isnan(self.values).all(axis=0)
        std_error = np.where(known, without_rounding(np.sqrt(total * self.scale)), np.nan)
        return std_error, np.fmin(np.where(excess > 0, 2 / excess, np.inf), most)


def by_delta(subject: Subject) -> Deviations:
    """For a mean, this is its usual standard error."""
    rows, units, each = subject.rows, subject.units, []
    for model, values in enumerate(subject.values):
        if subject.means is None:
            slopes = _slopes(subject, model)
        else:
            totals, counts = subject.means[model]
            whole = rows.each(rows.total(subject.weighed(counts)))
            slopes = subject.weighed(totals - rows.each(values) * counts) / whole
        each.append(units.gather(slopes))
    times = None if subject.counted.all() else subject.counted
    found = Deviations(subject, "delta", each, units, times)
    found.scale = found.size / (found.size - 1)
    return found


def by_delong(subject: Subject) -> Deviations:
    """DeLong's variance is that of the slopes, corrected for each class's size."""
    column = lone_column(subject.metric, subject.batches[0])
    assert column is not None
    cells = 2 * subject.rows.owners + column.positive
    sizes = np.bincount(cells)
    corrections = np.sqrt(sizes / (sizes - 1))[cells]
    each = [_slopes(subject, model) * corrections for model in range(len(subject.batches))]
    return Deviations(subject, "delong", each, subject.rows, None)


def _slopes(subject: Subject, model: int) -> Array:
    batch, values = subject.batches[model], subject.values[model]
    return slopes_of(subject.metric, batch, subject.groups, values, subject.study.lines)


def by_jackknife(subject: Subject) -> Deviations:
    """Take each unit out of the summary in turn or, where they are many, random blocks of them."""
    kind, batches, count = subject.metric.summary, subject.batches, subject.units.groups
    cells = subject.cells
    probe = batches[0] if cells is None else batches[0].take(cells.rows)
    width = np.size(kind.as_sums(kind.of(probe, None)))  # type: ignore[arg-type]
    blocks = min(max(_BLOCK_NUMBERS // (width * count), _FEWEST_BLOCKS), _MOST_BLOCKS)
    if cells is not None and len(cells.rows) <= max(blocks * count, _BLOCK_NUMBERS // width):
        batches, times = [batch.take(cells.rows) for batch in batches], cells.sizes
        codes, parts = np.arange(len(times)), Units(subject.rows.owners[cells.rows], count)
    else:
        codes, parts = _deal(subject, np.full(count, blocks))
        times = np.ones(len(parts.owners), np.int64)

    starts, each = np.searchsorted(parts.owners, np.arange(count)), []
    for batch in batches:
        summary = kind.of(batch, Grouping(parts.owners, codes))
        sums = kind.as_sums(summary)
        assert sums is not None
        rest = np.add.reduceat(sums * times[:, None, None], starts)[parts.owners] - sums
        each.append(
            _centred(subject.metric.values(kind.with_sums(summary, rest), False), parts, times)
        )
    found = Deviations(subject, "jackknife", each, parts, times)
    found.scale = (found.size - 1) / found.size
    return found


def by_sections(subject: Subject, sections: Array) -> Deviations:
    """Measure random sections of each group alone: the whole varies as their mean would."""
    codes, parts = _deal(subject, sections)
    groups, times = Grouping(parts.owners, codes), np.ones(len(parts.owners))
    values = (subject.selection.measure(batch, groups, False)[0] for batch in subject.batches)
    found = Deviations(
        subject, "sections", [_centred(v, parts, times) for v in values], parts, None
    )
    found.scale = 1 / (found.size * (found.size - 1))
    return found


def _deal(subject: Subject, blocks: Array) -> tuple[Array, Units]:
    """Put each group's units into so many blocks; return each row's, and the blocks by group."""
    units, rng = subject.units, subject.plan.row_draws()
    places = (rng.random(len(units.owners)) * units.each(blocks)).astype(np.int64)
    if (few := units.sizes() <= blocks).any():  # these are a block each
        alone = np.flatnonzero(few[units.owners])
        alone = alone[np.argsort(units.owners[alone], kind="stable")]
        places[alone] = np.arange(len(alone)) % blocks[units.owners[alone]]
    codes, firsts = cross([places] if units.groups == 1 else [units.owners, places])
    parts = Units(units.owners[firsts], units.groups)
    return codes if units.of_rows is None else codes[units.of_rows], parts


def _centred(values: Array, parts: Units, times: Array) -> Array:
    deviations: Array = values - parts.each(parts.total(values * times) / parts.total(times))
    return deviations
