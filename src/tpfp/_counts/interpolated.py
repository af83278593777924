"""Metrics that look between the points, where TP and FP grow linearly through a tie."""

import math
from bisect import bisect_left

import numpy as np

from tpfp._kernels import threads
from tpfp._kernels.rows import Points
from tpfp._kernels.steps import steps_of


def pr_auc(points: Points) -> float:
    """Integrate precision over recall, in closed form; NaN without positives.

    Along a step, precision moves from its value before the step toward the step's own. Its mean
    gives the former the share log(1 + u) / u, where u is the step's rows over the rows before.
    """
    if not points.tp[-1]:
        return math.nan

    def integrate(at: slice) -> tuple[float, float]:
        up, across = steps_of(points, at.start, at.stop)
        rises = np.flatnonzero(up)
        tp, up = points.tp[at][rises], up[rises]
        before, step = tp + points.fp[at][rises], up + across[rises]
        with np.errstate(all="ignore"):  # nothing comes before the first step
            growth = np.maximum(step / before, np.finfo(np.float64).tiny)
            own = up / step
            pull = np.where(np.isinf(growth), 0, (tp / before - own) * (np.log1p(growth) / growth))
        gain = up / points.tp[-1]
        return (gain * (own + pull)).sum(), gain.sum()

    area, recall = map(
        math.fsum, zip(*threads.stream(integrate, len(points.thresholds)), strict=True)
    )
    return min(1.0, area / recall)


def break_even(points: Points) -> float:
    """Return the recall where as many rows are called positive as are; NaN without positives."""
    tp, fp, positives = points.tp, points.fp, points.tp.item(-1)
    if not positives:
        return math.nan
    step = bisect_left(range(len(tp)), positives, key=lambda i: tp.item(i) + fp.item(i)) - 1
    up, across = (steps.item() for steps in steps_of(points, step, step + 1))
    room = positives - tp.item(step) - fp.item(step)
    return float(min(1.0, (tp.item(step) + room * (up / (up + across))) / positives))


def standardized_partial_auc(points: Points, max_fpr: float) -> float:
    """Return the area up to `max_fpr` on McClish's scale: chance is 0.5, perfect is 1."""
    positives, negatives = points.tp.item(-1), points.fp.item(-1)
    if not (positives and negatives):
        return math.nan
    stop = bisect_left(points.fp, max_fpr, key=lambda fp: fp / negatives) + 1
    fpr, miss = points.fp[:stop] / negatives, 1 - points.tp[:stop] / positives
    miss[-1] = miss[-2] + (miss[-1] - miss[-2]) * ((max_fpr - fpr[-2]) / (fpr[-1] - fpr[-2]))
    fpr[-1] = max_fpr
    mean_miss = (np.diff(fpr) / max_fpr * (miss[:-1] + miss[1:])).sum() / 2
    return float(1 - mean_miss / (2 - max_fpr))
