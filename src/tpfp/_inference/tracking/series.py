"""Measure each period, on all rows and in each slice. A *series* is one metric in one slice."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from tpfp._inference import methods
from tpfp._inference.confidence import SamplingDistribution
from tpfp._inference.data import PairedData
from tpfp._inference.design import cross
from tpfp._inference.estimand import Estimand
from tpfp._inputs.batch import Batch
from tpfp._inputs.grouping import Grouping
from tpfp._inputs.labels import encode
from tpfp._kernels.resample.bootstrap import ROC_AUC
from tpfp._runtime import threads
from tpfp._runtime.arrays import Array
from tpfp._summaries import Thresholds
from tpfp._table import Metric, QuerySelection, Selection

MOST_VALUES = 2_000_000  # metrics times slices times periods
_STRETCH_ROWS = 100_000
_ROWS_DRAWN = 100_000  # in all resamples of one period
_ERROR_SIZES = ("ece", "ece@10", "miscalibration")  # noise alone makes them positive


class Cells(NamedTuple):
    """The period and the slices of each row, or of rows that are all alike."""

    periods: Grouping
    keys: Mapping[str, Grouping]
    times: Array | None = None

    def slices(self) -> list[tuple[str | None, Any]]:
        """Return each slice's key and label. All rows come first, as (None, None)."""
        found: list[tuple[str | None, Any]] = [(None, None)]
        for key, (labels, _) in self.keys.items():
            found += [(key, x) for x in (labels if labels.dtype.kind in "Mm" else labels.tolist())]
        return found

    def starts(self) -> list[tuple[int, Grouping | None]]:
        """Return all rows and then each key, with the number of its first slice."""
        keys = [*self.keys.values()]
        firsts = accumulate((len(key.labels) for key in keys), initial=1)
        return [(0, None), *zip(firsts, keys, strict=False)]

    def numbers(self, first: int, key: Grouping | None, rows: Array | slice) -> Array:
        """Return these rows' flat places in `[slice, period]`, for one of the `starts`."""
        slices = first if key is None else first + key.codes[rows].astype(np.int64)
        periods = self.periods.codes[rows].astype(np.int64)
        return np.asarray(slices * len(self.periods.labels) + periods)

    def rows(self, flags: Array | None = None) -> Array:
        """Return how many rows, or flagged rows, each `[slice, period]` has."""
        width, periods = len(self.periods.labels), self.periods.codes
        weights = self.times if flags is None else flags * (1 if self.times is None else self.times)
        counts = [np.bincount(periods, weights, width)]
        for key in self.keys.values():
            cells = self.numbers(0, key, slice(None))
            counts.append(np.bincount(cells, weights, len(key.labels) * width))
        return np.concatenate(counts).astype(np.int64).reshape(-1, width)

    def collapsed(self) -> "Cells":
        """Return one row for each combination of a period and slices."""
        codes, rows = cross(own.codes for own in (self.periods, *self.keys.values()))
        keys = {name: key._replace(codes=key.codes[rows]) for name, key in self.keys.items()}
        periods = self.periods._replace(codes=self.periods.codes[rows])
        return Cells(periods, keys, np.bincount(codes, self.times))

    @staticmethod
    def joined(parts: Sequence["Cells"]) -> "Cells":
        """Join cells that have the same labels."""
        if len(parts) == 1:
            return parts[0]

        def join(own: Sequence[Grouping]) -> Grouping:
            return Grouping(own[0].labels, np.concatenate([one.codes for one in own]))

        keys = {name: join([part.keys[name] for part in parts]) for name in parts[0].keys}
        times = [np.ones(len(p.periods.codes)) if p.times is None else p.times for p in parts]
        return Cells(join([part.periods for part in parts]), keys, np.concatenate(times))


class Measured(NamedTuple):
    """Each array is `[metric, slice, period]`, and NaN where there is no value."""

    values: Array
    low: Array
    high: Array
    variances: Array
    sizes: Array  # the effective units that a value's variance falls with
    rarer: Array  # and those outside the largest class


def require_room(metrics: int, cells: Cells) -> None:
    slices = 1 + sum(len(key.labels) for key in cells.keys.values())
    periods = len(cells.periods.labels)
    if metrics * slices * periods > MOST_VALUES:
        raise ValueError(
            f"{metrics:,} metrics in {slices:,} slices of {periods:,} periods are more than the "
            f"{MOST_VALUES:,} values that a history can have. Use fewer or longer periods, or cut "
            "a key of many numbers into bands."
        )


