"""The areas under the ROC and precision-recall curves."""

from tpfp._kernels.areas.of_points import (
    COARSE_BITS,
    FINE_BITS,
    average_precision,
    average_precision_from,
    precision_ratio,
    precision_sum,
    precision_term,
    precision_unit,
    roc_auc,
    sum_precisions,
    twice_right_pairs,
    twice_roc_area,
)
from tpfp._kernels.areas.weighted import pair_shares

__all__ = [
    "COARSE_BITS",
    "FINE_BITS",
    "average_precision",
    "average_precision_from",
    "pair_shares",
    "precision_ratio",
    "precision_sum",
    "precision_term",
    "precision_unit",
    "roc_auc",
    "sum_precisions",
    "twice_right_pairs",
    "twice_roc_area",
]
