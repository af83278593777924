"""Metrics that look between the points, where TP and FP grow linearly through a tie."""

import math
from bisect import bisect_left, bisect_right
from typing import Any, Literal

import numpy as np

from tpfp._kernels.counts import steps_of
from tpfp._kernels.types import Points
from tpfp._runtime import threads
from tpfp._runtime.arrays import Array


def pr_auc(points: Points) -> float:
    """Integrate precision over recall, in closed form; NaN without positives."""
    if not points.tp[-1]:
        return math.nan

    def integrate(at: slice) -> tuple[float, float]:
        up, across = steps_of(points, at.start, at.stop)
        rises = np.flatnonzero(up)
        tp, fp, up = points.tp[at][rises], points.fp[at][rises], up[rises]
        gain = up / points.tp[-1]
        return (gain * mean_precisions(tp, fp, up, across[rises])).sum(), gain.sum()

    area, recall = map(
        math.fsum, zip(*threads.stream(integrate, len(points.thresholds)), strict=True)
    )
    return min(1.0, area / recall)


def mean_precisions(tp: Array, fp: Array, up: Array, across: Array) -> Array:
    """Return the mean precision along each step, given the counts before it and its own.

    Precision moves from its value before the step toward the step's own. Its mean gives the former
    the share log(1 + u) / u, where u is the step's rows over the rows before.
    """
    before, step = tp + fp, up + across
    with np.errstate(all="ignore"):  # nothing comes before the first step
        growth, own = np.maximum(step / before, np.finfo(np.float64).tiny), up / step
        pull = (tp / before - own) * (np.log1p(growth) / growth)
    return np.asarray(own + np.where(np.isinf(growth), 0, pull))


def break_even(points: Points) -> float:
    """Return the recall where as many rows are called positive as are; NaN without positives."""
    tp, fp, positives = points.tp, points.fp, points.tp.item(-1)
    if not positives:
        return math.nan
    step = bisect_left(range(len(tp)), positives, key=lambda i: tp.item(i) + fp.item(i)) - 1
    up, across = (steps.item() for steps in steps_of(points, step, step + 1))
    room = positives - tp.item(step) - fp.item(step)
    return float(min(1.0, (tp.item(step) + room * (up / (up + across))) / positives))


def partial_auc(
    points: Points, axis: Literal["fpr", "tpr"], low: float, high: float, standardized: bool
) -> float:
    """Return the area under the ROC curve over a range of FPR, or right of it over one of TPR.

    It is NaN for one class.
    """
    if not (points.tp[-1] and points.fp[-1]):
        return math.nan
    if axis == "fpr":
        filled = _mean_rate(points.fp, points.tp, low, high)
        missed, missed_by_chance = 1 - filled, ((1 - low) + (1 - high)) / 2
    else:
        missed, missed_by_chance = _mean_rate(points.tp, points.fp, low, high), (low + high) / 2
        filled = 1 - missed
    return float(standardize(missed, missed_by_chance)) if standardized else filled * (high - low)


def standardize(missed: Any, missed_by_chance: float) -> Any:
    """Put an area on McClish's scale, which has chance at 0.5 and perfection at 1."""
    return 1 - missed / missed_by_chance / 2


def standardized_partial_auc(points: Points, max_fpr: float) -> float:
    return partial_auc(points, "fpr", 0.0, max_fpr, standardized=True)


def _mean_rate(along: Array, heights: Array, low: float, high: float) -> float:
    """Return the mean of one class's rate while the other's runs from `low` to `high`."""
    first = bisect_right(along, low, key=lambda count: count / along[-1]) - 1
    last = bisect_left(along, high, key=lambda count: count / along[-1])

    def integrate(at: slice) -> tuple[float, float]:
        corners = slice(first + at.start, first + at.stop + 1)
        x, y = along[corners] / along[-1], heights[corners] / heights[-1]
        for end, inner, limit in ((0, 1, max(low, x[0])), (-1, -2, min(high, x[-1]))):
            if limit != x[end]:  # keep the part of this step that is in the range
                y[end] = y[inner] + (y[end] - y[inner]) * ((limit - x[inner]) / (x[end] - x[inner]))
                x[end] = limit
        widths = np.diff(x) / (high - low)
        return (widths * (y[:-1] + y[1:])).sum() / 2, widths.sum()

    area, width = map(math.fsum, zip(*threads.stream(integrate, last - first), strict=True))
    return min(1.0, area / width)
