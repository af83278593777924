"""What `tpfp compare` finds, in the shape of its JSON."""

import math
from pathlib import Path
from typing import Any, Literal

from tpfp._cli.io.dataset import Dataset, Predictions
from tpfp._cli.measuring import (
    Arguments,
    arguments,
    default_metrics,
    has_direction,
    metrics_by_model,
    ranked,
)
from tpfp._cli.messages import quoted
from tpfp._cli.options import Request
from tpfp._cli.uncertainty import has_both_classes, method_used, resampling, undefined_is_shown
from tpfp._cli.wording import in_our_words
from tpfp._counts.threshold_counts import ThresholdCounts, evaluate
from tpfp._inference.comparison import compare
from tpfp._inference.leaderboard import Leaderboard
from tpfp._table import find_metric


def make_comparison(request: Request, plot: Path | None) -> dict[str, Any]:
    predictions = Dataset(request)
    rows = predictions.whole()
    metrics_by_model(predictions, request.metrics)
    given = arguments(predictions, rows, request.models, request.metrics)
    metric, *_ = request.metrics or default_metrics(given)
    counts = {
        name: evaluate(given.true, scores, sample_weight=rows.weights)
        for name, scores in rows.scores.items()
        if not predictions.has_ranked_lists
    }
    if len(request.models) == 2:
        boards, (values, findings) = [], _of_two(predictions, metric, given, rows)
        findings["enclosing"] = _enclosing(counts)
    else:
        boards = [ranked(predictions, rows, metric)]
        values, findings = _of_many(boards[0], rows)
    models: dict[str, dict[str, Any]] = {name: {} for name in request.models}
    with undefined_is_shown():
        for name, one in counts.items():
            models[name] = {"roc_auc": one.roc_auc(), "average_precision": one.average_precision()}
        if plot is not None:
            from tpfp._cli import picture

            if not boards and not counts and has_direction(metric):
                boards = [ranked(predictions, rows, metric)]
            curves = picture.curves(counts, {}, request.logits)
            picture.draw(plot, [*curves, *picture.boards(boards)])
    for name, model in models.items():
        model["metrics"] = {metric: values[name]}
    return predictions.summary() | {"metric": metric, "models": models} | findings


def _of_two(
    predictions: Dataset, metric: str, given: Arguments, rows: Predictions
) -> tuple[dict[str, float], dict[str, Any]]:
    old, new = predictions.request.models
    places = {"score_a": predictions.place(new), "score_b": predictions.place(old)}
    with in_our_words(f"{quoted(new)} against {quoted(old)}", places):
        options = given.options | resampling(rows)
        found = compare(given.true, *given.outputs[::-1], metric=metric, **options)
    return {old: found.value_b, new: found.value_a}, {
        "old": old,
        "new": new,
        **{key: getattr(found, key) for key in ("difference", "low", "high", "p_value")},
        **method_used(found.method, rows),
        "verdict": _verdict(found.low, found.high, find_metric(metric).entry.higher_is_better),
    }


def _of_many(board: Leaderboard, rows: Predictions) -> tuple[dict[str, float], dict[str, Any]]:
    paired = {"difference_low": board.difference_low, "difference_high": board.difference_high}
    columns = {key: column.tolist() for key, column in (board.to_dict() | paired).items()}
    places = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    values = {place["model"]: place["value"] for place in places}
    return values, {"leaderboard": places, **method_used(board.method, rows)}


def _enclosing(counts: dict[str, ThresholdCounts]) -> dict[str, str | None]:
    """Name, for each curve, the model whose curve encloses the other's, if one does."""
    if not counts or not has_both_classes(*[*counts.items()][1]):
        return {"roc": None, "pr": None}
    (name, first), (other, second) = counts.items()

    def outer(curve: Literal["roc", "pr"]) -> str | None:
        if first.dominates(second, curve=curve):
            return name
        return other if second.dominates(first, curve=curve) else None

    return {"roc": outer("roc"), "pr": outer("pr")}


def _verdict(low: float, high: float, higher_is_better: bool | None) -> str | None:
    if math.isnan(low):
        return None
    words = {True: ("better", "worse"), False: ("worse", "better"), None: ("higher", "lower")}
    rise, fall = words[higher_is_better]
    return rise if low > 0 else fall if high < 0 else "unclear"
