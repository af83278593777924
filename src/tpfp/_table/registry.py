"""Every metric that has a name, which is spelt `name[_average][@number][/class]`."""

import math
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from typing import Any

from tpfp._inputs.exact import shown
from tpfp._inputs.messages import argument, near_misses
from tpfp._inputs.options import read_number
from tpfp._summaries import Aggregator, Lists, Thresholds
from tpfp._table import confusion, lists, probabilities, ranking, regression
from tpfp._table.metric import AVERAGES, Metric
from tpfp._table.queries import QuerySelection
from tpfp._table.selection import Selection

# docs/adding-a-metric.md says how to add one.
ENTRIES = [
    *ranking.ENTRIES,
    *confusion.ENTRIES,
    *probabilities.ENTRIES,
    *lists.ENTRIES,
    *regression.ENTRIES,
]

_LONGEST_NAME = 100
_SHORT_NAME = 5
_KNOWN_AS = {
    **dict.fromkeys(["auc", "auroc", "roc"], "roc_auc"),
    **dict.fromkeys(["map", "ap", "auprc"], "average_precision"),
    **dict.fromkeys(["sensitivity", "tpr"], "recall"),
    "acc": "accuracy",
    "jaccard": "iou",
    "miou": "iou_macro",
    "ppv": "precision",
    "qwk": "quadratic_kappa",
    "recip_rank": "mrr",
}


def find_metric(name: Any) -> Metric:
    if not isinstance(name, str):
        raise TypeError(f"A metric is named by text, such as 'roc_auc'; got {shown(name)}.")
    if len(name.partition("/")[0]) > _LONGEST_NAME:
        raise ValueError(
            f"There is no metric {name[:_LONGEST_NAME]!r}...; see {argument('list_metrics()')}."
        )
    return _find(str(name))


def select(
    names: str | Iterable[str], by_query: bool = False, max_thresholds: int | None = None
) -> Selection:
    """Look up one name or several. A name that is repeated counts once."""
    if isinstance(names, str):
        return _select((str(names),), by_query, max_thresholds)
    if not isinstance(names, Iterable):
        raise TypeError(f"Name a metric by text, or several metrics in a list; got {shown(names)}.")
    if not (wanted := tuple(dict.fromkeys(find_metric(name).name for name in names))):
        raise ValueError("Name at least one metric; list_metrics() gives every name.")
    return _select(wanted, by_query, max_thresholds)


@lru_cache(maxsize=256)
def _select(names: tuple[str, ...], by_query: bool, max_thresholds: int | None) -> Selection:
    metrics = [*map(find_metric, names)]
    cut_offs = [metric.number for metric in metrics if metric.is_ranked]

    def shared(summary: Aggregator[Any]) -> Aggregator[Any]:
        if isinstance(summary, Lists):  # the deepest ordering serves every cut-off
            return Lists(None if None in cut_offs else max(cut_offs))
        if isinstance(summary, Thresholds) and not by_query:
            return replace(summary, most=max_thresholds)
        return summary

    metrics = [metric._replace(summary=shared(metric.summary)) for metric in metrics]
    return QuerySelection(metrics) if by_query else Selection(metrics)


def single_metric(name: Any) -> Metric:
    """Look up a name that stands for one value."""
    if (metric := find_metric(name)).average == "per_class":
        raise ValueError(
            f"{name} gives a value for each class, but one value is needed here. Name a class, as "
            f"in {metric.of_class('1').name}."
        )
    return metric


def fbeta_metric(beta: Any) -> Metric:
    """Return `fbeta@beta`, for any number that an argument can hold."""
    return _find("fbeta@1")._replace(number=read_number("beta", beta, low=0))


@lru_cache(maxsize=1024)
def _find(name: str) -> Metric:
    if "/" in name:
        return _of_one_class(name)
    head, at, digits = name.partition("@")
    chosen = next((a for a in (*AVERAGES, "per_class") if head.endswith(f"_{a}")), None)
    stem = head if chosen is None else head.removesuffix(f"_{chosen}")
    entries = [entry for entry in ENTRIES if entry.name.partition("@")[0] == stem]
    if not entries:
        raise _no_such_metric(name)
    entry = next((e for e in entries if (e.number is not None) == bool(at)), None)
    if entry is None:
        problem = "takes no number" if at else f"needs a number, as in {entries[0].name}"
        raise ValueError(f"{stem} {problem}; got {name!r}.")
    if chosen and not entry.takes_average:
        raise ValueError(f"{entry.name} has no value per class, so it takes no _{chosen}.")
    number = (
        entry.number(f"The number in {name!r}", _number(name, digits)) if entry.number else None
    )
    return Metric(name, entry, entry.summary.given(number, chosen), chosen, number)


def _of_one_class(name: str) -> Metric:
    head, _, label = name.partition("/")
    metric = _find(head)
    if not metric.entry.takes_average:
        raise ValueError(f"{metric.entry.name} has no value per class, so {name!r} names nothing.")
    if metric.average is not None:
        raise ValueError(f"{name!r} names both an average and a class. Leave one of them out.")
    return metric._replace(name=name, class_name=label)


def _number(name: str, digits: str) -> float:
    for read in (int, float):
        with suppress(ValueError):
            if math.isfinite(number := read(digits)):
                return number
    raise ValueError(f"{name!r} must end in a finite number after the @.")


def _no_such_metric(name: str) -> ValueError:
    head, at, digits = name.lower().partition("@")
    spellings = {}
    for entry in ENTRIES:
        stem, numbered, example = entry.name.partition("@")
        for suffix in (
            "",
            *(f"_{average}" for average in (*AVERAGES, "per_class") if entry.takes_average),
        ):
            if stem + suffix not in spellings or bool(numbered) == bool(at):
                spellings[stem + suffix] = stem + suffix + (numbered and f"@{digits or example}")
    head = head.removeprefix("neg_").removesuffix("_score")  # scikit-learn's habits
    head = _KNOWN_AS.get(head, head)
    # One letter makes a short name another metric's: mape is no slip for mae.
    near = near_misses(head, spellings) if len(head) > _SHORT_NAME else []
    offers = [spellings[one] for one in ([head] if head in spellings else near)]
    offers = [*filter(_is_valid, offers)]
    hint = f" Did you mean {' or '.join(map(repr, offers))}?" if offers else ""
    return ValueError(
        f"There is no metric {name!r}.{hint} {argument('list_metrics()')} gives every name."
    )


def _is_valid(name: str) -> bool:
    with suppress(TypeError, ValueError):
        return bool(_find(name))
    return False
