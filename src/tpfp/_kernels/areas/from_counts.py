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
from tpfp._runtime import threads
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
NO_PAIRS: Concordance = 0.0, 0.0, 0.0, 0.0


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
    tp, fp = points.tp, points.fp

    def of_block(at: slice) -> int:
        return int(_twice_roc_area(tp[at.start : at.stop + 1], fp[at.start :]))

    return sum(threads.stream(of_block, len(tp) - 1))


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
    positives, negatives, concordant, _ = concordance_of_steps(positive, negative)
    return concordant if positives and negatives else math.nan


@helper
def concordance_of_steps(positive: Array, negative: Array) -> Concordance:
    """Compare all pairs of thresholds."""
    sums = _sum_steps(positive, negative, (1.0, 1.0))
    scales = scales_for(sums)
    if scales[0] == scales[1] == 1:
        return as_concordance(sums, sums)
    return as_concordance(sums, _sum_steps(positive, negative, scales))


@helper
def _sum_steps(positive: Array, negative: Array, scales: tuple[float, float]) -> Concordance:
    """Return both classes' scaled weights, and the weights of concordant and discordant pairs."""
    sums = errors = NO_PAIRS
    for start in range(0, len(negative), TILE):
        positives, negatives = positive[start:], negative[start : start + TILE]
        tile = NO_PAIRS
        for i in range(len(negatives)):
            tile = with_step(tile, positives[i] * scales[0], negatives[i] * scales[1])
        sums, errors = with_tile(sums, errors, tile)
    return corrected(sums, errors)


@helper
def with_step(tile: Concordance, positive: float, negative: float) -> Concordance:
    """Add the next lower threshold to a tile's sums, which count each pair twice."""
    tp, fp = tile[0] + positive, tile[1] + negative
    return tp, fp, tile[2] + negative * (tile[0] + tp), tile[3] + positive * (tile[1] + fp)


@helper
def with_tile(
    sums: Concordance, errors: Concordance, tile: Concordance
) -> tuple[Concordance, Concordance]:
    """Add the next lower tile to compensated sums."""
    tp = add_exactly(sums[0], errors[0], tile[0])
    fp = add_exactly(sums[1], errors[1], tile[1])
    concordant = add_exactly(sums[2], errors[2], tile[2] / 2 + tile[1] * (sums[0] + errors[0]))
    discordant = add_exactly(sums[3], errors[3], tile[3] / 2 + tile[0] * (sums[1] + errors[1]))
    sums = tp[0], fp[0], concordant[0], discordant[0]
    return sums, (tp[1], fp[1], concordant[1], discordant[1])


@helper
def corrected(sums: Concordance, errors: Concordance) -> Concordance:
    return sums[0] + errors[0], sums[1] + errors[1], sums[2] + errors[2], sums[3] + errors[3]
