"""What `tpfp check` finds, in the shape of its JSON. `tpfp.check` does the statistics."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from tpfp._cli.io.dataset import Dataset, Predictions
from tpfp._cli.io.join import NEW, OLD
from tpfp._cli.measuring import arguments, metrics_by_model
from tpfp._cli.messages import say
from tpfp._cli.options import Request
from tpfp._cli.wording import in_our_words
from tpfp._inference.gate import Gate, check
from tpfp._kernels.labels import extremes
from tpfp._runtime.arrays import Array
from tpfp._table import find_metric

_BEYOND_CHANCE = 0.01  # of the rows


def make_check(request: Request, baseline: Request, margin: float) -> tuple[dict[str, Any], Gate]:
    predictions = Dataset(request, baseline)
    rows = predictions.whole()
    metrics_by_model(predictions, request.metrics)
    true, (new, old), options = arguments(predictions, rows, [NEW, OLD], request.metrics)
    new, old = _as_stored_beside(new, old), _as_stored_beside(old, new)
    if not (request.metrics or request.logits or request.query):
        _mention_unlike_scales(rows, predictions)

    # The library gets each group's rank, which is far quicker to read than its name.
    orders = {column: predictions.groups[column].in_order() for column in rows.groups}
    by = {column: np.argsort(orders[column]).take(codes) for column, codes in rows.groups.items()}
    subject = predictions.place(NEW), predictions.place(OLD)
    with in_our_words("the check", dict(zip(("score_new", "score_old"), subject, strict=True))):
        metrics = request.metrics or None
        gate = check(true, new, old, metrics=metrics, by=by, margin=margin, **options)
    names = [
        None if key is None else predictions.groups[key].names[orders[key][rank]]
        for key, rank in zip(gate.key, gate.label, strict=True)
    ]
    gate = replace(gate, label=np.array(names, object))
    return predictions.summary() | {
        "cluster": request.cluster,
        "old": predictions.place(OLD),
        "new": predictions.place(NEW),
        "margin": margin,
        "passed": gate.passed,
        "summary": gate.summary,
        "checks": _checks(gate),
    }, gate


def respelt(gate: Gate, spell: Callable[[str], str]) -> Gate:
    """Return the gate with the names from the data in a form that is safe in some output."""
    keys, labels = (
        np.array([name and spell(name) for name in names], object)
        for names in (gate.key, gate.label)
    )
    return replace(gate, key=keys, label=labels)


def _as_stored_beside(scores: Array, other: Array) -> Array:
    """Round to float32 if the other file evidently holds the same numbers in that form.

    Otherwise 0.7 would meet a threshold in one file and miss it in the other.
    """
    if scores.dtype != np.float64 or other.dtype != np.float32:
        return scores
    with np.errstate(over="ignore"):
        rounded = scores.astype(np.float32)
    return rounded if np.mean(rounded == other) > _BEYOND_CHANCE else scores


def _checks(gate: Gate) -> list[dict[str, Any]]:
    columns = {key: np.asarray(column).tolist() for key, column in gate.to_dict().items()}
    columns["slice"] = [key and {key: name} for key, name in zip(gate.key, gate.label, strict=True)]
    is_up = [bool(find_metric(name).entry.higher_is_better) for name in gate.metric]
    columns["possible_loss"] = np.maximum(np.where(is_up, 0 - gate.low, gate.high), 0).tolist()
    columns["passed"] = (~gate.failed).tolist()
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _mention_unlike_scales(rows: Predictions, predictions: Dataset) -> None:
    """The default metrics then change in silence, and the new scale may be the very fault."""
    ranges = {name: extremes(scores) for name, scores in (rows.scores | rows.class_scores).items()}
    odd = [name for name, (least, most) in ranges.items() if least < 0 or most > 1]
    if len(odd) == 1:
        say(
            f"{predictions.place(odd[0])} is no probability, though the other model's scores may "
            "be. So only the order of the scores is checked."
        )
