"""What `tpfp compare` says."""

import math
from collections.abc import Sequence
from typing import Literal

from tpfp._cli.describe.terms import INTERVALS, definitions, title_of
from tpfp._cli.measuring import TITLES, method_title
from tpfp._cli.messages import listed, quoted
from tpfp._cli.render import (
    CommandResult,
    DisplayTable,
    Highlight,
    Json,
    Marked,
    Pictures,
    Tone,
    form_for,
    format_estimate,
    format_p_value,
    format_range,
    format_value,
)

_SIGNIFICANCE = 0.05
CURVES: dict[Literal["roc", "pr"], str] = {"roc": "ROC", "pr": "precision-recall"}
_TONES: dict[str | None, Tone] = {"better": "good", "worse": "bad", None: "doubtful"}


def describe_compare(fields: Json, source: Sequence[str], pictures: Pictures) -> CommandResult:
    result = _ranking(fields) if "leaderboard" in fields else _paired_test(fields)
    method = [*result.method, INTERVALS, *definitions([fields["metric"]])]
    headline = result.conclusion[0]
    return result._replace(source=source, pictures=pictures, headline=headline, method=method)


def _paired_test(fields: Json) -> CommandResult:
    metric: str = fields["metric"]
    verdict = fields["verdict"]
    models = fields["models"]
    old, new = models
    has_curves = "roc_auc" in models[new]
    titles = TITLES | {metric: TITLES.get(metric, metric)} if has_curves else {metric: metric}
    values = [["", *titles.values()]]
    form = form_for(fields["high"] - fields["low"])
    for age, name in {"Old": old, "New": new}.items():
        own = models[name]["metrics"] | models[name]
        cells = (format_value(own[key], form if key == metric else ".4f") for key in titles)
        values.append([f"{age} {quoted(name)}", *cells])
    change = format_estimate(
        fields["difference"], fields["low"], fields["high"], method_title(fields), "+"
    )
    test = (
        [f"{titles[metric]}, new minus old", change],
        ["p-value", format_p_value(fields["p_value"])],
    )
    relation = {
        "unclear": "does not differ significantly from",
        None: "cannot be compared on these rows with",
    }.get(verdict, f"is {verdict} than")
    scope = "" if metric == "roc_auc" else f" in {metric}"
    sentences = [f"{quoted(new)} {relation} {quoted(old)}{scope}."]
    for curve, title in CURVES.items() if has_curves else ():
        outer = fields["enclosing"][curve]
        subject = f"The {title} curve of {quoted(outer)}" if outer else f"Neither {title} curve"
        sentences.append(f"{subject} encloses the other.")
    tone = _TONES.get(verdict, "neutral")
    return CommandResult(
        fields,
        body=[[DisplayTable(values)], [DisplayTable(test, left=2, has_header=False)]],
        conclusion=sentences,
        failures=[f"FAILED  {sentences[0]}"] if verdict in ("worse", None) else [],
        status=Marked(verdict or "undefined", tone),
        highlights=_old_and_new(fields, tone),
        method=[
            f"Both models were measured on the same rows, and the difference in {metric} was "
            f"tested in pairs ({method_title(fields)}). The verdict is unclear if the 95% interval "
            "of the difference includes 0, which does not show that the models are equal.",
            *["A curve encloses another if no part of it lies below the other."] * has_curves,
        ],
    )


def _old_and_new(fields: Json, tone: Tone) -> list[Highlight]:
    metric = fields["metric"]
    form = form_for(fields["high"] - fields["low"])
    values = [
        Highlight(
            f"{title_of(metric)}, {age} model", format_value(own["metrics"][metric], form), name
        )
        for age, (name, own) in zip(("old", "new"), fields["models"].items(), strict=True)
    ]
    change = Marked(format_value(fields["difference"], f"+{form}"), tone)
    interval = format_range(fields["low"], fields["high"], f"+{form}")
    return [*values, Highlight("Change", change, f"95% interval {interval}")]


def _ranking(fields: Json) -> CommandResult:
    best, *others = places = fields["leaderboard"]
    lines = [
        ["Model", fields["metric"], "95% interval", "From the best", "95% interval", "p-value"]
    ]
    sides = (("low", "high"), ("difference_low", "difference_high"))
    form = form_for(*(one[high] - one[low] for one in places for low, high in sides))
    for one in places:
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
    leaders = [
        Highlight(
            one["model"],
            format_value(one["value"], form),
            f"{place} by {title_of(fields['metric'])}",
        )
        for place, one in zip(("First", "Second", "Third"), places, strict=False)
        if not math.isnan(one["value"])
    ]
    return CommandResult(
        fields,
        body=[[DisplayTable(lines)]],
        notes=[note],
        conclusion=[sentence],
        highlights=leaders,
        method=["All models were measured on the same rows, and each was tested against the best."],
    )
