"""Rules such as `roc_auc>=0.8`, checked against a report."""

import operator
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import click

from tpfp._cli.messages import InputError
from tpfp._cli.options import Request, metric_name, number

_OPERATORS = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt}
_END = re.compile("_(low|high)$")  # of an interval
_OF_A_MATRIX = (
    "tp",
    "fp",
    "fn",
    "tn",
    "accuracy",
    "error_rate",
    "precision",
    "recall",
    "f1",
    "fbeta",
)
METRICS = (
    "rows", "positives", "negatives", "roc_auc", "roc_auc_low", "roc_auc_high",
    "average_precision", "ks", "mean_group_roc_auc", *_OF_A_MATRIX,
    *(f"best.{name}" for name in ("threshold", *_OF_A_MATRIX)),
)  # fmt: skip


class Requirement(NamedTuple):
    metric: str
    operator: str
    bound: float


def parse_requirement(text: str) -> Requirement:
    if not (parts := re.fullmatch(r"\s*([\w.]+(?:@[\w.+-]+)?)\s*([<>]=?)(.+)", text)):
        raise click.BadParameter(
            f"{text!r} is not a rule such as 'roc_auc>=0.8'. Put it in quotes, or the shell takes "
            "> for a redirection."
        )
    if (metric := parts[1].lower()) not in METRICS:
        try:
            metric_name(_END.sub("", metric))
        except click.BadParameter as error:
            raise click.BadParameter(
                f"{error.message} A rule may also name {', '.join(METRICS)}."
            ) from None
    return Requirement(metric, parts[2], number(parts[3]))


def metrics_required(requirements: Sequence[Requirement], request: Request) -> list[str]:
    """Name the metrics that the rules need, beyond the keys that such models always have."""
    keys = () if request.query else _OF_A_MATRIX if request.class_scores else METRICS
    needed = []
    for rule in requirements:
        if rule.metric not in keys:
            with suppress(click.BadParameter):  # a key that is no metric, such as rows
                needed.append(metric_name(_END.sub("", rule.metric)))
    return needed


def hold_to(requirements: Sequence[Requirement], report: dict[str, Any]) -> list[dict[str, Any]]:
    """Hold each model that has the metric to each rule. An undefined value, NaN, meets none."""
    checks = []
    for metric, sign, bound in requirements:
        models = {name: _flat(model, report["rows"]) for name, model in report["models"].items()}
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


def _flat(model: dict[str, Any], rows: int) -> dict[str, Any]:
    """Return all that a rule may name. A key of the model wins over a metric of the same name."""
    own = model | {"rows": rows} | {f"best.{key}": x for key, x in model.get("best", {}).items()}
    ends = {
        f"{name}_{end}": interval[end]
        for name, interval in model["intervals"].items()
        for end in ("low", "high")
    }
    return dict(model["metrics"]) | ends | {name: own[name] for name in METRICS if name in own}
