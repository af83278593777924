"""The AUC of a small batch from its definition: compare every positive with every negative.

For a few hundred rows, vector comparisons in one call take a fraction of what the general path
spends on allocation and dispatch alone.
"""

import numpy as np

from tpfp._kernels import sizes
from tpfp._kernels.arrays import Array
from tpfp._kernels.jit import kernel

_LABEL_DTYPES = frozenset(map(np.dtype, "?bBhiqlfd"))
_SCORE_DTYPES = frozenset(map(np.dtype, "fd"))


def small_batch_auc(labels: object, scores: object) -> float:
    """Return the AUC of unchecked input, or -1 to leave it to the general path.

    It takes only plain arrays of labels 0 and 1, both present, and float scores without NaN.
    """
    if not (
        type(labels) is type(scores) is np.ndarray
        and labels.ndim == scores.ndim == 1
        and (size := len(scores)) <= sizes.PAIR_ROWS
        and len(labels) == size
        and labels.dtype in _LABEL_DTYPES
        and scores.dtype in _SCORE_DTYPES
    ):
        return -1.0
    # Copies, so that strided and read-only arrays need no compilation of their own.
    return _compare_pairs.run(labels.copy(), scores.copy(), np.empty(size + 1, scores.dtype))


@kernel
def _compare_pairs(labels: Array, scores: Array, positives: Array) -> float:
    """Move the positives' scores out of `scores`, then count the pairs ranked correctly."""
    found, plain = 0, True
    for i in range(len(scores)):
        score, label = scores[i], labels[i]
        plain &= (score == score) & ((label == 0) | (label == 1))
        positives[np.uint64(found)] = scores[np.uint64(i - found)] = score
        found += label == 1
    negatives = scores[: len(scores) - found]
    if not (plain and found and len(negatives)):
        return -1.0
    twice_right = np.int32(0)
    for i in range(found):
        score = positives[i]
        for j in range(len(negatives)):
            halves = np.int32(score > negatives[j]) + np.int32(score >= negatives[j])
            twice_right = np.int32(twice_right + halves)
    return float(twice_right / (2 * found * len(negatives)))
