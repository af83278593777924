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
    true, options = read_labels("y_true", y_true).values, dict[str, Any](logits=False)
    if true.ndim == 2:
        options["task"] = "multilabel"
    elif y_score.ndim == 2:
        options["labels"] = distinct(true)
    else:
        y_true = true == one_of_two(distinct(true).tolist(), pos_label)
    value: float = measure(y_true, y_score, metric, sample_weight=sample_weight, **options)
    return value
