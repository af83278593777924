"""What the areas could be, where each bin of a coarsened table hides the order of its rows."""

import math

import numpy as np

from tpfp._kernels.counts import steps_of
from tpfp._kernels.types import Points
from tpfp._runtime.arrays import Array

_ROUNDING = 1e-12


def roc_auc_bounds(area: float, points: Points, highs: Array | None) -> tuple[float, float]:
    """`area` gave half to each pair within a bin, which may deserve nothing or all."""
    if highs is None or math.isnan(area):
        return area, area
    up, across = (steps[highs != points.thresholds] for steps in steps_of(points))
    doubt = (up / points.tp[-1]) @ (across / points.fp[-1]) / 2
    return _around(area, doubt, doubt)


def average_precision_bounds(
    area: float, points: Points, highs: Array | None
) -> tuple[float, float]:
    """At best a bin's positives tie above its negatives; at worst they trickle in below them."""
    if highs is None or math.isnan(area):
        return area, area
    up, across = steps_of(points)
    bins = np.flatnonzero((highs != points.thresholds) & (up > 0))
    tp, fp, up, across = points.tp[bins], points.fp[bins], up[bins], across[bins]
    tied, best = (tp + up) / (tp + up + fp + across), (tp + up) / (tp + up + fp)
    before = tp + fp + across
    with np.errstate(all="ignore"):  # nothing comes before the first bin
        growth = np.clip(up / before, 1e-300, 1e300)
        worst = np.where(before > 0, 1 - (fp + across) / before * (np.log1p(growth) / growth), 1)
    gain = up / points.tp[-1]
    return _around(area, gain @ (tied - worst), gain @ (best - tied))


def _around(area: float, below: float, above: float) -> tuple[float, float]:
    return max(0.0, float(area - below) - _ROUNDING), min(1.0, float(area + above) + _ROUNDING)
