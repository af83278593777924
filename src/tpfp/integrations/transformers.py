"""Metrics for the `Trainer` of Hugging Face Transformers."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from tpfp._inputs.containers import is_tensor, read_shaped
from tpfp._inputs.messages import warn
from tpfp._inputs.options import check_flag
from tpfp._streaming.metric_set import MetricSet

__all__ = ["compute_metrics"]

_PROBED_TOKENS = 1024


def compute_metrics(
    metrics: str | Iterable[str], *, shift: bool | None = None, **options: Any
) -> "_ComputeMetrics":
    """Return a `compute_metrics` for sequence or token classification, or a language model.

    With `batch_eval_metrics=True` in the `TrainingArguments`, it takes the logits a batch at a
    time, and they are never all in memory.

    Parameters
    ----------
    metrics : str or list of str
        Names from `list_metrics`.
    shift : bool, optional
        True for a causal language model, whose output at each position is for the next label.
        None is as False, but warns if the first predictions evidently are for the next labels.
    **options
        Those of `MetricSet`. By default `logits=True`, `ignore_index=-100` and `class_axis=-1`.

    Examples
    --------
    >>> logits, labels = np.array([[0.2, 1.5], [0.7, 0.1], [0.0, 0.3]]), np.array([1, 1, -100])
    >>> compute_metrics(["accuracy"])((logits, labels))
    {'accuracy': 0.5}
    """
    defaults: dict[str, Any] = {"logits": True, "ignore_index": -100, "class_axis": -1}
    if shift is not None:
        check_flag("shift", shift)
    return _ComputeMetrics(MetricSet(metrics, **defaults | options), shift)


class _ComputeMetrics:
    _shift: bool | None = None  # which earlier releases did not pickle

    def __init__(self, metrics: MetricSet, shift: bool | None) -> None:
        self._metrics = metrics
        self._shift = shift

    def __call__(self, prediction: Any, compute_result: bool = True) -> dict[str, float]:
        """Add an `EvalPrediction`. After the last one, return the metrics and start afresh."""
        finished = True
        try:
            for outputs, labels in self._batches(prediction[0], prediction[1]):
                self._add(outputs, labels)
            finished = compute_result
            return self._metrics.result() if finished else {}
        finally:
            if finished:
                self._metrics.reset()

    def _batches(self, outputs: Any, labels: Any) -> Iterable[tuple[Any, Any]]:
        """With `eval_do_concat_batches=False`, both are lists with an entry for each batch."""
        least = 2 if self._metrics._options["task"] == "multilabel" else 1
        first = labels[0] if isinstance(labels, list) and labels else None
        batched = isinstance(first, tuple) and hasattr(first[0], "ndim") and first[0].ndim
        if not (isinstance(outputs, list) and (batched or getattr(first, "ndim", 0) >= least)):
            return [(outputs, labels)]
        if len(outputs) != len(labels):
            raise ValueError(
                f"There are {len(outputs):,} batches of predictions, but {len(labels):,} of labels."
            )
        return zip(outputs, labels, strict=True)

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
        if self._shift:
            labels, scores = self._shifted(labels, scores)
        is_first = not self._metrics._updates
        self._metrics.update(labels, scores)
        if self._shift is None and is_first and self._predicts_next(labels, scores):
            warn(
                "The predictions match the next labels far better than their own. For a causal "
                "language model, pass shift=True. Otherwise, pass shift=False.",
                UserWarning,
            )

    def _shifted(self, labels: Any, scores: Any) -> tuple[Any, Any]:
        labels, scores = (a if is_tensor(a) else np.asanyarray(a) for a in (labels, scores))
        if labels.ndim not in (1, 2) or scores.ndim < max(2, labels.ndim):
            raise ValueError(
                "shift=True needs a label and a prediction for each token, but their shapes are "
                f"{tuple(labels.shape)} and {tuple(scores.shape)}."
            )
        by_class = scores.ndim > labels.ndim
        if by_class and self._metrics._options["class_axis"] in (None, -1, labels.ndim):
            return labels[..., 1:], scores[..., :-1, :]
        return labels[..., 1:], scores[..., :-1]

    def _predicts_next(self, labels: Any, scores: Any) -> bool:
        arrays = all(is_tensor(a) or isinstance(a, np.ndarray) for a in (labels, scores))
        if not arrays or labels.ndim != 2 or scores.shape[:2] != labels.shape or 0 in labels.shape:
            return False
        probed = np.s_[: _PROBED_TOKENS // labels.shape[1] + 1, :_PROBED_TOKENS]
        true = read_shaped("labels", labels[probed])
        top = read_shaped(
            "logits", scores[probed].argmax(-1) if scores.ndim == 3 else scores[probed]
        )
        return bool((top[:, :-1] == true[:, 1:]).sum() > 8 + 3 * (top == true).sum())
