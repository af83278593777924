"""`tpfp compare`: a paired test of two models, or a leaderboard of more."""

import math
from typing import Any, Literal

import tpfp
from tpfp._cli import measuring
from tpfp._cli.describe.compare import CURVES, describe_compare
from tpfp._cli.io.dataset import Dataset
from tpfp._cli.measuring import method_fields
from tpfp._cli.messages import library_messages, quoted
from tpfp._cli.options import Request
from tpfp._cli.render import (
    CommandResult,
    Json,
    Picture,
    records,
)


def run_compare(request: Request, baseline: Request | None, fail_if_worse: bool) -> CommandResult:
    dataset = Dataset(request, baseline)
    rows = dataset.load()
    request = dataset.request
    measuring.metrics_by_model(dataset)
    given = measuring.arguments(dataset, request.models, request.metrics)
    metric, *_ = request.metrics or measuring.default_metrics(given)
    counts = {
        name: tpfp.evaluate(
            dataset.classes.as_counted(rows.labels), rows.scores[name], sample_weight=rows.weights
        )
        for name in request.scores
        if not dataset.has_no_curves
    }
    models: Json = {name: {} for name in request.models}
    with measuring.ignoring_undefined():
        for name, one in counts.items():
            models[name] = {"roc_auc": one.roc_auc(), "average_precision": one.average_precision()}
    board = measuring.leaderboard(dataset, metric) if len(models) > 2 else None
    if board is None:
        found = _paired_test(dataset, metric, given, counts, models)
    else:
        found = _ranking(dataset, board, models)

    def pictures() -> list[Picture]:
        from tpfp._cli import figures

        drawn = figures.curves(counts, {}, request.logits)
        if board is not None:
            drawn.insert(0, figures.leaderboard(board))
        return drawn or figures.leaderboards(dataset, [metric])

    files = [f"{name.title()}: {dataset.place(name)}" for name in models if baseline is not None]
    fields = dataset.summary() | {"metric": metric, "models": models} | found
    result = describe_compare(fields, [*dataset.describe(), *files], pictures)
    return result if fail_if_worse else result._replace(failures=())


def _paired_test(
    dataset: Dataset,
    metric: str,
    given: measuring.Arguments,
    counts: dict[str, tpfp.ThresholdCounts],
    models: Json,
) -> Json:
    """Test the second model against the first, and add each one's value to `models`."""
    old, new = models
    places = {"score_a": dataset.place(new), "score_b": dataset.place(old)}
    with library_messages(f"{quoted(new)} against {quoted(old)}", places):
        options: dict[str, Any] = {**given.options, "level": measuring.LEVEL}
        found = tpfp.compare(given.true, *given.outputs[::-1], metric=metric, **options)
    models[old]["metrics"] = {metric: found.value_b}
    models[new]["metrics"] = {metric: found.value_a}
    verdict = _verdict(found, measuring.higher_is_better(metric))
    has_curves = counts and measuring.has_both_classes(new, counts[new])
    enclosing = {curve: _enclosing(counts, curve) if has_curves else None for curve in CURVES}
    return {
        "old": old,
        "new": new,
        **{key: getattr(found, key) for key in ("difference", "low", "high", "p_value")},
        **method_fields(found.method, dataset),
        "verdict": verdict,
        "enclosing": enclosing,
    }


def _verdict(found: tpfp.Comparison, higher_is_better: bool | None) -> str | None:
    if math.isnan(found.low):
        return None
    words = {True: ("better", "worse"), False: ("worse", "better"), None: ("higher", "lower")}
    rise, fall = words[higher_is_better]
    return rise if found.low > 0 else fall if found.high < 0 else "unclear"


def _enclosing(counts: dict[str, tpfp.ThresholdCounts], curve: Literal["roc", "pr"]) -> str | None:
    """Name the one of two models whose curve encloses the other's, if either does."""
    (name, first), (other, second) = counts.items()
    if first.dominates(second, curve=curve):
        return name
    return other if second.dominates(first, curve=curve) else None


def _ranking(dataset: Dataset, board: tpfp.Leaderboard, models: Json) -> Json:
    """Return a leaderboard's fields, and add each model's value to `models`."""
    ends = {"difference_low": board.difference_low, "difference_high": board.difference_high}
    places = records(board.to_dict() | ends)
    for one in places:
        models[one["model"]]["metrics"] = {board.metric: one["value"]}
    return {"leaderboard": places, **method_fields(board.method, dataset)}
