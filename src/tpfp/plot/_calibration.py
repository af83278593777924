"""The reliability diagram."""

from __future__ import annotations

from typing import Literal, NamedTuple

import numpy as np
from matplotlib.axes import Axes

from tpfp._inputs.options import check_choice
from tpfp._kernels.counts import uniform_edges
from tpfp._kernels.types import Points
from tpfp._results import calibration as curves
from tpfp._results.calibration import Calibration, Strategy
from tpfp._runtime.arrays import Array
from tpfp._table.probabilities import read_bins
from tpfp.plot._chart import UNIT_RANGE, Models, add_curve, axes_or_new, finish, read_models

_BARS = 40
_FLOOR = -0.24  # the band under the diagram, which holds the histograms
_BAR_HEIGHT = 0.19
_MOST_DOTS = 50
_DIAGONAL = "calibrated"
_OFF_SCALE = "0, or off the scale"
_RARE = 0.05
_LOWEST_BIN = 0.02  # its share of the expected positives; a finer bin would hold none
_UNDER_THE_OBSERVED = 100  # how many times lower than any observed share the axes may reach
_LEAST = 1e-12  # of a log axis


class _Span(NamedTuple):
    """The probabilities that both axes cover. They are logarithmic unless they start from 0."""

    low: float = 0
    high: float = 1

    def at(self, along: Array | float | tuple[float, ...]) -> Array:
        """Return the probabilities that lie these shares of the way along an axis."""
        shares = np.asarray(along)
        return self.low * (self.high / self.low) ** shares if self.low else shares


def calibration(
    counts: Models,
    *,
    n_bins: int = 10,
    strategy: Strategy = "uniform",
    scale: Literal["auto", "linear", "log"] = "auto",
    ax: Axes | None = None,
) -> Axes:
    """Draw the share of positives against the probability, over a histogram of the probabilities.

    Parameters
    ----------
    counts, ax
        As for `roc`.
    n_bins, strategy
        As for `ThresholdCounts.calibration`. The legend gives the ECE over these bins or, for
        "isotonic", the miscalibration.
    scale : {"auto", "linear", "log"}
        That of both axes. "auto" is "log" if under 5% of the rows are positive, and for axes that
        hold a diagram already it is their scale. Uniform bins are equally wide on the axis.

    Returns
    -------
    Axes

    Raises
    ------
    ValueError
        If a score lies outside [0, 1], unless the counts were gathered with `logits=True`.

    Examples
    --------
    >>> import tpfp
    >>> from matplotlib.figure import Figure
    >>> counts = tpfp.evaluate([1, 0, 1, 0], [0.9, 0.7, 0.4, 0.2])
    >>> ax = calibration({"forest": counts}, n_bins=2, ax=Figure().subplots())
    >>> [text.get_text() for text in ax.get_legend().get_texts()]
    ['forest (ECE 0.25)', 'calibrated']
    """
    models = read_models(counts, None)
    check_choice("scale", scale, ("auto", "linear", "log"))
    span = _span_drawn(ax)
    if span is not None:
        is_log = bool(span.low)
        check_choice("scale", scale, ("auto", "log" if is_log else "linear"))
    elif scale == "auto":
        is_log = all(0 < one.positives < _RARE * (one.positives + one.negatives) for one in models)
    else:
        is_log = scale == "log"
    tables = [
        (one._points, curves.shares_of(one._points, one._highs, one._logits))
        for one in (model.counts for model in models)
    ]
    binned = [_curve(*table, n_bins, strategy, is_log) for table in tables]

    ax = axes_or_new(ax)
    is_first = span is None
    span = span or (_log_span(binned) if is_log else _Span())
    edges = span.at(np.linspace(0, 1, _BARS + 1))
    inner = edges[1:-1] if is_log else uniform_edges(_BARS)
    rows = [curves.pooled(*table, inner)[:2].sum(axis=0) for table in tables]
    histograms = [bars / bars.sum() for bars in rows]
    tallest = np.max(histograms)
    for model, curve, bars in zip(models, binned, histograms, strict=True):
        color = _add_bins(ax, curve, model.label(_error_of(curve)), span)
        tops = span.at(_FLOOR + _BAR_HEIGHT * bars / tallest)
        ax.stairs(tops, edges, baseline=span.at(_FLOOR), fill=True, color=color, alpha=0.4)
    if is_first:
        ax.plot(span, span, "--", color="0.55", linewidth=1, zorder=1, label=_DIAGONAL)
        ax.axhline(float(span.at(UNIT_RANGE[0])), color="0.55", linewidth=0.8)
    finish(ax, "Predicted probability", "Share of positives", "best")
    _set_scales(ax, span)
    return ax


