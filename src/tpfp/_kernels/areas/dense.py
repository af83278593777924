"""The ROC sums of a bucket with about as many rows as possible keys: tallied, not sorted.

Millions of float32 probabilities lie this close. The table has a place for each possible word.
"""

from typing import Any

import numpy as np

from tpfp._kernels.areas.weighted import Shares, shares_of_steps
from tpfp._kernels.sort import Partition, word_of
from tpfp._kernels.sums import TILE
from tpfp._runtime.arrays import Array
from tpfp._runtime.jit import helper

PLACES_PER_ROW = 5  # a sparser table takes longer to read than its rows take to sort
NO_SHARES: Shares = -1.0, 0.0, 0.0, 0.0


@helper
def _cleared(parts: Partition, bucket: int, rows: int, room: Array) -> tuple[Array, Any]:
    """Return a table, which is empty if the bucket is too sparse, and its first word."""
    low, high = parts.lows[bucket], parts.lows[min(bucket + 1, len(parts.lows) - 1)]
    dense = (high >> 2) - (low >> 2) < min(rows * PLACES_PER_ROW, len(room)) >> 3
    table = room[: 2 * (high - low) if dense else 0]
    for i in range(len(table)):
        table[i] = 0
    return table, word_of(low, False, parts.words)


@helper
def count_dense(parts: Partition, bucket: int, words: Array, room: Array) -> int:
    """Return twice the pairs ranked right whose negative is in this bucket, or -1 if sparse."""
    table, first = _cleared(parts, bucket, len(words), room)
    if not len(table):
        return -1
    for i in range(len(words)):
        table[np.uint64(words[i] - first)] += 1
    tp, twice_right = parts.tp[bucket], 0
    for i in range(len(table) >> 1):
        before, tp = tp, tp + table[2 * i + 1]
        twice_right += table[2 * i] * (before + tp)
    return twice_right


@helper
def weigh_dense(parts: Partition, bucket: int, words: Array, weights: Array, room: Array) -> Shares:
    """Return `NO_SHARES` if the bucket is sparse, or has ties too long to add up plainly."""
    table, first = _cleared(parts, bucket, len(words), room)
    if not 0 < len(words) < TILE * len(table):
        return NO_SHARES
    positive_sums = negative_sums = 0.0  # each addition errs by a fixed share of its sum
    for i in range(len(words)):
        place = np.uint64(words[i] - first)
        table[place] = total = table[place] + weights[i]
        up = total * (words[i] & 1)
        positive_sums, negative_sums = positive_sums + up, negative_sums + (total - up)
    shares = shares_of_steps(table[1:], table, 1)
    plain = positive_sums <= TILE * shares[0] and negative_sums <= TILE * shares[1]
    return shares if plain else NO_SHARES
