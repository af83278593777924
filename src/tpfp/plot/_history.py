"""A history: each series over time with its band, and its alerts."""

from __future__ import annotations

import math
from datetime import date
from typing import Any

import numpy as np
from matplotlib import dates
from matplotlib.axes import Axes

from tpfp._inputs.options import check_choice
from tpfp._results.history import History, LossRow, losses_of, period_names, slices_of
from tpfp._runtime.arrays import Array
from tpfp.plot._chart import axes_or_new, drawable, shortened, verbatim
from tpfp.plot._intervals import _is_narrow, _require

PANEL_INCHES = 7.0, 3.2
_MOST_PANELS = 8
_MOST_DRAWN = 30  # series in a panel
_COLOURS = "tab:blue", "tab:green", "tab:purple", "tab:brown", "tab:cyan", "tab:olive", "tab:pink"
_ALERT_COLOURS = "tab:red", "tab:orange", "darkmagenta", "sienna"
_GREY = "0.72"
_LONGEST_NAME = 28
_OPEN: dict[str, Any] = {"markersize": 3.5, "markerfacecolor": "white", "markeredgewidth": 0.8}


def history(history: History, *, metric: str | None = None, ax: Axes | None = None) -> Axes:
    """Draw each series with the band of its intervals, and mark each loss.

    A loss is shaded for as long as it lasted. Dashes show the values before and after, and a
    triangle when it was noticed. Periods that wait for labels are open circles.

    Parameters
    ----------
    history : History
    metric : str, optional
        By default a new figure has a panel for each of the first eight, and `ax` gets the first.
        Metrics and slices with a loss come first, and at most 30 slices are drawn.
    ax : Axes, optional
        By default those of a new pyplot figure.

    Returns
    -------
    Axes
        Those of the first panel.

    Raises
    ------
    TypeError, ValueError
        If `history` is no result of `track`, or lacks the metric.

    Examples
    --------
    >>> import numpy as np, tpfp
    >>> from matplotlib.figure import Figure
    >>> days = tpfp.track([0, 1] * 50, [0, 1] * 50, np.arange(100) // 20, metrics="accuracy")
    >>> history(days, ax=Figure().subplots()).get_ylabel()
    'accuracy'
    """
    _require("history", history, History, "track")
    metrics = metrics_of(history)
    if metric is not None:
        check_choice("metric", metric, tuple(metrics))
    metrics = [metric] if metric else metrics[: _MOST_PANELS if ax is None else 1]
    panels = [axes_or_new(ax)]
    if ax is None:
        figure: Any = panels[0].figure
        figure.clear()
        figure.set_size_inches(PANEL_INCHES[0], PANEL_INCHES[1] * len(metrics))
        panels = [*figure.subplots(len(metrics), sharex=True, squeeze=False).flat]
    for panel, name in zip(panels, metrics, strict=True):
        _draw(history, name, panel)
    return panels[0]


def metrics_of(history: History) -> list[str]:
    """Return those with a loss first."""
    lost = history.metric[[loss.series for loss in losses_of(history)]]
    return [*dict.fromkeys([*lost.tolist(), *history.metric.tolist()])]


def _draw(history: History, metric: str, ax: Axes) -> None:
    x = _lay_out_time(history, ax)
    own = np.flatnonzero(history.metric == metric)
    losses = _marked(history, metric)
    by_size = own[np.argsort(-history.rows[own].sum(axis=1), kind="stable")]
    alerted = [*dict.fromkeys(loss.series for loss in losses if loss.series != own[0])]
    largest = sorted(by_size[: _MOST_DRAWN + 1 - len(alerted[:_MOST_DRAWN])])
    drawn = [*dict.fromkeys([own[0], *alerted[:_MOST_DRAWN], *largest])]
    others = [series for series in drawn[1:] if series not in alerted]
    colours = {own[0]: "black", **dict(zip(alerted, _ALERT_COLOURS, strict=False))}
    if not losses and len(others) <= len(_COLOURS):
        colours |= dict(zip(others, _COLOURS, strict=False))

    slices = slices_of(history)
    legend = {}
    for series in drawn:
        line = _add_series(history, series, x, colours.get(series, _GREY), ax)
        name = slices[series] or "overall" if series in colours else "other slices"
        legend[shortened(name, _LONGEST_NAME)] = line
    for loss in (loss for loss in losses if loss.series in drawn):
        colour = colours.get(loss.series, _GREY) if loss.series != own[0] else _ALERT_COLOURS[0]
        legend["alert"] = _mark(history, loss, x, colour, ax)
    waiting = history.waiting[drawn] & np.isfinite(history.value[drawn])
    if waiting.any():
        (legend["labels still arriving"],) = ax.plot([], [], "o", color="black", **_OPEN)

    _fit(history, drawn, ax)
    ax.set_ylabel(drawable(metric), **verbatim([metric]))
    ax.grid(visible=True, alpha=0.25)
    box = ax.legend(
        legend.values(),
        legend,
        loc="lower left",
        bbox_to_anchor=(0, 1),
        ncols=2 if _is_narrow(ax) else 5 if len("".join(legend)) < 64 else 3,
        fontsize="small",
        frameon=False,
        borderpad=0,
        columnspacing=1.2,
    )
    for text in box.get_texts():
        text.set(**verbatim(legend))


