"""The passes over sorted words that group ties. Unweighted counts are `intrinsics.sweep`.

The loops write every row and advance only where the score changes, as a branch there would be
mispredicted all the time. So outputs need room for one entry per distinct score, no more.
"""

import numpy as np

from tpfp._kernels.sort import bits_of, origin_of
from tpfp._kernels.sums import TILE, add_exactly
from tpfp._runtime.arrays import Array
from tpfp._runtime.jit import helper


@helper
def sweep_scores(words: Array, low: int, flip: int, magnitude: int, bits: Array) -> None:
    """Write the bit pattern of each distinct score in the bucket that begins at key `low`."""
    if len(words) == 0:
        return
    origin, point, previous = origin_of(low, words), 0, words[0] >> 1
    for i in range(len(words)):
        offset = words[i] >> 1
        point += offset != previous
        previous = offset
        bits[np.uint64(point)] = origin + offset
    for i in range(point + 1):  # a loop of its own, because this one can use vectors
        bits[i] = bits_of(np.int64(bits[i]), flip, magnitude)


@helper
def sweep_weights(words: Array, weights: Array, positive: Array, negative: Array) -> int:
    """Write each class's weight at each distinct score; return how many there are."""
    if len(words) == 0:
        return 0
    tp = tp_error = fp = fp_error = 0.0  # of the score at which the last tile ended
    point, previous = np.uint64(0), words[0] >> 1
    for start in range(0, len(words), TILE):
        tile, tile_weights, first = words[start : start + TILE], weights[start:], point
        reach = slice(np.int64(first), np.int64(first) + len(tile) + 1)
        positive[reach] = negative[reach] = 0.0
        for i in range(len(tile)):
            word = tile[i]
            point += np.uint64(word >> 1 != previous)
            previous = word >> 1
            (positive if word & 1 else negative)[point] += tile_weights[i]
        tp, tp_error = add_exactly(tp, tp_error, positive[first])
        fp, fp_error = add_exactly(fp, fp_error, negative[first])
        positive[first], negative[first] = tp + tp_error, fp + fp_error
        if point != first:
            tp, tp_error, fp, fp_error = positive[point], 0.0, negative[point], 0.0
    return int(np.int64(point) + 1)
