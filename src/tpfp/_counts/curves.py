"""The ROC, precision-recall and DET curves of a table of counts."""

from bisect import bisect_left
from collections.abc import Callable
from operator import neg
from typing import NamedTuple

import numpy as np

from tpfp._counts.undefined import NO_POSITIVES, warn_if_nan
from tpfp._inputs.exact import comparable
from tpfp._kernels.counts import copy_into, pr_rates, remainders, roc_rates, steps_of
from tpfp._kernels.types import Points
from tpfp._runtime import threads
from tpfp._runtime.arrays import Array

_INFINITY = np.array([np.inf])


class RocCurve(NamedTuple):
    """From (0, 0), whose threshold is infinity, down to the lowest score."""

    fpr: Array
    tpr: Array
    thresholds: Array

    def to_dict(self) -> dict[str, Array]:
        """Return the columns "fpr", "tpr" and "thresholds"."""
        return self._asdict()


class PrCurve(NamedTuple):
    """From the lowest score up, then a last point (precision 1, recall 0) without a threshold."""

    precision: Array
    recall: Array
    thresholds: Array

    def to_dict(self) -> dict[str, Array]:
        """Return the columns "precision", "recall" and "thresholds", which ends in infinity."""
        return self._asdict() | {"thresholds": np.append(*comparable(self.thresholds, _INFINITY))}


RocCurve.__module__ = PrCurve.__module__ = "tpfp"  # pickles must not name private modules


def roc_curve(points: Points, drop_intermediate: bool = False) -> RocCurve:
    """`drop_intermediate` leaves out a point if the steps before and after it are the same."""
    if drop_intermediate:
        points = _thin(points, lambda up, across: (up[:-1] != up[1:]) | (across[:-1] != across[1:]))
    fpr, tpr = roc_rates(points.tp, points.fp)
    warn_if_nan(fpr[-1], "The false positive rate", "y_true has no negative row")
    warn_if_nan(tpr[-1], "The true positive rate", NO_POSITIVES)
    return RocCurve(fpr, tpr, _from_infinity(points))


def pr_curve(points: Points, drop_intermediate: bool = False) -> PrCurve:
    """`drop_intermediate` leaves out a point if both its neighbours have the same recall."""
    if drop_intermediate:
        points = _thin(points, lambda up, _: (up[:-1] != 0) | (up[1:] != 0))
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
        return np.flatnonzero(needed(*steps)) + int(at.start + 2)

    kept = np.concatenate([[0, 1], *threads.stream(choose, size - 2), [size]])
    columns = (points.thresholds, kept[1:] - 1), (points.tp, kept), (points.fp, kept)
    thresholds, tp, fp = threads.each(lambda pair: pair[0].take(pair[1]), columns, len(kept))
    return Points(thresholds, tp, fp)
