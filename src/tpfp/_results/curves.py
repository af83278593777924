"""The curves of a table of counts, whether one encloses another, and bounds on their areas."""

import math
from bisect import bisect_left
from collections.abc import Callable
from operator import neg
from typing import Literal, NamedTuple

import numpy as np

from tpfp._inputs.exact import comparable
from tpfp._inputs.messages import NO_POSITIVES, warn_if_nan
from tpfp._kernels.counts import copy_into, pr_rates, remainders, roc_rates, steps_of
from tpfp._kernels.types import Points
from tpfp._runtime import sizes, threads
from tpfp._runtime.arrays import Array

_INFINITY = np.array([np.inf])
_ROUNDING = 1e-12


class RocCurve(NamedTuple):
    """`(fpr, tpr, thresholds)`, from (0, 0) at the threshold infinity down to the lowest score."""

    fpr: Array
    tpr: Array
    thresholds: Array

    def to_dict(self) -> dict[str, Array]:
        """Return the columns "fpr", "tpr" and "thresholds"."""
        return self._asdict()


class PrCurve(NamedTuple):
    """`(precision, recall, thresholds)`, from the lowest score up; a last (1, 0) has none."""

    precision: Array
    recall: Array
    thresholds: Array

    def to_dict(self) -> dict[str, Array]:
        """Return the columns "precision", "recall" and "thresholds", which ends in infinity."""
        return self._asdict() | {"thresholds": np.append(*comparable(self.thresholds, _INFINITY))}


def roc_curve(points: Points, drop_intermediate: bool = False) -> RocCurve:
    """`drop_intermediate` leaves out a point if the steps before and after it are the same."""
    if drop_intermediate:
        points = _thin(
            points,
            lambda positives, negatives: (
                (positives[:-1] != positives[1:]) | (negatives[:-1] != negatives[1:])
            ),
        )
    fpr, tpr = roc_rates(points.tp, points.fp)
    warn_if_nan(fpr[-1], "The false positive rate", "{y_true} has no negative row")
    warn_if_nan(tpr[-1], "The true positive rate", NO_POSITIVES)
    return RocCurve(fpr, tpr, _from_infinity(points))


def pr_curve(points: Points, drop_intermediate: bool = False) -> PrCurve:
    """`drop_intermediate` leaves out a point if both its neighbours have the same recall."""
    if drop_intermediate:
        points = _thin(points, lambda positives, _: (positives[:-1] != 0) | (positives[1:] != 0))
    thresholds = copy_into(np.empty_like(points.thresholds), points.thresholds[::-1])
    return PrCurve(*pr_rates(points.tp, points.fp), thresholds)


def det_curve(points: Points, drop_intermediate: bool) -> tuple[Array, Array, Array]:
    """From the highest threshold that misses nothing to the lowest that raises no false alarm."""
    fn = remainders(points)[0]
    first, last = int(points.fp.searchsorted(0, "right")) - 1, bisect_left(fn, 0, key=neg)
    kept: Array | slice = slice(last, first - 1 if first else None, -1)
    if drop_intermediate:
        rises = np.r_[True, steps_of(points)[0] != 0, True]
        corners = np.flatnonzero(rises[:-1] | rises[1:])
        first = corners[corners.searchsorted(first, "right") - 1]
        kept = corners[(first <= corners) & (corners <= last)][::-1]
    return points.fp[kept] / points.fp[-1], fn[kept] / fn[0], _from_infinity(points)[kept]


def _from_infinity(points: Points) -> Array:
    scores, infinity = comparable(points.thresholds, _INFINITY)
    thresholds = np.empty(len(scores) + 1, np.result_type(scores, infinity))
    thresholds[0] = np.inf
    copy_into(thresholds[1:], scores)
    return thresholds


def _thin(points: Points, needed: Callable[[Array, Array], Array]) -> Points:
    """Keep the first and last threshold, and those between whose adjoining steps are `needed`."""
    size = len(points.thresholds)
    if size <= 2:
        return points

    def choose(at: slice) -> Array:
        steps = steps_of(points, at.start + 1, at.stop + 2)
        return np.flatnonzero(needed(*steps)) + int(at.start + 1)

    blocks = threads.blocks(size - 2, sizes.CACHE_ROWS + 1)
    chosen = [np.arange(1), *threads.each(choose, blocks, size), np.array([size - 1])]
    ends = np.cumsum([*map(len, chosen)]).tolist()
    thresholds = np.empty(ends[-1], points.thresholds.dtype)
    tp, fp = (np.empty(ends[-1] + 1, counts.dtype) for counts in (points.tp, points.fp))
    tp[0] = fp[0] = 0
    pairs = (points.thresholds, thresholds), (points.tp[1:], tp[1:]), (points.fp[1:], fp[1:])

    def copy(part: int) -> None:
        at = slice(ends[part] - len(chosen[part]), ends[part])
        for column, kept in pairs:
            column.take(chosen[part], out=kept[at], mode="clip")  # "raise" would buffer

    threads.each(copy, range(len(chosen)), size)
    return Points(thresholds, tp, fp)


