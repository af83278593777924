"""Rules such as `roc_auc>=0.8`, checked against a report."""

import operator
import re
from collections.abc import Container, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import click

from tpfp._cli.messages import InputError, quoted
from tpfp._cli.options import Request, folded_name, metric_name, number
from tpfp._cli.render import Json, format_exactly
from tpfp._table import find_metric

_OPERATORS = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt}
_END = re.compile("_(low|high)$")  # of an interval
# The keys of a model's report that a rule may name, besides any metric.
MATRIX_KEYS = "tp", "fp", "fn", "tn", "accuracy", "error_rate", "precision", "recall", "f1", "fbeta"
REPORT_KEYS = (
    "rows", "positives", "negatives", "roc_auc", "roc_auc_low", "roc_auc_high",
    "average_precision", "ks", "mean_group_roc_auc", *MATRIX_KEYS,
    *(f"best.{name}" for name in ("threshold", *MATRIX_KEYS)),
)  # fmt: skip


class Requirement(NamedTuple):
    metric: str
    operator: str
    bound: float


def parse_requirement(text: str) -> Requirement:
    if not (parts := re.fullmatch(r"\s*([\w.]+(?:@[\w.+-]+)?(?:/.+?)?)\s*([<>]=?)([^<>]+)", text)):
        raise click.BadParameter(
            f"{text!r} is not a rule such as 'roc_auc>=0.8'. Put it in quotes, or the shell takes "
            "> for a redirection."
        )
    if (metric := folded_name(parts[1])) not in REPORT_KEYS:
        try:
            metric_name(_END.sub("", metric))
        except click.BadParameter as error:
            raise click.BadParameter(
                f"{error.message} A rule may also name {', '.join(REPORT_KEYS)}."
            ) from None
    return Requirement(metric, parts[2], number(parts[3]))


def options_required(requirements: Sequence[Requirement], request: Request) -> Json:
    """Add the metrics that the rules name and the report would not have by default."""
    keys = () if request.query else MATRIX_KEYS if request.class_scores else REPORT_KEYS
    needed = [*request.metrics]
    for rule in requirements:
        if rule.metric not in keys:
            with suppress(click.BadParameter):  # a key that is no metric, such as rows
                is_of_class = "/" in rule.metric  # `without_ends` needs the file for those
                needed.append(
                    metric_name(rule.metric if is_of_class else _END.sub("", rule.metric))
                )
    needs_classes = any(rule.metric in keys and rule.metric != "rows" for rule in requirements)
    return {"metrics": tuple(dict.fromkeys(needed)), "needs_classes": needs_classes}


def without_ends(request: Request, classes: Container[str]) -> Request:
    """Take f1/cat_low for an end of the interval of f1/cat, unless a class is called cat_low."""
    names = (
        name if name.partition("/")[2] in classes else _END.sub("", name)
        for name in request.metrics
    )
    return replace(request, metrics=tuple(dict.fromkeys(names)))


def _of_each_class(rule: Requirement, models: Json) -> list[Requirement]:
    """Replace a rule about f1_per_class by one for each class."""
    name = _END.sub("", rule.metric)
    if "/" in name or "_per_class" not in name:
        return [rule]
    start = find_metric(name).of_class("").name
    end = rule.metric.removeprefix(name)
    names = dict.fromkeys(one for model in models.values() for one in model["metrics"])
    return [rule._replace(metric=one + end) for one in names if one.startswith(start)] or [rule]


def apply(rules: Sequence[Requirement], models: Json, rows: int) -> list[Json]:
    """Test each rule on each model that has its metric. An undefined value, NaN, meets no rule."""
    rules = [one for rule in rules for one in _of_each_class(rule, models)]
    models = {name: _flat(model, rows) for name, model in models.items()}
    checks = []
    for metric, sign, bound in rules:
        values = {name: model[metric] for name, model in models.items() if metric in model}
        if not values:
            known = dict.fromkeys(name for model in models.values() for name in model)
            raise InputError(f"--require: this report has no {metric}, only {', '.join(known)}.")
        checks += [
            {
                "rule": f"{metric}{sign}{bound}",
                "model": name,
                "value": value,
                "passed": _OPERATORS[sign](value, bound),
            }
            for name, value in values.items()
        ]
    return checks


def describe(check: Json) -> str:
    outcome = "passed" if check["passed"] else "FAILED"
    value = format_exactly(check["value"])
    return f"{outcome}  {check['rule']}: {value} for {quoted(check['model'])}"


def _flat(model: Json, rows: int) -> Json:
    """Return all that a rule may name. A key of the model wins over a metric of the same name."""
    own = model | {"rows": rows} | {f"best.{key}": x for key, x in model.get("best", {}).items()}
    ends = {
        f"{name}_{end}": interval[end]
        for name, interval in model["intervals"].items()
        for end in ("low", "high")
    }
    return ends | dict(model["metrics"]) | {name: own[name] for name in REPORT_KEYS if name in own}
