"""The result of `track`, and the sentences that sum it up."""

from __future__ import annotations

import textwrap
from dataclasses import dataclass
from datetime import datetime, time
from typing import Any, NamedTuple

import numpy as np

from tpfp._results.base import Frozen, Record, digits_apart, format_table
from tpfp._results.gate import slice_name
from tpfp._runtime.arrays import Array
from tpfp._summaries.stored import require

_MOST_NAMED = 3  # alerts or series, in a sentence


class LossRow(NamedTuple):
    """A loss in one series. Periods are given by their places."""

    alert: int  # the first loss of each number raised that alert, and it explains the others
    series: int
    since: int
    noticed: int
    until: int  # 0 while it lasts
    before: float
    after: float


@dataclass(frozen=True, eq=False, repr=False)
class History(Record):
    """A model's metrics in each period, and its lasting losses. Get one from `track`.

    A *series* is one metric, on all rows or in one slice.

    Attributes
    ----------
    periods : array
        In the order of time.
    metric : array of str
        That of each series.
    key, label : array of objects
        Each series' slice: the key's name and its value. Both are None for all rows.
    value, low, high : array
        `[series, period]`, NaN where undefined. The interval is that of the period's rows alone.
    rows, labelled : array
        `[series, period]`: the rows, and the share of them that have a label.
    waiting : array of bool
        `[series, period]`: labels are still arriving, so the value raises and ends no alert.
    tested : array of bool
        False for a series with too few periods or rows to raise an alert.
    margin : dict
        That of each metric.
    level : float
    dropped_rows : int
        How many rows were left out, not counting those without a label.
    """

    __module__ = "tpfp"
    periods: Array
    metric: Array
    key: Array
    label: Array
    value: Array
    low: Array
    high: Array
    rows: Array
    labelled: Array
    waiting: Array
    tested: Array
    margin: dict[str, float | str]
    level: float
    dropped_rows: int
    _losses: Array  # [loss, field of `LossRow`]

    def __setstate__(self, state: dict[str, Any]) -> None:
        Frozen.__setstate__(self, state)  # its arrays have several lengths

    def _restore(self, state: dict[str, Any]) -> None:
        super()._restore(state)
        shape = len(self.metric), len(self.periods)
        tables = self.value, self.low, self.high, self.rows, self.labelled, self.waiting
        fits = {own.shape for own in tables} == {shape}
        fits &= self.key.shape == self.label.shape == self.tested.shape == shape[:1]
        require(fits and self._losses.shape[1:] == (len(LossRow._fields),), "its shapes differ")

    @property
    def passed(self) -> bool:
        """False while a loss is in force in the last period."""
        return all(alert.until for alert in alerts_of(self))

    @property
    def alerts(self) -> dict[str, list[Any]]:
        """A row for each cause, in the order in which they were noticed.

        The columns are "metric", "slice", "since", "noticed", "before", "after" and "repaired".
        All but the last are as they were known when it was noticed. "repaired" is the first period
        that was well again, or None.
        """
        return self._table(alerts_of(self))

    @property
    def losses(self) -> dict[str, list[Any]]:
        """Every series' losses. "alert" is the row of `alerts` that explains each."""
        losses = losses_of(self)
        return {"alert": [loss.alert for loss in losses], **self._table(losses)}

    @property
    def summary(self) -> str:
        """The losses in force, and then what could not be judged."""
        return " ".join([*verdict_of(self), *caveats_of(self)])

    def to_dict(self) -> dict[str, Any]:
        """Return the columns "period", "metric", "slice", "value", "low", "high", "rows",
        "labelled" and "waiting", for each series' periods that have rows. A slice is text such as
        "country=DE", or None for all rows.
        """
        series, periods = np.nonzero(self.rows)
        names = ("value", "low", "high", "rows", "labelled", "waiting")
        slices = slices_of(self)
        when = self.periods[periods]
        return {
            "period": when.tolist() if when.dtype == object else when,
            "metric": self.metric[series],
            "slice": [slices[place] for place in series.tolist()],
            **{name: getattr(self, name)[series, periods] for name in names},
        }

    def _table(self, losses: list[LossRow], when: list[Any] | None = None) -> dict[str, list[Any]]:
        slices = slices_of(self)
        periods = self.periods
        when = when or ([*periods] if periods.dtype.kind in "Mm" else periods.tolist())
        return {
            "metric": [self.metric.item(loss.series) for loss in losses],
            "slice": [slices[loss.series] for loss in losses],
            "since": [when[loss.since] for loss in losses],
            "noticed": [when[loss.noticed] for loss in losses],
            "before": [loss.before for loss in losses],
            "after": [loss.after for loss in losses],
            "repaired": [when[loss.until] if loss.until else None for loss in losses],
        }

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        title = f"History(passed={self.passed}, periods={len(self.periods):,})"
        if (columns := self._table(alerts_of(self), period_names(self)))["metric"]:
            columns["repaired"] = [name or "" for name in columns["repaired"]]
            columns["slice"] = [name or "overall" for name in columns["slice"]]
            title = format_table(title, columns)
        summary = textwrap.fill(self.summary, 120, break_long_words=False, break_on_hyphens=False)
        return f"{title}\n{summary}"


