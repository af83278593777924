"""DeLong's variance of an unweighted AUC, and of the difference between two on the same rows.

A row's *placement* is the share of the other class that outscores it. The AUC is the negatives'
mean placement, and its variance is the sum of the squared standard errors of both classes' means.
"""

import math

import numpy as np

from tpfp._kernels.sums import TILE, total_of
from tpfp._kernels.types import Points
from tpfp._runtime import threads
from tpfp._runtime.arrays import Array, for_kernel
from tpfp._runtime.jit import kernel

_LIMB_BITS = 16


def variance(points: Points, auc: float) -> float:
    """Return the variance of `auc`, the AUC of these counts; NaN if a class has a single row."""

    def of_class(own: Array, other: Array, mean: float) -> float:
        def squares(at: slice) -> float:
            cuts = slice(at.start, at.stop + 1)
            return _squared_deviations(
                own[cuts], other[cuts], 2.0 * other[-1], mean, np.zeros(TILE)
            )

        rows = own.item(-1)
        total = math.fsum(threads.stream(squares, len(own) - 1))
        return total / (rows * (rows - 1)) if rows > 1 else math.nan

    return of_class(points.tp, points.fp, 1 - auc) + of_class(points.fp, points.tp, auc)


@kernel
def _squared_deviations(
    own: Array, other: Array, twice_others: float, mean: float, sums: Array
) -> float:
    """Sum the squared deviations of one class's placements from `mean`.

    Term `i` goes to `sums[i % TILE]`, so that vectors of any width add in the same order.
    """
    for start in range(0, len(own) - 1, TILE):
        own_tile = own[start : start + TILE + 1]
        other_tile = other[start:]
        for i in range(len(own_tile) - 1):
            deviation = (float(other_tile[i]) + float(other_tile[i + 1])) / twice_others - mean
            sums[i] += (own_tile[i + 1] - own_tile[i]) * deviation * deviation
    return total_of(sums)


def paired(positive: Array, one: Array, other: Array) -> tuple[float, float, float]:
    """Given two models' `placements`, return both AUCs and the variance of their difference.

    That is NaN if a class has a single row. All sums are exact integers, so the order of the rows
    cannot change a bit.
    """
    size = len(positive)
    positives = int(np.count_nonzero(positive))
    pairs = positives * (size - positives)

    def of_class(label: bool, rows: int) -> tuple[int, int, float]:
        def add_up(at: slice) -> tuple[int, ...]:
            sums = _paired_sums(for_kernel(positive[at]), label, one[at], other[at])
            return tuple(map(int, sums))

        a, b, highs, mixed, lows = map(sum, zip(*threads.stream(add_up, size), strict=True))
        squares = (highs << 2 * _LIMB_BITS) + (2 * mixed << _LIMB_BITS) + lows
        scaled_squares = rows * squares - (a - b) ** 2
        return a, b, scaled_squares / (4 * pairs**2 * (rows - 1)) if rows > 1 else math.nan

    a, b, from_negatives = of_class(False, size - positives)
    from_positives = of_class(True, positives)[2]
    return a / (2 * pairs), b / (2 * pairs), from_positives + from_negatives


@kernel
def _paired_sums(
    positive: Array, label: bool, one: Array, other: Array
) -> tuple[int, int, int, int, int]:
    """Sum one class's placements, and their squared differences in limbs that cannot overflow."""
    first = second = highs = mixed = lows = np.int64(0)
    for i in range(len(positive)):
        member = np.int64(positive[i] == label)
        a, b = np.int64(one[i]) * member, np.int64(other[i]) * member
        high, low = (a - b) >> _LIMB_BITS, (a - b) & ((1 << _LIMB_BITS) - 1)
        first, second = first + a, second + b
        highs += high * high
        mixed += high * low
        lows += low * low
    return first, second, highs, mixed, lows  # type: ignore[return-value]
