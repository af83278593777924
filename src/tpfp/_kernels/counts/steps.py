"""Go between cumulative counts and *steps*, each threshold's own positives and negatives."""

import numpy as np

from tpfp._kernels.forms import Points
from tpfp._kernels.sums import running_total
from tpfp._runtime import threads
from tpfp._runtime.arrays import Array


def steps_of(points: Points, start: int = 0, stop: int | None = None) -> tuple[Array, Array]:
    """Return the positives and the negatives at each of `thresholds[start:stop]`."""
    at = slice(start, stop)
    if points.steps is not None:
        return points.steps[0][at], points.steps[1][at]
    return points.tp[1:][at] - points.tp[:-1][at], points.fp[1:][at] - points.fp[:-1][at]


def narrow_steps(points: Points) -> tuple[Array, Array]:
    """Return the steps in the least room: most counts of distinct scores fit in a byte."""
    positive, negative = (
        steps if points.steps else steps.astype(np.min_scalar_type(steps.max(initial=0)))
        for steps in steps_of(points)
    )
    return positive, negative


def remainders(points: Points) -> tuple[Array, Array]:
    """Return FN and TN, laid out as `tp` and `fp` are."""
    if points.steps is None:
        return points.tp[-1] - points.tp, points.fp[-1] - points.fp
    fn, tn = (running_total(steps[::-1].copy())[::-1] for steps in points.steps)
    return fn, tn


def points_from_steps(thresholds: Array, positive: Array, negative: Array) -> Points:
    dtype = np.float64 if positive.dtype.kind == "f" else np.int64
    steps = np.asarray(positive, dtype), np.asarray(negative, dtype)
    tp, fp = threads.each(running_total, steps, len(thresholds))
    return Points(thresholds, tp, fp, steps if positive.dtype.kind == "f" else None)


def pool_steps(scores: Array, positive: Array, negative: Array) -> Points:
    """Count scores that come with their own positives and negatives and may repeat.

    NumPy's stable sort merges runs that are already in order in linear time, in any dtype.
    """
    order = np.argsort(scores, kind="stable")[::-1]
    scores = scores[order]
    firsts = np.flatnonzero(np.concatenate(([True], scores[1:] != scores[:-1])))
    thresholds = scores[firsts]
    if thresholds.dtype.kind == "f":
        thresholds[thresholds == 0] = 0  # -0.0 becomes 0.0, whichever came first
    pooled = (np.add.reduceat(steps[order], firsts) for steps in (positive, negative))
    return points_from_steps(thresholds, *pooled)
