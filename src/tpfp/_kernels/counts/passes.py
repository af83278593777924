"""What two passes do with each batch: hash its rows, and merge its sorted scores into the gaps."""

import threading

import numpy as np

from tpfp._runtime import sizes, threads
from tpfp._runtime.arrays import Array, for_kernel
from tpfp._runtime.jit import helper, kernel

_SORTED_BLOCKS = 4  # of `BLOCK_ROWS` in one sort; each merge also reads all the pivots
_FIRST, _SECOND = np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB)  # SplitMix64's


def merge_rows(
    pivots: Array, scores: Array, of_pivots: Array, counts: Array, lowest: Array | None
) -> None:
    """Add rows to `counts[place, pivot]`, and lower each gap's `lowest` score.

    The places are the gap above a pivot, the other class's ties with it, and the rows `of_pivots`.
    """
    lock = threading.Lock()
    lowest = np.empty(0, pivots.dtype) if lowest is None else lowest

    def merge_block(at: slice) -> None:
        others = scores[at][~of_pivots[at]]
        others.sort()
        with lock:
            _merge(pivots, others, counts[0], counts[1], lowest)

    blocks = threads.blocks(len(scores), _SORTED_BLOCKS * sizes.BLOCK_ROWS)
    threads.each(merge_block, blocks, len(scores))
    _merge(pivots, np.sort(scores[of_pivots]), counts[2], counts[2], lowest[:0])


@kernel
def _merge(pivots: Array, scores: Array, gaps: Array, ties: Array, lowest: Array) -> None:
    """Count ascending scores among descending pivots. `lowest` may be empty."""
    row = 0
    for gap in range(len(pivots), 0, -1):
        if row == len(scores):
            return
        pivot = pivots[np.uint64(gap - 1)]
        if scores[np.uint64(row)] > pivot:
            continue
        start = row
        while row < len(scores) and scores[np.uint64(row)] < pivot:
            row += 1
        gaps[np.uint64(gap)] += row - start
        if len(lowest):  # for an empty gap this is a score above it, which lowers nothing there
            lowest[np.uint64(gap)] = min(lowest[np.uint64(gap)], scores[np.uint64(start)])
        while row < len(scores) and scores[np.uint64(row)] == pivot:
            ties[np.uint64(gap - 1)] += 1
            row += 1
    gaps[0] += len(scores) - row
    if len(lowest) and row < len(scores):
        lowest[0] = min(lowest[0], scores[row])


def hash_rows(scores: Array, positive: Array, weights: Array | None) -> Array:
    """Return a hash of each row's float64 score, class and weight."""
    bits = for_kernel(scores).view(np.uint64)
    weight_bits = bits[:0] if weights is None else for_kernel(weights).view(np.uint64)
    hashes = np.empty(len(bits), np.uint64)
    _hash_rows(bits, for_kernel(positive), weight_bits, hashes)
    return hashes


@kernel
def _hash_rows(scores: Array, positive: Array, weights: Array, hashes: Array) -> None:
    """`weights` may be empty. Without the constant, a negative that scores 0 would hash to 0."""
    for i in range(len(hashes)):
        hashes[i] = _mixed(scores[i] + _FIRST + np.uint64(positive[i]) * _SECOND)
    for i in range(len(weights)):
        hashes[i] = _mixed(hashes[i] + weights[i])


@helper
def _mixed(word: np.uint64) -> np.uint64:
    word = (word ^ (word >> np.uint64(32))) * _FIRST
    return word ^ (word >> np.uint64(29))