def _span_drawn(ax: Axes | None) -> _Span | None:
    diagonals = (line for line in (ax.lines if ax else ()) if line.get_label() == _DIAGONAL)
    return next((_Span(*np.asarray(line.get_xdata())) for line in diagonals), None)


def _curve(
    points: Points, shares: Array, n_bins: int, strategy: Strategy, is_log: bool
) -> Calibration:
    if not (is_log and strategy == "uniform" and shares[0]):
        return curves.calibration(points, shares, n_bins, strategy)
    expected = np.cumsum(np.diff(points.tp + points.fp) * shares)  # from the highest score down
    lowest = shares[expected.searchsorted((1 - _LOWEST_BIN) * expected[-1])]
    edges = _Span(lowest, shares[0]).at(np.linspace(0, 1, read_bins("n_bins", n_bins))[:-1])
    return curves.curve_of(curves.pooled(points, shares, edges), points.tp.dtype)


def _log_span(binned: list[Calibration]) -> _Span:
    """Return the powers of ten around the bins."""
    predicted = np.concatenate([curve.predicted for curve in binned])
    observed = np.concatenate([curve.observed for curve in binned])
    least = observed.min(where=observed > 0, initial=1)
    low = predicted.min(where=predicted > 0, initial=1).clip(least / _UNDER_THE_OBSERVED, least)
    low = 10 ** np.floor(np.log10(max(low / 1.5, _LEAST)))  # only zeros then lie on the edge
    high = 10 ** np.ceil(np.log10(max(predicted.max(), observed.max(), 10 * low)))
    return _Span(low, high)


def _add_bins(ax: Axes, curve: Calibration, label: str, span: _Span) -> object:
    """Draw a curve, and return its colour. A log axis has no 0, so such a bin sits on its edge."""
    bins = np.array([curve.predicted, curve.observed])
    placed = bins.clip(*span)
    inside = (placed == bins).all(axis=0)
    dots = "o" if len(curve.rows) <= _MOST_DOTS else ""
    predicted, observed = bins[:, inside]
    color = add_curve(ax, predicted, observed, label, marker=dots, markersize=4).get_color()
    if not inside.all():
        ax.plot(*placed[:, ~inside], "o", color=color, fillstyle="none", label=_OFF_SCALE)
    return color


def _set_scales(ax: Axes, span: _Span) -> None:
    if span.low:
        ax.set(xscale="log", yscale="log")
        decades = round(np.log10(span.high / span.low))
        ticks = span.high / 10.0 ** np.arange(0, decades + 1, 1 + decades // 10)
        labels = [f"{100 * tick:g}%" for tick in ticks]
        step = 1 + len(ticks) // 6  # side by side, fewer labels fit
        ax.set_xticks(ticks[::step], labels[::step])
        ax.minorticks_off()
    else:
        ticks = np.linspace(0, 1, 6)
        labels = [f"{tick:.1f}" for tick in ticks]
    ax.set_yticks([*ticks, span.at(_FLOOR + _BAR_HEIGHT / 2)], [*labels, "Rows"])
    ax.set(xlim=span.at(UNIT_RANGE), ylim=span.at((_FLOOR, UNIT_RANGE[1])), box_aspect=1)


def _error_of(curve: Calibration) -> str:
    if curve.miscalibration is not None:
        return f"miscalibration {curve.miscalibration:.2g}"
    return f"ECE {np.average(abs(curve.observed - curve.predicted), weights=curve.rows):.2g}"
