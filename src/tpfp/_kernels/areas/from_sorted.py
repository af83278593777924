"""The areas of rows that fit in cache, summed from their sorted words with no curve in memory.

Among rows of one score the negatives come first. So a pair whose positive comes first is
concordant, and any other pair is discordant or tied.
"""

import math
from functools import cache
from typing import Any, TypeAlias

import numpy as np

from tpfp._kernels.areas.from_counts import (
    NO_PAIRS,
    Concordance,
    as_concordance,
    corrected,
    precision_sum,
    precision_term,
    precision_unit,
    scales_for,
    with_tile,
)
from tpfp._kernels.counts import sweep_weights
from tpfp._kernels.sort import RawRows, allocate_payload, encoding_of, raw_rows_of, sort_rows
from tpfp._kernels.sums import TILE, accumulate, add_exactly
from tpfp._runtime.arrays import Array, for_kernel
from tpfp._runtime.intrinsics import sweep
from tpfp._runtime.jit import helper, kernel

# The ROC AUC, the positives, and the sum of their precisions as two fixed-point limbs.
AreaSums: TypeAlias = tuple[float, float, int, int]
INVALID: AreaSums = math.nan, -1.0, 0, 0
_NO_TILE = np.empty((2, 1), np.int64)  # tells `count_rows` to skip the precisions

_CHUNK_ROWS = 2048  # rows that are read several times, and so must fit the L1 cache
_SHORT_TIE = 10


def sums_in_cache(
    labels: Array, scores: Array, weights: Array | None, precision: bool, limit: float = math.inf
) -> AreaSums:
    """Check, sort and sum the rows in one kernel call.

    The labels are contiguous flags or, without weights, int64. The result is `INVALID` for a NaN
    score, a label other than 0 and 1, or a weight outside [0, limit).
    """
    word, constants, is_float = _layout_of(scores.dtype)
    # The kernels take every dtype's bits as floats, so that float scores need no view.
    if is_float:
        bits = np.ascontiguousarray(scores)
    else:
        bits = raw_rows_of(labels, scores).bits.view(f"f{word.itemsize}")
    scratch = np.empty((3, len(bits)), word)
    if weights is None:
        tile = allocate_tile(len(bits)) if precision else _NO_TILE
        return _count_rows.run(labels, bits, constants, scratch, tile)
    weights_and_limit = for_kernel(weights), limit
    payload = allocate_payload(len(bits))
    return _weigh_rows.run(labels, bits, constants, weights_and_limit, precision, scratch, payload)


@cache
def _layout_of(dtype: np.dtype[Any]) -> tuple[np.dtype[Any], tuple[int, int, int], bool]:
    encoding = encoding_of(dtype)
    return encoding.word, encoding[2:], dtype.char in "fd"


@kernel
def _count_rows(
    labels: Array, bits: Array, encoding: tuple[int, int, int], scratch: Array, tile: Array
) -> AreaSums:
    """Return `count_rows`, or `INVALID` if a label is neither 0 nor 1."""
    seen = 0
    for i in range(len(labels)):
        seen |= int(labels[i])
    raw = RawRows(bits.view(scratch.dtype), labels, *encoding)
    return INVALID if seen >> 1 else count_rows(raw, scratch, tile)


@kernel
def _weigh_rows(
    labels: Array,
    bits: Array,
    encoding: tuple[int, int, int],
    weights_and_limit: tuple[Array, float],
    precision: bool,
    scratch: Array,
    payload: Array,
) -> AreaSums:
    """Return `weigh_rows`, or `INVALID` if a weight is negative, NaN or not below the limit."""
    weights, limit = weights_and_limit
    valid = True
    for i in range(len(weights)):
        valid &= (weights[i] >= 0) & (weights[i] < limit)
    raw = RawRows(bits.view(scratch.dtype), labels, *encoding)
    return weigh_rows(raw, weights, precision, scratch, payload) if valid else INVALID


