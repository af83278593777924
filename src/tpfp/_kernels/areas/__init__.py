"""The areas under the ROC and precision-recall curves."""

from tpfp._kernels.areas.from_counts import (
    COARSE_BITS,
    FINE_BITS,
    average_precision,
    average_precision_from,
    precision_ratio,
    precision_unit,
    roc_auc,
    sum_precisions,
    twice_concordant_pairs,
    widest_gap,
)

__all__ = [
    "COARSE_BITS",
    "FINE_BITS",
    "average_precision",
    "average_precision_from",
    "precision_ratio",
    "precision_unit",
    "roc_auc",
    "sum_precisions",
    "twice_concordant_pairs",
    "widest_gap",
]
