"""Measure whole periods as they come, and judge them all at the end."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from tpfp._inference import defaults
from tpfp._inference.data import PairedData, read_data
from tpfp._inference.margins import by_metric, read_margin
from tpfp._inference.options import InferenceOptions, read_settings
from tpfp._inference.tracking.alerts import Causes
from tpfp._inference.tracking.losses import Loss, Rules, bars_for, find_losses
from tpfp._inference.tracking.periods import labels_overdue
from tpfp._inference.tracking.series import Cells, Measured, bias_of, measure_periods, require_room
from tpfp._inputs.batch import Batch, Convention
from tpfp._inputs.grouping import Grouping
from tpfp._kernels.changes import FEWEST_PERIODS, FEWEST_UNITS, Estimates
from tpfp._results.history import History, LossRow
from tpfp._runtime.arrays import Array
from tpfp._table import Selection, select

_WITH_UNLABELLED = Convention(keeps_unlabelled=True)
_DIRECTIONS = {True: 1, False: -1, None: 0}
_HARMLESS = 0.25  # standard errors by which labels that are overdue may move a count


class Tracker:
    """It keeps a few numbers for each series and period. The first rows choose the metrics."""

    selection: Selection
    measured: Measured

    def __init__(
        self,
        metrics: str | Iterable[str] | None,
        margin: Any,
        level: float,
        options: Mapping[str, Any],
    ) -> None:
        self.by_query = options.get("query") is not None
        self.named = None if metrics is None else select(metrics, self.by_query)
        self.margin = read_margin(margin)
        self.settings = read_settings(level, options, n_resamples=500, rng=0)
        self._cells: list[Cells] = []  # of all rows so far

    def read(
        self, y_true: Any, y_score: Any, keys: Mapping[str, Any], options: InferenceOptions
    ) -> tuple[PairedData, list[Grouping]]:
        outputs = {"y_score": y_score}
        return read_data(y_true, outputs, keys, self.settings, options, _WITH_UNLABELLED)

    def measure(self, data: PairedData, cells: Cells) -> None:
        """Take all the rows of some periods. Rows beyond the `cells` only show their classes."""
        (batch,) = data.batches
        if not hasattr(self, "measured"):
            self.start(batch, cells)
        self.selection.prepare(batch)
        measure_periods(self.measured, data, data.resolve(self.selection).metrics, cells)
        self.count(batch, cells)

    def count(self, batch: Batch, cells: Cells) -> None:
        """Note where any rows lie, and which of them have a label."""
        rows = cells.rows()
        self.rows += rows
        if batch.has("has_label"):
            self.labelled += cells.rows(batch.has_label[: len(cells.periods.codes)])
        elif batch.labelled:
            self.labelled += rows
        self._cells.append(cells.collapsed() if self._cells else cells)
        first, *others = (len(own.periods.codes) for own in self._cells)
        if sum(others) >= first:  # so that the cost is amortised
            self._cells = [Cells.joined(self._cells).collapsed()]

    def start(self, batch: Batch, cells: Cells) -> None:
        selection = self.named or select(
            defaults.for_a_gate([batch]) if batch.labelled else "positive_rate", self.by_query
        )
        self.selection = selection.for_rows([batch])
        self.margins = by_metric(self.margin, self.selection.names, [batch])
        require_room(len(self.selection.metrics), cells)
        shape = len(cells.slices()), len(cells.periods.labels)
        self.rows: Array = np.zeros(shape, np.int64)
        self.labelled: Array = np.zeros(shape, np.int64)
        fields = np.full((len(Measured._fields), len(self.selection.metrics), *shape), math.nan)
        self.measured = Measured(*fields)

    def require_labels(self) -> None:
        for metric in () if self.labelled.any() else self.selection.metrics:
            if metric.needs_target:
                raise ValueError(
                    f"{metric.name} needs true labels, but every label is missing. positive_rate "
                    "needs none."
                )

    def judge(self, dropped_rows: int) -> History:
        self.require_labels()
        cells, metrics = Cells.joined(self._cells), self.selection.metrics
        needs_labels = np.array([metric.needs_target for metric in metrics])
        slices, width = self.rows.shape
        with np.errstate(all="ignore"):
            waiting = (
                _waiting(self.measured, self.rows, self.labelled) & needs_labels[:, None, None]
            )
            counted = np.isfinite(self.measured.values) & (self.measured.sizes > 0) & ~waiting
            sizes = np.where(counted, self.measured.sizes, 0)
            alerts = self._alerts(sizes, cells)
            labelled = self.labelled / self.rows
        losses = [
            LossRow(at, one.series, one.since, one.noticed, one.until or 0, one.before, one.after)
            for at, alert in enumerate(alerts)
            for one in alert
        ]
        keys, labels = (np.fromiter(x, object, slices) for x in zip(*cells.slices(), strict=True))
        values, low, high = (own.reshape(-1, width).copy() for own in self.measured[:3])
        return History(
            cells.periods.labels,
            np.repeat(self.selection.names, slices),
            np.tile(keys, len(metrics)),
            np.tile(labels, len(metrics)),
            values,
            low,
            high,
            rows=np.tile(self.rows, (len(metrics), 1)),
            labelled=np.tile(labelled, (len(metrics), 1)),
            waiting=waiting.reshape(-1, width),
            tested=_could_alert(sizes.reshape(-1, width)),
            margin=self.margins,
            level=self.settings.level,
            dropped_rows=dropped_rows,
            _losses=np.array(losses, np.float64).reshape(-1, len(LossRow._fields)),
        )

    def _alerts(self, sizes: Array, cells: Cells) -> list[list[Loss]]:
        _, slices, width = sizes.shape
        rules = [
            Rules(_DIRECTIONS[one.entry.higher_is_better], self.margins[one.name], bias_of(one))
            for one in self.selection.metrics
        ]
        rates = _error_rates(1 - self.settings.level, sizes, [one.direction for one in rules])
        tables = self.measured.values, self.measured.variances, sizes, bars_for(rates)
        values, variances, sizes, bars = (table.reshape(-1, width) for table in tables)
        losses = []
        for series, estimates in enumerate(map(Estimates, values, variances, sizes)):
            losses += find_losses(series, estimates, bars[series], rules[series // slices])
        return Causes(values, sizes, bars, cells).gather(losses)


def _waiting(measured: Measured, rows: Array, labelled: Array) -> Array:
    """Flag where enough labels are overdue to matter, were they all of the rarer class."""
    overdue = labels_overdue(rows, labelled)
    rare = np.fmin.reduce(measured.rarer, axis=0)
    waiting = (overdue > _HARMLESS * np.sqrt(np.nan_to_num(rare))) | (labelled == 0)
    return np.asarray((waiting | waiting[0]) & (rows > 0))


def _error_rates(total: float, sizes: Array, directions: list[int]) -> Array:
    """Share the rate among the series that have begun. All rows get as much as all the slices."""
    begun = np.cumsum(sizes, axis=2) > 0
    overall = begun[:, :1].sum(axis=(0, 1))
    sliced = begun[:, 1:].sum(axis=(0, 1))
    rates = np.empty(sizes.shape)
    rates[:, 0] = np.where(sliced > 0, total / 2, total) / np.maximum(overall, 1)
    rates[:, 1:] = total / 2 / np.maximum(sliced, 1)
    return rates / np.where(directions, 1, 2)[:, None, None]


def _could_alert(sizes: Array) -> Array:
    totals = np.cumsum(sizes, axis=1)
    has_split = (np.minimum(totals, totals[:, -1:] - totals) >= FEWEST_UNITS).any(axis=1)
    return np.asarray(has_split & (np.count_nonzero(sizes, axis=1) >= FEWEST_PERIODS))
