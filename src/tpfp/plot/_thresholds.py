"""Metrics against the threshold."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import AutoLocator
from matplotlib.typing import LineStyleType

from tpfp._inputs.exact import FLOAT64_INTEGERS, python_number
from tpfp._results.threshold_counts import ThresholdCounts
from tpfp._runtime import sizes, threads
from tpfp._runtime.arrays import Array
from tpfp._summaries import Outcomes
from tpfp._summaries.points import outcomes_by_cut
from tpfp._table import find_metric, select
from tpfp._table.search import criterion_of
from tpfp.plot._chart import (
    UNIT_RANGE,
    Marks,
    Models,
    add_curve,
    add_dots,
    axes_or_new,
    finish,
    read_models,
)

_FARTHEST = 1e300  # Matplotlib's arithmetic overflows on an axis much longer
_MOST_LEGEND_COLUMNS = 4
_LEGEND_WIDTH = 0.95  # as shares of the axes
_TALLEST_BAND = 0.8
_LEGEND_SLACK = 1.2  # a layout engine may yet shrink the axes
_LINE_STYLES: tuple[LineStyleType, ...] = "-", "--", ":", "-."


def thresholds(
    counts: Models,
    *,
    metrics: str | Sequence[str] = ("precision", "recall", "f1"),
    mark: Marks = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw metrics against the threshold. Infinite thresholds are off the axis.

    Parameters
    ----------
    counts, mark, ax
        As for `roc`.
    metrics : str or sequence of str
        Any of "precision", "recall", "specificity", "fpr", "accuracy", "error_rate", "f1",
        "youden" and "mcc".

    Examples
    --------
    >>> import tpfp
    >>> from matplotlib.figure import Figure
    >>> counts = tpfp.evaluate([1, 0, 1, 0], [0.9, 0.7, 0.5, 0.1])
    >>> thresholds(counts, metrics="recall", ax=Figure().subplots()).lines[0].get_ydata()
    array([1. , 1. , 0.5, 0.5])
    """
    metrics = [metrics] if isinstance(metrics, str) else [*metrics]
    for chosen in select(metrics).metrics:
        criterion_of(chosen)
    models = read_models(counts, mark)
    ax = axes_or_new(ax)
    spans = [_on_axis(model.counts.thresholds[::-1]) for model in models]
    shown = [model.counts.thresholds[::-1][span] for model, span in zip(models, spans, strict=True)]
    origin = _origin(shown)
    for model, span, scores in zip(models, spans, shown, strict=True):
        x = (scores - origin if origin else scores).astype(np.float64, copy=False)
        columns = _ascending(model.counts, metrics)
        style: dict[str, Any] = {"drawstyle": "steps-pre", "marker": "_" if len(x) == 1 else ""}
        for metric, y, line_style in zip(metrics, columns, cycle(_LINE_STYLES)):
            line = add_curve(ax, x, y[span], model.label(metric), **style)
            if len(models) > 1:  # then colour tells the model, and dashes the metric
                line.set_linestyle(line_style)
                style["color"] = line.get_color()
        if (point := model.point) and abs(point.threshold) <= _FARTHEST:
            at = bisect_left(model.counts.thresholds[::-1], point.threshold, key=python_number)
            heights = [y[at] for y in columns if at < len(y)]
            places = [float(point.threshold - origin)] * len(heights)
            add_dots(ax, places, heights, point.label, style.get("color", "0.2"))
    ax.autoscale(axis="x")
    _finish_under_legend(ax, f"Threshold \N{MINUS SIGN} {origin}" if origin else "Threshold")
    return ax


class _TicksUpToOne(AutoLocator):
    def tick_values(self, vmin: float, vmax: float) -> Any:
        ticks = np.asarray(super().tick_values(vmin, vmax))
        return ticks[ticks.round(9) <= 1]


def _finish_under_legend(ax: Axes, x_label: str) -> None:
    """These curves may cross every corner, but none passes 1, so the legend gets a band above."""
    for columns in range(_MOST_LEGEND_COLUMNS, 0, -1):
        legend = finish(ax, x_label, "", "upper center", columns).get_window_extent()
        if legend.width < _LEGEND_WIDTH * ax.bbox.width:
            break
    band = min(_LEGEND_SLACK * (ax.bbox.y1 - legend.y0) / ax.bbox.height, _TALLEST_BAND)
    lowest, top = UNIT_RANGE
    bottom = lowest + min(0, ax.dataLim.y0)  # Youden's J and MCC go below 0
    ax.set_ylim(bottom, bottom + (top - bottom) / (1 - band))
    ax.yaxis.set_major_locator(_TicksUpToOne())


def _on_axis(ascending: Array) -> slice:
    return slice(
        bisect_left(ascending, -_FARTHEST, key=python_number),
        bisect_right(ascending, _FARTHEST, key=python_number),
    )


def _origin(shown: list[Array]) -> int:
    """Return what to subtract from whole numbers that float64 would round together."""
    ends = [python_number(scores[end]) for scores in shown if len(scores) for end in (0, -1)]
    if not (ends and all(isinstance(end, int) for end in ends)):
        return 0
    least, most = min(ends), max(ends)
    return int(least) if most - least < FLOAT64_INTEGERS < max(most, -least) else 0


def _ascending(counts: ThresholdCounts, metrics: list[str]) -> list[Array]:
    """Return each metric from the lowest threshold up. `table` would make all, at length."""
    size = len(counts.thresholds)
    outcomes_at = outcomes_by_cut(counts._points)
    columns = [np.empty(size) for _ in metrics]
    criteria = [criterion_of(find_metric(metric)) for metric in metrics]

    def fill(at: slice) -> None:
        found = outcomes_at(slice(at.start + 1, at.stop + 1))
        outcomes = Outcomes(*(own.astype(np.float64, copy=False) for own in found))
        for criterion, column in zip(criteria, columns, strict=True):
            column[::-1][at] = criterion.rounded(outcomes)

    threads.each(fill, threads.blocks(size, 2 * sizes.BUCKET_ROWS), size)
    return columns
