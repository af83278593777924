"""What scorers pickled by version 0.2 call. They name this module, so it must stay."""

from typing import Any

from tpfp._inputs.encoding import distinct
from tpfp._inputs.indicators import read_labels
from tpfp._inputs.labels import one_of_two
from tpfp._metrics.named import measure


def of_estimator(
    y_true: Any, y_score: Any, *, metric: str, pos_label: Any = None, sample_weight: Any = None
) -> float:
    """The columns, if there are several, belong to the labels present, sorted."""
    options: dict[str, Any] = {"sample_weight": sample_weight, "logits": False}
    if (true := read_labels("y_true", y_true).values).ndim == 2:
        return measure(y_true, y_score, metric, task="multilabel", **options)
    present = distinct(true)
    if y_score.ndim == 2:
        return measure(true, y_score, metric, labels=present, **options)
    positive = one_of_two(present.tolist(), pos_label)
    return measure(true == positive, y_score, metric, **options)
