"""The AUC of a weighted table of counts."""

import math

from tpfp._kernels.sums import TILE, add_exactly, total_of
from tpfp._runtime.arrays import Array
from tpfp._runtime.jit import kernel

_TINY = 1e-300  # its reciprocal is still finite


@kernel
def roc_auc_of_steps(positive: Array, negative: Array) -> float:
    """Add up shares of pairs, because products of weights overflow.

    Pairs ranked right and wrong are both summed, so that the ratio reaches 0 and 1 exactly.
    """
    positives, negatives = total_of(positive), total_of(negative)
    if positives == 0 or negatives == 0:
        return math.nan
    per_positive, per_negative = 1 / max(positives, _TINY), 1 / max(negatives, _TINY)
    tp = tp_error = fp = fp_error = right = right_error = wrong = wrong_error = 0.0
    for start in range(0, len(positive), TILE):
        ups, acrosses = positive[start : start + TILE], negative[start:]
        tile_tp = tile_fp = tile_right = tile_wrong = 0.0
        for i in range(len(ups)):
            up, across = ups[i] * per_positive, acrosses[i] * per_negative
            tile_right += across * (tile_tp + up / 2)
            tile_wrong += up * (tile_fp + across / 2)
            tile_tp, tile_fp = tile_tp + up, tile_fp + across
        right, right_error = add_exactly(right, right_error, tile_right + tile_fp * (tp + tp_error))
        wrong, wrong_error = add_exactly(wrong, wrong_error, tile_wrong + tile_tp * (fp + fp_error))
        tp, tp_error = add_exactly(tp, tp_error, tile_tp)
        fp, fp_error = add_exactly(fp, fp_error, tile_fp)
    right, wrong = right + right_error, wrong + wrong_error
    return right / (right + wrong)
