"""Exact classification metrics from one sort and one pass."""

import typing as _typing

from tpfp import _exports
from tpfp._inputs.bands import bands
from tpfp._inputs.messages import UndefinedMetricWarning
from tpfp._inputs.options import set_num_threads
from tpfp._metrics.classification import (
    f1_score,
    fbeta_score,
    jaccard_score,
    precision_recall_fscore_support,
    precision_score,
    recall_score,
)
from tpfp._metrics.curves import (
    auc,
    calibration_curve,
    confusion_matrix_at_thresholds,
    det_curve,
    precision_recall_curve,
    roc_curve,
)
from tpfp._metrics.lists import (
    coverage_error,
    dcg_score,
    label_ranking_average_precision_score,
    label_ranking_loss,
    ndcg_score,
)
from tpfp._metrics.margins import hinge_loss, top_k_accuracy_score
from tpfp._metrics.matches import accuracy_score, error_rate, hamming_loss, zero_one_loss
from tpfp._metrics.matrices import (
    balanced_accuracy_score,
    class_likelihood_ratios,
    cohen_kappa_score,
    confusion_matrix,
    matthews_corrcoef,
    multilabel_confusion_matrix,
)
from tpfp._metrics.named import list_metrics, measure
from tpfp._metrics.probabilistic import (
    brier_score_loss,
    d2_brier_score,
    d2_log_loss_score,
    log_loss,
)
from tpfp._metrics.ranking import average_precision_score, roc_auc_score
from tpfp._metrics.report import classification_report
from tpfp._metrics.thresholds import metric_at_thresholds
from tpfp._results.calibration import Calibration
from tpfp._results.class_counts import ClassCounts
from tpfp._results.confusion_matrix import ConfusionMatrix, confusion
from tpfp._results.curves import PrCurve, RocCurve
from tpfp._results.decisions import Gains, OperatingPoint
from tpfp._results.threshold_counts import ThresholdCounts, evaluate
from tpfp._streaming.accumulators import (
    Accumulator,
    ConfusionAccumulator,
    MulticlassAccumulator,
    MultilabelAccumulator,
)
from tpfp._streaming.metric_set import MetricSet

if _typing.TYPE_CHECKING:
    from tpfp._inference.gate import check
    from tpfp._inference.groups import Groups, by_group
    from tpfp._inference.intervals import Comparison, Estimate, compare, interval
    from tpfp._inference.leaderboard import Leaderboard, leaderboard
    from tpfp._inference.tracking import track
    from tpfp._results.gate import Gate
    from tpfp._results.history import History
else:

    def __getattr__(name: str) -> object:
        """Load the functions of inference on first use, as they are a quarter of the import."""
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        import tpfp._inference

        return vars(tpfp)[name]

    def __dir__() -> list[str]:
        return [*{*globals(), *__all__}]


__version__ = "0.4.0"

__all__ = [
    "Accumulator",
    "Calibration",
    "ClassCounts",
    "Comparison",
    "ConfusionAccumulator",
    "ConfusionMatrix",
    "Estimate",
    "Gains",
    "Gate",
    "Groups",
    "History",
    "Leaderboard",
    "MetricSet",
    "MulticlassAccumulator",
    "MultilabelAccumulator",
    "OperatingPoint",
    "PrCurve",
    "RocCurve",
    "ThresholdCounts",
    "UndefinedMetricWarning",
    "accuracy_score",
    "auc",
    "average_precision_score",
    "balanced_accuracy_score",
    "bands",
    "brier_score_loss",
    "by_group",
    "calibration_curve",
    "check",
    "class_likelihood_ratios",
    "classification_report",
    "cohen_kappa_score",
    "compare",
    "confusion",
    "confusion_matrix",
    "confusion_matrix_at_thresholds",
    "coverage_error",
    "d2_brier_score",
    "d2_log_loss_score",
    "dcg_score",
    "det_curve",
    "error_rate",
    "evaluate",
    "f1_score",
    "fbeta_score",
    "hamming_loss",
    "hinge_loss",
    "interval",
    "jaccard_score",
    "label_ranking_average_precision_score",
    "label_ranking_loss",
    "leaderboard",
    "list_metrics",
    "log_loss",
    "matthews_corrcoef",
    "measure",
    "metric_at_thresholds",
    "multilabel_confusion_matrix",
    "ndcg_score",
    "precision_recall_curve",
    "precision_recall_fscore_support",
    "precision_score",
    "recall_score",
    "roc_auc_score",
    "roc_curve",
    "set_num_threads",
    "top_k_accuracy_score",
    "track",
    "zero_one_loss",
]

_exports.export(__name__, [name for name in __all__ if name in globals()])
