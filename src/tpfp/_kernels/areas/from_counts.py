"""The ROC AUC and the average precision of a table of counts.

Unweighted pairs and all precisions are summed as integers, so the grouping of the terms cannot
change a bit. That makes results identical on every path and for any number of threads. A pair of a
positive and a negative is *concordant* if the positive has the higher score.
"""

import math
from typing import Any, TypeAlias

from tpfp._kernels.sort import float_bits
from tpfp._kernels.sums import TILE, add_exactly
from tpfp._kernels.types import Points
from tpfp._runtime.arrays import Array
from tpfp._runtime.jit import helper, kernel

COARSE_BITS = 51
FINE_BITS = 31
# Adding one of these rounds a small float to a multiple of a limb's last bit.
_COARSE = 2.0 ** (52 - COARSE_BITS)
_FINE = 1.5 * 2.0 ** (52 - COARSE_BITS - FINE_BITS)

_SAFE_SCALE = 1e100  # products of totals within this factor of 1 neither overflow nor vanish
_TINY = 1e-300  # its reciprocal is still finite

# The positive weight, the negative weight, and the shares of pairs that are concordant and
# discordant. Both shares are summed, so that each can reach 0 and 1 exactly.
Concordance: TypeAlias = tuple[float, float, float, float]


def roc_auc(points: Points) -> float:
    """Return the area under the ROC curve, or NaN if a class is absent."""
    if points.steps is not None:
        return roc_auc_of_steps(*points.steps)
    twice_pairs: int = 2 * points.tp.item(-1) * points.fp.item(-1)
    return twice_concordant_pairs(points) / twice_pairs if twice_pairs else math.nan


def twice_concordant_pairs(points: Points) -> int:
    """Return twice the concordant pairs of unweighted counts, a tie counting half."""
    if 2 * points.tp.item(-1) * points.fp.item(-1) >= 1 << 63:  # int64 would overflow
        return twice_roc_area(points.tp.astype(object), points.fp.astype(object))
    return int(_twice_roc_area(points.tp, points.fp))


@helper
def twice_roc_area(tp: Array, fp: Array) -> int:
    """Return twice the trapezoidal area under cumulative counts, which is an integer."""
    area = 0
    for i in range(len(tp) - 1):
        area += (fp[i + 1] - fp[i]) * (tp[i] + tp[i + 1])
    return area


_twice_roc_area = kernel(twice_roc_area)


def widest_gap(points: Points) -> float:
    """Return the KS statistic of unweighted counts of both classes, with under 2^63 pairs."""
    pairs: int = points.tp.item(-1) * points.fp.item(-1)
    return _widest_gap(points.tp, points.fp) / pairs


@kernel
def _widest_gap(tp: Array, fp: Array) -> int:
    """Return the greatest distance between TPR and FPR, times the number of pairs."""
    widest = 0
    for i in range(len(tp)):
        widest = max(widest, abs(tp[i] * fp[-1] - fp[i] * tp[-1]))
    return int(widest)


def average_precision(points: Points) -> float:
    """Return the mean precision over the positives, or NaN if there are none."""
    if not (positives := points.tp.item(-1)):
        return math.nan
    return average_precision_from(*sum_precisions(points.tp, points.fp, positives), positives)


def sum_precisions(tp: Array, fp: Array, positives: float) -> tuple[int, int]:
    """Return `precision_sum`, in the unit that suits this many positives."""
    return _precision_sum(tp, fp, precision_unit(positives))


@helper
def precision_sum(tp: Array, fp: Array, unit: float) -> tuple[int, int]:
    """Sum precision times the gain in TP over all thresholds, as two fixed-point limbs."""
    coarse = fine = 0
    for i in range(len(tp) - 1):
        limbs = precision_term(tp[i], tp[i + 1], fp[i + 1], unit)
        coarse, fine = coarse + limbs[0], fine + limbs[1]
    return coarse, fine


_precision_sum = kernel(precision_sum)


@helper
def precision_term(tp_before: Any, tp: Any, fp: Any, unit: float) -> tuple[Any, Any]:
    """Return precision times the gain in TP, as two fixed-point limbs, exact to `unit` / 2^82.

    The limbs are read off the floats' bits, as AVX2 has no vector conversion to int64.
    """
    predicted = tp + fp if tp else 1
    term = (tp - tp_before) * (1 / unit) * (tp / predicted)
    coarse = term + _COARSE
    fine = (term - (coarse - _COARSE)) + _FINE
    return float_bits(coarse) - float_bits(_COARSE), float_bits(fine) - float_bits(_FINE)


