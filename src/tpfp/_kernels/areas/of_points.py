"""The areas under a table of counts.

Their sums are integers, which do not depend on how the terms are grouped. That is what makes
results identical to the bit on every path and for any number of threads.
"""

import math
from typing import Any

from tpfp._kernels.areas.weighted import roc_auc_of_steps
from tpfp._kernels.forms import Points
from tpfp._kernels.sort import float_bits
from tpfp._runtime.arrays import Array
from tpfp._runtime.jit import helper, kernel

COARSE_BITS, FINE_BITS = 51, 31
# Adding one of these rounds a small float to a multiple of a limb's last bit.
_COARSE, _FINE = 2.0 ** (52 - COARSE_BITS), 1.5 * 2.0 ** (52 - COARSE_BITS - FINE_BITS)


def roc_auc(points: Points) -> float:
    """Return the area under the ROC curve, or NaN if a class is absent."""
    if points.steps is not None:
        return roc_auc_of_steps(*points.steps)
    twice_pairs: int = 2 * points.tp.item(-1) * points.fp.item(-1)
    return twice_right_pairs(points) / twice_pairs if twice_pairs else math.nan


def twice_right_pairs(points: Points) -> int:
    if 2 * points.tp.item(-1) * points.fp.item(-1) >= 1 << 63:  # the same, on Python's integers
        return twice_roc_area(points.tp.astype(object), points.fp.astype(object))
    return int(_twice_roc_area(points.tp, points.fp))


@helper
def twice_roc_area(tp: Array, fp: Array) -> int:
    """Twice the pairs ranked correctly, a tie counting half."""
    area = 0
    for i in range(len(tp) - 1):
        area += (fp[i + 1] - fp[i]) * (tp[i] + tp[i + 1])
    return area


_twice_roc_area = kernel(twice_roc_area)


def average_precision(points: Points) -> float:
    """Return the mean precision over the positives, or NaN if there are none."""
    if not (positives := points.tp.item(-1)):
        return math.nan
    return average_precision_from(*sum_precisions(points.tp, points.fp, positives), positives)


def sum_precisions(tp: Array, fp: Array, positives: float) -> tuple[int, int]:
    return _precision_sum(tp, fp, precision_unit(positives))


@helper
def precision_sum(tp: Array, fp: Array, unit: float) -> tuple[int, int]:
    coarse = fine = 0
    for i in range(len(tp) - 1):
        limbs = precision_term(tp[i], tp[i + 1], fp[i + 1], unit)
        coarse, fine = coarse + limbs[0], fine + limbs[1]
    return coarse, fine


_precision_sum = kernel(precision_sum)


@helper
def precision_term(tp_before: Any, tp: Any, fp: Any, unit: float) -> tuple[Any, Any]:
    """Precision times the gain in TP, as two fixed-point limbs that resolve `unit` / 2^82.

    The limbs are read off the floats' bits, as AVX2 has no vector conversion to int64.
    """
    called = tp + fp if tp else 1
    term = (tp - tp_before) * (1 / unit) * (tp / called)
    coarse = term + _COARSE
    fine = (term - (coarse - _COARSE)) + _FINE
    return float_bits(coarse) - float_bits(_COARSE), float_bits(fine) - float_bits(_FINE)


@helper
def precision_unit(positives: float) -> float:
    """Return a power of two, so that scaling by it is exact, that is over half of `positives`."""
    return math.ldexp(0.5, max(math.frexp(positives)[1], -1021))  # its reciprocal must be finite


def average_precision_from(coarse: int, fine: int, positives: float) -> float:
    top, bottom = precision_ratio(coarse, fine, positives)
    return min(1.0, top / bottom)


def precision_ratio(coarse: int, fine: int, positives: float) -> tuple[int, int]:
    top, bottom = (positives / precision_unit(positives)).as_integer_ratio()
    total = (int(coarse) << FINE_BITS) + int(fine)
    return total * bottom, top << (COARSE_BITS + FINE_BITS)
