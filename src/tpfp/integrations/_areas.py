"""The areas that the integrations offer by name, of whatever scores a model gives."""

from typing import Any, Literal, TypeAlias

from tpfp._counts.class_areas import AVERAGE_PRECISION, ROC_AUC
from tpfp._inputs.class_scores import read_class_scores
from tpfp._inputs.columns import read_matrix
from tpfp._inputs.indicators import read_labels
from tpfp._inputs.labels import one_of_two
from tpfp._inputs.options import check_choice
from tpfp._inputs.scored import run_engine
from tpfp._metrics.by_column import each_column
from tpfp._streaming.classes import MulticlassAccumulator, MultilabelAccumulator

Name: TypeAlias = Literal["roc_auc", "average_precision"]
_AREAS = {"roc_auc": ROC_AUC, "average_precision": AVERAGE_PRECISION}
# XGBoost maximises a metric only if its name begins like one of its own.
_LOG_NAMES = {"roc_auc": "auc_tpfp", "average_precision": "aucpr_tpfp"}


def log_name(metric: Name) -> str:
    """Check the choice of metric, and return what a training log calls it."""
    check_choice("metric", metric, tuple(_AREAS))
    return _LOG_NAMES[metric]


def of_estimator(
    y_true: Any, y_score: Any, *, metric: Name, pos_label: Any = None, sample_weight: Any = None
) -> float:
    """The columns, if there are several, belong to the labels present, sorted."""
    area = _AREAS[metric]
    true, scores = read_labels("y_true", y_true), read_matrix("y_score", y_score)
    if true.values.ndim == scores.values.ndim == 1:
        rows = true, scores, sample_weight, pos_label, one_of_two
        return area.settle(run_engine(area.of_rows, *rows))
    return float(each_column(area, read_class_scores(true, scores, sample_weight), "macro"))


def of_booster(metric: Name, labels: Any, scores: Any, weights: Any) -> float:
    """Boosters number their classes from 0, and a validation set may lack some."""
    if scores.ndim == 1:
        return of_estimator(labels, scores, metric=metric, pos_label=1, sample_weight=weights)
    if labels.size == scores.size:
        counts: Any = MultilabelAccumulator()
        labels = labels.reshape(scores.shape)
    else:
        counts = MulticlassAccumulator()
    counts.update(labels, scores, sample_weight=weights)
    return float(getattr(counts.result(), metric)())
