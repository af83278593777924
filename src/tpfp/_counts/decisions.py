"""Choose a threshold."""

import math
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias, get_args

from tpfp._counts import criteria
from tpfp._counts.cells import Outcomes
from tpfp._counts.confusion_matrix import ConfusionMatrix
from tpfp._counts.criteria import CRITERIA, Criterion
from tpfp._counts.cuts import counts_at, matrix_of
from tpfp._counts.record import Record, one_row
from tpfp._counts.search import Limit, best_cut
from tpfp._counts.undefined import ONE_CLASS
from tpfp._inputs.options import check_choice, read_number
from tpfp._kernels.types import Points
from tpfp._runtime.arrays import Array

Goal: TypeAlias = Literal[
    "f1", "fbeta", "youden", "mcc", "accuracy", "precision", "recall", "specificity"
]


@dataclass(frozen=True, eq=False, repr=False)
class OperatingPoint(Record):
    """A threshold and what it achieves. Get one from `best` or `cheapest`.

    Attributes
    ----------
    threshold : number
        One of the scores. If it is best to predict nothing, infinity; or NaN if a score is
        infinite itself, as no other threshold then fails every row.
    value : float
        The metric that was maximised, or the total cost.
    confusion : ConfusionMatrix
        The outcome of `score >= threshold`.
    """

    __module__ = "tpfp"
    threshold: Any
    value: float
    confusion: ConfusionMatrix

    def to_dict(self) -> dict[str, Array]:
        """Return one row with the columns "threshold", "value", "tp", "fp", "fn" and "tn"."""
        counts = {name: getattr(self.confusion, name) for name in Outcomes._fields}
        return one_row({"threshold": self.threshold, "value": self.value, **counts})

    def __repr__(self) -> str:
        return (
            f"OperatingPoint(threshold={self.threshold!r}, value={self.value:.6g}, "
            f"confusion={self.confusion!r})"
        )


def threshold_of(points: Points, cut: int) -> Any:
    if cut:
        return points.thresholds.item(cut - 1)
    return math.nan if points.thresholds.item(0) == math.inf else math.inf


def read_limits(max_fpr: Any, min_precision: Any = None, min_recall: Any = None) -> list[Limit]:
    given = {"max_fpr": max_fpr, "min_precision": min_precision, "min_recall": min_recall}
    return [
        Limit(name.partition("_")[2], name == "max_fpr", float(read_number(name, bound, 0, 1)))
        for name, bound in given.items()
        if bound is not None
    ]


def best(points: Points, metric: Goal, beta: Any, limits: list[Limit]) -> OperatingPoint:
    criterion = _read_criterion(metric, beta)
    cut = _best_or_refuse(points, metric, criterion, limits)
    counts = counts_at(points, cut)
    return OperatingPoint(threshold_of(points, cut), criterion.value(counts), matrix_of(*counts))


def cheapest(points: Points, cost_fp: Any, cost_fn: Any) -> OperatingPoint:
    costs = read_number("cost_fp", cost_fp, low=0), read_number("cost_fn", cost_fn, low=0)
    if not 0 < max(costs) < math.inf:
        raise ValueError(
            f"cost_fp and cost_fn must be finite and not both zero; got {costs[0]} and {costs[1]}."
        )
    cut = _best_or_refuse(points, "cost", criteria.saving(*costs), [])
    tp, fp, fn, tn = counts_at(points, cut)
    total = float(costs[0]) * fp + float(costs[1]) * fn
    return OperatingPoint(threshold_of(points, cut), total, matrix_of(tp, fp, fn, tn))


def ks(points: Points) -> float:
    """Return the widest gap between TPR and FPR, either way round; NaN for one class."""
    thresholds, tp, fp, steps = points
    if not (tp[-1] and fp[-1]):
        return math.nan
    swapped = Points(thresholds, fp, tp, steps and (steps[1], steps[0]))
    return max(best(side, "youden", None, []).value for side in (points, swapped))


def recall_at_fpr(points: Points, max_fpr: float) -> float:
    both_classes = points.tp[-1] and points.fp[-1]
    return _highest_recall(points, read_limits(max_fpr)) if both_classes else math.nan


def recall_at_precision(points: Points, least: float) -> float:
    return _highest_recall(points, read_limits(None, least)) if points.tp[-1] else math.nan


def _highest_recall(points: Points, limits: list[Limit]) -> float:
    cut = best_cut(points, CRITERIA["recall"], limits)
    return 0.0 if cut is None else CRITERIA["recall"].value(counts_at(points, cut))


def _read_criterion(metric: Goal, beta: Any) -> Criterion:
    check_choice("metric", metric, get_args(Goal))
    if (metric == "fbeta") == (beta is None):
        raise ValueError(
            f"'fbeta' needs beta, and no other metric takes it; got {metric=}, {beta=}."
        )
    return CRITERIA[metric] if beta is None else criteria.fbeta(read_number("beta", beta, low=0))


def _best_or_refuse(points: Points, name: str, criterion: Criterion, limits: list[Limit]) -> int:
    if (cut := best_cut(points, criterion, limits)) is not None:
        return cut
    wanted = f" and meets {' and '.join(map(str, limits))}" if limits else ""
    if not (points.tp[-1] and points.fp[-1]):
        raise ValueError(f"No threshold has a value of {name}{wanted}: {ONE_CLASS}.")
    raise ValueError(
        f"No threshold has a value of {name}{wanted}. Loosen the limits; table() shows what each "
        "threshold reaches."
    )