def losses_of(history: History) -> list[LossRow]:
    rows = history._losses.tolist()
    return [LossRow._make([*map(int, row[:5]), *row[5:]]) for row in rows]


def alerts_of(history: History) -> list[LossRow]:
    return [*{loss.alert: loss for loss in reversed(losses_of(history))}.values()][::-1]


def slices_of(history: History) -> list[str | None]:
    pairs = zip(history.key, history.label, strict=True)
    return [None if key is None else slice_name({key: label}) for key, label in pairs]


def series_names(history: History) -> list[str]:
    pairs = zip(history.metric.tolist(), slices_of(history), strict=True)
    return [f"{metric} {f'in {where}' if where else 'overall'}" for metric, where in pairs]


def period_names(history: History) -> list[str]:
    """Write times as briefly as holds them all, as pandas counts even days in nanoseconds."""
    periods = history.periods
    if periods.dtype.kind == "M" and np.datetime_data(periods.dtype)[0] not in "YM":
        coarse = (periods.astype(f"M8[{unit}]") for unit in ("D", "m", "s"))
        periods = next((own for own in coarse if (own == periods).all()), periods)
    if all(isinstance(one, datetime) and one.time() == time() for one in periods):
        return [one.date().isoformat() for one in periods]
    return [*map(str, periods)]


def verdict_of(history: History) -> list[str]:
    """Return a sentence for each of the first losses in force, or one that says there is none."""
    names = series_names(history)
    when = period_names(history)
    alerts = alerts_of(history)
    lasting = [alert for alert in alerts if not alert.until]
    sentences = []
    for alert in lasting[:_MOST_NAMED]:
        digits = digits_apart(alert.before, alert.after)
        sentences.append(
            f"{names[alert.series]} went from {alert.before:.{digits}g} to "
            f"{alert.after:.{digits}g} (since {when[alert.since]}, noticed {when[alert.noticed]})."
        )
    if len(lasting) > _MOST_NAMED:
        sentences.append(f"In all, {len(lasting):,} losses are in force.")
    if not lasting and history.tested.any():
        sentences.append(f"No loss is in force after {len(history.periods):,} periods.")
    if repaired := len(alerts) - len(lasting):
        sentences.append(f"{_counted(repaired, 'loss was', 'losses were')} repaired.")
    return sentences


def caveats_of(history: History) -> list[str]:
    """Say what could not be judged."""
    sentences = []
    names = series_names(history)
    if not history.tested.any():
        sentences.append("Tested nothing: an alert needs 4 periods, and 10 rows of each class.")
    elif len(untested := np.flatnonzero(~history.tested)):
        count = _counted(len(untested), "series has", "series have")
        sentences.append(f"{count} too few periods or rows for an alert: {_some(names, untested)}.")
    waiting: Any = history.waiting[[key is None for key in history.key]].any(axis=0)
    if waiting[-1]:
        settled = np.flatnonzero(~waiting)
        first = settled[-1] + 1 if len(settled) else 0
        sentences.append(
            f"Labels are still arriving since {period_names(history)[first]}, so "
            f"{_counted(len(waiting) - first, 'period is', 'periods are')} not judged yet."
        )
    elif len(late := np.flatnonzero(history.waiting[:, -1])):
        sentences.append(f"The last period still waits for labels for {_some(names, late)}.")
    recent = np.s_[:, -_MOST_NAMED:]
    empty = np.isnan(history.value) & (history.rows > 0) & ~history.waiting
    if len(lost := np.flatnonzero(history.tested & empty[recent].all(axis=1))):
        sentences.append(f"The last periods have no value of {_some(names, lost)}.")
    if history.dropped_rows:
        sentences.append(f"Left out {_counted(history.dropped_rows, 'row', 'rows')}.")
    return sentences


def _some(names: list[str], places: Array) -> str:
    more = len(places) - _MOST_NAMED
    return ", ".join(names[at] for at in places[:_MOST_NAMED]) + f" and {more:,} more" * (more > 0)


def _counted(count: int, one: str, several: str) -> str:
    return f"{count:,} {one if count == 1 else several}"
