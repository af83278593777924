"""Whether one curve encloses another.

At equal recall, the higher ROC curve is the one with fewer false positives per negative, and the
higher precision the one with fewer false positives per positive. Either way the curves are
polylines in (FP, TP), so comparing them at their vertices settles every point between.
"""

import math
from typing import Literal

import numpy as np

from tpfp._kernels.types import Points
from tpfp._runtime.arrays import Array

_WEIGHTED_TOLERANCE = 1e-12


def dominates(first: Points, second: Points, curve: Literal["pr", "roc"]) -> bool:
    both = first, second
    positives = [points.tp.item(-1) for points in both]
    fp_units = positives if curve == "pr" else [points.fp.item(-1) for points in both]
    if not all(positives + fp_units):
        needs = "positive rows" if curve == "pr" else "both classes"
        raise ValueError(f"The {curve!r} curves cannot be compared: each needs {needs}.")

    exact = first.steps is None and second.steps is None
    scaled = _on_common_integers if exact else _as_fractions
    across = scaled([points.fp for points in both], fp_units)
    up = scaled([points.tp for points in both], positives)
    ours, theirs = (across[0], up[0]), (across[1], up[1])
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
        return bool(gap.max() > _WEIGHTED_TOLERANCE), bool(gap.min() < -_WEIGHTED_TOLERANCE)
    along = np.minimum(along, other_along[-1])
    start = np.maximum(other_along.searchsorted(along), 1) - 1
    dtype = np.int64 if int(other_along[-1]) * int(other_y[-1]) < 1 << 62 else object
    run, rise = (np.diff(values)[start].astype(dtype) for values in (other_along, other_y))
    gap = (y - other_y[start]) * run - (along - other_along[start]) * rise
    return bool(gap.max() > 0), bool(gap.min() < 0)
