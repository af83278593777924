"""The metrics that are taken where the user names none, or names one by an option."""

from typing import Any

from tpfp._inputs.batch import Batch
from tpfp._inputs.exact import shown
from tpfp._inputs.labels import distinct
from tpfp._inputs.options import read_number
from tpfp._inputs.statistics import derive

AREAS = ("roc_auc", "average_precision")


def with_max_fpr(metric: str, max_fpr: Any) -> str:
    if metric != "recall":
        raise ValueError(
            f"max_fpr is for 'recall', and no other metric takes it; got metric={shown(metric)}."
        )
    return f"recall_at_fpr@{float(read_number('max_fpr', max_fpr, 0, 1))!r}"


def for_a_gate(batches: list[Batch]) -> tuple[str, ...]:
    """Choose metrics that every model's output can serve."""
    if batches[0].query is not None:
        return ("ndcg@10",)
    if any(map(_holds_labels, batches)):
        return "accuracy", "f1_macro"
    return (*AREAS, "log_loss") if all(map(_holds_probabilities, batches)) else AREAS


def lost_by_a_model(new: Batch, old: Batch) -> list[str]:
    """Return the old model's default metrics that the new one cannot serve."""
    shared = for_a_gate([new, old])
    return [name for name in for_a_gate([old]) if name not in shared]


def _holds_labels(batch: Batch) -> bool:
    """Whole numbers are scores, such as points from 300 to 850, if most are no label."""
    if batch.form == "column" and batch.holds_labels:
        return batch.scores.dtype.kind not in "iu" or not _mostly_unknown(batch)
    return batch.holds_labels


def _mostly_unknown(batch: Batch) -> bool:
    true, predicted = (set(distinct(values).tolist()) for values in (batch.target, batch.scores))
    return len(true) <= 2 < len(predicted) and len(predicted - true) >= len(predicted & true)


def _holds_probabilities(batch: Batch) -> bool:
    """If they are, the losses that this works out are kept."""
    try:
        derive(batch, ["log_loss"])
    except ValueError:
        return False
    return True
