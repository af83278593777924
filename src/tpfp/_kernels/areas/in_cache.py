"""The areas of rows that fit in cache: checked, sorted and summed in one kernel call."""

import math
from functools import cache
from typing import Any, TypeAlias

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
from tpfp._kernels.sort import Source, encoding_of, load_for, sort_rows, source_of
from tpfp._kernels.sums import accumulate
from tpfp._runtime.arrays import Array, for_kernel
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
    word, coding, as_given = _layout_of(scores.dtype)
    # The kernels take any bits as floats, which saves the usual scores a view.
    bits = (
        for_kernel(scores) if as_given else source_of(labels, scores).bits.view(f"f{word.itemsize}")
    )
    room = np.empty((3, len(bits)), word)
    if weights is None:
        tile = tile_for(len(bits)) if precision else _NO_TILE
        return _count_rows.run(labels, bits, coding, room, tile)
    limited, load = (for_kernel(weights), limit), load_for(len(bits))
    return _weigh_rows.run(labels, bits, coding, limited, precision, room, load)


@cache
def _layout_of(dtype: np.dtype[Any]) -> tuple[np.dtype[Any], tuple[int, int, int], bool]:
    encoding = encoding_of(dtype)
    return encoding.word, encoding[2:], dtype.char in "fd"


@kernel
def _count_rows(
    labels: Array, bits: Array, coding: tuple[int, int, int], room: Array, tile: Array
) -> Sums:
    seen = 0
    for i in range(len(labels)):
        seen |= int(labels[i])
    source = Source(bits.view(room.dtype), labels, *coding)
    return REFUSED if seen >> 1 else count_rows(source, room, tile)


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
    source = Source(bits.view(room.dtype), labels, *coding)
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
