"""`tpfp compare`: a paired test of two models, or a leaderboard of more."""

import math
from pathlib import Path
from typing import Any, Literal

import tpfp
from tpfp._cli import measuring
from tpfp._cli.io.dataset import Dataset
from tpfp._cli.measuring import TITLES, method_fields, method_title
from tpfp._cli.messages import library_messages, listed, quoted
from tpfp._cli.options import Request
from tpfp._cli.render import (
    CommandResult,
    DisplayTable,
    Json,
    form_for,
    format_estimate,
    format_p_value,
    format_range,
    format_value,
    records,
)

_SIGNIFICANCE = 0.05
_CURVES: dict[Literal["roc", "pr"], str] = {"roc": "ROC", "pr": "precision-recall"}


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
        result = _paired_test(dataset, metric, given, counts, models)
    else:
        result = _ranking(dataset, board, models)

    def draw(path: Path) -> None:
        from tpfp._cli import figures

        panels = figures.curves(counts, {}, request.logits)
        if board is not None:
            panels.append(figures.leaderboard(board))
        figures.draw(path, panels or figures.leaderboards(dataset, [metric]))

    files = [f"{name.title()}: {dataset.place(name)}" for name in models if baseline is not None]
    return result._replace(
        fields=dataset.summary() | {"metric": metric, "models": models} | result.fields,
        source=[*dataset.describe(), *files],
        failures=result.failures if fail_if_worse else (),
        draw=draw,
    )


def _paired_test(
    dataset: Dataset,
    metric: str,
    given: measuring.Arguments,
    counts: dict[str, tpfp.ThresholdCounts],
    models: Json,
) -> CommandResult:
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
    enclosing = {curve: _enclosing(counts, curve) if has_curves else None for curve in _CURVES}
    fields = {
        "old": old,
        "new": new,
        **{key: getattr(found, key) for key in ("difference", "low", "high", "p_value")},
        **method_fields(found.method, dataset),
        "verdict": verdict,
        "enclosing": enclosing,
    }

    titles = {metric: metric} if not counts else TITLES | {metric: TITLES.get(metric, metric)}
    values = [["", *titles.values()]]
    form = form_for(found.high - found.low)
    for age, name in {"Old": old, "New": new}.items():
        own = models[name]["metrics"] | models[name]
        cells = (format_value(own[key], form if key == metric else ".4f") for key in titles)
        values.append([f"{age} {quoted(name)}", *cells])
    change = format_estimate(found.difference, found.low, found.high, method_title(fields), "+")
    test = [f"{titles[metric]}, new minus old", change], ["p-value", format_p_value(found.p_value)]
    relation = {
        "unclear": "does not differ significantly from",
        None: "cannot be compared on these rows with",
    }.get(verdict, f"is {verdict} than")
    scope = "" if metric == "roc_auc" else f" in {metric}"
    sentences = [f"{quoted(new)} {relation} {quoted(old)}{scope}."]
    for curve, title in _CURVES.items() if counts else ():
        outer = enclosing[curve]
        subject = f"The {title} curve of {quoted(outer)}" if outer else f"Neither {title} curve"
        sentences.append(f"{subject} encloses the other.")
    return CommandResult(
        fields,
        body=[[DisplayTable(values)], [DisplayTable(test, left=2)]],
        conclusion=sentences,
        failures=[f"FAILED  {sentences[0]}"] if verdict in ("worse", None) else [],
    )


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


def _ranking(dataset: Dataset, board: tpfp.Leaderboard, models: Json) -> CommandResult:
    """Describe a leaderboard, and add each model's value to `models`."""
    ends = {"difference_low": board.difference_low, "difference_high": board.difference_high}
    best, *others = places = records(board.to_dict() | ends)
    fields = {"leaderboard": places, **method_fields(board.method, dataset)}
    lines = [["Model", board.metric, "95% interval", "From the best", "95% interval", "p-value"]]
    form = form_for(*(board.high - board.low), *(board.difference_high - board.difference_low))
    for one in places:
        models[one["model"]]["metrics"] = {board.metric: one["value"]}
        ends_of_own = format_range(one["low"], one["high"], form)
        own = [one["model"], format_value(one["value"], form), ends_of_own]
        paired = [
            format_value(one["difference"], f"+{form}"),
            format_range(one["difference_low"], one["difference_high"], f"+{form}"),
            format_p_value(one["p_value"]),
        ]
        lines.append([*own, *([""] * len(paired) if one is best else paired)])

    rivals = [one for one in others if not math.isnan(one["value"])]
    if not rivals:
        sentence = "The models cannot be compared on these rows."
    elif close := [one["model"] for one in rivals if not one["p_value"] < _SIGNIFICANCE]:
        sentence = f"{quoted(best['model'])} leads, but not significantly over {listed(close)}."
    else:
        scope = "" if rivals == others else " that has a value"
        sentence = f"{quoted(best['model'])} is better than every other model{scope}."
    note = f"Intervals: {method_title(fields)}. The p-values allow for picking the best."
    return CommandResult(fields, body=[[DisplayTable(lines)]], notes=[note], conclusion=[sentence])