@helper
def count_rows(raw: RawRows, scratch: Array, tile: Array) -> AreaSums:
    """Sort and sum unweighted rows. Precisions are summed if `tile` has over one column."""
    size = len(raw.bits)
    boundary = sort_rows(raw, None, scratch, None)
    if boundary < 0:
        return INVALID
    halves = scratch[0, :boundary], scratch[0, boundary:size]
    tp = twice_concordant = coarse = fine = 0
    for words in halves:
        tp, pairs = count_pairs(words, tp)
        twice_concordant += pairs
    if tile.shape[1] > 1:
        tile[0, 0] = tile[1, 0] = 0
        for words in halves:
            limbs = count_precisions(words, precision_unit(float(tp)), tile)
            coarse, fine = coarse + limbs[0], fine + limbs[1]
    auc = twice_concordant / (2 * tp * (size - tp)) if 0 < tp < size else math.nan
    return auc, tp, coarse, fine


@helper
def weigh_rows(
    raw: RawRows, weights: Array, precision: bool, scratch: Array, payload: Array
) -> AreaSums:
    """Sort and sum weighted rows. Without `precision`, only the AUC is filled in."""
    boundary = sort_rows(raw, weights, scratch, payload)
    if boundary < 0:
        return INVALID
    higher, lower = scratch[0, :boundary], scratch[0, boundary : len(weights)]
    concordance = merge_concordance(
        weigh_pairs(higher, payload, 0), weigh_pairs(lower, payload, boundary)
    )
    count = 0
    if precision:
        count = sweep_weights(higher, payload[0], payload[1], payload[2])
        count += sweep_weights(lower, payload[0, boundary:], payload[1, count:], payload[2, count:])
    tp, fp = payload[0, : count + 1], payload[3]
    tp[0] = fp[0] = 0
    accumulate(payload[1, :count], tp[1:])
    accumulate(payload[2, :count], fp[1:])
    coarse, fine = precision_sum(tp, fp, precision_unit(tp[count]))
    auc = concordance[2] if concordance[0] and concordance[1] else math.nan
    return auc, tp[count], coarse, fine


def allocate_tile(rows: int) -> Array:
    """Allocate the counts that `count_precisions` keeps for one chunk of rows."""
    return np.empty((2, 1 + min(rows, _CHUNK_ROWS)), np.int64)


@helper
def end_of_chunk(words: Array, start: int) -> int:
    stop = min(start + _CHUNK_ROWS, len(words))
    while stop < len(words) and words[stop] >> 1 == words[stop - 1] >> 1:  # never cut a tie
        stop += 1
    return stop


@helper
def count_pairs(words: Array, tp: int) -> tuple[int, int]:
    """Continue from `tp` positives; return their new number and twice the concordant pairs.

    This is the Mann-Whitney rank sum, taken a chunk at a time.
    """
    twice_concordant = start = 0
    while start < len(words):
        chunk = words[start : end_of_chunk(words, start)]
        before = tp
        rank_sum = 0
        for first in range(0, len(chunk), _CHUNK_ROWS):  # short enough for 32-bit sums
            part = chunk[first : first + _CHUNK_ROWS]
            part_positives = np.int32(0)
            part_rank_sum = np.int32(0)
            for i in range(len(part)):
                label = np.int32(part[i] & 1)
                part_positives = np.int32(part_positives + label)
                part_rank_sum = np.int32(part_rank_sum + (np.int32(i) & -label))
            tp += int(part_positives)
            rank_sum = rank_sum + int(part_rank_sum) + first * int(part_positives)
        positives = tp - before
        not_concordant = rank_sum - (positives * (positives - 1) >> 1)
        twice_concordant += 2 * (tp * (len(chunk) - positives) - not_concordant)
        twice_concordant += _tied_pairs(chunk)
        start += len(chunk)
    return tp, twice_concordant


@helper
def _tied_pairs(words: Array) -> int:
    """Count the pairs of a positive and a negative with equal scores.

    Short ties are counted by the distance between the two rows, which vectorises. Once one distance
    has no such pair, no greater distance has.
    """
    tied = 0
    for distance in range(1, _SHORT_TIE if len(words) <= 2 * _CHUNK_ROWS else 0):
        later = words[distance:]
        count = np.int32(0)
        for i in range(len(later)):
            count = np.int32(count + (words[i] ^ later[i] == 1))
        if not count:
            return tied
        tied += int(count)
    tied = negatives = 0
    previous = words[0] >> 1
    for i in range(len(words)):
        label = int(words[i] & 1)
        negatives = (negatives if words[i] >> 1 == previous else 0) + 1 - label
        tied += negatives & -label
        previous = words[i] >> 1
    return tied


