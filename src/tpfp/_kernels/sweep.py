"""The one pass over sorted words that counts true and false positives, ties grouped.

The loops write every row and advance only where the score changes, as a branch there would be
mispredicted all the time. So outputs need room for one entry per distinct score, no more.
"""

from typing import Any

import numpy as np

from tpfp._kernels.arrays import Array
from tpfp._kernels.jit import helper, kernel
from tpfp._kernels.keys import bits_of, origin_of


@helper
def count_distinct(words: Array) -> int:
    changes = 0
    for i in range(len(words) - 1):
        changes += words[i] >> 1 != words[i + 1] >> 1
    return changes + (len(words) > 0)


@helper
def sweep_scores(words: Array, low: int, flip: int, magnitude: int, bits: Array) -> None:
    """Write the bit pattern of each distinct score in the bucket that begins at key `low`."""
    origin, point = origin_of(low, words), 0
    for i in range(len(words)):
        point += words[i] >> 1 != words[max(i, 1) - 1] >> 1
        bits[np.uint64(point)] = bits_of(origin + (words[i] >> 1), flip, magnitude)


@helper
def sweep_counts(words: Array, tp_before: Any, fp_before: Any, tp: Array, fp: Array) -> int:
    """Write the cumulative counts at each distinct score; return how many there are."""
    if len(words) == 0:
        return 0
    positives, rows, point, previous = tp_before, tp_before + fp_before, 0, words[0] >> 1
    for i in range(len(words)):
        word = words[i]
        point += word >> 1 != previous
        previous = word >> 1
        positives += word & 1
        tp[np.uint64(point)] = positives
        fp[np.uint64(point)] = rows + i + 1 - positives
    return point + 1


@helper
def add_exactly(total: float, error: float, term: float) -> tuple[float, float]:
    """Add `term` to `total`, and what that rounds away to `error` (Knuth's two-sum)."""
    rounded = total + term
    kept = rounded - total
    return rounded, error + ((total - (rounded - kept)) + (term - kept))


@helper
def sweep_weights(words: Array, weights: Array, positive: Array, negative: Array) -> int:
    """Write each class's weight at each distinct score; return how many there are."""
    if len(words) == 0:
        return 0
    tp = tp_error = fp = fp_error = 0.0
    point, previous = 0, words[0] >> 1
    for i in range(len(words)):
        word = words[i]
        tied = word >> 1 == previous
        point += not tied
        previous = word >> 1
        keep, share = 1.0 * tied, weights[i] * (word & 1)
        tp, tp_error = add_exactly(tp * keep, tp_error * keep, share)
        fp, fp_error = add_exactly(fp * keep, fp_error * keep, weights[i] - share)
        positive[np.uint64(point)] = tp + tp_error
        negative[np.uint64(point)] = fp + fp_error
    return point + 1


@kernel
def _accumulate(steps: Array, totals: Array) -> None:
    """`totals[i]` is the sum of `steps[:i]` to the last bit or so, however long the arrays."""
    total = error = 0.0
    for i in range(len(steps)):
        total, error = add_exactly(total, error, steps[i])
        totals[i + 1] = total + error


def running_total(steps: Array) -> Array:
    """Return 0 followed by the cumulative sums of int64 or float64 `steps`."""
    totals = np.empty(len(steps) + 1, steps.dtype)
    totals[0] = 0
    if steps.dtype.kind == "f":
        _accumulate(steps, totals)
    else:
        steps.cumsum(out=totals[1:])
    return totals
