"""The areas of a small batch, checked and computed in a single kernel call.

The general path spends 15 us on checks, allocations and dispatch, several times the work itself
at a few hundred rows. This one takes only plain input: NumPy arrays of labels 0 and 1, both
present, float scores without NaN, and ordinary positive weights. Anything else gets None.
"""

from typing import Any

import numpy as np

from tpfp._kernels.areas.of_points import (
    average_precision_from,
    precision_sum,
    precision_unit,
    twice_roc_area,
)
from tpfp._kernels.areas.weighted import pair_shares
from tpfp._kernels.counts import sweep_counts, sweep_weights
from tpfp._kernels.labels import flag_ones
from tpfp._kernels.sort import SHORT_RUN, encoding_of, sort_rows, sort_tables
from tpfp._kernels.sums import accumulate
from tpfp._runtime import sizes
from tpfp._runtime.arrays import PLAIN_LABELS, Array, for_kernel
from tpfp._runtime.jit import kernel

_FLOATS = frozenset(map(np.dtype, "fd"))
_INT64 = np.dtype(np.int64)  # the usual labels, which skip the pass that makes flags
_MAX_WEIGHT = 1e200
_GROUP = 8  # positives compared at once, sharing each load and each sum across lanes
_PAD = 32  # negatives are compared in whole multiples of this, which leaves no scalar remainder


def roc_auc(labels: Any, scores: Any, weights: Any) -> float | None:
    if not (size := _plain_size(labels, scores, weights)):
        return None
    if weights is None and size <= sizes.PAIR_ROWS:  # twice as fast as sorting at 256 rows
        labels = for_kernel(labels) if labels.dtype is _INT64 else flag_ones(labels)
        spare = np.empty(2 * size + _GROUP + _PAD, scores.dtype)
        area = -1 if labels is None else _compare_pairs.run(labels, for_kernel(scores), spare)
    else:
        area = _sort_and_sum(labels, scores, weights, False)[0]
    return area if area >= 0 else None


def average_precision(labels: Any, scores: Any, weights: Any) -> float | None:
    if not _plain_size(labels, scores, weights):
        return None
    positives, coarse, fine = _sort_and_sum(labels, scores, weights, True)
    return average_precision_from(coarse, fine, positives) if positives >= 0 else None


def _plain_size(labels: Any, scores: Any, weights: Any) -> int:
    plain = (
        type(labels) is type(scores) is np.ndarray
        and labels.ndim == scores.ndim == 1
        and len(labels) == len(scores) <= sizes.BATCH_ROWS
        and labels.dtype in PLAIN_LABELS
        and scores.dtype in _FLOATS
    ) and (
        weights is None
        or (
            type(weights) is np.ndarray
            and weights.shape == scores.shape
            and weights.dtype in _FLOATS
        )
    )
    return len(scores) if plain else 0


def _sort_and_sum(
    labels: Array, scores: Array, weights: Array | None, precision: bool
) -> tuple[float, int, int]:
    if (positive := flag_ones(labels)) is None:
        return -1.0, 0, 0
    size = len(scores)
    dtype, _, _, magnitude, infinity = encoding_of(scores.dtype)
    if weights is None:
        columns: Array = np.empty((2, size + 1), np.int64)
    else:
        columns, weights = np.empty((5, size + 1)), weights.astype(np.float64)
    return _sum_batch.run(
        positive, for_kernel(scores.view(dtype)), weights, magnitude, infinity, precision,
        np.empty(2 * size + SHORT_RUN, dtype), sort_tables(size), columns,
    )  # fmt: skip


@kernel
def _sum_batch(
    labels: Array, bits: Array, weights: Array | None, magnitude: int, infinity: int,
    precision: bool, words: Array, tables: Array, columns: Array,
) -> tuple[float, int, int]:  # fmt: skip
    """Return the AUC, or the positives and their precision sum; -1 if the input is not plain."""
    size, plain, found = len(bits), True, 0
    for i in range(size):
        plain &= bits[i] & magnitude <= infinity
        found += labels[i]
        if weights is not None:
            plain &= (weights[i] > 0) & (weights[i] < _MAX_WEIGHT)
    if not (plain and 0 < found < size):
        return -1.0, 0, 0

    tp, fp, count = columns[0], columns[1], 0
    tp[0] = fp[0] = 0
    if weights is None:
        split = sort_rows(bits, labels, None, 0, magnitude, words, None, None, tables)
        for start, stop in ((0, split), (split, size)):
            run = words[start:stop]
            count += sweep_counts(run, tp[count], fp[count], tp[count + 1 :], fp[count + 1 :])
        if not precision:
            return twice_roc_area(tp[: count + 1], fp) / (2 * found * (size - found)), 0, 0
    else:
        moved, up, across = columns[2], columns[3], columns[4]
        split = sort_rows(bits, labels, weights, 0, magnitude, words, moved, up, tables)
        for start, stop in ((0, split), (split, size)):
            count += sweep_weights(words[start:stop], moved[start:], up[count:], across[count:])
        if not precision:
            return pair_shares(up[:count], across[:count])[2], 0, 0
        accumulate(up[:count], tp[1:])
        accumulate(across[:count], fp[1:])
    positives = float(tp[count])
    coarse, fine = precision_sum(tp[: count + 1], fp, precision_unit(positives))
    return positives, coarse, fine


@kernel
def _compare_pairs(labels: Array, scores: Array, spare: Array) -> float:
    """Return the AUC from its definition, or -1 if the input is not plain."""
    size, plain = len(scores), True
    for i in range(size):
        plain &= (scores[i] == scores[i]) & ((labels[i] == 0) | (labels[i] == 1))
    positives, negatives, found = spare, spare[size + _GROUP :], 0
    for i in range(size):
        positives[np.uint64(found)] = negatives[np.uint64(i - found)] = scores[i]
        found += labels[i] == 1
    if not (plain and 0 < found < size):
        return -1.0
    negatives = negatives[: (size - found + _PAD - 1) // _PAD * _PAD]
    negatives[size - found :] = positives[found : found + _GROUP] = np.nan  # compares as neither
    halves = np.int32(0)
    for first in range(0, found, _GROUP):
        group = positives[first:]
        for j in range(len(negatives)):
            for i in range(_GROUP):
                halves = np.int32(halves + (group[i] > negatives[j]) + (group[i] >= negatives[j]))
    return float(halves / (2 * found * (size - found)))