@helper
def count_precisions(words: Array, unit: float, tile: Array) -> tuple[int, int]:
    """Return `precision_sum` of these words. `tile[:, 0]` carries TP and FP between calls."""
    tp, fp = tile[0], tile[1]
    coarse = fine = start = 0
    while start < len(words):
        stop = end_of_chunk(words, start)
        count = sweep(words[start:stop], tp[0], fp[0], tp[1:], fp[1:])
        for i in range(count):
            limbs = precision_term(_float(tp[i]), _float(tp[i + 1]), _float(fp[i + 1]), unit)
            coarse, fine = coarse + limbs[0], fine + limbs[1]
        tp[0] = tp[count]
        fp[0] = fp[count]
        start = stop
    return coarse, fine


@helper
def _float(count: Any) -> Any:
    """Convert a count under 2^52 through its bits, as AVX2 has no vector conversion from int64."""
    return np.int64(count | 0x433 << 52).view(np.float64) - 2.0**52


@helper
def weigh_pairs(words: Array, payload: Array, start: int) -> Concordance:
    """Return the concordance of sorted words whose weights begin at `payload[0, start]`."""
    sums = _sum_pairs(words, payload[0, start:], (1.0, 1.0), payload)
    scales = scales_for(sums)
    if scales[0] == scales[1] == 1:
        return as_concordance(sums, sums)
    return as_concordance(sums, _sum_pairs(words, payload[0, start:], scales, payload))


@helper
def _sum_pairs(
    words: Array, weights: Array, scales: tuple[float, float], payload: Array
) -> Concordance:
    """Return both classes' scaled weights, and the weights of concordant and discordant pairs."""
    sums = errors = NO_PAIRS
    carried = carried_error = 0.0  # the negative weight at the score where the last tile ended
    positives = payload[1]
    negatives = payload[2]
    tie_masks = payload[3]  # infinite within a tie, and 0 at its end to reset `tied_negatives`
    for start in range(0, len(words), TILE):
        tile = words[start : start + TILE]
        tile_weights = weights[start:]
        for i in range(len(tile)):  # a loop of its own vectorises, and so has no branches
            positive = tile_weights[i] if tile[i] & 1 else 0.0
            positives[i] = positive * scales[0]
            negatives[i] = (tile_weights[i] - positive) * scales[1]
        later = words[start + 1 :]
        for i in range(min(len(tile), len(later))):
            tie_masks[i] = math.inf if tile[i] >> 1 == later[i] >> 1 else 0.0
        tile_tp = tile_fp = tile_concordant = not_concordant = tied = 0.0
        tied_negatives = carried + carried_error
        for i in range(len(tile)):
            positive, negative = positives[i], negatives[i]
            tied += positive * tied_negatives
            tile_concordant += negative * tile_tp
            not_concordant += positive * tile_fp
            tile_tp += positive
            tile_fp += negative
            tied_negatives += negative
            tied_negatives = tied_negatives if tied_negatives < tie_masks[i] else tie_masks[i]
        if len(later) >= TILE and tile[0] >> 1 == later[TILE - 1] >> 1:
            carried, carried_error = add_exactly(carried, carried_error, tile_fp)
        else:
            carried = tied_negatives
            carried_error = 0.0
        twice = 2 * tile_concordant + tied, 2 * not_concordant - tied
        sums, errors = with_tile(sums, errors, (tile_tp, tile_fp, twice[0], twice[1]))
    return corrected(sums, errors)


@helper
def merge_concordance(higher: Concordance, lower: Concordance) -> Concordance:
    """Combine two sets of rows, where every score of `higher` is above all those of `lower`."""
    positives, negatives = higher[0] + lower[0], higher[1] + lower[1]
    if positives == 0 or negatives == 0:
        return positives, negatives, 0.0, 0.0
    positive_shares = higher[0] / positives, lower[0] / positives
    negative_shares = higher[1] / negatives, lower[1] / negatives
    above = positive_shares[0] * negative_shares[0]
    below = positive_shares[1] * negative_shares[1]
    concordant = above * higher[2] + below * lower[2] + positive_shares[0] * negative_shares[1]
    discordant = above * higher[3] + below * lower[3] + positive_shares[1] * negative_shares[0]
    total = concordant + discordant
    return positives, negatives, concordant / total, discordant / total