def _marked(history: History, metric: str) -> list[LossRow]:
    """Return one loss of each alert that shows in this metric: in the alert's own slice if any."""
    slices = slices_of(history)
    where: dict[int, str | None] = {}
    marked: dict[int, LossRow] = {}
    for loss in losses_of(history):
        is_own = slices[loss.series] == where.setdefault(loss.alert, slices[loss.series])
        if history.metric[loss.series] == metric:
            first = marked.setdefault(loss.alert, loss)
            if is_own and slices[first.series] != slices[loss.series]:
                marked[loss.alert] = loss
    return [*marked.values()]


def _add_series(history: History, series: int, x: Array, colour: str, ax: Axes) -> Any:
    waiting = history.waiting[series]
    values, low, high = (
        np.where(waiting, math.nan, own[series])
        for own in (history.value, history.low, history.high)
    )
    is_quiet = colour == _GREY
    style: dict[str, Any] = {"color": colour, "zorder": 2 if is_quiet else 3}
    ax.fill_between(x, low, high, color=colour, alpha=0.06 if is_quiet else 0.14, linewidth=0)
    shown = np.isfinite(values)
    alone = shown & ~np.append(shown[1:], False) & ~np.append(False, shown[:-1])
    ax.plot(x[alone], values[alone], ".", markersize=3, **style)
    ax.plot(x[waiting], history.value[series, waiting], "o", **_OPEN, **style)
    return ax.plot(x, values, linewidth=0.7 if is_quiet else 1.2, **style)[0]


def _mark(history: History, loss: LossRow, x: Array, colour: str, ax: Axes) -> Any:
    start = (x[loss.since - 1] + x[loss.since]) / 2
    end = (x[loss.until - 1] + x[loss.until]) / 2 if loss.until else x[-1] + (x[-1] - x[-2]) / 2
    ax.axvspan(start, end, color=colour, alpha=0.07, linewidth=0)
    levels = [loss.before, loss.before, loss.after, loss.after]
    ax.plot([x[0], start, start, end], levels, "--", color=colour, linewidth=0.9, zorder=4)
    value = history.value[loss.series, loss.noticed]
    style: dict[str, Any] = {"markersize": 9, "markeredgecolor": "white", "zorder": 5}
    return ax.plot(x[loss.noticed], value, "v", color=colour, label="alert", **style)[0]


def _fit(history: History, drawn: list[int], ax: Axes) -> None:
    """Show every value and the usual band, but not the whole band of a tiny period."""
    values = history.value[drawn]
    if not (known := np.isfinite(values)).any():
        return
    widths = (history.high - history.low)[drawn][known]
    widths = widths[np.isfinite(widths)]
    room = max(np.median(widths) / 2 if len(widths) else 0, np.ptp(values[known]) / 20) or 0.05
    ax.set_ylim(values[known].min() - room, values[known].max() + room)


def _lay_out_time(history: History, ax: Axes) -> Array:
    """Return each period's place. Dates and numbers keep their distances."""
    periods = history.periods
    ax.margins(x=0.01)
    most = 5 if _is_narrow(ax) else 8
    if periods.dtype.kind == "M" or isinstance(periods[0], date):
        zone = getattr(periods[0], "tzinfo", None)
        locator = dates.AutoDateLocator(zone, minticks=2, maxticks=most)  # type: ignore[no-untyped-call]
        ax.xaxis.set_major_locator(locator)
        ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator, zone))  # type: ignore[no-untyped-call]
        return np.asarray(dates.date2num(periods))  # type: ignore[no-untyped-call]
    if periods.dtype.kind in "iuf" and np.abs(periods).max() < 100_000:  # not such as 20260302
        return periods.astype(np.float64)
    places = np.unique(np.linspace(0, len(periods) - 1, most // 2 + 1).round().astype(int))
    names = [shortened(name, 16) for name in np.array(period_names(history))[places]]
    ax.set_xticks(places, names, fontsize="small", **verbatim(names))
    return np.arange(len(periods), dtype=np.float64)
