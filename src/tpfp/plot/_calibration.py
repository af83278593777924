"""The reliability diagram."""

from __future__ import annotations

import numpy as np
from matplotlib.axes import Axes

from tpfp._counts import calibration as curves
from tpfp._counts.calibration import Strategy
from tpfp._kernels.counts import uniform_edges
from tpfp.plot._chart import UNIT_RANGE, Models, add_curve, axes_or_new, finish, read_models

_BARS = 40
_FLOOR, _BAR_HEIGHT = -0.24, 0.19  # the band under the diagram, which holds the histograms
_MOST_DOTS = 50
_DIAGONAL = "calibrated"


def calibration(
    counts: Models, *, n_bins: int = 10, strategy: Strategy = "uniform", ax: Axes | None = None
) -> Axes:
    """Draw the share of positives against the probability, over a histogram of the probabilities.

    Parameters
    ----------
    counts, ax
        As for `roc`.
    n_bins, strategy
        As for `ThresholdCounts.calibration`. The legend gives the ECE over these bins or, for
        "isotonic", the miscalibration.

    Returns
    -------
    Axes

    Raises
    ------
    ValueError
        If a score lies outside [0, 1].

    Examples
    --------
    >>> import tpfp
    >>> from matplotlib.figure import Figure
    >>> counts = tpfp.evaluate([1, 0, 1, 0], [0.9, 0.7, 0.4, 0.2])
    >>> ax = calibration({"forest": counts}, n_bins=2, ax=Figure().subplots())
    >>> [text.get_text() for text in ax.get_legend().get_texts()]
    ['forest (ECE 0.25)', 'calibrated']
    """
    models, drawn = read_models(counts, None), []
    for model in models:
        points = model.counts._points
        shares = curves.shares_of(points, model.counts._highs)
        rows = curves.pooled(points, shares, uniform_edges(_BARS))[:2].sum(axis=0)
        drawn.append((curves.calibration(points, shares, n_bins, strategy), rows / rows.sum()))
    ax, tallest = axes_or_new(ax), max(bars.max() for _, bars in drawn)
    for model, (curve, bars) in zip(models, drawn, strict=True):
        dots = "o" if len(curve.rows) <= _MOST_DOTS else ""
        label = model.label(_error_of(curve))
        line = add_curve(ax, curve.predicted, curve.observed, label, marker=dots, markersize=4)
        tops, edges = _FLOOR + _BAR_HEIGHT * bars / tallest, np.linspace(0, 1, _BARS + 1)
        ax.stairs(tops, edges, baseline=_FLOOR, fill=True, color=line.get_color(), alpha=0.4)
    if all(line.get_label() != _DIAGONAL for line in ax.lines):
        ax.plot([0, 1], [0, 1], "--", color="0.55", linewidth=1, zorder=1, label=_DIAGONAL)
        ax.axhline(UNIT_RANGE[0], color="0.55", linewidth=0.8)
    finish(ax, "Predicted probability", "Share of positives", "best")
    ax.set_yticks([*np.linspace(0, 1, 6), _FLOOR + _BAR_HEIGHT / 2])
    ax.set_yticklabels([*(f"{tick:.1f}" for tick in ax.get_yticks()[:-1]), "Rows"])
    ax.set(xlim=UNIT_RANGE, ylim=(_FLOOR, UNIT_RANGE[1]), box_aspect=1)
    return ax


def _error_of(curve: curves.Calibration) -> str:
    if curve.miscalibration is not None:
        return f"miscalibration {curve.miscalibration:.2g}"
    return f"ECE {np.average(abs(curve.observed - curve.predicted), weights=curve.rows):.2g}"
