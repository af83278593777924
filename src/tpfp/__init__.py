"""Exact classification metrics from one sort and one pass."""

from tpfp._counts.confusion_matrix import ConfusionMatrix, confusion
from tpfp._counts.curves import PrCurve, RocCurve
from tpfp._counts.decisions import OperatingPoint
from tpfp._counts.gains import Gains
from tpfp._counts.threshold_counts import ThresholdCounts, evaluate
from tpfp._counts.undefined import UndefinedMetricWarning
from tpfp._inference.comparison import Comparison, compare
from tpfp._inference.groups import Groups, by_group
from tpfp._inference.intervals import Estimate, interval
from tpfp._inputs.settings import set_num_threads
from tpfp._metrics.classification import (
    accuracy_score,
    confusion_matrix,
    error_rate,
    f1_score,
    fbeta_score,
    precision_score,
    recall_score,
)
from tpfp._metrics.ranking import (
    auc,
    average_precision_score,
    precision_recall_curve,
    roc_auc_score,
    roc_curve,
)

__version__ = "0.1.0"

__all__ = [
    "Comparison",
    "ConfusionMatrix",
    "Estimate",
    "Gains",
    "Groups",
    "OperatingPoint",
    "PrCurve",
    "RocCurve",
    "ThresholdCounts",
    "UndefinedMetricWarning",
    "accuracy_score",
    "auc",
    "average_precision_score",
    "by_group",
    "compare",
    "confusion",
    "confusion_matrix",
    "error_rate",
    "evaluate",
    "f1_score",
    "fbeta_score",
    "interval",
    "precision_recall_curve",
    "precision_score",
    "recall_score",
    "roc_auc_score",
    "roc_curve",
    "set_num_threads",
]
