"""The AUC of a weighted table of counts."""

import math
from typing import TypeAlias

from tpfp._kernels.sums import TILE, add_exactly
from tpfp._runtime.arrays import Array
from tpfp._runtime.jit import helper, kernel

_ORDINARY = 1e100  # products of totals within this factor of 1 neither overflow nor vanish
_TINY = 1e-300  # its reciprocal is still finite

# The positive and the negative weight, and the shares of their pairs ranked right and wrong.
# Both kinds of pair are summed, so that a share reaches 0 and 1 exactly.
Shares: TypeAlias = tuple[float, float, float, float]


@helper
def scales_for(sums: Shares) -> tuple[float, float]:
    """Return factors for the weights of each class: 1, unless their products are unsafe."""
    least, most = min(sums[0], sums[1]), max(sums[0], sums[1])
    if least == 0 or (least >= 1 / _ORDINARY and most <= _ORDINARY):
        return 1.0, 1.0
    return 1 / max(sums[0], _TINY), 1 / max(sums[1], _TINY)


@helper
def as_shares(totals: Shares, pairs: Shares) -> Shares:
    if totals[0] == 0 or totals[1] == 0:
        return totals[0], totals[1], 0.0, 0.0
    return totals[0], totals[1], pairs[2] / (pairs[2] + pairs[3]), pairs[3] / (pairs[2] + pairs[3])


@kernel
def roc_auc_of_steps(positive: Array, negative: Array) -> float:
    positives, negatives, right, _ = shares_of_steps(positive, negative, 0)
    return right if positives and negatives else math.nan


@helper
def shares_of_steps(positive: Array, negative: Array, spread: int) -> Shares:
    """Each score's weights are `1 << spread` places after the last."""
    sums = _sum_steps(positive, negative, spread, (1.0, 1.0))
    scales = scales_for(sums)
    if scales[0] == scales[1] == 1:
        return as_shares(sums, sums)
    return as_shares(sums, _sum_steps(positive, negative, spread, scales))


@helper
def _sum_steps(
    positive: Array, negative: Array, spread: int, scales: tuple[float, float]
) -> Shares:
    tp = tp_error = fp = fp_error = right = right_error = wrong = wrong_error = 0.0
    for start in range(0, len(negative), TILE << spread):
        ups, acrosses = positive[start:], negative[start : start + (TILE << spread)]
        tile_tp = tile_fp = tile_right = tile_wrong = 0.0
        for i in range(len(acrosses) >> spread):
            up, across = ups[i << spread] * scales[0], acrosses[i << spread] * scales[1]
            tp_before, fp_before = tile_tp, tile_fp
            tile_tp, tile_fp = tile_tp + up, tile_fp + across
            tile_right += across * (tp_before + tile_tp)
            tile_wrong += up * (fp_before + tile_fp)
        tile_right, tile_wrong = tile_right / 2, tile_wrong / 2
        right, right_error = add_exactly(right, right_error, tile_right + tile_fp * (tp + tp_error))
        wrong, wrong_error = add_exactly(wrong, wrong_error, tile_wrong + tile_tp * (fp + fp_error))
        tp, tp_error = add_exactly(tp, tp_error, tile_tp)
        fp, fp_error = add_exactly(fp, fp_error, tile_fp)
    return tp + tp_error, fp + fp_error, right + right_error, wrong + wrong_error
