"""Draw units with replacement, and measure many resamples at once as if they were groups."""

import math

import numpy as np

from tpfp._inference.spread import (
    Spread,
    p_value_of,
    percentiles,
    standardized,
    without_rounding,
)
from tpfp._inference.subject import Subject
from tpfp._inputs.grouping import Grouping
from tpfp._inputs.messages import warn_undefined
from tpfp._runtime import threads
from tpfp._runtime.arrays import Array

_BATCH_NUMBERS = 1 << 19
_MOST_VALUES = 100_000_000


class Resamples:
    method = test = "bootstrap"

    def __init__(self, values: Array, resampled: Array, level: float) -> None:
        """Take `resampled[model, group, resample]`, which is NaN where a value is undefined."""
        self.values, self.resampled, self.level = values, resampled, level

    def of(self, model: int) -> Spread:
        return percentiles(self.resampled[model], self.level)

    def between(self, a: int, b: int, margin: float | None = None) -> tuple[Spread, Array]:
        """Count the resamples on the rarer side of 0, the rows being one more.

        Such a p-value has a floor, which a gate of many checks could never get below. So with a
        margin, it comes from the normal curve.
        """
        differences = without_rounding(self.resampled[a] - self.resampled[b])
        spread = percentiles(differences, self.level)
        if margin is not None:
            gaps = without_rounding(self.values[a] - self.values[b])
            return spread, p_value_of(standardized(gaps, spread.std_error, margin), margin)
        # A difference of zero counts half. Recall moves in steps, and would reject too rarely.
        count = np.count_nonzero(~np.isnan(differences), axis=1)
        twice_rarer = count - np.abs(np.nansum(np.sign(differences), axis=1))
        return spread, np.minimum(1.0, (twice_rarer + 2) / (count + 1))


class PooledResamples(Resamples):
    """All units are drawn together, so the sizes of the classes vary too."""

    def __init__(self, subject: Subject, chosen: Array) -> None:
        """Resample the `chosen` groups; the others have NaN."""
        shape = *subject.values.shape, subject.plan.n_resamples
        if math.prod(shape) > _MOST_VALUES:
            raise ValueError(
                f"{shape[2]:,} resamples of {shape[0] * shape[1]:,} values are too many; the limit "
                f"is {_MOST_VALUES:,} in all. Pass a lower n_resamples, or fewer groups."
            )
        super().__init__(subject.values, np.full(shape, math.nan), subject.plan.level)
        self.range, self.scarce = subject.metric.entry.range, subject.evidence.outside_largest
        if len(groups := np.flatnonzero(chosen & ~np.isnan(subject.values).all(axis=0))):
            self.resampled[:, groups] = _resample(subject, groups)
        if subject.groups is None and (lost := np.isnan(self.resampled).any(axis=0).sum()):
            warn_undefined(
                f"{lost:,} of {shape[2]:,} resamples are left out, as {subject.metric.name} is "
                f"undefined where {subject.metric.cause}."
            )

    def of(self, model: int) -> Spread:
        """Move the percentiles back by the resamples' bias, as the value has that once already."""
        resampled, (low, high, std_error) = self.resampled[model], super().of(model)
        gains = resampled - self.values[model][:, None]
        bias = without_rounding(np.nansum(gains, axis=1) / (~np.isnan(gains)).sum(axis=1))
        low, high = np.clip([low - bias, high - bias], *self.range)
        return Spread(low, high, std_error)

    def between(self, a: int, b: int, margin: float | None = None) -> tuple[Spread, Array]:
        spread, p_values = super().between(a, b, margin)
        return spread, p_values if margin is None else np.maximum(p_values, 0.5**self.scarce)


def _resample(subject: Subject, groups: Array) -> Array:
    """Return `[model, group, resample]` for these groups."""
    units, rng, count = subject.units, subject.plan.row_draws(), subject.plan.n_resamples
    classes, cells = subject.batches[0].classes, subject.cells if units.groups == 1 else None
    width = 1 if classes is None or subject.means else len(classes)

    def batches(rows: int) -> list[int]:
        most = _BATCH_NUMBERS // (rows * width) + 1
        return [at.stop - at.start for at in threads.blocks(count, most)]

    def draw_cells(size: int) -> Array:
        assert cells is not None
        times = rng.multinomial(len(units.owners), cells.sizes / len(units.owners), size)
        numbers = np.arange(size, dtype=np.int64)
        by_resample = Grouping(numbers, numbers.repeat(len(cells.rows)))
        return subject.measure(np.tile(cells.rows, size), times.ravel().astype(float), by_resample)

    if cells is not None:
        return np.hstack([*map(draw_cells, batches(len(cells.rows)))])[:, None]

    by_group, sizes = np.argsort(units.owners, kind="stable"), units.sizes()
    slots = np.arange(len(groups)).repeat(sizes[groups])  # one for each unit to be drawn
    starts, lengths = (sizes.cumsum() - sizes)[groups][slots], sizes[groups][slots]
    if units.of_rows is not None:
        by_unit, unit_rows = np.argsort(units.of_rows, kind="stable"), np.bincount(units.of_rows)

    def draw_units(size: int) -> Array:
        picks = (rng.random((size, len(slots))) * lengths).astype(np.int64)
        rows = by_group[starts + picks].ravel()
        codes = (len(groups) * np.arange(size, dtype=np.int64)[:, None] + slots).ravel()
        if units.of_rows is not None:
            repeats = unit_rows[rows]
            shifts = (unit_rows.cumsum()[rows] - repeats.cumsum()).repeat(repeats)
            rows, codes = by_unit[shifts + np.arange(len(shifts))], codes.repeat(repeats)
        values = subject.measure(rows, None, Grouping(np.arange(size * len(groups)), codes))
        return values.reshape(len(values), size, len(groups)).swapaxes(1, 2)

    return np.dstack([*map(draw_units, batches(int(subject.rows.sizes()[groups].sum())))])