def measure_periods(
    found: Measured, data: PairedData, metrics: Sequence[Metric], cells: Cells
) -> None:
    """Fill in these periods. The metrics that need labels get only the rows that have one.

    A few periods are measured at a time, in cache and on all threads.
    """
    (batch,) = data.batches
    seed = int(data.settings.generator().integers(2**63))
    data = replace(data, settings=data.settings._replace(rng=seed, rows_drawn=_ROWS_DRAWN))
    ordered = np.argsort(cells.periods.codes, kind="stable")
    labelled = ordered[batch.has_label[ordered]] if batch.has("has_label") else ordered
    for rows in [ordered] if labelled is ordered else [ordered, labelled]:
        own = {
            place: metric
            for place, metric in enumerate(metrics)
            if rows is (labelled if metric.needs_target else ordered)
        }
        if own and len(rows):
            fill = partial(_fill, found, data, own, cells, _of_each_class(batch, own.values()))
            threads.each(fill, _stretches(rows, cells, _STRETCH_ROWS), len(rows))


def _stretches(rows: Array, cells: Cells, size: int) -> list[Array]:
    """Cut rows that are in the order of time into parts of whole periods."""
    periods = cells.periods.codes[rows]
    starts = np.flatnonzero(periods[1:] != periods[:-1]) + 1
    return np.split(rows, starts[np.diff(starts // size, prepend=0) > 0])


def _of_each_class(batch: Batch, metrics: Iterable[Metric]) -> Array:
    """Return rows that show every class. Beside them, no period can lack a class that is named."""
    if batch.form != "column" or not any(m.uses_classes and not m.is_ranked for m in metrics):
        return np.empty(0, np.int64)
    columns = [batch.positive if batch.has("positive") else batch.target]
    if batch.holds_labels and batch.has("predicted"):
        columns = [batch.target, batch.predicted]
    return np.concatenate([cross([column])[1] for column in columns])


def _fill(
    found: Measured,
    data: PairedData,
    metrics: Mapping[int, Metric],
    cells: Cells,
    examples: Array,
    rows: Array,
) -> None:
    """Write the rows' periods into `found`.

    A method that draws at random gets each period alone, so that later rows change no earlier one.
    """
    part = _take(data, np.append(rows, examples))
    earliest, latest = cells.periods.codes[rows[[0, -1]]]
    width = len(cells.periods.labels)
    size = found.values[0].size
    beyond = np.full(len(examples), size)  # the examples are a group of their own
    selection = (Selection if part.batches[0].query is None else QuerySelection)(
        [*metrics.values()]
    )
    drawn = {}
    for first, key in cells.starts():
        groups = Grouping(*encode(np.append(cells.numbers(first, key, rows), beyond)))
        real = groups.labels < size
        slice_at, period_at = np.divmod(groups.labels[real], width)
        with np.errstate(all="ignore"):
            measured = selection.measure(part.batches[0], groups, False)
            for (place, metric), values in zip(metrics.items(), measured, strict=True):
                estimand = Estimand(part, metric, groups, values[None])
                if earliest < latest and (place in drawn or methods.draws_at_random(estimand)):
                    drawn[place] = metric
                else:
                    distribution = methods.sampling_distribution(estimand, many_tests=True)
                    for table, own in zip(found, estimates_of(distribution), strict=True):
                        table[place, slice_at, period_at] = own[real]
    for period in _stretches(rows, cells, 1) if drawn else ():
        _fill(found, data, drawn, cells, examples, period)


def _take(data: PairedData, rows: Array) -> PairedData:
    (whole,) = data.batches
    batch = whole.take(rows)
    if batch.query is not None and whole.query_ids is not None:
        present, batch.query = encode(batch.query)
        batch.query_ids = whole.query_ids[present]
    clusters = None if data.clusters is None else encode(data.clusters[rows])[1]
    return PairedData([batch], clusters, data.settings)


def estimates_of(distribution: SamplingDistribution) -> Array:
    """Return the fields of `Measured` by group."""
    estimand = distribution.estimand
    low, high, std_error = distribution.interval(0)
    sizes = _sizes(estimand), estimand.size.units
    found = np.array([estimand.values[0], low, high, std_error**2, *sizes])
    return np.where(np.isnan(estimand.values[0]), math.nan, found)


def _sizes(estimand: Estimand) -> Array:
    """A period without positives still shows its loss, but a ranking rests on the rarer class."""
    if estimand.means is not None:
        return estimand.denominators[0].units[:, 0]
    if isinstance(estimand.metric.summary, Thresholds):
        return estimand.size.units
    return estimand.design.counted(np.ones(len(estimand.design.rows.codes), np.bool_)).units[:, 0]


def bias_of(metric: Metric) -> float:
    """Return by how many standard errors a small period's value may be off on average.

    The gaps in ten calibrated bins add up to four standard errors of their sum.
    """
    if metric.entry.name in _ERROR_SIZES:
        return 4.0
    is_unbiased = metric.entry.compiled == ROC_AUC or not metric.uses_classes
    return 0.0 if is_unbiased or not metric.needs_target else 1.0
