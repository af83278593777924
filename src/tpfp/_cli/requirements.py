"""Rules such as `roc_auc>=0.8`, checked against a report."""

import operator
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import click

from tpfp._cli.messages import InputError, quoted
from tpfp._cli.options import Request, folded_name, metric_name, number
from tpfp._cli.render import Json, format_exactly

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


def metrics_required(requirements: Sequence[Requirement], request: Request) -> list[str]:
    """Return the metrics that the rules name and the report would not have by default."""
    keys = () if request.query else MATRIX_KEYS if request.class_scores else REPORT_KEYS
    needed = []
    for rule in requirements:
        if rule.metric not in keys:
            with suppress(click.BadParameter):  # a key that is no metric, such as rows
                needed.append(metric_name(_END.sub("", rule.metric)))
    return needed


def apply(rules: Sequence[Requirement], models: Json, rows: int) -> list[Json]:
    """Test each rule on each model that has its metric. An undefined value, NaN, meets no rule."""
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
    return dict(model["metrics"]) | ends | {name: own[name] for name in REPORT_KEYS if name in own}
