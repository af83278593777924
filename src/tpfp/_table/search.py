"""Find the cut that is best by a criterion, among those within limits.

Floats narrow the field, and exact arithmetic picks from the few that they cannot tell apart.
"""

from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from tpfp._inputs.options import read_number
from tpfp._kernels.types import Points
from tpfp._runtime import threads
from tpfp._runtime.arrays import Array
from tpfp._summaries import ByClass, Confusion, Outcomes
from tpfp._summaries.points import counts_at, outcomes_by_cut
from tpfp._table.averages import SKIP, Undefined, average_classes
from tpfp._table.confusion import FPR, PRECISION, RECALL
from tpfp._table.metric import Criterion, Metric

ROUNDING = 1e-12  # more than floats can be off by; weighted values this close count as equal
_BLOCK = 128  # cuts that are ruled out together


_LIMITED = {"fpr": FPR, "precision": PRECISION, "recall": RECALL}


class Limit(NamedTuple):
    rate: str
    is_ceiling: bool
    bound: float

    def bound_for(self, weighted: bool) -> float:
        """Return the bound, eased for weights so that their rounding fails no cut that meets it."""
        slack = ROUNDING * min(self.bound, 1 - self.bound) if weighted else 0
        return self.bound + slack if self.is_ceiling else self.bound - slack

    def margin(self, outcomes: Outcomes, weighted: bool) -> Array:
        """Return how far each cut is within the limit; NaN where the rate is undefined."""
        excess = Criterion(_LIMITED[self.rate]).rounded(outcomes) - self.bound_for(weighted)
        return -excess if self.is_ceiling else excess

    def __str__(self) -> str:
        return f"{'max' if self.is_ceiling else 'min'}_{self.rate}={self.bound}"


def read_limits(max_fpr: Any, min_precision: Any = None, min_recall: Any = None) -> list[Limit]:
    given = {"max_fpr": max_fpr, "min_precision": min_precision, "min_recall": min_recall}
    return [
        Limit(name.partition("_")[2], name == "max_fpr", float(read_number(name, bound, 0, 1)))
        for name, bound in given.items()
        if bound is not None
    ]


def criterion_of(metric: Metric, policy: Undefined = SKIP) -> Criterion:
    """Return a metric of predicted labels as a function of the outcomes at each cut."""
    if metric.class_name is not None or metric.average == "per_class":
        raise ValueError(
            f"A threshold is for the positive class, so name no class; got {metric.name}."
        )
    if (make := metric.entry.criterion) is None:
        raise ValueError(
            f"{metric.name} does not depend on a threshold. Name a metric of predicted labels, "
            "such as 'f1', 'youden' or 'mcc'."
        )
    criterion = make() if metric.number is None else make(metric.number)
    if metric.average is None:
        return criterion

    def averaged(positive: Outcomes) -> Array:
        counts = Outcomes(*np.stack([positive.mirrored(), positive], axis=-1, dtype=float))
        both = ByClass(np.arange(2), None, "column", counts)
        by_class = Confusion().by_class(both, criterion.rounded, metric.average == "micro")
        return average_classes(by_class, metric.average, "", "", policy._replace(warns=False))

    def exact(outcomes: Outcomes) -> Any:
        return averaged(Outcomes(*np.array(outcomes, float)[:, None])).item()

    return Criterion(averaged, exact, signed=True, monotone=False)


def best_cut(points: Points, criterion: Criterion, limits: list[Limit]) -> int | None:
    """Return the first of the best cuts, or None if the criterion has no value within limits."""
    cuts = _nearly_best(points, criterion, limits)
    if not len(cuts):
        return None
    if points.steps is not None or not criterion.monotone:
        return int(cuts[0])
    contenders: list[int] = _corners(points, cuts).tolist()
    return max(contenders, key=lambda cut: criterion.merit(counts_at(points, cut)))


def _nearly_best(points: Points, criterion: Criterion, limits: list[Limit]) -> Array:
    outcomes_at, last = outcomes_by_cut(points), len(points.thresholds)

    def margin(outcomes: Outcomes) -> Array:
        margins = (limit.margin(outcomes, points.steps is not None) for limit in limits)
        return reduce(np.minimum, margins, np.zeros(1))

    def values_of(outcomes: Outcomes) -> Array:
        return np.where(margin(outcomes) >= 0, criterion.rounded(outcomes), np.nan)

    def near_top(values: Array) -> float:
        top = float(np.fmax.reduce(values, initial=-np.inf))
        return top - ROUNDING * max(abs(top), criterion.signed)

    # No cut of a block can beat one with the TP of its end and the FP of its start.
    starts = np.arange(0, last + 1, _BLOCK)
    start, end = outcomes_at(starts), outcomes_at(np.minimum(starts + _BLOCK - 1, last))
    ideal = Outcomes(end.tp, start.fp, end.fn, start.tn)
    hopeless = np.broadcast_to(margin(ideal) < 0, starts.shape)
    if criterion.monotone:
        hopeless = hopeless | (criterion.rounded(ideal) < near_top(values_of(start)))
    cuts = (starts[~hopeless, None] + np.arange(_BLOCK)).ravel()
    cuts = cuts[: cuts.searchsorted(last, "right")]
    values = np.concatenate(threads.stream(lambda at: values_of(outcomes_at(cuts[at])), len(cuts)))
    return cuts[values >= near_top(values)]


def _corners(points: Points, cuts: Array) -> Array:
    """Keep only the ends of each straight line through the cuts in ROC space.

    A long run of equal values is such a line, and no criterion peaks in the middle of one.
    """
    if len(cuts) < 3:
        return cuts
    moves = np.diff([points.tp[cuts], points.fp[cuts]])
    directions = moves // np.gcd(*moves)
    turns = (directions[:, 1:] != directions[:, :-1]).any(axis=0)
    kept: Array = cuts[np.concatenate([[True], turns, [True]])]
    return kept
