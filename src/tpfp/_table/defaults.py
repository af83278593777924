"""The metrics that are taken where the user names none, or names one by an option."""

from typing import Any

from tpfp._counts.samples import ColumnSample, LabelSample, Sample
from tpfp._inputs.encoding import distinct
from tpfp._inputs.options import read_number

AREAS = ("roc_auc", "average_precision")


def with_max_fpr(metric: str, max_fpr: Any) -> str:
    if metric != "recall":
        raise ValueError(f"max_fpr is for 'recall', and no other metric takes it; got {metric=}.")
    return f"recall_at_fpr@{float(read_number('max_fpr', max_fpr, 0, 1))!r}"


def for_a_gate(samples: list[Sample]) -> tuple[str, ...]:
    """Choose metrics that every model's output can serve."""
    if samples[0].query is not None:
        return ("ndcg@10",)
    if any(map(_holds_labels, samples)):
        return "accuracy", "f1_macro"
    return (*AREAS, "log_loss") if all(map(_holds_probabilities, samples)) else AREAS


def _holds_labels(sample: Sample) -> bool:
    """Whole numbers are scores, such as points from 300 to 850, if most are no label."""
    if isinstance(sample, ColumnSample) and sample.holds_labels:
        return sample.scores.dtype.kind not in "iu" or not _mostly_unknown(sample)
    unscored = not sample.reading.logits and sample.reading.threshold is None
    return sample.form == "labels" and unscored and sample.scores.dtype.kind in "biu"


def _mostly_unknown(sample: Sample) -> bool:
    true, predicted = (set(distinct(values).tolist()) for values in (sample.true, sample.scores))
    return len(true) <= 2 < len(predicted) and len(predicted - true) >= len(predicted & true)


def _holds_probabilities(sample: Sample) -> bool:
    """If they are, the losses that this works out are kept."""
    try:
        (sample.cells if isinstance(sample, LabelSample) else sample).prepare(["log_loss"])
    except ValueError:
        return False
    return True
