"""Metrics for the `Trainer` of Hugging Face Transformers."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from tpfp._inputs.containers import is_tensor
from tpfp._streaming.metric_set import MetricSet

__all__ = ["compute_metrics"]


def compute_metrics(metrics: str | Iterable[str], **options: Any) -> "_ComputeMetrics":
    """Return a `compute_metrics` for sequence or token classification.

    With `batch_eval_metrics=True` in the `TrainingArguments`, it takes the logits a batch at a
    time, and they are never all in memory.

    Parameters
    ----------
    metrics : str or list of str
        Names from `list_metrics`.
    **options
        Those of `MetricSet`. By default `logits=True`, `ignore_index=-100` and `class_axis=-1`.

    Examples
    --------
    >>> logits, labels = np.array([[0.2, 1.5], [0.7, 0.1], [0.0, 0.3]]), np.array([1, 1, -100])
    >>> compute_metrics(["accuracy"])((logits, labels))
    {'accuracy': 0.5}
    """
    defaults: dict[str, Any] = {"logits": True, "ignore_index": -100, "class_axis": -1}
    return _ComputeMetrics(MetricSet(metrics, **defaults | options))


class _ComputeMetrics:
    def __init__(self, metrics: MetricSet) -> None:
        self._metrics = metrics

    def __call__(self, prediction: Any, compute_result: bool = True) -> dict[str, float]:
        """Add an `EvalPrediction`. After the last one, return the metrics and start afresh."""
        finished = True
        try:
            self._add(prediction[0], prediction[1])
            finished = compute_result
            return self._metrics.result() if finished else {}
        finally:
            if finished:
                self._metrics.reset()

    def _add(self, outputs: Any, labels: Any) -> None:
        if isinstance(labels, tuple):
            raise ValueError(
                f"The model has {len(labels)} kinds of label, but a metric needs one. Name it in "
                "label_names of the TrainingArguments."
            )
        scores = outputs[0] if isinstance(outputs, tuple) else outputs  # hidden states may follow
        floats = (
            scores.is_floating_point()
            if is_tensor(scores)
            else np.asarray(scores).dtype.kind == "f"
        )
        if self._metrics._options["logits"] and not floats:
            raise ValueError(
                "The predictions are whole numbers, not logits. For predicted labels, pass "
                "logits=False and task='multiclass'."
            )
        self._metrics.update(labels, scores)
