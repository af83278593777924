"""What `tpfp compare` says."""

import math
from collections.abc import Sequence
from typing import Literal

from tpfp._cli.measuring import TITLES, method_title
from tpfp._cli.messages import listed, quoted
from tpfp._cli.render import (
    CommandResult,
    DisplayTable,
    Json,
    Pictures,
    form_for,
    format_estimate,
    format_p_value,
    format_range,
    format_value,
)

_SIGNIFICANCE = 0.05
CURVES: dict[Literal["roc", "pr"], str] = {"roc": "ROC", "pr": "precision-recall"}


def describe_compare(fields: Json, source: Sequence[str], pictures: Pictures) -> CommandResult:
    result = _ranking(fields) if "leaderboard" in fields else _paired_test(fields)
    return result._replace(source=source, pictures=pictures)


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
    return CommandResult(
        fields,
        body=[[DisplayTable(values)], [DisplayTable(test, left=2, has_header=False)]],
        conclusion=sentences,
        failures=[f"FAILED  {sentences[0]}"] if verdict in ("worse", None) else [],
    )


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
    return CommandResult(fields, body=[[DisplayTable(lines)]], notes=[note], conclusion=[sentence])
