"""Areas under a stretch of cumulative counts, as sums that add up across stretches.

The first entry of `tp` and `fp` is the point before the stretch. Integer sums do not depend on
where stretches begin, which is what makes results identical to the bit on every path.
"""

import math

import numpy as np

from tpfp._kernels.arrays import Array
from tpfp._kernels.jit import helper, kernel
from tpfp._kernels.rows import Points
from tpfp._kernels.sweep import add_exactly

_COARSE_BITS, _FINE_BITS = 61, 30


@helper
def twice_roc_area(tp: Array, fp: Array) -> int:
    """Twice the pairs ranked correctly, a tie counting half. Needs 2 * tp * fp to fit int64."""
    area = 0
    for i in range(len(tp) - 1):
        area += (fp[i + 1] - fp[i]) * (tp[i] + tp[i + 1])
    return area


@helper
def precision_sum(tp: Array, fp: Array, unit: float) -> tuple[int, int]:
    """Sum precision times the gain in TP, in two fixed-point limbs that resolve `unit` / 2^91."""
    coarse = fine = 0
    for i in range(len(tp) - 1):
        precision = tp[i + 1] / (tp[i + 1] + fp[i + 1])
        term = (tp[i + 1] - tp[i]) / unit * precision * float(1 << _COARSE_BITS)
        whole = np.int64(term)
        coarse += whole  # type: ignore[assignment]
        fine += np.int64((term - whole) * float(1 << _FINE_BITS))  # type: ignore[assignment]
    return coarse, fine


def precision_unit(positives: float) -> float:
    """Return a power of two, so that dividing by it is exact, that is over half of `positives`."""
    return math.ldexp(0.5, math.frexp(positives)[1])


def average_precision_from(coarse: int, fine: int, positives: float) -> float:
    top, bottom = (positives / precision_unit(positives)).as_integer_ratio()
    total = (int(coarse) << _FINE_BITS) + int(fine)
    return min(1.0, total * bottom / (top << (_COARSE_BITS + _FINE_BITS)))


@helper
def weighted_pairs(positive: Array, negative: Array) -> tuple[float, float, float, float]:
    """From each score's weights: both totals, and the shares of pairs ranked right and wrong.

    Shares, because products of weights overflow. Both shares, so that their ratio is exactly 0
    or 1 for a perfect ranking.
    """
    positives = positives_error = negatives = negatives_error = 0.0
    for i in range(len(positive)):
        positives, positives_error = add_exactly(positives, positives_error, positive[i])
        negatives, negatives_error = add_exactly(negatives, negatives_error, negative[i])
    positives, negatives = positives + positives_error, negatives + negatives_error
    if positives == 0 or negatives == 0:
        return positives, negatives, 0.0, 0.0
    tp = tp_error = fp = fp_error = right = right_error = wrong = wrong_error = 0.0
    for i in range(len(positive)):
        up, across = positive[i] / positives, negative[i] / negatives
        right, right_error = add_exactly(right, right_error, across * (tp + tp_error + up / 2))
        wrong, wrong_error = add_exactly(wrong, wrong_error, up * (fp + fp_error + across / 2))
        tp, tp_error = add_exactly(tp, tp_error, up)
        fp, fp_error = add_exactly(fp, fp_error, across)
    return positives, negatives, right + right_error, wrong + wrong_error


_twice_roc_area = kernel(twice_roc_area)
_precision_sum = kernel(precision_sum)
_weighted_pairs = kernel(weighted_pairs)


def roc_auc(points: Points) -> float:
    """Return the area under the ROC curve, or NaN if a class is absent."""
    positives, negatives = points.tp.item(-1), points.fp.item(-1)
    if not (positives and negatives):
        return math.nan
    if points.steps is not None:
        _, _, right, wrong = _weighted_pairs(*points.steps)
        return float(right / (right + wrong))
    twice_pairs: int = 2 * positives * negatives
    if twice_pairs < 1 << 63:
        return int(_twice_roc_area(points.tp, points.fp)) / twice_pairs
    return twice_roc_area(points.tp.astype(object), points.fp.astype(object)) / twice_pairs


def average_precision(points: Points) -> float:
    """Return the mean precision over the positives, or NaN if there are none."""
    positives = points.tp.item(-1)
    if not positives:
        return math.nan
    limbs = _precision_sum(points.tp, points.fp, precision_unit(positives))
    return average_precision_from(*limbs, positives)