def dominates(first: Points, second: Points, curve: Literal["pr", "roc"]) -> bool:
    """Tell whether the first curve is nowhere below the second, and somewhere above it.

    At equal recall, the higher ROC curve has fewer false positives per negative, and the higher
    precision fewer per positive. Either way the curves are polylines in (FP, TP), so comparing
    them at their vertices settles every point between.
    """
    both = first, second
    positives = [points.tp.item(-1) for points in both]
    fp_units = positives if curve == "pr" else [points.fp.item(-1) for points in both]
    if not all(positives + fp_units):
        needs = "positive rows" if curve == "pr" else "both classes"
        raise ValueError(f"The {curve!r} curves cannot be compared: each needs {needs}.")

    exact = first.steps is None and second.steps is None
    scaled = _on_common_integers if exact else _as_fractions
    fp = scaled([points.fp for points in both], fp_units)
    tp = scaled([points.tp for points in both], positives)
    ours, theirs = (fp[0], tp[0]), (fp[1], tp[1])
    above, below = _sides(ours, theirs, exact)
    they_are_above, they_are_below = _sides(theirs, ours, exact)
    return (above or they_are_below) and not (below or they_are_above)


def _as_fractions(counts: list[Array], units: list[float]) -> list[Array]:
    return [values / unit for values, unit in zip(counts, units, strict=True)]


def _on_common_integers(counts: list[Array], units: list[int]) -> list[Array]:
    factors = [math.lcm(*units) // unit for unit in units]
    scaled = list(zip(counts, factors, strict=True))
    largest = max(max(values.item(-1), 1) * factor for values, factor in scaled)
    dtype = np.int64 if largest < 1 << 62 else object
    return [values.astype(dtype, copy=False) * factor for values, factor in scaled]


def _sides(
    curve: tuple[Array, Array], other: tuple[Array, Array], exact: bool
) -> tuple[bool, bool]:
    """Tell whether any vertex of `curve` lies above `other`, and whether any lies below.

    Positions along both are measured by x + y, so vertical stretches need no special case. Past
    its end, `other` stays at full recall.
    """
    (x, y), (other_x, other_y) = curve, other
    along, other_along = x + y, other_x + other_y
    if not exact:
        gap = y - np.interp(along, other_along, other_y)
        return bool(gap.max() > _ROUNDING), bool(gap.min() < -_ROUNDING)
    along = np.minimum(along, other_along[-1])
    start = np.maximum(other_along.searchsorted(along), 1) - 1
    dtype = np.int64 if int(other_along[-1]) * int(other_y[-1]) < 1 << 62 else object
    run, rise = (np.diff(values)[start].astype(dtype) for values in (other_along, other_y))
    gap = (y - other_y[start]) * run - (along - other_along[start]) * rise
    return bool(gap.max() > 0), bool(gap.min() < 0)


def roc_auc_bounds(area: float, points: Points, highs: Array | None) -> tuple[float, float]:
    """A coarsened table hides the order within each bin. `area` gave half to each such pair."""
    if highs is None or math.isnan(area):
        return area, area
    positives, negatives = (steps[highs != points.thresholds] for steps in steps_of(points))
    slack = (positives / points.tp[-1]) @ (negatives / points.fp[-1]) / 2
    return _around(area, slack, slack)


def average_precision_bounds(
    area: float, points: Points, highs: Array | None
) -> tuple[float, float]:
    """At best a bin's positives tie above its negatives; at worst they trickle in below them."""
    if highs is None or math.isnan(area):
        return area, area
    positives, negatives = steps_of(points)
    bins = np.flatnonzero((highs != points.thresholds) & (positives > 0))
    tp, fp, positives, negatives = (
        points.tp[bins],
        points.fp[bins],
        positives[bins],
        negatives[bins],
    )
    tied, best = (
        (tp + positives) / (tp + positives + fp + negatives),
        (tp + positives) / (tp + positives + fp),
    )
    before = tp + fp + negatives
    with np.errstate(all="ignore"):  # nothing comes before the first bin
        growth = np.clip(positives / before, 1e-300, 1e300)
        worst = np.where(before > 0, 1 - (fp + negatives) / before * (np.log1p(growth) / growth), 1)
    gain = positives / points.tp[-1]
    return _around(area, gain @ (tied - worst), gain @ (best - tied))


def _around(area: float, below: float, above: float) -> tuple[float, float]:
    return max(0.0, float(area - below) - _ROUNDING), min(1.0, float(area + above) + _ROUNDING)
