"""Sums for the areas straight from sorted words, with no curve in memory.

Among rows of one score the negatives come first, so a pair whose positive comes first is ranked
right, and any other is ranked wrong or tied.
"""

import math
from typing import Any

import numpy as np

from tpfp._kernels.areas.of_points import precision_term
from tpfp._kernels.areas.weighted import Shares, as_shares, scales_for
from tpfp._kernels.sums import TILE, add_exactly
from tpfp._runtime.arrays import Array
from tpfp._runtime.intrinsics import sweep
from tpfp._runtime.jit import helper

_STRETCH = 2048  # rows that are read several times, in the nearest cache
_SHORT_TIE = 10


def tile_for(rows: int) -> Array:
    """Allocate the counts that `count_precisions` writes and adds up, a stretch at a time."""
    return np.empty((2, 1 + min(rows, _STRETCH)), np.int64)


@helper
def _end_of_stretch(words: Array, start: int) -> int:
    stop = min(start + _STRETCH, len(words))
    while stop < len(words) and words[stop] >> 1 == words[stop - 1] >> 1:  # never cut a tie
        stop += 1
    return stop


@helper
def count_pairs(words: Array, tp: int) -> tuple[int, int]:
    """Go on from `tp` positives; return their new number, and twice the pairs ranked right."""
    twice_right = start = 0
    while start < len(words):
        stretch = words[start : _end_of_stretch(words, start)]
        before, places = tp, 0
        for first in range(0, len(stretch), _STRETCH):  # short enough for 32-bit sums
            part, found, own = stretch[first : first + _STRETCH], np.int32(0), np.int32(0)
            for i in range(len(part)):
                label = np.int32(part[i] & 1)
                found, own = np.int32(found + label), np.int32(own + (np.int32(i) & -label))
            tp, places = tp + int(found), places + int(own) + first * int(found)
        positives = tp - before
        not_right = places - (positives * (positives - 1) >> 1)
        twice_right += 2 * (tp * (len(stretch) - positives) - not_right) + _tied_pairs(stretch)
        start += len(stretch)
    return tp, twice_right


@helper
def _tied_pairs(words: Array) -> int:
    """Count them by their distance, in vectors; once a distance has none, no greater one has."""
    tied = 0
    for distance in range(1, _SHORT_TIE if len(words) <= 2 * _STRETCH else 0):
        later, found = words[distance:], np.int32(0)
        for i in range(len(later)):
            found = np.int32(found + (words[i] ^ later[i] == 1))
        if not found:
            return tied
        tied += int(found)
    tied = negatives = 0
    previous = words[0] >> 1
    for i in range(len(words)):
        label = int(words[i] & 1)
        negatives = (negatives if words[i] >> 1 == previous else 0) + 1 - label
        tied, previous = tied + (negatives & -label), words[i] >> 1
    return tied


@helper
def count_precisions(words: Array, unit: float, tile: Array) -> tuple[int, int]:
    """Return `precision_sum`. The counts go on from `tile[:, 0]`, and are left there."""
    tp, fp = tile[0], tile[1]
    coarse = fine = start = 0
    while start < len(words):
        stop = _end_of_stretch(words, start)
        count = sweep(words[start:stop], tp[0], fp[0], tp[1:], fp[1:])
        for i in range(count):
            limbs = precision_term(_float(tp[i]), _float(tp[i + 1]), _float(fp[i + 1]), unit)
            coarse, fine = coarse + limbs[0], fine + limbs[1]
        tp[0], fp[0], start = tp[count], fp[count], stop
    return coarse, fine


@helper
def _float(count: Any) -> Any:
    """Convert a count under 2^52 through its bits, as AVX2 has no vector conversion from int64."""
    return np.int64(count | 0x433 << 52).view(np.float64) - 2.0**52


@helper
def weigh_pairs(words: Array, load: Array, start: int) -> Shares:
    """The weights begin at `load[0, start]`."""
    sums = _sum_pairs(words, load[0, start:], (1.0, 1.0), load)
    scales = scales_for(sums)
    if scales[0] == scales[1] == 1:
        return as_shares(sums, sums)
    return as_shares(sums, _sum_pairs(words, load[0, start:], scales, load))


@helper
def _sum_pairs(words: Array, weights: Array, scales: tuple[float, float], load: Array) -> Shares:
    """Return sums in the place of shares."""
    tp = tp_error = fp = fp_error = right = right_error = wrong = wrong_error = 0.0
    level = level_error = 0.0  # the negative weight at the score where the last tile ended
    ups, acrosses, caps = load[1], load[2], load[3]
    for start in range(0, len(words), TILE):
        tile, tile_weights = words[start : start + TILE], weights[start:]
        for i in range(len(tile)):  # in vectors, these choices take no branches
            up = tile_weights[i] if tile[i] & 1 else 0.0
            ups[i], acrosses[i] = up * scales[0], (tile_weights[i] - up) * scales[1]
        later = words[start + 1 :]
        for i in range(min(len(tile), len(later))):
            caps[i] = math.inf if tile[i] >> 1 == later[i] >> 1 else 0.0
        tile_tp = tile_fp = tile_right = not_right = tied = 0.0
        tying = level + level_error
        for i in range(len(tile)):
            up, across = ups[i], acrosses[i]
            tied += up * tying
            tile_right += across * tile_tp
            not_right += up * tile_fp
            tile_tp, tile_fp, tying = tile_tp + up, tile_fp + across, tying + across
            tying = tying if tying < caps[i] else caps[i]
        if len(later) >= TILE and tile[0] >> 1 == later[TILE - 1] >> 1:
            level, level_error = add_exactly(level, level_error, tile_fp)
        else:
            level, level_error = tying, 0.0
        tile_right += tile_fp * (tp + tp_error) + tied / 2
        right, right_error = add_exactly(right, right_error, tile_right)
        not_right += tile_tp * (fp + fp_error)
        wrong, wrong_error = add_exactly(wrong, wrong_error, not_right - tied / 2)
        tp, tp_error = add_exactly(tp, tp_error, tile_tp)
        fp, fp_error = add_exactly(fp, fp_error, tile_fp)
    return tp + tp_error, fp + fp_error, right + right_error, wrong + wrong_error


@helper
def join_shares(higher: Shares, lower: Shares) -> Shares:
    """Return the shares of two sets of rows, all scores of one being above those of the other."""
    positives, negatives = higher[0] + lower[0], higher[1] + lower[1]
    if positives == 0 or negatives == 0:
        return positives, negatives, 0.0, 0.0
    ups = higher[0] / positives, lower[0] / positives
    acrosses = higher[1] / negatives, lower[1] / negatives
    above, below = ups[0] * acrosses[0], ups[1] * acrosses[1]
    right = above * higher[2] + below * lower[2] + ups[0] * acrosses[1]
    wrong = above * higher[3] + below * lower[3] + ups[1] * acrosses[0]
    return positives, negatives, right / (right + wrong), wrong / (right + wrong)
