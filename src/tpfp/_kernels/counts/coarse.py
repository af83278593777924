"""Bound a table's size by pooling neighbouring scores into *bins*, in a way that still adds.

Every score has a fixed *place* on an integer scale, and a bin is the scores whose places agree
above `shift` bits. The shift is the least that leaves few enough bins in use. More rows can only
raise it, and wider bins are unions of narrower ones, so the order of the rows cannot matter.

Saved states depend on the scale: it must never change.
"""

import sys
from typing import Any, NamedTuple

import numpy as np

from tpfp._kernels.counts.steps import points_from_steps, steps_of
from tpfp._kernels.forms import Points
from tpfp._kernels.sort import float_bits
from tpfp._runtime import threads
from tpfp._runtime.arrays import Array, for_kernel
from tpfp._runtime.intrinsics import bit_length
from tpfp._runtime.jit import helper, kernel

EXACT = -1  # the shift of a table that has no bins
_BINADE, _HALF, _LARGEST = 1 << 52, 1022 << 52, (2047 << 52) - 1  # in bits of a float64


class Binned(NamedTuple):
    """A bin's counts sit at its lowest score. A higher score, if it has any, marks its top."""

    points: Points
    shift: int = EXACT


def coarsen(table: Binned, most: int) -> Binned:
    points, size = table.points, len(table.points.thresholds)
    if not size or (table.shift == EXACT and size <= most):
        return table
    places = np.empty(size, np.int64)
    scores = points.thresholds
    if scores.dtype.char in "Og":
        scores = scores.clip(-sys.float_info.max, sys.float_info.max)
    scores = np.asarray(scores, np.float64)  # rounding may join scores, but cannot swap them
    threads.stream(lambda at: _find_places(for_kernel(scores[at]), places[at]), size)
    cuts = np.zeros(65, np.int64)
    _count_cuts(places, cuts)
    bins_by_shift = size - cuts.cumsum()
    shift = max(table.shift, int(np.argmax(bins_by_shift <= most)))

    places >>= shift
    firsts = np.append(0, np.flatnonzero(places[1:] != places[:-1]) + 1)
    ends = np.column_stack([firsts, np.append(firsts[1:], size) - 1])
    kept = np.column_stack([ends[:, 0] < ends[:, 1], np.ones(len(ends), np.bool_)])
    if points.steps is None:
        sums = [np.diff(counts[np.append(firsts, size)]) for counts in (points.tp, points.fp)]
    else:
        sums = [np.add.reduceat(steps, firsts) for steps in points.steps]
    positive, negative = (np.column_stack([0 * steps, steps])[kept] for steps in sums)
    return Binned(points_from_steps(points.thresholds[ends[kept]], positive, negative), shift)


def bins_of(table: Binned) -> tuple[Points, Array | None]:
    """Return a point per bin, at its lowest score, and if any bin has more, each one's highest."""
    if table.shift == EXACT:
        return table.points, None
    scores, (positive, negative) = table.points.thresholds, steps_of(table.points)
    counted = (positive > 0) | (negative > 0)
    lows = np.flatnonzero(counted)
    highs = scores[np.append(0, lows[:-1] + 1)]
    points = points_from_steps(scores[lows], positive[lows], negative[lows])
    return points, None if counted.all() else highs


@helper
def _from_half(value: float) -> Any:
    """Roughly the log of the number of doublings from 0.5 to `abs(value)`, with their sign."""
    doublings = min(float_bits(abs(value)), _LARGEST) - _HALF
    size = float_bits(abs(doublings) + _BINADE) - float_bits(_BINADE)
    return size if doublings >= 0 else -size


@kernel
def _find_places(scores: Array, places: Array) -> None:
    """The scale rises with the score. It is as fine below 1 as above 0, where models pile up.

    Dropping a float's low bits would put all probabilities over 0.998 into one bin.
    """
    unit = -_from_half(0.0)
    for i in range(len(scores)):
        score = scores[i]
        if score < 0:
            place = -2 * unit - _from_half(score)
        elif score > 1:
            place = unit + _from_half(score)
        else:
            place = _from_half(min(score, 1 - score))
            place = place if score <= 0.5 else -place
        places[i] = place + (1 << 58)


@kernel
def _count_cuts(places: Array, cuts: Array) -> None:
    """Count the neighbours by the least shift that puts them into one bin."""
    for i in range(len(places) - 1):
        cuts[np.uint64(bit_length(places[i] ^ places[i + 1]))] += 1