@helper
def precision_unit(positives: float) -> float:
    """Return a power of two near `positives`, so that scaling by it is exact."""
    return math.ldexp(0.5, max(math.frexp(positives)[1], -1021))  # its reciprocal must be finite


def average_precision_from(coarse: int, fine: int, positives: float) -> float:
    """Turn the limbs of `precision_sum` into the average precision, rounding once."""
    numerator, denominator = precision_ratio(coarse, fine, positives)
    return min(1.0, numerator / denominator)


def precision_ratio(coarse: int, fine: int, positives: float) -> tuple[int, int]:
    """Return the average precision as an exact numerator and denominator."""
    numerator, denominator = (positives / precision_unit(positives)).as_integer_ratio()
    total = (int(coarse) << FINE_BITS) + int(fine)
    return total * denominator, numerator << (COARSE_BITS + FINE_BITS)


@helper
def scales_for(sums: Concordance) -> tuple[float, float]:
    """Return a factor for each class's weights: 1, unless products would overflow or vanish."""
    least, most = min(sums[0], sums[1]), max(sums[0], sums[1])
    if least == 0 or (least >= 1 / _SAFE_SCALE and most <= _SAFE_SCALE):
        return 1.0, 1.0
    return 1 / max(sums[0], _TINY), 1 / max(sums[1], _TINY)


@helper
def as_concordance(totals: Concordance, pairs: Concordance) -> Concordance:
    """Turn the sums of concordant and discordant pairs into shares that add up to 1."""
    if totals[0] == 0 or totals[1] == 0:
        return totals[0], totals[1], 0.0, 0.0
    return totals[0], totals[1], pairs[2] / (pairs[2] + pairs[3]), pairs[3] / (pairs[2] + pairs[3])


@kernel
def roc_auc_of_steps(positive: Array, negative: Array) -> float:
    """Return the AUC from each threshold's own weights, or NaN if a class has no weight."""
    positives, negatives, concordant, _ = concordance_of_steps(positive, negative, 0)
    return concordant if positives and negatives else math.nan


@helper
def concordance_of_steps(positive: Array, negative: Array, stride_bits: int) -> Concordance:
    """Compare all pairs of thresholds, whose weights lie `1 << stride_bits` elements apart."""
    sums = _sum_steps(positive, negative, stride_bits, (1.0, 1.0))
    scales = scales_for(sums)
    if scales[0] == scales[1] == 1:
        return as_concordance(sums, sums)
    return as_concordance(sums, _sum_steps(positive, negative, stride_bits, scales))


@helper
def _sum_steps(
    positive: Array, negative: Array, stride_bits: int, scales: tuple[float, float]
) -> Concordance:
    """Return both classes' scaled weights, and the weights of concordant and discordant pairs."""
    tp = tp_error = fp = fp_error = 0.0
    concordant = concordant_error = discordant = discordant_error = 0.0
    for start in range(0, len(negative), TILE << stride_bits):
        positives, negatives = positive[start:], negative[start : start + (TILE << stride_bits)]
        tile_tp = tile_fp = tile_concordant = tile_discordant = 0.0
        for i in range(len(negatives) >> stride_bits):
            positive_weight = positives[i << stride_bits] * scales[0]
            negative_weight = negatives[i << stride_bits] * scales[1]
            tp_before, fp_before = tile_tp, tile_fp
            tile_tp, tile_fp = tile_tp + positive_weight, tile_fp + negative_weight
            tile_concordant += negative_weight * (tp_before + tile_tp)
            tile_discordant += positive_weight * (fp_before + tile_fp)
        tile_concordant = tile_concordant / 2 + tile_fp * (tp + tp_error)
        tile_discordant = tile_discordant / 2 + tile_tp * (fp + fp_error)
        concordant, concordant_error = add_exactly(concordant, concordant_error, tile_concordant)
        discordant, discordant_error = add_exactly(discordant, discordant_error, tile_discordant)
        tp, tp_error = add_exactly(tp, tp_error, tile_tp)
        fp, fp_error = add_exactly(fp, fp_error, tile_fp)
    concordant += concordant_error
    discordant += discordant_error
    return tp + tp_error, fp + fp_error, concordant, discordant
