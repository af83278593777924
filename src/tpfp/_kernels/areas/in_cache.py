"""The areas of rows that fit in cache: checked, sorted and summed in one kernel call."""

import math
from typing import TypeAlias

import numpy as np

from tpfp._kernels.areas.of_points import precision_sum, precision_unit
from tpfp._kernels.areas.of_words import (
    count_pairs,
    count_precisions,
    join_shares,
    tile_for,
    weigh_pairs,
)
from tpfp._kernels.counts import sweep_weights
from tpfp._kernels.sort import Source, encoding_of, load_for, sort_rows
from tpfp._kernels.sums import accumulate
from tpfp._runtime.arrays import WORDS, Array, for_kernel
from tpfp._runtime.jit import helper, kernel

# The ROC AUC, the positives, and the two limbs of their precisions if those were asked for.
Sums: TypeAlias = tuple[float, float, int, int]
REFUSED: Sums = math.nan, -1.0, 0, 0
_NO_TILE = tile_for(0)


def sums_in_cache(
    labels: Array, scores: Array, weights: Array | None, precision: bool, limit: float = math.inf
) -> Sums:
    """The positives are -1 for a NaN score, a label but 0 and 1, or a weight outside [0, limit).

    The labels are contiguous flags or, without weights, int64.
    """
    encoding = encoding_of(scores.dtype)
    dtype, word, coding = encoding[0], encoding[1], encoding[2:]
    bits = for_kernel(scores.view(dtype), None if dtype is word else WORDS)
    room = np.empty((3, len(bits)), word)
    if weights is None:
        tile = tile_for(len(bits)) if precision else _NO_TILE
        return _count_rows.run(labels, bits, coding, room, tile)
    limited, load = (for_kernel(weights), limit), load_for(len(bits))
    return _weigh_rows.run(labels, bits, coding, limited, precision, room, load)


@kernel
def _count_rows(
    labels: Array, bits: Array, coding: tuple[int, int, int], room: Array, tile: Array
) -> Sums:
    seen = 0
    for i in range(len(labels)):
        seen |= int(labels[i])
    return REFUSED if seen >> 1 else count_rows(Source(bits, labels, *coding), room, tile)


@kernel
def _weigh_rows(
    labels: Array,
    bits: Array,
    coding: tuple[int, int, int],
    limited: tuple[Array, float],
    precision: bool,
    room: Array,
    load: Array,
) -> Sums:
    (weights, limit), within = limited, True
    for i in range(len(weights)):
        within &= (weights[i] >= 0) & (weights[i] < limit)
    source = Source(bits, labels, *coding)
    return weigh_rows(source, weights, precision, room, load) if within else REFUSED


@helper
def count_rows(source: Source, room: Array, tile: Array) -> Sums:
    """Precisions are summed if the `tile` has room for them."""
    size, meet = len(source.bits), sort_rows(source, None, room, None)
    if meet < 0:
        return REFUSED
    halves = room[0, :meet], room[0, meet:size]
    tp = twice_right = coarse = fine = 0
    for words in halves:
        tp, found = count_pairs(words, tp)
        twice_right += found
    if tile.shape[1] > 1:
        tile[0, 0] = tile[1, 0] = 0
        for words in halves:
            limbs = count_precisions(words, precision_unit(float(tp)), tile)
            coarse, fine = coarse + limbs[0], fine + limbs[1]
    return twice_right / (2 * tp * (size - tp)) if 0 < tp < size else math.nan, tp, coarse, fine


@helper
def weigh_rows(source: Source, weights: Array, precision: bool, room: Array, load: Array) -> Sums:
    meet = sort_rows(source, weights, room, load)
    if meet < 0:
        return REFUSED
    higher, lower = room[0, :meet], room[0, meet : len(weights)]
    shares, count = join_shares(weigh_pairs(higher, load, 0), weigh_pairs(lower, load, meet)), 0
    if precision:
        count = sweep_weights(higher, load[0], load[1], load[2])
        count += sweep_weights(lower, load[0, meet:], load[1, count:], load[2, count:])
    tp, fp = load[0, : count + 1], load[3]
    tp[0] = fp[0] = 0
    accumulate(load[1, :count], tp[1:])
    accumulate(load[2, :count], fp[1:])
    coarse, fine = precision_sum(tp, fp, precision_unit(tp[count]))
    return shares[2] if shares[0] and shares[1] else math.nan, tp[count], coarse, fine
